//! A saved verdict, with the trials behind it, and its tables.

use std::collections::BTreeMap;

use super::controls;
use super::state::State;
use crate::analysis::limit::lost_time::Place;
use crate::analysis::limit::{Control, Controls, Limit};
use crate::model::units::count;
use crate::model::{Run, SpeedSubject, Trial};
use crate::report::document::{Cell, Table};
use crate::report::names::{Names, join};
use crate::report::text::{number, percent, span, times};

/// A call is shown if the threads spend this part of their time in it, at any count.
const SHOWN_SHARE: f64 = 0.05;
const SHOWN_CALLS: usize = 6;

pub struct Answer<'a> {
    pub run: &'a Run,
    pub subject: SpeedSubject,
    pub state: State,
    pub measured: Controls<'a>,
}

pub fn place_name(place: Place<'_>) -> &str {
    place.unwrap_or("between calls")
}

impl<'a> Answer<'a> {
    pub fn of(run: &'a Run, subject: &SpeedSubject) -> Self {
        let measured = controls::measured(&run.info, subject, &run.trials);
        Self { run, subject: subject.clone(), state: State::of(run), measured }
    }

    pub fn limit(&self) -> Limit {
        self.state.verdict.as_ref().map_or(Limit::Unknown, |verdict| verdict.limit)
    }

    /// The best is first.
    pub fn cures(&self) -> &[Control] {
        self.state.verdict.as_ref().map_or(&[], |verdict| &verdict.cures)
    }

    pub fn name(&self, control: Control) -> String {
        controls::name(&self.subject, control)
    }

    /// "cycle, 20 MiB, private queue, ..., 8 threads".
    pub fn workload(&self) -> String {
        let (config, groups) = (self.subject.varied(), &self.subject.config.groups);
        let own = join([Names::among([config]).common(), count(config.threads.into(), "thread")]);
        let Some(name) = self.subject.group_name() else { return own };
        let others = join(groups.iter().map(|group| &group.name).filter(|other| *other != name));
        let beside = if others.is_empty() { others } else { format!(", beside {others}") };
        format!("the group {name} ({own}){beside}")
    }

    /// Each control that has no speed, with the trial that says why.
    pub fn left_out(&self) -> Vec<(Control, &'a Trial)> {
        let all = controls::sorted(&self.subject, &self.run.trials).into_iter();
        all.filter_map(|(control, trials)| Some((control, controls::obstacle(&trials)?))).collect()
    }

    pub fn controls_table(&self) -> Table {
        let row = |&control: &Control| {
            let speed = self.measured.speed(control)?;
            let gain = self.measured.gain(control).filter(|_| control != Control::Unchanged);
            Some(vec![
                Cell::text(self.name(control)),
                Cell::measure(Some(speed.value()), number),
                Cell::text(gain.map(|gain| times(gain.ratio)).unwrap_or_default()),
                Cell::text(gain.map(|gain| span((gain.low, gain.high))).unwrap_or_default()),
                Cell::measure(self.measured.cpu_use(control), percent),
                Cell::count(speed.count as u32),
            ])
        };
        let against = format!("against {}", self.name(Control::Unchanged));
        let header = ["control", "cycles/s", &against, "95% interval", "CPU use", "trials"];
        Table::new(&header, self.measured.trials.keys().filter_map(row), usize::MAX)
    }

    /// Where the threads spend the most time, at any count.
    pub fn main_places(&self) -> Vec<Place<'a>> {
        let mut most: BTreeMap<Place, f64> = BTreeMap::new();
        let counts = self.measured.thread_counts();
        for (place, shares) in counts.flat_map(|count| self.measured.whereabouts(count)) {
            let most = most.entry(place).or_default();
            *most = most.max(shares.total());
        }
        let mut places = Vec::from_iter(most.into_iter().filter(|it| it.1 >= SHOWN_SHARE));
        places.sort_by(|a, b| b.1.total_cmp(&a.1));
        places.into_iter().take(SHOWN_CALLS).map(|(place, _)| place).collect()
    }

    /// A column for each count of threads, and a row for each call and state.
    pub fn threads_table(&self) -> Table {
        let counts = Vec::from_iter(self.measured.thread_counts());
        let columns = Vec::from_iter(counts.iter().map(|&it| self.measured.whereabouts(it)));
        let row = |place: Place, is_running: bool| {
            let shares = Vec::from_iter(columns.iter().map(|column| {
                let shares = column.get(&place).copied().unwrap_or_default();
                (!column.is_empty()).then_some(if is_running {
                    shares.running
                } else {
                    shares.blocked
                })
            }));
            let state = if is_running { "running" } else { "blocked" };
            let names = [place_name(place), state].map(Cell::text).into_iter();
            let cells = shares
                .iter()
                .map(|&share| Cell::measure(share, |it| format!("{:.0}%", it * 100.0)));
            let matters = shares.iter().flatten().any(|&share| share >= SHOWN_SHARE / 2.0);
            matters.then(|| names.chain(cells).collect())
        };
        let places = self.main_places().into_iter();
        let rows = places.flat_map(|place| [row(place, true), row(place, false)]).flatten();
        let names = Vec::from_iter(counts.iter().map(|&count| self.name(count)));
        let header =
            ["a thread's time", "state"].into_iter().chain(names.iter().map(String::as_str));
        Table::new(&Vec::from_iter(header), rows, usize::MAX)
    }
}
