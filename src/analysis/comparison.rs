//! Every side against the first: per config, per series and per stage.

use std::collections::HashSet;

use super::matching::{SeriesMatch, match_points, match_series};
use super::stats::{self, ALPHA};
use super::{Pairing, Point, Ratio, Series, Side, Verdict, speed_ratio};
use crate::model::{CYCLE_STAGE, Config, Judging, Measures, RunInfo};

pub struct Comparison<'a> {
    pub reference: &'a Side<'a>,
    pub candidates: Vec<Candidate<'a>>,
    pub judging: Judging,
    /// The chance that one config's interval misses, after correction for their number.
    pub alpha: f64,
}

pub struct Candidate<'a> {
    pub side: &'a Side<'a>,
    pub pairing: Pairing,
    /// What makes the speeds incomparable, if anything does.
    pub obstacle: Option<Obstacle>,
    pub series: Vec<SeriesPair<'a>>,
    pub only_in_reference: Vec<&'a Point<'a>>,
    pub only_in_candidate: Vec<&'a Point<'a>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub column: &'static str,
    pub reference: String,
    pub candidate: String,
}

pub struct SeriesPair<'a> {
    pub reference: &'a Series<'a>,
    pub candidate: &'a Series<'a>,
    pub configs: Vec<ConfigPair<'a>>,
    /// Over all thread counts.
    pub ratio: Option<Ratio>,
    pub stages: Vec<StagePair<'a>>,
}

pub struct ConfigPair<'a> {
    pub reference: &'a Point<'a>,
    pub candidate: &'a Point<'a>,
    pub ratio: Option<Ratio>,
    pub verdict: Verdict,
}

pub struct StagePair<'a> {
    pub name: &'a str,
    /// The reference's mean time over the candidate's, so that above 1 is faster.
    pub ratio: Ratio,
    /// The time that the candidate adds here, in cycles of the reference.
    pub added: f64,
}

/// Bonferroni's correction for each kind of claim.
#[derive(Clone, Copy)]
struct Standard {
    config_alpha: f64,
    series_alpha: f64,
    stage_alpha: f64,
    threshold: f64,
}

/// `None` with fewer than two sides.
pub fn compare<'a>(sides: &'a [Side<'a>], judging: Judging) -> Option<Comparison<'a>> {
    let (reference, others) = sides.split_first().filter(|(_, others)| !others.is_empty())?;
    let matches: Vec<_> = others.iter().map(|side| match_series(reference, side)).collect();
    let alpha = |claims: fn(SeriesMatch) -> usize| {
        ALPHA / matches.iter().flatten().copied().map(claims).sum::<usize>().max(1) as f64
    };
    let standard = Standard {
        config_alpha: alpha(|pair| {
            let timed = |point: &Point| point.passing().next().is_some();
            match_points(pair).filter(|(a, b)| timed(a) && timed(b)).count()
        }),
        series_alpha: alpha(|_| 1),
        stage_alpha: alpha(|(series, _)| series.steps().len()),
        threshold: judging.threshold,
    };
    let candidates = others.iter().zip(&matches);
    let candidates = candidates.map(|(side, pairs)| candidate(reference, side, pairs, standard));
    let candidates = candidates.collect();
    Some(Comparison { reference, candidates, judging, alpha: standard.config_alpha })
}

fn candidate<'a>(
    reference: &'a Side,
    side: &'a Side,
    matches: &[SeriesMatch<'a>],
    standard: Standard,
) -> Candidate<'a> {
    let obstacle = obstacle(&reference.run.info, &side.run.info);
    let pairing =
        if side.interleaved_with(reference) { Pairing::ByRound } else { Pairing::Separate };
    let comparable = obstacle.is_none().then_some(pairing);
    let series = matches.iter().map(|&pair| series_pair(pair, comparable, standard)).collect();
    let pairs = matches.iter().flat_map(|&pair| match_points(pair));
    let (ours, theirs): (HashSet<&Config>, HashSet<&Config>) =
        pairs.map(|(a, b)| (a.config, b.config)).unzip();
    Candidate {
        side,
        pairing,
        obstacle,
        series,
        only_in_reference: reference.points().filter(|p| !ours.contains(p.config)).collect(),
        only_in_candidate: side.points().filter(|p| !theirs.contains(p.config)).collect(),
    }
}

fn obstacle(reference: &RunInfo, candidate: &RunInfo) -> Option<Obstacle> {
    let terms = |info: &RunInfo| {
        let settings = &info.plan.settings;
        [
            ("workload_version", info.workload_version.to_string()),
            ("verify", settings.verify.to_string()),
            ("profile", settings.profile.to_string()),
            ("rate", settings.rate.map_or("none".to_string(), |rate| format!("{rate:.3}"))),
        ]
    };
    let mut both = terms(reference).into_iter().zip(terms(candidate));
    let ((column, reference), (_, candidate)) = both.find(|(a, b)| a != b)?;
    Some(Obstacle { column, reference, candidate })
}

