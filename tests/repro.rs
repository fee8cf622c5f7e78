//! Holds every `repro.c` to its scenario.

mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use common::{Bench, Driver, Finished, POCL, RUSTICL, lacks, lacks_program};

/// They have the clstress command instead.
const WITHOUT_REPRODUCER: [&str; 2] = ["gl-sharing", "coexist"];
const FAILING_ON_POCL: [&str; 3] = ["two-barriers", "sub-devices", "memory-pressure"];
const WINDOWS_COMPILER: &str = "x86_64-w64-mingw32-gcc";
/// The reproducer finds its device in its own way, so these are compared only as a set.
const DISCOVERY: [&str; 4] =
    ["clGetPlatformIDs", "clGetPlatformInfo", "clGetDeviceIDs", "clGetDeviceInfo"];

/// What the threads called, in no order of threads.
#[derive(Debug, PartialEq)]
struct Calls {
    threads: Vec<Vec<String>>,
    discovery: BTreeSet<String>,
}

/// Reads and empties the layer's record.
fn take_calls(bench: &Bench) -> Calls {
    let record = bench.read("calls");
    fs::remove_file(bench.path("calls")).unwrap();
    let (mut by_thread, mut discovery) = (BTreeMap::<_, Vec<String>>::new(), BTreeSet::new());
    for (thread, call) in record.lines().map(|line| line.split_once(' ').unwrap()) {
        let name = call.split('(').next().unwrap();
        match DISCOVERY.contains(&name) {
            true => drop(discovery.insert(name.to_string())),
            false => by_thread.entry(thread).or_default().push(call.into()),
        }
    }
    let mut threads: Vec<_> = by_thread.into_values().collect();
    for calls in threads.iter_mut().filter(|calls| !calls[0].contains('(')) {
        // Rust does not fix the order in which a native scenario drops what it holds.
        let both_release = |a: &String, b: &String| [a, b].iter().all(|c| c.contains("Release"));
        calls.chunk_by_mut(both_release).for_each(<[_]>::sort);
    }
    threads.sort();
    Calls { threads, discovery }
}

fn compile(bench: &Bench, compiler: &str, arguments: &str) {
    let mut command = bench.program(compiler);
    command.args(["-Wall", "-Werror", "run/diagnosis/repro.c"]).args(arguments.split(' '));
    let output = command.output().unwrap_or_else(|error| panic!("{compiler}: {error}"));
    Finished::from(output).exits(0);
}

