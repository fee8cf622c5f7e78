//! One intercepted call: its arguments by name, and its result.

use crate::opencl::{Kind, MOST_PARAMETERS, Role};
use crate::table::driver;
use std::ffi::CStr;

pub const SUCCESS: i32 = 0;
pub const DEVICE_NOT_FOUND: i32 = -1;
pub const BUILD_PROGRAM_FAILURE: i32 = -11;
pub const COMPILE_PROGRAM_FAILURE: i32 = -15;
pub const INVALID_VALUE: i32 = -30;
pub const INVALID_OPERATION: i32 = -59;
pub const INVALID_GL_OBJECT: i32 = -60;

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

pub struct Signature {
    pub slot: usize,
    pub name: &'static str,
    pub kind: Kind,
    pub since: (u32, u32),
    pub parameters: &'static [(&'static str, Role)],
    pub result: Role,
    /// The address of the layer's version of the call.
    pub entry: fn() -> usize,
    pub forward: unsafe fn(&[usize]) -> usize,
}

impl Signature {
    pub fn takes(&self, role: Role) -> bool {
        self.parameters.iter().any(|&(_, own)| own == role)
    }

    pub fn creates_context(&self) -> bool {
        self.result == Role::Context
    }
}

#[derive(Clone, Copy)]
pub struct Outcome {
    pub status: i32,
    /// The handle or pointer, for a call that returns one.
    pub value: usize,
}

impl Outcome {
    pub fn status(status: i32) -> Self {
        Self { status, value: 0 }
    }

    pub fn succeeded(self) -> bool {
        self.status == SUCCESS
    }
}

/// The rest of the chain of rules, ending in the driver.
pub type Next<'a> = &'a dyn Fn(Call) -> Outcome;

/// Arguments that are valid for their call. The methods trust their user to name a parameter of the
/// right C type.
#[derive(Clone, Copy)]
pub struct Call {
    pub signature: &'static Signature,
    words: [usize; MOST_PARAMETERS],
}

impl Call {
    /// # Safety
    /// The arguments are valid for the call for as long as the result is used.
    pub unsafe fn new(signature: &'static Signature, arguments: &[usize]) -> Self {
        let mut words = [0; MOST_PARAMETERS];
        words[..arguments.len()].copy_from_slice(arguments);
        Self { signature, words }
    }

