//! Runs the code of a scenario file.
//!
//! It takes only [`CheckedCode`]. That is what makes each call valid, and each pointer point at enough
//! memory that no other thread is using. Every `unsafe` in this folder rests on it.
#![allow(unsafe_code)]

mod intrinsics;
mod look_ahead;
mod meeting;
mod replay;
mod steps;
mod values;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize};
use std::sync::{Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use super::{StressThread, Workload};
use crate::board::StageTimes;
use crate::cl::{self, Context, DeviceHandle, HostBuffer, HostBytes, Result};
use crate::model::{Assignment, Contexts};
use crate::program::CheckedCode;
use crate::program::code::{BUILD_CLOCK, PLACES, Part, RoutineId, VariableId, noise};
use intrinsics::Exclusion;
use meeting::Meeting;
use steps::{Clocks, Runner};

/// What all threads use. Like a frame it is never freed, so a late callback does no harm.
struct Process {
    code: CheckedCode,
    /// One for each variable.
    locations: Vec<Location>,
    shared: Box<[AtomicIsize]>,
    sources: Vec<isize>,
    /// Whether each call of the code's `kernel_refusals` has once succeeded.
    accepted: Vec<AtomicBool>,
    noise: &'static HostBuffer,
    platform: isize,
    device: isize,
    /// What a job's groups share.
    common_context: Option<isize>,
    first_slot: usize,
    /// One for each routine.
    meetings: Vec<Meeting<isize>>,
    exclusion: Exclusion,
    replay: replay::Replay,
    threads: u32,
    timeout: Duration,
    build_timeout: Duration,
}

/// Where a variable is kept: among the process's cells or a frame's, from this one on.
#[derive(Clone, Copy)]
struct Location {
    shared: bool,
    first: usize,
}

/// One stress thread's variables, which its short-lived threads and callbacks share.
struct Frame {
    process: &'static Process,
    thread: u32,
    cells: Box<[AtomicIsize]>,
    memory: Vec<(VariableId, HostBytes)>,
    /// What each routine's callback is given.
    callback_data: OnceLock<Vec<CallbackData>>,
    /// By routine.
    threads: Vec<Mutex<Option<JoinHandle<Result<Clocks>>>>>,
}

struct CallbackData {
    frame: &'static Frame,
    routine: RoutineId,
}

fn cells(count: usize) -> Box<[AtomicIsize]> {
    (0..count).map(|_| AtomicIsize::new(0)).collect()
}

/// At least this many words of noise. Nothing writes to it, so the programs of a batch share it.
fn noise_pool(seed: u32, words: usize) -> Result<&'static HostBuffer> {
    static LATEST: Mutex<Option<(u32, &HostBuffer)>> = Mutex::new(None);
    let mut latest = LATEST.lock().expect("a panic ends the process");
    if let Some((_, pool)) = latest.filter(|(own, pool)| *own == seed && pool.len() >= words) {
        return Ok(pool);
    }
    let mut pool = HostBuffer::pageable(words)?;
    pool.iter_mut().enumerate().for_each(|(index, word)| *word = noise(seed, index));
    Ok(latest.insert((seed, Box::leak(Box::new(pool)))).1)
}

