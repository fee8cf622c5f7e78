//! A status says what happened, and the blame whose fault that is, as far as there is evidence.

use std::fs;

use crate::common::{Bench, OCLGRIND, POCL, Row, column, lacks};

const FILE: &str = "\
p = program \"own.cl\"

each thread:
  q = queue
  k = kernel p \"own\"
  source = buffer 256 read-only
  target = buffer 256
  loop:
    write q source
    launch q k source target items 64
    read q target await
";
const SOUND: &str = "to[at] = from[at];";
const OVERRUN: &str = "from[at + 1]; to[at] = from[at];";
const RUN: &str = "--scenario-file own.scn --cycles 5 --threads 1";

fn with_kernel(bench: Bench, text: &str, body: &str) -> Bench {
    let head = "kernel void own(global const volatile uint *from, global uint *to)";
    let source = format!("{head} {{\n  size_t at = get_global_id(0);\n  {body}\n}}\n");
    fs::write(bench.path("own.cl"), source).unwrap();
    fs::write(bench.path("own.scn"), text).unwrap();
    bench
}

fn verdict(row: &Row) -> [&str; 2] {
    [&row["status"], &row["blame"]]
}

/// The terminal's text, the page and the bug report of the run in `run`, with its diagnosis.
fn all_wording(bench: &Bench) -> (String, serde_json::Value) {
    let told = bench.clstress("report run").stdout;
    let diagnosed = bench.clstress("diagnose run --budget 2s").stdout;
    let files = ["report.html", "findings.md", "diagnosis/bug-report.md"];
    let files = files.map(|name| bench.read(&format!("run/{name}"))).join("\n");
    let json = serde_json::from_str(&bench.read("run/diagnosis/diagnosis.json")).unwrap();
    (told + &diagnosed + &files, json)
}

#[test]
fn a_users_kernel_excuses_nothing_that_comes_before_it() {
    for (rule, status) in [
        ("segv call=clBuildProgram", "crash"),
        ("segv call=clEnqueueWriteBuffer", "crash"),
        ("hang call=clEnqueueWriteBuffer", "hang"),
        ("error code=-36 call=clEnqueueWriteBuffer", "error"),
        // No kernel is a reason for this code.
        ("error code=-44 call=clCreateKernel", "error"),
    ] {
        let bench = with_kernel(Bench::on(POCL).layer(rule), FILE, SOUND);
        bench.sweep(&format!("{RUN} --timeout 1s")).exits(1).says("blame driver");
        assert_eq!(verdict(&bench.results()[0]), [status, "driver"], "{rule}");
    }
}

#[test]
fn a_real_crash_before_the_launch_is_the_drivers() {
    if lacks(POCL.only(&["3.1"])) {
        return;
    }
    let copy = "  part = sub target at 0 size 256\n  picture = image 8,8\n  loop:\n    \
                copy q part picture await";
    let bench = with_kernel(Bench::on(POCL), &FILE.replace("  loop:", copy), SOUND);
    bench.sweep(RUN).exits(1);
    assert_eq!(verdict(&bench.results()[0]), ["crash", "driver"]);
}

#[test]
fn a_failure_after_the_launch_accuses_and_excuses_nobody() {
    for (rule, status) in [
        ("segv call=clEnqueueReadBuffer", "crash"),
        ("abort call=clEnqueueReadBuffer nth=9", "crash"),
        ("flip nth=9", "wrong"),
    ] {
        let bench = with_kernel(Bench::on(POCL).layer(rule), FILE, SOUND);
        let told = bench.sweep(RUN).exits(1).says("No other target ran this config");
        assert_eq!(told.stdout.contains("printed: clstress-test-layer"), rule.contains("abort"));
        assert_eq!(verdict(&bench.results()[0]), [status, "unknown"], "{rule}");
        let (wording, json) = all_wording(&bench);
        for claim in ["not safe", "specification", "not the driver"] {
            assert!(!wording.contains(claim), "{claim} in {wording}");
        }
        assert!(wording.contains("**Blame:** unknown."), "{wording}");
        assert_eq!(json["blame"], "unknown");
        assert!(json["evidence"][0].as_str().unwrap().contains("user's kernel had been launched"));
    }
}

#[test]
fn an_unknown_failure_says_how_the_other_targets_fared() {
    let bench = Bench::on(POCL).layer("segv call=clEnqueueReadBuffer process=1");
    let bench = with_kernel(bench, FILE, SOUND);
    let icd = POCL.icd;
    let told = bench.sweep(&format!("{RUN} --driver a={icd} --driver b={icd}")).exits(1);
    let passed = bench.results().into_iter().find(|row| verdict(row) == ["pass", ""]).unwrap();
    told.says(&format!("It passes on {}.", passed["target"]));
}

#[test]
fn a_diagnosis_that_no_longer_needs_the_users_kernel_blames_the_driver() {
    let bench = with_kernel(Bench::on(POCL).layer("segv call=clEnqueueReadBuffer"), FILE, SOUND);
    bench.sweep(RUN).exits(1);
    assert_eq!(verdict(&bench.results()[0]), ["crash", "unknown"]);
    assert_eq!(bench.clstress("diagnose run --json").exits(1).json()["blame"], "driver");
}

