//! `clstress diagnose --speed` on a real driver. The test layer's slow upload sleeps, so that no
//! test depends on this machine's speed.

use std::fs;

use serde_json::Value;

use crate::common::{Bench, POCL, column};

/// Little is left to do but the upload, and few controls apply.
const SWEEP: &str = "--mem 16KiB --kernel none --verify off --host-memory pinned --threads 1,4 \
                     --duration 100ms --min-cycles 1";

fn locked(scope: &str) -> Bench {
    Bench::on(POCL).layer(&format!("lock scope={scope} ms=30"))
}

/// The budget is never reached: the rounds end once the verdict is settled.
fn diagnosed(bench: &Bench, sweep: &str) -> Value {
    bench.sweep(sweep).exits(0);
    bench.clstress("diagnose run --speed --budget 5m --json").exits(0).json()
}

#[test]
fn a_lock_of_each_scope_is_named_with_its_cure() {
    let check = |(scope, flags): (&str, Option<&str>)| {
        let bench = locked(scope);
        let found = diagnosed(&bench, SWEEP);
        bench.assert_fired("lock");
        assert_eq!(found["limit"], scope, "{found:#}");
        assert_eq!(found["call"], "clEnqueueWriteImage");
        // Nothing lifts the device's lock, though a busy machine may let a control gain a little.
        let cure = Some(&found["cures"][0]).filter(|cure| cure["gain"].as_f64() > Some(1.5));
        assert_eq!(cure.and_then(|cure| cure["flags"].as_str()), flags, "{found:#}");
        // repro.c has the slow arrangement, and the cured one or else one thread.
        assert!(found["repro_output"][1].is_string(), "{found:#}");
    };
    let scopes = [
        ("queue", Some("--queue private")),
        ("process", Some("--context process")),
        ("device", None),
    ];
    std::thread::scope(|threads| scopes.map(|scope| drop(threads.spawn(move || check(scope)))));
}

#[test]
fn a_slow_upload_without_a_lock_scales() {
    let bench = Bench::on(POCL).layer("sleep ms=60 call=clEnqueueWriteImage");
    assert_eq!(diagnosed(&bench, &format!("{SWEEP} --queue private"))["limit"], "none");
    bench.assert_fired("sleep");
}

#[test]
fn a_cpu_driver_is_limited_by_the_cpus() {
    // Four threads fill one CPU on any machine.
    let bench = Bench::on(POCL);
    let on_one_cpu = |arguments: &str| {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let allowed = status.split("Cpus_allowed_list:").nth(1).unwrap().trim_start();
        let cpu = allowed.split(|c: char| !c.is_ascii_digit()).next().unwrap();
        let mut command = bench.program("taskset");
        command.args(["-c", cpu, crate::common::BINARY]).args(arguments.split_whitespace());
        crate::common::Finished::from(command.output().unwrap()).exits(0)
    };
    on_one_cpu(
        "--mem 4MiB --matrix 16 --verify off --host-memory pinned --depth 1 --queue private \
                --threads 1,4 --duration 150ms --min-cycles 1 --out run",
    );
    let found = on_one_cpu("diagnose run --speed --budget 5m --json").json();
    assert_eq!(found["limit"], "cpu", "{found:#}");
}

