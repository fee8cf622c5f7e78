//! `clstress scenario`, and finding a scenario by its name or its file. No driver is loaded.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};

use super::axis_flags::{self, AxisFlags};
use super::file_axes::{self, SetArgs};
use super::{Exit, console, parse};
use crate::journal::scenario_file;
use crate::model::units::{self, count};
use crate::model::{
    Axis, BadInput, Device, FILE_PREFIX, FileAxis, Platform, Settings, Target, Value,
};
use crate::plan::Axes;
use crate::program::syntax::Parameter;
use crate::program::{Setting, c};
use crate::report::plain;
use crate::scenarios::{self, Scenario};

#[derive(clap::Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only one")]
pub enum Command {
    /// List the built-in scenarios
    List,
    /// Print a built-in scenario's file, to copy and change
    Show {
        /// NAME or NAME:VARIANT
        name: String,
    },
    /// Check that scenario files are well formed and legal
    Lint {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Print a scenario as a standalone C program
    C(CArgs),
}

#[derive(clap::Args)]
#[command(mut_arg("threads", |flag| flag.default_value("4")))]
#[command(mut_arg("mem", |flag| flag.default_value("16KiB")))]
#[command(mut_arg("queue", |flag| flag.default_value("private")))]
pub struct CArgs {
    /// A scenario file, or the name of a built-in scenario
    #[arg(value_name = "FILE|NAME")]
    scenario: PathBuf,

    /// How long the threads go on
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = parse::duration)]
    duration: Duration,

    /// Exactly this many cycles per thread instead
    #[arg(long, value_name = "N", conflicts_with = "duration", value_parser = clap::value_parser!(u64).range(1..1 << 31))]
    cycles: Option<u64>,

    #[command(flatten, next_help_heading = "Axes (one value each)")]
    axes: AxisFlags,

    #[command(flatten)]
    set: SetArgs,
}

pub fn main(command: &Command) -> Result<Exit> {
    match command {
        Command::List => console::print(&list())?,
        Command::Show { name } => match built_in(name)?.program() {
            Some(program) => console::print(&program.file.text)?,
            None => bail!(BadInput(format!("{name} is written in Rust, and has no file"))),
        },
        Command::Lint { files } => return lint(files),
        Command::C(args) => console::print(&in_c(args)?)?,
    }
    Ok(Exit::Success)
}

/// A line for each, with what every thread does.
fn list() -> String {
    let width = scenarios::all().map(|scenario| scenario.name.len()).max().unwrap_or_default();
    scenarios::all()
        .map(|scenario| format!("{:width$}  {}\n", scenario.name, scenario.info.about))
        .collect()
}

fn family(scenario: &Scenario) -> &str {
    scenario.name.split(':').next().unwrap_or_default()
}

/// The built-in scenarios that `NAME`, `NAME:VARIANT` or `all` stands for: at least one.
pub fn named(text: &str) -> Result<Vec<&'static Scenario>, String> {
    let with = |name: &str| -> Vec<_> {
        scenarios::all()
            .filter(|scenario| [&scenario.name, family(scenario), "all"].contains(&name))
            .collect()
    };
    let name = text.trim().to_lowercase();
    let found = with(&name);
    if !found.is_empty() {
        return Ok(found);
    }
    let mut known: Vec<&str> = with(name.split(':').next().unwrap_or_default())
        .iter()
        .map(|one| one.name.as_str())
        .collect();
    if known.is_empty() {
        known = scenarios::all().map(family).collect();
        known.dedup();
    }
    let as_file = if name.ends_with(".scn") || name.starts_with(FILE_PREFIX) {
        "; --scenario-file takes a file"
    } else {
        ""
    };
    Err(format!("expected one of {}{as_file}", known.join(", ")))
}

fn built_in(name: &str) -> Result<&'static Scenario, BadInput> {
    match named(name).map_err(|known| BadInput(format!("there is no scenario {name}: {known}")))?[..]
    {
        [only] => Ok(only),
        ref several => {
            let names: Vec<_> = several.iter().map(|scenario| scenario.name.as_str()).collect();
            Err(BadInput(format!("name one of {}", names.join(", "))))
        }
    }
}

