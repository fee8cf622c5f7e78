//! `--perturb`: poisoned heap memory, and delays at the driver's locks.
#![cfg(target_os = "linux")]

use crate::common::{Bench, POCL, column, lacks, lacks_program};

const LAST_RELEASE: &str = "--scenario queue-outlives-device --cycles 20";

#[test]
fn a_check_poisons_the_heap_a_sweep_does_not_and_the_reproducer_does_so_by_itself() {
    if lacks(POCL.only(&["3.1", "7.1"])) {
        return;
    }
    let bench = Bench::on(POCL);
    bench.clstress(&format!("{LAST_RELEASE} --out plain")).exits(0);
    bench.sweep(&format!("check {LAST_RELEASE}")).exits(1);
    let rows = bench.results();
    assert_eq!([&rows[0]["perturb"], &rows[0]["status"]], ["heap", "crash"]);

    let source = bench.clstress("scenario c queue-outlives-device --perturb heap").stdout;
    assert!(!passes_in_c(&bench, &source));
    assert!(passes_in_c(&bench, &bench.clstress("scenario c queue-outlives-device").stdout));
}

fn passes_in_c(bench: &Bench, source: &str) -> bool {
    std::fs::write(bench.path("repro.c"), source).unwrap();
    let arguments = ["-Wall", "-Werror", "repro.c", "-lOpenCL", "-lpthread"];
    assert!(bench.program("cc").args(arguments).status().unwrap().success());
    bench.program("./a.out").output().unwrap().status.success()
}

/// Without delays, two threads on one core are almost never inside the same window.
#[test]
fn delays_show_a_race_on_one_core_and_do_so_in_c() {
    if lacks(POCL.only(&["3.1", "7.1"])) || lacks_program("taskset") {
        return;
    }
    let bench = Bench::on(POCL);
    let test = "events:fail-two-gates --threads 4 --perturb schedule --duration 30s";
    let allowed = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = allowed.split("Cpus_allowed_list:").nth(1).unwrap().trim_start();
    let core = allowed.split(|c: char| !c.is_ascii_digit()).next().unwrap();
    let mut pinned = bench.program("taskset");
    pinned.args(["-c", core, crate::common::BINARY, "--out", "run", "--scenario"]);
    assert_eq!(pinned.args(test.split(' ')).output().unwrap().status.code(), Some(1));
    assert_eq!(column(&bench.results(), "status"), ["crash"]);
    assert!(!passes_in_c(&bench, &bench.clstress(&format!("scenario c {test}")).exits(0).stdout));
}

#[test]
fn failures_are_compared_across_it_and_speeds_are_not() {
    let bench = Bench::on(POCL);
    let run = "--scenario context-churn --threads 1 --cycles 5 --repeat 2";
    bench.clstress(&format!("{run} --out plain")).exits(0);
    bench.clstress(&format!("{run} --perturb heap --out poisoned")).exits(0);
    bench.clstress("compare plain poisoned --out a").says("its perturb is heap");
    let bench = bench.layer("error code=-9999 call=clCreateContext");
    bench.clstress(&format!("{run} --perturb heap --out broken")).exits(1);
    bench.clstress("compare plain broken --out b --fail-on-regression").exits(1);
}

#[test]
fn a_diagnosis_with_another_perturbation_starts_anew_and_keeps_the_first() {
    let bench = Bench::on(POCL).layer("error code=-9999 call=clCreateContext");
    bench.sweep("--scenario context-churn --threads 1 --cycles 2").exits(1);
    bench.clstress("diagnose run --budget 1ms");
    bench.clstress("diagnose run --budget 1ms --perturb all");
    assert!(bench.read("run/diagnosis/bug-report.md").contains("--perturb all"));
    assert!(bench.read("run/diagnosis/repro.c").contains("maybe_sleep"));
    assert!(!bench.read("run/diagnosis-trial-1/repro.c").contains("maybe_sleep"));
    bench.clstress("diagnose run --budget 1ms").says("delays at the driver's locks");
}
