//! All that an exploration has done and found: its checkpoint in the journal. Its size is bounded.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::coverage::Calls;
use super::fault::{Fault, how_to_run};
use super::generator::TestProgram;
use crate::files::Dir;
use crate::journal::{Folder, migrate};
use crate::model::{
    Backtrace, BadInput, Cause, Feature, Features, Outcome, Perturb, Run, SanitizerReport,
    ScenarioFile, Signature, Status, Trial,
};

/// Growth must be this many times a known cache's, or a leak would shrink to that cache.
const CACHE_MARGIN: f64 = 3.0;
const MOST_UNCONFIRMED: usize = 20;
/// With those that may yet become a fault together.
const MOST_WITH_RARE: usize = 80;
/// So many programs must crash in one place for that.
const PROGRAMS_FOR_CRASH: usize = 4;
/// Of what the driver printed in an unconfirmed failure.
const OUTPUT_LINES: usize = 60;

/// A generated program.
#[derive(Clone, Copy)]
pub struct ProgramId {
    /// The target's place in the run.
    pub target: usize,
    pub number: u64,
}

impl ProgramId {
    /// Of its attempt in the journal, and of its file.
    pub fn name(self) -> String {
        format!("program-{}-{}.scn", self.target, self.number)
    }

    fn of_attempt(attempt: &Trial) -> Option<Self> {
        let name = &attempt.ticket.config.scenario;
        let (target, number) =
            name.strip_prefix("program-")?.strip_suffix(".scn")?.split_once('-')?;
        Some(Self { target: target.parse().ok()?, number: number.parse().ok()? })
    }

    /// Within the run folder.
    pub fn unconfirmed_file(self) -> PathBuf {
        Path::new("unconfirmed").join(self.name())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    /// One for each of the run's targets.
    pub searches: Vec<Search>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    pub spent_s: f64,
    /// The number of the next program.
    pub next: u64,
    /// Earlier ones that were cut short.
    pub again: Vec<u64>,
    /// Those that have failed, and whose triage has not ended.
    pub suspects: BTreeSet<u64>,
    /// Those that ran to a result, and those that were skipped for a known fault.
    pub programs: u64,
    pub avoided: u64,
    /// Those that neither passed nor failed, and how the last of them ended.
    #[serde(alias = "idle")]
    pub inconclusive: u64,
    #[serde(alias = "idle_reason")]
    pub inconclusive_reason: String,
    /// Of shrinking and confirming too.
    pub calls: Calls,
    /// How many programs had each.
    pub features: BTreeMap<Feature, u64>,
    /// The workers' time that went into proving leaks.
    pub growth_s: f64,
    /// Growth that has turned out to end.
    pub caches: Vec<Cache>,
    pub faults: Vec<Fault>,
    /// The first few, and every one that was lost.
    #[serde(alias = "apart")]
    pub unconfirmed: Vec<Unconfirmed>,
    #[serde(alias = "more_apart")]
    pub more_unconfirmed: u64,
    pub end: Option<End>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum End {
    Budget,
    Programs,
    /// Every program that is left would meet a known fault, or cannot run.
    NothingLeft,
    /// A GPU gave an error, or a worker on it was lost.
    Device,
}

impl End {
    pub fn is_final(self) -> bool {
        self != Self::Device
    }
}

/// A failure that is not known to be a fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unconfirmed {
    pub program: u64,
    pub threads: u32,
    pub features: Features,
    pub outcome: Outcome,
    pub why: String,
    /// The first release kept it only in the program's file.
    #[serde(default)]
    pub text: Option<String>,
    /// The first few of the programs that must run before it in its process.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<EarlierProgram>,
    /// It was lost with a whole batch, of which any or none may have been running.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_in_batch: bool,
    #[serde(default)]
    pub perturb: Perturb,
    /// What the driver printed: a sanitizer's report, or else the end.
    #[serde(default)]
    pub output: String,
    #[serde(default)]
    pub backtrace: Backtrace,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EarlierProgram {
    pub program: u64,
    pub threads: u32,
    pub text: String,
}

impl Unconfirmed {
    pub fn new(program: u64, test: &TestProgram, outcome: Outcome, why: &str) -> Self {
        let (features, text) = (test.features(), Some(test.program.file.text.clone()));
        Self {
            program,
            threads: test.threads,
            features,
            outcome,
            why: why.into(),
            text,
            earlier: Vec::new(),
            was_in_batch: false,
            perturb: test.perturb,
            output: String::new(),
            backtrace: Backtrace::default(),
        }
    }

    /// With what its failure left behind.
    pub fn keeping(self, output: &str, backtrace: &Backtrace) -> Self {
        let lines = match SanitizerReport::first_in(output) {
            Some(report) => Vec::from_iter(report.excerpt().take(OUTPUT_LINES)),
            None => {
                let skipped = output.lines().count().saturating_sub(OUTPUT_LINES);
                output.lines().skip(skipped).collect()
            }
        };
        Self { output: lines.join("\n"), backtrace: backtrace.clone(), ..self }
    }

    /// How many programs must fail like this to make a fault. `None` if it says too little to be
    /// told from another failure.
    pub fn programs_needed(&self) -> Option<usize> {
        match self.outcome.status {
            // It names both accesses, and so is proof by itself.
            _ if self.outcome.cause == Some(Cause::SanitizerReport) => Some(1),
            Status::Crash => Some(PROGRAMS_FOR_CRASH),
            _ => None,
        }
    }

    pub fn is_same(&self, outcome: &Outcome, backtrace: &Backtrace) -> bool {
        let signature = Signature::of_fault(&self.outcome, true);
        let is_in_same_place = || match self.backtrace.place().zip(backtrace.place()) {
            Some((own, other)) => own == other,
            None => Signature::exact(&self.outcome).matches(outcome),
        };
        signature.matches(outcome) && (signature.has_assertion() || is_in_same_place())
    }

    pub fn is_lost(&self) -> bool {
        self.outcome.status == Status::Lost
    }
}

/// Programs with these features fill it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cache {
    pub features: Features,
    pub bytes_per_call: f64,
}

impl Search {
    /// In bytes for each call, up to which known caches explain the growth of such a program.
    pub fn harmless_growth(&self, features: &Features) -> f64 {
        let filled = self.caches.iter().filter(|cache| cache.features.is_subset(features));
        CACHE_MARGIN * filled.map(|cache| cache.bytes_per_call).fold(0.0, f64::max)
    }

