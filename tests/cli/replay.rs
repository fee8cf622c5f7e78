//! `clstress record`, `--replay`, and `diagnose` on a recorded failure.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::common::{BINARY, Bench, Finished, OCLGRIND, POCL, column, lacks};
use crate::repro::renumber;
use crate::watch::{only_row, with_application};

fn record(bench: &Bench, arguments: &str) -> Finished {
    let _ = fs::remove_dir_all(bench.path("app"));
    bench.clstress(&format!("record --out app {arguments}"))
}

fn replay(bench: &Bench, arguments: &str) -> Finished {
    let _ = fs::remove_dir_all(bench.path("run"));
    bench.clstress(&format!("--replay app --out run --cycles 1 {arguments}"))
}

fn recorded_private() -> Bench {
    let bench = with_application("private");
    record(&bench, "-- ./private").exits(0).says("holds the program's kernels and data");
    bench
}

fn diagnosed(bench: &Bench) -> Value {
    bench.clstress("diagnose app --budget 3m").exits(1);
    serde_json::from_str(&bench.read("app/diagnosis/diagnosis.json")).unwrap()
}

#[test]
fn a_recording_is_a_scenario_whose_output_is_equal_and_whose_builds_are_timed_apart() {
    let bench = recorded_private();
    assert_eq!(bench.read("app/logs/trial-1.log"), "the end\n");
    replay(&bench, "--threads 1,3").exits(0).says("40 from kernels and 1 from transfers alone");
    let rows = bench.csv("run/replays.csv");
    assert_eq!(column(&rows, "scenario"), ["replay:private"; 2]);
    assert_eq!(column(&rows, "differing_outputs"), ["0"; 2]);
    assert!(rows[0]["build_s"].parse::<f64>().unwrap() > 0.0);
    bench
        .clstress("check --replay app --threads 2 --cycles 1 --out checked")
        .exits(0)
        .says("replay:private");
    bench.clstress("tune --replay app --dry-run").exits(0);

    for (run, copy) in [("app", "copy-of-app"), ("run", "copy-of-run")] {
        bench.clstress(&format!("report {run} --anonymous-copy {copy}")).exits(0);
        assert!(!bench.path(copy).join("recording").exists());
        assert!(!bench.read(&format!("{copy}/run.json")).contains("recording\""));
    }
    bench.clstress("--replay copy-of-app").exits(2).says("holds no recording");
    record(&bench, "-- ./private crashes").exits(1);
    bench.clstress("resume run").exits(2).says("has changed since this run began");
}

#[test]
fn the_latency_of_a_pass_includes_the_calls_of_its_threads() {
    // One of the two threads makes at least 20 of the 40 reads.
    let bench = recorded_private().layer("sleep ms=5 call=clEnqueueReadBuffer");
    replay(&bench, "--threads 1").exits(0);
    let cycle = bench.csv("run/latency.csv").pop().unwrap();
    assert!(cycle["mean_us"].parse::<f64>().unwrap() >= 100e3, "{cycle:?}");
}

#[test]
fn output_that_differs_is_wrong_only_where_it_is_known_to_be_stable() {
    let bench = recorded_private().layer("flip call=clEnqueueReadImage offset=5");
    replay(&bench, "--threads 1")
        .exits(1)
        .says("(clEnqueueReadImage) differs from what was written, at byte 2");

    let bench = bench.layer("flip call=clEnqueueReadBuffer");
    replay(&bench, "--threads 1")
        .exits(0)
        .says("40 of 40 outputs from kernels differ")
        .says("That is no failure");

    // The two passes alone have 80 reads.
    let bench = bench.layer("flip call=clEnqueueReadBuffer from=81");
    replay(&bench, "--threads 1").exits(1).says("which it equalled in replays alone");
    assert_eq!([&only_row(&bench)["status"], &only_row(&bench)["blame"]], ["wrong", "unknown"]);

    let bench = bench.layer("flip call=clEnqueueReadBuffer from=41; driver-version text=other");
    replay(&bench, "--threads 1").exits(0).says("That is no failure");
}

