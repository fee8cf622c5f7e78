//! `clstress diagnose` on a watched run.
#![cfg(target_os = "linux")]

use serde_json::Value;

use crate::common::{Bench, OCLGRIND, lacks};
use crate::watch::{watch, with_application};

/// Gives `diagnosis.json`.
fn diagnosed(bench: &Bench, arguments: &str) -> Value {
    watch(bench, arguments).exits(1);
    bench.clstress("diagnose run").exits(1).says("There is no repro.c");
    serde_json::from_str(&bench.read("run/diagnosis/diagnosis.json")).unwrap()
}

fn assert_blames(found: &Value, blame: &str, evidence: &str) {
    assert_eq!(found["blame"], blame, "{}", found["evidence"]);
    assert!(found["evidence"].to_string().contains(evidence), "{}", found["evidence"]);
}

#[test]
fn a_guard_names_the_kernel_that_writes_beyond_its_buffer() {
    let bench = with_application("culprits");
    let found = diagnosed(&bench, "-- ./culprits writes");
    assert_blames(&found, "application", "of a buffer of 1024 bytes, in the kernel spill");
    let report = bench.read("run/diagnosis/bug-report.md");
    assert!(
        report.starts_with("# app:culprits: ") && !report.contains("specification"),
        "{report}"
    );
}

#[test]
fn oclgrind_checks_the_kernel_that_the_program_picks_for_the_failing_vendor() {
    if lacks(OCLGRIND) {
        return;
    }
    let found = diagnosed(&with_application("culprits"), "-- ./culprits reads");
    assert_blames(&found, "application", "in the kernel peek");
}

#[test]
fn a_crash_in_the_program_is_its_own_and_a_finished_diagnosis_runs_nothing_again() {
    let bench = with_application("culprits");
    let found = diagnosed(&bench, "--copies 2 -- ./culprits crashes");
    assert_blames(&found, "application", "at culprits+0x");
    assert_eq!(found["smallest"]["threads"], 1);
    let trials = bench.read("run/diagnosis/trials.jsonl");
    bench.clstress("resume run/diagnosis").exits(1).says("Blame: application");
    assert_eq!(bench.read("run/diagnosis/trials.jsonl"), trials);
}

#[test]
fn no_control_shows_to_a_correct_program_or_deadlocks_it() {
    // Oclgrind itself never ends this program, and so is kept out.
    let bench = with_application("culprits").only_programs(&["ld"]);
    let found = diagnosed(&bench, "-- ./culprits correct");
    assert_blames(&found, "unknown", "To settle it");
    for name in ["padding", "finish", "lock"] {
        let mut controls = found["controls"].as_array().unwrap().iter();
        let control = controls.find(|control| control["control"] == name).unwrap();
        assert_eq!(control["failed"], control["attempts"], "{control}");
        assert_eq!(control["signatures"][0]["reason"], "the program exited with status 7");
    }
}

#[test]
fn a_race_in_the_driver_is_its_own_once_the_kernels_are_checked() {
    if lacks(OCLGRIND.only(&["21.10"])) {
        return;
    }
    let bench = with_application("culprits");
    let arguments =
        format!("--driver o={} --repeat 5 --fail-fast -- ./culprits races", OCLGRIND.icd);
    let found = diagnosed(&bench, &arguments);
    assert_blames(&found, "driver", "Oclgrind found no error in the kernel sound");
    assert!(found["workarounds"].to_string().contains("one global lock"), "{found:#}");
    // The calls that the crash cut short count among those that were inside at once.
    let crash = bench.csv("run/results.csv").pop().unwrap();
    let counts = crash["calls_in_flight"].split(|it: char| !it.is_ascii_digit());
    let in_flight: u32 = counts.filter_map(|count| count.parse::<u32>().ok()).sum();
    let most = bench.csv("run/calls.csv").pop().unwrap()["most_threads_inside"].parse().unwrap();
    assert!(in_flight <= most, "{in_flight} in flight, and at most {most}");
}

#[test]
fn a_crash_in_the_driver_on_a_wild_handle_is_the_programs() {
    let bench = with_application("wild_handle").only_programs(&["ld"]);
    let found = diagnosed(&bench, "-- ./wild_handle");
    assert_blames(&found, "application", "points to no memory: clEnqueueReadBuffer");
}
