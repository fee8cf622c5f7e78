//! Turns checked calls into [`Code`], whose cycle is one pass through all of them.

mod arguments;
mod clean_up;
mod host;
mod names;
mod outputs;
mod overlap;
mod schedule;
mod variables;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::calls::{Argument, Callback, RecordedCall};
use super::check::{Checked, Index};
use super::edit::SET_UP;
use crate::model::opencl::Role;
use crate::model::{Call, Footprint, Needs};
use crate::program::CheckedCode;
use crate::program::code::{
    BUILD_CLOCK, Code, Expr, Intrinsic, Operator, PASSES_ALONE, Part, Place, Routine, RoutineKind,
    Step, VariableId,
};
use host::Receivers;
use overlap::Overlaps;
use schedule::{Moment, Schedule};

/// The one stage of a pass.
pub const STAGE: &str = "calls";
/// The time that another thread gets to reach the inside of a call.
const HEAD_START_US: u64 = 2000;
/// More calls than this are not printed, and so need no names for their numbers.
const MOST_NAMED_CALLS: usize = 2000;

/// What a worker holds for each call while it reads, checks and compiles them, as measured.
const BYTES_PER_CALL: u64 = 1536;

/// Which outputs a replay compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Comparing {
    Nothing,
    /// The data that only passed through transfers.
    Transfers,
    /// The kernels' too, where a difference convicts nobody.
    Kernels,
    /// A difference is a fault, if passes alone gave the recorded output.
    StableKernels,
}

struct Compiler<'a> {
    checked: &'a Checked,
    comparing: Comparing,
    /// What it means if a call fails.
    is_recorded_device: bool,
    code: Code,
    part: Part,
    schedule: Schedule,
    receivers: Receivers,
    variables: variables::Variables,
    spread: host::Spread,
    overlaps: Overlaps,
    argument_lists: HashSet<Arc<[Expr]>>,
    /// By the wait that shows their end.
    checks: HashMap<Index, Vec<usize>>,
    /// The objects that begin with noise in the first pass, so that undefined bytes differ there.
    poisoned: BTreeSet<usize>,
    /// By the call that sets it: each event callback's flag.
    callback_flags: HashMap<Index, VariableId>,
    signals: VariableId,
    /// Counts the passes, where some are alone.
    pass: Option<VariableId>,
    /// The threads that have said that the user's kernel is in use.
    have_users_kernel: BTreeSet<usize>,
}

impl Checked {
    pub fn code(&self, comparing: Comparing, is_recorded_device: bool) -> CheckedCode {
        let mut after = Vec::from_iter(self.facts.iter().map(|facts| facts.after.clone()));
        let receivers = Receivers::new(self, &mut after);
        let mut compiler = Compiler {
            checked: self,
            comparing,
            is_recorded_device,
            code: Code {
                stages: vec![STAGE.into()],
                needs: self.needs(),
                is_replay: true,
                ..Code::default()
            },
            part: Part { name: "replay".into(), ..Part::default() },
            schedule: Schedule::new(self, after),
            receivers,
            variables: Default::default(),
            spread: Default::default(),
            // C would print a whole array for each use.
            overlaps: if self.is_printable() { Overlaps::default() } else { Overlaps::of(self) },
            argument_lists: HashSet::new(),
            checks: HashMap::new(),
            poisoned: BTreeSet::new(),
            callback_flags: HashMap::new(),
            signals: 0,
            pass: None,
            have_users_kernel: BTreeSet::new(),
        };
        compiler.compile();
        compiler.code.roles.push(compiler.part);
        CheckedCode::of_recorded_calls(compiler.code)
    }

    /// Whether C for it is short enough to be of use.
    pub fn is_printable(&self) -> bool {
        const MOST_BYTES: usize = 1 << 20;
        self.calls.len() <= MOST_NAMED_CALLS && self.literal_bytes() <= MOST_BYTES as u64
    }

    /// Of the data and the programs, counted once for each use.
    fn literal_bytes(&self) -> u64 {
        let bytes = |argument: &Argument| match argument {
            Argument::Bytes(bytes) => bytes.len(),
            Argument::Blobs(all) => all.iter().map(|it| it.len()).sum(),
            _ => 0,
        };
        let arguments =
            self.calls.iter().flat_map(|call| &call.arguments).map(bytes).sum::<usize>();
        let inputs = self.facts.iter().filter(|it| it.input.is_some() && !self.edits.pattern_data);
        arguments as u64 + inputs.filter_map(|facts| Some(facts.host?.end())).sum::<u64>()
    }

