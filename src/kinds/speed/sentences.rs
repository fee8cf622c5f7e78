//! The answer in a few sentences.

use super::answer::Answer;
use super::controls;
use super::search::ends_search;
use crate::analysis::limit::{Control, Doubt, Gain, Limit, SCOPES};
use crate::model::units::{count, duration_flag};
use crate::model::{DEFAULT_SCENARIO, Measures};
use crate::report::document::{Finding, Tone};
use crate::report::text::{interval, number, percent, times};

/// A call or a stage is named if it has this part of the lost time.
const NAMED_SHARE: f64 = 0.2;

/// "a, b and c".
fn listed(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

const LAUNCHES: &str = "launches";

fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

impl Answer<'_> {
    /// The first names the limit.
    pub fn findings(&self) -> Vec<Finding> {
        let tone = match self.limit() {
            Limit::None => Tone::Good,
            Limit::Unknown => Tone::Caution,
            _ => Tone::Neutral,
        };
        let headline = format!("{}. Limit: {}.", self.headline(), self.limit());
        let mut findings = vec![Finding::new(tone, headline)];
        let facts = [self.scaling(), self.grounds(), self.lost_time()].into_iter().flatten();
        let facts = facts.chain(self.cure_sentences()).chain(self.harm());
        findings.extend(facts.map(|text| Finding::new(Tone::Neutral, text)));
        let load = self.measured.outside_load().map(|share| {
            format!(
                "Other programs took {} of the CPUs, which may have moved these speeds.",
                percent(share)
            )
        });
        findings.extend(load.map(|text| Finding::new(Tone::Caution, text)));
        for (control, trial) in self.left_out() {
            let tone = if trial.outcome.status.is_failure() { Tone::Bad } else { Tone::Neutral };
            let (name, id, why) = (self.name(control), trial.ticket.id, trial.outcome.summary());
            findings.push(Finding::new(tone, format!("Left out: {name}. Trial {id}: {why}.")));
        }
        findings
    }

    /// Without a full stop.
    pub fn headline(&self) -> String {
        let takes_turns =
            |scope| format!("{} take turns {scope}", capitalised(&self.waiting_work()));
        match self.limit() {
            Limit::Queue => takes_turns("within a queue"),
            Limit::Context => takes_turns("within a context"),
            Limit::Process => takes_turns("within a process"),
            Limit::Device => takes_turns("in the whole device"),
            Limit::Cpu => "The host's CPUs are full".into(),
            Limit::Checking => "clstress's own checking of results holds the threads back".into(),
            Limit::None => format!("It scales to {}", self.name(Control::Unchanged)),
            Limit::Unknown if self.state.verdict.is_none() => "The controls have not ended".into(),
            Limit::Unknown => "The controls do not show what limits the speed".into(),
        }
    }

    /// The cycle's commands that lose time, each with its part of it. With cycles in flight, one
    /// stage waits for all.
    fn delayed_commands(&self) -> Vec<(&'static str, f64)> {
        let config = self.subject.varied();
        if config.scenario != DEFAULT_SCENARIO || config.depth > 0 {
            return Vec::new();
        }
        let lost = self.measured.lost_by_stage();
        let delayed = |(stage, commands)| {
            let &(_, share) = lost.iter().find(|&&(name, _)| name == stage)?;
            (share >= NAMED_SHARE).then_some((commands, share))
        };
        let all = [("write", "uploads"), ("kernel", LAUNCHES), ("read", "downloads")];
        all.into_iter().filter_map(delayed).collect()
    }

    /// If leaving the launches out gains nothing, they only wait behind the transfers.
    fn launches_matter(&self) -> bool {
        self.measured.gain(Control::NoKernel).and_then(Gain::is_limiting) != Some(false)
    }

    /// "uploads and downloads".
    fn waiting_work(&self) -> String {
        let work = self.delayed_commands().into_iter().map(|(commands, _)| commands);
        let work = work.filter(|&commands| commands != LAUNCHES || self.launches_matter());
        match Vec::from_iter(work.map(String::from)) {
            work if work.is_empty() => "threads".into(),
            work => listed(work),
        }
    }

    fn scaling(&self) -> Option<String> {
        let speed = |control| Some(number(self.measured.speed(control)?.value()));
        let (all, one) = (speed(Control::Unchanged)?, speed(Control::ONE_THREAD)?);
        let ratio = self.measured.ratio(Control::Unchanged, Control::ONE_THREAD)?.ratio;
        let threads = self.name(Control::Unchanged);
        Some(format!("{threads} make {all} cycles/s, {ratio:.2} times the {one} that one makes."))
    }

    /// What the limit rests on, where its cure does not say.
    fn grounds(&self) -> Option<String> {
        let verdict = self.state.verdict.as_ref()?;
        if let Some(doubt) = verdict.doubt {
            return Some(self.doubt(doubt));
        }
        let cpus = count(self.measured.cpus as u64, "CPU");
        match verdict.limit {
            Limit::Cpu => {
                let used = percent(self.measured.cpu_use(Control::Unchanged)?);
                let unchecked = self.measured.gain(Control::NoChecking).filter(|it| it.is_useful());
                let checking =
                    unchecked.map(|it| format!(" With no checking it is {}.", times(it.ratio)));
                Some(format!(
                    "The driver and the threads use {used} of {cpus}.{}",
                    checking.unwrap_or_default()
                ))
            }
            Limit::Device => {
                Some(format!("Even a process for each thread is no faster.{}", self.device_part()))
            }
            _ => None,
        }
    }

    /// Whether it is the kernels or the transfers, as a sentence after a space.
    fn device_part(&self) -> String {
        let traffic = self.measured.median(Control::Unchanged, Measures::gb_per_s);
        match self.measured.gain(Control::NoKernel).zip(traffic) {
            Some((gain, _)) if gain.is_limiting() == Some(true) => {
                format!(" With no kernel it is {}.", times(gain.ratio))
            }
            Some((gain, traffic)) if gain.is_limiting() == Some(false) => {
                format!(
                    " Nor is it faster without the kernel: the transfers move {} GB/s.",
                    number(traffic)
                )
            }
            _ => String::new(),
        }
    }

    fn doubt(&self, doubt: Doubt) -> String {
        let more = format!("--budget {} adds trials", duration_flag(self.state.budget * 3));
        let left_out = self.left_out();
        match doubt {
            Doubt::Unmeasured(control) if left_out.iter().any(|it| it.0 == control) => {
                format!("That would take trials with {}, which could not run.", self.name(control))
            }
            Doubt::Unmeasured(_) if left_out.iter().any(|&(it, trial)| ends_search(it, trial)) => {
                "A trial that did not pass ended the controls early.".into()
            }
            Doubt::Unmeasured(_) => {
                format!("The budget ended within the first two rounds; {more}.")
            }
            Doubt::Noise => format!("The speeds vary too much between trials; {more}."),
            Doubt::NoProcesses => "These threads cannot have a process each, so a lock in the \
                                   driver cannot be told from a busy device."
                .into(),
            Doubt::Spinning => "The CPUs are full, but the driver may only be spinning while it \
                                waits. A host with more CPUs would tell."
                .into(),
        }
    }

    /// The calls, or the stages where the system does not tell.
    fn lost_time(&self) -> Option<String> {
        if self.limit() == Limit::None || self.state.verdict.is_none() {
            return None;
        }
        let states = self.measured.whereabouts(Control::Unchanged);
        let calls = self.measured.lost_by_call().into_iter().map(|(place, share)| {
            let is_running = states.get(&place).is_some_and(|it| it.running > it.blocked);
            let state = if is_running { "running" } else { "blocked" };
            let place = place.map_or("between calls".into(), |call| format!("in {call}"));
            (format!("{place} ({}, {state})", percent(share)), share)
        });
        let mut places = Vec::from_iter(calls);
        // A thread that is blocked between calls waits for short-lived ones, which are not sampled.
        if places.is_empty() || states.get(&None).is_some_and(|between| between.blocked > 0.5) {
            places.clear();
            let stages = self.measured.lost_by_stage().into_iter();
            places.extend(
                stages.map(|(name, it)| (format!("in the stage {name} ({})", percent(it)), it)),
            );
        }
        let named = places.iter().filter(|(_, share)| *share >= NAMED_SHARE).count().max(1);
        let named = places.get(..named)?.iter().map(|(text, _)| text.clone());
        let named = Vec::from_iter(named);
        let waiting = if named.len() == 1 { self.awaited() } else { None };
        Some(format!("The time is lost {}{}.", listed(named), waiting.unwrap_or_default()))
    }

    /// What one call waits for, if that is several kinds of command.
    fn awaited(&self) -> Option<String> {
        let commands = Some(self.delayed_commands()).filter(|commands| commands.len() > 1)?;
        let described = |(name, share)| match name == LAUNCHES && !self.launches_matter() {
            true => format!("{name} that queue behind transfers ({})", percent(share)),
            false => format!("{name} ({})", percent(share)),
        };
        Some(format!(", waiting for {}", listed(commands.into_iter().map(described).collect())))
    }

    fn cure_sentences(&self) -> Vec<String> {
        let sentence = |(lead, &cure): (&str, &Control)| {
            let (name, flags) = (self.name(cure), controls::flags(&self.subject, cure));
            let Gain { ratio, low, high, .. } = self.measured.gain(cure)?;
            let gain = times(ratio) + &interval(Some((low, high)));
            Some(format!("{lead}: {name} ({flags}), {gain}."))
        };
        let leads =
            [if self.limit() == Limit::None { "Faster still" } else { "Best cure" }, "Also"];
        let sentences = Vec::from_iter(leads.into_iter().zip(self.cures()).filter_map(sentence));
        match sentences.is_empty() && ![Limit::None, Limit::Unknown].contains(&self.limit()) {
            true => vec!["No control is a cure.".into()],
            false => sentences,
        }
    }

    fn harm(&self) -> Option<String> {
        let harms = SCOPES.iter().filter_map(|&(control, _)| {
            let gain = self.measured.gain(control).filter(|gain| gain.is_harm())?;
            Some(format!("{} is {}", self.name(control), times(gain.ratio)))
        });
        let harms = Some(Vec::from_iter(harms)).filter(|harms| !harms.is_empty())?;
        Some(format!("Sharing less does harm: {}.", listed(harms)))
    }
}
