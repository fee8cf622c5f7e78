//! `--context process`: every thread has a process, and the trial still has one window and one outcome.

use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::process::Process;

use crate::common::{Bench, POCL, column, eventually};

const THREE: &str = "--context process --threads 3 --mem 16KiB";

#[test]
fn all_processes_measure_in_one_window_however_late_one_starts() {
    let bench = Bench::on(POCL).layer("sleep ms=1000 call=clBuildProgram process=2");
    bench.sweep(&format!("{THREE} --duration 300ms --trace")).exits(0);
    bench.assert_fired("sleep");
    let [row] = &bench.results()[..] else { panic!("a process has no shared queue") };
    assert_eq!([&row["context"], &row["queue"], &row["threads"]], ["process", "private", "3"]);
    assert!(row["min_thread_cycles"].parse::<u32>().unwrap() >= 3);

    let trace: serde_json::Value =
        serde_json::from_str(&bench.read("run/traces/trial-1.json")).unwrap();
    let times = |process: u32, call: &str| {
        let events = trace["traceEvents"].as_array().unwrap().iter();
        let own = events.filter(|event| event["pid"] == process && event["name"] == call);
        own.map(|event| event["ts"].as_f64().unwrap()).collect::<Vec<_>>()
    };
    let last_launch = (1..=3).flat_map(|process| times(process, "clEnqueueNDRangeKernel"));
    let last_launch = last_launch.reduce(f64::max).unwrap();
    for process in 1..=3 {
        assert!(times(process, "clReleaseKernel")[0] > last_launch, "process {process}");
    }
}

#[test]
fn a_fault_in_any_process_is_named_with_its_thread() {
    for (rule, status, reason) in [
        ("segv call=clEnqueueNDRangeKernel nth=3", "crash", "SIGSEGV in clEnqueueNDRangeKernel"),
        ("hang call=clEnqueueReadBuffer nth=3", "hang", "clEnqueueReadBuffer did not return"),
        ("hang call=clCreateContext", "hang", "clCreateContext did not return"),
        ("flip call=clEnqueueReadBuffer nth=3", "wrong", "the result differs"),
        ("crash-at-exit call=clCreateContext", "crash", "SIGSEGV in exit"),
    ] {
        let bench = Bench::on(POCL).layer(&format!("{rule} process=2"));
        let timeout = if status == "hang" { "--timeout 3s" } else { "" };
        bench.sweep(&format!("{THREE} --duration 200ms {timeout}")).exits(1);
        let row = &bench.results()[0];
        assert_eq!(row["status"], status, "{rule}: {row:?}");
        assert!(row["reason"].starts_with(reason), "{rule}: {row:?}");
        let thread = row["notes"].strip_prefix("it happened in the process of thread ").unwrap();
        let errors = bench.csv("run/errors.csv");
        let expected = if rule.contains("nth") { thread } else { "" };
        assert_eq!(column(&errors, "thread"), [expected], "{rule}");
    }
}

/// A run in which one worker is stuck and two wait for it, with the ids of all three.
fn stuck(bench: &Bench) -> (Child, Vec<i32>) {
    let mut command = bench.command(&format!("{THREE} --out run"));
    let supervisor = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("a worker hangs", || bench.layer_log().contains("fired"));
    let all = procfs::process::all_processes().unwrap().flatten();
    let own = all.filter(|one| one.stat().is_ok_and(|stat| stat.ppid == supervisor.id() as i32));
    let workers: Vec<_> = own.map(|worker| worker.pid).collect();
    assert_eq!(workers.len(), 3);
    (supervisor, workers)
}

#[test]
fn every_worker_follows_ctrl_z_and_none_outlives_the_run() {
    let state = |&id: &i32| Some(Process::new(id).ok()?.stat().ok()?.state);
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let bench = Bench::on(POCL).layer("hang call=clEnqueueReadBuffer process=3 nth=3");
        let (mut supervisor, workers) = stuck(&bench);
        let id = Pid::from_raw(supervisor.id() as i32);
        kill(id, Signal::SIGTSTP).unwrap();
        let all = [&workers[..], &[id.as_raw()]].concat();
        eventually("all stop", || all.iter().all(|id| state(id) == Some('T')));
        kill(id, Signal::SIGCONT).unwrap();
        eventually("all go on", || all.iter().all(|id| state(id) != Some('T')));
        kill(id, signal).unwrap();
        supervisor.wait().unwrap();
        eventually("all are gone", || workers.iter().all(|id| state(id).is_none_or(|s| s == 'Z')));
    }
}

#[test]
fn the_c_program_has_a_process_for_each_thread_and_fails_with_any() {
    let bench = Bench::on(POCL);
    let source = bench.clstress(&format!("scenario c cycle {THREE} --cycles 5")).exits(0).stdout;
    std::fs::write(bench.path("repro.c"), source).unwrap();
    let flags = ["-Wall", "-Werror", "repro.c", "-lOpenCL", "-lpthread"];
    assert!(bench.program("cc").args(flags).status().unwrap().success());
    let run =
        |bench: &Bench| crate::common::Finished::from(bench.program("./a.out").output().unwrap());
    assert_eq!(run(&bench).exits(0).stdout, "passed\n");
    let bench = bench.layer("segv call=clEnqueueNDRangeKernel process=3 nth=4");
    run(&bench).exits(1).says("FAILED: a process died of signal 11");
}
