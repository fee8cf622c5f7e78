//! The variable that holds each object.

use std::collections::HashMap;

use super::Compiler;
use crate::model::opencl::Role;
use crate::program::code::{Expr, Place, Variable, VariableId};
use crate::program::recorded::calls::{CALLBACKS, DEVICE, ObjectId};
use crate::program::recorded::check::Index;

#[derive(Default)]
pub struct Variables {
    places: HashMap<ObjectId, Place>,
    /// By thread and kind: those whose object is gone. Few variables stay in the CPU's caches.
    free: HashMap<(usize, &'static str), Vec<VariableId>>,
    /// What each thread gives the driver to fill, by its name.
    scratch: HashMap<(usize, &'static str), VariableId>,
    /// Each image mapping's row pitch and slice pitch.
    pub pitches: HashMap<ObjectId, [VariableId; 2]>,
    /// How many have had each name.
    counts: HashMap<String, usize>,
}

/// The name of its variables, and its type.
pub fn spelling(role: Role) -> (&'static str, &'static str) {
    match role {
        Role::Context => ("context", "cl_context"),
        Role::Device => ("part", "cl_device_id"),
        Role::Event => ("event", "cl_event"),
        Role::Kernel => ("kernel", "cl_kernel"),
        Role::Mem => ("mem", "cl_mem"),
        Role::Program => ("program", "cl_program"),
        Role::Queue => ("queue", "cl_command_queue"),
        Role::Sampler => ("sampler", "cl_sampler"),
        Role::Svm => ("svm", "void *"),
        _ => ("mapping", "void *"),
    }
}

impl Compiler<'_> {
    pub(super) fn variable(&mut self, name: &str, c_type: &'static str) -> VariableId {
        let count = self.variables.counts.entry(name.into()).or_default();
        *count += 1;
        let name = if *count == 1 { name.into() } else { format!("{name}{count}") };
        self.code.variables.push(Variable { name, c_type, length: None, shared: false });
        self.code.variables.len() - 1
    }

    /// A variable that points at so many bytes.
    pub(super) fn memory(&mut self, name: &str, bytes: u64) -> VariableId {
        let variable = self.variable(name, "void *");
        self.part.memory.push((variable, bytes));
        variable
    }

    /// The thread's own variable of this name, which `new` makes.
    pub(super) fn scratch(
        &mut self,
        thread: usize,
        name: &'static str,
        new: impl FnOnce(&mut Self) -> VariableId,
    ) -> VariableId {
        if let Some(&known) = self.variables.scratch.get(&(thread, name)) {
            return known;
        }
        let variable = new(self);
        self.variables.scratch.insert((thread, name), variable);
        variable
    }

    /// For an object that the call at `index` makes.
    pub(super) fn new_place(&mut self, index: Index, id: ObjectId) -> Place {
        let (name, c_type) = spelling(self.checked.objects[id].role);
        let is_private = self.checked.objects[id].last_use_on_one_thread().is_some();
        let free = self.variables.free.get_mut(&(self.checked.calls[index].thread, name));
        let free = free.filter(|_| is_private).and_then(Vec::pop);
        let place = Place::from(free.unwrap_or_else(|| self.variable(name, c_type)));
        self.variables.places.insert(id, place.clone());
        place
    }

    /// For the sub-devices that one call makes. Gives the first.
    pub(super) fn new_places(&mut self, ids: &[ObjectId]) -> Place {
        let (name, c_type) = spelling(Role::Device);
        let variable = self.variable(name, c_type);
        self.code.variables[variable].length = Some(ids.len());
        let element =
            |index: usize| Place { variable, index: Some(Expr::from(index as u64).into()) };
        self.variables
            .places
            .extend(ids.iter().enumerate().map(|(index, &id)| (id, element(index))));
        element(0)
    }

    pub(super) fn place(&self, id: ObjectId) -> Place {
        self.variables.places[&id].clone()
    }

    pub(super) fn object(&self, id: ObjectId) -> Expr {
        if id == DEVICE { Expr::Device } else { Expr::Get(self.place(id)) }
    }

    pub(super) fn free_variables(&mut self, index: Index) {
        let call = &self.checked.calls[index];
        let Some(id) =
            call.named().last().filter(|_| call.call.releases() && call.thread != CALLBACKS)
        else {
            return;
        };
        let object = &self.checked.objects[id];
        let is_gone = object.references == 0 && object.last_use_on_one_thread() == Some(index);
        if is_gone && object.role != Role::Device {
            let variable = self.place(id).variable;
            self.variables
                .free
                .entry((call.thread, spelling(object.role).0))
                .or_default()
                .push(variable);
        }
    }
}