/// Without a `pairing`, speeds are not compared.
fn series_pair(pair: SeriesMatch, pairing: Option<Pairing>, standard: Standard) -> SeriesPair {
    let Standard { config_alpha, series_alpha, stage_alpha, threshold } = standard;
    let points: Vec<_> = match_points(pair).collect();
    let throughput = |points: &[(&Point, &Point)], alpha| {
        Some(Ratio::judge(speed_ratio(points, pairing?, Measures::cycles_per_s)?, alpha, threshold))
    };
    let config = |&(reference, candidate)| {
        let ratio = throughput(&[(reference, candidate)], config_alpha);
        ConfigPair { reference, candidate, ratio, verdict: verdict(reference, candidate, ratio) }
    };
    let stage = |name| {
        let speed = |measures: &Measures| Some(1.0 / measures.stage(name)?.mean_us);
        let ratio = Ratio::judge(speed_ratio(&points, pairing?, speed)?, stage_alpha, threshold);
        let mean = |point: &Point, name| point.stage_median(name, |stage| Some(stage.mean_us));
        let added = points
            .iter()
            .filter_map(|(a, b)| Some((mean(b, name)? - mean(a, name)?) / mean(a, CYCLE_STAGE)?));
        Some(StagePair { name, ratio, added: stats::median(added)? })
    };
    SeriesPair {
        reference: pair.0,
        candidate: pair.1,
        configs: points.iter().map(config).collect(),
        ratio: throughput(&points, series_alpha),
        stages: pair.0.steps().into_iter().filter_map(stage).collect(),
    }
}

fn verdict(reference: &Point, candidate: &Point, ratio: Option<Ratio>) -> Verdict {
    let both = |holds: fn(&Point) -> bool| holds(reference) && holds(candidate);
    if !both(|point| point.attempts() > 0) {
        return Verdict::Inconclusive;
    }
    match (reference.failed(), candidate.failed(), ratio) {
        (0, 0, Some(ratio)) => ratio.verdict,
        (0, 0, None) if both(|point| point.cycles_per_s().is_none()) => Verdict::Same,
        (0, 1.., _) => Verdict::Broke,
        (1.., 0, _) => Verdict::Fixed,
        _ if both(|point| point.failed() == point.attempts()) => Verdict::Same,
        _ => Verdict::Inconclusive,
    }
}

impl<'a> Candidate<'a> {
    pub fn configs(&self) -> impl Iterator<Item = &ConfigPair<'a>> {
        self.series.iter().flat_map(|series| &series.configs)
    }
}

impl ConfigPair<'_> {
    /// Whether a disturbed trial is part of the ratio.
    pub fn is_disturbed(&self) -> bool {
        self.ratio.is_some() && self.reference.disturbed() + self.candidate.disturbed() > 0
    }
}

impl<'a> SeriesPair<'a> {
    /// The stage that clearly differs the way the series does, and holds most of the difference.
    pub fn cause(&self) -> Option<&StagePair<'a>> {
        let verdict = self.ratio.filter(Ratio::differs)?.verdict;
        let total: f64 = self.stages.iter().map(|stage| stage.added.abs()).sum();
        let holds_most = |stage: &StagePair| stage.added.abs() > total / 2.0;
        self.stages.iter().find(|stage| stage.ratio.verdict == verdict && holds_most(stage))
    }
}

/// How small a slowdown more rounds would show.
#[derive(Clone, Debug, PartialEq)]
pub struct Power {
    /// The standard deviation of one round's ratio.
    pub noise: f64,
    /// With one round there is nothing to measure the noise by.
    pub noise_is_assumed: bool,
    /// Rounds, and the slowdown of one config that they would detect.
    pub detectable: Vec<(usize, f64)>,
}

impl Comparison<'_> {
    /// `None` when no speed is in doubt that interleaved rounds would settle.
    pub fn power(&self) -> Option<Power> {
        const ASSUMED_NOISE: f64 = 0.10;
        let ratios = self.candidates.iter().flat_map(|candidate| {
            candidate.configs().filter_map(|config| Some((config.ratio?, candidate.pairing)))
        });
        let open: Vec<_> = ratios.filter(|(r, _)| r.verdict == Verdict::Inconclusive).collect();
        let rounds = open.iter().map(|(ratio, _)| ratio.estimate.count).max()?;
        let paired = open.iter().filter(|(_, pairing)| *pairing == Pairing::ByRound);
        let measured = stats::median(paired.filter_map(|(ratio, _)| ratio.estimate.noise()));
        let noise = measured.unwrap_or(ASSUMED_NOISE);
        let more = [5, 10, 20, 40, 80, 160].into_iter();
        let more = more.filter(|&more| more > rounds || measured.is_none()).take(3);
        let detectable: Vec<_> =
            more.map(|more| (more, stats::detectable_slowdown(noise, more, self.alpha))).collect();
        let noise_is_assumed = measured.is_none();
        (!detectable.is_empty()).then_some(Power { noise, noise_is_assumed, detectable })
    }
}
