//! The file of known failures, in TOML.

use std::path::Path;

use serde::Deserialize;
use strum::VariantNames;
use toml::{Spanned, Value};

use crate::journal::toml_file::{self, Mistake};
use crate::model::{
    APPLICATION_PREFIX, BadInput, EXPLORE_PREFIX, FILE_PREFIX, FailureKind, Feature, JOB_PREFIX,
    KnownFailure, LEAK_PART, PLAIN_PART, RARE_PREFIX, REPLAY_PREFIX,
};
use crate::report::plain;

/// The version of the file that this build writes. A file that names none has the first.
const FORMAT: u64 = 1;

const HEADING: &str = "\
# Known failures, for `clstress check --expect FILE`.
#   kind    race (any of the next four, by luck), crash, hang, error, wrong, leak, sanitizer, exhausted or lost
#   flaky   true if it also passes at times, so that a pass is no sign of a fix
#   run     false keeps the scenario from running at all, for hangs and freezes
";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    #[serde(rename = "format")]
    _format: Option<u64>,
    #[serde(default)]
    failure: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table that begins with [[failure]]")]
struct Entry {
    scenario: Spanned<String>,
    target: Option<String>,
    kind: Spanned<String>,
    call: Option<String>,
    flaky: Option<bool>,
    run: Option<bool>,
    note: Option<String>,
}

pub fn text(entries: &[KnownFailure]) -> String {
    let mut text = format!("{HEADING}format = {FORMAT}\n");
    for entry in entries {
        let KnownFailure { scenario, target, kind, call, flaky, run, note } = entry;
        let words = |words: &Option<String>| words.as_deref().map(plain).map(Value::from);
        let keys = [
            ("scenario", Some(scenario.as_str().into())),
            ("target", target.as_deref().map(Value::from)),
            ("kind", Some(kind.to_string().into())),
            ("call", words(call)),
            ("flaky", Some((*flaky).into())),
            ("run", (!run).then_some(false.into())),
            ("note", words(note)),
        ];
        text += "\n[[failure]]\n";
        text.extend(
            keys.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?))),
        );
    }
    text
}

/// Reads a file. An entry must name one of `scenarios`, all the variants of one, or a user's file or job.
pub fn read(path: &Path, scenarios: &[&str]) -> Result<Vec<KnownFailure>, BadInput> {
    toml_file::read(path, |text| parse(text, scenarios))
}

fn parse(text: &str, scenarios: &[&str]) -> Result<Vec<KnownFailure>, Mistake> {
    toml_file::ensure_format(text, FORMAT)?;
    let Contents { failure, .. } = toml::from_str(text)?;
    failure.into_iter().map(|entry| entry.checked(scenarios)).collect()
}

