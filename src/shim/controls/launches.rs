//! Which kernels are launched, by name, and which of them are running.

use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::Ordering::Relaxed;

use super::driver;
use crate::attach;
use crate::board::controls::{ControlCells, KernelCells, NAME_BYTES};
use crate::call::Call;
use crate::model::opencl::Role;

/// The caller takes one from `running` when the launch is over.
pub fn begin<'a>(call: &Call, cells: &'a ControlCells) -> Option<&'a KernelCells> {
    let kernel =
        driver::kernel_name(call.argument(Role::Kernel)).and_then(|it| cells_of(&it, cells));
    match kernel {
        Some(kernel) => drop(kernel.running.fetch_add(1, Relaxed)),
        None => drop(attach::raise(&cells.has_unnamed_kernel)),
    }
    kernel
}

fn cells_of<'a>(name: &[u8], cells: &'a ControlCells) -> Option<&'a KernelCells> {
    let mut hasher = DefaultHasher::new();
    hasher.write(name);
    let key = hasher.finish() | 1;
    cells.kernels.iter().find(|kernel| {
        match kernel.key.compare_exchange(0, key, Relaxed, Relaxed) {
            Ok(_) => {
                kernel.name.store(&name[..name.len().min(NAME_BYTES)]);
                true
            }
            Err(taken) => taken == key,
        }
    })
}
