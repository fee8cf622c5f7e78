//! What the names of a file stand for.

mod kinds;
mod region;

pub use kinds::{Argument, Arguments, Build, Image, Kernel, Layout, Program, Recorded, Recording};
pub use region::{Region, RegionOptions, Rows};

use super::values::Values;
use super::{Compiler, Phase};
use crate::program::code::{Expr, Operator, Place, RoutineId, VariableId};
use crate::program::grammar::Keyword;
use crate::program::lint::facts::{Access, Fact, Line};

use crate::model::Call;
use crate::program::problem::{Result, Rule, hint, refuse};

/// The line of the context that is used where none is named.
pub const DEFAULT_CONTEXT: Line = 0;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub line: Line,
    /// The line that made the object. `retain` gives one object a second name.
    pub object: Line,
    pub context: Line,
    pub kind: Kind,
    pub variable: VariableId,
    /// The variable is an array of this many objects.
    pub count: Option<u64>,
    /// The name is in the shared part.
    pub shared: bool,
    /// The object is: `retain` can give a thread its own name for it.
    pub is_common: bool,
    pub phase: Phase,
    /// How many blocks are around it.
    pub depth: usize,
    /// Some line releases, joins or unmaps it.
    pub ended: bool,
    /// An event that the driver may have refused to give.
    pub may_be_null: bool,
    pub used_in_callback: bool,
    /// Names that must outlive it, since nothing promises that it keeps their objects.
    pub relies_on: Vec<Line>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    SubDevices,
    /// With the name of its sub-devices.
    Context(Option<Box<Name>>),
    Queue {
        in_order: bool,
        profiling: bool,
    },
    Memory(Memory),
    Sampler,
    Program(Program),
    Kernel(Box<Kernel>),
    CommandBuffer(Recorded),
    /// With the call that made it.
    Event(Call),
    Mapping(Box<Mapping>),
    Thread(RoutineId),
    Signal,
    Callback,
    /// A context's destructor callback.
    Destructor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Buffer,
    Image(Image),
    /// Or unified shared memory.
    Svm,
}

#[derive(Clone, Debug)]
pub struct Memory {
    pub class: Class,
    pub bytes: u64,
    /// The line of the object that it is, or is a part of.
    pub root: Line,
    /// Where it may begin in the root, and where it does, in words.
    pub origins: Values,
    pub origin: Expr,
    /// Each thread has its own.
    pub is_slice: bool,
    /// It is unified shared memory, and not SVM.
    pub is_unified: bool,
    /// `read-only` or `write-only`, for kernels.
    pub limit: Option<Keyword>,
    /// Points at what the root must hold. `None` where nothing looks.
    pub model: Option<VariableId>,
}

impl Memory {
    pub fn image(&self) -> Option<Image> {
        if let Class::Image(image) = self.class { Some(image) } else { None }
    }

    /// The call that does to this memory what `call` does to SVM.
    pub fn pointer_call(&self, call: Call) -> Call {
        match call {
            _ if !self.is_unified => call,
            Call::clEnqueueSVMMemcpy => Call::clEnqueueMemcpyINTEL,
            Call::clEnqueueSVMMemFill => Call::clEnqueueMemFillINTEL,
            Call::clSetKernelArgSVMPointer => Call::clSetKernelArgMemPointerINTEL,
            Call::clSVMFree => Call::clMemFreeINTEL,
            _ => unreachable!("{call} is refused for unified shared memory"),
        }
    }

    pub fn access(&self, writes: bool) -> Access {
        Access {
            root: self.root,
            bytes: self.origins.least()..self.origins.most() + self.bytes,
            writes,
            slice_bytes: self.is_slice.then_some(self.bytes),
            region: None,
        }
    }
}

/// Its name's variable holds the pointer.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub region: Region,
    pub reads: bool,
    pub writes: bool,
    /// The driver's row pitch, in bytes.
    pub pitch: Option<VariableId>,
    pub event: Option<VariableId>,
}

