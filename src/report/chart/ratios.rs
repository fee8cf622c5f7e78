//! Ratios of speeds, drawn around "same".

use super::axis::Axis;
use super::figure::{Figure, Key};
use super::palette::SHADE;
use super::rows::{Row, Rows};
use crate::report::text::{Group, percent};

/// A logarithmic axis around "same" that holds `ratios`.
pub fn axis(ratios: impl IntoIterator<Item = f64>) -> Axis {
    let mut axis =
        Axis::log("← times slower, times faster →", ratios.into_iter().chain([0.85, 1.0 / 0.85]));
    let factors: &[f64] = match axis.max / axis.min {
        ..2.2 => &[1.1, 1.2, 1.3, 1.5, 1.75],
        ..4.0 => &[1.25, 1.5, 2.0, 3.0],
        ..20.0 => &[1.5, 2.0, 3.0, 5.0, 10.0],
        ..1000.0 => &[3.0, 10.0, 30.0, 100.0, 300.0],
        _ => &[1e1, 1e2, 1e3, 1e4, 1e5],
    };
    let tick = |factor: f64, at: f64| (at, format!("{factor}x"));
    let slower = factors.iter().rev().map(|&factor| tick(factor, 1.0 / factor));
    let ticks = slower.chain([(1.0, "same".into())]).chain(factors.iter().map(|&f| tick(f, f)));
    axis.ticks = ticks.filter(|(at, _)| (axis.min..=axis.max).contains(at)).collect();
    axis
}

/// What an axis must hold of a ratio. A very wide interval is cut off instead.
fn reach(value: f64, interval: Option<(f64, f64)>) -> [f64; 2] {
    let (low, high) = interval.unwrap_or((value, value));
    [low.max(value / 3.0), high.min(value * 3.0)]
}

/// Each row's dot is a ratio, and those within `threshold` count as the same. `None` without a dot.
pub fn figure(kind: &str, title: &str, groups: Vec<Group<Row>>, threshold: f64) -> Option<Figure> {
    let rows = || groups.iter().flat_map(|(_, rows)| rows);
    let reaches = rows().filter_map(|row| Some(reach(row.dot?.0, row.interval)));
    let reaches: Vec<f64> = reaches.flatten().collect();
    reaches.first()?;
    let doubted = rows().any(|row| row.in_doubt && row.dot.is_some());
    let band = (1.0 - threshold, 1.0 / (1.0 - threshold));
    let axis = axis(reaches.into_iter().chain([band.0, band.1]));
    let plot = Rows { axis, groups, rule: Some(1.0), band: Some(band) };
    let figure = Figure::new(kind, title, "", plot)
        .with_legend(doubted.then_some((Key::Marker, "beyond noise")))
        .with_legend(doubted.then_some((Key::HollowMarker, "may be noise")))
        .with_legend([(Key::Fill(SHADE, ""), format!("same, within {}", percent(threshold)))]);
    Some(figure)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_crowded_axis_keeps_its_tick_for_the_same() {
        for slowest in [1.3, 2.5, 4.0, 9.0, 14.0, 200.0] {
            let thinned = super::axis([1.0 / slowest]).thinned(200.0, |_| 40.0);
            assert!(thinned.ticks.iter().any(|(_, text)| text == "same"), "{thinned:?}");
        }
    }
}
