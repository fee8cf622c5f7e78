//! What a device's programs can have, and which calls a program makes.

use std::collections::BTreeMap;

use crate::model::Feature::{self, *};
use crate::model::{Device, DeviceKind, RECORDED_TRANSFERS, USM_EXTENSION};
use crate::program::Code;
use crate::program::code::{Expr, Step};

/// How often each function was called.
pub type Calls = BTreeMap<String, u64>;

pub fn is_offered(feature: Feature, device: &Device) -> bool {
    feature.lineage().into_iter().all(|feature| match feature {
        Exhaustion => device.kind == DeviceKind::Cpu && cfg!(target_os = "linux"),
        SubDevices => device.max_sub_devices >= 2,
        Svm => device.svm,
        Images => device.max_image.is_some(),
        OutOfOrder => device.out_of_order,
        Kernels => device.has_compiler,
        Threads | ShortLivedThreads => device.is_thread_safe(),
        SubBuffers | Rectangles | Destructors | UserEvents | Callbacks => device.opencl >= (1, 1),
        Fill | Migrate | Markers | Barriers | MapOverwrite | EarlyCallbacks | ReleaseQueues => {
            device.opencl >= (1, 2)
        }
        ImagesOverBuffers | ImageArrays | Linking | Printf => device.opencl >= (1, 2),
        MemoryQueries | ProgramQueries | EventQueries | QueueQueries | ContextQueries => {
            device.opencl >= (1, 2)
        }
        PropertyLists => device.opencl >= (2, 0),
        Clones => device.opencl >= (2, 1),
        BlockingWrites | ContextDestructors => device.opencl >= (3, 0),
        NativeKernels => device.native_kernels,
        Il => device.spirv,
        CommandBuffers => device.command_buffers.is_some(),
        RecordedTransfers => device.command_buffers >= Some(RECORDED_TRANSFERS),
        Usm => device.has_extension(USM_EXTENSION),
        _ => true,
    })
}

/// Adds the calls of these threads' measured cycles, and of their set-up and tear-down.
/// A call that depends on a condition is left out, and a poll counts once.
pub fn count_calls(code: &Code, thread_cycles: &[u64], calls: &mut Calls) {
    let threads = thread_cycles.iter().zip(code.roles.iter().cycle());
    for (&cycles, part) in threads.chain([(&0, &code.shared)]) {
        for (steps, times) in [(&part.set_up, 1), (&part.cycle, cycles), (&part.tear_down, 1)] {
            count(code, steps, times, calls);
        }
    }
}

fn count(code: &Code, steps: &[Step], times: u64, calls: &mut Calls) {
    let of = |routine: &usize| &code.routines[*routine].steps;
    for step in steps {
        match step {
            Step::Call(invocation) => {
                *calls.entry(invocation.call.to_string()).or_default() += times;
                for argument in invocation.arguments.iter() {
                    if let Expr::Callback(routine) = argument {
                        count(code, of(routine), times, calls);
                    }
                }
            }
            Step::Repeat { count: Expr::Number(passes), body, .. } => {
                let may_end = |step: &Step| matches!(step, Step::If(_, then) if matches!(then[..], [Step::Break]));
                let passes = if body.iter().any(may_end) { 1 } else { *passes as u64 };
                count(code, body, times * passes, calls);
            }
            Step::Start(routine, _) | Step::AtExit(routine, _) => {
                count(code, of(routine), times, calls)
            }
            Step::Together(routine, ..) => count(code, of(routine), 2 * times, calls),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::explore::generator::TestProgram;
    use crate::program::Setting;

    #[test]
    fn calls_are_counted_through_repeats_and_threads() {
        let text = "each thread:\n q = queue\n m = buffer 64\n loop:\n  repeat 3:\n   read q m await\n  \
                    thread t:\n   e = write q m\n   flush q\n   poll e\n   finish q\n";
        let code =
            TestProgram::of(text.into(), 2).unwrap().program.compile(Setting::NOMINAL).unwrap();
        let mut calls = Calls::new();
        count_calls(&code, &[10, 5], &mut calls);
        let names = ["clCreateContext", "clCreateBuffer", "clEnqueueReadBuffer", "clGetEventInfo"];
        assert_eq!(names.map(|name| calls[name]), [1, 2, 45, 15]);
    }
}
