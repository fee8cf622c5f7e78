//! The functions that the application calls: one for each row of the table.
#![allow(non_snake_case, clippy::too_many_arguments, clippy::missing_safety_doc)]

use crate::call::Call;
use crate::intercept::intercept;
use crate::model::opencl::{c_type, with_opencl_calls};
use crate::table::Function;
use crate::{loader, sys};

macro_rules! exports {
    ($(
        $name:ident($($parameter:ident: $role:ident),*) -> $result:ident,
        $kind:ident, since $since:tt, slot $slot:literal;
    )*) => {$(
        #[cfg_attr(exported, unsafe(no_mangle))]
        pub unsafe extern "C" fn $name($($parameter: c_type!($role)),*) -> c_type!($result) {
            unsafe fn forward(target: usize, words: &[usize]) -> usize {
                type Real = unsafe extern "C" fn($(c_type!($role)),*) -> c_type!($result);
                let &[$($parameter),*] = words else { return 0 };
                // SAFETY: the target is the loader's function of this name.
                unsafe { std::mem::transmute::<usize, Real>(target)($($parameter as _),*) as usize }
            }
            let caller = sys::return_address();
            let words: &mut [usize] = &mut [$($parameter as usize),*];
            let target = loader::address(Function::$name);
            // SAFETY: the application vouches for its arguments.
            intercept(unsafe { Call::new(Function::$name, words, caller, target, forward) }) as _
        }
    )*};
}
with_opencl_calls!(exports);
