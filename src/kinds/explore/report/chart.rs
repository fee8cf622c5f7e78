//! Faults against time.

use crate::analysis::Side;
use crate::kinds::explore::state::State;
use crate::model::units::count;
use crate::report::chart::axis::Axis;
use crate::report::chart::figure::{Figure, Key};
use crate::report::chart::palette;
use crate::report::chart::xy::{Dot, Line, Stroke, Xy};

pub fn faults_over_time(state: &State, sides: &[Side]) -> Figure {
    let (mut lines, mut legend) = (Vec::new(), Vec::new());
    for (search, side) in state.searches.iter().zip(sides) {
        let style = palette::series(side.position);
        let dot = |seconds: f64, faults: usize| Dot::new(seconds, Some(faults as f64));
        let finds = search.faults.iter().enumerate();
        let steps =
            finds.clone().flat_map(|(at, it)| [dot(it.found_s, at), dot(it.found_s, at + 1)]);
        let ends = [dot(0.0, 0), dot(search.spent_s, search.faults.len())];
        let dots = [ends[0]].into_iter().chain(steps).chain([ends[1]]).collect();
        lines.push(Line { style, stroke: Stroke::Bare, dots, ..Line::default() });
        let dots = finds.map(|(at, it)| dot(it.found_s, at + 1)).collect();
        lines.push(Line { style, stroke: Stroke::None, dots, ..Line::default() });
        legend.push((
            Key::Line(style),
            format!("{} ({})", side.label, count(search.programs, "program")),
        ));
    }
    let x =
        Axis::linear("seconds of searching", state.searches.iter().map(|it| it.spent_s.max(1.0)));
    // With fewer, the ticks would fall between whole numbers.
    let y = Axis::linear(
        "faults reported",
        state.searches.iter().map(|it| it.faults.len().max(5) as f64),
    );
    let figure =
        Figure::new("faults", "Confirmed faults against time", "", Xy::of_lines(x, y, lines));
    let note = "If a line still rises at its end, a longer run may find more.";
    figure
        .about("Random legal programs, each failure shrunk".into(), sides)
        .with_legend(legend)
        .with_notes([note])
}
