//! Numbers, worked out for each turn of a loop.

use crate::program::Setting;
use crate::program::code::{Expr, Operator};
use crate::program::syntax::{Atom, Number, Parameter, Sum};

/// The values of one turn after another, which then start again. Mostly there is one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Values(Vec<u64>);

impl From<u64> for Values {
    fn from(value: u64) -> Self {
        Self(vec![value])
    }
}

/// So that no sum or product of a few of them overflows.
const LARGEST: u64 = 1 << 48;

pub fn common_period(first: usize, second: usize) -> usize {
    (1..=second).map(|times| first * times).find(|period| period % second == 0).unwrap_or(first)
}

impl Values {
    /// `None` for a result that is negative or huge, and for a division by zero.
    pub fn of(number: &Number, setting: &Setting) -> Option<Self> {
        number.0.iter().map(|sum| evaluate(sum, setting)).collect::<Option<_>>().map(Self)
    }

    pub fn either(first: u64, second: u64) -> Self {
        Self(vec![first, second])
    }

    pub fn period(&self) -> usize {
        self.0.len()
    }

    pub fn constant(&self) -> Option<u64> {
        self.all(|value| value == self.0[0]).then_some(self.0[0])
    }

    pub fn all(&self, holds: impl Fn(u64) -> bool) -> bool {
        self.0.iter().all(|&value| holds(value))
    }

    pub fn least(&self) -> u64 {
        self.0.iter().copied().fold(u64::MAX, u64::min)
    }

    pub fn most(&self) -> u64 {
        self.0.iter().copied().fold(0, u64::max)
    }

    pub fn map(&self, change: impl Fn(u64) -> u64) -> Self {
        Self(self.0.iter().map(|&value| change(value)).collect())
    }

    /// Of each turn, until both start again together.
    pub fn pairs(&self, other: &Self) -> impl Iterator<Item = (u64, u64)> {
        let pairs = self.0.iter().copied().cycle().zip(other.0.iter().copied().cycle());
        pairs.take(common_period(self.period(), other.period()))
    }

    pub fn zip(&self, other: &Self, join: impl Fn(u64, u64) -> u64) -> Self {
        Self(self.pairs(other).map(|(own, other)| join(own, other)).collect())
    }

    /// The value of the turn that `turn` gives, which is asked only if it matters.
    pub fn expr(&self, turn: impl FnOnce() -> Expr) -> Expr {
        match self.constant() {
            Some(value) => value.into(),
            None => Expr::Pick(
                self.0.clone(),
                turn().with(Operator::Modulo, self.period() as u64).into(),
            ),
        }
    }
}

fn evaluate(sum: &Sum, setting: &Setting) -> Option<u64> {
    let value = |atom: &Atom| -> Option<i64> {
        let value = match *atom {
            Atom::Literal(value, unit) => value.checked_mul(unit.map_or(1, |unit| unit.size()))?,
            Atom::Parameter(Parameter::Threads) => setting.threads.into(),
            Atom::Parameter(Parameter::Mem) => setting.mem_bytes,
            Atom::Parameter(Parameter::Align) => setting.align_bytes,
            Atom::Parameter(Parameter::Own(axis)) => setting.own(axis)?,
            Atom::Parameter(Parameter::Queue | Parameter::Order) => return None,
        };
        value.try_into().ok()
    };
    let (mut total, mut term) = (0i64, value(&sum.first)?);
    for (operator, atom) in &sum.rest {
        let next = value(atom)?;
        (total, term) = match operator {
            '*' => (total, term.checked_mul(next)?),
            '/' => (total, term.checked_div(next)?),
            '+' => (total.checked_add(term)?, next),
            _ => (total.checked_add(term)?, -next),
        };
    }
    u64::try_from(total.checked_add(term)?).ok().filter(|&total| total <= LARGEST)
}
