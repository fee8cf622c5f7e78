//! `diagnosis.json`.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::{JSON, Report, ReproRuns};
use crate::files;
use crate::model::Trial;
use crate::model::limits::MAX_DURATION;
use crate::triage::diagnosis::{Control, Tested};

/// The budget with which the diagnosis in `dir` last ran.
pub fn last_budget(dir: &Path) -> Option<Duration> {
    let value: Value = serde_json::from_slice(&files::read(dir, JSON).ok()?).ok()?;
    Duration::try_from_secs_f64(value["budget_s"].as_f64()?).ok().filter(|&b| b <= MAX_DURATION)
}

fn outcome(trial: &Trial) -> Value {
    let outcome = &trial.outcome;
    json!({
        "status": outcome.status,
        "reason": outcome.reason,
        "signal": outcome.signal,
        "error_code": outcome.error_code,
        "failed_call": outcome.failed_call,
        "last_message": outcome.last_message,
    })
}

fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}

fn signature<'a>(group: &impl AsRef<[&'a Trial]>) -> Value {
    merged(outcome(group.as_ref()[0]), json!({ "count": group.as_ref().len() }))
}

/// The config's columns, then how it went.
fn tested(tested: &Tested) -> Value {
    let result = json!({
        "cycles": tested.probe.cycles,
        "failed": tested.rate.failed,
        "attempts": tested.rate.attempts,
        "signatures": tested.failures.iter().map(signature).collect::<Value>(),
        "other_faults": tested.others.iter().map(signature).collect::<Value>(),
        "not_run": tested.not_run.map(|trial| trial.outcome.summary()),
    });
    merged(json!(tested.config()), result)
}

impl Report<'_> {
    pub fn json(&self, repro: Option<&ReproRuns>) -> Value {
        let (diagnosis, example) = (self.diagnosis, self.diagnosis.example);
        let control = |control: &Control| {
            let change = self.change(control.tested.config());
            merged(tested(&control.tested), json!({ "change": change, "effect": control.effect }))
        };
        let alone = |control: &Control| {
            let name = &control.tested.config().groups[0].name;
            merged(tested(&control.tested), json!({ "group": name, "effect": control.effect }))
        };
        let verdict = self.verdict(repro);
        let evidence = [verdict.evidence.to_string()].into_iter().chain(verdict.sentences());
        let mut value = json!({
            "run_id": self.run.run_id,
            "trial_id": diagnosis.failure.ticket.id,
            "title": self.title(),
            "blame": verdict.evidence.blame(),
            "evidence": evidence.collect::<Value>(),
            "search": self.end,
            "spent_s": self.spent_s,
            "budget_s": self.budget.as_secs_f64(),
            "reproduced": diagnosis.smallest.is_some(),
            "original": tested(&diagnosis.original),
            "smallest": diagnosis.smallest.as_ref().map(tested),
            "fewest_cycles": diagnosis.fewest_cycles.as_ref().map(tested),
            "least_depth": diagnosis.least_depth.as_ref().map(tested),
            "passing_depth": diagnosis.passing_depth.as_ref().map(tested),
            "fewest_operations": diagnosis.shrunk.as_ref().filter(|it| it.probe.file.is_some()).map(|shrunk| {
                merged(tested(shrunk), json!({ "text": shrunk.probe.file.as_ref().map(|file| &file.text) }))
            }),
            "fewest_groups": diagnosis.shrunk.as_ref().filter(|it| it.config().is_job()).map(tested),
            "groups_alone": diagnosis.groups_alone.iter().map(alone).collect::<Value>(),
            "needs_several_groups": diagnosis.needs_several_groups(),
            "other_faults": diagnosis.other_faults.iter().map(signature).collect::<Value>(),
            "signature_changed": diagnosis.signature_changed,
            "nearest_passing": diagnosis.nearest_passing.iter().map(tested).collect::<Value>(),
            "follows": diagnosis.follows,
            "total_memory_bytes": diagnosis.total_bytes,
            "onsets": diagnosis.onsets.iter().map(|(onset, _)| tested(onset)).collect::<Value>(),
            "control_base": diagnosis.control_base.as_ref().map(tested),
            "controls": diagnosis.controls.iter().map(control).collect::<Value>(),
            "workarounds": diagnosis.workarounds().map(control).collect::<Value>(),
            "example": merged(outcome(example), json!({
                "phase": example.outcome.phase,
                "calls_in_flight": example.outcome.calls_in_flight,
                "stacks": example.outcome.stacks,
                "notes": example.outcome.notes,
            })),
            "command": self.rerun(diagnosis.subject()),
            "repro": repro.map(|ReproRuns { rate, failure, obstacle }| {
                merged(json!(rate), json!({ "failure": failure, "obstacle": obstacle }))
            }),
        });
        self.replay_json().into_iter().for_each(|replay| value["replay"] = replay);
        self.scrub(&mut value);
        value
    }

    fn scrub(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.privacy.scrub(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.scrub(field)),
            _ => {}
        }
    }
}
