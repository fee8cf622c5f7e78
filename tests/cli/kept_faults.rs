//! The files in `faults/` fail as `docs/findings.md` says, on each driver that is installed.

use std::fs;
use std::path::{Path, PathBuf};

use crate::common::{Bench, Driver, INTEL, OCLGRIND, POCL, RUSTICL, column, lacks};

/// A file, with the cells of its row in the findings.
struct Kept {
    path: PathBuf,
    versions: &'static str,
    statuses: &'static str,
    /// Growth that ends at `pid_max` may end before it is proved.
    is_bounded: bool,
}

fn kept_in(folder: &str) -> Vec<Kept> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("faults").join(folder));
    let with_row = |path: PathBuf| {
        let link = format!("(../faults/{folder}/{})", path.file_name().unwrap().display());
        let row = include_str!("../../docs/findings.md").lines().find(|row| row.contains(&link));
        let cells: Vec<_> = row.unwrap_or_else(|| panic!("no row has {link}")).split('|').collect();
        Kept {
            path,
            versions: cells[2],
            statuses: cells[4],
            is_bounded: cells[5].contains("pid_max"),
        }
    };
    files.unwrap().map(|file| with_row(file.unwrap().path())).collect()
}

/// In a version that is not listed, a file may end in any way but an abort.
fn replay_all(folder: &str, driver: Driver) {
    let version = driver.version().unwrap();
    for Kept { path, versions, statuses, is_bounded } in kept_in(folder) {
        let text = fs::read_to_string(&path).unwrap();
        let threads = text.lines().next().unwrap().strip_prefix("# Run it with ").unwrap();
        let is_listed =
            !is_bounded && versions.split(',').any(|listed| version.starts_with(listed.trim()));
        // A leak takes a window to show, and a race several.
        let effort = if is_listed { "--repeat 30 --fail-fast --timeout 5s" } else { "--cycles 3" };
        let bench = Bench::on(driver);
        bench.sweep(&format!("--scenario-file '{}' {threads} {effort}", path.display()));
        let rows = bench.results();
        assert!(!column(&rows, "status").contains(&"aborted"), "{rows:?}");
        let last = rows.last().unwrap();
        // A race ends in any way.
        let is_as_listed = statuses.contains(&last["status"]) || last["threads"] != "1";
        let has_failed = !last["blame"].is_empty();
        assert!(!is_listed || has_failed && is_as_listed, "{last:?}");
    }
}

#[test]
fn every_file_is_legal_and_listed() {
    let bench = Bench::on(POCL);
    for folder in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/faults")).unwrap() {
        for Kept { path, .. } in kept_in(folder.unwrap().file_name().to_str().unwrap()) {
            bench.clstress(&format!("scenario lint '{}'", path.display())).exits(0);
        }
    }
}

#[test]
fn those_of_pocl_replay() {
    replay_all("pocl", POCL);
}

#[test]
fn those_of_other_drivers_replay() {
    for (folder, driver) in [("rusticl", RUSTICL), ("oclgrind", OCLGRIND)] {
        if !lacks(driver) {
            replay_all(folder, driver);
        }
    }
    if INTEL.version().is_some() {
        replay_all("intel", INTEL);
    }
}
