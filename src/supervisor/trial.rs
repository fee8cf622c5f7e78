//! Runs one trial: its processes at once, each on a board of its own, and then again if it says so.

use std::time::{Duration, Instant};

use super::checker::Printed;
use super::fork_server::ForkServer;
use super::limits::{self, Circumstances};
use super::priority::Claim;
use super::watch::{End, Watch};
use super::workers::{Later, Workers};
use super::{application, controls, debugger, measures, naming, os, sanitizer};
use crate::analysis::schedule::Schedule;
use crate::analysis::{DISTURBING_SHARE, leak};
use crate::board::Timeline;
use crate::model::{
    Assignment, Backtrace, Interval, Measures, Outcome, Passed, Perturb, Sample, Status,
};
use crate::scenarios::{Axis, Processes, Scenario, Shape, Share};

/// All that is known of a trial once its processes have ended.
pub struct Observed {
    pub outcome: Outcome,
    pub measures: Option<Measures>,
    /// Taken during the last process's window. Of several at once, one that grew speaks for all.
    pub samples: Vec<Sample>,
    /// That process's own: one before its first window, and one after each.
    pub readings: Vec<Sample>,
    /// What that process printed, or the one that failed, or all of an application's. Bounded.
    pub output: String,
    /// Of a crash in a batch.
    pub backtrace: Backtrace,
    pub timelines: Vec<Timeline>,
    /// The id of a worker that could not be killed.
    pub survivor: Option<u32>,
    /// The trial is `aborted`, for a limit of the system's.
    pub reached_limit: bool,
    /// The trials of a batch that came before the one that all the rest is about.
    pub passed: Vec<Passed>,
}

impl Observed {
    pub fn of(outcome: Outcome) -> Self {
        Self {
            outcome,
            measures: None,
            samples: Vec::new(),
            readings: Vec::new(),
            output: String::new(),
            backtrace: Backtrace::default(),
            timelines: Vec::new(),
            survivor: None,
            reached_limit: false,
            passed: Vec::new(),
        }
    }

    pub fn noting(mut self, note: String) -> Self {
        self.outcome.notes.push(note);
        self
    }

    fn not_started(error: &std::io::Error) -> Self {
        Self::of(Outcome::aborted_by_system(format!("the worker could not start: {error}")))
    }
}

/// Called many times a second, with an interval whenever one is complete.
pub type OnTick<'a> = &'a mut dyn FnMut(Option<Interval>) -> anyhow::Result<()>;

/// Only the errors of `on_tick` are returned. Several threads may each run a trial at once.
pub fn run_trial(
    scenario: &Scenario,
    assignment: Assignment,
    on_tick: OnTick,
) -> anyhow::Result<Observed> {
    match Processes::of(scenario, &assignment) {
        Ok(processes) => observe(scenario, &assignment, &processes, None, None, on_tick),
        Err(reason) => Ok(Observed::of(Outcome::new(Status::Skipped, reason))),
    }
}

/// The same for a trial of one group, whose worker may come from a fork server.
pub fn run_attempt<'a>(
    trial: &'a Processes<'a>,
    server: Option<&'a ForkServer>,
) -> anyhow::Result<Observed> {
    let Share { scenario, assignment, .. } = &trial.0[0][0];
    observe(scenario, assignment, trial, None, server, &mut |_| Ok(()))
}

/// Runs trials as a [`Batch`](crate::model::Batch), with the timeouts of the first. Gives the last
/// that began, which also answers for the worker's exit.
pub fn run_batch<'a>(
    first: &'a Processes<'a>,
    later: &'a [Processes<'a>],
    limit: Duration,
    server: Option<&'a ForkServer>,
) -> anyhow::Result<Observed> {
    let Share { scenario, assignment, .. } = &first.0[0][0];
    observe(scenario, assignment, first, Some(Later { trials: later, limit }), server, &mut |_| {
        Ok(())
    })
}

