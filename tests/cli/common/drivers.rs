//! The drivers and programs that tests use, and the skipping of a test that lacks one.
//!
//! Every test may count on some version of PoCL. Anything else it states first:
//! `if lacks(OCLGRIND) { return; }`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, io, thread};

use super::Bench;

/// Names a file that gets a line for each skip. `scripts/test` prints it last.
const SKIP_LOG: &str = "CLSTRESS_TEST_SKIP_LOG";
/// Makes a skip a failure.
const NO_SKIPS: &str = "CLSTRESS_TEST_NO_SKIPS";

#[derive(Clone, Copy, Debug)]
pub struct Driver {
    pub name: &'static str,
    pub icd: &'static str,
    pub env: &'static [(&'static str, &'static str)],
    /// Empty for any.
    versions: &'static [&'static str],
}

pub const POCL: Driver = Driver::new("PoCL", "/etc/OpenCL/vendors/pocl.icd", &[]);
pub const RUSTICL: Driver =
    Driver::new("rusticl", "/etc/OpenCL/vendors/rusticl.icd", &[("RUSTICL_ENABLE", "llvmpipe")]);
pub const CLOVER: Driver = Driver::new("Clover", "/etc/OpenCL/vendors/mesa.icd", &[("LP_CL", "1")]);
pub const OCLGRIND: Driver =
    Driver::new("Oclgrind", "/usr/lib/oclgrind/liboclgrind-rt-icd.so", &[]);

/// No Debian offers it.
pub const INTEL: Driver = Driver::new("Intel", "/etc/OpenCL/vendors/intel-ocl-cpu.icd", &[]);

/// A driver's first device, as it is installed here.
#[derive(Clone)]
struct Installed {
    device_name: String,
    /// "3.1" of "3.1+debian", "22.3" of "22.3.6".
    version: String,
}

impl Driver {
    const fn new(
        name: &'static str,
        icd: &'static str,
        env: &'static [(&'static str, &'static str)],
    ) -> Self {
        Self { name, icd, env, versions: &[] }
    }

    /// The driver in one of these versions, each `MAJOR.MINOR`. A test of a real fault names those
    /// in which it was seen, so that a later one may fix it.
    pub const fn only(self, versions: &'static [&'static str]) -> Self {
        Self { versions, ..self }
    }

    /// PoCL 3 calls its device `pthread-...`, and later versions `cpu-...`.
    pub fn device_name(self) -> String {
        self.installed().expect("the driver has a device").device_name
    }

    /// `None` if it is not installed.
    pub fn version(self) -> Option<String> {
        Some(self.installed()?.version)
    }

    fn installed(self) -> Option<Installed> {
        static LISTED: Mutex<BTreeMap<&str, Option<Installed>>> = Mutex::new(BTreeMap::new());
        LISTED.lock().unwrap().entry(self.icd).or_insert_with(|| self.list()).clone()
    }

    fn list(self) -> Option<Installed> {
        if !Path::new(self.icd).exists() {
            return None;
        }
        let listing = Bench::on(self).clstress("devices --json").stdout;
        let listing: serde_json::Value = serde_json::from_str(&listing).ok()?;
        let device = &listing["targets"][0]["device"];
        let numbers = device["driver_version"].as_str()?.split(|c: char| !c.is_ascii_digit());
        let numbers: Vec<_> = numbers.filter(|number| !number.is_empty()).take(2).collect();
        Some(Installed { device_name: device["name"].as_str()?.into(), version: numbers.join(".") })
    }
}

/// Whether the test, or this part of it, is skipped for want of `driver`.
#[must_use]
pub fn lacks(driver: Driver) -> bool {
    let Driver { name, versions, .. } = driver;
    match driver.installed() {
        None => skip(&format!("needs {name}, which is not installed or has no device")),
        Some(Installed { version, .. })
            if !versions.is_empty() && !versions.contains(&&*version) =>
        {
            skip(&format!("needs {name} {}, and this is {version}", versions.join(" or ")));
        }
        Some(_) => return false,
    }
    true
}

/// The same for a program, such as `gdb`.
#[must_use]
pub fn lacks_program(name: &str) -> bool {
    let lacking = find_program(name).is_none();
    if lacking {
        skip(&format!("needs the program {name}"));
    }
    lacking
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// Puts the running test on the list of skips.
pub fn skip(why: &str) {
    let test = thread::current();
    let line = format!("{}: {why}\n", test.name().unwrap_or_default());
    assert!(env::var_os(NO_SKIPS).is_none(), "{NO_SKIPS} is set, and {line}");
    // `eprintln!` would be captured, and never shown.
    match env::var_os(SKIP_LOG) {
        Some(log) => {
            File::options().create(true).append(true).open(log).unwrap().write_all(line.as_bytes())
        }
        None => write!(io::stderr(), "skipped {line}"),
    }
    .unwrap();
}
