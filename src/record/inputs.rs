//! The runs that a comparison is given: run folders and `results.csv` files.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;

use super::journal;
use super::table::read_table;
use crate::model::{PackedHistogram, Run};

/// The runs at `paths`, in order, without the bulk that a comparison does not use.
pub fn read_inputs(paths: &[PathBuf]) -> Result<Vec<Run>> {
    let each: Vec<_> = paths.par_iter().map(|path| read_input(path)).collect();
    Ok(each.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn read_input(path: &Path) -> Result<Vec<Run>> {
    if !path.is_dir() {
        return Ok(read_table(path)?);
    }
    let table = path.join("results.csv");
    if table.exists() && !path.join(journal::NAME).exists() {
        return Ok(read_table(&table)?);
    }
    let mut run = super::read(path)?;
    run.intervals = Vec::new();
    run.trials.shrink_to_fit();
    let measures = run.trials.iter_mut().filter_map(|trial| trial.measures.as_mut());
    for stage in measures.flat_map(|measures| &mut measures.stages) {
        stage.histogram = PackedHistogram::default();
    }
    Ok(vec![run])
}
