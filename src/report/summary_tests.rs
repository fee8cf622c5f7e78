//! What a run says last: its size, and its answer.

use std::fs;
use std::time::Duration;

use proptest::prelude::*;
use strum::VariantArray;

use super::Look;
use super::tests::{assert_says, summary, write_all};
use crate::model::made_up::{Noise, config, seeded};
use crate::model::*;

/// A GPU's measured speeds at 20 MiB: with 1 thread, and with 8 in each kind of context.
const MODES: [(HostMemory, f64, [f64; 3]); 2] = [
    (HostMemory::Pageable, 190.0, [565.0, 179.0, 601.0]),
    (HostMemory::Pinned, 1097.0, [1319.0, 1339.0, 1352.0]),
];

#[test]
fn it_names_the_best_mode_and_what_each_choice_is_worth() {
    let mut run = Run::made_up("r");
    for (memory, alone, together) in MODES {
        for (&context, speed) in Contexts::VARIANTS.iter().zip(together) {
            let mode =
                Config { host_memory: Some(memory), context: Some(context), ..config("a", 1) };
            run.passed(mode.with_threads(8), 1, speed);
            run.passed(mode, 1, alone);
        }
    }
    let text = summary(&run);
    assert!(text.starts_with("[shared context, pageable memory] Threads gain nothing"), "{text}");
    assert_says(&text, "[process context, pageable memory] Threads gain 3.2x over 1 thread");
    assert_says(&text, "With 8 threads, pinned memory is 7.5x faster than pageable memory; ");
    assert_says(&text, "process context is 3.4x faster than shared context");
}

/// Every thread spins on one of 16 CPUs, and beyond those the speed falls.
fn spinning_driver() -> Run {
    let (mut run, mut noise) = (Run::made_up("r"), Noise(5));
    run.info.machine.cpus = 16;
    for (queue, loss) in [(Sharing::Private, 0.28), (Sharing::Shared, 0.42)] {
        for threads in 1..=64u32 {
            let jitter = if threads % 63 == 1 { 0.0 } else { 0.03 * noise.normal() };
            let speed =
                200.0 * (1.0 - loss * f64::from(threads.saturating_sub(16)) / 48.0 + jitter);
            let measures =
                run.passed(Config { queue: Some(queue), ..config("a", threads) }, 1, speed);
            measures.cpu_s_per_cycle = Some(f64::from(threads.min(16)) / speed);
        }
    }
    let growth = "memory grew by 216 KiB in 81 cycles (2.67 KiB per cycle), too little to tell";
    run.trials[3].outcome.notes = vec![growth.into(), "the driver reported: x".into()];
    run
}

#[test]
fn the_terminal_and_the_page_lead_with_what_threads_gain_and_why() {
    let (run, dir) = (spinning_driver(), tempfile::tempdir().unwrap());
    write_all(dir.path(), &run, &Look::default()).unwrap();
    let read = |name| fs::read_to_string(dir.path().join(name)).unwrap();
    let (text, page) = (summary(&run), read("findings.md"));
    let lead = "Threads gain nothing over 1 thread. 64 threads lose 28% to 42%; the loss begins at";
    assert!(text.starts_with(lead), "{text}");
    assert_says(&page, &format!("## Findings\n\n- {lead}"));
    for text in [&text, &page] {
        assert_says(text, "seems to spin while it waits: 64 threads keep 16.0 CPUs busy");
        assert_says(text, "The host's 16 CPUs are full from 14 threads on.");
        assert_says(text, " --speed\n");
        assert_says(text, "the driver reported: x");
    }
    assert!(!text.contains("grew") && page.contains("grew"), "{text}");
    assert_says(&read("charts/throughput.svg"), "scaling ends at 1");
}

#[test]
fn what_other_programs_explain_is_no_gain() {
    let said = |outside_at_first: f64| {
        let mut run = Run::made_up("r");
        for (threads, speed, outside) in [(1, 30.0, outside_at_first), (8, 90.0, 0.0)] {
            run.passed(config("a", threads), 1, speed).outside_cpu_share = Some(outside);
        }
        summary(&run)
    };
    assert_says(&said(0.0), "Threads gain 3.0x over 1 thread, and still gain at 8.");
    assert_says(&said(0.7), "too noisy to tell what threads gain");
    assert!(!said(0.0).contains("--speed") && !said(0.7).contains("--speed"));
}

