//! The process that loads the driver. It takes its task from the board and answers only there.

#[cfg(target_os = "linux")]
mod application;
mod death;
mod excuse;
#[cfg(target_os = "linux")]
mod fork_server;
mod measure;
mod readings;
mod threads;
mod window;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Instant, SystemTime};

use crate::board::{Board, Call, now_ns};
use crate::cl;
use crate::model::{Assignment, Batch, Phase, Task};
use crate::scenarios::{self, Counts, Scenario};
use threads::{Company, Group};

/// Does the task on the board that is this process's standard input. Returns only if it cannot begin.
pub fn main() -> std::io::Error {
    #[cfg(target_os = "linux")]
    if let [role, library] = &Vec::from_iter(std::env::args_os().skip(2))[..]
        && role == crate::model::fork::FORK_SERVER_ARGUMENT
        && let Err(error) = fork_server::serve(library)
    {
        return error;
    }
    let board: &'static Board = match board_file().and_then(|file| Board::open(&file)) {
        Ok(board) => Box::leak(Box::new(board)),
        Err(error) => return error,
    };
    if let Err(error) = death::die_with_supervisor() {
        return error;
    }
    cl::attach(board);
    std::panic::set_hook(Box::new(|panic| {
        let _ = cl::abort(format!("a bug in clstress: {}", panic.to_string().replace('\n', " ")));
        death::leave_now()
    }));
    let task = board.header().task.load().expect("the supervisor wrote a task");
    if !matches!(task, Task::Application(..)) {
        cl::sanitizer::prepare();
    }
    match task {
        Task::List => {
            death::watch_for_crashes(false);
            board.header().listing.store(&cl::list());
        }
        #[cfg(target_os = "linux")]
        Task::Application(program, assignment) => {
            std::process::exit(application::run(board, &program, &assignment))
        }
        #[cfg(not(target_os = "linux"))]
        Task::Application(..) => drop(cl::abort("only Linux can watch an application")),
        // A fault is already on the board.
        Task::Trial { assignments, processes } => {
            drop(run_trial(board, &assignments, Company::Processes(processes)))
        }
        Task::Batch(batch) => drop(run_batch(board, *batch)),
    }
    if cl::has_fault() {
        death::leave_now();
    }
    board.header().set_phase(Phase::Exit);
    board.main_slot().enter(Call::exit);
    std::process::exit(0)
}

fn run_batch(board: &'static Board, batch: Batch) -> cl::Result<()> {
    death::print_backtrace_at_crash();
    let (began, limit) = (Instant::now(), batch.limit);
    let mut assignments = batch.assignments().peekable();
    while let Some(assignment) = assignments.next() {
        let threads = assignment.config.threads as usize;
        run_trial(board, &[assignment], Company::Batch)?;
        cl::go_on()?;
        if assignments.peek().is_none() || began.elapsed() >= limit {
            break;
        }
        board.go_to_next_trial(threads);
    }
    Ok(())
}

fn run_trial(board: &'static Board, all: &[Assignment], company: Company) -> cl::Result<()> {
    let resolve = |Assignment { config, file, replay, .. }: &Assignment| match replay {
        Some(replay) => scenarios::Scenario::of_replay(&config.scenario, replay.clone()),
        None => scenarios::resolve(&config.scenario, file.as_ref())
            .expect("the supervisor has resolved it"),
    };
    let scenarios: Vec<_> = match company {
        Company::Processes(_) => all.iter().map(resolve).collect(),
        Company::Batch => all.iter().map(Scenario::for_one_trial).collect(),
    };
    // Groups share a process only if they agree in all that concerns the whole of it.
    let Assignment { config, settings, hold_for_debugger, .. } = &all[0];
    if config.global_lock {
        cl::lock_every_call();
    }
    death::watch_for_crashes(*hold_for_debugger);
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    board.header().clock_origin_ns.store(since_1970.saturating_sub(now_ns()), Relaxed);
    board.header().set_phase(Phase::Setup);
    if scenarios[0].counts == Counts::OnlyCrashes {
        excuse::all_but_crashes(board, settings)?;
    }
    let start = |(assignment, scenario)| Group::start(assignment, scenario);
    let groups = all.iter().zip(&scenarios).map(start).collect::<cl::Result<Vec<_>>>()?;
    // Again, since drivers replace the handlers while they start.
    death::watch_for_crashes(*hold_for_debugger);
    threads::run(board, &groups, company);
    Ok(())
}

fn board_file() -> std::io::Result<std::fs::File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&std::io::stdin()).try_clone_to_owned()?;
    #[cfg(windows)]
    let handle =
        std::os::windows::io::AsHandle::as_handle(&std::io::stdin()).try_clone_to_owned()?;
    Ok(handle.into())
}
