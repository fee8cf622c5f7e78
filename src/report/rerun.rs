//! The command that runs one config again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::plain;
use crate::journal::scenario_file;
use crate::model::units::duration_flag;
use crate::model::{
    AUTO, Application, Axis, Config, DEFAULT_SCENARIO, Driver, FILE_PREFIX, JobGroup, RunInfo,
    Settings, Target,
};
use crate::scenarios;

/// One line for a shell. For a job it runs every mix.
pub fn rerun_command(info: &RunInfo, config: &Config) -> String {
    if let Some(application) = info.application().filter(|_| config.is_application()) {
        return watch_command(info, config, application);
    }
    let Some(job) = &info.job else { return command(info, config, &info.plan.settings) };
    let given = |flag| values_of(flag, &info.command).map(|value| Some(value.to_string()));
    let mut flags = Vec::from_iter(given("--driver").map(|value| ("driver", value)));
    flags.extend(given("--device").map(|value| ("device", value)));
    flags.extend(given("--set").map(|value| ("set", value)));
    flags.extend(variable_flags(info));
    flags.push(("job", given("--job").next().unwrap_or(Some(format!("{}.toml", job.stem)))));
    line(flags, &info.plan.settings)
}

/// The same without the flags that repeat a default, or what the device would be given anyway.
pub fn short_command(info: &RunInfo, config: &Config) -> String {
    if info.job.is_some() || info.application().is_some() {
        return rerun_command(info, config);
    }
    let fitted = scenarios::find(&config.scenario).zip(info.target(&config.target));
    let goes_without_saying = |axis: Axis, value: &String| match axis.declaration().default {
        None | Some(AUTO) => fitted.is_some_and(|(scenario, target)| {
            let mut open = config.clone();
            open.set(axis, None);
            scenario.fit(&open, &target.device) == *config
        }),
        Some(default) => default == value,
    };
    let mut flags = config_flags(info, config);
    flags.retain(|(flag, value)| match (Axis::of_series().find(|it| it.flag() == *flag), value) {
        (Some(axis), Some(value)) => !goes_without_saying(axis, value),
        _ => (*flag, value.as_deref()) != ("scenario", Some(DEFAULT_SCENARIO)),
    });
    line(flags, &info.plan.settings)
}

fn watch_command(info: &RunInfo, config: &Config, application: &Application) -> String {
    let mut flags = info.target(&config.target).map_or(Vec::new(), |t| target_flags(info, t));
    flags.extend((config.threads > 1).then(|| ("copies", Some(config.threads.to_string()))));
    flags.extend(config.axes().into_iter().map(|(flag, value)| (flag, Some(value))));
    let records = info.plan.settings.recording_bytes.is_some();
    let command = if records { "clstress record" } else { "clstress watch" };
    let own = line(flags, &info.plan.settings).replacen("clstress", command, 1);
    match Vec::from_iter(application.command.iter().map(|word| quote(word))).join(" ") {
        // An anonymous copy.
        program if program.is_empty() => format!("{own} -- APP"),
        program => format!("{own} -- {program}"),
    }
}

/// A group's config outside its job, where only the cycle has a context.
pub fn config_of_group(JobGroup { config, .. }: &JobGroup) -> Config {
    let takes_context = config.scenario == DEFAULT_SCENARIO;
    Config { context: config.context.filter(|_| takes_context), ..config.clone() }
}

/// Runs one group of a job by itself.
pub fn group_command(info: &RunInfo, group: &JobGroup) -> String {
    let settings = Settings { rate: group.rate.map(f64::from), ..info.plan.settings };
    command(info, &config_of_group(group), &settings)
}

/// Runs a scenario file on one of the run's targets.
pub fn file_command(info: &RunInfo, config: &Config, file: &Path, settings: &Settings) -> String {
    let mut flags = info.target(&config.target).map_or(Vec::new(), |t| target_flags(info, t));
    flags.push(("scenario-file", Some(file.display().to_string())));
    flags.push(("threads", Some(config.threads.to_string())));
    flags.extend(config.axes().into_iter().map(|(flag, value)| (flag, Some(value))));
    line(flags, settings)
}

fn command(info: &RunInfo, config: &Config, settings: &Settings) -> String {
    line(config_flags(info, config), settings)
}

fn config_flags(info: &RunInfo, config: &Config) -> Vec<Flag> {
    let mut flags = info.target(&config.target).map_or(Vec::new(), |t| target_flags(info, t));
    flags.push(match config.scenario.strip_prefix(FILE_PREFIX) {
        Some(stem) => ("scenario-file", Some(path_of_file(info, stem))),
        None if config.is_replay() => {
            ("replay", Some(values_of("--replay", &info.command).next().unwrap_or("RUN").into()))
        }
        None => ("scenario", Some(config.scenario.clone())),
    });
    flags.push(("threads", Some(config.threads.to_string())));
    let axes = config.axes().into_iter();
    flags.extend(axes.map(|(flag, value)| (flag, Some(value).filter(|value| !value.is_empty()))));
    flags
}

