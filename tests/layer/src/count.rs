//! The application's references to every object, counted apart from the driver's own.
//!
//! A release is counted before the driver sees it and a creation after, so an address is free here
//! before the driver can reuse it. The lock is never held across a call, so callbacks may release.

use crate::call::{self, Call, Next, Outcome};
use crate::opencl::{Kind, Role};
use crate::{fault, log};
use std::collections::BTreeMap;
use std::sync::Mutex;

/// References by kind and handle. A released object stays at zero until its address is reused.
static HELD: Mutex<BTreeMap<(Role, usize), usize>> = Mutex::new(BTreeMap::new());

pub fn track(call: Call, next: Next) -> Outcome {
    check_arguments(&call);
    let (outcome, created) = call.creating(next);
    let mut held = HELD.lock().unwrap();
    for object in created {
        *held.entry(object).or_default() += 1;
    }
    outcome
}

/// Checks that every object passed is live, and counts a retain or a release.
fn check_arguments(call: &Call) {
    let mut held = HELD.lock().unwrap();
    let misuse = |kind: Role, handle: usize| {
        log::line(&format!("misuse {} {kind} {handle:#x}", call.name()));
    };
    // `clSVMFree` also takes a context, which it does not release.
    let is_released = |kind| {
        call.signature.kind == Kind::Releases
            && call.signature.parameters.last().is_some_and(|it| it.1 == kind)
    };
    for &(name, role) in call.signature.parameters {
        let single = [call.arg(name)];
        let (kind, handles) = match role.listed() {
            Some(kind) => (kind, call.list(name)),
            None if role.is_object() => (role, &single[..]),
            None => continue,
        };
        for &handle in handles {
            match held.get_mut(&(kind, handle)) {
                // A root device is never created and has no count.
                None if kind == Role::Device => {}
                None | Some(0) => misuse(kind, handle),
                Some(references) if call.signature.kind == Kind::Retains => *references += 1,
                Some(references) if is_released(kind) => *references -= 1,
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

pub fn report_at_exit() {
    extern "C" fn report() {
        let mut balance = BTreeMap::<Role, usize>::new();
        for (&(kind, _), &references) in HELD.lock().unwrap().iter().filter(|(_, n)| **n > 0) {
            *balance.entry(kind).or_default() += references;
        }
        let kinds: Vec<_> = balance.iter().map(|(&kind, n)| format!("{kind}=+{n}")).collect();
        log::line(&format!(
            "balance {}",
            if kinds.is_empty() { "ok".into() } else { kinds.join(" ") }
        ));
    }
    fault::at_exit(report);
}
