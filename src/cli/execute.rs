//! Starts, completes and presents a run of any kind.

use std::path::Path;
use std::slice;

use anyhow::Result;

use super::Exit;
use super::console::{self, OutputArgs};
use super::junit::JunitArgs;
use crate::files::Dir;
use crate::journal::Folder;
use crate::kinds::{self, Saved};
use crate::model::{Run, RunInfo};
use crate::report::{self, Look};
use crate::runner::{self, Ending, Options};

/// How the user wants a run shown.
pub struct Presenter<'a> {
    pub output: OutputArgs,
    pub junit: &'a JunitArgs,
    pub look: Look,
}

pub struct Presented {
    pub exit: Exit,
    /// Says what is missing, and how to go on.
    pub unfinished: Option<String>,
}

impl Presenter<'_> {
    /// Refuses flags that do not fit the run, and says what is still to run.
    pub fn introduce(&self, run: &Run) -> Result<()> {
        self.look.check(slice::from_ref(run))?;
        let kind = kinds::of(&run.info);
        self.output.note(&kind.introduction(run));
        kind.warnings(&run.info).iter().for_each(|warning| console::warn(warning));
        Ok(())
    }

    /// Runs a plan in a new folder.
    pub fn start(&self, info: RunInfo, out: Option<&Path>) -> Result<Exit> {
        self.introduce(&Run { info: info.clone(), ..Run::default() })?;
        let dir = out.map_or_else(|| ["results", &info.run_id].iter().collect(), Path::to_path_buf);
        let mut folder = runner::create(&dir, info)?;
        self.output.note(&format!("saving to {}", dir.display()));
        self.complete(&mut folder, false)
    }

    /// Runs what is left, and reports even on a run that could not be finished.
    pub fn complete(&self, folder: &mut Folder, retry_lost: bool) -> Result<Exit> {
        let options = &Options { quiet: self.output.quiet };
        let ending = kinds::of(&folder.run().info).complete(folder, retry_lost, options);
        let Presented { exit, unfinished } =
            self.present(folder.run(), folder.path(), Some(folder.dir()))?;
        let resume = how_to_resume(folder.path());
        Ok(match ending {
            Ok(Ending::Complete) => {
                unfinished.iter().for_each(|note| console::note(note));
                exit
            }
            Ok(Ending::Interrupted) => {
                console::note(&format!("interrupted; {resume}"));
                Exit::Interrupted
            }
            Err(error) => {
                console::error(&format!("{error:#}\nThe finished trials are saved, and {resume}."));
                exit.min(Exit::Trouble)
            }
        })
    }

    /// Prints the results of the run that is saved at `path`, and writes its files into `dir`.
    pub fn present(&self, run: &Run, path: &Path, dir: Option<&Dir>) -> Result<Presented> {
        let sides = &self.look.sides(slice::from_ref(run));
        let results = kinds::of(&run.info).results(Saved { run, sides, original: run, path })?;
        let exit = results.exit().despite([
            self.output.print(|| results.json(), || results.summary()),
            self.output.write(dir, |dir| results.write(dir, &self.look)),
            self.junit.write(|| results.junit()),
        ]);
        let unfinished = results.unfinished().map(|it| format!("{it}; {}", how_to_resume(path)));
        Ok(Presented { exit, unfinished })
    }
}

fn how_to_resume(run: &Path) -> String {
    format!("`clstress resume {}` continues the run", report::quote(&run.to_string_lossy()))
}
