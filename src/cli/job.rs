//! A job's file: a TOML table for each group, whose keys are the flags' names.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use clap::CommandFactory;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Cli, axis_flags, parse, scenario};
use crate::journal::scenario_file;
use crate::journal::toml_file::{self, Mistake};
use crate::model::limits::MAX_GROUPS;
use crate::model::{Axis, BadInput, DEFAULT_SCENARIO, JobFile, ScenarioInfo, Value, Values};
use crate::plan::{Axes, Choice, GroupAxes, Job};
use crate::report::plain;
use crate::scenarios::{Scenario, Shape};

/// The newest version of the file that this build reads.
const FORMAT: u64 = 1;
const MAX_NAME_CHARS: usize = 32;
/// A group's keys besides the axes.
const OTHER_KEYS: [&str; 4] = ["scenario", "scenario-file", "rate", "device"];
const EXAMPLE: &str = "a job has a table for each group, such as [group.ui]";

/// The keys of a group, which are flags without a job.
pub fn keys() -> impl Iterator<Item = &'static str> {
    Axis::in_reading_order().map(Axis::flag).chain(OTHER_KEYS)
}

/// Reads the job and its scenario files. No driver is loaded.
pub fn load(path: &Path) -> Result<Job, BadInput> {
    toml_file::read(path, |text| {
        toml_file::ensure_format(text, FORMAT)?;
        let file =
            JobFile { stem: scenario_file::stem(path), text: text.into(), ..JobFile::default() };
        let mut reader =
            Reader { path, job: Job { file, groups: Vec::new() }, loaded: HashMap::new() };
        for entry in entries(DeTable::parse(text)?.get_ref()) {
            match entry.key {
                "format" => {}
                "group" => entries(entry.table()?).iter().try_for_each(|one| reader.group(one))?,
                key if keys().any(|known| known == key) => {
                    return Err(entry.mistake(format!("{key} belongs to a group; {EXAMPLE}")));
                }
                _ => return Err(entry.unknown(["group", "format"].into_iter())),
            }
        }
        if reader.job.groups.is_empty() {
            return Err(Mistake(None, format!("the job has no group; {EXAMPLE}")));
        }
        Ok(reader.job)
    })
}

struct Entry<'a> {
    key: &'a str,
    place: Range<usize>,
    value: &'a DeValue<'a>,
}

/// In the order of the file.
fn entries<'a>(table: &'a DeTable<'a>) -> Vec<Entry<'a>> {
    let mut all = Vec::from_iter(table.iter().map(|(key, value)| Entry {
        key: key.get_ref(),
        place: key.span(),
        value: value.get_ref(),
    }));
    all.sort_by_key(|entry| entry.place.start);
    all
}

impl<'a> Entry<'a> {
    fn mistake(&self, cause: impl Into<String>) -> Mistake {
        Mistake(Some(self.place.clone()), cause.into())
    }

    fn bad_value(&self, why: &str) -> Mistake {
        self.mistake(format!("{}: {why}", self.key))
    }

    fn unknown<'k>(&self, known: impl Iterator<Item = &'k str>) -> Mistake {
        let key = self.key.to_lowercase();
        let is_flag = Cli::command().get_arguments().any(|flag| flag.get_long() == Some(&key));
        if is_flag && !keys().any(|own| own == key) {
            return self
                .mistake(format!("{key} is not a key of a job; give --{key} on the command line"));
        }
        let known: Vec<_> = known.collect();
        // This measure favours a common start, as in "memory" and "mem".
        let nearness = |known: &str| strsim::jaro_winkler(&key, known);
        let nearest = known.iter().max_by(|a, b| nearness(a).total_cmp(&nearness(b)));
        let (key, nearest, all) = (plain(self.key), nearest.unwrap_or(&""), known.join(", "));
        self.mistake(format!("there is no key {key}; the nearest is {nearest}. The keys: {all}"))
    }

    fn table(&self) -> Result<&'a DeTable<'a>, Mistake> {
        self.value.as_table().ok_or_else(|| self.mistake(format!("this is not a table; {EXAMPLE}")))
    }

    /// The value as the command line would spell it. An array is like a repeated flag.
    fn texts(&self) -> Result<Vec<String>, Mistake> {
        let text = |value: &DeValue| match value {
            DeValue::String(text) => Some(text.to_string()),
            DeValue::Integer(number) => Some(number.to_string()),
            DeValue::Float(number) => Some(number.to_string()),
            DeValue::Boolean(on) => Some(on.to_string()),
            _ => None,
        };
        let texts = match self.value {
            DeValue::Array(all) if all.is_empty() => None,
            DeValue::Array(all) => all.iter().map(Spanned::get_ref).map(text).collect(),
            one => text(one).map(|text| vec![text]),
        };
        let cause = format!("{} takes what --{0} takes, in quotes", self.key);
        texts.ok_or_else(|| self.mistake(cause))
    }

    /// All that `parse` finds in the value.
    fn values<T>(
        &self,
        mut parse: impl FnMut(&str) -> Result<Vec<T>, String>,
    ) -> Result<Vec<T>, Mistake> {
        parse::joined(self.texts()?.iter().map(|text| parse(text)))
            .map_err(|why| self.bad_value(&why))
    }
}

