//! First contact with devices that can do less. The layer reports each limit, and enforces it.
#![cfg(target_os = "linux")]

use crate::common::{Bench, Finished, POCL, column};

const SMALL: &str = "--mem 128KiB --queue private --cycles 2";

/// Runs a sweep in which no call may exceed the limits. Gives "kernel status reason" for each trial.
#[track_caller]
fn outcomes(rules: &str, flags: &str, exit: i32) -> Vec<String> {
    let bench = Bench::on(POCL).layer(rules);
    bench.sweep(flags).exits(exit);
    bench.assert_fired(rules.split([' ', ';']).next().unwrap());
    assert!(!bench.layer_log().contains("refused"), "{}", bench.layer_log());
    let rows = bench.results();
    rows.iter()
        .map(|row| format!("{} {} {}", row["kernel"], row["status"], row["reason"]).trim().into())
        .collect()
}

#[track_caller]
fn listed(rules: &str) -> Finished {
    Bench::on(POCL).layer(rules).clstress("devices").exits(0).says(&POCL.device_name())
}

fn hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn without_a_compiler_the_cycle_only_transfers() {
    listed("no-compiler").says("pocl has no compiler");
    assert_eq!(
        outcomes("no-compiler", &format!("{SMALL} --threads 2 --kernel auto,tile"), 0),
        ["none pass", "tile skipped the device has no compiler; use --kernel none"]
    );
}

#[test]
fn a_scenario_that_builds_is_skipped_without_a_compiler() {
    let all = outcomes("no-compiler; gl-sharing", "--scenario build,gl-sharing --threads 1", 3);
    assert_eq!(all, ["skipped the device has no compiler"; 6]);
}

#[test]
fn an_unavailable_device_is_listed_and_nothing_runs_on_it() {
    listed("unavailable").says("pocl is not available");
    let all = outcomes("unavailable", "check", 3);
    assert!(
        all.len() > 20 && all.iter().all(|trial| trial.ends_with("device is not available")),
        "{all:?}"
    );
}

#[test]
fn opencl_1_0_gets_its_own_calls_from_one_thread_at_a_time() {
    for rule in ["opencl version=1.0", "opencl version=1.0 device-only"] {
        listed(rule).says("pocl has OpenCL 1.0");
    }
    let rule = "opencl version=1.0";
    assert_eq!(
        outcomes(rule, &format!("{SMALL} --threads 1,2 --host-memory pinned"), 0),
        ["rows pass", "rows skipped OpenCL 1.0 is not thread-safe; use --threads 1"]
    );
    assert_eq!(outcomes(rule, &format!("{SMALL} --threads 2 --global-lock"), 0), ["rows pass"]);
    assert_eq!(outcomes("opencl version=1.1", &format!("{SMALL} --threads 2"), 0), ["rows pass"]);
}

/// A GPU on which `auto` means `block`, with one more limit.
fn gpu(limit: &str) -> String {
    format!("{limit}; local-memory bytes=32768; device-type gpu")
}

#[test]
fn a_gpu_gets_a_kernel_that_fits() {
    let flags = format!("{SMALL} --threads 1 --kernel auto,block");
    assert_eq!(outcomes(&gpu("work-items max=128"), &flags, 0), ["block pass"]);
    for (limit, reason) in [
        ("work-items max=1", "work-groups of 128 in dimension 0, and the device allows 1"),
        ("work-items max=12", "work-groups of 128 in dimension 0, and the device allows 12"),
        ("work-group max=12", "work-groups of 128, and the device allows 12"),
        ("local-memory bytes=16384", "22 KiB of local memory, and the device has 16 KiB"),
    ] {
        listed(&gpu(limit));
        let skipped = format!("block skipped needs {reason}; use --kernel tile");
        assert_eq!(outcomes(&gpu(limit), &flags, 0), ["tile pass", &skipped]);
    }
}

#[test]
fn block_takes_no_more_local_memory_than_it_declares() {
    let flags = format!("{SMALL} --threads 1 --kernel block --matrix 16,32,64");
    assert_eq!(outcomes("local-memory bytes=22528", &flags, 0), ["block pass"; 3]);
}

#[test]
fn a_label_comes_from_the_maker() {
    let platform = hex("OpenCL for the Raspberry Pi VideoCore IV GPU");
    let rules = format!(
        "platform-name hex={platform}; platform-vendor text=doe300; device-vendor text=Broadcom"
    );
    let bench = Bench::on(POCL).layer(&rules);
    bench.sweep(&format!("{SMALL} --threads 1")).exits(0);
    assert_eq!(column(&bench.results(), "target"), ["broadcom"]);
}

#[test]
fn an_amd_chip_is_shown_and_chosen_with_its_board() {
    let rules = format!("device-name text=gfx902; board-name hex={}", hex("AMD Radeon Vega 8"));
    let bench = Bench::on(POCL).layer(&rules);
    bench.clstress("devices").exits(0).says("gfx902 [AMD Radeon Vega 8]");
    bench
        .sweep(&format!("{SMALL} --threads 1 --device vega"))
        .exits(0)
        .says("gfx902 [AMD Radeon Vega 8]");
    assert_eq!(column(&bench.results(), "device"), ["gfx902"]);
}

#[test]
fn a_run_that_recorded_none_of_these_facts_resumes() {
    let bench = Bench::on(POCL).layer("board-name text=Radeon");
    bench.sweep(&format!("{SMALL} --threads 1,2 --kernel block")).exits(0);
    let mut info: serde_json::Value = serde_json::from_str(&bench.read("run/run.json")).unwrap();
    let released: serde_json::Value =
        serde_json::from_str(include_str!("../fixtures/format-1/run.json")).unwrap();
    let device = info["targets"][0]["device"].as_object_mut().unwrap();
    device.retain(|key, _| released["targets"][0]["device"].get(key).is_some());
    std::fs::write(bench.path("run/run.json"), info.to_string()).unwrap();
    std::fs::write(bench.path("run/trials.jsonl"), "").unwrap();
    bench.clstress("resume run").exits(0);
    assert_eq!(column(&bench.results(), "status"), ["pass"; 2]);
}
