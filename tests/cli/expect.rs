//! Known failures: `clstress expect`, `check --expect`, and how the card and JUnit show them.

use std::fs;

use crate::common::{Bench, POCL, column};

/// Of these scenarios, only the cycle creates images, and only `context-churn` creates many contexts.
const CHECK: &str = "check --scenario cycle,context-churn --threads 1,2 --queue private --cycles 9";
const RACE: &str = "call=clEnqueueWriteImage threads=2";
const CRASH_IN_CHURN: &str = "segv call=clCreateContext nth=5";

/// Each case of a JUnit file as "name element message-or-standing", with the text cut at a colon.
fn junit(bench: &Bench) -> Vec<String> {
    let xml = bench.read("card.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let case = |case: roxmltree::Node| {
        let parts = case.children().filter(roxmltree::Node::is_element).map(|part| {
            let text = part.attribute("message").or(part.text()).unwrap();
            format!(", {}: {}", part.tag_name().name(), text.split([':', ',']).next().unwrap())
        });
        format!("{}{}", case.attribute("name").unwrap(), parts.collect::<String>())
    };
    document.descendants().filter(|node| node.has_tag_name("testcase")).map(case).collect()
}

/// A bench whose known.toml is `known`, over a driver with these faults.
fn expecting(known: &str, rules: &str) -> Bench {
    let bench = Bench::on(POCL).layer(rules);
    fs::write(bench.path("known.toml"), known).unwrap();
    bench
}

fn check(bench: &Bench) -> crate::common::Finished {
    bench.sweep(&format!("{CHECK} --expect known.toml --junit card.xml"))
}

fn entry(scenario: &str, kind: &str) -> String {
    format!("[[failure]]\nscenario = '{scenario}'\nkind = '{kind}'\n")
}

/// The card and the sentences below it, without what depends on the machine or on luck.
macro_rules! assert_card {
    ($name:literal, $stdout:expr) => {
        let filters = vec![
            (r"(?m)^  environment: .*", "  environment: [variables]"),
            (r"calls in flight: .*", "calls in flight: [calls]"),
            (r"--kernel \w+", "--kernel [kernel]"),
            (r"phase [\w-]+", "phase [phase]"),
        ];
        insta::with_settings!({ filters => filters }, { insta::assert_snapshot!($name, $stdout) });
    };
}

#[test]
fn a_race_is_known_by_any_of_its_faces_and_hides_no_other_failure() {
    let first = Bench::on(POCL).layer(&format!("segv {RACE}"));
    first.sweep(CHECK).exits(1);
    let known = first.clstress("expect run").exits(0).stdout;
    insta::assert_snapshot!("file", known);
    assert_eq!(first.clstress("expect run/results.csv").exits(0).stdout, known);

    for face in ["abort", "error code=-30"] {
        let bench = expecting(&known, &format!("{face} {RACE}"));
        check(&bench).exits(0).says("1 failed as known, no new failure");
        assert_eq!(junit(&bench)[0], "cycle, skipped: known failure, system-out: known");
        bench.clstress("report run").exits(0);
    }

    let lucky = expecting(&known, "count");
    check(&lucky).exits(0).says("pass (listed as flaky)");
    assert_eq!(junit(&lucky), ["cycle, system-out: not-seen", "context-churn"]);

    let worse = expecting(&known, &format!("segv {RACE}; {CRASH_IN_CHURN}"));
    assert_card!("card_with_a_new_failure", check(&worse).exits(1).stdout);
    assert_eq!(junit(&worse)[1], "context-churn, failure: new failure, system-out: new");
    worse.clstress("report run").exits(1);
}

#[test]
fn wrong_data_is_new_in_a_scenario_that_is_listed_as_leaking() {
    let check = "check --scenario cycle --threads 1,2 --queue private --min-cycles 500 \
                 --expect known.toml";
    let leak = "leak call=clEnqueueNDRangeKernel bytes=20000";
    let bench = expecting(&entry("cycle", "leak"), &format!("{leak}; flip threads=2"));
    bench.sweep(check).exits(1).says("new: wrong at 2 threads");
    assert_eq!(column(&bench.results(), "status")[..2], ["leak", "wrong"]);
    assert_eq!(bench.clstress("expect run").exits(0).stdout.matches("[[failure]]").count(), 2);
}

#[test]
fn a_listed_failure_that_passes_is_reported_and_fails_nothing() {
    let bench = expecting(&entry("cycle", "crash"), "count");
    assert_card!("card_with_a_fixed_failure", check(&bench).exits(0).stdout);
    assert_eq!(junit(&bench), ["cycle, system-out: fixed", "context-churn"]);
    let json = bench.clstress("report run --json").exits(0).json();
    assert_eq!(json["known_failures"][0]["standing"], "fixed");
    assert!(!bench.clstress("expect run").exits(0).stdout.contains("[[failure]]"));
}

