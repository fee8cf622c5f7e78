//! A user's scenario file, from its lint to its bug report.
#![cfg(target_os = "linux")]

use std::fs;

use crate::common::{Bench, Finished, OCLGRIND, POCL, RUSTICL, column, lacks};

const ROUND_TRIP: &str = "\
each thread:
  q = queue
  m = buffer $mem
  spare = buffer 4KiB
  loop:
    stage upload
    write q m await
    fill q spare
    stage download
    read q m await
";

fn with_file(bench: Bench, name: &str, text: impl AsRef<[u8]>) -> Bench {
    fs::write(bench.path(name), text).unwrap();
    bench
}

#[test]
fn a_file_sweeps_and_goes_on_from_its_copy() {
    let bench = with_file(Bench::on(POCL), "My Trip.scn", ROUND_TRIP);
    bench
        .sweep("--scenario-file 'My Trip.scn' --threads 1,2 --mem 16KiB,64KiB --cycles 3 --profile")
        .exits(0);
    assert_eq!(column(&bench.results(), "scenario"), ["file:my-trip"; 4]);
    assert_eq!(
        column(&bench.csv("run/latency.csv")[..3], "stage"),
        ["upload", "download", "cycle"]
    );
    assert_eq!(bench.read("run/scenarios/my-trip/my-trip.scn"), ROUND_TRIP);

    fs::remove_file(bench.path("My Trip.scn")).unwrap();
    let half: String = bench.read("run/trials.jsonl").split_inclusive('\n').take(4).collect();
    fs::write(bench.path("run/trials.jsonl"), half).unwrap();
    bench.clstress("resume run").exits(0);
    assert_eq!(column(&bench.results(), "status"), ["pass"; 4]);
}

#[test]
fn a_saved_run_of_a_file_that_the_lint_now_refuses_opens_and_ends() {
    let bench = Bench::on(POCL).layer("segv call=clEnqueueFillBuffer");
    let bench = with_file(bench, "trip.scn", ROUND_TRIP);
    bench
        .sweep("--scenario-file trip.scn --threads 1,2 --mem 16KiB --cycles 1 --keep-going")
        .exits(1);
    let first: String = bench.read("run/trials.jsonl").split_inclusive('\n').take(2).collect();
    let info = bench.read("run/run.json").replace("stage download", "destructor spare");
    let bench = with_file(with_file(bench, "run/trials.jsonl", first), "run/run.json", info);
    bench.clstress("report run").says("crash");
    bench.clstress("expect run").exits(0).says("file:trip");
    bench.clstress("diagnose run").exits(2).says("says nothing about the driver: line 9");
    bench.clstress("resume run");
    let rows = bench.results();
    assert_eq!(column(&rows, "status"), ["crash", "skipped"]);
    assert_eq!(rows[0]["blame"], "unknown");
    assert!(rows[1]["reason"].contains("line 9: every cycle would add a callback"), "{rows:?}");
}

#[test]
fn a_run_whose_revision_counted_line_ends_is_compared_with_a_new_one() {
    let text = "p = program \"k.cl\"\neach thread:\n q = queue\n loop:\n  marker q await\n";
    let mut bench = with_file(Bench::on(POCL), "a.scn", text);
    for (run, end) in [("old", "\r\n"), ("new", "\n")] {
        bench = with_file(bench, "k.cl", format!("kernel void k() {{}}{end}"));
        bench
            .clstress(&format!("--scenario-file a.scn --threads 1 --cycles 1 --out {run}"))
            .exits(0);
    }
    let (info, now) =
        (bench.read("old/run.json"), &bench.csv("new/results.csv")[0]["scenario_revision"]);
    assert!(info.contains(now));
    for (saved, is_other_work) in [("8b4cb924", false), ("0000abcd", true)] {
        fs::write(bench.path("old/run.json"), info.replace(now, saved)).unwrap();
        let compared = bench.clstress("compare old new").exits(0).stdout;
        assert_eq!(compared.contains("revision"), is_other_work, "{compared}");
    }
}

