//! What an application's copies did with their time. One run of one copy counts as a cycle.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use crate::board::application::ApplicationCells;
use crate::board::{Board, Call, Tally, Timeline};
use crate::model::opencl::EXTENSION_NUMBER;
use crate::model::{CYCLE_STAGE, FunctionUsage, Measures, Phase, Usage};

/// How many threads are in a call at this moment: each was in the same one at two looks.
pub fn threads_inside(board: &Board) -> u32 {
    let Some(cells) = board.application() else { return 0 };
    let in_call = cells.threads.iter().map(|thread| &thread.activity).filter_map(|activity| {
        let progress = activity.progress.load(Acquire);
        (activity.call.load(Acquire) != 0).then_some((activity, progress))
    });
    let first_look = Vec::from_iter(in_call);
    let same = first_look.iter().filter(|(activity, progress)| {
        activity.call.load(Acquire) != 0 && activity.progress.load(Acquire) == *progress
    });
    same.count() as u32
}

fn timelines_of(board: &Board, copy: usize) -> Vec<Timeline> {
    let slots = board.application().into_iter().flat_map(ApplicationCells::used_slots);
    let timeline = |(slot, thread): (usize, u32)| {
        let timeline = board.slots().nth(slot)?.timeline()?;
        Some(Timeline { process: copy, name: Some(format!("thread {thread}")), ..timeline })
    };
    slots
        .map(|(slot, thread, _)| (slot, thread.thread_id.load(Relaxed)))
        .filter_map(timeline)
        .collect()
}

/// Of all copies, from the first call that is kept.
pub fn timelines(boards: &[Board]) -> Vec<Timeline> {
    let each = boards.iter().enumerate().map(|(copy, board)| timelines_of(board, copy));
    let mut all = Vec::from_iter(each.flatten());
    let starts = all.iter().flat_map(|timeline| &timeline.spans).map(|span| span.start_ns);
    let origin = starts.min().unwrap_or(0);
    for span in all.iter_mut().flat_map(|timeline| &mut timeline.spans) {
        span.start_ns -= origin;
        span.end_ns = span.end_ns.map(|end| end.saturating_sub(origin));
    }
    all
}

/// The most threads whose calls overlap. A call inside another of its thread counts once.
fn most_overlapping(timelines: &[Timeline]) -> u32 {
    /// A CPU may read its counter this much too early, before it has taken a mutex.
    const DOUBT_NS: u64 = 200;
    let mut changes = Vec::new();
    for Timeline { spans, .. } in timelines {
        let mut busy_until = 0;
        for span in spans {
            if let Some(end_ns) = span.end_ns.filter(|_| span.start_ns >= busy_until) {
                changes.extend([(end_ns.min(span.start_ns + DOUBT_NS), 1), (end_ns, -1)]);
                busy_until = end_ns;
            }
        }
    }
    changes.sort_unstable();
    let inside = changes.iter().scan(0i64, |inside, (_, change)| {
        *inside += change;
        Some(*inside)
    });
    inside.max().unwrap_or(0).max(0) as u32
}

fn functions<'a>(copies: impl Iterator<Item = &'a ApplicationCells>) -> Vec<FunctionUsage> {
    let mut totals = BTreeMap::<Call, FunctionUsage>::new();
    for (.., history) in copies.flat_map(ApplicationCells::used_slots) {
        for (number, time) in (EXTENSION_NUMBER..).zip(&history.times) {
            let calls = time.calls.load(Relaxed);
            let Some(call) = Call::from_repr(number).filter(|_| calls > 0) else { continue };
            totals.entry(call).or_default().add(&FunctionUsage {
                function: call.to_string(),
                calls,
                errors: time.errors.load(Relaxed),
                total_us: time.total_ns.load(Relaxed) as f64 / 1e3,
                max_us: time.longest_ns.load(Relaxed) as f64 / 1e3,
            });
        }
    }
    FunctionUsage::by_time(totals.into_values())
}

/// `None` if no call returned. `most_sampled` is the most that [`threads_inside`] gave.
pub fn measures(boards: &[Board], most_sampled: u32, surroundings: &Measures) -> Option<Measures> {
    let copies = || boards.iter().filter_map(Board::application);
    let functions = Some(functions(copies())).filter(|all| !all.is_empty())?;
    let walls_ns = Vec::from_iter(copies().map(|copy| copy.program.wall_ns.load(Relaxed)));
    let all_us: f64 = walls_ns.iter().map(|&ns| ns as f64 / 1e3).sum();
    let inside_us: f64 = functions.iter().map(|function| function.total_us).sum();
    let overlapping = boards.iter().map(|board| most_overlapping(&timelines_of(board, 0)));
    // The calls that a crash cut short have no end, and may have begun since the last sample.
    let unfinished = boards.iter().map(threads_inside);
    let usage = Usage {
        most_threads_inside: overlapping.chain(unfinished).fold(most_sampled.max(1), u32::max),
        mean_threads_inside: if all_us > 0.0 { inside_us / all_us } else { 0.0 },
        functions,
    };
    let has_finished = |board: &Board| board.header().phase() == Phase::Exit;
    let peaks = copies().map(|copy| copy.program.peak_memory_bytes.load(Relaxed));
    let mut measures = Measures {
        thread_cycles: boards.iter().map(|board| has_finished(board).into()).collect(),
        peak_memory_bytes: Some(peaks.fold(0, u64::saturating_add)).filter(|&bytes| bytes > 0),
        usage: Some(usage),
        recorded: boards[0].header().recording.load(),
        ..surroundings.clone()
    };
    if boards.iter().all(has_finished) {
        let cpu_s: f64 = copies().map(|copy| copy.program.cpu_ns.load(Relaxed) as f64 / 1e9).sum();
        measures.window_s = walls_ns.iter().max().map(|&ns| ns as f64 / 1e9);
        measures.cpu_s_per_cycle = Some(cpu_s / boards.len() as f64);
        measures.stages.extend(Tally::of_times(&walls_ns).summarise(CYCLE_STAGE.into()));
    }
    Some(measures)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::board::Span;

    #[test]
    fn only_calls_of_different_threads_that_overlap_count() {
        let most = |threads: &[&[(u64, u64)]]| {
            let span = |&(start_us, end_us): &(u64, u64)| Span {
                call: Call::clFinish,
                start_ns: start_us * 1000,
                end_ns: Some(end_us * 1000),
            };
            let timeline = |spans: &&[(u64, u64)]| Timeline {
                process: 0,
                thread: None,
                name: None,
                spans: spans.iter().map(span).collect(),
            };
            most_overlapping(&Vec::from_iter(threads.iter().map(timeline)))
        };
        assert_eq!(most(&[&[(1, 5), (9, 12)], &[(5, 9)]]), 1);
        assert_eq!(most(&[&[(1, 9), (2, 3)]]), 1, "a callback's call is nested");
        assert_eq!(most(&[&[(1, 9)], &[(2, 4), (5, 7)], &[(6, 12)]]), 3);
    }
}
