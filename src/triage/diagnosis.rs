//! What the trials of a diagnosis show. Every claim is read off the trials, never off the search.

use serde::Serialize;

use super::follows::{Boundary, Follows};
use super::history::{History, Load, Probe};
use crate::analysis::rate::Rate;
use crate::model::{Config, Evidence, Legality, Signature, Status, Trial, by_signature};

pub use super::controls::changed_axes;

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
    fn new(history: &'a History, probe: Probe) -> Self {
        let rate = history.rate(&probe);
        let not_run = if rate.attempts == 0 { history.trials(&probe).last() } else { None };
        let (own, others): (Vec<_>, Vec<_>) =
            history.evidence(&probe).partition(|trial| history.reproduces(trial));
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

pub struct Diagnosis<'a> {
    pub(super) history: &'a History,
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
    /// The smallest config with fewer operations, or the job with fewer groups.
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
    /// Each group of a job by itself.
    pub groups_alone: Vec<Control<'a>>,
    /// The failed trial to show in full, and to name in the title. It has stacks if it can.
    pub example: &'a Trial,
}

impl<'a> Diagnosis<'a> {
    pub fn of(history: &'a History) -> Self {
        let at = |load| Tested::new(history, history.at(load));
        let passes_near = |load| nearest_passing(history, load).map(at).collect::<Vec<_>>();
        let (failure, original, least) =
            (&history.failure, at(history.original()), history.smallest());
        let smallest = least.map(at);
        let control_base = history.controls().next().map(|control| {
            let probe =
                Probe { edits: control.edits.clone(), ..history.at(Load::of(&control.config)) };
            Tested::new(history, probe)
        });
        let boundary = Boundary::of(history);
        let follows = boundary.follows();

        let known = original.examples().chain([failure]).map(|t| Signature::exact(&t.outcome));
        let known: Vec<Signature> = known.collect();
        let is_new = |trial: &Trial| !known.iter().any(|it| it.matches(&trial.outcome));

        let mut controls = Vec::new();
        if let Some(base) = &control_base {
            let probes = history.controls();
            controls.extend(probes.map(|p| Control::new(Tested::new(history, p.clone()), base)));
        }

        let shrunk = history.shrunk().map(|probe| Tested::new(history, probe.clone()));
        let own_series = history.probes().filter(|probe| !history.is_control(&probe.config));
        let others = own_series
            .flat_map(|probe| history.evidence(probe))
            .filter(|trial| !history.reproduces(trial));
        let alone = |probe| Control::new(Tested::new(history, probe), &original);
        let groups_alone = history.groups_alone().into_iter().map(alone).collect();
        let example = example(history, smallest.iter().chain([&original]));
        let fewest_cycles = least.and_then(|load| history.fewest_cycles(load));
        let least_depth = least.and_then(|load| history.least_depth(load));
        let failing_depth =
            least_depth.as_ref().map_or(&failure.ticket.config, |probe| &probe.config).depth;
        let passing_depth = least.and_then(|load| {
            let mut below = (0..failing_depth).rev().map(|depth| history.at_depth(load, depth));
            below.find(|probe| history.rate(probe).passes_unlike(history.rate_at(load)))
        });
        Self {
            history,
            failure,
            least_depth: least_depth.map(|probe| Tested::new(history, probe)),
            passing_depth: passing_depth.map(|probe| Tested::new(history, probe)),
            shrunk,
            other_faults: by_signature(others),
            fewest_cycles: fewest_cycles.map(|probe| Tested::new(history, probe.clone())),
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
            groups_alone,
            example,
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

    /// The smallest that failed in the run's own window. `None` if none did.
    pub fn minimised(&self) -> Option<&Tested<'a>> {
        self.simplified().or(self.smallest.as_ref())
    }

    /// Every way in which the subject's config is known to fail, that of the example first.
    pub fn symptoms(&self) -> Vec<&'a Trial> {
        let shown = Signature::exact(&self.example.outcome);
        let all = self.minimised().into_iter().flat_map(Tested::examples);
        [self.example].into_iter().chain(all.filter(|it| !shown.matches(&it.outcome))).collect()
    }

