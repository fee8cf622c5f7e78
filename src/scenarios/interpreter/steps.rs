//! Takes one step after another, on one thread.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;

use super::{Frame, look_ahead};
use crate::board::{Slot, StageTimes, now_ns};
use crate::cl::{self, Errors, Result};
use crate::model::limits::MAX_STAGES;
use crate::model::opencl::MOST_PARAMETERS;
use crate::model::{Call, PROFILE_PARTS};
use crate::program::code::{Invocation, OnError, Place, RoutineId, RoutineKind, Step};

/// Stacks this small stay in the C library's cache, so the threads' own memory is constant.
const STACK_BYTES: usize = 1 << 20;
/// Drivers run compilers on the calling thread.
const COMPILING_STACK_BYTES: usize = 8 << 20;

/// The time that one thread has spent in each stage.
#[derive(Default)]
pub struct Clocks {
    running: Option<usize>,
    since_ns: u64,
    stage_ns: [Option<u64>; MAX_STAGES],
    /// Of the stage that is being profiled.
    enqueue_ns: u64,
    splits: [Option<[u64; PROFILE_PARTS.len()]>; MAX_STAGES],
}

impl Clocks {
    #[inline]
    fn switch(&mut self, stage: Option<usize>) {
        if stage != self.running {
            self.restart(stage);
        }
    }

    #[inline]
    fn restart(&mut self, stage: Option<usize>) {
        let now = now_ns();
        if let Some(running) = std::mem::replace(&mut self.running, stage) {
            *self.stage_ns[running].get_or_insert(0) += now.saturating_sub(self.since_ns);
        }
        self.since_ns = now;
    }

    /// Adds the times of a thread that has ended. The wait for its work is already among them.
    fn absorb(&mut self, ended: &Self) {
        self.since_ns = self.since_ns.max(ended.since_ns);
        for (own, other) in self.stage_ns.iter_mut().zip(ended.stage_ns) {
            *own = own.iter().copied().chain(other).reduce(|own, other| own + other);
        }
    }

    pub fn take(&mut self, stage: usize) -> u64 {
        self.stage_ns[stage].take().unwrap_or(0)
    }

    pub fn hand_over(&mut self, times: &mut StageTimes) {
        self.switch(None);
        for (stage, (ns, split)) in self.stage_ns.iter_mut().zip(&mut self.splits).enumerate() {
            if let Some(ns) = ns.take() {
                times.set(stage, ns, split.take());
            }
        }
    }
}

pub struct Runner {
    pub frame: &'static Frame,
    pub argument: isize,
    pub clocks: Clocks,
    pub lists: Vec<isize>,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
}

