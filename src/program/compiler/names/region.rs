//! The part of a memory object that a command works on.

use super::{Class, Image, Kind, Memory, Name};
use crate::program::code::{Expr, Operator};
use crate::program::compiler::Compiler;
use crate::program::grammar::Keyword;

use crate::program::compiler::values::Values;
use crate::program::compiler::words::Words;
use crate::program::problem::{Result, refuse};

/// Rows of words in host memory.
#[derive(Clone)]
pub struct Rows {
    pub start: Expr,
    /// In words.
    pub pitch: Expr,
}

/// What a statement's options say. A buffer counts across in bytes, an image in pixels.
#[derive(Clone, Default)]
pub struct RegionOptions {
    pub at: Option<Vec<Values>>,
    pub size: Option<Vec<Values>>,
    /// Makes rows of a buffer.
    pub pitch: Option<u64>,
}

impl RegionOptions {
    pub fn read(words: &mut Words) -> Result<Self> {
        let (at, size) = (words.numbers_option(Keyword::At)?, words.numbers_option(Keyword::Size)?);
        Ok(Self { at, size, pitch: words.constant_option(Keyword::Pitch)? })
    }
}

#[derive(Clone, Debug)]
pub struct Region {
    pub name: Name,
    pub memory: Memory,
    pub handle: Expr,
    /// The bytes from one row to the next, where it has rows.
    pub pitch: Option<u64>,
    /// Across in bytes, and down in rows.
    pub at: [Values; 2],
    pub size: [Values; 2],
    turn: Expr,
}

impl Region {
    pub fn new(c: &mut Compiler, name: &Name, options: &RegionOptions) -> Result<Self> {
        let Kind::Memory(memory) = &name.kind else { return c.wrong_kind(name, "a memory object") };
        let (line, text) = (c.line, &name.text);
        let (unit, pitch) = match (memory.class, options.pitch) {
            (Class::Image(image), None) => {
                (image.pixel_bytes(), Some(image.pixel_bytes() * image.width))
            }
            (Class::Buffer, Some(pitch)) if pitch > 0 && pitch <= memory.bytes => (1, Some(pitch)),
            (_, None) => (1, None),
            (_, Some(pitch)) => {
                let way_out = "give a pitch only for a buffer, from 4 bytes to its size";
                return refuse(line, format!("`{text}` has no rows of {pitch} bytes"), way_out);
            }
        };
        let pair = |numbers: &[Values], down: u64| match (numbers, pitch) {
            ([across], None) => Ok([across.clone(), down.into()]),
            ([across, down], Some(_)) => Ok([across.map(|across| across * unit), down.clone()]),
            (_, None) => refuse(
                line,
                format!("`{text}` has no rows"),
                "give one number, or add `pitch BYTES`",
            ),
            (_, Some(_)) => refuse(
                line,
                format!("`{text}` has rows"),
                "give two numbers: `at X,Y size WIDTH,HEIGHT`",
            ),
        };
        let width = pitch.unwrap_or(memory.bytes);
        let whole = [width, memory.bytes / width];
        let at = options.at.as_ref().map_or(Ok([0.into(), 0.into()]), |at| pair(at, 0))?;
        let rest = [0, 1].map(|side| at[side].map(|at| whole[side].saturating_sub(at)));
        let size = options.size.as_ref().map_or(Ok(rest), |size| pair(size, 1))?;
        let fits = |side: usize| {
            size[side].least() > 0
                && at[side].zip(&size[side], |at, size| at + size).most() <= whole[side]
        };
        if !fits(0) || !fits(1) {
            let extent = match pitch {
                Some(_) => format!("{} x {}", whole[0] / unit, whole[1]),
                None => format!("{width} bytes"),
            };
            return refuse(
                line,
                format!("the region is empty, or not inside `{text}`"),
                format!("keep to its {extent}"),
            );
        }
        if ![&at[0], &size[0], &width.into()].iter().all(|bytes| bytes.all(|bytes| bytes % 4 == 0))
        {
            return refuse(line, "the region cuts through a word", "use multiples of 4 bytes");
        }
        if c.recording.is_some() && name.count.is_some() {
            let message =
                format!("`{text}` stands for several objects, and a command buffer keeps one");
            return refuse(line, message, "leave out its `count`");
        }
        c.turns_with(name.count.unwrap_or(1) as usize);
        let varies = name.count.is_some()
            || at.iter().chain(&size).any(|values| values.constant().is_none());
        let turn = if varies { c.turn() } else { 0.into() };
        Ok(Self {
            name: name.clone(),
            memory: memory.clone(),
            handle: c.handle(name),
            pitch,
            at,
            size,
            turn,
        })
    }

