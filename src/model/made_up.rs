//! Made-up runs, for testing what reads them.

use super::*;

pub fn config(target: &str, threads: u32) -> Config {
    Config {
        target: target.into(),
        scenario: DEFAULT_SCENARIO.into(),
        threads,
        mem_bytes: Some(5 * units::MIB),
        matrix: Some(64),
        kernel: Some(Matmul::Rows),
        queue: Some(Sharing::Private),
        context: Some(Contexts::Shared),
        transfer: Some(Transfer::Image),
        host_memory: Some(HostMemory::Pageable),
        wait: Some(Wait::Event),
        ..Config::default()
    }
}

fn stage(name: &str, mean_us: f64) -> StageLatency {
    let mut histogram = new_histogram();
    for (factor, count) in [(0.8, 300), (1.0, 600), (1.5, 90), (3.0, 10)] {
        histogram.record_n((mean_us * 1e3 * factor) as u64, count).unwrap();
    }
    StageLatency {
        name: name.into(),
        samples: histogram.len(),
        mean_us,
        p50_us: Some(mean_us),
        p99_us: Some(mean_us * 1.5),
        histogram: PackedHistogram::pack(&histogram),
        ..StageLatency::default()
    }
}

impl Run {
    pub fn made_up(run_id: &str) -> Self {
        let command = vec!["clstress".into()];
        let info =
            RunInfo { run_id: run_id.into(), workload_version: 1, command, ..RunInfo::default() };
        Self { info, ..Self::default() }
    }

    /// Adds a trial without measures, and its target if that is new.
    pub fn ended(&mut self, config: Config, round: u32, status: Status) -> &mut Trial {
        if self.info.target(&config.target).is_none() {
            let device =
                Device { name: "Device".into(), driver_version: "1.0".into(), ..Device::default() };
            let (label, index) = (config.target.clone(), self.info.targets.len());
            let platform = Platform { name: "Platform".into(), ..Platform::default() };
            self.info.targets.push(Target {
                sanitizer: None,
                label,
                index,
                platform,
                device,
                isolated: None,
            });
        }
        let ticket =
            Ticket { id: self.trials.len() as u32 + 1, round, config, ..Ticket::default() };
        self.trials.push_mut(Trial::unmeasured(ticket, status, ""))
    }

    /// Adds a passing trial without stages.
    pub fn passed(&mut self, config: Config, round: u32, cycles_per_s: f64) -> &mut Measures {
        let thread_cycles = vec![1000; config.threads as usize];
        let window_s = Some(1000.0 * f64::from(config.threads) / cycles_per_s);
        let measures = Measures { window_s, thread_cycles, ..Measures::default() };
        self.ended(config, round, Status::Pass).measures.insert(measures)
    }

    /// Adds a passing trial whose write, kernel and read take these times.
    pub fn staged(&mut self, config: Config, round: u32, us: [f64; 3]) -> &mut Measures {
        let cycle_us: f64 = us.iter().sum();
        let speed = f64::from(config.threads) * 1e6 / cycle_us;
        let measures = self.passed(config, round, speed);
        let stages =
            ["write", "kernel", "read"].into_iter().zip(us).chain([(CYCLE_STAGE, cycle_us)]);
        measures.stages = stages.map(|(name, us)| stage(name, us)).collect();
        measures
    }
}

/// Seeded noise, the same on every platform.
pub struct Noise(pub u64);

impl Noise {
    /// From 0 to 1, by SplitMix64.
    pub fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) as f64 / u64::MAX as f64
    }

    /// Close to a standard normal value.
    pub fn normal(&mut self) -> f64 {
        (0..12).map(|_| self.uniform()).sum::<f64>() - 6.0
    }
}

/// Makes a property test try the same cases on every run.
pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
