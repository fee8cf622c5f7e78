//! The steps that are no OpenCL call: the model's work, and the waits between threads.

use std::alloc::Layout;
use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicIsize, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot_core::{DEFAULT_PARK_TOKEN, DEFAULT_UNPARK_TOKEN, park, unpark_all};

use super::Process;
use crate::cl::{self, Result, sanitizer};
use crate::model::Call;
use crate::model::limits::SLOWEST_WAIT_FACTOR;
use crate::program::code::{DIFFERS, Intrinsic, PAGE, PLACES, STRIDE, VARIES};
use crate::program::kernels::{self, BuiltIn, NATIVE_WORDS, TRANSPOSED_WORDS};
use crate::scenarios::parts::compare::{Difference, first_difference_where};

/// A wait yields this often before it begins to sleep.
const YIELDS: u32 = 200;
const NAP: Duration = Duration::from_micros(100);
/// Threads that wait for their first run must not look busy, like a compiler.
const TURN_NAP: Duration = Duration::from_millis(2);
/// How often a thread that awaits a signal looks for another's fault.
const FAULT_LOOK: Duration = Duration::from_millis(250);
/// What lent memory keeps just before its start: the block that it lies in.
type LentHead = (*mut u8, Layout);

/// The callbacks of all threads. While it grows, a missing one may be only in a backlog.
static ALL_CALLED: AtomicU64 = AtomicU64::new(0);
/// The longest wait that a callback has ended, in milliseconds.
static SLOWEST_CALLBACK_MS: AtomicU64 = AtomicU64::new(0);

/// Keeps releases apart from unset user events. The balance counts one kind up and the other down.
#[derive(Default)]
pub struct Exclusion {
    balance: AtomicIsize,
    queue: Mutex<()>,
}

/// # Safety
/// As for the module: `address` points at that many words, which this thread may change.
unsafe fn words<'a>(address: isize, count: isize) -> &'a mut [u32] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(address as *mut u32, count as usize) }
}

/// # Safety
/// As for [`words`], but other threads may be reading them too.
unsafe fn shared_words<'a>(address: isize, count: isize) -> &'a [u32] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(address as *const u32, count as usize) }
}

/// # Safety
/// As for [`shared_words`].
pub unsafe fn shared_bytes<'a>(address: isize, count: isize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(address as *const u8, count as usize) }
}

/// `expected` repeats for as long as `found` is.
fn same(found: &[u8], expected: &[u8], what: impl FnOnce() -> String) -> Result<()> {
    let mut periods = found.chunks(expected.len()).enumerate();
    let Some((period, found)) = periods.find(|(_, it)| !expected.starts_with(it)) else {
        return Ok(());
    };
    let at = found.iter().zip(expected).take_while(|(found, expected)| found == expected).count();
    let offset = period * expected.len() + at;
    Err(cl::wrong(format!("{} differs from what was written, at byte {offset}", what())))
}

/// Sleeps until the flag is signalled, or until any thread has a fault.
fn await_signal(flag: &AtomicIsize) -> Result<()> {
    let is_clear = || flag.load(Acquire) == 0;
    while is_clear() {
        cl::go_on()?;
        (0..YIELDS).take_while(|_| is_clear()).for_each(|_| std::thread::yield_now());
        let (key, until) = (flag.as_ptr() as usize, Some(Instant::now() + FAULT_LOOK));
        // SAFETY: the key is the address of our own cell, and the closures neither park nor panic.
        unsafe { park(key, is_clear, || {}, |_, _| {}, DEFAULT_PARK_TOKEN, until) };
    }
    sanitizer::acquire(flag);
    Ok(())
}

