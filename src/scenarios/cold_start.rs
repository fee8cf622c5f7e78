//! All threads make a fresh process's first OpenCL calls at the same instant.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::parts::{NewThread, WORDS, plain_thread, workload};
use super::{Native, Shape};
use crate::cl::{self, Access, Context, DeviceHandle, Limits, Memory};
use crate::model::Call;
use crate::model::{Assignment, Config};
use crate::program::Setting;
use crate::program::c::{Helper, Test};

pub const VARIANTS: &[Native] = &[Native {
    name: "cold-start",
    about: "makes a fresh process's first OpenCL calls, all threads at the same instant",
    meaning: "List the devices and make a first context on one thread before others use OpenCL.",
    shape: Shape::OncePerProcess,
    stages: &["list", "context", "buffer"],
    start: |assignment| {
        DeviceHandle::open_cold_loader();
        let assignment = assignment.clone();
        workload(
            Start { assignment, arrived: AtomicU32::new(0), limits: OnceLock::new() },
            first_calls,
        )
    },
    in_c: Some(in_c),
    ..Native::USUAL
}];

const LIST: usize = 0;
const CONTEXT: usize = 1;
const BUFFER: usize = 2;

struct Start {
    assignment: Assignment,
    arrived: AtomicU32,
    /// What the fastest thread saw.
    limits: OnceLock<Limits>,
}

fn first_calls(start: &Start, _: u32) -> NewThread<'_> {
    // Kept until all threads are done: releasing beside others is `context-churn`'s subject.
    let mut kept = Vec::new();
    plain_thread(move |times| {
        // The worker's barrier wakes its threads one after another.
        start.arrived.fetch_add(1, Relaxed);
        while start.arrived.load(Relaxed) < start.assignment.config.threads && !cl::has_fault() {
            std::thread::yield_now();
        }
        let device = times.time(LIST, || DeviceHandle::find(&start.assignment.target))?;
        let limits = times.time(LIST, || device.limits())?;
        let first = *start.limits.get_or_init(|| limits);
        if limits != first {
            let message = format!("one thread saw {first:?}, another {limits:?}");
            return Err(cl::wrong_after(Call::clGetDeviceInfo, message));
        }
        let context = times.time(CONTEXT, || Context::new(device))?;
        let buffer =
            times.time(BUFFER, || Memory::buffer(&context, Access::ReadWrite, WORDS * 4))?;
        kept.push((buffer, context));
        Ok(())
    })
}

fn in_c(config: &Config, _: &Setting) -> Test {
    #[derive(askama::Template)]
    #[template(path = "scenarios/cold_start.c", escape = "none")]
    struct Text {
        global_lock: bool,
    }

    Test::of(&Text { global_lock: config.global_lock }, &[Helper::ColdDevice, Helper::Context])
}
