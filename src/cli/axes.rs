//! The flags that span a sweep.

use super::parse::{self, List, word};
use crate::model::{HostMemory, Matmul, Sharing, Transfer, Wait};
use crate::plan::Axes;
use crate::scenarios::{self, Scenario};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Axes (a value or a comma list; the sweep is their product)")]
pub struct AxisArgs {
    /// Thread counts: 8, 1,2,8, 1..64 (every count), 4..64:4 (step), 1..64:x2 (doubling)
    #[arg(long, value_name = "COUNTS", default_value = "1..64:x2", value_parser = parse::threads)]
    threads: Vec<List>,

    /// Size per thread: 20MiB, 1MiB,5MiB, 1MiB..64MiB:x2, 5MiB..20MiB:5MiB. 20M is binary, 20MB decimal
    #[arg(long, value_name = "SIZES", default_value = "16KiB,20MiB", value_parser = parse::sizes)]
    mem: Vec<List>,

    /// A queue for each thread, or one for all
    #[arg(long, value_delimiter = ',', default_value = "private,shared", value_parser = word::<Sharing>())]
    queue: Vec<Sharing>,

    /// One context for all threads, or one each. A private context has no shared queue
    #[arg(long, value_delimiter = ',', default_value = "shared", value_parser = word::<Sharing>())]
    context: Vec<Sharing>,

    /// The order of the square matrix B, a power of two from 16 to 512
    #[arg(long, value_name = "ORDERS", default_value = "64", value_parser = parse::matrix_orders)]
    matrix: Vec<List>,

    /// The matmul kernel: naive, rows, tile, block; auto picks one for the device; none launches nothing
    #[arg(long, value_delimiter = ',', default_value = "auto", value_parser = kernel)]
    kernel: Vec<KernelChoice>,

    /// What receives the input [default: image, or buffer where the device has no images]
    #[arg(long, value_delimiter = ',', value_parser = word::<Transfer>())]
    transfer: Vec<Transfer>,

    /// The memory that transfers come from and go to
    #[arg(long, value_delimiter = ',', default_value = "pageable", value_parser = word::<HostMemory>())]
    host_memory: Vec<HostMemory>,

    /// How a thread waits for each command
    #[arg(long, value_delimiter = ',', default_value = "event", value_parser = word::<Wait>())]
    wait: Vec<Wait>,

    /// The pattern of calls, listed below: NAME for all its variants, NAME:VARIANT, or all
    #[arg(long, value_delimiter = ',', default_value = "cycle", value_parser = scenario_name)]
    scenario: Vec<String>,

    /// Hold one lock around every OpenCL call, as a control for races in the driver
    #[arg(long)]
    global_lock: bool,
}

/// `None` is `auto`.
#[derive(Clone)]
struct KernelChoice(Option<Matmul>);

fn kernel(text: &str) -> Result<KernelChoice, String> {
    match text.trim() {
        auto if auto.eq_ignore_ascii_case("auto") => Ok(KernelChoice(None)),
        name => name.parse().map(Some).map(KernelChoice).map_err(|_| {
            format!("expected auto, {}", <Matmul as strum::VariantNames>::VARIANTS.join(", "))
        }),
    }
}

fn family(scenario: &Scenario) -> &'static str {
    scenario.name.split(':').next().unwrap_or_default()
}

fn named(name: &str) -> impl Iterator<Item = &'static Scenario> {
    scenarios::all()
        .filter(move |scenario| [scenario.name, family(scenario), "all"].contains(&name))
}

fn scenario_name(text: &str) -> Result<String, String> {
    let name = text.trim().to_lowercase();
    if named(&name).next().is_some() {
        return Ok(name);
    }
    let mut known: Vec<_> =
        named(name.split(':').next().unwrap_or_default()).map(|s| s.name).collect();
    if known.is_empty() {
        known = scenarios::all().map(family).collect();
        known.dedup();
    }
    Err(format!("expected one of {}", known.join(", ")))
}

pub fn scenario_help() -> String {
    let width = scenarios::all().map(|scenario| scenario.name.len()).max().unwrap_or_default();
    let lines = scenarios::all()
        .map(|scenario| format!("\n  {:width$}  {}", scenario.name, scenario.about));
    format!("Scenarios, and what every thread does:{}", lines.collect::<String>())
}

impl AxisArgs {
    pub fn axes(&self) -> Axes {
        let all = |lists: &[List]| lists.iter().flat_map(|list| list.0.clone()).collect::<Vec<_>>();
        let small = |lists| all(lists).into_iter().map(|value| value as u32).collect::<Vec<_>>();
        let mut threads = small(&self.threads);
        threads.sort_unstable();
        threads.dedup();
        Axes {
            scenarios: self.scenario.iter().flat_map(|name| named(name)).collect(),
            threads,
            mem: all(&self.mem),
            queue: self.queue.clone(),
            context: self.context.clone(),
            matrix: small(&self.matrix),
            kernel: self.kernel.iter().map(|choice| choice.0).collect(),
            transfer: match self.transfer.is_empty() {
                true => vec![None],
                false => self.transfer.iter().copied().map(Some).collect(),
            },
            host_memory: self.host_memory.clone(),
            wait: self.wait.clone(),
            global_lock: self.global_lock,
        }
    }
}
