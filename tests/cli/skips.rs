//! `scripts/test` on systems that offer less than Debian 12, and the skips that follow.
#![cfg(target_os = "linux")]

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, fs};

use crate::common::{Bench, Finished, POCL, lacks, lacks_program};

const NO_SKIPS: &str = "CLSTRESS_TEST_NO_SKIPS";
/// Set where this program stands in for cargo.
const AS_CARGO: &str = "CLSTRESS_TEST_AS_CARGO";

/// The whole suite of the imitated cargo.
fn a_test_with_needs() {
    assert!(lacks(POCL.only(&["0.1", "0.2"])) && lacks_program("no-such-program"));
    assert!(!lacks(POCL) && !lacks_program("bash"));
}

/// A system with nothing on its path but a shell's tools, cargo and these imitations.
fn system(imitations: &[(&str, &str)]) -> Bench {
    let tools = ["bash", "env", "getconf", "dirname", "mktemp", "rm", "sort", "sed"];
    let bench = Bench::on(POCL).only_programs(&tools);
    let bin = bench.path("bin");
    let cargo = format!("\"${AS_CARGO}\" skips::");
    for (name, text) in imitations.iter().chain([&("cargo", &*cargo)]) {
        fs::write(bin.join(name), format!("#!/bin/sh\n{text}\n")).unwrap();
        fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    bench.env(AS_CARGO, env::current_exe().unwrap())
}

fn scripts_test(bench: &Bench, no_skips: bool) -> Finished {
    let mut script = bench.program(Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/test"));
    match no_skips {
        true => script.env(NO_SKIPS, "1"),
        false => script.env_remove(NO_SKIPS),
    };
    script.output().unwrap().into()
}

#[test]
fn what_a_system_lacks_is_named_and_fails_only_ci() {
    if env::var_os(AS_CARGO).is_some() {
        return a_test_with_needs();
    }
    let without_oclgrind = system(&[
        ("dpkg-query", "exit 1"),
        ("sudo", r#"exec "$@""#),
        ("apt-cache", r#"[ "$2" = oclgrind ] || echo "$2 | 1.0""#),
        ("apt-get", r#"case "$*" in *oclgrind*) exit 100;; esac; echo "apt-get $*" >&2"#),
    ]);
    let debian = scripts_test(&without_oclgrind, false).exits(0);
    debian
        .says("This system offers no oclgrind.")
        .says("--no-install-recommends mesa-opencl-icd gdb");

    let without_apt = system(&[]);
    let other = scripts_test(&without_apt, false).exits(0);
    let other = other.says("not Debian or Ubuntu").says("pocl-opencl-icd");
    let last_lines: Vec<_> = other.stdout.lines().rev().take(3).collect();
    assert_eq!(last_lines[2], "Skipped, in whole or in part:");
    for why in ["needs PoCL 0.1 or 0.2, and this is ", "needs the program no-such-program"] {
        let line = format!("  skips::what_a_system_lacks_is_named_and_fails_only_ci: {why}");
        assert!(last_lines.iter().any(|last| last.starts_with(&line)), "{last_lines:?}");
    }

    scripts_test(&without_apt, true).exits(101).says("CLSTRESS_TEST_NO_SKIPS is set");
}
