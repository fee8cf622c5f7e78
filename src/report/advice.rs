//! What a run's speeds suggest, in sentences no stronger than the data.

use super::document::{Finding, Tone, at_most};
use super::names::{Names, scoped};
use super::text::{number, percent};
use crate::analysis::{Scaling, Series, Side};
use crate::model::units::count;

/// Above this part of the threads' time, checking shapes the curve.
const HEAVY_CHECKING: f64 = 0.3;

/// `on_modes` is what comparing the series with each other gave.
pub fn advice(sides: &[Side], names: &Names, on_modes: Vec<Finding>) -> Vec<Finding> {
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
    }
    let mut advice = at_most(12, all, "remarks on speed; summary.csv has the figures");
    advice.extend(on_modes);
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
