//! A rule, and the decision whether it fires on a call.

use crate::action::Action;
use crate::call::Call;
use crate::{count, log, tls_destructor};
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Once, OnceLock};
use std::time::{Duration, Instant};

/// Per-thread state is a fixed array, which has no destructor and so outlasts the application's.
pub const MAX_RULES: usize = 32;

thread_local! {
    static THREAD_WAS_COUNTED: [Cell<bool>; MAX_RULES] = const { [const { Cell::new(false) }; MAX_RULES] };
}

#[derive(Debug, Default, PartialEq)]
pub struct Conditions {
    pub call: Option<&'static str>,
    pub nth: Option<u64>,
    pub from: Option<u64>,
    pub until: Option<u64>,
    pub every: Option<u64>,
    /// Since the first call that met the conditions which do not count calls.
    pub after: Option<Duration>,
    pub threads: Option<u64>,
    pub process: Option<u64>,
    pub icd: Option<String>,
    pub in_tls_destructor: bool,
}

#[derive(Debug)]
pub struct Rule {
    /// Its position in `CLSTRESS_LAYER`.
    pub index: usize,
    /// The action as it was written.
    pub name: String,
    pub action: Action,
    pub conditions: Conditions,
    calls_matched: AtomicU64,
    first_matched: OnceLock<Instant>,
    threads_seen: AtomicU64,
    process_number: OnceLock<u64>,
    announced: Once,
}

impl Rule {
    pub fn new(index: usize, name: &str, action: Action, conditions: Conditions) -> Self {
        Self {
            index,
            name: name.to_owned(),
            action,
            conditions,
            calls_matched: AtomicU64::new(0),
            first_matched: OnceLock::new(),
            threads_seen: AtomicU64::new(0),
            process_number: OnceLock::new(),
            announced: Once::new(),
        }
    }

    /// Does the set-up that must precede the first call.
    pub fn prepare(&self) {
        if self.conditions.in_tls_destructor {
            tls_destructor::calibrate();
        }
        if self.action == Action::Count {
            count::report_at_exit();
        }
    }

    fn names(&self, call: &str) -> bool {
        self.conditions.call.is_none_or(|wanted| wanted == call)
    }

    pub fn intercepts(&self, call: &str) -> bool {
        self.action.relies_on(call) || self.action.applies_to(call) && self.names(call)
    }

    /// Counts the call, and says whether it meets every condition.
    pub fn is_due(&self, call: &Call) -> bool {
        let when = &self.conditions;
        let matches = self.names(call.name())
            && (!when.in_tls_destructor || tls_destructor::is_running())
            && when.process.is_none_or(|wanted| wanted == self.process_number())
            && when.threads.is_none_or(|wanted| self.count_thread() >= wanted)
            && when
                .after
                .is_none_or(|wait| self.first_matched.get_or_init(Instant::now).elapsed() >= wait);
        if !matches || [when.nth, when.from, when.until, when.every] == [None; 4] {
            return matches;
        }
        let number = self.calls_matched.fetch_add(1, Relaxed) + 1;
        when.nth.is_none_or(|nth| number == nth)
            && when.from.is_none_or(|from| number >= from)
            && when.until.is_none_or(|until| number <= until)
            && when.every.is_none_or(|every| number.is_multiple_of(every))
    }

    /// Like `is_due`, and logs it.
    pub fn fires(&self, call: &Call) -> bool {
        let due = self.is_due(call);
        if due {
            self.announce(call.name());
        }
        due
    }

    /// Logs the first firing. Other threads wait for the line, so that their fault cannot beat it.
    pub fn announce(&self, call: &str) {
        self.announced.call_once(|| log::fired(&self.name, call));
    }

    pub fn has_fired(&self) -> bool {
        self.announced.is_completed()
    }

    fn process_number(&self) -> u64 {
        *self.process_number.get_or_init(|| log::take_process_number(self.index))
    }

    fn count_thread(&self) -> u64 {
        if !THREAD_WAS_COUNTED.with(|counted| counted[self.index].replace(true)) {
            self.threads_seen.fetch_add(1, Relaxed);
        }
        self.threads_seen.load(Relaxed)
    }
}
