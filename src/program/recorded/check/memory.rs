//! The commands that touch each memory object, and those among them that may race.

use std::collections::HashMap;
use std::ops::Range;

use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION};

use super::contents::{Contents, Expanded, Input};
use super::effects::{Effect, Place};
use super::{Checked, Index};
use crate::model::Call;
use crate::model::rows::{Pixels, Rows};
use crate::program::recorded::calls::{Data, ObjectId};

/// Of one object. With more, the oldest counts as a race.
const MOST_ACCESSES: usize = 1024;

/// A buffer, an image or an SVM allocation.
#[derive(Clone, Copy)]
pub struct MemoryObject {
    pub root: ObjectId,
    /// Within the root.
    pub whole: Rows,
    pub pixels: Option<Pixels>,
    pub flags: u64,
}

pub struct Mapping {
    pub place: Place,
    writes: bool,
    /// Its place among the outputs.
    output: Option<usize>,
}

struct Access {
    command: Index,
    bytes: Range<u64>,
    writes: bool,
}

/// An object that holds its own bytes.
#[derive(Default)]
pub(super) struct Root {
    /// Without those that a later one comes after, and so stands for.
    accesses: Vec<Access>,
    mapped: Vec<ObjectId>,
    pub contents: Contents,
}

#[derive(Default)]
pub struct Memory {
    pub objects: HashMap<ObjectId, MemoryObject>,
    pub mappings: HashMap<ObjectId, Mapping>,
    pub(super) roots: HashMap<ObjectId, Root>,
    /// The first command that may race with a transfer. No later data is certain.
    pub(super) first_race: Option<Index>,
    pub(super) expanded: Expanded,
    live_bytes: u64,
    pub peak_bytes: u64,
}

impl Memory {
    pub(super) fn root(&mut self, id: ObjectId) -> &mut Root {
        self.roots.entry(id).or_default()
    }

    pub(super) fn version(&self, root: ObjectId) -> u64 {
        self.roots.get(&root).map_or(0, |root| root.contents.version)
    }

    pub fn commands_on(&self, root: ObjectId) -> impl Iterator<Item = Index> {
        self.roots.get(&root).into_iter().flat_map(|root| &root.accesses).map(|it| it.command)
    }
}

