//! The library behind `--perturb schedule`: it makes threads sleep at some of the driver's locks.
//!
//! A sleep lets another thread into a race's window, even on one core. Few call sites sleep at any
//! one time, so that the other threads run at full speed, and the choice changes many times a second.
//!
//! Like the shim, it is a crate of its own without dependencies, which `build.rs` compiles, and it
//! never panics or prints. `program/c/frame/perturb.c` does the same for a reproducer.
#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#![allow(unsafe_code)]

#[path = "../model/delays.rs"]
mod rule;

use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use rule::{
    CHOICE_MS, FREE_SLEEP_US, LONGEST_SLEEP_US, ONE_PASS_IN, ONE_SITE_IN, PAGE_OFFSET,
    SEED_VARIABLE,
};

const RTLD_NEXT: *mut c_void = -1isize as *mut c_void;
const SYS_FUTEX: c_long = if cfg!(target_arch = "x86_64") { 202 } else { 98 };
const SYS_NANOSLEEP: c_long = if cfg!(target_arch = "x86_64") { 35 } else { 101 };

unsafe extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn __errno_location() -> *mut c_int;
}

/// Until this is set, nothing sleeps.
static BEGUN: OnceLock<(u64, Instant)> = OnceLock::new();

#[cfg_attr(exported, unsafe(link_section = ".init_array"))]
#[used]
static CONSTRUCTOR: extern "C" fn() = begin;

extern "C" fn begin() {
    if let Some(seed) = std::env::var(SEED_VARIABLE).ok().and_then(|seed| seed.parse().ok()) {
        BEGUN.get_or_init(|| (mix(seed), Instant::now()));
    }
}

thread_local! {
    /// When the thread first came to a chosen site, and how long it has slept since, in microseconds.
    static TIMES: Cell<Option<(u64, u64)>> = const { Cell::new(None) };
}

/// SplitMix64.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

/// Sleeps now and then, if `site` is among those chosen at present.
fn pass(site: usize) {
    let Some(&(seed, began)) = BEGUN.get() else { return };
    let now = began.elapsed();
    let choice = mix(seed.wrapping_add(now.as_millis() as u64 / CHOICE_MS));
    let dice = mix(choice ^ now.as_nanos() as u64);
    if !mix(choice ^ site as u64 & PAGE_OFFSET).is_multiple_of(ONE_SITE_IN)
        || !dice.is_multiple_of(ONE_PASS_IN)
    {
        return;
    }
    let now_us = now.as_micros() as u64;
    let (first_us, slept_us) = TIMES.get().unwrap_or((now_us, 0));
    if slept_us > now_us.saturating_sub(first_us) / 2 + FREE_SLEEP_US {
        return;
    }
    let timespec: [c_long; 2] = [0, 1000 * (1 + (dice >> 8) % LONGEST_SLEEP_US) as c_long];
    // SAFETY: the array has the layout of a `timespec`, and `errno` is this thread's. The bare
    // system call is no cancellation point, and nor are the functions that sleep here.
    unsafe {
        let errno = *__errno_location();
        real_syscall()(SYS_NANOSLEEP, timespec.as_ptr() as c_long, 0);
        *__errno_location() = errno;
    }
    let length_us = (began.elapsed() - now).as_micros() as u64;
    TIMES.set(Some((first_us, slept_us + length_us)));
}

/// The function of this name that the process would have called without this library.
fn next(name: &CStr, found: &AtomicPtr<c_void>) -> *mut c_void {
    if found.load(Relaxed).is_null() {
        // SAFETY: the name ends in NUL.
        found.store(unsafe { dlsym(RTLD_NEXT, name.as_ptr()) }, Relaxed);
    }
    found.load(Relaxed)
}

type Syscall = unsafe extern "C" fn(c_long, ...) -> c_long;

fn real_syscall() -> Syscall {
    static FOUND: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    // SAFETY: the C library has the function, with this type.
    unsafe { std::mem::transmute::<*mut c_void, Syscall>(next(c"syscall", &FOUND)) }
}

/// Rust's and TBB's locks make their futex calls through this. Its site is the futex's operation.
///
/// # Safety
/// As for the C library's. On both architectures, variadic integers are passed like fixed ones.
#[cfg_attr(exported, unsafe(no_mangle))]
pub unsafe extern "C" fn syscall(
    number: c_long,
    first: c_long,
    second: c_long,
    third: c_long,
    fourth: c_long,
    fifth: c_long,
    sixth: c_long,
) -> c_long {
    if number == SYS_FUTEX {
        pass(second as usize);
    }
    // SAFETY: the caller's promise.
    let result = unsafe { real_syscall()(number, first, second, third, fourth, fifth, sixth) };
    if number == SYS_FUTEX {
        pass(!second as usize);
    }
    result
}

#[derive(PartialEq)]
enum Sleep {
    Before,
    After,
}

type LockFunction = unsafe extern "C" fn(*mut c_void) -> c_int;

/// Each function hands its return address, which is the call site, to one that does the work.
macro_rules! interpose {
    ($($name:ident, $symbol:literal: $sleep:expr;)*) => {$(
        /// # Safety
        /// As for the C library's.
        #[cfg_attr(exported, unsafe(no_mangle))]
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name(lock: *mut c_void) -> c_int {
            unsafe extern "C" fn from_site(lock: *mut c_void, site: usize) -> c_int {
                static FOUND: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
                if $sleep == Sleep::Before {
                    pass(site);
                }
                // SAFETY: the C library has the function, with this type, and gets the caller's lock.
                let result = unsafe {
                    std::mem::transmute::<*mut c_void, LockFunction>(next($symbol, &FOUND))(lock)
                };
                if $sleep == Sleep::After {
                    pass(site);
                }
                result
            }
            #[cfg(target_arch = "x86_64")]
            naked_asm!("mov rsi, [rsp]", "jmp {}", sym from_site);
            #[cfg(target_arch = "aarch64")]
            naked_asm!("mov x1, x30", "b {}", sym from_site);
        }
    )*};
}

// A window opens before a lock is taken, and after it is given up.
interpose! {
    pthread_mutex_lock, c"pthread_mutex_lock": Sleep::Before;
    pthread_rwlock_rdlock, c"pthread_rwlock_rdlock": Sleep::Before;
    pthread_rwlock_wrlock, c"pthread_rwlock_wrlock": Sleep::Before;
    pthread_mutex_unlock, c"pthread_mutex_unlock": Sleep::After;
    pthread_rwlock_unlock, c"pthread_rwlock_unlock": Sleep::After;
}
