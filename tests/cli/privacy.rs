//! What is meant to be posted names no user and no host, and says what it must hold.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::common::{BINARY, Bench, Finished, POCL, column, lacks_program};

const SCENARIO: &str = "\
# By Kimlee.
p = program \"blur.cl\" \"-I{home}/include -I{other}/include\"

each thread:
  q = queue
  k = kernel p \"blur\"
  data = buffer 1KiB
  loop:
    write q data
    launch q k data items 128
    read q data await
";

const KERNEL: &str = "\
// By Kimlee, on workbench9.
#include \"factor.h\"
#include \"{home}/include/term.h\"
kernel void blur(global uint *w) { w[get_global_id(0)] = FACTOR + TERM + (uint)(10 /5.0f); }
";

/// The user kimlee, with a kernel that needs headers from that home and from another.
fn with_own_kernel(bench: Bench) -> Bench {
    let (home, other) = (bench.path("people/kimlee"), bench.path("home/colleague"));
    for (home, name, text) in
        [(&home, "term.h", "#define TERM 1"), (&other, "factor.h", "#define FACTOR 3")]
    {
        fs::create_dir_all(home.join("include")).unwrap();
        fs::write(home.join("include").join(name), text).unwrap();
    }
    for (name, text) in [("KimleeBlur.scn", SCENARIO), ("blur.cl", KERNEL)] {
        let text = text.replace("{home}", home.to_str().unwrap());
        fs::write(bench.path(name), text.replace("{other}", other.to_str().unwrap())).unwrap();
    }
    bench.env("USER", "kimlee").env("HOME", home)
}

fn move_to_workbench9(bench: &Bench) {
    let mut info: serde_json::Value = serde_json::from_str(&bench.read("run/run.json")).unwrap();
    info["machine"]["host"] = "workbench9.example.org".into();
    fs::write(bench.path("run/run.json"), info.to_string()).unwrap();
}

fn files_in(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect(),
        Err(_) => [(path.into(), fs::read(path).unwrap())].into(),
    }
}

/// Neither in the files at or below `place`, nor in their names.
#[track_caller]
fn assert_lacks(bench: &Bench, place: &str, words: &[&str]) {
    for (path, bytes) in files_in(&bench.path(place)) {
        let text = format!("{} {}", path.display(), String::from_utf8_lossy(&bytes)).to_lowercase();
        for word in ["kimlee", "workbench9", "colleague"].iter().chain(words) {
            assert!(!text.contains(word), "{word} is in {}", path.display());
        }
    }
}

#[test]
fn a_copy_has_no_kernel_and_still_opens_and_compares() {
    let bench = with_own_kernel(Bench::on(POCL));
    let flags = "--scenario-file KimleeBlur.scn --threads 1 --cycles 3 --repeat 2";
    bench.sweep(&format!("{flags} --driver workbench9new={}", POCL.icd)).exits(0);
    move_to_workbench9(&bench);
    bench.clstress("report run --anonymous-copy copy").exits(0);
    bench.clstress("report copy").exits(0);
    bench.clstress("compare run copy --out both --anonymous-copy compared").exits(0);
    for copy in ["copy", "compared"] {
        assert_lacks(&bench, copy, &["get_global_id", "/include"]);
    }
    assert_eq!(column(&bench.csv("both/comparison.csv"), "ratio"), ["1"]);
    assert_eq!(column(&bench.csv("compared/comparison.csv"), "ratio"), ["1"]);
    bench
        .clstress("resume copy")
        .exits(2)
        .says("lacks its kernel blur.cl, as an anonymous copy does");
}

#[test]
fn a_tunings_copy_keeps_its_answer() {
    let bench = Bench::on(POCL).env("USER", "kimlee");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1-tuning");
    assert!(bench.program("cp").args(["-r", source, "run"]).status().unwrap().success());
    let label = format!("\"{}\"", bench.results()[0]["target"]);
    for name in ["run/run.json", "run/trials.jsonl"] {
        fs::write(bench.path(name), bench.read(name).replace(&label, "\"kimlee-build\"")).unwrap();
    }
    let original = bench.clstress("report run --anonymous-copy copy").says("Use ");
    let copy = bench.clstress("report copy");
    assert_eq!(
        (copy.code, copy.stdout.lines().nth(1)),
        (original.code, original.stdout.lines().nth(1))
    );
    assert_lacks(&bench, "copy", &[]);
}