/// As the command or its job gave it.
fn path_of_file(info: &RunInfo, stem: &str) -> String {
    let job = Path::new(values_of("--job", &info.command).next().unwrap_or_default());
    let in_job = info.job.iter().flat_map(|job| job.files.keys());
    let is_kernel = |name: &&String| name.ends_with(".cl");
    let in_job = in_job.filter(|name| !is_kernel(name)).map(|name| job.with_file_name(name));
    let mut given = values_of("--scenario-file", &info.command).map(PathBuf::from).chain(in_job);
    let path = given.find(|path| scenario_file::stem(path) == stem);
    path.map_or(format!("{stem}.{}", scenario_file::EXTENSION), |path| path.display().to_string())
}

fn line(mut flags: Vec<Flag>, settings: &Settings) -> String {
    let defaults = settings_flags(&Settings::default());
    flags.extend(settings_flags(settings).into_iter().filter(|flag| !defaults.contains(flag)));
    let mut line = String::from("clstress");
    for (flag, value) in flags {
        line += &format!(" --{flag}");
        if let Some(value) = value {
            line.push(if value.starts_with('-') { '=' } else { ' ' });
            line += &quote(&value);
        }
    }
    line
}

/// The variables that the run's command was given, as a shell would set them.
pub fn environment(info: &RunInfo) -> String {
    assignments(&info.environment)
}

pub fn assignments(variables: &BTreeMap<String, String>) -> String {
    let variables = variables.iter().map(|(name, value)| format!("{name}={}", quote(value)));
    variables.collect::<Vec<_>>().join(" ")
}

type Flag = (&'static str, Option<String>);

fn target_flags(info: &RunInfo, target: &Target) -> Vec<Flag> {
    let drivers = || values_of("--driver", &info.command);
    let flags = match &target.isolated {
        // The driver's default device, which it has by itself too.
        Some(Driver { label, icd })
            if drivers().count() > 1 && values_of("--device", &info.command).count() == 0 =>
        {
            vec![("driver", Some(format!("{label}={icd}")))]
        }
        // An index counts within the whole list of drivers, so all of them are repeated.
        _ => (drivers().map(|driver| ("driver", Some(driver.to_string()))))
            .chain([("device", Some(target.index.to_string()))])
            .collect(),
    };
    flags.into_iter().chain(variable_flags(info)).collect()
}

fn variable_flags(info: &RunInfo) -> impl Iterator<Item = Flag> {
    info.env.iter().map(|(name, value)| ("env", Some(format!("{name}={value}"))))
}

fn values_of<'a>(flag: &'a str, command: &'a [String]) -> impl Iterator<Item = &'a str> {
    // What follows two dashes is a watched program's own.
    let own = command.iter().take_while(|word| *word != "--");
    own.enumerate().filter_map(move |(index, word)| match word.strip_prefix(flag)? {
        "" => command.get(index + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    })
}

fn settings_flags(settings: &Settings) -> Vec<Flag> {
    let mut flags = match settings.cycles {
        Some(cycles) => vec![("cycles", Some(cycles.to_string()))],
        None => vec![
            ("duration", Some(duration_flag(settings.duration))),
            ("min-cycles", Some(settings.min_cycles.to_string())),
        ],
    };
    flags.push(("timeout", Some(duration_flag(settings.timeout))));
    flags.push(("build-timeout", Some(duration_flag(settings.build_timeout))));
    flags.extend(settings.overcommit.then_some(("overcommit", None)));
    flags.push(("seed", Some(settings.seed.to_string())));
    flags.push(("verify", Some(settings.verify.to_string())));
    flags.extend(settings.profile.then_some(("profile", None)));
    flags.extend(settings.trace.then_some(("trace", None)));
    flags.extend(settings.rate.map(|rate| ("rate", Some(rate.to_string()))));
    flags
}

/// One word for a shell.
pub fn quote(word: &str) -> String {
    let word = &plain(word);
    let bare = |c: char| c.is_ascii_alphanumeric() || "=:,./_-+@".contains(c);
    if !word.is_empty() && word.chars().all(bare) {
        word.to_string()
    } else if cfg!(windows) {
        format!("\"{}\"", word.replace('"', "\"\""))
    } else {
        shlex::try_quote(word).unwrap_or_default().into_owned()
    }
}
