//! Progress on stderr: one line that changes on a terminal, a line now and then anywhere else.

use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::state::Search;
use crate::model::units::count;
use crate::plan::roughly;
use crate::report::plain;

const SAY_EVERY: Duration = Duration::from_secs(30);

pub struct Progress {
    bar: ProgressBar,
    quiet: bool,
    said_at: Mutex<Instant>,
}

impl Progress {
    pub fn new(quiet: bool) -> Self {
        let target = match !quiet && std::io::stderr().is_terminal() {
            true => ProgressDrawTarget::stderr_with_hz(4),
            false => ProgressDrawTarget::hidden(),
        };
        let style = ProgressStyle::with_template("{wide_msg}").expect("it is valid");
        let bar = ProgressBar::with_draw_target(None, target).with_style(style);
        Self {
            bar: bar.with_finish(ProgressFinish::AndClear),
            quiet,
            said_at: Instant::now().into(),
        }
    }

    pub fn say(&self, line: &str) {
        if !self.quiet {
            self.bar.suspend(|| _ = writeln!(std::io::stderr(), "{}", plain(line)));
        }
    }

    pub fn show(&self, label: &str, search: &Search, left: Duration) {
        let (programs, faults) =
            (count(search.programs, "program"), count(search.faults.len() as u64, "fault"));
        let line = format!("{label}: {programs} run, {faults} so far, {} left", roughly(left));
        if !self.bar.is_hidden() {
            self.bar.set_message(plain(&line));
        } else if let Ok(mut said_at) = self.said_at.lock()
            && said_at.elapsed() >= SAY_EVERY
        {
            *said_at = Instant::now();
            self.say(&line);
        }
    }
}
