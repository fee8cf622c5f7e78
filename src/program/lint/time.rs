//! Points in time, and which is sure to come before which.

use fixedbitset::FixedBitSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point(usize);

#[derive(Clone, Default)]
pub struct Time {
    /// For each point, itself and all that come before it.
    pasts: Vec<FixedBitSet>,
}

impl Time {
    pub fn points(&self) -> usize {
        self.pasts.len()
    }

    /// A new point that follows all of `earlier`. It is quickest with the latest first.
    pub fn after(&mut self, earlier: impl IntoIterator<Item = Point>) -> Point {
        let new = self.pasts.len();
        let mut past = FixedBitSet::with_capacity(new + 1);
        for Point(point) in earlier {
            if !past.contains(point) {
                past.union_with(&self.pasts[point]);
            }
        }
        past.insert(new);
        self.pasts.push(past);
        Point(new)
    }

    pub fn precedes(&self, first: Point, second: Point) -> bool {
        self.pasts[second.0].contains(first.0)
    }

    /// Which of the first `points` points come before this one.
    pub fn past_among(&self, point: Point, points: usize) -> FixedBitSet {
        let mut past = FixedBitSet::with_capacity(points);
        past.insert_range(..);
        past.intersect_with(&self.pasts[point.0]);
        past
    }

    /// Makes `promised`, and so all that follows it, follow `now` too.
    pub fn fulfil(&mut self, promised: Point, now: Point) {
        let learnt = self.pasts[now.0].clone();
        for past in &mut self.pasts[promised.0..] {
            if past.contains(promised.0) {
                past.union_with(&learnt);
            }
        }
    }
}
