//! What a search found, in a few sentences.

use super::{JSON, Report, typical};
use crate::analysis::stats::{self, ALPHA, Estimate};
use crate::analysis::{DISTURBING_SHARE, passing_measures};
use crate::model::units::{count, duration_flag};
use crate::model::{CYCLE_STAGE, DEFAULT_THRESHOLD, Measures, Trial};
use crate::report::document::{Finding, Tone, at_most};
use crate::report::text::{latency, number, percent, span, times};
use crate::tune::confirm::{Confirmed, Effect};
use crate::tune::goal::{p99_us, parts};
use crate::tune::ledger::Halt;
use crate::tune::space::Setting;

const FAILURES_SHOWN: usize = 4;

/// "1.20x slower (95% interval 1.10x to 1.31x slower)".
fn with_interval(ratio: Estimate) -> String {
    let interval = ratio.interval(ALPHA).map(|ends| format!(" (95% interval {})", span(ends)));
    times(ratio.value()) + &interval.unwrap_or_default()
}

/// Whether the trial was too short for a p99 in any of its groups.
fn lacks_p99(trial: &&Trial) -> bool {
    let is_short = |part: &Measures| part.stage(CYCLE_STAGE).is_some_and(|it| it.p99_us.is_none());
    passing_measures(trial).is_some_and(|measures| parts(measures).iter().any(is_short))
}

