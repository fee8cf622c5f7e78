//! Runs trials one at a time, and records each in the run folder.

use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, bail};

use super::leaks::{Caches, LeakRerun};
use super::other_drivers::OtherDrivers;
use super::progress::Progress;
use super::{Executor, Outlook};
use crate::journal::Folder;
use crate::model::{
    Assignment, ControlSetup, Interval, RecordTo, RunInfo, Settings, Status, Ticket, Trial, Verify,
};
use crate::plan::{self, Order, Sweep};
use crate::report::{self, Tables};
use crate::scenarios::{self, Processes};
use crate::{recording, supervisor};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub quiet: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Complete,
    Interrupted,
}

/// Shows the sweep the trials that the folder holds, then runs and records the rest.
pub fn drive(folder: &mut Folder, mut sweep: Sweep, options: &Options) -> Result<Ending> {
    let finished = folder.run().trials.iter().filter(|t| t.outcome.status != Status::Interrupted);
    finished.for_each(|trial| sweep.observe(trial));
    let mut executor = FolderExecutor::new(folder, options)?;
    while let Some(order) = sweep.next_order() {
        let outlook = Outlook { activity: None, remaining: sweep.remaining() };
        match executor.execute(order, outlook)? {
            Some(trial) => sweep.observe(&trial),
            None => return Ok(Ending::Interrupted),
        }
    }
    Ok(Ending::Complete)
}

/// Why nothing more is run after a worker has outlived its end.
pub(super) fn stuck(worker: u32) -> String {
    format!(
        "worker {worker} is stuck in the driver and cannot be killed, so later trials would \
         mean nothing; restart the machine"
    )
}

pub struct FolderExecutor<'a> {
    /// The folder's, unless a search changes how its trials are made.
    pub info: RunInfo,
    folder: &'a mut Folder,
    progress: Progress,
    learnt: Learnt,
    /// For the trials that have a control.
    pub control_setup: ControlSetup,
}

/// What reruns have shown, so that later trials need none.
#[derive(Default)]
struct Learnt {
    other_drivers: OtherDrivers,
    caches: Caches,
}

impl Executor for FolderExecutor<'_> {
    fn execute(&mut self, order: Order, outlook: Outlook) -> Result<Option<Trial>> {
        if supervisor::is_interrupted() {
            return Ok(None);
        }
        self.progress.begin(&order, outlook);
        // The trial's ticks need the rest of `self`.
        let mut learnt = std::mem::take(&mut self.learnt);
        let trial = self.carry_out(order, &mut learnt);
        self.learnt = learnt;
        Ok(Some(trial?).filter(|trial| trial.outcome.status != Status::Interrupted))
    }
}

impl<'a> FolderExecutor<'a> {
    /// Brings the folder's tables up to date.
    pub fn new(folder: &'a mut Folder, options: &Options) -> Result<Self> {
        folder.forget_interrupted();
        let executor = Self {
            info: folder.run().info.clone(),
            progress: Progress::new(folder.run(), options.quiet),
            learnt: Learnt::default(),
            control_setup: ControlSetup::default(),
            folder,
        };
        executor.tables().write()?;
        Ok(executor)
    }

