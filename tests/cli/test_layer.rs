//! The test layer itself, where other tests would pass for the wrong reason if it were broken.
#![cfg(target_os = "linux")]

use crate::common::{Bench, Finished, POCL};

fn probe(rules: &str, arguments: &[&str]) -> (Bench, Finished) {
    let bench = Bench::on(POCL).layer(rules).env("CLSTRESS_LAYER_ARGS", "arguments");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/layer/probe.c");
    Finished::from(bench.program("cc").args([source, "-lOpenCL"]).output().unwrap()).exits(0);
    let finished = bench.program("./a.out").args(arguments).output().unwrap().into();
    (bench, finished)
}

#[test]
fn arguments_are_recorded_without_addresses() {
    let [record, again] = [(); 2].map(|()| probe("", &[]).0.read("arguments"));
    assert_eq!(record, again);
    for part in [
        "0 clCreateContext(properties=[0x1084 platform], count=1, devices=[device], callback=null,",
        "clCreateSubBuffer(mem=mem#2, flags=0x0, create_type=4640, region=[4096 4096],",
        "format=[0x10b5 0x10de], shape=[0x10f1 8 2 0 0 0 0 0 0 null], host=null",
        "origin=[1 0 0], region=[4 2 1], row_pitch=0, slice_pitch=0, host=set, waits=1, wait_list=[event#1]",
        "strings=hash:",
        "options=\"-w\"",
        "index=0, size=8, value=mem#3)",
        "index=1, size=4, value=07000000)",
        "offset=null, global=[4 2], local=[2 1]",
        "to=svm#1+128, from=set",
        "clReleaseDevice(device=device#1)",
    ] {
        assert!(record.contains(part), "no {part} in\n{record}");
    }
}

#[test]
fn an_extensions_event_never_gets_the_number_of_a_released_one() {
    const PROGRAM: &str = "opencl 3
        each thread:
          q = queue
          m = buffer 64
          loop:
            read q m await
            commands = command-buffer q:
            run = enqueue q commands
            finish q
            expect complete run
    ";
    let bench = Bench::on(POCL).layer("").env("CLSTRESS_LAYER_ARGS", "arguments");
    std::fs::write(bench.path("program.scn"), PROGRAM.replace("\n        ", "\n")).unwrap();
    bench.sweep("--scenario-file program.scn --threads 1 --cycles 200").exits(0);
    let record = bench.read("arguments");
    let count = |call| record.matches(call).count();
    assert_eq!(count("clReleaseEvent(event=event)"), count("clReleaseEvent(event=event#"));
    assert!(count("clReleaseEvent(event=event)") >= 200);
}

#[test]
fn sub_devices_and_svm_are_counted() {
    assert_eq!(probe("count", &[]).0.layer_log(), "balance ok\n");
    assert_eq!(probe("count", &["leak"]).0.layer_log(), "balance device=+1 svm=+1\n");
}

#[test]
fn a_limit_is_enforced() {
    probe("work-items max=2; work-group max=2", &[]).1.says("the launch gives 0");
    probe("work-items max=1", &[]).1.says("the launch gives -55");
    probe("work-group max=1", &[]).1.says("the launch gives -54");
    assert_eq!(probe("no-compiler", &[]).0.layer_log(), "refused no-compiler clBuildProgram\n");
}
