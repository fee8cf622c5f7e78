//! Runs the real binary on real drivers, in a folder of its own.

mod drivers;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub use drivers::*;

pub const BINARY: &str = env!("CARGO_BIN_EXE_clstress");

/// Runs that a release has written, and that never change.
pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// Cargo builds no `cdylib` for a test, so the first test that needs the layer does.
pub static LAYER: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("layer");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--package", "clstress-test-layer", "--target-dir"]).arg(&dir);
    assert!(cargo.current_dir(env!("CARGO_MANIFEST_DIR")).status().unwrap().success());
    dir.join("debug/libclstress_test_layer.so")
});

/// A row of a CSV file, by column name.
pub type Row = BTreeMap<String, String>;

/// A temporary working folder, and the environment for the commands that run in it.
pub struct Bench {
    dir: TempDir,
    env: BTreeMap<String, std::ffi::OsString>,
}

impl Bench {
    pub fn on(driver: Driver) -> Self {
        let Driver { name, icd, .. } = driver;
        assert!(Path::new(icd).exists(), "{name} is missing ({icd}); run scripts/test");
        let bench = Self { dir: TempDir::new().unwrap(), env: BTreeMap::new() };
        let bench = bench.env("OCL_ICD_VENDORS", icd);
        driver.env.iter().fold(bench, |bench, (name, value)| bench.env(name, value))
    }

    /// Its API check fails a call that it objects to. Its other checks write to `oclgrind.log`.
    pub fn checking_oclgrind() -> Self {
        let bench =
            Self::on(OCLGRIND).env("OCLGRIND_CHECK_API", "1").env("OCLGRIND_DATA_RACES", "1");
        let log = bench.path("oclgrind.log");
        bench.env("OCLGRIND_UNIFORM_WRITES", "1").env("OCLGRIND_LOG", log)
    }

    /// With a copy of a run in `tests/fixtures`, as `run`.
    pub fn with_fixture(self, name: &str) -> Self {
        let source = format!("{FIXTURES}/{name}");
        assert!(self.program("cp").args(["-r", &source, "run"]).status().unwrap().success());
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    /// Leaves nothing on the path but these, in the folder `bin`.
    pub fn only_programs(self, names: &[&str]) -> Self {
        let bin = self.path("bin");
        fs::create_dir(&bin).unwrap();
        for name in names {
            std::os::unix::fs::symlink(find_program(name).unwrap(), bin.join(name)).unwrap();
        }
        self.env("PATH", bin)
    }

    /// Puts the test layer over the driver, with these rules.
    pub fn layer(self, rules: &str) -> Self {
        let log = self.path("layer.log");
        self.env("OPENCL_LAYERS", &*LAYER)
            .env("CLSTRESS_LAYER", rules)
            .env("CLSTRESS_LAYER_LOG", log)
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.dir.path().join(relative)
    }

    /// Any program, in this bench's folder and environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.dir.path()).envs(&self.env);
        command
    }

    /// Compiles C into the file `name`, and gives its path.
    pub fn shared_library(&self, name: &str, source: &str, flags: &[&str]) -> PathBuf {
        fs::write(self.path("library.c"), source).unwrap();
        let arguments = ["-shared", "-fPIC", "-o", name, "library.c"];
        assert!(self.program("cc").args(flags).args(arguments).status().unwrap().success());
        self.path(name)
    }

    /// clstress with `arguments`, which are split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    pub fn clstress(&self, arguments: &str) -> Finished {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs a sweep into the folder `run`.
    pub fn sweep(&self, arguments: &str) -> Finished {
        self.clstress(&format!("{arguments} --out run"))
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative))
            .unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    pub fn csv(&self, relative: &str) -> Vec<Row> {
        let text = self.read(relative);
        csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
    }

    /// The rows of `run/results.csv`.
    pub fn results(&self) -> Vec<Row> {
        self.csv("run/results.csv")
    }

    pub fn layer_log(&self) -> String {
        fs::read_to_string(self.path("layer.log")).unwrap_or_default()
    }

    /// The loader silently ignores a layer that it cannot load.
    #[track_caller]
    pub fn assert_fired(&self, action: &str) {
        let log = self.layer_log();
        assert!(log.contains(&format!("fired {action}")), "{action} did not fire: {log}");
    }
}

pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let Self { stdout, stderr, .. } = &self;
        assert!(
            stdout.contains(text) || self.unwrapped().contains(text) || stderr.contains(text),
            "no {text:?} in\n{stdout}\n{stderr}"
        );
        self
    }

    /// Its standard output, with each indented line joined to the one before it.
    pub fn unwrapped(&self) -> String {
        self.stdout.replace(" \\\n    ", " ").replace("\n  ", " ")
    }
}

pub fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[name].as_str()).collect()
}

/// Waits for something that must happen, however slow the machine is.
#[track_caller]
pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !happened() {
        assert!(Instant::now() < deadline, "it never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
