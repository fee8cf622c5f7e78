//! A tuning's answer in a few sentences.

use std::path::Path;

use anyhow::Result;

use super::answer::{Answer, Confirmed, Effect};
use super::measurements::{Measurements, ends_search, p99_us};
use super::space::Setting;
use super::{json, plan_of, search};
use crate::analysis::groups_of;
use crate::analysis::stats::{self, ALPHA, Estimate};
use crate::analysis::{DISTURBING_SHARE, passing_measures};
use crate::files::{self, Dir};
use crate::model::units::{count, duration_flag};
use crate::model::{CYCLE_STAGE, DEFAULT_THRESHOLD, Measures, Run, RunInfo, Status, Trial, Tuning};
use crate::report::document::{Finding, Section, Tone, at_most};
use crate::report::rerun::short_command;
use crate::report::text::{interval, latency, number, percent, times};
use crate::report::{rerun_command, terminal};
use crate::runner::Runner;

const FAILURES_SHOWN: usize = 4;

pub struct Report<'a> {
    pub(super) info: &'a RunInfo,
    pub(super) measured: Measurements<'a>,
    /// `None` if the search is unfinished, or stopped at a failure.
    pub(super) answer: Option<Answer>,
}

/// Of one measure of one group.
pub fn geometric_mean(
    trials: &[&Trial],
    group: usize,
    measure: fn(&Measures) -> Option<f64>,
) -> Option<f64> {
    let log = |trial: &&Trial| {
        passing_measures(trial)?;
        Some(measure(groups_of(trial).get(group)?.measures?)?.ln())
    };
    stats::mean(trials.iter().filter_map(log)).map(f64::exp)
}

/// "1.20x slower (95% interval 1.10x to 1.31x slower)".
fn with_interval(ratio: Estimate) -> String {
    times(ratio.value()) + &interval(ratio.interval(ALPHA))
}

/// Whether the trial was too short for a p99 in any of its groups.
fn lacks_p99(trial: &&Trial) -> bool {
    let is_short = |part: &Measures| part.stage(CYCLE_STAGE).is_some_and(|it| it.p99_us.is_none());
    passing_measures(trial).is_some()
        && groups_of(trial).iter().filter_map(|it| it.measures).any(is_short)
}

impl<'a> Report<'a> {
    pub(super) fn new(run: &'a Run, tuning: &'a Tuning, answer: Option<Answer>) -> Self {
        let mut measured = Measurements::new(tuning, &run.info.plan);
        for trial in run.trials.iter().filter(|trial| trial.outcome.status != Status::Interrupted) {
            if let Some(setting) = measured.space.setting_of(&trial.ticket.config) {
                measured.add(setting, trial.clone());
            }
        }
        Self { info: &run.info, measured, answer }
    }

    /// With the answer that is saved in `dir`. If that is missing, a search of the recorded trials
    /// may still find it. `None` for the run of another command.
    pub fn open(run: &'a Run, dir: &Path) -> Option<Self> {
        let (plan, tuning) = (&run.info.plan, plan_of(&run.info.plan)?);
        let report = Self::new(run, tuning, None);
        let file = files::read(dir, json::NAME).unwrap_or_default();
        let rebuilt = || search::search(tuning, plan, Runner::new(run.trials.clone(), None)).ok();
        Some(Self { answer: json::read_answer(&file, &report.measured).or_else(rebuilt), ..report })
    }