impl Kind {
    pub fn word(&self) -> &'static str {
        match self {
            Self::SubDevices => "a set of sub-devices",
            Self::Context(_) => "a context",
            Self::Queue { .. } => "a queue",
            Self::Memory(_) => "a memory object",
            Self::Program(_) => "a program",
            Self::Kernel(_) => "a kernel",
            Self::Sampler => "a sampler",
            Self::CommandBuffer(_) => "a command buffer",
            Self::Event(_) => "an event",
            Self::Mapping(_) => "a mapping",
            Self::Thread(_) => "a thread",
            Self::Signal => "a signal",
            Self::Callback | Self::Destructor => "a callback",
        }
    }

    fn c_type(&self) -> &'static str {
        match self {
            Self::SubDevices => "cl_device_id",
            Self::Context(_) => "cl_context",
            Self::Queue { .. } => "cl_command_queue",
            Self::Memory(Memory { class: Class::Svm, .. }) | Self::Mapping(_) => "cl_uint *",
            Self::Memory(_) => "cl_mem",
            Self::Program(_) => "cl_program",
            Self::Kernel(_) => "cl_kernel",
            Self::Sampler => "cl_sampler",
            Self::CommandBuffer(_) => "void *",
            Self::Event(_) => "cl_event",
            Self::Thread(_) => "pthread_t",
            Self::Signal | Self::Callback | Self::Destructor => "atomic_int",
        }
    }
}

