//! Embeds `scenarios/`, so that a new built-in scenario is one new file, and builds the shim and
//! the library of delays.

#[path = "src/model/opencl.rs"]
#[allow(unused_imports, reason = "only its list of exports is read here")]
mod opencl;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const SHIM_SOURCES: [&str; 8] = [
    "src/shim",
    "src/board/application.rs",
    "src/board/cells.rs",
    "src/board/controls.rs",
    "src/board/counter.rs",
    "src/board/stream.rs",
    "src/model/opencl.rs",
    "src/model/rows.rs",
];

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

fn list_scenarios(out: &Path) -> io::Result<()> {
    println!("cargo::rerun-if-changed=scenarios");
    let mut found = Vec::new();
    collect(Path::new("scenarios"), "", &mut found)?;
    found.sort();
    let entry = |(name, path): &(String, PathBuf)| {
        format!(
            "({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),\n"
        )
    };
    fs::write(
        out.join("built_in.rs"),
        format!("&[\n{}]", found.iter().map(entry).collect::<String>()),
    )
}

/// Gives each function the symbol version that it has in every loader, and exports nothing else.
fn version_script() -> String {
    let mut versions = BTreeMap::<_, String>::new();
    for (name, since) in opencl::EXPORTS {
        versions.entry(since).or_default().push_str(&format!("{name}; "));
    }
    let node = |((major, minor), names): (&(u32, u32), String)| {
        let hidden = if (*major, *minor) == (1, 0) { "local: *; " } else { "" };
        format!("OPENCL_{major}.{minor} {{ global: {names}{hidden}}};\n")
    };
    versions.into_iter().map(node).collect()
}

fn run(command: &mut Command) -> io::Result<()> {
    match command.status()?.success() {
        true => Ok(()),
        false => Err(io::Error::other(format!("{command:?} failed"))),
    }
}

/// A library that clstress puts into other processes. Its crate is `src/NAME`.
struct Embedded<'a> {
    name: &'a str,
    soname: &'a str,
    sources: &'a [&'a str],
    version_script: String,
    /// One of its exports, by which the linker takes the code out of the archive.
    export: &'a str,
}

/// Writes `NAME.so`, which is empty for a system that it does not support.
fn build(out: &Path, embedded: Embedded) -> io::Result<()> {
    let Embedded { name, soname, sources, version_script, export } = embedded;
    sources.iter().for_each(|path| println!("cargo::rerun-if-changed={path}"));
    let [archive, script, library] =
        ["a", "map", "so"].map(|end| out.join(format!("{name}.{end}")));
    let target = env::var("TARGET").unwrap_or_default();
    let is_known = ["x86_64-", "aarch64-"].iter().any(|arch| target.starts_with(arch));
    if !is_known || !target.ends_with("-linux-gnu") {
        return fs::write(library, []);
    }
    // As a cdylib it would get rustc's own version script, which names no versions.
    run(Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args([format!("src/{name}/lib.rs"), format!("--crate-name=clstress_{name}")])
        .args([
            "--crate-type=staticlib",
            "--edition=2024",
            "--cfg=exported",
            "--cap-lints=allow",
            "--target",
            &target,
        ])
        .args(["-Copt-level=3", "-Clto", "-Ccodegen-units=1", "-Cpanic=abort"])
        .args(["-Cforce-frame-pointers=yes", "-Cforce-unwind-tables=yes", "-o"])
        .arg(&archive))?;
    fs::write(&script, version_script)?;
    run(Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
        .args(["-shared", &format!("-Wl,-soname,{soname},-z,nodelete,-z,now,-z,noexecstack")])
        .arg(format!("-Wl,--gc-sections,--strip-debug,-Bsymbolic,--undefined,{export}"))
        .args(["-Xlinker", "--version-script", "-Xlinker"])
        .args([&script, &archive])
        .args(["-static-libgcc", "-Wl,--as-needed", "-ldl", "-lpthread", "-o"])
        .arg(&library))?;
    fs::remove_file(archive)
}

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    list_scenarios(&out)?;
    let shim = Embedded {
        name: "shim",
        soname: "libOpenCL.so.1",
        sources: &SHIM_SOURCES,
        version_script: version_script(),
        export: "clGetPlatformIDs",
    };
    let delays = Embedded {
        name: "delays",
        soname: "libclstress-delays.so",
        sources: &["src/delays", "src/model/delays.rs"],
        version_script: "{ global: pthread_*; syscall; local: *; };".into(),
        export: "pthread_mutex_lock",
    };
    [shim, delays].into_iter().try_for_each(|library| build(&out, library))
}