#[test]
fn a_kernel_that_is_refused_is_named_with_its_line_and_argument() {
    for (from, to, words) in [
        ("to[at]", "oops", "line 1: own.cl does not build"),
        ("\"own\"", "\"other\"", "line 5: the program has no kernel `other`"),
        ("source target items", "source 7 items", "line 10: the kernel `own` refuses argument 2"),
        ("target items", "target 7 items", "line 10: the kernel `own` refuses argument 3, `7`"),
        ("source target items", "source items", "`own` has an argument 2 that the launch"),
    ] {
        let (text, body) = (FILE.replace(from, to), SOUND.replace(from, to));
        let bench = with_kernel(Bench::on(POCL), &text, &body);
        bench.sweep(RUN).exits(3).says("aborted because of your kernel");
        let row = &bench.results()[0];
        assert_eq!(verdict(row), ["aborted", "application"]);
        assert!(row["reason"].contains(words), "{row:?}");
    }
    // The first thread's kernel has taken the same argument.
    let later = Bench::on(POCL).layer("error code=-50 call=clSetKernelArg threads=2");
    let bench = with_kernel(later, FILE, SOUND);
    bench.sweep("--scenario-file own.scn --cycles 5 --threads 2").exits(1);
    assert_eq!(verdict(&bench.results()[0]), ["error", "unknown"]);
}

#[test]
fn a_checking_driver_convicts_a_kernel_that_leaves_its_memory() {
    if lacks(OCLGRIND) {
        return;
    }
    with_kernel(Bench::on(OCLGRIND), FILE, SOUND).sweep(RUN).exits(0);
    for threads in [1, 2] {
        let bench = with_kernel(Bench::on(OCLGRIND), FILE, OVERRUN);
        let flags = format!("--scenario-file own.scn --cycles 5 --threads {threads}");
        bench.sweep(&flags).exits(1).says("Invalid read of size 4").says("blame application");
        let row = &bench.results()[0];
        assert_eq!(verdict(row), ["sanitizer", "application"]);
        assert!(row["reason"].contains("in the kernel own, line 3"), "{row:?}");
        assert!(bench.read("run/logs/trial-1.log").contains("from[at + 1]"));
    }

    let bench = with_kernel(Bench::on(POCL), FILE, OVERRUN);
    let drivers = format!("--driver a={} --driver b={}", POCL.icd, OCLGRIND.icd);
    bench.sweep(&format!("{RUN} {drivers}")).exits(1);
    for input in ["run", "run/results.csv"] {
        bench.clstress(&format!("compare {input} --fail-on-regression")).exits(4);
    }
    let (wording, json) = all_wording(&bench);
    assert_eq!(json["blame"], "application");
    assert!(json["repro"]["failure"].as_str().unwrap().starts_with("Invalid read"), "{json}");
    assert!(!wording.contains("specification") && !wording.contains("not safe"), "{wording}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_users_kernel_gets_the_controls_of_a_watched_application() {
    let spills = format!("{SOUND} if (at == 63) to[65] = 1;");
    // The overrun stays within what PoCL allocates, so the layer supplies the failure.
    let bench = Bench::on(POCL).layer("error code=-36 call=clEnqueueNDRangeKernel nth=4");
    let bench = with_kernel(bench, &FILE.replace("256", "260"), &spills);
    bench.sweep(RUN).exits(1);
    assert_eq!(bench.results()[0]["blame"], "unknown");
    let told = bench.clstress("diagnose run").exits(1).says("Blame: application");
    let told = told.says("a finish after every command");
    told.says("a write at byte 260 of a buffer of 260 bytes, in the kernel own");
}

#[test]
fn memory_may_be_refused_wherever_it_is_first_used() {
    let in_loop = "each thread:\n  q = queue\n  loop:\n    m = buffer 1KiB\n    write q m await\n";
    let before = |line| in_loop.replace("  loop:\n    m = buffer 1KiB", line);
    for (text, rule, expected) in [
        (in_loop.into(), "code=-4 nth=4", ["exhausted", "system"]),
        (in_loop.into(), "code=-5 nth=4", ["error", "unknown"]),
        (before("  m = buffer 1KiB\n  loop:"), "code=-4 nth=4", ["error", "driver"]),
        (before("  m = buffer 1KiB count 4\n  loop:"), "code=-4 nth=4", ["exhausted", "system"]),
        (before("  m = buffer 1KiB count 4\n  loop:"), "code=-4 nth=9", ["error", "driver"]),
    ] {
        let bench = Bench::on(POCL).layer(&format!("error call=clEnqueueWriteBuffer {rule}"));
        fs::write(bench.path("own.scn"), &text).unwrap();
        bench.sweep("--scenario-file own.scn --threads 1 --cycles 20").exits(1);
        assert_eq!(verdict(&bench.results()[0]), expected, "{rule}: {text}");
    }
}

#[test]
fn the_specification_is_cited_only_for_what_it_promises() {
    let failing = "counts crashes\neach thread:\n  q = queue\n  m = buffer 256\n  loop:\n    \
                   gate = user-event\n    write q m after gate\n    fail gate\n";
    let bench = Bench::on(POCL).layer("segv call=clSetUserEventStatus");
    fs::write(bench.path("own.scn"), failing).unwrap();
    bench.sweep(RUN).exits(1);
    assert_eq!(column(&bench.results(), "basis"), ["robustness"]);
    let (wording, json) = all_wording(&bench);
    assert_eq!(json["blame"], "driver");
    assert!(wording.contains("does not promise it") && !wording.contains("specification allows"));

    let bench = Bench::on(POCL).layer("leak threads=1 call=clCreateCommandQueue");
    let told = bench.sweep("check --scenario queue-churn:in-flight --threads 1").exits(1);
    assert_eq!(verdict(&bench.results()[0]), ["leak", "driver"]);
    assert_eq!(column(&bench.results(), "basis"), ["robustness"]);
    told.says("queue-churn:in-flight  robustness  leak");
    let (wording, _) = all_wording(&bench);
    assert!(!wording.contains("specification allows"), "{wording}");
}
