//! Whether the calling thread is running its thread-local destructors.
//!
//! glibc calls them from two places: one for C++ and Rust thread-locals, one for pthread keys. A probe
//! thread learns both return addresses, and a thread is in a destructor when its stack holds either.
//! That depends neither on symbols nor on the order in which destructors run.

use crate::fault::die;
use std::ffi::c_void;
use std::sync::{Mutex, OnceLock};

static CALL_SITES: OnceLock<[usize; 2]> = OnceLock::new();
static PROBED: Mutex<Vec<usize>> = Mutex::new(Vec::new());

pub fn is_running() -> bool {
    let sites = CALL_SITES.get().expect("a rule with this condition calibrates first");
    stack().any(|address| sites.contains(&address))
}

pub fn calibrate() {
    CALL_SITES.get_or_init(|| {
        let mut key = 0;
        // SAFETY: the key is writable, and the destructor ignores its argument.
        if unsafe { libc::pthread_key_create(&mut key, Some(note_call_site)) } != 0 {
            die("cannot create a pthread key");
        }
        let probe = std::thread::spawn(move || {
            thread_local!(static PROBE: Probe = const { Probe });
            PROBE.with(|_| ());
            // SAFETY: the key exists; its destructor runs for any value but null.
            unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
        });
        probe.join().expect("the probe does not panic");
        let sites = PROBED.lock().unwrap()[..].try_into();
        sites.unwrap_or_else(|_| die("cannot find where this C library runs destructors"))
    });
}

struct Probe;

impl Drop for Probe {
    fn drop(&mut self) {
        note_call_site(std::ptr::null_mut());
    }
}

/// Notes the innermost return address outside the layer, which is the C library's.
extern "C" fn note_call_site(_: *mut c_void) {
    let base = |address| library_at(address).map(|library| library.dli_fbase);
    let layer = base(note_call_site as *const () as usize);
    PROBED.lock().unwrap().extend(stack().find(|&address| base(address) != layer));
}

pub fn library_at(address: usize) -> Option<libc::Dl_info> {
    let mut library = std::mem::MaybeUninit::uninit();
    // SAFETY: dladdr takes any address, and fills in the structure when it succeeds.
    unsafe {
        (libc::dladdr(address as _, library.as_mut_ptr()) != 0).then(|| library.assume_init())
    }
}

fn stack() -> impl Iterator<Item = usize> {
    let mut frames = [std::ptr::null_mut(); 256];
    // SAFETY: the length is the array's.
    let depth = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    frames.into_iter().take(depth as usize).map(|frame| frame as usize)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::mpsc::{Sender, channel};

    struct Reporter(Sender<bool>);

    impl Drop for Reporter {
        fn drop(&mut self) {
            self.0.send(is_running()).unwrap();
        }
    }

    #[test]
    fn tells_a_thread_local_destructor_from_an_ordinary_drop() {
        thread_local!(static HELD: std::cell::Cell<Option<Reporter>> = const { std::cell::Cell::new(None) });
        calibrate();
        let (sender, answers) = channel();
        std::thread::spawn(move || {
            HELD.set(Some(Reporter(sender.clone())));
            drop(Reporter(sender));
        });
        assert_eq!(answers.iter().collect::<Vec<_>>(), [false, true]);
    }
}
