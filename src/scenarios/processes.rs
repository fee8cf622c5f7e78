//! How a trial's threads are spread over the processes that run at once.

use std::time::Duration;

use super::Scenario;
use super::scenario::Demands;
use crate::model::limits::MAX_PROCESSES;
use crate::model::units::MIB;
use crate::model::{
    Assignment, Axis, Config, Contexts, DeviceKind, Footprint, JobGroup, Place, Settings,
};

/// An allowance for what each process after the first takes to load the driver and its compiler.
const PROCESS_HOST_BYTES: u64 = 128 * MIB;
/// The same for its context on a GPU.
const PROCESS_GPU_BYTES: u64 = 256 * MIB;
/// Odd, and with bits in both halves, since some data takes only the low half of a seed.
const SEED_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// The threads of one group in one process. A trial that is no job has one group.
pub struct Share<'a> {
    pub group: usize,
    /// The number of its first thread in the trial.
    pub first_thread: u32,
    pub scenario: &'a Scenario,
    pub assignment: Assignment,
    pub demands: Demands,
}

/// The shares of each process.
pub struct Processes<'a>(pub Vec<Vec<Share<'a>>>);

impl<'a> Processes<'a> {
    /// The error is why the trial cannot run.
    pub fn of(scenario: &'a Scenario, trial: &Assignment) -> Result<Self, String> {
        let groups = match scenario.members() {
            None => vec![(scenario, trial.clone())],
            Some(_) => {
                let groups = trial.config.groups.iter();
                groups.map(|group| of_group(scenario, trial, group)).collect::<Result<_, _>>()?
            }
        };
        let (mut together, mut apart) = (Vec::<Vec<Share>>::new(), Vec::new());
        let mut next_thread = 0;
        for (group, (scenario, mut whole)) in groups.into_iter().enumerate() {
            let is_apart = whole.config.of_each_process().is_some();
            if !scenario.has(Axis::Context) {
                // Such a group either joins the job's context, or makes one for all its threads.
                whole.config.context.take_if(|context| *context != Contexts::Shared);
            }
            for mut assignment in split(whole)? {
                assignment.settings.profile &= scenario.can_profile;
                let Assignment { config, target, settings, .. } = &assignment;
                let demands = scenario.demands(config, target, settings)?;
                // A process has one set of drivers.
                let fitting = together
                    .iter_mut()
                    .find(|shares| shares[0].assignment.target.isolated == target.isolated);
                let first_thread = next_thread;
                next_thread += config.threads;
                let share = Share { group, first_thread, scenario, assignment, demands };
                match fitting {
                    _ if is_apart => apart.push(vec![share]),
                    Some(shares) => shares.push(share),
                    None => together.push(vec![share]),
                }
            }
        }
        together.append(&mut apart);
        if together.len() > MAX_PROCESSES {
            return Err(too_many());
        }
        place(&mut together, next_thread);
        Ok(Self(together))
    }

    pub fn shares(&self) -> impl Iterator<Item = &Share<'a>> {
        self.0.iter().flatten()
    }

    /// Of all processes: on the device with this label, or on all devices, and on the host.
    pub fn footprint(&self, target: Option<&str>) -> Footprint {
        let mut total = Footprint::default();
        for (nth, shares) in self.0.iter().enumerate() {
            for (place, Share { assignment, demands, .. }) in shares.iter().enumerate() {
                let mut own = demands.footprint;
                if nth > 0 && place == 0 {
                    let on_gpu = assignment.target.device.kind == DeviceKind::Gpu;
                    own.host = own.host.saturating_add(PROCESS_HOST_BYTES);
                    own.device = own.device.saturating_add(u64::from(on_gpu) * PROCESS_GPU_BYTES);
                }
                total.host = total.host.saturating_add(own.host);
                if target.is_none_or(|label| label == assignment.target.label) {
                    total.device = total.device.saturating_add(own.device);
                    total.largest_object = total.largest_object.max(own.largest_object);
                } else if assignment.target.device.unified_memory {
                    total.host = total.host.saturating_add(own.device);
                }
            }
        }
        total
    }
}

fn too_many() -> String {
    format!("a trial has at most {MAX_PROCESSES} processes")
}

fn of_group<'a>(
    job: &'a Scenario,
    trial: &Assignment,
    JobGroup { name, config, rate }: &JobGroup,
) -> Result<(&'a Scenario, Assignment), String> {
    let members = job.members().expect("only a job has groups");
    let scenario = members.scenarios.iter().find(|scenario| scenario.name == config.scenario);
    // A rerun may have changed the drivers that the trial's own target is loaded with.
    let mut targets = [&trial.target].into_iter().chain(&members.targets);
    let (scenario, target) = (scenario.zip(targets.find(|target| target.label == config.target)))
        .ok_or_else(|| {
        format!("the run lacks the scenario or the target of the group {name}")
    })?;
    let assignment = Assignment {
        config: config.clone(),
        file: scenario.info.file.clone(),
        target: target.clone(),
        settings: Settings { rate: rate.map(f64::from), ..trial.settings.clone() },
        ..trial.clone()
    };
    Ok((scenario, assignment))
}

