//! What each choice is worth, against the best setting.

use super::Report;
use super::answer::{Confirmed, Effect};
use super::space::Setting;
use crate::analysis::Side;
use crate::analysis::stats::ALPHA;
use crate::model::DEFAULT_THRESHOLD;
use crate::report::chart::gallery::Figures;
use crate::report::chart::rows::{Row, pages};
use crate::report::chart::{palette, ratios};
use crate::report::text::times;

impl Report<'_> {
    /// None until a winner is confirmed.
    pub fn charts(&self, sides: &[Side]) -> Figures {
        let Some(confirmed) = self.confirmed() else { return Figures::default() };
        let (space, winner) = (self.measured.space, &confirmed.winner);
        let defaults = space.defaults();
        let mut whole = Vec::new();
        if defaults != *winner {
            whole.push(self.row(confirmed, "the defaults".into(), &defaults));
        }
        if ![winner, &defaults].contains(&&confirmed.simplest) {
            whole.push(self.row(confirmed, "the simplest".into(), &confirmed.simplest));
        }
        let changed = confirmed.effects_worst_first(&self.measured).into_iter();
        let changed =
            changed.map(|(_, other, _)| self.row(confirmed, space.changes(winner, other), other));
        let groups = vec![(String::new(), whole), ("one choice changed".into(), changed.collect())];

        let is_paced = self.info.plan.settings.rate.is_some()
            || space.0.defaults.groups.iter().any(|group| group.rate.is_some());
        let notes = [
            Some("95% intervals, from fresh interleaved rounds."),
            is_paced.then_some("Work with a rate is judged by its p99, and the rest by its speed."),
        ];
        let chart = |page| {
            let figure =
                ratios::figure("choices", "The effect of each setting", page, DEFAULT_THRESHOLD)?;
            let against = format!("against the best that was found: {}", space.describe(winner));
            Some(figure.about(against, sides).with_notes(notes.iter().flatten()))
        };
        Figures::of(pages(groups).into_iter().filter_map(chart))
    }

    fn row(&self, confirmed: &Confirmed, name: String, setting: &Setting) -> Row {
        let effect = confirmed.effect(&self.measured, setting);
        let ratio = confirmed.ratio(&self.measured, setting, &confirmed.winner);
        let (ratio, remark) = match (effect, ratio) {
            (Effect::RuledOut, _) => (None, "did not pass".into()),
            (_, None) => (None, "no time left".into()),
            (Effect::BreaksBound, _) => (None, "breaks the bound".into()),
            (Effect::DoesNotMatter, _) => (ratio, "same".into()),
            (Effect::Matters, Some(known)) => (ratio, times(known.value())),
            (Effect::Unclear, Some(known)) => (ratio, format!("{}?", times(known.value()))),
        };
        Row {
            name,
            dot: ratio.map(|ratio| (ratio.value(), palette::series(0))),
            interval: ratio.and_then(|ratio| ratio.interval(ALPHA)),
            in_doubt: effect == Effect::Unclear,
            remark,
            ..Row::default()
        }
    }
}