    pub fn needs(&self) -> Needs {
        let any = |test: fn(&RecordedCall) -> bool| self.calls.iter().any(test);
        let images = self.memory.objects.values().filter(|it| it.pixels.is_some());
        Needs {
            opencl: self
                .calls
                .iter()
                .map(|call| call.call.signature().since)
                .max()
                .unwrap_or_default(),
            compiler: any(|call| call.call.compiles()),
            // A size that the device refuses skips the trial too.
            image: (images.count() > 0).then_some((1, 1)),
            out_of_order: self.queues.has_any_out_of_order(),
            svm: any(|call| call.call == Call::clSVMAlloc),
            ..Needs::default()
        }
    }

    /// Of so many copies.
    pub fn footprint(&self, copies: u64) -> Footprint {
        let receivers = Receivers::new(self, &mut vec![Vec::new(); self.calls.len()]);
        let largest = self.memory.objects.values().map(|object| object.whole.bytes()).max();
        let once = self.spread_bytes().saturating_add(self.calls.len() as u64 * BYTES_PER_CALL);
        Footprint {
            device: self.memory.peak_bytes.saturating_mul(copies),
            host: receivers.bytes().saturating_mul(copies).saturating_add(once),
            largest_object: largest.unwrap_or(0),
        }
    }

    /// Beside each copy's own, at most.
    pub fn short_lived_threads(&self) -> usize {
        self.thread_count() + 1
    }
}

