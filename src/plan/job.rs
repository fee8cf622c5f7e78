//! A job's groups, and the mixes of them that a run tries.

use std::collections::{HashMap, HashSet};
use std::slice;

use super::{Axes, Choice, choose};
use crate::model::limits::{MAX_CONFIGS, MAX_THREADS};
use crate::model::{
    Axis, BadInput, Config, Contexts, JOB_PREFIX, JobFile, JobGroup, Rate, SeriesGroup, Target,
};
use crate::scenarios::Scenario;

pub struct Job {
    pub file: JobFile,
    pub groups: Vec<GroupAxes>,
}

/// What one group is to cover.
pub struct GroupAxes {
    pub name: String,
    pub axes: Axes,
    /// The axes that the file names. The others have one usual value.
    pub given: HashSet<Axis>,
    /// Empty for a group that is not paced.
    pub rates: Vec<f64>,
    /// Empty for a group that runs on the run's targets.
    pub devices: Vec<Choice>,
}

impl Job {
    /// Its name in a run.
    pub fn name(&self) -> String {
        format!("{JOB_PREFIX}{}", self.file.stem)
    }

    /// Its groups' scenarios and its own, for `run.json`.
    pub fn scenarios(&self, targets: &[Target]) -> Vec<Scenario> {
        let all = Vec::from_iter(self.groups.iter().flat_map(|group| group.axes.scenarios.clone()));
        [vec![Scenario::of_job(&self.name(), all.clone(), targets)], all].concat()
    }

    /// The targets that it runs on, and every mix: on each of `usual` in turn, but for the groups
    /// that name a device among `all`. Each paced group comes first, alone.
    pub fn plan(
        &self,
        usual: &[Target],
        all: &[Target],
    ) -> Result<(Vec<Target>, Vec<SeriesGroup>), BadInput> {
        let mut mixes = Vec::new();
        for target in usual {
            mixes.extend(self.mixes(target, all, MAX_CONFIGS / usual.len())?);
        }
        let alone = mixes.iter().flat_map(|mix| {
            let paced = mix.groups.iter().filter(|group| group.rate.is_some());
            paced.map(|group| mix.with_only(group))
        });
        let (mut seen, mut places) = (HashSet::new(), HashMap::new());
        let mut planned: Vec<SeriesGroup> = Vec::new();
        for mix in alone.chain(mixes.iter().cloned()).filter(|mix| seen.insert(mix.clone())) {
            // The same work on each target takes turns.
            let work = |group: &JobGroup| JobGroup { config: group.config.work(), ..group.clone() };
            let work = Vec::from_iter(mix.groups.iter().map(work));
            let place = *places.entry(work).or_insert_with(|| {
                planned.push(SeriesGroup { series: Vec::new(), thread_counts: vec![mix.threads] });
                planned.len() - 1
            });
            planned[place].series.push(mix.series());
        }
        let mut used: HashSet<_> =
            mixes.iter().flat_map(Config::and_groups).map(|config| &config.target).collect();
        let targets = usual.iter().chain(all).filter(|target| used.remove(&target.label));
        Ok((targets.cloned().collect(), planned))
    }

    /// One config of each group, in every way, if there are no more than `room`.
    fn mixes(&self, usual: &Target, all: &[Target], room: usize) -> Result<Vec<Config>, BadInput> {
        let mut mixes = vec![Vec::new()];
        for group in &self.groups {
            let choices = (group.choices(usual, all, room / mixes.len()))
                .map_err(|BadInput(why)| BadInput(format!("the group {}: {why}", group.name)))?;
            let with = |mix: &Vec<JobGroup>, one| [mix, slice::from_ref(one)].concat();
            mixes = mixes.iter().flat_map(|mix| choices.iter().map(|one| with(mix, one))).collect();
        }
        mixes.into_iter().map(|groups| checked(Config::of_job(&self.name(), groups))).collect()
    }
}

fn checked(mix: Config) -> Result<Config, BadInput> {
    if u64::from(mix.threads) > MAX_THREADS {
        return Err(BadInput(format!("the groups have more than {MAX_THREADS} threads together")));
    }
    let together = || mix.groups.iter().filter(|it| it.config.context != Some(Contexts::Process));
    let [locked, free] = [true, false].map(|on| together().find(|it| it.config.global_lock == on));
    if let Some((locked, free)) = locked.zip(free) {
        return Err(BadInput(format!(
            "global-lock holds for a whole process, and the group {} shares one with {}; \
             give it to both, or give one of them context = \"process\"",
            locked.name, free.name
        )));
    }
    if let Some(first) = together().next()
        && let Some(other) = together().find(|it| it.config.perturb != first.config.perturb)
    {
        return Err(BadInput(format!(
            "perturb holds for a whole process, and the group {} shares one with {}; \
             give both one value, or give one of them context = \"process\"",
            first.name, other.name
        )));
    }
    Ok(mix)
}

impl GroupAxes {
    /// Every config that the group takes, if there are no more than `room`.
    fn choices(
        &self,
        usual: &Target,
        all: &[Target],
        room: usize,
    ) -> Result<Vec<JobGroup>, BadInput> {
        let targets = match self.devices[..] {
            [] => vec![usual.clone()],
            _ => choose(all, &self.devices, false)?,
        };
        let mut rates = Vec::from_iter(self.rates.iter().map(|&rate| Some(Rate::from(rate))));
        rates.resize(rates.len().max(1), None);
        let mut choices = Vec::new();
        for SeriesGroup { series, thread_counts } in self.axes.groups(&targets)? {
            for series in series.iter().flat_map(|series| self.in_each_context(series)) {
                if choices.len() + thread_counts.len() * rates.len() > room {
                    let why =
                        format!("the job has more than {MAX_CONFIGS} mixes; take fewer values");
                    return Err(BadInput(why));
                }
                for &threads in &thread_counts {
                    let (name, config) = (&self.name, series.with_threads(threads));
                    let paced =
                        |&rate| JobGroup { name: name.clone(), config: config.clone(), rate };
                    choices.extend(rates.iter().map(paced));
                }
            }
        }
        Ok(choices)
    }

    /// In a job even a scenario without the axis is with the other groups, or apart from them.
    fn in_each_context(&self, series: &Config) -> Vec<Config> {
        let mut scenarios = self.axes.scenarios.iter();
        if series.context.is_some() {
            return vec![series.clone()];
        } else if scenarios.any(|one| one.name == series.scenario && !one.can_share_process) {
            return vec![Config { context: Some(Contexts::Process), ..series.clone() }];
        }
        let with = |&value| {
            let mut config = series.clone();
            config.set(Axis::Context, value);
            config
        };
        self.axes.values[&Axis::Context].iter().map(with).collect()
    }
}
