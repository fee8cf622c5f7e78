//! One thread opens and closes the device through another API, before and after each `reload` round.

use super::Native;
use super::parts::{NewThread, plain_thread, workload};
use super::reload::{RELOADING, Reloads};
use crate::cl::Result;
use crate::cl::foreign::{Cuda, Vulkan};
use crate::model::Target;

pub const VARIANTS: &[Native] = &[
    Native {
        name: "coexist:cuda",
        about: "opens the device through CUDA, before and after OpenCL is loaded and unloaded",
        meaning: "Keep the OpenCL library loaded in a process that also uses CUDA.",
        stages: &["reload", "cuda"],
        start: |assignment| {
            workload(assignment.target.clone(), |target, _| {
                let mut cuda = Cuda::on(&target.device)?;
                in_turn(target, move || cuda.visit())
            })
        },
        ..RELOADING
    },
    Native {
        name: "coexist:vulkan",
        about: "opens the device through Vulkan, before and after OpenCL is loaded and unloaded",
        meaning: "Keep the OpenCL library loaded in a process that also uses Vulkan.",
        stages: &["reload", "vulkan"],
        start: |assignment| {
            workload(assignment.target.clone(), |target, _| {
                let vulkan = Vulkan::on(&target.device)?;
                in_turn(target, move || vulkan.visit())
            })
        },
        ..RELOADING
    },
];

const RELOAD: usize = 0;
const OTHER: usize = 1;

fn in_turn<'a>(target: &'a Target, mut visit: impl FnMut() -> Result<()> + 'a) -> NewThread<'a> {
    let mut reloads = Reloads::new(target);
    plain_thread(move |times| {
        times.time(RELOAD, || reloads.round())?;
        times.time(OTHER, &mut visit)
    })
}
