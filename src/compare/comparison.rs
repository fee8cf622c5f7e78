//! Every side against the first: per config, per series, per stage and over all.

use std::collections::{HashMap, HashSet};

use super::failures;
use super::matching::{self, Mismatch, PointMatch, SeriesMatch, match_points, match_series};
use super::ratio::{Estimator, Measure, Pairing, Ratio, Ratios, Verdict, judge_together};
use crate::analysis::stats::{self, ALPHA};
use crate::analysis::{LoadChange, Point, Series, Side};
use crate::model::{CYCLE_STAGE, Config, Judging, Status};

/// How the chance of a false claim is shared. The few overall means of the main measure have a part
/// of their own, so that a thousand configs do not drown them. The other measures and the stages
/// have what the main measure leaves.
const OVERALL_ALPHA: f64 = 0.1 * ALPHA;
const MAIN_ALPHA: f64 = 0.9 * ALPHA;

/// A round this many times slower than its config's median is no mere stall.
pub const COLLAPSE: f64 = 5.0;

pub struct Comparison<'a> {
    pub reference: &'a Side<'a>,
    pub candidates: Vec<Candidate<'a>>,
    pub judging: Judging,
    /// The one that ranks the sides.
    pub measure: Measure,
    /// The chance that one of its intervals misses, after correction for their number.
    pub level: f64,
}

pub struct Candidate<'a> {
    pub side: &'a Side<'a>,
    pub pairing: Pairing,
    pub series: Vec<SeriesPair<'a>>,
    /// Over all configs.
    pub ratios: Ratios,
    pub only_in_reference: Vec<&'a Point<'a>>,
    pub only_in_candidate: Vec<&'a Point<'a>>,
}

pub struct SeriesPair<'a> {
    pub reference: &'a Series<'a>,
    pub candidate: &'a Series<'a>,
    /// What makes the speeds incomparable, if anything does.
    pub mismatch: Option<Mismatch>,
    pub configs: Vec<ConfigPair<'a>>,
    /// Over all thread counts.
    pub ratios: Ratios,
    pub stages: Vec<StagePair<'a>>,
}

pub struct ConfigPair<'a> {
    pub reference: &'a Point<'a>,
    pub candidate: &'a Point<'a>,
    pub ratios: Ratios,
    /// See [`failures::verdict`].
    pub by_failures: Option<Verdict>,
    /// The candidate's rounds that collapsed, if more did than of the reference's.
    pub collapsed: usize,
}

pub struct StagePair<'a> {
    pub name: &'a str,
    /// The reference's mean time over the candidate's, so that above 1 is faster.
    pub ratio: Ratio,
    /// The time that the candidate adds here, in cycles of the reference.
    pub added: f64,
}

