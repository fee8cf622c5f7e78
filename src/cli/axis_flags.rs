//! A flag for each declared axis, and its values as people type them.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches};

use super::parse::{self, List};
use crate::model::{AUTO, Axis, Value, Values};

/// `None` leaves the choice to the scenario.
type Choices = Vec<Option<Value>>;

#[derive(Clone)]
pub struct AxisFlags(pub HashMap<Axis, Choices>);

fn flag(axis: Axis) -> Arg {
    let declaration = axis.declaration();
    let flag = Arg::new(axis.flag()).long(axis.flag()).help(axis.help());
    let flag = match declaration.values {
        Values::Switch => return flag.action(ArgAction::SetTrue),
        Values::Threads => flag.value_name("COUNTS"),
        Values::Sizes => flag.value_name("SIZES"),
        Values::Numbers { name, .. } => flag.value_name(name),
        Values::Words(_) => flag.value_name("WORDS").value_delimiter(','),
    };
    flag.action(ArgAction::Append)
        .default_value(declaration.default)
        .value_parser(Parser::new(axis))
}

/// The values in `text`, which is spelt as after the axis's flag.
pub fn choices(axis: Axis, text: &str) -> Result<Choices, String> {
    let parser = Parser::new(axis);
    match axis.declaration().values {
        Values::Switch => match text.trim().to_lowercase().parse() {
            Ok(on) => Ok(vec![Some(Value::Switch(on))]),
            Err(_) => Err("expected true or false".into()),
        },
        Values::Words(_) => parse::joined(text.split(',').map(|word| parser.choices(word))),
        _ => parser.choices(text),
    }
}

#[derive(Clone)]
struct Parser {
    axis: Axis,
    /// The values so far. clap keeps those of a repeated flag until it has read the whole line.
    count: Arc<AtomicUsize>,
}

impl Parser {
    fn new(axis: Axis) -> Self {
        Self { axis, count: Arc::default() }
    }

    fn words(&self) -> Option<impl Iterator<Item = &'static str>> {
        let declaration = self.axis.declaration();
        let Values::Words(words) = declaration.values else { return None };
        let auto = (!declaration.auto.is_empty()).then_some(AUTO);
        Some(auto.into_iter().chain(words.iter().copied()))
    }

    fn choices(&self, text: &str) -> Result<Choices, String> {
        let numbers = |List(all)| all.into_iter().map(Value::Number).map(Some).collect();
        match self.axis.declaration().values {
            Values::Threads => parse::threads(text).map(numbers),
            Values::Sizes => parse::sizes(text).map(numbers),
            Values::Numbers { allows, rule, .. } => {
                parse::numbers(text, allows).map(numbers).ok_or_else(|| rule.into())
            }
            Values::Words(_) | Values::Switch => {
                let words: Vec<_> = self.words().into_iter().flatten().collect();
                match words.iter().find(|word| word.eq_ignore_ascii_case(text.trim())) {
                    Some(&AUTO) => Ok(vec![None]),
                    Some(word) => Ok(vec![Some(Value::Word(word))]),
                    None => Err(format!("expected {}", words.join(" or "))),
                }
            }
        }
    }
}

impl TypedValueParser for Parser {
    type Value = Choices;

    fn parse_ref(
        &self,
        command: &Command,
        flag: Option<&Arg>,
        value: &OsStr,
    ) -> Result<Choices, clap::Error> {
        let parser = self.clone();
        let counted = move |text: &str| {
            let choices = parser.choices(text)?;
            let earlier = parser.count.fetch_add(choices.len(), Relaxed);
            parse::ensure_few(earlier + choices.len()).map(|()| choices)
        };
        counted.parse_ref(command, flag, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.words()?.map(PossibleValue::new)))
    }
}

impl clap::Args for AxisFlags {
    fn augment_args(command: Command) -> Command {
        command.args(Axis::in_reading_order().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for AxisFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let choices = |axis: Axis| {
            let id = axis.flag();
            if let Values::Switch = axis.declaration().values {
                return vec![Some(Value::Switch(matches.get_flag(id)))];
            }
            let given = matches.get_many::<Choices>(id);
            given.map_or(vec![None], |lists| lists.flatten().copied().collect())
        };
        Ok(Self(Axis::ALL.iter().map(|&axis| (axis, choices(axis))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clap::Args;

    use super::*;
    use crate::model::Config;

    fn parsed(flags: &str) -> Result<AxisFlags, clap::Error> {
        let command = AxisFlags::augment_args(Command::new("clstress").no_binary_name(true));
        AxisFlags::from_arg_matches(&command.try_get_matches_from(flags.split_whitespace())?)
    }

    /// All the values of an axis that has few.
    fn samples(axis: Axis) -> Vec<Value> {
        match axis.declaration().values {
            Values::Words(words) => words.iter().copied().map(Value::Word).collect(),
            Values::Switch => vec![Value::Switch(false), Value::Switch(true)],
            Values::Numbers { allows, .. } => {
                (0..1000).filter(|&n| allows(n)).map(|n| Value::Number(n.into())).collect()
            }
            Values::Threads | Values::Sizes => [1, 3072].map(Value::Number).into(),
        }
    }

    #[test]
    fn every_value_of_every_axis_comes_back_from_a_rerun_command() {
        for axis in Axis::of_series() {
            for value in samples(axis) {
                let mut config = Config::default();
                config.set(axis, Some(value));
                assert_eq!(config.get(axis), Some(value));
                let flags =
                    config.axes().into_iter().map(|(flag, text)| format!("--{flag} {text}"));
                assert_eq!(parsed(&flags.collect::<String>()).unwrap().0[&axis], [Some(value)]);
            }
        }
    }

    #[test]
    fn a_declaration_names_only_values_of_its_axis() {
        for &axis in Axis::ALL {
            let declaration = axis.declaration();
            let auto = declaration.auto.iter().copied().map(Value::Word);
            for value in auto.chain(declaration.control).chain(axis.implied()) {
                assert!(samples(axis).contains(&value), "{value:?} of {axis:?}");
            }
        }
    }

    #[test]
    fn the_manual_has_every_flag_and_column() {
        for axis in Axis::ALL {
            let (flag, column) = (format!("`--{}", axis.flag()), format!("`{}`", axis.column()));
            assert!(include_str!("../../docs/commands.md").contains(&flag), "{flag}");
            assert!(include_str!("../../docs/files.md").contains(&column), "{column}");
        }
    }

    #[test]
    fn a_repeated_range_is_refused_before_it_is_expanded() {
        for flag in ["--threads 1..16384 ", "--mem 1B..99999B:1B "] {
            let refusal = parsed(&flag.repeat(20_000)).err().expect(flag).to_string();
            assert!(refusal.contains("more than 100000 values"), "{refusal}");
            assert!(parsed(flag).is_ok());
        }
    }

    #[test]
    fn lists_add_up_and_words_take_any_case() {
        let AxisFlags(values) =
            parsed("--kernel AUTO,Tile --kernel none --matrix 16..64:x2").unwrap();
        let word = |word| Some(Value::Word(word));
        assert_eq!(values[&Axis::Kernel], [None, word("tile"), word("none")]);
        assert_eq!(values[&Axis::Matrix], [16, 32, 64].map(|order| Some(Value::Number(order))));
        assert_eq!(values[&Axis::Transfer], [None]);
        for bad in ["48", "16..64", "0", "4294967360", ""] {
            let refusal = parsed(&format!("--matrix={bad}")).err().expect(bad).to_string();
            assert!(refusal.contains("a power of two"), "{refusal}");
        }
    }
}
