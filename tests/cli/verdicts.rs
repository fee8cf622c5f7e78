//! The worst fault of a trial sets its status, and no way of stalling goes unnoticed.

use crate::common::{Bench, POCL, Row, column};

const SMALL: &str = "--mem 16KiB --queue private --cycles 5";

/// One trial under `rules`, all of which must fire, and fail it.
fn failure(rules: &str, arguments: &str) -> (Bench, Row) {
    let bench = Bench::on(POCL).layer(rules);
    bench.sweep(&format!("{SMALL} {arguments}")).exits(1);
    rules.split("; ").for_each(|rule| bench.assert_fired(rule.split(' ').next().unwrap()));
    let [row] = bench.results().try_into().unwrap();
    (bench, row)
}

/// In seconds. A slow machine raises it above `--timeout`, as a slow device does.
fn hang_limit(row: &Row) -> u64 {
    let (_, limit) = row["reason"].split_once(" did not return for ").unwrap();
    humantime::parse_duration(limit).unwrap().as_secs()
}

#[test]
fn a_refusal_does_not_hide_what_follows_it() {
    // One thread is refused its image while the other is on its way to a worse fault.
    let refused = "error code=-5 call=clCreateImage nth=2";
    for (later, status) in
        [("segv", "crash"), ("exit", "crash"), ("hang", "hang"), ("error code=-36", "error")]
    {
        let rules = format!(
            "{refused}; sleep ms=1500 call=clCreateKernel; {later} call=clSetKernelArg nth=1"
        );
        let (bench, row) = failure(&rules, "--threads 2 --timeout 4s");
        assert_eq!([&row["status"], &row["errors"]], [status, "2"], "{row:?}");
        assert!(row["notes"].contains("the first fault was exhausted: CL_OUT_OF_RES"), "{row:?}");
        assert_eq!(column(&bench.csv("run/errors.csv"), "status"), ["exhausted", status]);
    }
}

#[test]
fn exhausted_is_only_where_memory_is_first_asked_for_or_used() {
    for (rule, status) in [
        ("code=-5 call=clCreateImage", "exhausted"),
        ("code=-5 call=clEnqueueNDRangeKernel", "exhausted"),
        ("code=-4 call=clWaitForEvents", "exhausted"),
        ("code=-5 call=clWaitForEvents", "error"),
        ("code=-5 call=clEnqueueNDRangeKernel nth=2", "error"),
        ("code=-4 call=clEnqueueNDRangeKernel nth=2", "error"),
        ("code=-6 call=clReleaseEvent", "error"),
    ] {
        let (_, row) = failure(&format!("error {rule}"), "--threads 1");
        assert_eq!(row["status"], status, "{rule}");
        let may_be_a_reset = status == "error" && rule.contains("-5");
        assert_eq!(row["notes"].contains("GPU reset"), may_be_a_reset, "{rule}");
    }
    for (code, status) in [("-4", "exhausted"), ("-5", "error")] {
        let bench = Bench::on(POCL).layer(&format!("error code={code} call=clCreateBuffer nth=4"));
        bench.sweep("--scenario mem-churn:buffers --threads 1 --cycles 5").exits(1);
        let [row] = bench.results().try_into().unwrap();
        assert_eq!([&row["status"], &row["phase"]], [status, "measure"]);
    }
}

#[test]
fn a_compiler_that_fails_is_named_and_its_log_is_kept() {
    let (bench, row) = failure("fail-build", "--threads 1");
    assert_eq!(row["status"], "error");
    assert!(row["reason"].starts_with("the driver's compiler failed: CL_BUILD_PROGRAM_FAILURE"));
    let log = r#""build_log":"injected: this compiler builds nothing""#;
    assert!(bench.read("run/trials.jsonl").contains(log));
    let report = bench.clstress("report run").says("| injected: this compiler builds nothing");
    assert!(!report.stdout.contains("not safe"), "{}", report.stdout);
}

#[test]
fn a_hang_in_warm_up_gets_the_ordinary_timeout() {
    for call in ["clEnqueueWriteImage", "clEnqueueReadBuffer"] {
        let limits = "--threads 1 --timeout 2s --build-timeout 100s";
        let (_, row) = failure(&format!("hang call={call}"), limits);
        assert_eq!(row["phase"], "warm-up");
        assert!(row["failed_call"] == call && hang_limit(&row) < 100, "{row:?}");
    }
}

#[test]
fn only_the_first_launch_gets_the_build_timeout() {
    let limits = "--threads 1 --timeout 2s --build-timeout 100s";
    let bench = Bench::on(POCL).layer("spin ms=3000 call=clEnqueueNDRangeKernel nth=1");
    bench.sweep(&format!("{SMALL} {limits}")).exits(0);
    bench.assert_fired("spin");
    // The first one sleeps, and so is not compiling.
    for launch in [1, 2] {
        let (_, row) = failure(&format!("hang call=clEnqueueNDRangeKernel nth={launch}"), limits);
        assert!(hang_limit(&row) < 100, "{row:?}");
    }
}

#[test]
fn a_wait_may_take_as_long_as_one_that_has_returned() {
    let slow = "spin ms=2000 call=clEnqueueNDRangeKernel";
    let limits = "--mem 16KiB --queue private --threads 1 --timeout 1s --cycles 1";
    Bench::on(POCL).layer(slow).sweep(limits).exits(0);
    let rules =
        "spin ms=1000 call=clEnqueueNDRangeKernel nth=1; hang call=clEnqueueReadBuffer nth=3";
    let (_, row) = failure(rules, "--threads 1 --timeout 1s");
    assert!(hang_limit(&row) >= 3, "{row:?}");
}

#[test]
fn a_worker_that_stops_itself_has_hung() {
    for call in ["clEnqueueReadBuffer nth=3", "clBuildProgram"] {
        let (_, row) = failure(&format!("stop call={call}"), "--threads 1 --timeout 2s");
        assert_eq!(row["status"], "hang");
        assert!(call.starts_with(&row["failed_call"]) && !row["failed_call"].is_empty());
        assert!(row["reason"].starts_with("a signal stopped the process"), "{row:?}");
    }
}

#[test]
fn the_variables_of_amds_and_intels_drivers_are_recorded() {
    let steering = [
        "AMD_LOG_LEVEL",
        "DEBUG_CLR_BLIT_KERNARG_OPT",
        "EnableDirectSubmission",
        "IGC_ShaderDumpEnable",
        "NEOReadDebugKeys",
        "NEO_CACHE_PERSISTENT",
        "PAL_DISABLE_SDMA",
        "ROC_ACTIVE_WAIT_TIMEOUT",
    ];
    let others = ["NEOVIM_LOG", "AMD_API_KEY", "ROCKET_PORT"];
    let bench = steering.iter().chain(&others).fold(Bench::on(POCL), |it, name| it.env(name, "1"));
    let plan = bench.clstress("--dry-run --json").exits(0).json();
    let recorded = |name: &&str| plan["environment"][name] == "1";
    assert!(
        steering.iter().all(recorded) && !others.iter().any(recorded),
        "{}",
        plan["environment"]
    );
}
