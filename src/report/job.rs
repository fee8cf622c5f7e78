//! A job's results: a row for each group of each mix, and what the others cost a paced group.

use std::collections::HashSet;

use super::document::{Cell, Finding, Section, Table, Tone, at_most};
use super::names::Names;
use super::overview::status;
use super::text::{grouped, latency, number, percent, significant, trim_zeros};
use crate::analysis::{GroupPoint, LoadChange, Point};
use crate::model::{JobGroup, Measures, RunInfo, Status};

/// A latency that is this many times what it is alone deserves attention.
const MUCH: f64 = 2.0;

/// What does not vary in each group, a line for each.
pub fn constants<'a>(groups: impl Iterator<Item = &'a JobGroup>, names: &Names) -> Vec<Finding> {
    let mut seen = HashSet::new();
    let line =
        |name| Finding::new(Tone::Neutral, format!("{name}: {}", names.common_to_group(name)));
    groups
        .map(|group| &group.name)
        .filter(|&name| seen.insert(name))
        .map(|name| line(name))
        .collect()
}

/// What `--dry-run` prints.
pub fn plan(info: &RunInfo) -> [Section; 2] {
    let mixes = || info.plan.groups.iter().flat_map(|group| &group.series);
    let names = &Names::among(mixes());
    [
        Section::new("Groups", constants(mixes().flat_map(|mix| &mix.groups), names)),
        Section::new("Plan", mixes().map(|mix| Finding::new(Tone::Neutral, names.series(mix)))),
    ]
}

/// The rows of one mix have its number.
pub fn table(points: &[GroupPoint], names: &Names, limit: usize) -> Table {
    let mixes = (1..).zip(points.chunk_by(|a, b| std::ptr::eq(a.mix, b.mix)));
    let row = |mix: u32, point: GroupPoint, is_alone: bool| {
        vec![
            Cell::count(mix),
            Cell::text(format!("{}{}", point.group().name, if is_alone { " alone" } else { "" })),
            Cell::text(names.group(point.group())),
            status(point.mix, true),
            Cell::measure(point.median(Measures::cycles_per_s), number),
            Cell::measure(point.median(Measures::gb_per_s), number),
            Cell::measure(point.p50_us(), latency),
            Cell::measure(point.p99_us(), latency),
        ]
    };
    let has_company = points.iter().any(|point| point.others().next().is_some());
    let rows = mixes.flat_map(|(mix, all)| {
        all.iter().map(move |&point| row(mix, point, has_company && all.len() == 1))
    });
    let header = ["mix", "group", "config", "status", "cycles/s", "GB/s", "p50", "p99"];
    Table::new(&header, rows, limit)
}

/// For each group without a rate, the least and the most that it made.
pub fn throughputs(points: &[GroupPoint], names: &Names) -> Vec<Finding> {
    let free = points.iter().filter(|point| point.group().rate.is_none());
    let passed = free.filter(|point| point.mix.status() == Status::Pass);
    let speeds = passed.filter_map(|point| {
        let (speed, unit) = point.median(Measures::work_per_s).zip(point.work_unit())?;
        Some((point.group().name.clone(), (speed, unit, point.mix)))
    });
    let finding = |(name, mut speeds): (String, Vec<(f64, &str, &Point)>)| {
        speeds.sort_by(|a, b| a.0.total_cmp(&b.0));
        let [low, .., high] = &speeds[..] else { return None };
        let [low, high] = [low, high].map(|(speed, unit, mix)| {
            format!("{} {unit} in {}", number(*speed), names.series(mix.config))
        });
        Some(Finding::new(Tone::Neutral, format!("{name} measured from {low} to {high}.")))
    };
    grouped(speeds).into_iter().filter_map(finding).collect()
}

