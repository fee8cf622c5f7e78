//! Flags that were given and do nothing, or something other than they say.

use std::time::Duration;

use clap::parser::ValueSource;
use clap::{ArgMatches, Command, FromArgMatches};

use crate::model::units::{bytes, duration_flag};
use crate::model::{Axis, Config, RunInfo};
use crate::scenarios::{self, Scenario, Shape};

/// A size may be rounded by this factor without a word.
const SILENT_ROUNDING: f64 = 1.1;

/// The flags on the command line, as against those left at their defaults.
///
/// Flatten it before them, since clap removes each value as it fills its field.
pub struct Given(Vec<String>);

impl Given {
    pub fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|given| given == flag)
    }

    /// A sentence for each flag that the plan has no use for.
    pub fn idle_in(&self, info: &RunInfo) -> Vec<String> {
        let (plan, settings) = (&info.plan, &info.plan.settings);
        let chosen: Vec<_> =
            info.scenarios.keys().filter_map(|name| scenarios::of_run(info, name).ok()).collect();
        let none = |takes: &dyn Fn(&Scenario) -> bool| !chosen.iter().any(takes);
        let ignored = match &chosen[..] {
            [only] => format!("{} does not take it", only.name),
            _ => "none of these scenarios takes it".into(),
        };
        let not_followed = match chosen.iter().any(|one| one.info.file.is_some()) {
            true => format!("{ignored}; a file follows it with `queue $queue $order`"),
            false => ignored.clone(),
        };
        let loops = |scenario: &Scenario| scenario.shape != Shape::OncePerProcess;
        let outlasts_window = |interval: Duration| interval > settings.duration;
        let one_count = plan.groups.iter().all(|group| group.thread_counts.len() == 1);

        let mut cases: Vec<(&str, bool, &str)> = Vec::new();
        for &axis in Axis::ALL {
            let why = if let Axis::Queue | Axis::Order = axis { &not_followed } else { &ignored };
            cases.push((axis.flag(), none(&|one| one.has(axis)), why));
        }
        cases.push(("profile", none(&|one| one.can_profile), &ignored));
        cases.extend(["rate", "interval"].map(|flag| (flag, none(&loops), &*ignored)));
        cases.extend([
            (
                "interval",
                settings.cycles.is_none() && settings.interval.is_some_and(outlasts_window),
                "it is longer than --duration",
            ),
            ("keep-going", one_count, "each series has only one thread count"),
            ("threshold", info.targets.len() < 2, "there is only one target"),
        ]);
        cases.retain(|&(flag, idle, _)| idle && self.has(flag));
        cases.dedup_by_key(|(flag, ..)| *flag);
        cases.iter().map(|(flag, _, why)| format!("--{flag} does nothing here: {why}")).collect()
    }
}

/// A sentence if `--interval` had to be raised.
pub fn raised_interval(asked: Option<Duration>, info: &RunInfo) -> Option<String> {
    let (asked, used) =
        asked.zip(info.plan.settings.interval).filter(|(asked, used)| asked != used)?;
    Some(format!("--interval {} is too short; using {}", duration_flag(asked), duration_flag(used)))
}

/// A sentence for the first of the sizes `asked` that rounding changed by much.
pub fn rounded_size(asked: &[u64], info: &RunInfo) -> Option<String> {
    let series = info.plan.groups.iter().flat_map(|group| &group.series);
    let mut used: Vec<u64> =
        series.flat_map(Config::and_groups).filter_map(|config| config.mem_bytes).collect();
    used.sort_unstable();
    asked.iter().find_map(|&asked| {
        let above = used.partition_point(|&size| size < asked);
        let around = used.iter().skip(above.saturating_sub(1)).take(2);
        let nearest = *around.min_by_key(|size| size.abs_diff(asked))?;
        (asked.max(nearest) as f64 > asked.min(nearest) as f64 * SILENT_ROUNDING).then(|| {
            format!("--mem {} is rounded to {}, to fit whole rows", bytes(asked), bytes(nearest))
        })
    })
}

impl FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let ids = matches.ids().map(clap::Id::as_str);
        let typed = ids.filter(|id| matches.value_source(id) == Some(ValueSource::CommandLine));
        Ok(Self(typed.map(|id| id.replace('_', "-")).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl clap::Args for Given {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
