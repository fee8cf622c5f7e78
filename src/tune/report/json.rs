//! What a search found, as `tune.json` holds it.

use serde_json::{Value, json};

use super::{Report, typical};
use crate::analysis::stats::{self, ALPHA};
use crate::model::{Measures, Trial};
use crate::tune::goal::p99_us;
use crate::tune::space::Setting;

const RUNNERS_UP: usize = 5;

impl Report<'_> {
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
            "outside_cpu_share": stats::median(self.measures().filter_map(|it| it.outside_cpu_share)),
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
