//! A run as one JSON value, with the CSV files' column names.

use serde_json::{Value, json};

use super::columns::Row;
use super::{Compared, rollup, sweep, tables};
use crate::analysis;
use crate::model::Run;

pub fn array(rows: impl Iterator<Item = Row>) -> Value {
    rows.map(Row::into_json).collect()
}

pub fn json(run: &Run) -> Value {
    let (info, sides) = (&run.info, analysis::sides(std::slice::from_ref(run)));
    let mut value = json!({ "run_id": info.run_id, "run": info });
    value["results"] = array(run.trials.iter().map(|trial| tables::result_row(info, trial)));
    value["summary"] = array(rollup::summary_rows(info, &sides));
    value["first_failures"] = array(rollup::failure_rows(info, &sides));
    if let Some(comparison) = &sweep::comparison(run, &sides) {
        value["comparison"] = Compared { sides: &sides, comparison }.json();
    }
    value
}
