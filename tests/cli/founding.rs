//! The test layer imitates the reports that the project began with, and the right variant fails.
//!
//! They are from AMD's developer forum. The first is the reason for `cycle`, and is not imitated here.
//! - APP SDK 2.5: a crash in `clEnqueueNDRangeKernel` at 28 threads x 5 Mi, 14 x 10 Mi and 8 x 20 Mi.
//! - 17.7.2: `clReleaseCommandQueue` sometimes hung in a thread-local destructor.
//! - Stream 2.0 beta: after the library was unloaded and loaded again, the GPU was gone.
//! - Stream 2.0: after an OpenCL load and unload, opening the device through CAL locked up. CUDA and
//!   Vulkan stand in for CAL.
//! - Catalyst 11.4: a sub-buffer transpose froze the machine on its second run. So did acquiring 128,
//!   later 350, OpenGL buffers, while as many plain ones were fine.
#![cfg(target_os = "linux")]

use crate::common::{Bench, POCL, Row};

/// A hang in a first launch gets the build timeout, which here only the cheapest of builds must meet.
const SHORT_TIMEOUTS: &str = "--timeout 3s --build-timeout 3s";

/// Each trial as "scenario status call".
fn outcomes(bench: &Bench) -> Vec<String> {
    let outcome =
        |row: &Row| format!("{} {} {}", row["scenario"], row["status"], row["failed_call"]);
    bench.results().iter().map(|row| outcome(row).trim().to_owned()).collect()
}

#[test]
fn a_release_that_hangs_in_a_thread_local_destructor() {
    let bench = Bench::on(POCL).layer("hang call=clReleaseCommandQueue in=tls-destructor nth=4");
    bench
        .sweep("--scenario queue-churn,context-churn --threads 1 --cycles 5 --timeout 3s")
        .exits(1);
    bench.assert_fired("hang clReleaseCommandQueue");
    assert_eq!(
        outcomes(&bench),
        [
            "queue-churn:in-flight pass",
            "queue-churn:pool pass",
            "queue-churn:tls-destructor hang clReleaseCommandQueue",
            "context-churn pass",
        ]
    );
}

#[test]
fn a_device_that_is_missing_after_a_reload() {
    let bench = Bench::on(POCL).layer("vanish-after-reload");
    bench.sweep("--scenario context-churn,reload --threads 1 --cycles 5").exits(1);
    bench.assert_fired("vanish-after-reload");
    assert_eq!(outcomes(&bench), ["context-churn pass", "reload wrong clGetDeviceIDs"]);
}

#[test]
fn a_lock_up_after_128_acquired_buffers() {
    // Fills the kernel cache, so that the short build timeout is for the lock-up alone.
    let control = Bench::on(POCL).layer("gl-sharing lock-up=129");
    control
        .sweep("--scenario many-objects:128,gl-sharing:128-one-by-one --threads 1 --cycles 2")
        .exits(0);
    assert_eq!(outcomes(&control), ["many-objects:128 pass", "gl-sharing:128-one-by-one pass"]);

    for variant in ["gl-sharing:128-at-once", "gl-sharing:128-one-by-one"] {
        let bench = Bench::on(POCL).layer("gl-sharing lock-up=128");
        bench.sweep(&format!("--scenario {variant} --threads 1 {SHORT_TIMEOUTS}")).exits(1);
        bench.assert_fired("gl-sharing clEnqueueAcquireGLObjects");
        assert_eq!(outcomes(&bench), [format!("{variant} hang clEnqueueAcquireGLObjects")]);
    }
}

#[test]
fn a_transpose_that_hangs_in_the_second_process() {
    let bench = Bench::on(POCL).layer("hang call=clEnqueueNDRangeKernel process=2 nth=2");
    bench.sweep("--scenario sub-buffers --threads 1 --cycles 3 --timeout 3s").exits(1);
    bench.assert_fired("hang clEnqueueNDRangeKernel");
    assert_eq!(outcomes(&bench), ["sub-buffers hang clEnqueueNDRangeKernel"]);
    assert_eq!(bench.results()[0]["cycles"], "3", "the first process ran to its end");
}

#[test]
fn a_slow_leak_in_creating_queues() {
    let bench = Bench::on(POCL).layer("leak call=clCreateCommandQueue bytes=2048");
    bench
        .sweep(
            "--scenario queue-churn:tls-destructor,queue-churn:pool --threads 2 --min-cycles 1000",
        )
        .exits(1);
    bench.assert_fired("leak clCreateCommandQueue");
    assert_eq!(outcomes(&bench), ["queue-churn:tls-destructor leak", "queue-churn:pool pass"]);
    assert!(bench.results()[0]["reason"].starts_with("memory grew"));
}
