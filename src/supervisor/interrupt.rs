//! Ctrl-C and its kin only raise a flag, so that the trial under way is recorded before the exit.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// A second interrupt exits at once. The record is whole at any moment, and workers die with us.
pub fn catch_interrupts() -> anyhow::Result<()> {
    let on_interrupt = || {
        if INTERRUPTED.swap(true, Relaxed) {
            std::process::exit(130);
        }
    };
    Ok(super::os::around_handler_setup(|| ctrlc::set_handler(on_interrupt))?)
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}
