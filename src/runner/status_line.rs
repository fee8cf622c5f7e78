//! The line on stderr that changes while a run goes on, and the messages above it.

use std::io::{IsTerminal, Write};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::report::plain;

/// Few enough that drawing takes nothing from the driver.
const DRAWS_PER_SECOND: u8 = 4;

pub struct StatusLine {
    /// Hidden unless stderr is a terminal.
    pub bar: ProgressBar,
    quiet: bool,
}

impl StatusLine {
    pub fn new(template: &'static str, quiet: bool) -> Self {
        let target = match !quiet && std::io::stderr().is_terminal() {
            true => ProgressDrawTarget::stderr_with_hz(DRAWS_PER_SECOND),
            false => ProgressDrawTarget::hidden(),
        };
        let style = ProgressStyle::with_template(template).expect("it is valid");
        Self { bar: ProgressBar::with_draw_target(None, target).with_style(style), quiet }
    }

    pub fn say(&self, text: &str) {
        if !self.quiet {
            // A closed stderr must not end the run.
            self.bar.suspend(|| drop(writeln!(std::io::stderr(), "{}", plain(text))));
        }
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
