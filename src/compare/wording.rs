//! Ratios and verdicts in words.

use super::gate::GateResult;
use super::ratio::{Measure, Ratio, Verdict};
use crate::analysis::{Point, Side};
use crate::model::Config;
use crate::report::document::{Cell, Finding, Tone};
use crate::report::names::Names;
use crate::report::text::{number, plain, shorten};

/// "1.17x", "3.6x" or "23x", for a ratio or its inverse, whichever is above 1.
pub fn factor(ratio: f64) -> String {
    match ratio.max(1.0 / ratio) {
        factor @ ..1.995 => format!("{factor:.2}x"),
        factor @ ..9.95 => format!("{factor:.1}x"),
        factor @ ..999.5 => format!("{factor:.0}x"),
        factor => format!("{}x", number(factor)),
    }
}

/// "23x slower".
pub fn times(ratio: f64) -> String {
    match factor(ratio) {
        even if even == "1.00x" => even,
        factor => format!("{factor} {}", if ratio < 1.0 { "slower" } else { "faster" }),
    }
}

/// "6.1x to 24x slower", "1.30x slower to 1.20x faster".
pub fn span((low, high): (f64, f64)) -> String {
    if high / low > 1e4 {
        "too wide".to_string()
    } else if low >= 1.0 {
        format!("{} to {}", factor(low), times(high))
    } else if high <= 1.0 {
        format!("{} to {}", factor(high), times(low))
    } else {
        format!("{} to {}", times(low), times(high))
    }
}

/// " (95% interval 6.1x to 24x slower)", or nothing after one round.
pub fn interval(ratio: &Ratio) -> String {
    ratio.interval.map(|ends| format!(" (95% interval {})", span(ends))).unwrap_or_default()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_is_never_a_fraction() {
        let words = [0.0427, 0.8, 0.999, 1.17, 3.64, 2500.0].map(times).join("; ");
        assert_eq!(
            words,
            "23x slower; 1.25x slower; 1.00x; 1.17x faster; 3.6x faster; 2,500x faster"
        );
        assert_eq!(span((0.04, 0.2)), "5.0x to 25x slower");
        assert_eq!(span((0.8, 1.1)), "1.25x slower to 1.10x faster");
    }
}
