//! How much a scenario file may ask for. docs/language.md states the same.

pub const FILE_BYTES: usize = 64 << 10;
/// All kernel files of one scenario together.
pub const KERNEL_BYTES: usize = 128 << 10;
pub const NESTING: usize = 6;
/// Nested repeats count as their product.
pub const REPETITIONS: u64 = 1_000_000;
/// Objects under one name.
pub const COUNT: u64 = 65_536;
/// The turns after which the lists of one statement start again together.
pub const TURNS: usize = 1024;
/// Short-lived threads of one stress thread at a time.
pub const THREADS: usize = 16;
pub const PROCESSES: u64 = 100;
pub const SLEEP_US: u64 = 1_000_000;
/// The points in time that the lint orders: about four for each command.
pub const LINT_POINTS: usize = 16_384;
pub const STAGES: usize = crate::model::limits::MAX_STAGES;
/// Of one object, or of all under one name.
pub const OBJECT_BYTES: u64 = 1 << 40;
/// Cycles until a loop's lists start again together, where it is compared with a first run.
pub const COMPARED_PERIOD: usize = 32;
