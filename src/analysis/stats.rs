//! Estimates with intervals. Each value is the logarithm of one trial's measure.
//!
//! A busy machine makes a few trials very slow. The 20% trimmed mean ignores those, and unlike a
//! rank test it has an interval at any confidence from two values on.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The chance of any false claim in one family of intervals.
pub const ALPHA: f64 = 0.05;

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (count, sum) =
        values.into_iter().fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    (count > 0.0).then(|| sum / count)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values = sorted(values);
    let upper = values.get(values.len() / 2)?;
    Some((values[(values.len() - 1) / 2] + upper) / 2.0)
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}

/// How many values are dropped from each end. Of a few, too few would be left to show the noise.
fn trimmed(count: usize) -> usize {
    if count < 8 { 0 } else { count / 5 }
}

pub fn t_quantile(freedom: f64, upper_tail: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |t| -t.inverse_cdf(upper_tail))
}

/// A logarithm, and how well it is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub log: f64,
    /// The trials, or pairs of trials, behind it.
    pub count: usize,
    /// Of `log`. `None` from a single value.
    pub error: Option<Variance>,
}

/// A variance, and the degrees of freedom that it was measured with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Variance {
    pub value: f64,
    pub freedom: f64,
}

impl Variance {
    pub fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, ..self }
    }

    /// Of the sum of two independent values, with Satterthwaite's degrees of freedom.
    pub fn plus(self, other: Self) -> Self {
        let value = self.value + other.value;
        let weights = self.value.powi(2) / self.freedom + other.value.powi(2) / other.freedom;
        let freedom =
            if weights > 0.0 { value.powi(2) / weights } else { self.freedom + other.freedom };
        Self { value, freedom }
    }
}

impl Estimate {
    /// The trimmed mean, with Yuen's standard error.
    pub fn of(logs: impl IntoIterator<Item = f64>) -> Option<Self> {
        let logs = sorted(logs);
        let count = logs.len();
        let kept = &logs[trimmed(count)..count - trimmed(count)];
        let (&low, &high) = (kept.first()?, kept.last()?);
        let winsorized = || logs.iter().map(|log| log.clamp(low, high));
        let centre = winsorized().sum::<f64>() / count as f64;
        let squares: f64 = winsorized().map(|log| (log - centre).powi(2)).sum();
        let size = kept.len() as f64;
        let error = (count > 1)
            .then(|| Variance { value: squares / (size * (size - 1.0)), freedom: size - 1.0 });
        Some(Self { log: kept.iter().sum::<f64>() / size, count, error })
    }

    /// The ratio of two independent estimates, as in Yuen's test.
    pub fn over(self, reference: Self) -> Self {
        let error = self.error.zip(reference.error).map(|(a, b)| a.plus(b));
        Self { log: self.log - reference.log, count: self.count.min(reference.count), error }
    }

    /// Keeps the standard error at `floor` or more: equal counts of cycles are not certainty.
    pub fn no_surer_than(mut self, floor: f64) -> Self {
        if let Some(error) = &mut self.error {
            error.value = error.value.max(floor * floor);
        }
        self
    }

    pub fn value(&self) -> f64 {
        self.log.exp()
    }

    /// The variance of one value.
    pub fn scatter(&self) -> Option<Variance> {
        Some(self.error?.times(self.count as f64))
    }

    /// The standard deviation of one value.
    pub fn noise(&self) -> Option<f64> {
        Some(self.scatter()?.value.sqrt())
    }

    /// The chance of a logarithm this far from 0, if the true one is 0.
    pub fn p_value(&self) -> Option<f64> {
        let Variance { value, freedom } = self.error?;
        Some(2.0 * StudentsT::new(0.0, value.sqrt(), freedom).ok()?.sf(self.log.abs()))
    }

    /// The interval that misses with chance `alpha`, half of it on each side.
    pub fn interval(&self, alpha: f64) -> Option<(f64, f64)> {
        let Variance { value, freedom } = self.error?;
        // Two rounds among many configs give margins that would overflow.
        let margin = (t_quantile(freedom, alpha / 2.0) * value.sqrt()).min(1e6_f64.ln());
        Some(((self.log - margin).exp(), (self.log + margin).exp()))
    }
}

/// The slowdown, from 0 to 1, that `rounds` pairs with this `noise` show four times in five.
pub fn detectable_slowdown(noise: f64, rounds: usize, alpha: f64) -> f64 {
    let freedom = (rounds - 2 * trimmed(rounds) - 1) as f64;
    let errors = t_quantile(freedom, alpha / 2.0) + t_quantile(freedom, 0.2);
    1.0 - (-errors * noise / (rounds as f64).sqrt()).exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: [f64; 10] = [1010., 980., 1130., 995., 620., 1045., 1002., 970., 1088., 1021.];
    const B: [f64; 8] = [815., 790., 842., 905., 760., 801., 410., 828.];

    fn estimate(values: &[f64]) -> Estimate {
        Estimate::of(values.iter().map(|value| value.ln())).unwrap()
    }

    #[track_caller]
    fn assert_close(actual: f64, expected: f64) {
        assert!((actual / expected - 1.0).abs() < 1e-6, "{actual} is not {expected}");
    }

    #[track_caller]
    fn assert_interval(estimate: Estimate, alpha: f64, expected: (f64, f64)) {
        let (low, high) = estimate.interval(alpha).unwrap();
        assert_close(low, expected.0);
        assert_close(high, expected.1);
    }

    /// From SciPy 1.17: `trim_mean`, `ttest_1samp`, `ttest_ind(trim=0.2, equal_var=False)` and
    /// `t.isf`, on the logarithms.
    #[test]
    fn answers_are_scipys() {
        assert_close(estimate(&A).value(), 1008.6257406);
        assert_interval(estimate(&A), 0.05, (970.8545908, 1047.8663791));
        assert_interval(estimate(&A[..3]), 0.05, (861.4679317, 1250.7719888));
        assert_interval(estimate(&A[..3]), 1e-4, (13.63009, 79053.0335));
        let ratio = estimate(&B).over(estimate(&A));
        assert_interval(ratio, 0.05, (0.75510185, 0.84474466));
        assert_interval(ratio, 0.001, (0.70994607, 0.89847423));
        let (low, _) = ratio.interval(0.001).unwrap();
        assert_close(Estimate { log: ratio.log - low.ln(), ..ratio }.p_value().unwrap(), 0.001);
        assert_close(t_quantile(1.0, 0.025), 12.7062047);
        assert_close(t_quantile(2.5, 0.05), 2.5582186);
        assert_close(t_quantile(11.0, 2.5e-7), 10.3977333);
        assert_close(t_quantile(95.0, 1e-4), 3.869371);
    }

    #[test]
    fn one_value_has_no_interval_and_none_has_no_estimate() {
        assert_eq!(estimate(&[2.0]).interval(ALPHA), None);
        assert_eq!(Estimate::of([]), None);
        assert_eq!((median([]), median([3.0, 1.0, 2.0, 10.0])), (None, Some(2.5)));
    }
}
