//! `speed.json`.

use serde_json::{Value, json};

use super::answer::Answer;
use super::controls;
use crate::analysis::limit::Control;

pub const NAME: &str = "speed.json";

impl Answer<'_> {
    fn control_json(&self, control: Control) -> Value {
        let measured = &self.measured;
        let gain = measured.gain(control).filter(|_| control != Control::Unchanged);
        json!({
            "control": self.name(control),
            "flags": controls::flags(&self.subject, control),
            "threads": measured.threads_of(control),
            "trials": measured.of(control).len(),
            "cycles_per_s": measured.speed(control).map(|speed| speed.value()),
            "gain": gain.map(|gain| gain.ratio),
            "interval": gain.map(|gain| [gain.low, gain.high]),
            "cpu_share": measured.cpu_use(control),
        })
    }

    pub fn json(&self) -> Value {
        let measured = &self.measured;
        let lost = measured.lost_by_call();
        let lost_in_call = |&(call, share): &(_, f64)| json!({ "call": call, "share": share });
        let lost_in_stage = |(stage, share)| json!({ "stage": stage, "share": share });
        let whereabouts = measured.thread_counts().flat_map(|control| {
            let threads = measured.threads_of(control);
            measured.whereabouts(control).into_iter().map(move |(call, it)| {
                json!({ "threads": threads, "call": call, "running": it.running, "blocked": it.blocked })
            })
        });
        let left_out = self.left_out().into_iter().map(|(control, trial)| {
            json!({
                "control": self.name(control),
                "trial_id": trial.ticket.id,
                "status": trial.outcome.status,
                "reason": trial.outcome.reason,
            })
        });
        let timed = measured.trials.keys().filter(|&&control| measured.speed(control).is_some());
        let repro = self.state.repro.as_ref();
        json!({
            "run_id": self.run.info.run_id,
            "complete": self.state.verdict.is_some(),
            "limit": self.limit(),
            "sentences": self.findings().into_iter().map(|finding| finding.text).collect::<Value>(),
            "config": self.subject.config,
            "group": self.subject.group_name(),
            "speedup": measured.ratio(Control::Unchanged, Control::ONE_THREAD).map(|it| it.ratio),
            "call": lost.first().and_then(|&(call, _)| call),
            "lost_in_calls": lost.iter().map(lost_in_call).collect::<Value>(),
            "lost_in_stages": measured.lost_by_stage().into_iter().map(lost_in_stage).collect::<Value>(),
            "cures": self.cures().iter().map(|&cure| self.control_json(cure)).collect::<Value>(),
            "controls": timed.map(|&control| self.control_json(control)).collect::<Value>(),
            "left_out": left_out.collect::<Value>(),
            "thread_states": whereabouts.collect::<Value>(),
            "repro_output": repro.and_then(|ran| ran.as_ref().ok()),
            "budget_s": self.state.budget.as_secs_f64(),
            "spent_s": self.run.trials.iter().map(|trial| trial.wall_s).sum::<f64>(),
        })
    }
}