/// `None` with fewer than two sides.
pub fn compare<'a>(sides: &'a [Side<'a>], judging: Judging) -> Option<Comparison<'a>> {
    let (reference, others) = sides.split_first().filter(|(_, others)| !others.is_empty())?;
    let measure = Measure::main_of_side(reference);
    let mut candidates: Vec<_> = others.iter().map(|s| candidate(reference, s, measure)).collect();
    let [mut overall, mut main, mut rest] = [(); 3].map(|()| Vec::new());
    for candidate in &mut candidates {
        let mut all = vec![(true, &mut candidate.ratios)];
        for series in &mut candidate.series {
            all.push((false, &mut series.ratios));
            all.extend(series.configs.iter_mut().map(|config| (false, &mut config.ratios)));
            rest.extend(series.stages.iter_mut().map(|stage| &mut stage.ratio));
        }
        for (is_overall, ratios) in all {
            for (ratio, of) in ratios.0.iter_mut().zip(Measure::ALL) {
                match (of == measure, is_overall) {
                    (true, true) => overall.extend(ratio),
                    (true, false) => main.extend(ratio),
                    (false, _) => rest.extend(ratio),
                }
            }
        }
    }
    let spent = if overall.is_empty() { 0.0 } else { OVERALL_ALPHA };
    judge_together(overall, OVERALL_ALPHA, judging.threshold);
    let level = judge_together(main, MAIN_ALPHA - spent, judging.threshold);
    judge_together(rest, ALPHA - MAIN_ALPHA, judging.threshold);
    candidates.iter_mut().for_each(Candidate::fill_means_of_one);
    Some(Comparison { reference, candidates, judging, measure, level })
}

/// Its ratios are not judged yet.
fn candidate<'a>(reference: &'a Side, side: &'a Side, measure: Measure) -> Candidate<'a> {
    let pairing =
        if side.interleaved_with(reference) { Pairing::ByRound } else { Pairing::Separate };
    let matches = match_series(reference, side);
    let mismatch =
        |pair: SeriesMatch| matching::mismatch(&reference.run.info, &side.run.info, pair);
    let points = || matches.iter().flat_map(|&pair| match_points(pair));
    let failing = points().filter(|(a, b)| a.failed() + b.failed() > 0).count();
    let timed = |pair: SeriesMatch<'a>| -> Vec<PointMatch<'a>> {
        let has_speed = |point: &Point| point.passing().next().is_some();
        match mismatch(pair) {
            Some(_) => Vec::new(),
            None => match_points(pair).filter(|(a, b)| has_speed(a) && has_speed(b)).collect(),
        }
    };
    let all: Vec<PointMatch> = matches.iter().copied().flat_map(timed).collect();
    let rate = reference.run.info.plan.settings.rate;
    let estimators = Measure::ALL.map(|of| {
        let is_used = of == measure || Measure::PLAIN.contains(&of);
        is_used.then(|| Estimator::of_measure(&all, pairing, of, rate))
    });
    let ratios =
        |some: &[PointMatch]| Ratios(estimators.each_ref().map(|each| each.as_ref()?.ratio(some)));
    // The mean of one is no claim of its own, and must not count as one.
    let mean =
        |some: &[PointMatch], of: usize| if of > 1 { ratios(some) } else { Ratios::default() };
    let mut by_stage = HashMap::new();
    let mut series_pair = |pair: SeriesMatch<'a>| {
        let (timed, mismatch) = (timed(pair), mismatch(pair));
        let config = |points: PointMatch<'a>| {
            let [before, after] = [points.0, points.1].map(|point| collapses(point, measure));
            let ratios = if mismatch.is_none() { ratios(&[points]) } else { Ratios::default() };
            ConfigPair {
                by_failures: failures::verdict(points, pair, failing),
                collapsed: if after > before { after } else { 0 },
                ..ConfigPair::new(points, ratios)
            }
        };
        let stage = |name: &'a str| {
            let new = || Estimator::of_stage(&all, pairing, name);
            let ratio = by_stage.entry(name).or_insert_with(new).ratio(&timed)?;
            Some(StagePair { name, ratio, added: added_time(&timed, name)? })
        };
        SeriesPair {
            reference: pair.0,
            candidate: pair.1,
            configs: match_points(pair).map(config).collect(),
            ratios: mean(&timed, timed.len()),
            stages: pair.0.steps().into_iter().filter_map(stage).collect(),
            mismatch,
        }
    };
    let series: Vec<SeriesPair> = matches.iter().map(|&pair| series_pair(pair)).collect();
    let (ours, theirs): (HashSet<&Config>, HashSet<&Config>) =
        points().map(|(a, b)| (a.config, b.config)).unzip();
    Candidate {
        side,
        pairing,
        ratios: mean(&all, series.iter().filter(|pair| pair.timed().count() > 0).count()),
        series,
        only_in_reference: reference.points().filter(|p| !ours.contains(p.config)).collect(),
        only_in_candidate: side.points().filter(|p| !theirs.contains(p.config)).collect(),
    }
}

fn added_time(configs: &[PointMatch], stage: &str) -> Option<f64> {
    let mean = |point: &Point, name| point.stage_median(name, |stage| Some(stage.mean_us));
    let added =
        |(a, b): &PointMatch| Some((mean(b, stage)? - mean(a, stage)?) / mean(a, CYCLE_STAGE)?);
    stats::median(configs.iter().filter_map(added))
}

/// The rounds that a trimmed mean would hide.
fn collapses(point: &Point, measure: Measure) -> usize {
    let usual = point.median(|measures| measure.speed(point.config, measures)).unwrap_or(0.0);
    point
        .passing()
        .filter_map(|m| measure.speed(point.config, m))
        .filter(|speed| speed * COLLAPSE < usual)
        .count()
}