    /// The same answer, in the words of an anonymous copy of the run.
    pub fn of_copy<'c>(&self, copy: &'c Run) -> Option<Report<'c>> {
        Some(Report::new(copy, plan_of(&copy.info.plan)?, self.answer.clone()))
    }

    /// Whether `resume` would run more trials.
    pub fn is_unfinished(&self) -> bool {
        let is_stopped = self.measured.all_trials().any(|it| ends_search(&self.info.plan, it));
        self.answer.is_none() && !is_stopped
    }

    pub fn recommends(&self) -> bool {
        self.recommended().is_some()
    }

    pub fn write(&self, dir: &Dir) -> Result<()> {
        dir.write(json::NAME, format!("{:#}\n", self.json()))
    }

    pub fn summary(&self) -> String {
        terminal::one_screen(|_| vec![self.section()])
    }

    pub fn section(&self) -> Section {
        Section::new("What to use", self.findings())
    }

    pub(super) fn confirmed(&self) -> Option<&Confirmed> {
        self.answer.as_ref()?.confirmed.as_ref()
    }

    pub(super) fn recommended(&self) -> Option<&Setting> {
        self.answer.as_ref()?.recommended.as_ref()
    }

    pub(super) fn is_cut_short(&self) -> bool {
        self.answer.as_ref().is_some_and(|answer| answer.is_cut_short)
    }

    /// `None` for a job, whose file must change.
    pub(super) fn command(&self, setting: &Setting) -> Option<String> {
        let config = self.measured.space.config(setting);
        (!config.is_job()).then(|| rerun_command(self.info, &config))
    }

    /// The first failure of each setting that had one.
    pub(super) fn failures(&self) -> impl Iterator<Item = (&Setting, &Trial)> {
        self.measured.by_setting.iter().filter_map(|(setting, trials)| {
            Some((setting, trials.iter().find(|trial| trial.outcome.status.is_failure())?))
        })
    }

    pub(super) fn passing(&self) -> impl Iterator<Item = &Measures> {
        self.measured.all_trials().filter_map(passing_measures)
    }

    fn name(&self, setting: &Setting) -> String {
        self.measured.space.describe(setting)
    }

    /// "2,070 cycles/s with a p99 of 1.20 ms", for each group.
    fn figures(&self, trials: &[&Trial]) -> String {
        let of_group = |(group, name): (usize, Option<&str>)| {
            let (speed, p99) = geometric_mean(trials, group, Measures::work_per_s)
                .zip(geometric_mean(trials, group, p99_us))?;
            let name = name.map(|name| format!("{name} ")).unwrap_or_default();
            let unit = trials.iter().find_map(|it| groups_of(it).get(group)?.measures)?.work_unit();
            Some(format!("{name}{} {unit} with a p99 of {}", number(speed), latency(p99)))
        };
        let groups = self.measured.space.group_names().into_iter().enumerate();
        groups.filter_map(of_group).collect::<Vec<_>>().join(", and ")
    }

    pub(super) fn findings(&self) -> Vec<Finding> {
        let line = |text: String| Finding::new(Tone::Neutral, text);
        let mut findings = match self.confirmed() {
            Some(confirmed) => self.sentences(confirmed).into_iter().map(line).collect(),
            None if self.is_unfinished() => {
                vec![line("The search is unfinished, and recommends nothing yet.".into())]
            }
            None if self.answer.is_none() => {
                vec![line("The search stopped at a failure, and recommends nothing.".into())]
            }
            None => {
                vec![line("No setting passed every trial, so there is none to recommend.".into())]
            }
        };
        if self.is_cut_short() {
            let tried = count(self.measured.by_setting.len() as u64, "setting");
            findings.push(line(format!(
                "The search ran out of time after {tried}; a larger --budget may find a better one."
            )));
        }
        let of_winner = self.confirmed().map(|it| it.fresh_trials(&self.measured, &it.winner));
        if of_winner.iter().flatten().any(lacks_p99) {
            let text = "Too few cycles for a p99, so this is the maximum. Raise --duration.";
            findings.push(line(text.into()));
        }
        findings.extend(self.disturbance());
        let config = self.recommended().map(|setting| self.measured.space.config(setting));
        findings[0].command =
            config.filter(|config| !config.is_job()).map(|it| short_command(self.info, &it));
        let failure = |(setting, trial): (&Setting, &Trial)| {
            let (name, id, summary) =
                (self.name(setting), trial.ticket.id, trial.outcome.summary());
            Finding::new(Tone::Bad, format!("Avoid {name}. Trial {id} failed: {summary}"))
        };
        findings.extend(at_most(FAILURES_SHOWN, self.failures().map(failure), json::NAME));
        let mut not_run = self.measured.by_setting.iter().filter_map(|(setting, trials)| {
            Some((setting, trials.iter().find(|trial| !trial.outcome.status.is_evidence())?))
        });
        if let Some((setting, trial)) = not_run.next() {
            let (settings, name) =
                (count(1 + not_run.count() as u64, "setting"), self.name(setting));
            findings.push(line(format!(
                "{settings} could not run, such as {name}: {}",
                trial.outcome.reason
            )));
        }
        findings
    }

    fn disturbance(&self) -> Option<Finding> {
        let all = Vec::from_iter(self.passing());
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

    fn sentences(&self, confirmed: &Confirmed) -> Vec<String> {
        let (measured, Confirmed { winner, simplest, .. }) = (&self.measured, confirmed);
        let defaults = &measured.space.defaults();
        let figures = |setting| self.figures(&confirmed.fresh_trials(measured, setting));
        let gain = confirmed.ratio(measured, winner, defaults).filter(|_| winner != defaults);
        let Some(recommended) = self.recommended() else {
            let bound = measured.space.0.max_p99.map(duration_flag).unwrap_or_default();
            let (name, figures) = (self.name(winner), figures(winner));
            return vec![format!(
                "No setting kept p99 within {bound}. The nearest is {name}: {figures}."
            )];
        };
        let mut lines = Vec::new();
        if recommended == defaults {
            let has =
                |wanted| confirmed.effects(measured).iter().any(|&(.., effect)| effect == wanted);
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
            lines.push(match gain.filter(|_| !measured.is_ruled_out(defaults)) {
                None => "The defaults did not pass.".into(),
                Some(gain) => {
                    let beyond = if confirmed.is_usable(measured, defaults) {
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
                confirmed.ratio(measured, simplest, winner).map(with_interval).unwrap_or_default();
            lines.push(match confirmed.effect(measured, simplest) {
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
        let (space, winner) = (self.measured.space, &confirmed.winner);
        let effects = confirmed.effects_worst_first(&self.measured);
        let phrases = |wanted: &[Effect]| {
            let chosen = effects.iter().filter(|(.., effect)| wanted.contains(effect));
            let phrase = |&(_, other, effect): &(usize, &Setting, Effect)| {
                let change = space.changes(winner, other);
                match effect {
                    Effect::Matters => format!(
                        "{change} is {}",
                        times(confirmed.over_winner(&self.measured, other))
                    ),
                    Effect::BreaksBound => format!("{change} breaks the bound"),
                    _ => change,
                }
            };
            chosen.map(phrase).collect::<Vec<_>>().join("; ")
        };
        let unclear = match self.measured.affords(winner, 1.0) {
            true => "Too noisy to judge",
            false => "Not judged within --budget",
        };
        let without_effect = (0..winner.0.len()).filter(|&knob| space.has_no_effect(winner, knob));
        [
            ("What matters".into(), phrases(&[Effect::Matters, Effect::BreaksBound])),
            (
                format!("What changes less than {}", percent(DEFAULT_THRESHOLD)),
                phrases(&[Effect::DoesNotMatter]),
            ),
            (
                "What changes nothing with one thread".into(),
                without_effect.map(|knob| space.name(knob)).collect::<Vec<_>>().join("; "),
            ),
            (unclear.into(), phrases(&[Effect::Unclear])),
        ]
        .into_iter()
        .filter(|(_, list): &(String, String)| !list.is_empty())
        .map(|(lead, list)| format!("{lead}: {list}."))
        .collect()
    }
}
