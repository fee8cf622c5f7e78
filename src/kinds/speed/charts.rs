//! The speed of each control, and where the threads are as their number grows.

use super::answer::{Answer, place_name};
use crate::analysis::Side;
use crate::analysis::limit::{Control, Limit};
use crate::analysis::stats::ALPHA;
use crate::report::chart::axis::Axis;
use crate::report::chart::figure::{Figure, Key};
use crate::report::chart::gallery::Figures;
use crate::report::chart::palette::{self, BLUE, GREY, ORANGE, WHITE};
use crate::report::chart::rows::{Row, Rows};
use crate::report::text::{grouped, number, times};

impl Answer<'_> {
    pub fn charts(&self, sides: &[Side]) -> Figures {
        let figures = [self.controls_chart(), self.threads_chart()].into_iter().flatten();
        Figures::of(figures.map(|figure| figure.about(self.workload(), sides)))
    }

    fn controls_chart(&self) -> Option<Figure> {
        let (measured, threads) = (&self.measured, self.name(Control::Unchanged));
        let row = |&control: &Control| {
            let speed = measured.speed(control)?;
            let colour = match control {
                Control::Unchanged => ORANGE,
                _ if self.cures().contains(&control) => BLUE,
                _ => GREY,
            };
            let gain = measured.gain(control).filter(|gain| gain.is_useful() || gain.is_harm());
            let gain = gain.map(|gain| format!(", {}", times(gain.ratio))).unwrap_or_default();
            let heading = match control <= Control::Unchanged {
                true => "as in the sweep".to_string(),
                false => format!("{threads}, with"),
            };
            let row = Row {
                name: self.name(control),
                bars: vec![(0.0, speed.value(), colour)],
                interval: speed.interval(ALPHA),
                remark: number(speed.value()) + &gain,
                ..Row::default()
            };
            Some((heading, row))
        };
        let rule = Some(measured.speed(Control::Unchanged)?.value());
        let speeds = measured.trials.keys().filter_map(|&control| measured.speed(control));
        let axis = Axis::linear("cycles per second", speeds.map(|speed| speed.value()));
        let plot =
            Rows { rule, ..Rows::new(axis, grouped(measured.trials.keys().filter_map(row))) };
        let helps = if self.limit() == Limit::None { "faster still" } else { "a cure" };
        let figure = Figure::new("controls", &self.headline(), "", plot)
            .with_legend([(Key::Fill(ORANGE, ""), "examined")])
            .with_legend(self.cures().first().map(|_| (Key::Fill(BLUE, ""), helps)));
        Some(figure.with_notes(["95% intervals, from interleaved rounds."]))
    }

    fn threads_chart(&self) -> Option<Figure> {
        let places = Some(self.main_places()).filter(|places| !places.is_empty())?;
        let row = |control| {
            let (shares, mut end) = (self.measured.whereabouts(control), 0.0);
            let parts = places.iter().enumerate().flat_map(|(index, place)| {
                let (shares, colour) =
                    (shares.get(place).copied().unwrap_or_default(), palette::series(index).colour);
                [(shares.running, colour), (shares.blocked, palette::blend(&[colour, WHITE], 0.6))]
            });
            let bars = parts.filter(|&(share, _)| share > 0.0).map(|(share, colour)| {
                end += 100.0 * share;
                (end - 100.0 * share, end, colour)
            });
            Row { name: self.name(control), bars: bars.collect(), ..Row::default() }
        };
        let rows = vec![(String::new(), self.measured.thread_counts().map(row).collect())];
        let plot = Rows::new(Axis::linear("percent of a thread's time", [100.0]), rows);
        let key =
            |(index, &place)| (Key::Fill(palette::series(index).colour, ""), place_name(place));
        let title = "Where the threads are: running (dark) or blocked (pale)";
        let figure = Figure::new("threads", title, "", plot);
        let note = "A thread that spins in the driver, or waits for a CPU, counts as running.";
        Some(figure.with_legend(places.iter().enumerate().map(key)).with_notes([note]))
    }
}
