//! Copies of runs without host names, user names and paths.

use std::collections::HashMap;
use std::slice;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::privacy::{Privacy, home_owners};
use crate::model::{Run, RunInfo};

/// Fields that hold clstress's own words, which a host or a user may be named after.
const OWN_WORDS: [&str; 7] = ["plan", "run_id", "scenario", "kind", "basis", "status", "phase"];

/// Hosts become `host-1`, `host-2` and so on, in the order of `runs`.
pub fn copies(runs: &[Run]) -> Result<Vec<Run>> {
    let (mut numbers, privacy) = (HashMap::new(), &privacy(runs));
    let copy = |run: &Run| {
        let next = numbers.len() + 1;
        let number = *numbers.entry(run.info.machine.host.clone()).or_insert(next);
        let mut copy = Scrubber { privacy, paths: paths(&run.info) }.run(run)?;
        copy.info.machine.host = format!("host-{number}");
        Ok(copy)
    };
    runs.iter().map(copy).collect()
}

/// What a driver printed in `run`.
pub fn log(run: &Run, text: &str) -> String {
    Scrubber { privacy: &privacy(slice::from_ref(run)), paths: paths(&run.info) }.text(text)
}

fn privacy(runs: &[Run]) -> Privacy {
    let mut privacy = Privacy::of(runs.iter().map(|run| &run.info));
    // A run may be someone else's.
    for path in runs.iter().flat_map(|run| paths(&run.info)) {
        privacy.users.extend(home_owners(&path));
    }
    for names in [&mut privacy.users, &mut privacy.hosts] {
        // The longest first, since one name may be a part of another.
        names.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        names.dedup();
    }
    privacy
}

/// The paths that the run names, the longest first. Only these can be found with their spaces.
fn paths(info: &RunInfo) -> Vec<String> {
    let words = info.command.iter().map(|word| word.rsplit('=').next().unwrap_or_default());
    let variables = info.environment.values().map(String::as_str);
    let libraries = info.targets.iter().flat_map(|target| &target.platform.library);
    let libraries = libraries.chain(&info.loader).map(|library| library.path.as_str());
    let drivers = info.targets.iter().flat_map(|target| &target.isolated);
    let all = words.chain(variables).chain(libraries).chain(drivers.map(|d| d.icd.as_str()));
    let mut paths: Vec<String> = all.filter(|text| is_path(text)).map(String::from).collect();
    paths.sort_by_key(|path| std::cmp::Reverse(path.len()));
    paths
}

struct Scrubber<'a> {
    privacy: &'a Privacy,
    paths: Vec<String>,
}

impl Scrubber<'_> {
    fn text(&self, text: &str) -> String {
        let known = |text: String, path: &String| text.replace(path, file_name(path));
        self.privacy.scrub(&without_paths(&self.paths.iter().fold(text.to_string(), known)))
    }

    fn run(&self, run: &Run) -> Result<Run> {
        let mut copy = Run { info: self.all_text(&run.info)?, ..run.clone() };
        let RunInfo { command, plan, targets, .. } = &mut copy.info;
        without_out(command);
        if let Some(program) = command.first_mut() {
            *program = "clstress".into();
        }
        plan.known_failures = self.all_text(&plan.known_failures)?;
        // A UUID names one card in the world.
        targets.iter_mut().for_each(|target| target.device.id = None);
        let planned = plan.groups.iter_mut().flat_map(|group| &mut group.series);
        for config in planned.chain(copy.trials.iter_mut().map(|trial| &mut trial.ticket.config)) {
            let groups = config.groups.iter_mut().map(|group| &mut group.config.target);
            for label in groups.chain([&mut config.target]) {
                let place = run.info.targets.iter().position(|target| target.label == *label);
                *label = place.map(|place| targets[place].label.clone()).unwrap_or_default();
            }
        }
        for trial in &mut copy.trials {
            trial.outcome = self.all_text(&trial.outcome)?;
        }
        Ok(copy)
    }

    /// Every string is scrubbed unless it is known to be ours, so that a new field cannot leak.
    fn all_text<T: Serialize + DeserializeOwned>(&self, record: &T) -> Result<T> {
        let mut value = serde_json::to_value(record)?;
        self.scrub_value(&mut value);
        serde_json::from_value(value).context("cannot take the names out of this run")
    }

    fn scrub_value(&self, value: &mut Value) {
        match value {
            Value::String(text) if !text.is_empty() => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_value(item)),
            Value::Object(fields) => {
                for (name, mut field) in std::mem::take(fields) {
                    if !OWN_WORDS.contains(&name.as_str()) {
                        self.scrub_value(&mut field);
                    }
                    fields.insert(
                        if is_path(&name) { self.text(file_name(&name)) } else { name },
                        field,
                    );
                }
            }
            _ => {}
        }
    }
}

