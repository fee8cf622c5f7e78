//! The flag that writes a run's results as JUnit XML.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::{PathBufValueParser, TypedValueParser};

#[derive(Default, clap::Args)]
pub struct JunitArgs {
    /// Also write what passed and failed as JUnit XML, for a driver's CI
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    #[arg(value_parser = PathBufValueParser::new().try_map(file))]
    junit: Option<PathBuf>,
}

fn file(path: PathBuf) -> Result<PathBuf, &'static str> {
    if path.is_dir() { Err("--junit takes a file, and this is a folder") } else { Ok(path) }
}

impl JunitArgs {
    pub fn write(&self, xml: impl FnOnce() -> String) -> Result<()> {
        let Some(path) = &self.junit else { return Ok(()) };
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        // Not by renaming, which would replace a /dev/stdout or a link.
        fs::write(path, xml()).with_context(|| format!("cannot write {}", path.display()))
    }
}
