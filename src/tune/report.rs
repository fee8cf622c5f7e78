//! What a search found, in a few sentences and in `tune.json`.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::confirm::{Confirmed, Effect};
use super::goal::{mean, p99_us, parts};
use super::ledger::{Halt, Ledger};
use super::space::Setting;
use super::{Replay, Tuner};
use crate::analysis::passing_measures;
use crate::analysis::stats::{ALPHA, Estimate};
use crate::files;
use crate::model::units::{count, duration_flag};
use crate::model::{DEFAULT_THRESHOLD, Measures, RunInfo, Trial};
use crate::report::document::{Finding, Section, Tone, at_most};
use crate::report::text::{latency, number, percent, span, times};
use crate::report::{rerun_command, terminal};

const JSON: &str = "tune.json";
const RUNNERS_UP: usize = 5;
const FAILURES_SHOWN: usize = 4;

pub struct Report<'a> {
    info: &'a RunInfo,
    ledger: Ledger<'a>,
    halt: Option<Halt>,
    confirmed: Option<Confirmed<'a>>,
}

/// The geometric mean of one of a group's measures.
fn typical(trials: &[&Trial], group: usize, measure: fn(&Measures) -> Option<f64>) -> Option<f64> {
    let log = |trial: &&Trial| Some(measure(parts(passing_measures(trial)?).get(group)?)?.ln());
    mean(trials.iter().filter_map(log)).map(f64::exp)
}

/// "1.20x slower (95% interval 1.10x to 1.31x slower)".
fn with_interval(ratio: Estimate) -> String {
    let interval = ratio.interval(ALPHA).map(|ends| format!(" (95% interval {})", span(ends)));
    times(ratio.value()) + &interval.unwrap_or_default()
}

impl<'a> Report<'a> {
    pub fn new(tuner: &'a Tuner, info: &'a RunInfo) -> Self {
        let Replay { ledger, end, .. } = tuner.replay();
        let (confirmed, halt) = end.map_or_else(|halt| (None, Some(halt)), |found| (found, None));
        Self { info, ledger, halt, confirmed }
    }

    pub fn recommends(&self) -> bool {
        self.recommended().is_some()
    }

    pub fn write(&self, dir: &Path) -> Result<()> {
        files::replace(&dir.join(JSON), format!("{:#}\n", self.json()))
    }

    pub fn summary(&self) -> String {
        terminal::render(&[self.section()])
    }

    pub fn section(&self) -> Section {
        Section::new("What to use", self.findings())
    }

    fn recommended(&self) -> Option<Setting> {
        self.confirmed.as_ref()?.recommended(&self.ledger)
    }

    fn name(&self, setting: &Setting) -> String {
        self.ledger.space.describe(setting)
    }

    /// `None` for a job, whose file must change.
    fn command(&self, setting: &Setting) -> Option<String> {
        let config = self.ledger.space.config(setting);
        (!config.is_job()).then(|| rerun_command(self.info, &config))
    }

    /// The name of each of a job's groups, or else one `None`.
    fn groups(&self) -> Vec<Option<&str>> {
        let groups = &self.ledger.space.0.defaults.groups;
        if groups.is_empty() {
            vec![None]
        } else {
            groups.iter().map(|group| Some(&*group.name)).collect()
        }
    }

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

    /// The first failure of each setting that had one.
    fn failures(&self) -> impl Iterator<Item = (&Setting, &'a Trial)> {
        self.ledger.taken.iter().filter_map(|(setting, trials)| {
            Some((setting, *trials.iter().find(|trial| trial.outcome.status.is_failure())?))
        })
    }

    fn findings(&self) -> Vec<Finding> {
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

    /// Each knob that has another value to try, with that setting and what it does.
    fn effects<'c>(
        &self,
        confirmed: &'c Confirmed,
    ) -> impl Iterator<Item = (usize, &'c Setting, Effect)> {
        let contrasts = confirmed.contrasts.iter().enumerate();
        contrasts.filter_map(|(knob, other)| {
            Some((knob, other.as_ref()?, confirmed.effect(&self.ledger, other.as_ref()?)))
        })
    }