fn observe<'a>(
    scenario: &Scenario,
    assignment: &'a Assignment,
    mut processes: &'a Processes<'a>,
    later: Option<Later<'a>>,
    server: Option<&'a ForkServer>,
    on_tick: OnTick,
) -> anyhow::Result<Observed> {
    if assignment.config.perturbation() != Perturb::Off && !application::HAS_SHIM {
        let reason = "--perturb needs Linux with glibc, on x86-64 or AArch64";
        return Ok(Observed::of(Outcome::new(Status::Skipped, reason)));
    }
    let mut workers = match Workers::new(processes, later, server, &assignment.config) {
        Ok(workers) => workers,
        Err(error) => return Ok(Observed::not_started(&error)),
    };
    let settings = &sanitizer::allow_for_reports(assignment);
    let mut watch = Watch::new(&workers.boards, settings, scenario.stages.len());
    let shares =
        Vec::from_iter(processes.shares().chain(later.into_iter().flat_map(Later::shares)));
    watch.independent_threads = shares.iter().all(|one| one.scenario.has(Axis::GlobalLock));
    let priorities = shares.iter().map(|one| one.assignment.priority);
    watch.priority = Claim::new(priorities.fold(assignment.priority, Ord::max));
    watch.schedule = Schedule::new(settings.rate, &assignment.config);
    let (began, cpu_before) = (Instant::now(), os::cpu_times());
    let check_limit = assignment.control_setup.check_limit;
    watch.check_ends = assignment.config.checks_kernels().then(|| began + check_limit);
    let mut earlier = assignment.process;
    let (process, mut observed) = loop {
        let debugged = assignment.hold_for_debugger;
        let (process, mut observed) = run_once(&workers, earlier, debugged, &mut watch, on_tick)?;
        earlier += 1;
        let done = u64::from(earlier);
        let enough = match (scenario.shape, settings.cycles) {
            _ if assignment.leak_watch.is_some() || later.is_some() => true,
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
            break (process, observed);
        }
    };
    if let Some(Later { trials, .. }) = later {
        observed.passed = workers.boards[0].passed().take(trials.len()).collect();
        processes = trials[..observed.passed.len()].last().unwrap_or(processes);
        workers.processes = processes;
    }
    let (board, output) = (&workers.boards[process], observed.output.as_str());
    let target = &processes.0[process][0].assignment.target;
    let largest_object = processes.footprint(None).largest_object;
    let trial = Circumstances { process, board, target, largest_object, output };
    if let Some(limit) = watch.limits.behind(&observed.outcome, &trial) {
        observed.outcome = limits::excused(observed.outcome, limit);
        observed.reached_limit = true;
    }
    let cpu = os::cpu_times().zip(cpu_before);
    let outside = cpu.and_then(|(now, before)| now.outside_share_since(before, began.elapsed()));
    let surroundings = Measures {
        outside_cpu_share: outside,
        disturbed: watch.broken || outside.is_some_and(|share| share > DISTURBING_SHARE),
        ..Measures::default()
    };
    if scenario.application().is_some() {
        let boards = &workers.boards;
        application::add_other_copies(&mut observed.outcome, boards, process);
        application::note_device(&mut observed.outcome, boards, target);
        observed.measures = application::measures(boards, watch.most_inside, &surroundings);
        observed.timelines =
            if settings.trace { application::timelines(boards) } else { Vec::new() };
        return Ok(observed);
    }
    observed.measures = measures::of_trial(&workers, &watch.samplers, &surroundings);
    observed.measures.iter_mut().for_each(|measures| watch.threads.fill_in(&workers, measures));
    observed.outcome.notes.extend(watch.starved.map(|(process, slot)| {
        format!(
            "thread {} was inside one call for longer than --timeout, \
             and went on once the others had paused",
            workers.thread(process, slot as u32)
        )
    }));
    let histories = watch.samplers.into_iter().zip(&workers.boards);
    let histories = histories.map(|(sampler, board)| (sampler.samples, board.readings()));
    // A sanitizer's own memory grows, so leaks are not checked beside one.
    let histories = histories.filter(|_| assignment.target.sanitizer.is_none());
    (observed.samples, observed.readings) = histories.max_by_key(growth).unwrap_or_default();
    observed.timelines = workers.timelines();
    Ok(observed)
}

