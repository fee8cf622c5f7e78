//! Each rule that `watch` checks, on a faulty program and on its correct twin.
#![cfg(target_os = "linux")]

use crate::common::{Bench, find_program};
use crate::watch::{only_row, watch, with_application};

/// Gives the reason of the faulty program's row, which must name `call` at its line.
fn convicts(bench: &Bench, name: &str, flags: &str, call: &str) -> String {
    watch(bench, &format!("-- ./{name}")).exits(0);
    watch(bench, &format!("{flags} -- ./{name} wrong")).exits(1);
    let row = only_row(bench);
    let reason = &row["reason"];
    assert_eq!(row["blame"], "application", "{reason}");
    assert!(reason.contains(&format!("{call} on thread ")), "{reason}");
    assert!(reason.contains(&format!(" at {name}+0x")), "{reason}");
    assert!(
        find_program("addr2line").is_none() || reason.contains(&format!("{name}.c:")),
        "{reason}"
    );
    reason.clone()
}

fn reason(name: &str, call: &str) -> String {
    convicts(&with_application(name), name, "", call)
}

fn distinct_threads(reason: &str) -> usize {
    let ids = reason.split("on thread ").skip(1).map(|rest| rest.split(' ').next());
    std::collections::HashSet::<_>::from_iter(ids).len()
}

#[test]
fn a_shared_kernel_needs_a_mutex() {
    // The pause makes the calls overlap on any machine.
    let bench = with_application("kernel_race").layer("sleep ms=5 call=clEnqueueNDRangeKernel");
    let reason = convicts(&bench, "kernel_race", "", "clSetKernelArg");
    bench.assert_fired("sleep");
    assert!(reason.contains("two threads use one kernel object at once"), "{reason}");
    assert_eq!(distinct_threads(&reason), 2, "{reason}");
    assert_eq!(bench.csv("run/calls.csv")[0]["most_threads_inside"], "2");
}

#[test]
fn a_released_object_is_not_used() {
    let reason = reason("use_after_release", "clEnqueueReadBuffer");
    assert!(reason.contains("after its last release") && reason.contains("clReleaseMemObject"));
}

#[test]
fn a_kernel_holds_no_reference_to_its_argument() {
    let reason = reason("released_argument", "clEnqueueNDRangeKernel");
    assert!(reason.contains("after its last release") && reason.contains("clReleaseMemObject"));
}

#[test]
fn an_object_is_released_once_for_each_reference() {
    let reason = reason("double_release", "clReleaseMemObject");
    assert!(reason.contains("released twice"), "{reason}");
    assert_eq!(distinct_threads(&reason), 2, "{reason}");
}

#[test]
fn a_wait_for_a_user_event_needs_somebody_to_set_it() {
    let bench = with_application("unset_user_event");
    let reason = convicts(&bench, "unset_user_event", "--timeout 2s", "clFinish");
    assert!(reason.contains("user event that nobody sets"), "{reason}");

    // The same wait is not the program's fault once it has set the event, or is trying to.
    for call in ["clFinish", "clSetUserEventStatus"] {
        let bench = with_application("unset_user_event").layer(&format!("hang call={call}"));
        watch(&bench, "--timeout 2s -- ./unset_user_event").exits(1);
        assert_eq!(only_row(&bench)["blame"], "unknown");
    }
}

#[test]
fn a_callback_does_not_block() {
    assert!(reason("blocking_callback", "clFinish").contains("a callback makes a blocking call"));
}

#[test]
fn only_a_mapping_is_unmapped() {
    assert!(reason("unmap", "clEnqueueUnmapMemObject").contains("is not mapped"));
}

#[test]
fn a_pending_transfer_keeps_its_host_memory() {
    let reason = reason("pending_transfer", "clEnqueueWriteBuffer");
    assert!(reason.contains("with no order after clEnqueueReadBuffer"), "{reason}");
}
