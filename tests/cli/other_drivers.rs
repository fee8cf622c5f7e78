//! A failure is put down to the driver that caused it, and `--driver` loads what it names.

use std::fs;
use std::time::UNIX_EPOCH;

use crate::common::{Bench, LAYER, POCL, RUSTICL, column, eventually, lacks};

const SMALL: &str = "--mem 16KiB --queue private --cycles 3";

/// PoCL, installed beside the layer's driver without a device.
fn beside_another(bench: Bench) -> Bench {
    let vendors = bench.path("vendors");
    fs::create_dir(&vendors).unwrap();
    fs::copy(POCL.icd, vendors.join("pocl.icd")).unwrap();
    fs::write(vendors.join("empty.icd"), LAYER.to_str().unwrap()).unwrap();
    bench.env("OCL_ICD_VENDORS", vendors)
}

#[test]
fn another_drivers_crash_is_not_the_targets() {
    let bench = beside_another(Bench::on(POCL)).env("CLSTRESS_EMPTY_DRIVER", "crash-at-exit");
    let finished = bench.sweep(&format!("{SMALL} --threads 1,2")).exits(3);
    let rows = bench.results();
    assert_eq!(column(&rows, "status"), ["aborted", "pass"]);
    assert!(rows[0]["reason"].contains("vendors/empty.icd"), "{rows:?}");
    assert!(rows[0]["notes"].contains("crash (SIGSEGV) in exit"), "{rows:?}");
    assert!(rows[1]["notes"].contains("with its driver alone"), "{rows:?}");
    finished.says("not the driver's fault");
    let (_, advice) = rows[0]["reason"].split_once("or use ").unwrap();
    bench.clstress(&format!("{SMALL} --threads 1 {advice} --out again")).exits(0);
}

#[test]
fn the_targets_own_crash_stays_its_own_and_is_rerun_once() {
    let bench = beside_another(Bench::on(POCL).layer("segv call=clEnqueueNDRangeKernel"));
    bench.sweep(&format!("{SMALL} --threads 1,2 --keep-going")).exits(1);
    let rows = bench.results();
    assert_eq!(column(&rows, "status"), ["crash", "crash"]);
    assert_eq!(column(&rows, "notes"), ["it also fails with no other driver loaded", ""]);
}

#[test]
fn a_fault_that_comes_and_goes_is_not_passed_on() {
    // The trial fails, the rerun alone passes, and the first beside the other driver fails.
    let rules = "segv call=clCreateKernel process=1; segv call=clCreateImage process=3";
    let bench = beside_another(Bench::on(POCL).layer(rules));
    bench.sweep(&format!("{SMALL} --threads 1")).exits(1);
    bench.assert_fired("segv clCreateImage");
    let [row] = bench.results().try_into().unwrap();
    assert_eq!(row["status"], "crash");
    assert!(row["notes"].contains("comes and goes"), "{row:?}");
}

#[test]
fn two_files_that_load_one_library_are_refused() {
    let bench = Bench::on(POCL);
    for name in ["old.icd", "new.icd"] {
        fs::copy(POCL.icd, bench.path(name)).unwrap();
    }
    let with = |new| bench.clstress(&format!("--dry-run --driver old=old.icd --driver new={new}"));
    with("new.icd").exits(2).says("the drivers old and new both load").says("libpocl");
    with("./old.icd").exits(0);
}

/// Like a vendor's own `libOpenCL`, it has its devices whatever the variables say.
const DEAF_LOADER: &str = r#"
    #include <stdlib.h>
    __attribute__((constructor)) static void start(void) { setenv("OCL_ICD_VENDORS", ICD, 1); }"#;

#[test]
fn a_libopencl_that_ignores_the_choice_is_refused() {
    let bench = Bench::on(POCL);
    let icd = format!("-DICD=\"{}\"", POCL.icd);
    let library = bench.shared_library("deaf.so", DEAF_LOADER, &[&icd]);
    let bench = bench.env("LD_PRELOAD", library);
    for command in ["devices", "--dry-run"] {
        let driver = format!("--driver mine={}", LAYER.display());
        bench.clstress(&format!("{command} {driver}")).exits(2).says("ignores --driver");
        bench.clstress(command).exits(0);
    }
}

/// This driver is one file, so a copy of it works anywhere.
#[test]
fn a_library_that_is_replaced_during_a_run_is_not_measured() {
    if lacks(RUSTICL) {
        return;
    }
    let bench = Bench::on(RUSTICL).layer("sleep ms=3000 call=clCreateContext process=1");
    let listing = bench.clstress("devices --json").json();
    let installed = listing["targets"][0]["platform"]["library"]["path"].as_str().unwrap();
    fs::copy(installed, bench.path("mine.so")).unwrap();
    let arguments = format!("{SMALL} --threads 1,2 --kernel none --driver mine=./mine.so");
    let finished = std::thread::scope(|scope| {
        let run = scope.spawn(|| bench.sweep(&arguments));
        eventually("the first trial has begun", || bench.layer_log().contains("fired"));
        fs::File::open(bench.path("mine.so")).unwrap().set_modified(UNIX_EPOCH).unwrap();
        run.join().unwrap()
    });
    finished.exits(3).says("mine.so, which is not the library that the run began with");
    assert_eq!(column(&bench.results(), "status"), ["pass", "aborted"]);
}