pub fn start(code: CheckedCode, assignment: &Assignment) -> Result<Box<dyn Workload>> {
    let mut count = 0;
    let mut locations = Vec::new();
    for variable in &code.variables {
        locations.push(Location { shared: variable.shared, first: count });
        count += variable.length.unwrap_or(1);
    }
    let words = (code.fresh_bytes / 4) as usize + PLACES;
    let pool = noise_pool(assignment.settings.seed as u32, words)?;
    cl::expect_first_uses(code.most_in_turn);
    let handle = DeviceHandle::find(&assignment.target)?;
    let joins =
        assignment.config.context == Some(Contexts::Shared) && code.default_context.is_some();
    let context = joins.then(|| Context::common(handle)).transpose()?;
    let (platform, device) = handle.words();
    let process = Box::leak(Box::new(Process {
        locations,
        shared: cells(count),
        sources: code.sources.iter().map(|source| source.as_ptr() as isize).collect(),
        accepted: code.kernel_refusals.iter().map(|_| AtomicBool::new(false)).collect(),
        noise: pool,
        platform,
        device,
        common_context: context.as_ref().map(|context| context.raw() as isize),
        first_slot: assignment.place.first_slot,
        meetings: code.routines.iter().map(|_| Meeting::new(assignment.config.threads)).collect(),
        exclusion: Exclusion::default(),
        replay: replay::Replay::new(&code),
        threads: assignment.config.threads,
        timeout: assignment.settings.timeout,
        build_timeout: assignment.settings.build_timeout,
        code,
    }));
    let shared_part = Mutex::new(PartRunner::start(process, &process.code.shared, 0)?);
    Ok(Box::new(Shared { _shared_part: shared_part, _context: context, process }))
}

/// The shared part's tear-down runs when this is dropped, and then the context goes.
struct Shared {
    _shared_part: Mutex<PartRunner>,
    _context: Option<Context>,
    process: &'static Process,
}

impl Drop for Shared {
    fn drop(&mut self) {
        let Process { code, replay, threads, .. } = self.process;
        if let Some(slot) = cl::current_slot().filter(|_| code.is_replay) {
            slot.header.recording.store(&replay.summary(code, *threads));
        }
    }
}

impl Workload for Shared {
    fn start_thread(&self, thread: u32) -> Result<Box<dyn StressThread + '_>> {
        let roles = &self.process.code.roles;
        Ok(Box::new(PartRunner::start(
            self.process,
            &roles[thread as usize % roles.len()],
            thread,
        )?))
    }
}

/// Runs one part: its set-up when it is made, and its tear-down when it is dropped.
struct PartRunner {
    part: &'static Part,
    runner: Runner,
}

impl PartRunner {
    fn start(process: &'static Process, part: &'static Part, thread: u32) -> Result<Self> {
        let allocate = |&(variable, bytes): &(VariableId, u64)| {
            Ok((variable, HostBytes::pageable(bytes as usize)?))
        };
        let frame: &'static Frame = Box::leak(Box::new(Frame {
            process,
            thread,
            cells: cells(process.shared.len()),
            memory: part.memory.iter().map(allocate).collect::<Result<_>>()?,
            callback_data: OnceLock::new(),
            threads: process.code.routines.iter().map(|_| Mutex::default()).collect(),
        }));
        frame.callback_data.get_or_init(|| {
            (0..frame.threads.len()).map(|routine| CallbackData { frame, routine }).collect()
        });
        let mut runner = Runner::new(frame, 0);
        for (variable, memory) in &frame.memory {
            runner.store(&(*variable).into(), memory.start() as isize);
        }
        runner.run(&part.set_up)?;
        if process.code.is_replay {
            process.replay.build_ns.fetch_add(runner.clocks.take(BUILD_CLOCK), Relaxed);
        }
        for _ in 0..part.first_run_cycles {
            runner.run(&part.cycle)?;
            runner.clocks.hand_over(&mut StageTimes::default());
            runner.run(&part.check)?;
        }
        Ok(Self { part, runner })
    }
}

impl StressThread for PartRunner {
    fn cycle(&mut self, times: &mut StageTimes) -> Result<()> {
        self.runner.run(&self.part.cycle)?;
        self.runner.clocks.hand_over(times);
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        self.runner.run(&self.part.check)
    }
}

impl Drop for PartRunner {
    /// Any failure here is on the board.
    fn drop(&mut self) {
        if !cl::has_fault() && self.runner.run(&self.part.tear_down).is_ok() {
            let frame = self.runner.frame;
            let _ = frame.memory.iter().try_for_each(|(_, memory)| memory.check_guards());
            let _ = frame.process.noise.check_guards();
        }
    }
}