    /// A trial in which a checker reported the user's kernel, on any device. It must be of the user's
    /// own program and size, since a smaller one can send a sound kernel out of its memory.
    pub fn report_on_kernel(&self) -> Option<&'a Trial> {
        let own = self.smallest.iter().chain([&self.original]).flat_map(|it| it.failures.concat());
        let controls = self.controls.iter().flat_map(|control| control.tested.others.concat());
        own.chain([self.failure]).chain(controls).find(|Trial { ticket, outcome, .. }| {
            outcome.evidence() == Some(Evidence::InvalidKernel)
                && ticket.config.mem_bytes == self.failure.ticket.config.mem_bytes
        })
    }

    /// The strongest that any trial gives. A smaller program that fails without the user's kernel
    /// shows a bug in the driver, whatever else is wrong with that kernel.
    pub fn evidence(&self, fails_in_c: bool) -> Evidence {
        let of = |trial: &Trial| Some(trial.outcome.evidence()?.with_reproducer(fails_in_c));
        let failures = self.minimised().map_or(vec![self.failure], |it| it.failures.concat());
        let own = failures.into_iter().filter_map(of).filter(|&it| it != Evidence::InvalidKernel);
        match own.min().unwrap_or(Evidence::AfterUsersKernel) {
            Evidence::AfterUsersKernel if self.report_on_kernel().is_some() => {
                Evidence::InvalidKernel
            }
            evidence => evidence,
        }
    }

    /// `None` unless it is a job of several groups, and the trials tell.
    pub fn needs_several_groups(&self) -> Option<bool> {
        let effects = || self.groups_alone.iter().map(|alone| alone.effect);
        if effects().any(|effect| effect == Effect::StillFails) {
            return Some(false);
        }
        let all_pass = effects().all(|effect| effect == Effect::Avoids);
        (all_pass && !self.groups_alone.is_empty()).then_some(true)
    }

    /// The controls but the one without perturbation, which only hides a fault.
    pub fn changes_of_calls(&self) -> impl Iterator<Item = &Control<'a>> {
        let perturb = self.original.config().perturbation();
        self.controls.iter().filter(move |it| it.tested.config().perturbation() == perturb)
    }

    pub fn workarounds(&self) -> impl Iterator<Item = &Control<'a>> {
        self.changes_of_calls().filter(|control| control.effect == Effect::Avoids)
    }
}

/// A failure of the minimised probe. If none has stacks, a `larger` probe's that ended in the same
/// way and has them.
fn example<'a: 't, 't>(
    history: &'a History,
    larger: impl Iterator<Item = &'t Tested<'a>>,
) -> &'a Trial {
    let own = Tested::new(history, history.minimised()).failures.concat().into_iter();
    let own = own.min_by_key(|trial| (trial.outcome.stacks.is_none(), !trial.ticket.with_stacks));
    let own = own.unwrap_or(&history.failure);
    let signature = Signature::exact(&own.outcome);
    let mut alike = [own].into_iter().chain(larger.flat_map(|tested| tested.failures.concat()));
    alike.find(|it| it.outcome.stacks.is_some() && signature.matches(&it.outcome)).unwrap_or(own)
}

/// The closest load that always passed with fewer threads, then the closest with less memory.
fn nearest_passing(history: &History, failing: Load) -> impl Iterator<Item = Load> {
    let passing = || history.loads().filter(|(_, rate)| rate.always_passes()).map(|(load, _)| load);
    let below = || passing().filter(|load| load.within(failing));
    let fewer = below().filter(|load| load.mem_bytes == failing.mem_bytes).max();
    fewer.into_iter().chain(below().filter(|load| load.threads == failing.threads).max())
}

/// The failure to diagnose when none is named: the most severe, then the one with the fewest threads,
/// then the least memory. What cannot be run again comes last: a frozen machine, and then a file that
/// the lint now refuses.
pub fn smallest_failure(trials: &[Trial]) -> Option<&Trial> {
    trials.iter().filter(|trial| trial.outcome.status.is_failure()).min_by_key(|trial| {
        let status = trial.outcome.status;
        (
            trial.outcome.legality == Legality::RefusedByLint,
            status == Status::Lost,
            std::cmp::Reverse(status.severity()),
            Load::of(&trial.ticket.config),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::made_up::config;
    use crate::model::{Blame, Cause, Run};

    /// Of a crash at 1 MiB that also comes at `bytes`, where a checker reports the user's kernel.
    fn blame_with_report_at(bytes: u64) -> Blame {
        let mut run = Run::made_up("r");
        let mut trial = |target, bytes, status| {
            let config = Config { mem_bytes: Some(bytes), ..config(target, 1) };
            let trial = run.ended(config, 1, status);
            trial.outcome.legality = Legality::AfterUsersKernel;
            trial.outcome.cause = (status == Status::Sanitizer).then_some(Cause::InvalidKernel);
            trial.clone()
        };
        let mut history = History::new(trial("a", 1 << 20, Status::Crash));
        history.add(trial("a", 1 << 20, Status::Crash));
        history.add(trial("a", bytes, Status::Crash));
        history.add(trial("checker", bytes, Status::Sanitizer));
        Diagnosis::of(&history).evidence(false).blame()
    }

    #[test]
    fn a_checker_convicts_a_kernel_only_at_the_users_own_size() {
        assert_eq!(blame_with_report_at(1 << 20), Blame::Application);
        assert_eq!(blame_with_report_at(1 << 14), Blame::Unknown);
    }
}
