//! The flag that writes a health card as JUnit XML.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PathBufValueParser, TypedValueParser};

use super::Exit;
use crate::model::{BadInput, Run};
use crate::report;

#[derive(clap::Args)]
pub struct JunitArgs {
    /// Also write the health card as JUnit XML, for a driver's CI
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    #[arg(value_parser = PathBufValueParser::new().try_map(file))]
    junit: Option<PathBuf>,
}

fn file(path: PathBuf) -> Result<PathBuf, &'static str> {
    if path.is_dir() { Err("--junit takes a file, and this is a folder") } else { Ok(path) }
}

impl JunitArgs {
    pub fn refuse_for(&self, run: &str) -> Result<()> {
        anyhow::ensure!(self.junit.is_none(), BadInput(format!("--junit is not for {run}")));
        Ok(())
    }

    pub fn write(&self, run: &Run) -> Result<Exit> {
        self.junit.iter().try_for_each(|path| report::write_junit(path, run))?;
        Ok(Exit::Success)
    }
}