/// Orders processes by how much they look like leaking.
fn growth((samples, readings): &(Vec<Sample>, Vec<Sample>)) -> (bool, usize) {
    let leaks = readings.get(1..).and_then(leak::leak).is_some();
    (leaks, leak::suspects(samples, readings).len())
}

/// Runs a process on each board. Gives the one that speaks for them all, and what became of them.
fn run_once(
    workers: &Workers,
    earlier: u32,
    debugged: bool,
    watch: &mut Watch,
    on_tick: OnTick,
) -> anyhow::Result<(usize, Observed)> {
    let mut running = match workers.start(earlier) {
        Ok(running) => running,
        Err(error) => return Ok((0, Observed::not_started(&error))),
    };
    let mut ends = watch.follow(&mut running, debugged, on_tick)?;
    let has_stacks = |end: &End| matches!(end, End::Held | End::Silent(_) | End::Stopped(_));
    let examined = if debugged { ends.iter().position(has_stacks) } else { None };
    let stacks = examined.map(|process| {
        let inside = application::process_to_debug(&workers.boards[process]);
        debugger::stacks(inside.unwrap_or(running[process].id()))
    });
    if let Some(process) = examined
        && ends[process] == End::Held
    {
        running[process].resume();
        ends = watch.follow(&mut running, false, on_tick)?;
    }
    running.iter().for_each(|worker| worker.kill());
    let is_application = workers.config.is_application();
    let is_cut_short =
        workers.config.checks_kernels() && ends.iter().all(|&end| end == End::Dismissed);
    let (mut outcomes, mut outputs, mut survivor) = (Vec::new(), Vec::new(), None);
    // Only a batch prints one, and it has one process.
    let mut backtrace = Backtrace::default();
    for (process, (worker, end)) in running.into_iter().zip(ends).enumerate() {
        let (id, mut remains) = (worker.id(), worker.end());
        backtrace = Backtrace::take_from(&mut remains.output);
        let ending = watch.ending(process, end, remains.status);
        let printed = Printed::new(&remains.output);
        let board = &workers.boards[process];
        let kernels = workers.convictable_kernels(process);
        let kernels = &Vec::from_iter(kernels.iter().map(String::as_str));
        outcomes.push(if is_application {
            let outcome = application::outcome(board, process as u32, &ending, &printed.text);
            // Any program may print what looks like a checker's report.
            let target = &workers.processes.0[process][0].assignment.target;
            let is_checked = target.platform.name == "Oclgrind";
            match target.sanitizer {
                Some(_) => sanitizer::judge(outcome, &printed.text, workers.program_name()),
                None if is_checked => printed.judge(outcome, kernels),
                None => outcome,
            }
        } else {
            let outcome = naming::outcome(board, &ending, &printed.text);
            let outcome = sanitizer::judge(outcome, &printed.text, &sanitizer::worker_name());
            workers.placed(process, printed.judge(outcome, kernels))
        });
        outputs.push(printed.text);
        survivor = survivor.or(remains.status.is_none().then_some(id));
    }
    let (process, mut outcome) = naming::together(outcomes);
    outcome.legality = workers.legality();
    if is_cut_short && outcome.status == Status::Pass {
        outcome = Outcome::new(Status::Skipped, "it takes too long on Oclgrind");
    }
    if let Some(control) = workers.config.control {
        let is_users =
            |kernel: &str| is_application || workers.users_kernels().iter().any(|it| it == kernel);
        outcome = controls::judge(outcome, &workers.control_cells(), &outputs[process], is_users);
        outcome.notes.push(format!("run with {}", control.phrase()));
    }
    match stacks {
        Some(Ok(stacks)) => outcome.stacks = Some(stacks),
        Some(Err(why)) => outcome.notes.push(format!("no stacks: {why}")),
        None => {}
    }
    outcome.notes.extend(survivor.map(|_| "the worker could not be killed".into()));
    let output =
        if is_application { application::output(outputs) } else { outputs.swap_remove(process) };
    Ok((process, Observed { output, backtrace, survivor, ..Observed::of(outcome) }))
}