#[test]
fn an_entry_can_keep_a_scenario_from_running() {
    let known = entry("Cycle", "hang") + "run = false\nnote = 'freezes the machine'\n";
    let bench = expecting(&known, "segv call=clEnqueueWriteImage");
    check(&bench).exits(0).says("say not to run it: freezes the machine");
    assert_eq!(
        column(&bench.results(), "status"),
        ["skipped", "skipped", "skipped", "pass", "pass", "pass"]
    );
    bench.clstress("expect run").exits(0).says("run = false");
}

#[test]
fn an_entry_for_another_target_or_call_covers_nothing() {
    for narrowing in ["target = 'other'", "call = 'clFinish'"] {
        let bench = expecting(&(entry("context-churn", "race") + narrowing), CRASH_IN_CHURN);
        let check = "check --scenario context-churn --threads 1 --cycles 9 --fail-fast";
        bench.sweep(&format!("{check} --expect known.toml")).exits(1).says("1 new failure");
    }
}

#[test]
fn a_bad_file_exits_2_before_any_trial() {
    let bench = expecting(&entry("cycle", "segfault"), "count");
    check(&bench).exits(2).says("known.toml, line 3: the kind must be one of race, crash");
    assert!(!bench.path("run").exists());
}

#[test]
fn a_limit_at_few_threads_hides_no_crash_at_more() {
    let rules =
        "error code=-4 call=clCreateBuffer process=1; segv call=clEnqueueWriteImage threads=4";
    let bench = Bench::on(POCL).layer(rules);
    let check = "check --scenario cycle --threads 1,4 --queue private --cycles 9 --keep-going";
    let card = bench.sweep(&format!("{check} --junit card.xml")).exits(1).stdout;
    assert_eq!(bench.results()[0]["status"], "exhausted");
    assert_card!("card_of_a_limit_and_a_crash", card);
    assert!(bench.read("card.xml").contains(r#"<failure type="crash" message="4 threads"#));
}

#[test]
fn the_failure_of_a_job_can_be_expected() {
    let bench = Bench::on(POCL).layer("abort call=clEnqueueWriteBuffer");
    let job = "[group.a]\n[group.b]\ntransfer = 'buffer'\n";
    ["app.toml", "other.toml"].iter().for_each(|name| fs::write(bench.path(name), job).unwrap());
    bench.sweep("--job app.toml --duration 50ms").exits(1);
    let known = bench.clstress("expect run").exits(0).says("scenario = \"job:app\"").stdout;
    assert_eq!(bench.clstress("expect run/results.csv").exits(0).stdout, known);
    fs::write(bench.path("known.toml"), known).unwrap();
    let flags = "--duration 50ms --expect known.toml";
    bench
        .clstress(&format!("--job app.toml {flags} --junit card.xml"))
        .exits(0)
        .says("known failure");
    assert!(bench.read("card.xml").contains("<skipped message=\"known failure"));
    bench.clstress(&format!("--job other.toml {flags}")).exits(1);

    let barred = "[[failure]]\nscenario = 'cycle'\nkind = 'lost'\nrun = false";
    fs::write(bench.path("known.toml"), barred).unwrap();
    bench.clstress(&format!("--job app.toml {flags}")).exits(3).says("1 skipped");
}

#[test]
fn junit_has_a_case_for_an_explorations_search_and_one_for_each_fault() {
    let bench = Bench::on(POCL);
    let fixture =
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1-exploration-unfinished");
    fs::create_dir(bench.path("run")).unwrap();
    for name in ["run.json", "trials.jsonl", "exploration.json"] {
        fs::copy(format!("{fixture}/{name}"), bench.path(&format!("run/{name}"))).unwrap();
    }
    bench.clstress("report run --junit new.xml").exits(130);
    let xml = bench.read("new.xml");
    assert!(xml.contains(r#"tests="2" failures="1" errors="1" skipped="0""#), "{xml}");
    assert!(xml.contains(r#"name="explore:fill+offsets""#) && xml.contains(r#"type="wrong""#));

    let mut info: serde_json::Value = serde_json::from_str(&bench.read("run/run.json")).unwrap();
    info["plan"]["known_failures"] = serde_json::json!([{ "scenario": "explore:fill", "kind": "race", "flaky": true, "run": true }]);
    fs::write(bench.path("run/run.json"), info.to_string()).unwrap();
    bench.clstress("report run --junit known.xml").exits(130);
    assert!(bench.read("known.xml").contains(r#"failures="0" errors="1" skipped="1""#));
}