#[test]
fn a_bad_file_is_refused_before_any_driver_is_loaded() {
    let racy = "each thread:\n  q = queue\n  other = queue\n  m = buffer 4KiB\n  loop:\n    write q m\n    read other m await\n    finish q\n";
    let bench =
        with_file(Bench::on(POCL).layer("").env("CLSTRESS_LAYER_CALLS", "calls"), "racy.scn", racy);
    let bench = with_file(bench, "fine.scn", ROUND_TRIP);
    let linted = bench.clstress("scenario lint fine.scn racy.scn").exits(2);
    insta::assert_snapshot!(linted.stdout + &linted.stderr);
    bench.sweep("--scenario-file racy.scn").exits(2).says("rule ordered-access");
    bench.clstress("check --scenario-file gone.scn").exits(2).says("cannot read gone.scn");
    bench.clstress("--scenario fine.scn").exits(2).says("--scenario-file");
    let bench = with_file(bench, "up.scn", "p = program \"../x.cl\"");
    bench.clstress("scenario lint up.scn").exits(2).says("line 1: ../x.cl must lie beside");
    let bench = with_file(bench, "latin.scn", b"about \"caf\xe9\"");
    bench.clstress("scenario lint latin.scn").exits(2).says("not UTF-8");
    assert!(!bench.path("calls").exists() && !bench.path("run").exists());
}

#[test]
fn a_shown_scenario_is_a_file_and_a_native_one_has_none() {
    let bench = Bench::on(POCL);
    let text = bench.clstress("scenario show Events:Gate").exits(0).stdout;
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let bench = with_file(bench, "gate.scn", utf16);
    bench.clstress("scenario lint gate.scn").exits(0).says("legal, with 9 operations");
    bench.clstress("scenario show cycle").exits(2).says("has no file");
    bench.clstress("scenario show events").exits(2).says("name one of events:");
    insta::assert_snapshot!(bench.clstress("scenario list").exits(0).stdout);
}

fn run_in_c(bench: &Bench, source: &str) -> Finished {
    fs::write(bench.path("repro.c"), source).unwrap();
    let mut cc = bench.program("cc");
    cc.args(["-Wall", "-Werror", "repro.c", "-lOpenCL", "-lpthread"]);
    Finished::from(cc.output().unwrap()).exits(0);
    bench.program("./a.out").output().unwrap().into()
}

#[test]
fn a_kernel_may_use_host_memory_as_its_widest_type() {
    let kernel = "kernel void twice(global ulong16 *words) { words[get_global_id(0)] *= 2; }";
    let text = "p = program \"wide.cl\"\neach thread:\n q = queue\n k = kernel p \"twice\"\n \
                m = buffer 1KiB use-host count 8\n loop:\n  launch q k m items 8 await\n";
    let bench = with_file(with_file(Bench::on(POCL), "wide.cl", kernel), "wide.scn", text);
    bench.sweep("--scenario-file wide.scn --threads 1 --cycles 8").exits(0);
    let source = bench.clstress("scenario c wide.scn --threads 1 --cycles 8").exits(0).stdout;
    run_in_c(&bench, &source).exits(0);
}

#[test]
fn the_c_tells_a_long_sleep_and_a_lost_callback_from_a_hang() {
    let text = "each thread:\n q = queue\n v = svm 4\n loop:\n  repeat 5:\n   sleep 500ms\n  e = marker q await\n  \
                late = on e:\n";
    let bench =
        with_file(Bench::on(POCL).layer("error code=0 call=clSetEventCallback"), "a.scn", text);
    let source = bench.clstress("scenario c a.scn --threads 1 --global-lock").exits(0).stdout;
    // Short only once the program is under way, so that a slow start is no hang.
    let source = source.replace("HANG_S 30", "HANG_S (arrived ? 2 : 30)");
    run_in_c(&bench, &source).exits(1).says("the callback `late` never ran");
}

#[test]
fn the_c_of_a_finish_after_a_flush_is_short_and_tells_drivers_apart() {
    let source = Bench::on(POCL).clstress("scenario c flush-finish:private").exits(0).stdout;
    assert!(source.lines().count() <= 100, "{}", source.lines().count());
    insta::assert_snapshot!(source);
    for (driver, code) in [(POCL, 0), (RUSTICL.only(&["22.3"]), 1)] {
        if !lacks(driver) {
            run_in_c(&Bench::on(driver), &source).exits(code);
        }
    }
}

#[test]
fn the_c_of_a_cold_start_tells_a_late_device_from_none() {
    let source =
        Bench::on(POCL).clstress("scenario c cold-start --threads 1 --cycles 1").exits(0).stdout;
    for (rule, code) in [("error call=clGetDeviceIDs code=-1 nth=1", 1), ("no-devices", 2)] {
        run_in_c(&Bench::on(POCL).layer(rule), &source).exits(code);
    }
}

