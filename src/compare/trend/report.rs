//! The report of a trend: one screen, `changes.csv` and the page.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::charts;
use super::gate::{ENOUGH_RUNS, Objection};
use super::steps::{Change, SeriesTrend, Step, Trend};
use super::track::{Track, time};
use crate::analysis::{LoadChange, Side, date_and_time};
use crate::compare::gate::GateResult;
use crate::compare::ratio::Measure;
use crate::compare::report::ensure_place;
use crate::compare::rows::{RATIO, with_ratio};
use crate::compare::wording::{self, heading, interval, label, outcome, times, tone};
use crate::files::Dir;
use crate::model::units::count;
use crate::model::{BadInput, Config, Judging};
use crate::report::columns::{Row, write_csv};
use crate::report::document::{Cell, Finding, PAGE_ROWS, Section, Table, Tone, at_most};
use crate::report::json::array;
use crate::report::names::Names;
use crate::report::text::{percent, shorten, some_of};
use crate::report::{Look, machine, page, terminal};

const CHANGES: &str = "changes.csv";

pub struct TrendReport<'a> {
    sides: &'a [Side<'a>],
    trend: Trend<'a>,
    objections: Vec<(Track<'a>, Objection<'a>)>,
    names: Names,
}

type Found<'t, 'a> = (&'t SeriesTrend<'a>, &'t Step<'a>);

