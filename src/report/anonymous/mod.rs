//! Copies of runs without host names, user names, paths and kernel source.

mod application;
mod names;
mod paths;
mod quotes;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::privacy::{Privacy, home_owners};
use crate::model::{
    Axis, Config, FILE_PREFIX, JobFile, Purpose, Run, RunInfo, ScenarioFile, Trial,
};
use crate::program;
use crate::program::grammar::Verb;
use crate::program::syntax::{self, Atom, Parameter, Statement, Word};
use names::Names;
use quotes::Quotes;

/// Fields that hold clstress's own words, which a host or a user may be named after.
const OWN_WORDS: [&str; 11] = [
    "sanitizer",
    "perturb",
    "plan",
    "cause",
    "legality",
    "run_id",
    "kind",
    "basis",
    "status",
    "blame",
    "phase",
];
/// The same in a checkpoint, whose programs are generated.
const OWN_WORDS_OF_CHECKPOINT: [&str; 6] =
    ["features", "other_variants", "other_faces", "end", "text", "verdict"];
/// Begins the host's name in a copy.
const HOST_PREFIX: &str = "host-";

/// Takes the same names out of each of some runs.
pub struct Anonymiser<'a> {
    runs: &'a [Run],
    privacy: Privacy,
    names: Names,
    paths: Vec<String>,
    quotes: Quotes,
}

impl<'a> Anonymiser<'a> {
    pub fn new(runs: &'a [Run]) -> Self {
        let infos = || runs.iter().map(|run| &run.info);
        let (mut privacy, paths) = (Privacy::of(infos()), paths::named_in(infos()));
        // `Names` renames those, and keeps them apart.
        privacy.chosen.clear();
        let files = Vec::from_iter(infos().flat_map(scenario_files));
        // A run may be someone else's.
        let texts = files.iter().flat_map(|file| file.kernels.values().chain([&file.text]));
        privacy.users.extend(paths.iter().chain(texts).flat_map(|text| home_owners(text)));
        for names in [&mut privacy.users, &mut privacy.hosts] {
            // The longest first, since one name may be a part of another.
            names.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
            names.dedup();
        }
        let (names, quotes) = (Names::new(&privacy, runs), Quotes::of(&files));
        Self { runs, privacy, names, paths, quotes }
    }

    /// Hosts become `host-1`, `host-2` and so on, in the order of the runs.
    pub fn copies(&self) -> Result<Vec<Run>> {
        let mut numbers = HashMap::new();
        let copy = |run: &Run| {
            let next = numbers.len() + 1;
            let number = *numbers.entry(run.info.machine.host.clone()).or_insert(next);
            let mut copy = self.run(run)?;
            copy.info.machine.host = format!("{HOST_PREFIX}{number}");
            Ok(copy)
        };
        self.runs.iter().map(copy).collect()
    }

    /// Text that the user or a driver wrote.
    pub fn prose(&self, text: &str) -> String {
        self.names.in_prose(&self.without_paths(&self.quotes.remove_from(text)))
    }

    fn without_paths(&self, text: &str) -> String {
        paths::remove_from(text, &self.paths, |file| self.names.rename(file))
    }

    /// A fact about the machine. Its case counts: the user `ubuntu` must not cost the OS its name.
    fn fact(&self, text: &str) -> String {
        self.privacy.scrub(&self.without_paths(text))
    }

    fn run(&self, run: &Run) -> Result<Run> {
        let mut copy = Run { info: self.info(&run.info)?, ..run.clone() };
        if let Some(state) = &mut copy.checkpoint {
            let own_words = &[&OWN_WORDS[..], &OWN_WORDS_OF_CHECKPOINT].concat();
            scrub_value(state, own_words, &|text| self.prose(text));
        }
        for config in configs_mut(&mut copy) {
            self.rename_in(config);
        }
        for (trial, original) in copy.trials.iter_mut().zip(&run.trials) {
            trial.ticket.file = trial.ticket.file.as_ref().map(|file| self.scenario_file(file));
            if runs_own_kernel(&run.info, original) {
                trial.outcome.build_log.iter_mut().for_each(String::clear);
            }
            if original.ticket.config.counts_copies() {
                application::remove_from_outcome(&mut trial.outcome);
            }
            trial.outcome = all_text(&trial.outcome, &|text| self.prose(text))?;
            let Some(measures) = &mut trial.measures else { continue };
            let of_groups = measures.groups.iter_mut().flat_map(|group| &mut group.stages);
            for stage in of_groups.chain(&mut measures.stages) {
                stage.name = self.names.stage(&stage.name);
            }
        }
        Ok(copy)
    }

