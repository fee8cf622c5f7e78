//! The host memory that commands read and fill. All of it is the replay's own.

use std::collections::HashMap;

use super::Compiler;
use crate::model::Call;
use crate::model::rows::Rows;
use crate::program::code::{Expr, Intrinsic, Operator, Step, VariableId};
use crate::program::recorded::calls::{Argument, Blob, ObjectId};
use crate::program::recorded::check::{Checked, Index, Input};

/// Of one size.
const SPARE_RECEIVERS: usize = 128;

/// Data that has been laid out with its gaps, by its address.
pub type Spread = HashMap<(usize, Rows), Blob>;

/// The memory that receives each read. It serves again once that read has been checked.
pub struct Receivers {
    sizes: Vec<u64>,
    of_read: HashMap<Index, usize>,
    variables: HashMap<usize, VariableId>,
}

impl Receivers {
    /// Adds to `after` the waits whose checks must be over.
    pub fn new(checked: &Checked, after: &mut [Vec<Index>]) -> Self {
        let (mut sizes, mut of_read) = (Vec::new(), HashMap::new());
        // By size: each with the wait that frees it.
        let mut used = HashMap::<u64, Vec<(usize, Index)>>::new();
        for index in checked.outputs.iter().map(|output| output.call) {
            let (call, facts) = (&checked.calls[index], &checked.facts[index]);
            let is_read = [call.get("host"), call.get("to")].contains(&&Argument::Given);
            let Some(host) = facts.host.filter(|_| is_read) else { continue };
            let size = host.end().next_power_of_two().min(host.end().next_multiple_of(1 << 16));
            let alike = used.entry(size).or_default();
            let is_free = |&(_, wait): &(usize, Index)| {
                wait < index && checked.calls[wait].ended < call.began
            };
            let is_own =
                |it: &(usize, Index)| is_free(it) && checked.calls[it.1].thread == call.thread;
            // Another thread's costs a wait, so it is taken only where memory would otherwise grow.
            let crowded =
                || alike.iter().position(is_free).filter(|_| alike.len() > SPARE_RECEIVERS);
            // A read that nothing awaits may still be running in the next pass.
            let free =
                facts.ended_by().and_then(|_| alike.iter().rposition(is_own).or_else(crowded));
            let receiver = match free.map(|at| alike.remove(at)) {
                Some((receiver, wait)) => {
                    after[index].push(wait);
                    receiver
                }
                None => {
                    sizes.push(size);
                    sizes.len() - 1
                }
            };
            alike.extend(facts.ended_by().map(|wait| (receiver, wait)));
            of_read.insert(index, receiver);
        }
        Self { sizes, of_read, variables: HashMap::new() }
    }

    pub fn bytes(&self) -> u64 {
        self.sizes.iter().fold(0, |sum, size| sum.saturating_add(*size))
    }
}

impl Compiler<'_> {
    /// `None` unless the call is a read.
    pub(super) fn receiver(&mut self, index: Index) -> Option<VariableId> {
        let receiver = *self.receivers.of_read.get(&index)?;
        if !self.receivers.variables.contains_key(&receiver) {
            let variable = self.memory("result", self.receivers.sizes[receiver]);
            self.receivers.variables.insert(receiver, variable);
        }
        self.receivers.variables.get(&receiver).copied()
    }

    /// The address of the data of the call at `index`.
    pub(super) fn input(&mut self, index: Index) -> Expr {
        let facts = &self.checked.facts[index];
        match facts.input.as_ref().expect("the check has found the call's data") {
            Input::Bytes(bytes) => {
                let (array, offset) = self.overlaps.place(bytes);
                Expr::Bytes(array.clone()).byte_offset(offset)
            }
            Input::Repeated(bytes) => Expr::Bytes(bytes.clone()),
            Input::Noise(offset) => self.noise(*offset, facts.host.map_or(0, Rows::end)),
            Input::Spread(packed, rows) => {
                let lay_out = || {
                    let mut spread = vec![0; rows.end() as usize];
                    for (start, row) in rows.starts().zip(packed.chunks(rows.row_bytes as usize)) {
                        spread[start as usize..][..row.len()].copy_from_slice(row);
                    }
                    spread.into()
                };
                Expr::Bytes(
                    self.spread
                        .entry((packed.as_ptr() as usize, *rows))
                        .or_insert_with(lay_out)
                        .clone(),
                )
            }
        }
    }

    pub(super) fn noise(&mut self, offset: u64, bytes: u64) -> Expr {
        self.code.fresh_bytes = self.code.fresh_bytes.max((offset + bytes).next_multiple_of(4));
        Expr::Noise.byte_offset(offset)
    }

    /// The start of a mapping, and its pitches if it is an image's.
    pub(super) fn mapping(&self, id: ObjectId) -> (Expr, Option<[Expr; 2]>) {
        let map = &self.checked.calls[self.checked.objects[id].made_by];
        if let &Argument::Svm(svm, offset) = map.get("address") {
            return (self.object(svm).byte_offset(offset), None);
        }
        let pitches = (map.call == Call::clEnqueueMapImage).then(|| {
            let [row_pitch, slice_pitch] = self.variables.pitches[&id].map(Expr::get);
            let pixels = map.object("mem").and_then(|mem| self.checked.memory.objects[&mem].pixels);
            match pixels.is_some_and(|pixels| pixels.is_1d_array) {
                true => [slice_pitch, Expr::Number(0)],
                false => [row_pitch, slice_pitch],
            }
        });
        (self.object(id), pitches)
    }

    /// Writes to a mapping what the application had, before the unmap at `index`.
    pub(super) fn write_mapping(&mut self, index: Index, id: ObjectId) -> Option<Step> {
        let facts = &self.checked.facts[index];
        let rows = facts.input.as_ref().and(facts.host)?;
        let (data, (start, pitches)) = (self.input(index), self.mapping(id));
        let copy = |to, from, bytes: u64| {
            Step::Intrinsic(Intrinsic::Copy, vec![to, from, bytes.into()], None)
        };
        let step = match pitches {
            None => copy(start, data, rows.bytes()),
            Some([row_pitch, slice_pitch]) => {
                let counter = self.variable("row", "long");
                let part = |operator, pitch| {
                    Expr::get(counter).with(operator, rows.rows).with(Operator::Times, pitch)
                };
                let offset = part(Operator::Modulo, row_pitch)
                    .with(Operator::Plus, part(Operator::Over, slice_pitch));
                let from =
                    data.byte_offset(Expr::get(counter).with(Operator::Times, rows.row_bytes));
                let body = vec![copy(start.byte_offset(offset), from, rows.row_bytes)];
                Step::Repeat { counter, count: (rows.rows * rows.slices).into(), body }
            }
        };
        Some(in_mapping(vec![step]))
    }
}

/// An application may map at any byte, so no alignment is asked of the driver.
pub fn in_mapping(steps: Vec<Step>) -> Step {
    Step::Mapped(Expr::Number(0), steps)
}
