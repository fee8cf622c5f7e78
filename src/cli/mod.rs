//! Flags to a plan, a file for each command.

mod anonymous;
mod axes;
mod axis_flags;
mod bisect;
mod check;
mod compare;
mod console;
mod devices;
mod diagnose;
mod execute;
mod expect;
mod explore;
mod file_axes;
mod gate;
mod help;
mod idle;
mod inputs;
mod job;
mod junit;
mod look;
mod manual;
#[cfg(all(test, target_os = "linux"))]
mod manual_tests;
mod parse;
mod replay;
mod report;
mod respell;
mod resume;
mod run;
mod scenario;
mod settings;
mod sweep;
mod trend;
mod tune;
mod variables;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::kinds::Exit;
use crate::model::{BadInput, WORKER_ARGUMENT};
use crate::{files, supervisor, worker};

const EXAMPLE: &str = "Example: clstress --threads 1..64:x2 --mem 1MiB,20MiB --queue private";

/// Stress OpenCL drivers from many host threads
///
/// With no command, clstress runs a sweep: each thread uploads a matrix, multiplies it, downloads
/// the result and checks it. Stressing a faulty GPU driver can freeze the machine: save your work
/// first.
#[derive(Parser)]
#[command(name = "clstress", version, args_conflicts_with_subcommands = true, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Args,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only one")]
enum Command {
    /// Measure a workload over thread counts and sizes (the default)
    Run(run::Args),
    /// List the OpenCL devices
    Devices(devices::Args),
    /// Run every built-in scenario, and list which pass
    Check(check::Args),
    /// Run your own OpenCL program, and see where it fails or spends its time
    Watch(watch::Args),
    /// Watch your own program, and save its calls to replay or shrink them
    Record(watch::RecordArgs),
    /// Find the fastest settings for the built-in workload, a scenario file or a job
    Tune(tune::Args),
    /// Run random legal programs, and shrink those that fail
    Explore(explore::Args),
    /// List the built-in scenarios, check a scenario file, or print one as C
    #[command(subcommand)]
    Scenario(scenario::Command),
    /// Print the failures of some runs as a file of known failures, for --expect
    Expect(expect::Args),
    /// Compare drivers, devices or machines, from one run or many
    Compare(compare::Args),
    /// Find where speeds or failures changed in a history of runs
    Trend(trend::Args),
    /// Explain a failure or, with --speed, poor scaling, and write a bug report
    Diagnose(diagnose::Args),
    /// Rebuild a run's tables, charts and page
    Report(report::Args),
    /// Continue a run after Ctrl-C, a kill or a reboot
    Resume(resume::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

/// Runs the command line and returns its exit status.
///
/// Workers are this same executable started again, so call it first thing in `main`.
pub fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|word| word == WORKER_ARGUMENT) {
        console::error(&format!("only clstress starts a worker: {}", worker::main()));
        return Exit::BadInput.into();
    }
    let matches = help::arranged(Cli::command()).try_get_matches();
    let command = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli.command.unwrap_or(Command::Run(cli.run)),
        Err(error) => {
            let words =
                Vec::from_iter(std::env::args_os().map(|it| it.to_string_lossy().into_owned()));
            return bisect::exit_code(explain(&error, &words), bisect::is_among(&words));
        }
    };
    let bisects = match &command {
        Command::Run(run::Args { bisect, .. }) | Command::Check(check::Args { bisect, .. }) => {
            bisect.bisect
        }
        _ => false,
    };
    let exit = dispatch(command).unwrap_or_else(|error| {
        if supervisor::is_interrupted() {
            return Exit::Interrupted;
        }
        console::error(&format!("{error:#}"));
        if error.is::<BadInput>() { Exit::BadInput } else { Exit::Trouble }
    });
    files::take_warnings().iter().for_each(|warning| console::warn(warning));
    bisect::exit_code(exit, bisects)
}

/// Prints the help that was asked for, or what is wrong with the command line.
fn explain(error: &clap::Error, words: &[String]) -> Exit {
    if !error.use_stderr() {
        let _ = error.print();
        return Exit::Success;
    }
    match respell::respelt(&Cli::command(), words) {
        // clap would take the value's second word for a subcommand.
        Some(right) => console::error(&format!("a value cannot have spaces; write {right}")),
        None => {
            let _ = error.print();
            console::note(EXAMPLE);
        }
    }
    Exit::BadInput
}

fn dispatch(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Run(args) => run::main(args),
        Command::Devices(args) => devices::main(&args),
        Command::Check(args) => check::main(args),
        Command::Watch(args) => watch::main(args),
        Command::Record(args) => watch::record(args),
        Command::Tune(args) => tune::main(&args),
        Command::Explore(args) => explore::main(&args),
        Command::Scenario(command) => scenario::main(&command),
        Command::Expect(args) => expect::main(&args),
        Command::Compare(args) => compare::main(&args),
        Command::Trend(args) => trend::main(&args),
        Command::Diagnose(args) => diagnose::main(&args),
        Command::Report(args) => report::main(&args),
        Command::Resume(args) => resume::main(&args),
        Command::Completions { shell } => manual::completions(shell, Cli::command()),
        Command::Man => manual::man(Cli::command()),
    }
}