#[test]
fn a_call_that_another_device_refuses_skips_the_trial_and_fails_only_the_recorded_one() {
    let refusal = "error call=clCreateImage code=-10";
    let bench = recorded_private().layer(refusal);
    replay(&bench, "--threads 1").exits(1);
    let bench = bench.layer(&format!("{refusal}; device-name text=other"));
    replay(&bench, "--threads 1").says("CL_IMAGE_FORMAT_NOT_SUPPORTED");
    assert_eq!(only_row(&bench)["status"], "skipped");
}

#[test]
fn a_recording_survives_a_kill_a_full_disk_and_its_limit_and_the_program_goes_on() {
    let bench = with_application("private");
    record(&bench, "-- ./private dies").exits(3);
    replay(&bench, "--threads 1").exits(0).says("40 from kernels");

    record(&bench, "--max-size 64KiB -- sh -c ./private;./private")
        .exits(0)
        .says("reached the limit of --max-size 64 KiB");
    assert_eq!(bench.read("app/logs/trial-1.log"), "the end\n".repeat(2));
    replay(&bench, "--threads 1").exits(0).says("it reached its limit there");

    // The program's parent is the recorder, and may then write no further.
    fs::remove_dir_all(bench.path("app")).unwrap();
    let fill_up = "./private; sleep 0.2; prlimit --pid $PPID --fsize=$(($(stat -c %s app/recording/*) + 50)); ./private";
    let recorded =
        bench.program(BINARY).args(["record", "--out", "app", "--", "sh", "-c", fill_up]).output();
    Finished::from(recorded.unwrap())
        .exits(0)
        .says("It ends before the program did: File too large");
    assert_eq!(bench.read("app/logs/trial-1.log"), "the end\n".repeat(2));
    replay(&bench, "--threads 1").exits(0).says("it is cut off or damaged there");
}

#[test]
fn a_call_that_cannot_be_recorded_is_named() {
    let bench = with_application("private");
    record(&bench, "-- ./private native")
        .exits(0)
        .says("cannot be recorded: clEnqueueNativeKernel");
    replay(&bench, "").exits(2).says("the application called clEnqueueNativeKernel");
}

#[test]
fn the_first_version_of_a_recording_replays() {
    let bench = Bench::on(POCL);
    let recording = format!("{}/recording-1", crate::common::FIXTURES);
    let replayed =
        bench.clstress(&format!("--replay {recording} --threads 1 --cycles 1 --out replayed"));
    replayed.exits(0).says("40 from kernels and 1 from transfers alone");
}

#[test]
fn a_drivers_crash_becomes_a_short_c_program_without_the_applications_secrets() {
    let bench = with_application("private").only_programs(&["ld", "cc", "as"]);
    let bench = bench.layer("segv call=clEnqueueCopyBufferToImage");
    record(&bench, "-- ./private").exits(1);
    let found = diagnosed(&bench);
    assert_eq!(
        (&found["blame"], &found["replay"]["calls"]),
        (&"driver".into(), &5.into()),
        "{found:#}"
    );
    assert_eq!(found["repro"]["failed"], found["repro"]["attempts"]);
    let source = bench.read("app/diagnosis/repro.c").to_lowercase();
    assert!(source.lines().count() <= 150, "{source}");
    assert!(
        ["nightingale", "patient", "private"].iter().all(|it| !source.contains(it)),
        "{source}"
    );
    let trials = bench.read("app/diagnosis/trials.jsonl");
    fs::rename(bench.path("app"), bench.path("moved")).unwrap();
    bench
        .clstress("diagnose moved")
        .exits(1)
        .says("holds none of the application's source, names or data");
    assert_eq!(
        bench.read("moved/diagnosis/trials.jsonl").matches("\"status\"").count(),
        trials.matches("\"status\"").count()
    );
}

