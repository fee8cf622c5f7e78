//! More verdicts from few rounds, and no more false ones: a variance that configs lend each other,
//! and a correction for the number of claims.

use statrs::distribution::{DiscreteCDF, Hypergeometric};
use statrs::function::gamma::digamma;

use crate::analysis::stats::Variance;

/// The least drift assumed between two separate runs, as a standard deviation.
pub const MIN_DRIFT: f64 = 0.03;

/// No group of variances is trusted to be more alike than this.
pub const MAX_PRIOR_FREEDOM: f64 = 20.0;

/// What a group of variances has in common: the prior of Smyth's moderated t (2004). The more
/// they differ beyond chance, the fewer degrees of freedom it has, and the less it weighs.
pub fn prior(variances: &[Variance], max_freedom: f64) -> Option<Variance> {
    if variances.len() < 2 || max_freedom <= 0.0 {
        return None;
    }
    let count = variances.len() as f64;
    let bias = |freedom: f64| digamma(freedom / 2.0) - (freedom / 2.0).ln();
    let logs = || variances.iter().map(|each| each.value.ln() - bias(each.freedom));
    let centre = logs().sum::<f64>() / count;
    let spread = logs().map(|log| (log - centre).powi(2)).sum::<f64>() / (count - 1.0);
    let by_chance = variances.iter().map(|each| trigamma(each.freedom / 2.0)).sum::<f64>() / count;
    let (mut low, mut high) = (0.0_f64, max_freedom);
    for _ in 0..40 {
        let middle = low.midpoint(high);
        if trigamma(middle / 2.0) > spread - by_chance { low = middle } else { high = middle }
    }
    Some(Variance { value: (centre + bias(high)).exp(), freedom: high })
}

/// The mean of `own` and `prior`, each weighed by its degrees of freedom.
pub fn moderated(own: Variance, prior: Variance) -> Variance {
    let freedom = own.freedom + prior.freedom;
    Variance { value: (own.value * own.freedom + prior.value * prior.freedom) / freedom, freedom }
}

fn trigamma(x: f64) -> f64 {
    let near: f64 = (0..10).map(|step| (x + f64::from(step)).powi(-2)).sum();
    let far = x + 10.0;
    near + 1.0 / far + far.powi(-2) / 2.0 + far.powi(-3) / 6.0 - far.powi(-5) / 30.0
}

/// The level at which Holm's method stops. Exactly the p-values that it rejects are at most that,
/// so intervals at this one level give its verdicts.
pub fn holm_level(mut p_values: Vec<f64>, alpha: f64) -> f64 {
    p_values.sort_by(f64::total_cmp);
    let level = |rank: usize| alpha / (p_values.len() - rank) as f64;
    (0..p_values.len()).find(|&rank| p_values[rank] > level(rank)).map_or(alpha, level)
}

/// So many of so many.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub hits: usize,
    pub tries: usize,
}

/// Fisher's exact test: the chance that `higher` has this many of all the hits by luck.
pub fn chance_of_excess(higher: Share, lower: Share) -> f64 {
    let (tries, hits) = ((higher.tries + lower.tries) as u64, (higher.hits + lower.hits) as u64);
    match (Hypergeometric::new(tries, hits, higher.tries as u64), higher.hits) {
        (Ok(luck), 1..) => luck.sf(higher.hits as u64 - 1),
        _ => 1.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_close(actual: f64, expected: f64) {
        assert!((actual / expected - 1.0).abs() < 1e-5, "{actual} is not {expected}");
    }

    /// From SciPy's `polygamma`, `digamma`, `brentq` and `fisher_exact`.
    #[test]
    fn answers_are_scipys() {
        let variances = [0.001, 0.02, 0.0004, 0.09, 0.003, 0.01];
        let found = prior(&variances.map(|value| Variance { value, freedom: 2.0 }), 20.0).unwrap();
        assert_close(found.freedom, 1.578074);
        assert_close(found.value, 0.004424152);
        let share = |hits, tries| Share { hits, tries };
        assert_close(chance_of_excess(share(9, 12), share(2, 10)), 0.01498656);
        assert_close(chance_of_excess(share(1, 1), share(0, 1)), 0.5);
    }

    #[test]
    fn holm_stops_at_the_first_that_stands() {
        assert_close(holm_level(vec![0.04, 0.001, 0.03, 0.015], 0.05), 0.025);
        assert_close(holm_level(vec![0.02, 0.5, 0.6, 0.7], 0.05), 0.0125);
        assert_close(holm_level(vec![0.02, 0.04], 0.05), 0.05);
    }
}
