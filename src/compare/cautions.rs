//! What weakens a comparison, and what would strengthen it.

use std::collections::BTreeSet;

use super::comparison::{COLLAPSE, Candidate, Comparison, ConfigPair};
use super::matching::{Mismatch, REVISION};
use super::ratio::{Pairing, Verdict};
use super::wording::label;
use crate::analysis::{LoadChange, Point, Side, stats};
use crate::model::Status;
use crate::model::units::count;
use crate::report::document::{Finding, Tone};
use crate::report::names::{Names, join};
use crate::report::text::{grouped, percent, shorten, some_of};

/// The weightiest first.
pub fn cautions(comparison: &Comparison, names: &Names) -> Vec<Finding> {
    let each = || comparison.candidates.iter();
    let mut texts: Vec<String> = each().flat_map(|of| mismatches(comparison, of)).collect();
    texts.extend(each().filter_map(|of| outside_load(comparison, of)));
    texts.extend(each().flat_map(|of| hidden_rounds(of, names)));
    texts.extend(each().flat_map(|of| unmatched(comparison, of, names)));
    texts.extend(kernels(comparison));
    let separate = || each().filter(|of| of.pairing == Pairing::Separate);
    let copies =
        separate().filter(|of| of.side.run.info.run_id == comparison.reference.run.info.run_id);
    texts.extend(copies.take(1).map(|of| {
        format!("{} comes from a copy of {}'s run.", label(of.side), label(comparison.reference))
    }));
    if separate().any(|of| of.ratios.iter().count() > 0) {
        texts.push(
            "These are separate runs: a difference may come from the machine or the day.".into(),
        );
    }
    let disturbed = comparison.configs().filter(|(_, config)| config.is_disturbed()).count();
    if disturbed > 0 {
        let ratios = count(disturbed as u64, "ratio");
        texts.push(format!("Other programs or a pause disturbed some trials of {ratios}."));
    }
    let cautions = texts.into_iter().map(|text| Finding::new(Tone::Caution, text));
    cautions.chain(more_rounds(comparison).map(|text| Finding::new(Tone::Neutral, text))).collect()
}

fn mismatches(comparison: &Comparison, of: &Candidate) -> Vec<String> {
    let (name, reference) = (label(of.side), label(comparison.reference));
    let found = || of.series.iter().filter_map(|s| Some((s.mismatch.as_ref()?, &s.candidate.key)));
    if let Some((mismatch, _)) = found().find(|(mismatch, _)| mismatch.column != REVISION) {
        let Mismatch { column, reference: ours, candidate: theirs } = mismatch;
        let why = format!("its {column} is {theirs}, and {reference}'s is {ours}");
        return vec![format!("No speed verdict for {name}: {why}.")];
    }
    let revised: BTreeSet<String> = found().map(|(_, key)| shorten(&key.scenario, 40)).collect();
    let why =
        format!("{reference} ran another revision of the scenario, which does different work");
    let text = |which| format!("No speed verdict for {name} on {which}: {why}.");
    Vec::from_iter((!revised.is_empty()).then(|| text(some_of(revised, 2, ", "))))
}

fn outside_load(comparison: &Comparison, of: &Candidate) -> Option<String> {
    let changes = Vec::from_iter(of.configs().filter_map(|config| of.load_change([config])));
    let size = |change: &&LoadChange| (change.after - change.before).abs();
    let largest = changes.iter().max_by(|a, b| size(a).total_cmp(&size(b)))?;
    Some(format!(
        "Outside load differs in {}: other programs took up to {} of the CPU for {}, against {} \
         for {}. That alone can change a speed.",
        count(changes.len() as u64, "config"),
        percent(largest.before.max(largest.after)),
        label(if largest.fell() { comparison.reference } else { of.side }),
        percent(largest.before.min(largest.after)),
        label(if largest.fell() { of.side } else { comparison.reference }),
    ))
}

/// The trials that no ratio shows.
fn hidden_rounds<'a>(of: &Candidate<'a>, names: &Names) -> Vec<String> {
    let mut texts = Vec::new();
    if let Some(first) = of.configs().find(|config| config.collapsed > 0) {
        texts.push(format!(
            "{} collapsed to under 1/{COLLAPSE} of its usual speed in {}, first at {}.",
            label(of.side),
            count(of.configs().map(|config| config.collapsed as u64).sum(), "round"),
            names.config(first.candidate.config)
        ));
    }
    if let Some(first) = of.configs().find(|config| config.aborted() > 0) {
        // A job's groups share their trials.
        let aborted = |of_side: fn(&ConfigPair<'a>) -> &'a Point<'a>| {
            let trials = of.configs().flat_map(|config| &of_side(config).trials);
            let aborted = trials.filter(|trial| trial.outcome.status == Status::Aborted);
            BTreeSet::from_iter(aborted.map(|trial| trial.ticket.id)).len() as u64
        };
        texts.push(format!(
            "The comparison of {} lacks {}, first at {}.",
            label(of.side),
            count(aborted(|it| it.reference) + aborted(|it| it.candidate), "aborted trial"),
            names.config(first.candidate.config)
        ));
    }
    texts
}