    fn info(&self, info: &RunInfo) -> Result<RunInfo> {
        let mut copy = all_text(info, &|text| self.fact(text))?;
        copy.command = self.command(&info.command);
        (copy.env, copy.env_origin) = (BTreeMap::new(), None);
        for (target, original) in copy.targets.iter_mut().zip(&info.targets) {
            target.label = self.names.rename(&original.label);
            for (driver, original) in target.isolated.iter_mut().zip(&original.isolated) {
                driver.label = self.names.rename(&original.label);
            }
            // A UUID names one card in the world.
            target.device.id = None;
        }
        copy.scenarios.clear();
        for (name, original) in &info.scenarios {
            let mut scenario = original.clone();
            if let Some(file) = &original.file {
                scenario.file = Some(self.scenario_file(file));
                let texts = [&mut scenario.about, &mut scenario.meaning, &mut scenario.section];
                for text in texts.into_iter().chain(&mut scenario.leak_meaning) {
                    *text = self.prose(text);
                }
            }
            scenario.axes.iter_mut().for_each(|axis| *axis = self.names.axis(*axis));
            copy.scenarios.insert(self.names.scenario(name), scenario);
        }
        if let Purpose::Tune(tuning) = &mut copy.plan.purpose {
            for knob in &mut tuning.knobs {
                if let Axis::File(axis) = &mut knob.axis {
                    *axis = self.names.axis(*axis);
                }
            }
        }
        application::remove_from_info(&mut copy);
        copy.job = info.job.as_ref().map(|job| self.job(job, info));
        for entry in copy.plan.known_failures.iter_mut().flatten() {
            entry.scenario = self.names.scenario(&entry.scenario);
            entry.target = entry.target.as_deref().map(|label| self.names.rename(label));
            entry.note = entry.note.as_deref().map(|note| self.prose(note));
        }
        Ok(copy)
    }

    fn command(&self, command: &[String]) -> Vec<String> {
        let mut words = Vec::from_iter(command.iter().skip(1).take_while(|word| *word != "--"));
        // A folder's name needs no slash to be private, and a variable may hold anything.
        for flag in ["--out", "--replay", "--env"] {
            words.retain(|word| !word.starts_with(&format!("{flag}=")));
            while let Some(at) = words.iter().position(|word| *word == flag) {
                words.drain(at..words.len().min(at + 2));
            }
        }
        let part = |part: &str| match part.starts_with("--") {
            true => part.to_string(),
            false => self.names.rename(&self.without_paths(part)),
        };
        let word = |word: &String| Vec::from_iter(word.split('=').map(part)).join("=");
        ["clstress".into()].into_iter().chain(words.into_iter().map(word)).collect()
    }

    fn rename_in(&self, config: &mut Config) {
        config.target = self.names.rename(&config.target);
        config.scenario = self.names.scenario(&config.scenario);
        let axes = config.file_axes.iter().map(|(&axis, &value)| (self.names.axis(axis), value));
        config.file_axes = axes.collect();
        for group in &mut config.groups {
            group.name = self.names.rename(&group.name);
            self.rename_in(&mut group.config);
        }
    }

    /// The same calls, without comments, kernels and build options.
    fn scenario_file(&self, file: &ScenarioFile) -> ScenarioFile {
        let mut statements = program::parse(&file.text).unwrap_or_default();
        self.scrub_statements(&mut statements);
        ScenarioFile { text: syntax::print(&statements), kernels: BTreeMap::new() }
    }

