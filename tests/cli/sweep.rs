//! The cycle on real drivers, with nothing injected.

use crate::common::{Bench, CLOVER, OCLGRIND, POCL, RUSTICL, column, lacks};

#[track_caller]
fn assert_all_pass(bench: &Bench, arguments: &str, trials: usize) {
    bench.sweep(arguments).exits(0);
    assert_eq!(column(&bench.results(), "status"), vec!["pass"; trials]);
}

#[test]
fn a_sweep_fills_its_run_folder() {
    let bench = Bench::on(POCL);
    let finished =
        bench.sweep("--threads 1,3 --mem 20MiB --duration 100ms --min-cycles 4").exits(0);
    assert!(finished.stderr.starts_with("device pocl: "), "{}", finished.stderr);
    let rows = bench.results();
    assert_eq!(column(&rows, "queue"), ["private", "private", "shared", "shared"]);
    for row in &rows {
        let number = |name: &str| row[name].parse::<f64>().unwrap();
        assert!(number("window_s") >= 0.1 && number("cycles") >= 4.0 * number("threads"));
        assert!(
            (number("cycles_per_s") * number("window_s") / number("cycles") - 1.0).abs() < 1e-3
        );
        assert!((number("gb_per_s") / number("cycles_per_s") / 0.041_943_04 - 1.0).abs() < 1e-3);
        assert!(number("verify_share") > 0.0 && number("cpu_s_per_cycle") > 0.0);
        assert_eq!(row["p999_us"], "", "too few samples");
    }
    assert_eq!(
        column(&bench.csv("run/latency.csv"), "stage")[..4],
        ["write", "kernel", "read", "cycle"]
    );

    let derived = ["results.csv", "latency.csv", "summary.csv", "report.html", "charts/status.svg"];
    let read_all = || derived.map(|name| bench.read(&format!("run/{name}")));
    let before = read_all();
    derived.iter().for_each(|name| std::fs::remove_file(bench.path("run").join(name)).unwrap());
    bench.clstress("report run").exits(0);
    assert!(before == read_all(), "the record alone rebuilds them");
}

#[test]
fn every_way_to_transfer_and_wait_passes_with_balanced_references() {
    let bench = Bench::on(POCL).layer("count");
    let axes = "--transfer image,buffer --host-memory pageable,pinned --wait event,blocking,finish";
    assert_all_pass(
        &bench,
        &format!("--threads 3 --mem 16KiB --cycles 3 --context shared,private {axes}"),
        36,
    );
    let log = bench.layer_log();
    assert!(
        log.matches("balance ok").count() >= 36 && !log.contains("misuse") && !log.contains("=+"),
        "{log}"
    );
}

#[test]
fn every_kernel_is_exact_on_pocl_and_rusticl() {
    let axes =
        "--threads 2 --mem 36KiB --queue private --cycles 2 --matrix 16 --transfer image,buffer";
    assert_all_pass(&Bench::on(POCL), &format!("{axes} --kernel naive,rows,tile,block,none"), 10);
    if !lacks(RUSTICL) {
        assert_all_pass(&Bench::on(RUSTICL), &format!("{axes} --kernel naive,rows,tile,none"), 8);
    }
    // Only the built kernel tells that this version's work-groups are too small.
    if !lacks(RUSTICL.only(&["22.3"])) {
        Bench::on(RUSTICL)
            .sweep(&format!("{axes} --kernel block"))
            .exits(3)
            .says("work-groups of 128");
    }
}

#[test]
fn oclgrind_finds_no_race_or_misuse_in_any_kernel() {
    if lacks(OCLGRIND) {
        return;
    }
    let bench = Bench::on(OCLGRIND).env("OCLGRIND_DATA_RACES", "1").env("OCLGRIND_CHECK_API", "1");
    // Oclgrind starts this file afresh in each worker, so it is made to be a pipe that we read.
    let log = bench.path("oclgrind.log");
    assert!(bench.program("mkfifo").arg(&log).status().unwrap().success());
    let holder = std::fs::File::options().read(true).write(true).open(&log).unwrap();
    let reader = std::fs::File::open(&log).unwrap();
    let complaints = std::thread::spawn(|| std::io::read_to_string(reader).unwrap());
    let bench = bench.env("OCLGRIND_LOG", &log);
    // 20 KiB leaves the last tile and the last block partly empty.
    let axes = "--kernel naive,rows,tile,block --matrix 16,64 --transfer image,buffer";
    assert_all_pass(
        &bench,
        &format!("--threads 1 --mem 20KiB --queue private --cycles 1 {axes}"),
        16,
    );
    // From this order on, `block` also divides the columns.
    bench
        .clstress("--threads 1 --mem 4KiB --queue private --cycles 1 --kernel block --matrix 128")
        .exits(0);
    drop(holder);
    assert_eq!(complaints.join().unwrap(), "");
}

#[test]
fn oclgrind_passes_with_one_thread_and_fails_with_two() {
    if lacks(OCLGRIND.only(&["21.10"])) {
        return;
    }
    let bench = Bench::on(OCLGRIND);
    bench.sweep("--threads 1..4 --mem 16KiB --queue private --cycles 30 --timeout 10s").exits(1);
    let [failure] = bench.csv("run/first-failure.csv").try_into().unwrap();
    assert_eq!((&*failure["threads"], &*failure["last_passing_threads"]), ("2", "1"));
}

#[test]
fn clover_fails_without_concurrency() {
    if lacks(CLOVER.only(&["22.3"])) {
        return;
    }
    let bench = Bench::on(CLOVER);
    bench
        .sweep("--threads 1,2 --mem 16KiB --queue private")
        .exits(1)
        .says("not a concurrency fault");
    assert_eq!(column(&bench.results(), "status"), ["crash", "skipped"]);
}

#[test]
fn each_driver_flag_is_a_target_that_sees_no_other() {
    if lacks(RUSTICL) {
        return;
    }
    let bench = Bench::on(RUSTICL);
    let drivers = format!("--driver one={} --driver two=rusticl.icd", POCL.icd);
    assert_all_pass(
        &bench,
        &format!("{drivers} --threads 1 --mem 16KiB --queue private --cycles 1"),
        2,
    );
    let mut found: Vec<_> = bench
        .results()
        .iter()
        .map(|row| format!("{} {}", row["target"], row["platform"]))
        .collect();
    found.sort();
    assert_eq!(found, ["one Portable Computing Language", "two rusticl"]);
}

#[test]
fn a_driver_flag_may_name_a_library() {
    let bench = Bench::on(POCL);
    let listing = bench.clstress("devices --json").exits(0).stdout;
    let listing: serde_json::Value = serde_json::from_str(&listing).unwrap();
    let library = listing["targets"][0]["platform"]["library"]["path"].as_str().unwrap();
    assert_all_pass(
        &bench,
        &format!("--driver own={library} --threads 1 --mem 16KiB --queue private --cycles 1"),
        1,
    );
    assert_eq!(column(&bench.results(), "target"), ["own"]);
}

#[test]
fn what_exceeds_memory_is_skipped_and_names_the_flag() {
    let bench = Bench::on(POCL);
    bench.sweep("--threads 16000 --mem 100MiB --queue private").exits(3).says("--overcommit");
    let [row] = bench.results().try_into().unwrap();
    assert_eq!((&*row["status"], &*row["cycles"]), ("skipped", ""));
}
