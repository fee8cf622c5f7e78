//! A run as one JSON value, with the CSV files' column names.

use serde_json::{Value, json};

use super::columns::Row;
use super::{rollup, tables};
use crate::analysis::Side;
use crate::model::Run;

pub fn array(rows: impl Iterator<Item = Row>) -> Value {
    rows.map(Row::into_json).collect()
}

pub fn json(run: &Run, sides: &[Side]) -> Value {
    let info = &run.info;
    let mut value = json!({ "run_id": info.run_id, "run": info });
    value["results"] = array(run.trials.iter().map(|trial| tables::result_row(info, trial)));
    value["summary"] = array(rollup::summary_rows(info, sides));
    value["first_failures"] = array(rollup::failure_rows(info, sides));
    value
}
