//! `clstress tune` on a real driver. The test layer makes the differences, since no test may depend
//! on this machine's speed.

use std::fs;

use crate::common::{Bench, POCL, column};

/// Leaves `--depth` and `--wait` to the test. The search ends long before the budget, on any machine.
const FIXED: &str = "--mem 16KiB --threads 1 --queue private --context shared --order in-order \
                     --host-memory pageable --cycles 3 --budget 10m";

#[test]
fn it_finds_the_fast_way_to_wait_and_shuns_the_one_that_fails() {
    // A cycle of blocking calls has one clFinish, and so ends before the fault.
    let rules = "sleep ms=30 call=clWaitForEvents; error code=-36 call=clFinish from=8";
    let bench = Bench::on(POCL).layer(rules);
    let told = bench.clstress(&format!("tune {FIXED} --depth 0 --out run")).exits(1);
    let told =
        told.says("Use --wait blocking: ").says("Avoid --wait finish. Trial 3 failed: error");
    assert!(column(&bench.results(), "host_memory").iter().all(|&memory| memory == "pageable"));
    let told = told.says("Too few cycles for a p99");
    bench.clstress("report run --anonymous-copy copy").exits(1);
    for folder in ["run", "copy"] {
        let page = bench.read(&format!("{folder}/report.html"));
        assert!(page.contains("clstress tune") && page.contains("Use --wait blocking"));
        assert!(bench.read(&format!("{folder}/charts/choices.svg")).contains("--wait event"));
    }

    let saved = bench.read("run/tune.json");
    fs::remove_file(bench.path("run/tune.json")).unwrap();
    assert_eq!(bench.clstress("report run").exits(1).stdout, told.stdout);
    assert_eq!(bench.read("run/tune.json"), saved);

    let record = bench.read("run/trials.jsonl");
    let begun: String = record.split_inclusive('\n').take(6).collect();
    fs::write(bench.path("run/trials.jsonl"), begun).unwrap();
    bench.clstress("report run").exits(130).says("recommends nothing yet");
    let found = bench.clstress("resume run --json").exits(1).json();
    assert_eq!(found["recommended"]["changes"], "--wait blocking");
    assert_eq!(found["failed"][0]["trial_ids"], serde_json::json!([3]));
}

#[test]
fn a_job_keeps_what_its_file_fixes() {
    let bench = Bench::on(POCL);
    // No machine keeps this rate, which a job's own page would remark on.
    let job = "[group.ui]\nmem = '16KiB'\nrate = 1e7\nwait = 'finish'\n\
               [group.batch]\nthreads = '2,1'\nmem = '32KiB'\ndepth = 2\n";
    fs::write(bench.path("mix.toml"), job).unwrap();
    let told =
        bench.clstress("tune --job mix.toml --duration 50ms --budget 3s --max-p99 1ns --out run");
    let told = told.exits(4).says("No setting kept p99 within 1ns").says(", and batch ");
    told.says("searching ui.host-memory pageable,pinned ui.context shared,private,process batch.")
        .says("batch.threads 1,2 ");
    assert!(!bench.read("run/findings.md").contains("alone"), "no group ran alone");
    for row in bench.csv("run/groups.csv") {
        let fixed = if row["group"] == "ui" { ("wait", "finish") } else { ("depth", "2") };
        assert_eq!(row[fixed.0], fixed.1);
    }
}

#[test]
fn what_cannot_be_tuned_is_refused() {
    let bench = Bench::on(POCL);
    for (flags, message) in [
        ("", "give a size, such as --mem 20MiB, or a --job"),
        ("--mem 1MiB,2MiB", "one device, scenario, size"),
        ("--mem 1MiB --kernel auto,tile", "name each kernel"),
        ("--mem 1MiB --repeat 3", "takes no --repeat"),
        ("--mem 1MiB --max-p99 5", "for example 500us"),
        ("--mem 1MiB --queue shared --context process", "a shared queue needs"),
        (&format!("{FIXED} --depth 2 --wait event"), "nothing to tune"),
    ] {
        bench.clstress(&format!("tune {flags}")).exits(2).says(message);
    }
    assert!(!bench.path("results").exists());
}

#[test]
fn a_released_tuning_and_its_copy_open_with_the_saved_answer() {
    let bench = Bench::on(POCL).with_fixture("format-1-tuning");
    let saved: serde_json::Value = serde_json::from_str(&bench.read("run/tune.json")).unwrap();
    // A search with this budget would have ended sooner, and with other figures.
    let plan = bench.read("run/run.json");
    fs::write(bench.path("run/run.json"), plan.replace("\"secs\": 10,", "\"secs\": 2,")).unwrap();
    for arguments in ["run --anonymous-copy copy", "copy"] {
        let found = bench.clstress(&format!("report {arguments} --json")).exits(0).json();
        assert_eq!(found["budget_s"], 2.0);
        assert_eq!(found["sentences"][0], saved["sentences"][0]);
        assert_eq!(found["recommended"]["trial_ids"], saved["recommended"]["trial_ids"]);
        assert_eq!((&found["gain"], &found["spent_s"]), (&saved["gain"], &saved["spent_s"]));
    }
}
