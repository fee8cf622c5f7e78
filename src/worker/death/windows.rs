//! An exception filter that notes which thread crashed, and then lets the crash take its course.

use windows_sys::Win32::System::Diagnostics::Debug::{
    EXCEPTION_EXECUTE_HANDLER, EXCEPTION_POINTERS, SetUnhandledExceptionFilter,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};

/// Ends the process without the driver's exit handlers, which could hang or hide the first fault.
pub fn leave_now() -> ! {
    // SAFETY: a process may end itself at any time.
    unsafe { TerminateProcess(GetCurrentProcess(), crate::model::EXIT_AFTER_FAULT as u32) };
    std::process::abort()
}

/// The supervisor's job object sees to it.
pub fn die_with_supervisor() -> std::io::Result<()> {
    Ok(())
}

/// A crash cannot be held for a debugger here.
pub fn watch_for_crashes(_hold: bool) {
    // SAFETY: the filter has the required signature, and only stores to the board.
    unsafe { SetUnhandledExceptionFilter(Some(on_exception)) };
}

/// Ends the process with the exception's code, and with no dialog.
unsafe extern "system" fn on_exception(_: *const EXCEPTION_POINTERS) -> i32 {
    super::note_dying_thread();
    EXCEPTION_EXECUTE_HANDLER
}
