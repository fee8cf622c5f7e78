//! Which configs of two sides are the same work.

use std::collections::HashMap;

use strum::VariantArray;

use crate::analysis::{Point, Series, Side};
use crate::model::{Config, Perturb, RunInfo};

pub type SeriesMatch<'a> = (&'a Series<'a>, &'a Series<'a>);
pub type PointMatch<'a> = (&'a Point<'a>, &'a Point<'a>);

/// The series of `reference` that `candidate` also has, each with its counterpart.
///
/// `--kernel auto` picks by device, so a kernel may differ where neither side has a choice of them.
/// Failing all else `--perturb` may differ, so that failures can be compared. Speeds then cannot.
pub fn match_series<'a>(reference: &'a Side, candidate: &'a Side) -> Vec<SeriesMatch<'a>> {
    let (ours, theirs) = (by_work(reference), by_work(candidate));
    let counterpart = |series: &'a Series| {
        let work = series.key.work();
        let variants = || Perturb::VARIANTS.iter().map(|&perturb| work.with_perturb(perturb));
        let unmatched = |these: &HashMap<_, _>, those: &HashMap<_, _>| {
            variants().find(|it| these.contains_key(it) && !those.contains_key(it))
        };
        let others = theirs.get(&work).or_else(|| {
            unmatched(&ours, &theirs).filter(|first| *first == work)?;
            theirs.get(&unmatched(&theirs, &ours)?)
        })?;
        let only_choice = others.len() == 1 && ours[&work].len() == 1;
        let same = |other: &Series| {
            let other = Config { target: series.key.target.clone(), ..other.key.clone() };
            other.with_perturb(Perturb::Off) == series.key.with_perturb(Perturb::Off)
        };
        let other = others.iter().find(|other| only_choice || same(other));
        Some((series, *other?))
    };
    reference.series.iter().filter_map(counterpart).collect()
}

pub fn match_points<'a>((first, second): SeriesMatch<'a>) -> impl Iterator<Item = PointMatch<'a>> {
    first.points.iter().filter_map(|point| Some((point, second.at(point.threads())?)))
}

pub fn by_work<'a>(side: &'a Side) -> HashMap<Config, Vec<&'a Series<'a>>> {
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    for series in &side.series {
        groups.entry(series.key.work()).or_default().push(series);
    }
    groups
}

/// What must be equal for two speeds of `config` to be compared, by its column in `results.csv`.
pub fn terms(info: &RunInfo, config: &Config) -> [(&'static str, String); 6] {
    let settings = &info.plan.settings;
    // What a job's other groups do is part of the work.
    let scenarios = config.and_groups().filter_map(|config| info.scenarios.get(&config.scenario));
    let revision = Some(scenarios.map(|scenario| scenario.revision.as_str()).collect());
    let or_none = |text: Option<String>| text.filter(|t| !t.is_empty()).unwrap_or("none".into());
    [
        ("workload_version", info.workload_version.to_string()),
        ("verify", settings.verify.to_string()),
        ("profile", settings.profile.to_string()),
        ("rate", or_none(settings.rate.map(|rate| format!("{rate:.3}")))),
        ("perturb", config.perturbation().to_string()),
        (REVISION, or_none(revision)),
    ]
}

pub const REVISION: &str = "scenario_revision";

/// A term on which two runs differ.
#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch {
    pub column: &'static str,
    pub reference: String,
    pub candidate: String,
}

pub fn mismatch(reference: &RunInfo, candidate: &RunInfo, pair: SeriesMatch) -> Option<Mismatch> {
    let mut both = terms(reference, &pair.0.key).into_iter().zip(terms(candidate, &pair.1.key));
    let ((column, reference), (_, candidate)) = both.find(|(a, b)| a != b)?;
    Some(Mismatch { column, reference, candidate })
}
