//! Finding devices, refusing bad input, and behaving in pipes and scripts.

mod common;

use std::fs;
use std::path::Path;
use std::process::Stdio;

use common::{Bench, Finished, POCL, RUSTICL, column};

const TINY: &str = "--threads 1 --mem 16KiB --queue private --cycles 1";

/// A machine whose installed drivers are PoCL and rusticl.
fn two_drivers() -> Bench {
    let bench = Bench::on(RUSTICL);
    let vendors = bench.path("vendors");
    fs::create_dir(&vendors).unwrap();
    fs::copy(POCL.icd, vendors.join("pocl.icd")).unwrap();
    fs::copy(RUSTICL.icd, vendors.join("rusticl.icd")).unwrap();
    bench.env("OCL_ICD_VENDORS", vendors)
}

#[test]
fn with_nothing_to_run_on_it_says_what_to_install_or_set() {
    for command in ["devices", TINY] {
        let no_loader = Bench::on(POCL).env("LD_LIBRARY_PATH", ".");
        for name in ["libOpenCL.so.1", "libOpenCL.so"] {
            fs::write(no_loader.path(name), "the dynamic linker stops at this file").unwrap();
        }
        no_loader.clstress(command).exits(3).says("apt install ocl-icd-libopencl1");
        let no_platform = Bench::on(POCL).env("OCL_ICD_VENDORS", ".");
        no_platform.clstress(command).exits(3).says("no OpenCL platform").says("pocl-opencl-icd");
        let no_device = Bench::on(RUSTICL).env("RUSTICL_ENABLE", "");
        no_device.clstress(command).exits(3).says("rusticl has no device").says("RUSTICL_ENABLE");
        assert!(!no_device.path("results").exists());
    }
}

#[test]
fn a_driver_that_crashes_while_listed_hides_no_other() {
    let bench = two_drivers();
    let source = "void *clGetExtensionFunctionAddress(char *name) { return *(void *volatile *)8; }";
    fs::write(bench.path("broken.c"), source).unwrap();
    assert!(
        bench
            .program("cc")
            .args(["-shared", "-o", "broken.so", "broken.c"])
            .status()
            .unwrap()
            .success()
    );
    fs::write(bench.path("vendors/broken.icd"), bench.path("broken.so").to_str().unwrap()).unwrap();
    bench
        .sweep(&format!("{TINY} --device all"))
        .exits(0)
        .says("broken.icd cannot be listed: crash (SIGSEGV)");
    let rows = bench.results();
    let mut targets = column(&rows, "target");
    targets.sort_unstable();
    assert_eq!(targets, ["pocl", "rusticl"]);
}

#[test]
fn a_gpu_is_the_default_wherever_it_is_listed() {
    for (part, target) in [("llvmpipe", "rusticl"), ("pthread", "pocl")] {
        let bench = two_drivers()
            .env("OCL_ICD_PLATFORM_SORT", "none")
            .layer(&format!("device-type gpu name={part}"));
        bench.clstress("--dry-run").exits(0).says(&format!("device {target}: "));
        assert!(!bench.path("results").exists());
    }
}

#[test]
fn bad_flags_exit_2_with_an_example_before_anything_runs() {
    let bench = Bench::on(POCL).layer("count");
    for (arguments, cause) in [
        ("--threads 1..99999999999", "above the limit"),
        ("--threads 1..16000 --mem 1MiB..999MiB:1MiB", "more than 100000 configs"),
        ("--mem 20", "has no unit"),
        ("--queue both", "expected private or shared"),
        ("--context private --queue shared", "--queue private"),
        ("--scenario cyclic", "expected one of cycle"),
        ("--cycles 5 --duration 1s", "cannot be used with"),
        ("--timeout 5", "30s"),
        ("--driver a=/nonexistent.icd", "no file or folder"),
        ("--thread 4", "Example: clstress --threads"),
        ("resume nowhere", "not a run folder"),
    ] {
        bench.clstress(arguments).exits(2).says(cause);
    }
    assert_eq!(
        fs::read_dir(bench.path("")).unwrap().count(),
        0,
        "no worker ran, and no file was made"
    );
    bench.clstress("--device 7").exits(2).says("0: pthread");
}

