//! Each fault that the layer injects into real PoCL gets the right status, and the run goes on.

use crate::common::{Bench, POCL, Row, column};

const SMALL: &str = "--mem 16KiB --queue private --cycles 5";

/// One trial under `rule`, which must fire and fail it.
fn failure(rule: &str, arguments: &str) -> (Bench, Row) {
    let bench = Bench::on(POCL).layer(rule);
    bench.sweep(&format!("{SMALL} {arguments}")).exits(1);
    bench.assert_fired(rule.split(' ').next().unwrap());
    let [row] = bench.results().try_into().unwrap();
    (bench, row)
}

#[track_caller]
fn assert_cells(row: &Row, expected: &[(&str, &str)]) {
    let found: Vec<_> = expected.iter().map(|&(name, _)| (name, row[name].as_str())).collect();
    assert_eq!(found, expected, "{row:?}");
}

#[test]
fn a_segfault_names_its_call_and_keeps_the_cycles_before_it() {
    let (_, row) = failure("segv call=clEnqueueNDRangeKernel nth=4", "--threads 1");
    assert_cells(&row, &[("status", "crash"), ("signal", "SIGSEGV"), ("phase", "measure")]);
    assert_cells(&row, &[("failed_call", "clEnqueueNDRangeKernel"), ("cycles", "2")]);
    assert_cells(&row, &[("calls_in_flight", "clEnqueueNDRangeKernel x1"), ("cycles_per_s", "")]);
}

#[test]
fn a_crash_on_the_drivers_own_thread_blames_no_call() {
    let (_, row) = failure("segv-in-own-thread call=clEnqueueReadBuffer", "--threads 1");
    assert_cells(&row, &[("status", "crash"), ("failed_call", "")]);
    assert_cells(&row, &[("calls_in_flight", "clEnqueueReadBuffer x1")]);
}

#[test]
fn an_abort_keeps_the_drivers_last_words() {
    let (bench, row) = failure("abort call=clCreateImage", "--threads 1");
    assert_cells(&row, &[("status", "crash"), ("signal", "SIGABRT"), ("phase", "setup")]);
    assert!(bench.read("run/logs/trial-1.log").contains("abort"));
}

#[test]
fn an_early_exit_is_a_crash_whatever_its_code() {
    let (_, row) = failure("exit call=clReleaseKernel", "--threads 1");
    assert_cells(&row, &[("status", "crash"), ("phase", "release"), ("signal", "")]);
    assert_eq!(row["reason"], "the process left with exit code 0 during clReleaseKernel");
}

#[test]
fn error_codes_are_named() {
    for (code, name) in [
        ("-36", "CL_INVALID_COMMAND_QUEUE (-36)"),
        ("-1127", "CL_PAGE_FAULT_IMG (-1127)"),
        ("-777", "Intel's code for a GPU hang (-777)"),
        ("-9999", "NVIDIA's code for an illegal memory access (-9999)"),
        ("-4242", "unknown code -4242"),
    ] {
        let (bench, row) =
            failure(&format!("error code={code} call=clEnqueueReadBuffer nth=3"), "--threads 1");
        assert_cells(&row, &[("status", "error"), ("error_code", code)]);
        assert_eq!(row["reason"], format!("{name} from clEnqueueReadBuffer"));
        let [error] = bench.csv("run/errors.csv").try_into().unwrap();
        assert_cells(&error, &[("thread", "0"), ("call", "clEnqueueReadBuffer"), ("cycle", "2")]);
    }
}

#[test]
fn a_failed_release_is_an_error_and_no_crash() {
    let (_, row) = failure("error code=-38 call=clReleaseMemObject", "--threads 2");
    assert_cells(&row, &[("status", "error"), ("phase", "release")]);
}

#[test]
fn a_hang_in_one_thread_is_found_when_the_others_finish() {
    let (_, row) = failure("hang call=clEnqueueReadBuffer nth=9", "--threads 4 --timeout 2s");
    assert_cells(&row, &[("status", "hang"), ("failed_call", "clEnqueueReadBuffer")]);
    assert_cells(
        &row,
        &[("calls_in_flight", "clEnqueueReadBuffer x1"), ("max_thread_cycles", "5")],
    );
}

#[test]
fn a_hang_at_exit_is_a_hang() {
    let (_, row) = failure("hang-at-exit call=clCreateContext", "--threads 1 --timeout 2s");
    assert_cells(&row, &[("status", "hang"), ("phase", "exit"), ("failed_call", "exit")]);
}

#[test]
fn slow_is_not_hung() {
    let rules = "sleep ms=4000 call=clBuildProgram; sleep ms=700 call=clEnqueueReadBuffer";
    let bench = Bench::on(POCL).layer(rules);
    bench.sweep(&format!("{SMALL} --threads 1 --timeout 3s")).exits(0);
    bench.assert_fired("sleep clBuildProgram");
    bench.assert_fired("sleep clEnqueueReadBuffer");
}

#[test]
fn one_flipped_bit_is_found_with_its_cycle_and_offset() {
    let (bench, row) = failure("flip call=clEnqueueReadBuffer offset=16380 nth=4", "--threads 1");
    assert_cells(&row, &[("status", "wrong"), ("phase", "measure")]);
    assert_cells(&bench.csv("run/errors.csv")[0], &[("cycle", "3"), ("offset", "16380")]);
}

