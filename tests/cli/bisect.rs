//! `--bisect`, under `git bisect run`.
#![cfg(target_os = "linux")]

use std::fs;

use crate::common::{BINARY, Bench, POCL, lacks_program};

const RUN: &str =
    "--bisect --driver mine=./mine.so --scenario-file buffers.scn --threads 1 --cycles 2";

#[test]
fn git_finds_the_bad_commit_beyond_those_whose_driver_is_missing_or_does_not_load() {
    if lacks_program("git") {
        return;
    }
    let bench = Bench::on(POCL);
    let git = |arguments: &[&str]| {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"];
        let mut git = bench.program("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env_remove("GIT_DIR")
            .env_remove("GIT_INDEX_FILE");
        let ran = git.args(identity).args(arguments).output().unwrap();
        assert!(ran.status.success(), "{ran:?}");
        String::from_utf8(ran.stdout).unwrap()
    };
    let real = format!("#define REAL \"{}\"\n", fs::read_to_string(POCL.icd).unwrap().trim());
    let good = real + include_str!("../drivers/stand_in.c");
    let bad = good.replace("return read_note(buffer) ?", "return !read_note(buffer) ?");
    fs::write(bench.path("buffers.scn"), "each thread:\n loop:\n  m = buffer 64\n  release m\n")
        .unwrap();
    git(&["init", "--quiet"]);
    let commits = [
        ("first", &*good),
        ("does not build", "oops"),
        ("does not load", "int nothing;"),
        ("repaired", &good),
        ("culprit", &bad),
        ("last", &format!("{bad}\n")),
    ];
    for (subject, source) in commits {
        fs::write(bench.path("mine.c"), source).unwrap();
        git(&["add", "mine.c"]);
        git(&["commit", "--quiet", "--message", subject]);
    }
    git(&["bisect", "start", "HEAD", "HEAD~5"]);
    let step = format!("rm -f mine.so; cc -shared -fPIC mine.c -o mine.so; \"$0\" {RUN}");
    git(&["bisect", "run", "sh", "-c", &step, BINARY]);
    assert_eq!(git(&["log", "-1", "--format=%s", "refs/bisect/bad"]), "culprit\n");

    fs::write(bench.path("mine.so"), "no library").unwrap();
    bench.clstress(&format!("check {RUN}")).exits(125).says("has no device");
    fs::remove_file(bench.path("mine.so")).unwrap();
    bench.clstress(RUN).exits(125).says("there is no file");
}

#[test]
fn a_trial_that_cannot_be_made_convicts_no_commit() {
    let run = "--scenario context-churn --threads 1 --cycles 2";
    let bench = Bench::on(POCL).layer("unavailable");
    bench.clstress(run).exits(3);
    bench.clstress(&format!("{run} --bisect")).exits(125);
}
