//! When `--perturb schedule` makes a thread sleep. The library of delays and `repro.c` both follow it.

/// Holds the seed, in a process that has the library.
pub const SEED_VARIABLE: &str = "CLSTRESS_DELAY_SEED";

/// The part of a call site's address that is the same wherever its library is loaded.
pub const PAGE_OFFSET: u64 = 0xfff;
/// One call site in this many is chosen, and for this long.
pub const ONE_SITE_IN: u64 = 4;
pub const CHOICE_MS: u64 = 16;
/// A thread sleeps at one pass in this many through a chosen site.
pub const ONE_PASS_IN: u64 = 4;
pub const LONGEST_SLEEP_US: u64 = 200;
/// Beyond this much, a thread sleeps for half of its time at most.
pub const FREE_SLEEP_US: u64 = 2000;
