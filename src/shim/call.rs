//! One call of the application's, with every argument as wide as a pointer.

use crate::model::opencl::{Kind, Role};
use crate::table::{Function, Signature};

const CL_INVALID_OPERATION: i32 = -59;

/// Passes the arguments to the function at an address.
pub type Forward = unsafe fn(usize, &[usize]) -> usize;

pub struct Call<'a> {
    pub function: Function,
    pub signature: &'static Signature,
    /// Where it returns to.
    pub caller: usize,
    words: &'a mut [usize],
    /// The real function, or 0 if the loader lacks it.
    pub target: usize,
    forward: Forward,
}

/// What a call gave.
#[derive(Clone, Copy)]
pub struct Reply {
    pub value: usize,
    /// 0 also where the function has none.
    pub status: i32,
}

impl<'a> Call<'a> {
    /// # Safety
    /// `words` must be valid arguments of `function`, and `forward` must suit `target`.
    #[inline(always)]
    pub unsafe fn new(
        function: Function,
        words: &'a mut [usize],
        caller: usize,
        target: usize,
        forward: Forward,
    ) -> Self {
        Self { function, signature: function.signature(), caller, words, target, forward }
    }

    /// 0 beyond the last.
    #[inline(always)]
    pub fn word(&self, position: usize) -> usize {
        self.words.get(position).copied().unwrap_or(0)
    }

    /// # Safety
    /// The arguments must stay valid.
    pub unsafe fn replace(&mut self, position: usize, new: usize) {
        self.words.get_mut(position).into_iter().for_each(|word| *word = new);
    }

    /// The first argument with this role, or 0.
    #[inline(always)]
    pub fn argument(&self, role: Role) -> usize {
        let position = self.signature.roles.iter().position(|&own| own == role);
        position.map_or(0, |position| self.word(position))
    }

    /// Visits each object among the arguments, and in the lists among them.
    #[inline(always)]
    pub fn for_each_object(&self, mut visit: impl FnMut(Role, usize)) {
        for (position, &role) in self.signature.roles.iter().enumerate() {
            if role.is_object() {
                visit(role, self.word(position));
            } else if let Some(role) = role.listed() {
                for &object in self.list(position) {
                    visit(role, object);
                }
            }
        }
    }

    /// The list at `position`, whose length is the argument before it.
    #[inline(always)]
    fn list(&self, position: usize) -> &[usize] {
        let (start, length) = (self.word(position) as *const usize, self.word(position - 1));
        match start.is_null() || !start.is_aligned() {
            true => &[],
            // SAFETY: the promise of `new`.
            false => unsafe { std::slice::from_raw_parts(start, length) },
        }
    }

    /// The event that a successful call has made for its command, if it was asked to.
    #[inline(always)]
    pub fn event_made(&self) -> Option<usize> {
        let out = self.argument(Role::EventOut) as *const usize;
        // SAFETY: the promise of `new`.
        (!out.is_null()).then(|| unsafe { out.read_unaligned() })
    }

    /// Visits the kernels that a successful `clCreateKernelsInProgram` has made. If the application
    /// asked for no count, whatever else its list holds is visited too.
    #[inline(always)]
    pub fn for_each_kernel_made(&self, mut visit: impl FnMut(usize)) {
        if self.function == Function::clCreateKernelsInProgram {
            // SAFETY: the promise of `new`.
            let count = unsafe { (self.word(3) as *const u32).as_ref() };
            let count = count.map_or(usize::MAX, |&count| count as usize);
            for &kernel in self.list(2).iter().take(count) {
                visit(kernel);
            }
        }
    }

    /// Whether it returns only once some command has ended.
    #[inline(always)]
    pub fn waits(&self) -> bool {
        self.signature.kind == Kind::Waits
            || self.signature.blocking.is_some_and(|position| self.word(position) != 0)
    }

    #[inline(always)]
    pub fn has_callback(&self) -> bool {
        self.signature.callback.is_some_and(|position| self.word(position) != 0)
    }

    /// Makes the real call.
    #[inline(always)]
    pub fn make(&mut self) -> Reply {
        let Signature { roles, result, .. } = self.signature;
        let (takes_status, last) = (roles.last() == Some(&Role::StatusOut), roles.len().max(1) - 1);
        let (given, mut own_status) = (self.word(last), 0i32);
        let status_out = match takes_status && given != 0 {
            true => given as *mut i32,
            false => &raw mut own_status,
        };
        // SAFETY: the promise of `new`. `status_out` is the application's, or our own variable.
        unsafe {
            if self.target == 0 {
                status_out.write_unaligned(CL_INVALID_OPERATION);
                let value = if *result == Role::Int { CL_INVALID_OPERATION as usize } else { 0 };
                return Reply { value, status: CL_INVALID_OPERATION };
            }
            if !takes_status {
                let value = (self.forward)(self.target, self.words);
                return Reply {
                    value,
                    status: if *result == Role::Int { value as i32 } else { 0 },
                };
            }
            self.replace(last, status_out as usize);
            let value = (self.forward)(self.target, self.words);
            self.replace(last, given);
            Reply { value, status: status_out.read_unaligned() }
        }
    }
}
