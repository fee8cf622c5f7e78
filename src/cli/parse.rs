//! Flag values as people type them. Every refusal names its cause.

use std::ffi::OsStr;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValue, TypedValueParser};
use strum::VariantNames;

use crate::model::limits::{MAX_CONFIGS, MAX_DURATION, MAX_THREADS};
use crate::model::lists::{self, size};

type Parsed<T> = Result<T, String>;

/// All the values of one flag, which clap would take a bare `Vec` to mean several flags.
#[derive(Clone, Debug, PartialEq)]
pub struct List(pub Vec<u64>);

pub fn threads(text: &str) -> Parsed<List> {
    list(text, thread_count, Some(1))
        .map_err(|cause| format!("{cause}; for example 8, 1,2,8, 1..64 or 1..64:x2"))
}

pub fn sizes(text: &str) -> Parsed<List> {
    list(text, size, None).map_err(|cause| {
        let comma = cause.ends_with("has no unit") && text.contains(',');
        let hint = if comma { " (a comma separates sizes; a fraction takes a point)" } else { "" };
        format!("{cause}{hint}; for example 20MiB, 1.5MiB, 1MiB,5MiB or 1MiB..64MiB:x2")
    })
}

/// `None` unless every number is allowed.
pub fn numbers(text: &str, allows: fn(u32) -> bool) -> Option<List> {
    let number = |text: &str| text.parse::<u32>().map(u64::from).map_err(|error| error.to_string());
    list(text, number, Some(1)).ok().filter(|all| all.0.iter().all(|&number| allows(number as u32)))
}

fn list(text: &str, value: fn(&str) -> Parsed<u64>, usual_step: Option<u64>) -> Parsed<List> {
    lists::list(text, value, usual_step, MAX_CONFIGS).map(List)
}

/// Refuses more values for one flag or key than a run can have configs.
pub fn ensure_few(values: usize) -> Parsed<()> {
    lists::ensure_at_most(values, MAX_CONFIGS)
}

/// Joins lists. It stops at the first that is too many, so the later ones are never expanded.
pub fn joined<T>(lists: impl IntoIterator<Item = Parsed<Vec<T>>>) -> Parsed<Vec<T>> {
    let mut all = Vec::new();
    for list in lists {
        all.extend(list?);
        ensure_few(all.len())?;
    }
    Ok(all)
}

fn thread_count(text: &str) -> Parsed<u64> {
    match text.parse::<u64>() {
        _ if text.is_empty() => Err("a value is missing".into()),
        _ if !text.bytes().all(|byte| byte.is_ascii_digit()) => {
            Err(format!("{text} is not a whole number"))
        }
        Ok(0) => Err("a count or a step must be at least 1".into()),
        Ok(count @ ..=MAX_THREADS) => Ok(count),
        _ => Err(format!("{text} is above the limit of {MAX_THREADS} threads")),
    }
}

pub fn duration(text: &str) -> Parsed<Duration> {
    let cause = match humantime::parse_duration(&text.trim().to_lowercase()) {
        Ok(duration) if duration < Duration::from_millis(1) => "it must be at least 1ms".into(),
        Ok(duration) if duration > MAX_DURATION => "it must be a year at most".into(),
        Ok(duration) => return Ok(duration),
        Err(error) => error.to_string(),
    };
    Err(format!("{cause}; for example 500ms, 30s or 1h"))
}

/// A time that may be far below a millisecond.
pub fn latency(text: &str) -> Parsed<Duration> {
    match humantime::parse_duration(&text.trim().to_lowercase()) {
        Ok(time) if !time.is_zero() && time <= MAX_DURATION => Ok(time),
        _ => Err("expected a time above zero, with its unit; for example 500us or 2ms".into()),
    }
}

pub fn rate(text: &str) -> Parsed<f64> {
    (text.trim().parse().ok().filter(|rate| (1e-3..=1e9).contains(rate)))
        .ok_or_else(|| "expected cycles per second, from 0.001 up; for example 500".into())
}