/// Waits until `done` holds of the cell, or until any thread has a fault. `on_nap` may give up.
fn wait_until(
    cell: &AtomicIsize,
    mut done: impl FnMut(&AtomicIsize) -> bool,
    mut on_nap: impl FnMut() -> Result<()>,
) -> Result<()> {
    let mut tries = 0;
    while !done(cell) {
        cl::go_on()?;
        if tries < YIELDS {
            tries += 1;
            std::thread::yield_now();
        } else {
            std::thread::sleep(NAP);
            on_nap()?;
        }
    }
    sanitizer::acquire(cell);
    Ok(())
}

impl Process {
    /// # Safety
    /// `arguments` must be the values that a step of the checked code gives `intrinsic`.
    pub unsafe fn intrinsic(&self, intrinsic: Intrinsic, arguments: &[isize]) -> Result<isize> {
        // SAFETY: the caller's promise. Each address is of a cell, a text or words, as `Intrinsic` says.
        unsafe {
            let cell = |address: isize| &*(address as *const AtomicIsize);
            let text = |address: isize| CStr::from_ptr(address as *const _).to_string_lossy();
            match (intrinsic, arguments) {
                (Intrinsic::Fresh, &[place]) => {
                    let place = (cell(place).fetch_add(STRIDE as isize, Relaxed) as usize)
                        .wrapping_add(STRIDE);
                    return Ok(self.noise[place % PLACES..].as_ptr() as isize);
                }
                (Intrinsic::Lend, &[data, bytes]) => return lend(shared_bytes(data, bytes), 0),
                (Intrinsic::Lend, &[data, bytes, padding]) => {
                    return lend(shared_bytes(data, bytes), padding as usize);
                }
                (
                    Intrinsic::Recognise,
                    &[output, is_alone, data, bytes, rows, row_pitch, slices, slice_pitch],
                ) => {
                    let row =
                        |number| data + number % rows * row_pitch + number / rows * slice_pitch;
                    let rows = (0..rows * slices).map(|number| shared_bytes(row(number), bytes));
                    self.replay.compare(&self.code, output as usize, is_alone != 0, rows)?
                }
                (Intrinsic::Copy, &[to, from, bytes]) => {
                    (to as *mut u8).copy_from(from as *const u8, bytes as usize)
                }
                (Intrinsic::Same, &[found, expected, bytes, period, what]) => {
                    let what = || text(what).into();
                    same(shared_bytes(found, bytes), shared_bytes(expected, period), what)?
                }
                (Intrinsic::Signal, &[flag]) => {
                    sanitizer::release(cell(flag));
                    cell(flag).store(1, Release);
                    unpark_all(flag as usize, DEFAULT_UNPARK_TOKEN);
                }
                (Intrinsic::AwaitSignal, &[flag]) => await_signal(cell(flag))?,
                (Intrinsic::Fill, &[to, word, bytes]) => words(to, bytes / 4).fill(word as u32),
                (Intrinsic::Compare, &[found, expected, bytes, what]) => {
                    let (found, expected) =
                        (shared_words(found, bytes / 4), shared_words(expected, bytes / 4));
                    let model = |range: Range<usize>| expected[range].iter().copied();
                    if let Some(Difference { index, found, expected }) =
                        first_difference_where(found, model, |expected| expected != 0)
                    {
                        let cycle = cl::current_slot().and_then(|slot| slot.current_cycle());
                        return Err(cl::wrong_data(&text(what), index, found, expected, cycle));
                    }
                }
                (Intrinsic::Follow(BuiltIn::Add), &[data, value, first, items]) => {
                    kernels::add(words(data + 4 * first, items), value as u32);
                }
                (Intrinsic::Follow(BuiltIn::Mix), &[data, from, value, first, items]) => {
                    kernels::mix(
                        words(data + 4 * first, items),
                        shared_words(from + 4 * first, items),
                        value as u32,
                    );
                }
                (Intrinsic::Follow(BuiltIn::Shape), &[data, group, first, items]) => {
                    kernels::shape(words(data + 4 * first, items), group as usize, first as usize);
                }
                (Intrinsic::Follow(BuiltIn::Transpose), &[from, to]) => {
                    let count = TRANSPOSED_WORDS as isize;
                    kernels::transpose(shared_words(from, count), words(to, count));
                }
                (Intrinsic::Digest, &[sum, data, bytes]) => {
                    cell(sum).fetch_add(digest(shared_words(data, bytes / 4)) as isize, Relaxed);
                }
                (Intrinsic::Recall, &[sum, first, periods, what]) => {
                    let now = cell(sum).swap(0, Relaxed);
                    match periods {
                        0 | 1 => cell(first).store(now, Relaxed),
                        _ if now == cell(first).load(Relaxed) => {}
                        2 => return Err(cl::wrong(format!("{} {VARIES}", text(what)))),
                        _ => return Err(cl::wrong(format!("{} {DIFFERS}", text(what)))),
                    }
                }
                (Intrinsic::CountUntil, &[count, wanted]) => {
                    sanitizer::release(cell(count));
                    cell(count).fetch_add(1, AcqRel);
                    let nap = || {
                        std::thread::sleep(TURN_NAP);
                        Ok(())
                    };
                    wait_until(cell(count), |count| count.load(Acquire) >= wanted, nap)?;
                }
                (Intrinsic::Sleep, &[microseconds]) => {
                    std::thread::sleep(Duration::from_micros(microseconds as u64));
                    cl::current_slot().inspect(|slot| slot.beat());
                }
                (Intrinsic::Await, &[flag]) => {
                    wait_until(cell(flag), |flag| flag.load(Acquire) != 0, || Ok(()))?
                }
                (Intrinsic::Called, &[count, name]) => {
                    ALL_CALLED.fetch_add(1, Relaxed);
                    if cell(count).fetch_add(1, Relaxed) != 0 {
                        return Err(cl::wrong_after(
                            Call::clSetEventCallback,
                            format!("the callback `{}` ran twice", text(name)),
                        ));
                    }
                }
                (Intrinsic::AwaitCallback, &[flag, name]) => {
                    self.await_callback(cell(flag), &text(name))?
                }
                (Intrinsic::Enter, &[side, queues]) => {
                    let Exclusion { balance, queue } = &self.exclusion;
                    let _turn = (queues != 0).then(|| queue.lock());
                    let enter = |now: isize| (now * side >= 0).then_some(now + side);
                    wait_until(
                        balance,
                        |it| it.fetch_update(AcqRel, Acquire, enter).is_ok(),
                        || Ok(()),
                    )?;
                }
                (Intrinsic::Leave, &[side]) => {
                    sanitizer::release(&self.exclusion.balance);
                    self.exclusion.balance.fetch_sub(side, AcqRel);
                }
                (Intrinsic::LimitMemory, &[room]) => limit_memory(room as u64)?,
                _ => unreachable!("the compiler gives {intrinsic:?} other arguments"),
            }
        }
        Ok(0)
    }