impl<'a> Comparison<'a> {
    pub fn configs(&self) -> impl Iterator<Item = (&Candidate<'a>, &ConfigPair<'a>)> {
        self.candidates.iter().flat_map(|of| of.configs().map(move |config| (of, config)))
    }

    pub fn series(&self) -> impl Iterator<Item = (&Candidate<'a>, &SeriesPair<'a>)> {
        self.candidates.iter().flat_map(|of| of.series.iter().map(move |series| (of, series)))
    }

    /// The sides that have a speed, the fastest first. The reference has no ratio.
    pub fn ranking(&self) -> Vec<(&'a Side<'a>, Option<Ratios>)> {
        let timed = self.candidates.iter().filter(|of| of.ratios.get(self.measure).is_some());
        let mut ranking = vec![(self.reference, None)];
        ranking.extend(timed.map(|of| (of.side, Some(of.ratios))));
        let speed = |ratios: Option<Ratios>| Some(ratios?.get(self.measure)?.value());
        ranking.sort_by(|a, b| speed(b.1).unwrap_or(1.0).total_cmp(&speed(a.1).unwrap_or(1.0)));
        ranking
    }
}

impl<'a> Candidate<'a> {
    pub fn configs(&self) -> impl Iterator<Item = &ConfigPair<'a>> {
        self.series.iter().flat_map(|series| &series.configs)
    }

    /// How the outside load differs between the sides, over these configs. Interleaved sides meet
    /// the same other programs, and differ only in how much of the CPU they leave them.
    pub fn load_change<'c>(
        &self,
        configs: impl IntoIterator<Item = &'c ConfigPair<'c>>,
    ) -> Option<LoadChange> {
        let timed = configs.into_iter().filter(|pair| pair.ratios.iter().count() > 0);
        LoadChange::over(timed.map(|pair| (pair.reference, pair.candidate)))
            .filter(|_| self.pairing == Pairing::Separate)
    }

    fn fill_means_of_one(&mut self) {
        let fill = |mean: &mut Ratios, parts: Vec<Ratios>| {
            if let [only] = parts[..] {
                *mean = only;
            }
        };
        for series in &mut self.series {
            let parts = series.timed().map(|config| config.ratios).collect();
            fill(&mut series.ratios, parts);
        }
        let timed = self.series.iter().filter(|series| series.timed().count() > 0);
        fill(&mut self.ratios, timed.map(|series| series.ratios).collect());
    }
}

impl<'a> SeriesPair<'a> {
    pub fn timed(&self) -> impl Iterator<Item = &ConfigPair<'a>> {
        self.configs.iter().filter(|config| config.ratios.iter().count() > 0)
    }

    /// The stage that clearly differs the way `measure` does, and holds most of the difference.
    pub fn cause(&self, measure: Measure) -> Option<&StagePair<'a>> {
        let verdict = self.ratios.get(measure).filter(Ratio::differs)?.verdict;
        let total: f64 = self.stages.iter().map(|stage| stage.added.abs()).sum();
        let holds_most = |stage: &StagePair| stage.added.abs() > total / 2.0;
        self.stages.iter().find(|stage| stage.ratio.verdict == verdict && holds_most(stage))
    }
}

impl<'a> ConfigPair<'a> {
    pub fn new((reference, candidate): PointMatch<'a>, ratios: Ratios) -> Self {
        Self { reference, candidate, ratios, by_failures: None, collapsed: 0 }
    }

    pub fn verdict(&self, measure: Measure) -> Verdict {
        let untimed = |point: &Point| point.cycles_per_s().is_none();
        match (self.by_failures, self.ratios.get(measure)) {
            (Some(verdict), _) => verdict,
            (None, Some(ratio)) => ratio.verdict,
            (None, None) if untimed(self.reference) && untimed(self.candidate) => Verdict::Same,
            (None, None) => Verdict::Inconclusive,
        }
    }

    /// The trials of both sides that ended for a cause outside the driver.
    pub fn aborted(&self) -> usize {
        let trials = self.reference.trials.iter().chain(&self.candidate.trials);
        trials.filter(|trial| trial.outcome.status == Status::Aborted).count()
    }

    /// Whether a disturbed trial is part of the ratio.
    pub fn is_disturbed(&self) -> bool {
        self.ratios.iter().count() > 0
            && self.reference.disturbed() + self.candidate.disturbed() > 0
    }
}
