//! The CSV files that grow trial by trial.

use anyhow::Result;

use super::columns::{Row, append_csv, write_csv};
use crate::analysis::{TrialGroup, groups_of, passing_measures};
use crate::files::Dir;
use crate::model::{
    CYCLE_STAGE, Fault, Interval, JobGroup, Measures, Outcome, Run, RunInfo, StageLatency, Status,
    Ticket, Trial, Verify,
};

pub const RESULTS: &str = "results.csv";
const GROUPS: &str = "groups.csv";
const LATENCY: &str = "latency.csv";
const ERRORS: &str = "errors.csv";
const INTERVALS: &str = "intervals.csv";

/// Keeps `results.csv`, `latency.csv`, `errors.csv`, `intervals.csv` and `groups.csv` current.
pub struct Tables<'a> {
    pub dir: &'a Dir,
    pub run: &'a Run,
}

impl Tables<'_> {
    /// Writes the files afresh from the run so far.
    pub fn write(&self) -> Result<()> {
        let Self { dir, run } = *self;
        let Run { info, trials, intervals, .. } = run;
        let blank = &blank_trial();
        let results = trials.iter().map(|trial| result_row(info, trial));
        write_csv(dir, RESULTS, result_row(info, blank), results)?;
        let latencies = trials.iter().flat_map(|trial| latency_rows(info, trial));
        write_csv(dir, LATENCY, latency_row(info, blank, None, &Default::default()), latencies)?;
        let errors = trials.iter().flat_map(|trial| error_rows(info, trial));
        write_csv(dir, ERRORS, error_row(info, blank, None), errors)?;
        if info.job.is_some() {
            let groups = trials.iter().flat_map(|trial| group_rows(info, trial));
            write_csv(
                dir,
                GROUPS,
                group_row(info, blank, &JobGroup::default(), &blank.ticket),
                groups,
            )?;
        }
        if !intervals.is_empty() {
            let rows = intervals.iter().map(|interval| interval_row(info, interval));
            write_csv(dir, INTERVALS, interval_row(info, &Interval::default()), rows)?;
        }
        Ok(())
    }

    /// Adds the rows of a trial that the run has just gained.
    pub fn append(&self, trial: &Trial) -> Result<()> {
        let (dir, info) = (self.dir, &self.run.info);
        let are_added = append_csv(dir, RESULTS, [result_row(info, trial)])?
            && append_csv(dir, LATENCY, latency_rows(info, trial))?
            && append_csv(dir, GROUPS, group_rows(info, trial))?
            && append_csv(dir, ERRORS, error_rows(info, trial))?;
        if are_added { Ok(()) } else { self.write() }
    }

    /// The same for an interval.
    pub fn append_interval(&self, interval: &Interval) -> Result<()> {
        let is_added = append_csv(self.dir, INTERVALS, [interval_row(&self.run.info, interval)])?;
        if is_added { Ok(()) } else { self.write() }
    }
}

/// A trial whose rows serve only to name their columns.
pub fn blank_trial() -> Trial {
    Trial::unmeasured(Ticket::default(), Status::Skipped, "")
}

/// One of each kind, for their columns.
pub(super) fn sample_rows() -> [Row; 3] {
    let (info, blank) = (&RunInfo::default(), &blank_trial());
    [
        group_row(info, blank, &JobGroup::default(), &blank.ticket),
        latency_row(info, blank, None, &StageLatency::default()),
        error_row(info, blank, None),
    ]
}

fn trial_key(info: &RunInfo, trial_id: u32) -> Row {
    Row::default().with("run_id", &*info.run_id).with("trial_id", trial_id)
}

/// Begins a row that has a config.
pub fn identity(info: &RunInfo, trial_id: u32) -> Row {
    let axes = info.scenarios.values().flat_map(|scenario| scenario.axes.iter().copied());
    trial_key(info, trial_id).with_columns_for(axes)
}

