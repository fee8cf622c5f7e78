//! `--job`: unlike groups side by side, each with its own results.

use std::fs;

use crate::common::{Bench, POCL, Row, column};

const PAIR: &str = "\
[group.ui]
rate = 50

[group.batch]
threads = 2
mem = '64KiB'
";

fn with_job(bench: Bench, text: &str) -> Bench {
    fs::write(bench.path("app.toml"), text).unwrap();
    bench
}

fn number(row: &Row, name: &str) -> f64 {
    row[name].parse().unwrap()
}

#[test]
fn each_group_has_its_own_results_and_a_paced_one_also_runs_alone() {
    // Only batch has a buffer to write.
    let bench = Bench::on(POCL).layer("sleep ms=30 call=clEnqueueWriteBuffer");
    let bench = with_job(bench, &format!("{PAIR}transfer = 'buffer'\ncontext = 'shared,process'"));
    let said = bench.sweep("--job app.toml --duration 400ms").exits(0);
    said.says("Beside batch (process context), ui's p50 is ").says(" alone: ");
    let rows = bench.csv("run/groups.csv");
    assert_eq!(column(&rows, "trial_id"), ["1", "2", "2", "3", "3"]);
    assert_eq!(column(&rows, "group"), ["ui", "ui", "batch", "ui", "batch"]);
    assert_eq!(column(&rows, "beside"), ["", "batch", "ui", "batch", "ui"]);
    assert_eq!(column(&rows, "rate"), ["50", "50", "", "50", ""]);
    assert_eq!(column(&rows, "mem_bytes"), ["16384", "16384", "65536", "16384", "65536"]);
    for row in &rows {
        match row["group"].as_str() {
            "ui" => assert!(number(row, "cycles") <= 50.0 * number(row, "window_s") + 1.0),
            _ => assert!(number(row, "p50_us") >= 30_000.0, "{row:?}"),
        }
    }
    let whole = &bench.results()[1];
    assert_eq!(number(whole, "cycles"), number(&rows[1], "cycles") + number(&rows[2], "cycles"));
    for chart in ["group-latency-ui", "group-throughput-batch"] {
        let svg = bench.read(&format!("run/charts/{chart}.svg"));
        assert!(svg.contains("beside") && svg.contains("The rows are settings of batch."));
    }

    // It goes on from its record alone, and so does its copy.
    fs::remove_file(bench.path("app.toml")).unwrap();
    let record = bench.read("run/trials.jsonl");
    let first_two: String = record.split_inclusive('\n').take(4).collect();
    fs::write(bench.path("run/trials.jsonl"), first_two).unwrap();
    bench.clstress("resume run").exits(0);
    bench.clstress("report run --anonymous-copy copy").exits(0);
    for run in ["run", "copy"] {
        let again = bench.csv(&format!("{run}/groups.csv"));
        assert_eq!(column(&again, "cycles")[..3], column(&rows, "cycles")[..3]);
        assert_eq!(column(&again, "context"), column(&rows, "context"));
    }
    bench.clstress("--job run/job/app.toml --dry-run").exits(0).says("ui + batch (shared context)");
    bench.clstress("compare run copy").exits(0).says("ui beside batch (process context)");
}

#[test]
fn the_mix_that_costs_most_comes_first() {
    // Under the lock, ui waits out the sleep of a batch that writes a buffer.
    let bench = Bench::on(POCL).layer("sleep ms=100 call=clEnqueueWriteBuffer");
    let job = PAIR.replace("]\n", "]\nglobal-lock = true\n") + "transfer = 'image,buffer'";
    let said = with_job(bench, &job).sweep("--job app.toml --duration 400ms").exits(0).stdout;
    let beside = |line: &'_ str| Some(line.strip_prefix("Beside ")?.split_once(',')?.0.to_string());
    let mixes = Vec::from_iter(said.lines().filter_map(beside));
    assert_eq!(mixes, ["batch (buffer)", "batch (image)"], "{said}");
}

#[test]
fn groups_share_one_context_with_a_file_and_release_it() {
    for (context, made) in [("shared", 1), ("private", 2)] {
        let bench = Bench::on(POCL).layer("count");
        let calls = bench.path("calls.log");
        let file = "[group.own]\nscenario-file = 'sub/own.scn'\nthreads = 2";
        let job = format!("[group.first]\n{file}\ncontext = '{context}'");
        let bench = with_job(bench.env("CLSTRESS_LAYER_CALLS", calls), &job);
        fs::create_dir(bench.path("sub")).unwrap();
        fs::write(bench.path("sub/own.scn"), include_str!("../../scenarios/queue-churn/pool.scn"))
            .unwrap();
        bench.sweep("--job app.toml --duration 50ms").exits(0);
        assert_eq!(bench.read("calls.log").matches("clCreateContext").count(), made);
        assert!(
            bench.layer_log().lines().all(|line| line == "balance ok"),
            "{}",
            bench.layer_log()
        );
        assert_eq!(bench.read("run/job/sub/own.scn"), bench.read("sub/own.scn"));
    }
}

