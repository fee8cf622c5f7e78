//! What the worker holds between its windows, when no cycle is under way.

use std::time::Duration;

use crate::analysis::leak::{self, LAST_REST, LONG_WINDOW, LONGEST_REST, MOST_PERIODS, REST};
use crate::board::{Board, Call};
use crate::model::{Assignment, Sample, Vitals};
use crate::scenarios::{Counts, Scenario};
use crate::vitals::{self, Nvml};

pub struct Readings<'a> {
    board: &'a Board,
    nvml: Option<Nvml>,
    watches_for_leak: bool,
    in_batch: bool,
    taken: Vec<Sample>,
}

impl<'a> Readings<'a> {
    /// Takes the reading before the first window. A batch's trials are short, and get none unasked.
    pub fn begin(
        board: &'a Board,
        assignment: &Assignment,
        scenario: &Scenario,
        in_batch: bool,
    ) -> Option<Self> {
        if in_batch && assignment.leak_watch.is_none() {
            return None;
        }
        let open =
            || board.main_slot().during(Call::NVML, || Nvml::open(&assignment.target.device));
        let mut readings = Self {
            board,
            // NVML would keep a part of the driver loaded, which some scenarios unload.
            nvml: if scenario.counts == Counts::Everything { open() } else { None },
            watches_for_leak: assignment.leak_watch.is_some(),
            in_batch,
            taken: Vec::with_capacity(MOST_PERIODS + 1),
        };
        readings.keep(readings.now());
        Some(readings)
    }

    /// Takes the reading after a window of this length, and tells whether another should follow.
    pub fn after_window(&mut self, length: Duration) -> bool {
        if self.in_batch {
            self.keep(self.now());
            return leak::needs_another_short_window(&self.taken);
        }
        let vitals = match self.watches_for_leak {
            true => self.after_period(),
            false if length >= LONG_WINDOW => self.at_rest(LAST_REST),
            false => self.now(),
        };
        self.keep(vitals);
        self.watches_for_leak && leak::is_undecided(&self.taken[1..])
    }

    fn after_period(&self) -> Vitals {
        let vitals = self.at_rest(REST);
        let all = [&self.taken[1..], &[Sample { cycles: self.board.cycles(), vitals }]].concat();
        if leak::leak(&all).is_some() { self.at_rest(LAST_REST) } else { vitals }
    }

    fn keep(&mut self, vitals: Vitals) {
        self.taken.push(Sample { cycles: self.board.cycles(), vitals });
        self.board.header().readings.store(&self.taken);
    }

    fn now(&self) -> Vitals {
        let mut vitals = vitals::of_this_process();
        if let Some(nvml) = &self.nvml {
            let used = self.board.main_slot().during(Call::NVML, || nvml.used_bytes());
            vitals.device_bytes = used.or(vitals.device_bytes);
        }
        vitals
    }

    /// Waits until the process has given nothing back for `quiet`.
    fn at_rest(&self, quiet: Duration) -> Vitals {
        let (mut earlier, mut quiet_for) = (self.now(), Duration::ZERO);
        for _ in 0..LONGEST_REST.as_millis() / REST.as_millis() {
            std::thread::sleep(REST);
            self.board.main_slot().beat();
            let now = self.now();
            let draining = leak::is_draining(&earlier, &now);
            (earlier, quiet_for) = (now, if draining { Duration::ZERO } else { quiet_for + REST });
            if quiet_for >= quiet {
                break;
            }
        }
        earlier
    }
}