    /// A callback is lost when none at all has come for the timeout.
    fn await_callback(&self, flag: &AtomicIsize, name: &str) -> Result<()> {
        let may_compile = self.code.needs.compiler && !cl::is_warm();
        let limit = if may_compile { self.build_timeout } else { self.timeout };
        let slowest = Duration::from_millis(SLOWEST_CALLBACK_MS.load(Relaxed));
        let limit = limit.max(SLOWEST_WAIT_FACTOR * slowest);
        // Long naps count as short ones, so that a suspension does not lose a callback.
        let (mut quiet, mut seen, mut woke) = (Duration::ZERO, 0, None);
        wait_until(
            flag,
            |flag| flag.load(Acquire) != 0,
            || {
                let now = Instant::now();
                let nap = woke.replace(now).map_or(NAP, |then| (now - then).min(100 * NAP));
                let all = ALL_CALLED.load(Relaxed);
                quiet = if std::mem::replace(&mut seen, all) == all {
                    quiet + nap
                } else {
                    Duration::ZERO
                };
                cl::current_slot().inspect(|slot| slot.beat());
                if quiet > limit { Err(cl::lost_callback(name)) } else { Ok(()) }
            },
        )?;
        if quiet > slowest {
            SLOWEST_CALLBACK_MS.fetch_max(quiet.as_millis() as u64, Relaxed);
        }
        Ok(())
    }
}