fn percentiles(row: Row, stage: Option<&StageLatency>) -> Row {
    row.with("p50_us", stage.and_then(|stage| stage.p50_us))
        .with("p90_us", stage.and_then(|stage| stage.p90_us))
        .with("p99_us", stage.and_then(|stage| stage.p99_us))
        .with("p999_us", stage.and_then(|stage| stage.p999_us))
        .with("max_us", stage.filter(|stage| stage.samples > 0).map(|stage| stage.max_us))
}

pub fn result_row(info: &RunInfo, trial: &Trial) -> Row {
    results(identity(info, trial.ticket.id), info, trial, info.plan.settings.rate)
}

pub fn group_rows<'a>(info: &'a RunInfo, trial: &'a Trial) -> impl Iterator<Item = Row> + 'a {
    groups_of(trial)
        .into_iter()
        .filter_map(|it| Some(group_row(info, &it.as_trial(trial), it.group?, &trial.ticket)))
}

/// `ticket` is the whole trial's.
fn group_row(info: &RunInfo, own: &Trial, group: &JobGroup, ticket: &Ticket) -> Row {
    let others = ticket.config.groups.iter().filter(|other| other.name != group.name);
    let row = identity(info, ticket.id)
        .with("group", &*group.name)
        .with("beside", Vec::from_iter(others.map(|other| &*other.name)).join(" "));
    results(row, info, own, group.rate.map(f64::from))
}

/// Adds a trial's columns to those that identify it.
fn results(identity: Row, info: &RunInfo, trial: &Trial, rate: Option<f64>) -> Row {
    let Trial { ticket, outcome, .. } = trial;
    let (config, settings) = (&ticket.config, &info.plan.settings);
    let target = info.target(&config.target);
    let measures = trial.measures.as_ref();
    let passing = passing_measures(trial);
    let errors = outcome.faults.len().max(outcome.status.is_failure().into());
    let row = identity
        .with("round", ticket.round)
        .with("started", &*ticket.started)
        .with("clstress_version", &*info.clstress_version)
        .with("workload_version", info.workload_version)
        .with("target", &*config.target)
        .with("host", &*info.machine.host)
        .with("os", &*info.machine.os)
        .with("cpus", info.machine.cpus)
        .word("platform", target.map(|target| &target.platform.name))
        .word("device", target.map(|target| &target.device.name))
        .word("device_id", target.and_then(|target| target.device.id.as_ref()))
        .word("driver", target.map(|target| &target.device.driver_version))
        .size(config)
        .with("footprint_bytes", ticket.footprint_bytes)
        .axes(config)
        .word("status", Some(outcome.status))
        .with("reason", &*outcome.reason)
        .with("errors", outcome.status.is_evidence().then_some(errors))
        .word("phase", outcome.phase)
        .word("failed_call", outcome.failed_call.as_ref())
        .with("calls_in_flight", outcome.calls_in_flight_text())
        .with("error_code", outcome.error_code)
        .word("signal", outcome.signal.as_ref())
        .with("window_s", measures.and_then(|m| m.window_s))
        .with("cycles", measures.map(Measures::cycles))
        .with("min_thread_cycles", measures.and_then(|m| m.thread_cycles.iter().copied().min()))
        .with("max_thread_cycles", measures.and_then(|m| m.thread_cycles.iter().copied().max()))
        .with("cycles_per_s", passing.and_then(Measures::cycles_per_s))
        .with("gb_per_s", passing.and_then(Measures::gb_per_s));
    percentiles(row, measures.and_then(|m| m.stage(CYCLE_STAGE)))
        .with("verify_share", measures.and_then(|m| m.verify_share))
        .with("outside_cpu_share", measures.and_then(|m| m.outside_cpu_share))
        .word("basis", info.scenarios.get(&config.scenario).map(|it| it.basis.of(outcome)))
        .later_axes(config)
        .word("verify", Some(if ticket.unchecked { Verify::Off } else { settings.verify }))
        .with("profile", settings.profile)
        .with("rate", rate)
        .with("disturbed", measures.map(|m| m.disturbed))
        .with("cpu_s_per_cycle", passing.and_then(|m| m.cpu_s_per_cycle))
        .with("peak_memory_bytes", measures.and_then(|m| m.peak_memory_bytes))
        .with("wall_s", Some(trial.wall_s).filter(|&seconds| seconds > 0.0))
        .word("driver_build", target.and_then(|target| target.platform.build()))
        .with("notes", outcome.notes.join("; "))
        .with("target_order", info.targets.iter().position(|t| t.label == config.target))
        .word("scenario_revision", info.scenarios.get(&config.scenario).map(|of| &of.revision))
        .word("blame", outcome.blame())
        .with("items_per_s", passing.and_then(Measures::items_per_s))
}