/// Writes the reproducer of a whole run, by recording that its trial froze the machine.
fn write_reproducer(bench: &Bench) {
    let record = ["pass", "crash", "wrong", "error"]
        .iter()
        .fold(bench.read("run/trials.jsonl"), |record, status| {
            record.replace(&format!(r#""status":"{status}""#), r#""status":"lost""#)
        });
    fs::write(bench.path("run/trials.jsonl"), record).unwrap();
    bench.clstress("diagnose run").says("--retry-lost");
}

/// Of a file, the arguments are compared too. Where the driver fails, both must end at the same call.
fn assert_same_calls(driver: Driver, flags: &str) {
    let is_native = ["cycle", "cold-start", "build", "reload"]
        .iter()
        .any(|name| flags.contains(&format!("--scenario {name}")));
    let record = if is_native { "CLSTRESS_LAYER_CALLS" } else { "CLSTRESS_LAYER_ARGS" };
    let bench = Bench::on(driver).layer("").env(record, "calls");
    let cycles = if flags.contains("--depth") { 5 } else { 2 };
    let passes = bench.sweep(&format!("{flags} --cycles {cycles}")).code == Some(0);
    assert!(passes || FAILING_ON_POCL.iter().any(|name| flags.contains(name)), "{flags}");
    let mut expected = take_calls(&bench);
    write_reproducer(&bench);
    take_calls(&bench);

    if !lacks_program(WINDOWS_COMPILER) {
        fs::create_dir(bench.path("include")).unwrap();
        std::os::unix::fs::symlink("/usr/include/CL", bench.path("include/CL")).unwrap();
        compile(&bench, WINDOWS_COMPILER, "-Iinclude -c");
    }
    compile(&bench, "cc", "-lOpenCL -lpthread -ldl");
    let ran = Finished::from(bench.program("./a.out").output().unwrap());
    assert_eq!(ran.stdout.contains("passed"), passes, "{flags}: {}", ran.stderr);
    let mut made = take_calls(&bench);
    if flags.contains("fail") {
        // These look at a read until it ends, which takes a varying number of looks.
        let threads = made.threads.iter_mut().chain(&mut expected.threads);
        threads.for_each(|calls| calls.dedup_by(|a, b| a == b && a.starts_with("clGetEventInfo")));
    }
    assert_eq!(made, expected, "{flags}");
}

/// The scenarios that have a reproducer, and what each takes.
fn scenarios() -> Vec<(String, bool)> {
    let plan = Bench::on(POCL).clstress("check --dry-run --json --threads 1,2").exits(0).stdout;
    let plan: serde_json::Value = serde_json::from_str(&plan).unwrap();
    let groups = plan["plan"]["groups"].as_array().unwrap().iter().map(|group| {
        let name = group["series"][0]["scenario"].as_str().unwrap().to_string();
        (name, group["thread_counts"].as_array().unwrap().len() > 1)
    });
    let mut all: Vec<_> = groups.collect();
    all.retain(|(name, _)| !WITHOUT_REPRODUCER.iter().any(|family| name.starts_with(family)));
    all.dedup();
    all
}

fn assert_scenarios_match(half: usize) {
    let all = scenarios();
    assert!(all.len() >= 33, "{all:?}");
    for (name, threaded) in all.into_iter().skip(half).step_by(2) {
        // PoCL's own faults would cut the calls of these short, at no fixed place.
        let racy =
            ["cold-start", "events:release-in-callback", "events:fail-two-gates", "sub-churn"];
        let driver = if racy.contains(&name.as_str()) { RUSTICL } else { POCL };
        if lacks(driver) {
            continue;
        }
        // Objects are numbered as they are made, which only one thread does the same way every time.
        let threads =
            if threaded && ["cold-start", "reload"].contains(&name.as_str()) { 2 } else { 1 };
        let sized =
            ["cycle", "flush-finish:private", "flush-finish:shared"].contains(&name.as_str());
        let size = if sized { "--mem 16KiB" } else { "" };
        let queue = if name == "cycle" { "--queue private" } else { "" };
        assert_same_calls(driver, &format!("--scenario {name} --threads {threads} {size} {queue}"));
    }
}

#[test]
fn the_even_scenarios_make_the_same_calls() {
    assert_scenarios_match(0);
}

#[test]
fn the_odd_scenarios_make_the_same_calls() {
    assert_scenarios_match(1);
}

#[test]
fn every_axis_of_the_cycle_makes_the_same_calls() {
    for axes in [
        "--queue shared --kernel rows --wait blocking --host-memory pinned",
        "--queue private --kernel block --context private --transfer buffer --wait finish --profile",
        "--queue private --kernel none --context private --host-memory pinned --global-lock",
        "--queue shared --kernel none --transfer buffer --verify off --wait finish",
        "--queue private --kernel tile --matrix 16 --wait blocking --profile",
        "--queue private --order out-of-order --wait blocking --transfer map --host-memory pinned",
        "--queue shared --depth 1 --host-memory pinned",
        "--queue private --depth 2 --order out-of-order --wait blocking --kernel none",
        "--queue private --depth 3 --wait finish --transfer buffer --verify off",
        "--queue private --depth 2 --order out-of-order --transfer map",
    ] {
        assert_same_calls(POCL, &format!("--scenario cycle --threads 2 --mem 16KiB {axes}"));
    }
}

#[test]
fn the_other_operations_and_flags_make_the_same_calls() {
    let file =
        |name| format!("--scenario-file {}/tests/scenarios/{name}.scn", env!("CARGO_MANIFEST_DIR"));
    for flags in
        [file("everything"), "--scenario launch-shapes --profile --global-lock --verify off".into()]
    {
        assert_same_calls(POCL, &format!("{flags} --threads 1"));
    }
}

/// Each fault ends the reproducer with a failure, and the same program passes without the fault.
#[test]
fn the_reproducer_notices_each_kind_of_fault() {
    for (rule, verdict) in [
        ("error call=clEnqueueReadBuffer code=-5", "error -5 from clEnqueueReadBuffer"),
        ("flip call=clEnqueueReadBuffer offset=4000", "row 15 of the result is wrong"),
        ("drop call=clEnqueueWriteImage from=3", "of the result is wrong"),
        ("overrun call=clEnqueueReadBuffer bytes=4", "wrote outside its host memory"),
        ("drop-low-bits call=clEnqueueWriteImage from=3", "came back changed"),
        ("exit call=clEnqueueNDRangeKernel", "the driver called exit()"),
        ("hang call=clReleaseContext", "hang: no call returned"),
        ("leak call=clEnqueueReadBuffer bytes=20000", "leak: "),
    ] {
        let bench = Bench::on(POCL).layer(rule);
        bench
            .sweep("--threads 1 --mem 16KiB --queue private --duration 500ms --timeout 3s")
            .exits(1);
        bench.assert_fired(rule.split(' ').next().unwrap());
        bench.clstress("diagnose run --budget 1ms").says("repro.c failed in 1 of 1").says(verdict);
        compile(&bench, "cc", "-lOpenCL -lpthread -ldl");
        let sound = bench.program("./a.out").env_remove("OPENCL_LAYERS").output().unwrap();
        Finished::from(sound).exits(0);
    }
}
