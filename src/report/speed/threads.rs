//! How much threads gain or lose, and from where.

use super::{spread, thread_counts};
use crate::analysis::{Gain, Modes, Scaling, Speeds};
use crate::model::DEFAULT_THRESHOLD;
use crate::report::document::{Finding, Tone};
use crate::report::names::{Names, join, scoped};
use crate::report::text::{factor, grouped, percent, some_of};

/// With more kinds of work than this, those that scale alike share a sentence.
const FEW: usize = 2;

/// Series that one sentence describes, and their name.
type Alike<'a> = (String, Vec<Scaling<'a>>);

pub fn findings(speeds: &Speeds, names: &Names) -> Vec<Finding> {
    let works = speeds.side.modes();
    let all = works.iter().flat_map(|modes| of_work(speeds, modes, names));
    let key = |(name, scalings): &Alike| match works.len() > FEW {
        true => shape(&scalings[0]),
        false => name.clone(),
    };
    let finding = |(_, alike): (String, Vec<Alike>)| {
        let (scopes, scalings): (Vec<_>, Vec<_>) = alike.into_iter().unzip();
        let scope = join([names.side(speeds.side), &some_of(scopes, 2, "; ")]);
        let scalings = scalings.concat();
        let tone = if scalings[0].loss.is_some() { Tone::Caution } else { Tone::Neutral };
        Finding::new(tone, scoped(&scope, &sentence(&scalings)))
    };
    grouped(all.map(|alike| (key(&alike), alike))).into_iter().map(finding).collect()
}

/// All its modes if they scale alike. Otherwise the baseline, and the mode that differs most.
fn of_work<'a>(speeds: &Speeds<'a>, modes: &Modes<'a>, names: &Names) -> Vec<Alike<'a>> {
    let all = Vec::from_iter(modes.series.iter().filter_map(|series| speeds.scaling(series)));
    let Some(baseline) = all.first() else { return Vec::new() };
    let distance = |other: &Scaling| {
        let at_end = |it: &Scaling| it.last.speed / it.first.speed;
        (at_end(other) / at_end(baseline)).ln().abs()
    };
    let others = all.iter().filter(|other| shape(other) != shape(baseline));
    let alone = |one: &Scaling<'a>| (names.series(&one.series.key), vec![one.clone()]);
    match others.max_by(|a, b| distance(a).total_cmp(&distance(b))) {
        Some(other) => vec![alone(baseline), alone(other)],
        None if all.len() < modes.series.len() => all.iter().map(alone).collect(),
        None => vec![(names.work(&modes.work), all)],
    }
}

/// Equal for series whose sentences differ only in their figures.
fn shape(scaling: &Scaling) -> String {
    let counts = (scaling.first.threads(), scaling.last.threads());
    format!("{:?}", (scaling.gain, scaling.ends(), scaling.loss.is_some(), counts))
}

fn sentence(alike: &[Scaling]) -> String {
    let one = &alike[0];
    let (first, last) = (thread_counts([one.first.threads()]), one.last.threads());
    let gains = || alike.iter().map(|it| it.peak.speed / it.first.speed);
    let gain = spread(gains(), factor);
    let mut text = match one.gain {
        Gain::Clear if one.ends() => {
            let enough = thread_counts(alike.iter().map(|it| it.enough.threads()));
            format!("Threads gain {gain} over {first}, and the scaling ends at {enough}.")
        }
        Gain::Clear => format!("Threads gain {gain} over {first}, and still gain at {last}."),
        Gain::Nothing if gains().all(|gain| gain < 1.0 + DEFAULT_THRESHOLD) => {
            format!("Threads gain nothing over {first}.")
        }
        Gain::Nothing => format!("Threads gain nothing over {first}, beyond noise."),
        Gain::Unknown => "The trials are too noisy to tell what threads gain.".into(),
    };
    if one.loss.is_some() {
        let losses = || alike.iter().filter_map(|it| it.loss);
        let share = spread(losses().map(|loss| loss.share), percent);
        let against = match one.gain {
            Gain::Clear => " of the peak".into(),
            Gain::Nothing => String::new(),
            Gain::Unknown => format!(" against {first}"),
        };
        text += &format!(" {last} threads lose {share}{against}");
        if losses().any(|loss| loss.from_threads < last) {
            let from = thread_counts(losses().map(|loss| loss.from_threads));
            text += &format!("; the loss begins at {from}");
        }
        text.push('.');
    }
    text
}
