//! The grammar: each verb and each option, declared once.
//!
//! The parser, the compiler's checks of a line, its usage text, the shrinker and a program's
//! features all read these two tables.

mod options;

use crate::model::Feature;
pub use options::{FORMATS, Keyword, Mode, Value};

/// One part of a line after its verb. The text stands for it in a usage line.
#[derive(Clone, Copy)]
pub enum Part {
    Operand(&'static str),
    OptionalOperand(&'static str),
    /// One or more names, each of which stands by itself.
    List(&'static str),
    Modes(&'static [Mode]),
    OptionalModes(&'static [Mode]),
    /// At most one of these options.
    Options(&'static [Keyword]),
    /// An option that must be given, with a number of bytes.
    Required(Keyword),
    /// The options that select a part of a memory object.
    Region,
    /// A colon, and the indented lines below.
    Body,
}

/// What a line defines. The text is the stem of its name in a minimised program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Defines {
    Nothing,
    /// `NAME =`
    Object(&'static str),
    Memory(&'static str),
    /// `[EVENT =]`
    Event,
    /// `[NAME =]`
    Callback(&'static str),
    /// The first operand is the new name.
    FirstOperand(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Category {
    /// It calls the driver, as the specification's section of this title describes.
    Calls(&'static str),
    /// It shapes a cycle without a call.
    Control,
    /// A header line that changes how the program runs.
    Header,
    /// A header line that changes nothing in the calls of a given config.
    Description,
    /// A block around the threads' lines.
    Structure,
}

/// Where a line may stand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    Anywhere,
    OutsideCallbacks,
    InLoop,
    /// Directly in a thread's set-up or loop.
    OnStressThread,
    /// In the one place that the file's layout has for it.
    Fixed,
}

pub struct Declaration {
    pub category: Category,
    pub placement: Placement,
    pub defines: Defines,
    pub parts: &'static [Part],
    /// What a program has if it has this verb.
    pub feature: Option<Feature>,
}

macro_rules! verbs {
    (@feature) => { None };
    (@feature $feature:ident) => { Some(Feature::$feature) };
    ($($category:expr => {
        $($verb:ident: $placement:ident, $defines:expr, $parts:expr $(=> $feature:ident)?;)*
    })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
        #[strum(serialize_all = "kebab-case")]
        pub enum Verb { $($($verb,)*)* }

        impl Verb {
            pub fn declaration(self) -> &'static Declaration {
                use {Category::*, Defines::*, Keyword::*, Part::*};
                match self {
                    $($(Self::$verb => &Declaration {
                        category: $category,
                        placement: Placement::$placement,
                        defines: $defines,
                        parts: &$parts,
                        feature: verbs!(@feature $($feature)?),
                    },)*)*
                }
            }
        }
    };
}

const QUEUE: Part = Part::Operand("QUEUE");
const MEMORY: Part = Part::Operand("MEMORY");
const BYTES: Part = Part::Operand("BYTES");
const IN: Part = Part::Options(&[Keyword::In]);
const AFTER: Part = Part::Options(&[Keyword::After]);
const AWAIT: Part = Part::Options(&[Keyword::Await]);
const BLOCKING: Part = Part::Options(&[Keyword::Blocking, Keyword::Await]);
const HOST_DATA: Part = Part::Options(&[Keyword::CopyHost, Keyword::UseHost]);
const PINNED: Part = Part::Options(&[Keyword::AllocHost]);
const ACCESS: Part = Part::Options(&[Keyword::ReadOnly, Keyword::WriteOnly]);
const FORMAT: Part = Part::OptionalModes(FORMATS);
const PROPERTIES: Part = Part::OptionalModes(&[Mode::WithProperties]);

verbs! {
    Calls("Contexts") => {
        Context: OutsideCallbacks, Object("c"), [OptionalOperand("SUB-DEVICES")];
    }
    Calls("Partitioning a Device") => {
        SubDevices: OutsideCallbacks, Object("parts"), [Operand("N")] => SubDevices;
    }
    Calls("Command-Queues") => {
        Queue: OutsideCallbacks, Object("q"),
            [
                PROPERTIES, Options(&[OutOfOrder]), OptionalOperand("$order"),
                OptionalOperand("$queue"), Options(&[Profiling]), Options(&[Count]), IN, Options(&[Device]),
            ];
    }
    Calls("Buffer Objects") => {
        Buffer: OutsideCallbacks, Memory("buf"),
            [BYTES, HOST_DATA, PINNED, ACCESS, Options(&[Count]), IN];
        Sub: OutsideCallbacks, Memory("part"),
            [Operand("BUFFER"), Required(At), Required(Size), ACCESS] => SubBuffers;
        Slice: OutsideCallbacks, Memory("part"), [Operand("BUFFER"), BYTES, ACCESS] => Slices;
        Exhaust: OutsideCallbacks, Nothing, [QUEUE, BYTES, Required(Size)] => Exhaustion;
    }
    Calls("Image Objects") => {
        Image: OutsideCallbacks, Memory("img"),
            [Operand("WIDTH,HEIGHT"), FORMAT, HOST_DATA, PINNED, ACCESS, IN] => Images;
        ImageArray: OutsideCallbacks, Memory("img"),
            [Operand("WIDTH,N"), FORMAT, HOST_DATA, PINNED, ACCESS, IN] => ImageArrays;
        ImageOver: OutsideCallbacks, Memory("img"), [Operand("BUFFER"), FORMAT] => ImagesOverBuffers;
    }
    Calls("Sampler Objects") => {
        Sampler: OutsideCallbacks, Object("smp"), [PROPERTIES, IN] => Samplers;
    }
    Calls("Shared Virtual Memory") => {
        Svm: OutsideCallbacks, Memory("mem"), [BYTES, Options(&[Count]), IN] => Svm;
        Free: OutsideCallbacks, Event, [QUEUE, Operand("SVM"), AFTER, AWAIT] => EnqueuedFrees;
    }
    Calls("Unified Shared Memory") => {
        Usm: OutsideCallbacks, Memory("mem"), [BYTES, Options(&[Count]), IN] => Usm;
    }
    Calls("Reading, Writing and Copying Buffer and Image Objects") => {
        Write: Anywhere, Event, [QUEUE, MEMORY, Region, AFTER, BLOCKING];
        Read: Anywhere, Event, [QUEUE, MEMORY, Region, AFTER, BLOCKING];
        Copy: Anywhere, Event,
            [QUEUE, Operand("FROM"), Operand("INTO"), Region, Options(&[To]), AFTER, AWAIT] => Copy;
        Fill: Anywhere, Event, [QUEUE, MEMORY, Region, AFTER, AWAIT] => Fill;
    }
    Calls("Accessing Mapped Regions of a Memory Object") => {
        Map: OutsideCallbacks, Object("view"), [
            QUEUE, MEMORY, Modes(&[Mode::Read, Mode::Write, Mode::Overwrite]), Region, AFTER,
            BLOCKING,
        ] => Map;
        Unmap: OutsideCallbacks, Event, [QUEUE, Operand("MAPPING"), AFTER, AWAIT];
    }
    Calls("Migrating Memory Objects") => {
        Migrate: Anywhere, Event,
            [QUEUE, MEMORY, Options(&[ToHost]), Options(&[Discard]), AFTER, AWAIT] => Migrate;
    }
    Calls("Program Objects") => {
        Program: OutsideCallbacks, Object("p"), [
            Operand("BUILT-IN|\"FILE\""),
            OptionalModes(&[Mode::Linked, Mode::FromBinary, Mode::FromIl, Mode::Unbuilt]),
            OptionalOperand("\"OPTIONS\""), IN,
        ] => Kernels;
        Build: OutsideCallbacks, Nothing,
            [Operand("PROGRAM"), OptionalModes(&[Mode::Notified])] => SeparateBuilds;
    }
    Calls("Executing Kernels") => {
        Kernel: OutsideCallbacks, Object("k"),
            [Operand("PROGRAM"), OptionalOperand("\"FUNCTION\"")];
        Clone: OutsideCallbacks, Object("k"), [Operand("KERNEL"), Operand("ARGUMENT...")] => Clones;
        Launch: Anywhere, Event, [
            QUEUE, Operand("KERNEL"), Operand("ARGUMENT..."), Options(&[Items, Groups]),
            Options(&[Group]), Options(&[At]), AFTER, AWAIT,
        ] => Kernels;
        Native: Anywhere, Event, [QUEUE, Operand("BUFFER"), AFTER, AWAIT] => NativeKernels;
    }
    Calls("Command-Buffers") => {
        CommandBuffer: OutsideCallbacks, Object("commands"), [QUEUE, Body] => CommandBuffers;
        Enqueue: Anywhere, Event, [QUEUE, Operand("COMMAND-BUFFER"), AFTER, AWAIT];
    }
    Calls("Markers, Barriers and Waiting for Events") => {
        Marker: Anywhere, Event, [QUEUE, AFTER, AWAIT] => Markers;
        Barrier: Anywhere, Event, [QUEUE, AFTER, AWAIT] => Barriers;
    }
    Calls("Flush and Finish") => {
        Flush: Anywhere, Nothing, [QUEUE] => Flush;
        Finish: OutsideCallbacks, Nothing, [QUEUE] => Finish;
    }
    Calls("Event Objects") => {
        Wait: OutsideCallbacks, Nothing, [List("EVENT")];
        Poll: OutsideCallbacks, Nothing, [Operand("EVENT"), Options(&[For])] => Poll;
        Expect: Anywhere, Nothing, [Modes(&[Mode::Complete, Mode::Pending]), List("EVENT")];
        UserEvent: OutsideCallbacks, Object("gate"), [IN] => UserEvents;
        Set: Anywhere, Nothing, [List("USER-EVENT"), Options(&[Together])];
        Fail: OutsideCallbacks, Nothing, [List("USER-EVENT"), Options(&[Together])] => FailedEvents;
        On: OnStressThread, Callback("called"),
            [Operand("EVENT"), OptionalModes(&[Mode::Submitted, Mode::Running]), Body] => Callbacks;
    }
    Calls("Retaining and Releasing Objects") => {
        Retain: OutsideCallbacks, Object("again"), [Operand("OBJECT")] => Retain;
        Release: Anywhere, Nothing, [List("OBJECT"), Options(&[Together, AtExit])];
        Destructor: OutsideCallbacks, Nothing, [Operand("MEMORY|CONTEXT")];
    }
    Calls("Object Queries") => {
        Query: Anywhere, Nothing, [List("OBJECT")];
    }
    Control => {
        Thread: OnStressThread, FirstOperand("helper"), [Operand("NAME"), Body] => ShortLivedThreads;
        Join: OnStressThread, Nothing, [List("THREAD")];
        Signal: OutsideCallbacks, FirstOperand("done"), [Operand("NAME")];
        Await: OutsideCallbacks, Nothing, [List("SIGNAL|CALLBACK")];
        Sleep: OutsideCallbacks, Nothing, [Operand("TIME")];
        Repeat: OutsideCallbacks, Nothing, [Operand("N"), Body] => Repeat;
        Stage: InLoop, Nothing, [OptionalOperand("NAME")];
    }
    Description => {
        Version: Fixed, Nothing, [Operand("1")];
        About: Fixed, Nothing, [Operand("\"WHAT EACH THREAD DOES\"")];
        Meaning: Fixed, Nothing, [Operand("\"WHAT TO DO IF IT FAILS\"")];
        LeakMeaning: Fixed, Nothing, [Operand("\"WHAT TO DO IF IT LEAKS\"")];
        Basis: Fixed, Nothing, [Operand("spec|robustness"), OptionalOperand("\"SECTION\"")];
        Axis: Fixed, Nothing, [Operand("NAME = LIST")];
        Work: Fixed, Nothing, [Operand("N")];
    }
    Header => {
        Opencl: Fixed, Nothing, [Operand("3")];
        Counts: Fixed, Nothing, [Modes(&[Mode::Crashes, Mode::NoLeaks])];
        Processes: Fixed, Nothing, [Operand("N")];
        Threads: Fixed, Nothing, [Operand("1")];
        Stages: Fixed, Nothing, [Operand("NAME...")];
        Varies: Fixed, Nothing, [];
    }
    Structure => {
        Loop: Fixed, Nothing, [Body];
        Each: Fixed, Nothing, [Modes(&[Mode::Thread]), Body];
        Role: Fixed, Nothing, [Operand("NAME"), Body];
    }
}

impl Verb {
    /// Those that call the driver or shape a cycle.
    pub fn operations() -> impl Iterator<Item = Self> {
        let all = <Self as strum::VariantArray>::VARIANTS.iter().copied();
        all.filter(|verb| verb.declaration().placement != Placement::Fixed)
    }

    /// The title of the specification's section on its calls. `None` if it makes none.
    pub fn section(self) -> Option<&'static str> {
        if let Category::Calls(title) = self.declaration().category { Some(title) } else { None }
    }

    pub fn is_header(self) -> bool {
        matches!(self.declaration().category, Category::Header | Category::Description)
    }

    /// Whether it opens the block of some stress threads.
    pub fn is_role(self) -> bool {
        matches!(self, Self::Each | Self::Role)
    }

    pub fn makes_memory(self) -> bool {
        matches!(self.declaration().defines, Defines::Memory(_))
    }

    pub fn makes_image(self) -> bool {
        matches!(self, Self::Image | Self::ImageArray | Self::ImageOver)
    }

    /// Whether `NAME =` may stand before it.
    pub fn takes_name(self) -> bool {
        !matches!(self.declaration().defines, Defines::Nothing | Defines::FirstOperand(_))
    }

    pub fn has_body(self) -> bool {
        matches!(self.declaration().parts.last(), Some(Part::Body))
    }

    /// The options that it may have, the required ones too.
    pub fn options(self) -> impl Iterator<Item = Keyword> {
        let of_part = |part: &'static Part| match part {
            Part::Options(keywords) => *keywords,
            Part::Required(keyword) => std::slice::from_ref(keyword),
            Part::Region => &[Keyword::At, Keyword::Size, Keyword::Pitch],
            _ => &[],
        };
        self.declaration().parts.iter().flat_map(of_part).copied()
    }

    pub fn takes(self, option: Keyword) -> bool {
        self.options().any(|own| own == option)
    }

    pub fn requires(self, option: Keyword) -> bool {
        let is_it = |part: &Part| matches!(*part, Part::Required(own) if own == option);
        self.declaration().parts.iter().any(is_it)
    }

    /// How many operands come before its mode, and the modes that it has.
    pub fn modes(self) -> Option<(usize, &'static [Mode])> {
        self.declaration().parts.iter().enumerate().find_map(|(at, part)| match *part {
            Part::Modes(modes) | Part::OptionalModes(modes) => Some((at, modes)),
            _ => None,
        })
    }

    /// How many operands come before its list of names, if it has one.
    pub fn list_start(self) -> Option<usize> {
        self.declaration().parts.iter().position(|part| matches!(part, Part::List(_)))
    }

    /// How it is written, as the manual and the error messages show it.
    pub fn usage(self) -> String {
        let name = match self.declaration().defines {
            Defines::Nothing | Defines::FirstOperand(_) => "",
            Defines::Object(_) | Defines::Memory(_) => "NAME = ",
            Defines::Event => "[EVENT =] ",
            Defines::Callback(_) => "[NAME =] ",
        };
        let parts: String = self.declaration().parts.iter().map(|part| part.usage()).collect();
        format!("{name}{self}{parts}")
    }
}

impl Part {
    fn usage(self) -> String {
        fn alternatives<T>(items: &[T], usage: impl Fn(&T) -> String) -> String {
            items.iter().map(usage).collect::<Vec<_>>().join("|")
        }
        let option = |keyword: &Keyword| match keyword.value() {
            Value::Flag => keyword.to_string(),
            Value::One(value) => format!("{keyword} {value}"),
            Value::Names(value) => format!("{keyword} {value}..."),
        };
        match self {
            Self::Operand(text) => format!(" {text}"),
            Self::OptionalOperand(text) => format!(" [{text}]"),
            Self::List(text) => format!(" {text}..."),
            Self::Modes(modes) => format!(" {}", alternatives(modes, Mode::to_string)),
            Self::OptionalModes(modes) => format!(" [{}]", alternatives(modes, Mode::to_string)),
            Self::Options(keywords) => format!(" [{}]", alternatives(keywords, option)),
            Self::Required(keyword) => format!(" {keyword} BYTES"),
            Self::Region => " [REGION]".into(),
            Self::Body => ":".into(),
        }
    }
}
