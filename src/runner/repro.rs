//! Builds `repro.c` and runs it a few times.

use std::env::consts::EXE_EXTENSION;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::analysis::rate::Rate;
use crate::files::Dir;
use crate::journal::{Folder, Journal};
use crate::model::{Driver, Sanitizer, SanitizerReport};
use crate::supervisor::{self, Death, Ran, last_line, run_program};

pub const REPRODUCER: &str = "repro.c";
const PROGRAM: &str = "repro";
const COMPILE_LIMIT: Duration = Duration::from_secs(60);
const USUAL_RUNS: u32 = 10;
/// The reproducer's exit code when it cannot run.
const CANNOT_RUN: i32 = 2;

/// How `repro.c` did when it was tried.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct ReproRuns {
    pub rate: Rate,
    /// How its first failing run ended.
    pub failure: Option<String>,
    /// Why it was not run, or was run no further.
    pub obstacle: Option<String>,
}

impl ReproRuns {
    pub fn not_run(why: &str) -> Self {
        Self { obstacle: Some(why.into()), ..Self::default() }
    }
}

impl std::fmt::Display for ReproRuns {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let ReproRuns { rate, failure, obstacle } = self;
        let detail =
            |text: &Option<String>, lead| text.iter().map(|t| format!("{lead}{t}")).collect();
        let (failure, obstacle): (String, String) =
            (detail(failure, ", first with: "), detail(obstacle, "; "));
        match rate.attempts {
            0 => write!(out, "repro.c has no result{obstacle}."),
            _ if rate.fails() => write!(out, "repro.c failed in {rate} runs{failure}{obstacle}."),
            _ => write!(out, "repro.c failed in {rate} runs, so it is not confirmed{obstacle}."),
        }
    }
}

pub struct ReproTest<'a> {
    pub dir: &'a Dir,
    /// Holds an open attempt while the reproducer runs, so that a freeze is known afterwards.
    pub journal: &'a Journal,
    /// Where the reproducer lies within `dir`.
    pub folder: &'a Path,
    /// As clstress printed it. The file may be anyone's by now.
    pub source: &'a str,
    pub libraries: &'a [&'a str],
    pub variables: &'a [(String, String)],
    pub only: Option<&'a Driver>,
    /// If it has not failed yet, it is run this often.
    pub patience: u32,
    /// For one run.
    pub limit: Duration,
    /// After the first, no run starts that would end later than this.
    pub deadline: Instant,
}

/// Whether the machine went down while the reproducer in `folder` ran.
pub fn froze(run: &Folder, folder: &Path) -> bool {
    run.was_lost(&attempt_name(folder))
}

fn attempt_name(folder: &Path) -> String {
    folder.join(REPRODUCER).display().to_string()
}

