//! Applies [`Edits`] to recorded calls. What that makes illegal is for the check to find.

use std::collections::{BTreeMap, HashMap, HashSet};

use opencl3::program::{CL_PROGRAM_BINARIES, CL_PROGRAM_BINARY_SIZES};

use super::calls::{Argument, CALLBACKS, Callback, Data, NEVER, ObjectId, RecordedCall};
use super::check::Illegal;
use super::empty_kernels;
use crate::model::Call::*;
use crate::model::Edits;
use crate::model::opencl::{Kind, Role};

/// The thread of the calls that are made once, before the first pass.
pub const SET_UP: usize = usize::MAX;
/// With more threads, those whose lives did not overlap share one.
const SEPARATE_THREADS: usize = 64;
const MOST_THREADS: usize = 1024;

pub fn apply(mut calls: Vec<RecordedCall>, edits: &Edits) -> Result<Vec<RecordedCall>, Illegal> {
    calls.retain(|call| edits.keeps(call.number));
    if edits.empty_kernels {
        calls = empty_kernels::put_into(calls);
    }
    if edits.pattern_data {
        calls.iter_mut().for_each(replace_data);
    }
    if let Some(most_bytes) = edits.most_bytes {
        shrink_buffers(&mut calls, most_bytes);
    }
    if edits.one_thread {
        for (call, turn) in calls.iter_mut().zip(1..) {
            (call.thread, call.began) = (1, 2 * turn);
            call.ended = if call.has_returned() { 2 * turn + 1 } else { NEVER };
            call.callback.take_if(|it| matches!(it, Callback::Inside(_)));
        }
    }
    if edits.builds_once {
        calls = with_builds_first(calls);
    }
    share_threads(&mut calls)?;
    Ok(calls)
}

fn replace_data(call: &mut RecordedCall) {
    let fills = matches!(call.call, clEnqueueFillBuffer | clEnqueueFillImage | clEnqueueSVMMemFill);
    for argument in &mut call.arguments {
        match argument {
            Argument::Data(data) | Argument::Mapping(_, Some(data)) => *data = Data::Pattern,
            Argument::Blobs(patterns) if fills => {
                patterns.iter_mut().for_each(|it| *it = vec![b'*'; it.len()].into());
            }
            _ => {}
        }
    }
}

/// Only buffers whose regions are all an offset and a size. Launches get one work-group.
fn shrink_buffers(calls: &mut [RecordedCall], most_bytes: u64) {
    let mut small = HashSet::new();
    for call in calls.iter() {
        let has_shape = call
            .with_roles()
            .any(|(role, _)| matches!(role, Role::Triple | Role::Part | Role::Shape));
        if call.call == clCreateBuffer && call.number("size") > most_bytes {
            small.extend(call.made.iter().copied());
        } else if has_shape {
            call.named().for_each(|id| _ = small.remove(&id));
        }
    }
    for call in calls {
        let is_small = call.named().chain(call.made.iter().copied()).any(|id| small.contains(&id));
        if call.call == clEnqueueNDRangeKernel {
            let one_group = match call.numbers("local") {
                [] => vec![1; call.numbers("global").len()],
                local => local.into(),
            };
            call.set("global", Argument::Numbers(one_group));
        } else if is_small && call.call != clSetKernelArg && call.number("size") > 0 {
            let size = call.number("size").min(most_bytes);
            call.set("size", Argument::Number(size));
            for name in ["offset", "from_at", "to_at"] {
                call.set(name, Argument::Number(call.number(name).min(most_bytes - size)));
            }
        }
    }
}

/// Moves the calls that make devices, contexts and programs to the front, and drops their counting.
fn with_builds_first(calls: Vec<RecordedCall>) -> Vec<RecordedCall> {
    let mut builds = HashMap::<ObjectId, usize>::new();
    for program in
        calls.iter().filter(|call| call.call.compiles()).filter_map(|it| it.object("program"))
    {
        *builds.entry(program).or_default() += 1;
    }
    let mut lasting = HashSet::from([super::calls::DEVICE]);
    let (mut first, mut rest) = (Vec::new(), Vec::new());
    for mut call in calls {
        let is_of_lasting = !call.begins_callback() && call.named().all(|id| lasting.contains(&id));
        let is_early = match call.call {
            clGetProgramInfo => {
                // A driver may compile all kernels to answer.
                [CL_PROGRAM_BINARY_SIZES, CL_PROGRAM_BINARIES]
                    .contains(&(call.number("query") as u32))
            }
            clCreateSubDevices
            | clSetContextDestructorCallback
            | clSetProgramSpecializationConstant => true,
            function if function.compiles() && function != clLinkProgram => true,
            function => {
                let is_rebuilt =
                    call.made.iter().any(|id| builds.get(id).is_some_and(|&count| count > 1));
                matches!(function.signature().result, Role::Context | Role::Program) && !is_rebuilt
            }
        };
        if is_of_lasting && is_early {
            lasting.extend(&call.made);
            (call.thread, call.began, call.ended, call.callback) = (SET_UP, 0, 0, None);
            first.push(call);
        } else if !is_of_lasting || !matches!(call.call.kind(), Kind::Retains | Kind::Releases) {
            rest.push(call);
        }
    }
    first.into_iter().chain(rest).collect()
}

fn share_threads(calls: &mut [RecordedCall]) -> Result<(), Illegal> {
    let is_own = |call: &RecordedCall| ![CALLBACKS, SET_UP].contains(&call.thread);
    let ends =
        BTreeMap::from_iter(calls.iter().filter(|it| is_own(it)).map(|it| (it.thread, it.ended)));
    if ends.len() <= SEPARATE_THREADS {
        return Ok(());
    }
    let (mut shared, mut busy_until) = (HashMap::new(), Vec::new());
    for call in calls.iter_mut().filter(|call| is_own(call)) {
        call.thread = *shared.entry(call.thread).or_insert_with(|| {
            let free =
                busy_until.iter().position(|&end| end < call.began).unwrap_or(busy_until.len());
            busy_until.resize(busy_until.len().max(free + 1), 0);
            busy_until[free] = ends[&call.thread];
            free + 1
        });
        if busy_until.len() > MOST_THREADS {
            return Err(Illegal(format!("more than {MOST_THREADS} threads call OpenCL at once")));
        }
    }
    Ok(())
}
