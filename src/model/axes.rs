//! The axes of a sweep, each declared once.
//!
//! An entry gives a variant of [`Axis`] and a field of [`Config`]. The variant's name is the flag and
//! a job's key, the field's name is the column, and the comment is the flag's help.
//!
//! A field is an `Option`, which is `None` where the scenario lacks the axis. An axis that older
//! records lack has a plain field instead, like `global_lock`, whose `Default` is what those runs
//! did. Its column may then be missing, and commands and titles leave that value out.
//!
//! A scenario file adds axes of its own, as [`Axis::File`].

use std::collections::BTreeMap;

use strum::VariantNames;

use super::axis::{Declaration, Field, Value, Values};
use super::limits::{MATRIX_ORDERS, MAX_DEPTH};
use super::{FileAxis, words};

words!(
    /// Whether each thread has its own queue, or all use one.
    Sharing { Private, Shared }
);
words!(
    /// Whether each thread has its own context, all use one, or each has its own process too.
    Contexts { Private, Shared, Process }
);
words!(
    /// How the input reaches the device: written to an image or a buffer, or through a mapping.
    Transfer { Image, Buffer, Map }
);
words!(
    #[derive(Default)]
    QueueOrder {
        #[default]
        InOrder,
        OutOfOrder,
    }
);
words!(
    /// Whether heap memory is poisoned, and whether threads are delayed at the driver's locks.
    #[derive(Default)]
    Perturb {
        #[default]
        Off,
        Heap,
        Schedule,
        All,
    }
);
words!(HostMemory { Pageable, Pinned });
words!(
    /// How a thread waits for each command.
    Wait { Event, Blocking, Finish }
);
words!(
    /// A matmul kernel in `kernels/matmul`, or no launch at all.
    Matmul { Naive, Rows, Tile, Block, None }
);

impl Wait {
    /// For a command that cannot block: a launch or an unmap.
    pub fn without_blocking(self) -> Self {
        if self == Self::Blocking { Self::Finish } else { self }
    }
}

const OF_FILE: Declaration =
    Declaration::of(Values::Numbers { name: "LIST", allows: |_| true, rule: "" });

macro_rules! axes {
    ($(
        #[doc = $help:literal]
        $(#[$serde:meta])?
        $axis:ident($field:ident: $type:ty) = $declaration:expr;
    )*) => {
        /// What a sweep can vary. A scenario without `Threads` runs on one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
        #[strum(serialize_all = "kebab-case")]
        pub enum Axis { $($axis,)* File(FileAxis) }

        /// One value on every axis.
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct Config {
            /// The label of one of the run's targets.
            pub target: String,
            /// `scenario` or `scenario:variant`.
            pub scenario: String,
            $(#[doc = $help] $(#[$serde])? pub $field: $type,)*
            /// The value of each axis that its scenario file declares.
            #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
            pub file_axes: BTreeMap<FileAxis, u32>,
            /// What runs side by side, if the scenario is a job. See [`Config::of_job`].
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            pub groups: Vec<super::JobGroup>,
            /// Only in a diagnosis.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            pub control: Option<super::ShimControl>,
        }

        impl Axis {
            /// The built-in ones, in the order of their columns.
            pub const ALL: &[Self] = &[$(Self::$axis),*];

            pub fn column(self) -> &'static str {
                match self {
                    $(Self::$axis => stringify!($field),)*
                    Self::File(axis) => axis.name(),
                }
            }

            pub fn help(self) -> &'static str {
                match self { $(Self::$axis => $help.trim(),)* Self::File(_) => "" }
            }

            pub fn declaration(self) -> &'static Declaration {
                match self {
                    $(Self::$axis => &const { $declaration },)*
                    Self::File(_) => &OF_FILE,
                }
            }
        }

        impl Config {
            pub fn get(&self, axis: Axis) -> Option<Value> {
                match axis {
                    $(Axis::$axis => self.$field.value(),)*
                    Axis::File(axis) => self.file_axes.get(&axis).copied().value(),
                }
            }

            /// `value` must be one of the axis's. `None` gives the field its `Default`.
            pub fn set(&mut self, axis: Axis, value: Option<Value>) {
                match axis {
                    $(Axis::$axis => self.$field = value.map(Field::of).unwrap_or_default(),)*
                    Axis::File(axis) => match value {
                        Some(value) => _ = self.file_axes.insert(axis, Field::of(value)),
                        None => _ = self.file_axes.remove(&axis),
                    },
                }
            }
        }
    };
}

