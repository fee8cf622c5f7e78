//! The faults that some versions of drivers really have are found, and drivers without them pass.
#![cfg(target_os = "linux")]

use crate::common::{Bench, CLOVER, Driver, OCLGRIND, POCL, RUSTICL, Row, column, lacks};

/// A race gets this long to show. Its trial ends as soon as it does.
const UNTIL_IT_FAILS: &str = "--duration 60s";

/// The one trial of a sweep, which must fail.
#[track_caller]
fn failure(driver: Driver, arguments: &str) -> Row {
    let bench = Bench::on(driver);
    bench.sweep(&format!("{arguments} {UNTIL_IT_FAILS}")).exits(1);
    let [row] = bench.results().try_into().unwrap();
    row
}

#[track_caller]
fn passes(driver: Driver, arguments: &str) {
    if lacks(driver) {
        return;
    }
    let bench = Bench::on(driver);
    bench.sweep(&format!("{arguments} --cycles 5")).exits(0);
    let rows = bench.results();
    assert!(column(&rows, "status").iter().all(|&status| status == "pass"), "{rows:?}");
}

#[test]
fn oclgrind_crashes_in_the_cycle_with_two_threads_only() {
    let cycle = "--mem 16KiB --queue private --threads";
    if !lacks(OCLGRIND.only(&["21.10"])) {
        assert_eq!(failure(OCLGRIND, &format!("{cycle} 2"))["status"], "crash");
    }
    passes(OCLGRIND, &format!("{cycle} 1 --matrix 16"));
    passes(POCL, &format!("{cycle} 2"));
    passes(RUSTICL, &format!("{cycle} 2"));
}

#[test]
fn clover_crashes_in_the_cycle_with_one_thread() {
    if lacks(CLOVER.only(&["22.3"])) {
        return;
    }
    assert_eq!(failure(CLOVER, "--mem 16KiB --queue private --threads 1")["status"], "crash");
}

#[test]
fn oclgrind_crashes_when_short_lived_threads_release_queues() {
    if !lacks(OCLGRIND.only(&["21.10"])) {
        let row = failure(OCLGRIND, "--scenario queue-churn:in-flight --threads 4");
        assert_eq!(row["status"], "crash");
    }
    passes(POCL, "--scenario queue-churn --threads 4");
    passes(RUSTICL, "--scenario queue-churn --threads 4");
}

#[test]
fn pocl_fails_a_second_thread_at_a_cold_start() {
    passes(POCL, "--scenario cold-start --threads 1");
    passes(RUSTICL, "--scenario cold-start --threads 2");
    if lacks(POCL.only(&["3.1", "6.0"])) {
        return;
    }
    let row = failure(POCL, "--scenario cold-start --threads 2");
    // The late thread finds no device, or one that is only half made.
    let seen = ["status", "failed_call", "error_code"].map(|name| row[name].as_str());
    assert!(
        matches!(seen, ["error", "clGetDeviceIDs", "-1"] | ["crash", "clGetDeviceInfo", _]),
        "{row:?}"
    );
    // The loader warms the drivers up when it has several to sort.
    let among_others = Bench::on(POCL).env("OCL_ICD_VENDORS", "/etc/OpenCL/vendors");
    among_others
        .sweep(&format!("--device pocl --scenario cold-start --threads 2 {UNTIL_IT_FAILS}"))
        .exits(1);
}

#[test]
fn pocl_aborts_when_a_callback_releases_its_user_event() {
    let arguments = "--scenario events:release-in-callback --threads 1";
    if !lacks(POCL.only(&["3.1", "6.0"])) {
        let row = failure(POCL, arguments);
        assert_eq!([&row["status"], &row["failed_call"]], ["crash", "clSetUserEventStatus"]);
    }
    passes(RUSTICL, arguments);
}

#[test]
fn pocl_aborts_when_two_threads_fail_two_gates() {
    let gates = "--scenario events:fail-two-gates --threads";
    if !lacks(POCL.only(&["3.1"])) {
        // On a busy machine two threads seldom run at the same instant.
        let bench = Bench::on(POCL);
        bench.sweep(&format!("{gates} 2,4,8,16 --fail-fast --duration 30s")).exits(1);
        assert_eq!(column(&bench.results(), "status").last(), Some(&"crash"));
    }
    passes(POCL, &format!("{gates} 1"));
    passes(RUSTICL, &format!("{gates} 2"));
}

#[test]
fn rusticl_returns_early_from_a_finish_after_a_flush() {
    if !lacks(RUSTICL.only(&["22.3"])) {
        let row = failure(RUSTICL, "--scenario flush-finish:private --mem 16KiB --threads 1");
        assert_eq!([&row["status"], &row["failed_call"]], ["wrong", "clFinish"]);
    }
    passes(POCL, "--scenario flush-finish --mem 16KiB --threads 1,4");
}

