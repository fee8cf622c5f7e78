//! An object that is used after the application's last release of it, or released once too often.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::arguments::{self, Argument};
use super::handles::{Handles, PLACES, count_down, count_up, place};
use super::mistakes::{self, Origin, SavedOrigin};
use crate::board::application::Rule;
use crate::call::{Call, Reply};
use crate::model::opencl::{Kind, Role};
use crate::table::Function;
use crate::thread::Thread;
use crate::{callbacks, loader};

const CL_KERNEL_ARG_ADDRESS_QUALIFIER: u32 = 0x1196;
const GLOBAL_OR_CONSTANT: [u32; 2] = [0x119b, 0x119d];

static ARE_PROGRAMS_UNKNOWN: AtomicBool = AtomicBool::new(false);

/// The objects of one type.
struct Objects {
    /// The application's own references. At 0 the handle is dead, until the driver gives it out again.
    references: Handles,
    releases: [SavedOrigin; PLACES],
}

#[inline(always)]
fn objects(role: Role) -> Option<&'static Objects> {
    static ALL: [Objects; 7] = [const {
        Objects { references: Handles::new(), releases: [const { SavedOrigin::new() }; _] }
    }; _];
    Some(match role {
        Role::Context => &ALL[0],
        Role::Queue => &ALL[1],
        Role::Mem => &ALL[2],
        Role::Sampler => &ALL[3],
        Role::Program if !ARE_PROGRAMS_UNKNOWN.load(Relaxed) => &ALL[4],
        Role::Kernel => &ALL[5],
        Role::Event => &ALL[6],
        _ => return None,
    })
}

/// The type of object that a query gives without a reference.
fn given_by(query: usize) -> Option<Role> {
    match query {
        // The context of a queue, memory object, sampler, program, kernel or event.
        0x1090 | 0x1106 | 0x1151 | 0x1161 | 0x1193 | 0x11d4 => Some(Role::Context),
        // CL_QUEUE_DEVICE_DEFAULT and CL_EVENT_COMMAND_QUEUE.
        0x1095 | 0x11d0 => Some(Role::Queue),
        // CL_MEM_ASSOCIATED_MEMOBJECT and CL_IMAGE_BUFFER.
        0x1107 | 0x1118 => Some(Role::Mem),
        // CL_KERNEL_PROGRAM.
        0x1194 => Some(Role::Program),
        _ => None,
    }
}

#[inline(always)]
pub fn before(call: &Call, thread: Thread) {
    call.for_each_object(
        #[inline(always)]
        |role, handle| {
            let Some(Objects { references, releases }) = objects(role) else { return };
            let release = &releases[place(handle)];
            let report = |rule| mistakes::report(rule, call, thread, Some(release.load()));
            if call.signature.kind == Kind::Releases && call.function != Function::clSVMFree {
                if references.get(handle) == Some(1) {
                    release.save(Origin::of(call, thread));
                }
                match references.change(handle, count_down) {
                    Some(0) => report(Rule::DoubleRelease),
                    Some(1) if role == Role::Mem => arguments::note_last_release(handle),
                    _ => {}
                }
            } else if references.get(handle) == Some(0) {
                if !callbacks::is_lent(handle) {
                    report(Rule::UseAfterRelease);
                } else if call.signature.kind == Kind::Retains {
                    references.forget(handle);
                }
            } else if call.signature.kind == Kind::Retains {
                references.change(handle, count_up);
            }
        },
    );
    // The callback of a link gets the new program before we do, perhaps under a dead handle.
    if call.function == Function::clLinkProgram && call.has_callback() {
        ARE_PROGRAMS_UNKNOWN.store(true, Relaxed);
    }
    // Such a callback may use its object after the last release, and nothing shows when it runs.
    if call.has_callback() && !callbacks::can_wrap(call) {
        call.for_each_object(forget);
    }
    let argument = Argument { kernel: call.word(0), index: call.word(1) as u32 as usize };
    match call.function {
        Function::clSetKernelArg => argument.set(given_memory(call, thread)),
        Function::clSetKernelArgSVMPointer => argument.set(None),
        function if function.launches() => check_launch(call, thread),
        _ => {}
    }
}

