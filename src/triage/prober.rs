//! How a triage has a probe run.

use super::controls::changed_axes;
use super::history::{History, Probe};
use crate::model::Trial;
use crate::plan::Order;
use crate::runner::{Outlook, Runner, Stop};

/// What an attempt is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Step {
    #[strum(to_string = "measuring the failure rate")]
    Reproduce,
    #[strum(to_string = "checking the kernels")]
    KernelCheck,
    #[strum(to_string = "minimising threads")]
    Threads,
    #[strum(to_string = "minimising memory")]
    Memory,
    #[strum(to_string = "minimising the depth")]
    Depth,
    #[strum(to_string = "minimising the workload")]
    Workload,
    #[strum(to_string = "minimising cycles")]
    Cycles,
    #[strum(to_string = "confirming the smallest config")]
    Confirm,
    #[strum(to_string = "changing one thing at a time")]
    Controls,
    #[strum(to_string = "finding what it depends on")]
    Follows,
    #[strum(to_string = "taking stacks")]
    Stacks,
    #[strum(to_string = "adding attempts")]
    SpareTime,
}

/// Why a triage, or one of its steps, ends early.
#[derive(Debug)]
pub enum Stopped {
    /// The step has had its time, and the later ones go on.
    OutOfTime,
    OutOfBudget,
    Interrupted,
    /// Another attempt could freeze the machine or upset a GPU.
    Unsafe,
    /// What is left of the test has all that a known fault needs.
    Duplicate,
    /// It is no fault, for this reason.
    Unconfirmed(&'static str),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Stopped {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub probe: &'a Probe,
    pub step: Step,
    /// A debugger takes the stacks of a crash or a hang.
    pub with_stacks: bool,
    pub history: &'a History,
    /// About how many attempts are still to come.
    pub remaining: usize,
}

pub trait Prober {
    /// Gives one more trial of the probe, or else recorded trials that the history lacks. Later
    /// trials have higher ids.
    fn run(&mut self, request: Request) -> Result<Vec<Trial>, Stopped>;

    /// Learns of a smaller candidate before it is asked for, and of those that come `next` while
    /// they pass, so that it can run several in one process.
    fn look_ahead(
        &mut self,
        _candidate: &Probe,
        _next: &mut dyn Iterator<Item = Probe>,
    ) -> Result<(), Stopped> {
        Ok(())
    }

    /// Learns of each smaller probe that the triage goes on from.
    fn minimised(&mut self, _probe: &Probe) -> Result<(), Stopped> {
        Ok(())
    }
}

impl Prober for Runner<'_> {
    fn run(&mut self, request: Request) -> Result<Vec<Trial>, Stopped> {
        let Request { probe, step, with_stacks, history, remaining } = request;
        let Probe { config, cycles, file, edits } = probe.clone();
        let order = Order { config, cycles, file, edits, with_stacks, ..Order::default() };
        // A triage with another budget, or of another version, recorded trials that this one does
        // not ask for. They are evidence too, and have used up budget.
        let unused = if self.remembers(&order) { Vec::new() } else { self.take_unused() };
        if !unused.is_empty() {
            return Ok(unused);
        }
        let changes = changed_axes(&history.failure.ticket.config, &probe.config).into_iter();
        let flags = changes.map(|(flag, value)| format!("--{flag} {value}").trim_end().to_string());
        let control = probe.config.control.filter(|_| step != Step::KernelCheck);
        let flags = flags.chain(control.map(|control| control.phrase().into()));
        let activity = flags.fold(step.to_string(), |text, flag| format!("{text}, {flag}"));
        match Runner::run(self, order, Outlook { activity: Some(activity), remaining }) {
            Ok(trial) => Ok(vec![trial]),
            Err(Stop::Error(error)) => Err(Stopped::Error(error)),
            Err(Stop::Unfinished | Stop::AfterFailure) => Err(Stopped::Interrupted),
        }
    }
}