impl<'a> TrendReport<'a> {
    /// `sides` comes from [`super::in_order`].
    pub fn new(sides: &'a [Side<'a>], judging: Judging) -> Self {
        let trend = Trend::of(sides, judging);
        Self { sides, objections: trend.objections(), trend, names: Names::of(sides) }
    }

    pub fn ensure_place(dir: &Path) -> Result<(), BadInput> {
        ensure_place(dir, CHANGES, "trend")
    }

    /// `None` unless the user asked for the gate.
    pub fn gate(&self) -> Option<GateResult> {
        let gravest = self.objections.first().map(|(_, objection)| objection.result());
        self.trend.judging.gate.then(|| gravest.unwrap_or(GateResult::Passed))
    }

    /// At most 40 lines of 100 columns.
    pub fn summary(&self) -> String {
        terminal::one_screen(|rows| self.answer(rows))
    }

    /// With up to `limit` steps.
    fn answer(&self, limit: usize) -> Vec<Section> {
        let events = self.events();
        let sentences = events.iter().map(|event| self.sentence(event));
        vec![
            Section::new("", [self.headline(events.len())]),
            Section::new("", at_most(limit, sentences, "changes.csv, which --out writes")),
            Section::new("", self.cautions()),
            Section::new("", self.gate_sentence()),
        ]
    }

    fn headline(&self, steps: usize) -> Finding {
        let runs: BTreeSet<_> = self.sides.iter().map(|s| std::ptr::from_ref(s.run)).collect();
        let hosts: BTreeSet<_> = self.sides.iter().map(|s| &s.run.info.machine.host).collect();
        let starts = || self.sides.iter().map(time);
        let [first, last] =
            [starts().min(), starts().max()].map(|at| at.map(date_and_time).unwrap_or_default().0);
        let days = if first == last { format!("on {last}") } else { format!("{first} to {last}") };
        let found = match steps {
            0 => format!("No step of {} or more", percent(self.trend.judging.threshold)),
            _ => count(steps as u64, "step"),
        };
        let (runs, hosts) = (count(runs.len() as u64, "run"), count(hosts.len() as u64, "host"));
        Finding::new(Tone::Neutral, format!("{found} in {runs} on {hosts}, {days}."))
    }

    /// The steps that a track took in one run and one direction: the bad first, then the newest.
    fn events(&self) -> Vec<Vec<Found<'_, 'a>>> {
        let mut events: BTreeMap<_, Vec<Found>> = BTreeMap::new();
        for (series, step) in self.trend.steps() {
            let (side, verdict) = (&series.track.runs[step.run], step.verdict());
            let kind = (verdict, step.direction());
            let key = (tone(verdict) != Tone::Bad, Reverse(time(side)), side.position, kind);
            events.entry(key).or_default().push((series, step));
        }
        events.into_values().collect()
    }

    fn sentence(&self, event: &[Found]) -> Finding {
        let largest = event.iter().rev().max_by(|a, b| a.1.size().total_cmp(&b.1.size()));
        let &(series, step) = largest.unwrap_or(&event[0]);
        let (side, when) = (&series.track.runs[step.run], series.track.when(step.run));
        let (name, config) = (label(side), self.names.config(step.config));
        let mut text = match step.change {
            Change::Broke(point) => {
                format!("On {when}, {name} broke at {config}: {}", outcome(point))
            }
            Change::Fixed(point) => {
                format!("From {when} on, {name} is fixed at {config}, which had {}", outcome(point))
            }
            Change::Speed(measure, ratio) => {
                let subject = match measure {
                    Measure::Throughput => name,
                    measure => format!("the {} of {name}", heading(measure)),
                };
                let (figure, at) = (times(ratio.value()), wording::at(step.config, &self.names));
                format!("From {when} on, {subject} is {figure}{at}{}", interval(&ratio))
            }
        };
        text += &match event.len() - 1 {
            0 => ".".to_string(),
            more => format!(", and likewise in {more} more series."),
        };
        if step.load_change.is_some() {
            text += " That is inconclusive, since the outside load changed with it.";
        }
        let changes = series.changes(step).into_iter().map(|change| shorten(&change, 120));
        let changed = match some_of(changes, 4, "; ") {
            none if none.is_empty() => "nothing that clstress records".to_string(),
            changes => changes,
        };
        let run = shorten(&side.run.info.run_id, 40);
        let details = vec![format!("First in run {run}. Changed with it: {changed}.")];
        Finding { details, ..Finding::new(tone(step.verdict()), text) }
    }

    fn cautions(&self) -> Vec<Finding> {
        let mut texts = Vec::new();
        let short = self.objections.iter().filter(|(_, why)| matches!(why, Objection::TooFewRuns));
        let short = some_of(short.map(|(track, _)| label(track.newest())), 3, ", ");
        if !short.is_empty() {
            texts.push(format!(
                "Under {ENOUGH_RUNS} runs of {short} have the same configs and settings as the \
                 newest, which is too few to tell a step from noise. `clstress compare` needs two."
            ));
        }
        let mut outliers = BTreeSet::new();
        for series in &self.trend.series {
            let each = series.speeds.first().into_iter().flat_map(|speed| &speed.levels.outliers);
            let name = label(series.track.newest());
            outliers.extend(each.map(|one| format!("{name} on {}", series.track.when(one.run))));
        }
        if !outliers.is_empty() {
            let runs = some_of(outliers, 3, ", ");
            texts.push(format!(
                "These runs are outliers, and the next run was normal again: {runs}."
            ));
        }
        texts.into_iter().map(|text| Finding::new(Tone::Caution, text)).collect()
    }

    fn gate_sentence(&self) -> Option<Finding> {
        let gate = self.gate()?;
        let Some(&(track, objection)) = self.objections.first() else {
            let threshold = percent(self.trend.judging.threshold);
            let why = format!("no newest run broke, or is {threshold} slower than its history");
            return Some(wording::gate(gate, &why));
        };
        let slower = |config: &Config, ratio: &_| {
            let at = wording::at(config, &self.names);
            format!("than its history{at}{}", interval(ratio))
        };
        let why = match objection {
            Objection::Broken(point) => format!("fails at {}", self.names.config(point.config)),
            Objection::Slower(config, measure, ratio) => {
                let has = if measure == Measure::P99 { "has a p99" } else { "is" };
                format!("{has} {} {}", times(ratio.value()), slower(config, &ratio))
            }
            Objection::LoadChanged(config, ratio, LoadChange { before, after }) => format!(
                "is {} {}, but other programs took {} of the CPU, against {} before",
                times(ratio.value()),
                slower(config, &ratio),
                percent(after),
                percent(before)
            ),
            Objection::MaybeSlower(config, ratio) => {
                format!("may be {} {}", times(ratio.value()), slower(config, &ratio))
            }
            Objection::Untested(config) => format!("lacks trials of {}", self.names.config(config)),
            Objection::TooFewRuns => "has too short a history".to_string(),
        };
        Some(wording::gate(gate, &format!("the newest run of {} {why}", label(track.newest()))))
    }

    fn rows(&self) -> impl Iterator<Item = Row> {
        self.events().into_iter().flatten().map(|found| row(Some(found), &self.names))
    }

    /// Writes `changes.csv`, the charts, the page and the findings.
    pub fn write(&self, dir: &Dir, look: &Look) -> Result<()> {
        const SUMMARY_STEPS: usize = 5;
        write_csv(dir, CHANGES, row(None, &self.names), self.rows())?;
        let pictures = charts::figures(&self.trend, &self.names).save(dir, look)?;
        let answer = self.answer(SUMMARY_STEPS).into_iter().flat_map(|section| section.blocks);
        let mut sections = vec![Section::new("Trend", answer.chain(pictures.first))];
        sections.extend(pictures.sections);
        sections.push(Section::new("Every step", [self.table()]).folded());
        let newest: Vec<Side> = self.trend.tracks.iter().map(|t| t.newest().clone()).collect();
        sections.extend(machine::sections(&newest));
        let title = look.title.as_deref().unwrap_or("clstress trend");
        page::write(dir, title, &machine::devices(&newest), &sections)
    }

    fn table(&self) -> Table {
        let rows = self.events().into_iter().flatten().map(|(series, step)| {
            let verdict = step.verdict();
            vec![
                Cell::text(&series.track.newest().label),
                Cell::text(series.track.when(step.run)),
                Cell::text(self.names.varied(step.config)),
                Cell::text(verdict).toned(tone(verdict)),
                Cell::text(step.measure().map(|it| it.to_string()).unwrap_or_default()),
                wording::cell(step.ratio()),
                wording::interval_cell(step.ratio()),
                Cell::text(series.changes(step).join("; ")),
            ]
        });
        let header =
            ["target", "from", "config", "verdict", "by", "speed", "95% interval", "changed"];
        Table::new(&header, rows, PAGE_ROWS)
    }

    pub fn json(&self) -> Value {
        let sentences = self.events().iter().map(|e| self.sentence(e).text).collect::<Vec<_>>();
        json!({
            "threshold": self.trend.judging.threshold,
            "gate": self.gate().map(|gate| gate.to_string()),
            "findings": sentences,
            "cautions": self.cautions().into_iter().map(|each| each.text).collect::<Vec<_>>(),
            "changes": array(self.rows()),
        })
    }
}

pub fn sample_row() -> Row {
    row(None, &Names::default())
}

/// `None` gives only the columns.
fn row(found: Option<Found>, names: &Names) -> Row {
    let (side, step) = found.map(|(series, step)| (&series.track.runs[step.run], step)).unzip();
    let failure = step.and_then(|step| match step.change {
        Change::Broke(point) | Change::Fixed(point) => Some(point.status()),
        Change::Speed(..) => None,
    });
    let blank = &Config::default();
    let config = step.map_or(blank, |step| step.config);
    let row = Row::default()
        .word("host", side.map(|side| &side.run.info.machine.host))
        .word("target", side.map(|side| &side.target.label))
        .word("run_id", side.map(|side| &side.run.info.run_id))
        .word("started", side.map(|side| humantime::format_rfc3339_seconds(time(side))))
        .config(config)
        .word("verdict", step.map(Step::verdict))
        .word("measure", step.and_then(Step::measure));
    with_ratio(row, RATIO, step.and_then(Step::ratio))
        .word("status", failure)
        .word("reference_run_id", found.map(|(of, step)| &of.before(step).run.info.run_id))
        .word("changed", found.map(|(series, step)| series.changes(step).join("; ")))
        .measured_group(config, names)
}
