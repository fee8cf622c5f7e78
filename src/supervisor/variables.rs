//! The variables of `--env`. They are for the processes that load a driver, and never for this one.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::model::{Application, BadInput, Origin, RunInfo};

/// Like the environment that they add to, they hold for a whole command.
static GIVEN: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

fn given() -> MutexGuard<'static, BTreeMap<String, String>> {
    GIVEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Of two with one name, the later counts.
pub fn set(variables: &[(String, String)]) {
    given().extend(variables.iter().cloned());
}

pub fn all() -> BTreeMap<String, String> {
    given().clone()
}

/// As a worker would see it.
pub(super) fn value_of(name: &str) -> Option<OsString> {
    given().get(name).map(Into::into).or_else(|| std::env::var_os(name))
}

/// For the record of a run that starts now, if it has any variables.
pub fn origin() -> Option<Origin> {
    let folder = std::env::current_dir().ok().filter(|_| !given().is_empty())?;
    let stamp = Application::stamp_of(&folder.metadata().ok()?);
    Some(Origin { folder: folder.to_str()?.into(), stamp })
}

/// Takes on the variables that a run began with, unless this command names them itself.
///
/// A variable can make a worker load any code, and a run folder may be anyone's.
pub fn adopt(info: &RunInfo) -> Result<(), BadInput> {
    let mut given = given();
    let missing = Vec::from_iter(info.env.iter().filter(|(name, _)| !given.contains_key(*name)));
    let is_own = |Origin { folder, stamp }: &Origin| Application::is_stamp_of(folder, stamp);
    if !missing.is_empty() && !info.env_origin.as_ref().is_some_and(is_own) {
        let names = Vec::from_iter(missing.iter().map(|(name, _)| name.as_str())).join(", ");
        return Err(BadInput(format!(
            "this run was begun on another machine, or in a folder that is gone, so its workers' \
             variables are not set: {names}. If you trust `env` in run.json, give each with --env"
        )));
    }
    given.extend(missing.into_iter().map(|(name, value)| (name.clone(), value.clone())));
    Ok(())
}
