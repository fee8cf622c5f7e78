//! Finding devices, refusing bad input, and behaving in pipes and scripts.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::common::{Bench, Finished, POCL, column};

const TINY: &str = "--threads 1 --mem 16KiB --queue private --cycles 1";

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
        let no_device = Bench::on(POCL).layer("no-devices; platform-name text=rusticl");
        no_device.clstress(command).exits(3).says("rusticl has no device").says("RUSTICL_ENABLE");
        assert!(!no_device.path("results").exists());
    }
}

#[test]
fn a_driver_that_crashes_while_listed_hides_no_other() {
    let bench = Bench::on(POCL);
    let vendors = bench.path("vendors");
    fs::create_dir(&vendors).unwrap();
    fs::copy(POCL.icd, vendors.join("pocl.icd")).unwrap();
    let bench = bench.env("OCL_ICD_VENDORS", vendors);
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
    assert_eq!(column(&bench.results(), "target"), ["pocl"]);
}

#[test]
fn a_gpu_is_the_default_wherever_it_is_listed() {
    let two_devices = || Bench::on(POCL).env("POCL_DEVICES", "basic pthread");
    let listing = two_devices().clstress("devices --json").exits(0).json();
    for index in [0, 1] {
        let name = listing["targets"][index]["device"]["name"].as_str().unwrap();
        let first_word = name.split(' ').next().unwrap();
        let bench = two_devices().layer(&format!("device-type gpu name={first_word}"));
        let plan = bench.clstress("--dry-run --json").exits(0).json();
        assert_eq!(plan["targets"][0]["device"]["name"], name);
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
    bench.clstress("--device 7").exits(2).says(&format!("0: {}", POCL.device_name()));
}

#[test]
fn mistakes_are_put_in_plain_words() {
    let bench = Bench::on(POCL);
    let entry = "[[failure]]\nscenario = \"cold-strat\"\nkind = \"race\"\n";
    fs::write(bench.path("known.toml"), entry).unwrap();
    let said = [
        "--threads 1 2 4",
        "check --mem 20 MiB",
        "--mem 20",
        "--fail-on-regression",
        "report nowhere",
        "check --expect known.toml",
        "check --expect missing.toml",
    ]
    .map(|arguments| format!("$ {arguments}\n{}", bench.clstress(arguments).exits(2).stderr));
    insta::assert_snapshot!(said.join("\n"));
}

#[test]
fn a_flag_that_does_nothing_says_so() {
    let bench = Bench::on(POCL);
    let warnings = |arguments: &str| {
        let stderr = bench.clstress(&format!("{arguments} --dry-run --quiet")).exits(0).stderr;
        stderr.replace("warning: ", "").trim().to_string()
    };
    for (arguments, warning) in [
        ("--scenario reload --mem 1MiB", "--mem does nothing here: reload does not take it"),
        (
            "--scenario reload,cold-start --kernel naive",
            "--kernel does nothing here: none of these scenarios takes it",
        ),
        ("--scenario cold-start --rate 5", "--rate does nothing here: cold-start does not take it"),
        ("--interval 1ms", "--interval 1ms is too short; using 50ms"),
        ("--interval 2s", "--interval does nothing here: it is longer than --duration"),
        (
            "--threads 4 --keep-going",
            "--keep-going does nothing here: each series has only one thread count",
        ),
        ("--threshold 5%", "--threshold does nothing here: there is only one target"),
        ("--mem 1KiB --matrix 512", "--mem 1 KiB is rounded to 16 KiB, to fit whole rows"),
        ("--scenario reload,cycle --mem 1MiB --interval 100ms --keep-going", ""),
        ("check --scenario reload", ""),
    ] {
        assert_eq!(warnings(arguments), warning);
    }
}

#[test]
fn a_dry_run_shows_the_device_the_wait_and_the_plan() {
    let names = "device-name text=Chip; platform-name text=Maker; driver-version text=1.0";
    let bench = Bench::on(POCL).layer(&format!("{names}; no-images"));
    let plan = "--scenario cycle,reload --threads 1..4 --mem 16KiB --kernel naive --duration 1h";
    let Finished { stdout, stderr, .. } = bench.clstress(&format!("{plan} --dry-run")).exits(0);
    insta::assert_snapshot!("preview", stderr + &stdout);
}

#[test]
fn without_a_terminal_the_time_left_is_said_after_a_few_trials() {
    let bench = Bench::on(POCL);
    let mut command = bench.command(&format!("{TINY} --repeat 100000"));
    let mut run = command.stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(run.stderr.take().unwrap()).lines().map(Result::unwrap);
    let left = lines.take(500).find(|line| line.ends_with(" left"));
    run.kill().unwrap();
    run.wait().unwrap();
    assert!(left.unwrap().starts_with("about "));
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
    let json = finished.json();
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
    bench.clstress("--help").exits(0).says("Find a driver's faults").says("freeze the machine");
    assert!(!bench.clstress("check -h").exits(0).says("--threads").stdout.contains("--overcommit"));
    bench.clstress("check --help").exits(0).says("--overcommit");
    bench.clstress("completions bash").exits(0).says("--retry-lost").says("pageable pinned");
    bench.clstress("man").exits(0).says(".TH clstress 1").says("CLSTRESS RESUME");
}
