//! The product of the axes, as series on each target.

use std::collections::{HashMap, HashSet};

use crate::model::limits::MAX_CONFIGS;
use crate::model::{Axis, BadInput, Config, SeriesGroup, Target, Value};
use crate::scenarios::{self, Scenario};

/// What a sweep is to cover.
pub struct Axes {
    pub scenarios: Vec<Scenario>,
    /// The values of every axis, at least one each. `None` leaves the choice to the scenario.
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
            let fix =
                "a private context has no shared queue, nor has a process; use --queue private";
            return Err(BadInput(fix.into()));
        }
        Ok(groups)
    }

    /// The scenario's series before a target has its say, if there are no more than `room`.
    fn product(&self, scenario: &Scenario, room: usize) -> Result<Vec<Config>, BadInput> {
        let mut axes: Vec<_> = Axis::of_series().filter(|&axis| scenario.has(axis)).collect();
        // The modes that are compared most vary fastest, and so run next to each other.
        axes.sort_by_key(|&axis| (axis == Axis::Queue, axis == Axis::Context));
        let count = axes.iter().map(|axis| self.values[axis].len()).fold(1, usize::saturating_mul);
        if count > room {
            return Err(BadInput(format!(
                "these axes make more than {MAX_CONFIGS} configs; \
                 take fewer values, for example --threads 1..64:x2"
            )));
        }
        let mut configs = vec![Config { scenario: scenario.name.clone(), ..Config::default() }];
        for axis in axes {
            let values = &self.values[&axis];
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
