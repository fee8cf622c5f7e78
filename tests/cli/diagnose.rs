//! `clstress diagnose` on real drivers, and on the layer's imitations of faults.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::common::{
    Bench, Driver, Finished, OCLGRIND, POCL, RUSTICL, eventually, lacks, lacks_program,
};

/// A failure that needs no kernel build, so that each trial is quick.
const QUICK: &str = "--scenario context-churn --cycles 2";
const AT_TWO_THREADS: &str = "abort call=clCreateCommandQueue threads=2";

fn diagnosis(bench: &Bench) -> Value {
    serde_json::from_str(&bench.read("run/diagnosis/diagnosis.json")).unwrap()
}

/// Diagnoses the failure that `flags` give. The budget is ample, so no result depends on speed.
fn diagnose(bench: &Bench, flags: &str) -> Value {
    bench.sweep(flags).exits(1);
    let printed = bench.clstress("diagnose run --budget 1h --json").exits(1).stdout;
    let found = diagnosis(bench);
    assert_eq!(found, serde_json::from_str::<Value>(&printed).unwrap());
    assert_eq!(found["search"], "complete");
    found
}

fn control<'a>(found: &'a Value, change: &str) -> &'a Value {
    let mut controls = found["controls"].as_array().unwrap().iter();
    controls.find(|control| control["change"] == change).unwrap_or_else(|| panic!("{found:#}"))
}

/// The reproducer failed where the fault is, and passes on `sound`.
fn assert_reproducer_tells_apart(bench: &Bench, sound: Driver) {
    let runs = &diagnosis(bench)["repro"];
    assert!(runs["failed"].as_u64() > Some(0), "{runs}");
    if lacks(sound) {
        return;
    }
    let elsewhere = Bench::on(sound);
    let mut cc = elsewhere.program("cc");
    cc.arg(bench.path("run/diagnosis/repro.c")).args(["-lOpenCL", "-lpthread", "-ldl"]);
    Finished::from(cc.output().unwrap()).exits(0);
    Finished::from(elsewhere.program("./a.out").output().unwrap()).exits(0).says("passed");
}

/// The founding report at 1/512 of its size.
#[test]
fn a_memory_budget_is_found_from_one_size() {
    let bench = Bench::on(POCL).layer("budget bytes=290816 overhead=512");
    // PoCL needs the linker. With no compiler and no gdb, the diagnosis is quicker.
    let bench = bench.only_programs(&["ld"]);
    let flags = "--threads 8 --mem 40KiB --queue private --matrix 16 --kernel naive --cycles 1";
    let found = diagnose(&bench, flags);
    bench.assert_fired("budget");
    assert_eq!(found["follows"], "total_memory");
    assert_eq!(found["total_memory_bytes"], 280 << 10);
    assert_eq!(control(&found, "matrix order 32")["effect"], "still_fails");
    assert_eq!(control(&found, "no kernel launch")["effect"], "avoids");
}

#[test]
fn oclgrinds_race_follows_threads_and_a_lock_avoids_it() {
    if lacks(OCLGRIND.only(&["21.10"])) {
        return;
    }
    let bench = Bench::on(OCLGRIND);
    let found = diagnose(&bench, "--threads 4 --mem 16KiB --queue private --matrix 16 --cycles 4");
    assert_eq!((&found["follows"], &found["smallest"]["threads"]), (&json!("threads"), &json!(2)));
    let mut workarounds = found["workarounds"].as_array().unwrap().iter();
    assert!(workarounds.any(|change| change["global_lock"] == true), "{found:#}");
    assert_reproducer_tells_apart(&bench, POCL);
}

#[test]
fn real_faults_have_reproducers_that_pass_on_another_driver() {
    for (faulty, flags, sound) in [
        (POCL.only(&["3.1"]), "--scenario cold-start --threads 2 --cycles 5", RUSTICL),
        (POCL.only(&["3.1"]), "--scenario events:release-in-callback --threads 1", RUSTICL),
        (RUSTICL.only(&["22.3"]), "--scenario flush-finish:private --threads 1 --mem 16KiB", POCL),
    ] {
        if lacks(faulty) {
            continue;
        }
        let bench = Bench::on(faulty);
        bench.sweep(&format!("{flags} --repeat 5 --fail-fast")).exits(1);
        bench.clstress("diagnose run --budget 1h").exits(1);
        assert_reproducer_tells_apart(&bench, sound);
    }
}