fn span(rows: Rows) -> Range<u64> {
    rows.start..rows.end()
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Checked {
    pub(super) fn note_memory(&mut self, index: Index, effect: Effect) {
        match effect {
            Effect::None => self.note_release(index),
            Effect::Create(object, data) => {
                let id = self.calls[index].made[0];
                self.memory.objects.insert(id, object);
                if object.root == id {
                    self.memory.live_bytes =
                        self.memory.live_bytes.saturating_add(object.whole.bytes());
                    self.memory.peak_bytes = self.memory.peak_bytes.max(self.memory.live_bytes);
                }
                if let Some((data, host)) = data {
                    self.write(index, Place { root: object.root, rows: object.whole }, data, host);
                }
            }
            Effect::Write(place, data, host) => {
                self.access(index, place, true);
                self.write(index, place, data, host);
            }
            Effect::Read(place, host) => {
                self.access(index, place, false);
                self.facts[index].host = Some(host);
                self.add_output(index, place, host.has_gaps());
            }
            Effect::Copy(from, to) => {
                self.access(index, from, false);
                self.access(index, to, true);
                self.copy(index, from, to);
            }
            Effect::Fill(place, pattern) => {
                self.access(index, place, true);
                self.facts[index].input = pattern.map(Input::Repeated);
                self.fill(index, place);
            }
            Effect::Map(place) => self.map(index, place),
            Effect::Unmap(mapping, data) => self.note_unmap(index, mapping, data),
            Effect::Launch(places, fingerprint) => {
                self.facts[index].fingerprint = fingerprint;
                for (place, writes) in places {
                    self.access(index, place, writes);
                    if writes {
                        self.compute(index, place);
                    }
                }
            }
            Effect::Free(svm) => {
                let commands = self.memory.commands_on(svm);
                let waits = Vec::from_iter(commands.filter_map(|it| self.facts[it].ended_by()));
                waits.into_iter().for_each(|wait| self.follow(index, wait));
                self.note_release(index);
            }
        }
    }

    fn note_race(&mut self, earlier: Index, index: Index) {
        self.note_hazard(index);
        // What kernels write is never certain anyway.
        if [earlier, index].iter().any(|&it| self.facts[it].fingerprint.is_none()) {
            let first = self.memory.first_race.get_or_insert(earlier);
            *first = earlier.min(*first);
        }
    }

    fn access(&mut self, index: Index, Place { root, rows }: Place, writes: bool) {
        let bytes = span(rows);
        let conflicts = |other: &Range<u64>, other_writes: bool| {
            overlap(&bytes, other) && (writes || other_writes)
        };
        for id in self.memory.root(root).mapped.clone() {
            let Mapping { place, writes, .. } = self.memory.mappings[&id];
            if conflicts(&span(place.rows), writes) {
                self.note_race(self.objects[id].made_by, index);
            }
        }
        let mut accesses = std::mem::take(&mut self.memory.root(root).accesses);
        accesses.retain(|other| {
            let is_covered = bytes.start <= other.bytes.start && other.bytes.end <= bytes.end;
            let is_conflict = conflicts(&other.bytes, other.writes);
            let is_alike = self.calls[other.command].thread == self.calls[index].thread;
            let is_affected = is_conflict || is_covered && is_alike;
            if other.command == index || !is_affected {
                return true;
            }
            match self.order(other.command, index) {
                Some(wait) => {
                    wait.into_iter().for_each(|wait| self.follow(index, wait));
                    !is_covered || other.writes && !writes
                }
                None if is_conflict => {
                    self.note_race(other.command, index);
                    if self.precedes(other.command, &self.calls[index]) {
                        self.follow(index, other.command);
                    }
                    true
                }
                None => true,
            }
        });
        if accesses.len() == MOST_ACCESSES {
            let oldest = accesses.remove(0).command;
            match self.order(oldest, index) {
                Some(wait) => wait.into_iter().for_each(|wait| self.follow(index, wait)),
                None => self.note_hazard(index),
            }
            self.memory.first_race.get_or_insert(oldest);
        }
        accesses.push(Access { command: index, bytes, writes });
        self.memory.root(root).accesses = accesses;
    }

    fn map(&mut self, index: Index, place: Place) {
        let call = &self.calls[index];
        let (id, flags, is_image) =
            (call.made[0], call.number("flags"), call.call == Call::clEnqueueMapImage);
        let writes = flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION) != 0;
        self.access(index, place, writes);
        self.facts[index].host = Some(place.rows.packed());
        let output = (flags & CL_MAP_READ != 0).then(|| self.add_output(index, place, is_image));
        self.memory.mappings.insert(id, Mapping { place, writes, output });
        self.memory.root(place.root).mapped.push(id);
    }

    /// The host uses a mapping only between the end of its map and this call. Tells whether it can.
    fn end_mapping(&mut self, index: Index, id: ObjectId) -> bool {
        let Mapping { place, output, .. } = self.memory.mappings[&id];
        self.memory.root(place.root).mapped.retain(|&other| other != id);
        let wait = self.end_known_to(self.objects[id].made_by, &self.calls[index]);
        match (wait, output) {
            (Some(wait), _) => self.follow(index, wait),
            (None, Some(output)) => self.outputs[output].is_withdrawn = true,
            (None, None) => {}
        }
        wait.is_some()
    }

    fn note_unmap(&mut self, index: Index, id: ObjectId, data: Option<Data>) {
        let (Mapping { place, writes, .. }, map) =
            (&self.memory.mappings[&id], self.objects[id].made_by);
        let (place, writes, is_usable) = (*place, *writes, self.end_mapping(index, id));
        if self.order(map, index).is_none() {
            self.note_hazard(index);
        }
        self.access(index, place, writes);
        match data.filter(|_| is_usable) {
            Some(data) if writes => self.write(index, place, data, place.rows.packed()),
            None if writes => self.fill(index, place),
            _ => {}
        }
    }

    /// An object's mappings go with its last release.
    fn note_release(&mut self, index: Index) {
        let call = &self.calls[index];
        let id = call.object("mem").or(call.object("svm")).filter(|_| call.call.releases());
        let Some(id) = id.filter(|&id| self.objects[id].references == 0) else { return };
        let MemoryObject { root, whole, .. } = self.memory.objects[&id];
        if root == id {
            self.memory.live_bytes = self.memory.live_bytes.saturating_sub(whole.bytes());
        }
        for mapping in self.memory.root(root).mapped.clone() {
            if self.mapped_object(mapping) == Some(id) {
                self.end_mapping(index, mapping);
                self.note_hazard(index);
            }
        }
    }

    pub fn mapped_object(&self, mapping: ObjectId) -> Option<ObjectId> {
        let map = &self.calls[self.objects[mapping].made_by];
        map.object("mem").or(map.object("address"))
    }
}
