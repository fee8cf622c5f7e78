//! The steps of every track: where a speed moved to another level, and where a failure came or went.

use std::cmp::Reverse;

use super::levels::{self, Levels, Standard};
use super::track::{Appearances, History, Track};
use crate::analysis::stats::ALPHA;
use crate::analysis::{LoadChange, Point, Series, Side};
use crate::compare::failures::Grade;
use crate::compare::ratio::{Measure, Ratio, Verdict};
use crate::compare::statistics::{self, MAX_PRIOR_FREEDOM};
use crate::model::{Config, Judging};
use crate::report::machine;
use crate::report::text::percent;

/// The part of the chance of a false step that p99 gets.
const TAIL_SHARE: f64 = 0.1;
/// One stall moves a p99 far, so a level of it must last this many runs.
const TAIL_RUNS: usize = 3;

pub struct Trend<'a> {
    pub tracks: Vec<Track<'a>>,
    /// Track by track.
    pub series: Vec<SeriesTrend<'a>>,
    pub judging: Judging,
}

/// One series of one track.
pub struct SeriesTrend<'a> {
    pub track: Track<'a>,
    pub appearances: Appearances<'a>,
    /// By throughput, or by p50 at a fixed rate. The first speaks for the series.
    pub speeds: Vec<Speed<'a>>,
    /// The same by p99.
    pub tails: Vec<Speed<'a>>,
    /// In the order of time.
    pub steps: Vec<Step<'a>>,
}

pub struct Speed<'a> {
    /// Without threads, for the mean over all counts.
    pub config: &'a Config,
    pub measure: Measure,
    pub levels: Levels,
}

#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// The first run after it, by its place in the track.
    pub run: usize,
    pub config: &'a Config,
    pub change: Change<'a>,
    /// It came with a change of speed, which therefore says nothing about the driver.
    pub load_change: Option<LoadChange>,
}

/// A failure comes with the config that shows it.
#[derive(Clone, Copy)]
pub enum Change<'a> {
    Speed(Measure, Ratio),
    Broke(&'a Point<'a>),
    Fixed(&'a Point<'a>),
}

impl Step<'_> {
    pub fn verdict(&self) -> Verdict {
        if self.load_change.is_some() { Verdict::Inconclusive } else { self.direction() }
    }

    /// What was measured, whatever caused it.
    pub fn direction(&self) -> Verdict {
        match self.change {
            Change::Speed(_, ratio) => ratio.verdict,
            Change::Broke(_) => Verdict::Broke,
            Change::Fixed(_) => Verdict::Fixed,
        }
    }

    pub fn ratio(&self) -> Option<Ratio> {
        match self.change {
            Change::Speed(_, ratio) => Some(ratio),
            Change::Broke(_) | Change::Fixed(_) => None,
        }
    }

    pub fn measure(&self) -> Option<Measure> {
        match self.change {
            Change::Speed(measure, _) => Some(measure),
            Change::Broke(_) | Change::Fixed(_) => None,
        }
    }

    /// 0 for a change in failures.
    pub fn size(&self) -> f64 {
        self.ratio().map_or(0.0, |ratio| ratio.estimate.log.abs())
    }
}

impl<'a> SeriesTrend<'a> {
    /// The last run before the step that has this series.
    pub fn before(&self, step: &Step) -> &'a Side<'a> {
        let earlier = self.appearances.iter().rfind(|&&(run, _)| run < step.run);
        &self.track.runs[earlier.map_or(0, |&(run, _)| run)]
    }

    /// What is known to have changed with the step.
    pub fn changes(&self, step: &Step) -> Vec<String> {
        let load = step.load_change.map(|LoadChange { before, after }| {
            format!("other programs' share of the CPU: {} -> {}", percent(before), percent(after))
        });
        let recorded = machine::changes(self.before(step), &self.track.runs[step.run]);
        load.into_iter().chain(recorded).collect()
    }
}

impl<'a> Trend<'a> {
    /// `sides` comes from [`super::in_order`].
    pub fn of(sides: &'a [Side<'a>], judging: Judging) -> Self {
        let tracks = Track::all(sides);
        let of_track = |&track: &Track<'a>| track.series().into_iter().map(move |all| (track, all));
        let found: Vec<_> = tracks.iter().flat_map(of_track).collect();
        let main = |side: &Side, key: &Config| Measure::main_of(&side.run.info, key);
        let speeds = follow(&found, main, ALPHA * (1.0 - TAIL_SHARE), judging);
        let tails = follow(&found, |_, _| Measure::P99, ALPHA * TAIL_SHARE, judging);
        let all = found.into_iter().zip(speeds.into_iter().zip(tails));
        let series = all.map(|((track, appearances), (speeds, tails))| {
            let mut steps = speed_steps(&speeds, &tails);
            steps.extend(failure_steps(&appearances));
            steps.sort_by_key(|step| step.run);
            SeriesTrend { track, appearances, speeds, tails, steps }
        });
        Self { series: series.collect(), tracks, judging }
    }

    pub fn by_track(&self) -> impl Iterator<Item = &[SeriesTrend<'a>]> {
        self.series.chunk_by(|a, b| std::ptr::eq(a.track.runs, b.track.runs))
    }

    pub fn steps(&self) -> impl Iterator<Item = (&SeriesTrend<'a>, &Step<'a>)> {
        self.series.iter().flat_map(|series| series.steps.iter().map(move |step| (series, step)))
    }
}

