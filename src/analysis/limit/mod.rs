//! What keeps threads from scaling, from controls that each rearrange the same threads.

pub mod lost_time;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::EnumIter;

use super::DISTURBING_SHARE;
use super::stats::{self, ALPHA, Estimate};
use crate::model::{Measures, words};

/// Threads scale if each makes this part of what one makes alone.
pub const SCALES: f64 = 0.7;
/// The interval of that part must not reach further than this to the other side.
const SCALING_MARGIN: f64 = 0.15;
/// A control that gains this much names a limit.
const LIMITING_GAIN: f64 = 1.3;
/// A control whose interval reaches this gain has not shown that it is of no use.
const EXCLUDED_GAIN: f64 = 1.6;
/// A smaller gain is no cure, and does not tell two controls apart.
const USEFUL_GAIN: f64 = 1.1;
/// Equal counts of cycles are not certainty.
const LEAST_ERROR: f64 = 0.005;
/// The CPUs are full if the workers use this part of them.
const FULL_USE: f64 = 0.8;
/// Or if they want this part, which tells even while other programs take the rest.
const FULL_DEMAND: f64 = 0.9;
/// A cycle that takes this many times the CPU time of one thread's may be spinning.
const SPINNING: f64 = 1.3;

words!(Limit {
    /// Threads take turns in each queue.
    Queue,
    Context,
    Process,
    /// In the whole device, or on its bus.
    Device,
    /// The host's CPUs are full.
    Cpu,
    /// clstress's own.
    Checking,
    /// It scales.
    None,
    Unknown,
});

/// One arrangement of the examined threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, EnumIter)]
#[serde(rename_all = "kebab-case")]
pub enum Control {
    /// Fewer of them.
    Threads(u32),
    Unchanged,
    QueueEach,
    ContextEach,
    ProcessEach,
    NoChecking,
    Pinned,
    InFlight,
    NoKernel,
}

/// Each shares less than the one before, and lifts the limit beside it.
pub const SCOPES: [(Control, Limit); 3] = [
    (Control::QueueEach, Limit::Queue),
    (Control::ContextEach, Limit::Context),
    (Control::ProcessEach, Limit::Process),
];

impl Control {
    pub const ONE_THREAD: Self = Self::Threads(1);

    fn is_scope(self) -> bool {
        SCOPES.iter().any(|&(scope, _)| scope == self)
    }
}

/// Why the limit is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    /// This control has fewer than two passing trials.
    Unmeasured(Control),
    Noise,
    /// Without a process each, a lock in the driver looks like a busy device.
    NoProcesses,
    /// The CPUs are full of threads that may only be waiting.
    Spinning,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub limit: Limit,
    pub doubt: Option<Doubt>,
    /// The control that lifts the limit, and the best of the others. The greater gain is first.
    pub cures: Vec<Control>,
}

pub struct Controls<'a> {
    /// In every control but [`Control::Threads`].
    pub threads: u32,
    /// The unchanged threads already have a process each.
    pub are_processes: bool,
    pub cpus: usize,
    pub is_cpu_device: bool,
    /// The passing trials of each control that applies. One that failed or could not run has none.
    pub trials: BTreeMap<Control, Vec<&'a Measures>>,
}

/// A ratio of two speeds, with its 95% interval.
#[derive(Clone, Copy, Debug)]
pub struct Gain {
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
}

impl Gain {
    pub fn is_useful(self) -> bool {
        self.ratio >= USEFUL_GAIN && self.low > 1.0
    }

    pub fn is_harm(self) -> bool {
        self.ratio * LIMITING_GAIN <= 1.0 && self.high * USEFUL_GAIN <= 1.0
    }

    /// Whether it is large enough to name a limit. `None` if noise hides that.
    pub fn is_limiting(self) -> Option<bool> {
        match self.ratio >= LIMITING_GAIN {
            true => (self.low >= USEFUL_GAIN).then_some(true),
            false => (self.high < EXCLUDED_GAIN).then_some(false),
        }
    }
}

/// What sharing less has shown.
struct Scopes {
    /// The control for the widest scope in which the threads take turns.
    widest: Option<(Control, Limit)>,
    /// Why a wider one cannot be ruled out.
    doubt: Option<Doubt>,
}

