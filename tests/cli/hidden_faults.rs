//! Faults that leave every checked byte of a cycle right, and must still be found.
#![cfg(target_os = "linux")]

use crate::common::{Bench, POCL, Row};

const SMALL: &str = "--threads 1 --mem 16KiB --queue private";

/// The first row of errors.csv, for a trial that must end as `wrong`. Other threads may have one too.
#[track_caller]
fn wrong(rule: &str, flags: &str) -> Row {
    let bench = Bench::on(POCL).layer(rule);
    bench.sweep(flags).exits(1);
    bench.assert_fired(rule.split(' ').next().unwrap());
    assert_eq!(bench.results()[0]["status"], "wrong", "{rule} with {flags}");
    let mut errors = bench.csv("run/errors.csv");
    assert!(errors[1..].iter().all(|it| it["thread"] != errors[0]["thread"]), "{errors:?}");
    errors.swap_remove(0)
}

#[test]
fn a_read_that_overruns_host_memory_is_wrong_in_that_cycle() {
    for memory in ["pageable", "pinned"] {
        let flags = format!("{SMALL} --cycles 9 --host-memory {memory}");
        // The first read is the warm-up's.
        let overrun = |how| wrong(&format!("overrun {how} call=clEnqueueReadBuffer nth=4"), &flags);
        for bytes in ["bytes=1", "bytes=50000"] {
            let error = overrun(bytes);
            assert_eq!((&*error["offset"], &*error["cycle"]), ("16384", "3"));
            assert!(error["message"].contains("past the end"), "{error:?}");
        }
        let error = overrun("bytes=8 before");
        assert!(error["message"].contains("before the start of a host buffer, at byte -8"));
        assert_eq!(error["cycle"], "3");
    }
}

/// The second host buffer of such a thread is read into by the odd cycles.
#[test]
fn an_overrun_is_found_while_spare_cores_check() {
    for nth in [2, 3] {
        let rule = format!("overrun bytes=4 call=clEnqueueReadBuffer nth={nth}; device-type gpu");
        let error = wrong(&rule, "--threads 1 --mem 1MiB --queue private --kernel rows --cycles 4");
        assert_eq!((&*error["offset"], &*error["cycle"]), ("1048576", &*(nth - 1).to_string()));
    }
}

#[test]
fn an_overrun_is_found_in_a_scenario_without_a_loop() {
    let error = wrong("overrun bytes=4", "--scenario build:same --threads 1 --cycles 1");
    assert_eq!((&*error["offset"], &*error["phase"]), ("4096", "measure"));
}

#[test]
fn an_overrun_by_cuda_is_found() {
    for (extra, exit, status) in [(0, 0, "pass"), (4, 1, "wrong")] {
        let bench = Bench::on(POCL).env("LD_LIBRARY_PATH", ".");
        let (more, name) = (format!("-DEXTRA={extra}"), format!("-DNAME={:?}", POCL.device_name()));
        bench.shared_library("libcuda.so.1", include_str!("../layer/cuda.c"), &[&more, &name]);
        bench.sweep("--scenario coexist:cuda --cycles 1").exits(exit);
        let [row] = bench.results().try_into().unwrap();
        assert_eq!(row["status"], status);
        assert_eq!(row["reason"].contains("at byte 4 of 4"), extra > 0, "{row:?}");
    }
}

#[test]
fn low_bits_are_checked_where_only_some_threads_send_them() {
    let flags = "--threads 3 --mem 64MiB --kernel none --queue private --cycles 1";
    let error = wrong("drop-low-bits call=clEnqueueWriteImage from=3", flags);
    assert!(error["message"].starts_with("a round trip of random bits differs"));
}

#[test]
fn low_bits_that_are_lost_after_the_warm_up_are_found() {
    for (call, flags) in [
        ("clEnqueueWriteImage from=3", ""),
        ("clEnqueueWriteBuffer from=3", "--transfer buffer --host-memory pinned"),
        ("clEnqueueReadImage from=3", "--kernel none"),
        // Only the random bits reach C from the host.
        ("clEnqueueWriteBuffer", ""),
    ] {
        let error =
            wrong(&format!("drop-low-bits call={call}"), &format!("{SMALL} --cycles 5 {flags}"));
        assert!(error["message"].starts_with("a round trip of random bits differs at byte 0"));
    }
}

#[test]
fn a_long_window_sends_random_bits_at_intervals() {
    let error =
        wrong("drop-low-bits call=clEnqueueWriteImage from=3", &format!("{SMALL} --duration 2m"));
    assert_eq!(error["phase"], "measure");
}
