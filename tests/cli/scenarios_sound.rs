//! The scenarios' own calls and kernels are legal, and their checks can fail.
#![cfg(target_os = "linux")]

use crate::common::{Bench, Driver, OCLGRIND, POCL, RUSTICL, column, lacks};

/// Every variant that runs without a GPU. A unit test keeps the manual's table complete.
fn variants() -> Vec<&'static str> {
    let rows =
        include_str!("../../docs/scenarios.md").lines().filter(|row| row.matches('|').count() == 5);
    let names = rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    let names: Vec<_> = names.filter(|&name| name != "coexist:cuda").collect();
    assert!(names.len() > 20);
    names
}

/// A driver that has none of the faults that `variant` looks for. `None` if Debian 12 has none.
fn sound_driver(variant: &str) -> Option<Driver> {
    let driver = match variant {
        "sub-devices" | "queue-outlives-device" => return None,
        "out-of-order:two-barriers" => return (!lacks(OCLGRIND)).then_some(OCLGRIND),
        "memory-pressure" | "launch-shapes" | "sub-churn" => RUSTICL,
        "cold-start" | "events:release-in-callback" | "events:fail-two-gates" | "shared-maps" => {
            RUSTICL
        }
        _ => POCL,
    };
    (!lacks(driver)).then_some(driver)
}

/// Runs one short trial, and gives its status.
fn status(bench: &Bench, variant: &str, more: &str) -> String {
    let axes = match variant {
        "cycle" => "--mem 16KiB --matrix 16 --queue private",
        _ if variant.starts_with("flush-finish") && !variant.ends_with("enqueuing") => {
            "--mem 16KiB"
        }
        _ => "",
    };
    // Each cycle of these is a process with a cold compiler.
    let cycles = if variant.starts_with("build") { 1 } else { 3 };
    let finished = bench.sweep(&format!("--scenario {variant} --cycles {cycles} {axes} {more}"));
    assert_ne!(finished.code, Some(2), "{}", finished.stderr);
    column(&bench.results(), "status").concat()
}

#[test]
fn every_variant_passes_times_its_stages_and_balances_its_references() {
    for variant in variants() {
        let Some(driver) = sound_driver(variant) else { continue };
        let bench = Bench::on(driver).layer("count; gl-sharing");
        // Oclgrind has races of its own.
        let threads = if driver.name == OCLGRIND.name { "--threads 1" } else { "--threads 3" };
        assert_eq!(status(&bench, variant, threads), "pass", "{variant}");
        let log = bench.layer_log();
        let counts: Vec<_> =
            log.lines().filter(|line| !line.starts_with("fired gl-sharing")).collect();
        // One process lists the devices, and at least one runs the trial.
        assert!(
            counts.len() >= 2 && counts.iter().all(|&line| line == "balance ok"),
            "{variant}: {log}"
        );
        let stages = bench.csv("run/latency.csv");
        let row = include_str!("../../docs/scenarios.md")
            .lines()
            .find(|row| row.starts_with(&format!("| `{variant}` |")));
        assert_eq!(
            stages.len(),
            row.unwrap().rsplit('|').nth(1).unwrap().split(',').count() + 1,
            "{variant}"
        );
    }
}

#[test]
fn oclgrind_finds_nothing_wrong_in_any_variant() {
    if lacks(OCLGRIND) {
        return;
    }
    // It has the faults that the first two look for, takes minutes for the third, and is no CPU with
    // sub-devices and a Vulkan twin.
    let impossible = [
        "events:callbacks",
        "events:release-in-callback",
        "events:deep-chain",
        "memory-pressure",
        "sub-devices",
        "queue-outlives-device",
        "coexist:vulkan",
    ];
    for variant in variants().into_iter().filter(|variant| !impossible.contains(variant)) {
        let bench = Bench::checking_oclgrind().layer("gl-sharing");
        assert_eq!(status(&bench, variant, "--threads 1"), "pass", "{variant}");
        if variant != "reload" {
            assert_eq!(bench.read("oclgrind.log"), "", "{variant}");
        }
    }
}

#[test]
fn oclgrind_would_find_a_missing_barrier() {
    if lacks(OCLGRIND) {
        return;
    }
    let bench = Bench::checking_oclgrind().env("OCLGRIND_BUILD_OPTIONS", "-Dbarrier=(void)");
    status(&bench, "sub-buffers", "--threads 1");
    assert!(bench.read("oclgrind.log").contains("data race"));
}

#[test]
fn every_variant_that_moves_data_notices_a_stale_read() {
    let without_data = [
        "cold-start",
        "queue-churn:tls",
        "queue-churn:pool",
        "context-churn",
        "events:release",
        "events:fail",
        "events:behind",
        "reload",
        "coexist",
        "gl-sharing",
        "shared-maps",
    ];
    for variant in variants() {
        let fails_on_pocl = ["sub-devices", "out-of-order:two-barriers", "memory-pressure"];
        if !fails_on_pocl.contains(&variant)
            && !without_data.iter().any(|prefix| variant.starts_with(prefix))
        {
            let call = if matches!(variant, "mem-churn:images") { "Image" } else { "Buffer" };
            let from = if variant.starts_with("build") { 1 } else { 3 };
            let Some(driver) = sound_driver(variant) else { continue };
            let bench =
                Bench::on(driver).layer(&format!("drop call=clEnqueueRead{call} from={from}"));
            assert_eq!(status(&bench, variant, "--threads 1"), "wrong", "{variant}");
            bench.assert_fired("drop");
        }
    }
}

#[test]
fn gl_sharing_notices_a_kernel_that_never_reached_opengl() {
    let bench = Bench::on(POCL).layer("gl-sharing; drop call=clEnqueueNDRangeKernel from=3");
    assert_eq!(status(&bench, "gl-sharing:128-at-once", "--threads 1"), "wrong");
    bench.assert_fired("drop");
}
