//! The sentences that answer a comparison: who is ahead, where that reverses, and what fails.

use super::comparison::{Candidate, Comparison, ConfigPair, SeriesPair};
use super::gate::GateResult;
use super::ratio::{Measure, Ratio, Ratios, Verdict};
use super::wording::{
    self, SPEED_OF_GROUPS, at, factor, heading, interval, label, outcome, times, tone,
};
use crate::analysis::{Series, Side};
use crate::model::units::{self, count};
use crate::model::{Config, Status};
use crate::report::document::{Finding, Tone};
use crate::report::names::Names;
use crate::report::text::{grouped, percent, some_of};

pub fn gate(comparison: &Comparison) -> Option<Finding> {
    let gate = comparison.gate()?;
    let threshold = percent(comparison.judging.threshold);
    let why = match gate {
        GateResult::Passed => format!("nothing broke, and nothing is {threshold} slower"),
        GateResult::Failed => format!("something broke, or is over {threshold} slower"),
        GateResult::Inconclusive => {
            format!("the evidence cannot rule out a failure or a slowdown of {threshold}")
        }
    };
    Some(wording::gate(gate, &why))
}

/// Who is ahead over all configs, and by how much.
pub fn headline(comparison: &Comparison) -> Finding {
    let measure = comparison.measure;
    let ranking = comparison.ranking();
    let ranking: Vec<Ranked> =
        ranking.iter().map(|(side, ratios)| (*side, ratios.and_then(|r| r.get(measure)))).collect();
    let (tone, text) = match ranking[..] {
        [] | [_] => {
            let passed = |pair: &ConfigPair| {
                [pair.reference, pair.candidate].iter().all(|p| p.status() == Status::Pass)
            };
            let why = match comparison.configs().map(|(_, pair)| passed(pair)).max() {
                None => "the targets have no config in common",
                Some(false) => "no config passed on both sides",
                Some(true) => "they were measured with different settings",
            };
            return Finding::new(Tone::Caution, format!("No speeds are compared: {why}."));
        }
        [(side, Some(ratio)), _] | [_, (side, Some(ratio))] if ranking.len() == 2 => {
            (tone(ratio.verdict), of_two(comparison, side, ratio))
        }
        _ => (Tone::Neutral, of_several(comparison, &ranking)),
    };
    match measure {
        Measure::Throughput => Finding::new(tone, text),
        Measure::Speed => {
            Finding { details: vec![SPEED_OF_GROUPS.into()], ..Finding::new(tone, text) }
        }
        _ => Finding::new(tone, format!("{} at a fixed rate: {text}", heading(measure))),
    }
}

/// A side and its ratio, which the reference lacks.
pub type Ranked<'a> = (&'a Side<'a>, Option<Ratio>);

fn of_two(comparison: &Comparison, side: &Side, ratio: Ratio) -> String {
    let (name, reference) = (label(side), label(comparison.reference));
    let (figure, interval) = (times(ratio.value()), interval(&ratio));
    match ratio.verdict {
        Verdict::Same => {
            let threshold = percent(comparison.judging.threshold);
            format!("{name} is the same as {reference} overall, within {threshold}{interval}.")
        }
        _ if ratio.differs() => format!("{name} is {figure} than {reference} overall{interval}."),
        _ => format!("{name} against {reference} is inconclusive: {figure} overall{interval}."),
    }
}

/// Whether `a` is ahead of `b` by the whole of both their intervals.
pub fn is_clearly_ahead(a: Option<Ratio>, b: Option<Ratio>) -> bool {
    let ends = |ratio: Option<Ratio>| ratio.map_or(Some((1.0, 1.0)), |ratio| ratio.interval);
    let level = [a, b].iter().all(|ratio| ratio.is_none_or(|r| r.verdict == Verdict::Same));
    !level && ends(a).zip(ends(b)).is_some_and(|((low, _), (_, high))| low > high)
}

