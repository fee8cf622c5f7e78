//! What a sweep's speeds come to, in sentences no stronger than the data.

mod causes;
mod modes;
mod threads;

use super::document::{Finding, Tone, at_most};
use super::names::Names;
use crate::analysis::{Scaling, Side, Speeds};

/// What threads gain, which mode is best, and why. `rows` bounds the sentences, as it does a table,
/// and `run` is the run's folder as a word for a shell.
pub fn answer(sides: &[Side], names: &Names, rows: usize, run: &str) -> Vec<Finding> {
    let speeds = Vec::from_iter(sides.iter().map(Speeds::of));
    let each = (rows / 4).max(1);
    let on_threads = speeds.iter().flat_map(|speeds| threads::findings(speeds, names));
    let mut answer = at_most(each, on_threads, "summary.csv");
    let on_modes = modes::findings(&speeds, names);
    answer.extend(at_most(each, on_modes, "summary.csv"));
    if answer.is_empty() {
        answer.extend(sides.iter().filter_map(|side| modes::best_size(side, names)).take(each));
    }
    let scalings = Vec::from_iter(speeds.iter().flat_map(|speeds| {
        speeds.side.series.iter().filter_map(move |it| Some((speeds, speeds.scaling(it)?)))
    }));
    answer.extend(causes::findings(sides, &scalings, names).into_iter().take(each));
    if scalings.iter().map(|(_, scaling)| scaling).any(Scaling::ends) {
        let text = "To find what limits the speed, and what cures it:";
        let details = vec![format!("clstress diagnose {run} --speed")];
        answer.push(Finding { details, ..Finding::new(Tone::Neutral, text) });
    }
    let repeated = sides.iter().flat_map(Side::points).any(|point| point.passing().count() > 1);
    if !answer.is_empty() && !repeated {
        let text = "These speeds come from one round; use --repeat 5 to separate smaller differences from noise.";
        answer.push(Finding::new(Tone::Neutral, text));
    }
    answer
}

/// "28% to 42%", or one figure where the ends read the same.
fn spread(values: impl IntoIterator<Item = f64>, word: impl Fn(f64) -> String) -> String {
    let ends = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
    let (low, high) = values.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), ends);
    let (low, high) = (word(low), word(high));
    if low == high { low } else { format!("{low} to {high}") }
}

/// "1 thread", "4 to 8 threads".
fn thread_counts(counts: impl IntoIterator<Item = u32>) -> String {
    match spread(counts.into_iter().map(f64::from), |count| count.to_string()) {
        one if one == "1" => "1 thread".into(),
        counts => format!("{counts} threads"),
    }
}
