//! The programs on disk that are no faults: those that are running, and those set apart.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::generator::Case;
use super::ledger::{Apart, End, Ledger};
use crate::files::{self, Dir};
use crate::model::{Outcome, Status};
use crate::supervisor;

const RUNNING: &str = "running";
const APART: &str = "unconfirmed";
/// Begins a file, before its number of threads.
const HEADING: &str = "# Run it with --threads ";

/// The target's place in the run, and the program's number.
#[derive(Clone, Copy)]
pub struct Key(pub usize, pub u64);

impl Key {
    fn file(self) -> String {
        format!("program-{}-{}.scn", self.0, self.1)
    }

    fn of_file(name: &str) -> Option<Self> {
        let (target, number) =
            name.strip_prefix("program-")?.strip_suffix(".scn")?.split_once('-')?;
        Some(Self(target.parse().ok()?, number.parse().ok()?))
    }

    fn running(self) -> PathBuf {
        Path::new(RUNNING).join(self.file())
    }

    /// Within the run folder.
    pub fn apart(self) -> PathBuf {
        Path::new(APART).join(self.file())
    }
}

fn text(case: &Case) -> String {
    format!("{HEADING}{}\n{}", case.threads, case.program.file.text)
}

pub fn save_running(dir: &Dir, key: Key, case: &Case) -> Result<()> {
    dir.write_marker(key.running(), &text(case))
}

pub fn forget_running(dir: &Dir, key: Key) {
    dir.remove_marker(key.running());
}

pub fn save_apart(dir: &Dir, key: Key, case: &Case) -> Result<()> {
    dir.write_editable(key.apart(), &text(case))
}

fn load(dir: &Dir, key: Key) -> Option<Case> {
    let text = String::from_utf8(files::read(dir.path(), key.running()).ok()?).ok()?;
    let (threads, text) = text.strip_prefix(HEADING)?.split_once('\n')?;
    Case::of(text.into(), threads.parse().ok()?).ok()
}

/// What was running is run again, unless the machine went down meanwhile.
pub fn recover(dir: &Dir, ledger: &mut Ledger, retry_lost: bool) -> Result<()> {
    let now = supervisor::boot_id();
    let went_down =
        ledger.boot_id.as_ref().zip(now.as_ref()).is_some_and(|(then, now)| then != now);
    let mut left = Vec::new();
    for name in dir.names_in(RUNNING) {
        let key = name.to_str().and_then(Key::of_file);
        let Some((key, search)) = key.and_then(|key| Some((key, ledger.searches.get_mut(key.0)?)))
        else {
            continue;
        };
        left.push(key);
        search.next = search.next.max(key.1 + 1);
        search.again.retain(|&number| number != key.1);
        match load(dir, key).filter(|_| went_down) {
            Some(case) => {
                save_apart(dir, key, &case)?;
                search.set_apart(Apart {
                    program: key.1,
                    threads: case.threads,
                    features: case.features(),
                    outcome: Outcome::new(Status::Lost, "the machine went down while it ran"),
                    why: "it is not run again without `resume --retry-lost`".into(),
                });
            }
            None => search.again.push(key.1),
        }
    }
    for search in &mut ledger.searches {
        let lost =
            search.apart.extract_if(.., |it| retry_lost && it.outcome.status == Status::Lost);
        search.again.extend(lost.map(|it| it.program));
        search.end.take_if(|end| *end == End::Device || !search.again.is_empty());
    }
    ledger.boot_id = now;
    ledger.save(dir)?;
    left.into_iter().for_each(|key| forget_running(dir, key));
    Ok(())
}
