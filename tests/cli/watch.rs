//! `clstress watch`, on the small programs in `tests/applications`.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::common::{Bench, Finished, POCL, Row, column, eventually, lacks_program};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/applications");

/// A bench with the program `./NAME`.
pub fn with_application(name: &str) -> Bench {
    let bench = Bench::on(POCL);
    let flags = ["-g", "-o", name, "-Wl,--as-needed", "-lOpenCL", "-lpthread", "-ldl"];
    let compiled = bench.program("cc").arg(format!("{SOURCES}/{name}.c")).args(flags).output();
    Finished::from(compiled.unwrap()).exits(0);
    bench
}

/// Into a new folder `run`.
pub fn watch(bench: &Bench, arguments: &str) -> Finished {
    let _ = fs::remove_dir_all(bench.path("run"));
    bench.clstress(&format!("watch --out run {arguments}"))
}

pub fn only_row(bench: &Bench) -> Row {
    let [row] = bench.results().try_into().unwrap();
    row
}

fn calls_of(bench: &Bench, function: &str) -> Vec<u64> {
    let rows = bench.csv("run/calls.csv").into_iter().filter(|row| row["function"] == function);
    rows.map(|row| row["calls"].parse().unwrap()).collect()
}

#[test]
fn copies_sweep_and_each_ones_calls_and_output_are_kept() {
    let bench = with_application("lives");
    watch(&bench, "--copies 1,3 --trace -- ./lives error").exits(0).says("clGetPlatformIDs");
    let rows = bench.results();
    assert_eq!(column(&rows, "status"), ["pass", "pass"], "a handled error is no failure");
    assert_eq!(column(&rows, "cycles"), ["1", "3"]);
    assert_eq!(calls_of(&bench, "clFinish"), [2, 6]);
    assert_eq!(bench.read("run/logs/trial-1.log"), "done: error\n");
    assert_eq!(bench.read("run/logs/trial-2.log").matches("done: error").count(), 3);
    assert_eq!(bench.read("run/traces/trial-2.json").matches("clCreateBuffer").count(), 3);
    assert!(bench.read("run/report.html").contains("clCreateContext"));
}

#[test]
fn a_program_that_loads_opencl_at_run_time_is_seen_under_either_name() {
    let bench = with_application("loads");
    let script = "./loads libOpenCL.so && LD_PRELOAD= ./loads libOpenCL.so.1";
    watch(&bench, &format!("-- sh -c '{script}'")).exits(0);
    assert_eq!(calls_of(&bench, "clGetPlatformIDs"), [2]);
}

#[test]
fn an_idle_program_has_not_hung_and_threads_give_their_slots_back() {
    let bench = with_application("lives");
    watch(&bench, "--timeout 1500ms -- sh -c './lives idle; ./lives threads'").exits(0);
    assert_eq!(calls_of(&bench, "clFlush"), [3000]);
    assert_eq!(only_row(&bench)["notes"], "");
}

#[test]
fn a_function_of_an_extension_works_and_is_timed() {
    let bench = with_application("lives");
    watch(&bench, "-- ./lives extension").exits(0);
    assert_eq!(calls_of(&bench, "a function of an extension"), [1]);
}

#[test]
fn a_crash_a_hang_and_an_exit_status_are_rows_that_accuse_nobody() {
    let ended = |rules: &str, arguments: &str, says: &str| {
        let bench = with_application("lives").layer(rules);
        watch(&bench, arguments).exits(1).says(says);
        let row = only_row(&bench);
        assert_eq!(row["blame"], "unknown");
        ["status", "failed_call", "signal"].map(|name| row[name].clone())
    };
    let thread = "in clFinish, after clGetPlatformIDs, clGetDeviceIDs, clCreateContext";
    assert_eq!(
        ended("segv call=clFinish", "-- ./lives on", thread),
        ["crash", "clFinish", "SIGSEGV"]
    );
    assert_eq!(
        ended("hang call=clFinish", "--timeout 2s -- ./lives on", thread),
        ["hang", "clFinish", ""]
    );
    assert_eq!(
        ended("", "-- ./lives exit", "exited with status 9, after CL_INVALID_VALUE"),
        ["error", "clEnqueueReadBuffer", ""]
    );
    assert_eq!(
        ended("abort call=clFinish", "-- sh -c './lives on; true'", thread),
        ["crash", "clFinish", "SIGABRT"]
    );
    assert_eq!(
        ended("hang-at-exit call=clCreateContext", "--timeout 2s -- ./lives on", "in exit"),
        ["hang", "exit", ""]
    );
    // The shell hides the crash of its child.
    assert_eq!(
        ended("", "-- sh -c './lives crash; true'", "at lives+0x"),
        ["crash", "", "SIGSEGV"]
    );
}

