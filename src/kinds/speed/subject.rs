//! Which series of a run is examined, and with how many threads.

use std::collections::{BTreeMap, BTreeSet};

use super::controls::{MOST_PROCESSES, processes};
use crate::analysis::limit::SCALES;
use crate::analysis::stats::median;
use crate::analysis::{groups_of, passing_measures};
use crate::model::{Axis, BadInput, Measures, Perturb, Purpose, Run, Sharing, SpeedSubject, Trial};
use crate::report::text::some_of;
use crate::scenarios;

/// More threads only make the controls slower, unless the loss needs them.
const USUAL_THREADS: u32 = 8;
/// Private queues must scale this much better before a shared one is what needs explaining.
const CLEARLY_BETTER: f64 = 1.5;

/// How the user narrows the choice.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    /// Words that the series must all have.
    pub series: &'a [String],
    pub trial: Option<u32>,
}

/// A series at the count that shows how it scales.
#[derive(Clone)]
struct Candidate {
    subject: SpeedSubject,
    /// What a thread makes there, as a part of what it makes at the lowest count.
    efficiency: f64,
}

/// Of the series that are wanted, the one that scales worst.
pub fn pick(run: &Run, wanted: Wanted) -> Result<SpeedSubject, BadInput> {
    let plan = &run.info.plan;
    if !matches!(plan.purpose, Purpose::Sweep | Purpose::Tune(_)) {
        let command = plan.purpose.command();
        return Err(BadInput(format!(
            "--speed takes a sweep or a job, and this is a run of `{command}`"
        )));
    } else if plan.settings.rate.is_some() {
        return Err(BadInput("--rate set this run's speed; sweep without it first".into()));
    }
    let mut candidates = candidates(run);
    if candidates.is_empty() {
        return Err(BadInput(
            "--speed needs a passing trial of work that can have more threads, without a rate or \
             the global lock; this run has none"
                .into(),
        ));
    }
    if let Some(id) = wanted.trial {
        candidates = of_trial(run, id, candidates)?;
    }
    let known = BTreeSet::from_iter(candidates.iter().flat_map(|it| words(&it.subject)));
    candidates.retain(|candidate| {
        let own = words(&candidate.subject);
        wanted.series.iter().all(|word| own.iter().any(|own| names(word, own)))
    });
    let worst = candidates.iter().min_by(|a, b| a.efficiency.total_cmp(&b.efficiency));
    let Some(worst) = worst else {
        let (asked, known) = (wanted.series.join(","), some_of(known, 40, ", "));
        return Err(BadInput(format!("no series that passed is {asked}; --series takes {known}")));
    };
    Ok(with_private_queues(worst, &candidates).unwrap_or(worst).subject.clone())
}

/// Where they scale about as badly, the shared queue would only hide the cause.
fn with_private_queues<'a>(shared: &Candidate, all: &'a [Candidate]) -> Option<&'a Candidate> {
    let mut config = shared.subject.varied().series();
    (config.queue.replace(Sharing::Private) == Some(Sharing::Shared)).then_some(())?;
    let series = shared.subject.with(config);
    let private = all.iter().find(|other| other.subject.with_threads(0) == series)?;
    let speedup = private.efficiency * f64::from(private.subject.varied().threads);
    let is_as_bad = private.efficiency < shared.efficiency * CLEARLY_BETTER;
    (is_as_bad || speedup < CLEARLY_BETTER && private.efficiency < SCALES).then_some(private)
}

/// Each group of the trial that runs as fast as it can, with its speed if the trial passed.
fn subjects_in(trial: &Trial) -> Vec<(SpeedSubject, Option<f64>)> {
    let config = &trial.ticket.config;
    let parts = groups_of(trial).into_iter().enumerate().filter(|(_, part)| {
        let is_slowed = part.config.global_lock || config.perturbation() != Perturb::Off;
        part.group.is_none_or(|group| group.rate.is_none()) && !is_slowed
    });
    let subjects = parts.map(|(index, part)| {
        let subject = SpeedSubject { config: config.clone(), group: part.group.and(Some(index)) };
        let speed = passing_measures(trial).and(part.measures).and_then(Measures::cycles_per_s);
        (subject, speed.filter(|&speed| speed > 0.0))
    });
    subjects.collect()
}