#[test]
fn the_report_has_what_a_maintainer_needs_and_nothing_private() {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim().to_string();
    let rules = format!("{AT_TWO_THREADS}; driver-version text=1.0,zelda@{host}:/home/zelda/cl");
    let bench = Bench::on(POCL).layer(&rules).env("USER", "zelda");
    let original = |bench: &Bench| ["run/trials.jsonl", "run/results.csv"].map(|f| bench.read(f));
    bench.sweep(&format!("{QUICK} --threads 4")).exits(1);
    let before = original(&bench);
    bench.clstress("diagnose run").exits(1).says("It depends on the number of threads");
    assert_eq!(original(&bench), before);

    let report = bench.read("run/diagnosis/bug-report.md");
    for part in [
        "# Portable Computing Language: crash (SIGABRT) in clCreateCommandQueue, with 2 threads",
        "**Rate:** 5 of 5",
        "| nearest passing | 1 thread | 0 of ",
        "Calls in flight: clCreateCommandQueue",
        "| ICD loader |",
        "cc repro.c -lOpenCL -lpthread\n",
        "int main(void)",
    ] {
        assert!(report.contains(part), "no {part:?} in\n{report}");
    }
    if !lacks_program("gdb") {
        assert!(
            report.contains("from gdb") && report.contains("1 thread that crashed:"),
            "{report}"
        );
    }
    for file in ["bug-report.md", "repro.c", "diagnosis.json"] {
        let text = bench.read(&format!("run/diagnosis/{file}"));
        assert!(!text.contains("zelda") && !text.contains(&format!("@{host}")), "{text}");
    }
    let command = report.lines().find_map(|line| line.strip_prefix("clstress ")).unwrap();
    bench.clstress(&format!("{command} --out again")).exits(1).says("2 threads, crash (SIGABRT)");
}

#[test]
fn a_diagnosis_goes_on_after_a_kill_and_survives_another() {
    let bench = Bench::on(POCL).layer(AT_TWO_THREADS).env("PATH", "/nowhere");
    bench.sweep(&format!("{QUICK} --threads 2,3 --keep-going")).exits(1);
    let record =
        || fs::read_to_string(bench.path("run/diagnosis/trials.jsonl")).unwrap_or_default();
    let mut first =
        bench.command("diagnose run --budget 2h").stderr(Stdio::null()).spawn().unwrap();
    eventually("two trials", || record().lines().count() > 4);
    first.kill().unwrap();
    first.wait().unwrap();
    let begun: Vec<String> = record().lines().take(4).map(String::from).collect();

    bench.clstress("resume run/diagnosis").exits(1).says("no C compiler");
    let (whole, found) = (record(), diagnosis(&bench));
    assert!(whole.lines().take(4).eq(&begun));
    assert_eq!((&found["follows"], &found["budget_s"]), (&json!("threads"), &json!(7200.0)));
    assert!(bench.read("run/diagnosis/bug-report.md").contains("gdb is not installed"));

    bench
        .clstress("diagnose run --trial 2 --budget 1ms")
        .says("diagnosis-trial-1")
        .says("--budget");
    assert_eq!(diagnosis(&bench)["trial_id"], 2);
    bench.clstress("diagnose run").exits(1).says("diagnosis-trial-2");
    assert_eq!(record(), whole);
}

#[test]
fn a_failure_that_stays_away_is_called_not_reproduced() {
    let bench = Bench::on(POCL).layer("abort call=clCreateCommandQueue process=1");
    bench.sweep(&format!("{QUICK} --threads 1")).exits(1);
    bench.clstress("diagnose run --budget 3s").exits(0).says("not reproduced in");
    let found = diagnosis(&bench);
    assert_eq!((&found["reproduced"], &found["follows"]), (&json!(false), &json!("unknown")));
    assert_eq!(found["workarounds"], json!([]));
}

