//! What the boards of a trial that has ended say of its speed.

use std::sync::atomic::Ordering::Relaxed;

use super::sampler::Sampler;
use super::workers::{Workers, stage_names};
use crate::analysis::schedule::{Completed, Schedule};
use crate::board::{Board, Slot, Tally};
use crate::model::{CYCLE_STAGE, Measures, Verify};
use crate::scenarios::Share;

/// `None` if no cycle completed. `surroundings` has what is known of the machine.
pub fn of_trial(
    workers: &Workers,
    samplers: &[Sampler],
    surroundings: &Measures,
) -> Option<Measures> {
    let of = |group| of_group(workers, samplers, group, surroundings);
    let groups = (0..workers.config.groups.len()).map(|group| of(Some(group))).collect();
    let mut whole = Measures { groups, ..of(None) };
    if workers.config.is_replay() {
        whole.replayed = workers.boards[0].header().recording.load();
    }
    // A job's speed is the sum of its groups', whose windows differ.
    let speed: Option<f64> = whole.groups.iter().map(Measures::cycles_per_s).sum();
    if let Some(speed) = speed.filter(|&speed| speed > 0.0) {
        whole.window_s = Some(whole.cycles() as f64 / speed);
    }
    (whole.cycles() > 0).then_some(whole)
}

/// Of one group, or of all.
fn of_group(
    workers: &Workers,
    samplers: &[Sampler],
    group: Option<usize>,
    surroundings: &Measures,
) -> Measures {
    let is_member = |share: &Share| group.is_none_or(|group| group == share.group);
    let mut shares: Vec<(&Board, &Share)> = Vec::new();
    // What is measured for a whole process is the group's only if no other group is in it.
    let mut own_processes = Some(Vec::new());
    for (process, (board, all)) in workers.boards.iter().zip(&workers.processes.0).enumerate() {
        let members = all.iter().filter(|share| is_member(share));
        shares.extend(members.clone().map(|share| (board, share)));
        match members.count() {
            0 => {}
            count if count < all.len() => own_processes = None,
            _ => own_processes.iter_mut().for_each(|own| own.push(process)),
        }
    }
    shares.sort_by_key(|(_, share)| share.first_thread);
    let over_processes = |of: &dyn Fn(usize) -> Option<u64>| {
        let mut amounts = own_processes.as_ref()?.iter().map(|&process| of(process));
        amounts.try_fold(0u64, |sum, amount| Some(sum.saturating_add(amount?)))
    };
    let slots = || {
        shares.iter().flat_map(|&(board, Share { assignment, .. })| {
            let own = board.stress_slots().skip(assignment.place.first_slot);
            own.take(assignment.config.threads as usize).map(move |slot| (board, slot))
        })
    };
    let total = |of: fn(Slot) -> u64| slots().map(|(_, slot)| of(slot) as f64).sum::<f64>();
    // It closed with the last cycle of any process, and not at all if one of them had a fault.
    let lengths = slots().map(|(_, slot)| Some(slot.window_ns()).filter(|&ns| ns > 0));
    let window_ns = lengths.reduce(|a, b| Some(a?.max(b?))).flatten().map(|ns| ns as f64);
    let (_, first) = shares[0];
    let checked_ns =
        if first.assignment.settings.verify == Verify::Full { window_ns } else { None };
    let cpu_ns = over_processes(&|at| Some(workers.boards[at].header().cpu_ns.load(Relaxed)));
    let cpu_ns = cpu_ns.unwrap_or(0) as f64 - total(|slot| slot.checking_cpu_ns());
    let (threads, cycles) = (slots().count() as f64, total(|slot| slot.cycles()));
    let mut measures = Measures {
        window_s: window_ns.map(|ns| ns / 1e9),
        thread_cycles: slots().map(|(_, slot)| slot.cycles()).collect(),
        verify_share: checked_ns
            .map(|ns| (total(|slot| slot.checking_ns()) / ns / threads).min(1.0)),
        peak_memory_bytes: over_processes(&|at| {
            samplers.get(at)?.samples.iter().filter_map(|one| one.vitals.peak_memory_bytes).max()
        }),
        device_memory_bytes: over_processes(&|at| {
            workers.boards[at].readings().last()?.vitals.device_bytes
        }),
        ..surroundings.clone()
    };
    // The cycles of a whole job are not alike.
    if group.is_some() || workers.config.groups.is_empty() {
        let summarise = |(stage, name)| {
            let counts = slots().map(|(board, slot)| &board.latencies(slot.index)[stage]);
            Tally::of(counts).summarise(name)
        };
        measures.stages =
            stage_names(first).into_iter().enumerate().filter_map(summarise).collect();
        measures.bytes_per_cycle = first.demands.bytes_per_cycle;
        measures.work_per_cycle = first.demands.work_per_cycle;
        measures.cpu_s_per_cycle = (cpu_ns > 0.0 && cycles > 0.0).then(|| cpu_ns / 1e9 / cycles);
        let config = group.map_or(workers.config, |group| &workers.config.groups[group].config);
        let rate = shares.iter().map(|(_, share)| share.assignment.settings.rate).sum();
        if let Some(schedule) = Schedule::new(rate, config)
            && let Some((elapsed_s, cycle)) = measures.window_s.zip(measures.stage(CYCLE_STAGE))
        {
            let (cycles, fastest_s) = (measures.cycles(), cycle.min_us / 1e6);
            measures.window_s = Some(schedule.window_s(Completed { cycles, elapsed_s, fastest_s }));
        }
    }
    measures
}