    pub fn whole(c: &mut Compiler, name: &Name) -> Result<Self> {
        Self::new(c, name, &RegionOptions::default())
    }

    /// One of the objects that a name stands for.
    pub fn element(c: &mut Compiler, name: &Name, index: Expr) -> Result<Self> {
        let single = Self::whole(c, &Name { count: None, ..name.clone() })?;
        Ok(Self { name: name.clone(), turn: index, ..single })
    }

    fn value(&self, values: &Values) -> Expr {
        values.expr(|| self.turn.clone())
    }

    /// Of its first byte and past its last, in the object.
    pub fn span(&self) -> [Values; 2] {
        let pitch = self.pitch.unwrap_or(0);
        let first = self.at[0].zip(&self.at[1], |across, down| across + down * pitch);
        let length = self.size[0].zip(&self.size[1], |width, rows| width + (rows - 1) * pitch);
        let end = first.zip(&length, |first, length| first + length);
        [first, end]
    }

    pub fn offset(&self) -> Expr {
        self.value(&self.span()[0])
    }

    fn offset_words(&self) -> Expr {
        self.value(&self.span()[0].map(|bytes| bytes / 4))
    }

    pub fn all_bytes(&self) -> Values {
        self.size[0].zip(&self.size[1], |width, rows| width * rows)
    }

    pub fn bytes(&self) -> Expr {
        self.value(&self.all_bytes())
    }

    pub fn most_bytes(&self) -> u64 {
        self.all_bytes().most()
    }

    pub fn row_bytes(&self) -> Expr {
        self.value(&self.size[0])
    }

    pub fn rows(&self) -> Expr {
        self.value(&self.size[1])
    }

    /// Where it begins in shared virtual memory.
    pub fn pointer(&self) -> Expr {
        self.handle.clone().offset(self.offset_words())
    }

    /// The bytes in which it counts across.
    pub fn unit(&self) -> u64 {
        self.memory.image().map_or(1, Image::pixel_bytes)
    }

    fn triple(&self, [across, down]: &[Values; 2], last: u64) -> Expr {
        let unit = self.unit();
        Expr::List(
            "size_t",
            vec![self.value(&across.map(|bytes| bytes / unit)), self.value(down), last.into()],
        )
    }

    pub fn origin(&self) -> Expr {
        self.triple(&self.at, 0)
    }

    pub fn extent(&self) -> Expr {
        self.triple(&self.size, 1)
    }

    pub fn is_image(&self) -> bool {
        self.memory.image().is_some()
    }

    pub fn is_contiguous(&self) -> bool {
        self.size[1].most() == 1 || self.size[0].constant() == self.pitch
    }

    pub fn is_whole_root(&self) -> bool {
        let is_root = self.memory.root == self.name.object && self.name.count.is_none();
        is_root && self.all_bytes().constant() == Some(self.memory.bytes)
    }

    /// Its rows, one straight after another, from `start`.
    pub fn compact(&self, start: Expr) -> Rows {
        Rows { start, pitch: self.value(&self.size[0].map(|bytes| bytes / 4)) }
    }

    pub fn model(&self) -> Option<Rows> {
        let element = self
            .name
            .count
            .map_or(0.into(), |count| self.turn.clone().with(Operator::Modulo, count));
        let root = Expr::get(self.memory.model?)
            .offset(element.with(Operator::Times, self.memory.bytes / 4));
        let start = root.offset(self.memory.origin.clone()).offset(self.offset_words());
        Some(match self.pitch {
            Some(pitch) => Rows { start, pitch: (pitch / 4).into() },
            None => self.compact(start),
        })
    }
}
