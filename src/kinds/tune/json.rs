//! `tune.json`, which is both the output for scripts and the saved answer.

use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{Answer, Confirmed};
use super::measurements::{Measurements, p99_us};
use super::report::{Report, geometric_mean};
use super::space::Setting;
use crate::analysis::stats::{self, ALPHA};
use crate::model::{Config, Measures, Trial};

pub const NAME: &str = "tune.json";
const RUNNERS_UP: usize = 5;

/// The keys that the answer is read back from.
#[derive(Deserialize)]
struct Saved {
    complete: bool,
    cut_short: bool,
    spent_s: f64,
    recommended: Option<SavedSetting>,
    winner: Option<SavedSetting>,
    defaults: Option<SavedSetting>,
    simplest: Option<SavedSetting>,
    #[serde(default)]
    choices: Vec<SavedSetting>,
}

#[derive(Deserialize)]
struct SavedSetting {
    config: Config,
    trial_ids: Vec<u32>,
    axis: Option<String>,
}

/// `None` unless the file holds a whole answer, which was made from exactly these trials.
pub fn read_answer(file: &[u8], measured: &Measurements) -> Option<Answer> {
    let (saved, space) = (serde_json::from_slice::<Saved>(file).ok()?, measured.space);
    if !saved.complete || (saved.spent_s - measured.spent_s).abs() > 1e-6 {
        return None;
    }
    let setting = |saved: &SavedSetting| {
        let setting = space.setting_of(&saved.config)?;
        let is_recorded = |id: &u32| measured.trials(&setting).iter().any(|it| it.ticket.id == *id);
        saved.trial_ids.iter().all(is_recorded).then_some(setting)
    };
    let mut answer = Answer { is_cut_short: saved.cut_short, confirmed: None, recommended: None };
    let Some(winner) = &saved.winner else { return Some(answer) };
    let (defaults, simplest) = (saved.defaults.as_ref()?, saved.simplest.as_ref()?);
    let mut contrasts = vec![None; space.knobs().len()];
    for choice in &saved.choices {
        let is_its_axis = |&knob: &usize| choice.axis == Some(space.key(knob));
        let knob = (0..contrasts.len()).find(is_its_axis)?;
        contrasts[knob] = Some(setting(choice)?);
    }
    let fresh = [winner, defaults, simplest].into_iter().chain(&saved.choices);
    answer.confirmed = Some(Confirmed {
        winner: setting(winner)?,
        simplest: setting(simplest)?,
        contrasts,
        fresh_trial_ids: fresh.flat_map(|saved| &saved.trial_ids).copied().collect(),
    });
    if let Some(recommended) = &saved.recommended {
        answer.recommended = Some(setting(recommended)?);
    }
    Some(answer)
}

impl Report<'_> {
    fn setting_json(&self, setting: &Setting, trials: &[&Trial]) -> Value {
        let space = self.measured.space;
        let group = |(group, name)| {
            json!({
                "group": name,
                "cycles_per_s": geometric_mean(trials, group, Measures::cycles_per_s),
                "items_per_s": geometric_mean(trials, group, Measures::items_per_s),
                "p99_us": geometric_mean(trials, group, p99_us),
            })
        };
        json!({
            "changes": space.changes(&space.defaults(), setting),
            "config": space.config(setting),
            "command": self.command(setting),
            "trial_ids": trials.iter().map(|trial| trial.ticket.id).collect::<Value>(),
            "measures": space.group_names().into_iter().enumerate().map(group).collect::<Value>(),
        })
    }

    pub fn json(&self) -> Value {
        let (measured, space) = (&self.measured, self.measured.space);
        let searched = |setting: &Setting| {
            self.setting_json(setting, &Vec::from_iter(measured.trials(setting)))
        };
        let failed = |(setting, trial): (&Setting, &Trial)| {
            let mut value = searched(setting);
            value["status"] = json!(trial.outcome.status);
            value["reason"] = json!(trial.outcome.reason);
            value
        };
        let mut others = measured.ranking();
        others.retain(|other| self.confirmed().is_none_or(|confirmed| confirmed.winner != *other));
        let mut value = json!({
            "run_id": self.info.run_id,
            "complete": self.answer.is_some(),
            "cut_short": self.is_cut_short(),
            "budget_s": space.0.budget.as_secs_f64(),
            "spent_s": measured.spent_s,
            "max_p99_us": space.0.max_p99.map(|bound| bound.as_secs_f64() * 1e6),
            "outside_cpu_share": stats::median(self.passing().filter_map(|it| it.outside_cpu_share)),
            "sentences": self.findings().into_iter().map(|finding| finding.text).collect::<Value>(),
            "recommended": null,
            "runners_up": others.iter().take(RUNNERS_UP).map(searched).collect::<Value>(),
            "failed": self.failures().map(failed).collect::<Value>(),
        });
        let Some(confirmed) = self.confirmed() else { return value };
        let fresh = |setting: &Setting| {
            self.setting_json(setting, &confirmed.fresh_trials(measured, setting))
        };
        let ratio = |setting, other| {
            let ratio = confirmed.ratio(measured, setting, other).filter(|_| setting != other);
            ratio.map(|ratio| json!({ "ratio": ratio.value(), "interval": ratio.interval(ALPHA) }))
        };
        let against_winner = |other| {
            let mut value = fresh(other);
            value["effect"] = json!(confirmed.effect(measured, other));
            value["over_winner"] = json!(ratio(other, &confirmed.winner));
            value
        };
        let choice = |(knob, other, _)| {
            let mut value = against_winner(other);
            value["axis"] = json!(space.key(knob));
            value
        };
        let defaults = space.defaults();
        value["recommended"] = json!(self.recommended().map(fresh));
        value["winner"] = fresh(&confirmed.winner);
        value["defaults"] = fresh(&defaults);
        value["gain"] = json!(ratio(&confirmed.winner, &defaults));
        value["simplest"] = against_winner(&confirmed.simplest);
        value["choices"] = confirmed.effects(measured).into_iter().map(choice).collect();
        value
    }
}