fn of_several(comparison: &Comparison, ranking: &[Ranked]) -> String {
    let value = |(_, ratio): Ranked| ratio.map_or(1.0, |ratio| ratio.value());
    let (first, last) = (ranking[0], ranking[ranking.len() - 1]);
    let close = ranking.iter().filter(|other| !is_clearly_ahead(first.1, other.1));
    let close: Vec<String> = close.map(|(side, _)| label(side)).collect();
    let mut text = if ranking.iter().flat_map(|r| r.1).all(|ratio| ratio.verdict == Verdict::Same) {
        let threshold = percent(comparison.judging.threshold);
        format!("All are the same as {} overall, within {threshold}.", label(comparison.reference))
    } else if close.len() == 1 {
        let lead = times(value(first) / value(ranking[1]));
        format!("{} is ahead overall, {lead} than {}.", label(first.0), label(ranking[1].0))
    } else if first.1.is_some_and(|ratio| ratio.verdict == Verdict::Faster) {
        let (lead, reference) = (times(value(first)), label(comparison.reference));
        let rest = some_of(close.into_iter().skip(1), 2, ", ");
        let name = label(first.0);
        format!("{name} is {lead} than {reference} overall, but not clearly ahead of {rest}.")
    } else {
        format!("No clear leader overall among {}.", some_of(close, 3, ", "))
    };
    let is_behind =
        |ratio: &Ratio| ratio.verdict == Verdict::Slower || ratio.value() < comparison.floor();
    if let Some(ratio) = last.1.filter(is_behind) {
        let (name, reference) = (label(last.0), label(comparison.reference));
        let doubt = if ratio.differs() { "" } else { ", which may be noise" };
        text += &format!(" {name} is last, {} than {reference}{doubt}.", times(ratio.value()));
    }
    text
}

/// What the mean over all configs hides, for each candidate.
pub fn exceptions(comparison: &Comparison, names: &Names) -> Vec<Finding> {
    let each = comparison.candidates.iter().flat_map(|candidate| {
        let only = comparison.candidates.len() == 1;
        let cause = if only { cause(comparison, candidate) } else { None };
        [
            by_config(comparison, candidate, names),
            other_measures(comparison, candidate, names),
            cause,
        ]
    });
    let mut findings: Vec<Finding> = each.flatten().collect();
    findings.sort_by_key(|finding| finding.tone != Tone::Bad);
    findings
}

type Placed<'a> = (&'a Config, f64);

/// The series or configs with this verdict, the largest difference first.
fn with_verdict<'a>(of: &'a Candidate, measure: Measure, verdict: Verdict) -> Vec<Placed<'a>> {
    let place = |config: &'a Config, ratios: Ratios| {
        Some((config, ratios.get(measure).filter(|ratio| ratio.verdict == verdict)?.value()))
    };
    let of_series = |series: &'a SeriesPair| {
        let configs = series.configs.iter().filter_map(|c| place(c.candidate.config, c.ratios));
        match configs.collect::<Vec<_>>() {
            none if none.is_empty() => Vec::from_iter(place(&series.candidate.key, series.ratios)),
            some => some,
        }
    };
    let mut found: Vec<Placed> = of.series.iter().flat_map(of_series).collect();
    found.sort_by(|a, b| b.1.ln().abs().total_cmp(&a.1.ln().abs()));
    found
}