/// What the run found for one series.
#[derive(Default)]
struct Points {
    speeds: BTreeMap<u32, Vec<f64>>,
    failed: BTreeSet<u32>,
}

fn candidates(run: &Run) -> Vec<Candidate> {
    let mut series: BTreeMap<SpeedSubject, Points> = BTreeMap::new();
    for trial in &run.trials {
        for (subject, speed) in subjects_in(trial) {
            let (points, threads) =
                (series.entry(subject.with_threads(0)).or_default(), subject.varied().threads);
            speed
                .into_iter()
                .for_each(|speed| points.speeds.entry(threads).or_default().push(speed));
            points.failed.extend(trial.outcome.status.is_failure().then_some(threads));
        }
    }
    let is_threaded = |name: &&String| {
        scenarios::of_run(&run.info, name).is_ok_and(|scenario| scenario.has(Axis::Threads))
    };
    let threaded = BTreeSet::from_iter(run.info.scenarios.keys().filter(is_threaded));
    series.retain(|series, _| threaded.contains(&series.varied().scenario));
    let candidate = |(series, points): (SpeedSubject, Points)| {
        // The controls stay below a count that failed.
        let first_failed = points.failed.first().copied().unwrap_or(u32::MAX);
        let speeds = points.speeds.into_iter().take_while(|&(threads, _)| threads < first_failed);
        let speeds = speeds.filter_map(|(threads, all)| Some((threads, median(all)?)));
        let (threads, efficiency) = telling_count(&Vec::from_iter(speeds))?;
        Some(Candidate {
            subject: within_limits(&series, threads.min(first_failed - 1))?,
            efficiency,
        })
    };
    series.into_iter().filter_map(candidate).collect()
}

/// With as many of `threads` as the limit on processes allows.
fn within_limits(series: &SpeedSubject, threads: u32) -> Option<SpeedSubject> {
    let mut subjects = (2..=threads).rev().map(|threads| series.with_threads(threads));
    subjects.find(|subject| processes(&subject.config) <= MOST_PROCESSES)
}

/// The count to examine and the efficiency there, from speeds by ascending count.
fn telling_count(speeds: &[(u32, f64)]) -> Option<(u32, f64)> {
    let (&(fewest, first), &(most, _)) = speeds.first().zip(speeds.last())?;
    let usual = if most == 1 { USUAL_THREADS } else { most.min(USUAL_THREADS) };
    let efficiency =
        |threads: u32, speed: f64| speed / first * f64::from(fewest) / f64::from(threads);
    let mut later = speeds[1..].iter().filter(|&&(threads, _)| threads >= usual);
    let Some(&(next, speed)) = later.clone().next() else { return Some((usual, f64::INFINITY)) };
    if fewest >= usual {
        return Some((usual, efficiency(next, speed)));
    }
    // Fewer threads are unlikely to make more than the next count did.
    let at_usual = efficiency(usual, speed);
    let first_loss = later.find(|&&(threads, speed)| efficiency(threads, speed) < SCALES);
    Some(match first_loss {
        Some(&(threads, speed)) if at_usual >= SCALES => (threads, efficiency(threads, speed)),
        _ => (usual, at_usual),
    })
}

/// The series of one trial, at that trial's count unless it is 1.
fn of_trial(run: &Run, id: u32, all: Vec<Candidate>) -> Result<Vec<Candidate>, BadInput> {
    let trial = run.trials.iter().find(|trial| trial.ticket.id == id);
    let trial = trial.ok_or_else(|| BadInput(format!("this run has no trial {id}")))?;
    let own = subjects_in(trial).into_iter().filter_map(|(subject, speed)| {
        speed?;
        let series = all.iter().find(|it| it.subject.with_threads(0) == subject.with_threads(0))?;
        let subject = within_limits(&subject, subject.varied().threads);
        Some(Candidate { subject: subject.unwrap_or(series.subject.clone()), ..*series })
    });
    let problem = "did not pass, or its work has a rate, the global lock or only one thread";
    let own = Some(Vec::from_iter(own)).filter(|own| !own.is_empty());
    own.ok_or_else(|| BadInput(format!("trial {id} has no speed to examine: it {problem}")))
}

