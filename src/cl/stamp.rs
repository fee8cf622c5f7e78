//! The unit of profiling stamps.

/// The specification's nanoseconds.
#[cfg(not(target_os = "macos"))]
pub(super) fn to_ns(stamp: u64) -> u64 {
    stamp
}

/// Apple's driver counts in ticks of the Mach clock, which on its own processors last 41.7 ns.
#[cfg(target_os = "macos")]
pub(super) fn to_ns(stamp: u64) -> u64 {
    unsafe extern "C" {
        fn mach_timebase_info(ns_per_tick: *mut [u32; 2]) -> i32;
    }
    let mut ns_per_tick = [1, 1];
    // SAFETY: it writes a numerator and a denominator of 32 bits each.
    unsafe { mach_timebase_info(&raw mut ns_per_tick) };
    (u128::from(stamp) * u128::from(ns_per_tick[0]) / u128::from(ns_per_tick[1])) as u64
}
