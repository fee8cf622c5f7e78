//! What the boards say of a trial that ran an application, a copy on each.

mod mistakes;
mod naming;
mod places;
mod program;
mod usage;

use std::sync::atomic::Ordering::Relaxed;

pub use naming::{add_other_copies, note_device, outcome};
pub use program::{HAS_SHIM, ensure_begun_here, ensure_watchable};
pub use usage::{measures, threads_inside, timelines};

use crate::board::{Board, counter};

/// Gives the copy on this board the clock that all copies share.
pub fn prepare(board: &Board) {
    if let Some((cells, scale)) = board.application().zip(counter::scale()) {
        cells.counter_scale.store(scale, Relaxed);
    }
}

/// The process whose stacks tell most: the one that crashed, or else one that is in a call.
pub fn process_to_debug(board: &Board) -> Option<u32> {
    let cells = board.application()?;
    let in_call = cells.threads.iter().filter(|thread| thread.activity.call.load(Relaxed) != 0);
    let processes = [&cells.crash.process_id].into_iter().chain(in_call.map(|it| &it.process_id));
    processes.map(|id| id.load(Relaxed)).find(|&id| id != 0)
}

/// What all copies printed, each under a heading if there are several.
pub fn output(mut outputs: Vec<String>) -> String {
    if outputs.len() == 1 {
        return outputs.remove(0);
    }
    let printed = outputs.iter().enumerate().filter(|(_, output)| !output.is_empty());
    let headed = printed.map(|(copy, output)| format!("==> copy {copy} <==\n{output}"));
    Vec::from_iter(headed).join("\n")
}
