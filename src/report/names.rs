//! Short names for configs: only the axes on which they differ.

use std::collections::HashSet;

use crate::analysis::Side;
use crate::model::{Config, units};

const AXES: usize = 10;
const MEM: usize = 1;
const KERNEL: usize = 5;

fn phrases(config: &Config) -> [Option<String>; AXES] {
    [
        Some(config.scenario.clone()),
        config.mem_bytes.map(units::bytes),
        config.queue.map(|queue| format!("{queue} queue")),
        config.context.map(|context| format!("{context} context")),
        config.matrix.map(|order| format!("matrix {order}")),
        config.kernel.map(|kernel| format!("kernel {kernel}")),
        config.transfer.map(|transfer| transfer.to_string()),
        config.host_memory.map(|memory| format!("{memory} memory")),
        config.wait.map(|wait| format!("{wait} wait")),
        Some(if config.global_lock { "global lock" } else { "" }.to_string()),
    ]
}

/// "a, b", leaving out empty parts.
pub fn join<T: AsRef<str>>(parts: impl IntoIterator<Item = T>) -> String {
    let parts: Vec<T> = parts.into_iter().filter(|part| !part.as_ref().is_empty()).collect();
    parts.iter().map(T::as_ref).collect::<Vec<_>>().join(", ")
}

#[derive(Clone, Debug, Default)]
pub struct Names {
    varies: [bool; AXES],
    first: [Option<String>; AXES],
    several_sides: bool,
}

impl Names {
    pub fn among<'a>(configs: impl IntoIterator<Item = &'a Config>) -> Self {
        let mut names = Self::default();
        for config in configs {
            for (axis, phrase) in phrases(config).into_iter().enumerate() {
                let Some(phrase) = phrase else { continue };
                names.varies[axis] |= *names.first[axis].get_or_insert(phrase.clone()) != phrase;
            }
        }
        names
    }

    /// An axis on which the sides differ only from each other, as `--kernel auto` makes them,
    /// is neither named nor called common.
    pub fn of(sides: &[Side]) -> Self {
        fn keys<'a>(side: &'a Side) -> impl Iterator<Item = &'a Config> {
            side.series.iter().map(|series| &series.key)
        }
        let mut names = Self::among(sides.iter().flat_map(keys));
        let within = |side: &Side| {
            let mut names = Self::among(keys(side));
            // `auto` also picks by size, and then the kernel tells no two series apart.
            let mut seen = HashSet::new();
            names.varies[KERNEL] &=
                !keys(side).all(|key| seen.insert(Config { kernel: None, ..key.clone() }));
            names
        };
        let each: Vec<Self> = sides.iter().map(within).collect();
        for axis in MEM + 1..AXES {
            if names.varies[axis] && !each.iter().any(|side| side.varies[axis]) {
                (names.varies[axis], names.first[axis]) = (false, None);
            }
        }
        Self { several_sides: sides.len() > 1, ..names }
    }

    /// "20 MiB, shared queue". Empty when nothing varies.
    pub fn series(&self, config: &Config) -> String {
        let phrases = phrases(config).into_iter().zip(self.varies);
        join(phrases.filter_map(|(phrase, varies)| phrase.filter(|_| varies)))
    }

    /// The series' name, for a sentence that gives the size itself.
    pub fn besides_size(&self, config: &Config) -> String {
        self.series(&Config { mem_bytes: None, ..config.clone() })
    }

    /// "shared queue": what tells apart the series of one scenario and size.
    pub fn within_size(&self, config: &Config) -> String {
        self.series(&Config { scenario: String::new(), mem_bytes: None, ..config.clone() })
    }

    /// The side's label, when there is more than one.
    pub fn side<'a>(&self, side: &'a Side) -> &'a str {
        if self.several_sides { &side.label } else { "" }
    }

    /// "pocl, 20 MiB, shared queue".
    pub fn full(&self, side: &Side, config: &Config) -> String {
        join([self.side(side), &self.series(config)])
    }

    /// "8 threads x 20 MiB, shared queue".
    pub fn config(&self, config: &Config) -> String {
        join([config.load(), self.besides_size(config)])
    }

    /// What all the configs share.
    pub fn common(&self) -> String {
        let phrases = self.first.iter().zip(self.varies);
        join(phrases.filter_map(|(phrase, varies)| phrase.as_ref().filter(|_| !varies)))
    }
}

/// "[scope] sentence", or the sentence alone.
pub fn scoped(scope: &str, sentence: &str) -> String {
    if scope.is_empty() { sentence.to_string() } else { format!("[{scope}] {sentence}") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::sides;
    use crate::model::made_up::config;
    use crate::model::{Matmul, Run};

    #[test]
    fn the_kernel_is_named_only_where_it_tells_series_apart() {
        let name_with_second_at = |mib| {
            let mut run = Run::made_up("run");
            let second = Config {
                kernel: Some(Matmul::Block),
                mem_bytes: Some(mib * units::MIB),
                ..config("gpu", 1)
            };
            run.passed(config("gpu", 1), 1, 1.0);
            run.passed(second.clone(), 1, 1.0);
            Names::of(&sides(&[run])).series(&second)
        };
        assert_eq!(name_with_second_at(20), "20 MiB");
        assert_eq!(name_with_second_at(5), "kernel block");
    }
}
