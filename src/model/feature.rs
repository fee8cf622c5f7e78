//! What an exploration is asked to do, and the features that its programs are made of.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::words;

/// What a fault that `explore` found is called in a run, before its name.
pub const EXPLORE_PREFIX: &str = "explore:";
/// Its name is its features, joined by `+`. These stand for a leak, and for no feature.
pub const LEAK_PART: &str = "leak";
pub const PLAIN_PART: &str = "plain";
/// Begins the name of a rare fault, before a checksum of its place.
pub const RARE_PREFIX: &str = "rare-";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exploration {
    pub budget: Duration,
    /// It ends after this many, if the budget lasts.
    pub programs: Option<u64>,
    pub threads: Vec<u32>,
    /// Every program has these.
    pub with: Features,
    /// No program has any of these.
    pub without: Features,
    /// How many programs run at once.
    pub workers: u32,
    /// A GPU's error does not end it.
    pub keep_going: bool,
    /// Each batch has one of these, and so a value may be repeated to give it a larger share.
    #[serde(default)]
    pub perturb: Vec<super::Perturb>,
}

impl Exploration {
    /// For the batch that begins with the program of this number.
    pub fn perturb_from(&self, number: u64) -> super::Perturb {
        let by_chance = crc32fast::hash(&number.to_le_bytes()) as usize;
        by_chance.checked_rem(self.perturb.len()).map(|at| self.perturb[at]).unwrap_or_default()
    }
}

pub type Features = BTreeSet<Feature>;

words!(
    /// What a program may do beyond writing, reading and awaiting buffers on one in-order queue.
    /// docs/explore.md explains each. The nearer the top, the more it says about a fault.
    Feature {
        Exhaustion,
        FailedEvents,
        SubDevices,
        RecordedTransfers,
        CommandBuffers,
        NativeKernels,
        Clones,
        TypedArguments,
        Samplers,
        Printf,
        Il,
        Binaries,
        Linking,
        BuildCallbacks,
        SeparateBuilds,
        ContextDestructors,
        MemoryQueries,
        ProgramQueries,
        EventQueries,
        QueueQueries,
        ContextQueries,
        SubBuffers,
        Usm,
        EnqueuedFrees,
        Svm,
        ImagesOverBuffers,
        ImageArrays,
        ImageFormats,
        BufferToImage,
        ImageToBuffer,
        Images,
        Rectangles,
        OutOfOrder,
        Barriers,
        Markers,
        Migrate,
        Fill,
        Copy,
        MapOverwrite,
        MapWrite,
        Map,
        LocalMemory,
        WorkGroups,
        Kernels,
        BlockingWrites,
        UseHost,
        AllocHost,
        AccessFlags,
        Destructors,
        PropertyLists,
        Profiling,
        CallbackReleases,
        CallbackCommands,
        EarlyCallbacks,
        Callbacks,
        UserEvents,
        ReleaseAtExit,
        Together,
        ReleaseContexts,
        ReleaseQueues,
        ReleaseKernels,
        ReleaseMemory,
        Retain,
        Offsets,
        SharedMemory,
        Slices,
        SharedQueue,
        ShortLivedThreads,
        LongWaitLists,
        WaitLists,
        Large,
        OwnContexts,
        SeveralQueues,
        ReleaseEvents,
        Threads,
        ShortLivedObjects,
        Roles,
        Repeat,
        CopyHost,
        Blocking,
        Poll,
        Flush,
        Finish,
    }
);

impl Feature {
    /// What a program that has this one has too.
    pub fn parents(self) -> &'static [Self] {
        use Feature::*;
        match self {
            BufferToImage | ImageToBuffer => &[Images, Copy],
            MapWrite | MapOverwrite => &[Map],
            LocalMemory | WorkGroups | Clones | TypedArguments | Printf => &[Kernels],
            Il | Binaries | Linking | SeparateBuilds | ProgramQueries => &[Kernels],
            BuildCallbacks => &[SeparateBuilds],
            Samplers => &[Kernels, Images],
            ImagesOverBuffers | ImageArrays | ImageFormats => &[Images],
            RecordedTransfers => &[CommandBuffers],
            ContextDestructors => &[OwnContexts],
            EnqueuedFrees => &[Svm, ShortLivedObjects],
            BlockingWrites => &[Blocking],
            CallbackCommands | EarlyCallbacks => &[Callbacks],
            CallbackReleases => &[Callbacks, ReleaseMemory],
            Slices => &[SubBuffers],
            FailedEvents => &[UserEvents, WaitLists],
            UserEvents | LongWaitLists => &[WaitLists],
            ReleaseAtExit => &[ShortLivedThreads, ShortLivedObjects],
            ReleaseContexts => &[OwnContexts, ShortLivedObjects],
            ReleaseKernels => &[Kernels, ShortLivedObjects],
            ReleaseQueues | ReleaseMemory => &[ShortLivedObjects],
            SharedMemory | SharedQueue | Roles => &[Threads],
            _ => &[],
        }
    }

    /// With its parents, and theirs.
    pub fn lineage(self) -> Features {
        self.parents().iter().flat_map(|parent| parent.lineage()).chain([self]).collect()
    }

    /// Whether it says only where and when the calls are made, and not which.
    pub fn is_arrangement(self) -> bool {
        use Feature::*;
        self >= SharedMemory || matches!(self, Destructors | Retain | ReleaseMemory)
    }

    /// Programs that differ only in these mostly show one fault: they are ways to write one thing.
    pub fn is_incidental(self) -> bool {
        self >= Self::Roles
    }
}