/// A folder's name needs no slash to be private.
fn without_out(command: &mut Vec<String>) {
    command.retain(|word| !word.starts_with("--out="));
    if let Some(at) = command.iter().position(|word| word == "--out") {
        command.drain(at..command.len().min(at + 2));
    }
}

fn is_path(text: &str) -> bool {
    text.len() > 1 && text.contains(['/', '\\'])
}

/// A file's name tells which library or source is meant. A folder's tells only whose it is.
fn file_name(path: &str) -> &str {
    match path.rsplit(['/', '\\']).next() {
        Some(name) if name.trim_matches('.').contains('.') => name,
        _ => "PATH",
    }
}

/// Finds the words that start as paths do, so that "GB/s" and "Mesa/X.org" stay.
fn without_paths(text: &str) -> String {
    let is_gap = |c: char| c.is_whitespace() || "\"'`=,;()[]<>".contains(c);
    let mut out = String::new();
    for piece in text.split_inclusive(is_gap) {
        let word = piece.trim_end_matches(is_gap);
        let starts_path = |rest: &str| {
            let after = ["/", "~/", "./", "../", "\\\\"].iter().find_map(|s| rest.strip_prefix(s));
            let after = after.or_else(|| rest.get(1..)?.strip_prefix(":\\"));
            after.is_some_and(|after| after.starts_with(|c: char| c != '*' && c != '/'))
        };
        // A path may follow a colon, as in a list of folders or in "error:/tmp/a.cl".
        let mut starts = [0].into_iter().chain(word.match_indices(':').map(|(at, _)| at + 1));
        match starts.find(|&at| starts_path(&word[at..])) {
            Some(at) => out.extend([&word[..at], file_name(&word[at..]), &piece[word.len()..]]),
            None => out.push_str(piece),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Status;
    use crate::model::made_up::config;

    #[test]
    fn paths_go_and_other_slashes_stay() {
        assert_eq!(
            without_paths(
                r"at /opt/acme/a.c:3, (C:\Acme\b.dll) error:/tmp/x 3 GB/s a / b // c /* d"
            ),
            "at a.c:3, (b.dll) error:PATH 3 GB/s a / b // c /* d"
        );
    }

    #[test]
    fn a_copy_keeps_the_results_and_no_name() {
        let mut runs = ["gpu", "crash.acme.org", "gpu"].map(|host| {
            let mut run = Run::made_up("r");
            run.info.machine.host = host.into();
            run.passed(config("kim-build", 1), 1, 5.0);
            run
        });
        let run = &mut runs[1];
        let icd = "/home/kim/Acme Labs/lib.so";
        let command = ["bin/acme", "--out", "acme", "--driver", &format!("kim-build={icd}")];
        run.info.command = command.map(String::from).into();
        run.info.environment.insert("POCL_CACHE_DIR".into(), "/scratch/acme".into());
        run.ended(config("kim-build", 2), 1, Status::Crash).outcome.last_message =
            Some(format!("kim@crash.acme.org: {icd} and /acme/x.c:3"));
        let copies = copies(&runs).unwrap();
        let all = format!("{copies:?}").to_lowercase();
        assert!(!all.contains("kim") && !all.contains("acme") && !all.contains("labs"), "{all}");
        let hosts = Vec::from_iter(copies.iter().map(|run| &run.info.machine.host));
        assert_eq!(hosts, ["host-1", "host-2", "host-1"]);
        let Run { info, trials, .. } = &copies[1];
        assert_eq!(info.command, ["clstress", "--driver", "USER-build=lib.so"]);
        assert!(info.target(&trials[0].ticket.config.target).is_some());
        assert_eq!(trials[0].measures, runs[1].trials[0].measures);
        assert_eq!(trials[1].outcome.status, Status::Crash);
        assert_eq!(trials[1].outcome.last_message.as_deref(), Some("USER@HOST: lib.so and x.c:3"));
    }
}
