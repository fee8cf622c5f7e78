//! Recorded calls, with objects in place of handles and data in place of pointers.

use std::sync::Arc;

use crate::model::Call;
use crate::model::opencl::Role;

pub type Blob = Arc<[u8]>;
pub type Digest = u128;
/// Each object has its own, also where the driver gave out a handle twice. So does each mapping.
pub type ObjectId = usize;
/// Every device that is no sub-device: a replay has one target.
pub const DEVICE: ObjectId = 0;
/// The thread of all calls that were made inside a callback, or inside another call.
pub const CALLBACKS: usize = 0;
/// The end of a call that never returned.
pub const NEVER: u64 = u64::MAX;

#[derive(Clone, Debug)]
pub struct RecordedCall {
    /// Its place in the whole recording, from 1.
    pub number: usize,
    pub call: Call,
    pub thread: usize,
    /// When it began and ended, on a clock that counts all beginnings and ends.
    pub began: u64,
    pub ended: u64,
    /// One for each parameter.
    pub arguments: Vec<Argument>,
    /// Where its host memory was in the application, or 0.
    pub host_address: u64,
    /// What it returned, and then what it stored.
    pub made: Vec<ObjectId>,
    pub status: i32,
    /// Of the data that it put into host memory.
    pub output: Option<Digest>,
    pub callback: Option<Callback>,
}

/// What a call has to do with an event's callback. Each has the number of the call that set it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callback {
    /// It is no call, but the moment at which the callback began. It has no arguments.
    Begins(usize),
    Inside(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Null,
    Number(u64),
    Numbers(Vec<u64>),
    Object(ObjectId),
    Objects(Vec<ObjectId>),
    Bytes(Blob),
    Blobs(Vec<Blob>),
    /// An image's type, its six sizes, and the object that holds its data.
    Shape(Box<(u32, [u64; 6], Option<ObjectId>)>),
    /// Host memory that a command reads.
    Data(Data),
    /// A place in an SVM allocation.
    Svm(ObjectId, u64),
    /// A mapping that is unmapped, with what was written to it.
    Mapping(ObjectId, Option<Data>),
    /// Memory for the driver to fill, or a function.
    Given,
    /// The short answer to a query.
    Answer(u64),
    /// The object that a query gave.
    Found(ObjectId),
    /// An object that no recorded call made, or memory that could not be read.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    /// The rows, without the gaps between them.
    Bytes(Blob),
    /// clstress's own noise.
    Pattern,
}

impl Argument {
    pub fn objects(&self) -> &[ObjectId] {
        match self {
            Self::Object(id) | Self::Svm(id, _) | Self::Mapping(id, _) => std::slice::from_ref(id),
            Self::Objects(ids) => ids,
            Self::Shape(shape) => shape.2.as_slice(),
            _ => &[],
        }
    }
}

impl RecordedCall {
    pub fn has_returned(&self) -> bool {
        self.ended != NEVER
    }

    pub fn begins_callback(&self) -> bool {
        matches!(self.callback, Some(Callback::Begins(_)))
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.call.signature().names.iter().position(|own| *own == name)
    }

    /// By the parameter's name in the table of calls. It is null if there is none.
    pub fn get(&self, name: &str) -> &Argument {
        self.position(name).and_then(|at| self.arguments.get(at)).unwrap_or(&Argument::Null)
    }

    /// Does nothing if there is no such parameter.
    pub fn set(&mut self, name: &str, value: Argument) {
        if let Some(argument) = self.position(name).and_then(|at| self.arguments.get_mut(at)) {
            *argument = value;
        }
    }

    /// 0 if it is none.
    pub fn number(&self, name: &str) -> u64 {
        match self.get(name) {
            Argument::Number(number) => *number,
            _ => 0,
        }
    }

    pub fn numbers(&self, name: &str) -> &[u64] {
        match self.get(name) {
            Argument::Numbers(numbers) => numbers,
            _ => &[],
        }
    }

    pub fn object(&self, name: &str) -> Option<ObjectId> {
        self.get(name).objects().first().copied()
    }

    pub fn with_roles(&self) -> impl Iterator<Item = (Role, &Argument)> {
        self.call.signature().parameters.iter().copied().zip(&self.arguments)
    }

    /// The objects among its arguments.
    pub fn named(&self) -> impl Iterator<Item = ObjectId> {
        self.arguments.iter().flat_map(Argument::objects).copied()
    }

    /// The event that it made for its command.
    pub fn event_made(&self) -> Option<ObjectId> {
        self.made.last().copied().filter(|_| *self.get("event_out") == Argument::Given)
    }

    /// The same call of another function.
    pub fn turned_into(&self, call: Call, arguments: Vec<Argument>) -> Self {
        Self { call, arguments, ..self.clone() }
    }

    /// "call 812 (clEnqueueReadBuffer)".
    pub fn title(&self) -> String {
        format!("call {} ({})", self.number, self.call)
    }
}
