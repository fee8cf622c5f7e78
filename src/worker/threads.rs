//! Starts the stress threads and takes them through the phases together.

use std::sync::Barrier;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cpu_time::ProcessTime;

use super::measure::Loop;
use super::readings::Readings;
use super::window::{SHORT_POLL, Window};
use crate::board::{Board, Call, Slot, StageTimes};
use crate::cl;
use crate::model::{Assignment, Phase, STRESS_THREAD_PREFIX, THREADS_BEGIN, Verify};
use crate::scenarios::{Scenario, Shape, StressThread, Workload};

/// What a C program's threads get on Linux. Drivers run compilers on the calling thread.
const STACK_BYTES: usize = 8 << 20;

/// Holds the stress threads between two phases, so that the main thread can act alone.
///
/// Every thread reaches it every time, with or without a fault. The only other ways out, a panic
/// and a thread that the OS refuses, end the process.
struct PhaseBarrier {
    /// With only one, a sanitizer would put a fast thread's next phase before a slow one's.
    arrival: Barrier,
    departure: Barrier,
}

impl PhaseBarrier {
    fn new(threads: usize) -> Self {
        Self { arrival: Barrier::new(threads), departure: Barrier::new(threads) }
    }

    fn pass(&self) {
        self.when_all_arrive(|| ());
    }

    fn when_all_arrive<T>(&self, act: impl FnOnce() -> T) -> T {
        let wait = |barrier: &Barrier| {
            cl::sanitizer::release(barrier);
            barrier.wait();
            cl::sanitizer::acquire(barrier);
        };
        wait(&self.arrival);
        let result = act();
        wait(&self.departure);
        result
    }
}

/// What else runs with a worker's trial.
#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    /// The trial has this many at once.
    Processes(usize),
    /// Other trials come before and after it in this process.
    Batch,
}

/// The threads of one assignment.
pub struct Group<'a> {
    assignment: &'a Assignment,
    scenario: &'a Scenario,
    workload: Box<dyn Workload>,
    window: Window,
}

impl<'a> Group<'a> {
    pub fn start(assignment: &'a Assignment, scenario: &'a Scenario) -> cl::Result<Self> {
        let once = scenario.shape == Shape::OncePerProcess;
        let window = Window::new(if once { Some(1) } else { assignment.settings.cycles });
        Ok(Self { assignment, scenario, workload: scenario.start(assignment)?, window })
    }

    fn slots<'b>(&self, board: &'b Board) -> impl Iterator<Item = Slot<'b>> + use<'b> {
        let Assignment { config, place, .. } = self.assignment;
        board.stress_slots().skip(place.first_slot).take(config.threads as usize)
    }

    fn cycles(&self, board: &Board) -> u64 {
        self.slots(board).map(Slot::cycles).fold(0, u64::saturating_add)
    }
}

/// Waits for the trial's other processes, or until a fault. Tells whether any came with the wish.
fn meet(board: &Board, processes: usize, wish: bool) -> bool {
    let header = board.header();
    if processes == 1 || header.has_fault() {
        return wish;
    }
    header.meeting.arrive(wish);
    while !header.has_fault() {
        if let Some(any) = header.meeting.result() {
            return any;
        }
        std::thread::sleep(SHORT_POLL);
    }
    false
}

/// Keeps the windows open until every group of every process has had enough, and begins to close.
fn keep_windows(board: &Board, groups: &[Group], processes: usize) {
    let wait = |group: &Group| group.window.wait(group.cycles(board), group.assignment);
    while let Some(pause) = groups.iter().filter_map(wait).min()
        && !board.header().has_fault()
    {
        std::thread::sleep(pause);
    }
    meet(board, processes, false);
    groups.iter().for_each(|group| group.window.close(group.cycles(board), group.assignment));
}