impl Compiler<'_> {
    fn compile(&mut self) {
        self.plan_checks();
        let signals = self.schedule.signals.len();
        if signals > 0 {
            self.signals = self.variable("done", "atomic_int");
            self.code.variables[self.signals].length = Some(signals);
        }
        let mut threads = std::mem::take(&mut self.schedule.threads);
        let set_up = threads.remove(&SET_UP).unwrap_or_default();
        let position = HashMap::<_, _>::from_iter(
            threads.values().enumerate().flat_map(|(at, all)| all.iter().map(move |&it| (it, at))),
        );
        // In the recorded order, so that each object has its variable before any thread uses it.
        let mut steps = vec![Vec::new(); threads.len()];
        for &index in &set_up {
            let is_build = self.checked.calls[index]
                .call
                .signature()
                .parameters
                .iter()
                .any(|it| matches!(it, Role::Program | Role::Programs));
            let own = self.steps(index);
            self.part.set_up.push(Step::Time(is_build.then_some(BUILD_CLOCK)));
            self.part.set_up.extend(own);
        }
        self.part.set_up.push(Step::Time(None));
        for index in 0..self.checked.calls.len() {
            if let Some(&thread) = position.get(&index) {
                steps[thread].extend(self.steps(index));
            }
        }
        for (&thread, steps) in threads.keys().zip(&mut steps) {
            steps.extend(self.open_gates(thread));
        }
        let mut pass = vec![Step::Time(Some(0))];
        if let Some(lead) = threads.keys().position(|&thread| Some(thread) == self.schedule.lead) {
            pass.extend(steps.remove(lead));
        }
        pass.extend(self.on_threads(steps));
        pass.extend(self.clean_up());
        pass.push(Step::Time(None));
        self.part.tear_down = self.releases(true);
        self.part.cycle = self.with_passes_alone(pass);
        self.code.short_lived_threads = self.checked.short_lived_threads();
    }

    /// One thread's steps are the copy's own. Of several, each has a thread that the copy starts.
    fn on_threads(&mut self, mut each: Vec<Vec<Step>>) -> Vec<Step> {
        if each.len() <= 1 && self.schedule.lead.is_none() {
            return each.pop().unwrap_or_default();
        }
        let (mut starts, mut joins) = (Vec::new(), Vec::new());
        if let count @ 1.. = self.schedule.signals.len() {
            let counter = self.variable("i", "long");
            let signal = Place { variable: self.signals, index: Some(Expr::get(counter).into()) };
            let body = vec![Step::Set(signal, Expr::Number(0))];
            starts.push(Step::Repeat { counter, count: (count as u64).into(), body });
        }
        for (number, steps) in each.into_iter().enumerate() {
            let name = (number + 1).to_string();
            let variable = self.variable(&format!("thread{name}"), "pthread_t");
            let routine = self.routine(name, RoutineKind::Thread(number), steps);
            starts.push(Step::Start(routine, variable));
            joins.push(Step::Join(routine, variable));
        }
        starts.append(&mut joins);
        starts
    }

    /// The first copy makes its first passes while the others wait.
    fn with_passes_alone(&mut self, steps: Vec<Step>) -> Vec<Step> {
        let Some(pass) = self.pass else { return steps };
        let has_ended = self.variable("has_been_alone", "atomic_int");
        self.code.variables[has_ended].shared = true;
        let on_flag =
            |intrinsic| vec![Step::Intrinsic(intrinsic, vec![Expr::address(has_ended)], None)];
        self.part.set_up.insert(0, Step::If(Expr::Thread, on_flag(Intrinsic::AwaitSignal)));
        self.part.first_run_cycles = PASSES_ALONE;
        self.part.check = vec![
            Step::Set(pass.into(), Expr::get(pass).with(Operator::Plus, 1)),
            Step::If(
                Expr::get(pass).with(Operator::Equals, PASSES_ALONE),
                on_flag(Intrinsic::Signal),
            ),
        ];
        vec![Step::If(
            Expr::Thread.with(Operator::Times, self.is_alone()).with(Operator::Equals, 0),
            steps,
        )]
    }

    fn is_alone(&self) -> Expr {
        self.pass
            .map_or(Expr::Number(0), |pass| Expr::get(pass).with(Operator::Below, PASSES_ALONE))
    }

    fn routine(&mut self, name: String, kind: RoutineKind, steps: Vec<Step>) -> usize {
        self.code.routines.push(Routine { name, kind, steps });
        self.code.routines.len() - 1
    }

    fn signal(&self, intrinsic: Intrinsic, moment: Moment) -> Option<Step> {
        let index = Some(Expr::from(*self.schedule.signals.get(&moment)? as u64).into());
        Some(Step::Intrinsic(
            intrinsic,
            vec![Expr::Address(Place { variable: self.signals, index })],
            None,
        ))
    }

    /// One call, between the waits and the signals that keep its order.
    fn steps(&mut self, index: Index) -> Vec<Step> {
        let (checked, mut steps) = (self.checked, Vec::new());
        let call = &checked.calls[index];
        for moment in self.schedule.waits.remove(&index).unwrap_or_default() {
            steps.extend(self.signal(Intrinsic::AwaitSignal, moment));
            if let Moment::Beginning(_) = moment {
                steps.push(Step::Intrinsic(Intrinsic::Sleep, vec![HEAD_START_US.into()], None));
            }
        }
        steps.extend(self.signal(Intrinsic::Signal, Moment::Beginning(index)));
        if self.may_fail_by_users_program(call) && self.have_users_kernel.insert(call.thread) {
            steps.push(Step::UsersKernel);
        }
        match call.callback {
            Some(Callback::Begins(setter)) => {
                steps.push(self.await_callback(checked.setters[&setter]))
            }
            _ => self.add_call(index, &mut steps),
        }
        self.add_checks(index, &mut steps);
        steps.extend(self.signal(Intrinsic::Signal, Moment::End(index)));
        self.free_variables(index);
        steps
    }

    fn may_fail_by_users_program(&self, call: &RecordedCall) -> bool {
        use Call::*;
        let sets_or_launches = matches!(
            call.call,
            clSetKernelArg | clSetKernelArgSVMPointer | clEnqueueNDRangeKernel | clEnqueueTask
        );
        // A driver need not survive a binary that is damaged.
        let is_unchecked = call.call.signature().result == Role::Program
            && !matches!(call.call, clCreateProgramWithSource | clLinkProgram);
        !self.checked.edits.empty_kernels && (sets_or_launches || is_unchecked)
    }

    /// The routine for the callback that this call sets.
    fn callback(&mut self, setter: Index) -> usize {
        let name = self.checked.calls[setter].number.to_string();
        let flag = self.variable("called", "atomic_int");
        self.callback_flags.insert(setter, flag);
        // Several may run at once, so each says for itself that the user's kernel is in use.
        self.have_users_kernel.remove(&super::calls::CALLBACKS);
        let inside = self.schedule.inside_callbacks.remove(&setter).unwrap_or_default();
        let mut steps = Vec::from_iter(inside.into_iter().flat_map(|index| self.steps(index)));
        self.have_users_kernel.remove(&super::calls::CALLBACKS);
        steps.push(Step::Set(flag.into(), Expr::Number(1)));
        self.routine(name, RoutineKind::Callback, steps)
    }

    fn await_callback(&self, setter: Index) -> Step {
        let name = Expr::text(format!("of call {}", self.checked.calls[setter].number));
        let flag = Expr::address(self.callback_flags[&setter]);
        Step::Intrinsic(Intrinsic::AwaitCallback, vec![flag, name], None)
    }
}
