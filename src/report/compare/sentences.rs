//! A comparison in sentences.

use std::collections::BTreeMap;

use super::tone;
use crate::analysis::{
    Candidate, Comparison, ConfigPair, Gate, Obstacle, Pairing, Point, Power, SeriesPair, Side,
    Verdict,
};
use crate::model::units::count;
use crate::report::document::{Finding, Tone, at_most};
use crate::report::names::{Names, join, scoped};
use crate::report::text::{factor, percent, range, some_of, times};

pub fn gate(comparison: &Comparison) -> Option<Finding> {
    let gate = comparison.gate()?;
    let threshold = percent(comparison.judging.threshold);
    let (tone, why) = match gate {
        Gate::Passed => (Tone::Good, format!("nothing broke, and nothing is {threshold} slower")),
        Gate::Failed => (Tone::Bad, format!("something broke, or is over {threshold} slower")),
        Gate::Inconclusive => {
            let why =
                format!("the evidence cannot rule out a failure or a slowdown of {threshold}");
            (Tone::Caution, why)
        }
    };
    Some(Finding::new(tone, format!("Regression gate {gate}: {why}.")))
}

/// What broke or was fixed, then the speed of each series, clear differences first.
pub fn conclusions(comparison: &Comparison, names: &Names) -> Vec<Finding> {
    let pairs = || {
        let candidates = comparison.candidates.iter();
        candidates.flat_map(|candidate| candidate.series.iter().map(move |pair| (candidate, pair)))
    };
    let changes = |verdict| {
        pairs().filter_map(move |(candidate, pair)| {
            let lowest = pair.configs.iter().find(|config| config.verdict == verdict)?;
            let mut finding = change(comparison, candidate, lowest, names);
            // Bisection may have found a count below the lowest that both sides ran.
            let first = pair.candidate.first_failure().map(|first| &first.trial.ticket.config);
            if let Some(first) = first.filter(|first| first.threads < lowest.candidate.threads())
                && verdict == Verdict::Broke
            {
                finding.text += &format!(" Its first failure is at {}.", first.load());
            }
            Some(finding)
        })
    };
    let mut speeds: Vec<Finding> =
        pairs().filter_map(|(candidate, pair)| speed(comparison, candidate, pair, names)).collect();
    speeds.sort_by_key(|finding| (finding.tone != Tone::Bad, finding.tone != Tone::Good));
    let mut findings = at_most(12, changes(Verdict::Broke), "series broke");
    findings.extend(at_most(6, changes(Verdict::Fixed), "series were fixed"));
    findings.extend(at_most(16, speeds, "series; comparison-series.csv has all"));
    findings
}

fn change(comparison: &Comparison, of: &Candidate, pair: &ConfigPair, names: &Names) -> Finding {
    let (label, reference) = (&of.side.label, &comparison.reference.label);
    let config = names.config(pair.candidate.config);
    let fault = |point: &Point| {
        let summary = point.telling().outcome.summary();
        match point.attempts() {
            1 => summary,
            attempts => format!("{summary} ({} of {attempts} times)", point.failed()),
        }
    };
    let text = match pair.verdict {
        Verdict::Broke => {
            format!("{label} broke at {config}: {}; {reference} passes.", fault(pair.candidate))
        }
        _ => format!("{label} fixed {config}, where {reference} has: {}.", fault(pair.reference)),
    };
    Finding::new(tone(pair.verdict), text)
}

fn speed(
    comparison: &Comparison,
    of: &Candidate,
    pair: &SeriesPair,
    names: &Names,
) -> Option<Finding> {
    let (label, reference, ratio) = (&of.side.label, &comparison.reference.label, pair.ratio?);
    let timed: Vec<_> = pair.configs.iter().filter(|config| config.ratio.is_some()).collect();
    let (first, last) = (timed.first()?.candidate.threads(), timed.last()?.candidate.config);
    let load = match timed.len() {
        1 => format!("at {}", last.load()),
        _ => format!("over {first} to {}", last.load()),
    };
    let evidence = join([
        ratio
            .interval
            .map(|ends| format!("95% interval {}", range(ends, factor)))
            .unwrap_or_default(),
        count(ratio.estimate.count as u64, "round"),
    ]);
    let figure = format!("{}x the throughput {load} ({evidence})", factor(ratio.value()));
    let mut text = match ratio.verdict {
        Verdict::Same => {
            let threshold = percent(comparison.judging.threshold);
            format!("{label} is the same as {reference}, within {threshold}: {figure}.")
        }
        verdict if ratio.differs() => format!("{label} is {verdict} than {reference}: {figure}."),
        _ => format!("{label} against {reference} is inconclusive: {figure}."),
    };
    if let Some(stage) = pair.cause() {
        let (name, speed) = (stage.name, factor(stage.ratio.value()));
        text += &format!(" Most of the difference is in the {name} stage, at {speed}x the speed.");
    }
    // A mean over thread counts can hide a clear change at one of them.
    let mut exceptions: BTreeMap<Verdict, Vec<String>> = BTreeMap::new();
    for config in timed {
        if let Some(own) = config.ratio.filter(|own| own.differs() && own.verdict != ratio.verdict)
        {
            let threads = count(config.candidate.threads().into(), "thread");
            exceptions.entry(own.verdict).or_default().push(format!("{threads}, {}", times(&own)));
        }
    }
    let verdict =
        if exceptions.contains_key(&Verdict::Slower) { Verdict::Slower } else { ratio.verdict };
    for (verdict, places) in exceptions {
        text += &format!(" It is {verdict} at {}.", some_of(places, 3, "; "));
    }
    Some(Finding::new(tone(verdict), scoped(&names.besides_size(last), &text)))
}

