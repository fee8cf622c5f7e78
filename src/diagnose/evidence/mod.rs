//! What the trials of a diagnosis show. Every claim is read off the trials, never off the search.

mod follows;
mod ledger;

use serde::Serialize;

pub use follows::{Boundary, Follows, SMALLEST_BYTES};
pub use ledger::{Ledger, Load, Probe};

use crate::analysis::rate::Rate;
use crate::analysis::signature::{Signature, by_signature};
use crate::model::{Axis, Config, Evidence, Status, Trial};

/// Why a search stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SearchEnd {
    Complete,
    OutOfBudget,
    Interrupted,
    /// Going on could freeze the machine again.
    Frozen,
}

/// A probe, and how it went.
#[derive(Clone, Debug)]
pub struct Tested<'a> {
    pub probe: Probe,
    pub rate: Rate,
    /// The trials that show the fault, by signature, the commonest first.
    pub failures: Vec<Vec<&'a Trial>>,
    /// Likewise those that failed in another way.
    pub others: Vec<Vec<&'a Trial>>,
    /// A trial that says why, if none gave a result.
    pub not_run: Option<&'a Trial>,
}

impl<'a> Tested<'a> {
    fn new(ledger: &'a Ledger, probe: Probe) -> Self {
        let rate = ledger.rate(&probe);
        let not_run = if rate.attempts == 0 { ledger.trials(&probe).last() } else { None };
        let (own, others): (Vec<_>, Vec<_>) =
            ledger.evidence(&probe).partition(|trial| ledger.reproduces(trial));
        Self { rate, not_run, failures: by_signature(own), others: by_signature(others), probe }
    }

    pub fn config(&self) -> &Config {
        &self.probe.config
    }

    /// One trial for each signature.
    pub fn examples(&self) -> impl Iterator<Item = &'a Trial> {
        self.failures.iter().map(|group| group[0])
    }
}

/// What one change did to the failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It passed, too often for luck.
    Avoids,
    /// It failed, but never with the fault under diagnosis.
    FailsDifferently,
    StillFails,
    /// It passed, but luck could have done that.
    Inconclusive,
    NotRun,
}

#[derive(Clone, Debug)]
pub struct Control<'a> {
    pub tested: Tested<'a>,
    pub effect: Effect,
}

impl<'a> Control<'a> {
    fn new(tested: Tested<'a>, base: &Tested) -> Self {
        let effect = match tested.rate {
            Rate { attempts: 0, .. } => Effect::NotRun,
            rate if rate.passes_unlike(base.rate) => Effect::Avoids,
            Rate { failed: 0, other: 0, .. } => Effect::Inconclusive,
            Rate { failed: 0, .. } => Effect::FailsDifferently,
            _ => Effect::StillFails,
        };
        Self { tested, effect }
    }
}

#[derive(Clone, Debug)]
pub struct Diagnosis<'a> {
    /// The run's own trial.
    pub failure: &'a Trial,
    pub original: Tested<'a>,
    /// `None` if the failure was not reproduced.
    pub smallest: Option<Tested<'a>>,
    /// The smallest config with a fixed count of cycles.
    pub fewest_cycles: Option<Tested<'a>>,
    /// The smallest config with fewer cycles in flight.
    pub least_depth: Option<Tested<'a>>,
    /// The smallest config at the greatest depth that passes, below all that fail.
    pub passing_depth: Option<Tested<'a>>,
    /// The smallest config with fewer operations.
    pub shrunk: Option<Tested<'a>>,
    /// The failures of the original series that are not the fault under diagnosis, by signature.
    pub other_faults: Vec<Vec<&'a Trial>>,
    /// The smallest config never failed in a way that the original did.
    pub signature_changed: bool,
    /// Beside the smallest config: with fewer threads, then with less memory.
    pub nearest_passing: Vec<Tested<'a>>,
    pub follows: Follows,
    /// The lowest failing total, when the failure follows that.
    pub total_bytes: Option<u64>,
    /// The failing loads with no other within them, each with the passes nearest to it.
    pub onsets: Vec<(Tested<'a>, Vec<Tested<'a>>)>,
    /// What each control changes one thing in.
    pub control_base: Option<Tested<'a>>,
    pub controls: Vec<Control<'a>>,
    /// The failed trial to show in full: one with stacks if there is any, and the smallest such.
    pub exhibit: &'a Trial,
}

