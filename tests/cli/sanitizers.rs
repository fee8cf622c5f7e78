//! A driver that is built with a sanitizer: a small stand-in, in front of PoCL.
#![cfg(target_os = "linux")]

use std::fs;

use crate::common::{Bench, POCL, column};

const DRIVER: &str = "--driver mine=./stand-in.so";
const BUFFERS: &str = "each thread:\n q = queue\n loop:\n  m = buffer 64\n  release m\n";

/// With `stand-in.so`, and the scenario file `buffers.scn`.
fn sanitized(sanitizer: &str) -> Bench {
    let bench = Bench::on(POCL);
    let real = format!("-DREAL=\"{}\"", fs::read_to_string(POCL.icd).unwrap().trim());
    let flags = ["-g", &format!("-fsanitize={sanitizer}"), &real];
    bench.shared_library("stand-in.so", include_str!("../drivers/stand_in.c"), &flags);
    fs::write(bench.path("buffers.scn"), BUFFERS).unwrap();
    // The sanitizer cannot see PoCL's own atomics.
    fs::write(bench.path("pocl.supp"), "race:libpocl\n").unwrap();
    let options = format!("suppressions={}", bench.path("pocl.supp").display());
    bench.env("TSAN_OPTIONS", options)
}

#[test]
fn threads_that_hand_objects_to_each_other_draw_no_report() {
    let bench = sanitized("thread");
    let scenarios = "mem-churn:last-release,queue-churn:in-flight,memory-pressure";
    bench
        .sweep(&format!("{DRIVER} --scenario {scenarios} --threads 4 --cycles 30"))
        .exits(0)
        .says("built with ThreadSanitizer");
    assert_eq!(column(&bench.results(), "status"), ["pass", "pass", "skipped"]);
}

#[test]
fn a_race_is_a_failure_of_the_drivers_whatever_the_exit_code() {
    let race = format!("{DRIVER} --env STAND_IN_BUG=race --scenario-file buffers.scn --cycles 5");
    let bench = sanitized("thread");
    bench.sweep(&format!("{race} --threads 1,2")).exits(1);
    let rows = bench.results();
    assert_eq!(column(&rows, "status"), ["pass", "sanitizer"]);
    let place = "count_buffer (from create_buffer)";
    let reason = format!("ThreadSanitizer: data race in {place} and {place}");
    assert_eq!([&rows[1]["reason"], &rows[1]["blame"]], [&reason, "driver"]);

    let quiet = "TSAN_OPTIONS=exitcode=0:halt_on_error=0:log_path=elsewhere:suppressions=pocl.supp";
    bench.clstress(&format!("{race} --threads 2 --env {quiet}")).exits(1).says("count_buffer");
    bench.clstress(&format!("{race} --threads 2 --global-lock")).exits(0);

    fs::write(bench.path("known.toml"), bench.clstress("expect run").exits(0).stdout).unwrap();
    assert!(bench.read("known.toml").contains("kind = \"sanitizer\""));
    bench.clstress(&format!("{race} --threads 2 --expect known.toml")).exits(0);
}

#[test]
fn a_use_after_free_gets_a_bug_report_whose_commands_reproduce_it() {
    let bench = sanitized("address");
    let run = format!("{DRIVER} --scenario-file buffers.scn --threads 1 --cycles 3");
    // AddressSanitizer's own leak check would fail this.
    bench.clstress(&run).exits(0);
    bench.sweep(&format!("{run} --env STAND_IN_BUG=use-after-free")).exits(1);
    let reason = "AddressSanitizer: heap-use-after-free in read_note (from release_buffer), \
                  freed in drop_note (from create_buffer)";
    assert_eq!(column(&bench.results(), "reason"), [reason]);

    bench.clstress("diagnose run --budget 1ms").says("runs, first with: AddressSanitizer");
    let report = bench.read("run/diagnosis/bug-report.md");
    assert!(report.contains("ERROR: AddressSanitizer: heap-use-after-free"), "{report}");
    let script = report.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let mut shell = bench.program("sh");
    let ran = shell.args(["-c", script]).current_dir(bench.path("run/diagnosis")).output().unwrap();
    assert!(String::from_utf8_lossy(&ran.stderr).contains("heap-use-after-free"), "{ran:?}");
}
