//! Bounds far above real use, so that a slip of the finger is refused before it costs anything.

use std::time::Duration;

pub const MAX_THREADS: u64 = 16_384;
/// That run at once in one trial.
pub const MAX_PROCESSES: usize = 1024;
/// The trials that one worker runs in turn.
pub const MAX_BATCH: usize = 256;
/// Of a job.
pub const MAX_GROUPS: usize = 16;
pub const MAX_MEM_BYTES: u64 = 1 << 40;
/// The powers of two in this range.
pub const MATRIX_ORDERS: std::ops::RangeInclusive<u32> = 16..=512;
pub const MAX_DEPTH: u32 = 64;
pub const MAX_CONFIGS: usize = 100_000;
/// Of one scenario file: its own axes, the values of each, their combinations, and a name's length.
pub const MAX_FILE_AXES: usize = 6;
pub const MAX_AXIS_VALUES: usize = 256;
pub const MAX_COMBINATIONS: usize = 1024;
pub const MAX_AXIS_NAME: usize = 24;
pub const MAX_TRIALS: usize = 1_000_000;
pub const MAX_CYCLES: u64 = 1_000_000_000_000;
pub const MAX_DURATION: Duration = Duration::from_secs(366 * 24 * 3600);
/// The longest file or line that is read whole.
pub const MAX_TEXT_BYTES: u64 = 256 << 20;
/// Of a recording: its calls, and its bytes before compression. A replay holds them all in memory.
pub const MAX_RECORDED_CALLS: u64 = 4_000_000;
pub const MAX_RECORDING_BYTES: u64 = 4 << 30;
pub const MAX_STAGES: usize = 8;

/// A wait is no hang until it has taken this many times as long as the slowest that returned.
pub const SLOWEST_WAIT_FACTOR: u32 = 4;
