//! `clstress explore` on a real driver, with the test layer's faults.

use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::common::{Bench, Finished, OCLGRIND, POCL, column, eventually, lacks, lacks_program};

/// What the other tests need of a driver too.
const EVERYDAY: &str =
    "threads,offsets,copy-host,several-queues,wait-lists,blocking,flush,finish,repeat";

/// Allows only the everyday features and those after `--with`, so that the driver's own faults,
/// whichever it has, stay out of reach.
fn exploring(flags: &str) -> String {
    let with = flags.split(' ').skip_while(|&word| word != "--with").nth(1).unwrap_or_default();
    let table = include_str!("../../docs/explore.md").split("| about | features |").nth(1).unwrap();
    let all = table.split("\n\n").next().unwrap().split('`').skip(1).step_by(2);
    let is_allowed = |name| EVERYDAY.split(',').chain(with.split(',')).any(|own| own == name);
    let without: Vec<_> = all.filter(|&name| !is_allowed(name)).collect();
    format!("explore --without {} {flags}", without.join(","))
}

fn explore(bench: &Bench, flags: &str) -> Finished {
    bench.clstress(&exploring(flags))
}

fn journal(bench: &Bench) -> Vec<serde_json::Value> {
    bench.read("run/trials.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The name and the text of each program that the journal has as running.
fn running(bench: &Bench) -> BTreeMap<String, String> {
    let mut open = BTreeMap::new();
    for line in journal(bench) {
        let ticket = &line["attempt"]["ticket"];
        if let Some(name) = ticket["config"]["scenario"].as_str() {
            open.insert(name.into(), ticket["file"]["text"].as_str().unwrap().into());
        }
        open.remove(line["attempt-end"].as_str().unwrap_or_default());
    }
    open
}

#[test]
fn a_fault_is_found_shrunk_replayed_and_then_expected() {
    let bench = Bench::on(POCL).layer("fill-offset");
    let flags = "--threads 1,2 --with fill --programs 30";
    let told = explore(&bench, &format!("{flags} --out run")).exits(1).says("1 fault in ");
    let told = told.says("A program that uses fill and offsets, on 1 thread, returns wrong data");
    let [row] = &bench.csv("run/faults.csv")[..] else { panic!("{}", told.stdout) };
    let cells = ["status", "basis", "failed", "attempts", "needs_threads", "folder"];
    assert_eq!(
        cells.map(|name| &*row[name]),
        ["wrong", "spec", "5", "5", "false", "faults/fill+offsets"]
    );
    assert!(row["operations"].parse::<u32>().unwrap() <= 5, "{row:?}");
    assert!(row["repro_failed"] == row["repro_attempts"] && row["repro_failed"] != "0", "{row:?}");
    assert!(bench.read("run/faults/fill+offsets/repro.c").lines().count() <= 100);
    assert!(bench.read("run/faults/fill+offsets/bug-report.md").contains("fill q buf at "));
    assert!(bench.read("run/report.html").contains("Confirmed faults against time"));

    let file = bench.path("run/faults/fill+offsets/fault.scn");
    let replay = format!("--scenario-file {} --threads 1 --cycles 3", file.display());
    bench.clstress(&replay).exits(1).says("wrong");
    Bench::on(POCL).clstress(&replay).exits(0);

    fs::remove_file(bench.path("run/faults.csv")).unwrap();
    assert_eq!(bench.clstress("report run").exits(1).stdout, told.stdout);
    assert_eq!(&bench.csv("run/faults.csv")[0], row);

    let known = bench.clstress("expect run").exits(0).says("explore:fill+offsets").stdout;
    fs::write(bench.path("known.toml"), known).unwrap();
    explore(&bench, &format!("{flags} --expect known.toml --out next")).exits(0);
    assert_eq!(column(&bench.csv("next/faults.csv"), "expected"), ["true"]);

    // A fault that was saved under a more lenient lint.
    let mut last = journal(&bench).into_iter().rfind(|it| it["checkpoint"].is_object()).unwrap();
    let fault = &mut last["checkpoint"]["searches"][0]["faults"][0];
    fault["text"] = "each thread:\n m = buffer 4\n loop:\n  destructor m\n".into();
    fault["checks"].take();
    fs::write(bench.path("run/trials.jsonl"), bench.read("run/trials.jsonl") + &last.to_string())
        .unwrap();
    bench.clstress("resume run").says("1 fault in ");
    assert!(bench.read("run/faults/fill+offsets/bug-report.md").contains("is not legal: line"));
    assert_eq!(column(&bench.csv("run/faults.csv"), "blame"), ["unknown"]);
    bench.clstress("diagnose run").exits(2).says("is not legal");
}

#[test]
fn each_fault_is_named_by_what_it_needs() {
    for (action, with, name, status) in [
        ("rectangle-row", "rectangles,offsets", "rectangles+offsets", "wrong"),
        ("short-svm-fill", "svm,fill", "svm+fill", "wrong"),
        (
            "migrate-crash",
            "migrate,alloc-host,profiling,large",
            "migrate+alloc-host+profiling",
            "crash",
        ),
        ("fill-hang", "images,fill,out-of-order", "images+out-of-order+fill", "hang"),
    ] {
        let bench = Bench::on(POCL).layer(action);
        let flags = format!("--threads 1 --with {with} --workers 1 --timeout 2s --out run");
        explore(&bench, &flags).exits(1).says("leave no program to run");
        let rows = bench.csv("run/faults.csv");
        assert_eq!((column(&rows, "fault"), column(&rows, "status")), (vec![name], vec![status]));
    }
}

#[test]
fn a_fault_has_stacks_and_can_be_diagnosed() {
    let bench = Bench::on(POCL).layer("abort call=clEnqueueFillBuffer");
    explore(&bench, "--threads 1 --with fill --workers 1 --out run").exits(1);
    if !lacks_program("gdb") {
        let report = bench.read("run/faults/fill/bug-report.md");
        let (_, stack) = report.split_once("1 thread that crashed:").expect(&report);
        assert!(stack.split("\n\n").next().unwrap().contains("clEnqueueFillBuffer"), "{report}");
    }

    let bench = bench.env("PATH", "/nowhere");
    bench.clstress("diagnose run --fault map").exits(2).says("no fault map; its faults are fill");
    assert!(!bench.path("run/diagnosis").exists());
    let found = bench.clstress("diagnose run --fault fill --budget 1h --json").exits(1).json();
    assert_eq!((&found["search"], &found["blame"]), (&"complete".into(), &"driver".into()));
    assert_eq!(found["example"]["failed_call"], "clEnqueueFillBuffer");
    let command = found["command"].as_str().unwrap().strip_prefix("clstress ").unwrap();
    bench.clstress(command).exits(1).says("crash (SIGABRT)");
    let record = bench.read("run/diagnosis/trials.jsonl");
    for command in ["diagnose run", "resume run/diagnosis"] {
        bench.clstress(command).exits(1).says("in clEnqueueFillBuffer");
    }
    assert_eq!(bench.read("run/diagnosis/trials.jsonl"), record);
}

#[test]
fn a_failure_that_does_not_come_again_is_no_fault() {
    let bench = Bench::on(POCL).layer("segv call=clEnqueueFillBuffer process=1");
    let told = explore(&bench, "--threads 1 --with fill --programs 8 --workers 1 --out run");
    told.exits(0).says("0 faults in 8 programs").says("it did not fail again");
    assert!(bench.read("run/faults.csv").starts_with("run_id,target,fault,"));
    assert!(bench.csv("run/faults.csv").is_empty());
    let kept = fs::read_dir(bench.path("run/unconfirmed")).unwrap().next().unwrap().unwrap();
    bench
        .clstress(&format!("scenario lint {}", kept.path().with_extension("scn").display()))
        .exits(0);
}

#[test]
fn many_programs_share_a_process() {
    // The layer logs a rule once in each process.
    let bench = Bench::on(POCL).layer("sleep ms=1 call=clCreateContext nth=1");
    explore(&bench, "--threads 1,2 --programs 40 --out run").exits(0).says("in 40 programs");
    let processes = bench.layer_log().matches("fired sleep").count();
    assert!(processes < 20, "{processes}");
}

/// An exploration whose first build stays inside the call, with the ids of its fork server and worker.
#[cfg(target_os = "linux")]
fn stalled_in_forked_worker() -> (Bench, std::process::Child, [i32; 2]) {
    // A build may be silent for longer than any other call.
    let bench = Bench::on(POCL).layer("hang call=clBuildProgram process=1");
    let flags = "--threads 1 --with kernels --programs 3 --workers 1 --perturb off --out run";
    let mut command = bench.command(&exploring(flags));
    let supervisor = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("a program stalls", || bench.layer_log().contains("fired hang"));
    let child_of = |parent: i32| {
        let all = procfs::process::all_processes().unwrap().flatten();
        all.filter_map(|it| it.stat().ok()).find(|it| it.ppid == parent).unwrap().pid
    };
    let server = child_of(supervisor.id() as i32);
    let ids = [server, child_of(server)];
    (bench, supervisor, ids)
}

#[cfg(target_os = "linux")]
#[test]
fn forked_workers_and_their_server_die_with_the_supervisor() {
    let (_bench, mut supervisor, ids) = stalled_in_forked_worker();
    supervisor.kill().and_then(|()| supervisor.wait()).unwrap();
    let has_ended = |id| {
        let stat = procfs::process::Process::new(id).and_then(|it| it.stat());
        stat.map_or(true, |it| it.state == 'Z')
    };
    eventually("both have ended", || ids.into_iter().all(has_ended));
}

#[cfg(target_os = "linux")]
#[test]
fn the_search_goes_on_without_a_fault_when_its_fork_server_dies() {
    let (_bench, supervisor, [server, _]) = stalled_in_forked_worker();
    kill(Pid::from_raw(server), Signal::SIGKILL).unwrap();
    Finished::from(supervisor.wait_with_output().unwrap()).exits(0).says("0 faults in 3 programs");
}

#[test]
fn a_failure_that_needs_earlier_programs_is_kept_with_them() {
    let bench = Bench::on(POCL).layer("segv call=clCreateContext nth=3");
    let found = explore(&bench, "--threads 1 --programs 4 --out run --json").exits(0).json();
    assert_eq!(["programs", "unconfirmed"].map(|key| &found["targets"][0][key]), [4, 1]);
    let journal = bench.read("run/trials.jsonl");
    assert!(journal.contains("only after 2 other programs in the same process"));
    // The three programs, and the last one's log.
    assert_eq!(fs::read_dir(bench.path("run/unconfirmed")).unwrap().count(), 4);
    assert!(bench.read("run/unconfirmed/program-0-2.log").contains("libclstress_test_layer.so("));
}

#[test]
fn a_machine_that_is_slow_to_start_a_program_shows_no_fault() {
    let flags = "--threads 1 --with sub-buffers --timeout 1s --programs 1 --out run";
    let bench = Bench::on(POCL).layer("sleep ms=1500 call=clCreateSubBuffer nth=1");
    explore(&bench, flags).exits(0).says("0 faults in 1 program");
    assert!(bench.read("run/trials.jsonl").contains("its shrunk program did not fail again"));

    // The listing and the two plainest programs come first.
    let bench = Bench::on(POCL).layer("hang call=clGetDeviceIDs process=4");
    let told = explore(&bench, "--threads 1 --programs 3 --workers 1 --out run").exits(0);
    assert!(!told.stdout.contains("Not confirmed"), "{}", told.stdout);
    bench.assert_fired("hang");
}

#[test]
fn oclgrind_objects_to_no_program() {
    if lacks(OCLGRIND) {
        return;
    }
    let bench = Bench::checking_oclgrind();
    // The simulator has faults of its own in these.
    let without = "short-lived-threads,together,callbacks,exhaustion,user-events,barriers,markers";
    let flags = format!("explore --threads 1 --without {without} --programs 40 --out run --json");
    let found = &bench.clstress(&flags).exits(0).json()["targets"][0];
    assert_eq!((&found["programs"], &found["unconfirmed"]), (&40.into(), &0.into()));
    assert_eq!(fs::read_to_string(bench.path("oclgrind.log")).unwrap_or_default(), "");
}

#[test]
fn the_reproducer_of_a_lost_callback_ends() {
    if lacks(OCLGRIND.only(&["21.10"])) {
        return;
    }
    let bench = Bench::on(OCLGRIND);
    let without = "short-lived-threads,together,out-of-order,user-events,kernels";
    let flags = "--threads 1 --with callbacks --workers 1 --timeout 1s --out run";
    bench.clstress(&format!("explore {flags} --without {without}")).exits(1).says("never ran");
    assert_ne!(bench.csv("run/faults.csv")[0]["repro_failed"], "0");
}

/// An exploration whose first fill stayed inside the call until the signal came.
fn ended_by(signal: Signal) -> (Bench, Finished) {
    let bench = Bench::on(POCL).layer("device-type gpu; hang call=clEnqueueFillBuffer process=1");
    let flags = "--threads 1 --with fill --programs 6 --timeout 5m --out run";
    let mut command = bench.command(&exploring(flags));
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("a program stalls", || bench.layer_log().contains("fired hang"));
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
    (bench, child.wait_with_output().unwrap().into())
}

fn restart_machine(bench: &Bench) {
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let journal = bench.read("run/trials.jsonl").replace(boot_id.trim(), "an earlier boot");
    fs::write(bench.path("run/trials.jsonl"), journal).unwrap();
}

#[test]
fn it_resumes_after_an_interrupt_or_a_kill() {
    let (interrupted, told) = ended_by(Signal::SIGINT);
    told.exits(130).says("clstress resume run");
    let (killed, _) = ended_by(Signal::SIGKILL);
    assert_eq!(running(&killed).len(), 1);
    for bench in [interrupted, killed] {
        bench.clstress("resume run").exits(0).says("0 faults in 6 programs");
        assert_eq!(running(&bench).len(), 0);
    }
}

#[test]
fn the_program_that_took_the_machine_down_is_kept_and_avoided() {
    let (bench, _) = ended_by(Signal::SIGKILL);
    let (name, text) = running(&bench).pop_first().unwrap();
    restart_machine(&bench);
    for command in ["report run", "resume run"] {
        bench.clstress(command).says("the machine went down while it ran");
        let kept = bench.read(&format!("run/unconfirmed/{name}"));
        assert_eq!(kept, format!("# Run it with --threads 1\n{text}"));
    }
    let retried = bench.clstress("resume run --retry-lost --json").exits(0).json();
    assert_eq!(retried["targets"][0]["unconfirmed"], 0);
}

#[test]
fn a_batch_that_ran_when_the_machine_went_down_is_named_and_rules_nothing_out() {
    let bench = Bench::on(POCL).layer("sleep ms=200 call=clEnqueueFillBuffer");
    let flags = "--threads 1 --with fill --programs 9 --perturb heap --out run";
    let mut command = bench.command(&exploring(flags));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("a batch runs", || bench.layer_log().contains("fired sleep"));
    child.kill().and_then(|()| child.wait()).unwrap();
    let batch = running(&bench);
    assert_eq!(batch.len(), 9);
    restart_machine(&bench);
    let bench = bench.layer("");
    bench.clstress("resume run").says("0 faults in 9 programs").says("while its batch ran");
    for (name, text) in batch {
        assert!(bench.read(&format!("run/unconfirmed/{name}")).ends_with(&text));
    }
}

#[test]
fn on_a_gpu_it_warns_and_stops_at_the_first_error() {
    let bench = Bench::on(POCL).layer("device-type gpu; error code=-36 call=clEnqueueFillBuffer");
    let flags = "--threads 1 --with fill --programs 20";
    let told = explore(&bench, &format!("{flags} --out run")).exits(4);
    told.says("is a GPU. Generated programs can reset it").says("without --keep-going");
    assert_eq!(bench.layer_log().matches("fired error").count(), 1);
    explore(&bench, &format!("{flags} --keep-going --out on")).exits(1);
    assert_eq!(column(&bench.csv("on/faults.csv"), "fault"), ["fill"]);
}

#[test]
fn what_cannot_be_explored_is_refused() {
    let bench = Bench::on(POCL).layer("no-images");
    for (flags, message) in [
        ("--with maps", "map"),
        ("--with map-write --without map", "--with needs map, which --without takes away"),
        ("--with shared-queue --threads 1", "raise --threads"),
        ("--with images", "cannot run"),
        ("--budget 2", "for example"),
    ] {
        bench.clstress(&format!("explore {flags}")).exits(2).says(message);
    }
    assert!(!bench.path("results").exists());
}

/// No program makes three contexts, so none crashes alone.
#[test]
fn a_crash_that_no_program_repeats_is_a_fault_once_four_have_met_it() {
    let bench = Bench::on(POCL).layer("abort call=clCreateContext nth=3");
    explore(&bench, "--threads 1 --programs 12 --workers 4 --out run")
        .exits(1)
        .says("crashes, and could not be shrunk");
    let [row] = &bench.csv("run/faults.csv")[..] else { panic!("one place is one fault") };
    assert_eq!(["status", "failed", "attempts"].map(|name| &*row[name]), ["crash", "4", "12"]);
    assert!(row["what_happens"].contains("SIGABRT"), "{row:?}");
    let known = bench.clstress("expect run").exits(0).stdout;
    assert!(known.contains(&format!("explore:{}", row["fault"])), "{known}");
    fs::write(bench.path("known.toml"), known).unwrap();
    bench.clstress("check --dry-run --expect known.toml").exits(0);
}