#[test]
fn a_fault_is_laid_at_its_group() {
    let bench = Bench::on(POCL).layer("drop call=clEnqueueWriteBuffer nth=5");
    let bench = with_job(bench, &format!("{PAIR}transfer = 'buffer'").replace("rate = 50", ""));
    let said = bench.sweep("--job app.toml").exits(1).says("it happened in the group batch");
    said.says("[ui + batch] failure: 3 threads, wrong").says("rerun: clstress --job app.toml");
    assert_eq!(column(&bench.csv("run/errors.csv"), "group"), ["batch"]);
}

#[test]
fn a_diagnosis_says_whether_a_failure_needs_both_groups() {
    // Neither gdb nor a compiler is needed, and they are slow.
    let diagnosed = |rules: &str, verdict: &str| {
        let job = "[group.ui]\nscenario = 'context-churn'\n[group.batch]\nscenario = 'context-churn'\nthreads = 2";
        let bench = with_job(Bench::on(POCL).layer(rules).env("PATH", "/nowhere"), job);
        bench.sweep("--job app.toml --duration 20ms").exits(1);
        let told = bench.clstress("diagnose run --budget 1h").exits(1).says(verdict);
        let has_c = bench.path("run/diagnosis/repro.c").exists();
        let report = bench.read("run/diagnosis/bug-report.md");
        assert!(report.contains(verdict));
        for text in [report, told.stdout] {
            assert_eq!(text.contains("There is no repro.c, since a C file holds one"), !has_c);
        }
        let found: serde_json::Value =
            serde_json::from_str(&bench.read("run/diagnosis/diagnosis.json")).unwrap();
        (has_c, found)
    };
    let (has_c, found) =
        diagnosed("abort call=clCreateCommandQueue threads=3", "It needs both groups");
    assert!(!has_c && found["needs_several_groups"] == true, "{found:#}");

    let verdict = "It does not need both groups: batch fails alone";
    let (has_c, found) = diagnosed("abort call=clCreateCommandQueue threads=2", verdict);
    assert!(has_c && found["needs_several_groups"] == false, "{found:#}");
    assert!(found["command"].as_str().unwrap().contains("--scenario context-churn --threads 2"));
}

#[test]
fn a_mistake_gets_its_line_and_its_cause() {
    let bench = Bench::on(POCL);
    let mut said = String::new();
    for text in [
        "",
        "[group.a]\nthread = 2",
        "[group.a]\n\nmemory = '1MiB'",
        "[group.a]\nHost_Memory = 'pinned'",
        "[group.a]\nduration = '2s'",
        "[groups.a]",
        "threads = 2",
        "[[group]]\nthreads = 2",
        "format = 2",
        "[group.a]\nmem = 20MiB",
        "[group.a]\nmem = 20",
        "[group.a]\nthreads = []",
        "[group.a]\nrate = '1,000'",
        "[group.'a b']",
        "[group.a]\nqueue = 'shared'\ncontext = 'process'",
        "[group.a]\nscenario = 'cold-start'",
        "[group.a]\nscenario = 'events:gate'\ncontext = 'shared'",
        "[group.a]\nscenario = 'context-churn'\nwait = 'finish'",
        "[group.a]\nscenario-file = '../a.scn'",
        "[group.a]\nglobal-lock = true\n[group.b]",
        "[group.a]\nthreads = '1..400'\n[group.b]\nthreads = '1..400'",
    ] {
        fs::write(bench.path("app.toml"), text).unwrap();
        let stderr = bench.sweep("--job app.toml").exits(2).stderr;
        // The keys grow with the axes.
        said += &format!("{}\n", stderr.split(" The keys: ").next().unwrap().trim_end());
    }
    said += &bench.sweep("--job app.toml --mem 1MiB").exits(2).stderr;
    insta::assert_snapshot!(said);
    assert!(!bench.path("run").exists());
}

#[test]
fn the_examples_plan_what_they_say() {
    for (name, trials) in [("interference", 6), ("headroom", 9), ("allocator", 5)] {
        let path = format!("{}/jobs/{name}.toml", env!("CARGO_MANIFEST_DIR"));
        let planned = Bench::on(POCL).clstress(&format!("--job '{path}' --dry-run")).exits(0);
        planned.says(&format!("{trials} trials"));
    }
}

#[test]
fn too_many_values_are_refused_before_they_are_expanded() {
    for (key, value) in [
        ("threads", format!("[{}]", "'1..16384',".repeat(20_000))),
        ("rate", format!("'{}1'", "1..99999:1,".repeat(20_000))),
        ("scenario", format!("'{}cycle'", "events,".repeat(20_000))),
    ] {
        let bench = with_job(Bench::on(POCL), &format!("[group.a]\n{key} = {value}"));
        for command in ["run", "tune"] {
            let refused = bench.clstress(&format!("{command} --job app.toml")).exits(2);
            refused.says(&format!("{key}: that is more than 100000 values"));
        }
    }
}

#[test]
fn a_paced_group_shows_its_rate_alone_and_beside_others() {
    let bench = with_job(Bench::on(POCL), &PAIR.replace("50", "4"));
    bench.sweep("--job app.toml --duration 500ms").exits(0);
    let groups = bench.csv("run/groups.csv");
    for row in [&groups[0], &groups[1], &bench.results()[0]] {
        // Only a machine that stalls for a whole period gives less.
        assert!((2.0..=4.0).contains(&number(row, "cycles_per_s")), "{row:?}");
    }
}
