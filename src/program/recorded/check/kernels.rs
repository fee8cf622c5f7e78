//! Which programs are built, and what each kernel's arguments are.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use opencl3::memory::CL_MEM_READ_ONLY;

use super::effects::{Effect, Place};
use super::{Checked, Index, Refusal};
use crate::model::Call::*;
use crate::program::recorded::calls::{ObjectId, RecordedCall};

#[derive(Clone, Default)]
struct Kernel {
    /// The number of the call that built its program.
    built_by: usize,
    /// By its index: the number of the call that set it, and its object.
    arguments: BTreeMap<u64, (usize, Option<ObjectId>)>,
}

#[derive(Default)]
pub struct Kernels {
    /// The number of the call that compiled or built each program.
    built: HashMap<ObjectId, usize>,
    all: HashMap<ObjectId, Kernel>,
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Checked {
    pub(super) fn check_program(&self, call: &RecordedCall) -> Result<Effect, Refusal> {
        let programs = if call.call == clLinkProgram { "inputs" } else { "program" };
        match call.get(programs).objects().iter().all(|id| self.kernels.built.contains_key(id)) {
            true => Ok(Effect::None),
            false => Err("needs a program that is not built"),
        }
    }

    fn kernel(&self, call: &RecordedCall) -> Option<&Kernel> {
        self.kernels.all.get(&call.object("kernel")?)
    }

    pub(super) fn launch(&self, call: &RecordedCall) -> Result<Effect, Refusal> {
        let kernel = self.kernel(call).ok_or("has no kernel")?;
        let (mut places, mut versions) = (Vec::new(), Vec::new());
        for id in kernel.arguments.values().filter_map(|&(_, object)| object) {
            if !self.objects.is_alive(id) {
                return Err("launches a kernel after the last release of one of its arguments");
            }
            // It is a sampler otherwise.
            let Some(memory) = self.memory.objects.get(&id) else { continue };
            let place = Place { root: memory.root, rows: memory.whole };
            versions.push((memory.whole, self.memory.version(memory.root)));
            places.push((place, memory.flags & CL_MEM_READ_ONLY == 0));
        }
        Ok(match self.edits.empty_kernels {
            // Its arguments must stay alive, but it touches none.
            true => Effect::Launch(Vec::new(), None),
            false => Effect::Launch(
                places,
                Some(hash_of((kernel.built_by, &kernel.arguments, versions))),
            ),
        })
    }

    pub(super) fn note_kernels(&mut self, index: Index) {
        let call = &self.calls[index];
        let (program, made) = (call.object("program"), call.made.first().copied());
        match (call.call, program, made) {
            (clBuildProgram | clCompileProgram, Some(program), _) if call.status != 0 => {
                self.kernels.built.remove(&program);
            }
            (clBuildProgram | clCompileProgram, Some(program), _)
            | (clLinkProgram, _, Some(program)) => {
                self.kernels.built.insert(program, call.number);
            }
            (clCreateKernel, Some(program), Some(kernel)) => {
                let built_by = self.kernels.built[&program];
                self.kernels.all.insert(kernel, Kernel { built_by, ..Kernel::default() });
            }
            (clCloneKernel, _, Some(clone)) => {
                let kernel = self.kernel(call).cloned().unwrap_or_default();
                self.kernels.all.insert(clone, kernel);
                self.note_arguments_used(index, clone);
            }
            (clSetKernelArg | clSetKernelArgSVMPointer, ..) => {
                let kernel = call.object("kernel").and_then(|id| self.kernels.all.get_mut(&id));
                let argument = (call.number, call.object("value").or(call.object("address")));
                kernel.map(|kernel| kernel.arguments.insert(call.number("index"), argument));
            }
            (clEnqueueNDRangeKernel | clEnqueueTask, ..) => {
                call.object("kernel")
                    .into_iter()
                    .for_each(|it| self.note_arguments_used(index, it));
            }
            _ => {}
        }
    }

    fn note_arguments_used(&mut self, index: Index, kernel: ObjectId) {
        let arguments =
            self.kernels.all[&kernel].arguments.values().filter_map(|&(_, object)| object);
        for id in Vec::from_iter(arguments.filter(|&id| self.objects.is_alive(id))) {
            self.note_use(index, id);
        }
    }

    /// A clone copies its kernel's arguments, which must be alive too.
    pub(super) fn check_clone(&self, call: &RecordedCall) -> Result<Effect, Refusal> {
        self.launch(call).map(|_| Effect::None)
    }
}
