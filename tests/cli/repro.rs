//! Holds every `repro.c` to its scenario.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::common::{Bench, Finished, POCL, RUSTICL, lacks, lacks_program};

/// They have the clstress command instead.
const WITHOUT_REPRODUCER: [&str; 2] = ["gl-sharing", "coexist"];
const WINDOWS_COMPILER: &str = "x86_64-w64-mingw32-gcc";
/// The reproducer finds its device in its own way, so these are compared only as a set.
const DISCOVERY: [&str; 4] =
    ["clGetPlatformIDs", "clGetPlatformInfo", "clGetDeviceIDs", "clGetDeviceInfo"];

/// How closely the calls of two runs can agree.
#[derive(Clone, Copy, PartialEq)]
enum Match {
    /// Each thread makes the same calls in the same order, on the same objects.
    Exact,
    /// The same, except that threads make their objects at once, which numbers them differently, and
    /// that Rust does not fix the order in which a native scenario drops what it holds.
    Native,
    /// Threads and callbacks interleave freely, so the order does not count, nor what follows from
    /// it: the objects' numbers, and which random value each kernel gets.
    AnyOrder,
    /// As for `Native`, without the arguments.
    Names,
}

/// What the threads called, in no order of threads.
#[derive(Debug, PartialEq)]
struct Calls {
    threads: Vec<Vec<String>>,
    discovery: BTreeSet<String>,
}

impl Calls {
    fn count(&self) -> usize {
        self.threads.iter().map(Vec::len).sum()
    }
}

/// Replaces the number of each object, such as `event#7`, by what `new` gives for it.
pub fn renumber(call: &str, mut new: impl FnMut(&str) -> usize) -> String {
    let renumbered = call.split_inclusive([' ', ',', '=', '[', ']', ')', '+']).map(|word| {
        let Some((kind, rest)) = word.split_once('#') else { return word.into() };
        let end = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        format!("{kind}#{}{end}", new(&word[..word.len() - end.len()]))
    });
    renumbered.collect()
}

fn sort_releases(calls: &mut [String]) {
    let both_release = |a: &String, b: &String| [a, b].iter().all(|c| c.contains("Release"));
    calls.chunk_by_mut(both_release).for_each(<[_]>::sort);
}

