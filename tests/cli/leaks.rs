//! A leak is what is still there at rest, in whichever resource it hides.

use crate::common::{Bench, POCL, RUSTICL, Row, lacks};

/// The least count of cycles keeps the growth large enough on a busy machine.
const CYCLE: &str = "--threads 1 --mem 16KiB --queue private --duration 400ms --min-cycles 2000";

fn trial(bench: &Bench, rule: &str) -> Row {
    bench.sweep(CYCLE);
    bench.assert_fired(rule.split(' ').next().unwrap());
    let [row] = bench.results().try_into().unwrap();
    row
}

fn under(rule: &str) -> Row {
    trial(&Bench::on(POCL).layer(&format!("{rule} call=clEnqueueNDRangeKernel")), rule)
}

#[track_caller]
fn assert_leaks(row: &Row, resource: &str) {
    assert_eq!(row["status"], "leak", "{row:?}");
    assert!(row["reason"].starts_with(&format!("{resource} grew")), "{row:?}");
}

#[track_caller]
fn assert_cleared(row: &Row) {
    assert_eq!(row["status"], "pass", "{row:?}");
    assert!(row["notes"].contains("a longer run did not confirm a leak"), "{row:?}");
}

/// As small as PoCL 7.1's in sub-buffers, and at first served from the heap that the compiler freed.
#[test]
fn a_leak_of_310_bytes_a_cycle_is_found() {
    assert_leaks(&under("leak bytes=310"), "memory");
}

#[test]
fn a_leak_in_shared_mappings_is_found() {
    assert_leaks(&under("leak shared=4096"), "mapped memory");
}

#[test]
fn a_leak_in_mapped_files_is_found() {
    assert_leaks(&under("leak file=4096"), "mapped memory");
}

#[test]
fn a_leak_of_untouched_mappings_is_found() {
    assert_leaks(&under("leak mappings=1"), "mappings");
}

#[test]
fn a_backlog_that_drains_at_rest_is_no_leak() {
    assert_cleared(&under("backlog bytes=100000 threads=1 every=40"));
}

/// The rerun is several times as long as the trial, which must not be taken for ever.
#[test]
fn a_cache_that_fills_and_stops_is_no_leak() {
    let bench = Bench::on(POCL).layer("cache bytes=4096 limit=60000000 call=clFlush");
    // At 4,000 cycles a second, the cache is full after 3.7 s.
    bench.sweep("--scenario flush-finish:private --threads 1,2 --mem 16KiB --rate 4000");
    bench.assert_fired("cache");
    let [first, second] = bench.results().try_into().unwrap();
    assert_cleared(&first);
    assert!(second["notes"].contains("as a cache did with 1 thread"), "{second:?}");
}

#[test]
fn a_known_cache_does_not_hide_a_leak_that_needs_threads() {
    // Those processes are the second trial and its rerun.
    let rules = "cache bytes=4096 limit=30000000 call=clFlush; \
                 leak bytes=2048 call=clFinish process=3; leak bytes=2048 call=clFinish process=4";
    let bench = Bench::on(POCL).layer(rules);
    bench.sweep("--scenario flush-finish:private --threads 1,2 --mem 16KiB --rate 4000");
    let [first, second] = bench.results().try_into().unwrap();
    assert_cleared(&first);
    assert_leaks(&second, "memory");
}

/// The trial and its rerun are the first two processes, and the slower rerun the third.
fn after_a_backlog(growing_processes: u32) -> Row {
    let growth = |process| format!("leak bytes=4096 call=clFlush process={process}; ");
    let growth = String::from_iter((1..=growing_processes).map(growth));
    let bench = Bench::on(POCL).layer(&format!("{growth}backlog threads=1 every=20 call=clFlush"));
    bench.sweep("--scenario flush-finish:private --threads 1 --mem 16KiB --rate 2000");
    let [row] = bench.results().try_into().unwrap();
    row
}

#[test]
fn growth_after_a_backlog_is_no_leak_if_it_stops_at_a_slower_pace() {
    assert_cleared(&after_a_backlog(2));
}

#[test]
fn a_backlog_does_not_hide_a_leak() {
    assert_leaks(&after_a_backlog(3), "memory");
}

/// Lists another process, and the caller with 32 MiB more each time.
const LEAKING_NVML: &str = "
    #include <unistd.h>
    struct process { unsigned id; unsigned long long bytes; unsigned instances[2]; };
    int nvmlInit_v2(void) { return 0; }
    int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **gpu) { return 0; }
    int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **gpu) { return index > 0; }
    int nvmlDeviceGetComputeRunningProcesses_v3(void *gpu, unsigned *count, struct process *list) {
        static unsigned long long asked;
        list[0] = (struct process){getppid(), 1};
        list[1] = (struct process){getpid(), ++asked << 25};
        *count = 2;
        return 0;
    }";

#[test]
fn a_leak_of_device_memory_is_found_through_nvml() {
    let bench = Bench::on(POCL).layer("device-type gpu");
    bench.shared_library("libnvidia-ml.so.1", LEAKING_NVML, &[]);
    let folder = bench.path("");
    let bench = bench.env("LD_LIBRARY_PATH", folder);
    assert_leaks(&trial(&bench, "device-type"), "device memory");
    let after_the_window = format!("\"device_memory_bytes\":{}", 2 << 25);
    assert!(bench.read("run/trials.jsonl").contains(&after_the_window));
}

/// This driver ends a context's threads late.
#[test]
fn mesas_backlog_of_contexts_is_no_leak() {
    if lacks(RUSTICL) {
        return;
    }
    Bench::on(RUSTICL).sweep("--scenario context-churn --threads 4,16 --duration 400ms").exits(0);
}
