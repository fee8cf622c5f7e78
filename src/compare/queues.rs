//! Advice on queue modes, from the series of one run that differ only in that.

use super::matching::{PointMatch, SeriesMatch, match_points};
use super::ratio::{Estimator, Measure, Pairing, Ratio, Verdict, judge_together};
use super::wording::{interval, times};
use crate::analysis::stats::ALPHA;
use crate::analysis::{Series, Side};
use crate::model::{Config, DEFAULT_THRESHOLD, Sharing};
use crate::report::document::{Finding, Tone, at_most};
use crate::report::names::{Names, scoped};
use crate::report::text::percent;

pub fn advice(sides: &[Side], names: &Names) -> Vec<Finding> {
    let mut found: Vec<_> = sides.iter().flat_map(|side| ratios(side, names)).collect();
    judge_together(found.iter_mut().map(|(_, ratio)| ratio).collect(), ALPHA, DEFAULT_THRESHOLD);
    let finding = |(scope, ratio): &(String, Ratio)| {
        Finding::new(Tone::Neutral, scoped(scope, &sentence(ratio)))
    };
    at_most(8, found.iter().map(finding), "remarks on queues; summary.csv has the figures")
}

/// Private queues over a shared one, from two threads up, for each series that ran with both.
fn ratios(side: &Side, names: &Names) -> Vec<(String, Ratio)> {
    let shared = side.series.iter().filter(|series| series.key.queue == Some(Sharing::Shared));
    let pairs = shared.filter_map(|shared| {
        Some((
            shared,
            side.series_of(&Config { queue: Some(Sharing::Private), ..shared.key.clone() })?,
        ))
    });
    let pairs: Vec<SeriesMatch> = pairs.collect();
    let threaded = |&pair| match_points(pair).filter(|(point, _)| point.threads() > 1);
    let all: Vec<PointMatch> = pairs.iter().flat_map(threaded).collect();
    let pairing = if pairs.iter().all(took_turns) { Pairing::ByRound } else { Pairing::Separate };
    let info = &side.run.info;
    let estimator =
        Estimator::of_measure(&all, pairing, Measure::main_of_side(side), info.plan.settings.rate);
    let ratio = |pair| {
        let ratio = estimator.ratio(&Vec::from_iter(threaded(pair)))?;
        Some((names.full(side, &Config { queue: None, ..pair.0.key.clone() }), ratio))
    };
    pairs.iter().filter_map(ratio).collect()
}

/// If one mode ran through all its thread counts before the other began, drift lies between them.
fn took_turns(&(a, b): &SeriesMatch) -> bool {
    let span = |series: &Series| {
        let firsts = || series.points.iter().map(|point| point.trials[0].ticket.id);
        (firsts().min(), firsts().max())
    };
    let ((a_from, a_to), (b_from, b_to)) = (span(a), span(b));
    a.points.len() == 1 || a_from.max(b_from) < a_to.min(b_to)
}

fn sentence(ratio: &Ratio) -> String {
    let figure = format!("{}{}", times(ratio.value()), interval(ratio));
    match ratio.verdict {
        Verdict::Faster => {
            format!("Prefer private queues: with several threads they are {figure}.")
        }
        Verdict::Slower => {
            format!("Prefer a shared queue: with several threads, private ones are {figure}.")
        }
        Verdict::Same => {
            format!("Either kind of queue will do: they are within {}.", percent(DEFAULT_THRESHOLD))
        }
        _ => format!("With several threads, private queues measured {figure}; that may be noise."),
    }
}
