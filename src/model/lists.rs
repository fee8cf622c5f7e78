//! Lists of numbers and sizes as people type them, in a flag or in a file.

use super::limits::MAX_MEM_BYTES;
use super::units;

type Parsed<T> = Result<T, String>;

/// Up to `most` values and ranges, with commas between them.
pub fn list(
    text: &str,
    value: fn(&str) -> Parsed<u64>,
    usual_step: Option<u64>,
    most: usize,
) -> Parsed<Vec<u64>> {
    let mut values = Vec::new();
    for item in text.split(',').map(str::trim) {
        let (span, step) =
            item.split_once(':').map_or((item, None), |(span, step)| (span, Some(step.trim())));
        let ends = ["..=", "..", "-"].into_iter().find_map(|dots| span.split_once(dots));
        let Some((low, high)) = ends.filter(|(low, _)| !(low.is_empty() && span.starts_with('-')))
        else {
            if step.is_some() {
                return Err(format!("{item} has a step but is no range"));
            }
            values.push(value(span)?);
            continue;
        };
        let (low, high) = (value(low.trim())?, value(high.trim())?);
        if low > high {
            return Err(format!("the range {span} runs backwards"));
        }
        let (times, plus) = match step.map(|step| (step, step.strip_prefix(['x', 'X', '*']))) {
            Some((_, Some(factor))) => {
                let factor = factor.trim().parse().ok().filter(|&factor: &u64| factor >= 2);
                (factor.ok_or("the factor after x must be a whole number from 2")?, 0)
            }
            Some((step, None)) => (1, value(step)?),
            None => (1, usual_step.ok_or_else(|| format!("the range {span} needs a step"))?),
        };
        if low < high && low.saturating_mul(times).saturating_add(plus) == low {
            return Err(format!("the range {item} never gets past {low}"));
        }
        let walk = std::iter::successors(Some(low), |at| at.checked_mul(times)?.checked_add(plus));
        values.extend(walk.take_while(|&at| at < high).take(most).chain([high]));
        ensure_at_most(values.len(), most)?;
    }
    ensure_at_most(values.len(), most).map(|()| values)
}

pub fn ensure_at_most(values: usize, most: usize) -> Parsed<()> {
    if values <= most { Ok(()) } else { Err(format!("that is more than {most} values")) }
}

/// `20M` is binary, as in fio; `20MB` is decimal.
pub fn size(text: &str) -> Parsed<u64> {
    if text.is_empty() {
        return Err("a value is missing".into());
    }
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let number: f64 = text[..digits].parse().map_err(|_| format!("{text} is not a size"))?;
    let unit = text[digits..].trim().to_ascii_lowercase();
    let power =
        unit.chars().next().and_then(|prefix| "kmgt".find(prefix)).map(|index| index as i32 + 1);
    let unit_bytes = match (power, unit.get(1..)) {
        _ if number == 0.0 => 0.0,
        _ if unit.is_empty() => return Err(format!("{text} has no unit")),
        _ if unit == "b" => 1.0,
        (Some(power), Some("" | "i" | "ib")) => 1024f64.powi(power),
        (Some(power), Some("b")) => 1000f64.powi(power),
        _ => return Err(format!("{text} has an unknown unit")),
    };
    match (number * unit_bytes).round() as u64 {
        0 => Err("a size must be above zero".into()),
        bytes @ ..=MAX_MEM_BYTES => Ok(bytes),
        _ => Err(format!("{text} is above the limit of {}", units::bytes(MAX_MEM_BYTES))),
    }
}
