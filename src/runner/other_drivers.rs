//! A loader puts every installed driver into the worker. This finds whose fault a failure is.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::model::{Assignment, Driver, Outcome, Phase, Settings, Status, Target};
use crate::scenarios::Scenario;
use crate::supervisor::{self, Observed, OnTick, run_trial};

/// So many times in turn a trial must pass alone and fail beside another driver. A race in the
/// target's own driver does that by chance less than once in 200.
const ROUNDS: usize = 4;
/// A soak is not run again in full.
const LONGEST_WINDOW: Duration = Duration::from_secs(15);

/// What a run has learnt, by the target's label.
#[derive(Default)]
pub struct OtherDrivers(BTreeMap<String, Option<Separated>>);

/// A target whose workers load other drivers too, and can be kept from doing so.
struct Separated {
    alone: Target,
    others: Vec<Driver>,
    /// Once one is known, the target runs alone.
    culprit: Option<String>,
    /// The scenarios and kinds of failure that were run again.
    examined: BTreeSet<(String, Kind)>,
}

type Kind = (Status, Option<Phase>);

fn kind(outcome: &Outcome) -> Kind {
    (outcome.status, outcome.phase)
}

impl OtherDrivers {
    /// Runs a trial, and each first failure of its kind again with the target's driver alone.
    pub fn run_trial(
        &mut self,
        scenario: &Scenario,
        assignment: &Assignment,
        on_tick: OnTick,
    ) -> Result<Observed> {
        if let Some(Some(Separated { alone, culprit: Some(culprit), .. })) =
            self.0.get(&assignment.target.label)
        {
            let assignment = Assignment { target: alone.clone(), ..assignment.clone() };
            let observed = run_trial(scenario, assignment, on_tick)?;
            return Ok(observed.noting(format!("run with its driver alone, because of {culprit}")));
        }
        let first = run_trial(scenario, assignment.clone(), on_tick)?;
        if !first.outcome.status.is_failure() || first.survivor.is_some() {
            return Ok(first);
        }
        let key = (assignment.config.scenario.clone(), kind(&first.outcome));
        match self.separated(assignment)? {
            Some(separated) if !separated.examined.contains(&key) => {
                separated.examined.insert(key);
                let mut reruns = Reruns { scenario, assignment, on_tick, survivor: None };
                let examined = separated.examine(first, &mut reruns)?;
                Ok(Observed { survivor: reruns.survivor, ..examined })
            }
            _ => Ok(first),
        }
    }

    /// The assignment's target, without other drivers where the loader allows it.
    pub fn alone(&mut self, assignment: &Assignment) -> Result<Target> {
        Ok(self.separated(assignment)?.map_or(&assignment.target, |it| &it.alone).clone())
    }

    fn separated(&mut self, assignment: &Assignment) -> Result<Option<&mut Separated>> {
        let Assignment { config, target, settings, .. } = assignment;
        // Such a job needs more than the target's driver.
        if config.groups.iter().any(|group| group.config.target != target.label) {
            return Ok(None);
        }
        if !self.0.contains_key(&target.label) {
            self.0.insert(target.label.clone(), Separated::find(target, settings.timeout)?);
        }
        Ok(self.0.get_mut(&target.label).and_then(Option::as_mut))
    }
}

impl Separated {
    fn find(target: &Target, timeout: Duration) -> Result<Option<Self>> {
        let mut others = supervisor::drivers_loaded_for(target);
        if others.len() < 2 || !supervisor::can_hide_drivers(timeout)? {
            return Ok(None);
        }
        for index in 0..others.len() {
            let mut found = supervisor::survey(&others[index..=index], timeout)?.targets;
            found.retain(|it| {
                it.platform == target.platform && it.device.name == target.device.name
            });
            // Among all drivers, the count of twins may have included another's devices.
            let own =
                found.iter().find(|it| it.device.twin == target.device.twin).or(found.first());
            if let Some(own) = own {
                others.remove(index);
                let alone = Target { label: target.label.clone(), ..own.clone() };
                return Ok(Some(Self { alone, others, culprit: None, examined: BTreeSet::new() }));
            }
        }
        Ok(None)
    }

    fn examine(&mut self, first: Observed, reruns: &mut Reruns) -> Result<Observed> {
        let alone = reruns.on(&self.alone)?;
        if alone.status.is_failure() {
            let how = match alone.status == first.outcome.status {
                true => String::new(),
                false => format!(", as {}", alone.status),
            };
            return Ok(first.noting(format!("it also fails with no other driver loaded{how}")));
        } else if alone.status != Status::Pass {
            return Ok(first);
        }
        for other in &self.others {
            if !self.fails_only_beside(other, kind(&first.outcome), reruns)? {
                continue;
            }
            let Target { label, isolated, .. } = &self.alone;
            let own = isolated.as_ref().map_or("", |driver| &driver.icd);
            let reason = format!(
                "it fails only while another driver is loaded, {}; \
                 remove that one, or use --driver {label}={own}",
                other.icd
            );
            let note = format!("beside that driver the trial ended as {}", first.outcome.summary());
            self.culprit = Some(other.icd.clone());
            let outcome =
                Outcome { phase: first.outcome.phase, ..Outcome::aborted_by_system(reason) };
            return Ok(Observed { outcome, ..first }.noting(note));
        }
        if reruns.must_stop() {
            return Ok(first);
        }
        let note = "a rerun with no other driver loaded passed, but none of them makes it fail \
                    every time: the fault comes and goes";
        Ok(first.noting(note.into()))
    }

    /// The first rerun alone has already passed.
    fn fails_only_beside(
        &self,
        other: &Driver,
        failure: Kind,
        reruns: &mut Reruns,
    ) -> Result<bool> {
        let (both, _folder) = supervisor::together(self.alone.isolated.iter().chain([other]))
            .context("cannot make a temporary folder of drivers")?;
        let beside = Target { isolated: Some(both), ..self.alone.clone() };
        for _ in 0..ROUNDS {
            if kind(&reruns.on(&beside)?) != failure
                || reruns.on(&self.alone)?.status != Status::Pass
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Runs one trial again, unrecorded.
struct Reruns<'a> {
    scenario: &'a Scenario,
    assignment: &'a Assignment,
    on_tick: OnTick<'a>,
    survivor: Option<u32>,
}

impl Reruns<'_> {
    fn must_stop(&self) -> bool {
        self.survivor.is_some() || supervisor::is_interrupted()
    }

    fn on(&mut self, target: &Target) -> Result<Outcome> {
        if self.must_stop() {
            return Ok(Outcome::new(Status::Interrupted, ""));
        }
        let planned = self.assignment.clone();
        let duration = planned.settings.duration.min(LONGEST_WINDOW);
        let settings = Settings { duration, interval: None, ..planned.settings };
        let again =
            Assignment { target: target.clone(), settings, hold_for_debugger: false, ..planned };
        let observed = run_trial(self.scenario, again, self.on_tick)?;
        self.survivor = observed.survivor;
        Ok(observed.outcome)
    }
}