impl Compiler<'_> {
    /// A name for what this line makes. It can be used once it is [`Self::declare`]d.
    pub fn new_name(
        &mut self,
        text: &str,
        kind: Kind,
        context: Line,
        count: Option<u64>,
    ) -> Result<Name> {
        if text.parse::<Keyword>().is_ok() {
            return refuse(
                self.line,
                format!("`{text}` is a word of the language"),
                "choose another name",
            );
        }
        if let Some(taken) = self.find(text) {
            let message =
                format!("`{text}` is already {}, from line {}", taken.kind.word(), taken.line);
            return refuse(self.line, message, "choose another name");
        }
        Ok(self.unchecked_name(text, kind, context, count))
    }

    /// Several callbacks without a name can be set on one event.
    pub fn new_callback_name(&mut self, text: &str, kind: Kind) -> Result<Name> {
        if text.contains(' ') {
            return Ok(self.unchecked_name(text, kind, self.line, None));
        }
        self.new_name(text, kind, self.line, None)
    }

    fn unchecked_name(
        &mut self,
        text: &str,
        kind: Kind,
        context: Line,
        count: Option<u64>,
    ) -> Name {
        let is_event = matches!(kind, Kind::Event(_));
        let variable = self.variable(text, kind.c_type());
        self.code.variables[variable].length = count.map(|count| count as usize);
        Name {
            text: text.into(),
            line: self.line,
            object: self.line,
            context,
            kind,
            variable,
            count,
            shared: self.part.shared,
            is_common: self.part.shared,
            phase: self.phase,
            depth: self.scopes.len(),
            ended: false,
            may_be_null: self.has_failed_event && is_event,
            used_in_callback: false,
            relies_on: Vec::new(),
        }
    }

    pub fn declare(&mut self, name: Name) {
        // The specification does not say that an event or SVM keeps its context.
        let keeps = match &name.kind {
            Kind::Memory(memory) => memory.class != Class::Svm,
            Kind::Context(_) | Kind::Queue { .. } | Kind::Program(_) | Kind::Kernel(_) => true,
            _ => false,
        };
        let keeps = (keeps && name.context != DEFAULT_CONTEXT).then_some(name.context);
        self.fact(Fact::Named { text: name.text.clone(), keeps });
        self.names.push(name);
    }

    pub fn find(&self, text: &str) -> Option<&Name> {
        self.names.iter().find(|name| name.text == text)
    }

    /// A name whose object this line does not use.
    pub fn visible(&self, text: &str) -> Result<Name> {
        let Some(name) = self.find(text).cloned() else {
            let names = self.names.iter().map(|name| name.text.as_str());
            let way_out =
                hint(text, names, "make it on an earlier line, in this block or one around it");
            return refuse(self.line, format!("nothing here is called `{text}`"), way_out);
        };
        Ok(name)
    }

    pub fn named(&mut self, text: &str) -> Result<Name> {
        let name = self.visible(text)?;
        self.uses(&name);
        Ok(name)
    }

    /// The context that is made for the whole process once a line needs it.
    pub fn default_context(&mut self) -> Name {
        if self.default_context.is_none() {
            let name = self.unchecked_name("context", Kind::Context(None), DEFAULT_CONTEXT, None);
            self.code.variables[name.variable].shared = true;
            self.code.default_context = Some(name.variable);
            self.default_context =
                Some(Name { line: DEFAULT_CONTEXT, object: DEFAULT_CONTEXT, ..name });
        }
        self.default_context.clone().expect("it was just made")
    }

    /// The context of an object, for a call that takes both.
    pub fn context_name(&mut self, of: &Name) -> Name {
        if of.context == DEFAULT_CONTEXT {
            return self.default_context();
        }
        let context = self.names.iter().find(|name| name.line == of.context).cloned();
        let context = context.expect("an object's context is made in its block, or around it");
        self.uses(&context);
        context
    }

    pub fn is_retained(&self, name: &Name) -> bool {
        self.names.iter().any(|other| other.object == name.object && other.line != other.object)
    }

    /// Whether its object is there before the loop begins, whatever `retain` gave the name.
    pub fn outlives_cycle(&self, name: &Name) -> bool {
        self.names.iter().any(|made| made.line == name.object && made.phase != Phase::Cycle)
    }

    pub fn is_in_this_phase(&self, name: &Name) -> bool {
        name.shared == self.part.shared && name.phase == self.phase
    }

    /// Whether it was made in this very block, and has not ended.
    pub fn is_open_here(&self, name: &Name) -> bool {
        name.depth == self.scopes.len() && !name.ended
    }

    pub fn uses(&mut self, name: &Name) {
        if name.line != DEFAULT_CONTEXT {
            for &line in [name.line].iter().chain(&name.relies_on) {
                self.fact(Fact::Used(line));
                self.recording.iter_mut().for_each(|recording| recording.uses.push(line));
            }
        }
        if name.may_be_null {
            self.nullable_events.push(name.variable);
        }
        if self.in_callback() {
            self.change(name, |name| name.used_in_callback = true);
        }
    }

    pub fn change(&mut self, name: &Name, change: impl FnOnce(&mut Name)) {
        self.names.iter_mut().find(|own| own.line == name.line).map(change);
    }

    pub fn wrong_kind<T>(&self, name: &Name, wanted: &str) -> Result<T> {
        let message = format!("`{}` is {}, where {wanted} belongs", name.text, name.kind.word());
        refuse(self.line, message, format!("see line {}", name.line))
    }

    /// Marks that this line releases, joins or unmaps it, which can happen only once for each time
    /// that it is made.
    pub fn end(&mut self, name: &Name, doing: &str) -> Result<()> {
        if name.depth != self.scopes.len() {
            let message = format!(
                "`{}` is made once, on line {}, and this would {doing} it many times",
                name.text, name.line
            );
            return Rule::Lifetime.refuse(self.line, message, "do both in the same block");
        }
        self.change(name, |name| name.ended = true);
        Ok(())
    }

    /// The object. Of several buffers it is the one whose turn it is, and of several queues the
    /// thread's own.
    pub fn handle(&mut self, name: &Name) -> Expr {
        let is_queue = matches!(name.kind, Kind::Queue { .. });
        let index = name.count.map(|count| {
            let number = if is_queue { self.thread_number() } else { self.turn() };
            number.with(Operator::Modulo, count).into()
        });
        Expr::Get(Place { variable: name.variable, index })
    }

    pub fn same_context(&self, first: &Name, second: &Name) -> Result<()> {
        if first.context == second.context {
            return Ok(());
        }
        let message =
            format!("`{}` and `{}` belong to different contexts", first.text, second.text);
        refuse(self.line, message, "make both `in` the same one")
    }
}
