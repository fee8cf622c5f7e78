//! From a failure to the smallest program that still fails that way, confirmed in fresh processes.

use std::time::Duration;

use super::bench::{Attempt, Manner, Rigour};
use super::fault::{Fault, telling};
use super::generator::Case;
use super::tidy;
use crate::analysis::leak::SHORTEST_PERIOD;
use crate::analysis::rate::Rate;
use crate::language::{Setting, Shrinker};
use crate::model::{Phase, Status};

const SHORTEST_WINDOW: Duration = Duration::from_millis(5);
const LONGEST_WINDOW: Duration = Duration::from_secs(2);
/// A window is this many times as long as the latest failures took to come.
const WINDOW_FACTOR: u32 = 4;
/// Growth shows only in several samples.
const GROWTH_WINDOW: Duration = Duration::from_millis(250);
/// A fault has failed in so many fresh processes, of at least and at most so many.
const CONFIRMATIONS: u32 = 2;
const ATTEMPTS: (u32, u32) = (5, 12);
/// A program with more operations says too little to be told from other faults: one that no step
/// makes smaller, and one with steps left to try.
const MOST_OPERATIONS: usize = 16;
const MOST_UNFINISHED: usize = 8;

/// Why an investigation ends early.
#[derive(Debug)]
pub enum Halt {
    /// What is left of the program has all that a known fault needs.
    Known,
    /// It is no fault, for this reason.
    Apart(&'static str),
    /// A GPU must be left alone.
    Device,
    Interrupted,
    Broken(anyhow::Error),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Broken(error)
    }
}

/// What an investigation asks of the search.
pub trait Lab {
    fn run(&mut self, case: &Case, manner: Manner) -> Result<Attempt, Halt>;
    fn setting(&self, case: &Case) -> Setting;
    /// Learns of the smallest that has failed.
    fn shrunk(&mut self, best: &Case) -> Result<(), Halt>;
    fn has_time_to_shrink(&self) -> bool;
}

pub struct Investigation<'a> {
    lab: &'a mut dyn Lab,
    pub best: Case,
    /// The statuses that count as this failure. A race has several.
    faces: Vec<Status>,
    window: Duration,
    /// How long the latest failures took to come.
    ages: Vec<Duration>,
}

impl<'a> Investigation<'a> {
    pub fn new(lab: &'a mut dyn Lab, case: Case, first: &Attempt, window: Duration) -> Self {
        Self { lab, best: case, faces: vec![first.outcome.status], window, ages: Vec::new() }
    }

    pub fn conclude(&mut self) -> Result<Fault, Halt> {
        self.repeat()?;
        self.fewer_threads(&[1])?;
        let mut most = MOST_UNFINISHED;
        // What a race kept by luck may go once the program is small, and fails sooner.
        for _ in 0..3 {
            let before = (self.best.threads, self.best.program.operations().len());
            if !self.shrink()? {
                break;
            }
            most = MOST_OPERATIONS;
            // If it always failed at once, no pass can have been luck.
            let is_sure = self.is_leak() || self.ages.iter().all(Duration::is_zero);
            self.fewer_threads(&[1, 2, 4])?;
            let after = (self.best.threads, self.best.program.operations().len());
            if after == before || is_sure && after.0 == before.0 {
                break;
            }
        }
        if self.best.program.operations().len() > most {
            return Err(Halt::Apart("it could not be shrunk in time"));
        }
        let tidy = self.best.program.with(&tidy::renamed(&self.best.program.statements));
        self.best.program = tidy.map_err(|problem| anyhow::anyhow!("{problem}"))?;
        self.confirm()
    }

    fn is_leak(&self) -> bool {
        self.faces[0] == Status::Leak
    }

    fn note(&mut self, Attempt { outcome, age, .. }: &Attempt) {
        // What shows only at the end takes the whole of any window, and is no reason for a longer one.
        let is_at_end = outcome.phase > Some(Phase::Measure);
        self.ages.push(if is_at_end { *age / WINDOW_FACTOR } else { *age });
        let longest = self.ages.iter().rev().take(4).max().copied().unwrap_or_default();
        self.window = match self.is_leak() {
            true => GROWTH_WINDOW,
            false => (WINDOW_FACTOR * longest).clamp(SHORTEST_WINDOW, LONGEST_WINDOW),
        };
    }

