//! The CPU's time-stamp counter, by which the shim times calls: it costs a third of the system's clock.
//!
//! The shim includes this file with `#[path]`.
#![allow(dead_code, reason = "the shim and the supervisor each use a part")]

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// A scale is the nanoseconds of one tick, with this many bits of fraction.
const FRACTION_BITS: u32 = 32;
const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";

#[inline]
fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction.
    let ticks = unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    let ticks = 0;
    ticks
}

/// Nanoseconds from an origin that all processes share. `scale` is what [`scale`] gave.
#[inline]
pub fn now_ns(scale: u64) -> u64 {
    ((u128::from(ticks()) * u128::from(scale)) >> FRACTION_BITS) as u64
}

/// `None` unless the system itself keeps time by the counter, which is then steady on all CPUs.
pub fn scale() -> Option<u64> {
    static SCALE: LazyLock<Option<u64>> = LazyLock::new(|| {
        std::fs::read_to_string(CLOCK_SOURCE).ok().filter(|source| source.trim() == "tsc")?;
        let (began, first_tick) = reading()?;
        std::thread::sleep(Duration::from_millis(5));
        let (ended, last_tick) = reading()?;
        let ns = (ended - began).as_nanos() << FRACTION_BITS;
        ns.checked_div(last_tick.checked_sub(first_tick)?.into())?.try_into().ok()
    });
    *SCALE
}

/// Both clocks at one moment: the best of a few tries, since the thread may be preempted.
fn reading() -> Option<(Instant, u64)> {
    let tries = (0..8).map(|_| (ticks(), Instant::now(), ticks()));
    let (before, now, after) =
        tries.min_by_key(|(before, _, after)| after.wrapping_sub(*before))?;
    Some((now, before.midpoint(after)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counter_keeps_the_systems_time() {
        let Some(scale) = scale() else { return };
        let (outer, first_ns, inner) = (Instant::now(), now_ns(scale), Instant::now());
        std::thread::sleep(Duration::from_millis(20));
        let (least, last_ns, most) = (inner.elapsed(), now_ns(scale), outer.elapsed());
        let counted = Duration::from_nanos(last_ns - first_ns);
        assert!((least.mul_f64(0.99)..most.mul_f64(1.01)).contains(&counted), "{counted:?}");
    }
}