fn by_config(comparison: &Comparison, of: &Candidate, names: &Names) -> Option<Finding> {
    let (name, measure) = (label(of.side), comparison.measure);
    let [faster, slower] = [Verdict::Faster, Verdict::Slower].map(|v| with_verdict(of, measure, v));
    if let (Some(best), Some(worst)) = (faster.first(), slower.first()) {
        let (ahead, behind) = dividing_line(&faster, &slower)
            .filter(|_| !names.has_groups())
            .unwrap_or_else(|| (at(best.0, names), at(worst.0, names)));
        let (best, worst) = (times(best.1), times(worst.1));
        let text = format!(
            "The ranking reverses: {name} is up to {best}{ahead}, and up to {worst}{behind}."
        );
        return Some(Finding::new(Tone::Bad, text));
    }
    let (verdict, found) =
        if slower.is_empty() { (Verdict::Faster, faster) } else { (Verdict::Slower, slower) };
    let (&(config, most), all) = (found.first()?, of.series.iter().flat_map(|s| s.timed()).count());
    let agrees = of.ratios.get(measure).is_some_and(|ratio| ratio.verdict == verdict);
    let decided = of.configs().filter(|config| config.verdict(measure) == verdict).count();
    let text = match (agrees, decided) {
        (true, _) if all == 1 || decided == 0 => return None,
        (_, ..2) => format!("{name} is {}{}.", times(most), at(config, names)),
        _ => format!(
            "{name} is {verdict} in {decided} of {all} configs, by up to {}{}.",
            factor(most),
            at(config, names)
        ),
    };
    Some(Finding::new(tone(verdict), text))
}

/// What all of `ours` have and none of `theirs`, and the other way round.
fn dividing_line(ours: &[Placed], theirs: &[Placed]) -> Option<(String, String)> {
    let by_number = |value: fn(&Config) -> Option<u64>, word: fn(u64) -> String| {
        let ends = |places: &[Placed]| {
            let values: Vec<u64> = places.iter().map(|(c, _)| value(c)).collect::<Option<_>>()?;
            Some((*values.iter().min()?, *values.iter().max()?))
        };
        let (a, b) = (ends(ours)?, ends(theirs)?);
        let from = |(low, _)| format!(" from {} on", word(low));
        let until =
            |(low, high)| format!(" {} {}", if low == high { "at" } else { "until" }, word(high));
        (a.0 > b.1).then(|| (from(a), until(b))).or((b.0 > a.1).then(|| (until(a), from(b))))
    };
    let by_choice = || {
        let shared = |places: &[Placed]| {
            let mut axes = places[0].0.axes();
            axes.retain(|axis| places.iter().all(|(config, _)| config.axes().contains(axis)));
            axes
        };
        let others = shared(theirs);
        shared(ours).into_iter().find_map(|(flag, a)| {
            // Each `--set` is of another axis.
            let name = |value: &str| value.split_once('=').map(|(name, _)| name.to_string());
            let is_rival = |b: &String| *b != a && name(b) == name(&a);
            let (_, b) = others.iter().find(|(other, b)| *other == flag && is_rival(b))?;
            Some((format!(" with --{flag} {a}"), format!(" with --{flag} {b}")))
        })
    };
    by_number(|config| config.mem_bytes, units::bytes).or_else(by_choice).or_else(|| {
        by_number(|c| (c.threads > 0).then_some(c.threads.into()), |n| count(n, "thread"))
    })
}

/// A loss that the main measure does not show.
fn other_measures(comparison: &Comparison, of: &Candidate, names: &Names) -> Option<Finding> {
    if !with_verdict(of, comparison.measure, Verdict::Slower).is_empty() {
        return None;
    }
    let worst = |measure| Some((measure, *with_verdict(of, measure, Verdict::Slower).first()?));
    let (measure, (config, ratio)) =
        Measure::PLAIN.into_iter().filter_map(worst).min_by(|a, b| a.1.1.total_cmp(&b.1.1))?;
    let text =
        format!("The {measure} of {} is {}{}.", label(of.side), times(ratio), at(config, names));
    Some(Finding::new(Tone::Bad, text))
}