/// A user's file, as the scenario `file:STEM`.
pub fn load(path: &Path) -> Result<Scenario, BadInput> {
    let file = scenario_file::read(path)?;
    let name = format!("{FILE_PREFIX}{}", scenario_file::stem(path));
    let scenario = Scenario::of_file(&name, file.clone())
        .map_err(|problem| BadInput(problem.render(&path.to_string_lossy(), &file.text)))?;
    file_axes::check_columns(&scenario)
        .map_err(|why| BadInput(format!("{}: {why}", path.display())))?;
    Ok(scenario)
}

/// It must be legal with every value of its own axes and each kind of queue that it follows.
fn load_and_lint(path: &Path) -> Result<Scenario, BadInput> {
    let scenario = load(path)?;
    let Setting { threads, mem_bytes, .. } = Setting::NOMINAL;
    let lists = [
        (Axis::Threads, &*threads.to_string()),
        (Axis::Mem, &units::bytes_flag(mem_bytes)),
        (Axis::Queue, "private,shared"),
        (Axis::Order, "in-order,out-of-order"),
        (Axis::Context, "shared"),
        (Axis::GlobalLock, "false"),
        (Axis::Perturb, "off"),
    ];
    let values = |(axis, list)| (axis, axis_flags::choices(axis, list).expect("it is valid"));
    Axes { scenarios: vec![scenario.clone()], values: lists.map(values).into() }.lint()?;
    Ok(scenario)
}

fn lint(paths: &[PathBuf]) -> Result<Exit> {
    let mut exit = Exit::Success;
    for path in paths {
        match load_and_lint(path) {
            Ok(scenario) => {
                let operations = scenario.program().map_or(0, |program| program.operations().len());
                let operations = count(operations as u64, "operation");
                let code = scenario.program().and_then(|it| it.compile_nominal().ok());
                let unchecked = code.and_then(|code| code.unchecked.clone());
                let remark =
                    unchecked.map(|why| format!("; its kernels' output is not checked: {why}"));
                let is_unused = |axis: &&FileAxis| {
                    scenario.program().is_some_and(|it| !it.uses(Parameter::Own(**axis)))
                };
                let unused = scenario.info.axes.iter().filter(is_unused);
                let unused =
                    String::from_iter(unused.map(|axis| format!("; no line uses ${axis}")));
                let said =
                    format!("legal, with {operations}{unused}{}", remark.unwrap_or_default());
                console::print(&plain(&format!("{}: {said}", path.display())))?;
            }
            Err(BadInput(why)) => {
                console::error(&why);
                exit = Exit::BadInput;
            }
        }
    }
    Ok(exit)
}

fn in_c(CArgs { scenario, duration, cycles, axes, set }: &CArgs) -> Result<String> {
    let is_file = scenario.is_file() || scenario.extension().is_some();
    let scenario =
        if is_file { load(scenario)? } else { built_in(&scenario.to_string_lossy())?.clone() };
    let device = Device {
        sub_buffer_align_bytes: Setting::NOMINAL.align_bytes,
        max_work_group: 256,
        max_image: Some((u64::MAX, u64::MAX)),
        ..Device::default()
    };
    let target = Target { device, platform: Platform::default(), ..Target::default() };
    let mut axes = Axes { scenarios: vec![scenario.clone()], values: axes.0.clone() };
    for (axis, list) in scenario.program().iter().flat_map(|program| &program.header.axes) {
        axes.values.insert(Axis::File(*axis), vec![Some(Value::Number(list[0]))]);
    }
    set.apply(&mut [&mut axes])?;
    let groups = axes.groups(std::slice::from_ref(&target))?;
    let config = match &groups[..] {
        [only] if only.thread_counts.len() == 1 => {
            only.series[0].with_threads(only.thread_counts[0])
        }
        _ => bail!(BadInput("a C program is of one config; give each flag one value".into())),
    };
    let settings = Settings { duration: *duration, cycles: *cycles, ..Settings::default() };
    scenario
        .demands(&config, &target, &settings)
        .map_err(|problem| BadInput(format!("{}: {problem}", scenario.name)))?;
    let about = format!("{}: every thread {}.", scenario.name, scenario.info.about);
    let run =
        c::Run { header: c::text::comment_lines(&about), ..scenario.c_run(&config, &settings) };
    match scenario.c_test(&config, &target, &settings, &run) {
        Some(test) => Ok(test.source(&run)),
        None => bail!(BadInput(format!(
            "{} needs another API than OpenCL, and has no C program",
            scenario.name
        ))),
    }
}
