//! Files of known failures: made from runs, and read for `--expect`.
//!
//! Whether an entry covers a failure is [`crate::model::KnownFailure`]'s to say.

mod derive;
mod file;

pub use derive::known_failures;
pub use file::{read, text};
