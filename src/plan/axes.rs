//! The product of the axes, as series on each target.

use std::collections::{HashMap, HashSet};

use crate::model::limits::{MAX_COMBINATIONS, MAX_CONFIGS};
use crate::model::{Axis, BadInput, Config, SeriesGroup, Target, Value};
use crate::program::Setting;
use crate::program::syntax::Parameter;
use crate::scenarios::{self, Scenario};

/// What a sweep is to cover.
pub struct Axes {
    pub scenarios: Vec<Scenario>,
    /// The values of every built-in axis, at least one each, and of the files' axes that were set.
    /// `None` leaves the choice to the scenario.
    pub values: HashMap<Axis, Vec<Option<Value>>>,
}

impl Axes {
    /// Each is kept once, however often it is named.
    pub fn add_scenario(&mut self, new: &Scenario) {
        if self.scenarios.iter().all(|known| known.name != new.name) {
            self.scenarios.push(new.clone());
        }
    }

    pub fn numbers(&self, axis: Axis) -> Vec<u64> {
        let number = |value: &Option<Value>| match value {
            Some(Value::Number(number)) => Some(*number),
            _ => None,
        };
        self.values[&axis].iter().filter_map(number).collect()
    }

    /// The values of one of the scenario's axes.
    pub(super) fn values_for(&self, scenario: &Scenario, axis: Axis) -> Vec<Option<Value>> {
        match (self.values.get(&axis), axis, scenario.program()) {
            (None, Axis::File(own), Some(program)) => {
                let declared = program.values_of(own).unwrap_or_default();
                declared.iter().map(|&number| Some(Value::Number(number))).collect()
            }
            // A file's configs name a context only where it was chosen, as those of earlier runs.
            (Some(only), Axis::Context, Some(_)) if only[..] == [Some(Value::Word("shared"))] => {
                vec![None]
            }
            (values, ..) => values.cloned().unwrap_or_default(),
        }
    }

    /// Refuses a file with axes of its own that is illegal in any config, on no device in particular.
    pub fn lint(&self) -> Result<(), BadInput> {
        for scenario in &self.scenarios {
            let Some(program) = scenario.program().filter(|it| it.has_axes()) else { continue };
            let has_threads = scenario.has(Axis::Threads) && program.uses(Parameter::Threads);
            let counts = if has_threads { self.numbers(Axis::Threads) } else { vec![1] };
            for series in self.product(scenario, MAX_CONFIGS / counts.len())? {
                for &threads in &counts {
                    let config = scenarios::fit_size(&series.with_threads(threads as u32));
                    let compiled = config.of_each_process().unwrap_or_else(|| config.clone());
                    let Err(mut problem) = program.compile(Setting::nominal(&compiled)) else {
                        continue;
                    };
                    let threads = has_threads.then(|| ("threads", threads.to_string()));
                    let flags = threads.into_iter().chain(config.axes());
                    let flags =
                        String::from_iter(flags.map(|(flag, it)| format!(" --{flag} {it}")));
                    problem.message = format!("with{flags}: {}", problem.message);
                    return Err(BadInput(problem.render(&scenario.name, &program.file.text)));
                }
            }
        }
        Ok(())
    }

    pub fn groups(&self, targets: &[Target]) -> Result<Vec<SeriesGroup>, BadInput> {
        let mut threads: Vec<_> = self.numbers(Axis::Threads).iter().map(|&n| n as u32).collect();
        threads.sort_unstable();
        threads.dedup();
        let mut groups = Vec::new();
        let mut seen = HashSet::new();
        let mut configs = 0;
        for scenario in &self.scenarios {
            let thread_counts = if scenario.has(Axis::Threads) { &threads[..] } else { &[1] };
            let each = thread_counts.len() * targets.len();
            for open in self.product(scenario, (MAX_CONFIGS - configs) / each)? {
                let on = |target: &Target| Config {
                    target: target.label.clone(),
                    ..scenario.fit(&open, &target.device)
                };
                let mut series: Vec<_> = targets.iter().map(on).collect();
                // Rounding, or `auto`, can make two values one.
                series.retain(|config| seen.insert(config.clone()));
                if !series.is_empty() {
                    configs += each;
                    groups.push(SeriesGroup { series, thread_counts: thread_counts.to_vec() });
                }
            }
        }
        if groups.is_empty() {
            let fix = "a shared queue needs --context shared; use --queue private";
            return Err(BadInput(fix.into()));
        }
        Ok(groups)
    }

    /// The scenario's series before a target has its say, if there are no more than `room`.
    fn product(&self, scenario: &Scenario, room: usize) -> Result<Vec<Config>, BadInput> {
        let mut axes: Vec<_> = Axis::of_series().filter(|&axis| scenario.has(axis)).collect();
        let own = Vec::from_iter(scenario.info.axes.iter().copied().map(Axis::File));
        let combinations = |axes: &[Axis]| {
            let lengths = axes.iter().map(|&axis| self.values_for(scenario, axis).len());
            lengths.fold(1, usize::saturating_mul)
        };
        if combinations(&own) > MAX_COMBINATIONS {
            return Err(BadInput(format!(
                "the axes of {} make more than {MAX_COMBINATIONS} combinations; take fewer values",
                scenario.name
            )));
        }
        axes.extend(own);
        // The modes that are compared most vary fastest, and so run next to each other.
        axes.sort_by_key(|&axis| (axis == Axis::Queue, axis == Axis::Context));
        if combinations(&axes) > room {
            return Err(BadInput(format!(
                "these axes make more than {MAX_CONFIGS} configs; \
                 take fewer values, for example --threads 1..64:x2"
            )));
        }
        let mut configs = vec![Config { scenario: scenario.name.clone(), ..Config::default() }];
        for axis in axes {
            let values = self.values_for(scenario, axis);
            let with = |config: &Config, value| {
                let mut config = config.clone();
                config.set(axis, value);
                config
            };
            configs = configs.iter().flat_map(|c| values.iter().map(|&v| with(c, v))).collect();
        }
        configs.retain(Config::is_possible);
        Ok(configs)
    }
}

/// The nearest size to `bytes` that `config` could have. No device has a say in sizes.
pub fn fitted_size(config: &Config, bytes: u64) -> u64 {
    let asked = Config { mem_bytes: Some(bytes), ..config.clone() };
    scenarios::fit_size(&asked).mem_bytes.unwrap_or(bytes)
}
