//! Job objects and exception codes.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::ptr::null;

use windows_sys::Win32::Foundation as nt;
use windows_sys::Win32::System::Diagnostics::Debug::{
    SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SEM_NOOPENFILEERRORBOX, SetErrorMode,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Registry::{HKEY_LOCAL_MACHINE, RRF_RT_REG_DWORD, RegGetValueW};
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;
use windows_sys::w;

use super::facts::{CpuTimes, Death, State};

/// A job object. Windows kills its members when the handle closes, however we end.
pub struct Group(OwnedHandle);

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let succeeded = |ok: bool| if ok { Ok(()) } else { Err(io::Error::last_os_error()) };
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        // SAFETY: the handle is checked before it is owned, and `limits` is passed with its size.
        let job = unsafe {
            // Children inherit this, so that no dialog waits for a click.
            SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
            let raw = CreateJobObjectW(null(), null());
            succeeded(!raw.is_null())?;
            let job = OwnedHandle::from_raw_handle(raw);
            let (place, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
            succeeded(
                SetInformationJobObject(raw, JobObjectExtendedLimitInformation, place, size) != 0,
            )?;
            job
        };
        // A new process group does not get the console's Ctrl-C.
        let mut child = command.creation_flags(CREATE_NEW_PROCESS_GROUP).spawn()?;
        // SAFETY: both handles are open.
        let assigned =
            unsafe { AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) };
        succeeded(assigned != 0).inspect_err(|_| drop(child.kill()))?;
        Ok((child, Self(job)))
    }

    pub fn lower_priority(&self) {}

    /// No process can leave a job.
    pub fn leave_ending_to_leader(&mut self) {}

    /// Nothing stops a worker here.
    pub fn resume(&self) {}

    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }
}

pub fn state(child: &mut Child) -> State {
    if matches!(child.try_wait(), Ok(None)) { State::Running } else { State::Exited }
}

pub fn death_of_wait_status(status: u32) -> Death {
    death(std::os::windows::process::ExitStatusExt::from_raw(status))
}

pub fn death(status: ExitStatus) -> Death {
    macro_rules! named {
        ($($name:ident),*) => { [$((nt::$name, stringify!($name))),*] };
    }
    let exceptions = named![
        STATUS_ACCESS_VIOLATION,
        STATUS_ASSERTION_FAILURE,
        STATUS_BREAKPOINT,
        STATUS_DATATYPE_MISALIGNMENT,
        STATUS_DLL_INIT_FAILED,
        STATUS_DLL_NOT_FOUND,
        STATUS_FATAL_APP_EXIT,
        STATUS_HEAP_CORRUPTION,
        STATUS_ILLEGAL_INSTRUCTION,
        STATUS_INTEGER_DIVIDE_BY_ZERO,
        STATUS_INVALID_HANDLE,
        STATUS_IN_PAGE_ERROR,
        STATUS_PRIVILEGED_INSTRUCTION,
        STATUS_STACK_BUFFER_OVERRUN,
        STATUS_STACK_OVERFLOW
    ];
    let code = status.code().unwrap_or(0);
    match exceptions.iter().find(|&&(known, _)| known == code) {
        Some((_, name)) => Death::Fault(name.to_string()),
        None if code == nt::STATUS_CONTROL_C_EXIT => Death::Outside("Ctrl-C".into()),
        None if code < -0xffff => Death::Fault(format!("exception {code:#010X}")),
        None => Death::Exit(code),
    }
}

pub fn around_handler_setup<T>(install: impl FnOnce() -> T) -> T {
    install()
}

pub fn this_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// Only we can open it, and Windows deletes it with its last handle.
pub fn board_file() -> io::Result<File> {
    tempfile::tempfile()
}

/// Windows counts its boots in the registry.
pub fn boot_id() -> Option<String> {
    let key = w!(
        "SYSTEM\\CurrentControlSet\\Control\\Session Manager\\Memory Management\\PrefetchParameters"
    );
    let (mut count, mut size, mut kind) = (0u32, 4, 0);
    let place = (&raw mut count).cast();
    // SAFETY: both names end in NUL, and `size` is that of `count`.
    let error = unsafe {
        RegGetValueW(
            HKEY_LOCAL_MACHINE,
            key,
            w!("BootId"),
            RRF_RT_REG_DWORD,
            &raw mut kind,
            place,
            &raw mut size,
        )
    };
    (error == 0).then(|| count.to_string())
}

pub fn cpu_times() -> Option<CpuTimes> {
    None
}

/// Not known here.
pub fn are_idle(_jobs: impl Iterator<Item = u32>) -> bool {
    false
}
