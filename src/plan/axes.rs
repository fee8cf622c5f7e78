//! The product of the axes, as series on each target.

use std::collections::HashSet;

use crate::model::limits::MAX_CONFIGS;
use crate::model::{
    BadInput, Config, HostMemory, Matmul, SeriesGroup, Sharing, Target, Transfer, Wait,
};
use crate::scenarios::{Axis, Scenario};

/// The values of every axis. None of the lists is empty.
pub struct Axes {
    pub scenarios: Vec<&'static Scenario>,
    /// Ascending.
    pub threads: Vec<u32>,
    pub mem: Vec<u64>,
    pub queue: Vec<Sharing>,
    pub context: Vec<Sharing>,
    pub matrix: Vec<u32>,
    /// `None` is `auto`.
    pub kernel: Vec<Option<Matmul>>,
    /// `None` is an image where the device has them, else a buffer.
    pub transfer: Vec<Option<Transfer>>,
    pub host_memory: Vec<HostMemory>,
    pub wait: Vec<Wait>,
    pub global_lock: bool,
}

impl Axes {
    pub fn groups(&self, targets: &[Target]) -> Result<Vec<SeriesGroup>, BadInput> {
        let mut groups = Vec::new();
        let mut seen = HashSet::new();
        let mut configs = 0;
        for &scenario in &self.scenarios {
            let thread_counts = if scenario.has(Axis::Threads) { &self.threads[..] } else { &[1] };
            let each = thread_counts.len() * targets.len();
            for open in self.product(scenario, (MAX_CONFIGS - configs) / each)? {
                let on = |target: &Target| Config {
                    target: target.label.clone(),
                    ..(scenario.fit)(&open, &target.device)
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
                "a private context has no shared queue; use --context private --queue private";
            return Err(BadInput(fix.into()));
        }
        Ok(groups)
    }

    /// The scenario's series before a target has its say, if there are no more than `room`.
    fn product(&self, scenario: &Scenario, room: usize) -> Result<Vec<Config>, BadInput> {
        let first = Config {
            scenario: scenario.name.into(),
            global_lock: self.global_lock && scenario.has(Axis::GlobalLock),
            ..Config::default()
        };
        let mut product = Product { scenario, room, configs: vec![first] };
        product.times(Axis::Mem, &self.mem, |config, bytes| config.mem_bytes = Some(bytes))?;
        product.times(Axis::Matrix, &self.matrix, |config, order| config.matrix = Some(order))?;
        product.times(Axis::Kernel, &self.kernel, |config, kernel| config.kernel = kernel)?;
        product.times(Axis::Transfer, &self.transfer, |config, kind| config.transfer = kind)?;
        product.times(Axis::HostMemory, &self.host_memory, |c, kind| c.host_memory = Some(kind))?;
        product.times(Axis::Wait, &self.wait, |config, wait| config.wait = Some(wait))?;
        product.times(Axis::Context, &self.context, |config, kind| config.context = Some(kind))?;
        product.times(Axis::Queue, &self.queue, |config, kind| config.queue = Some(kind))?;
        let impossible = (Some(Sharing::Private), Some(Sharing::Shared));
        product.configs.retain(|config| (config.context, config.queue) != impossible);
        Ok(product.configs)
    }
}

struct Product<'a> {
    scenario: &'a Scenario,
    room: usize,
    configs: Vec<Config>,
}

impl Product<'_> {
    fn times<T: Copy>(
        &mut self,
        axis: Axis,
        values: &[T],
        set: fn(&mut Config, T),
    ) -> Result<(), BadInput> {
        let applies = self.scenario.has(axis);
        if self.configs.len() * if applies { values.len() } else { 1 } > self.room {
            return Err(BadInput(format!(
                "these axes make more than {MAX_CONFIGS} configs; \
                 take fewer values, for example --threads 1..64:x2"
            )));
        }
        if applies {
            let with = |config: &Config, &value: &T| {
                let mut config = config.clone();
                set(&mut config, value);
                config
            };
            self.configs =
                self.configs.iter().flat_map(|c| values.iter().map(move |v| with(c, v))).collect();
        }
        Ok(())
    }
}
