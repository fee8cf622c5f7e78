use std::fs;
use std::path::Path;
use std::time::Duration;

use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};

use super::*;
use crate::analysis::sides;
use crate::files::Dir;
use crate::kinds::{self, Results, Saved};
use crate::model::made_up::{Noise, config};
use crate::model::*;

fn with_results<T>(run: &Run, read: impl FnOnce(&dyn Results) -> T) -> T {
    let sides = &sides(std::slice::from_ref(run));
    let saved = Saved { run, sides, original: run, path: Path::new("") };
    read(&*kinds::of(&run.info).results(saved).unwrap())
}

pub(super) fn summary(run: &Run) -> String {
    with_results(run, |results| results.summary())
}

pub(super) fn write_all(dir: &Path, run: &Run, look: &Look) -> anyhow::Result<()> {
    with_results(run, |results| results.write(&Dir::open(dir)?, look))
}

fn crash(run: &mut Run, config: Config) -> &mut Trial {
    let trial = run.ended(config, 1, Status::Crash);
    trial.outcome.signal = Some("SIGSEGV".into());
    trial.outcome.reason = "SIGSEGV in clEnqueueNDRangeKernel".into();
    trial
}

fn column(dir: &Path, file: &str, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_path(dir.join(file)).unwrap();
    let index = reader.headers().unwrap().iter().position(|column| column == name).unwrap();
    reader.records().map(|record| record.unwrap()[index].to_string()).collect()
}

#[track_caller]
pub(super) fn assert_says(text: &str, sentence: &str) {
    let unwrapped = text.replace("\n  ", " ");
    assert!(text.contains(sentence) || unwrapped.contains(sentence), "no {sentence:?} in:\n{text}");
}

#[test]
fn a_failure_is_a_sentence_with_its_command() {
    let mut run = Run::made_up("r");
    run.info.command.extend(["--driver", "a=/my icd", "--driver=b=b.icd"].map(String::from));
    run.info.plan.settings.duration = Duration::from_millis(250);
    run.passed(config("a", 27), 1, 10.0);
    crash(&mut run, config("a", 28));
    crash(&mut run, config("b", 1));
    run.ended(config("c", 4), 1, Status::Exhausted);
    run.ended(config("c", 2), 1, Status::Aborted).outcome =
        crate::model::Outcome::aborted_by_system("");
    let text = summary(&run);
    assert_says(
        &text,
        "first failure: 28 threads x 5 MiB, crash (SIGSEGV) in clEnqueueNDRangeKernel;\n  it passes with 27 threads\n",
    );
    assert_eq!(text.matches("not a concurrency fault").count(), 1);
    assert_says(&text, "a limit, not a bug");
    assert_says(&text, "not the driver's fault");
    assert_eq!(
        rerun_command(&run.info, &config("b", 1)).replace('"', "'"),
        "clstress --driver 'a=/my icd' --driver b=b.icd --device 1 --scenario cycle --threads 1 \
         --mem 5MiB --queue private --context shared --matrix 64 --kernel rows --transfer image \
         --host-memory pageable --wait event --duration 250ms"
    );
    run.info.targets[1].isolated = Some(Driver { label: "b".into(), icd: "/b.icd".into() });
    assert_says(
        &rerun_command(&run.info, &config("b", 1)),
        "clstress --driver b=/b.icd --scenario",
    );
    run.info.command.push("--device=all".into());
    assert_says(&rerun_command(&run.info, &config("b", 1)), "b=b.icd --device 1 --scenario");
}

#[test]
fn failures_alike_are_explained_once_and_named_on_their_chart() {
    let (mut run, dir) = (Run::made_up("r"), tempfile::tempdir().unwrap());
    for mib in 1..=3 {
        crash(&mut run, Config { mem_bytes: Some(mib * units::MIB), ..config("a", 1) });
    }
    let text = summary(&run);
    assert_eq!(["first failure: ", "rerun: "].map(|it| text.matches(it).count()), [3, 1], "{text}");
    write_all(dir.path(), &run, &Look::default()).unwrap();
    let chart = fs::read_to_string(dir.path().join("charts/status.svg")).unwrap();
    assert_says(&chart, "Failures: crash (SIGSEGV) in clEnqueueNDRangeKernel.");
}

