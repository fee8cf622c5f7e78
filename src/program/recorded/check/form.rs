//! Whether each argument is of its parameter's kind, and as long as the call says.
//!
//! The compiler relies on this for every pointer that it gives the driver.

use super::Refusal;
use crate::model::Call;
use crate::model::opencl::Role;
use crate::program::recorded::Support;
use crate::program::recorded::calls::Argument::{self, *};
use crate::program::recorded::calls::RecordedCall;

const MALFORMED: Refusal = "has an argument that is null, or not as long as it says";
const MOST_SUB_DEVICES: usize = 1024;

pub fn check(call: &RecordedCall) -> Result<(), Refusal> {
    if !matches!(Support::of(call.call), Support::Replayed | Support::Query) {
        return Err("cannot be replayed");
    } else if call.arguments.contains(&Unknown) {
        return Err("has an object that no recorded call made, or memory that could not be read");
    }
    let names = call.call.signature().names;
    let fits = |(position, (role, argument)): (usize, (Role, &Argument))| {
        let count = match position.checked_sub(1).map(|before| &call.arguments[before]) {
            Some(&Number(count)) => count,
            _ => 0,
        };
        fits(call, (role, names[position]), argument, count)
    };
    let is_sound = call.arguments.len() == names.len()
        && call.with_roles().enumerate().all(fits)
        && has_its_objects(call);
    is_sound.then_some(()).ok_or(MALFORMED)
}

/// `count` is the number before it, which is the length of a list.
fn fits(call: &RecordedCall, (role, name): (Role, &str), argument: &Argument, count: u64) -> bool {
    let has_length = |length: usize, wanted: u64| length as u64 == wanted && wanted > 0;
    let is_text = |text: &[u8]| !text.contains(&0);
    match (role, argument) {
        (Role::Word | Role::Uint | Role::Int | Role::Flags, Number(_)) => true,
        (Role::Device, Null) => Support::of(call.call) == Support::Query,
        (_, Object(_)) if role.is_object() => true,
        (_, Objects(all)) if role.listed().is_some() => has_length(all.len(), count),
        (Role::Events | Role::Devices | Role::Programs, Null) => {
            count == 0 && ["wait_list", "devices", "headers"].contains(&name)
        }
        (Role::Triple, Numbers(all)) => all.len() == 3,
        (Role::Part | Role::Format, Numbers(all)) => all.len() == 2,
        (Role::WorkSizes, Numbers(all)) => {
            has_length(all.len(), call.number("dimensions")) && all.len() <= 3
        }
        (Role::WorkSizes, Null) => name != "global",
        (Role::Properties, Numbers(all)) => {
            call.call == Call::clCreateSubDevices || all.len().is_multiple_of(2)
        }
        (Role::Properties, Null) => call.call != Call::clCreateSubDevices,
        (Role::Shape, Shape(_)) | (Role::Sources, Bytes(_)) => true,
        (Role::Text, Bytes(text)) => is_text(text),
        (Role::Text, Null) => name == "options",
        (Role::Value, Bytes(value)) => has_length(value.len(), count),
        (Role::Value, Object(_)) => count == 8,
        (Role::Value, Null) => count > 0,
        // Each call's own check says which.
        (Role::Address, Null | Given | Data(_) | Svm(..) | Mapping(..)) => true,
        (Role::Pointer, Blobs(all)) => match (name, &all[..]) {
            ("pattern", [only]) => has_length(only.len(), call.number("pattern_size")),
            ("il" | "constant", [only]) => has_length(only.len(), call.number("size")),
            ("color", [only]) => only.len() == 16,
            ("binaries", _) => has_length(all.len(), call.number("count")),
            ("names", _) => {
                has_length(all.len(), call.number("header_count"))
                    && all.iter().all(|it| is_text(it))
            }
            _ => false,
        },
        (Role::Pointer, Null | Given | Answer(_) | Found(_)) => match name {
            "pattern" | "il" | "constant" | "color" | "binaries" => false,
            "names" => call.number("header_count") == 0,
            _ => true,
        },
        (Role::EventOut | Role::StatusOut, Null | Given) | (Role::DevicesOut, Given) => true,
        _ => false,
    }
}

/// Whether it made one object for each that it gives.
fn has_its_objects(call: &RecordedCall) -> bool {
    if call.call == Call::clCreateSubDevices {
        return (1..=MOST_SUB_DEVICES).contains(&call.made.len());
    }
    let result = call.call.signature().result;
    let gives = result.is_object() || result == Role::Address || call.call == Call::clEnqueueSVMMap;
    call.made.len() == usize::from(gives) + usize::from(*call.get("event_out") == Given)
}
