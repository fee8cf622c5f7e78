//! The targets on which a diagnosis tries the user's own program or kernel.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::setup::is_same;
use crate::model::{DeviceKind, Driver, RunInfo, Target};
use crate::supervisor;

/// The label of the target that is only for checking kernels.
pub const CHECKER_LABEL: &str = "oclgrind-check";
const CHECKER_LIBRARY: &str = "liboclgrind-rt-icd.so";

/// `own`, then a device of each other driver. An application picks its own device, so each of those
/// drivers runs alone.
pub fn targets_for_application(run: &RunInfo, own: &Target) -> Result<Vec<Target>> {
    let timeout = run.plan.settings.timeout.max(run.plan.settings.build_timeout / 10);
    let mut targets = vec![own.clone()];
    if !supervisor::can_hide_drivers(timeout)? {
        return Ok(targets);
    }
    let named = run.targets.iter().filter_map(|target| target.isolated.clone());
    for driver in named.chain(supervisor::installed_drivers()) {
        let found = supervisor::survey(&[driver], timeout)?.targets;
        let is_known = found.iter().any(|it| targets.iter().any(|known| is_same(known, it)));
        let usual = found.into_iter().min_by_key(|it| it.device.kind != DeviceKind::Gpu);
        if let Some(mut target) = usual.filter(|_| !is_known) {
            while targets.iter().any(|known| known.label == target.label) {
                target.label += "-other";
            }
            targets.push(target);
        }
    }
    anyhow::ensure!(!supervisor::is_interrupted(), "interrupted");
    Ok(targets)
}

/// Oclgrind by itself: that of one of `targets`, or else the one that is installed.
pub fn checker(run: &RunInfo, targets: &[Target]) -> Result<Option<Target>> {
    let known = targets.iter().filter_map(|target| target.platform.library.as_ref());
    let known = known.map(|library| PathBuf::from(&library.path));
    let known = known.filter(|path| path.ends_with(CHECKER_LIBRARY));
    let programs = std::env::var_os("PATH").unwrap_or_default();
    let prefixes = std::env::split_paths(&programs)
        .filter(|folder| folder.is_absolute() && folder.join("oclgrind").is_file())
        .filter_map(|folder| folder.canonicalize().ok()?.parent().map(Path::to_path_buf));
    let installed = prefixes.flat_map(|prefix| {
        ["lib/oclgrind", "lib", "lib64"].map(|folder| prefix.join(folder).join(CHECKER_LIBRARY))
    });
    let Some(library) = known.chain(installed).find(|path| path.is_file()) else { return Ok(None) };
    let driver = Driver { label: CHECKER_LABEL.into(), icd: library.to_string_lossy().into() };
    let found = supervisor::survey(&[driver], run.plan.settings.build_timeout)?.targets;
    anyhow::ensure!(!supervisor::is_interrupted(), "interrupted");
    // A loader that hides no driver lists others too.
    Ok(<[Target; 1]>::try_from(found)
        .ok()
        .map(|[only]| only)
        .filter(|it| it.platform.name == "Oclgrind"))
}