fn trial_columns(info: &RunInfo, Trial { ticket, .. }: &Trial, group: Option<&JobGroup>) -> Row {
    let config = group.map_or(&ticket.config, |group| &group.config);
    identity(info, ticket.id)
        .with("round", ticket.round)
        .with("target", &*config.target)
        .config(config)
}

fn latency_rows<'a>(info: &'a RunInfo, trial: &'a Trial) -> impl Iterator<Item = Row> + 'a {
    groups_of(trial).into_iter().flat_map(move |TrialGroup { group, measures, .. }| {
        let stages = measures.into_iter().flat_map(|measures| &measures.stages);
        stages.map(move |stage| latency_row(info, trial, group, stage))
    })
}

fn latency_row(
    info: &RunInfo,
    trial: &Trial,
    group: Option<&JobGroup>,
    stage: &StageLatency,
) -> Row {
    let measured = stage.samples > 0;
    let row = trial_columns(info, trial, group)
        .word("status", Some(trial.outcome.status))
        .with("stage", &*stage.name)
        .with("samples", stage.samples)
        .with("mean_us", measured.then_some(stage.mean_us))
        .with("min_us", measured.then_some(stage.min_us));
    percentiles(row, Some(stage)).word("group", group.map(|group| &group.name))
}

fn error_rows<'a>(info: &'a RunInfo, trial: &'a Trial) -> impl Iterator<Item = Row> + 'a {
    let Outcome { faults, status, .. } = &trial.outcome;
    // A crash or a hang may belong to no thread, and still gets a row.
    let unowned = (faults.is_empty() && status.is_failure()).then_some(None);
    faults.iter().map(Some).chain(unowned).map(|fault| error_row(info, trial, fault))
}

fn error_row(info: &RunInfo, trial: &Trial, fault: Option<&Fault>) -> Row {
    let outcome = &trial.outcome;
    let group = fault.and_then(|fault| trial.ticket.config.group_of(fault.thread?));
    trial_columns(info, trial, group)
        .with("thread", fault.and_then(|fault| fault.thread))
        .word("status", Some(fault.map_or(outcome.status, |fault| fault.status)))
        .word("phase", fault.map_or(outcome.phase, |fault| Some(fault.phase)))
        .word("call", fault.map_or(&outcome.failed_call, |fault| &fault.call).as_ref())
        .with("code", fault.map_or(outcome.error_code, |fault| fault.code))
        .with("cycle", fault.and_then(|fault| fault.cycle))
        .with("offset", fault.and_then(|fault| fault.offset))
        .word("message", Some(fault.map_or(&outcome.reason, |fault| &fault.message)))
        .word("group", group.map(|group| &group.name))
}

fn interval_row(info: &RunInfo, interval: &Interval) -> Row {
    trial_key(info, interval.trial_id)
        .with("start_s", interval.start_s)
        .with("length_s", interval.length_s)
        .with("cycles", interval.cycles)
        .with("cycles_per_s", interval.cycles as f64 / interval.length_s)
        .with("p99_us", interval.p99_us)
        .with("memory_bytes", interval.memory_bytes)
        .with("stuck_threads", interval.stuck_threads)
}
