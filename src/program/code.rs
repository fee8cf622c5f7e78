//! What a file compiles to: plain calls over variables. The worker runs it, and it prints as C.
//!
//! Neither of the two knows an operation of the language, so they cannot differ in one.

use std::ffi::CString;
use std::sync::Arc;

use super::kernels::BuiltIn;
use crate::model::{Call, Footprint, Needs};

/// Fresh data starts at one of this many places in the noise. A prime, so that no period meets it.
pub const PLACES: usize = 65_521;
pub const STRIDE: usize = 257;
/// The alignment of lent memory. Kernels and images need at least that of their widest type.
pub const PAGE: usize = 4096;

/// So many passes of one copy of a replay, alone, show which of its kernels' outputs are stable.
pub const PASSES_ALONE: u64 = 2;

/// The clock that a replay's set-up runs during its builds. It is no stage of any cycle.
pub const BUILD_CLOCK: usize = 1;

/// What [`Intrinsic::Recall`] says of a read: in the first run, and after it.
pub const VARIES: &str = "changes from cycle to cycle even on one thread; give the kernel all its \
                          input in each cycle, or add the line `varies`";
pub const DIFFERS: &str = "differs from the first run, on one thread; if the kernel's output may \
                           vary, add the line `varies`";

/// The errors by which a driver says that a kernel does not build, or does not take its arguments
/// or its work-group size.
pub const KERNEL_REFUSALS: [i32; 14] = {
    use opencl3::error_codes::*;
    [
        CL_BUILD_PROGRAM_FAILURE,
        CL_INVALID_BUILD_OPTIONS,
        CL_INVALID_KERNEL_NAME,
        CL_INVALID_KERNEL_DEFINITION,
        CL_INVALID_ARG_INDEX,
        CL_INVALID_ARG_VALUE,
        CL_INVALID_ARG_SIZE,
        CL_INVALID_MEM_OBJECT,
        CL_INVALID_SAMPLER,
        CL_INVALID_DEVICE_QUEUE,
        CL_INVALID_KERNEL_ARGS,
        CL_INVALID_WORK_DIMENSION,
        CL_INVALID_WORK_GROUP_SIZE,
        CL_INVALID_WORK_ITEM_SIZE,
    ]
};

/// Word `index` of the noise. It is never 0, which the model keeps for "undefined", and it is a
/// normal number as a float or as half a double, so that no device may alter it.
pub fn noise(seed: u32, index: usize) -> u32 {
    let mixed = (index as u32).wrapping_add(seed).wrapping_mul(2_654_435_761);
    (mixed ^ mixed >> 15) >> 2 | 1 << 23
}

#[derive(Clone, Debug, Default)]
pub struct Code {
    pub variables: Vec<Variable>,
    /// On the main thread, before and after all stress threads.
    pub shared: Part,
    /// Stress thread `n` plays role `n` modulo their number.
    pub roles: Vec<Part>,
    pub routines: Vec<Routine>,
    /// Holds the context that no line makes, if any line needs it.
    pub default_context: Option<VariableId>,
    /// The OpenCL C of each program.
    pub sources: Vec<CString>,
    /// For each call that depends on the user's kernel, what it means if the driver refuses it.
    pub kernel_refusals: Vec<String>,
    pub stages: Vec<String>,
    /// The most buffers that one name stands for in turn.
    pub most_in_turn: u64,
    /// The most that one command takes from the noise.
    pub fresh_bytes: u64,
    /// The most short-lived threads that one stress thread has at a time.
    pub short_lived_threads: usize,
    pub needs: Needs,
    pub shared_footprint: Footprint,
    /// Of the largest role.
    pub thread_footprint: Footprint,
    /// Written plus read by one cycle of the first role.
    pub cycle_bytes: u64,
    /// The items that the file counts one cycle as.
    pub work: Option<u64>,
    /// No call waits for another thread's, so one lock around every call cannot deadlock.
    pub lockable: bool,
    /// It relies on what all threads of the process do, or changes the process itself.
    pub needs_whole_process: bool,
    /// Each stage is one awaited command, which `--profile` can split.
    pub splittable: bool,
    /// Why the output of a kernel file that it launches is not compared with a first run.
    pub unchecked: Option<String>,
    /// The calls are an application's recorded ones.
    pub is_replay: bool,
    /// How many of its reads and maps are compared with the data that was written.
    pub transferred_outputs: u64,
    pub kernel_outputs: Vec<KernelOutput>,
}

