use std::slice;

use super::*;
use crate::model::made_up::config;
use crate::model::{ScenarioInfo, Status};

fn copy_of(run: &Run) -> Run {
    Anonymiser::new(slice::from_ref(run)).copies().unwrap().remove(0)
}

#[test]
fn paths_go_and_other_slashes_stay() {
    let text =
        r"at /opt/acme/a.c:3, (C:\Acme\b.dll) error:/tmp/x -I/a/b 3 GB/s w /5.0f /b // c /* d";
    assert_eq!(
        paths::remove_from(text, &[], str::to_string),
        "at a.c:3, (b.dll) error:PATH -IPATH 3 GB/s w /5.0f /b // c /* d"
    );
}

#[test]
fn a_copy_keeps_the_results_and_no_name() {
    let mut runs = ["gpu", "crash.acme.org", "gpu"].map(|host| {
        let mut run = Run::made_up("r");
        run.info.machine.host = host.into();
        run.passed(config("kim-build", 1), 1, 5.0);
        run
    });
    let run = &mut runs[1];
    let icd = "/home/kim/Acme Labs/lib.so";
    let command = ["bin/acme", "--out", "acme", "--driver", &format!("kim-build={icd}")];
    run.info.command = command.map(String::from).into();
    run.info.environment.insert("POCL_CACHE_DIR".into(), "/scratch/acme".into());
    run.ended(config("kim-build", 2), 1, Status::Crash).outcome.last_message =
        Some(format!("Kim@crash.acme.org: {icd} and /acme/x.c:3"));
    let copies = Anonymiser::new(&runs).copies().unwrap();
    let all = format!("{copies:?}").to_lowercase();
    assert!(!all.contains("kim") && !all.contains("acme") && !all.contains("labs"), "{all}");
    let hosts = Vec::from_iter(copies.iter().map(|run| &run.info.machine.host));
    assert_eq!(hosts, ["host-1", "host-2", "host-1"]);
    let Run { info, trials, .. } = &copies[1];
    assert_eq!(info.command, ["clstress", "--driver", "USER-build=lib.so"]);
    assert!(info.target(&trials[0].ticket.config.target).is_some());
    assert_eq!(trials[0].measures, runs[1].trials[0].measures);
    assert_eq!(trials[1].outcome.status, Status::Crash);
    assert_eq!(trials[1].outcome.last_message.as_deref(), Some("USER@HOST: lib.so and x.c:3"));
}

#[test]
fn names_that_differ_still_do() {
    let mut run = Run::made_up("r");
    run.info.machine.host = "lab7.acme.org".into();
    for label in ["HOST", "Lab7", "lab7-acme-org", "mylab7x"] {
        run.passed(config(label, 1), 1, 5.0);
    }
    let copy = copy_of(&run);
    let labels = Vec::from_iter(copy.trials.iter().map(|trial| &trial.ticket.config.target));
    assert_eq!(labels, ["HOST", "HOST-2", "HOST-3", "myHOSTx"]);
}

#[test]
fn a_scenario_keeps_its_calls_and_nothing_of_its_kernel() {
    let text = "# Kim's\nabout \"has w /5.0f\"\np = program \"kim.cl\" \"-I/home/kim/inc -DK=7\"\n\
                each thread:\n  kimq = queue\n  loop:\n    stage kimstage\n    finish kimq\n";
    let kernel = "kernel void k() {\n  secret[get_global_id(0)] = w /5.0f; // patent\n}\n";
    let file =
        ScenarioFile { text: text.into(), kernels: [("kim.cl".into(), kernel.into())].into() };
    let mut run = Run::made_up("r");
    let scenario = ScenarioInfo { file: Some(file), revision: "1".into(), ..Default::default() };
    run.info.scenarios = [("file:kimblur".into(), scenario)].into();
    let config = Config { scenario: "file:kimblur".into(), ..config("a", 1) };
    let outcome = &mut run.ended(config, 1, Status::Crash).outcome;
    outcome.build_log = Some("secret".into());
    outcome.reason = "line 2: t[get_global_id(0)] = w /5.0f; // patent\nin clFinish".into();

    let copy = copy_of(&run);
    let all = format!("{copy:?}").to_lowercase();
    assert!(["kim", "secret", "patent", "-dk"].iter().all(|it| !all.contains(it)), "{all}");
    assert_eq!(copy.trials[0].outcome.reason, "line 2: [kernel source]\nin clFinish");
    assert_eq!(
        copy.info.scenarios["file:userblur"].file.as_ref().unwrap().text,
        "about \"has w /5.0f\"\np = program \"USER.cl\"\n\n\
         each thread:\n  userq = queue\n  loop:\n    stage userstage\n    finish userq\n"
    );

    let mut both = [copy, run];
    match_scenario_names(&mut both);
    assert_eq!(both[0].trials[0].ticket.config, both[1].trials[0].ticket.config);
}