impl<'a> Diagnosis<'a> {
    pub fn of(ledger: &'a Ledger) -> Self {
        let at = |load| Tested::new(ledger, ledger.at(load));
        let passes_near = |load| nearest_passing(ledger, load).map(at).collect::<Vec<_>>();
        let (failure, original, least) =
            (&ledger.failure, at(ledger.original()), ledger.smallest());
        let smallest = least.map(at);
        let control_base = ledger.control_load().map(at);
        let boundary = Boundary::of(ledger);
        let follows = boundary.follows();

        let known = original.examples().chain([failure]).map(|t| Signature::of(&t.outcome));
        let known: Vec<Signature> = known.collect();
        let is_new = |trial: &Trial| !known.contains(&Signature::of(&trial.outcome));

        let mut controls = Vec::new();
        if let Some(base) = &control_base {
            let probes = ledger.probes().filter(|probe| ledger.is_control(&probe.config));
            controls.extend(probes.map(|p| Control::new(Tested::new(ledger, p.clone()), base)));
        }

        let shrunk = ledger.shrunk().map(|probe| Tested::new(ledger, probe.clone()));
        let own_series = ledger.probes().filter(|probe| !ledger.is_control(&probe.config));
        let others = own_series
            .flat_map(|probe| ledger.evidence(probe))
            .filter(|trial| !ledger.reproduces(trial));
        let failed = smallest.iter().chain([&original]).flat_map(|t| t.failures.concat());
        let exhibit = failed.min_by_key(|trial| trial.outcome.stacks.is_none()).unwrap_or(failure);
        let fewest_cycles = least.and_then(|load| ledger.fewest_cycles(load));
        let least_depth = least.and_then(|load| ledger.least_depth(load));
        let failing_depth =
            least_depth.as_ref().map_or(&failure.ticket.config, |probe| &probe.config).depth;
        let passing_depth = least.and_then(|load| {
            let mut below = (0..failing_depth).rev().map(|depth| ledger.at_depth(load, depth));
            below.find(|probe| ledger.rate(probe).passes_unlike(ledger.rate_at(load)))
        });
        Self {
            failure,
            least_depth: least_depth.map(|probe| Tested::new(ledger, probe)),
            passing_depth: passing_depth.map(|probe| Tested::new(ledger, probe)),
            shrunk,
            other_faults: by_signature(others),
            fewest_cycles: fewest_cycles.map(|probe| Tested::new(ledger, probe.clone())),
            signature_changed: smallest.as_ref().is_some_and(|small| small.examples().all(is_new)),
            nearest_passing: least.map(passes_near).unwrap_or_default(),
            follows,
            total_bytes: if follows == Follows::TotalMemory {
                boundary.total_bytes()
            } else {
                None
            },
            onsets: boundary.onsets().into_iter().map(|l| (at(l), passes_near(l))).collect(),
            original,
            smallest,
            control_base,
            controls,
            exhibit,
        }
    }

    /// What a reproducer should do: the smallest config, with fewer operations or less depth, or
    /// else with fewer cycles if they always sufficed.
    pub fn subject(&self) -> &Tested<'a> {
        let reliable = self.fewest_cycles.as_ref().filter(|tested| tested.rate.always_fails());
        self.simplified().or(reliable).or(self.smallest.as_ref()).unwrap_or(&self.original)
    }

    /// The smallest config with fewer operations or less depth. No scenario has both.
    pub fn simplified(&self) -> Option<&Tested<'a>> {
        self.shrunk.as_ref().or(self.least_depth.as_ref())
    }

    /// Every way in which the subject's config is known to fail, the commonest first. Never empty.
    pub fn symptoms(&self) -> Vec<&'a Trial> {
        match self.simplified().or(self.smallest.as_ref()) {
            Some(smallest) => smallest.examples().collect(),
            None => vec![self.failure],
        }
    }

    /// The strongest that any trial gives. A checker's report on another device shows a bug in the
    /// user's kernel, and a smaller program that fails without that kernel shows one in the driver.
    pub fn evidence(&self, fails_in_c: bool) -> Evidence {
        let of = |trial: &Trial| Some(trial.outcome.evidence()?.with_reproducer(fails_in_c));
        let own = self.symptoms().into_iter().filter_map(of).min().unwrap_or(Evidence::Lacking);
        let controls = self.controls.iter().flat_map(|control| control.tested.others.concat());
        let reported = controls.filter_map(of).find(|&it| it == Evidence::InvalidKernel);
        reported.filter(|_| own == Evidence::AfterUsersKernel).unwrap_or(own)
    }

    pub fn workarounds(&self) -> impl Iterator<Item = &Control<'a>> {
        self.controls.iter().filter(|control| control.effect == Effect::Avoids)
    }
}

/// The flags by which `control` differs from `base`, besides target and load. The lock has no value.
pub fn changed_axes(base: &Config, control: &Config) -> Vec<(&'static str, String)> {
    let changed =
        Axis::of_series().filter(|&axis| axis != Axis::Mem && control.get(axis) != base.get(axis));
    changed.filter_map(|axis| Some((axis.flag(), axis.flag_value(control.get(axis)?)))).collect()
}

/// The closest load that always passed with fewer threads, then the closest with less memory.
fn nearest_passing(ledger: &Ledger, failing: Load) -> impl Iterator<Item = Load> {
    let passing = || ledger.loads().filter(|(_, rate)| rate.always_passes()).map(|(load, _)| load);
    let below = || passing().filter(|load| load.within(failing));
    let fewer = below().filter(|load| load.mem_bytes == failing.mem_bytes).max();
    fewer.into_iter().chain(below().filter(|load| load.threads == failing.threads).max())
}

/// The failure to diagnose when none is named: the most severe, then the one with the fewest threads,
/// then the least memory. A frozen machine comes last, since it cannot be run again unasked.
pub fn smallest_failure(trials: &[Trial]) -> Option<&Trial> {
    trials.iter().filter(|trial| trial.outcome.status.is_failure()).min_by_key(|trial| {
        let status = trial.outcome.status;
        (
            status == Status::Lost,
            std::cmp::Reverse(status.severity()),
            Load::of(&trial.ticket.config),
        )
    })
}
