//! No command loses a file of the user's, or reaches through a link out of a run folder.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::symlink;

use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use crate::common::{Bench, POCL};

const SMALL: &str = "--threads 1 --mem 16KiB --queue private --cycles 1";
const FAULT: &str = "run/faults/fill+offsets";

/// With `run`, as the first release wrote it.
fn with_fixture(name: &str) -> Bench {
    Bench::on(POCL).with_fixture(&format!("format-1{name}"))
}

fn write(bench: &Bench, name: &str, text: &str) {
    fs::create_dir_all(bench.path(name).parent().unwrap()).unwrap();
    fs::write(bench.path(name), text).unwrap();
}

#[test]
fn a_renamed_or_edited_fault_survives_a_report() {
    let bench = with_fixture("-exploration");
    let report = &format!("{FAULT}/bug-report.md");
    // First without a list of what was written, then with one.
    for ticket in ["run/faults/ticket-12", "run/faults/ticket-13"] {
        let before = bench.read(report);
        fs::rename(bench.path(FAULT), bench.path(ticket)).unwrap();
        bench.clstress("report run").exits(1);
        assert_eq!(bench.read(&format!("{ticket}/bug-report.md")), before);
        assert!(bench.path(&format!("{ticket}/repro.c")).exists());
    }
    for bench in [bench, with_fixture("-exploration")] {
        write(&bench, report, "my notes");
        bench.clstress("report run").exits(1).says("bug-report.md may have your changes");
        assert_eq!(bench.read(report), "my notes");
        assert!(bench.read(&format!("{FAULT}/bug-report.new.md")).contains("To reproduce"));
    }
}

#[test]
fn an_older_folder_is_brought_up_to_date_and_loses_nothing() {
    let bench = with_fixture("");
    let files = ["results.csv", "report.html", "charts/status.svg"];
    files.iter().for_each(|name| write(&bench, &format!("run/{name}"), "mine"));
    write(&bench, "run/report.html.tmp", "mine");
    bench.clstress("report run").exits(1).says("were moved to run/kept");
    for name in files {
        assert_eq!(bench.read(&format!("run/kept/{name}")), "mine");
        assert!(bench.read(&format!("run/{name}")).contains("crash"), "{name}");
    }
    assert_eq!(bench.read("run/report.html.tmp"), "mine");
    let again = bench.clstress("report run --title Another").exits(1);
    assert!(!again.stderr.contains("warning"), "{}", again.stderr);
    assert!(bench.read("run/report.html").contains("Another"));
}

#[test]
fn edits_survive_a_resume_a_comparison_and_a_trend() {
    let bench = Bench::on(POCL);
    bench.sweep(&format!("{SMALL} --repeat 2")).exits(0);
    let begun: String = bench.read("run/trials.jsonl").split_inclusive('\n').take(2).collect();
    write(&bench, "run/trials.jsonl", &begun);
    write(&bench, "run/results.csv", "mine");
    bench.clstress("resume run").exits(0).says("the new one is run/results.new.csv");
    assert_eq!(bench.read("run/results.csv"), "mine");
    assert_eq!(bench.csv("run/results.new.csv").len(), 2);
    for (command, out) in [("compare run run", "compared"), ("trend run", "trend")] {
        let (command, page) = (&format!("{command} --out {out}"), &format!("{out}/findings.md"));
        bench.clstress(command).exits(0);
        write(&bench, page, "mine");
        bench.clstress(command).exits(0).says("findings.new.md");
        assert_eq!(bench.read(page), "mine");
    }
}

#[test]
fn nothing_is_written_or_deleted_through_a_link() {
    for fixture in ["", "-exploration"] {
        let bench = with_fixture(fixture);
        let outside = ["outside/bug-report.md", "outside/repro.c"];
        outside.iter().for_each(|name| write(&bench, name, "mine"));
        fs::create_dir_all(bench.path("run/faults")).unwrap();
        for (target, link) in [
            (outside[0], "report.html.tmp"),
            (outside[0], "report.html"),
            ("outside/lock", ".lock"),
            ("outside", "faults/other"),
            ("outside", "charts"),
        ] {
            symlink(bench.path(target), bench.path("run").join(link)).unwrap();
        }
        mkfifo(&bench.path("run/.written"), Mode::S_IRWXU).unwrap();
        symlink("run", bench.path("latest")).unwrap();
        bench.clstress("report latest").exits(1);
        assert_eq!(fs::read_dir(bench.path("outside")).unwrap().count(), 2);
        assert_eq!(outside.map(|name| bench.read(name)), ["mine"; 2]);
        assert!(bench.read("run/report.html").contains("clstress"));
    }
}

#[test]
fn nothing_is_read_through_a_link() {
    let bench = with_fixture("");
    write(&bench, "secret", "a secret");
    fs::remove_dir_all(bench.path("run/logs")).unwrap();
    fs::create_dir(bench.path("run/logs")).unwrap();
    symlink("../../secret", bench.path("run/logs/trial-6.log")).unwrap();
    fs::hard_link(bench.path("secret"), bench.path("run/logs/trial-9.log")).unwrap();
    let told = bench.clstress("report run --anonymous-copy copy").exits(1);
    told.says("trial-6.log is left out").says("trial-9.log is left out");
    assert!(!bench.path("copy/logs").exists());

    symlink("../copy", bench.path("run/diagnosis")).unwrap();
    bench.clstress("diagnose run").exits(2).says("run/diagnosis is a link");

    let journal = &bench.path("run/trials.jsonl");
    fs::rename(journal, bench.path("elsewhere")).unwrap();
    symlink("../elsewhere", journal).unwrap();
    for command in ["report", "resume", "diagnose", "compare", "trend", "expect"] {
        bench.clstress(&format!("{command} run")).exits(2).says("a link that leaves the folder");
    }
    fs::remove_file(journal).unwrap();
    mkfifo(journal, Mode::S_IRWXU).unwrap();
    bench.clstress("report run").exits(2).says("not a regular file");
}

#[test]
fn a_driver_inside_the_folder_is_never_loaded() {
    let bench = Bench::on(POCL).layer("abort call=clCreateCommandQueue");
    bench.sweep(&format!("{SMALL} --driver own={}", POCL.icd)).exits(1);
    let source = "#include <stdio.h>\n\
                  __attribute__((constructor)) void mark(void) { fopen(\"loaded\", \"w\"); }";
    let library = bench.shared_library("run/driver.so", source, &[]).display().to_string();
    for icd in ["run/vendors/a.icd", "vendors/a.icd"] {
        write(&bench, icd, &library);
    }
    symlink("run", bench.path("alias")).unwrap();
    let whole = |name| bench.path(name).display().to_string();
    let inside =
        ["run/driver.so", "run/vendors/a.icd", "run/vendors", "alias/driver.so", "vendors"];
    let others = ["./driver.so".into(), format!("/usr/lib:{library}")];
    let manifest = bench.read("run/run.json");
    for icd in inside.map(whole).into_iter().chain(inside.map(String::from)).chain(others) {
        let mut info: serde_json::Value = serde_json::from_str(&manifest).unwrap();
        info["targets"][0]["isolated"]["icd"] = icd.as_str().into();
        write(&bench, "run/run.json", &info.to_string());
        for command in ["resume run", "diagnose run"] {
            bench.clstress(command).exits(2).says("it is not loaded");
            assert!(!bench.path("loaded").exists(), "{icd}");
        }
    }
    write(&bench, "run/run.json", &manifest);
    bench.clstress("resume run").exits(1);
}
