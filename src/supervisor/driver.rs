//! Which drivers a worker sees.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::variables;
use crate::model::{BadInput, Driver, Target, may_be_secret};

const VENDORS: &str = "OCL_ICD_VENDORS";
const FILENAMES: &str = "OCL_ICD_FILENAMES";
const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";

/// The beginnings of the variables that loaders and drivers read.
#[rustfmt::skip]
const PREFIXES: &[&str] = &[
    "OCL_", "OPENCL_", "CL_", "LD_PRELOAD", "LD_LIBRARY_PATH",
    "POCL_", "OCLGRIND_", "CLVK_",
    // The allocator and the sanitizers.
    "MALLOC_", "GLIBC_TUNABLES", "TSAN_", "ASAN_",
    // Mesa.
    "RUSTICL_", "CLOVER_", "LP_", "MESA_", "GALLIUM_",
    // NVIDIA.
    "CUDA_VISIBLE_", "CUDA_CACHE_", "CUDA_DEVICE_", "CUDA_LAUNCH_",
    // AMD: ROCclr's `utils/flags.hpp`, and the HSA runtime below it.
    "AMD_", "GPU_", "ROC_", "PAL_", "DEBUG_CLR_", "DEBUG_GPU_", "HSA_", "ROCR_", "HIP_VISIBLE_",
    "CQ_THREAD_STACK_SIZE", "REMOTE_ALLOC", "DISABLE_DEFERRED_ALLOC",
    // Intel: compute-runtime's `debug_settings`, and its compiler.
    "NEO_", "NEORead", "IGC_", "ZE_", "ZEX_", "ONEAPI_PVC_", "OverrideDefaultFP64Settings",
];

/// The variables that affect OpenCL, and no others.
pub fn environment() -> BTreeMap<String, String> {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    // With this, Intel's driver reads a thousand more, named like `EnableDirectSubmission`.
    let intel_debugs = std::env::var_os("NEOReadDebugKeys").is_some();
    let is_intel_key = |name: &str, value: &str| {
        let camel_case = name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
        intel_debugs && camel_case && value.parse::<i64>().is_ok()
    };
    let has_prefix = |name: &str| PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    std::env::vars_os()
        .map(|(name, value)| (text(name), text(value)))
        .filter(|(name, value)| has_prefix(name) || is_intel_key(name, value))
        // People mail their runs, and so short a prefix may be another program's too.
        .filter(|(name, _)| !may_be_secret(name))
        .collect()
}

/// Turns the ICD of a `--driver` flag into a form that means the same in any folder.
pub fn resolve_icd(icd: &str) -> Result<String, String> {
    if cfg!(not(target_os = "linux")) {
        return Err("only Linux's loaders can hide the other drivers; use --device instead".into());
    }
    let bare = !icd.contains('/');
    let mut places =
        [PathBuf::from(icd)].into_iter().chain(bare.then(|| Path::new(SYSTEM_VENDORS).join(icd)));
    match places.find(|path| path.exists()).map(std::path::absolute) {
        Some(Ok(path)) => Ok(path.to_string_lossy().into_owned()),
        // The dynamic linker looks for it.
        None if bare && icd.contains(".so") => Ok(icd.into()),
        _ => Err(format!("there is no file or folder {icd}")),
    }
}

impl Driver {
    /// Refuses a recorded driver that would bring code from the run's own folder, which may be anyone's.
    pub fn ensure_outside(&self, dir: &Path) -> Result<(), BadInput> {
        let icd = &self.icd;
        let root = dir.canonicalize().unwrap_or(dir.into());
        let refusal = |path: &Path| {
            // The part beyond the folder may be a link, or hold one of the dynamic linker's variables.
            let is_inside = path.ancestors().any(|start| {
                let turns_back = path.strip_prefix(start).is_ok_and(|rest| rest.starts_with(".."));
                !turns_back && start.canonicalize().is_ok_and(|start| start.starts_with(&root))
            });
            let why = match () {
                () if is_inside => "lies inside the run's folder",
                // `resolve_icd` records none, and a loader may start one from anywhere.
                () if path.is_relative()
                    && (path.iter().count() > 1 || dir.join(path).exists()) =>
                {
                    "is a relative path, which may lead into the run's folder"
                }
                () => return None,
            };
            Some(BadInput(format!(
                "run.json names the driver {}, which {why}; it is not loaded. \
             If you trust it, start a new run with --driver",
                path.display()
            )))
        };
        // Khronos's loader reads a list.
        let check = |text: &str| {
            let mut paths = std::env::split_paths(text).chain([text.into()]);
            paths.find_map(|path| refusal(&path)).map_or(Ok(()), Err)
        };
        check(icd)?;
        for file in icd_files(icd).into_iter().chain([icd.into()]) {
            let file = &file.to_string_lossy();
            check(file)?;
            // The user's own .icd file may name its library in any way, but not one of the folder's.
            let library = library_of(file);
            if Path::new(&library).is_absolute() || Path::new(&library).exists() {
                check(&std::path::absolute(&library).unwrap_or_default().to_string_lossy())?;
            }
        }
        Ok(())
    }
}

