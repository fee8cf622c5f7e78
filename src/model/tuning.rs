//! What `tune` searches, and for what.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Axis, Config, Value, Values};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// With the first value of every knob.
    pub defaults: Config,
    pub knobs: Vec<Knob>,
    pub budget: Duration,
    pub max_p99: Option<Duration>,
}

/// An axis that is searched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "KnobText", into = "KnobText")]
pub struct Knob {
    /// Its place among a job's groups.
    pub group: Option<usize>,
    pub axis: Axis,
    /// Two or more, the simplest first.
    pub values: Vec<Value>,
}

#[derive(Serialize, Deserialize)]
struct KnobText {
    group: Option<usize>,
    axis: String,
    values: Vec<String>,
}

impl From<Knob> for KnobText {
    fn from(Knob { group, axis, values }: Knob) -> Self {
        Self {
            group,
            axis: axis.flag().into(),
            values: values.iter().map(Value::to_string).collect(),
        }
    }
}

impl TryFrom<KnobText> for Knob {
    type Error = String;

    fn try_from(KnobText { group, axis: flag, values }: KnobText) -> Result<Self, String> {
        let read = || {
            let built_in = Axis::ALL.iter().copied().find(|axis| axis.flag() == flag);
            let axis = built_in.or_else(|| flag.parse().ok().map(Axis::File))?;
            let value = |text: &String| {
                let number = |allows: fn(u32) -> bool| {
                    text.parse().ok().filter(|&n| allows(n)).map(|n: u32| Value::Number(n.into()))
                };
                match axis.declaration().values {
                    Values::Words(words) => {
                        words.iter().find(|word| *word == text).map(|word| Value::Word(word))
                    }
                    Values::Threads => number(|count| count > 0),
                    Values::Numbers { allows, .. } => number(allows),
                    Values::Sizes | Values::Switch => None,
                }
            };
            let values: Vec<_> = values.iter().map(value).collect::<Option<_>>()?;
            (values.len() > 1).then_some(Self { group, axis, values })
        };
        read().ok_or_else(|| format!("tune cannot search {flag} over {}", values.join(",")))
    }
}
