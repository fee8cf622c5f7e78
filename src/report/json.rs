//! A run as one JSON value, with the CSV files' column names.

use serde_json::{Value, json};

use super::columns::Row;
use super::{application, replay, rollup, tables};
use crate::analysis::{self, Side};
use crate::model::Run;
use crate::plan;

pub fn array(rows: impl Iterator<Item = Row>) -> Value {
    rows.map(Row::into_json).collect()
}

pub fn json(run: &Run, sides: &[Side]) -> Value {
    let info = &run.info;
    let mut value = json!({ "run_id": info.run_id, "run": info });
    value["results"] = array(run.trials.iter().map(|trial| tables::result_row(info, trial)));
    value["summary"] = array(rollup::summary_rows(info, sides));
    value["first_failures"] = array(rollup::failure_rows(info, sides));
    value["missing_trials"] = plan::missing_trials(run).into();
    if info.job.is_some() {
        value["groups"] =
            array(run.trials.iter().flat_map(|trial| tables::group_rows(info, trial)));
    }
    if info.application().is_some() {
        value["calls"] = array(application::call_rows(run));
    }
    if replay::has_any(info) {
        value["replays"] = array(replay::rows(run));
    }
    if info.plan.known_failures.is_some() {
        value["known_failures"] = sides.iter().flat_map(standings).collect();
    }
    value
}

fn standings(side: &Side) -> Vec<Value> {
    let row = |scenario| {
        let health = side.health(scenario)?;
        let (status, standing) = (health.status(), health.standing?.word());
        let target = &side.target.label;
        Some(
            json!({ "target": target, "scenario": scenario, "status": status, "standing": standing }),
        )
    };
    analysis::scenarios(side.run).into_iter().filter_map(row).collect()
}