/// For each paced group in each mix, its latency against what it is alone, the worst first. Of more
/// than `limit`, the best is kept too.
pub fn interference(
    points: &[GroupPoint],
    names: &Names,
    rounds: u32,
    limit: usize,
) -> Vec<Finding> {
    let paced = || points.iter().copied().filter(|point| point.group().rate.is_some());
    let alone = Vec::from_iter(paced().filter(|point| point.others().next().is_none()));
    let mut sentences = Vec::from_iter(paced().filter_map(|point| match point.alone(&alone) {
        Some(alone) => beside(point, alone, names),
        None => {
            let lead =
                if point.others().next().is_none() { "Even alone" } else { "Beside the others" };
            let text = format!("{lead}, {}.", behind(point, names)?);
            Some((f64::INFINITY, Finding::new(Tone::Caution, text)))
        }
    }));
    sentences.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let best = if sentences.len() > limit { sentences.pop() } else { None };
    let sentences = sentences.into_iter().map(|(_, sentence)| sentence);
    let mut findings = at_most(limit, sentences, "groups.csv");
    findings.extend(best.map(|(_, sentence)| sentence));
    if paced().any(|point| point.p50_us().is_some() && point.p99_us().is_none()) {
        findings.push(Finding::new(Tone::Neutral, "A p99 takes 100 cycles: raise --duration."));
    }
    if rounds == 1 && paced().any(|point| point.alone(&alone).and(point.p50_us()).is_some()) {
        let text = "Each figure is from one trial; --repeat 5 gives medians.";
        findings.push(Finding::new(Tone::Neutral, text));
    }
    findings
}

/// The sentence, and the ratio that it leads with.
fn beside(point: GroupPoint, alone: GroupPoint, names: &Names) -> Option<(f64, Finding)> {
    let both = [("p99", point.p99_us(), alone.p99_us()), ("p50", point.p50_us(), alone.p50_us())];
    let mut known = both.into_iter().filter_map(|(which, now, then)| Some((which, now?, then?)));
    let against_alone = |now: f64, then: f64| match trim_zeros(significant(now / then, 2)) {
        ratio if ratio == "1" => "the same as alone".to_string(),
        ratio => format!("{ratio} times what it is alone"),
    };
    let figures = |now, then| format!("{} against {}", latency(now), latency(then));
    let others =
        Vec::from_iter(point.others().map(|other| names.titled_group(other))).join(" and ");
    let is_much = known.clone().any(|(_, now, then)| now >= MUCH * then);
    let (which, now, then) = known.next()?;
    let own = match names.group(point.group()) {
        varied if varied.is_empty() => varied,
        varied => format!(" ({varied})"),
    };
    let mut text = format!(
        "Beside {others}, {}'s {which}{own} is {}: {}.",
        point.group().name,
        against_alone(now, then),
        figures(now, then)
    );
    let load_change = LoadChange::over([(alone.mix, point.mix)]);
    if let Some(LoadChange { before, after }) = load_change {
        text += &format!(
            " That is inconclusive: other programs took {} of the CPU here, and {} when it ran alone.",
            percent(after),
            percent(before)
        );
    }
    let tone = if is_much && load_change.is_none() { Tone::Caution } else { Tone::Neutral };
    let more = |(which, now, then)| {
        format!("its {which} is {}: {}", against_alone(now, then), figures(now, then))
    };
    let details = known.map(more).chain(behind(point, names)).collect();
    Some((now / then, Finding { details, ..Finding::new(tone, text) }))
}

/// An open loop that falls behind has no steady latency.
fn behind(point: GroupPoint, names: &Names) -> Option<String> {
    let (made, rate) = point.shortfall()?;
    Some(format!(
        "{} made only {} of its {rate} cycles/s, so its latency grows with --duration",
        names.titled_group(point.group()),
        number(made)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::{group_points, sides};
    use crate::model::made_up::config;
    use crate::model::{Config, Run};

    /// What is said of a group that is five times slower beside another, under this outside load.
    fn sentence(share_beside: f64) -> Finding {
        let group = |name: &str, rate| JobGroup { name: name.into(), config: config("a", 1), rate };
        let (ui, batch) = (group("ui", Some(2.0.into())), group("batch", None));
        let mut run = Run::made_up("r");
        for (groups, us, share) in
            [(vec![ui.clone()], 100.0, 0.02), (vec![ui, batch], 500.0, share_beside)]
        {
            let count = groups.len();
            let whole = run.staged(Config::of_job("job:a", groups), 1, [us; 3]);
            whole.outside_cpu_share = Some(share);
            whole.groups = vec![whole.clone(); count];
        }
        let sides = sides(std::slice::from_ref(&run));
        interference(&group_points(&sides), &Names::of(&sides), 1, 1).remove(0)
    }

    #[test]
    fn a_group_is_not_blamed_for_what_other_programs_did() {
        let (idle, busy) = (sentence(0.05), sentence(0.7));
        assert!(idle.tone == Tone::Caution && !idle.text.contains("inconclusive"), "{}", idle.text);
        assert!(busy.text.contains("inconclusive: other programs took 70%"), "{}", busy.text);
        assert!(busy.tone == Tone::Neutral);
    }
}