/// The levels of every series by one measure, so that any false step has the chance `alpha`.
fn follow<'a>(
    all: &[(Track<'a>, Appearances<'a>)],
    measure_of: impl Fn(&Side, &Config) -> Measure,
    alpha: f64,
    Judging { threshold, .. }: Judging,
) -> Vec<Vec<Speed<'a>>> {
    let found = Vec::from_iter(all.iter().map(|(track, series)| {
        let measure = measure_of(&track.runs[series[0].0], &series[0].1.key);
        (measure, track.speeds(series, measure))
    }));
    let histories = || found.iter().flat_map(|(_, all)| all).map(|(_, readings)| readings);
    let noises: Vec<_> = histories().filter_map(|readings| levels::noise(readings)).collect();
    let prior = statistics::prior(&noises, MAX_PRIOR_FREEDOM);
    // Every place between two runs is a chance for a false step.
    let level = alpha / histories().map(|all| all.len() - 1).sum::<usize>().max(1) as f64;
    let speed = |measure, (config, readings): History<'a>| {
        let noise = levels::noise(&readings)
            .map(|own| prior.map_or(own, |prior| statistics::moderated(own, prior)));
        let least_runs = if measure == Measure::P99 { TAIL_RUNS } else { 1 };
        let standard = Standard { noise, level, threshold, least_runs };
        Speed { config, measure, levels: Levels::find(readings, standard) }
    };
    let of_series = |(measure, all): (_, Vec<_>)| all.into_iter().map(move |h| speed(measure, h));
    found.into_iter().map(|series| of_series(series).collect()).collect()
}

/// The thread counts and measures of a series move together, and that is one step. It is the whole
/// series', unless the mean hides a far larger one at some count, and p99's only if nothing else moved.
fn speed_steps<'a>(speeds: &[Speed<'a>], tails: &[Speed<'a>]) -> Vec<Step<'a>> {
    const FAR_LARGER: f64 = 1.5;
    let mut all = Vec::new();
    for &Speed { config, measure, ref levels } in speeds.iter().chain(tails) {
        let step = |(run, ratio, load_change)| Step {
            run,
            config,
            change: Change::Speed(measure, ratio),
            load_change,
        };
        all.extend(levels.steps().map(step));
    }
    let weight =
        |step: &Step| step.size() * if step.config.threads == 0 { FAR_LARGER } else { 1.0 };
    all.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    all.sort_by_key(|step| step.measure() == Some(Measure::P99));
    let mut kept: Vec<Step> = Vec::new();
    for step in all {
        let explains = |other: &Step| {
            let is_another = other.config != step.config || other.measure() != step.measure();
            is_another && other.run.abs_diff(step.run) <= 1 && other.direction() == step.direction()
        };
        if !kept.iter().any(explains) {
            kept.push(step);
        }
    }
    kept
}

/// How badly a series fails. A limit is worse the sooner it comes; where a race shows is luck.
type Badness = (Grade, Reverse<u32>);

fn worst<'a>(series: &'a Series<'a>) -> Option<(Badness, &'a Point<'a>)> {
    let badness = |point: &'a Point<'a>| {
        let grade = point.trials.iter().map(|trial| Grade::of(trial.outcome.status)).max()?;
        let threads = if grade == Grade::Limit { point.threads() } else { 0 };
        (grade != Grade::Sound).then_some(((grade, Reverse(threads)), point))
    };
    series.points.iter().rev().filter_map(badness).max_by_key(|&(badness, _)| badness)
}

/// A series broke where it first fails worse than it ever did. It is fixed where a failure of
/// every run stays away twice. One that comes and goes is neither, after its first time.
fn failure_steps<'a>(appearances: &Appearances<'a>) -> Vec<Step<'a>> {
    let reach = |series: &Series| {
        series.points.iter().filter(|point| point.attempts() > 0).map(Point::threads).max()
    };
    let ran: Vec<_> = appearances.iter().filter(|(_, series)| reach(series).is_some()).collect();
    let step = |run, point: &'a Point<'a>, change| Step {
        run,
        config: point.config,
        change,
        load_change: None,
    };
    let (mut steps, mut known, mut tried) = (Vec::new(), None::<(Badness, &Point)>, 0);
    // The runs that have failed since `known` began, unless one passed.
    let mut unbroken = Some(0);
    for (index, &&(run, series)) in ran.iter().enumerate() {
        match (worst(series), known) {
            (Some((badness, point)), _) if known.is_none_or(|(old, _)| badness > old) => {
                if point.threads() <= tried {
                    steps.push(step(run, point, Change::Broke(point)));
                }
                (known, unbroken) = (Some((badness, point)), Some(1));
            }
            (Some(_), _) => unbroken = unbroken.map(|runs| runs + 1),
            (None, Some((_, point))) if reach(series) >= Some(point.threads()) => {
                let stays_away = ran.get(index + 1).is_some_and(|(_, next)| worst(next).is_none());
                if stays_away && unbroken >= Some(2) {
                    steps.push(step(run, point, Change::Fixed(point)));
                    known = None;
                }
                unbroken = None;
            }
            (None, _) => {}
        }
        tried = tried.max(reach(series).unwrap_or(0));
    }
    steps
}
