//! Where each byte of a memory object came from, and so what a read must give.

use std::collections::HashMap;
use std::ops::Range;

use rangemap::RangeMap;

use super::effects::Place;
use super::kernels::hash_of;
use super::{Checked, Index};
use crate::model::rows::Rows;
use crate::program::recorded::calls::{Blob, Data, ObjectId};

/// A command with more rows leaves its bytes unknown.
const MOST_ROWS: u64 = 1 << 16;
/// Data that is a pattern begins at one of this many words of the noise.
const PATTERNS: usize = 251;

/// Host memory, laid out as its command takes it.
#[derive(Clone)]
pub enum Input {
    Bytes(Blob),
    /// Rows with gaps, which are laid out only when they are compiled.
    Spread(Blob, Rows),
    /// From this byte of the noise on.
    Noise(u64),
    /// The pattern of a fill.
    Repeated(Blob),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// Each byte is that of the call's input, this far on.
    Input(Index, i64),
    /// A kernel may have written it. If it was undefined before, this object was the cause.
    Kernel(Option<ObjectId>),
}

/// A byte without a source is undefined, or unknown.
#[derive(Default)]
pub struct Contents {
    sources: RangeMap<u64, Source>,
    /// Changes with the calls that have written it.
    pub version: u64,
}

/// The size of each distinct [`Input::Spread`], by its data's address.
pub type Expanded = HashMap<(usize, Rows), u64>;

/// Bytes of an output that a call's input must equal.
pub struct Piece {
    /// Among the output's bytes, as if it had no gaps. It lies within one row.
    pub bytes: Range<u64>,
    pub input: Index,
    pub input_offset: u64,
}

/// What a read or a map puts into host memory.
#[derive(Default)]
pub struct Output {
    pub call: Index,
    pub pieces: Vec<Piece>,
    /// Some of it may be a kernel's, and none of it is undefined unless a kernel left it so.
    pub is_from_kernel: bool,
    /// The objects whose undefined bytes a kernel may have left in it.
    pub undefined: Vec<ObjectId>,
    /// Its mapping ends before any wait for it.
    pub is_withdrawn: bool,
}

/// Each stretch of `a`, with the start of the same bytes in `b`. `None` if there are too many.
fn paired(a: Rows, b: Rows, by_rows: bool) -> Option<Vec<(Range<u64>, u64)>> {
    if !by_rows && !a.has_gaps() && !b.has_gaps() {
        return Some(vec![(a.start..a.end(), b.start)]);
    }
    let rows = a.starts().map(|start| start..start + a.row_bytes).zip(b.starts());
    (a.rows * a.slices <= MOST_ROWS).then(|| rows.collect())
}

impl Contents {
    fn within(&self, bytes: &Range<u64>) -> impl Iterator<Item = (Range<u64>, Source)> {
        let (start, end) = (bytes.start, bytes.end);
        let parts = self.sources.overlapping(start..end);
        parts.map(move |(part, source)| (part.start.max(start)..part.end.min(end), *source))
    }

    fn forget(&mut self, rows: Rows) {
        self.sources.remove(rows.start..rows.end());
    }
}

impl Checked {
    fn contents(&mut self, place: Place) -> &mut Contents {
        &mut self.memory.root(place.root).contents
    }

    /// `cause` tells apart what this call may write. A write of everything hides the earlier ones.
    fn advance(&mut self, index: Index, place: Place, cause: u64, hides: bool) {
        let is_whole =
            hides && place.rows.bytes() == self.memory.objects[&place.root].whole.bytes();
        let (number, version) = (self.calls[index].number, &mut self.contents(place).version);
        *version = hash_of((if is_whole { 0 } else { *version }, number, place.rows, cause));
    }