#[inline(always)]
fn check_launch(call: &Call, thread: Thread) {
    let kernel = call.argument(Role::Kernel);
    if let Some((mem_place, mems)) = arguments::released(kernel).zip(objects(Role::Mem)) {
        let release = mems.releases[mem_place].load();
        mistakes::report(Rule::UseAfterRelease, call, thread, Some(release));
    }
}

/// The live memory object that a `clSetKernelArg` gives. A dead one is reported.
#[inline(always)]
fn given_memory(call: &Call, thread: Thread) -> Option<usize> {
    let (value, mems) = (call.word(3) as *const usize, objects(Role::Mem)?);
    if call.word(2) != size_of::<usize>() || value.is_null() {
        return None;
    }
    // SAFETY: the application says that the value has this size.
    let handle = unsafe { value.read_unaligned() };
    if mems.references.get(handle)? > 0 {
        return Some(handle);
    }
    // A number may look like a dead handle, so the driver must confirm that the argument is memory.
    if takes_memory(call.word(0), call.word(1) as u32) {
        let release = mems.releases[place(handle)].load();
        mistakes::report(Rule::UseAfterRelease, call, thread, Some(release));
    }
    None
}

#[cold]
fn takes_memory(kernel: usize, index: u32) -> bool {
    type GetKernelArgInfo = unsafe extern "C" fn(usize, u32, u32, usize, &mut u32, usize) -> i32;
    let (query, mut space) = (loader::address(Function::clGetKernelArgInfo), 0);
    // SAFETY: that is the function's type, and the application is about to use this kernel.
    let status = unsafe {
        std::mem::transmute::<usize, Option<GetKernelArgInfo>>(query)
            .map(|query| query(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, 4, &mut space, 0))
    };
    status == Some(0) && GLOBAL_OR_CONSTANT.contains(&space)
}

#[inline(always)]
pub fn after(call: &Call, reply: Reply) {
    let create = |role, handle| {
        if role == Role::Kernel {
            arguments::forget(handle);
        }
        objects(role).inspect(|all| all.references.set(handle, 1))
    };
    let result = call.signature.result;
    match call.signature.kind {
        // Each request for a device's default queue gives the same one.
        _ if result == Role::Queue && is_alive(result, reply.value) => forget(result, reply.value),
        // A failed link gives a program too.
        _ if result.is_object() => drop(create(result, reply.value)),
        Kind::Retains | Kind::Releases if reply.status != 0 => call.for_each_object(forget),
        _ if reply.status != 0 => {}
        Kind::Enqueues => drop(call.event_made().map(|event| create(Role::Event, event))),
        Kind::Creates => call.for_each_kernel_made(
            #[inline(always)]
            |kernel| match call.word(3) {
                // With no count, it may be an older kernel that the list still held.
                0 => {
                    arguments::forget(kernel);
                    forget(Role::Kernel, kernel);
                }
                _ => drop(create(Role::Kernel, kernel)),
            },
        ),
        Kind::Other => forget_queried(call),
        _ => {}
    }
}

fn is_alive(role: Role, handle: usize) -> bool {
    objects(role).and_then(|all| all.references.get(handle)).is_some_and(|count| count > 0)
}

fn forget(role: Role, handle: usize) {
    objects(role).inspect(|all| all.references.forget(handle));
}

/// What a query gives stays valid for as long as the object that was asked, which no count shows.
#[inline(always)]
fn forget_queried(call: &Call) {
    let out = call.word(3) as *const usize;
    if let [_, Role::Uint, Role::Word, Role::Pointer, Role::Pointer] = call.signature.roles
        && let Some(role) = given_by(call.word(1))
        && call.word(2) >= size_of::<usize>()
        && !out.is_null()
    {
        // SAFETY: the driver has just written a handle there.
        forget(role, unsafe { out.read_unaligned() });
    }
}
