//! What the layer makes of each row of clstress's table of calls: an entry point, a way into the
//! driver, and a description of its arguments for the rules to read.
#![allow(non_snake_case, clippy::too_many_arguments)]

use crate::call::{Call, Signature};
use crate::opencl::{Kind, Role, c_type, with_opencl_calls};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static DRIVER: [AtomicUsize; SLOTS] = [const { AtomicUsize::new(0) }; SLOTS];

pub fn set_driver(functions: &[usize]) {
    for (slot, &function) in DRIVER.iter().zip(functions) {
        slot.store(function, Relaxed);
    }
}

pub fn find(name: &str) -> Option<&'static Signature> {
    SIGNATURES.iter().copied().find(|signature| signature.name == name)
}

/// Whether the table has a call of this name, and `holds` is true of it.
pub fn is(name: &str, holds: impl FnOnce(&Signature) -> bool) -> bool {
    find(name).is_some_and(holds)
}

macro_rules! calls {
    ($(
        $name:ident($($arg:ident: $role:ident),*) -> $result:ident,
        $kind:ident, since $since:tt, slot $slot:literal;
    )*) => {
        /// The loader's dispatch table, up to the last call in ours.
        pub const SLOTS: usize = crate::opencl::largest(&[$($slot),*]) + 1;

        /// The calls below the layer, where no rule applies. Each has OpenCL's own safety contract.
        pub mod driver {
            use super::*;
            $(pub unsafe fn $name($($arg: c_type!($role)),*) -> c_type!($result) {
                type Function = unsafe extern "C" fn($(c_type!($role)),*) -> c_type!($result);
                // SAFETY: the loader put this call in this slot; the caller vouches for the arguments.
                unsafe { std::mem::transmute::<usize, Function>(DRIVER[$slot].load(Relaxed))($($arg),*) }
            })*
        }

        $(mod $name {
            use super::*;
            pub static SIGNATURE: Signature = Signature {
                slot: $slot,
                name: stringify!($name),
                kind: Kind::$kind,
                since: $since,
                parameters: &[$((stringify!($arg), Role::$role)),*],
                result: Role::$result,
                entry: || entry as *const () as usize,
                forward,
            };

            unsafe extern "C" fn entry($($arg: c_type!($role)),*) -> c_type!($result) {
                // SAFETY: the application vouches for its arguments.
                let call = unsafe { Call::new(&SIGNATURE, &[$($arg as usize),*]) };
                call.deliver(crate::intercept(call)) as _
            }

            unsafe fn forward(words: &[usize]) -> usize {
                let &[$($arg),*] = words else { unreachable!("one word per parameter") };
                // SAFETY: the caller vouches for the arguments.
                unsafe { driver::$name($($arg as _),*) as usize }
            }
        })*

        pub static SIGNATURES: &[&Signature] = &[$(&$name::SIGNATURE),*];
    };
}

with_opencl_calls!(calls);
