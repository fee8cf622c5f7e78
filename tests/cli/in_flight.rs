//! The cycle with work in flight, on out-of-order queues, and through mappings.

use crate::common::{Bench, OCLGRIND, POCL, column, lacks};

const SMALL: &str = "--mem 16KiB --queue private";
/// 36 series.
const EVERY_MODE: &str = "--depth 0,1,3 --order in-order,out-of-order --transfer image,map \
                          --wait event,blocking,finish";

#[test]
fn every_mode_passes_with_its_count_of_cycles_and_balances_its_references() {
    let bench = Bench::on(POCL).layer("count");
    bench
        .sweep(&format!("{EVERY_MODE} --mem 16KiB --queue shared --threads 3 --cycles 7"))
        .exits(0);
    assert_eq!(column(&bench.results(), "cycles"), ["21"; 36]);
    let log = bench.layer_log();
    assert!(log.lines().count() > 36 && log.lines().all(|line| line == "balance ok"), "{log}");
}

#[test]
fn oclgrind_finds_nothing_wrong_in_any_mode() {
    if lacks(OCLGRIND) {
        return;
    }
    let bench = Bench::checking_oclgrind();
    bench
        .sweep(&format!(
            "{EVERY_MODE} --mem 512B --matrix 16 --queue private --threads 1 --cycles 4"
        ))
        .exits(0);
    assert_eq!(column(&bench.results(), "status"), ["pass"; 36]);
    assert_eq!(bench.read("oclgrind.log"), "");
}

#[test]
fn a_dropped_command_a_stale_read_and_a_flipped_bit_are_each_wrong() {
    for rule in [
        "drop call=clEnqueueWriteImage nth=12",
        "drop call=clEnqueueNDRangeKernel nth=12",
        "drop call=clEnqueueReadBuffer nth=12",
        "drop call=clEnqueueReadBuffer from=12",
        "flip call=clEnqueueReadBuffer offset=16380 nth=12",
    ] {
        let bench = Bench::on(POCL).layer(rule);
        let modes = "--depth 0,1,4 --order in-order,out-of-order";
        bench.sweep(&format!("{SMALL} {modes} --threads 1 --cycles 20")).exits(1);
        bench.assert_fired(&rule[..4]);
        let rows = bench.results();
        assert_eq!(column(&rows, "status"), ["wrong"; 6], "{rule}");
        assert_eq!(column(&rows, "phase"), ["measure"; 6], "{rule}");
    }
}

/// The warm-up takes five cycles at this depth, so the 15th read is the last one's.
#[test]
fn the_last_cycle_in_flight_is_checked_too_wherever_that_is_done() {
    for disguise in ["", "device-type gpu;"] {
        let bench =
            Bench::on(POCL).layer(&format!("{disguise} flip call=clEnqueueReadBuffer nth=15"));
        bench
            .sweep("--mem 1MiB --kernel rows --queue private --threads 1 --depth 3 --cycles 10")
            .exits(1);
        let [error] = bench.csv("run/errors.csv").try_into().unwrap();
        assert_eq!((&*error["status"], &*error["cycle"]), ("wrong", "10"));
    }
}

#[test]
fn a_dropped_launch_is_wrong_through_mappings_too() {
    let bench = Bench::on(POCL).layer("drop call=clEnqueueNDRangeKernel nth=8");
    bench.sweep(&format!("{SMALL} --transfer map --depth 0,2 --threads 1 --cycles 9")).exits(1);
    assert_eq!(column(&bench.results(), "status"), ["wrong"; 2]);
}

/// The most cycles that were enqueued and not yet waited for.
fn most_in_flight(flags: &str) -> i32 {
    let bench = Bench::on(POCL).layer("").env("CLSTRESS_LAYER_CALLS", "calls");
    bench.sweep(&format!("{SMALL} --threads 1 --verify off {flags}")).exits(0);
    let (mut now, mut most) = (0, 0);
    for call in bench.read("calls").lines() {
        now += i32::from(call.ends_with("clEnqueueReadBuffer"));
        now -= i32::from(call.ends_with("clWaitForEvents"));
        most = most.max(now);
    }
    assert_eq!(now, 0);
    most
}

#[test]
fn the_depth_is_reached_unless_cycles_are_not_yet_due() {
    assert_eq!(most_in_flight("--depth 5 --cycles 20"), 5);
    assert_eq!(most_in_flight("--depth 5 --cycles 2 --rate 1"), 1);
}

#[test]
fn random_bits_go_through_between_cycles_in_flight() {
    let bench = Bench::on(POCL).layer("drop-low-bits call=clEnqueueWriteImage from=3");
    bench
        .sweep(&format!("{SMALL} --threads 1 --depth 4 --duration 1m"))
        .exits(1)
        .says("random bits");
    assert_eq!(column(&bench.results(), "phase"), ["measure"]);
}

#[test]
fn the_footprint_counts_what_is_in_flight_and_depth_0_is_named() {
    let bench = Bench::on(POCL);
    bench.sweep(&format!("{SMALL} --threads 2 --depth 0,1,4 --cycles 1")).exits(0).says("depth 0");
    let bytes = |sets: u32| (2 * sets * 2 * 16384 + 64 * 64 * 4).to_string();
    assert_eq!(column(&bench.results(), "footprint_bytes"), [bytes(1), bytes(1), bytes(4)]);
}

#[test]
fn a_run_from_before_these_axes_matches_depth_0_in_order() {
    let bench = Bench::on(POCL);
    let modes = "--depth 0,2 --order in-order,out-of-order";
    bench.sweep(&format!("{SMALL} --threads 1 {modes} --cycles 2")).exits(0);
    let mut old = bench.results().swap_remove(0);
    old.retain(|column, _| !["depth", "order"].contains(&column.as_str()));
    old.insert("run_id".into(), "old".into());
    let mut file = csv::Writer::from_path(bench.path("old.csv")).unwrap();
    file.write_record(old.keys()).and(file.write_record(old.values())).unwrap();
    drop(file);
    bench.clstress("compare old.csv run --out both").exits(0);
    let matched = bench.csv("both/comparison.csv");
    assert!(!matched.is_empty());
    assert!(matched.iter().all(|row| row["depth"] == "0" && row["order"] == "in-order"));
    assert_eq!(bench.csv("both/unmatched.csv").len(), 3);
}
