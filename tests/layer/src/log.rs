//! The files that the layer writes. Each line is one append, so threads and processes can share them.

use crate::fault::die;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static LOG: LazyLock<Option<PathBuf>> = LazyLock::new(|| path_in("CLSTRESS_LAYER_LOG"));

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn open(path: &Path) -> File {
    let file = File::options().append(true).create(true).open(path);
    file.unwrap_or_else(|error| die(&format!("cannot open {}: {error}", path.display())))
}

fn append(mut file: &File, text: &str) {
    file.write_all(text.as_bytes()).unwrap_or_else(|error| die(&format!("cannot log: {error}")));
}

pub fn line(text: &str) {
    if let Some(path) = &*LOG {
        append(&open(path), &format!("{text}\n"));
    }
}

pub fn fired(action: &str, call: &str) {
    line(&format!("fired {action} {call}"));
}

/// A file that all processes share, for a rule that has `key`.
pub fn open_beside(extension: &str, key: &str) -> File {
    let Some(log) = &*LOG else { die(&format!("`{key}` needs CLSTRESS_LAYER_LOG")) };
    open(&log.with_added_extension(extension))
}

/// Numbers the processes that reach a rule, from 1, by where each one's byte lands in a file.
pub fn take_process_number(rule_index: usize) -> u64 {
    let mut file = open_beside(&format!("processes-{rule_index}"), "process=");
    append(&file, ".");
    file.stream_position().unwrap_or_else(|error| die(&format!("cannot count processes: {error}")))
}

/// The list of every call, by thread.
pub struct CallRecord(File);

impl CallRecord {
    pub fn named_in(variable: &str) -> Option<Self> {
        path_in(variable).map(|path| Self(open(&path)))
    }

    pub fn append(&self, call: &str) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static NUMBER: usize = THREADS.fetch_add(1, Relaxed));
        append(&self.0, &format!("{} {call}\n", NUMBER.with(|number| *number)));
    }
}
