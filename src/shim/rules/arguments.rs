//! Which memory objects are arguments of a kernel. A kernel holds no reference to them, so a launch
//! after an argument's last release uses a dead object.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::handles::{Handles, PLACES, place};

/// Later arguments are not followed.
const FOLLOWED: usize = 32;
/// Marks a cell whose object is released. No handle has this bit, since handles are aligned.
const RELEASED: usize = 1;

/// The memory object of each argument. Kernels that share a cell only make each other forget.
static VALUES: [AtomicUsize; PLACES] = [const { AtomicUsize::new(0) }; _];
/// By the memory object's place: the argument that it was last given to, as [`Argument::packed`].
static LAST_USES: [AtomicUsize; PLACES] = [const { AtomicUsize::new(0) }; _];
/// For each kernel, the index of the argument whose object was released last.
static SUSPECTS: Handles = Handles::new();

#[derive(Clone, Copy)]
pub struct Argument {
    pub kernel: usize,
    pub index: usize,
}

impl Argument {
    fn value(self) -> &'static AtomicUsize {
        &VALUES[(place(self.kernel) + self.index) % PLACES]
    }

    fn packed(self) -> usize {
        self.kernel.wrapping_mul(FOLLOWED) + self.index
    }

    fn unpacked(word: usize) -> Self {
        Self { kernel: word / FOLLOWED, index: word % FOLLOWED }
    }

    /// `mem` is `None` for a value that is not known to be a live memory object.
    #[inline(always)]
    pub fn set(self, mem: Option<usize>) {
        if self.index >= FOLLOWED {
            return;
        }
        let mem = mem.filter(|mem| mem & RELEASED == 0);
        // A number that changes with each launch then writes nothing.
        if self.value().load(Acquire) != mem.unwrap_or(0) {
            self.value().store(mem.unwrap_or(0), Release);
            mem.inspect(|&mem| LAST_USES[place(mem)].store(self.packed(), Release));
        }
    }
}

/// The driver may give out the handle of an earlier kernel.
pub fn forget(kernel: usize) {
    (0..FOLLOWED).for_each(|index| Argument { kernel, index }.set(None));
    SUSPECTS.forget(kernel);
}

/// Names the kernel, so that another one that shares the cell is not accused.
fn released_mark(kernel: usize, mem_place: usize) -> usize {
    (kernel.wrapping_mul(PLACES) + mem_place) << 1 | RELEASED
}

pub fn note_last_release(mem: usize) {
    let argument = Argument::unpacked(LAST_USES[place(mem)].load(Acquire));
    let mark = released_mark(argument.kernel, place(mem));
    if argument.value().compare_exchange(mem, mark, AcqRel, Acquire).is_ok() {
        SUSPECTS.set(argument.kernel, argument.index as u16);
    }
}

/// The place of an object that is released, and is still an argument of this kernel.
#[inline(always)]
pub fn released(kernel: usize) -> Option<usize> {
    let index = SUSPECTS.get(kernel)?.into();
    let value = Argument { kernel, index }.value().load(Acquire);
    let mem_place = (value >> 1) % PLACES;
    if value != released_mark(kernel, mem_place) {
        SUSPECTS.forget(kernel);
        return None;
    }
    Some(mem_place)
}