/// Changes with any one word, and with the order of the words.
fn digest(words: &[u32]) -> u64 {
    let mixed = |(index, &word): (usize, &u32)| {
        let placed = (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(word.into());
        (placed ^ placed >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9)
    };
    words.iter().enumerate().map(mixed).fold(0, u64::wrapping_add)
}

/// Aligns by hand: the C library's aligned blocks fragment its heap, which could pass for a leak.
fn lend(data: &[u8], padding: usize) -> Result<isize> {
    let bytes = size_of_val(data);
    let layout = Layout::array::<u8>(size_of::<LentHead>() + PAGE + bytes + padding);
    let layout = layout.expect("the size is about that of a slice");
    // SAFETY: the layout is not empty, and it has room for the head, the padding and the data.
    unsafe {
        let block = std::alloc::alloc(layout);
        if block.is_null() {
            return Err(cl::abort_by_system(format!("the OS refused {bytes} bytes")));
        }
        let start = block.map_addr(|at| (at + size_of::<LentHead>()).next_multiple_of(PAGE));
        start.cast::<LentHead>().sub(1).write((block, layout));
        start.copy_from_nonoverlapping(data.as_ptr(), bytes);
        Ok(start as isize)
    }
}

/// # Safety
/// `memory` must be from [`lend`], and no longer in use.
pub unsafe extern "C" fn free_lent(_: *mut c_void, memory: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe {
        let (block, layout) = memory.cast::<LentHead>().sub(1).read();
        std::alloc::dealloc(block, layout);
    }
}

/// # Safety
/// `arguments` must point at the addresses of [`NATIVE_WORDS`] words, and of a value.
pub unsafe extern "C" fn native_add(arguments: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe {
        let [data, value] = arguments.cast::<[isize; 2]>().read_unaligned();
        for word in words(data, NATIVE_WORDS as isize) {
            *word = word.wrapping_mul(3).wrapping_add(shared_words(value, 1)[0]);
        }
    }
}

#[cfg(target_os = "linux")]
fn limit_memory(room: u64) -> Result<()> {
    use nix::sys::resource::{Resource::RLIMIT_AS, getrlimit, setrlimit};
    static USUAL: std::sync::LazyLock<nix::Result<(u64, u64)>> =
        std::sync::LazyLock::new(|| getrlimit(RLIMIT_AS));
    if sanitizer::is_present() {
        return Err(cl::skip("a sanitizer cannot run within a limit on the address space"));
    }
    let limit = || -> anyhow::Result<()> {
        let (usual, hard) = (*USUAL)?;
        if room == 0 {
            return Ok(setrlimit(RLIMIT_AS, usual, hard)?);
        }
        let used = procfs::process::Process::myself()?.statm()?.size * procfs::page_size();
        Ok(setrlimit(RLIMIT_AS, usual.min(used + room), hard)?)
    };
    limit().map_err(|error| cl::skip(format!("the address space cannot be limited: {error}")))
}

#[cfg(not(target_os = "linux"))]
fn limit_memory(_: u64) -> Result<()> {
    Err(cl::skip("only Linux can limit a process's address space"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lent_memory_begins_a_page_and_holds_the_data() {
        for count in [1, 255, 1024, 70_000] {
            let data: Vec<u32> = (0..count).collect();
            let start = lend(bytemuck::cast_slice(&data), 0).unwrap();
            assert_eq!(start % 4096, 0);
            // SAFETY: `lend` gave that many words, and they are freed once.
            unsafe {
                assert_eq!(shared_words(start, count as isize), data);
                free_lent(std::ptr::null_mut(), start as *mut c_void);
            }
        }
    }
}
