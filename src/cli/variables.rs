//! `--env`.

use crate::supervisor;

#[derive(Clone, clap::Args)]
pub struct VariableArgs {
    /// Set a variable for the processes that load a driver, and record it. Repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
}

fn variable(text: &str) -> Result<(String, String), String> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let (name, value) = text.split_once('=').filter(|(name, _)| is_name(name)).ok_or(
        "expected NAME=VALUE, with a name of letters, digits and _; for example --env POCL_DEBUG=err",
    )?;
    Ok((name.into(), value.into()))
}

impl VariableArgs {
    /// They hold for every worker from now on.
    pub fn apply(&self) {
        supervisor::variables::set(&self.env);
    }
}
