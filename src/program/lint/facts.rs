//! What the lint knows of a program. Names, objects and commands go by the line that makes them.

use std::ops::Range;

pub type Line = usize;

#[derive(Debug, Default)]
pub struct Facts {
    /// They play the roles in turn.
    pub threads: u32,
    pub shared_set_up: Vec<LineFact>,
    /// The set-up, the cycle and the tear-down of each.
    pub roles: Vec<[Vec<LineFact>; 3]>,
    pub shared_tear_down: Vec<LineFact>,
}

pub type LineFact = (Line, Fact);

#[derive(Debug)]
pub enum Fact {
    /// A name gets its value.
    Named {
        text: String,
        /// The context that is not deleted while the name has its reference.
        keeps: Option<Line>,
    },
    Used(Line),
    /// An event's name is about to get a new event.
    Renewed(Line),
    Released {
        name: Line,
        is_event: bool,
    },
    /// An object that has no name.
    ReleasedTemporary,
    Enqueued(Command),
    /// The thread goes on only once the event is complete.
    Waited(Event),
    Finished(Line),
    Flushed(Line),
    /// A driver may keep the thread here until earlier commands are complete.
    MayBlock(Blocker),
    UserEvent,
    Set {
        event: Line,
        fails: bool,
    },
    Polled(Event),
    /// The program relies on the event being complete, for this reason.
    Complete(Event, &'static str),
    /// It relies on a user event holding it back.
    Pending(Event),
    /// The mapping that is made on this line begins.
    Mapped(Mapping),
    Unmapped(Line),
    /// The host frees the memory at once.
    Freed(Access),
    Launched {
        kernel: Line,
        arguments: usize,
    },
    /// More steps of the thread that begins on that line.
    Thread(Line, Vec<LineFact>),
    Joined(Line),
    Signalled,
    /// A signal or a callback.
    Awaited(Line),
    Callback {
        event: Event,
        when_complete: bool,
        sets: bool,
        body: Vec<LineFact>,
    },
    Repeat(u64, Vec<LineFact>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// The latest command that this line enqueued.
    Command(Line),
    /// What the name that is made on this line stands for now.
    Name(Line),
    /// The latest submission of the command buffer that is made on this line.
    Submission(Line),
}

/// Whose earlier commands a call may wait for.
#[derive(Clone, Copy, Debug)]
pub enum Blocker {
    AnyQueue,
    Queue(Line),
    QueueOf(Event),
}

#[derive(Debug)]
pub struct Command {
    pub queue: Line,
    pub in_order: bool,
    pub order: Order,
    pub after: Vec<Event>,
    pub accesses: Vec<Access>,
    /// The one that it submits.
    pub command_buffer: Option<Line>,
    pub name: Line,
}

/// What a command orders beyond its wait list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Plain,
    Marker,
    Barrier,
}

#[derive(Debug)]
pub struct Mapping {
    pub access: Access,
    pub object: Line,
    /// Its bytes in the object, in one turn after another.
    pub spans: Vec<Range<u64>>,
    pub is_svm: bool,
    /// Other stress threads map the same object, at any time.
    pub on_all_threads: bool,
}

/// A view of a memory object.
#[derive(Clone, Debug)]
pub struct Access {
    pub root: Line,
    /// All of the root that the view may cover, on any thread and in any turn.
    pub bytes: Range<u64>,
    pub writes: bool,
    /// The view is the thread's own among equal slices of this size.
    pub slice_bytes: Option<u64>,
    /// Known only of a transfer.
    pub region: Option<Transferred>,
}

/// What a write, a read, a copy or a fill touches.
#[derive(Clone, Debug)]
pub struct Transferred {
    pub object: Line,
    pub queue: Line,
    /// In the object.
    pub bytes: Range<u64>,
}

pub fn overlap(first: &Range<u64>, second: &Range<u64>) -> bool {
    first.start < second.end && second.start < first.end
}

impl Access {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.root == other.root && overlap(&self.bytes, &other.bytes)
    }

    /// OpenCL 1.2 lets no queue change an object that another queue is using, even in another region.
    pub fn conflicts(&self, other: &Self) -> bool {
        let lie_apart = self.region.as_ref().zip(other.region.as_ref()).is_some_and(|(a, b)| {
            (a.object, a.queue) == (b.object, b.queue) && !overlap(&a.bytes, &b.bytes)
        });
        (self.writes || other.writes) && self.overlaps(other) && !lie_apart
    }
}
