//! A recording of an application's calls, as a run refers to it.

use serde::{Deserialize, Serialize};

use super::{APPLICATION_PREFIX, Config};

/// What a recording is called in a run, before the name of its program.
pub const REPLAY_PREFIX: &str = "replay:";

/// "replay:ffmpeg" for "app:ffmpeg".
pub fn replay_name(application: &str) -> String {
    format!("{REPLAY_PREFIX}{}", application.trim_start_matches(APPLICATION_PREFIX))
}

impl Config {
    pub fn is_replay(&self) -> bool {
        self.scenario.starts_with(REPLAY_PREFIX)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Replay {
    /// The recording's folder. An anonymous copy has none.
    pub folder: String,
    /// Of the recording's file.
    pub digest: String,
    pub edits: Edits,
}

/// How a replay differs from the recording. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Edits {
    /// The first and last number of each stretch of calls that is kept. `None` keeps all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<Vec<(usize, usize)>>,
    /// Contexts and programs are made before the first pass, and last until the end.
    pub builds_once: bool,
    /// Each kernel is an empty one with a plain name, and its numbers are zeros.
    pub empty_kernels: bool,
    /// The data going in is clstress's own.
    pub pattern_data: bool,
    pub one_thread: bool,
    /// No plain buffer is larger.
    pub most_bytes: Option<u64>,
}

impl Edits {
    /// `numbers` ascend.
    pub fn keeping(&self, numbers: &[usize]) -> Self {
        let stretches = numbers.chunk_by(|number, next| number + 1 == *next);
        let kept = stretches.map(|stretch| (stretch[0], stretch[stretch.len() - 1]));
        Self { kept: Some(kept.collect()), ..self.clone() }
    }

    pub fn keeps(&self, number: usize) -> bool {
        self.kept.as_ref().is_none_or(|kept| {
            let next = kept.partition_point(|&(_, last)| last < number);
            kept.get(next).is_some_and(|&(first, _)| first <= number)
        })
    }
}

/// Where a trial keeps an application's calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordTo {
    /// An empty file.
    pub path: String,
    pub trial: u32,
    pub most_bytes: u64,
}

/// What a trial recorded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recorded {
    pub calls: u64,
    /// On the disk.
    pub file_bytes: u64,
    /// Why the recording ended before the application did.
    pub cut_short: Option<String>,
    /// The functions whose calls cannot be replayed.
    pub unrecorded: Vec<String>,
}

/// What a trial of a replay saw, besides its speed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Replayed {
    /// The time of one copy's builds, where no cycle includes it.
    pub build_s: Option<f64>,
    /// The reads and maps of one pass whose data only passed through transfers.
    pub transferred_outputs: u64,
    /// Those that hold a kernel's output, and have a digest in the recording.
    pub kernel_outputs: u64,
    /// Of those, how many differed in some pass, where that convicts nobody.
    pub differing_outputs: u64,
    /// "call 812 (clEnqueueReadBuffer)".
    pub first_difference: Option<String>,
}