fn unmatched(comparison: &Comparison, of: &Candidate, names: &Names) -> Vec<String> {
    // Among the unmatched configs themselves, so that the axis that parts them is named.
    let lone = of.only_in_reference.iter().chain(&of.only_in_candidate);
    let lone_names = Names::among(lone.map(|point| point.config));
    let names = if of.configs().next().is_none() { &lone_names } else { names };
    let only = |points: &[&Point], has: &Side, lacks: &Side| {
        // The counts that bisecting a failure tried are no news.
        let bisected = |point: &Point| has.bisected(point) && lacks_only_count(of, point);
        let news: Vec<_> = points.iter().filter(|point| !bisected(point)).collect();
        let configs = some_of(news.iter().map(|point| names.config(point.config)), 2, "; ");
        let (has, lacks) = (label(has), label(lacks));
        (!news.is_empty()).then(|| {
            format!("Not compared, since they ran on {has} but not on {lacks}: {configs}.")
        })
    };
    let ours = only(&of.only_in_reference, comparison.reference, of.side);
    ours.into_iter().chain(only(&of.only_in_candidate, of.side, comparison.reference)).collect()
}

fn lacks_only_count(of: &Candidate, point: &Point) -> bool {
    let key = point.config.series();
    of.series.iter().any(|pair| pair.reference.key == key || pair.candidate.key == key)
}

fn kernels(comparison: &Comparison) -> Option<String> {
    let mut ran = BTreeSet::new();
    for (of, pair) in comparison.series() {
        let kernels = (pair.reference.key.kernel, pair.candidate.key.kernel);
        if let (Some(ours), Some(theirs)) = kernels
            && ours != theirs
        {
            ran.insert((0, label(comparison.reference), ours.to_string()));
            ran.insert((of.side.position, label(of.side), theirs.to_string()));
        }
    }
    let sides = grouped(ran.into_iter().map(|(_, side, kernel)| (side, kernel)));
    let each = sides.iter().map(|(side, kernels)| format!("{side} ran {}", kernels.join(" and ")));
    let advice = "--kernel makes them the same";
    (!sides.is_empty()).then(|| format!("Different kernels: {}; {advice}.", some_of(each, 3, ", ")))
}

/// How small a slowdown more rounds would show, if a speed is in doubt.
fn more_rounds(comparison: &Comparison) -> Option<String> {
    const ASSUMED_NOISE: f64 = 0.10;
    let open = comparison.configs().filter_map(|(of, config)| {
        let ratio = config.ratios.get(comparison.measure)?;
        (ratio.verdict == Verdict::Inconclusive).then_some((ratio.estimate, of.pairing))
    });
    let open: Vec<_> = open.collect();
    let rounds = open.iter().map(|(estimate, _)| estimate.count).max()?;
    let paired = open.iter().filter(|(_, pairing)| *pairing == Pairing::ByRound);
    let measured = stats::median(paired.filter_map(|(estimate, _)| estimate.noise()));
    if measured.is_none() && rounds > 1 {
        let host = &comparison.reference.run.info.machine.host;
        let one_host =
            comparison.candidates.iter().all(|of| of.side.run.info.machine.host == *host);
        let advice = match one_host {
            true => "give the drivers to one run with --driver",
            false => "raise --repeat and --duration, on idle machines",
        };
        return Some(format!("For firmer verdicts, {advice}."));
    }
    let noise = measured.unwrap_or(ASSUMED_NOISE);
    // After one round there is no interval, and so no level that is corrected yet.
    let level = if rounds > 1 { comparison.level } else { comparison.level / open.len() as f64 };
    let more = [5, 10, 20, 40, 80, 160].into_iter().filter(|&more| more > rounds).take(2);
    let steps = join(more.enumerate().map(|(index, more)| {
        let slowdown = percent(stats::detectable_slowdown(noise, more, level));
        match index {
            0 => format!("--repeat {more} would detect a slowdown of {slowdown} in a config"),
            _ => format!("{more} rounds {slowdown}"),
        }
    }));
    let premise = if measured.is_some() { "As" } else { "If" };
    (!steps.is_empty()).then(|| format!("{premise} rounds vary by {}, {steps}.", percent(noise)))
}