/// A recorded read or map of what a kernel wrote.
#[derive(Clone, Copy, Debug)]
pub struct KernelOutput {
    pub number: usize,
    pub call: Call,
    /// Of its data in the recording.
    pub digest: u128,
}

#[derive(Clone, Debug, Default)]
pub struct Part {
    pub name: String,
    /// Zeroed host memory between guards, with its size, which each variable points at to begin with.
    pub memory: Vec<(VariableId, u64)>,
    pub set_up: Vec<Step>,
    /// So many cycles, each with its check, come before the warm-up.
    pub first_run_cycles: u64,
    pub cycle: Vec<Step>,
    /// Follows each cycle, untimed.
    pub check: Vec<Step>,
    pub tear_down: Vec<Step>,
}

/// Steps that run elsewhere than where they are written, with their stress thread's variables.
#[derive(Clone, Debug)]
pub struct Routine {
    pub name: String,
    pub kind: RoutineKind,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoutineKind {
    /// The number is that among the stress thread's short-lived threads.
    Thread(usize),
    /// [`Expr::Argument`] is the status that it is given.
    Callback,
    /// A callback that is given an object of this C type, and no status: a destructor, or the end
    /// of a build.
    Notification(&'static str),
    /// [`Expr::Argument`] is an object, and there are no variables.
    Action,
}

pub type VariableId = usize;
pub type RoutineId = usize;

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub c_type: &'static str,
    /// For an array.
    pub length: Option<usize>,
    /// One for the process, instead of one for each stress thread.
    pub shared: bool,
}

/// A variable, or one element of an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub variable: VariableId,
    pub index: Option<Box<Expr>>,
}

impl From<VariableId> for Place {
    fn from(variable: VariableId) -> Self {
        Self { variable, index: None }
    }
}