/// Reads and empties the layer's record.
fn take_calls(bench: &Bench, wanted: Match) -> Calls {
    let record = bench.read("calls");
    fs::remove_file(bench.path("calls")).unwrap();
    let (mut by_thread, mut discovery) = (BTreeMap::<_, Vec<String>>::new(), BTreeSet::new());
    for (thread, call) in record.lines().map(|line| line.split_once(' ').unwrap()) {
        let name = call.split('(').next().unwrap();
        let call = if wanted == Match::Names { name } else { call };
        match DISCOVERY.contains(&name) {
            true => drop(discovery.insert(name.to_string())),
            false => by_thread.entry(thread).or_default().push(call.into()),
        }
    }
    let mut threads: Vec<_> = by_thread.into_values().collect();
    for calls in &mut threads {
        // A poll looks at its event a varying number of times.
        calls.dedup_by(|a, b| a == b && a.starts_with("clGetEventInfo"));
        if matches!(wanted, Match::Native | Match::Names) {
            sort_releases(calls);
            let mut seen = BTreeMap::new();
            let mut by_first_use = |object: &str| {
                let next = seen.len();
                *seen.entry(object.to_string()).or_insert(next)
            };
            calls.iter_mut().for_each(|call| *call = renumber(call, &mut by_first_use));
            sort_releases(calls);
        }
    }
    if wanted == Match::AnyOrder {
        let plain = |call: &String| renumber(call.split("size=4, value=").next().unwrap(), |_| 0);
        threads = vec![threads.iter().flatten().map(plain).collect()];
        threads[0].sort();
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
    let record = ["pass", "crash", "wrong", "error", "hang"]
        .iter()
        .fold(bench.read("run/trials.jsonl"), |record, status| {
            record.replace(&format!(r#""status":"{status}""#), r#""status":"lost""#)
        });
    fs::write(bench.path("run/trials.jsonl"), record).unwrap();
    bench.clstress("diagnose run").says("--retry-lost");
}

/// Runs the reproducer that [`write_reproducer`] wrote, and says whether it passed.
fn run_reproducer(bench: &Bench) -> bool {
    if !lacks_program(WINDOWS_COMPILER) {
        fs::create_dir(bench.path("include")).unwrap();
        std::os::unix::fs::symlink("/usr/include/CL", bench.path("include/CL")).unwrap();
        compile(bench, WINDOWS_COMPILER, "-Iinclude -c");
    }
    compile(bench, "cc", "-lOpenCL -lpthread -ldl");
    Finished::from(bench.program("./a.out").output().unwrap()).stdout.contains("passed")
}

/// A driver's own fault can end either run at any call. The two must then agree as far as both went,
/// and the next driver is tried. Says whether some driver let both run to their ends.
fn assert_same_calls(flags: &str, wanted: Match) -> bool {
    let cycles = if flags.contains("--depth") { 5 } else { 2 };
    let mut only_c_failed = Vec::new();
    for driver in [POCL, RUSTICL] {
        if lacks(driver) {
            return false;
        }
        let bench = Bench::on(driver).layer("").env("CLSTRESS_LAYER_ARGS", "calls");
        let swept = bench.sweep(&format!("{flags} --cycles {cycles}"));
        let passes = match swept.code {
            Some(code @ (0 | 1)) => code == 0,
            Some(3) if bench.results()[0]["status"] == "skipped" => continue,
            _ => panic!("{flags}: {}", swept.stderr),
        };
        let expected = take_calls(&bench, wanted);
        write_reproducer(&bench);
        take_calls(&bench, wanted);
        let c_passes = run_reproducer(&bench);
        let made = take_calls(&bench, wanted);
        if passes && c_passes {
            assert_eq!(made, expected, "{flags}");
            return true;
        }
        only_c_failed.push(passes);
        let mut runs = [made, expected];
        runs.sort_by_key(Calls::count);
        let [shorter, longer] = runs.map(|run| run.threads);
        let agrees =
            |calls: &Vec<_>| longer.iter().any(|it| it.starts_with(calls) || calls.starts_with(it));
        assert!(
            wanted == Match::AnyOrder || shorter.iter().all(agrees),
            "{flags}: {shorter:#?}\n{longer:#?}"
        );
    }
    assert!(!only_c_failed.is_empty(), "{flags}: every driver skipped it");
    assert!(only_c_failed != [true, true], "{flags}: only the C fails, on every driver");
    false
}

/// The scenarios that have a reproducer, and what each takes.
fn scenarios() -> Vec<(String, bool)> {
    let plan = Bench::on(POCL)
        .clstress("check --perturb off --dry-run --json --threads 1,2")
        .exits(0)
        .stdout;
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
        // Objects are numbered as they are made, which only one thread does the same way every time.
        let threads =
            if threaded && ["cold-start", "reload"].contains(&name.as_str()) { 2 } else { 1 };
        let sized =
            ["cycle", "flush-finish:private", "flush-finish:shared"].contains(&name.as_str());
        let size = if sized { "--mem 16KiB" } else { "" };
        let queue = if name == "cycle" { "--queue private" } else { "" };
        let wanted = match name.split(':').next().unwrap() {
            "cycle" => Match::Native,
            "cold-start" | "build" | "reload" => Match::Names,
            _ => Match::Exact,
        };
        assert_same_calls(&format!("--scenario {name} --threads {threads} {size} {queue}"), wanted);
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
        let flags = format!("--scenario cycle --threads 2 --mem 16KiB {axes}");
        assert_same_calls(&flags, Match::Native);
    }
}

#[test]
fn the_other_operations_and_flags_make_the_same_calls() {
    let file =
        |name| format!("--scenario-file {}/tests/scenarios/{name}.scn", env!("CARGO_MANIFEST_DIR"));
    for flags in [
        file("everything"),
        file("objects"),
        "--scenario launch-shapes --profile --global-lock --verify off".into(),
    ] {
        assert_same_calls(&format!("{flags} --threads 1"), Match::Exact);
    }
}

/// A unit test of the generator keeps the sample true to its seed.
#[test]
fn generated_programs_make_the_same_calls() {
    let sample: Vec<_> =
        include_str!("snapshots/generated_programs.snap").split("# program ").skip(1).collect();
    let folder = tempfile::tempdir().unwrap();
    let is_compared_whole = |numbered: &&&str| {
        let (number, text) = numbered.split_once('\n').unwrap();
        let file = folder.path().join(format!("program-{number}.scn"));
        fs::write(&file, text).unwrap();
        let is_concurrent = ["  thread ", " = on "].iter().any(|block| text.contains(block));
        let wanted = if is_concurrent { Match::AnyOrder } else { Match::Exact };
        let flags = format!("--scenario-file {} --threads 1 --timeout 5s", file.display());
        assert_same_calls(&flags, wanted)
    };
    let whole = sample.iter().filter(is_compared_whole).count();
    eprintln!("{whole} of {} programs ran to their ends", sample.len());
    assert!(2 * whole > sample.len());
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
