//! Ratios and verdicts in words.

use super::gate::GateResult;
use super::ratio::{Measure, Ratio, Verdict};
use crate::analysis::{Point, Side};
use crate::model::Config;
use crate::report::document::{Cell, Finding, Tone};
use crate::report::names::Names;
use crate::report::text::{self, plain, shorten};
pub use crate::report::text::{factor, span, times};

/// Explains [`Measure::Speed`].
pub const SPEED_OF_GROUPS: &str =
    "A group with a rate is judged by its p50 latency, and any other by its throughput.";

/// Nothing after one round.
pub fn interval(ratio: &Ratio) -> String {
    text::interval(ratio.interval)
}

/// "23x slower", "same", or "1.40x faster?" where that may be noise.
pub fn judged(ratio: &Ratio) -> String {
    match ratio.verdict {
        Verdict::Same => "same".to_string(),
        _ if ratio.differs() => times(ratio.value()),
        _ => format!("{}?", times(ratio.value())),
    }
}

pub fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Faster | Verdict::Fixed => Tone::Good,
        Verdict::Slower | Verdict::Broke => Tone::Bad,
        Verdict::Same | Verdict::Inconclusive => Tone::Neutral,
    }
}

pub fn cell(ratio: Option<Ratio>) -> Cell {
    let Some(ratio) = ratio else { return Cell::default() };
    Cell::measure(Some(ratio.value()), |_| judged(&ratio)).toned(tone(ratio.verdict))
}

pub fn interval_cell(ratio: Option<Ratio>) -> Cell {
    let Some(ends) = ratio.and_then(|ratio| ratio.interval) else { return Cell::default() };
    Cell::measure(Some(ends.0), |_| span(ends))
}

/// "Throughput", "p50 latency".
pub fn heading(measure: Measure) -> String {
    match measure {
        Measure::Throughput => "Throughput".to_string(),
        Measure::Speed => "Speed".to_string(),
        _ => format!("{measure} latency"),
    }
}

/// Short enough for a sentence that names two.
pub fn label(side: &Side) -> String {
    shorten(&plain(&side.label), 40)
}

/// " at 20 MiB, 8 threads", or nothing where there is only one config.
pub fn at(config: &Config, names: &Names) -> String {
    let name = names.varied(config);
    if name.is_empty() { name } else { format!(" at {name}") }
}

pub fn gate(result: GateResult, why: &str) -> Finding {
    let tone = match result {
        GateResult::Passed => Tone::Good,
        GateResult::Failed => Tone::Bad,
        GateResult::Inconclusive => Tone::Caution,
    };
    Finding::new(tone, format!("Regression gate {result}: {why}."))
}

/// "passes", "crash (SIGSEGV) in clFinish (3 of 5 times)".
pub fn outcome(point: &Point) -> String {
    let summary = shorten(&point.telling().outcome.summary(), 90);
    match (point.failed(), point.attempts()) {
        (0, 1..) => "passes".to_string(),
        (_, 0 | 1) => summary,
        (failed, attempts) => format!("{summary} ({failed} of {attempts} times)"),
    }
}