#[test]
fn a_crash_in_the_program_does_not_replay_and_stays_its_own() {
    let bench = with_application("private").only_programs(&["ld"]);
    record(&bench, "-- ./private crashes").exits(1);
    bench
        .clstress("diagnose app --budget 20s")
        .exits(1)
        .says("A replay of the recorded calls did not fail")
        .says("Blame: application");
    assert!(!bench.path("app/diagnosis/repro.c").exists());
}

#[test]
fn a_recorded_kernel_that_leaves_its_memory_gets_no_report_against_the_driver() {
    if lacks(OCLGRIND) {
        return;
    }
    let bench = with_application("culprits");
    record(&bench, "-- ./culprits reads").exits(1);
    bench
        .clstress("diagnose app --budget 20s")
        .exits(1)
        .says("Blame: application")
        .says("in the kernel peek");
    assert!(!bench.path("app/diagnosis/repro.c").exists());
}

/// How often the layer saw each call with its arguments, whatever its objects' numbers.
fn take_calls(bench: &Bench) -> BTreeMap<String, usize> {
    let (log, mut counts) = (bench.read("calls"), BTreeMap::new());
    fs::remove_file(bench.path("calls")).unwrap();
    // A replay is given its device, waits for its builds, and has a place of its own for answers.
    let differs = |call: &&str| call.starts_with("clGet") || call.starts_with("clUnload");
    for call in
        log.lines().map(|line| line.split_once(' ').unwrap().1).filter(|call| !differs(call))
    {
        let call =
            if call.contains("Program(") { call.split(", callback").next().unwrap() } else { call };
        *counts.entry(renumber(call, |_| 0)).or_default() += 1;
    }
    counts
}

/// A unit test of the generator keeps the sample true to its seed.
#[test]
fn a_generated_program_that_is_printed_as_c_and_recorded_replays_with_the_same_calls() {
    const ADDED: [&str; 3] = ["clFlush", "clWaitForEvents", "clSetMemObjectDestructorCallback"];
    let sample = include_str!("snapshots/generated_programs.snap").split("# program ").skip(1);
    let bench = Bench::on(POCL).layer("");
    let bench = bench.env("CLSTRESS_LAYER_ARGS", "calls");
    let is_compared = |numbered: &&str| {
        fs::write(bench.path("program.scn"), numbered.split_once('\n').unwrap().1).unwrap();
        let printed = bench.clstress("scenario c program.scn --threads 2 --cycles 2").exits(0);
        fs::write(bench.path("program.c"), printed.stdout).unwrap();
        Finished::from(
            bench.program("cc").args(["program.c", "-lOpenCL", "-lpthread"]).output().unwrap(),
        )
        .exits(0);
        // After a failure, each pass of a replay makes the contexts and the programs too.
        fs::write(bench.path("fail.sh"), "rm -f calls; timeout 5 ./a.out && exit 7").unwrap();
        let recorded = record(&bench, "-- sh fail.sh");
        if !recorded.stdout.contains("exited with status 7") {
            return false;
        }
        let own = take_calls(&bench);
        let replayed = replay(&bench, "--threads 1 --timeout 5s");
        if replayed.code == Some(2) {
            assert!(
                ["which a replay cannot", "makes commands fail"]
                    .iter()
                    .any(|it| replayed.stderr.contains(it)),
                "{}",
                replayed.stderr
            );
            return false;
        }
        replayed.exits(0);
        let again = take_calls(&bench);
        for call in own.keys().chain(again.keys()) {
            // A trial makes one pass to warm up.
            let (twice, found) = (2 * own.get(call).unwrap_or(&0), *again.get(call).unwrap_or(&0));
            let may_be_added = ADDED.iter().any(|added| call.starts_with(added));
            assert!(
                found == twice || found > twice && may_be_added,
                "{call}: {found} for {twice} in {numbered}"
            );
        }
        true
    };
    let compared = sample.filter(is_compared).take(8).count();
    assert_eq!(compared, 8);
}