#[test]
fn a_hang_shows_the_threads_of_every_copy() {
    let bench = with_application("lives").layer("hang call=clFinish");
    let finished = watch(&bench, "--copies 2 --timeout 3s -- ./lives on").exits(1);
    finished.says("copy 0, thread").says("copy 1, thread").says("watch --device 0 --copies 2");
}

#[test]
fn a_program_may_print_what_looks_like_a_checkers_report() {
    watch(&with_application("lives"), "-- ./lives on 'timings\n\tKernel: blur'").exits(0);
}

fn daemon_is_gone(bench: &Bench) -> bool {
    kill(Pid::from_raw(bench.read("daemon").parse().unwrap()), None).is_err()
}

#[test]
fn nothing_is_left_running_after_an_exit_an_interrupt_or_a_kill() {
    let bench = with_application("lives");
    watch(&bench, "-- ./lives daemon").exits(0).says("left running");
    assert!(daemon_is_gone(&bench));
    for (signal, folder) in [(Signal::SIGINT, "interrupted"), (Signal::SIGKILL, "killed")] {
        fs::remove_file(bench.path("daemon")).unwrap();
        let mut command = bench.command(&format!("watch --out {folder} -- ./lives stay"));
        let supervisor = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually("the daemon starts", || bench.path("daemon").exists());
        kill(Pid::from_raw(supervisor.id() as i32), signal).unwrap();
        let finished = Finished::from(supervisor.wait_with_output().unwrap());
        if signal == Signal::SIGINT {
            finished.exits(130).says("clstress resume interrupted");
        }
        eventually("the daemon ends", || daemon_is_gone(&bench));
    }
}

#[test]
fn a_run_resumes_only_where_it_began() {
    let bench = with_application("lives");
    watch(&bench, "--repeat 2 -- ./lives on").exits(0);
    let journal = bench.read("run/trials.jsonl");
    let first_trial = String::from_iter(journal.split_inclusive('\n').take(2));
    fs::write(bench.path("run/trials.jsonl"), &first_trial).unwrap();
    bench.clstress("resume run").exits(0).says("1 more trial");
    assert_eq!(column(&bench.results(), "status"), ["pass", "pass"]);

    fs::write(bench.path("run/trials.jsonl"), first_trial).unwrap();
    let foreign =
        bench.read("run/run.json").replace("\"folder_stamp\": \"", "\"folder_stamp\": \"1");
    fs::write(bench.path("run/run.json"), foreign).unwrap();
    bench.clstress("resume run").exits(2).says("its command is not run");
}

#[test]
fn what_cannot_be_watched_gets_its_reason_and_never_passes() {
    let bench = with_application("lives");
    let write = |name: &str, bytes: &[u8], mode| {
        fs::write(bench.path(name), bytes).unwrap();
        fs::set_permissions(bench.path(name), fs::Permissions::from_mode(mode)).unwrap();
    };
    write("setuid", &fs::read(bench.path("lives")).unwrap(), 0o4700);
    write("narrow", b"\x7fELF\x01\x01\x01", 0o700);
    watch(&bench, "-- no-such-program").exits(2).says("there is no program");
    watch(&bench, "-- lives").exits(2).says("write ./lives");
    watch(&bench, "-- ./setuid").exits(2).says("setuid");
    watch(&bench, "-- ./narrow").exits(2).says("32-bit");
    watch(&bench, "-- true").exits(3).says("made no OpenCL call");
    watch(&bench, "-- env -i ./lives on").exits(3);
}

#[test]
fn an_anonymous_copy_has_no_argument_output_or_symbol_of_the_program() {
    if lacks_program("grep") {
        return;
    }
    let bench = with_application("lives");
    watch(&bench, "-- sh -c './lives on hunter2; ./lives crash'").exits(1);
    bench.clstress("report run --anonymous-copy copy");
    let holders = |folder: &str, text: &str| {
        Finished::from(bench.program("grep").args(["-rl", text, folder]).output().unwrap()).stdout
    };
    for private in ["hunter2", "lives", &bench.path("").to_string_lossy()[..15]] {
        assert_ne!(holders("run", private), "");
        assert_eq!(holders("copy", private), "", "{private}");
    }
    assert_eq!(column(&bench.csv("copy/results.csv"), "status"), ["crash"]);
    bench.clstress("resume copy").exits(2).says("lacks its command");
}
