//! Which mode is best, and by how much.

use super::thread_counts;
use crate::analysis::{Choice, Level, Modes, Side, Speeds};
use crate::model::Measures;
use crate::report::document::{Finding, Tone};
use crate::report::names::{Names, join, scoped};
use crate::report::text::{factor, grouped, latency, number, some_of};

/// A difference that may be noise is given its figure from this factor on.
const WORTH_A_RERUN: f64 = 1.3;

/// What is said of one kind of work.
struct Remark {
    scope: String,
    text: String,
    best: Option<String>,
    /// The logarithm of its largest clear difference.
    size: f64,
}

/// One for each kind of work that ran in several modes, the largest difference first. Those that
/// would read the same are joined.
pub fn findings(speeds: &[Speeds], names: &Names) -> Vec<Finding> {
    let mut all = Vec::new();
    for speeds in speeds {
        all.extend(speeds.side.modes().iter().filter_map(|modes| remark(speeds, modes, names)));
    }
    all.sort_by(|a, b| b.size.total_cmp(&a.size));
    let alike = grouped(all.into_iter().map(|it| (format!("{} {:?}", it.text, it.best), it)));
    let finding = |(_, alike): (String, Vec<Remark>)| {
        let scope = some_of(alike.iter().map(|it| it.scope.clone()), 2, "; ");
        let details = Vec::from_iter(alike[0].best.clone());
        Finding { details, ..Finding::new(Tone::Neutral, scoped(&scope, &alike[0].text)) }
    };
    alike.into_iter().map(finding).collect()
}

fn remark<'a>(speeds: &Speeds<'a>, modes: &Modes<'a>, names: &Names) -> Option<Remark> {
    let choices = Some(speeds.choices(modes)).filter(|choices| !choices.is_empty())?;
    let counts = thread_counts(choices.iter().flat_map(|it| [it.threads.0, it.threads.1]));
    let (clear, unclear): (Vec<&Choice>, Vec<_>) =
        choices.iter().partition(|choice| choice.change.is_clear());
    let (doubtful, unclear): (Vec<&Choice>, Vec<_>) =
        unclear.into_iter().partition(|it| it.change.ratio.ln().abs() > WORTH_A_RERUN.ln());
    let mut clauses = Vec::from_iter(clear.iter().map(|choice| comparison(choice, "is")));
    let doubted = |choice: &&Choice| comparison(choice, "measured") + ", which may be noise";
    clauses.extend(doubtful.iter().map(doubted));
    if !unclear.is_empty() {
        let pair = |it: &&Choice| [it.baseline, it.value].map(|v| it.axis.label(v)).join(" and ");
        let pairs = Vec::from_iter(unclear.iter().map(pair)).join(", or between ");
        clauses.push(format!("there is no clear difference between {pairs}"));
    }
    let by_latency = if speeds.is_paced() { ", by p50 latency" } else { "" };
    Some(Remark {
        scope: join([names.side(speeds.side), &names.work(&modes.work)]),
        text: format!("With {counts}{by_latency}, {}.", clauses.join("; ")),
        best: clear.first().and_then(|_| fastest(speeds, modes, &clear, names)),
        size: clear.first().map_or(0.0, |choice| choice.change.ratio.ln().abs()),
    })
}

fn comparison(&Choice { axis, baseline, value, change, .. }: &Choice, verb: &str) -> String {
    let (faster, slower) = if change.ratio > 1.0 { (value, baseline) } else { (baseline, value) };
    format!(
        "{} {verb} {} faster than {}",
        axis.label(faster),
        factor(change.ratio),
        axis.label(slower)
    )
}

/// The best config. Of those that noise does not tell from it, the one nearest to the baseline that
/// has the better side of one of the `clear` choices.
fn fastest<'a>(
    speeds: &Speeds<'a>,
    modes: &Modes<'a>,
    clear: &[&Choice],
    names: &Names,
) -> Option<String> {
    let best_of = |series| match speeds.scaling(series) {
        Some(scaling) => Some(scaling.enough),
        None => speeds.levels(series).into_iter().max_by(|a, b| a.speed.total_cmp(&b.speed)),
    };
    let each: Vec<Level> = modes.series.iter().copied().filter_map(best_of).collect();
    let top = each.iter().max_by(|a, b| a.speed.total_cmp(&b.speed))?;
    let wins = |level: &&Level| {
        clear.iter().any(|&&Choice { axis, baseline, value, change, .. }| {
            let slower = if change.ratio > 1.0 { baseline } else { value };
            level.point.config.get(axis) != Some(slower)
        })
    };
    let as_fast = |level: &&Level| !speeds.change(level, top, 1).is_gain();
    let best = each.iter().filter(wins).find(as_fast).unwrap_or(top);
    let figure = match speeds.is_paced() {
        true => format!("a p50 of {}", latency(best.point.p50_us()?)),
        false => format!("{} {}", number(best.speed), best.point.passing().next()?.work_unit()),
    };
    let name = join([thread_counts([best.threads()]), names.within_size(best.point.config)]);
    Some(format!("Best: {figure} with {name}."))
}

/// For a sweep of nothing but sizes.
pub fn best_size(side: &Side, names: &Names) -> Option<Finding> {
    let passed = side.series.iter().flat_map(|series| series.speeds());
    let rates = passed.filter_map(|(point, _)| Some((point, point.median(Measures::gb_per_s)?)));
    let mut rates = Vec::from_iter(rates);
    rates.sort_by(|a, b| a.1.total_cmp(&b.1));
    let [low, .., high] = &rates[..] else { return None };
    let [low, high] = [low, high]
        .map(|(at, rate)| format!("{} GB/s at {}", number(*rate), names.varied(at.config)));
    let text = format!("Throughput measured from {low} to {high}.");
    Some(Finding::new(Tone::Neutral, scoped(names.side(side), &text)))
}
