//! `clstress compare` and the regression gate. Known speeds come from written-out tables, since no
//! test may depend on how fast this machine is.

use std::fs;
use std::path::{Path, PathBuf};

use crate::common::{Bench, POCL, column};

const HEADER: &str = "run_id,trial_id,round,started,workload_version,target,device,scenario,\
    threads,mem_bytes,matrix,kernel,queue,context,transfer,host_memory,wait,status,window_s,cycles,\
    cycles_per_s";

/// Ten rounds of one run at 1 and 2 threads, in which each target has its speed within 0.3%.
fn table(run_id: &str, targets: &[(&str, f64)]) -> String {
    let mut lines = vec![HEADER.to_string()];
    for (round, threads) in (1..=10).flat_map(|round| [(round, 1), (round, 2)]) {
        for (target, speed) in targets {
            let id = lines.len();
            let speed = speed * (1.0 + (id % 7) as f64 / 2000.0);
            lines.push(format!(
                "{run_id},{id},{round},2026-01-02T03:04:05Z,1,{target},Some device,cycle,{threads},\
                 20971520,64,rows,private,shared,image,pageable,event,pass,2,{:.0},{speed:.2}",
                speed * 2.0
            ));
        }
    }
    lines.join("\n") + "\n"
}

fn bench_with(files: &[(&str, &str)]) -> Bench {
    let bench = Bench::on(POCL);
    files.iter().for_each(|(name, text)| fs::write(bench.path(name), text).unwrap());
    bench
}

/// Two labels for PoCL. The layer's `icd=new.icd` picks the second.
fn two_drivers(bench: &Bench) -> &'static str {
    for name in ["old.icd", "new.icd"] {
        std::os::unix::fs::symlink(POCL.icd, bench.path(name)).unwrap();
    }
    "--driver old=old.icd --driver new=new.icd --mem 16KiB --queue private --cycles 5"
}

#[test]
fn the_gate_passes_fails_or_says_that_it_cannot_tell() {
    let bench = bench_with(&[
        ("same.csv", &table("r", &[("old", 4000.0), ("new", 3900.0)])),
        ("slow.csv", &table("r", &[("old", 4000.0), ("new", 3200.0)])),
    ]);
    let gate =
        |arguments: &str| bench.clstress(&format!("compare --fail-on-regression {arguments}"));
    gate("same.csv").exits(0).says("new is the same as old").says("Regression gate passed");
    gate("slow.csv").exits(1).says("new is 1.25x slower than old").says("Regression gate failed");
    gate("slow.csv --threshold 25%").exits(0);
    gate("same.csv --threshold 1%").exits(1);
    gate("same.csv --threshold 0.1").exits(2).says("for example --threshold 5%");
    assert!(!bench.clstress("compare slow.csv").exits(0).stdout.contains("gate"));

    let one_round: Vec<_> = bench.read("slow.csv").lines().take(5).map(String::from).collect();
    fs::write(bench.path("once.csv"), one_round.join("\n")).unwrap();
    gate("once.csv --out out").exits(4).says("--repeat 5 would detect a slowdown of");
    let rows = bench.csv("out/comparison.csv");
    assert_eq!(column(&rows, "verdict"), ["inconclusive"; 2]);
    assert_eq!(column(&rows, "ratio_low"), [""; 2]);
    assert!(rows[0]["ratio"].starts_with("0.80"));
}

#[test]
fn separate_runs_are_matched_by_config_and_doubted_more() {
    let other = table("s", &[("gpu", 2000.0)]).replace("Some device", "Another device");
    let bench = bench_with(&[
        ("a.csv", &table("r", &[("cpu", 4000.0)])),
        ("b.csv", &other.replace("cycle,2,", "cycle,4,").replace(",rows,", ",tile,")),
        ("newer.csv", &other.replace("Z,1,", "Z,2,")),
    ]);
    (bench.clstress("compare a.csv b.csv --out out").exits(0))
        .says("gpu is 2.0x slower than cpu")
        .says("These are separate runs")
        .says("Different kernels: cpu ran rows, gpu ran tile")
        .says("Not compared, since they ran on cpu but not on gpu: 2 threads x 20 MiB")
        .says("Another device");
    let row = &bench.csv("out/comparison.csv")[0];
    assert!(row["ratio_high"].parse::<f64>().unwrap() > 0.52 && row["paired"] == "false");
    assert_eq!(column(&bench.csv("out/unmatched.csv"), "threads"), ["2", "4"]);
    (bench.clstress("compare a.csv newer.csv --fail-on-regression").exits(4))
        .says("No speed verdict for gpu: its workload_version is 2");
}