#[test]
fn the_model_follows_every_operation() {
    let path =
        |name| format!("--scenario-file {}/tests/scenarios/{name}.scn", env!("CARGO_MANIFEST_DIR"));
    // PoCL 6.0 has a fault of its own in mappings of SVM.
    for (name, driver) in
        [("everything", POCL), ("objects", POCL), ("svm", POCL.only(&["3.1", "7.1"]))]
    {
        if lacks(driver) {
            continue;
        }
        let bench = Bench::on(driver).layer("count");
        bench.sweep(&format!("{} --threads 2 --cycles 7", path(name))).exits(0);
        assert_eq!(column(&bench.results(), "status"), ["pass"]);
        assert!(
            bench.layer_log().lines().all(|line| line == "balance ok"),
            "{}",
            bench.layer_log()
        );
    }
    if !lacks(OCLGRIND) {
        // Its threads race, so the roles take turns.
        let bench = Bench::on(OCLGRIND).env("OCLGRIND_CHECK_API", "1");
        let text = fs::read_to_string("tests/scenarios/everything.scn").unwrap();
        let (shared, roles) = text.split_once("role").unwrap();
        let bench = with_file(bench, "scale.cl", include_str!("../scenarios/scale.cl"));
        for (number, role) in roles.split("\nrole").enumerate() {
            fs::write(bench.path("one.scn"), format!("{shared}role{role}")).unwrap();
            bench
                .clstress(&format!("--scenario-file one.scn --threads 1 --cycles 2 --out {number}"))
                .exits(0);
        }
    }
}

#[test]
fn diagnose_keeps_only_the_operations_that_fail() {
    let bench =
        with_file(Bench::on(POCL).layer("segv call=clEnqueueFillBuffer"), "trip.scn", ROUND_TRIP);
    bench.sweep("--scenario-file trip.scn --threads 2 --mem 16KiB --cycles 2").exits(1);
    bench
        .clstress("diagnose run --budget 1h")
        .exits(1)
        .says("It needs only")
        .says("repro.c failed in 10 of 10");
    let (shrunk, source) =
        (bench.read("run/diagnosis/fault.scn"), bench.read("run/diagnosis/repro.c"));
    assert!(
        shrunk.contains("fill q") && !shrunk.contains("write") && !shrunk.contains("read q"),
        "{shrunk}"
    );
    assert!(
        source.contains("clEnqueueFillBuffer") && !source.contains("clEnqueueWrite"),
        "{source}"
    );
    let report = bench.read("run/diagnosis/bug-report.md");
    assert!(
        report.contains(&shrunk) && report.contains("see \"Command-Queues\", \"Buffer Objects\""),
        "{report}"
    );
    bench
        .clstress("--scenario-file run/diagnosis/fault.scn --threads 1 --out again")
        .exits(1)
        .says("crash (SIGSEGV) in clEnqueueFillBuffer");
}

#[test]
fn a_short_lived_threads_call_is_named_in_a_failure() {
    let bench = Bench::on(POCL).layer("hang call=clFinish");
    bench
        .sweep("--scenario queue-churn:pool --threads 2 --timeout 2s")
        .exits(1)
        .says("clFinish did not return");
    let bench = Bench::on(POCL).layer("segv call=clReleaseCommandQueue in=tls-destructor");
    bench
        .sweep("--scenario queue-churn:tls-destructor --threads 1")
        .exits(1)
        .says("in clReleaseCommandQueue")
        .says("does not promise it");
}

#[test]
fn sub_buffers_whose_origins_are_all_shifted_are_wrong() {
    let bench = Bench::on(POCL).layer("shift-origin");
    bench
        .sweep("--scenario sub-buffers --threads 1 --cycles 2")
        .exits(1)
        .says("the read of parent differs");
    bench.assert_fired("shift-origin");
}

#[test]
fn a_slow_build_is_waited_for_where_only_crashes_count() {
    let bench = Bench::on(POCL).layer("sleep ms=1500 call=clBuildProgram");
    let text = "counts crashes\np = program add\neach thread:\n q = queue\n m = buffer 64\n loop:\n  read q m await\n";
    fs::write(bench.path("slow.scn"), text).unwrap();
    bench.sweep("--scenario-file slow.scn --threads 1 --cycles 1 --timeout 2s").exits(0);
    assert_eq!(column(&bench.results(), "status"), ["pass"]);
    bench.assert_fired("sleep");
}

/// PoCL 3.1 has version 0.9.0 of the extension.
#[test]
fn a_command_buffer_is_asked_only_what_every_version_answers() {
    let bench = Bench::on(POCL);
    let text = "each thread:\n q = queue\n loop:\n  list = command-buffer q:\n  query list\n  enqueue q list await\n";
    fs::write(bench.path("query.scn"), text).unwrap();
    bench.clstress("--scenario-file query.scn --threads 1 --cycles 2").exits(0);
}