#[test]
fn a_folder_with_other_files_is_never_written_to() {
    let bench = Bench::on(POCL);
    fs::write(bench.path("results.csv"), "mine").unwrap();
    bench.clstress(&format!("{TINY} --out .")).exits(2).says("not an empty folder");
    assert_eq!(bench.read("results.csv"), "mine");
}

#[test]
fn json_goes_to_stdout_and_only_opencl_variables_are_recorded() {
    let bench = Bench::on(POCL).env("POCL_DEBUG", "0").env("GPU_API_TOKEN", "x").env("EDITOR", "x");
    fs::create_dir(bench.path("temporary")).unwrap();
    let bench = bench.env("TMPDIR", "temporary");
    let finished = bench
        .clstress("--threads '1, 2' --mem '16 kib' --queue Shared --cycles 1 --json --quiet")
        .exits(0);
    assert_eq!(finished.stderr, "");
    let json: serde_json::Value = serde_json::from_str(&finished.stdout).unwrap();
    assert!(json["results"][1]["cycles"] == 2 && json["results"][1]["queue"] == "shared");
    let environment = json["run"]["environment"].as_object().unwrap();
    assert!(
        environment.contains_key("POCL_DEBUG") && environment.values().all(|value| value != "x")
    );
    assert!(bench.path("results").join(json["run_id"].as_str().unwrap()).join("run.json").exists());
    assert_eq!(fs::read_dir(bench.path("temporary")).unwrap().count(), 0);
}

#[test]
fn closed_pipes_do_not_end_a_run() {
    let bench = Bench::on(POCL);
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    let mut command = bench.command(&format!("{TINY} --out run"));
    Finished::from(command.stdout(closed()).stderr(closed()).output().unwrap()).exits(0);
    assert!(bench.path("run/report.html").exists());
}

#[test]
fn help_completions_and_the_man_page_cover_the_commands() {
    let bench = Bench::on(POCL);
    bench.clstress("--help").exits(0).says("cold-start").says("freeze the machine");
    bench.clstress("completions bash").exits(0).says("--retry-lost").says("pageable pinned");
    bench.clstress("man").exits(0).says(".TH clstress 1").says("CLSTRESS RESUME");
}

/// The fixture was written by the first release, and must never be regenerated.
#[test]
fn a_run_of_format_1_opens_whole_and_a_newer_one_is_refused() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
    let bench = Bench::on(POCL);
    assert!(
        bench
            .program("cp")
            .arg("-r")
            .args([&fixture, Path::new("run")])
            .status()
            .unwrap()
            .success()
    );
    let names = ["results", "latency", "errors", "first-failure", "summary", "intervals"];
    let read_all = || names.map(|name| bench.csv(&format!("run/{name}.csv")));
    let written = read_all();
    names.iter().for_each(|name| fs::remove_file(bench.path(&format!("run/{name}.csv"))).unwrap());
    bench.clstress("report run").exits(1);
    for (then, now) in written.iter().zip(read_all()) {
        assert!(!then.is_empty() && then.len() == now.len());
        for (then, now) in then.iter().zip(now) {
            assert!(then.iter().all(|(name, cell)| now[name] == *cell), "{then:?}\n{now:?}");
        }
    }
    bench.clstress(&format!("compare '{}/results.csv'", fixture.display())).exits(0);

    let newer = bench.read("run/run.json").replace("\"format\": 1", "\"format\": 1000");
    fs::write(bench.path("run/run.json"), newer).unwrap();
    bench.clstress("report run").exits(2).says("format 1000").says("upgrade clstress");
}