    fn quick(&mut self, case: &Case, window: Duration) -> Result<Attempt, Halt> {
        self.lab.run(case, Manner { window, rigour: Rigour::Quick })
    }

    fn fails(&mut self, case: &Case) -> Result<bool, Halt> {
        let attempt = self.quick(case, self.window)?;
        let fails = self.faces.contains(&attempt.outcome.status);
        if fails {
            self.note(&attempt);
        }
        Ok(fails)
    }

    /// Sees it fail twice more, in ever longer windows.
    fn repeat(&mut self) -> Result<(), Halt> {
        let (case, mut seen) = (self.best.clone(), 0);
        // A backlog that grows for a moment is common, and does not for a second.
        let mut window = if self.is_leak() { SHORTEST_PERIOD } else { self.window };
        while seen < 2 {
            let attempt = self.quick(&case, window)?;
            let status = attempt.outcome.status;
            if status.is_broken_promise() && (status == Status::Leak) == self.is_leak() {
                self.faces.push(status);
                self.note(&attempt);
                seen += 1;
            } else if window >= LONGEST_WINDOW || self.is_leak() {
                return Err(Halt::Apart("it did not fail again"));
            } else {
                window = (3 * window).min(LONGEST_WINDOW);
            }
        }
        Ok(())
    }

    /// Takes the first of `counts` at which it fails twice in a row.
    fn fewer_threads(&mut self, counts: &[u32]) -> Result<(), Halt> {
        for &threads in counts {
            let case = Case { threads, ..self.best.clone() };
            if threads < self.best.threads && self.fails(&case)? && self.fails(&case)? {
                self.best = case;
                return self.lab.shrunk(&self.best);
            }
        }
        Ok(())
    }

    /// Gives whether there was time for every step.
    fn shrink(&mut self) -> Result<bool, Halt> {
        let mut shrinker = Shrinker::new(&self.best.program, self.lab.setting(&self.best));
        while let Some(program) = shrinker.candidate().filter(|_| self.lab.has_time_to_shrink()) {
            let case = Case { program: program.clone(), threads: self.best.threads };
            let fails = self.fails(&case)?;
            shrinker.answer(fails);
            if fails {
                self.best = case;
                self.lab.shrunk(&self.best)?;
            }
        }
        Ok(shrinker.candidate().is_none())
    }

    fn confirm(&mut self) -> Result<Fault, Halt> {
        let window = match self.is_leak() {
            true => SHORTEST_PERIOD,
            false => (2 * self.window).max(Duration::from_millis(100)),
        };
        // A leak takes many seconds to prove.
        let (least, most) = if self.is_leak() { (CONFIRMATIONS, CONFIRMATIONS) } else { ATTEMPTS };
        let (mut rate, mut cycles, mut exhibit) = (Rate::default(), 0, None::<Attempt>);
        while rate.attempts < least || rate.failed < CONFIRMATIONS {
            if rate.failed + most - rate.attempts < CONFIRMATIONS {
                return Err(Halt::Apart("its shrunk program did not fail again"));
            }
            // One long wait shows that the short silences are hangs.
            let has_hung = exhibit.as_ref().is_some_and(|it| it.outcome.status == Status::Hang);
            let rigour = match () {
                () if self.is_leak() => Rigour::Leaks,
                () if has_hung => Rigour::Quick,
                () => Rigour::Patient,
            };
            let attempt = self.lab.run(&self.best, Manner { window, rigour })?;
            rate.attempts += 1;
            let status = attempt.outcome.status;
            if status.is_broken_promise() && (status == Status::Leak) == self.is_leak() {
                rate.failed += 1;
                cycles = cycles.max(attempt.cycles);
                exhibit.get_or_insert(attempt);
            }
        }
        let Attempt { outcome, output, .. } = exhibit.expect("it has failed");
        Ok(Fault {
            text: self.best.program.file.text.clone(),
            threads: self.best.threads,
            operations: self.best.program.operations().len(),
            features: telling(&self.best),
            other_faces: Vec::new(),
            outcome,
            output,
            rate,
            window,
            cycles,
            program: 0,
            found_s: 0.0,
            checks: None,
        })
    }
}