impl Report<'_> {
    /// "2,070 cycles/s with a p99 of 1.20 ms", for each group.
    fn figures(&self, trials: &[&Trial]) -> String {
        let of_group = |(group, name): (usize, Option<&str>)| {
            let (speed, p99) = typical(trials, group, Measures::cycles_per_s)
                .zip(typical(trials, group, p99_us))?;
            let name = name.map(|name| format!("{name} ")).unwrap_or_default();
            Some(format!("{name}{} cycles/s with a p99 of {}", number(speed), latency(p99)))
        };
        self.groups()
            .into_iter()
            .enumerate()
            .filter_map(of_group)
            .collect::<Vec<_>>()
            .join(", and ")
    }

    pub(super) fn findings(&self) -> Vec<Finding> {
        let line = |text: String| Finding::new(Tone::Neutral, text);
        let mut findings = match (&self.confirmed, &self.halt) {
            (Some(confirmed), _) => self.sentences(confirmed).into_iter().map(line).collect(),
            (_, Some(Halt::Wants { .. })) => {
                vec![line("The search is unfinished, and recommends nothing yet.".into())]
            }
            (_, Some(Halt::Stopped)) => {
                vec![line("The search stopped at a failure, and recommends nothing.".into())]
            }
            _ => vec![line("No setting passed every trial, so there is none to recommend.".into())],
        };
        if self.ledger.is_cut_short && self.halt.is_none() {
            let tried = count(self.ledger.taken.len() as u64, "setting");
            findings.push(line(format!(
                "The search ran out of time after {tried}; a larger --budget may find a better one."
            )));
        }
        if self.confirmed.as_ref().is_some_and(|it| it.trials(&it.winner).iter().any(lacks_p99)) {
            let text = "A p99 takes 100 cycles, so the slowest stood in for it; raise --duration.";
            findings.push(line(text.into()));
        }
        findings.extend(self.disturbance());
        findings[0].command = self.recommended().and_then(|setting| self.command(&setting));
        let failure = |(setting, trial): (&Setting, &Trial)| {
            let (name, id, summary) =
                (self.name(setting), trial.ticket.id, trial.outcome.summary());
            Finding::new(Tone::Bad, format!("Avoid {name}. Trial {id} failed: {summary}"))
        };
        findings.extend(at_most(
            FAILURES_SHOWN,
            self.failures().map(failure),
            &format!("that failed; see {JSON}"),
        ));
        let mut unrun = self.ledger.taken.iter().filter_map(|(setting, trials)| {
            Some((setting, trials.iter().find(|trial| !trial.outcome.status.is_evidence())?))
        });
        if let Some((setting, trial)) = unrun.next() {
            let (settings, name) = (count(1 + unrun.count() as u64, "setting"), self.name(setting));
            findings.push(line(format!(
                "{settings} could not run, such as {name}: {}",
                trial.outcome.reason
            )));
        }
        findings
    }

    fn disturbance(&self) -> Option<Finding> {
        let all = Vec::from_iter(self.measures());
        let disturbed = Vec::from_iter(all.iter().filter(|measures| measures.disturbed));
        let share = stats::median(disturbed.iter().filter_map(|it| it.outside_cpu_share));
        let cause = match share.filter(|&share| share > DISTURBING_SHARE) {
            Some(share) => format!("Other programs took {} of the CPU in", percent(share)),
            None => "A pause or other programs disturbed".into(),
        };
        let text = format!(
            "{cause} {} of {}. On an idle machine the speeds and the best settings may differ.",
            disturbed.len(),
            count(all.len() as u64, "passing trial")
        );
        (!disturbed.is_empty()).then(|| Finding::new(Tone::Caution, text))
    }

    /// Of each trial that passed.
    pub(super) fn measures(&self) -> impl Iterator<Item = &Measures> {
        self.ledger.taken.values().flatten().filter_map(|trial| passing_measures(trial))
    }

    fn sentences(&self, confirmed: &Confirmed) -> Vec<String> {
        let (ledger, Confirmed { winner, simplest, .. }) = (&self.ledger, confirmed);
        let defaults = &ledger.space.defaults();
        let figures = |setting| self.figures(confirmed.trials(setting));
        let gain = confirmed.ratio(ledger, winner, defaults).filter(|_| winner != defaults);
        let Some(recommended) = &self.recommended() else {
            let bound = ledger.space.0.max_p99.map(duration_flag).unwrap_or_default();
            let (name, figures) = (self.name(winner), figures(winner));
            return vec![format!(
                "No setting kept p99 within {bound}. The nearest is {name}: {figures}."
            )];
        };
        let mut lines = Vec::new();
        if recommended == defaults {
            let has = |wanted| self.effects(confirmed).any(|(.., effect)| effect == wanted);
            let lead = match has(Effect::Matters)
                || has(Effect::BreaksBound)
                || self.failures().count() > 0
            {
                true => "Keep the defaults",
                false if has(Effect::Unclear) => {
                    "Nothing made a clear difference, so keep the defaults"
                }
                false => "Nothing that was tried matters, so keep the defaults",
            };
            lines.push(format!("{lead}: {}.", figures(defaults)));
            lines.extend(gain.map(|gain| {
                format!(
                    "The best other setting, {}, measured {}.",
                    self.name(winner),
                    with_interval(gain)
                )
            }));
        } else {
            lines.push(format!("Use {}: {}.", self.name(winner), figures(winner)));
            lines.push(match gain.filter(|_| !ledger.is_ruled_out(defaults)) {
                None => "The defaults did not pass.".into(),
                Some(gain) => {
                    let beyond = if confirmed.is_usable(ledger, defaults) {
                        ""
                    } else {
                        ", beyond the bound"
                    };
                    format!(
                        "That is {} than the defaults, which give {}{beyond}.",
                        with_interval(gain),
                        figures(defaults)
                    )
                }
            });
        }
        lines.extend(self.knob_sentences(confirmed));
        if recommended != defaults {
            let loss =
                confirmed.ratio(ledger, simplest, winner).map(with_interval).unwrap_or_default();
            lines.push(match confirmed.effect(ledger, simplest) {
                _ if simplest == winner => "No simpler setting seemed as good.".into(),
                Effect::DoesNotMatter => {
                    format!("The simplest that is as good is {}, at {loss}.", self.name(simplest))
                }
                Effect::Unclear if !loss.is_empty() => format!(
                    "The simplest that may be as good is {}, at {loss}.",
                    self.name(simplest)
                ),
                _ => "No simpler setting proved as good.".into(),
            });
        }
        lines
    }

    fn knob_sentences(&self, confirmed: &Confirmed) -> Vec<String> {
        let (space, winner) = (self.ledger.space, &confirmed.winner);
        let effects = self.effects_worst_first(confirmed);
        let phrases = |wanted: &[Effect]| {
            let chosen = effects.iter().filter(|(_, effect)| wanted.contains(effect));
            let phrase = |&(other, effect): &(&Setting, Effect)| match (
                effect,
                space.changes(winner, other),
            ) {
                (Effect::Matters, change) => {
                    format!("{change} is {}", times(self.ratio(confirmed, other)))
                }
                (Effect::BreaksBound, change) => format!("{change} breaks the bound"),
                (_, change) => change,
            };
            chosen.map(phrase).collect::<Vec<_>>().join("; ")
        };
        let untold = match self.ledger.affords(winner, 1.0) {
            true => "What these trials cannot tell",
            false => "What --budget left no time to tell",
        };
        let idle = (0..winner.0.len()).filter(|&knob| space.is_idle(winner, knob));
        [
            ("What matters".into(), phrases(&[Effect::Matters, Effect::BreaksBound])),
            (
                format!("What changes less than {}", percent(DEFAULT_THRESHOLD)),
                phrases(&[Effect::DoesNotMatter]),
            ),
            (
                "What changes nothing with one thread".into(),
                idle.map(|knob| space.name(knob)).collect::<Vec<_>>().join("; "),
            ),
            (untold.into(), phrases(&[Effect::Unclear])),
        ]
        .into_iter()
        .filter(|(_, list): &(String, String)| !list.is_empty())
        .map(|(lead, list)| format!("{lead}: {list}."))
        .collect()
    }
}