#[test]
fn a_difference_is_traced_to_its_stage() {
    let (mut run, mut noise) = (Run::made_up("r"), Noise(1));
    for round in 1..=10 {
        for (target, kernel_us) in [("old", 100.0), ("new", 300.0)] {
            let us = [50.0, kernel_us, 50.0].map(|us| us * (1.0 + 0.002 * noise.normal()));
            run.staged(config(target, 1), round, us);
        }
    }
    let text = summary(&run);
    assert_says(&text, "new is 2.0x slower than old overall (95%");
    assert_says(&text, "Most of the difference is in the kernel stage, which is 3.0x slower");
}

#[test]
fn appended_rows_equal_rewritten_ones_and_only_a_pass_has_a_speed() {
    let mut run = Run::made_up("r");
    let measures = run.staged(config("=a", 1), 1, [100.0, 200.0, 100.0]).clone();
    crash(&mut run, config("=a", 2)).measures = Some(measures);
    run.ended(config("=a", 4), 1, Status::Skipped);
    run.intervals.push(Interval { trial_id: 1, length_s: 2.0, cycles: 5, ..Interval::default() });
    run.intervals.push(Interval { start_s: 2.0, ..run.intervals[0].clone() });
    let (grown, whole) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let dir = &Dir::open(grown.path()).unwrap();
    Tables { dir, run: &Run::default() }.write().unwrap();
    assert!(!grown.path().join("intervals.csv").exists());
    let mut so_far = Run { info: run.info.clone(), ..Run::default() };
    for interval in &run.intervals {
        so_far.intervals.push(interval.clone());
        Tables { dir, run: &so_far }.append_interval(interval).unwrap();
    }
    run.trials.iter().for_each(|trial| Tables { dir, run: &so_far }.append(trial).unwrap());
    Tables { dir: &Dir::open(whole.path()).unwrap(), run: &run }.write().unwrap();
    for file in ["results.csv", "latency.csv", "errors.csv", "intervals.csv"] {
        let read = |dir: &Path| fs::read_to_string(dir.join(file)).unwrap();
        assert_eq!(read(grown.path()), read(whole.path()));
    }
    let results = |name| column(whole.path(), "results.csv", name);
    assert_eq!(results("cycles_per_s"), ["2500", "", ""]);
    assert_eq!(results("cycles"), ["1000", "1000", ""]);
    assert_eq!(results("errors"), ["0", "1", ""]);
    assert_eq!(results("target")[0], "'=a");
    assert_eq!(column(whole.path(), "errors.csv", "trial_id"), ["2"]);
}

/// Five rounds of a sweep in which each target fails at another count.
fn sweep(targets: &[&str], counts: impl Iterator<Item = u32> + Clone) -> Run {
    let (mut run, mut noise) = (Run::made_up("r"), Noise(7));
    for (round, threads) in (1..=5).flat_map(|round| counts.clone().map(move |t| (round, t))) {
        for (index, target) in targets.iter().enumerate() {
            let load = f64::from(threads).max(4.0) * (1.0 + index as f64 / 3.0);
            let us = [20.0, 70.0, 30.0].map(|us| us * load * (1.0 + 0.03 * noise.normal()));
            match threads > 60 - 9 * index as u32 % 60 {
                true => drop(crash(&mut run, config(target, threads))),
                false => drop(run.staged(config(target, threads), round, us)),
            }
        }
    }
    run
}

fn soak() -> Run {
    let mut run = Run::made_up("r");
    run.info.plan.settings.profile = true;
    for threads in [1, 8] {
        let measures = run.staged(config("a", threads), 1, [10.0, 20.0, 10.0]);
        let part =
            |part| StageLatency { name: format!("read/{part}"), ..measures.stages[0].clone() };
        let parts = PROFILE_PARTS.map(part);
        measures.stages.extend(parts);
    }
    let histogram = run.trials[0].measures.as_ref().unwrap().stages[3].histogram.clone();
    run.intervals.extend((0..900).map(|second| Interval {
        trial_id: 2,
        start_s: second as f64,
        length_s: 1.0,
        cycles: if (500..520).contains(&second) { 0 } else { 1000 + second % 7 * 9 },
        p99_us: Some(900.0 + second as f64),
        memory_bytes: Some((100 + second / 9) * units::MIB),
        stuck_threads: 0,
        histogram: histogram.clone(),
    }));
    run
}

