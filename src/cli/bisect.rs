//! `--bisect`: the exit statuses that `git bisect run` reads.

use std::process::ExitCode;

use super::Exit;

const FLAG: &str = "--bisect";
/// git skips the commit. It would take clstress's own 2, 3 and 4 for a bad one.
const CANNOT_TELL: u8 = 125;

#[derive(clap::Args)]
pub struct BisectArgs {
    /// Exit with 0, 1 or 125, for `git bisect run`: 125 if the driver does not load or there is no verdict
    #[arg(long, conflicts_with = "dry_run", help_heading = "Trials")]
    pub bisect: bool,
}

/// For a command line that cannot be parsed, as when the build has left no driver.
pub fn is_among(words: &[String]) -> bool {
    words.iter().take_while(|word| *word != "--").any(|word| word == FLAG)
}

pub fn exit_code(exit: Exit, bisects: bool) -> ExitCode {
    match exit {
        Exit::BadInput | Exit::Trouble | Exit::Inconclusive if bisects => CANNOT_TELL.into(),
        _ => exit.into(),
    }
}
