//! A track: the runs of one target on one host, in the order of time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use super::levels::Reading;
use crate::analysis::{self, Series, Side, date_and_time, start_time, stats};
use crate::compare::matching;
use crate::compare::ratio::Measure;
use crate::model::{BadInput, Config, Run};
use crate::report::Look;
use crate::report::overview::is_about_speed;

/// A folder and its `results.csv` give starts that differ by less than this.
const SAME_START: Duration = Duration::from_secs(600);

/// The targets of `runs`, track by track. Each has its track's name and position.
pub fn in_order<'a>(runs: &'a [Run], look: &Look) -> Result<Vec<Side<'a>>, BadInput> {
    for run in runs {
        let (id, started) = (&run.info.run_id, &run.info.started);
        if start_time(run).is_none() {
            let example = "write it like 2026-03-01T02:00:00Z";
            return Err(BadInput(format!("run {id:?}: started is {started:?}; {example}")));
        }
        if run.info.machine.host.is_empty() {
            return Err(BadInput(format!("run {id:?} has no host, so it has no history")));
        }
    }
    let mut tracks: BTreeMap<(&str, &str), Vec<Side>> = BTreeMap::new();
    for side in analysis::sides(runs) {
        tracks.entry((&side.run.info.machine.host, &side.target.label)).or_default().push(side);
    }
    let several_hosts = tracks.keys().map(|(host, _)| host).collect::<BTreeSet<_>>().len() > 1;
    let name = |&(host, label): &(&str, &str)| match several_hosts {
        true => format!("{label}@{host}"),
        false => label.to_string(),
    };
    let names: Vec<String> = tracks.keys().map(name).collect();
    look.check_among(&Vec::from_iter(names.iter().map(|name| [name.as_str()])))?;
    let mut all = Vec::new();
    for (position, (mut sides, name)) in tracks.into_values().zip(&names).enumerate() {
        sides.sort_by_cached_key(|side| (time(side), &side.run.info.run_id));
        sides.dedup_by(|b, a| {
            a.run.info.run_id == b.run.info.run_id && time(b) < time(a) + SAME_START
        });
        let label = look.shown(&[name]).to_string();
        all.extend(sides.into_iter().map(|side| Side { label: label.clone(), position, ..side }));
    }
    Ok(all)
}

/// [`in_order`] refuses a run without one.
pub fn time(side: &Side) -> SystemTime {
    start_time(side.run).unwrap_or(SystemTime::UNIX_EPOCH)
}

#[derive(Clone, Copy)]
pub struct Track<'a> {
    /// Never empty.
    pub runs: &'a [Side<'a>],
}

/// One series in each run of a track that has it, with that run's place in the track.
pub type Appearances<'a> = Vec<(usize, &'a Series<'a>)>;

pub type History<'a> = (&'a Config, Vec<Reading>);

impl<'a> Track<'a> {
    pub fn all(sides: &'a [Side<'a>]) -> Vec<Self> {
        sides.chunk_by(|a, b| a.position == b.position).map(|runs| Self { runs }).collect()
    }

    pub fn newest(&self) -> &'a Side<'a> {
        &self.runs[self.runs.len() - 1]
    }

    /// The day of a run, and its time too if a neighbour has the same day.
    pub fn when(&self, run: usize) -> String {
        let (day, clock) = date_and_time(time(&self.runs[run]));
        let near = &self.runs[run.saturating_sub(1)..self.runs.len().min(run + 2)];
        let on_that_day = near.iter().filter(|side| date_and_time(time(side)).0 == day).count();
        if on_that_day > 1 { format!("{day} {clock} UTC") } else { day }
    }

    /// Runs that were not measured alike have their series apart.
    pub fn series(&self) -> Vec<Appearances<'a>> {
        let mut groups: BTreeMap<_, Appearances> = BTreeMap::new();
        for (run, side) in self.runs.iter().enumerate() {
            for series in &side.series {
                let terms = matching::terms(&side.run.info, &series.key);
                let key = (&series.key, is_about_speed(side.run), terms);
                groups.entry(key).or_default().push((run, series));
            }
        }
        groups.into_values().collect()
    }

    /// The speeds of the whole series, if it has several thread counts, then those of each count.
    pub fn speeds(&self, series: &Appearances<'a>, measure: Measure) -> Vec<History<'a>> {
        let (first, sample) = series[0];
        if !is_about_speed(self.runs[first].run) {
            return Vec::new();
        }
        let mut by_config: BTreeMap<&Config, Vec<Reading>> = BTreeMap::new();
        for &(run, series) in series {
            for point in &series.points {
                let log =
                    point.median(|measures| measure.speed(point.config, measures)).map(f64::ln);
                if let Some(log) = log.filter(|log| log.is_finite()) {
                    let reading = Reading { run, log, outside_load: point.outside_load() };
                    by_config.entry(point.config).or_default().push(reading);
                }
            }
        }
        // A count that a few runs tried, as bisection does, must not cut the series down to those.
        let usual: Vec<_> = by_config.values().filter(|all| all.len() * 2 > series.len()).collect();
        let mut by_run: BTreeMap<usize, Vec<&Reading>> = BTreeMap::new();
        for reading in usual.iter().copied().flatten() {
            by_run.entry(reading.run).or_default().push(reading);
        }
        let complete = by_run.into_iter().filter(|(_, all)| all.len() == usual.len());
        let mean = |(run, all): (usize, Vec<&Reading>)| {
            let outside_load = stats::mean(all.iter().filter_map(|one| one.outside_load));
            Some(Reading { run, log: stats::mean(all.iter().map(|one| one.log))?, outside_load })
        };
        let means = complete.filter_map(mean).collect();
        let mut all = Vec::new();
        if usual.len() > 1 {
            all.push((&sample.key, means));
        }
        all.extend(by_config);
        all.retain(|(_, readings): &(_, Vec<_>)| !readings.is_empty());
        all
    }
}
