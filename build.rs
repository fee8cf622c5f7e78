//! Embeds `scenarios/`, so that a new built-in scenario is one new file.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// `flush-finish/private.scn` is the scenario `flush-finish:private`.
fn collect(folder: &Path, family: &str, found: &mut Vec<(String, PathBuf)>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = format!("{family}{}", path.file_stem().unwrap_or_default().display());
        if path.is_dir() {
            collect(&path, &format!("{name}:"), found)?;
        } else if path.extension().is_some_and(|extension| extension == "scn") {
            found.push((name, path));
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=scenarios");
    let mut found = Vec::new();
    collect(Path::new("scenarios"), "", &mut found)?;
    found.sort();
    let entry = |(name, path): &(String, PathBuf)| {
        format!(
            "({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),\n"
        )
    };
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(
        out.join("built_in.rs"),
        format!("&[\n{}]", found.iter().map(entry).collect::<String>()),
    )
}
