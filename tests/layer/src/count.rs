//! The application's references to every object, counted apart from the driver's own.
//!
//! A release is counted before the driver sees it and a creation after, so an address is free here
//! before the driver can reuse it. The lock is never held across a call, so callbacks may release.

use crate::call::{self, Call, Next, Outcome, Role};
use crate::{fault, log};
use std::collections::BTreeMap;
use std::sync::Mutex;

/// References by kind and handle. A released object stays at zero until its address is reused.
static HELD: Mutex<BTreeMap<(Role, usize), usize>> = Mutex::new(BTreeMap::new());

pub fn track(call: Call, next: Next) -> Outcome {
    check_arguments(&call);
    let mut created = 0u32;
    let fills_array = matches!(call.name(), "clCreateKernelsInProgram" | "clCreateSubDevices");
    let outcome =
        next(if fills_array { call.with("count_out", &raw mut created as usize) } else { call });

    let mut held = HELD.lock().unwrap();
    let mut hold = |kind, handle| *held.entry((kind, handle)).or_default() += 1;
    if is_object(call.signature.result) && outcome.value != 0 {
        hold(call.signature.result, outcome.value);
    }
    if !outcome.succeeded() {
        return outcome;
    }
    if fills_array {
        call.store("count_out", created);
    }
    for &(name, role) in call.signature.parameters {
        let (kind, count) = match role {
            Role::EventOut => (Role::Event, 1),
            Role::KernelsOut => (Role::Kernel, created),
            Role::DevicesOut => (Role::Device, created),
            _ => continue,
        };
        // SAFETY: the call succeeded, so it wrote that many handles.
        for &handle in unsafe { call::slice(call.arg(name), count as usize) } {
            hold(kind, handle);
        }
    }
    outcome
}

fn is_object(role: Role) -> bool {
    use Role::{Context, Device, Event, Kernel, Mem, Program, Queue, Sampler};
    matches!(role, Context | Device | Event | Kernel | Mem | Program | Queue | Sampler)
}

/// Checks that every object passed is live, and counts a retain or a release.
fn check_arguments(call: &Call) {
    let mut held = HELD.lock().unwrap();
    let misuse = |kind, handle: usize| {
        log::line(&format!("misuse {} {} {handle:#x}", call.name(), kind_name(kind)));
    };
    for &(name, role) in call.signature.parameters {
        let single = [call.arg(name)];
        let (kind, handles) = match role {
            Role::Devices => (Role::Device, call.list(name)),
            Role::Events => (Role::Event, call.list(name)),
            Role::Mems => (Role::Mem, call.list(name)),
            Role::Programs => (Role::Program, call.list(name)),
            _ if is_object(role) => (role, &single[..]),
            _ => continue,
        };
        for &handle in handles {
            match held.get_mut(&(kind, handle)) {
                // A root device is never created and has no count.
                None if kind == Role::Device => {}
                None | Some(0) => misuse(kind, handle),
                Some(references) if call.name().starts_with("clRetain") => *references += 1,
                Some(references) if call.name().starts_with("clRelease") => *references -= 1,
                Some(_) => {}
            }
        }
    }
    // A kernel argument has no type here, so only the handle of a released object is telling.
    if call.name() == "clSetKernelArg" {
        // SAFETY: the value has that size.
        let value = unsafe { call::slice::<u8>(call.arg("value"), call.arg("size")) };
        if let Ok(handle) = value.try_into().map(usize::from_ne_bytes) {
            let references = |kind| held.get(&(kind, handle));
            if references(Role::Mem) == Some(&0)
                && references(Role::Sampler).is_none_or(|&n| n == 0)
            {
                misuse(Role::Mem, handle);
            }
        }
    }
}

fn kind_name(kind: Role) -> String {
    format!("{kind:?}").to_lowercase()
}

pub fn report_at_exit() {
    extern "C" fn report() {
        let mut balance = BTreeMap::<Role, usize>::new();
        for (&(kind, _), &references) in HELD.lock().unwrap().iter().filter(|(_, n)| **n > 0) {
            *balance.entry(kind).or_default() += references;
        }
        let kinds: Vec<_> =
            balance.iter().map(|(&kind, n)| format!("{}=+{n}", kind_name(kind))).collect();
        log::line(&format!(
            "balance {}",
            if kinds.is_empty() { "ok".into() } else { kinds.join(" ") }
        ));
    }
    fault::at_exit(report);
}
