//! A recording as a scenario. The last one that was read is kept, since every trial asks for it.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::scenario::Demands;
use super::{Workload, interpreter};
use crate::cl;
use crate::model::{Assignment, BadInput, Config, Edits, Needs, Replay, Target, Verify};
use crate::program::recorded::{Checked, Comparing};
use crate::recording::{self, Recording};

fn remembered<K: PartialEq + Clone, T>(
    last: &Mutex<Option<(K, Arc<T>)>>,
    key: &K,
    make: impl FnOnce() -> Result<T, BadInput>,
) -> Result<Arc<T>, BadInput> {
    let last = &mut *last.lock().unwrap_or_else(PoisonError::into_inner);
    let value = match last.take().filter(|(known, _)| known == key) {
        Some((_, value)) => value,
        None => Arc::new(make()?),
    };
    Ok(last.insert((key.clone(), value)).1.clone())
}

impl Replay {
    /// Of all the calls of the recording in `folder`.
    pub fn of_folder(folder: &Path) -> Result<Self, BadInput> {
        let whole = std::path::absolute(folder).ok().and_then(|it| Some(it.to_str()?.to_string()));
        let whole = whole
            .ok_or_else(|| BadInput(format!("the path of {} is not UTF-8", folder.display())))?;
        Ok(Self { folder: whole, digest: recording::digest_of(folder)?, edits: Edits::default() })
    }

    pub fn recording(&self) -> Result<Arc<Recording>, BadInput> {
        static LAST: Mutex<Option<(String, Arc<Recording>)>> = Mutex::new(None);
        remembered(&LAST, &self.digest, || match Path::new(&self.folder) {
            _ if self.folder.is_empty() => Err(BadInput(
                "this run lacks its recording, as an anonymous copy does; use the original run"
                    .into(),
            )),
            folder if recording::digest_of(folder)? == self.digest => recording::read(folder),
            folder => Err(BadInput(format!(
                "the recording in {} has changed since this run began",
                folder.display()
            ))),
        })
    }

    /// The error is why it cannot be replayed.
    pub fn checked(&self) -> Result<Arc<Checked>, BadInput> {
        static LAST: Mutex<Option<(Replay, Arc<Checked>)>> = Mutex::new(None);
        remembered(&LAST, self, || {
            let recording = self.recording()?;
            let kept = recording.calls.iter().filter(|call| self.edits.keeps(call.number));
            match &recording.unrecorded[..] {
                [] if recording.calls.is_empty() => {
                    Err("it holds no call that does anything".into())
                }
                [] => Checked::new(kept.cloned().collect(), &self.edits).map_err(|why| why.0),
                names => Err(format!(
                    "the application called {}, which a replay cannot",
                    names.join(", ")
                )),
            }
            .map_err(|why| BadInput(format!("the recording cannot be replayed: {why}")))
        })
    }

    pub(super) fn demands(&self, config: &Config, target: &Target) -> Result<Demands, BadInput> {
        let (checked, is_recorded_device) = (self.checked()?, self.recording()?.is_from(target));
        if checked.has_binaries() && !is_recorded_device {
            let why = "the recording has a program's binary, which suits only the recorded device; \
                       record the application without its cache of programs";
            return Err(BadInput(why.into()));
        }
        Ok(Demands {
            // Drivers offer calls that their version does not promise.
            needs: if is_recorded_device { Needs::default() } else { checked.needs() },
            footprint: checked.footprint(config.threads.into()),
            short_lived_threads: checked.short_lived_threads(),
            ..Demands::default()
        })
    }

    /// The worker keeps nothing but the code.
    pub(super) fn start(&self, assignment: &Assignment) -> cl::Result<Box<dyn Workload>> {
        let recording =
            recording::read(self.folder.as_ref()).map_err(|why| cl::abort_by_system(why.0))?;
        let is_recorded_device = recording.is_from(&assignment.target);
        let comparing = match assignment.settings.verify {
            Verify::Off => Comparing::Nothing,
            _ if self.edits.kept.is_some() || assignment.config.control.is_some() => {
                Comparing::Transfers
            }
            _ if is_recorded_device && self.edits.builds_once => Comparing::StableKernels,
            _ => Comparing::Kernels,
        };
        let checked = Checked::new(recording.calls, &self.edits).map_err(|why| cl::abort(why.0))?;
        let code = checked.code(comparing, is_recorded_device);
        drop(checked);
        interpreter::start(code, assignment)
    }
}
