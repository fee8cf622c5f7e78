//! Trials grouped by config, and configs by series.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::stats::{self, Estimate};
use crate::model::{CYCLE_STAGE, Config, Measures, StageLatency, Status, Trial};

/// All trials of one config.
#[derive(Clone, Debug)]
pub struct Point<'a> {
    pub config: &'a Config,
    /// Never empty.
    pub trials: Vec<&'a Trial>,
}

/// The measures of a trial that passed. No speed is taken from any other.
pub fn passing_measures(trial: &Trial) -> Option<&Measures> {
    if trial.outcome.status == Status::Pass { trial.measures.as_ref() } else { None }
}

impl<'a> Point<'a> {
    pub fn threads(&self) -> u32 {
        self.config.threads
    }

    /// The trial that speaks for the config: the first of the most severe among those that say
    /// something about the driver, else the first.
    pub fn telling(&self) -> &'a Trial {
        let evidence = self.trials.iter().filter(|trial| trial.outcome.status.is_evidence());
        let worst = evidence.min_by_key(|trial| Reverse(trial.outcome.status.severity()));
        worst.unwrap_or(&self.trials[0])
    }

    pub fn status(&self) -> Status {
        self.telling().outcome.status
    }

    pub fn failed(&self) -> usize {
        self.trials.iter().filter(|trial| trial.outcome.status.is_failure()).count()
    }

    /// The trials that say something about the driver.
    pub fn attempts(&self) -> usize {
        self.trials.iter().filter(|trial| trial.outcome.status.is_evidence()).count()
    }

    pub fn passing(&self) -> impl Iterator<Item = &'a Measures> + '_ {
        self.trials.iter().copied().filter_map(passing_measures)
    }

    pub fn disturbed(&self) -> usize {
        self.passing().filter(|measures| measures.disturbed).count()
    }

    /// Other programs' share of the CPU.
    pub fn outside_load(&self) -> Option<f64> {
        self.median(|measures| measures.outside_cpu_share)
    }

    /// The median over the passing rounds.
    pub fn median(&self, measure: impl Fn(&Measures) -> Option<f64>) -> Option<f64> {
        stats::median(self.passing().filter_map(measure))
    }

    pub fn stage_median(
        &self,
        stage: &str,
        measure: impl Fn(&StageLatency) -> Option<f64>,
    ) -> Option<f64> {
        self.median(|measures| measure(measures.stage(stage)?))
    }

    pub fn cycles_per_s(&self) -> Option<f64> {
        self.median(Measures::cycles_per_s)
    }

    pub fn p50_us(&self) -> Option<f64> {
        self.stage_median(CYCLE_STAGE, |stage| stage.p50_us)
    }

    pub fn p99_us(&self) -> Option<f64> {
        self.stage_median(CYCLE_STAGE, |stage| stage.p99_us)
    }

    /// The logarithm of a measure in each passing round.
    pub fn logs_by_round(&self, measure: impl Fn(&Measures) -> Option<f64>) -> BTreeMap<u32, f64> {
        let log = |trial: &&Trial| {
            let log = measure(passing_measures(trial)?)?.ln();
            log.is_finite().then_some((trial.ticket.round, log))
        };
        self.trials.iter().filter_map(log).collect()
    }

    /// The 95% interval of the throughput, from two passing rounds on.
    pub fn cycles_per_s_interval(&self) -> Option<(f64, f64)> {
        let logs = self.logs_by_round(Measures::cycles_per_s);
        let (low, high) = Estimate::of(logs.into_values())?.interval(stats::ALPHA)?;
        let median = self.cycles_per_s()?;
        Some((low.min(median), high.max(median)))
    }
}

/// The configs that differ only in thread count.
#[derive(Clone, Debug)]
pub struct Series<'a> {
    /// See [`Config::series`].
    pub key: Config,
    /// By ascending thread count. Never empty.
    pub points: Vec<Point<'a>>,
}

impl<'a> Series<'a> {
    pub fn at(&self, threads: u32) -> Option<&Point<'a>> {
        let index = self.points.binary_search_by_key(&threads, Point::threads).ok()?;
        Some(&self.points[index])
    }

    /// Each point that never failed, with its throughput.
    pub fn speeds(&self) -> impl Iterator<Item = (&Point<'a>, f64)> {
        let passed = self.points.iter().filter(|point| point.status() == Status::Pass);
        passed.filter_map(|point| Some((point, point.cycles_per_s()?)))
    }

    pub fn peak(&self) -> Option<(&Point<'a>, f64)> {
        self.speeds().max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The names of all stages and profile parts, in order.
    pub fn stage_names(&self) -> Vec<&'a str> {
        let measures = self.points.iter().flat_map(Point::passing);
        let fullest = measures.max_by_key(|measures| measures.stages.len());
        fullest.iter().flat_map(|measures| &measures.stages).map(|s| s.name.as_str()).collect()
    }

    /// The stages that add up to a cycle.
    pub fn steps(&self) -> Vec<&'a str> {
        let mut names = self.stage_names();
        names.retain(|&name| name != CYCLE_STAGE && !name.contains('/'));
        names
    }
}

/// A measure of speed.
type Speed = fn(&Measures) -> Option<f64>;

/// The unit and the measure of these configs' work if they agree on one, or else of their cycles.
pub fn common_speed<'a>(points: impl IntoIterator<Item = &'a Point<'a>>) -> (&'static str, Speed) {
    let mut units =
        points.into_iter().filter_map(|point| Some(point.passing().next()?.work_unit()));
    match units.next() {
        Some(unit) if units.all(|other| other == unit) => (unit, Measures::work_per_s),
        _ => ("cycles/s", Measures::cycles_per_s),
    }
}

/// Groups trials that come in any order.
pub fn series<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> Vec<Series<'a>> {
    let mut configs: BTreeMap<&Config, Vec<&Trial>> = BTreeMap::new();
    for trial in trials {
        configs.entry(&trial.ticket.config).or_default().push(trial);
    }
    let mut series: BTreeMap<Config, Vec<Point>> = BTreeMap::new();
    for (config, trials) in configs {
        series.entry(config.series()).or_default().push(Point { config, trials });
    }
    series.into_iter().map(|(key, points)| Series { key, points }).collect()
}
