//! One thread loads the OpenCL library, lists the devices and unloads it, again and again.

use super::parts::{plain_thread, workload};
use super::{Counts, Native};
use crate::cl::{self, Result};
use crate::model::Call;
use crate::model::{Basis, Footprint, Target};
use crate::program::c::{Helper, Test};

pub const VARIANTS: &[Native] = &[Native {
    name: "reload",
    about: "loads the OpenCL library, lists the devices and unloads it",
    meaning: "Load the OpenCL library once and never unload it, in plug-ins too.",
    stages: &["reload"],
    start: |assignment| {
        workload(assignment.target.clone(), |target, _| {
            let mut reloads = Reloads::new(target);
            plain_thread(move |times| times.time(0, || reloads.round()))
        })
    },
    in_c: Some(|_, _| Test {
        loops: true,
        ..Test::of(&include_str!("reload.c"), &[Helper::Loader])
    }),
    ..RELOADING
}];

pub(super) const RELOADING: Native = Native {
    basis: Basis::Robustness,
    // Loaders lose a little at every load, which is not the driver's doing.
    counts: Counts::AllButLeaks,
    axes: &[],
    footprint: |_| Footprint::default(),
    ..Native::USUAL
};

const FILENAMES: &str = "OCL_ICD_FILENAMES";

/// Only the target's own platform is compared: another driver's trouble is not this target's.
pub(super) struct Reloads<'a> {
    target: &'a Target,
    first: Option<Vec<String>>,
    filenames: Option<std::ffi::OsString>,
}

impl<'a> Reloads<'a> {
    pub fn new(target: &'a Target) -> Self {
        Self { target, first: None, filenames: std::env::var_os(FILENAMES) }
    }

    pub fn round(&mut self) -> Result<()> {
        let platform = &self.target.platform.name;
        match (&self.first, cl::devices_after_loading(&self.target.platform)?) {
            // Nothing was reloaded yet. Another API's libraries can keep a driver's from loading.
            (None, None) => Err(cl::skip(format!(
                "the loader cannot load {platform} beside this process's other libraries"
            ))),
            (None, Some(devices)) if !devices.contains(&self.target.device.name) => {
                let message = format!("the driver no longer lists {}", self.target.device.name);
                Err(cl::wrong_after(Call::clGetDeviceIDs, message))
            }
            (None, devices) => {
                self.first = devices;
                Ok(())
            }
            (Some(_), None) if std::env::var_os(FILENAMES) != self.filenames => {
                Err(cl::wrong_after(
                    Call::clGetPlatformIDs,
                    format!(
                        "{platform} is gone after a reload: the loader, not the driver, damaged {FILENAMES}"
                    ),
                ))
            }
            (Some(_), None) => Err(cl::wrong_after(
                Call::clGetPlatformIDs,
                format!("{platform} is gone after a reload"),
            )),
            (Some(first), Some(devices)) if *first != devices => {
                let message = format!("after a reload the devices are {devices:?}, not {first:?}");
                Err(cl::wrong_after(Call::clGetDeviceIDs, message))
            }
            (Some(_), Some(_)) => Ok(()),
        }
    }
}