#[test]
fn a_job_is_copied_from_a_folder_that_cannot_be_written() {
    let bench = with_own_kernel(Bench::on(POCL));
    let job = "# Kimlee's\n[group.kimleeui]\nscenario-file = \"KimleeBlur.scn\"\n\
               [group.on-workbench9]\nmem = \"16KiB\"\n";
    fs::write(bench.path("kimleejob.toml"), job).unwrap();
    bench.sweep("--job kimleejob.toml --duration 50ms").exits(0);
    move_to_workbench9(&bench);
    let chmod = |words| assert!(bench.program("chmod").args(words).status().unwrap().success());
    chmod(["-R", "a=rwX", "."]);
    chmod(["-R", "a-w", "run"]);
    let before = files_in(&bench.path("run"));
    let mut command = bench.program(BINARY);
    // Permissions do not bind root.
    if fs::metadata(bench.path("")).unwrap().uid() == 0 {
        if lacks_program("setpriv") {
            return;
        }
        fs::copy(BINARY, bench.path("clstress")).unwrap();
        command = bench.program("setpriv");
        command.args(["--reuid=65534", "--regid=65534", "--clear-groups", "./clstress"]);
    }
    let copied = command.args(["report", "run", "--anonymous-copy", "copy"]).output().unwrap();
    chmod(["-R", "u+w", "run"]);
    Finished::from(copied).exits(0);
    assert!(files_in(&bench.path("run")) == before);
    assert_lacks(&bench, "copy", &["get_global_id", "/include"]);
    let [original, copy] = ["run", "copy"].map(|run| bench.csv(&format!("{run}/groups.csv")));
    assert_eq!(column(&original, "cycles"), column(&copy, "cycles"));
    assert!(bench.read("copy/job/userjob.toml").contains("[group.USERui]"));
    assert!(bench.path("copy/job/USERBlur.scn").exists());
}

#[test]
fn a_bug_report_says_that_it_holds_the_kernel_and_its_reproducer_still_fails() {
    let rule = "error code=-52 call=clEnqueueNDRangeKernel nth=30";
    let bench = with_own_kernel(Bench::on(POCL).layer(rule));
    bench.sweep("--scenario-file KimleeBlur.scn --threads 2 --cycles 20").exits(1);
    move_to_workbench9(&bench);
    let notice = "the kernel source of blur.cl";
    bench.clstress("diagnose run --budget 1ms").says("repro.c failed in 1 of 1").says(notice);
    for name in ["bug-report.md", "repro.c", "diagnosis.json"] {
        assert_lacks(&bench, &format!("run/diagnosis/{name}"), &[]);
    }
    for name in ["bug-report.md", "repro.c"] {
        let text = bench.read(&format!("run/diagnosis/{name}"));
        assert!(text.lines().take(3).any(|line| line.contains(notice)), "{text}");
        assert!(text.contains("(uint)(10 /5.0f)"), "{text}");
    }
    let flags = ["-Wall", "-Werror", "-fsyntax-only", "run/diagnosis/repro.c"];
    Finished::from(bench.program("cc").args(flags).output().unwrap()).exits(0);
    bench.clstress("report run --anonymous-copy copy").exits(1);
    bench.clstress("diagnose copy").exits(2).says("lacks its kernel blur.cl");
}

#[test]
fn the_copy_of_an_exploration_has_its_faults_and_none_of_the_names_that_the_driver_printed() {
    let bench = Bench::on(POCL);
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1-exploration");
    fs::create_dir(bench.path("run")).unwrap();
    for name in ["run.json", "trials.jsonl", "exploration.json"] {
        fs::copy(fixture.join(name), bench.path(&format!("run/{name}"))).unwrap();
    }
    let edit = |name: &str, pointer: &str, text: &str| {
        let mut value: serde_json::Value = serde_json::from_str(&bench.read(name)).unwrap();
        *value.pointer_mut(pointer).unwrap() = text.into();
        fs::write(bench.path(name), value.to_string()).unwrap();
    };
    edit("run/run.json", "/machine/host", "zebra7");
    edit(
        "run/exploration.json",
        "/searches/0/faults/0/output",
        "oops on zebra7 in /srv/secret/a.c",
    );
    let told = bench.clstress("report run --anonymous-copy copy").exits(1);
    assert_eq!(bench.csv("copy/faults.csv"), bench.csv("run/faults.csv"));
    assert!(bench.read("copy/trials.jsonl").contains("oops on "));
    let folder = &bench.csv("copy/faults.csv")[0]["folder"];
    for name in ["run.json", "trials.jsonl", "report.html", &format!("{folder}/bug-report.md")] {
        let text = bench.read(&format!("copy/{name}"));
        assert!(!text.contains("zebra7") && !text.contains("/srv/secret"), "{name}: {text}");
    }
    assert_eq!(bench.clstress("report copy").exits(1).stdout, told.stdout);
}
