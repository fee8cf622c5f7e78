//! Runs one trial: its processes in turn, on one board.

use std::fs::File;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::limits::{self, Circumstances};
use super::process::Process;
use super::watch::{End, Watch};
use super::{debugger, naming, os};
use crate::board::{Board, Size, Slot, StageTimes, Timeline};
use crate::model::{Assignment, Interval, Job, Measures, Outcome, Sample, Status, Verify};
use crate::scenarios::{Axis, Scenario, Shape};

/// Other programs that take more of the machine than this disturb a trial.
const DISTURBING_SHARE: f64 = 0.1;

/// All that is known of a trial once its processes have ended.
pub struct Observed {
    pub outcome: Outcome,
    pub measures: Option<Measures>,
    /// Taken during the last process's window.
    pub samples: Vec<Sample>,
    /// That process's own: one before its first window, and one after each.
    pub readings: Vec<Sample>,
    /// What the last process printed, bounded.
    pub output: String,
    pub timelines: Vec<Timeline>,
    /// The id of a worker that could not be killed.
    pub survivor: Option<u32>,
    /// The trial is `aborted`, for a limit of the system's.
    pub reached_limit: bool,
}

impl Observed {
    fn of(outcome: Outcome) -> Self {
        let (samples, readings, output, timelines, survivor, reached_limit) = Default::default();
        Self {
            outcome,
            measures: None,
            samples,
            readings,
            output,
            timelines,
            survivor,
            reached_limit,
        }
    }

    pub fn noting(mut self, note: String) -> Self {
        self.outcome.notes.push(note);
        self
    }

    fn not_started(error: &std::io::Error) -> Self {
        Self::of(Outcome::new(Status::Aborted, format!("the worker could not start: {error}")))
    }
}

/// Called many times a second, with an interval whenever one is complete.
pub type OnTick<'a> = &'a mut dyn FnMut(Option<Interval>) -> anyhow::Result<()>;

/// Only the errors of `on_tick` are returned.
pub fn run_trial(
    scenario: &Scenario,
    mut assignment: Assignment,
    on_tick: OnTick,
) -> anyhow::Result<Observed> {
    assignment.settings.profile &= scenario.can_profile;
    let settings = &assignment.settings.clone();
    let stages = StageTimes::stage_names(&scenario.stages, settings.profile);
    let threads = assignment.config.threads as usize;
    let demands =
        scenario.demands(&assignment.config, &assignment.target, settings).unwrap_or_default();
    let short_lived_threads = demands.short_lived_threads;
    let size = Size { threads, short_lived_threads, stages: stages.len(), traced: settings.trace };
    let (board, file) =
        match os::board_file().and_then(|file| Ok((Board::create(&file, size)?, file))) {
            Ok(made) => made,
            Err(error) => return Ok(Observed::not_started(&error)),
        };
    let mut watch = Watch::new(&board, settings, scenario.stages.len());
    watch.independent_threads = scenario.has(Axis::GlobalLock);
    let (began, cpu_before) = (Instant::now(), os::cpu_times());
    let mut observed = loop {
        let mut observed = run_process(&file, &assignment, &mut watch, on_tick)?;
        assignment.process += 1;
        let done = u64::from(assignment.process);
        let enough = match (scenario.shape, settings.cycles) {
            _ if assignment.leak_watch.is_some() => true,
            (Shape::Loop { processes }, _) => done >= processes.into(),
            (Shape::OncePerProcess, Some(cycles)) => done >= cycles,
            (Shape::OncePerProcess, None) => {
                done >= settings.min_cycles && began.elapsed() >= settings.duration
            }
        };
        if observed.outcome.status.is_failure() && done > 1 {
            observed.outcome.notes.push(format!("it failed in process {done} of the trial"));
        }
        if enough || observed.outcome.status != Status::Pass {
            break observed;
        }
    };
    let largest_object = demands.footprint.largest_object;
    let (target, output) = (&assignment.target, observed.output.as_str());
    let trial = Circumstances { board: &board, target, largest_object, output };
    if let Some(limit) = watch.limits.behind(&observed.outcome, &trial) {
        observed.outcome = limits::excused(observed.outcome, limit);
        observed.reached_limit = true;
    }
    observed.readings = board.readings();
    let cpu = os::cpu_times().zip(cpu_before);
    let outside = cpu.and_then(|(now, before)| now.outside_share_since(before, began.elapsed()));
    observed.measures = (board.cycles() > 0).then(|| Measures {
        bytes_per_cycle: demands.bytes_per_cycle,
        outside_cpu_share: outside,
        disturbed: watch.broken || outside.is_some_and(|share| share > DISTURBING_SHARE),
        peak_memory_bytes: watch
            .sampler
            .samples
            .iter()
            .filter_map(|s| s.vitals.peak_memory_bytes)
            .max(),
        device_memory_bytes: observed.readings.last().and_then(|last| last.vitals.device_bytes),
        ..measures(&board, stages, settings.verify)
    });
    observed.outcome.notes.append(&mut watch.notes);
    observed.samples = watch.sampler.samples;
    observed.timelines = board.slots().filter_map(Slot::timeline).collect();
    Ok(observed)
}

