//! What the trials already show of why the scaling ends. Each cause is told once, by its best example.

use super::thread_counts;
use crate::analysis::{DISTURBING_SHARE, Scaling, Series, Side, Speeds, Spinning};
use crate::model::DeviceKind;
use crate::model::units::count;
use crate::report::document::{Finding, Tone};
use crate::report::names::{Names, scoped};
use crate::report::text::{factor, number, percent};

/// Above this part of the threads' time, checking shapes the curve.
const HEAVY_CHECKING: f64 = 0.3;

/// A series that shows a cause, and how strongly.
struct Example<'a> {
    side: &'a Side<'a>,
    series: &'a Series<'a>,
    strength: f64,
    text: String,
}

pub fn findings(sides: &[Side], scalings: &[(&Speeds, Scaling)], names: &Names) -> Vec<Finding> {
    let ending = || scalings.iter().filter(|(_, scaling)| scaling.ends());
    let all = || sides.iter().flat_map(|side| side.series.iter().map(move |it| (side, it)));
    let examples: [Vec<Example>; 4] = [
        all().filter_map(|(side, series)| checking(side, series)).collect(),
        ending().filter_map(|(speeds, scaling)| spinning(speeds, scaling)).collect(),
        ending().filter_map(|(speeds, scaling)| full_cpus(speeds, scaling)).collect(),
        all().filter_map(|(side, series)| starvation(side, series)).collect(),
    ];
    let finding = |examples: Vec<Example>| {
        let best = examples.iter().rev().max_by(|a, b| a.strength.total_cmp(&b.strength))?;
        let likewise = match examples.len() - 1 {
            0 => String::new(),
            more => format!(" Likewise in {more} more series."),
        };
        let scope = names.full(best.side, &best.series.key);
        Some(Finding::new(Tone::Neutral, scoped(&scope, &best.text) + &likewise))
    };
    examples.into_iter().filter_map(finding).collect()
}

fn checking<'a>(side: &'a Side, series: &'a Series) -> Option<Example<'a>> {
    let (threads, share) = series.most_checking().filter(|&(_, share)| share > HEAVY_CHECKING)?;
    let text = format!(
        "Checking took {} of the time at {}; --verify off shows the driver alone.",
        percent(share),
        thread_counts([threads])
    );
    Some(Example { side, series, strength: share, text })
}

fn spinning<'a>(speeds: &Speeds<'a>, scaling: &Scaling<'a>) -> Option<Example<'a>> {
    let Spinning { threads, busy_cpus, cost } = speeds.spinning(scaling)?;
    let text = format!(
        "The driver seems to spin while it waits: {threads} threads keep {} CPUs busy, and a cycle \
         takes {} the CPU time that it does with {}.",
        number(busy_cpus),
        factor(cost),
        thread_counts([scaling.first.threads()])
    );
    Some(Example { side: speeds.side, series: scaling.series, strength: cost, text })
}

fn full_cpus<'a>(speeds: &Speeds<'a>, scaling: &Scaling<'a>) -> Option<Example<'a>> {
    let (side, from) = (speeds.side, speeds.full_cpus(scaling)?);
    let cpus = match side.run.info.machine.cpus {
        1 => "one CPU is".to_string(),
        cpus => format!("{cpus} CPUs are"),
    };
    let outside = scaling.series.at(from)?.outside_load().filter(|&it| it > DISTURBING_SHARE);
    let why = match (outside, side.target.device.kind) {
        (Some(share), _) => format!(", where other programs take {}", percent(share)),
        (None, DeviceKind::Cpu) => ", and this device runs its kernels on them".into(),
        (None, _) => String::new(),
    };
    let text = format!("The host's {cpus} full from {} on{why}.", thread_counts([from]));
    Some(Example { side, series: scaling.series, strength: -f64::from(from), text })
}

fn starvation<'a>(side: &'a Side, series: &'a Series) -> Option<Example<'a>> {
    let starved = series.starvation()?;
    let text = format!(
        "At {} one was starved: {} against another's {}.",
        thread_counts([starved.threads]),
        count(starved.fewest_cycles, "cycle"),
        starved.most_cycles
    );
    Some(Example { side, series, strength: -f64::from(starved.threads), text })
}