/// Host pointers point at 32-bit words.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Number(i64),
    /// A constant with a name in C.
    Named(String, i64),
    Get(Place),
    /// A variable that the driver has filled with a `cl_int`.
    Status(VariableId),
    Address(Place),
    Binary(Box<Expr>, Operator, Box<Expr>),
    /// The element of a list at an index.
    Pick(Vec<u64>, Box<Expr>),
    /// A host pointer, moved on by some words.
    Offset(Box<Expr>, Box<Expr>),
    /// A pointer, moved on by some bytes.
    ByteOffset(Box<Expr>, Box<Expr>),
    /// The address of constant bytes.
    Bytes(Arc<[u8]>),
    /// The address of the noise, which has at least [`Code::fresh_bytes`].
    Noise,
    /// The word that a host pointer points at.
    Load(Box<Expr>),
    /// The address of an array or struct of this C type, whose fields are as wide as a pointer.
    List(&'static str, Vec<Expr>),
    /// The same, with fields of 32 bits.
    Uints(&'static str, Vec<Expr>),
    /// The address of any `cl_image_desc`.
    Shape(Box<ImageShape>),
    /// The address of a `cl_float` with these bits.
    Float(u32),
    Text(CString),
    /// The address of a pointer to one of [`Code::sources`].
    Source(usize),
    Platform,
    Device,
    /// The stress thread's number.
    Thread,
    Argument,
    /// A routine as the function of a call that takes a callback, and then as its data.
    Callback(RoutineId),
    CallbackData(RoutineId),
    /// The destructor callback that frees what [`Intrinsic::Lend`] gave.
    FreeLent,
    /// A native kernel, whose arguments are a buffer and the address of the value that it adds.
    NativeAdd,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ImageShape {
    pub image_type: Expr,
    /// The width, height, depth, array size, row pitch and slice pitch.
    pub sizes: [u64; 6],
    /// The memory object that holds the image's data.
    pub parent: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
pub enum Operator {
    #[strum(to_string = "+")]
    Plus,
    #[strum(to_string = "*")]
    Times,
    #[strum(to_string = "/")]
    Over,
    #[strum(to_string = "%")]
    Modulo,
    #[strum(to_string = "==")]
    Equals,
    #[strum(to_string = "!=")]
    Differs,
    #[strum(to_string = "<")]
    Below,
}

impl Operator {
    pub fn apply(self, left: i64, right: i64) -> i64 {
        match self {
            Self::Plus => left.wrapping_add(right),
            Self::Times => left.wrapping_mul(right),
            Self::Over => left / right,
            Self::Modulo => left % right,
            Self::Equals => (left == right).into(),
            Self::Differs => (left != right).into(),
            Self::Below => (left < right).into(),
        }
    }
}

impl Expr {
    pub fn null() -> Self {
        Self::Named("NULL".into(), 0)
    }

    pub fn get(place: impl Into<Place>) -> Self {
        Self::Get(place.into())
    }

    pub fn address(place: impl Into<Place>) -> Self {
        Self::Address(place.into())
    }

    /// The named constants that are there, joined by `|`.
    pub fn flags(flags: impl IntoIterator<Item = Option<Self>>) -> Self {
        let join = |first, second| match (first, second) {
            (Self::Named(names, bits), Self::Named(name, bit)) => {
                Self::Named(format!("{names} | {name}"), bits | bit)
            }
            _ => unreachable!("a flag has a name"),
        };
        flags.into_iter().flatten().reduce(join).unwrap_or(Self::Number(0))
    }

    pub fn text(text: impl Into<Vec<u8>>) -> Self {
        Self::Text(CString::new(text).expect("the compiler refuses a NUL"))
    }

    /// Works out what is constant.
    pub fn with(self, operator: Operator, right: impl Into<Expr>) -> Self {
        match (self, operator, right.into()) {
            (Self::Number(left), _, Self::Number(right)) => {
                Self::Number(operator.apply(left, right))
            }
            (_, Operator::Times, Self::Number(0)) | (Self::Number(0), Operator::Times, _) => {
                Self::Number(0)
            }
            (Self::Number(0), Operator::Plus, other)
            | (other, Operator::Plus, Self::Number(0))
            | (other, Operator::Times | Operator::Over, Self::Number(1)) => other,
            (left, _, right) => Self::Binary(left.into(), operator, right.into()),
        }
    }

    pub fn offset(self, words: impl Into<Expr>) -> Self {
        match words.into() {
            Self::Number(0) => self,
            words => Self::Offset(self.into(), words.into()),
        }
    }

    pub fn byte_offset(self, bytes: impl Into<Expr>) -> Self {
        match (self, bytes.into()) {
            (pointer, Self::Number(0)) => pointer,
            (Self::ByteOffset(pointer, first), more) => {
                Self::ByteOffset(pointer, first.with(Operator::Plus, more).into())
            }
            (pointer, bytes) => Self::ByteOffset(pointer.into(), bytes.into()),
        }
    }
}

impl From<u64> for Expr {
    fn from(number: u64) -> Self {
        Self::Number(number as i64)
    }
}

/// A constant of cl3's, under its name.
macro_rules! named {
    ($module:ident::$name:ident) => {
        $crate::program::code::Expr::Named(stringify!($name).into(), cl3::$module::$name as i64)
    };
}
pub(super) use named;

#[derive(Clone, Debug)]
pub enum Step {
    Call(Invocation),
    /// Its result, if it has one, goes to the place.
    Intrinsic(Intrinsic, Vec<Expr>, Option<Place>),
    Set(Place, Expr),
    Repeat {
        counter: VariableId,
        count: Expr,
        body: Vec<Step>,
    },
    If(Expr, Vec<Step>),
    /// Steps that use the mapping at this pointer, so that a crash in them is the driver's.
    Mapped(Expr, Vec<Step>),
    /// Leaves the innermost repeat.
    Break,
    /// The driver broke a promise of `call`'s. The value is an event's status.
    Wrong {
        call: Call,
        message: String,
        status: Option<Expr>,
    },
    /// The user's kernel is about to get its arguments, so what fails later may be its doing.
    UsersKernel,
    /// The device cannot run the scenario.
    Skip(String),
    /// With the variable that holds the thread in C.
    Start(RoutineId, VariableId),
    Join(RoutineId, VariableId),
    /// Runs an action on the value in a thread-local destructor.
    AtExit(RoutineId, Expr),
    /// Runs an action on the first value just as another stress thread runs it on the second.
    Together(RoutineId, Expr, Expr),
    /// From here on the time counts for this stage, or for none. C has no clocks.
    Time(Option<usize>),
    /// For `--profile`: the command of the current stage has been enqueued.
    Enqueued,
    /// For `--profile`: this memory holds the four stamps of this stage's command.
    Stamps(usize, VariableId),
    /// Checks the guards of the memory that this variable began with.
    CheckEnds(VariableId),
}

#[derive(Clone, Debug)]
pub struct Invocation {
    pub call: Call,
    /// Without the status pointer of a call that creates.
    pub arguments: Arc<[Expr]>,
    /// Takes the object or pointer that the call gives, or else its status.
    pub result: Option<Place>,
    pub on_error: OnError,
    /// It may wait for another thread's first launch, which the driver may compile.
    pub after_launch: bool,
}

/// What it means if a call fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnError {
    Fail,
    /// The driver may refuse.
    Ignore,
    /// Until every thread has completed a cycle, the device cannot run the scenario.
    MaySkip,
    /// Until the call has once succeeded, one of [`KERNEL_REFUSALS`] means this entry of
    /// [`Code::kernel_refusals`].
    MayRefuseKernel(usize),
}

/// What is no OpenCL call. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Intrinsic {
    /// (data, size), perhaps with a size of padding: a copy, aligned to a [`PAGE`], that lives until [`Expr::FreeLent`] is called for it.
    Lend,
    /// (address of a counter): new data.
    Fresh,
    /// (to, from, size)
    Copy,
    /// (to, word, size)
    Fill,
    /// (found, expected, size, text): an expected 0 matches anything.
    Compare,
    /// (found, expected, size, period, text): the expected bytes repeat after the period.
    Same,
    /// (place in [`Code::kernel_outputs`], whether this copy is alone, data, bytes of a row, rows, row
    /// pitch, slices, slice pitch): compares the digest. C has no such step.
    Recognise,
    /// What a built-in kernel does, done to the model. [`BuiltIn`] gives the arguments.
    Follow(BuiltIn),
    /// (address of a digest, data, size): adds the data to it.
    Digest,
    /// (address of a digest, address of the first run's, periods so far, text): keeps that of the
    /// second period and compares later ones with it. Then it clears the digest.
    Recall,
    /// (address of a count, number): adds one, and waits until other threads have made it that many.
    CountUntil,
    /// (microseconds)
    Sleep,
    /// (address of a flag): waits until another thread has set it.
    Await,
    /// (address of a flag): sets it, and wakes the threads in [`Intrinsic::AwaitSignal`].
    Signal,
    /// (address of a flag): sleeps until it is signalled.
    AwaitSignal,
    /// (address of a count, text): a callback begins, which is wrong unless the count was 0.
    Called,
    /// (address of a flag, text): waits until a callback has set it.
    AwaitCallback,
    /// (1 or -1, whether to queue): one more user event is unset, or one more release is under way.
    /// It waits while there is any of the other kind, on any thread.
    Enter,
    /// (1 or -1): one fewer.
    Leave,
    /// (size): leaves the process only this much more address space; 0 restores the limit.
    LimitMemory,
}
