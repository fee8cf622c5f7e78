//! Results on stdout, everything else on stderr. A closed pipe is no error.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::files::Dir;
use crate::kinds::Exit;
use crate::report::plain;

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Print the results as one JSON value
    #[arg(long)]
    pub json: bool,

    /// Print no progress
    #[arg(long, short)]
    pub quiet: bool,
}

impl OutputArgs {
    pub fn note(self, text: &str) {
        if !self.quiet {
            note(text);
        }
    }

    /// Prints the results in the form that was asked for.
    pub fn print<J: serde::Serialize>(
        self,
        json: impl FnOnce() -> J,
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        if self.json { print_json(&json()) } else { print(&text()) }
    }

    /// Writes a page and its files if there is a place for them, and says where it is.
    pub fn write(self, dir: Option<&Dir>, write: impl FnOnce(&Dir) -> Result<()>) -> Result<()> {
        let Some(dir) = dir else { return Ok(()) };
        write(dir)?;
        self.note(&format!("\nreport: {}", dir.path().join("report.html").display()));
        Ok(())
    }

    /// The same, in the folder that `--out` names.
    pub fn write_out(
        self,
        out: Option<&Path>,
        write: impl FnOnce(&Dir) -> Result<()>,
    ) -> Result<()> {
        self.write(out.map(Dir::open).transpose()?.as_ref(), write)
    }
}

impl Exit {
    /// Reports each error, and lets none hide what has been found.
    pub(super) fn despite(self, steps: impl IntoIterator<Item = Result<()>>) -> Self {
        steps.into_iter().filter_map(Result::err).fold(self, |exit, failure| {
            error(&format!("{failure:#}"));
            exit.min(Self::Trouble)
        })
    }
}

pub fn print(text: &str) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match writeln!(out, "{}", text.trim_end()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&serde_json::to_string_pretty(value)?)
}

pub fn note(text: &str) {
    for line in text.lines() {
        let _ = writeln!(std::io::stderr(), "{}", plain(line));
    }
}

pub fn warn(text: &str) {
    note(&format!("warning: {text}"));
}

pub fn error(text: &str) {
    note(&format!("error: {text}"));
}