    /// And whether it is new.
    pub fn take_number(&mut self) -> (u64, bool) {
        let earlier = self.again.pop();
        let number = earlier.unwrap_or(self.next);
        self.next += u64::from(earlier.is_none());
        (number, earlier.is_none())
    }

    pub fn would_repeat_fault(&self, features: &Features, leaks: bool) -> bool {
        self.faults_met(features, leaks).next().is_some()
    }

    /// The leaks, or else the other faults, for which these features are enough.
    pub fn faults_met(&self, features: &Features, leaks: bool) -> impl Iterator<Item = &Fault> {
        let faults = self.faults.iter().filter(move |fault| fault.is_leak() == leaks);
        faults.filter(|fault| fault.variants().any(|variant| variant.is_subset(features)))
    }

    /// The unconfirmed failures with the signature of this one.
    pub fn alike(&self, failure: &Unconfirmed) -> Vec<&Unconfirmed> {
        self.unconfirmed.iter().filter(|it| failure.is_same(&it.outcome, &it.backtrace)).collect()
    }

    pub fn add_unconfirmed(&mut self, program: Unconfirmed) {
        let is_needed = program.programs_needed().is_some_and(|it| self.alike(&program).len() < it);
        let most = if is_needed { MOST_WITH_RARE } else { MOST_UNCONFIRMED };
        match self.unconfirmed.len() < most || program.is_lost() {
            true => self.unconfirmed.push(program),
            false => self.more_unconfirmed += 1,
        }
    }

    /// A program that was running is run again, unless the machine went down meanwhile.
    fn add_unended(&mut self, number: u64, Trial { ticket, outcome, .. }: &Trial) {
        self.next = self.next.max(number + 1);
        self.again.retain(|&other| other != number);
        self.unconfirmed.retain(|it| it.program != number || !it.is_lost());
        let lost = ticket.file.as_ref().filter(|_| outcome.status == Status::Lost);
        match lost.and_then(|file| TestProgram::of(file.text.clone(), ticket.config.threads).ok()) {
            Some(test) => {
                let was_in_batch = ticket.id > 0;
                let what = if was_in_batch { "its batch" } else { "it" };
                let reason = format!("the machine went down while {what} ran");
                let outcome = Outcome::new(Status::Lost, reason);
                let why = "it is not run again without `resume --retry-lost`";
                let lost = Unconfirmed::new(number, &test, outcome, why);
                self.add_unconfirmed(Unconfirmed { was_in_batch, ..lost });
            }
            None => self.again.push(number),
        }
    }