fn run_process(
    file: &File,
    assignment: &Assignment,
    watch: &mut Watch,
    on_tick: OnTick,
) -> anyhow::Result<Observed> {
    let board = watch.board;
    board.assign(&Job::Trial(Box::new(assignment.clone())));
    let mut worker = match Process::worker(file, assignment.target.isolated.as_ref()) {
        Ok(worker) => worker,
        Err(error) => return Ok(Observed::not_started(&error)),
    };
    let debugged = assignment.hold_for_debugger;
    let mut end = watch.follow(&mut worker, debugged, on_tick)?;
    let stacks = (debugged && matches!(end, End::Held | End::Silent(_) | End::Stopped(_)))
        .then(|| debugger::stacks(&worker));
    if end == End::Held {
        worker.resume();
        end = watch.follow(&mut worker, false, on_tick)?;
    }
    let id = worker.id();
    let remains = worker.end();
    let mut outcome = naming::outcome(board, &watch.ending(end, remains.status), &remains.output);
    match stacks {
        Some(Ok(stacks)) => outcome.stacks = Some(stacks),
        Some(Err(why)) => outcome.notes.push(format!("no stacks: {why}")),
        None => {}
    }
    let survivor = remains.status.is_none().then_some(id);
    outcome.notes.extend(survivor.map(|_| "the worker could not be killed".into()));
    Ok(Observed { output: remains.output, survivor, ..Observed::of(outcome) })
}

fn measures(board: &Board, stages: Vec<String>, verify: Verify) -> Measures {
    let header = board.header();
    let total = |of: fn(Slot) -> u64| board.stress_slots().map(|slot| of(slot) as f64).sum::<f64>();
    let window_ns = Some(header.window_ns.load(Relaxed) as f64).filter(|&ns| ns > 0.0);
    let thread_cycles: Vec<u64> = board.stress_slots().map(Slot::cycles).collect();
    let threads = thread_cycles.len() as f64;
    let checked_ns = if verify == Verify::Full { window_ns } else { None };
    let cpu_ns = header.cpu_ns.load(Relaxed) as f64 - total(|slot| slot.checking_cpu_ns());
    let stages = stages.into_iter().enumerate();
    Measures {
        window_s: window_ns.map(|ns| ns / 1e9),
        thread_cycles,
        verify_share: checked_ns
            .map(|ns| (total(|slot| slot.checking_ns()) / ns / threads).min(1.0)),
        cpu_s_per_cycle: (cpu_ns > 0.0).then(|| cpu_ns / 1e9 / board.cycles() as f64),
        stages: stages.filter_map(|(index, name)| board.tally(index).summarise(name)).collect(),
        ..Measures::default()
    }
}
