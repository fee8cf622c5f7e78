//! How much time the cycles of an open loop count for.
//!
//! The first cycle is due at once, so N cycles on schedule end after little more than N - 1 periods.
//! Dividing by that time would turn a rate of 2 into 3 cycles a second.

use crate::model::Config;

/// When the cycles of `--rate` are due.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    period_s: f64,
    threads: u32,
    /// The most cycles that can be under way at once.
    most_in_flight: f64,
}

/// The cycles that have completed since a window opened.
#[derive(Clone, Copy, Debug)]
pub struct Completed {
    pub cycles: u64,
    pub elapsed_s: f64,
    /// The least latency among them, which is that of a cycle with no backlog before it.
    pub fastest_s: f64,
}

impl Schedule {
    /// `None` without a rate.
    pub fn new(rate: Option<f64>, config: &Config) -> Option<Self> {
        Some(Self {
            period_s: rate?.recip(),
            threads: config.threads,
            most_in_flight: f64::from(config.threads) * f64::from(config.depth.max(1)),
        })
    }

    /// The length of a window that closed with its last cycle: a period for each cycle, plus the
    /// backlog that built up. Cycles over that is the rate, or the driver's speed if that is less.
    pub fn window_s(self, Completed { cycles, elapsed_s, fastest_s }: Completed) -> f64 {
        let scheduled_s = cycles as f64 * self.period_s;
        let last_due_s = scheduled_s - self.period_s;
        let backlog_s = (elapsed_s - last_due_s - fastest_s).max(0.0);
        // A thread's first cycle shows no backlog, but was as slow as its others.
        let per_thread = cycles.div_ceil(self.threads.into()).max(2) as f64;
        let estimate_s = scheduled_s + backlog_s * per_thread / (per_thread - 1.0);
        // On schedule, only the cycles still in flight can run on beyond the last period.
        let least_s = elapsed_s - (self.most_in_flight - 1.0) * self.period_s;
        estimate_s.max(least_s).min(elapsed_s).max(scheduled_s)
    }

    /// Where an interval of an open window ends: with the period of its last cycle, unless the
    /// next cycle is overdue.
    pub fn interval_end_s(self, Completed { cycles, elapsed_s, fastest_s }: Completed) -> f64 {
        let scheduled_s = cycles as f64 * self.period_s;
        let usual_latency_s = (2.0 * fastest_s).min(self.most_in_flight * self.period_s);
        if elapsed_s <= scheduled_s + usual_latency_s { scheduled_s } else { elapsed_s }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::made_up::config;

    /// A driver that takes `latency_s` for a cycle, and completes one every `spacing_s` at most.
    #[derive(Clone, Copy, Debug)]
    struct Simulation {
        rate: f64,
        threads: u32,
        depth: u32,
        latency_s: f64,
        spacing_s: f64,
    }

    impl Simulation {
        fn schedule(self) -> Schedule {
            let config = Config { depth: self.depth, ..config("a", self.threads) };
            Schedule::new(Some(self.rate), &config).unwrap()
        }

        /// When each cycle ends.
        fn ends(self, cycles: usize) -> Vec<f64> {
            let (mut ends, in_flight) = (Vec::<f64>::new(), self.threads * self.depth.max(1));
            for cycle in 0..cycles {
                let free_s = cycle.checked_sub(in_flight as usize).map_or(0.0, |old| ends[old]);
                let end_s = free_s.max(cycle as f64 / self.rate) + self.latency_s;
                ends.push(ends.last().map_or(end_s, |last| end_s.max(last + self.spacing_s)));
            }
            ends
        }

        fn reported(self, cycles_per_thread: u32) -> f64 {
            let ends = self.ends((cycles_per_thread * self.threads) as usize);
            let (cycles, elapsed_s) = (ends.len() as u64, ends[ends.len() - 1]);
            let completed = Completed { cycles, elapsed_s, fastest_s: self.latency_s };
            cycles as f64 / self.schedule().window_s(completed)
        }

        /// The speed in each of ten intervals that has a length.
        fn intervals(self, length_s: f64) -> Vec<f64> {
            let ends = self.ends((11.0 * length_s * self.rate) as usize + 1);
            let cuts = Vec::from_iter((0..=10).map(|cut| {
                let elapsed_s = f64::from(cut) * length_s * 1.001;
                let cycles = ends.partition_point(|&end| end < elapsed_s) as u64;
                let completed = Completed { cycles, elapsed_s, fastest_s: self.latency_s };
                (cycles as f64, self.schedule().interval_end_s(completed))
            }));
            let timed = cuts.array_windows().filter(|[from, to]| to.1 > from.1);
            timed.map(|[from, to]| (to.0 - from.0) / (to.1 - from.1)).collect()
        }
    }

    fn shapes() -> impl Iterator<Item = Simulation> {
        let shapes = [(1, 0), (1, 8), (4, 0), (64, 1), (3, 2)].into_iter();
        shapes.flat_map(|(threads, depth)| {
            [0.1, 2.0, 500.0].map(|rate| Simulation {
                rate,
                threads,
                depth,
                latency_s: 0.0,
                spacing_s: 0.0,
            })
        })
    }

    fn assert_close(found: f64, expected: f64, simulation: Simulation) {
        assert!((found / expected - 1.0).abs() < 1e-6, "{found}, not {expected}: {simulation:?}");
    }

    #[test]
    fn a_driver_that_keeps_the_rate_shows_it_whatever_its_latency() {
        for (shape, busy) in shapes().flat_map(|shape| [(shape, 0.001), (shape, 0.9)]) {
            let latency_s = busy * shape.schedule().most_in_flight / shape.rate;
            let simulation = Simulation { latency_s, ..shape };
            for cycles in [1, 3, 20] {
                assert_close(simulation.reported(cycles), shape.rate, simulation);
            }
            for periods in [0.4, 2.0, 77.7] {
                let speeds = simulation.intervals(periods / shape.rate);
                speeds.iter().for_each(|&speed| assert_close(speed, shape.rate, simulation));
                assert!(periods < 77.0 || speeds.len() == 10);
            }
        }
    }

    #[test]
    fn a_driver_that_falls_behind_shows_its_own_speed() {
        for (shape, share) in shapes().flat_map(|shape| [(shape, 0.9), (shape, 0.01)]) {
            let speed = share * shape.rate;
            let serial = Simulation { latency_s: 1.0 / speed, spacing_s: 1.0 / speed, ..shape };
            assert_close(serial.reported(3), speed, serial);
            let last_interval = serial.intervals(100.0 / speed)[9];
            assert!((last_interval / speed - 1.0).abs() < 0.02, "{last_interval}: {serial:?}");
            if shape.depth <= 1 {
                let parallel = Simulation { latency_s: f64::from(shape.threads) / speed, ..shape };
                assert_close(parallel.reported(3), speed, parallel);
            }
        }
    }
}
