//! Which configs of two sides are the same work.

use std::collections::HashMap;

use super::{Point, Series, Side};
use crate::model::Config;

pub type SeriesMatch<'a> = (&'a Series<'a>, &'a Series<'a>);

/// The series of `reference` that `candidate` also has, each with its counterpart.
///
/// `--kernel auto` picks by device, so a kernel may differ where neither side has a choice of them.
pub fn match_series<'a>(reference: &'a Side, candidate: &'a Side) -> Vec<SeriesMatch<'a>> {
    let (ours, theirs) = (by_work(reference), by_work(candidate));
    let counterpart = |series: &'a Series| {
        let work = series.key.work();
        let others = theirs.get(&work)?;
        let only_choice = others.len() == 1 && ours[&work].len() == 1;
        let same = |other: &Series| {
            Config { target: series.key.target.clone(), ..other.key.clone() } == series.key
        };
        let other = others.iter().find(|other| only_choice || same(other));
        Some((series, *other?))
    };
    reference.series.iter().filter_map(counterpart).collect()
}

pub fn match_points<'a>(
    (first, second): SeriesMatch<'a>,
) -> impl Iterator<Item = (&'a Point<'a>, &'a Point<'a>)> {
    first.points.iter().filter_map(|point| Some((point, second.at(point.threads())?)))
}

fn by_work<'a>(side: &'a Side) -> HashMap<Config, Vec<&'a Series<'a>>> {
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    for series in &side.series {
        groups.entry(series.key.work()).or_default().push(series);
    }
    groups
}