#[test]
fn a_flip_that_rounding_would_hide_is_found_in_warm_up() {
    let (_, row) = failure("flip-input call=clEnqueueWriteImage offset=64", "--threads 1");
    assert_cells(&row, &[("status", "wrong"), ("phase", "warm-up")]);
}

#[test]
fn a_dropped_command_never_passes() {
    for call in ["clEnqueueWriteImage", "clEnqueueNDRangeKernel", "clEnqueueReadBuffer"] {
        let (_, row) = failure(&format!("drop call={call} nth=5"), "--threads 1");
        assert_cells(&row, &[("status", "wrong"), ("phase", "measure")]);
    }
}

/// Only a device that is no CPU has its results checked on spare cores, one cycle behind.
#[test]
fn checking_on_spare_cores_catches_the_same_corruptions() {
    for (rule, cycle) in [
        ("flip call=clEnqueueReadBuffer offset=2097148 nth=3", "2"),
        ("flip call=clEnqueueReadBuffer nth=6", "5"),
        ("drop call=clEnqueueReadBuffer nth=5", "4"),
        ("drop call=clEnqueueNDRangeKernel nth=5", "4"),
    ] {
        let bench = Bench::on(POCL).layer(&format!("device-type gpu; {rule}"));
        bench.sweep("--threads 1 --mem 2MiB --kernel rows --queue private --cycles 5").exits(1);
        bench.assert_fired(&rule[..4]);
        assert_cells(&bench.csv("run/errors.csv")[0], &[("status", "wrong"), ("cycle", cycle)]);
    }
}

#[test]
fn a_flood_neither_blocks_the_worker_nor_fills_the_log() {
    let rules =
        "flood bytes=20000000 call=clCreateKernel; abort call=clEnqueueNDRangeKernel threads=2";
    let bench = Bench::on(POCL).layer(rules);
    let finished = bench.sweep(&format!("{SMALL} --threads 1,2")).exits(1);
    bench.assert_fired("flood");
    assert_eq!(column(&bench.results(), "status"), ["pass", "crash"]);
    let log = bench.read("run/logs/trial-2.log");
    assert!(log.len() < 70_000 && log.contains("bytes left out") && log.contains("abort"));
    assert!(finished.stdout.len() + finished.stderr.len() < 10_000);
}

#[test]
fn without_images_buffers_are_used_and_announced() {
    let bench = Bench::on(POCL).layer("no-images");
    bench.sweep(&format!("{SMALL} --threads 1")).exits(0).says("it has no images");
    bench.assert_fired("no-images");
    assert_cells(&bench.results()[0], &[("transfer", "buffer"), ("status", "pass")]);
    bench.clstress(&format!("{SMALL} --transfer image")).exits(3).says("use --transfer buffer");
}

#[test]
fn an_odd_device_name_stays_text() {
    let name = b"=1+1,\"<script>\x1b[2J\xff\n../x  ";
    let hex: String = name.iter().map(|byte| format!("{byte:02x}")).collect();
    let bench = Bench::on(POCL).layer(&format!("device-name hex={hex}"));
    let finished = bench.sweep(&format!("{SMALL} --threads 1")).exits(0);
    bench.assert_fired("device-name");
    assert!(bench.results()[0]["device"].starts_with("'=1+1,\"<script>"));
    let listing = bench.clstress("devices").exits(0).says("=1+1").stdout;
    assert!(![finished.stdout, finished.stderr, listing].concat().contains('\x1b'));
    assert!(!bench.read("run/report.html").contains("\"<script>"));
}

/// The founding report at a sixteenth of its sizes, which fails at the same counts.
#[test]
fn a_memory_budget_is_bisected_to_the_exact_thread_count() {
    let bench = Bench::on(POCL).layer(&format!("budget bytes={} overhead=16384", (142 << 20) / 16));
    let sizes = "64KiB,320KiB,640KiB,1280KiB";
    bench
        .sweep(&format!("--threads 1..64:x2 --mem {sizes} --queue private --cycles 1"))
        .exits(1)
        .says("first failure: 28 threads x 320 KiB, crash (SIGSEGV) in clEnqueueNDRangeKernel")
        .says("; it passes with 27 threads");
    bench.assert_fired("budget");
    let failures = bench.csv("run/first-failure.csv");
    assert_eq!(column(&failures, "threads"), ["28", "14", "8"]);
    assert_eq!(column(&failures, "last_passing_threads"), ["27", "13", "7"]);
}

#[test]
fn the_rerun_command_fails_in_the_same_way() {
    let bench = Bench::on(POCL).layer("segv call=clEnqueueNDRangeKernel threads=3");
    let finished = bench.sweep(&format!("{SMALL} --threads 1,4 --wait finish")).exits(1);
    let said = finished.unwrapped();
    let rerun = said.lines().find_map(|line| Some(line.split_once("rerun: clstress")?.1));
    bench.clstress(&format!("{} --out again", rerun.unwrap())).exits(1);
    let [row] = bench.csv("again/results.csv").try_into().unwrap();
    assert_cells(&row, &[("threads", "3"), ("wait", "finish"), ("status", "crash")]);
}
