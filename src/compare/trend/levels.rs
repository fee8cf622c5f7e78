//! Cuts a speed's history into levels: stretches of runs that differ only by noise.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::analysis::LoadChange;
use crate::analysis::stats::{self, Estimate, Variance};
use crate::compare::ratio::{Ratio, with_least_drift};

/// The logarithm of a speed, and the place of its run in the track.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub run: usize,
    pub log: f64,
    /// Other programs' share of the CPU.
    pub outside_load: Option<f64>,
}

/// The variance from run to run. It comes from neighbours, so a step spoils only one difference.
pub fn noise(readings: &[Reading]) -> Option<Variance> {
    /// Four standard deviations, in median differences.
    const JUMP: f64 = 6.0;
    const LEAST: f64 = 0.005;
    let differences = || readings.windows(2).map(|pair| (pair[1].log - pair[0].log).abs());
    let usual = stats::median(differences())?.max(LEAST);
    let kept: Vec<f64> = differences().filter(|&difference| difference <= JUMP * usual).collect();
    let count = kept.len() as f64;
    let value = kept.iter().map(|difference| difference * difference).sum::<f64>() / count / 2.0;
    // Neighbouring differences share a run (von Neumann, 1941).
    let freedom = 2.0 * count * count / (3.0 * count - 1.0);
    Some(Variance { value: value.max(LEAST * LEAST), freedom })
}

/// What a difference must be to count as a step.
#[derive(Clone, Copy, Debug)]
pub struct Standard {
    /// `None` where nothing tells the noise.
    pub noise: Option<Variance>,
    /// The chance that one interval misses.
    pub level: f64,
    pub threshold: f64,
    /// The runs of a shorter level are outliers.
    pub least_runs: usize,
}

pub struct Levels {
    /// Without the outliers.
    pub readings: Vec<Reading>,
    /// Of `readings`, in order and without gaps. Never empty.
    pub stretches: Vec<Range<usize>>,
    /// Runs that stood far from their neighbours, too briefly to be a level.
    pub outliers: Vec<Reading>,
    /// Of the first 0, 1, 2 and so on readings.
    sums: Vec<f64>,
    standard: Standard,
}

impl Levels {
    /// `readings` is not empty.
    pub fn find(mut readings: Vec<Reading>, standard: Standard) -> Self {
        let mut outliers = Vec::new();
        loop {
            let mut sums = vec![0.0];
            for reading in &readings {
                sums.push(sums[sums.len() - 1] + reading.log);
            }
            let mut levels = Self { readings, stretches: Vec::new(), outliers, sums, standard };
            levels.stretches = levels.merged();
            let lone = levels.lone_runs();
            if lone.is_empty() {
                return levels;
            }
            (readings, outliers) = (Vec::new(), levels.outliers);
            for (index, reading) in levels.readings.into_iter().enumerate() {
                if lone.contains(&index) { &mut outliers } else { &mut readings }.push(reading);
            }
        }
    }

    pub fn mean(&self, stretch: &Range<usize>) -> f64 {
        (self.sums[stretch.end] - self.sums[stretch.start]) / stretch.len() as f64
    }

    /// The speed `after` over that `before`.
    pub fn ratio(&self, before: &Range<usize>, after: &Range<usize>) -> Ratio {
        let Standard { noise, level, threshold, .. } = self.standard;
        let error = noise.map(|noise| with_least_drift(noise.times(inverse_weight(before, after))));
        let log = self.mean(after) - self.mean(before);
        let mut ratio = Ratio::unjudged(Estimate { log, count: after.len(), error });
        ratio.judge(level, threshold);
        ratio
    }

    /// How the outside load changed from one stretch to a later one. `None` too if the last run had
    /// the old load again, since it kept the new speed.
    pub fn load_change(&self, before: &Range<usize>, after: &Range<usize>) -> Option<LoadChange> {
        let load = |stretch: &Range<usize>| {
            stats::median(self.readings[stretch.clone()].iter().filter_map(|one| one.outside_load))
        };
        let last = self.readings[after.end - 1].outside_load.or_else(|| load(after));
        LoadChange::between(load(before), last).and(LoadChange::between(load(before), load(after)))
    }