    fn knob_sentences(&self, confirmed: &Confirmed) -> Vec<String> {
        let (space, winner) = (self.ledger.space, &confirmed.winner);
        let ratio = |other: &Setting| {
            confirmed.ratio(&self.ledger, other, winner).map_or(1.0, |ratio| ratio.value())
        };
        let mut effects: Vec<_> = self.effects(confirmed).collect();
        effects.sort_by(|a, b| ratio(a.1).total_cmp(&ratio(b.1)));
        let phrases = |wanted: &[Effect]| {
            let chosen = effects.iter().filter(|(.., effect)| wanted.contains(effect));
            let phrase = |&(_, other, effect): &(usize, &Setting, Effect)| match (
                effect,
                space.changes(winner, other),
            ) {
                (Effect::Matters, change) => format!("{change} is {}", times(ratio(other))),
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

    fn setting_json(&self, setting: &Setting, trials: &[&Trial]) -> Value {
        let group = |(group, name)| {
            json!({
                "group": name,
                "cycles_per_s": typical(trials, group, Measures::cycles_per_s),
                "p99_us": typical(trials, group, p99_us),
            })
        };
        json!({
            "changes": self.ledger.space.changes(&self.ledger.space.defaults(), setting),
            "config": self.ledger.space.config(setting),
            "command": self.command(setting),
            "trial_ids": trials.iter().map(|trial| trial.ticket.id).collect::<Value>(),
            "measures": self.groups().into_iter().enumerate().map(group).collect::<Value>(),
        })
    }

    pub fn json(&self) -> Value {
        let (ledger, space) = (&self.ledger, self.ledger.space);
        let searched = |setting: &Setting| self.setting_json(setting, ledger.trials(setting));
        let failed = |(setting, trial): (&Setting, &Trial)| {
            let mut value = searched(setting);
            value["status"] = json!(trial.outcome.status);
            value["reason"] = json!(trial.outcome.reason);
            value
        };
        let mut others = ledger.ranking();
        others.retain(|other| {
            self.confirmed.as_ref().is_none_or(|confirmed| confirmed.winner != *other)
        });
        let mut value = json!({
            "run_id": self.info.run_id,
            "complete": self.halt.is_none(),
            "cut_short": ledger.is_cut_short,
            "budget_s": space.0.budget.as_secs_f64(),
            "spent_s": ledger.spent_s,
            "max_p99_us": space.0.max_p99.map(|bound| bound.as_secs_f64() * 1e6),
            "sentences": self.findings().into_iter().map(|finding| finding.text).collect::<Value>(),
            "recommended": null,
            "runners_up": others.iter().take(RUNNERS_UP).map(searched).collect::<Value>(),
            "failed": self.failures().map(failed).collect::<Value>(),
        });
        let Some(confirmed) = &self.confirmed else { return value };
        let fresh = |setting: &Setting| self.setting_json(setting, confirmed.trials(setting));
        let ratio = |setting, other| {
            let ratio = confirmed.ratio(ledger, setting, other).filter(|_| setting != other);
            ratio.map(|ratio| json!({ "ratio": ratio.value(), "interval": ratio.interval(ALPHA) }))
        };
        let against_winner = |other| {
            let mut value = fresh(other);
            value["effect"] = json!(confirmed.effect(ledger, other));
            value["over_winner"] = json!(ratio(other, &confirmed.winner));
            value
        };
        let choice = |(knob, other, _)| {
            let mut value = against_winner(other);
            value["axis"] = json!(space.name(knob).trim_start_matches("--"));
            value
        };
        let defaults = space.defaults();
        value["recommended"] = json!(self.recommended().as_ref().map(fresh));
        value["winner"] = fresh(&confirmed.winner);
        value["defaults"] = fresh(&defaults);
        value["gain"] = json!(ratio(&confirmed.winner, &defaults));
        value["simplest"] = against_winner(&confirmed.simplest);
        value["choices"] = self.effects(confirmed).map(choice).collect();
        value
    }
}