/// One assignment for each thread that has a process of its own, or else the whole.
fn split(whole: Assignment) -> Result<Vec<Assignment>, String> {
    let Config { threads, .. } = whole.config;
    let Some(config) = whole.config.of_each_process() else { return Ok(vec![whole]) };
    if threads as usize > MAX_PROCESSES {
        return Err(too_many());
    }
    let rate = whole.settings.rate;
    let of_thread = |thread: u32| Assignment {
        config: config.clone(),
        settings: Settings { rate: rate.map(|all| all / f64::from(threads)), ..whole.settings },
        place: Place {
            delay: Duration::from_secs_f64(rate.map_or(0.0, |all| f64::from(thread) / all)),
            ..Place::default()
        },
        ..whole.clone()
    };
    Ok((0..threads).map(of_thread).collect())
}

/// Tells each share of the others, and gives it data that none of them has.
fn place(processes: &mut [Vec<Share>], threads: u32) {
    let other_assignments = processes.iter().map(Vec::len).sum::<usize>().saturating_sub(1);
    for shares in processes {
        let mut first_slot = 0;
        for Share { first_thread, assignment, .. } in shares {
            let Assignment { config, settings, place, .. } = assignment;
            let other_threads = threads - config.threads;
            *place = Place { first_slot, other_threads, other_assignments, ..*place };
            first_slot += config.threads as usize;
            let step = SEED_STEP.wrapping_mul((*first_thread).into());
            settings.seed = settings.seed.wrapping_add(step);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::made_up::config;
    use crate::model::{DEFAULT_SCENARIO, Target};

    #[test]
    fn a_files_threads_have_a_process_each_in_a_sweep_and_stay_together_in_a_job() {
        let file =
            crate::scenarios::all().find(|it| it.program().is_some() && it.has(Axis::Context));
        let file = file.unwrap();
        let threads_and_contexts = |scenario, config| {
            let all = Processes::of(scenario, &Assignment::of(config, Target::default())).unwrap();
            Vec::from_iter(
                all.shares().map(|it| &it.assignment.config).map(|it| (it.threads, it.context)),
            )
        };
        let job = Scenario::of_job("job:a", vec![file.clone()], &[]);
        let with = |context| Config {
            scenario: file.name.clone(),
            context: Some(context),
            ..config("", 2)
        };
        let each = (1, Some(Contexts::Shared));
        assert_eq!(threads_and_contexts(file, with(Contexts::Process)), [each, each]);
        for context in [Contexts::Process, Contexts::Private] {
            let group = JobGroup { config: with(context), ..JobGroup::default() };
            assert_eq!(
                threads_and_contexts(&job, Config::of_job("job:a", vec![group])),
                [(2, None)]
            );
        }
    }

    #[test]
    fn groups_share_a_process_unless_their_threads_have_their_own() {
        let group = |threads, context, rate: Option<f64>| JobGroup {
            name: String::new(),
            config: Config { context: Some(context), ..config("", threads) },
            rate: rate.map(Into::into),
        };
        let groups = vec![
            group(2, Contexts::Shared, None),
            group(2, Contexts::Process, Some(10.0)),
            group(3, Contexts::Private, None),
        ];
        let cycle = crate::scenarios::find(DEFAULT_SCENARIO).unwrap();
        let job = Scenario::of_job("job:a", vec![cycle.clone()], &[]);
        let trial = Assignment::of(Config::of_job("job:a", groups), Target::default());
        let processes = Processes::of(&job, &trial).unwrap();
        let facts = |Share { group, first_thread, assignment: it, .. }: &Share| {
            let pace = it.settings.rate.map(|rate| (rate, it.place.delay.as_millis()));
            (*group, *first_thread, it.place.first_slot, it.config.threads, pace)
        };
        let found = processes.0.iter().map(|shares| Vec::from_iter(shares.iter().map(facts)));
        let expected = [
            vec![(0, 0, 0, 2, None), (2, 4, 2, 3, None)],
            vec![(1, 2, 0, 1, Some((5.0, 0)))],
            vec![(1, 3, 0, 1, Some((5.0, 100)))],
        ];
        assert_eq!(Vec::from_iter(found), expected);
        let seeds = processes.shares().map(|share| share.assignment.settings.seed as u32);
        assert_eq!(std::collections::HashSet::<u32>::from_iter(seeds).len(), 4);
        let own: u64 = processes.shares().map(|share| share.demands.footprint.host).sum();
        assert_eq!(processes.footprint(None).host, own + 2 * PROCESS_HOST_BYTES);
    }
}
