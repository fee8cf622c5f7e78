//! The cells of a `results.csv` that a spreadsheet may have saved again.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::str::FromStr;

use csv::StringRecord;

use crate::model::{Axis, Value, Values};

/// What is wrong with a line of the file.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {what}")]
pub struct Flaw {
    pub line: u64,
    pub what: String,
}

/// The mark before a number's fraction. The other one may part thousands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    /// `None` unless `text` is a number in this notation, with any thousands in groups of three.
    pub fn parse(self, text: &str) -> Option<f64> {
        let (mark, thousands) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
        let whole = whole.strip_prefix('+').unwrap_or(whole);
        let groups: Vec<&str> =
            whole.split([thousands, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
        let well_grouped = groups.len() == 1
            || (1..=3).contains(&groups[0].len())
                && !groups[0].starts_with('0')
                && groups[1..].iter().all(|group| group.len() == 3);
        let whole = groups.concat();
        let only_digits = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
        let value: f64 = format!("{whole}.{fraction}e{exponent}").parse().ok()?;
        (well_grouped && only_digits && value.is_finite()).then_some(value)
    }
}

/// Where each column is, whatever the case and spacing of its name.
#[derive(Debug, Default)]
pub struct Header {
    columns: HashMap<String, Vec<usize>>,
    pub width: usize,
}

impl Header {
    /// `None` if the record is a title, or data.
    pub fn of(record: &StringRecord) -> Option<Self> {
        let has = |name| record.iter().any(|cell| unpadded(cell).eq_ignore_ascii_case(name));
        (has("threads") && has("status")).then(|| {
            let mut columns: HashMap<_, Vec<_>> = HashMap::new();
            for (index, name) in record.iter().enumerate() {
                let name = unpadded(name).to_lowercase().replace([' ', '-'], "_");
                columns.entry(name).or_default().push(index);
            }
            Self { columns, width: record.len() }
        })
    }

    pub fn positions(&self, column: &str) -> &[usize] {
        self.columns.get(column).map_or(&[], Vec::as_slice)
    }
}

/// A space before a quote hides the quote from the CSV reader, so it goes here.
fn unpadded(cell: &str) -> &str {
    let trimmed = cell.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let quoted = || trimmed.strip_prefix('"')?.strip_suffix('"');
    if trimmed.len() < cell.len() { quoted().unwrap_or(trimmed) } else { trimmed }
}

pub struct Cells<'a> {
    pub header: &'a Header,
    pub record: &'a StringRecord,
    pub decimal: Decimal,
}

impl<'a> Cells<'a> {
    pub fn flaw(&self, what: impl Into<String>) -> Flaw {
        Flaw { line: self.record.position().map_or(0, csv::Position::line), what: what.into() }
    }

    /// Empty if the column is absent.
    pub fn text(&self, column: &str) -> Result<&'a str, Flaw> {
        let cell = |&index: &usize| unpadded(self.record.get(index).unwrap_or_default());
        let mut cells = self.header.positions(column).iter().map(cell);
        let text = cells.next().unwrap_or_default();
        if cells.any(|other| other != text) {
            return Err(self.flaw(format!("two columns are named {column}; remove one")));
        }
        // The apostrophe that kept a spreadsheet from seeing a formula.
        Ok(text.strip_prefix('\'').unwrap_or(text))
    }

    fn parsed<T>(
        &self,
        column: &str,
        expected: impl Display,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Flaw> {
        let text = self.text(column)?;
        let blanks = ["", "-", "na", "n/a", "#n/a", "nan", "null"];
        if blanks.iter().any(|blank| text.eq_ignore_ascii_case(blank)) {
            return Ok(None);
        }
        let flaw = || self.flaw(format!("{column} is {text:?}, which is not {expected}"));
        parse(text).map(Some).ok_or_else(flaw)
    }

    pub fn number(&self, column: &str) -> Result<Option<f64>, Flaw> {
        let expected = "a number from 0 up, written like the file's other numbers";
        self.parsed(column, expected, |text| self.decimal.parse(text))
    }

    /// Refuses an exponent: a spreadsheet that shows 2.1E+07 has dropped digits.
    pub fn whole<T: TryFrom<u64>>(&self, column: &str) -> Result<Option<T>, Flaw> {
        self.parsed(column, "a whole number with all its digits", |text| {
            let value = self.decimal.parse(text).filter(|_| !text.contains(['e', 'E']))?;
            (value.fract() == 0.0 && value < 1e15).then(|| T::try_from(value as u64).ok())?
        })
    }

    pub fn word<T: FromStr + strum::VariantNames>(&self, column: &str) -> Result<Option<T>, Flaw> {
        Ok(self.one_of(column, T::VARIANTS)?.and_then(|word| word.parse().ok()))
    }

    fn one_of(&self, column: &str, words: &[&'static str]) -> Result<Option<&'static str>, Flaw> {
        let expected = fmt::from_fn(|f| write!(f, "one of {}", words.join(", ")));
        self.parsed(column, expected, |text| {
            words.iter().copied().find(|word| word.eq_ignore_ascii_case(text))
        })
    }

    pub fn axis(&self, axis: Axis) -> Result<Option<Value>, Flaw> {
        let column = axis.column();
        Ok(match axis.declaration().values {
            Values::Sizes => self.whole(column)?.map(Value::Number),
            Values::Threads | Values::Numbers { .. } => {
                self.whole::<u32>(column)?.map(|number| Value::Number(number.into()))
            }
            Values::Words(words) => self.one_of(column, words)?.map(Value::Word),
            Values::Switch => Some(Value::Switch(self.flag(column)?)),
        })
    }

    pub fn flag(&self, column: &str) -> Result<bool, Flaw> {
        let flag = self.parsed(column, "true or false", |text| match &*text.to_lowercase() {
            "true" | "yes" | "1" => Some(true),
            "false" | "no" | "0" => Some(false),
            _ => None,
        });
        Ok(flag?.unwrap_or(false))
    }

    pub fn needed<T>(
        &self,
        column: &str,
        read: impl Fn(&Self, &str) -> Result<Option<T>, Flaw>,
    ) -> Result<T, Flaw> {
        read(self, column)?
            .ok_or_else(|| self.flaw(format!("{column} is empty; is this row a trial?")))
    }

    pub fn name(&self, column: &str) -> Result<Option<String>, Flaw> {
        Ok(Some(self.text(column)?).filter(|text| !text.is_empty()).map(str::to_string))
    }
}

#[cfg(test)]
mod tests {
    use super::Decimal::{Comma, Point};

    #[test]
    fn a_number_is_read_only_in_a_notation_that_fits_it() {
        for (text, as_point, as_comma) in [
            ("1234.5", Some(1234.5), None),
            ("1.234,5", None, Some(1234.5)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("0,125", None, Some(0.125)),
            ("20\u{a0}971\u{a0}520", Some(20_971_520.0), Some(20_971_520.0)),
            ("1,5E+03", None, Some(1500.0)),
            ("12,34,56", None, None),
            ("-1", None, None),
            ("1e999", None, None),
            ("inf", None, None),
            (".", None, None),
        ] {
            assert_eq!((Point.parse(text), Comma.parse(text)), (as_point, as_comma), "{text}");
        }
    }
}
