//! Statements to code and facts. This is the part that all operations share.

mod blocks;
mod calls;
mod first_run;
mod names;
mod operations;
mod oracle;
mod values;
mod words;

use std::collections::{BTreeMap, HashMap, HashSet};

use super::code::{
    Code, Expr, Intrinsic, Routine, RoutineId, RoutineKind, Step, Variable, VariableId,
};
use super::lint::facts::{Fact, Facts, Line, LineFact};
use super::problem::Result;
use super::{Program, Setting, header};
use crate::model::{Call, Footprint};
use names::{Kind, Name, Recording};
use values::Values;

pub struct Compiled {
    pub code: Code,
    pub facts: Facts,
    /// For each role, the steps that would finish each of its queues after the last cycle.
    pub finishes: Vec<HashMap<Line, Vec<Step>>>,
}

/// The first pass finds out what later lines do, so that the second makes only what is needed.
pub fn compile(program: &Program, setting: Setting) -> Result<Compiled> {
    let nothing = HashSet::new();
    let mut first = Compiler::new(program, setting, &nothing);
    first.file()?;
    let mut second = Compiler::new(program, setting, &first.notes);
    let facts = second.file()?;
    Ok(Compiled { code: second.code, facts, finishes: second.finishes })
}

/// What one line needs to know of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Note {
    /// The memory that is made on this line is looked at.
    Observed(Line),
    /// It is at some time not one piece of the noise.
    Patched(Line),
    /// The event of the mapping on this line is used.
    MapEvent(Line),
    /// The kernel on this line is given a work-group size.
    Grouped(Line),
    /// The event's name on this line is given again.
    Renewed(Line),
    UserEvents,
    /// Something other than an event is released before the tear-down.
    Releases,
    FailedEvents,
    /// A kernel file's kernel is launched.
    UserKernelLaunch,
    /// Such a kernel may write the memory object of this line.
    UserKernelOutput(Line),
    /// A command reads the first memory object and writes the second.
    Flow(Line, Line),
    Unchecked(first_run::Unchecked),
}

/// What is being written: steps, and the facts that go with them.
#[derive(Default)]
pub struct Output {
    pub steps: Vec<Step>,
    pub facts: Vec<LineFact>,
    /// The stage that the steps leave running, if that is known.
    clock: Option<Option<usize>>,
}

/// A block that ends what it makes.
#[derive(Default)]
struct Scope {
    /// The reads that must be complete at its end, each with the steps that check it.
    reads: Vec<(Line, Vec<Step>)>,
}

/// What belongs to the shared part, or to one role.
#[derive(Default)]
pub struct PartState {
    pub shared: bool,
    /// Steps that come before its set-up.
    prelude: Vec<Step>,
    memory: Vec<(VariableId, u64)>,
    pub footprint: Footprint,
    /// Variables by their purpose and the routine that uses them.
    scratch: HashMap<(&'static str, Option<RoutineId>), VariableId>,
    /// Counts cycles, from the thread's number.
    turn: Option<VariableId>,
    pub threads: usize,
    pub launches: bool,
    pub cycle_bytes: u64,
    /// It has built or launched a kernel file's kernel.
    pub uses_kernel_file: bool,
    pub builds: bool,
    repeating: first_run::Repeating,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    SetUp,
    Cycle,
    TearDown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The loop has named none yet.
    Default,
    Named(usize),
    Untimed,
}

pub struct Compiler<'a> {
    pub program: &'a Program,
    pub setting: Setting,
    pub code: Code,
    pub line: Line,
    pub part: PartState,
    pub phase: Phase,
    pub stage: Stage,
    pub routine: Option<RoutineId>,
    /// How many times a cycle passes this line.
    pub repetitions: u64,
    /// By the text, this many of the thread's user events are unset here.
    pub unset: usize,
    /// From here to the end of the cycle the driver may refuse any command.
    pub has_failed_event: bool,
    /// The call that last promised that something is complete.
    pub last_wait: Call,
    /// The stages that hold one awaited command, and those that hold anything else.
    pub awaited_stages: Vec<usize>,
    pub mixed_stages: bool,
    pub recording: Option<Recording>,
    /// The variable with the address of each function of an extension.
    functions: BTreeMap<Call, VariableId>,
    out: Output,
    names: Vec<Name>,
    scopes: Vec<Scope>,
    /// The counter of the innermost repeat.
    counter: Option<VariableId>,
    /// The events of this statement that may be missing.
    nullable_events: Vec<VariableId>,
    /// The memory objects that the text has written whole, with the depth of the block that did.
    written: HashMap<Line, usize>,
    default_context: Option<Name>,
    /// Counts the threads that are ready for their first run, and then those that have had it.
    turns_taken: Option<VariableId>,
    /// The memory objects that a kernel file's output can reach.
    user_kernel_output: HashSet<Line>,
    finishes: Vec<HashMap<Line, Vec<Step>>>,
    notes: HashSet<Note>,
    /// The notes of the whole file. Empty during the first pass.
    first_pass: &'a HashSet<Note>,
}

