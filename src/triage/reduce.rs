//! What can offer smaller candidates of itself.

use std::collections::VecDeque;
use std::sync::Arc;

use super::history::Probe;
use super::prober::Stopped;
use crate::model::{Config, Edits, JobGroup};
use crate::program::{Program, Setting, Shrinker, recorded};
use crate::recording::Recording;

/// Tries a candidate, and says whether it fails with the signature under triage. It is also given
/// any that are known to come next, for as long as each passes.
pub type Test<'a> =
    &'a mut dyn FnMut(&Probe, &mut dyn Iterator<Item = Probe>) -> Result<bool, Stopped>;

pub trait Reducible {
    /// Offers candidates that are smaller than `start`, and goes on from each one that fails. The
    /// same answers must give the same candidates, since that is how a triage resumes.
    fn reduce(&self, start: &Probe, fails: Test) -> Result<(), Stopped>;

    /// The same calls with kernels that do nothing, if it can offer that.
    fn without_users_kernels(&self, _probe: &Probe) -> Option<Probe> {
        None
    }

    /// How many parts the probe has.
    fn size(&self, probe: &Probe) -> usize;
}

/// The lines, blocks and options of a scenario file.
pub struct Operations {
    /// What a probe without a file of its own runs.
    pub program: Program,
    /// Each probe gives its own threads and size.
    pub setting: Setting,
}

impl Operations {
    fn program_of(&self, probe: &Probe) -> anyhow::Result<Program> {
        let Some(file) = &probe.file else { return Ok(self.program.clone()) };
        Program::parse(file.clone()).map_err(|problem| anyhow::anyhow!("{problem}"))
    }
}

impl Reducible for Operations {
    fn size(&self, probe: &Probe) -> usize {
        self.program_of(probe).map_or(0, |program| program.operations().len())
    }

    fn reduce(&self, start: &Probe, fails: Test) -> Result<(), Stopped> {
        let program = self.program_of(start)?;
        let (threads, mem_bytes) = (start.config.threads, start.config.mem_bytes.unwrap_or(0));
        let mut shrinker = Shrinker::new(&program, Setting { threads, mem_bytes, ..self.setting });
        let probe = |program: &Program| Probe { file: Some(program.file.clone()), ..start.clone() };
        // What the shrinker becomes with each further pass. A candidate takes milliseconds to make.
        let mut ahead = VecDeque::new();
        while let Some(candidate) = shrinker.candidate() {
            let mut next = (0..).map_while(|at| {
                if at == ahead.len() {
                    let mut after_pass = ahead.back().unwrap_or(&shrinker).clone();
                    after_pass.answer(false);
                    ahead.push_back(after_pass);
                }
                ahead[at].candidate().map(probe)
            });
            let has_failed = fails(&probe(candidate), &mut next)?;
            if has_failed {
                ahead.clear();
            }
            match ahead.pop_front() {
                Some(after_pass) => shrinker = after_pass,
                None => shrinker.answer(has_failed),
            }
        }
        Ok(())
    }
}

/// The calls, kernels, data and sizes of a replay.
pub struct RecordedCalls {
    pub recording: Arc<Recording>,
    /// Those of a probe without its own.
    pub edits: Edits,
}

impl RecordedCalls {
    fn edits_of<'a>(&'a self, probe: &'a Probe) -> &'a Edits {
        probe.edits.as_ref().unwrap_or(&self.edits)
    }
}

impl Reducible for RecordedCalls {
    fn reduce(&self, start: &Probe, fails: Test) -> Result<(), Stopped> {
        let test = &mut |edits: &Edits| {
            fails(&Probe { edits: Some(edits.clone()), ..start.clone() }, &mut std::iter::empty())
        };
        recorded::shrink(&self.recording.calls, self.edits_of(start), test)
    }

    fn without_users_kernels(&self, probe: &Probe) -> Option<Probe> {
        let edits = Edits { empty_kernels: true, ..self.edits_of(probe).clone() };
        Some(Probe {
            edits: Some(recorded::made_legal(&self.recording.calls, edits)?),
            ..probe.clone()
        })
    }

    fn size(&self, probe: &Probe) -> usize {
        self.recording.calls.iter().filter(|call| self.edits_of(probe).keeps(call.number)).count()
    }
}

/// The groups of a job.
pub struct Groups;

impl Groups {
    /// Each group alone, then the job without each group. A last group gets half its threads.
    fn smaller(job: &Config) -> Vec<Config> {
        if let [only] = &job.groups[..] {
            let config = only.config.with_threads(only.config.threads / 2);
            let halved = job.with_only(&JobGroup { config, ..only.clone() });
            return Vec::from_iter(Some(halved).filter(|it| it.threads > 0));
        }
        let without = |gone: &JobGroup| {
            let rest = job.groups.iter().filter(|group| group.name != gone.name);
            Config::of_job(&job.scenario, rest.cloned().collect())
        };
        let alone = job.groups.iter().map(|group| job.with_only(group));
        alone.chain(job.groups.iter().map(without).filter(|it| it.groups.len() > 1)).collect()
    }
}

impl Reducible for Groups {
    fn size(&self, probe: &Probe) -> usize {
        probe.config.groups.len()
    }

    fn reduce(&self, start: &Probe, fails: Test) -> Result<(), Stopped> {
        for config in Self::smaller(&start.config) {
            let candidate = Probe { config, ..start.clone() };
            if fails(&candidate, &mut std::iter::empty())? {
                return self.reduce(&candidate, fails);
            }
        }
        Ok(())
    }
}

/// A test for unit tests: a text, whose candidates each lack one letter.
#[cfg(test)]
pub mod made_up {
    use super::*;
    use crate::model::{Outcome, ScenarioFile, Status};

    /// Holds the whole text.
    pub struct Letters(pub &'static str);

    pub fn letters(probe: &Probe) -> &str {
        probe.file.as_ref().map_or("", |file| &file.text)
    }

    pub fn with_letters(probe: &Probe, text: &str) -> Probe {
        let file = ScenarioFile { text: text.into(), ..ScenarioFile::default() };
        Probe { file: Some(file), ..probe.clone() }
    }

    pub fn crash_in(call: &str) -> Outcome {
        Outcome { failed_call: Some(call.into()), ..Outcome::new(Status::Crash, "") }
    }

    impl Reducible for Letters {
        fn reduce(&self, start: &Probe, fails: Test) -> Result<(), Stopped> {
            let mut best = if start.file.is_some() { letters(start) } else { self.0 }.to_string();
            for letter in best.clone().chars() {
                let smaller = best.replace(letter, "");
                if fails(&with_letters(start, &smaller), &mut std::iter::empty())? {
                    best = smaller;
                }
            }
            Ok(())
        }

        fn size(&self, probe: &Probe) -> usize {
            letters(probe).len()
        }
    }
}