#[cfg(unix)]
#[test]
fn a_wrapped_command_is_the_same_to_a_shell() {
    let mut run = Run::made_up("r");
    let drivers = ["a=/a folder --with dashes/a.icd", "b=/another folder --with more/b.icd"];
    run.info.command.extend(drivers.map(|driver| format!("--driver={driver}")));
    run.ended(config("a", 2), 1, Status::Crash);
    let text = summary(&run);
    let wrapped = text.split_once("rerun: ").unwrap().1.split_once("\n\n").unwrap().0;
    let whole = super::rerun::short_command(&run.info, &config("a", 2));
    assert!(wrapped.contains('\n') && whole.contains(drivers[1]), "{text}");
    assert_eq!(shlex::split(&wrapped.replace("\\\n", "")), shlex::split(&whole));
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Sweep,
    Job,
    Tune,
}

#[derive(Clone, Debug)]
struct Shape {
    kind: Kind,
    targets: usize,
    sizes: u64,
    modes: usize,
    counts: u32,
    rounds: u32,
    /// The share of trials that do not pass.
    trouble: f64,
    /// Part of every name and message.
    text: String,
    seed: u64,
}

fn shapes() -> impl Strategy<Value = Shape> {
    let kind = prop::sample::select(&[Kind::Sweep, Kind::Sweep, Kind::Job, Kind::Tune][..]);
    let word = prop::sample::select(&["x", "a word ", "名前", "line\n"][..]);
    let text = (word, prop::sample::select(&[0, 1, 12, 200][..])).prop_map(|(it, n)| it.repeat(n));
    let trouble = prop::sample::select(&[0.0, 0.02, 0.3, 1.0][..]);
    let sizes = (1..5usize, 1..7u64, 1..7usize, 1..14u32, 1..3u32);
    (kind, sizes, trouble, text, any::<u64>()).prop_map(|(kind, sizes, trouble, text, seed)| {
        let (targets, sizes, modes, counts, rounds) = sizes;
        Shape { kind, targets, sizes, modes, counts, rounds, trouble, text, seed }
    })
}

impl Shape {
    fn configs(&self) -> Vec<Config> {
        let mut configs = Vec::new();
        for (target, size) in (0..self.targets).flat_map(|t| (1..=self.sizes).map(move |s| (t, s)))
        {
            for (mode, threads) in
                (0..self.modes).flat_map(|m| (1..=self.counts).map(move |t| (m, t)))
            {
                configs.push(Config {
                    mem_bytes: Some(size * units::MIB),
                    context: Some(Contexts::VARIANTS[mode % 3]),
                    host_memory: Some(HostMemory::VARIANTS[mode / 3]),
                    ..config(&format!("{}{target}", self.text), threads)
                });
            }
        }
        configs
    }

    /// Each config beside a paced group and some others, and the paced group alone.
    fn mixes(&self) -> Vec<Config> {
        let configs = self.configs();
        let group = |index: usize, config: &Config| JobGroup {
            name: format!("{}{index}", self.text),
            config: config.clone(),
            rate: (index == 0).then_some(20.0.into()),
        };
        let fixed = Vec::from_iter((0..self.modes * 2).map(|index| group(index, &configs[0])));
        let mixes = configs.iter().take(60).map(|it| [&fixed[..], &[group(99, it)]].concat());
        mixes.chain([fixed[..1].to_vec()]).map(|groups| Config::of_job("job:a", groups)).collect()
    }