pub fn run(board: &'static Board, groups: &[Group], company: Company) {
    let processes = match company {
        Company::Processes(count) => count,
        Company::Batch => 1,
    };
    let first = &groups[0];
    let once = first.scenario.shape == Shape::OncePerProcess;
    let stress_threads = groups.iter().flat_map(|group| group.slots(board)).count();
    let barrier = &PhaseBarrier::new(stress_threads + 1);
    let finished = &AtomicBool::new(false);

    let stress = move |group: &Group, slot: Slot<'static>| {
        let &Group { assignment, scenario, ref workload, ref window } = group;
        let Assignment { settings, place, .. } = assignment;
        cl::use_slot(slot);
        let mut stress_thread = workload.start_thread((slot.index - place.first_slot) as u32).ok();
        // A step's fault is on the board, where the next step sees it.
        let mut step = |work: &dyn Fn(&mut dyn StressThread) -> cl::Result<()>| {
            if let Some(stress_thread) = stress_thread.as_deref_mut()
                && !cl::has_fault()
            {
                let _ = work(stress_thread);
            }
            barrier.pass();
        };
        barrier.pass();
        step(&|stress_thread| if once { Ok(()) } else { warm_up(stress_thread, settings.verify) });
        while !finished.load(Relaxed) {
            step(&|stress_thread| {
                Loop { board, slot, window, assignment, scenario }.run(stress_thread)
            });
        }
        drop(stress_thread);
        slot.enter(Call::ThreadExit);
    };

    std::thread::scope(|scope| {
        let spawn = |(group, slot): (_, Slot<'static>)| {
            let name = format!("{STRESS_THREAD_PREFIX}{}", slot.index);
            let builder = std::thread::Builder::new().name(name);
            let spawned =
                builder.stack_size(STACK_BYTES).spawn_scoped(scope, move || stress(group, slot));
            let handle = spawned.unwrap_or_else(|error| {
                let _ = cl::abort_by_system(format!(
                    "the OS refused thread {}: {error}",
                    slot.index + 1
                ));
                super::death::leave_now()
            });
            (slot, handle)
        };
        let slots = groups.iter().flat_map(|group| group.slots(board).map(move |one| (group, one)));
        let threads: Vec<_> = slots.map(spawn).collect();

        let header = board.header();
        let advance = |phase| {
            if !header.has_fault() {
                header.set_phase(phase);
            }
        };
        let driver_cpu = || {
            let checking = groups.iter().map(|group| group.workload.checking_cpu()).sum();
            ProcessTime::now().as_duration().saturating_sub(checking)
        };
        let open_window = || {
            let cpu = driver_cpu();
            groups.iter().for_each(|group| group.window.open(group.cycles(board)));
            cpu
        };
        barrier.when_all_arrive(|| {
            if header.has_used_users_kernel() && threads.len() > 1 {
                eprint!("{THREADS_BEGIN}");
            }
            advance(Phase::WarmUp);
        });
        let (mut readings, mut cpu_at_open) = barrier.when_all_arrive(|| {
            let warm = !once && !header.has_fault();
            let in_batch = company == Company::Batch;
            let begin = || Readings::begin(board, first.assignment, first.scenario, in_batch);
            let readings = warm.then(begin).flatten();
            if warm {
                header.set_warm();
            }
            meet(board, processes, false);
            advance(Phase::Measure);
            (readings, open_window())
        });
        while !finished.load(Relaxed) {
            if first.window.fixed_cycles.is_none() {
                keep_windows(board, groups, processes);
            }
            barrier.when_all_arrive(|| {
                if !header.has_fault() {
                    header.set_warm();
                    let cpu = driver_cpu().saturating_sub(cpu_at_open);
                    header.cpu_ns.fetch_add(cpu.as_nanos() as u64, Relaxed);
                    for group in groups {
                        let length_ns = group.window.length_ns();
                        group.slots(board).for_each(|slot| slot.count_window(length_ns));
                    }
                    // A rest is no part of the window, which the supervisor is sampling.
                    advance(Phase::Release);
                    let length = Duration::from_nanos(first.window.length_ns());
                    let again = readings.as_mut().is_some_and(|all| all.after_window(length));
                    // No process releases anything while another still measures.
                    if meet(board, processes, again) {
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

fn warm_up(stress_thread: &mut dyn StressThread, verify: Verify) -> cl::Result<()> {
    stress_thread.prepare()?;
    stress_thread.cycle(&mut StageTimes::default())?;
    if verify == Verify::Full {
        stress_thread.check()?;
    }
    stress_thread.settle()
}
