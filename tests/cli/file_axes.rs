//! A scenario file's own axes, and the built-in ones that it follows.

use std::fs;

use crate::common::*;

const EXAMPLE: &str = include_str!("../../examples/batch.scn");

const FOLLOWER: &str = "\
p = program add
each thread:
  q = queue $queue $order
  k = kernel p
  m = buffer 1KiB
  loop:
    w = write q m
    l = launch q k m after w
    read q m after l await
";

fn with_file(bench: Bench, text: &str) -> Bench {
    fs::write(bench.path("own.scn"), text).unwrap();
    bench
}

#[test]
fn its_numbers_are_swept_charted_and_matched_across_runs() {
    let bench = with_file(Bench::on(POCL), EXAMPLE);
    let flags = "--scenario-file own.scn --threads 2 --cycles 5 --set queues=2";
    bench.sweep(&format!("{flags} --set batch=1,4")).exits(0).says("items/s");
    let rows = bench.results();
    assert_eq!([column(&rows, "batch"), column(&rows, "queues")], [["1", "4"], ["2", "2"]]);
    let speed = |name: &str| rows[1][name].parse::<f64>().unwrap();
    assert!((speed("items_per_s") / speed("cycles_per_s") - 4.0).abs() < 1e-3, "{rows:?}");
    assert!(bench.read("run/charts/throughput-by-batch.svg").contains("items per second"));

    fs::write(bench.path("own.scn"), EXAMPLE.replace("1..64:x4", "4,8")).unwrap();
    bench.clstress(&format!("{flags} --out later")).exits(0);
    bench.clstress("compare run/results.csv later --out both").exits(0);
    let matched = bench.csv("both/comparison.csv");
    assert!(column(&matched, "batch") == ["4"] && !matched[0]["ratio"].is_empty(), "{matched:?}");
    assert_eq!(column(&bench.csv("both/unmatched.csv"), "batch"), ["1", "8"]);
}

#[test]
fn a_failure_is_rerun_and_printed_as_c_with_its_values() {
    let layer = "abort call=clCreateCommandQueue nth=3";
    let bench = with_file(Bench::on(POCL).layer(layer), EXAMPLE);
    let flags = "--scenario-file own.scn --threads 1 --cycles 2 --set batch=2 --set queues=2,3";
    bench.sweep(flags).exits(1).says("[queues 3] first failure: ");
    let rerun = &bench.csv("run/first-failure.csv")[0]["rerun"];
    assert!(rerun.contains(" --set batch=2 --set queues=3"), "{rerun}");
    for (queues, code) in [(2, Some(0)), (3, None)] {
        let source =
            bench.clstress(&format!("scenario c own.scn --cycles 2 --set queues={queues}"));
        fs::write(bench.path("own.c"), source.exits(0).stdout).unwrap();
        let built = bench.program("cc").args(["-Wall", "-Werror", "own.c", "-lOpenCL"]).output();
        Finished::from(built.unwrap()).exits(0);
        let ran = bench.program("./a.out").output().unwrap();
        assert_eq!(ran.status.code().filter(|&code| code == 0), code, "{ran:?}");
    }
}

#[test]
fn its_queues_and_contexts_follow_the_flags() {
    for (flags, contexts, queues) in [
        ("--queue private", 1, 3),
        ("--queue shared --order out-of-order", 1, 1),
        ("--queue private --context private", 3, 3),
        ("--queue private --context process", 3, 3),
    ] {
        let bench = with_file(Bench::on(POCL).layer(""), FOLLOWER);
        let calls = bench.path("calls");
        let bench = bench.env("CLSTRESS_LAYER_CALLS", calls);
        let said = bench.sweep(&format!("--scenario-file own.scn --threads 3 --cycles 2 {flags}"));
        assert!(!said.exits(0).stderr.contains("does nothing"));
        let made = |call| bench.read("calls").matches(call).count();
        assert_eq!([made("clCreateContext"), made("clCreateCommandQueue")], [contexts, queues]);
    }
}

#[test]
fn tune_searches_them() {
    let bench = with_file(Bench::on(POCL).layer("sleep call=clEnqueueReadBuffer ms=30"), EXAMPLE);
    let flags = "--threads 1 --set queues=1 --set batch=1,16 --cycles 2 --budget 1h";
    let told = bench.sweep(&format!("tune --scenario-file own.scn {flags}")).exits(0);
    told.says("Use --set batch=16: ").says(" items/s with a p99");
}

#[test]
fn a_mistake_is_refused_before_anything_runs() {
    let unordered = FOLLOWER.replace(" after w", "");
    for (text, flags, cause) in [
        (EXAMPLE, "--set bach=1", "no scenario has that axis; the axes are queues, batch"),
        (EXAMPLE, "--set batch", "expected NAME=LIST"),
        (EXAMPLE, "--set threads=2", "the built-in axis --threads"),
        (EXAMPLE, "--set batch=1 --set batch=2", "given twice"),
        (EXAMPLE, "--set batch=1..200 --set queues=1..200", "more than 1024 combinations"),
        (EXAMPLE, "--set queues=1,0", "with --set batch=1 --set queues=0: cannot make 0 queues"),
        (&EXAMPLE.replace("queues", "status"), "", "the name of a column"),
        (&EXAMPLE.replace("queues", "ratio"), "", "the name of a column"),
        (&unordered, "--order in-order,out-of-order", "--order out-of-order: "),
    ] {
        let bench = with_file(Bench::on(POCL), text);
        bench.sweep(&format!("--scenario-file own.scn {flags}")).exits(2).says(cause);
        assert!(!bench.path("run").exists());
    }
    let bench = with_file(Bench::on(POCL), &unordered);
    bench.clstress("scenario lint own.scn").exits(2).says("rule ordered-access");
}
