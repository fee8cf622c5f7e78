//! Whether a choice of drivers really takes effect.

use std::time::Duration;

use anyhow::{Result, bail};

use super::survey;
use crate::model::{BadInput, Driver, Target};

/// Whether `libOpenCL` hides drivers when it is asked to. Some are a vendor's driver, and no loader.
pub fn can_hide_drivers(timeout: Duration) -> Result<bool> {
    let nothing = Driver { label: String::new(), icd: "/dev/null".into() };
    let found = survey(&[nothing], timeout)?;
    Ok(found.targets.is_empty() && found.empty_platforms.is_empty())
}

/// Refuses two `--driver` flags that name different files and load one library.
pub fn ensure_distinct_drivers(targets: &[Target]) -> Result<()> {
    let chosen: Vec<_> = targets.iter().filter_map(|t| Some((t.isolated.as_ref()?, t))).collect();
    for (index, &(a, first)) in chosen.iter().enumerate() {
        let Some(library) = &first.platform.library else { continue };
        for &(b, second) in &chosen[index + 1..] {
            let twice = second.platform.library.as_ref() == Some(library)
                && (&first.device.name, first.device.twin)
                    == (&second.device.name, second.device.twin);
            if twice && real_path(a) != real_path(b) {
                bail!(BadInput(format!(
                    "the drivers {} and {} both load {}\n\
                     Put each library's full path in its .icd file. \
                     To compare a driver with itself, name one file twice.",
                    a.label, b.label, library.path
                )));
            }
        }
    }
    Ok(())
}

fn real_path(driver: &Driver) -> std::path::PathBuf {
    std::fs::canonicalize(&driver.icd).unwrap_or_else(|_| driver.icd.clone().into())
}
