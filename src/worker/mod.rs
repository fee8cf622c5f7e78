//! The process that loads the driver. It takes its job from the board and answers only there.

mod death;
mod excuse;
mod measure;
mod readings;
mod threads;
mod window;

use crate::board::{Board, Call};
use crate::cl;
use crate::model::{Assignment, Job, Phase};
use crate::scenarios::{self, Counts};

/// Does the job on the board that is this process's standard input. Returns only if it cannot begin.
pub fn main() -> std::io::Error {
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
    match board.header().job.load().expect("the supervisor wrote a job") {
        Job::List => {
            death::watch_for_crashes(false);
            board.header().listing.store(&cl::list());
        }
        // A fault is already on the board.
        Job::Trial(assignment) => drop(run_trial(board, &assignment)),
    }
    if cl::has_fault() {
        death::leave_now();
    }
    board.header().set_phase(Phase::Exit);
    board.main_slot().enter(Call::exit);
    std::process::exit(0)
}

fn run_trial(board: &'static Board, assignment: &Assignment) -> cl::Result<()> {
    let scenario = scenarios::resolve(&assignment.config.scenario, assignment.file.as_ref());
    let scenario = &scenario.expect("the supervisor has resolved it");
    if assignment.config.global_lock {
        cl::lock_every_call();
    }
    death::watch_for_crashes(assignment.hold_for_debugger);
    board.header().set_phase(Phase::Setup);
    if scenario.counts == Counts::OnlyCrashes {
        excuse::all_but_crashes(board, assignment.settings.timeout)?;
    }
    let workload = scenario.start(assignment)?;
    // Again, since drivers replace the handlers while they start.
    death::watch_for_crashes(assignment.hold_for_debugger);
    threads::run(board, assignment, scenario, &*workload);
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