    fn tuning(&self) -> Tuning {
        let words = |all: &[&'static str]| all.iter().copied().map(Value::Word).collect();
        let knobs = [
            (Axis::Threads, (1..=self.counts.into()).map(Value::Number).collect()),
            (Axis::Context, words(&["private", "shared", "process"])),
            (Axis::HostMemory, words(&["pageable", "pinned"])),
        ];
        Tuning {
            knobs: knobs.map(|(axis, values)| Knob { group: None, axis, values }).into(),
            defaults: self.configs().remove(0),
            budget: Duration::from_secs(60),
            max_p99: None,
        }
    }

    fn run(&self) -> Run {
        let (mut run, mut noise) = (Run::made_up("r"), Noise(self.seed));
        run.info.machine.cpus = 4;
        run.info.command.push(format!("--driver=a={}", self.text));
        run.info.environment.insert("OPENCL_LAYERS".into(), self.text.clone());
        run.info.plan.judging.gate = true;
        let mut configs = self.configs();
        match self.kind {
            Kind::Sweep => {}
            Kind::Job => (configs, run.info.job) = (self.mixes(), Some(JobFile::default())),
            Kind::Tune => run.info.plan.purpose = Purpose::Tune(Box::new(self.tuning())),
        }
        for (round, config) in (1..=self.rounds).flat_map(|r| configs.iter().map(move |c| (r, c))) {
            if noise.uniform() < self.trouble {
                let status = Status::VARIANTS[run.trials.len() % Status::VARIANTS.len()];
                let outcome = &mut run.ended(config.clone(), round, status).outcome;
                outcome.reason = self.text.clone();
                outcome.last_message = Some(self.text.clone());
                outcome.build_log = (noise.uniform() < 0.3).then(|| self.text.clone());
                outcome.notes.push(self.text.clone());
                continue;
            }
            let waiting = f64::from(config.threads).powf((self.seed % 3) as f64 * 0.7);
            let mode = 1.0 + config.context.map_or(0, |context| context as u8) as f64;
            let cycle_us = 100.0 * waiting * mode * (0.05 * noise.normal()).exp();
            let p50_us = Some(cycle_us);
            let speed = f64::from(config.threads) * 1e6 / cycle_us;
            let measures = run.passed(config.clone(), round, speed);
            let cycle = StageLatency { p50_us, p99_us: p50_us, ..StageLatency::default() };
            measures.stages = vec![StageLatency { name: CYCLE_STAGE.into(), ..cycle }];
            measures.cpu_s_per_cycle = Some(f64::from(config.threads) / speed);
            measures.verify_share = Some(noise.uniform() / 3.0);
            measures.disturbed = noise.uniform() < 0.05;
            measures.groups = vec![measures.clone(); config.groups.len()];
        }
        run
    }
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 64, max_shrink_iters: 20, ..seeded() })]

    #[test]
    fn every_run_ends_on_one_screen_that_shows_its_worst_failure(shape in shapes()) {
        let run = shape.run();
        let text = summary(&run);
        // The path of the report and how to resume take three more.
        prop_assert!(text.lines().count() <= 37, "{text}");
        let widest = text.lines().map(textwrap::core::display_width).max();
        prop_assert!(widest <= Some(100), "{text}");
        let statuses = run.trials.iter().map(|trial| trial.outcome.status);
        let worst = statuses.filter(|status| status.is_failure()).max_by_key(|it| it.severity());
        if let (Some(worst), Kind::Sweep | Kind::Job) = (worst, shape.kind) {
            let top = Vec::from_iter(text.lines().take(12)).join("");
            let headline = top.split_once("failure:").map(|(_, rest)| rest).unwrap_or_default();
            prop_assert!(headline.contains(&worst.to_string()), "{text}");
        }
        if matches!(shape.kind, Kind::Sweep) && shape.targets > 1 {
            prop_assert!(text.contains("Regression gate"), "{text}");
        }
    }
}

#[test]
fn many_noisy_counts_still_show_that_threads_gain_nothing() {
    let (mut run, mut noise) = (Run::made_up("r"), Noise(2));
    for (queue, crowded) in [(Sharing::Private, 150.0), (Sharing::Shared, 280.0)] {
        for threads in 1..=64 {
            let speed = if threads > 16 { crowded } else { 280.0 };
            let jitter = if threads > 16 { 0.25 * noise.normal() } else { 0.0 };
            let config = Config { queue: Some(queue), ..config("a", threads) };
            run.passed(config, 1, speed * jitter.exp().min(1.15));
        }
    }
    let text = summary(&run);
    assert!(text.contains("Threads gain nothing") && !text.contains("too noisy"), "{text}");
    assert_says(&text, "shared queue is ");
    assert_says(&text, "with 1 thread, shared queue.");
}
