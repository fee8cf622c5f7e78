//! Starts the stress threads and takes them through the phases together.

use std::sync::Barrier;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cpu_time::ProcessTime;

use super::measure::Loop;
use super::readings::Readings;
use super::window::Window;
use crate::board::{Board, Call, Slot, StageTimes};
use crate::cl;
use crate::model::{Assignment, Phase, Verify};
use crate::scenarios::{Lane, Scenario, Shape, Workload};

/// What a C program's threads get on Linux. Drivers run compilers on the calling thread.
const STACK_BYTES: usize = 8 << 20;

/// Holds the stress threads between two phases, so that the main thread can act alone.
///
/// Every thread reaches it every time, with or without a fault. The only other ways out, a panic
/// and a thread that the OS refuses, end the process.
struct PhaseBarrier(Barrier);

impl PhaseBarrier {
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
    let barrier = &PhaseBarrier(Barrier::new(config.threads as usize + 1));
    let finished = &AtomicBool::new(false);

    let stress = move |slot: Slot<'static>| {
        cl::use_slot(slot);
        let mut lane = workload.lane(slot.index as u32).ok();
        // A step's fault is on the board, where the next step sees it.
        let mut step = |work: &dyn Fn(&mut dyn Lane) -> cl::Result<()>| {
            if let Some(lane) = lane.as_deref_mut()
                && !cl::has_fault()
            {
                let _ = work(lane);
            }
            barrier.pass();
        };
        barrier.pass();
        step(&|lane| if once { Ok(()) } else { warm_up(lane, settings.verify) });
        while !finished.load(Relaxed) {
            step(&|lane| Loop { board, slot, window, assignment, scenario }.run(lane));
        }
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
        let open_window = || {
            let cpu = driver_cpu();
            window.open(board.cycles());
            cpu
        };
        barrier.when_all_arrive(|| advance(Phase::WarmUp));
        let (mut readings, mut cpu_at_open) = barrier.when_all_arrive(|| {
            let warm = !once && !header.has_fault();
            let readings = warm.then(|| Readings::begin(board, assignment, scenario));
            if warm {
                header.set_warm();
            }
            advance(Phase::Measure);
            (readings, open_window())
        });
        while !finished.load(Relaxed) {
            if window.fixed_cycles.is_none() {
                window.keep(board, assignment);
            }
            barrier.when_all_arrive(|| {
                if !header.has_fault() {
                    header.set_warm();
                    let cpu = driver_cpu().saturating_sub(cpu_at_open);
                    header.cpu_ns.fetch_add(cpu.as_nanos() as u64, Relaxed);
                    header.window_ns.fetch_add(window.length_ns(), Relaxed);
                    // A rest is no part of the window, which the supervisor is sampling.
                    advance(Phase::Release);
                    let length = Duration::from_nanos(window.length_ns());
                    if readings.as_mut().is_some_and(|readings| readings.after_window(length)) {
                        advance(Phase::Measure);
                        cpu_at_open = open_window();
                        return;
                    }
                }
                finished.store(true, Relaxed);
            });
        }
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
