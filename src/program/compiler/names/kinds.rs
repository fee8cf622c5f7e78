//! What the compiler knows of an image, a program, a kernel and a command buffer.

use super::{Name, Region};
use crate::program::code::{Expr, Step, VariableId};
use crate::program::grammar::Mode;
use crate::program::kernels::BuiltIn;
use crate::program::lint::facts::{Access, Line};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    pub layout: Layout,
    pub format: Option<Mode>,
    pub width: u64,
    /// Its rows, or the images of an array.
    pub height: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    TwoDimensions,
    /// Of images of one dimension.
    Array,
    OverBuffer,
}

impl Image {
    pub fn pixel_bytes(self) -> u64 {
        Mode::pixel_bytes(self.format)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// `None` for a kernel file.
    pub built_in: Option<BuiltIn>,
    pub build: Build,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    AtCreation,
    NotYet,
    OnLine(Line),
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub built_in: Option<BuiltIn>,
    pub function: String,
    /// The `kernel` line that made it, or what it is a clone of.
    pub original: Line,
    pub group_limit: Option<VariableId>,
    /// Those that a clone was made with.
    pub kept: Option<Arguments>,
}

#[derive(Clone, Debug)]
pub enum Argument {
    Memory(Box<Region>),
    Sampler(Box<Name>),
    /// A size and a pointer.
    Value(Expr, Expr),
}

#[derive(Clone, Debug, Default)]
pub struct Arguments {
    pub all: Vec<Argument>,
    /// Of those that the line gives.
    pub spellings: Vec<String>,
    /// What a built-in kernel makes of the rest, and adds to each word.
    pub added: Option<Expr>,
}

impl Arguments {
    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.all.iter().filter_map(|argument| match argument {
            Argument::Memory(region) => Some(&**region),
            _ => None,
        })
    }

    pub fn objects(&self) -> impl Iterator<Item = &Name> {
        self.all.iter().filter_map(|argument| match argument {
            Argument::Memory(region) => Some(&region.name),
            Argument::Sampler(name) => Some(&**name),
            Argument::Value(..) => None,
        })
    }
}

/// What a command buffer does each time that it is enqueued.
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    pub queue: Line,
    pub accesses: Vec<Access>,
    pub model_steps: Vec<Step>,
}

/// A command buffer whose block is being compiled.
pub struct Recording {
    pub handle: VariableId,
    /// Holds the sync point of its latest command.
    pub last: Option<VariableId>,
    pub recorded: Recorded,
    /// The names that its lines use.
    pub uses: Vec<Line>,
}
