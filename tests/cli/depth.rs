//! The options that look deeper into a trial: profile, open loop, soak and trace.

use crate::common::{Bench, POCL, Row, column};

const SMALL: &str = "--mem 16KiB --queue private";

fn number(row: &Row, name: &str) -> f64 {
    row[name].parse().unwrap()
}

#[test]
fn a_profile_splits_each_stage_and_places_a_stall_in_the_enqueue_call() {
    let bench = Bench::on(POCL).layer("sleep ms=30 call=clEnqueueNDRangeKernel");
    bench.sweep(&format!("{SMALL} --threads 1 --cycles 10 --profile")).exits(0);
    bench.assert_fired("sleep");
    let rows = bench.csv("run/latency.csv");
    let stage = |name: &str| rows.iter().find(|row| row["stage"] == name).unwrap();
    for whole in ["write", "kernel", "read"] {
        let parts = ["enqueue", "queued", "submitted", "running", "wake-up"];
        let sum: f64 =
            parts.iter().map(|part| number(stage(&format!("{whole}/{part}")), "mean_us")).sum();
        assert!((sum / number(stage(whole), "mean_us") - 1.0).abs() < 0.01);
    }
    assert!(number(stage("kernel/enqueue"), "min_us") > 29_000.0);
}

#[test]
fn options_that_are_off_make_no_calls() {
    let bench = Bench::on(POCL).layer("count").env("CLSTRESS_LAYER_CALLS", "calls");
    bench.sweep(&format!("{SMALL} --threads 1 --cycles 2")).exits(0);
    let calls = bench.read("calls");
    let stress: Vec<_> = calls.lines().filter_map(|line| line.strip_prefix("1 ")).collect();
    let last_launch = stress.iter().rposition(|&call| call == "clEnqueueNDRangeKernel").unwrap();
    let commands = ["clEnqueueWriteImage", "clEnqueueNDRangeKernel", "clEnqueueReadBuffer"];
    let bare_cycle =
        commands.map(|command| [command, "clWaitForEvents", "clReleaseEvent"]).concat();
    assert_eq!(stress[last_launch - 3..][..9], bare_cycle);
    assert!(!bench.path("run/traces").exists() && !bench.path("run/intervals.csv").exists());
}

/// One stall of 2 s among 100 cycles. On a schedule of 100 a second, it delays all that follow.
#[test]
fn an_open_loop_shows_the_stall_that_a_closed_loop_hides() {
    let median_us = |flag: &str| {
        let bench = Bench::on(POCL).layer("sleep ms=2000 call=clEnqueueReadBuffer nth=5");
        bench.sweep(&format!("{SMALL} --threads 1 --cycles 100 {flag}")).exits(0);
        bench.assert_fired("sleep");
        number(&bench.results()[0], "p50_us")
    };
    assert!(median_us("") < 1e6);
    assert!(median_us("--rate 100") > 1e6);
}

#[test]
fn a_soak_saves_intervals_and_notices_one_stuck_thread() {
    let bench = Bench::on(POCL).layer("hang call=clEnqueueReadBuffer nth=200");
    bench
        .sweep(&format!("{SMALL} --threads 3 --duration 1h --interval 250ms --timeout 2s"))
        .exits(1)
        .says("1 thread stuck");
    bench.assert_fired("hang");
    let [row] = bench.results().try_into().unwrap();
    assert_eq!((&*row["status"], &*row["failed_call"]), ("hang", "clEnqueueReadBuffer"));
    let intervals = bench.csv("run/intervals.csv");
    assert_eq!(column(&intervals, "stuck_threads").last(), Some(&"1"));
    let counted: f64 = intervals.iter().map(|interval| number(interval, "cycles")).sum();
    assert!(counted == number(&row, "cycles") && counted > 200.0, "the others went on");
    assert!(number(&intervals[0], "memory_bytes") > 1e6);
}