    pub fn all_calls(&self) -> u64 {
        self.calls.values().sum()
    }
}

impl State {
    pub fn read(run: &Run) -> Result<Self> {
        let refusal = |why: String| BadInput(format!("the last checkpoint in trials.jsonl {why}"));
        let targets = run.info.targets.len();
        let mut state = match &run.checkpoint {
            None => Self { searches: vec![Search::default(); targets] },
            Some(saved) => {
                Self::deserialize(saved).map_err(|error| refusal(format!("is damaged: {error}")))?
            }
        };
        anyhow::ensure!(state.searches.len() == targets, refusal("is another run's".into()));
        for Search { again, suspects, .. } in &mut state.searches {
            again.extend(std::mem::take(suspects));
        }
        for attempt in &run.unended_attempts {
            if let Some(id) = ProgramId::of_attempt(attempt)
                && let Some(search) = state.searches.get_mut(id.target)
            {
                search.add_unended(id.number, attempt);
            }
        }
        for fault in state.searches.iter_mut().flat_map(|search| &mut search.faults) {
            let file = ScenarioFile { text: fault.text.clone(), ..ScenarioFile::default() };
            migrate::outcome(&mut fault.outcome, [&file]);
        }
        Ok(state)
    }

    /// Reads it, and readies it and the journal for more searching.
    pub fn resume(folder: &mut Folder, retry_lost: bool) -> Result<Self> {
        let mut state = Self::read(folder.run())?;
        state.write_unconfirmed(folder.dir())?;
        for search in &mut state.searches {
            let lost = search.unconfirmed.extract_if(.., |it| retry_lost && it.is_lost());
            search.again.extend(lost.map(|it| it.program));
            // Their files have them, and every checkpoint would repeat a whole batch.
            search
                .unconfirmed
                .iter_mut()
                .filter(|it| it.was_in_batch)
                .for_each(|it| it.text = None);
            search.end.take_if(|end| *end == End::Device || !search.again.is_empty());
        }
        folder.save_checkpoint(&state)?;
        let unended = folder.run().unended_attempts.iter().filter_map(ProgramId::of_attempt);
        for id in Vec::from_iter(unended) {
            folder.end_unended_attempt(&id.name())?;
        }
        Ok(state)
    }

    pub fn write_unconfirmed(&self, dir: &Dir) -> Result<()> {
        for (target, search) in self.searches.iter().enumerate() {
            let file = |number| ProgramId { target, number }.unconfirmed_file();
            for failure in &search.unconfirmed {
                let write = |number, threads, text: &str| {
                    let lead = how_to_run(threads, failure.perturb);
                    dir.write_editable(file(number), &format!("{lead}\n{text}"))
                };
                let Unconfirmed { program, threads, text, earlier, output, backtrace, .. } =
                    failure;
                earlier.iter().try_for_each(|it| write(it.program, it.threads, &it.text))?;
                text.iter().try_for_each(|text| write(*program, *threads, text))?;
                let log = format!("{output}\n\n{}", backtrace.0.join("\n"));
                if !log.trim().is_empty() {
                    dir.write(file(*program).with_extension("log"), format!("{}\n", log.trim()))?;
                }
            }
        }
        Ok(())
    }

    pub fn has_lost_programs(&self) -> bool {
        self.searches.iter().flat_map(|search| &search.unconfirmed).any(Unconfirmed::is_lost)
    }

    pub fn is_stopped_by_device(&self) -> bool {
        self.searches.iter().any(|search| search.end == Some(End::Device))
    }

    pub fn is_finished(&self) -> bool {
        let is_done = |search: &Search| {
            search.end.is_some_and(End::is_final)
                && search.faults.iter().all(|it| it.checks.is_some())
        };
        self.searches.iter().all(is_done)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Feature::{Map, ShortLivedThreads};

    #[test]
    fn a_cache_excuses_only_the_programs_that_fill_it() {
        let cache = Cache { features: [ShortLivedThreads].into(), bytes_per_call: 100.0 };
        let search = Search { caches: vec![cache], ..Search::default() };
        assert_eq!(search.harmless_growth(&[ShortLivedThreads, Map].into()), 300.0);
        assert_eq!(search.harmless_growth(&[Map].into()), 0.0);
    }
}
