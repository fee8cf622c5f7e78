//! Progress on stderr: one line that changes on a terminal, a line now and then anywhere else.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::state::Search;
use crate::model::units::count;
use crate::plan::roughly;
use crate::report::plain;
use crate::runner::StatusLine;

const SAY_EVERY: Duration = Duration::from_secs(30);

pub struct Progress {
    line: StatusLine,
    said_at: Mutex<Instant>,
}

impl Progress {
    pub fn new(quiet: bool) -> Self {
        Self { line: StatusLine::new("{wide_msg}", quiet), said_at: Instant::now().into() }
    }

    pub fn say(&self, text: &str) {
        self.line.say(text);
    }

    pub fn show(&self, label: &str, search: &Search, left: Duration) {
        let (programs, faults) =
            (count(search.programs, "program"), count(search.faults.len() as u64, "fault"));
        let line = format!("{label}: {programs} run, {faults} so far, {} left", roughly(left));
        if !self.line.bar.is_hidden() {
            self.line.bar.set_message(plain(&line));
        } else if let Ok(mut said_at) = self.said_at.lock()
            && said_at.elapsed() >= SAY_EVERY
        {
            *said_at = Instant::now();
            self.say(&line);
        }
    }
}
