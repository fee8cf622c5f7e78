//! `clstress trend`, on copies of a real run that are given other hosts, dates and speeds.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::common::{Bench, POCL, column};

/// Three hosts and eight nights in `lab/`. On night 6, `node2` gets a driver that is half as fast.
fn lab() -> Bench {
    let bench = Bench::on(POCL);
    let real =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1-four-drivers/pocl");
    let read = |name| fs::read_to_string(real.join(name)).unwrap();
    let lines = read("trials.jsonl");
    for (host, night) in (1..=3).flat_map(|host| (1..=8).map(move |night| (host, night))) {
        let mut info: Value = serde_json::from_str(&read("run.json")).unwrap();
        info["run_id"] = json!(format!("node{host}-night{night}"));
        info["started"] = json!(format!("2026-03-0{night}T02:00:00Z"));
        info["machine"]["host"] = json!(format!("node{host}"));
        let mut slowness = 1.0 + f64::from((host + night * 3) % 5) / 100.0;
        if host == 2 && night >= 6 {
            slowness *= 2.0;
            info["targets"][0]["device"]["driver_version"] = json!("4.0");
            info["environment"]["POCL_AFFINITY"] = json!("1");
        }
        let slowed = |line: &str| {
            let mut line: Value = serde_json::from_str(line).unwrap();
            let window = line.pointer_mut("/end/measures/window_s")?;
            *window = json!(window.as_f64()? * slowness);
            Some(format!("{line}\n"))
        };
        // The names do not sort as the nights do.
        let dir = bench.path(&format!("lab/node{host}/{}", night * 5));
        fs::create_dir_all(&dir).unwrap();
        fs::write(dir.join("run.json"), info.to_string()).unwrap();
        fs::write(dir.join("trials.jsonl"), String::from_iter(lines.lines().filter_map(slowed)))
            .unwrap();
    }
    bench
}

#[test]
fn a_step_is_named_with_what_changed() {
    let bench = lab();
    let gated = bench.clstress("trend lab --fail-on-regression --out lab/trend").exits(1);
    insta::assert_snapshot!("a_step", gated.stdout);
    let rows = bench.csv("lab/trend/changes.csv");
    assert_eq!(column(&rows, "run_id"), ["node2-night6"; 4]);
    assert_eq!((&*rows[0]["host"], &*rows[0]["target"]), ("node2", "pocl"));
    assert!((0.49..0.51).contains(&rows[0]["ratio"].parse::<f64>().unwrap()));
    let manual = include_str!("../../docs/files.md");
    assert!(rows[0].keys().all(|name| manual.contains(&format!("`{name}`"))));
    assert!(bench.read("lab/trend/charts/trend.svg").contains("pocl@node2"));
    assert!(bench.read("lab/trend/report.html").contains("POCL_AFFINITY: unset"));

    // Neither an earlier report nor a run that is given twice changes the answer.
    let again = bench.clstress("trend lab lab/node2/30 --fail-on-regression").exits(1);
    assert_eq!(again.stdout, gated.stdout);
    bench.clstress("trend lab --label pocl@node2=Rack2").exits(0).says("Rack2 is 1.99x slower");
    bench.clstress("trend lab --out lab").exits(2).says("nor an earlier trend");
}

#[test]
fn the_gate_needs_a_history() {
    let bench = lab();
    let steady = bench.clstress("trend lab/node1 lab/node3 --fail-on-regression").exits(0);
    insta::assert_snapshot!("no_step", steady.stdout);
    bench.clstress("trend lab/node1/5 --fail-on-regression").exits(4).says("too short a history");

    let undated = bench.read("lab/node1/5/run.json").replace("2026-03-01T02:00:00Z", "3/1/26");
    fs::write(bench.path("lab/node1/5/run.json"), undated).unwrap();
    bench.clstress("trend lab").exits(2).says("\"node1-night1\": started is \"3/1/26\"");
}