impl Controls<'_> {
    pub fn of(&self, control: Control) -> &[&Measures] {
        self.trials.get(&control).map_or(&[], Vec::as_slice)
    }

    pub fn threads_of(&self, control: Control) -> u32 {
        if let Control::Threads(threads) = control { threads } else { self.threads }
    }

    /// The unchanged arrangement at each count of threads, ascending.
    pub fn thread_counts(&self) -> impl Iterator<Item = Control> {
        self.trials.keys().copied().filter(|&control| control <= Control::Unchanged)
    }

    /// In cycles per second.
    pub fn speed(&self, control: Control) -> Option<Estimate> {
        let logs = self.of(control).iter().filter_map(|it| Some(it.cycles_per_s()?.ln()));
        Some(Estimate::of(logs.filter(|log| log.is_finite()))?.no_surer_than(LEAST_ERROR))
    }

    pub fn ratio(&self, control: Control, reference: Control) -> Option<Gain> {
        let ratio = self.speed(control)?.over(self.speed(reference)?);
        let (low, high) = ratio.interval(ALPHA)?;
        Some(Gain { ratio: ratio.value(), low, high })
    }

    /// Over the unchanged threads.
    pub fn gain(&self, control: Control) -> Option<Gain> {
        self.ratio(control, Control::Unchanged)
    }

    pub fn median(&self, control: Control, of: impl Fn(&Measures) -> Option<f64>) -> Option<f64> {
        stats::median(self.of(control).iter().filter_map(|measures| of(measures)))
    }

    /// The part of all CPUs that the driver and the threads' own checking took.
    pub fn cpu_use(&self, control: Control) -> Option<f64> {
        let threads = f64::from(self.threads_of(control));
        self.median(control, |it| {
            let checking = it.verify_share.unwrap_or(0.0) * threads;
            let driver = it.cpu_s_per_cycle? * it.cycles_per_s()?;
            // A check that waits for a CPU uses none.
            let free_cpus = self.cpus as f64 * (1.0 - it.outside_cpu_share.unwrap_or(0.0));
            let busy = driver + checking * (free_cpus / threads).min(1.0);
            Some((busy / self.cpus as f64).min(1.0))
        })
    }

    /// Other programs' part of the CPUs, if it is enough to matter.
    pub fn outside_load(&self) -> Option<f64> {
        let share = self.median(Control::Unchanged, |it| it.outside_cpu_share);
        share.filter(|&share| share > DISTURBING_SHARE)
    }

    fn are_cpus_full(&self) -> bool {
        let runnable = |it: &Measures| Some(it.thread_states.as_ref()?.runnable);
        let demand = self.median(Control::Unchanged, runnable).map(|it| it / self.cpus as f64);
        let used = self.cpu_use(Control::Unchanged);
        // On a crowded machine, even a thread that only wakes up waits long for a CPU.
        let left = (1.0 - self.outside_load().unwrap_or(0.0)).max(DISTURBING_SHARE);
        let is_working = used.is_none_or(|share| share >= left / 2.0);
        used.is_some_and(|share| share >= FULL_USE)
            || is_working && demand.is_some_and(|share| share >= FULL_DEMAND)
    }

    /// The CPU time of a cycle, as a multiple of that in `reference`.
    fn cpu_cost(&self, control: Control, reference: Control) -> Option<f64> {
        let cost = |control| self.median(control, |it| it.cpu_s_per_cycle);
        Some(cost(control)? / cost(reference)?)
    }

    /// More processes win a larger share of contended CPUs, which says nothing of the driver.
    fn only_crowds_out_others(&self, control: Control, reference: Control) -> bool {
        self.outside_load().is_some()
            && self.are_cpus_full()
            && self.cpu_cost(reference, control).is_some_and(|saving| saving < LIMITING_GAIN)
    }

    /// Whether sharing less gives a gain that names a limit.
    fn lifts_limit(&self, control: Control, reference: Control) -> Result<bool, Doubt> {
        let gain = self.ratio(control, reference).ok_or(Doubt::Unmeasured(control))?;
        if self.only_crowds_out_others(control, reference) {
            return Ok(false);
        }
        gain.is_limiting().ok_or(Doubt::Noise)
    }

    fn scopes(&self) -> Scopes {
        let (mut widest, mut narrower) = (None, None);
        for scope @ (control, _) in SCOPES {
            if !self.trials.contains_key(&control) {
                continue;
            }
            let reference = widest.map_or(Control::Unchanged, |(control, _)| control);
            // The narrower control may have just missed the same gain.
            let is_as_fast = |&(narrower, _): &(Control, Limit)| {
                self.ratio(control, narrower).is_some_and(|gain| gain.ratio < USEFUL_GAIN)
            };
            match self.lifts_limit(control, reference) {
                Ok(true) => widest = narrower.filter(is_as_fast).or(Some(scope)),
                Ok(false) => {}
                Err(doubt) => return Scopes { widest, doubt: Some(doubt) },
            }
            narrower = Some(scope);
        }
        Scopes { widest, doubt: None }
    }

    /// Whether these threads scale from one.
    fn scales(&self, control: Control) -> Result<bool, Doubt> {
        let unmeasured = if self.of(control).len() < 2 { control } else { Control::ONE_THREAD };
        let speedup = self.ratio(control, Control::ONE_THREAD);
        let speedup = speedup.ok_or(Doubt::Unmeasured(unmeasured))?;
        let threads = f64::from(self.threads_of(control));
        let scales = speedup.ratio >= SCALES * threads;
        let is_clear = match scales {
            true => speedup.low >= (SCALES - SCALING_MARGIN) * threads,
            false => speedup.high <= (SCALES + SCALING_MARGIN) * threads,
        };
        if is_clear { Ok(scales) } else { Err(Doubt::Noise) }
    }

    /// With the control that lifts it, if one does.
    fn limit(&self) -> Result<(Limit, Option<Control>), Doubt> {
        if self.scales(Control::Unchanged)? {
            return Ok((Limit::None, None));
        }
        let Scopes { widest, doubt } = self.scopes();
        let unchecked = self.gain(Control::NoChecking);
        let to_beat = widest.and_then(|(control, _)| self.gain(control));
        let unchecked = unchecked.filter(|gain| to_beat.is_none_or(|it| gain.ratio > it.ratio));
        // On full CPUs any work costs speed, and checking is the limit only if it is much of it.
        let unchecked = unchecked.filter(|it| it.ratio >= EXCLUDED_GAIN || !self.are_cpus_full());
        let is_checking = unchecked.map_or(Some(false), Gain::is_limiting);
        if is_checking == Some(true) {
            return Ok((Limit::Checking, Some(Control::NoChecking)));
        } else if let Some((control, limit)) = widest {
            return Ok((limit, Some(control)));
        } else if doubt == Some(Doubt::Noise) || is_checking.is_none() {
            return Err(Doubt::Noise);
        } else if self.is_cpu_bound()? {
            return Ok((Limit::Cpu, None));
        }
        let has_processes = self.are_processes || self.trials.contains_key(&Control::ProcessEach);
        match doubt {
            Some(doubt) => Err(doubt),
            None if has_processes => Ok((Limit::Device, None)),
            None => Err(Doubt::NoProcesses),
        }
    }

    /// A GPU's driver may spin while it waits, and so fill the CPUs without needing them.
    fn is_cpu_bound(&self) -> Result<bool, Doubt> {
        if !self.are_cpus_full() {
            return Ok(false);
        }
        let cost = self.cpu_cost(Control::Unchanged, Control::ONE_THREAD);
        // One thread that spins fills one CPU, and more of them then cost no more.
        if self.is_cpu_device || self.cpus > 1 && cost.is_some_and(|cost| cost < SPINNING) {
            return Ok(true);
        }
        let is_limited_with_idle_cpus = |control| {
            self.cpu_use(control).is_some_and(|share| share < FULL_USE)
                && self.scales(control) == Ok(false)
        };
        match self.thread_counts().any(is_limited_with_idle_cpus) {
            true => Ok(false),
            false => Err(Doubt::Spinning),
        }
    }

    /// `lifting` stands for all scopes, since the wider ones gain the same.
    fn cures(&self, lifting: Option<Control>) -> Vec<Control> {
        let is_candidate = |control: &Control| match *control {
            Control::Unchanged | Control::NoKernel | Control::NoChecking => false,
            scope if scope.is_scope() => {
                !lifting.is_some_and(Control::is_scope)
                    && !self.only_crowds_out_others(scope, Control::Unchanged)
            }
            _ => true,
        };
        let ratio = |control: &Control| self.gain(*control).map_or(0.0, |gain| gain.ratio);
        let others = self.trials.keys().copied().filter(is_candidate);
        let useful = others.filter(|&control| self.gain(control).is_some_and(Gain::is_useful));
        let best = useful.max_by(|a, b| ratio(a).total_cmp(&ratio(b)));
        let mut cures = Vec::from_iter(lifting.into_iter().chain(best));
        cures.sort_by(|a, b| ratio(b).total_cmp(&ratio(a)));
        cures
    }

    pub fn verdict(&self) -> Verdict {
        let found = self.limit();
        let (limit, lifting) = found.unwrap_or((Limit::Unknown, None));
        Verdict { limit, doubt: found.err(), cures: self.cures(lifting) }
    }

    /// Whether more trials of this control could change the verdict.
    pub fn is_worth_repeating(&self, control: Control) -> bool {
        if control == Control::NoKernel {
            return self.gain(control).and_then(Gain::is_limiting).is_none();
        }
        let is_decisive = control.is_scope()
            || [Control::ONE_THREAD, Control::Unchanged, Control::NoChecking].contains(&control);
        let may_cure = || self.gain(control).is_none_or(|gain| gain.ratio >= USEFUL_GAIN);
        is_decisive || may_cure() || self.limit() == Err(Doubt::Spinning)
    }

    /// Whether the verdict stands, and the gains of its cures are well known.
    pub fn is_settled(&self) -> bool {
        let Verdict { limit, doubt, cures } = self.verdict();
        let is_rough = |&cure: &Control| {
            // A large gain is clear with a wider interval.
            self.gain(cure).is_none_or(|it| it.high / it.low > LIMITING_GAIN.max(it.ratio.cbrt()))
        };
        let may_be_wider = limit != Limit::None && self.scopes().doubt == Some(Doubt::Noise);
        doubt != Some(Doubt::Noise) && !may_be_wider && !cures.iter().any(is_rough)
    }
}
