//! Windows' process counters.
#![allow(unsafe_code)]

use windows_sys::Win32::Foundation::{CloseHandle, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::ProcessStatus::{GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    GetProcessHandleCount, OpenProcess, PROCESS_QUERY_INFORMATION, PROCESS_VM_READ,
};

use crate::model::Vitals;

pub fn of_process(id: u32) -> Vitals {
    let (mut memory, mut handles) = (PROCESS_MEMORY_COUNTERS::default(), 0);
    // SAFETY: the handle is open while it is used, and each call writes only the value given to it.
    unsafe {
        let process = OpenProcess(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ, 0, id);
        if !process.is_null() {
            GetProcessMemoryInfo(process, &raw mut memory, size_of_val(&memory) as u32);
            GetProcessHandleCount(process, &raw mut handles);
            CloseHandle(process);
        }
    }
    // A call that fails leaves zero.
    let known = |amount: usize| (amount > 0).then_some(amount as u64);
    Vitals {
        memory_bytes: known(memory.PagefileUsage),
        peak_memory_bytes: known(memory.PeakWorkingSetSize),
        handles: known(handles as usize),
        ..Vitals::default()
    }
}

pub fn of_this_process() -> Vitals {
    let id = std::process::id();
    Vitals { threads: threads(id), ..of_process(id) }
}

/// Windows tells this only in a list of all processes.
fn threads(id: u32) -> Option<u64> {
    let size = size_of::<PROCESSENTRY32W>() as u32;
    let mut entry = PROCESSENTRY32W { dwSize: size, ..Default::default() };
    // SAFETY: the list is open while it is used, and `entry` holds its own size.
    unsafe {
        let list = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
        if list == INVALID_HANDLE_VALUE {
            return None;
        }
        let mut listed = Process32FirstW(list, &raw mut entry) != 0;
        while listed && entry.th32ProcessID != id {
            listed = Process32NextW(list, &raw mut entry) != 0;
        }
        CloseHandle(list);
        listed.then_some(entry.cntThreads.into())
    }
}

pub fn at_fault() -> Vitals {
    Vitals::default()
}