impl Entry {
    fn checked(self, scenarios: &[&str]) -> Result<KnownFailure, Mistake> {
        let kind = self.kind.get_ref().trim().parse().map_err(|_| {
            let cause = format!("the kind must be one of {}", FailureKind::VARIANTS.join(", "));
            Mistake(Some(self.kind.span()), cause)
        })?;
        let trimmed = |text: Option<String>| {
            text.map(|text| text.trim().to_string()).filter(|text| !text.is_empty())
        };
        let entry = KnownFailure {
            scenario: self.scenario.get_ref().trim().into(),
            target: trimmed(self.target),
            kind,
            call: trimmed(self.call),
            flaky: self.flaky.unwrap_or(false),
            run: self.run.unwrap_or(true),
            note: trimmed(self.note),
        };
        // A slip in the name of one that must not run could freeze the machine.
        let name = entry.scenario.to_ascii_lowercase();
        if let Some(parts) = name.strip_prefix(EXPLORE_PREFIX) {
            let is_known = |part: &&str| {
                [LEAK_PART, PLAIN_PART].contains(part)
                    || part.starts_with(RARE_PREFIX)
                    || part.parse::<Feature>().is_ok()
            };
            let Some(part) = parts.split('+').map(str::trim).find(|part| !is_known(part)) else {
                return Ok(entry);
            };
            let cause = format!("`{part}` is not a feature; `clstress explore --help` lists them");
            return Err(Mistake(Some(self.scenario.span()), cause));
        }
        // A command may have been given the user's scenario or job, or not.
        let is_users = [FILE_PREFIX, JOB_PREFIX, APPLICATION_PREFIX, REPLAY_PREFIX]
            .iter()
            .any(|prefix| name.starts_with(prefix));
        if is_users || scenarios.iter().any(|s| entry.names_scenario(s)) {
            return Ok(entry);
        }
        let nearest = scenarios.iter().min_by_key(|known| strsim::levenshtein(known, &name));
        let hint = nearest.map(|known| format!("; the nearest is {known}")).unwrap_or_default();
        let cause = format!(
            "no scenario has this name{hint}. Your own is {FILE_PREFIX}STEM or {JOB_PREFIX}STEM"
        );
        Err(Mistake(Some(self.scenario.span()), cause))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use strum::VariantArray;

    use super::*;
    use crate::model::made_up::seeded;

    const BUILTIN: [&str; 2] = ["cycle", "events:gate"];

    /// As the first version wrote it. It must stay readable.
    const FIRST: &str = "format = 1\n\n[[failure]]\nscenario = \"events:gate\"\ntarget = \"pocl\"\n\
                         kind = \"race\"\nflaky = true\n";

    fn read_bytes(bytes: impl AsRef<[u8]>) -> Result<Vec<KnownFailure>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path(), &BUILTIN).map_err(|error| error.0)
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let race = KnownFailure::new("events:gate", FailureKind::Race);
        let expected = Ok(vec![KnownFailure { target: Some("pocl".into()), flaky: true, ..race }]);
        let utf_16 = format!("\u{feff}{FIRST}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let texts = [
            FIRST.into(),
            FIRST.replace('\n', "\r\n"),
            FIRST.replace('\n', "\r"),
            FIRST.replace("race", " Race"),
            FIRST.replace("format = 1", "\u{feff}"),
        ];
        for bytes in texts.map(String::into_bytes).into_iter().chain([utf_16]) {
            assert_eq!(read_bytes(bytes), expected);
        }
    }

    #[test]
    fn a_mistake_gets_its_line_and_cause() {
        for (right, wrong, message) in [
            ("= 1", "= 2\nnovelty = 1", "line 1: this clstress reads up to format 1"),
            ("[[failure]]", "[[failures]]", "line 3: unknown field `failures`"),
            ("gate", "gaet", "line 4: no scenario has this name; the nearest is events:gate"),
            ("\"pocl\"", "pocl", "line 5: string values must be quoted"),
            ("race", "segfault", "line 6: the kind must be one of race, crash,"),
            ("kind = \"race\"", "", "line 3: missing field `kind`"),
            ("flaky", "flakey", "line 7: unknown field `flakey`"),
            ("true", "\"yes\"", "line 7: invalid type: string \"yes\", expected a boolean"),
        ] {
            let error = read_bytes(FIRST.replace(right, wrong)).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_is_written_reads_back(
            target in prop::option::of("x[\\PC\n\r\"'\\\\]{0,9}x"),
            note in "x[ -~é]{0,30}x",
            kind in prop::sample::select(<FailureKind as VariantArray>::VARIANTS),
            (flaky, run) in any::<(bool, bool)>(),
        ) {
            let (call, note) = (Some("clFinish".into()), Some(note));
            let entry = KnownFailure { scenario: "events".into(), target, kind, call, flaky, run, note };
            let entries = vec![KnownFailure { scenario: "file:mine".into(), ..entry.clone() }, entry];
            prop_assert_eq!(read_bytes(text(&entries)), Ok(entries));
        }
    }
}
