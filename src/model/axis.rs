//! What an axis declares, and the texts that follow from it. The axes themselves are in `axes.rs`.

use std::fmt;
use std::str::FromStr;

use super::{Axis, Config, units};

/// The word that leaves an axis to the device.
pub const AUTO: &str = "auto";

/// A place on any axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Number(u64),
    Word(&'static str),
    Switch(bool),
}

/// What an axis can take.
#[derive(Clone, Copy)]
pub enum Values {
    Threads,
    Sizes,
    /// Whole numbers, called `name` in the help. `rule` answers any that `allows` refuses.
    Numbers {
        name: &'static str,
        allows: fn(u32) -> bool,
        rule: &'static str,
    },
    Words(&'static [&'static str]),
    /// A flag without a value, which does not sweep.
    Switch,
}

pub struct Declaration {
    pub values: Values,
    /// As a user would type it. Without one, the scenario's `fit` chooses.
    pub default: Option<&'static str>,
    /// The words among which `auto` picks. They do the same work, so runs match across them.
    pub auto: &'static [&'static str],
    /// What `diagnose` tries in place of any other value.
    pub control: Option<Value>,
    /// `{}` stands for the value.
    label: &'static str,
}

impl Declaration {
    pub(super) const fn of(values: Values) -> Self {
        Self { values, default: None, auto: &[], control: None, label: "{}" }
    }

    pub(super) const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    pub(super) const fn or_auto(self, auto: &'static [&'static str]) -> Self {
        Self { auto, ..self.or(AUTO) }
    }

    pub(super) const fn label(self, label: &'static str) -> Self {
        Self { label, ..self }
    }

    pub(super) const fn control(self, value: Value) -> Self {
        Self { control: Some(value), ..self }
    }
}

impl Axis {
    /// Without its dashes. It is also the key in a job's file. A file's axis has its name.
    pub fn flag(self) -> &'static str {
        if let Self::File(axis) = self { axis.name() } else { self.into() }
    }

    /// In the order of help, labels and commands.
    pub fn in_reading_order() -> impl Iterator<Item = Self> {
        const FIRST: [Axis; 4] = [Axis::Threads, Axis::Mem, Axis::Queue, Axis::Context];
        FIRST.into_iter().chain(Self::ALL.iter().copied().filter(|axis| !FIRST.contains(axis)))
    }

    /// Those on which series differ, which is all but `Threads`, in reading order.
    pub fn of_series() -> impl Iterator<Item = Self> {
        Self::in_reading_order().filter(|&axis| axis != Self::Threads)
    }

    /// What a record means that lacks this axis. `None` for an axis that every record has.
    pub fn implied(self) -> Option<Value> {
        if self == Self::Threads { None } else { Config::default().get(self) }
    }

    /// Whether `auto` can pick this value.
    pub fn is_automatic(self, value: Value) -> bool {
        matches!(value, Value::Word(word) if self.declaration().auto.contains(&word))
    }

    /// "5MiB": exact, to follow the flag. Empty for a switch.
    pub fn flag_value(self, value: Value) -> String {
        match (self.declaration().values, value) {
            (Values::Sizes, Value::Number(bytes)) => units::bytes_flag(bytes),
            _ => value.to_string(),
        }
    }

    /// The flag that gives this value, and what follows the flag.
    pub fn as_flag(self, value: Value) -> (&'static str, String) {
        match self {
            Self::File(axis) => ("set", format!("{axis}={value}")),
            _ => (self.flag(), self.flag_value(value)),
        }
    }

    /// "5 MiB", "shared queue". Empty for a switch that is off.
    pub fn label(self, value: Value) -> String {
        let Declaration { values, label, .. } = self.declaration();
        match (values, value) {
            _ if matches!(self, Self::File(_)) => format!("{} {value}", self.flag()),
            (_, Value::Switch(false)) => String::new(),
            (Values::Sizes, Value::Number(bytes)) => label.replace("{}", &units::bytes(bytes)),
            _ => label.replace("{}", &value.to_string()),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::Word(word) => word.fmt(out),
            Self::Switch(_) => Ok(()),
        }
    }
}

/// The type of one of [`Config`]'s fields.
pub(super) trait Field {
    fn value(self) -> Option<Value>;

    /// Panics on a value of another axis.
    fn of(value: Value) -> Self;
}

/// An enum that `words!` made.
pub(crate) trait Word: FromStr + Into<&'static str> {}

impl<T: Word> Field for T {
    fn value(self) -> Option<Value> {
        Some(Value::Word(self.into()))
    }

    fn of(value: Value) -> Self {
        value.to_string().parse().ok().expect("the word is one of the axis's")
    }
}

impl Field for u64 {
    fn value(self) -> Option<Value> {
        Some(Value::Number(self))
    }

    fn of(value: Value) -> Self {
        let Value::Number(number) = value else { panic!("{value:?} is no number") };
        number
    }
}

impl Field for u32 {
    fn value(self) -> Option<Value> {
        u64::from(self).value()
    }

    fn of(value: Value) -> Self {
        u64::of(value).try_into().expect("only sizes take more than 32 bits")
    }
}

impl Field for bool {
    fn value(self) -> Option<Value> {
        Some(Value::Switch(self))
    }

    fn of(value: Value) -> Self {
        value == Value::Switch(true)
    }
}

impl<T: Field> Field for Option<T> {
    fn value(self) -> Option<Value> {
        self?.value()
    }

    fn of(value: Value) -> Self {
        Some(T::of(value))
    }
}