/// Rates, and ranges of whole ones, with commas between them.
pub fn rates(text: &str) -> Parsed<Vec<f64>> {
    let whole = |text: &str| match rate(text)? {
        rate if rate.fract() == 0.0 => Ok(rate as u64),
        _ => Err("a range takes whole rates; for example 10..1000:x10".into()),
    };
    let item = |item: &str| match rate(item) {
        Ok(rate) => Ok(vec![rate]),
        Err(_) => list(item, whole, None).map(|List(all)| all.iter().map(|&n| n as f64).collect()),
    };
    joined(text.split(',').map(item))
}

/// One of an enum's words, in any case and with spaces around it.
#[derive(Clone)]
pub struct Word<T>(PhantomData<T>);

pub fn word<T>() -> Word<T> {
    Word(PhantomData)
}

impl<T: FromStr + VariantNames + Clone + Send + Sync + 'static> TypedValueParser for Word<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        flag: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<T, clap::Error> {
        let parse = |text: &str| {
            text.trim().parse().map_err(|_| format!("expected {}", T::VARIANTS.join(" or ")))
        };
        parse.parse_ref(command, flag, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(T::VARIANTS.iter().map(|&word| PossibleValue::new(word))))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::limits::MAX_MEM_BYTES;
    use crate::model::made_up::seeded;
    use crate::model::units;
    use crate::model::units::MIB;

    #[test]
    fn values_are_read_as_people_type_them() {
        for text in ["1..4", "1..=4", "1-4", "1, 2, 3,4", " 1 .. 4 : 1"] {
            assert_eq!(threads(text).unwrap().0, [1, 2, 3, 4], "{text}");
        }
        assert_eq!(threads("4..14:4").unwrap().0, [4, 8, 12, 14]);
        assert_eq!(threads("3..20:x2").unwrap().0, [3, 6, 12, 20]);
        for text in ["20MiB", "20mib", "20 MiB", "20M", "20Mi", "20480k", "20971520B"] {
            assert_eq!(sizes(text).unwrap().0, [20 * MIB], "{text}");
        }
        assert_eq!(sizes("1.5MiB, 20MB").unwrap().0, [3 * MIB / 2, 20_000_000]);
        assert_eq!(sizes("5MiB..20MiB:5MiB").unwrap().0, [5, 10, 15, 20].map(|n| n * MIB));
        assert_eq!(duration("1.5s").unwrap(), Duration::from_millis(1500));
    }

    #[test]
    fn a_refusal_names_its_cause() {
        for (refusal, cause) in [
            (sizes("20"), "20 has no unit"),
            (sizes("1,5MiB"), "a fraction takes a point"),
            (sizes("0"), "above zero"),
            (sizes("20 mibs"), "unknown unit"),
            (sizes("1MiB..8MiB"), "needs a step"),
            (sizes("1B..1TiB:1B"), "more than 100000 values"),
            (threads("64..1"), "runs backwards"),
            (threads("0"), "at least 1"),
            (threads("-4"), "not a whole number"),
            (threads("1..8:x1"), "from 2"),
            (threads("1,,2"), "missing"),
            (threads("1..99999999999999999999999"), "above the limit of 16384"),
        ] {
            let message = refusal.unwrap_err();
            assert!(message.contains(cause) && message.contains("for example"), "{message}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_range_rises_from_end_to_end(low in 1..500u64, span in 0..500u64, step in ":[1-9]|:x[2-9]|") {
            let counts = threads(&format!("{low}..{}{step}", low + span)).unwrap().0;
            prop_assert_eq!((counts[0], counts[counts.len() - 1]), (low, low + span));
            prop_assert!(counts.is_sorted_by(|a, b| a < b));
        }

        #[test]
        fn a_size_in_a_rerun_command_reads_back(bytes in 1..=MAX_MEM_BYTES, shift in 0..40u32) {
            let bytes = (bytes >> shift << shift).max(1);
            prop_assert_eq!(size(&units::bytes_flag(bytes)), Ok(bytes));
        }

        #[test]
        fn any_text_is_refused_or_within_the_limits(text in "([0-9]{1,4}|\\.\\.|[-=,:x. é]|MiB|k){0,7}") {
            for (parsed, limit) in [(threads(&text), MAX_THREADS), (sizes(&text), MAX_MEM_BYTES)] {
                let values = parsed.map_or(vec![1], |list| list.0);
                prop_assert!(!values.is_empty() && values.iter().all(|value| (1..=limit).contains(value)));
            }
        }
    }
}