impl<'a> Compiler<'a> {
    fn new(program: &'a Program, setting: Setting, first_pass: &'a HashSet<Note>) -> Self {
        let stages = program.header.stages.clone();
        let mut code = Code { stages, lockable: true, ..Code::default() };
        if program.header.opencl_3 {
            code.needs.opencl = (3, 0);
        }
        Self {
            program,
            setting,
            code,
            line: 0,
            part: PartState { shared: true, ..PartState::default() },
            phase: Phase::SetUp,
            stage: Stage::Untimed,
            routine: None,
            repetitions: 1,
            unset: 0,
            has_failed_event: false,
            last_wait: Call::clWaitForEvents,
            awaited_stages: Vec::new(),
            mixed_stages: false,
            recording: None,
            functions: BTreeMap::new(),
            out: Output::default(),
            names: Vec::new(),
            scopes: Vec::new(),
            counter: None,
            nullable_events: Vec::new(),
            written: HashMap::new(),
            default_context: None,
            turns_taken: None,
            user_kernel_output: first_run::user_kernel_output(first_pass),
            finishes: Vec::new(),
            notes: HashSet::new(),
            first_pass,
        }
    }

    pub fn note(&mut self, note: Note) {
        self.notes.insert(note);
    }

    /// Whether any line of the file notes this.
    pub fn noted(&self, note: Note) -> bool {
        self.first_pass.contains(&note)
    }

    pub fn fact(&mut self, fact: Fact) {
        self.out.facts.push((self.line, fact));
    }

    pub fn step(&mut self, step: Step) {
        if matches!(step, Step::Repeat { .. } | Step::If(..)) {
            self.out.clock = None;
        }
        self.out.steps.push(step);
    }

    /// Steps that were written apart, and may have moved the clock.
    pub fn append(&mut self, steps: Vec<Step>) {
        self.out.steps.extend(steps);
        self.out.clock = None;
    }

    pub fn set(&mut self, variable: VariableId, value: impl Into<Expr>) {
        self.step(Step::Set(variable.into(), value.into()));
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, arguments: Vec<Expr>) {
        self.step(Step::Intrinsic(intrinsic, arguments, None));
    }

