//! Reading a run never changes its record, and going on with one loses nothing.

use std::fs;
use std::path::Path;

use crate::common::{Bench, POCL, column};

/// Written by the first release, and never to be regenerated.
const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
const JOURNAL: &str = "run/trials.jsonl";

fn copy_of_format_1() -> Bench {
    Bench::on(POCL).with_fixture("format-1")
}

/// Three trials that passed, and their journal.
fn finished(command: &str) -> (Bench, String) {
    let bench = Bench::on(POCL);
    let plan = "--scenario cycle --threads 1..3 --mem 16KiB --queue private --cycles 1";
    bench.sweep(&format!("{command} {plan}")).exits(0);
    let journal = bench.read(JOURNAL);
    (bench, journal)
}

fn first_lines(text: &str, count: usize) -> String {
    text.split_inclusive('\n').take(count).collect()
}

#[test]
fn a_run_of_format_1_opens_whole_and_a_newer_one_is_refused() {
    let bench = copy_of_format_1();
    let names = ["results", "latency", "errors", "first-failure", "summary", "intervals"];
    let read_all = || names.map(|name| bench.csv(&format!("run/{name}.csv")));
    let written = read_all();
    names.iter().for_each(|name| fs::remove_file(bench.path(&format!("run/{name}.csv"))).unwrap());
    let summary = bench.clstress("report run").exits(1).stdout;
    for (then, now) in written.iter().zip(read_all()) {
        assert!(!then.is_empty() && then.len() == now.len());
        for (then, now) in then.iter().zip(now) {
            assert!(then.iter().all(|(name, cell)| now[name] == *cell), "{then:?}\n{now:?}");
        }
    }
    insta::assert_snapshot!("summary_of_format_1", summary);
    bench.clstress(&format!("compare '{FORMAT_1}/results.csv'")).exits(0);

    let newer = bench.read("run/run.json").replace("\"format\": 1", "\"format\": 1000");
    fs::write(bench.path("run/run.json"), newer).unwrap();
    bench.clstress("report run").exits(2).says("format 1000").says("upgrade clstress");
}

#[test]
fn a_record_that_an_editor_saved_reads_the_same() {
    let bench = copy_of_format_1();
    let clean = bench.clstress("expect run").exits(0).says("[[failure]]").stdout;
    for end in ["\r", "\r\n"] {
        for name in ["run.json", "trials.jsonl"] {
            let text = fs::read_to_string(Path::new(FORMAT_1).join(name)).unwrap();
            let saved = format!("\u{feff}{}", text.replace('\n', end));
            fs::write(bench.path("run").join(name), saved).unwrap();
        }
        assert_eq!(bench.clstress("expect run").exits(0).stdout, clean);
    }
}

#[test]
fn reading_never_changes_the_record() {
    let (bench, whole) = finished("run");
    let manifest = bench.read("run/run.json");
    for (journal, exit) in [
        (whole.replace('\n', "\r"), 0),
        (whole.trim_end().to_string(), 0),
        (format!("{}junk\n", whole.trim_end()), 130),
        (whole[..whole.len() - 9].to_string(), 130),
        (first_lines(&whole, 5), 130),
    ] {
        fs::write(bench.path(JOURNAL), &journal).unwrap();
        bench.clstress("report run").exits(exit);
        for command in ["expect run", "compare run run", "trend run"] {
            let warnings = bench.clstress(command).exits(0).stderr;
            assert_eq!(warnings.contains("with 1 trial missing"), exit != 0, "{command}");
        }
        bench.clstress("diagnose run").exits(2).says("nothing to diagnose");
        assert_eq!((bench.read(JOURNAL), bench.read("run/run.json")), (journal, manifest.clone()));
    }
}

#[test]
fn resume_moves_what_it_drops_to_a_file_beside_the_record() {
    let (bench, _) = finished("run");
    let mut dropped = String::new();
    for (end, damage) in [("\n", "junk\n"), ("\r", ",")] {
        let whole = bench.read(JOURNAL);
        let (kept, last) = whole.trim_end().rsplit_once('\n').unwrap();
        let kept = format!("{kept}\n").replace('\n', end);
        fs::write(bench.path(JOURNAL), format!("{kept}{last}{damage}")).unwrap();
        bench.clstress("resume run").exits(0).says("has moved to trials.dropped");
        dropped += &format!("{last}{}\n", damage.trim_end());
        assert_eq!(bench.read("run/trials.dropped"), dropped);
        assert!(bench.read(JOURNAL).starts_with(&kept));
        assert_eq!(column(&bench.results(), "status"), ["pass"; 3]);
    }
}

#[test]
fn an_unfinished_run_says_what_it_lacks_and_how_to_go_on() {
    for command in ["run", "check --perturb heap"] {
        let (bench, whole) = finished(command);
        fs::write(bench.path(JOURNAL), first_lines(&whole, 2)).unwrap();
        let report = bench.clstress("report run --junit card.xml").exits(130);
        let report = report
            .says("unfinished, with 2 trials missing; `clstress resume run` continues the run");
        assert!(report.stdout.contains("The run is unfinished, with 2 trials missing."));
        assert!(!report.stdout.to_lowercase().contains("none failed."), "{}", report.stdout);
        assert!(bench.read("run/report.html").contains("2 trials missing"));
        assert!(bench.read("card.xml").contains(r#"errors="1""#));
        assert_eq!(bench.clstress("report run --json").exits(130).json()["missing_trials"], 2);

        bench.clstress("resume run").exits(0).says("2 more trials, which should take about");
        assert_eq!(bench.clstress("report run --json").exits(0).json()["missing_trials"], 0);
    }
}