struct Reader<'a> {
    path: &'a Path,
    job: Job,
    /// The scenario files so far, by their names in a run.
    loaded: HashMap<String, ScenarioInfo>,
}

impl Reader<'_> {
    fn group(&mut self, table: &Entry) -> Result<(), Mistake> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_".contains(c);
        let (name, entries) = (table.key, entries(table.table()?));
        if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) || !name.chars().all(is_plain) {
            let rule =
                format!("a group's name has up to {MAX_NAME_CHARS} letters, digits, - and _");
            return Err(table.mistake(rule));
        } else if self.job.groups.len() == MAX_GROUPS {
            return Err(table.mistake(format!("a job has at most {MAX_GROUPS} groups")));
        }
        let values = Axis::ALL.iter().map(|&axis| (axis, vec![usual(axis)])).collect();
        let mut group = GroupAxes {
            name: name.into(),
            axes: Axes { scenarios: Vec::new(), values },
            given: HashSet::new(),
            rates: Vec::new(),
            devices: Vec::new(),
        };
        let mut given = HashMap::new();
        for entry in &entries {
            match (entry.key, Axis::ALL.iter().find(|axis| axis.flag() == entry.key)) {
                (_, Some(&axis)) => {
                    let values = entry.values(|text| axis_flags::choices(axis, text))?;
                    group.axes.values.insert(axis, values);
                    given.insert(axis, entry);
                }
                ("scenario", _) => {
                    entry
                        .values(built_in)?
                        .into_iter()
                        .for_each(|one| group.axes.add_scenario(&one.in_job()));
                }
                ("scenario-file", _) => {
                    for name in entry.texts()? {
                        let file = self.file(&name).map_err(|why| entry.bad_value(&why))?;
                        group.axes.add_scenario(&file.in_job());
                    }
                }
                ("rate", _) => group.rates = entry.values(parse::rates)?,
                ("device", _) => group.devices = entry.values(devices)?,
                _ => return Err(entry.unknown(keys())),
            }
        }
        if group.axes.scenarios.is_empty() {
            group.axes.add_scenario(built_in(DEFAULT_SCENARIO).expect("it is built in")[0]);
        }
        for axis in Axis::in_reading_order() {
            let Some(entry) = given.get(&axis) else { continue };
            idle(axis, &group.axes).map_or(Ok(()), |why| Err(entry.mistake(why)))?;
        }
        let stand_in = &[Default::default()];
        group.axes.groups(stand_in).map_err(|BadInput(why)| table.mistake(why))?;
        group.given = given.into_keys().collect();
        self.job.groups.push(group);
        Ok(())
    }

    /// Loads a scenario file, and keeps it and its kernels for the run's copy.
    fn file(&mut self, name: &str) -> Result<Scenario, String> {
        if !crate::files::is_inside(name) {
            return Err(format!("{name} must lie beside the job, or in a folder below it"));
        }
        let new = scenario::load(&self.path.with_file_name(name)).map_err(|BadInput(why)| why)?;
        if *self.loaded.entry(new.name.clone()).or_insert(new.info.clone()) != new.info {
            return Err(format!("two files would both be {}; rename one", new.name));
        }
        let (files, file) = (&mut self.job.file.files, new.info.file.clone().unwrap_or_default());
        files.insert(name.into(), file.text);
        for (kernel, text) in file.kernels {
            files.insert(Path::new(name).with_file_name(kernel).to_string_lossy().into(), text);
        }
        Ok(new)
    }
}

/// What a group has that does not name the axis: the first value of the flag's default.
fn usual(axis: Axis) -> Option<Value> {
    let declaration = axis.declaration();
    let text =
        if let Values::Switch = declaration.values { "false" } else { declaration.default? };
    axis_flags::choices(axis, text).expect("a default is valid")[0]
}

fn built_in(text: &str) -> Result<Vec<&'static Scenario>, String> {
    let named = parse::joined(text.split(',').map(scenario::named))?;
    match named.iter().find(|scenario| scenario.shape == Shape::OncePerProcess) {
        Some(once) => Err(format!("{} runs once in each process, and has no window", once.name)),
        None => Ok(named),
    }
}

fn devices(text: &str) -> Result<Vec<Choice>, String> {
    let choice = |text: &str| (!text.trim().is_empty()).then(|| Choice::new(text));
    text.split(',').map(choice).collect::<Option<_>>().ok_or("a value is missing".into())
}

/// Why the group's scenarios cannot take these values of the axis, if they cannot.
fn idle(axis: Axis, Axes { scenarios, values }: &Axes) -> Option<String> {
    if axis == Axis::Context {
        let apart = scenarios.iter().find(|scenario| !scenario.can_share_process)?;
        let why = format!("{} needs a process to itself, so its context is process", apart.name);
        return (values[&axis] != [Some(Value::Word("process"))]).then_some(why);
    }
    let is_idle = values[&axis] != [usual(axis)] && !scenarios.iter().any(|one| one.has(axis));
    is_idle.then(|| format!("{} does not take {}", scenarios[0].name, axis.flag()))
}