#[test]
fn a_thread_that_was_only_slow_in_a_soak_is_a_note() {
    let bench = Bench::on(POCL).layer("sleep ms=4500 call=clEnqueueReadBuffer nth=50");
    bench.sweep(&format!("{SMALL} --threads 2 --duration 6s --timeout 3s")).exits(0);
    bench.assert_fired("sleep");
    assert!(bench.results()[0]["notes"].contains("went on once the others had paused"));
}

#[test]
fn a_trace_is_bounded_and_ends_with_the_call_that_crashed() {
    let bench = Bench::on(POCL).layer("segv call=clEnqueueNDRangeKernel nth=1000");
    bench.sweep(&format!("{SMALL} --threads 1 --cycles 5000 --trace")).exits(1);
    bench.assert_fired("segv");
    let trace: serde_json::Value =
        serde_json::from_str(&bench.read("run/traces/trial-1.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    let calls: Vec<_> = events.filter(|event| event["tid"] == 2 && event["ph"] != "M").collect();
    let (last, earlier) = calls.split_last().unwrap();
    assert_eq!(calls.len(), 2048);
    assert!(last["name"] == "clEnqueueNDRangeKernel" && last["ph"] == "B");
    assert!(
        earlier.iter().all(|call| call["ph"] == "X" && call["ts"].as_f64() <= last["ts"].as_f64())
    );
}

#[test]
fn verify_off_checks_nothing_and_says_so() {
    let bench = Bench::on(POCL).layer("flip call=clEnqueueReadBuffer");
    bench
        .sweep(&format!("{SMALL} --threads 1 --cycles 3 --verify off"))
        .exits(0)
        .says("not checked");
    bench.assert_fired("flip");
    let [row] = bench.results().try_into().unwrap();
    assert_eq!((&*row["verify"], &*row["verify_share"]), ("off", ""));
}

/// Every read takes 1 s, so time is up while the second cycle is under way.
#[test]
fn the_window_waits_for_a_cycle_under_way_but_not_for_a_stall() {
    let cycles_and_window = |rules: &str| {
        let bench =
            Bench::on(POCL).layer(&format!("sleep ms=1000 call=clEnqueueReadBuffer; {rules}"));
        bench.sweep(&format!("{SMALL} --threads 1 --duration 1600ms --min-cycles 1")).exits(0);
        bench.assert_fired("sleep");
        let [row] = bench.results().try_into().unwrap();
        (number(&row, "cycles"), number(&row, "window_s"))
    };
    let (cycles, window_s) = cycles_and_window("");
    assert!(cycles == 2.0 && window_s >= 2.0, "{cycles} in {window_s}");
    let (cycles, window_s) = cycles_and_window("sleep ms=5000 call=clEnqueueNDRangeKernel nth=3");
    assert!(cycles == 1.0 && window_s < 7.0, "{cycles} in {window_s}");
}

#[test]
fn an_open_loop_shows_its_rate_unless_the_driver_is_slower() {
    let bench = Bench::on(POCL);
    let shapes = "--threads 1,2 --context shared,process --rate 4 --cycles 2 --interval 100ms";
    bench.sweep(&format!("{SMALL} {shapes}")).exits(0);
    let speeds =
        |rows: Vec<Row>| Vec::from_iter(rows.iter().map(|row| number(row, "cycles_per_s")));
    // Only a machine that stalls for a whole period gives less.
    let whole = speeds(bench.results());
    assert!(whole.iter().all(|&speed| speed <= 4.0) && whole.contains(&4.0), "{whole:?}");
    assert!(speeds(bench.csv("run/intervals.csv")).contains(&4.0));

    let slow = Bench::on(POCL).layer("sleep ms=100 call=clEnqueueReadBuffer");
    slow.sweep(&format!("{SMALL} --threads 1 --rate 20 --cycles 3")).exits(0);
    assert!(speeds(slow.results())[0] <= 10.0);
}
