//! A limit of the system's is named, and not held against the driver.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::common::{BINARY, Bench, Finished, POCL, Row, lacks_program, skip};

const SMALL: &str = "--mem 16KiB --queue private --cycles 3";

/// Runs a sweep from a shell, after `prefix`.
fn sweep_after(bench: &Bench, prefix: &str, arguments: &str) -> Finished {
    let line = format!("{prefix} \"$0\" {arguments} --out run");
    bench.program("sh").args(["-c", &line, BINARY]).output().unwrap().into()
}

#[track_caller]
fn only_row(bench: &Bench, status: &str, reason: &str) -> Row {
    let [row] = bench.results().try_into().unwrap();
    assert!(row["status"] == status && row["reason"].contains(reason), "{row:?}");
    row
}

fn recorded_limits(bench: &Bench) -> serde_json::Value {
    serde_json::from_str::<serde_json::Value>(&bench.read("run/run.json")).unwrap()["limits"].take()
}

#[test]
fn the_limit_of_open_files_is_named_however_the_driver_ends() {
    for (end, ended) in [("abort", "crash"), ("exit", "crash"), ("error code=-6", "exhausted")] {
        let rules = format!("leak fds=88 call=clCreateKernel; {end} call=clSetKernelArg");
        let bench = Bench::on(POCL).layer(&rules);
        sweep_after(&bench, "ulimit -n 100;", &format!("{SMALL} --threads 1")).exits(3);
        let row = only_row(&bench, "aborted", "100 open files was reached; raise `ulimit -n`");
        assert!(row["notes"].contains(&format!("ended as {ended}")), "{row:?}");
        assert_eq!(recorded_limits(&bench)["ulimit"]["open_files"], 100);
    }
}

#[test]
fn a_limit_that_was_not_reached_excuses_nothing() {
    let bench = Bench::on(POCL).layer("abort call=clSetKernelArg");
    sweep_after(&bench, "ulimit -n 100; ulimit -v 60000000;", &format!("{SMALL} --threads 1"))
        .exits(1);
    only_row(&bench, "crash", "SIGABRT");
}

#[test]
fn no_limit_excuses_wrong_data() {
    let bench = Bench::on(POCL).layer("leak fds=100 call=clEnqueueReadBuffer nth=2; flip nth=2");
    sweep_after(&bench, "ulimit -n 100;", &format!("{SMALL} --threads 1")).exits(1);
    only_row(&bench, "wrong", "differs");
}

#[test]
fn a_leak_that_reaches_a_limit_is_still_a_leak() {
    let rules = "leak fds=1 call=clFlush; abort call=clFlush nth=388";
    let bench = Bench::on(POCL).layer(rules);
    let arguments = "--scenario flush-finish:private --mem 16KiB --threads 1 --cycles 1000";
    sweep_after(&bench, "ulimit -n 400;", arguments).exits(1);
    let row = only_row(&bench, "leak", "handles grew");
    assert!(row["notes"].contains("until the limit of 400 open files"), "{row:?}");
}

/// 2 GiB for PoCL on two of its own threads, whatever the machine.
const TWO_GIB: &str = "export POCL_MAX_PTHREAD_COUNT=2 POCL_CPU_MAX_CU_COUNT=2; ulimit -v 2097152;";

#[test]
fn the_limit_of_addresses_is_named() {
    let bench = Bench::on(POCL);
    sweep_after(
        &bench,
        TWO_GIB,
        "--threads 24 --mem 32MiB --queue private --cycles 1 --verify off --overcommit",
    )
    .exits(3);
    only_row(&bench, "aborted", "2 GiB of addresses was reached; raise `ulimit -v`");
}

/// As a worker exits, this lowers its limit of addresses, takes nearly all of them, and aborts.
const FILLS_ADDRESSES: &str = r#"
    #include <stdlib.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <sys/resource.h>
    static void fill(void) {
        struct rlimit limit;
        getrlimit(RLIMIT_AS, &limit);
        limit.rlim_cur -= LOWER_BY;
        setrlimit(RLIMIT_AS, &limit);
        while (mmap(0, 100 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {}
        abort();
    }
    __attribute__((constructor)) static void start(int count, char **words) {
        if (count > 1 && !strcmp(words[1], "__worker")) atexit(fill);
    }"#;

#[test]
fn only_a_limit_that_the_worker_inherited_excuses() {
    for (lower_by, exit, status) in [(0, 3, "aborted"), (4096, 1, "crash")] {
        let bench = Bench::on(POCL);
        let library =
            bench.shared_library("fill.so", FILLS_ADDRESSES, &[&format!("-DLOWER_BY={lower_by}")]);
        let bench = bench.env("LD_PRELOAD", library);
        sweep_after(&bench, TWO_GIB, &format!("{SMALL} --threads 1")).exits(exit);
        only_row(&bench, status, "");
    }
}

#[test]
fn the_limit_of_processes_is_named() {
    let bench =
        Bench::on(POCL).env("POCL_MAX_PTHREAD_COUNT", "2").env("POCL_CPU_MAX_CU_COUNT", "2");
    if fs::metadata(bench.path("")).unwrap().uid() != 0 {
        return skip("needs root, to become a user with no other process");
    }
    if lacks_program("setpriv") || lacks_program("prlimit") {
        return;
    }
    fs::set_permissions(bench.path(""), fs::Permissions::from_mode(0o777)).unwrap();
    fs::copy(BINARY, bench.path("clstress")).unwrap();
    let user = 1_000_000 + std::process::id();
    let line = format!(
        "--reuid {user} --regid {user} --clear-groups prlimit --nproc=40 \
         ./clstress {SMALL} --threads 64 --out run"
    );
    let mut command = bench.program("setpriv");
    command
        .args(line.split(' '))
        .env("POCL_CACHE_DIR", bench.path(""))
        .env("RAYON_NUM_THREADS", "2");
    Finished::from(command.output().unwrap()).exits(3);
    only_row(&bench, "aborted", "40 processes and threads was reached; raise `ulimit -u`");
}

#[test]
fn a_kernel_cache_that_cannot_be_used_is_named() {
    let can_mount = Bench::on(POCL).program("unshare").args(["-rm", "true"]).status();
    if !can_mount.is_ok_and(|status| status.success()) {
        return skip("needs a mount namespace, from `unshare -rm`");
    }
    for (option, problem) in [
        ("noexec", "is mounted noexec"),
        ("size=4k", "cannot be written (no storage space)"),
        ("ro", "cannot be written (read-only filesystem"),
    ] {
        let bench = Bench::on(POCL).env("POCL_CACHE_DIR", "cache");
        let bench = bench.env("MOUNT", format!("mount -t tmpfs -o {option} none cache && \"$@\""));
        fs::create_dir(bench.path("cache")).unwrap();
        sweep_after(&bench, "unshare -rm sh -c \"$MOUNT\" -", &format!("{SMALL} --threads 1"))
            .exits(3)
            .says(&format!("the kernel cache cache {problem}"));
        only_row(&bench, "aborted", "set POCL_CACHE_DIR");
        let recorded = &recorded_limits(&bench)["kernel_cache"]["problem"];
        assert!(recorded.as_str().unwrap().starts_with(problem));
    }
}
