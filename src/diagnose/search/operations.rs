//! Shrinking the operations of a scenario file, at the load at which that began.

use crate::analysis::rate::Rate;
use crate::diagnose::evidence::{Ledger, Probe};
use crate::language::{Program, Setting, Shrinker};

/// The luck that a smaller program may owe its pass to. A wrong pass only leaves a line in.
const PLAUSIBLE: f64 = 0.1;
const MOST_ATTEMPTS: u32 = 10;
/// The smallest program is run this often, for its rate.
const CONFIRMATIONS: u32 = 5;

/// A file, and the setting of its failure.
#[derive(Clone, Debug)]
pub struct Shrinkable {
    pub program: Program,
    pub setting: Setting,
}

/// Follows the ledger's trials of smaller programs, which it must see one by one.
pub struct Operations {
    /// With the probe of the whole program, and how many passes clear a candidate.
    begun: Option<(Shrinker, Probe, u32)>,
    file: Shrinkable,
}

fn probe(base: &Probe, program: &Program) -> Probe {
    Probe { file: Some(program.file.clone()), ..base.clone() }
}

impl Operations {
    pub fn new(file: Shrinkable) -> Self {
        Self { begun: None, file }
    }

    fn begin(&self, ledger: &Ledger, base: Probe) -> (Shrinker, Probe, u32) {
        let mem_bytes = base.config.mem_bytes.unwrap_or_default();
        let setting = Setting { threads: base.config.threads, mem_bytes, ..self.file.setting };
        let passes = ledger.rate(&base).passes_needed(PLAUSIBLE).min(MOST_ATTEMPTS);
        (Shrinker::new(&self.file.program, setting), base, passes)
    }

    pub fn wish(&self, ledger: &Ledger) -> Option<Probe> {
        let Some((shrinker, base, _)) = &self.begun else {
            let (shrinker, base, _) = self.begin(ledger, ledger.at(ledger.smallest()?));
            return shrinker.candidate().map(|candidate| probe(&base, candidate));
        };
        let best = probe(base, shrinker.best());
        let is_unsure =
            ledger.rate(&best).fails() && ledger.trials(&best).len() < CONFIRMATIONS as usize;
        shrinker.candidate().map(|candidate| probe(base, candidate)).or(is_unsure.then_some(best))
    }

    /// The ledger has just taken a trial of `tried`.
    pub fn observe(&mut self, ledger: &Ledger, tried: &Probe) {
        if self.begun.is_none() {
            self.begun = Some(self.begin(ledger, Probe { file: None, ..tried.clone() }));
        }
        let Some((shrinker, base, passes)) = &mut self.begun else { return };
        if shrinker.candidate().is_some_and(|candidate| probe(base, candidate) == *tried) {
            let Rate { failed, .. } = ledger.rate(tried);
            if failed > 0 || ledger.trials(tried).len() >= *passes as usize {
                shrinker.answer(failed > 0);
            }
        }
    }
}
