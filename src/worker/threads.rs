//! Starts the stress threads and takes them through the phases together.

use std::sync::Barrier;
use std::sync::atomic::Ordering::Relaxed;

use cpu_time::ProcessTime;

use super::heap::Census;
use super::measure::Loop;
use super::window::Window;
use crate::board::{Board, Call, Slot, StageTimes};
use crate::cl;
use crate::model::{Assignment, Phase, Verify};
use crate::scenarios::{Lane, Scenario, Shape, Workload};

/// What a C program's threads get on Linux. Drivers run compilers on the calling thread.
const STACK_BYTES: usize = 8 << 20;

/// Holds the stress threads between two phases, so that the main thread can act alone.
///
/// Every thread reaches every gate, with or without a fault. The only other ways out, a panic and
/// a thread that the OS refuses, end the process.
struct Gate(Barrier);

impl Gate {
    fn pass(&self) {
        self.0.wait();
        self.0.wait();
    }

    fn when_all_arrive<T>(&self, act: impl FnOnce() -> T) -> T {
        self.0.wait();
        let result = act();
        self.0.wait();
        result
    }
}

pub fn run(
    board: &'static Board,
    assignment: &Assignment,
    scenario: &Scenario,
    workload: &dyn Workload,
) {
    let Assignment { config, settings, .. } = assignment;
    let once = scenario.shape == Shape::OncePerProcess;
    let window = &Window::new(if once { Some(1) } else { settings.cycles });
    let gate = &Gate(Barrier::new(config.threads as usize + 1));

    let stress = move |slot: Slot<'static>| {
        cl::use_slot(slot);
        let mut lane = workload.lane(slot.index as u32).ok();
        // A step's fault is on the board, where the next step sees it.
        let mut step = |work: &dyn Fn(&mut dyn Lane) -> cl::Result<()>| {
            gate.pass();
            if let Some(lane) = lane.as_deref_mut().filter(|_| !cl::has_fault()) {
                let _ = work(lane);
            }
        };
        step(&|lane| if once { Ok(()) } else { warm_up(lane, settings.verify) });
        step(&|lane| Loop { board, slot, window, assignment, scenario }.run(lane));
        gate.pass();
        drop(lane);
        slot.enter(Call::ThreadExit);
    };

    std::thread::scope(|scope| {
        let spawn = |slot: Slot<'static>| {
            let builder = std::thread::Builder::new().name(format!("stress {}", slot.index));
            let spawned = builder.stack_size(STACK_BYTES).spawn_scoped(scope, move || stress(slot));
            let handle = spawned.unwrap_or_else(|error| {
                let _ = cl::abort(format!("the OS refused thread {}: {error}", slot.index + 1));
                super::death::leave_now()
            });
            (slot, handle)
        };
        let threads: Vec<_> = board.stress_slots().map(spawn).collect();

        let header = board.header();
        let advance = |phase| {
            if !header.has_fault() {
                header.set_phase(phase);
            }
        };
        let driver_cpu =
            || ProcessTime::now().as_duration().saturating_sub(workload.checking_cpu());
        let cycles_wanted = board.cycles() + settings.min_cycles * u64::from(config.threads);
        gate.when_all_arrive(|| advance(Phase::WarmUp));
        let (census_at_open, cpu_at_open) = gate.when_all_arrive(|| {
            let census = Census::take();
            advance(Phase::Measure);
            if !once && !header.has_fault() {
                header.set_warm();
            }
            let cpu = driver_cpu();
            window.open();
            (census, cpu)
        });
        if window.fixed_cycles.is_none() {
            window.keep(board, settings, cycles_wanted);
        }
        gate.when_all_arrive(|| {
            if !header.has_fault() {
                header.set_warm();
                let cpu = driver_cpu().saturating_sub(cpu_at_open);
                header.cpu_ns.fetch_add(cpu.as_nanos() as u64, Relaxed);
                header.window_ns.fetch_add(window.length_ns(), Relaxed);
            }
            advance(Phase::Release);
            let kept = census_at_open.and_then(|earlier| Some(Census::take()?.kept_since(earlier)));
            header.kept_bytes.store(kept.unwrap_or(u64::MAX), Relaxed);
        });
        for (slot, handle) in threads {
            handle.join().expect("a panic ends the process");
            slot.leave();
        }
    });
}

fn warm_up(lane: &mut dyn Lane, verify: Verify) -> cl::Result<()> {
    lane.prepare()?;
    lane.cycle(&mut StageTimes::default())?;
    if verify == Verify::Full {
        lane.check()?;
    }
    lane.settle()
}
