//! What `clstress --help` prints, and which flags a command's short help leaves out.

use clap::Command;

/// The commands, by what people come to do.
const GROUPS: [(&str, &[&str]); 5] = [
    ("Measure and compare drivers", &["run", "compare", "trend", "tune"]),
    ("Examine your own application", &["watch", "record"]),
    ("Find a driver's faults", &["check", "explore", "expect", "scenario"]),
    ("Work on a saved run", &["diagnose", "report", "resume"]),
    ("Set up", &["devices", "completions", "man"]),
];

const INTRODUCTION: &str = "\
Stress an OpenCL driver from many host threads. Each thread uploads a matrix, multiplies it,
downloads the result and checks it. You get speeds, charts and the first configuration that fails.
Stressing a faulty GPU driver can freeze the machine: save your work first.

Usage: clstress [FLAGS]          the same as clstress run
       clstress COMMAND [FLAGS]
";

pub const EXAMPLES: &str = "
Examples:
  clstress --threads 1..8:x2 --mem 20MiB --out sweep    sweep 1, 2, 4 and 8 threads
  clstress diagnose sweep --speed                       find what limits that sweep's speed
  clstress watch --out app -- ./your-program            run your own program
  clstress diagnose app                                 find whose fault its failure is
  clstress check --driver mine=build/mine.icd           test one driver for known kinds of fault

`clstress COMMAND -h` lists a command's usual flags, and `clstress COMMAND --help` all of them.
`clstress scenario list` lists the built-in workloads, and `clstress --version` gives the version.
";

/// These take every axis, which is more than a screen of flags.
const SWEEPING: [&str; 3] = ["run", "check", "tune"];
const USUAL_FLAGS: [&str; 19] = [
    "threads",
    "mem",
    "queue",
    "scenario",
    "scenario-file",
    "replay",
    "device",
    "driver",
    "duration",
    "repeat",
    "job",
    "expect",
    "budget",
    "max-p99",
    "out",
    "dry-run",
    "json",
    "junit",
    "fail-on-regression",
];

fn overview(command: &Command) -> String {
    let mut text = INTRODUCTION.to_string();
    for (job, names) in GROUPS {
        text += &format!("\n{job}:\n");
        for listed in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let about = listed.get_about().unwrap_or_default();
            text += &format!("  {:13}{about}\n", listed.get_name());
        }
    }
    text + EXAMPLES
}

fn with_short_help(command: Command) -> Command {
    let hint = format!("`clstress {} --help` lists all flags.", command.get_name());
    command.after_help(hint).after_long_help("").mut_args(|flag| {
        let is_rare = flag.get_long().is_some_and(|name| !USUAL_FLAGS.contains(&name));
        flag.hide_short_help(is_rare)
    })
}

pub fn arranged(command: Command) -> Command {
    let overview = overview(&command);
    let shorten = |command: Command, name| command.mut_subcommand(name, with_short_help);
    SWEEPING.into_iter().fold(command, shorten).override_help(overview)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn the_overview_has_each_command_once_and_fits_a_screen() {
        let command = Cli::command();
        let mut listed = GROUPS.map(|(_, names)| names).concat();
        let mut all = Vec::from_iter(command.get_subcommands().map(Command::get_name));
        listed.sort();
        all.sort();
        assert_eq!(listed, all);
        let text = overview(&command);
        assert!(text.lines().count() <= 48 && text.lines().all(|line| line.len() <= 100), "{text}");
    }

    #[test]
    fn the_usual_flags_exist() {
        let command = Cli::command();
        let flags = command.get_subcommands().flat_map(Command::get_arguments);
        let names = Vec::from_iter(flags.filter_map(clap::Arg::get_long));
        assert!(USUAL_FLAGS.iter().all(|name| names.contains(name)));
    }
}