    fn carry_out(&mut self, order: Order, learnt: &mut Learnt) -> Result<Trial> {
        let Learnt { other_drivers, caches } = learnt;
        let Order { round, config, cycles, with_stacks, unchecked, file, edits, skip } = order;
        let scenario = &match &file {
            Some(file) => scenarios::resolve(&config.scenario, Some(file))?,
            None => scenarios::of_run(&self.info, &config.scenario)?.edited(edits.as_ref()),
        };
        let target = self.info.target(&config.target);
        let target = target
            .with_context(|| format!("the plan names an unknown target, {}", config.target))?;
        let planned = &self.info.plan.settings;
        let verify = if unchecked { Verify::Off } else { planned.verify };
        let mut settings =
            Settings { cycles: cycles.or(planned.cycles), verify, ..planned.clone() };
        if config.checks_kernels() {
            // A simulated kernel is slow, not hung, so the check's own limit comes first.
            let longer = self.control_setup.check_limit * 2;
            (settings.timeout, settings.build_timeout) = (longer, longer);
        }
        let mut assignment = Assignment {
            file: scenario.info.file.clone(),
            replay: scenario.info.replay.clone(),
            settings,
            control_setup: self.control_setup.clone(),
            hold_for_debugger: with_stacks,
            ..Assignment::of(config.clone(), target.clone())
        };
        let processes = Processes::of(scenario, &assignment);
        let footprint = processes.as_ref().map(|all| all.footprint(None)).unwrap_or_default();
        let ticket = Ticket {
            id: self.folder.next_id(),
            round,
            started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            config,
            footprint_bytes: Some(footprint.device).filter(|&bytes| bytes > 0),
            cycles,
            with_stacks,
            unchecked,
            file,
            edits,
        };
        let refusal = || match processes {
            Ok(processes) => plan::refusal_of(&processes, supervisor::free_memory_bytes()),
            Err(reason) => Some(reason),
        };
        if let Some(reason) = skip.or_else(refusal) {
            return self.record(Trial::unmeasured(ticket, Status::Skipped, reason));
        }

        let trial_id = ticket.id;
        self.folder.start(&ticket)?;
        if let Some(most_bytes) = assignment.settings.recording_bytes {
            let path = self.folder.dir().start_record(&format!(
                "{}/{}",
                recording::FOLDER,
                recording::FILE
            ))?;
            let path = path.to_str().context("the run folder's path is not UTF-8")?.into();
            assignment.record_to = Some(RecordTo { path, trial: trial_id, most_bytes });
        }
        let assignment = &assignment;
        let (began, follows_growth) = (Instant::now(), self.info.plan.purpose.follows_growth());
        let on_tick = &mut |interval: Option<Interval>| {
            self.progress.tick();
            interval
                .map_or(Ok(()), |interval| self.record_interval(Interval { trial_id, ..interval }))
        };
        // An application may change files or send data, so it is never run again unasked.
        let is_application = scenario.application().is_some();
        let runs_once = is_application || ticket.config.control.is_some();
        let first = match runs_once {
            true => supervisor::run_trial(scenario, assignment.clone(), on_tick)?,
            false => other_drivers.run_trial(scenario, assignment, on_tick)?,
        };
        let observed = match follows_growth && !runs_once {
            true => {
                LeakRerun { scenario, assignment, other_drivers, on_tick }.settle(first, caches)?
            }
            false => first,
        };
        let wall_s = began.elapsed().as_secs_f64();
        let trial = self.record(Trial {
            ticket,
            outcome: observed.outcome,
            measures: observed.measures,
            wall_s,
        })?;
        let status = trial.outcome.status;
        let keeps_output = is_application || status.is_failure() || status == Status::Aborted;
        if keeps_output && !observed.output.is_empty() {
            self.folder.save_log(trial_id, &observed.output)?;
        }
        if !observed.timelines.is_empty() {
            self.folder
                .save_trace(trial_id, |file| report::chrome_trace(file, &observed.timelines))?;
        }
        if let Some(id) = observed.survivor {
            bail!("{}, then run `clstress resume {}`", stuck(id), self.folder.path().display());
        }
        Ok(trial)
    }

    fn tables(&self) -> Tables<'_> {
        Tables { dir: self.folder.dir(), run: self.folder.run() }
    }

    fn record(&mut self, trial: Trial) -> Result<Trial> {
        self.folder.end(trial.clone())?;
        self.tables().append(&trial)?;
        self.progress.end(&trial);
        Ok(trial)
    }

    fn record_interval(&mut self, interval: Interval) -> Result<()> {
        self.folder.add_interval(interval.clone())?;
        self.progress.interval(&interval);
        self.tables().append_interval(&interval)
    }
}
