//! An axis that a scenario file declares for a number of its own.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Deserializer, Serialize};

use super::limits::{MAX_AXIS_NAME, MAX_AXIS_VALUES};
use super::{Axis, lists};

/// The column that names a row's file axes. Each of them has a column of its own name.
pub const FILE_AXES_COLUMN: &str = "file_axes";

/// Its name: a lower-case letter, then letters, digits and `_`. Each is kept once for the whole
/// process, so that an [`Axis`] stays a plain value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct FileAxis(&'static str);

impl FileAxis {
    pub fn name(self) -> &'static str {
        self.0
    }

    /// The values of a LIST, each once.
    pub fn values(text: &str) -> Result<Vec<u64>, String> {
        let value = |text: &str| match text.bytes().all(|byte| byte.is_ascii_digit()) {
            true if !text.is_empty() => text.parse().map_err(|_| format!("{text} is too large")),
            _ if text.ends_with(|last: char| !last.is_ascii_alphabetic()) => {
                Err(format!("{text} is not a whole number"))
            }
            _ => lists::size(text),
        };
        let mut values = lists::list(text, value, Some(1), MAX_AXIS_VALUES)?;
        let mut seen = BTreeSet::new();
        values.retain(|&value| seen.insert(value));
        match seen.last() {
            Some(&most) if most > u32::MAX.into() => Err(format!("{most} is not below 4 GiB")),
            _ => Ok(values),
        }
    }
}

impl FromStr for FileAxis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
        let name = text.to_ascii_lowercase();
        let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_plain || name.len() > MAX_AXIS_NAME {
            return Err(format!(
                "an axis's name is a letter and then letters, digits and _, {MAX_AXIS_NAME} at most"
            ));
        }
        let is_it = |axis: &&Axis| [axis.flag(), axis.column()].contains(&&*name);
        if let Some(axis) = Axis::ALL.iter().find(is_it) {
            return Err(format!("{name} is the built-in axis --{}", axis.flag()));
        }
        let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = names.get(&*name).copied().unwrap_or_else(|| name.leak());
        names.insert(kept);
        Ok(Self(kept))
    }
}

impl<'de> Deserialize<'de> for FileAxis {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for FileAxis {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}