axes! {
    /// Thread counts: 8, 1,2,8, 1..64 (every count), 4..64:4 (step), 1..64:x2 (doubling)
    Threads(threads: u32) = Declaration::of(Values::Threads).or("1..64:x2");

    /// Size per thread: 20MiB, 1MiB,5MiB, 1MiB..64MiB:x2, 5MiB..20MiB:5MiB. 20M is binary, 20MB decimal
    Mem(mem_bytes: Option<u64>) = Declaration::of(Values::Sizes).or("16KiB,20MiB");

    /// The size N of the N x N matrix that each input is multiplied by, a power of two from 16 to 512
    Matrix(matrix: Option<u32>) = Declaration::of(Values::Numbers {
        name: "ORDERS",
        allows: |order| order.is_power_of_two() && MATRIX_ORDERS.contains(&order),
        rule: "an order is a power of two from 16 to 512; for example 64 or 16..512:x2",
    })
    .or("64")
    .label("matrix {}");

    /// The matmul kernel. auto picks one for the device; none launches nothing
    Kernel(kernel: Option<Matmul>) = Declaration::of(Values::Words(Matmul::VARIANTS))
        .or_auto(&["naive", "rows", "tile", "block"])
        .label("kernel {}");

    /// A queue for each thread, or one for all
    Queue(queue: Option<Sharing>) =
        Declaration::of(Values::Words(Sharing::VARIANTS)).or("private,shared").label("{} queue");

    /// One context for all threads, one each, or a process each. Only a shared one has a shared queue
    Context(context: Option<Contexts>) =
        Declaration::of(Values::Words(Contexts::VARIANTS)).or("shared").label("{} context");

    /// Write an image or a buffer, or map and unmap buffers [default: image, or buffer where the device has no images]
    Transfer(transfer: Option<Transfer>) = Declaration::of(Values::Words(Transfer::VARIANTS));

    /// The memory that transfers come from and go to
    HostMemory(host_memory: Option<HostMemory>) =
        Declaration::of(Values::Words(HostMemory::VARIANTS))
            .or("pageable")
            .label("{} memory")
            .control(Value::Word("pageable"));

    /// How a thread waits for each command
    Wait(wait: Option<Wait>) =
        Declaration::of(Values::Words(Wait::VARIANTS)).or("event").label("{} wait");

    /// Hold one lock around every OpenCL call, as a control for races in the driver
    #[serde(default)]
    GlobalLock(global_lock: bool) = Declaration::of(Values::Switch).label("global lock");

    /// Whole cycles in flight per thread. 0 waits for each command
    #[serde(default)]
    Depth(depth: u32) = Declaration::of(Values::Numbers {
        name: "DEPTHS",
        allows: |depth| depth <= MAX_DEPTH,
        rule: "a depth is a count of cycles from 0 to 64; for example 2 or 0,1..8:x2",
    })
    .or("0")
    .label("depth {}");

    /// The kind of queue
    #[serde(default)]
    Order(order: QueueOrder) = Declaration::of(Values::Words(QueueOrder::VARIANTS))
        .or("in-order")
        .control(Value::Word("in-order"));

    /// Make hidden faults show: poison freed heap memory, delay threads at the driver's locks, or both
    #[serde(default)]
    Perturb(perturb: Perturb) = Declaration::of(Values::Words(Perturb::VARIANTS))
        .or("off")
        .label("perturb {}")
        .control(Value::Word("off"));
}
