//! What a diagnosis says of a replay.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Report;
use crate::model::units::count;
use crate::program::recorded::Checked;
use crate::report::reproducer::secrets;
use crate::scenarios;
use crate::triage::diagnosis::Tested;

impl Report<'_> {
    fn calls_of(&self, tested: &Tested) -> Option<Arc<Checked>> {
        let scenario = scenarios::of_run(self.here, &tested.config().scenario).ok()?;
        scenario.edited(tested.probe.edits.as_ref()).replayed_calls()
    }

    /// How many of the recorded calls do anything.
    fn recorded_calls(&self) -> Option<usize> {
        let replay =
            self.here.scenarios.get(&self.diagnosis.original.config().scenario)?.replay.as_ref()?;
        Some(replay.recording().ok()?.calls.iter().filter(|call| !call.begins_callback()).count())
    }

    pub(super) fn replay_sentences(&self) -> Vec<String> {
        let (diagnosis, mut lines) =
            (self.diagnosis, Vec::from_iter(self.of_replay.map(String::from)));
        let Some((calls, all)) = self.calls_of(diagnosis.subject()).zip(self.recorded_calls())
        else {
            return lines;
        };
        if self.run.application().is_some() && diagnosis.smallest.is_some() {
            lines.push(
                "A replay of the recorded calls fails in the same way, without the application."
                    .into(),
            );
        }
        if let Some(edits) = &diagnosis.subject().probe.edits {
            let threads = count(calls.thread_count().max(1) as u64, "thread");
            let kernels = if edits.empty_kernels { ", and none of its kernels" } else { "" };
            let needed = match calls.call_count() {
                left if left < all => format!("It needs only {left} of"),
                _ => "The replay still has all of".into(),
            };
            lines.push(format!("{needed} the application's {all} calls, on {threads}{kernels}."));
        }
        lines.extend(calls.first_hazard().map(|call| {
            format!("The application may not order {call} after another command on its memory, or may leave out a flush or a user event that it needs.")
        }));
        lines
    }

    /// Where it holds any, a warning says so.
    pub(super) fn holds_no_secrets(&self) -> Option<String> {
        secrets(&*self.calls_of(self.diagnosis.subject())?).is_none().then(|| {
            "repro.c holds none of the application's source, names or data: only the calls, their flags and their sizes.".into()
        })
    }

    pub(super) fn replay_json(&self) -> Option<Value> {
        let Some(calls) = self.calls_of(self.diagnosis.subject()) else {
            return self.of_replay.map(|why| json!({ "reproduced": false, "reason": why }));
        };
        Some(json!({
            "reproduced": self.diagnosis.smallest.is_some(),
            "recorded_calls": self.recorded_calls(),
            "calls": calls.call_count(),
            "threads": calls.thread_count(),
            "holds_source": calls.has_users_source(),
            "holds_data": calls.has_users_data(),
            "edits": self.diagnosis.subject().probe.edits,
        }))
    }
}
