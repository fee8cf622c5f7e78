//! Fetches the coming steps of a long replay during a call, since each would miss the cache.

use std::slice::from_ref;

use crate::program::code::{Expr, Step};
use crate::scenarios::parts::prefetch::prefetch;

/// Fewer steps than this stay in the cache.
pub const FEWEST_STEPS: usize = 2000;

/// A step is fetched first, then its arguments, then what those point to.
pub fn fetch(coming: &[Step]) {
    let [_, next, _, later, _, _, last, ..] = coming else { return };
    prefetch(from_ref(last));
    prefetch(arguments(later));
    for argument in arguments(next) {
        match argument {
            Expr::List(_, items) => prefetch(items),
            Expr::ByteOffset(pointer, bytes) => {
                prefetch(from_ref(&**pointer));
                prefetch(from_ref(&**bytes));
            }
            _ => {}
        }
    }
}

fn arguments(step: &Step) -> &[Expr] {
    match step {
        Step::Call(invocation) => &invocation.arguments,
        Step::Intrinsic(_, arguments, _) => arguments,
        _ => &[],
    }
}
