//! Signals, reboots, torn records and full disks lose no finished trial.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::common::{Bench, Finished, POCL, column, eventually};

const PLAN: &str = "--threads 1..3 --mem 16KiB --queue private --cycles 3 --out run";

/// The plan, as the argument of another command.
fn under(bench: &Bench, starter: &str) -> Command {
    let mut words = starter.split(' ');
    let mut command = bench.program(words.next().unwrap());
    command.args(words).arg(crate::common::BINARY).args(PLAN.split(' '));
    command
}

/// A run whose second trial stays inside a call. A resumed one gets through.
struct Stuck {
    bench: Bench,
    supervisor: Child,
    worker: i32,
}

impl Stuck {
    fn new() -> Self {
        // The tests themselves may have been started with a signal ignored.
        Self::started("hang", |bench| under(bench, "env --default-signal"))
    }

    fn started(action: &str, command: impl Fn(&Bench) -> Command) -> Self {
        let bench =
            Bench::on(POCL).layer(&format!("{action} call=clEnqueueReadBuffer process=2 nth=4"));
        let supervisor =
            command(&bench).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually("the second trial stalls", || bench.layer_log().contains("fired"));
        let is_worker = |process: &procfs::process::Process| {
            process.stat().is_ok_and(|stat| stat.ppid == supervisor.id() as i32)
        };
        let worker =
            procfs::process::all_processes().unwrap().flatten().find(is_worker).unwrap().pid;
        Self { bench, supervisor, worker }
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.supervisor.id() as i32), signal).unwrap();
    }

    fn worker_state(&self) -> Option<char> {
        procfs::process::Process::new(self.worker)
            .and_then(|worker| worker.stat())
            .ok()
            .map(|stat| stat.state)
    }

    fn finish(self) -> (Bench, Finished) {
        eventually("the worker is gone", || self.worker_state().is_none_or(|state| state == 'Z'));
        (self.bench, self.supervisor.wait_with_output().unwrap().into())
    }

    fn ended_by(signal: Signal) -> (Bench, Finished) {
        let stuck = Self::new();
        stuck.signal(signal);
        stuck.finish()
    }
}

#[track_caller]
fn assert_statuses(bench: &Bench, expected: &[&str]) {
    let rows = bench.results();
    assert_eq!(column(&rows, "status"), expected);
    assert_eq!(column(&rows, "trial_id"), ["1", "2", "3", "4"][..expected.len()]);
}

#[track_caller]
fn assert_resumes(bench: &Bench) {
    let first = bench.results().remove(0);
    bench.clstress("resume run").exits(0);
    assert_statuses(bench, &["pass"; 3]);
    assert_eq!(column(&bench.results(), "threads"), ["1", "2", "3"]);
    assert_eq!(bench.results()[0], first);
}

#[test]
fn an_interrupt_is_recorded_and_resumed() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let (bench, finished) = Stuck::ended_by(signal);
        finished.exits(130).says("clstress resume run");
        assert_statuses(&bench, &["pass", "interrupted"]);
        assert!(bench.path("run/report.html").exists());
        assert_resumes(&bench);
    }
}

#[test]
fn a_kill_leaves_no_worker_and_a_torn_line_is_survived() {
    let (bench, _) = Stuck::ended_by(Signal::SIGKILL);
    assert_statuses(&bench, &["pass"]);
    let mut record = fs::File::options().append(true).open(bench.path("run/trials.jsonl")).unwrap();
    record.write_all(b"{\"end\":{\"tick").unwrap();
    assert_resumes(&bench);
    let record = bench.read("run/trials.jsonl");
    bench.clstress("resume run").exits(0);
    assert_eq!(bench.read("run/trials.jsonl"), record, "a finished run gains nothing");
}

#[test]
fn a_reboot_loses_the_trial_and_it_is_rerun_only_when_asked() {
    let (bench, _) = Stuck::ended_by(Signal::SIGKILL);
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let record = bench.read("run/trials.jsonl").replace(boot_id.trim(), "an earlier boot");
    fs::write(bench.path("run/trials.jsonl"), record).unwrap();
    bench.clstress("resume run").exits(1).says("the machine went down");
    assert_statuses(&bench, &["pass", "lost", "skipped"]);
    bench.clstress("resume run --retry-lost").exits(1);
    assert_statuses(&bench, &["pass", "lost", "skipped", "pass"]);
}

#[test]
fn resume_refuses_a_changed_driver() {
    let (bench, _) = Stuck::ended_by(Signal::SIGINT);
    let bench = bench.layer("driver-version text=99.0");
    bench.clstress("resume run").exits(2).says("has changed").says("driver 99.0");
    assert_statuses(&bench, &["pass", "interrupted"]);
}

#[test]
fn a_worker_killed_from_outside_is_not_the_drivers_fault() {
    let stuck = Stuck::new();
    kill(Pid::from_raw(stuck.worker), Signal::SIGKILL).unwrap();
    let (bench, finished) = stuck.finish();
    finished.exits(3).says("not the driver's fault");
    assert_statuses(&bench, &["pass", "aborted", "pass"]);
}

#[test]
fn a_second_command_on_the_folder_is_refused() {
    let stuck = Stuck::new();
    let record = stuck.bench.read("run/trials.jsonl");
    for command in ["resume run", "report run"] {
        stuck.bench.clstress(command).exits(2).says("another clstress is using run");
    }
    stuck.bench.clstress(PLAN).exits(2).says("already holds a run");
    assert_eq!(stuck.bench.read("run/trials.jsonl"), record);
    stuck.signal(Signal::SIGINT);
    stuck.finish().1.exits(130);
}

#[test]
fn the_worker_follows_ctrl_z_which_is_no_hang() {
    let stuck =
        Stuck::started("sleep ms=2000", |bench| bench.command(&format!("{PLAN} --timeout 4s")));
    stuck.signal(Signal::SIGTSTP);
    eventually("the worker stops", || stuck.worker_state() == Some('T'));
    std::thread::sleep(std::time::Duration::from_secs(5));
    stuck.signal(Signal::SIGCONT);
    let (bench, finished) = stuck.finish();
    finished.exits(0);
    assert_eq!(bench.results()[1]["disturbed"], "true");
}

#[test]
fn nohup_still_works() {
    let stuck = Stuck::started("sleep ms=2000", |bench| under(bench, "nohup"));
    stuck.signal(Signal::SIGHUP);
    stuck.finish().1.exits(0);
}

#[test]
fn a_full_disk_is_a_clear_error_and_the_run_resumes() {
    if crate::common::lacks_program("prlimit") {
        return;
    }
    let stuck = Stuck::started("sleep ms=2000", |bench| under(bench, "env --ignore-signal=XFSZ"));
    let room = fs::metadata(stuck.bench.path("run/trials.jsonl")).unwrap().len();
    let limit = [format!("--pid={}", stuck.supervisor.id()), format!("--fsize={room}")];
    assert!(Command::new("prlimit").args(limit).status().unwrap().success());
    let (bench, finished) = stuck.finish();
    finished.exits(3).says("cannot write run/trials.jsonl: File too large");
    assert_resumes(&bench);
}