/// "mem=20MiB", "queue=shared", and so on.
fn words(subject: &SpeedSubject) -> Vec<String> {
    let config = subject.varied();
    let mut words = vec![("device", config.target.clone()), ("scenario", config.scenario.clone())];
    words.extend(subject.group_name().map(|name| ("group", name.to_string())));
    let value = |axis: Axis| Some((axis.flag(), axis.flag_value(config.get(axis)?)));
    let axes = Axis::of_series().chain(config.own_axes());
    words.extend(axes.filter_map(value).filter(|(_, value)| !value.is_empty()));
    words.into_iter().map(|(name, value)| format!("{name}={value}")).collect()
}

/// The name before the value may be left out.
fn names(asked: &str, word: &str) -> bool {
    let value = word.split_once('=').map_or(word, |(_, value)| value);
    [word, value].iter().any(|own| own.eq_ignore_ascii_case(asked.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::made_up::config;
    use crate::model::{Config, Contexts, DEFAULT_SCENARIO, HostMemory, Status};

    /// Each series has a speed at 1, 2, 4 and so on.
    fn sweep(series: &[(Config, &[f64])]) -> Run {
        let mut run = Run::made_up("run");
        run.info.scenarios.insert(DEFAULT_SCENARIO.into(), Default::default());
        for (config, speeds) in series {
            for (power, &speed) in speeds.iter().enumerate() {
                run.passed(config.with_threads(1 << power), 1, speed);
            }
        }
        run
    }

    fn picked(run: &Run, series: &[&str]) -> Config {
        let series = &Vec::from_iter(series.iter().map(ToString::to_string));
        pick(run, Wanted { series, trial: None }).unwrap().config
    }

    const FLAT: &[f64] = &[190.0, 218.0, 200.0, 179.0, 160.0, 150.0];
    const LINEAR_TO_16: &[f64] = &[1.0, 2.0, 4.0, 8.0, 15.0, 16.0];

    #[test]
    fn a_shared_queue_is_examined_only_if_private_ones_do_clearly_better() {
        let private = config("gpu", 8);
        let shared = Config { queue: Some(Sharing::Shared), ..private.clone() };
        let pinned = Config { host_memory: Some(HostMemory::Pinned), ..private.clone() };
        let run = sweep(&[
            (private.clone(), FLAT),
            (shared.clone(), &[190.0, 180.0, 175.0, 170.0]),
            (pinned.clone(), &[1097.0, 1300.0, 1330.0, 1339.0]),
        ]);
        assert_eq!(picked(&run, &[]), private);
        assert_eq!(picked(&run, &["5mib", "queue=shared"]), shared);
        assert_eq!(picked(&run, &["pinned"]), pinned);
        assert_eq!(picked(&sweep(&[(private, LINEAR_TO_16), (shared.clone(), FLAT)]), &[]), shared);
    }

    #[test]
    fn the_controls_stay_below_a_count_that_failed() {
        let mut run = sweep(&[(config("gpu", 0), FLAT)]);
        run.ended(config("gpu", 8), 2, Status::Crash);
        assert_eq!(picked(&run, &[]).threads, 4);
        run.ended(config("gpu", 2), 2, Status::Crash);
        assert!(pick(&run, Wanted::default()).is_err());
    }

    #[test]
    fn more_than_eight_threads_run_only_if_the_loss_needs_them() {
        let threads = |config, speeds| picked(&sweep(&[(config, speeds)]), &[]).threads;
        assert_eq!(threads(config("gpu", 0), FLAT), 8);
        assert_eq!(threads(config("gpu", 0), &FLAT[..3]), 4);
        assert_eq!(threads(config("gpu", 0), &LINEAR_TO_16[..5]), 8);
        assert_eq!(threads(config("gpu", 0), LINEAR_TO_16), 32);
        let processes = Config { context: Some(Contexts::Process), ..config("gpu", 0) };
        assert_eq!(threads(processes, LINEAR_TO_16), 16);
        assert_eq!(telling_count(&[(1, 190.0), (64, 150.0)]).unwrap().0, 8);
    }
}