    fn scrub_statements(&self, statements: &mut [Statement]) {
        for Statement { name, verb, words, body, .. } in statements {
            name.iter_mut().for_each(|name| *name = self.names.identifier(name));
            if *verb == Verb::Program && matches!(words[..], [Word::Text(_), Word::Text(_), ..]) {
                words.remove(1);
            }
            for word in words {
                match word {
                    Word::Name(name) => *name = self.names.identifier(name),
                    Word::Text(text) => *text = self.prose(text),
                    _ => {}
                }
                for atom in word.atoms_mut() {
                    if let Atom::Parameter(Parameter::Own(axis)) = atom {
                        *axis = self.names.axis(*axis);
                    }
                }
            }
            body.iter_mut().for_each(|body| self.scrub_statements(body));
        }
    }

    fn job(&self, JobFile { stem, text, files }: &JobFile, info: &RunInfo) -> JobFile {
        let scenarios = files.iter().filter_map(|(name, text)| {
            let file = scenario_files(info).find(|file| file.text == *text)?;
            Some((self.prose(name), self.scenario_file(file).text))
        });
        let (stem, text) = (self.names.rename(stem).to_lowercase(), self.prose(text));
        JobFile { stem, text, files: scenarios.collect() }
    }
}

/// Whether what the driver printed in this trial may quote a kernel of the user's, or is mixed with
/// an application's own output.
pub fn runs_own_kernel(info: &RunInfo, trial: &Trial) -> bool {
    let mut configs = trial.ticket.config.and_groups();
    configs.any(|config| {
        let file = info.scenarios.get(&config.scenario).and_then(|it| it.file.as_ref());
        config.counts_copies() || file.is_some_and(|file| !file.kernels.is_empty())
    })
}

/// Gives a scenario file in a copy the name that the same revision has in another of the runs.
pub fn match_scenario_names(runs: &mut [Run]) {
    for place in 0..runs.len() {
        let number = runs[place].info.machine.host.strip_prefix(HOST_PREFIX);
        if number.is_none_or(|number| number.parse::<u32>().is_err()) {
            continue;
        }
        for (name, scenario) in runs[place].info.scenarios.clone() {
            let others = runs.iter().filter(|run| !run.info.scenarios.contains_key(&name));
            let other = others.flat_map(|run| &run.info.scenarios).find(|(other, its)| {
                [&name, other].iter().all(|name| name.starts_with(FILE_PREFIX))
                    && its.revision == scenario.revision
                    && !runs[place].info.scenarios.contains_key(*other)
            });
            let Some(other) = other.map(|(other, _)| other.clone()) else { continue };
            for Config { scenario, groups, .. } in configs_mut(&mut runs[place]) {
                let of_groups = groups.iter_mut().map(|group| &mut group.config.scenario);
                let renamed = of_groups.chain([scenario]).filter(|scenario| **scenario == name);
                renamed.for_each(|scenario| scenario.clone_from(&other));
            }
            runs[place].info.scenarios.remove(&name);
            runs[place].info.scenarios.insert(other, scenario);
        }
    }
}

fn scenario_files(info: &RunInfo) -> impl Iterator<Item = &ScenarioFile> {
    info.scenarios.values().flat_map(|scenario| &scenario.file)
}

/// Those of the plan and of the trials.
fn configs_mut(Run { info, trials, .. }: &mut Run) -> impl Iterator<Item = &mut Config> {
    let tuned = info.plan.purpose.config_mut();
    let planned = info.plan.groups.iter_mut().flat_map(|group| &mut group.series);
    planned.chain(tuned).chain(trials.iter_mut().map(|trial| &mut trial.ticket.config))
}

/// Every string is scrubbed unless it is known to be ours, so that a new field cannot leak.
fn all_text<T: Serialize + DeserializeOwned>(
    record: &T,
    scrub: &dyn Fn(&str) -> String,
) -> Result<T> {
    let mut value = serde_json::to_value(record)?;
    scrub_value(&mut value, &OWN_WORDS, scrub);
    serde_json::from_value(value).context("cannot take the names out of this run")
}

fn scrub_value(value: &mut Value, own_words: &[&str], scrub: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = scrub(text),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| scrub_value(item, own_words, scrub))
        }
        Value::Object(fields) => {
            let others = fields.iter_mut().filter(|(name, _)| !own_words.contains(&name.as_str()));
            others.for_each(|(_, field)| scrub_value(field, own_words, scrub));
        }
        _ => {}
    }
}