/// An action that runs when it is dropped, with its object.
struct AtExit(&'static Frame, RoutineId, isize);

impl Drop for AtExit {
    fn drop(&mut self) {
        // A fault is already on the board.
        let _ = Runner::new(self.0, self.2).run_routine(self.1);
    }
}

thread_local!(static AT_EXIT: RefCell<Vec<AtExit>> = const { RefCell::new(Vec::new()) });

impl Runner {
    pub fn new(frame: &'static Frame, argument: isize) -> Self {
        Self { frame, argument, clocks: Clocks::default(), lists: Vec::new() }
    }

    /// `steps` are a part of the process's checked code.
    pub(super) fn run(&mut self, steps: &[Step]) -> Result<()> {
        self.steps(steps).map(drop)
    }

    pub fn run_routine(&mut self, routine: RoutineId) -> Result<()> {
        self.run(&self.frame.process.code.routines[routine].steps)
    }

    fn steps(&mut self, steps: &[Step]) -> Result<Flow> {
        let frame = self.frame;
        for (at, step) in steps.iter().enumerate() {
            if steps.len() >= look_ahead::FEWEST_STEPS {
                look_ahead::fetch(&steps[at..]);
            }
            match step {
                Step::Call(invocation) => self.call(invocation)?,
                Step::Intrinsic(intrinsic, arguments, result) => {
                    let mut words = [0; MOST_PARAMETERS];
                    let words = self.arguments(arguments, &mut words);
                    // SAFETY: see the module.
                    let value = unsafe { frame.process.intrinsic(*intrinsic, words) }?;
                    result.iter().for_each(|place| self.store(place, value));
                }
                Step::Set(place, value) => self.publish(place, self.value(value)),
                Step::Repeat { counter, count, body } => {
                    for pass in 0..self.value(count) {
                        self.store(&(*counter).into(), pass);
                        if self.steps(body)? == Flow::Break {
                            break;
                        }
                    }
                }
                Step::If(condition, body) => {
                    if self.value(condition) != 0 && self.steps(body)? == Flow::Break {
                        return Ok(Flow::Break);
                    }
                }
                Step::Mapped(pointer, body) => match self.value(pointer) {
                    pointer if pointer % 4 == 0 => cl::using_mapping(|| self.run(body))?,
                    pointer => {
                        return Err(cl::wrong_after(
                            Call::Mapping,
                            format!("a mapping is at {pointer:#x}, inside a word"),
                        ));
                    }
                },
                Step::Break => return Ok(Flow::Break),
                Step::Wrong { call, message, status } => {
                    let status = status
                        .as_ref()
                        .map(|status| format!(": {}", cl::status_name(self.value(status) as i32)));
                    return Err(cl::wrong_after(
                        *call,
                        format!("{message}{}", status.unwrap_or_default()),
                    ));
                }
                Step::UsersKernel => {
                    cl::slot_or_drivers().inspect(|slot| slot.header.note_users_kernel());
                }
                Step::Skip(reason) => return Err(cl::skip(reason)),
                Step::Start(routine, _) => self.start(*routine)?,
                Step::Join(routine, _) => self.join(*routine)?,
                Step::AtExit(routine, object) => {
                    AT_EXIT.with_borrow_mut(|actions| {
                        actions.push(AtExit(frame, *routine, self.value(object)))
                    });
                }
                Step::Together(routine, mine, theirs) => {
                    let (mine, theirs) = (self.value(mine), self.value(theirs));
                    // Only the calls count, and not the wait for a partner.
                    let stage = self.clocks.running;
                    self.clocks.switch(None);
                    frame.process.meetings[*routine].together(mine, theirs, |object| {
                        self.clocks.switch(stage);
                        let _ = Runner::new(frame, object).run_routine(*routine);
                        self.clocks.switch(None);
                    });
                    self.clocks.switch(stage);
                }
                Step::Time(stage) => self.clocks.switch(*stage),
                Step::Enqueued => {
                    self.clocks.restart(self.clocks.running);
                    let so_far = self.clocks.running.and_then(|stage| self.clocks.stage_ns[stage]);
                    self.clocks.enqueue_ns = so_far.unwrap_or_default();
                }
                Step::Stamps(stage, stamps) => {
                    let stamps = bytemuck::pod_read_unaligned(self.memory(*stamps));
                    let total_ns = self.clocks.stage_ns[*stage].unwrap_or_default();
                    self.clocks.splits[*stage] =
                        Some(cl::split_stamps(self.clocks.enqueue_ns, total_ns, stamps));
                }
                Step::CheckEnds(variable) => self.memory(*variable).check_ends()?,
            }
        }
        Ok(Flow::Next)
    }

    fn memory(&self, variable: usize) -> &'static cl::HostBytes {
        let memory = &self.frame.memory;
        let at = memory.binary_search_by_key(&variable, |&(own, _)| own);
        &memory[at.expect("a part's memory is in the order of its variables")].1
    }

    #[inline]
    fn call(
        &mut self,
        Invocation { call, arguments, result, on_error, after_launch }: &Invocation,
    ) -> Result<()> {
        cl::go_on()?;
        if *call == Call::clCreateContext && self.joins_common_context(result.as_ref())? {
            return Ok(());
        }
        let mut words = [0; MOST_PARAMETERS];
        let words = self.arguments(arguments, &mut words);
        let process = self.frame.process;
        let errors = match *on_error {
            OnError::MayRefuseKernel(site) if !process.accepted[site].load(Relaxed) => {
                Errors::MayRefuseKernel(&process.code.kernel_refusals[site])
            }
            OnError::MaySkip if !cl::is_warm() => Errors::Skip,
            OnError::Fail | OnError::MayRefuseKernel(_) | OnError::MaySkip => Errors::Fail,
            OnError::Ignore => Errors::Ignored,
        };
        // SAFETY: see the module.
        let invoke = || unsafe { cl::invoke(*call, words, errors, process.device) };
        let value = if *after_launch && !cl::is_warm() { cl::patiently(invoke) } else { invoke() }?;
        if let (OnError::MayRefuseKernel(site), Errors::MayRefuseKernel(_)) = (*on_error, errors) {
            process.accepted[site].store(true, Relaxed);
        }
        result.iter().for_each(|place| self.store(place, value));
        Ok(())
    }

    /// In a job, a reference to the context that the groups share stands for the file's usual one.
    #[cold]
    fn joins_common_context(&mut self, result: Option<&Place>) -> Result<bool> {
        let process = self.frame.process;
        let usual = result.filter(|place| Some(place.variable) == process.code.default_context);
        let Some((place, context)) = usual.zip(process.common_context) else { return Ok(false) };
        // SAFETY: the workload holds the context until the shared part has been torn down.
        unsafe { cl::invoke(Call::clRetainContext, &[context], Errors::Fail, process.device) }?;
        self.store(place, context);
        Ok(true)
    }

    fn slot_of(&self, routine: RoutineId) -> Slot<'static> {
        let RoutineKind::Thread(number) = self.frame.process.code.routines[routine].kind else {
            unreachable!("only a thread is started")
        };
        cl::short_lived_slot(self.frame.process.first_slot + self.frame.thread as usize, number)
    }

    fn start(&self, routine: RoutineId) -> Result<()> {
        let (frame, slot) = (self.frame, self.slot_of(routine));
        slot.set_current_cycle(cl::current_slot().and_then(|own| own.current_cycle()));
        let life = move || {
            cl::use_slot(slot);
            let mut runner = Runner::new(frame, 0);
            runner.run_routine(routine)?;
            runner.clocks.restart(None);
            slot.enter(Call::ThreadExit);
            Ok(runner.clocks)
        };
        let code = &frame.process.code;
        let stack =
            if code.needs.compiler || code.is_replay { COMPILING_STACK_BYTES } else { STACK_BYTES };
        let thread = std::thread::Builder::new().stack_size(stack).spawn(life);
        let thread = thread
            .map_err(|error| cl::abort_by_system(format!("the OS refused a thread: {error}")))?;
        *frame.threads[routine].lock().expect("a panic ends the process") = Some(thread);
        Ok(())
    }

    fn join(&mut self, routine: RoutineId) -> Result<()> {
        let thread = self.frame.threads[routine].lock().expect("a panic ends the process").take();
        self.clocks.restart(self.clocks.running);
        let ended =
            thread.expect("a thread is joined once").join().expect("a panic ends the process");
        self.slot_of(routine).leave();
        let ended = ended?;
        // A replay's threads have no clocks: its pass lasts until they have all ended.
        if !self.frame.process.code.is_replay {
            self.clocks.absorb(&ended);
        }
        Ok(())
    }
}