    /// What `write` writes, apart from what came before.
    pub fn capture(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<Output> {
        let outer = std::mem::take(&mut self.out);
        let written = write(self);
        let inner = std::mem::replace(&mut self.out, outer);
        written.map(|()| inner)
    }

    /// The steps that `write` writes. Its facts count as if they were not set apart.
    pub fn steps(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Step>> {
        let Output { steps, facts, .. } = self.capture(write)?;
        self.out.facts.extend(facts);
        Ok(steps)
    }

    pub fn when(
        &mut self,
        condition: Expr,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let body = self.steps(write)?;
        self.step(Step::If(condition, body));
        Ok(())
    }

    /// A loop of the compiler's own, whose counter `write` is given.
    pub fn count_to(
        &mut self,
        count: Expr,
        write: impl FnOnce(&mut Self, Expr) -> Result<()>,
    ) -> Result<()> {
        if count == Expr::Number(1) {
            return write(self, 0.into());
        }
        let counter = self.variable("i", "long");
        let body = self.steps(|this| write(this, Expr::get(counter)))?;
        self.step(Step::Repeat { counter, count, body });
        Ok(())
    }

    pub fn new_routine(&mut self, name: &str, kind: RoutineKind) -> RoutineId {
        self.code.routines.push(Routine { name: name.into(), kind, steps: Vec::new() });
        self.code.routines.len() - 1
    }

    /// Adds what `write` writes to a routine, and gives its facts.
    pub fn within(
        &mut self,
        routine: RoutineId,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Vec<LineFact>> {
        let outer = self.routine.replace(routine);
        let Output { steps, facts, .. } = self.capture(write)?;
        self.routine = outer;
        self.code.routines[routine].steps.extend(steps);
        Ok(facts)
    }

    pub fn routine_kind(&self) -> Option<RoutineKind> {
        self.routine.map(|routine| self.code.routines[routine].kind)
    }

    pub fn in_callback(&self) -> bool {
        self.routine_kind() == Some(RoutineKind::Callback)
    }

    pub fn variable(&mut self, name: &str, c_type: &'static str) -> VariableId {
        let shared = self.part.shared;
        self.code.variables.push(Variable { name: name.into(), c_type, length: None, shared });
        self.code.variables.len() - 1
    }

    pub fn shared_variable(&mut self, name: &str, c_type: &'static str) -> VariableId {
        let variable = self.variable(name, c_type);
        self.code.variables[variable].shared = true;
        variable
    }

    /// A variable that holds its value only within one statement, or for a command buffer's life.
    pub fn scratch(&mut self, name: &'static str, c_type: &'static str) -> VariableId {
        if self.recording.is_some() {
            return self.variable(name, c_type);
        }
        let key = (name, self.routine);
        let variable = self.part.scratch.get(&key).copied();
        let variable = variable.unwrap_or_else(|| self.variable(name, c_type));
        self.part.scratch.insert(key, variable);
        variable
    }

    /// A variable that points at host memory of its own.
    pub fn host_memory(&mut self, name: &str, bytes: u64) -> VariableId {
        let variable = self.variable(name, "cl_uint *");
        self.part.memory.push((variable, bytes));
        self.part.footprint.host = self.part.footprint.host.saturating_add(bytes);
        variable
    }

    /// Host memory whose contents last only within one statement.
    pub fn scratch_memory(&mut self, name: &'static str, bytes: u64) -> VariableId {
        let key = (name, self.routine);
        let variable = self.part.scratch.get(&key).copied();
        let variable = variable.unwrap_or_else(|| self.host_memory(name, bytes));
        self.part.scratch.insert(key, variable);
        variable
    }

    /// The number of the innermost repeat's pass, or else of the cycle.
    pub fn turn(&mut self) -> Expr {
        if self.counter.is_none() && self.part.turn.is_none() {
            let turn = self.variable("turn", "long");
            let first = if self.part.shared { 0.into() } else { Expr::Thread };
            self.part.prelude.push(Step::Set(turn.into(), first));
            self.part.turn = Some(turn);
        }
        Expr::get(self.counter.or(self.part.turn).expect("one of them was just made"))
    }

    /// The stress thread's number, in a variable that its callbacks and threads can read too.
    pub fn thread_number(&mut self) -> Expr {
        let key = ("thread_number", None);
        if !self.part.scratch.contains_key(&key) {
            let number = self.variable(key.0, "long");
            self.part.prelude.push(Step::Set(number.into(), Expr::Thread));
            self.part.scratch.insert(key, number);
        }
        Expr::get(self.part.scratch[&key])
    }

    pub fn value(&mut self, values: &Values) -> Expr {
        values.expr(|| self.turn())
    }

    /// Counts the time from here on for the current stage.
    pub fn timed(&mut self) -> Result<Option<usize>> {
        let stage = match (self.stage, self.routine_kind()) {
            (Stage::Untimed, _)
            | (
                _,
                Some(RoutineKind::Callback | RoutineKind::Notification(_) | RoutineKind::Action),
            ) => None,
            (Stage::Named(stage), _) => Some(stage),
            (Stage::Default, _) => {
                Some(header::stage_number(&mut self.code.stages, "run", self.line)?)
            }
        };
        self.run_clock(stage);
        Ok(stage)
    }

    /// What follows is our own work.
    pub fn untimed(&mut self) {
        self.run_clock(None);
    }

    pub fn without_clock(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let stage = std::mem::replace(&mut self.stage, Stage::Untimed);
        write(self)?;
        self.stage = stage;
        Ok(())
    }

    pub fn is_directly_in_loop(&self) -> bool {
        self.phase == Phase::Cycle && self.routine.is_none() && self.counter.is_none()
    }

    /// Whether the innermost block that makes something is the one in which the thread began.
    pub fn is_directly_in_thread(&self) -> bool {
        let is_this = |name: &&Name| matches!(name.kind, Kind::Thread(routine) if Some(routine) == self.routine);
        self.names.iter().find(is_this).is_some_and(|name| self.is_open_here(name))
    }

    fn run_clock(&mut self, stage: Option<usize>) {
        let on_our_thread = matches!(self.routine_kind(), None | Some(RoutineKind::Thread(_)));
        let has_clock = self.phase == Phase::Cycle && on_our_thread;
        if has_clock && self.out.clock.replace(stage) != Some(stage) {
            self.step(Step::Time(stage));
        }
    }

    /// Keeps releases apart from the unset user events of all threads, if the file has both.
    pub fn exclusion(&mut self, intrinsic: Intrinsic, side: i64) {
        if self.noted(Note::UserEvents)
            && self.noted(Note::Releases)
            && self.phase != Phase::TearDown
        {
            let mut arguments = vec![Expr::Number(side)];
            if intrinsic == Intrinsic::Enter {
                self.untimed();
                // A thread that queued with a user event unset would wait for itself.
                arguments.push(u64::from(self.unset == 0).into());
            }
            self.intrinsic(intrinsic, arguments);
        }
    }
}