    pub(super) fn write(&mut self, index: Index, place: Place, data: Data, host: Rows) {
        let input = match data {
            Data::Pattern => Input::Noise((4 * (self.calls[index].number % PATTERNS)) as u64),
            Data::Bytes(bytes) if host.end() == host.bytes() => Input::Bytes(bytes),
            Data::Bytes(bytes) => {
                self.memory.expanded.insert((bytes.as_ptr() as usize, host), host.end());
                Input::Spread(bytes, host)
            }
        };
        (self.facts[index].input, self.facts[index].host) = (Some(input), Some(host));
        self.advance(index, place, self.edits.pattern_data.into(), true);
        let contents = self.contents(place);
        let Some(rows) = paired(place.rows, host, false) else {
            return contents.forget(place.rows);
        };
        for (bytes, from) in rows {
            let shift = from as i64 - bytes.start as i64;
            contents.sources.insert(bytes, Source::Input(index, shift));
        }
    }

    /// Without an input, the bytes are unknown afterwards.
    pub(super) fn fill(&mut self, index: Index, place: Place) {
        self.advance(index, place, self.edits.pattern_data.into(), false);
        let (has_input, rows) = (self.facts[index].input.is_some(), place.rows);
        let contents = self.contents(place);
        match has_input {
            true => contents
                .sources
                .insert(rows.start..rows.end(), Source::Input(index, -(rows.start as i64))),
            false => contents.forget(rows),
        }
    }

    pub(super) fn copy(&mut self, index: Index, from: Place, to: Place) {
        self.advance(index, to, self.memory.version(from.root), true);
        let Some(rows) = paired(from.rows, to.rows, false) else {
            return self.contents(to).forget(to.rows);
        };
        for (bytes, start) in rows {
            let (moved, parts) = (
                start as i64 - bytes.start as i64,
                Vec::from_iter(self.contents(from).within(&bytes)),
            );
            let there = |bytes: Range<u64>| {
                bytes.start.wrapping_add_signed(moved)..bytes.end.wrapping_add_signed(moved)
            };
            let sources = &mut self.contents(to).sources;
            sources.remove(there(bytes));
            for (part, source) in parts {
                let source = match source {
                    Source::Input(call, shift) => Source::Input(call, shift - moved),
                    kernel => kernel,
                };
                sources.insert(there(part), source);
            }
        }
    }

    pub(super) fn compute(&mut self, index: Index, place: Place) {
        self.advance(index, place, self.facts[index].fingerprint.unwrap_or(0), false);
        let (contents, bytes) = (self.contents(place), place.rows.start..place.rows.end());
        let earlier = contents.within(&bytes).find_map(|(_, source)| match source {
            Source::Kernel(undefined) => undefined,
            Source::Input(..) => None,
        });
        let undefined = contents.sources.gaps(&bytes).next().map(|_| place.root).or(earlier);
        contents.sources.insert(bytes, Source::Kernel(undefined));
    }

    /// Gives its place among the outputs. `by_rows` says that the host's rows may have gaps.
    pub(super) fn add_output(&mut self, call: Index, place: Place, by_rows: bool) -> usize {
        let (mut output, mut known_bytes) = (Output { call, ..Output::default() }, 0);
        for (row, start) in paired(place.rows, place.rows.packed(), by_rows).unwrap_or_default() {
            for (part, source) in self.contents(place).within(&row) {
                known_bytes += part.end - part.start;
                match source {
                    Source::Input(input, shift) => output.pieces.push(Piece {
                        bytes: start + part.start - row.start..start + part.end - row.start,
                        input,
                        input_offset: part.start.wrapping_add_signed(shift),
                    }),
                    Source::Kernel(undefined) => {
                        output.is_from_kernel = true;
                        output
                            .undefined
                            .extend(undefined.filter(|it| !output.undefined.contains(it)));
                    }
                }
            }
        }
        output.is_from_kernel &= known_bytes == place.rows.bytes();
        self.outputs.push(output);
        self.outputs.len() - 1
    }

    pub(super) fn doubt_raced_outputs(&mut self) {
        let first_race = self.memory.first_race.unwrap_or(Index::MAX);
        self.outputs.iter_mut().filter(|it| it.call >= first_race).for_each(|it| it.pieces.clear());
    }

    /// What the data with gaps takes once it is laid out.
    pub fn spread_bytes(&self) -> u64 {
        self.memory.expanded.values().fold(0, |sum, bytes| sum.saturating_add(*bytes))
    }
}
