//! This process's memory on an NVIDIA GPU, from the management library that comes with the driver.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_void};
use std::ptr::null_mut;

use libloading::Library;

use crate::model::{Device, DeviceKind};

type Handle = *mut c_void;
type ListProcesses = unsafe extern "C" fn(Handle, *mut u32, *mut Process) -> i32;

const SUCCESS: i32 = 0;
const NOT_AVAILABLE: u64 = u64::MAX;
const MOST_PROCESSES: usize = 1024;

/// `nvmlProcessInfo_v2_t`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Process {
    id: u32,
    used_bytes: u64,
    mig_instances: [u32; 2],
}

pub struct Nvml {
    list_processes: ListProcesses,
    gpus: Vec<Handle>,
}

impl Nvml {
    /// `None` without the library, or for another vendor's device. The library is never closed.
    pub fn open(device: &Device) -> Option<Self> {
        if device.kind != DeviceKind::Gpu {
            return None;
        }
        let name = if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" };
        // SAFETY: each function has the type that nvml.h gives it, and writes only its last argument.
        unsafe {
            let library = Box::leak(Box::new(Library::new(name).ok()?));
            let start = library.get::<unsafe extern "C" fn() -> i32>("nvmlInit_v2").ok()?;
            let by_address: unsafe extern "C" fn(*const c_char, *mut Handle) -> i32 =
                *library.get("nvmlDeviceGetHandleByPciBusId_v2").ok()?;
            let by_index: unsafe extern "C" fn(u32, *mut Handle) -> i32 =
                *library.get("nvmlDeviceGetHandleByIndex_v2").ok()?;
            let list_processes = *library.get("nvmlDeviceGetComputeRunningProcesses_v3").ok()?;
            if start() != SUCCESS {
                return None;
            }
            let gpus = match device.id.as_deref().filter(|id| !id.starts_with("uuid:")) {
                Some(address) => {
                    let address = CString::new(address).ok()?;
                    vec![handle(|place| by_address(address.as_ptr(), place))?]
                }
                None => (0..64).map_while(|index| handle(|place| by_index(index, place))).collect(),
            };
            Some(Self { list_processes, gpus })
        }
    }

    /// `None` if this process is not listed, as in some containers. The whole device's figure
    /// would not do: it holds other programs' memory.
    pub fn used_bytes(&self) -> Option<u64> {
        let on = |&gpu: &Handle| {
            let (mut processes, mut count) =
                ([Process::default(); MOST_PROCESSES], MOST_PROCESSES as u32);
            // SAFETY: the handle is NVML's own, and `count` is the room in `processes`.
            let code =
                unsafe { (self.list_processes)(gpu, &raw mut count, processes.as_mut_ptr()) };
            let listed = processes.get(..if code == SUCCESS { count as usize } else { 0 })?;
            let own = listed.iter().find(|process| process.id == std::process::id())?;
            Some(own.used_bytes).filter(|&bytes| bytes != NOT_AVAILABLE)
        };
        self.gpus.iter().filter_map(on).reduce(u64::saturating_add)
    }
}

fn handle(get: impl FnOnce(*mut Handle) -> i32) -> Option<Handle> {
    let mut handle = null_mut();
    (get(&raw mut handle) == SUCCESS).then_some(handle)
}