#[test]
fn a_lock_in_the_context_is_reported_resumed_and_copied() {
    let bench = locked("context");
    bench.sweep(SWEEP).exits(0);
    assert!(!bench.read("run/trials.jsonl").contains("thread_states"), "a sweep samples nothing");
    bench.clstress("diagnose run").exits(2).says("add --speed");
    bench.clstress("diagnose run --speed --series 1GiB").exits(2).says("queue=shared");
    assert!(!bench.path("run/speed").exists());

    bench.clstress("diagnose run --speed --budget 1ms").exits(4).says("The budget ended");
    let told = bench.clstress("diagnose run --speed --budget 5m").exits(0);
    let told = told.says("Uploads take turns within a context. Limit: context.");
    let told = told.says("lost in clEnqueueWriteImage (").says("%, blocked)");
    let told = told.says("Best cure: a context each (--context private), ");
    let told = told.says("4 threads with a context each: ");
    assert!(column(&bench.csv("run/speed/results.csv"), "queue").iter().all(|&it| it == "private"));
    assert!(bench.read("run/speed/bug-report.md").contains("main_2(void)"));

    let saved = bench.read("run/speed/speed.json");
    fs::remove_file(bench.path("run/speed/speed.json")).unwrap();
    bench.clstress("report run --anonymous-copy copy").exits(0).says("anonymous copy: copy");
    assert_eq!(bench.read("run/speed/speed.json"), saved);
    assert!(bench.read("copy/speed/report.html").contains("take turns within a context"));
    assert_eq!(bench.clstress("report copy/speed --json").exits(0).json()["limit"], "context");
    assert_eq!(bench.clstress("diagnose run --speed").exits(0).stdout, told.stdout);

    let record = bench.read("run/speed/trials.jsonl");
    let begun: String = record.split_inclusive('\n').take(24).collect();
    fs::write(bench.path("run/speed/trials.jsonl"), &begun).unwrap();
    bench.clstress("report run/speed").exits(130).says("The controls have not ended");
    bench.clstress("diagnose run --speed --budget 6m").exits(0).says("Limit: context.");

    let other = bench.clstress("diagnose run --speed --series queue=shared --budget 1ms");
    other.exits(4).says("shared queue").says("run/speed-1");
    bench.clstress("resume run/speed-1").exits(0).says("Limit: context.");
}

#[test]
fn a_jobs_free_group_is_examined_and_a_failing_control_is_left_out() {
    // Only cycles in flight flush.
    let bench = Bench::on(POCL).layer("lock scope=context ms=30; error code=-36 call=clFlush");
    let job = "[group.ui]\nmem = '16KiB'\nkernel = 'none'\nrate = 10\ncontext = 'private'\n\
               [group.batch]\nthreads = 4\nmem = '16KiB'\nkernel = 'none'\nhost-memory = 'pinned'\n";
    fs::write(bench.path("mix.toml"), job).unwrap();
    bench.sweep("--job mix.toml --duration 100ms --min-cycles 1 --verify off").exits(0);
    let found = bench.clstress("diagnose run --speed --budget 5m --json").exits(1).json();
    assert_eq!([&found["group"], &found["limit"]], ["batch", "context"], "{found:#}");
    assert_eq!(found["cures"][0]["flags"], "context = \"private\"");
    assert_eq!(found["left_out"][0]["control"], "2 cycles in flight");
}

#[test]
fn a_files_threads_get_a_context_each_but_not_in_a_job() {
    let bench = locked("context");
    let file = "axis bytes = 64,128\neach thread:\n  q = queue\n  m = buffer $bytes\n  loop:\n    write q m await\n";
    fs::write(bench.path("up.scn"), file).unwrap();
    let short = "--duration 100ms --min-cycles 1 --verify off";
    bench.sweep(&format!("--scenario-file up.scn --threads 1,4 {short}")).exits(0);
    let found = bench.clstress("diagnose run --speed --series bytes=128 --budget 5m --json");
    let found = found.exits(0).json();
    assert_eq!([&found["limit"], &found["call"]], ["context", "clEnqueueWriteBuffer"]);
    assert_eq!(found["config"]["file_axes"]["bytes"], 128);
    assert!(found["repro_output"][1].is_string(), "{found:#}");

    // One process for the whole group would make this lock look like the device's.
    let job = "[group.up]\nscenario-file = 'up.scn'\nthreads = 4\ncontext = 'process'\n";
    fs::write(bench.path("mix.toml"), job).unwrap();
    bench.clstress(&format!("--job mix.toml {short} --out job")).exits(0);
    bench.clstress("diagnose job --speed --budget 5m").exits(4).says("cannot have a process each");
}

/// Its launches wait as long as its transfers, and yet leaving them out gains nothing.
#[test]
fn an_h200s_transfers_take_turns_within_a_context() {
    let bench = Bench::on(POCL).with_fixture("speed-h200");
    let report = bench.clstress("report run").exits(0);
    report.says("Uploads and downloads take turns within a context").says("waiting for uploads");
}