/// What weakens the comparison, and what would strengthen it.
pub fn cautions(comparison: &Comparison, names: &Names) -> Vec<Finding> {
    let each =
        comparison.candidates.iter().flat_map(|candidate| about(comparison, candidate, names));
    let mut cautions = at_most(12, each.map(|text| Finding::new(Tone::Caution, text)), "cautions");
    let separate = comparison.candidates.iter().any(|c| c.pairing == Pairing::Separate);
    let separate = separate.then(|| {
        "Warning: these are separate runs. Speed drifts between runs, so the intervals are wider, \
         and a difference may come from the machine and not the driver. For a firm answer, give \
         both drivers to one run with --driver and --repeat."
            .to_string()
    });
    let configs = comparison.candidates.iter().flat_map(Candidate::configs);
    let disturbed = configs.filter(|c| c.is_disturbed()).count();
    let disturbed = (disturbed > 0).then(|| {
        let ratios = count(disturbed as u64, "ratio");
        format!("* Other programs or a pause disturbed trials behind {ratios}.")
    });
    let general = [separate, disturbed].into_iter().flatten();
    cautions.extend(general.map(|text| Finding::new(Tone::Caution, text)));
    cautions.extend(comparison.power().map(|found| Finding::new(Tone::Neutral, power(&found))));
    cautions
}

fn about<'a>(comparison: &Comparison, candidate: &Candidate<'a>, names: &Names) -> Vec<String> {
    let (label, reference) = (&candidate.side.label, &comparison.reference.label);
    let obstacle = candidate.obstacle.as_ref().map(|obstacle| {
        let Obstacle { column, reference: ours, candidate: theirs } = obstacle;
        format!(
            "No speed verdict for {label}: its {column} is {theirs}, and {reference}'s is {ours}."
        )
    });
    let kernels = candidate.series.iter().find_map(|pair| {
        let (ours, theirs) = (pair.reference.key.kernel?, pair.candidate.key.kernel?);
        (ours != theirs).then(|| {
            format!(
                "Different kernels: {label} ran {theirs} and {reference} ran {ours}, so the ratio \
                 is not the drivers' alone. --kernel makes them the same."
            )
        })
    });
    let same_run = candidate.pairing == Pairing::Separate
        && candidate.side.run.info.run_id == comparison.reference.run.info.run_id;
    let same_run = same_run.then(|| format!("{label} comes from a copy of {reference}'s run."));
    let nothing = candidate.configs().next().is_none();
    let nothing = nothing.then(|| format!("{label} and {reference} have no config in common."));
    // Among the unmatched configs themselves, so that the axis that parts them is named.
    let lone = candidate.only_in_reference.iter().chain(&candidate.only_in_candidate);
    let lone_names = Names::among(lone.map(|point| point.config));
    let only = |points: &[&Point], has: &str, lacks: &str| {
        let names = if nothing.is_some() { &lone_names } else { names };
        let configs = some_of(points.iter().map(|point| names.config(point.config)), 3, "; ");
        (!points.is_empty()).then(|| format!("Not matched, on {has} but not {lacks}: {configs}."))
    };
    // Within one run, thread counts differ only where a failure was bisected, which is no news.
    let news = |points: &[&'a Point<'a>], side: &Side| -> Vec<&'a Point<'a>> {
        let expected = |point| candidate.pairing == Pairing::ByRound && side.bisected(point);
        points.iter().copied().filter(|point| !expected(point)).collect()
    };
    let ours = only(&news(&candidate.only_in_reference, comparison.reference), reference, label);
    let theirs = only(&news(&candidate.only_in_candidate, candidate.side), label, reference);
    [obstacle, kernels, same_run, nothing, ours, theirs].into_iter().flatten().collect()
}

fn power(power: &Power) -> String {
    let noise = percent(power.noise);
    let premise = match power.noise_is_assumed {
        true => format!("If rounds in one run vary by {noise}"),
        false => format!("Rounds vary by {noise} here. At that"),
    };
    let steps =
        power.detectable.iter().enumerate().map(|(index, &(rounds, slowdown))| match index {
            0 => format!(
                "--repeat {rounds} would detect a slowdown of {} in a config",
                percent(slowdown)
            ),
            _ => format!("{rounds} rounds {}", percent(slowdown)),
        });
    format!("{premise}, {}.", join(steps))
}
