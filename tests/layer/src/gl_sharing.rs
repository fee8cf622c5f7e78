//! `cl_khr_gl_sharing` for buffers, over a driver that lacks it: acquiring copies a GL buffer into an
//! ordinary OpenCL buffer, and releasing copies it back.

use crate::call::{Call, INVALID_GL_OBJECT, INVALID_VALUE, Next, Outcome, SUCCESS};
use crate::rule::Rule;
use crate::table::{self, driver};
use crate::{device, fault, gl_buffer, log};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Mutex;

const PLATFORM_EXTENSIONS: usize = 0x0904;
const DEVICE_EXTENSIONS: usize = 0x1030;
const CONTEXT_PLATFORM: usize = 0x1084;
const CURRENT_DEVICE_FOR_GL_CONTEXT: usize = 0x2006;
const DEVICES_FOR_GL_CONTEXT: usize = 0x2007;
/// From `CL_GL_CONTEXT_KHR` to `CL_CGL_SHAREGROUP_KHR`.
const GL_PROPERTIES: RangeInclusive<usize> = 0x2008..=0x200C;

struct Shared {
    gl_name: u32,
    acquired: bool,
}

/// The live shared buffers, by OpenCL handle.
static SHARED: Mutex<BTreeMap<usize, Shared>> = Mutex::new(BTreeMap::new());

fn is_sharing_call(call: &str) -> bool {
    matches!(
        call,
        "clCreateFromGLBuffer"
            | "clEnqueueAcquireGLObjects"
            | "clEnqueueReleaseGLObjects"
            | "clGetGLContextInfoKHR"
    )
}

pub fn applies_to(call: &str) -> bool {
    is_sharing_call(call)
        || matches!(call, "clGetPlatformInfo" | "clGetDeviceInfo")
        || table::is(call, |call| call.creates_context())
        || matches!(
            call,
            "clGetExtensionFunctionAddress" | "clGetExtensionFunctionAddressForPlatform"
        )
}

pub fn supply(rule: &Rule, lock_up: Option<usize>, call: Call, next: Next) -> Outcome {
    match (call.name(), call.get("query")) {
        ("clGetPlatformInfo", Some(PLATFORM_EXTENSIONS))
        | ("clGetDeviceInfo", Some(DEVICE_EXTENSIONS)) => {
            let real = call.ask(next);
            if real.is_empty() {
                next(call)
            } else {
                call.answer(&[b"cl_khr_gl_sharing ", &real[..]].concat())
            }
        }
        ("clCreateContext" | "clCreateContextFromType", _) => {
            let kept = properties(&call).filter(|[key, _]| !GL_PROPERTIES.contains(key));
            let kept: Vec<usize> = kept.flatten().chain([0]).collect();
            next(call.with("properties", if kept.len() > 1 { kept.as_ptr() as usize } else { 0 }))
        }
        ("clGetExtensionFunctionAddress" | "clGetExtensionFunctionAddressForPlatform", _) => {
            match call.text("name").filter(|name| is_sharing_call(name)).and_then(table::find) {
                Some(signature) => Outcome { status: SUCCESS, value: (signature.entry)() },
                None => next(call),
            }
        }
        ("clGetGLContextInfoKHR", Some(query)) => describe_context(&call, query),
        ("clCreateFromGLBuffer", _) => {
            rule.announce(call.name());
            create(&call)
        }
        ("clEnqueueAcquireGLObjects", _) => {
            let outcome = hand_over(&call, true);
            let acquired =
                || SHARED.lock().unwrap().values().filter(|shared| shared.acquired).count();
            if lock_up.is_some_and(|limit| acquired() >= limit) {
                log::fired(&rule.name, call.name());
                fault::hang();
            }
            outcome
        }
        ("clEnqueueReleaseGLObjects", _) => hand_over(&call, false),
        _ => next(call),
    }
}

fn properties(call: &Call) -> impl Iterator<Item = [usize; 2]> {
    let list = call.arg("properties") as *const usize;
    // SAFETY: the list is null, or pairs of key and value that end with a zero key.
    (0..).step_by(2).map_while(move |at| unsafe {
        (!list.is_null() && *list.add(at) != 0).then(|| [*list.add(at), *list.add(at + 1)])
    })
}

fn describe_context(call: &Call, query: usize) -> Outcome {
    let platform = properties(call).find(|&[key, _]| key == CONTEXT_PLATFORM);
    let mut devices = device::all_on(platform.map_or(0, |[_, platform]| platform));
    match query {
        CURRENT_DEVICE_FOR_GL_CONTEXT => devices.truncate(1),
        DEVICES_FOR_GL_CONTEXT => {}
        _ => return Outcome::status(INVALID_VALUE),
    }
    call.answer(&devices.into_iter().flat_map(usize::to_ne_bytes).collect::<Vec<_>>())
}

fn create(call: &Call) -> Outcome {
    extern "C" fn forget(mem: usize, _: usize) {
        SHARED.lock().unwrap().remove(&mem);
    }
    let gl_name = call.arg("gl_name") as u32;
    let Some(size) = gl_buffer::with_contents(gl_name, |contents| contents.len()) else {
        return Outcome::status(INVALID_GL_OBJECT);
    };
    let mut status = SUCCESS;
    // SAFETY: the context and the flags are the caller's.
    let mem = unsafe {
        driver::clCreateBuffer(
            call.arg("context"),
            call.arg("flags"),
            size,
            0,
            &raw mut status as usize,
        )
    };
    if mem != 0 {
        SHARED.lock().unwrap().insert(mem, Shared { gl_name, acquired: false });
        // SAFETY: the buffer was just created, and the callback has the type that OpenCL expects.
        unsafe { driver::clSetMemObjectDestructorCallback(mem, forget as *const () as usize, 0) };
    }
    Outcome { status, value: mem }
}

/// Copies before it returns, because only the calling thread can reach its GL context.
fn hand_over(call: &Call, acquire: bool) -> Outcome {
    let copy = if acquire { driver::clEnqueueWriteBuffer } else { driver::clEnqueueReadBuffer };
    let (queue, waits, wait_list) =
        (call.arg("queue"), call.arg("waits") as u32, call.arg("wait_list"));
    for &mem in call.list("mems") {
        let gl_name = SHARED.lock().unwrap().get(&mem).map(|shared| shared.gl_name);
        // SAFETY: the copy blocks, so it ends while the contents are mapped; the rest is the caller's.
        let transfer = |contents: &mut [u8]| unsafe {
            copy(
                queue,
                mem,
                1,
                0,
                contents.len(),
                contents.as_mut_ptr() as usize,
                waits,
                wait_list,
                0,
            )
        };
        let status = gl_name.and_then(|name| gl_buffer::with_contents(name, transfer));
        if status != Some(SUCCESS) {
            return Outcome::status(status.unwrap_or(INVALID_GL_OBJECT));
        }
        SHARED.lock().unwrap().entry(mem).and_modify(|shared| shared.acquired = acquire);
    }
    call.complete_with_marker()
}