/// The stage that explains every series that differs, if one does.
fn cause(comparison: &Comparison, of: &Candidate) -> Option<Finding> {
    let measure = comparison.measure;
    let differing = of.series.iter().filter(|s| s.ratios.get(measure).is_some_and(|r| r.differs()));
    let causes: Vec<_> = differing.map(|series| series.cause(measure)).collect::<Option<_>>()?;
    let name = causes.first()?.name;
    let text = match causes[..] {
        [only] => format!("the {name} stage, which is {}", times(only.ratio.value())),
        _ if causes.iter().all(|stage| stage.name == name) => format!("the {name} stage"),
        _ => return None,
    };
    Some(Finding::new(Tone::Neutral, format!("Most of the difference is in {text}.")))
}

/// What broke, what was fixed, and then what else fails, with one sentence for series alike.
pub fn failures(comparison: &Comparison, names: &Names) -> Vec<Finding> {
    let mut findings = Vec::new();
    for verdict in [Verdict::Broke, Verdict::Fixed] {
        let changes = comparison.series().filter_map(|(of, series)| {
            let lowest = series.configs.iter().find(|c| c.by_failures == Some(verdict))?;
            let (ours, theirs) = (lowest.candidate, lowest.reference);
            let (side, scenario, threads) =
                (of.side.position, &ours.config.scenario, ours.threads());
            let kind = format!("{side} {scenario} {threads} {} {}", outcome(ours), outcome(theirs));
            Some((kind, (of, series, lowest)))
        });
        findings.extend(grouped(changes).into_iter().map(|(_, alike)| {
            let mut finding = change(comparison, alike[0], verdict, names);
            if alike.len() > 1 {
                finding.text += &format!(" Likewise in {} more series.", alike.len() - 1);
            }
            finding
        }));
    }
    let changed =
        |pair: &SeriesPair, verdict| pair.configs.iter().any(|c| c.by_failures == Some(verdict));
    let told: Vec<&Series> = comparison
        .series()
        .flat_map(|(_, pair)| {
            let broke = changed(pair, Verdict::Broke).then_some(pair.candidate);
            broke.into_iter().chain(changed(pair, Verdict::Fixed).then_some(pair.reference))
        })
        .collect();
    let sides =
        [comparison.reference].into_iter().chain(comparison.candidates.iter().map(|c| c.side));
    findings.extend(sides.filter_map(|side| {
        let untold = side.series.iter().filter(|s| !told.iter().any(|t| std::ptr::eq(*t, *s)));
        let firsts = untold.filter_map(|s| s.points.iter().find(|p| p.status().is_failure()));
        let firsts: Vec<_> = firsts.collect();
        let worst = firsts.iter().rev().max_by_key(|point| point.status().severity())?;
        let (name, config, outcome) = (label(side), names.config(worst.config), outcome(worst));
        let text = match firsts.len() {
            1 => format!("{name} fails at {config}: {outcome}."),
            series => format!("{name} fails in {series} series, worst at {config}: {outcome}."),
        };
        Some(Finding::new(Tone::Caution, text))
    }));
    findings
}

fn change(
    comparison: &Comparison,
    (of, series, pair): (&Candidate, &SeriesPair, &ConfigPair),
    verdict: Verdict,
    names: &Names,
) -> Finding {
    let (name, reference) = (label(of.side), label(comparison.reference));
    let (config, before) = (names.config(pair.candidate.config), outcome(pair.reference));
    let has = if pair.reference.failed() > 0 { " has" } else { "" };
    if verdict == Verdict::Fixed {
        let text = format!("{name} fixed {config}, where {reference} has {before}.");
        return Finding::new(Tone::Good, text);
    }
    let text = format!(
        "{name} broke at {config}: {}; {reference}{has} {before}.",
        outcome(pair.candidate)
    );
    // Bisection may have found a count below the lowest that both sides ran.
    let first = series.candidate.first_failure().map(|first| &first.trial.ticket.config);
    let lower = first.filter(|first| first.threads < pair.candidate.threads());
    let details =
        Vec::from_iter(lower.map(|first| format!("Its first failure is at {}.", first.load())));
    Finding { details, ..Finding::new(Tone::Bad, text) }
}
