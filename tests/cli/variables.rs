//! `--env`: for workers alone, recorded, repeated in commands, and kept from strangers.
#![cfg(target_os = "linux")]

use std::fs;

use crate::common::{Bench, LAYER, POCL, column};

/// The test layer fails a call, so that a failure shows that the variables arrived.
fn failing_run() -> Bench {
    let bench = Bench::on(POCL);
    let variables = format!(
        "--env OPENCL_LAYERS={} --env='CLSTRESS_LAYER=error code=-9999 call=clCreateContext' --env API_TOKEN=hunter2",
        LAYER.display()
    );
    bench.sweep(&format!("--scenario context-churn --threads 1 --cycles 2 {variables}")).exits(1);
    bench
}

#[test]
fn the_rerun_command_and_a_diagnosis_have_the_variables_and_what_is_shared_lacks_secrets() {
    let bench = failing_run();
    let rerun = &bench.csv("run/first-failure.csv")[0]["rerun"];
    bench.clstress(rerun.strip_prefix("clstress ").unwrap()).exits(1);

    bench.clstress("diagnose run --budget 1ms --env ALSO=1").says("error -9999 from");
    let report = bench.read("run/diagnosis/bug-report.md");
    let is_told = ["--env ALSO=1", "ALSO=1 API_TOKEN=WITHHELD CLSTRESS_LAYER="];
    assert!(
        is_told.iter().all(|it| report.contains(it)) && !report.contains("hunter2"),
        "{report}"
    );

    bench.clstress("report run --anonymous-copy copy").exits(1);
    let found = bench.program("grep").args(["-rlE", "hunter2|CLSTRESS_LAYER", "copy"]).output();
    assert_eq!(String::from_utf8_lossy(&found.unwrap().stdout), "");
}

#[test]
fn a_run_from_elsewhere_gets_only_the_variables_that_the_command_repeats() {
    let bench = Bench::on(POCL);
    bench.sweep("--scenario context-churn --threads 1 --cycles 2 --env A=1").exits(0);
    bench.clstress("resume run").exits(0);
    bench.clstress("resume run --env A=2").exits(2).says("never mixes two environments");

    let mut info: serde_json::Value = serde_json::from_str(&bench.read("run/run.json")).unwrap();
    info["env_origin"]["stamp"] = "1-1".into();
    fs::write(bench.path("run/run.json"), info.to_string()).unwrap();
    bench.clstress("resume run").exits(2).says("variables are not set: A.");
    bench.clstress("resume run --env A=1").exits(0);
    bench.clstress("devices --env 1=A").exits(2).says("expected NAME=VALUE");
}

#[test]
fn a_watched_program_gets_the_variables_and_the_perturbation() {
    let bench = Bench::on(POCL);
    let source = "#include <stdio.h>\n#include <stdlib.h>\n\
                  int clGetPlatformIDs(unsigned, void *, unsigned *);\n\
                  int main(void) {\n\
                      unsigned count;\n\
                      volatile unsigned char *block = calloc(1, 64);\n\
                      free((void *)block);\n\
                      printf(\"%s %d\", getenv(\"GREETING\"), block[40]);\n\
                      return clGetPlatformIDs(0, NULL, &count);\n\
                  }\n";
    fs::write(bench.path("app.c"), source).unwrap();
    assert!(bench.program("cc").args(["app.c", "-lOpenCL"]).status().unwrap().success());
    bench.clstress("watch --env GREETING=hello --perturb off,all --out run -- ./a.out").exits(0);
    assert_eq!(column(&bench.results(), "perturb"), ["off", "all"]);
    let logs = fs::read_dir(bench.path("run/logs")).unwrap();
    let mut logs = Vec::from_iter(logs.map(|log| fs::read_to_string(log.unwrap().path()).unwrap()));
    logs.sort();
    assert_eq!(logs, ["hello 0", "hello 165"]);
}