/// Each run with the charts that it must get. `CLSTRESS_GALLERY=DIR` keeps them, to be looked at.
#[test]
fn awkward_runs_get_their_charts() {
    let mut all_failed = Run::made_up("r");
    (1..=64).for_each(|threads| _ = crash(&mut all_failed, config("a", threads)));
    let long = format!("<b>&\x1b\u{202e}{}", "Very Long Name ".repeat(30));
    let labels = ["a", "b", "c", "d", "e", "f", "g", &long];
    let mut eight = sweep(&labels, (0..7).map(|power| 1 << power));
    eight.info.targets[7].device.name = long.clone();
    let details = ["throughput", "latency", "percentiles", "stages", "status"];
    let runs: [(&str, Run, &[&str]); 8] = [
        ("check", check(), &["health"]),
        ("empty", Run::made_up("r"), &[]),
        ("one-point", sweep(&["a"], 1..=1), &["throughput", "percentiles", "stages"]),
        ("64-points", sweep(&["a"], 1..=64), &details),
        ("all-failed", all_failed, &["status"]),
        ("two-targets", sweep(&["a", "b"], [1, 8, 56].into_iter()), &["ratio", "trial-order"]),
        ("8-targets", eight, &["ratio", "first-failure", "target-stages", "latency-p99"]),
        ("soak", soak(), &["soak-throughput", "soak-p99", "soak-memory", "profile-read"]),
    ];
    let scratch = tempfile::tempdir().unwrap();
    let gallery = std::env::var_os("CLSTRESS_GALLERY")
        .map_or(scratch.path().into(), std::path::PathBuf::from);
    for (name, run, charts) in runs {
        let dir = gallery.join(name);
        fs::create_dir_all(&dir).unwrap();
        write_all(&dir, &run, &Look::default()).unwrap();
        for chart in charts {
            assert!(dir.join(format!("charts/{chart}.png")).exists(), "{name}: {chart}");
            let svg = fs::read_to_string(dir.join(format!("charts/{chart}.svg"))).unwrap();
            assert_says(&svg, "driver 1.0)");
            assert!(
                !svg.contains(['\x1b', '\u{202e}']) && !svg.contains("<b>") && !svg.contains("NaN")
            );
        }
    }
}

#[test]
fn a_new_report_removes_its_old_charts_and_nothing_else() {
    let dir = tempfile::tempdir().unwrap();
    let (look, charts) =
        (Look { size: Some((480, 320)), ..Look::default() }, dir.path().join("charts"));
    write_all(dir.path(), &sweep(&["a"], 1..=1), &look).unwrap();
    fs::copy(charts.join("throughput.png"), charts.join("throughput-mine.png")).unwrap();
    write_all(dir.path(), &Run::made_up("r"), &look).unwrap();
    let mut left: Vec<_> =
        fs::read_dir(charts).unwrap().map(|file| file.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["throughput-mine.png"]);
}

#[test]
fn the_histogram_log_has_each_stage_and_each_interval_once() {
    let dir = tempfile::tempdir().unwrap();
    hlog::write(&Dir::open(dir.path()).unwrap(), &soak()).unwrap();
    let log = fs::read(dir.path().join("latency.hlog")).unwrap();
    let tags = IntervalLogIterator::new(&log).filter_map(|entry| match entry.unwrap() {
        LogEntry::Interval(histogram) => Some(histogram.tag()?.as_str().to_string()),
        _ => None,
    });
    let tags: Vec<_> = tags.collect();
    let count = |tag| tags.iter().filter(|other| *other == tag).count();
    assert_eq!([count("t1.cycle"), count("t2.write"), count("t2.cycle")], [1, 1, 900]);
}

/// Scenarios that pass, fail now and then, meet a limit, are skipped and are cut short.
fn check() -> Run {
    let mut run = Run::made_up("r");
    run.info.plan.purpose = Purpose::Check;
    let of = |target, scenario: &str, threads| Config {
        scenario: scenario.into(),
        ..config(target, threads)
    };
    for (scenario, basis) in [("cycle", Basis::Spec), ("reload", Basis::Robustness)] {
        let (about, meaning) = ("works".into(), format!("Avoid {scenario}."));
        run.info
            .scenarios
            .insert(scenario.into(), ScenarioInfo { basis, about, meaning, ..Default::default() });
    }
    for target in ["a", "<b>"] {
        run.passed(of(target, "cycle", 1), 1, 10.0);
    }
    run.ended(Config { mem_bytes: Some(units::GIB), ..config("a", 1) }, 1, Status::Exhausted);
    run.passed(config("a", 4), 1, 10.0);
    crash(&mut run, config("a", 4)).outcome.last_message = Some("]]>\x1b&".into());
    run.ended(of("a", "reload", 1), 1, Status::Skipped).outcome.reason = "no loader".into();
    run.passed(of("<b>", "reload", 1), 1, 10.0);
    run.ended(of("<b>", "reload", 2), 1, Status::Aborted);
    run.passed(of("a", "build", 1), 1, 10.0);
    run
}

