//! The command that runs one config again.

use super::plain;
use crate::model::units::duration_flag;
use crate::model::{Config, Driver, FILE_PREFIX, RunInfo, Settings, Target};
use crate::record::scenario_file;

/// One line for a shell.
pub fn rerun_command(info: &RunInfo, config: &Config) -> String {
    let mut flags = info.target(&config.target).map_or(Vec::new(), |t| target_flags(info, t));
    flags.push(match config.scenario.strip_prefix(FILE_PREFIX) {
        Some(stem) => {
            let given = values_of("--scenario-file", &info.command)
                .find(|path| scenario_file::stem(path.as_ref()) == stem);
            (
                "scenario-file",
                Some(given.map_or(format!("{stem}.{}", scenario_file::EXTENSION), str::to_string)),
            )
        }
        None => ("scenario", Some(config.scenario.clone())),
    });
    flags.push(("threads", Some(config.threads.to_string())));
    let axes = config.axes().into_iter();
    flags.extend(axes.map(|(flag, value)| (flag, Some(value).filter(|value| !value.is_empty()))));
    let defaults = settings_flags(&Settings::default());
    flags.extend(settings_flags(&info.plan.settings).into_iter().filter(|f| !defaults.contains(f)));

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

/// The run's variables, as a shell would set them.
pub fn environment(info: &RunInfo) -> String {
    let variables = info.environment.iter().map(|(name, value)| format!("{name}={}", quote(value)));
    variables.collect::<Vec<_>>().join(" ")
}

type Flag = (&'static str, Option<String>);

fn target_flags(info: &RunInfo, target: &Target) -> Vec<Flag> {
    let drivers = || values_of("--driver", &info.command);
    match &target.isolated {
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
    }
}

fn values_of<'a>(flag: &'a str, command: &'a [String]) -> impl Iterator<Item = &'a str> {
    command.iter().enumerate().filter_map(move |(index, word)| match word.strip_prefix(flag)? {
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
