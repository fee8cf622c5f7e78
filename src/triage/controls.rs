//! The configs that differ from a failing one in one thing.

use crate::model::limits::MATRIX_ORDERS;
use crate::model::{Axis, Config, Contexts, Matmul, Sharing, ShimControl, Transfer, Wait};
use crate::plan::fitted_size;

/// The likeliest workarounds first. `lockable` says whether the scenario can take a global lock.
pub fn controls(base: &Config, lockable: bool, other_targets: &[String]) -> Vec<Config> {
    let mut all = Vec::new();
    let mut change = |applies: bool, edit: &dyn Fn(&mut Config)| {
        let mut config = base.clone();
        edit(&mut config);
        if applies && config != *base {
            all.push(config);
        }
    };
    let concurrent = base.threads > 1;
    let launches = base.kernel.is_some_and(|kernel| kernel != Matmul::None);

    let in_one_process = base.context != Some(Contexts::Process);
    change(concurrent && lockable && in_one_process, &|config| config.global_lock = true);
    change(launches, &|config| config.kernel = Some(Matmul::None));
    for order in base.matrix.into_iter().flat_map(|order| [order * 2, order / 2]) {
        // An order that needs another size would change two things.
        let keeps_size =
            |bytes| fitted_size(&Config { matrix: Some(order), ..base.clone() }, bytes) == bytes;
        let fits = MATRIX_ORDERS.contains(&order) && base.mem_bytes.is_none_or(keeps_size);
        change(launches && fits, &|config| config.matrix = Some(order));
    }
    change(base.transfer.is_some(), &|config| config.transfer = Some(Transfer::Buffer));
    change(concurrent && base.queue.is_some(), &|config| config.queue = Some(Sharing::Private));
    change(concurrent && base.context.is_some(), &|config| {
        config.context = Some(Contexts::Private);
        config.queue = config.queue.and(Some(Sharing::Private));
    });
    for target in other_targets {
        change(base.and_groups().all(|part| part.target == base.target), &|config| {
            config.target.clone_from(target);
            config.groups.iter_mut().for_each(|group| group.config.target.clone_from(target));
        });
    }
    change(launches, &|config| config.kernel = Some(Matmul::Naive));
    change(base.wait.is_some(), &|config| {
        config.wait =
            Some(if base.wait == Some(Wait::Event) { Wait::Blocking } else { Wait::Event })
    });
    for axis in Axis::of_series() {
        let control = axis.declaration().control;
        change(control.and(base.get(axis)).is_some(), &|config| config.set(axis, control));
    }
    all
}

/// Those for the user's own program or kernel, in the order of what they can prove.
pub fn shim_controls(base: &Config, lockable: bool) -> Vec<Config> {
    // An application has threads of its own, and a scenario may have the worker's lock.
    let locks = base.counts_copies() || base.threads > 1 && !lockable;
    let all = [ShimControl::Padding, ShimControl::Finish].into_iter();
    let all = all.chain(locks.then_some(ShimControl::Lock));
    all.map(|control| Config { control: Some(control), ..base.clone() }).collect()
}

/// The flags by which `control` differs from `base`, besides target and load. The lock has no value.
pub fn changed_axes(base: &Config, control: &Config) -> Vec<(&'static str, String)> {
    let changed =
        Axis::of_series().filter(|&axis| axis != Axis::Mem && control.get(axis) != base.get(axis));
    changed.filter_map(|axis| Some((axis.flag(), axis.flag_value(control.get(axis)?)))).collect()
}
