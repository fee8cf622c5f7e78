//! The rules of mappings. An unmap names its mapping only by the object and the pointer.

use std::ops::Range;

use super::Lint;
use super::commands::Enqueued;
use super::facts::{Access, Event, Line, Mapping, overlap};
use crate::program::problem::{Result, Rule};

#[derive(Clone, Copy)]
pub struct Mapped<'a> {
    line: Line,
    mapping: &'a Mapping,
    /// The place of its unmap among the commands.
    unmap: Option<usize>,
}

impl Mapped<'_> {
    pub fn is_open(&self) -> bool {
        self.unmap.is_none()
    }
}

impl Mapping {
    /// Whether an unmap could end the wrong one of the two. Only memory objects count their
    /// mappings, so in SVM any overlap is too much.
    fn clashes(&self, other: &Self) -> bool {
        let clash = |own: &Range<u64>, other: &Range<u64>| match self.is_svm {
            true => overlap(own, other),
            false => own.start == other.start && own.end != other.end,
        };
        self.object == other.object
            && self.spans.iter().any(|own| other.spans.iter().any(|other| clash(own, other)))
    }
}

impl<'a> Lint<'a> {
    /// Its command has just been enqueued.
    pub(super) fn map(&mut self, mapping: &'a Mapping) -> Result<()> {
        let new = Mapped { line: self.line, mapping, unmap: None };
        if mapping.on_all_threads && self.common_mappings.iter().all(|it| it.line != new.line) {
            self.common_mappings.push(new);
        }
        let done = self.events[&Event::Command(self.line)].done;
        let has_ended = |Enqueued { at, done: unmapped, .. }| {
            self.has_passed(at.point) && (!mapping.is_svm || self.time.precedes(unmapped, done))
        };
        let may_be_live = |it: &&Mapped| !it.unmap.is_some_and(|at| has_ended(self.commands[at]));
        let clashes = |it: &&Mapped| it.mapping.clashes(mapping);
        let (what, way_out) = match mapping.is_svm {
            true => ("overlaps this one", "map regions that lie apart"),
            false => ("can begin at the same byte with another size", "give both one size"),
        };
        if let Some(Mapped { line, .. }) = self.common_mappings.iter().find(clashes) {
            let message = format!("another thread's mapping from line {line} {what}");
            let way_out = "`read` the memory instead, or make it under `each thread:`";
            return Rule::Mappings.refuse(self.line, message, way_out);
        }
        if let Some(Mapped { line, .. }) = self.mappings.iter().filter(may_be_live).find(clashes) {
            let message = format!("the mapping from line {line} may still be live, and {what}");
            let way_out = format!("`unmap` it first with `await`, or {way_out}");
            return Rule::Mappings.refuse(self.line, message, way_out);
        }
        self.mappings.push(new);
        Ok(())
    }

    /// Its command is the next to be enqueued.
    pub(super) fn unmap(&mut self, line: Line) {
        for mapped in self.mappings.iter_mut().filter(|mapped| mapped.line == line) {
            mapped.unmap.get_or_insert(self.commands.len());
        }
    }

    pub(super) fn check_not_mapped(&self, access: &Access) -> Result<()> {
        let conflicts = |it: &&Mapped| it.is_open() && it.mapping.access.conflicts(access);
        self.mappings.iter().find(conflicts).map_or(Ok(()), |Mapped { line, .. }| {
            let message = format!("the memory is still mapped, from line {line}");
            Rule::OrderedAccess.refuse(self.line, message, "`unmap` it first")
        })
    }
}
