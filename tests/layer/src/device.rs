//! Changes to which devices exist and to what they say of themselves.

use crate::call::{Call, DEVICE_NOT_FOUND, INVALID_OPERATION, Next, Outcome, SUCCESS};
use crate::rule::Rule;
use crate::table::{self, driver};

const DEVICE_TYPE: usize = 0x1000;
const IMAGE_SUPPORT: usize = 0x1016;
pub const PLATFORM_NAME: usize = 0x0902;
pub const PLATFORM_VENDOR: usize = 0x0903;
pub const DEVICE_NAME: usize = 0x102B;
pub const DEVICE_VENDOR: usize = 0x102C;
pub const DRIVER_VERSION: usize = 0x102D;
const EXTENSIONS: usize = 0x1030;
pub const BOARD_NAME_AMD: usize = 0x4038;

const TYPE_DEFAULT: usize = 1;
const TYPE_GPU: usize = 4;
const TYPE_ALL: usize = 0xFFFF_FFFF;

#[derive(Debug, PartialEq)]
pub enum Disguise {
    NoImages,
    NoDevices,
    VanishAfterReload,
    /// The answer to one query of a platform or device.
    Text {
        query: usize,
        bytes: Vec<u8>,
    },
    /// Applies to the devices whose real name contains `name`.
    Gpu {
        name: String,
    },
}

impl Disguise {
    pub fn applies_to(&self, call: &str) -> bool {
        match self {
            Self::NoDevices | Self::VanishAfterReload => {
                matches!(call, "clGetDeviceIDs" | "clCreateContextFromType")
            }
            _ if call == "clGetDeviceInfo" => true,
            Self::NoImages => {
                crate::budget::creates_image(call) || call == "clGetSupportedImageFormats"
            }
            Self::Gpu { .. } => call == "clGetDeviceIDs",
            Self::Text { .. } => call == "clGetPlatformInfo",
        }
    }
}

pub fn disguise(rule: &Rule, disguise: &Disguise, call: Call, next: Next) -> Outcome {
    let fires = || rule.fires(&call);
    match (disguise, call.get("query")) {
        (Disguise::NoDevices, _) if fires() => answer_devices(&call, &[]),
        (Disguise::VanishAfterReload, _) if crate::was_reloaded() && fires() => {
            answer_devices(&call, &[])
        }
        (Disguise::Text { query, bytes }, Some(asked)) if asked == *query && fires() => {
            call.answer(&[bytes, &[0][..]].concat())
        }
        (Disguise::Text { query: BOARD_NAME_AMD, .. }, Some(EXTENSIONS)) => {
            call.answer(&[b"cl_amd_device_attribute_query ", &call.ask(next)[..]].concat())
        }
        (Disguise::NoImages, Some(IMAGE_SUPPORT)) if fires() => call.answer(&0u32.to_ne_bytes()),
        (Disguise::NoImages, None) if fires() => {
            call.store("count_out", 0u32);
            let creates = crate::budget::creates_image(call.name());
            Outcome::status(if creates { INVALID_OPERATION } else { SUCCESS })
        }
        (Disguise::Gpu { name }, Some(DEVICE_TYPE))
            if is_named(call.arg("device"), name) && fires() =>
        {
            call.answer(&TYPE_GPU.to_ne_bytes())
        }
        (Disguise::Gpu { name }, None) => list_by_type(rule, name, call, next),
        _ => next(call),
    }
}

/// Makes `clGetDeviceIDs` agree with the type that the devices claim.
fn list_by_type(rule: &Rule, name: &str, call: Call, next: Next) -> Outcome {
    let wanted = call.arg("device_type");
    if wanted & TYPE_DEFAULT != 0 {
        return next(call);
    }
    let mut devices = all_on(call.arg("platform"));
    if !devices.iter().any(|&device| is_named(device, name)) || !rule.fires(&call) {
        return next(call);
    }
    let real = list(call.arg("platform"), wanted);
    devices.retain(|device| {
        if is_named(*device, name) { wanted & TYPE_GPU != 0 } else { real.contains(device) }
    });
    answer_devices(&call, &devices)
}

fn answer_devices(call: &Call, devices: &[usize]) -> Outcome {
    call.store("count_out", devices.len() as u32);
    if let Some(out @ 1..) = call.get("out") {
        let count = devices.len().min(call.arg("capacity"));
        // SAFETY: the caller's array has that capacity.
        unsafe { (out as *mut usize).copy_from_nonoverlapping(devices.as_ptr(), count) };
    }
    Outcome::status(if devices.is_empty() { DEVICE_NOT_FOUND } else { SUCCESS })
}

pub fn all_on(platform: usize) -> Vec<usize> {
    list(platform, TYPE_ALL)
}

fn list(platform: usize, device_type: usize) -> Vec<usize> {
    let (mut devices, mut count) = ([0usize; 64], 0u32);
    let (capacity, out) = (devices.len() as u32, devices.as_mut_ptr() as usize);
    // SAFETY: the platform is the application's, and the outputs are as large as stated.
    unsafe {
        driver::clGetDeviceIDs(platform, device_type, capacity, out, &raw mut count as usize)
    };
    devices.into_iter().take(count as usize).collect()
}

pub fn is_named(device: usize, part: &str) -> bool {
    let signature = table::find("clGetDeviceInfo").expect("a call in the table");
    // SAFETY: the device is live, and the query has no outputs yet.
    let query = unsafe { Call::new(signature, &[device, DEVICE_NAME, 0, 0, 0]) };
    String::from_utf8_lossy(&query.ask(&Call::send_to_driver)).contains(part)
}