#[test]
fn oclgrind_never_runs_a_callback_set_after_completion() {
    if lacks(OCLGRIND.only(&["21.10"])) {
        return;
    }
    let row = failure(OCLGRIND, "--scenario events:callbacks --threads 1 --timeout 3s");
    assert_eq!([&row["status"], &row["reason"]], ["wrong", "the callback `late` never ran"]);
}

#[test]
fn pocl_has_the_faults_of_barriers_mappings_sub_devices_and_memory_pressure() {
    for (arguments, statuses) in [
        ("out-of-order:two-barriers --threads 1", &["wrong"][..]),
        ("shared-maps --threads 4", &["crash", "wrong", "error"]),
        ("sub-devices", &["crash"]),
        ("memory-pressure", &["crash"]),
    ] {
        if !lacks(POCL.only(&["3.1", "6.0"])) {
            let row = failure(POCL, &format!("--scenario {arguments}"));
            assert!(statuses.contains(&row["status"].as_str()), "{row:?}");
        }
    }
    passes(RUSTICL, "--scenario shared-maps --threads 4");
}

#[test]
fn rusticl_has_the_faults_of_a_deep_chain_and_of_a_finish_that_locks() {
    let finish = "--scenario flush-finish:while-enqueuing --threads 1";
    if !lacks(RUSTICL.only(&["22.3"])) {
        assert_eq!(failure(RUSTICL, "--scenario events:deep-chain")["status"], "crash");
        assert_eq!(failure(RUSTICL, &format!("{finish} --timeout 3s"))["status"], "hang");
    }
    passes(POCL, finish);
}

/// rusticl 22.3 allows this kernel smaller work-groups than its device.
#[test]
fn a_built_in_kernels_groups_shrink_to_its_own_limit() {
    passes(RUSTICL, "--scenario launch-shapes --threads 1");
}

#[test]
fn only_overcommit_takes_memory_pressure_to_a_gpu() {
    let bench = Bench::on(POCL).layer("device-type gpu");
    bench.sweep("--scenario memory-pressure").exits(3).says("CPU devices only");
}

#[test]
fn vulkan_and_opencl_coexist_on_mesa() {
    passes(RUSTICL, "--scenario coexist:vulkan");
}

#[test]
fn a_scenario_that_cannot_run_says_why() {
    for (bench, scenario, reason) in [
        (Bench::on(POCL), "gl-sharing:128-at-once", "lacks cl_khr_gl_sharing"),
        (
            Bench::on(POCL).layer("gl-sharing").env("__EGL_VENDOR_LIBRARY_FILENAMES", "none"),
            "gl-sharing:128-at-once",
            "EGL",
        ),
        (Bench::on(POCL).layer("no-images"), "mem-churn:images", "no images"),
        (Bench::on(POCL), "coexist:cuda", "cuda"),
        (Bench::on(POCL).env("VK_ICD_FILENAMES", "none"), "coexist:vulkan", "vulkan does not work"),
    ] {
        bench.sweep(&format!("--scenario {scenario} --threads 1")).exits(3);
        let [row] = bench.results().try_into().unwrap();
        assert_eq!(row["status"], "skipped");
        assert!(row["reason"].to_lowercase().contains(&reason.to_lowercase()), "{row:?}");
    }
}

#[test]
fn after_a_failed_event_only_a_crash_counts() {
    for (rule, status) in [
        ("error call=clEnqueueReadBuffer code=-14", "pass"),
        ("leak call=clFlush fds=1", "pass"),
        ("error call=clCreateContext nth=2 code=-5", "skipped"),
        ("hang call=clReleaseCommandQueue", "skipped"),
        ("segv call=clFlush", "crash"),
    ] {
        let bench = Bench::on(POCL).layer(rule);
        bench.sweep("--scenario events:behind-failed --threads 1 --timeout 4s --duration 400ms");
        bench.assert_fired(rule.split(' ').next().unwrap());
        assert_eq!(column(&bench.results(), "status"), [status], "{rule}");
    }
}

#[test]
fn building_leaves_nothing_in_the_users_cache() {
    let bench = Bench::on(POCL);
    let cache = bench.path("cache");
    let bench = bench.env("XDG_CACHE_HOME", &cache);
    let programs =
        || bench.program("find").arg(&cache).args(["-name", "program.bc"]).output().unwrap().stdout;
    bench.clstress("--scenario build:distinct --threads 2 --cycles 1 --out new").exits(0);
    assert_eq!(String::from_utf8(programs()).unwrap(), "");
    bench.clstress("--scenario many-objects:128 --threads 1 --cycles 1 --out fixed").exits(0);
    assert!(!programs().is_empty(), "the driver does not cache here at all");
}

/// Each queue of this driver is megabytes of short-lived allocations on a new thread.
#[test]
fn a_heap_that_settles_and_a_loader_that_loses_memory_are_no_leaks() {
    if !lacks(RUSTICL) {
        let churn = "--scenario queue-churn:tls-destructor,context-churn --threads 8";
        Bench::on(RUSTICL).sweep(churn).exits(0);
    }
    Bench::on(POCL).sweep("--scenario reload").exits(0);
}