/// Hides all drivers but this one.
///
/// ocl-icd takes any form in `OCL_ICD_VENDORS`. Khronos's loader takes only a folder there, and
/// finds nothing in a file, but adds the libraries in `OCL_ICD_FILENAMES`.
pub(super) fn isolate(command: &mut Command, Driver { icd, .. }: &Driver) {
    if Path::new(icd).is_dir() {
        command.env(VENDORS, format!("{}/", icd.trim_end_matches('/'))).env_remove(FILENAMES);
    } else {
        command.env(VENDORS, icd).env(FILENAMES, library_of(icd));
    }
}

/// These drivers and no others, for as long as the folder is kept.
pub fn together<'a>(drivers: impl Iterator<Item = &'a Driver>) -> io::Result<(Driver, TempDir)> {
    let folder = TempDir::new()?;
    for (index, driver) in drivers.enumerate() {
        std::fs::write(folder.path().join(format!("{index}.icd")), library_of(&driver.icd) + "\n")?;
    }
    Ok((Driver { label: String::new(), icd: folder.path().to_string_lossy().into() }, folder))
}

fn library_of(icd: &str) -> String {
    if !icd.ends_with(".icd") {
        return icd.into();
    }
    let mut text = String::new();
    // An unreadable file gives no library, and the listing then says that it found no device.
    let _ = std::fs::File::open(icd).and_then(|file| file.take(4096).read_to_string(&mut text));
    text.lines().next().unwrap_or_default().trim().into()
}

/// The drivers that the loader would load, each by itself.
pub fn installed() -> Vec<Driver> {
    let mut icds = icd_files(variables::value_of(VENDORS).unwrap_or(SYSTEM_VENDORS.into()));
    icds.extend(variables::value_of(FILENAMES).iter().flat_map(std::env::split_paths));
    icds.into_iter().filter_map(driver_at).collect()
}

/// The libraries in a worker that has `only` this driver, or else the system's.
#[cfg(target_os = "linux")]
pub(super) fn libraries_loaded(only: Option<&Driver>) -> Vec<String> {
    let vendors = || Some(variables::value_of(VENDORS)?.to_string_lossy().into_owned());
    match only.map(|driver| driver.icd.clone()).or_else(vendors) {
        Some(icd) if !Path::new(&icd).is_dir() => vec![library_of(&icd)],
        Some(folder) => {
            icd_files(folder).iter().map(|it| library_of(&it.to_string_lossy())).collect()
        }
        None => installed().iter().map(|driver| library_of(&driver.icd)).collect(),
    }
}

/// Those in a worker for this target, with the likeliest to be its own first.
pub fn drivers_loaded_for(target: &Target) -> Vec<Driver> {
    let mut drivers = match &target.isolated {
        Some(only) => icd_files(&only.icd).into_iter().filter_map(driver_at).collect(),
        None => installed(),
    };
    let mapped = target.platform.library.as_ref().map(|library| Path::new(&library.path));
    let name = mapped.and_then(Path::file_prefix);
    drivers.sort_by_cached_key(|driver| Path::new(&library_of(&driver.icd)).file_prefix() != name);
    drivers
}

fn icd_files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut icds: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    icds.retain(|path| path.extension().is_some_and(|extension| extension == "icd"));
    icds.sort();
    icds
}

fn driver_at(path: PathBuf) -> Option<Driver> {
    let label = path.file_prefix()?.to_string_lossy().into_owned();
    Some(Driver { label, icd: resolve_icd(path.to_str()?).ok()? })
}
