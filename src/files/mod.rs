//! All access to a run folder, or to the folder of a comparison.
//!
//! A file is whole, old or new, whatever happens. Only what clstress wrote, and nobody has changed
//! since, is replaced or removed. No link is followed out of the folder.

mod dir;
mod links;
mod list;
#[cfg(test)]
mod tests;

use std::sync::{Mutex, PoisonError};

pub use dir::{Dir, KEPT, is_bookkeeping, is_writable, names_in};
pub use links::{is_inside, is_shared, is_taken, open, read};

static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// What this process has kept or left unread so far, a sentence each.
pub fn take_warnings() -> Vec<String> {
    std::mem::take(&mut WARNINGS.lock().unwrap_or_else(PoisonError::into_inner))
}

/// A file may be written many times, and is named once.
pub fn warn(text: String) {
    let mut warnings = WARNINGS.lock().unwrap_or_else(PoisonError::into_inner);
    if !warnings.contains(&text) {
        warnings.push(text);
    }
}