#[test]
fn the_card_gives_the_worst_of_each_scenario_in_the_order_run() {
    let text = summary(&check());
    let card: Vec<Vec<&str>> = (text.lines().take(4))
        .map(|line| line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect())
        .collect();
    assert_eq!(card[0], ["scenario", "basis", "a", "<b>"]);
    assert_eq!(card[1], ["cycle", "spec", "crash at 4 threads, 1 of 2", "pass"]);
    assert_eq!(card[2], ["reload", "robustness", "skipped", "aborted"]);
    assert_eq!(card[3], ["build", "pass", "not run"]);
    assert_says(&text, "; it passes with 1 thread\n  Avoid cycle.\n");
    assert_says(&text, "[a] 1 of 3 scenarios passed, 1 skipped, 1 failed: cycle.");
    assert_says(&text, "[<b>] 1 of 3 scenarios passed, 2 not finished, none failed.");
    assert!(!text.contains("throughput"), "{text}");
}

#[test]
fn junit_blames_the_driver_only_for_failures() {
    let xml = junit::of_trials(&check());
    let document = roxmltree::Document::parse(&xml).unwrap();
    let named = |name| document.descendants().filter(move |node| node.has_tag_name(name));
    let counts = ["name", "tests", "failures", "errors", "skipped"];
    let suites: Vec<_> =
        named("testsuite").map(|suite| counts.map(|name| suite.attribute(name).unwrap())).collect();
    assert_eq!(suites, [["a", "3", "1", "0", "1"], ["<b>", "3", "0", "2", "0"]]);
    let failure = named("failure").next().unwrap();
    assert_eq!(failure.attribute("type"), Some("crash"));
    assert_says(failure.text().unwrap(), "the driver printed: ]]>\u{fffd}&\n  rerun: clstress ");
    assert_eq!(named("skipped").next().unwrap().attribute("message"), Some("no loader"));
}

#[test]
fn the_manual_names_every_file_and_column() {
    let (dir, mut run) = (tempfile::tempdir().unwrap(), sweep(&["a", "b"], 1..=1));
    run.intervals = soak().intervals;
    Tables { dir: &Dir::open(dir.path()).unwrap(), run: &run }.write().unwrap();
    write_all(dir.path(), &run, &Look::default()).unwrap();
    let mut names = Vec::new();
    for path in fs::read_dir(dir.path()).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_name().unwrap().to_string_lossy();
        names.push(if path.is_dir() { format!("{name}/") } else { name.to_string() });
        if name.ends_with(".csv") {
            let mut reader = csv::Reader::from_path(&path).unwrap();
            names.extend(reader.headers().unwrap().iter().map(String::from));
        }
    }
    names.retain(|name| !include_str!("../../docs/files.md").contains(&format!("`{name}`")));
    assert_eq!(names, [""; 0]);
}

#[test]
fn a_leak_gets_no_advice_that_was_written_for_a_crash() {
    let said = |name: &str, status| {
        let mut run = Run::made_up("r");
        run.info.scenarios.insert(name.into(), crate::scenarios::find(name).unwrap().info.clone());
        run.ended(Config { scenario: name.into(), ..config("a", 1) }, 1, status);
        summary(&run)
    };
    for (name, for_crash, for_leak) in [
        ("queue-churn:in-flight", "Call clFinish before", "calls from long-lived threads"),
        ("queue-churn:pool", "are not safe", "calls from long-lived threads"),
        ("cycle", "are not safe", "keeps growing"),
    ] {
        let (crash, leak) = (said(name, Status::Crash), said(name, Status::Leak));
        assert!(crash.contains(for_crash) && !crash.contains(for_leak), "{crash}");
        assert!(leak.contains(for_leak) && !leak.contains(for_crash), "{leak}");
    }
}
