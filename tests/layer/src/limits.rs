//! Devices that can do less than the real one. Each limit is both reported and enforced.

use crate::call::{self, Call, INVALID_OPERATION, INVALID_VALUE, Next, Outcome};
use crate::rule::Rule;
use crate::table::driver;
use crate::{device, log, transfer};

const DEVICE_NOT_AVAILABLE: i32 = -2;
const COMPILER_NOT_AVAILABLE: i32 = -3;
const OUT_OF_RESOURCES: i32 = -5;
const LINKER_NOT_AVAILABLE: i32 = -16;
const INVALID_WORK_GROUP_SIZE: i32 = -54;
const INVALID_WORK_ITEM_SIZE: i32 = -55;
const INVALID_GLOBAL_OFFSET: i32 = -56;

const PLATFORM_VERSION: usize = 0x0901;
const MAX_WORK_GROUP_SIZE: usize = 0x1004;
const MAX_WORK_ITEM_SIZES: usize = 0x1005;
const LOCAL_MEM_TYPE: usize = 0x1022;
const LOCAL_MEM_SIZE: usize = 0x1023;
const AVAILABLE: usize = 0x1027;
const COMPILER_AVAILABLE: usize = 0x1028;
const DEVICE_VERSION: usize = 0x102F;
const LINKER_AVAILABLE: usize = 0x103E;
const QUEUE_DEVICE: u32 = 0x1091;
const KERNEL_WORK_GROUP_SIZE: usize = 0x11B0;
const KERNEL_LOCAL_MEM_SIZE: u32 = 0x11B2;
const LOCAL: u32 = 1;

#[derive(Debug, PartialEq)]
pub enum Limit {
    NoCompiler,
    /// Applies to the devices whose real name contains `name`.
    Unavailable {
        name: String,
    },
    /// OpenCL 1.`minor`.
    Version {
        minor: u8,
        device_only: bool,
    },
    /// In every dimension.
    WorkItems(usize),
    WorkGroup(usize),
    LocalMemory(usize),
}

impl Limit {
    pub fn applies_to(&self, call: &str) -> bool {
        match self {
            _ if call == "clGetDeviceInfo" => true,
            Self::NoCompiler => {
                matches!(call, "clBuildProgram" | "clCompileProgram" | "clLinkProgram")
            }
            Self::Unavailable { .. } => crate::table::is(call, |call| call.creates_context()),
            Self::Version { .. } => true,
            Self::WorkGroup(_) if call == "clGetKernelWorkGroupInfo" => true,
            _ => transfer::LAUNCHES.contains(&call),
        }
    }

    /// What a query gives instead of the truth.
    fn answer(&self, call: &Call, query: usize) -> Option<Vec<u8>> {
        let version = |minor| format!("OpenCL 1.{minor} test layer\0").into_bytes();
        Some(match (self, query) {
            (Self::NoCompiler, COMPILER_AVAILABLE | LINKER_AVAILABLE) => vec![0; 4],
            (Self::Unavailable { name }, AVAILABLE)
                if device::is_named(call.arg("device"), name) =>
            {
                vec![0; 4]
            }
            (Self::Version { minor, .. }, DEVICE_VERSION)
            | (Self::Version { minor, device_only: false }, PLATFORM_VERSION) => version(minor),
            (Self::WorkItems(most), MAX_WORK_ITEM_SIZES) => most.to_ne_bytes().repeat(3),
            (Self::WorkGroup(most), MAX_WORK_GROUP_SIZE | KERNEL_WORK_GROUP_SIZE) => {
                most.to_ne_bytes().into()
            }
            (Self::LocalMemory(_), LOCAL_MEM_TYPE) => LOCAL.to_ne_bytes().into(),
            (Self::LocalMemory(bytes), LOCAL_MEM_SIZE) => bytes.to_ne_bytes().into(),
            _ => return None,
        })
    }

    /// The error that such a device gives for this call.
    fn refusal(&self, call: &Call) -> Option<i32> {
        let launch = call.name() == "clEnqueueNDRangeKernel";
        // SAFETY: a launch's local size is null or has a value for each dimension.
        let group = || unsafe { call::slice::<usize>(call.arg("local"), call.arg("dimensions")) };
        match (self, call.name()) {
            (&Self::Version { minor, .. }, "clGetDeviceInfo") => {
                (device_query_since(call.arg("query")) > minor).then_some(INVALID_VALUE)
            }
            (_, "clGetDeviceInfo" | "clGetKernelWorkGroupInfo") => None,
            (Self::NoCompiler, "clLinkProgram") => Some(LINKER_NOT_AVAILABLE),
            (Self::NoCompiler, _) => Some(COMPILER_NOT_AVAILABLE),
            (Self::Unavailable { name }, "clCreateContext") => {
                let devices = call.list("devices");
                devices.iter().any(|&id| device::is_named(id, name)).then_some(DEVICE_NOT_AVAILABLE)
            }
            (Self::Unavailable { .. }, _) => Some(DEVICE_NOT_AVAILABLE),
            (Self::Version { minor: 0, .. }, _) if launch => {
                (call.arg("offset") != 0).then_some(INVALID_GLOBAL_OFFSET)
            }
            (&Self::Version { minor, .. }, _) => {
                (call.signature.since > (1, minor.into())).then_some(INVALID_OPERATION)
            }
            (Self::WorkItems(most), _) => {
                (launch && group().iter().any(|size| size > most)).then_some(INVALID_WORK_ITEM_SIZE)
            }
            (&Self::WorkGroup(most), _) => (launch && group().iter().product::<usize>() > most)
                .then_some(INVALID_WORK_GROUP_SIZE),
            (&Self::LocalMemory(bytes), _) => {
                (local_bytes(call) > bytes).then_some(OUT_OF_RESOURCES)
            }
        }
    }
}

pub fn enforce(rule: &Rule, limit: &Limit, call: Call, next: Next) -> Outcome {
    if let Some(answer) = call.get("query").and_then(|query| limit.answer(&call, query)) {
        rule.announce(call.name());
        return call.answer(&answer);
    }
    let Some(code) = limit.refusal(&call) else { return next(call) };
    log::line(&format!("refused {} {}", rule.name, call.name()));
    Outcome::status(code)
}

/// The x of the OpenCL 1.x that brought this device query, and 3 for anything later. Extensions have
/// higher numbers.
fn device_query_since(query: usize) -> u8 {
    match query {
        0x1034..=0x103D => 1,
        0x103E..=0x1049 => 2,
        0x104A..=0x107F => 3,
        _ => 0,
    }
}

/// The local memory that a launch's kernel takes.
fn local_bytes(launch: &Call) -> usize {
    let mut bytes = 0usize;
    // SAFETY: the queue and the kernel are the caller's, and both answers are one word.
    unsafe {
        let device =
            call::query_word(driver::clGetCommandQueueInfo, launch.arg("queue"), QUEUE_DEVICE);
        let (kernel, out) = (launch.arg("kernel"), &raw mut bytes as usize);
        driver::clGetKernelWorkGroupInfo(kernel, device, KERNEL_LOCAL_MEM_SIZE, 8, out, 0);
    }
    bytes
}
