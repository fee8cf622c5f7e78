//! The functions of extensions, which an application gets by name and which no loader exports.

use crate::attach;
use crate::board::application::ApplicationCells;
use crate::call::{Call, Reply};
use crate::intercept::intercept;
use crate::sys;
use crate::table::Function;
use crate::thunks::{Targets, thunk_at};

static TARGETS: Targets = Targets::new();

/// Gives what the application gets from the call: a thunk in place of an extension's function.
#[inline(always)]
pub fn wrap(call: &Call, board: &ApplicationCells, Reply { value, .. }: Reply) -> usize {
    use Function::{clGetExtensionFunctionAddress, clGetExtensionFunctionAddressForPlatform};
    let gives_function = matches!(
        call.function,
        clGetExtensionFunctionAddress | clGetExtensionFunctionAddressForPlatform
    );
    if !gives_function || value == 0 {
        return value;
    }
    let Some(place) = TARGETS.place(value) else {
        // Its calls will not be seen.
        attach::raise(&board.has_used_extension);
        return value;
    };
    thunk_at!(thunk, place)
}

/// Their parameters are not known. All are integers or pointers, so passing on more words than any
/// of them takes is right for all: the surplus is only read, from the caller's stack.
macro_rules! with_words {
    ($($word:ident)*) => {
        unsafe extern "C" fn thunk<const ROW: usize, const COLUMN: usize>(
            $($word: usize),*
        ) -> usize {
            let (caller, target) = (sys::return_address(), TARGETS.at(ROW, COLUMN));
            let words = &mut [$($word),*];
            // SAFETY: the application vouches for its arguments.
            intercept(unsafe { Call::new(Function::Extension, words, caller, target, forward) })
        }

        unsafe fn forward(target: usize, words: &[usize]) -> usize {
            type Real = unsafe extern "C" fn($($word: usize),*) -> usize;
            let &[$($word),*] = words else { return 0 };
            // SAFETY: see above.
            unsafe { std::mem::transmute::<usize, Real>(target)($($word),*) }
        }
    };
}
with_words!(a b c d e f g h i j k l m n o p q r s t);