#[test]
fn what_froze_the_machine_runs_only_when_asked() {
    let bench = Bench::on(POCL).layer("abort call=clCreateCommandQueue").env("PATH", "/nowhere");
    bench.sweep(&format!("{QUICK} --threads 1")).exits(1);
    let record = bench.read("run/trials.jsonl").replace(r#""crash""#, r#""lost""#);
    fs::write(bench.path("run/trials.jsonl"), record).unwrap();
    let fired = bench.layer_log();
    bench.clstress("diagnose run").exits(3).says("--retry-lost");
    assert_eq!(bench.layer_log(), fired);
    assert!(bench.read("run/diagnosis/repro.c").contains("clCreateCommandQueue"));
    bench.clstress("diagnose run --retry-lost").exits(1);
    assert_eq!(diagnosis(&bench)["follows"], "always");
}

#[test]
fn a_reproducer_that_froze_the_machine_runs_only_when_asked() {
    let bench = Bench::on(POCL).layer("abort call=clCreateCommandQueue");
    bench.sweep(&format!("{QUICK} --threads 1")).exits(1);
    bench.clstress("diagnose run --budget 1ms").says("repro.c failed in 1 of 1");
    fs::write(bench.path("run/diagnosis/.repro-running"), "an earlier boot").unwrap();
    bench.clstress("diagnose run").says("it may freeze the machine");
    bench.clstress("diagnose run --retry-lost").says("repro.c failed in 1 of 1");
}

#[test]
fn a_scenario_with_another_api_gives_the_command_instead_of_a_reproducer() {
    let bench = Bench::on(POCL).layer("gl-sharing; abort call=clEnqueueAcquireGLObjects");
    bench.sweep("--scenario gl-sharing:128-at-once --threads 1 --cycles 1").exits(1);
    bench.clstress("diagnose run --budget 1ms");
    let report = bench.read("run/diagnosis/bug-report.md");
    assert!(report.contains("--scenario gl-sharing:128-at-once") && !report.contains("cc repro.c"));
    assert!(report.contains("There is no repro.c, since clstress cannot print"), "{report}");
    assert!(diagnosis(&bench)["repro"].is_null() && !bench.path("run/diagnosis/repro.c").exists());
}

#[test]
fn bad_requests_are_named_and_write_nothing() {
    let bench = Bench::on(POCL).layer(AT_TWO_THREADS);
    bench.clstress("diagnose run").exits(2).says("not a run folder");
    bench.clstress(&format!("{QUICK} --threads 1 --out sound")).exits(0);
    bench.clstress("diagnose sound").exits(2).says("nothing to diagnose");
    bench.sweep(&format!("{QUICK} --threads 1,2")).exits(1);
    bench.clstress("diagnose run --trial 1").exits(2).says("the smallest failure is trial 2");
    bench.clstress("diagnose run --trial 9").exits(2).says("no trial 9");
    let bench = bench.env("OCL_ICD_VENDORS", ".");
    bench.clstress("diagnose run").exits(2).says("the run began with OCL_ICD_VENDORS");
    assert!(!bench.path("run/diagnosis").exists() && !bench.path("sound/diagnosis").exists());
}

#[test]
fn another_fault_on_the_way_down_is_listed_apart() {
    let rules = "segv call=clCreateContext threads=4; error call=clReleaseContext code=-34 from=4 threads=2";
    let bench = Bench::on(POCL).layer(rules).env("PATH", "/nowhere");
    let found = diagnose(&bench, &format!("{QUICK} --threads 5"));
    assert_eq!(found["smallest"]["threads"], 4);
    assert_eq!(found["other_faults"][0]["error_code"], -34);
    let report = bench.read("run/diagnosis/bug-report.md");
    let (own, others) = report.split_once("## Other failures").unwrap();
    assert!(
        !own.split("## One change").next().unwrap().contains("-34") && others.contains("-34"),
        "{report}"
    );
}