    /// Each step's first run, its ratio, and any change in outside load that came with it.
    pub fn steps(&self) -> impl Iterator<Item = (usize, Ratio, Option<LoadChange>)> {
        self.stretches.array_windows().map(|[before, after]| {
            let run = self.readings[after.start].run;
            (run, self.ratio(before, after), self.load_change(before, after))
        })
    }

    fn is_step(&self, before: &Range<usize>, after: &Range<usize>) -> bool {
        let change = (self.mean(after) - self.mean(before)).abs();
        change > -(1.0 - self.standard.threshold).ln() && self.ratio(before, after).differs()
    }

    /// What merging two stretches adds to the sum of squares.
    fn gap(&self, before: &Range<usize>, after: &Range<usize>) -> f64 {
        (self.mean(after) - self.mean(before)).powi(2) / inverse_weight(before, after)
    }

    /// Every run starts as a level of its own, and the nearest neighbours merge until only steps
    /// part them. Unlike cutting in halves, this finds a dip that later recovers.
    fn merged(&self) -> Vec<Range<usize>> {
        let cuts = self.without_weak_cuts((0..=self.readings.len()).collect());
        // An early merge may have put a run on the wrong side of a step.
        let mut cuts = Vec::from_iter(cuts);
        for index in 1..cuts.len() - 1 {
            let (start, end) = (cuts[index - 1], cuts[index + 1]);
            let gap = |&cut: &usize| self.gap(&(start..cut), &(cut..end));
            let best = (start + 1..end).max_by(|a, b| gap(a).total_cmp(&gap(b)));
            cuts[index] = best.unwrap_or(cuts[index]);
        }
        let cuts = Vec::from_iter(self.without_weak_cuts(cuts.into_iter().collect()));
        cuts.windows(2).map(|ends| ends[0]..ends[1]).collect()
    }

    /// `cuts` includes both ends.
    fn without_weak_cuts(&self, mut cuts: BTreeSet<usize>) -> BTreeSet<usize> {
        let around = |cuts: &BTreeSet<usize>, cut: usize| {
            Some((*cuts.range(..cut).next_back()?..cut, cut..*cuts.range(cut + 1..).next()?))
        };
        // The bits of floats from 0 up sort as the floats do.
        let mut weak: BTreeSet<(u64, usize)> = BTreeSet::new();
        let mut gaps: BTreeMap<usize, u64> = BTreeMap::new();
        let mut unweighed = Vec::from_iter(cuts.iter().copied());
        loop {
            for cut in unweighed.drain(..) {
                if let Some(gap) = gaps.remove(&cut) {
                    weak.remove(&(gap, cut));
                }
                if let Some((before, after)) = around(&cuts, cut)
                    && !self.is_step(&before, &after)
                {
                    let gap = self.gap(&before, &after).to_bits();
                    gaps.insert(cut, gap);
                    weak.insert((gap, cut));
                }
            }
            let Some((_, cut)) = weak.pop_first() else { return cuts };
            unweighed.extend(around(&cuts, cut).iter().flat_map(|(a, b)| [a.start, b.end]));
            cuts.remove(&cut);
        }
    }

    fn lone_runs(&self) -> BTreeSet<usize> {
        let lone = self.stretches.windows(3).filter(|three| {
            let [before, own, after] = [0, 1, 2].map(|index| self.mean(&three[index]));
            three[1].len() == 1 && (own < before) == (own < after)
        });
        let is_short = |stretch: &&Range<usize>| stretch.len() < self.standard.least_runs;
        // The longest stays, so that some level does.
        let longest = self.stretches.iter().max_by_key(|stretch| stretch.len());
        let short = self.stretches.iter().filter(is_short).filter(|&one| Some(one) != longest);
        lone.map(|three| three[1].start).chain(short.cloned().flatten()).collect()
    }
}

/// The variance of the difference between two stretches' means, where one run's is 1.
fn inverse_weight(before: &Range<usize>, after: &Range<usize>) -> f64 {
    1.0 / before.len() as f64 + 1.0 / after.len() as f64
}
