//! New names for whatever the user named after a user or a host. Different names stay different.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::scenario_files;
use crate::model::limits::MAX_AXIS_NAME;
use crate::model::{
    APPLICATION_PREFIX, Config, FILE_PREFIX, FileAxis, JOB_PREFIX, REPLAY_PREFIX, Run,
};
use crate::program::grammar::Verb;
use crate::program::syntax::Word;
use crate::program::{self, syntax};
use crate::report::privacy::{Privacy, replace_word};

pub struct Names {
    privacy: Privacy,
    /// Those that change.
    renamed: BTreeMap<String, String>,
    /// The names that scenario files bring in, as opposed to the language's own words.
    identifiers: BTreeSet<String>,
}

impl Names {
    pub fn new(privacy: &Privacy, runs: &[Run]) -> Self {
        let (mut all, mut identifiers) = (BTreeSet::new(), BTreeSet::new());
        for Run { info, trials, .. } in runs {
            let planned = info.plan.groups.iter().flat_map(|group| &group.series);
            let configs = planned.chain(trials.iter().map(|trial| &trial.ticket.config));
            for Config { scenario, groups, .. } in configs.flat_map(Config::and_groups) {
                all.extend(stem(scenario).map(|(_, stem)| stem.to_string()));
                all.extend(groups.iter().map(|group| group.name.clone()));
            }
            let drivers = info.targets.iter().flat_map(|target| &target.isolated);
            all.extend(drivers.map(|driver| driver.label.clone()));
            all.extend(info.targets.iter().map(|target| target.label.clone()));
            all.extend(info.job.iter().flat_map(|job| job.files.keys().cloned()));
            for file in scenario_files(info) {
                let statements = program::parse(&file.text).unwrap_or_default();
                for statement in syntax::flatten(&statements) {
                    identifiers.extend(statement.defined_name());
                    identifiers.extend(statement.declared_axis().map(|(axis, _)| axis.to_string()));
                    for word in &statement.words {
                        match (statement.verb, word) {
                            (Verb::Stage | Verb::Stages, Word::Name(stage)) => {
                                identifiers.insert(stage.clone());
                            }
                            (Verb::Program | Verb::Kernel, Word::Text(name)) => {
                                all.insert(name.clone());
                            }
                            _ => {}
                        }
                    }
                }
            }
        }
        all.extend(identifiers.iter().cloned());
        let mut taken: HashSet<_> = all.iter().map(|name| name.to_lowercase()).collect();
        let renamed = all.into_iter().filter_map(|name| {
            let new = privacy.scrub_name(&name);
            let numbered = (2..).map(|number| format!("{new}-{number}"));
            let mut choices = [new.clone()].into_iter().chain(numbered);
            let is_private = !new.eq_ignore_ascii_case(&name);
            is_private.then(|| Some((name, choices.find(|it| taken.insert(it.to_lowercase()))?)))?
        });
        Self { privacy: privacy.clone(), renamed: renamed.collect(), identifiers }
    }

    pub fn rename(&self, name: &str) -> String {
        self.renamed.get(name).cloned().unwrap_or_else(|| self.privacy.scrub_name(name))
    }

    /// A built-in scenario keeps its name.
    pub fn scenario(&self, name: &str) -> String {
        let renamed = |(prefix, stem)| format!("{prefix}{}", self.rename(stem).to_lowercase());
        stem(name).map_or(name.into(), renamed)
    }

    /// A word of a scenario file.
    pub fn identifier(&self, word: &str) -> String {
        if self.identifiers.contains(word) { self.rename(word).to_lowercase() } else { word.into() }
    }

    pub fn axis(&self, axis: FileAxis) -> FileAxis {
        let name = self.identifier(axis.name()).replace('-', "_");
        // The end tells names apart that are alike otherwise.
        let short =
            || format!("a{}", &name[name.len().saturating_sub(MAX_AXIS_NAME - 1)..]).parse();
        name.parse().or_else(|_| short()).expect("it has only the characters of an axis's name")
    }

    /// `STAGE` or `STAGE/PART`.
    pub fn stage(&self, name: &str) -> String {
        let (stage, part) = name.split_at(name.find('/').unwrap_or(name.len()));
        self.identifier(stage) + part
    }

    pub fn in_prose(&self, text: &str) -> String {
        // Backwards, a name comes before those that it begins with.
        let renamed = self.renamed.iter().rev();
        let text =
            renamed.fold(text.into(), |text: String, (old, new)| replace_word(&text, old, new));
        self.privacy.scrub_any_case(&text)
    }
}

/// The prefix and the stem, of a scenario that is named after a file.
fn stem(scenario: &str) -> Option<(&str, &str)> {
    let split = |prefix| Some((prefix, scenario.strip_prefix(prefix)?));
    [FILE_PREFIX, JOB_PREFIX, APPLICATION_PREFIX, REPLAY_PREFIX].into_iter().find_map(split)
}