#[test]
fn a_table_that_was_saved_again_gives_the_same_result() {
    let plain = table("r", &[("old", 4000.0), ("new", 3200.0)]);
    let each_line = |change: &dyn Fn(&str) -> String| {
        plain.lines().map(|line| change(line) + "\r\n").collect::<String>()
    };
    let german = plain.replace(',', ";").replace('.', ",");
    let utf16 = format!("\u{feff}{}", plain.replace(',', "\t"));
    let forms: [(&str, Vec<u8>); 8] = [
        ("a BOM and CRLF", format!("\u{feff}{}", each_line(&str::to_string)).into()),
        ("UTF-16 with tabs", utf16.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("decimal commas", german.replace("20971520", "20.971.520").into()),
        ("thousands", plain.replace("20971520", "\"20,971,520\"").into()),
        ("a title", format!("Our results,,\n\n{}", plain.replace('\n', "\n,,,\n")).into()),
        ("capitals", plain.replace(HEADER, &HEADER.to_uppercase().replace('_', " ")).into()),
        (
            "other columns",
            each_line(&|line| line.rsplit(',').chain(["x"]).collect::<Vec<_>>().join(",")).into(),
        ),
        ("other dates", plain.replace("2026-01-02T03:04:05Z", "1/2/26 3:04 AM").into()),
    ];
    let bench = bench_with(&[("plain.csv", &plain)]);
    let expected = bench.clstress("compare plain.csv --json").exits(0).says("1.25x slower").stdout;
    for (form, bytes) in forms {
        fs::write(bench.path("saved.csv"), bytes).unwrap();
        assert_eq!(bench.clstress("compare saved.csv --json").exits(0).stdout, expected, "{form}");
    }
}

#[test]
fn a_damaged_table_is_refused_with_its_cause() {
    let plain = table("r", &[("old", 4000.0), ("new", 3200.0)]);
    let bench = Bench::on(POCL);
    for (text, cause) in [
        (String::new(), "no header"),
        (HEADER.to_string(), "no trials below the header"),
        (plain.replace(",kernel,", ",colonel,"), "line 1: the header lacks kernel"),
        (plain.replace("20971520", "2.1E+07"), "line 2: mem_bytes is \"2.1E+07\""),
        (plain.replacen("pass", "passt", 1), "line 2: status is \"passt\""),
        (plain.replacen("4002.00", "4002,00", 1), "line 2: 22 cells under a header of 21"),
        (
            plain.replacen("4002.00", "400200", 1),
            "line 2: cycles_per_s is not cycles over window_s",
        ),
        (plain.replacen("r,2,", "r,1,", 1), "trial_id 1 appears twice"),
        (plain[..plain.len() - 30].to_string(), "line 41: "),
    ] {
        fs::write(bench.path("bad.csv"), text).unwrap();
        bench.clstress("compare bad.csv").exits(2).says("bad.csv: ").says(cause);
    }
    bench.clstress("compare missing.csv").exits(2).says("missing.csv: ");
    bench.clstress("compare .").exits(2).says("bad.csv: ");
    fs::remove_file(bench.path("bad.csv")).unwrap();
    bench.clstress("compare .").exits(2).says("not a run folder");
}

#[test]
fn a_comparison_replaces_only_an_earlier_comparison() {
    let bench = bench_with(&[
        ("two.csv", &table("r", &[("old", 4000.0), ("new", 3200.0)])),
        ("one.csv", &table("s", &[("old", 4000.0)])),
        ("report.html", "mine"),
    ]);
    bench.clstress("compare two.csv --out .").exits(2).says("nor an earlier comparison");
    assert_eq!(bench.read("report.html"), "mine");
    bench.clstress("compare one.csv --out out").exits(2).says("only one target");
    bench.clstress("compare two.csv --label typo=x").exits(2).says("they are: old, new");
    bench.clstress("compare two.csv --out out").exits(0);
    bench.clstress("compare two.csv one.csv --out out --label new=Next").exits(0);
    let rows = bench.csv("out/comparison.csv");
    assert_eq!(column(&rows, "target"), ["Next", "Next", "old run s", "old run s"]);
    bench.clstress("compare two.csv one.csv --label old#2=Again").exits(0).says("Again");
}

#[test]
fn a_run_and_its_table_compare_alike() {
    let bench = Bench::on(POCL);
    let drivers = two_drivers(&bench);
    bench.sweep(&format!("{drivers} --threads 1,2 --repeat 2")).exits(0).says("verdict");
    bench.clstress("compare run --out folder").exits(0);
    bench.clstress("compare run/results.csv --out table").exits(0);
    bench.clstress("compare run --out run").exits(2);
    assert_eq!(bench.read("folder/comparison.csv"), bench.read("run/comparison.csv"));
    let (folder, table) = (bench.csv("folder/comparison.csv"), bench.csv("table/comparison.csv"));
    assert_eq!(column(&table, "paired"), ["true"; 2]);
    for (a, b) in folder.iter().zip(&table) {
        let [a, b] = [a, b].map(|row| row["ratio"].parse::<f64>().unwrap());
        assert!((a / b - 1.0).abs() < 1e-5, "{a} and {b}");
    }
    let stages = bench.csv("folder/comparison-series.csv");
    assert_eq!(column(&stages, "stage"), ["cycle", "write", "kernel", "read"]);

    fs::remove_file(bench.path("run/trials.jsonl")).unwrap();
    bench.clstress("compare run").exits(0).says("verdict");
    let retyped = bench.read("run/results.csv").replacen(",new,", ",New,", 1);
    fs::write(bench.path("run/results.csv"), retyped).unwrap();
    bench.clstress("compare run").exits(2).says("the target \"New\" is spelled \"new\" here");
}

#[test]
fn a_new_crash_is_broke_and_the_other_way_round_fixed() {
    let bench = Bench::on(POCL).layer("segv call=clEnqueueNDRangeKernel threads=3 icd=new.icd");
    let drivers = two_drivers(&bench);
    let finished = (bench.sweep(&format!("{drivers} --threads 1,4 --fail-on-regression")).exits(1))
        .says("new broke at 4 threads x 16 KiB: crash (SIGSEGV)")
        .says("Its first failure is at 3 threads")
        .says("Regression gate failed");
    assert!(!finished.stdout.contains("Not compared"), "bisection is no mismatch");
    bench.assert_fired("segv");
    bench.clstress("compare run/results.csv").exits(0);
    bench.clstress("compare run/results.csv --fail-on-regression").exits(1);

    // The first target moves to the end. Its index is followed by a revision, the blame and items.
    let turned = bench.read("run/results.csv").replace(",0,,,\n", ",2,,,\n");
    fs::write(bench.path("turned.csv"), turned).unwrap();
    bench.clstress("compare turned.csv").exits(0).says("old fixed 4 threads x 16 KiB");
}

#[test]
fn a_sweep_keeps_its_gate() {
    let bench = Bench::on(POCL);
    bench.sweep("--fail-on-regression").exits(2).says("needs two targets");
    let drivers = two_drivers(&bench);
    (bench.sweep(&format!("{drivers} --threads 1 --fail-on-regression --threshold 7%")).exits(4))
        .says("cannot rule out a failure or a slowdown of 7%");
    bench.clstress("resume run").exits(4).says("Regression gate inconclusive");
}

/// These runs are noisy and have three rounds, so they pin the power of the verdicts.
#[test]
fn four_drivers_fit_one_screen() {
    let bench = Bench::on(POCL);
    let runs = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1-four-drivers");
    let output = bench.command("compare").arg(runs).output().unwrap();
    insta::assert_snapshot!(String::from_utf8(output.stdout).unwrap());
}

#[test]
fn two_versions_lead_with_the_answer() {
    let bench = bench_with(&[("slow.csv", &table("r", &[("old", 4000.0), ("new", 3200.0)]))]);
    let gated = |flags| bench.clstress(&format!("compare slow.csv --fail-on-regression {flags}"));
    insta::assert_snapshot!("two_versions", gated("").exits(1).stdout);
    insta::assert_snapshot!("two_versions_in_detail", gated("--details").exits(1).stdout);
}

#[test]
fn a_table_keeps_the_revision_of_its_scenario() {
    let revised = |text: String, revision: &str| {
        let text = text.replace('\n', &format!(",{revision}\n"));
        text.replacen(&format!(",{revision}\n"), ",scenario_revision\n", 1)
    };
    let slow = || table("s", &[("new", 2000.0)]);
    let bench = bench_with(&[
        ("old.csv", &table("r", &[("old", 4000.0)])),
        ("released.csv", &revised(slow(), "")),
        ("revised.csv", &revised(slow(), "2")),
    ]);
    bench.clstress("compare old.csv released.csv --fail-on-regression").exits(1);
    (bench.clstress("compare old.csv revised.csv --fail-on-regression").exits(4))
        .says("No speed verdict for new on cycle: old ran another revision");
}

/// All the text in the files below `dir`.
fn text_in(dir: &Path) -> String {
    let text = |path: PathBuf| match path.is_dir() {
        true => text_in(&path),
        false => fs::read_to_string(path).unwrap_or_default(),
    };
    fs::read_dir(dir).unwrap().map(|entry| text(entry.unwrap().path())).collect()
}

#[test]
fn an_anonymous_copy_keeps_the_results_and_no_name_or_path() {
    let bench = Bench::on(POCL).layer("segv call=clEnqueueNDRangeKernel threads=2 icd=new.icd");
    let bench = bench.env("USER", "kim").env("POCL_SECRET", "/scratch/acme/cache");
    let drivers = two_drivers(&bench).replace("old=", "kim=");
    bench.sweep(&format!("{drivers} --threads 1,2")).exits(1);
    let mut info: serde_json::Value = serde_json::from_str(&bench.read("run/run.json")).unwrap();
    info["machine"]["host"] = "lab7.acme.org".into();
    fs::write(bench.path("run/run.json"), info.to_string()).unwrap();

    bench.clstress("report run --anonymous-copy run").exits(2).says("not an empty folder");
    bench.clstress("report run --anonymous-copy copy").exits(1);
    bench.clstress("compare run --anonymous-copy compared --label new=Next").exits(0);
    let place = bench.path("").to_string_lossy().into_owned();
    let original = text_in(&bench.path("run"));
    for private in ["kim=", "acme", "lab7", "/usr/lib", &place] {
        assert!(original.contains(private), "{private}");
        for copy in ["copy", "compared"] {
            assert!(!text_in(&bench.path(copy)).contains(private), "{private} is in {copy}");
        }
    }
    let (before, after) = (bench.results(), bench.csv("copy/results.csv"));
    for name in ["status", "cycles_per_s", "driver"] {
        assert_eq!(column(&before, name), column(&after, name));
    }
    assert_eq!(column(&bench.csv("compared/comparison.csv"), "target"), ["Next"; 2]);
    bench.clstress("compare copy").exits(0).says("new broke at 2 threads").says("USER passes");
}

#[test]
fn the_gate_reads_the_outside_load_of_a_csv() {
    let with_load = |run_id, speed, share| {
        let rows = table(run_id, &[(run_id, speed)]).replace('\n', &format!(",{share}\n"));
        rows.replacen(&format!(",{share}\n"), ",outside_cpu_share\n", 1)
    };
    let bench = bench_with(&[
        ("old.csv", &with_load("old", 4000.0, 0.02)),
        ("busy.csv", &with_load("new", 1200.0, 0.7)),
        ("slow.csv", &with_load("new", 1200.0, 0.04)),
    ]);
    bench.clstress("compare old.csv busy.csv --fail-on-regression").exits(4).says("up to 70%");
    bench.clstress("compare old.csv slow.csv --fail-on-regression").exits(1);
}

#[test]
fn the_runs_of_a_job_are_compared_group_by_group() {
    let bench = Bench::on(POCL);
    let job = "[group.ui]\nrate = 50\n[group.batch]\nthreads = 2\n";
    fs::write(bench.path("app.toml"), job).unwrap();
    for run in ["old", "new"] {
        bench.clstress(&format!("--job app.toml --duration 100ms --out {run}")).exits(0);
    }
    for (inputs, out) in [("old new", "runs"), ("old/groups.csv new/groups.csv", "tables")] {
        let told = bench.clstress(&format!("compare {inputs} --out {out}")).exits(0);
        told.says("ui alone").says("ui beside batch").says("batch beside ui");
    }
    let [runs, tables] = ["runs", "tables"].map(|out| bench.csv(&format!("{out}/comparison.csv")));
    for rows in [&runs, &tables] {
        let cells = |name| column(rows, name);
        assert_eq!(
            (cells("group"), cells("beside")),
            (vec!["batch", "ui", "ui"], vec!["ui", "", "batch"])
        );
        assert_eq!(cells("rate"), ["", "50", "50"]);
    }
    let own = &bench.csv("new/groups.csv")[2];
    assert_eq!((&*own["group"], &own["cycles_per_s"]), ("batch", &runs[0]["cycles_per_s"]));
    bench.clstress("trend old new").exits(0).says("in 2 runs");

    bench.clstress("compare old/results.csv new/results.csv").exits(2).says("or its groups.csv");
    let table = bench.read("new/groups.csv");
    fs::write(bench.path("cut.csv"), table.trim_end().rsplit_once('\n').unwrap().0).unwrap();
    bench.clstress("compare old cut.csv").exits(2).says("needs one row for each of its groups");
}
