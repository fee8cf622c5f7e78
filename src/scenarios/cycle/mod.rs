//! The default scenario: every thread writes an image, multiplies it and reads the result back.

mod checkers;
mod data;
mod declared;
mod exact;
mod flight;
mod in_c;
mod layout;
mod matmul;
mod results;
mod thread;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rayon::{ThreadPoolBuildError, ThreadPoolBuilder};

use super::{Axis, Counts, Native, Shape, StressThread, Workload};
use crate::cl::{
    self, Access, Context, DeviceHandle, HostBuffer, Memory, Program, Queue, QueueKind, Result,
};
use crate::model::{
    Assignment, Basis, Config, Contexts, DEFAULT_SCENARIO, QueueOrder, Sharing, Verify,
};
use checkers::Checkers;
use data::Pool;
pub use declared::fit_size;
use declared::{image_size, pins_host_buffers, recipe, round_trip_threads};
use exact::Rows;
use matmul::Recipe;

pub const VARIANTS: &[Native] = &[Native {
    name: DEFAULT_SCENARIO,
    about: "writes an image, multiplies it by a matrix and reads the result",
    meaning: "Ordinary uploads, launches and downloads are not safe on this driver under this load.",
    basis: Basis::Spec,
    counts: Counts::Everything,
    shape: Shape::Loop { processes: 1 },
    stages: &["write", "kernel", "read"],
    axes: &[
        Axis::Threads,
        Axis::Mem,
        Axis::Queue,
        Axis::Context,
        Axis::Matrix,
        Axis::Kernel,
        Axis::Transfer,
        Axis::HostMemory,
        Axis::Wait,
        Axis::GlobalLock,
        Axis::Depth,
        Axis::Order,
    ],
    can_profile: true,
    fit: declared::fit,
    needs: declared::needs,
    footprint: declared::footprint,
    bytes_per_cycle: |config| Some(2 * config.mem_bytes?),
    start: |assignment| Ok(Box::new(Cycle::start(assignment)?)),
    in_c: Some(in_c::test),
}];

fn input_pool(config: &Config, seed: u64) -> Pool {
    let (bytes, order) = dimensions(config);
    Pool::new(seed, order, config.threads, bytes).for_depth(config.depth)
}

/// The size and the order of B, which every config of this scenario has.
fn dimensions(config: &Config) -> (u64, u32) {
    config.mem_bytes.zip(config.matrix).expect("the cycle takes --mem and --matrix")
}

struct Cycle {
    /// `None` when every thread makes its own.
    shared: Option<ContextObjects>,
    checkers: Option<Checkers>,
    setup: Setup,
}

/// What does not belong to any context.
struct Setup {
    assignment: Assignment,
    device: DeviceHandle,
    recipe: Option<Recipe>,
    pool: Pool,
    /// The pool, unless it is pinned: pinned memory belongs to a context.
    pageable_input: Option<Arc<HostBuffer>>,
    /// What must come back for the pool. `None` with `--verify off`.
    expected: Option<Arc<Rows>>,
}

/// A context, and what all its threads use. Fields are released in this order.
struct ContextObjects {
    input: Arc<HostBuffer>,
    queue: Option<Queue>,
    b: Memory,
    program: Option<Program>,
    context: Context,
}

impl Cycle {
    fn start(assignment: &Assignment) -> Result<Self> {
        let Assignment { config, target, settings, place, .. } = assignment;
        if settings.profile && config.depth > 0 {
            return Err(cl::skip("--profile splits the wait for each command; use --depth 0"));
        }
        let device = DeviceHandle::find(target)?;
        let (bytes, _) = dimensions(config);
        // The warm-up uses only the first of a thread's sets of objects.
        cl::expect_first_uses(config.depth.saturating_sub(1).into());
        let pool = input_pool(config, settings.seed);
        let mut setup = Setup {
            assignment: assignment.clone(),
            device,
            recipe: recipe(config),
            pool,
            pageable_input: None,
            expected: None,
        };
        // Without this, a thread that the OS refuses would be a panic at rayon's first use.
        static RAYON: OnceLock<std::result::Result<(), ThreadPoolBuildError>> = OnceLock::new();
        let threads = num_cpus::get().div_ceil(place.other_assignments + 1).min(16);
        let start = || ThreadPoolBuilder::new().num_threads(threads).build_global();
        if let Err(error) = RAYON.get_or_init(start) {
            return Err(cl::abort_by_system(format!("the OS refused a thread: {error}")));
        }
        if !pins_host_buffers(config) {
            setup.pageable_input = Some(setup.filled(HostBuffer::pageable(pool.words())?));
        }
        if settings.verify == Verify::Full {
            let expected = if setup.recipe.is_some() { pool.products() } else { pool.rows() };
            setup.expected = Some(Arc::new(expected));
        }
        let shared = (config.context != Some(Contexts::Private))
            .then(|| setup.context_objects())
            .transpose()?;
        let all_threads = config.threads + place.other_threads;
        let cores = checkers::spare_cores(&target.device, num_cpus::get(), all_threads, bytes)
            / (place.other_assignments + 1);
        let checkers = match &setup.expected {
            Some(expected) if cores > 0 => Some(Checkers::start(
                cores,
                config.threads,
                pool.window_words,
                Arc::clone(expected),
            )?),
            _ => None,
        };
        Ok(Self { shared, checkers, setup })
    }
}

impl Setup {
    fn filled(&self, mut input: HostBuffer) -> Arc<HostBuffer> {
        self.pool.rows().fill(&mut input);
        Arc::new(input)
    }

    fn queue(&self, context: &Context) -> Result<Queue> {
        let Assignment { config, settings, .. } = &self.assignment;
        let out_of_order = config.order == QueueOrder::OutOfOrder;
        Queue::of_kind(context, QueueKind { profiled: settings.profile, out_of_order })
    }

    fn context_objects(&self) -> Result<ContextObjects> {
        let context = match self.assignment.config.context {
            Some(Contexts::Private) => Context::new(self.device)?,
            _ => Context::common(self.device)?,
        };
        let build = |recipe: &Recipe| Program::build(&context, &recipe.source, &recipe.options);
        let shares_queue = self.assignment.config.queue == Some(Sharing::Shared);
        Ok(ContextObjects {
            program: self.recipe.as_ref().map(build).transpose()?,
            b: Memory::buffer_holding(
                &context,
                Access::Read,
                bytemuck::cast_slice(&self.pool.b()),
            )?,
            queue: shares_queue.then(|| self.queue(&context)).transpose()?,
            input: match &self.pageable_input {
                Some(input) => Arc::clone(input),
                None => self.filled(HostBuffer::pinned(&context, self.pool.words())?),
            },
            context,
        })
    }
}

impl Workload for Cycle {
    fn start_thread(&self, thread: u32) -> Result<Box<dyn StressThread + '_>> {
        Ok(Box::new(thread::CycleThread::new(self, thread)?))
    }

    fn checking_cpu(&self) -> Duration {
        self.checkers.as_ref().map_or(Duration::ZERO, Checkers::cpu)
    }
}
