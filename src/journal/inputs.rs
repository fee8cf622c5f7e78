//! The runs that a comparison is given: run folders, `results.csv` files and folders of them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;

use super::table::read_table;
use super::{lines, manifest};
use crate::files;
use crate::model::{BadInput, PackedHistogram, Run};

const TABLE: &str = "results.csv";

/// How far below a parent folder a run may lie. This also ends a loop of links.
const MAX_DEPTH: usize = 6;

/// The runs at `paths`, in order, without the bulk that a comparison does not use.
pub fn read_inputs(paths: &[PathBuf]) -> Result<Vec<Run>> {
    let mut inputs = Vec::new();
    for path in paths {
        let found = if path.is_dir() { inputs_in(path, 0)? } else { vec![path.clone()] };
        if found.is_empty() {
            let text = format!("{} is not a run folder, and holds no runs", path.display());
            return Err(BadInput(text).into());
        }
        inputs.extend(found);
    }
    let each: Vec<_> = inputs.par_iter().map(|path| read_input(path)).collect();
    Ok(each.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// The folder itself if it is a run, or else the runs and CSV files below it, by name.
fn inputs_in(dir: &Path, depth: usize) -> Result<Vec<PathBuf>, BadInput> {
    let has = |name| files::is_taken(&dir.join(name));
    if has(manifest::NAME) || has(lines::NAME) || has(TABLE) {
        return Ok(vec![dir.into()]);
    }
    // The tables of a comparison or a trend are no runs.
    let is_report = has("comparison.csv") || has("changes.csv");
    let refusal = |why: String| BadInput(format!("{}: {why}", dir.display()));
    if depth > MAX_DEPTH {
        return Err(refusal(format!("runs may lie at most {MAX_DEPTH} folders deep")));
    }
    let listed = fs::read_dir(dir).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(|error| refusal(error.to_string()))?;
    // Hidden files include the `._` twins that macOS puts in archives.
    paths.retain(|path| path.file_name().is_some_and(|name| name.as_encoded_bytes()[0] != b'.'));
    paths.sort();
    let mut found = Vec::new();
    for path in paths {
        let is_table = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("csv"));
        let is_kept =
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(files::KEPT));
        if path.is_dir() && !(is_report && is_kept) {
            found.extend(inputs_in(&path, depth + 1)?);
        } else if is_table && !is_report && path.is_file() {
            found.push(path);
        }
    }
    Ok(found)
}

fn read_input(path: &Path) -> Result<Vec<Run>> {
    if !path.is_dir() {
        return Ok(read_table(path, fs::File::open(path))?);
    }
    let table = path.join(TABLE);
    if files::is_taken(&table) && !files::is_taken(&path.join(lines::NAME)) {
        return Ok(read_table(&table, files::open(path, TABLE))?);
    }
    let mut run = super::read(path)?;
    (run.intervals, run.checkpoint) = (Vec::new(), None);
    run.trials.shrink_to_fit();
    let measures = run.trials.iter_mut().filter_map(|trial| trial.measures.as_mut());
    for stage in measures.flat_map(|measures| &mut measures.stages) {
        stage.histogram = PackedHistogram::default();
    }
    Ok(vec![run])
}
