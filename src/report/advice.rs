//! What a run's speeds suggest, in sentences no stronger than the data.

use super::document::{Finding, Tone, at_most};
use super::names::{Names, scoped};
use super::text::{number, percent, times};
use crate::analysis::{Ratio, Scaling, Series, Side, Verdict, queue_ratios};
use crate::model::DEFAULT_THRESHOLD;
use crate::model::units::count;

/// Above this part of the threads' time, checking shapes the curve.
const HEAVY_CHECKING: f64 = 0.3;

pub fn advice(sides: &[Side], names: &Names) -> Vec<Finding> {
    let mut all = Vec::new();
    // At a fixed rate, throughput is the user's choice and not the driver's.
    for side in sides.iter().filter(|side| side.run.info.plan.settings.rate.is_none()) {
        let finding = |key: &_, text: String| {
            Finding::new(Tone::Neutral, scoped(&names.full(side, key), &text))
        };
        for series in &side.series {
            let text = sentences(series).join(" ");
            all.extend((!text.is_empty()).then(|| finding(&series.key, text)));
        }
        all.extend(queue_ratios(side).iter().map(|(key, ratio)| finding(key, queues(ratio))));
    }
    let mut advice = at_most(12, all, "remarks on speed; summary.csv has the figures");
    let repeated = sides.iter().flat_map(Side::points).any(|point| point.passing().count() > 1);
    if !advice.is_empty() && !repeated {
        let text = "These speeds come from one round; --repeat 5 tells a difference from noise.";
        advice.push(Finding::new(Tone::Neutral, text));
    }
    advice
}

fn threads(threads: u32) -> String {
    count(threads.into(), "thread")
}

fn sentences(series: &Series) -> Vec<String> {
    let starved = series.starvation().map(|starved| {
        format!(
            "At {} one was starved: {} against another's {}.",
            threads(starved.threads),
            count(starved.fewest_cycles, "cycle"),
            starved.most_cycles
        )
    });
    let checking = series.most_checking().filter(|&(_, share)| share > HEAVY_CHECKING);
    let checking = checking.map(|(at, share)| {
        format!(
            "Checking took {} of the time at {}; --verify off shows the driver alone.",
            percent(share),
            threads(at)
        )
    });
    [series.scaling().map(scaling), starved, checking].into_iter().flatten().collect()
}

fn scaling(scaling: Scaling) -> String {
    let Scaling { peak_threads, peak_cycles_per_s, enough_threads, tolerance, collapse } = scaling;
    let mut text =
        format!("Peak: {} cycles/s at {}", number(peak_cycles_per_s), threads(peak_threads));
    if enough_threads < peak_threads {
        text += &format!(
            "; already within {} of it at {}",
            percent(tolerance),
            threads(enough_threads)
        );
    }
    if let Some((from, left)) = collapse {
        let (from, left) = (threads(from), percent(left));
        text += &format!(". Throughput collapses from {from} on, and ends at {left} of the peak");
    }
    text + "."
}

fn queues(ratio: &Ratio) -> String {
    let speed = format!("private queues ran at {} the speed of a shared one", times(ratio));
    match ratio.verdict {
        Verdict::Faster => format!("Prefer private queues: with several threads, {speed}."),
        Verdict::Slower => format!("Prefer a shared queue: with several threads, {speed}."),
        Verdict::Same => {
            format!("Either kind of queue will do: they are within {}.", percent(DEFAULT_THRESHOLD))
        }
        _ => format!("With several threads, {speed}; that may be noise."),
    }
}