impl ReproTest<'_> {
    pub fn runs(&self) -> ReproRuns {
        let mut runs = ReproRuns::default();
        runs.obstacle = self.build_and(|program| self.run_repeatedly(program, &mut runs)).err();
        runs
    }

    /// What it prints in one run, or why that did not end well.
    pub fn output(&self) -> Result<String, String> {
        self.build_and(|program| {
            let ran = self.run_once(program)?;
            let output = ran.output.clone();
            self.failure(ran)?.map_or(Ok(output), |how| Err(format!("it failed with {how}")))
        })
    }

    fn build_and<T>(&self, run: impl FnOnce(&Path) -> Result<T, String>) -> Result<T, String> {
        let io = |error: std::io::Error| error.to_string();
        // Not the temporary folder, where programs may be forbidden to run.
        let scratch =
            tempfile::Builder::new().prefix(".build").tempdir_in(self.dir.path()).map_err(io)?;
        let program =
            std::path::absolute(scratch.path().join(PROGRAM).with_extension(EXE_EXTENSION))
                .map_err(io)?;
        fs::write(scratch.path().join(REPRODUCER), self.source).map_err(io)?;
        self.compile(scratch.path(), &program)?;
        let (name, text) = (&attempt_name(self.folder), |error| format!("{error:#}"));
        self.journal.start_attempt(name, 0, None).map_err(text)?;
        let ran = run(&program);
        let ended = self.journal.end_attempt(name).map_err(text);
        ran.and_then(|value| ended.map(|()| value))
    }

    fn run_once(&self, program: &Path) -> Result<Ran, String> {
        let mut command = Command::new(program);
        command.envs(supervisor::variables::all()).envs(self.variables.iter().cloned());
        if let Some(sanitizer) = supervisor::sanitizer_of(self.only) {
            supervisor::set_sanitizer_options(&mut command, sanitizer, "");
        }
        run_program(command, self.only, self.limit).map_err(|error| error.to_string())
    }

    fn run_repeatedly(&self, program: &Path, runs: &mut ReproRuns) -> Result<(), String> {
        loop {
            let began = Instant::now();
            let failure = self.failure(self.run_once(program)?)?;
            runs.rate.attempts += 1;
            runs.rate.failed += u32::from(failure.is_some());
            runs.failure = runs.failure.take().or(failure);
            let wanted = if runs.rate.fails() { USUAL_RUNS } else { self.patience.max(USUAL_RUNS) };
            if runs.rate.attempts >= wanted || Instant::now() + began.elapsed() > self.deadline {
                return Ok(());
            }
        }
    }

    fn compile(&self, scratch: &Path, program: &Path) -> Result<(), String> {
        let words = std::env::var("CC").ok().and_then(|cc| shlex::split(&cc)).unwrap_or_default();
        let compiler = words.first().map_or("cc", String::as_str);
        let mut command = Command::new(compiler);
        command.args(words.iter().skip(1)).current_dir(scratch);
        command.args(supervisor::sanitizer_of(self.only).map(Sanitizer::compiler_flag));
        command.args([REPRODUCER, "-o"]).arg(program).args(self.libraries);
        match run_program(command, None, COMPILE_LIMIT) {
            Ok(Ran { death: Some(Death::Exit(0)), .. }) => Ok(()),
            Ok(Ran { death: None, .. }) => Err("its build was cut short".into()),
            Ok(Ran { output, .. }) => {
                let telling = |line: &&str| line.contains("error") || line.contains("cannot");
                let cause = last_line(output.lines().find(telling).unwrap_or(&output));
                Err(format!("it could not be built here: {}", cause.unwrap_or_default()))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(format!("there is no C compiler named {compiler} here"))
            }
            Err(error) => Err(format!("{compiler} could not start: {error}")),
        }
    }

    /// How the run failed, if it did. A run that shows nothing either way is an error.
    fn failure(&self, Ran { death, output }: Ran) -> Result<Option<String>, String> {
        let verdict = output.lines().find(|line| line.starts_with("FAILED"));
        let said = last_line(verdict.unwrap_or(&output));
        let with_words =
            |how: String| said.iter().fold(how, |how, said| format!("{how}, \"{said}\""));
        if let Some(report) = SanitizerReport::first_in(&output) {
            return Ok(Some(report.reason(PROGRAM)));
        } else if let Some(line) = Sanitizer::gave_up(&output) {
            return Err(format!("its sanitizer gave up: {line}"));
        }
        match death {
            Some(Death::Exit(0)) => Ok(supervisor::report_in(&output)),
            Some(Death::Exit(CANNOT_RUN)) => Err(with_words("it could not run".into())),
            Some(Death::Exit(code)) => Ok(Some(with_words(format!("exit code {code}")))),
            Some(Death::Fault(signal)) => Ok(Some(with_words(signal))),
            Some(Death::Outside(signal)) => {
                Err(format!("a run was ended from outside, by {signal}"))
            }
            None if supervisor::is_interrupted() => Err("its runs were interrupted".into()),
            None => Err(format!("a run had not ended after {} s", self.limit.as_secs())),
        }
    }
}