    pub fn name(&self) -> &'static str {
        self.signature.name
    }

    fn position(&self, parameter: &str) -> Option<usize> {
        self.signature.parameters.iter().position(|&(name, _)| name == parameter)
    }

    pub fn get(&self, parameter: &str) -> Option<usize> {
        self.position(parameter).map(|index| self.words[index])
    }

    pub fn arg(&self, parameter: &str) -> usize {
        self.get(parameter).unwrap_or_else(|| panic!("{} has no {parameter}", self.name()))
    }

    /// The same call with one argument replaced; a pointer must outlive its use.
    pub fn with(mut self, parameter: &str, word: usize) -> Self {
        self.words[self.position(parameter).expect("a parameter of this call")] = word;
        self
    }

    /// The handles in a list parameter.
    pub fn list(&self, parameter: &str) -> &[usize] {
        let index = self.position(parameter).expect("a parameter of this call");
        // SAFETY: OpenCL passes the length of a list just before it.
        unsafe { slice(self.words[index], self.words[index - 1]) }
    }

    pub fn text(&self, parameter: &str) -> Option<&str> {
        let address = Some(self.arg(parameter)).filter(|&address| address != 0)?;
        // SAFETY: the parameter is a C string.
        unsafe { CStr::from_ptr(address as _) }.to_str().ok()
    }

    /// Stores through an optional output parameter.
    pub fn store<T>(&self, parameter: &str, value: T) {
        if let Some(address @ 1..) = self.get(parameter) {
            // SAFETY: a non-null output parameter is writable.
            unsafe { (address as *mut T).write(value) };
        }
    }

    /// Answers a `clGet...Info` call.
    pub fn answer(&self, bytes: &[u8]) -> Outcome {
        let (out, size_out) = (self.arg("out") as _, self.arg("size_out") as _);
        // SAFETY: these are the query's own output parameters.
        unsafe { answer_query(bytes, self.arg("capacity"), out, size_out) }
    }

    /// What `next` answers to this `clGet...Info` call, in full; empty if it fails.
    pub fn ask(&self, next: Next) -> Vec<u8> {
        let mut size = 0usize;
        next(self.with("out", 0).with("capacity", 0).with("size_out", &raw mut size as usize));
        let mut bytes = vec![0u8; size];
        next(
            self.with("out", bytes.as_mut_ptr() as usize)
                .with("capacity", size)
                .with("size_out", 0),
        );
        bytes
    }

    /// Ends an enqueue call with `event` standing for its command, and gives up that event.
    pub fn complete_with(&self, event: usize) -> Outcome {
        let mut status = SUCCESS;
        if self.get("blocking").is_some_and(|blocking| blocking != 0) {
            // SAFETY: the layer holds the event.
            status = unsafe { driver::clWaitForEvents(1, &raw const event as usize) };
        }
        if status == SUCCESS && self.arg("event_out") != 0 {
            self.store("event_out", event);
        } else {
            // SAFETY: the layer holds the event.
            unsafe { driver::clReleaseEvent(event) };
        }
        Outcome::status(status)
    }

    /// Ends an enqueue call with a command that does nothing but keep its place in the order.
    pub fn complete_with_marker(&self) -> Outcome {
        let mut event = 0usize;
        // SAFETY: the queue and the wait list are the caller's.
        let status = unsafe {
            driver::clEnqueueMarkerWithWaitList(
                self.arg("queue"),
                self.arg("waits") as u32,
                self.arg("wait_list"),
                &raw mut event as usize,
            )
        };
        if status == SUCCESS { self.complete_with(event) } else { Outcome::status(status) }
    }

    /// Passes the call on, and also gives the kind and handle of each object that it created.
    pub fn creating(self, next: Next) -> (Outcome, Vec<(Role, usize)>) {
        let mut filled = 0u32;
        let fills_array =
            self.signature.takes(Role::KernelsOut) || self.signature.takes(Role::DevicesOut);
        let outcome =
            next(if fills_array { self.with("count_out", &raw mut filled as usize) } else { self });
        let mut created = Vec::new();
        if self.signature.result.is_object() && outcome.value != 0 {
            created.push((self.signature.result, outcome.value));
        }
        if !outcome.succeeded() {
            return (outcome, created);
        }
        if fills_array {
            self.store("count_out", filled);
        }
        for &(name, role) in self.signature.parameters {
            let (kind, count) = match role {
                Role::EventOut => (Role::Event, 1),
                Role::KernelsOut => (Role::Kernel, filled),
                Role::DevicesOut => (Role::Device, filled),
                _ => continue,
            };
            // SAFETY: the call succeeded, so it wrote that many handles.
            let handles = unsafe { slice(self.arg(name), count as usize) };
            created.extend(handles.iter().map(|&handle| (kind, handle)));
        }
        (outcome, created)
    }

    pub fn send_to_driver(mut self) -> Outcome {
        let parameters = self.signature.parameters;
        let mut status = SUCCESS;
        if let Some((_, Role::StatusOut)) = parameters.last() {
            self.words[parameters.len() - 1] = &raw mut status as usize;
        }
        // SAFETY: the arguments are valid for the call.
        let value = unsafe { (self.signature.forward)(&self.words[..parameters.len()]) };
        match self.signature.result {
            Role::Int => Outcome::status(value as i32),
            _ => Outcome { status, value },
        }
    }

    /// Hands the outcome to the application, and gives the word to return.
    pub fn deliver(&self, outcome: Outcome) -> usize {
        if self.signature.result == Role::Int {
            return outcome.status as usize;
        }
        self.store("status_out", outcome.status);
        outcome.value
    }
}

/// # Safety
/// `address` is null or points to `length` values.
pub unsafe fn slice<'a, T>(address: usize, length: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if address == 0 { &[] } else { unsafe { std::slice::from_raw_parts(address as _, length) } }
}

/// # Safety
/// `out` is null or has `capacity` bytes; `size_out` is null or writable.
pub unsafe fn answer_query(
    bytes: &[u8],
    capacity: usize,
    out: *mut u8,
    size_out: *mut usize,
) -> Outcome {
    if !out.is_null() && capacity < bytes.len() {
        return Outcome::status(INVALID_VALUE);
    }
    // SAFETY: the caller's promise, and the checks here.
    unsafe {
        if !out.is_null() {
            out.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        if !size_out.is_null() {
            *size_out = bytes.len();
        }
    }
    Outcome::status(SUCCESS)
}

/// A size, handle or bit field that the driver reports about an object.
///
/// # Safety
/// `object` is live, and `get` is the query call for its kind.
pub unsafe fn query_word(
    get: unsafe fn(usize, u32, usize, usize, usize) -> i32,
    object: usize,
    query: u32,
) -> usize {
    let mut word = 0usize;
    // SAFETY: the caller's promise.
    unsafe { get(object, query, size_of::<usize>(), &raw mut word as usize, 0) };
    word
}
