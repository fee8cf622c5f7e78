//! Each kind of run that a release has saved opens whole, and an unfinished one resumes.

use std::fs;

use serde_json::Value;

use crate::common::{Bench, POCL, column};

fn saved(kind: &str) -> Bench {
    Bench::on(POCL).with_fixture(&format!("format-1-{kind}"))
}

/// Makes a saved run look as if it had begun on this machine's PoCL.
fn adopt(bench: &Bench, folder: &str) {
    let listing = bench.clstress("devices --json").exits(0).json();
    let path = format!("{folder}/run.json");
    let mut info: Value = serde_json::from_str(&bench.read(&path)).unwrap();
    for part in ["platform", "device"] {
        info["targets"][0][part] = listing["targets"][0][part].clone();
    }
    fs::write(bench.path(&path), info.to_string()).unwrap();
}

#[test]
fn every_table_comes_back_from_the_record() {
    for (kind, exit) in
        [("job", 0), ("own-kernel", 1), ("diagnosis", 1), ("tuning", 0), ("exploration", 1)]
    {
        let bench = saved(kind);
        let names = fs::read_dir(bench.path("run")).unwrap().map(|it| it.unwrap().file_name());
        let names = names.map(|name| format!("run/{}", name.display()));
        let tables: Vec<_> = names.filter(|name| name.ends_with(".csv")).collect();
        let written: Vec<_> = tables.iter().map(|name| bench.csv(name)).collect();
        assert!(written.iter().any(|rows| !rows.is_empty()), "{kind}");
        tables.iter().for_each(|name| fs::remove_file(bench.path(name)).unwrap());
        bench.clstress("report run").exits(exit);
        for (table, then) in tables.iter().zip(written) {
            let now = bench.csv(table);
            assert_eq!(then.len(), now.len(), "{kind}: {table}");
            for (then, now) in then.iter().zip(now) {
                let mut cells = then.iter().filter(|(name, _)| *name != "what_happens");
                assert!(cells.all(|(name, cell)| now[name] == *cell), "{then:?}\n{now:?}");
            }
        }
        assert!(bench.path("run/report.html").exists(), "{kind}");
    }
}

#[test]
fn a_saved_failure_gets_the_blame_that_its_scenario_allows() {
    for (kind, table, blame) in [
        ("own-kernel", "results", "unknown"),
        ("diagnosis", "results", "driver"),
        ("exploration", "faults", "driver"),
    ] {
        let bench = saved(kind);
        bench.clstress("report run").exits(1);
        assert_eq!(bench.csv(&format!("run/{table}.csv")).last().unwrap()["blame"], blame);
    }
}

#[test]
fn a_diagnosis_opens_with_what_it_had_found() {
    let bench = saved("diagnosis").layer("abort call=clEnqueueReadBuffer threads=2");
    ["run", "run/diagnosis"].iter().for_each(|folder| adopt(&bench, folder));
    let then: Value = serde_json::from_str(&bench.read("run/diagnosis/diagnosis.json")).unwrap();
    let trials = bench.csv("run/diagnosis/results.csv");
    let mut now = bench.clstress("diagnose run --json --budget 1s").exits(1).json();
    for key in ["original", "fewest_operations"] {
        assert_eq!(now[key].as_object_mut().unwrap().remove("perturb").unwrap(), "off");
    }
    for key in ["trial_id", "title", "reproduced", "follows", "original", "fewest_operations"] {
        assert_eq!(now[key], then[key], "{key}");
    }
    let kept = bench.csv("run/diagnosis/results.csv");
    assert_eq!(column(&kept, "started"), column(&trials, "started"));
}

#[test]
fn an_unfinished_tuning_resumes() {
    let bench = saved("tuning-unfinished");
    adopt(&bench, "run");
    // On a machine with the fixture's host name, its open trial would read as lost in a reboot.
    let journal = bench.read("run/trials.jsonl").replace(r#""host":"vm""#, r#""host":"another""#);
    fs::write(bench.path("run/trials.jsonl"), journal).unwrap();
    let before = bench.results();
    bench.clstress("report run").exits(130);
    assert_eq!(bench.clstress("resume run --json").exits(0).json()["complete"], true);
    let after = bench.results();
    assert!(after.len() > before.len());
    assert_eq!(column(&after[..before.len()], "cycles"), column(&before, "cycles"));
}

#[test]
fn an_unfinished_exploration_resumes() {
    let bench = saved("exploration-unfinished").layer("fill-offset");
    adopt(&bench, "run");
    let before = bench.csv("run/faults.csv");
    bench.clstress("report run").exits(130);
    let resumed = bench.clstress("resume run --json").exits(1).json();
    assert_eq!(resumed["targets"][0]["end"], "programs");
    let after = bench.csv("run/faults.csv");
    assert_eq!(
        (&after[0]["fault"], &after[0]["found_s"]),
        (&before[0]["fault"], &before[0]["found_s"])
    );
}

#[cfg(target_os = "linux")]
#[test]
fn the_programs_that_froze_a_released_exploration_are_kept_and_avoided() {
    let bench = saved("exploration-unfinished").layer("fill-offset");
    let edit = |name: &str, pointer: &str, text: &str| {
        let mut value: Value = serde_json::from_str(&bench.read(name)).unwrap();
        *value.pointer_mut(pointer).unwrap() = text.trim().into();
        fs::write(bench.path(name), value.to_string()).unwrap();
    };
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    edit("run/run.json", "/machine/host", &host);
    edit("run/exploration.json", "/boot_id", "an earlier boot");
    let program = bench.read("run/running/program-0-3.scn");
    bench.clstress("report run").exits(130).says("the machine went down while it ran");
    assert_eq!(bench.read("run/unconfirmed/program-0-3.scn"), program);
}
