//! The axes that `tune` searches.

use super::Axes;
use crate::model::{Axis, BadInput, Knob, Value, Values};

/// In the order of the search, after a file's own: those that usually matter most first. The others
/// would change the work.
const SEARCHED: [Axis; 9] = [
    Axis::HostMemory,
    Axis::Depth,
    Axis::Threads,
    Axis::Context,
    Axis::Queue,
    Axis::Order,
    Axis::Wait,
    Axis::Transfer,
    Axis::Kernel,
];

/// Numbers ascend, and words start with the flag's default.
fn complexity(axis: Axis, value: Value) -> (bool, u64) {
    let declaration = axis.declaration();
    match (value, declaration.values) {
        (Value::Number(number), _) => (false, number),
        (Value::Word(word), Values::Words(words)) => {
            let is_usual = declaration.default.is_some_and(|default| default.starts_with(word));
            (!is_usual, words.iter().take_while(|&&other| other != word).count() as u64)
        }
        _ => (false, 0),
    }
}

impl Axes {
    /// Leaves each axis its simplest value, and gives a knob for each that had several.
    /// `group` is their place in a job, where every scenario has a context.
    pub fn take_knobs(&mut self, group: Option<usize>) -> Result<Vec<Knob>, BadInput> {
        let mut knobs = Vec::new();
        let mut own = Vec::new();
        for scenario in &self.scenarios {
            for axis in scenario.info.axes.iter().copied().map(Axis::File) {
                self.values.insert(axis, self.values_for(scenario, axis));
                own.push(axis);
            }
        }
        for axis in own.into_iter().chain(SEARCHED) {
            let is_taken = self.scenarios.iter().all(|scenario| {
                scenario.has(axis)
                    || axis == Axis::Context && group.is_some() && scenario.can_share_process
            });
            let all = self.values.get_mut(&axis).expect("every axis has a value");
            if all.len() > 1 {
                let auto =
                    || BadInput(format!("tune takes no auto in a list; name each {}", axis.flag()));
                let mut values: Vec<_> =
                    all.iter().copied().collect::<Option<_>>().ok_or_else(auto)?;
                values.sort_by_key(|&value| complexity(axis, value));
                values.dedup();
                *all = vec![Some(values[0])];
                knobs.extend((is_taken && values.len() > 1).then_some(Knob {
                    group,
                    axis,
                    values,
                }));
            }
        }
        Ok(knobs)
    }
}
