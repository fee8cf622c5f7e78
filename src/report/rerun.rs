//! The command that runs one config again.

use super::plain;
use crate::model::units::duration_flag;
use crate::model::{Config, RunInfo, Settings};

/// One line for a shell.
pub fn rerun_command(info: &RunInfo, config: &Config) -> String {
    let mut flags: Vec<(&str, Option<String>)> = Vec::new();
    // A device's index counts within the whole list of drivers, so all of them are repeated.
    flags.extend(driver_flags(&info.command).map(|driver| ("driver", Some(driver.to_string()))));
    flags.extend(info.target(&config.target).map(|t| ("device", Some(t.index.to_string()))));
    flags.push(("scenario", Some(config.scenario.clone())));
    flags.push(("threads", Some(config.threads.to_string())));
    flags.extend(config.axes().into_iter().map(|(flag, value)| (flag, Some(value))));
    flags.extend(config.global_lock.then_some(("global-lock", None)));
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

fn driver_flags(command: &[String]) -> impl Iterator<Item = &str> {
    command.iter().enumerate().filter_map(|(index, word)| match word.as_str() {
        "--driver" => command.get(index + 1).map(String::as_str),
        word => word.strip_prefix("--driver="),
    })
}

fn settings_flags(settings: &Settings) -> Vec<(&'static str, Option<String>)> {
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
