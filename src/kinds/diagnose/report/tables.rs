//! A diagnosis in tables.

use super::Report;
use crate::model::Config;
use crate::model::units::{bytes, count};
use crate::report::document::{Cell, Table};
use crate::report::names::join;
use crate::triage::diagnosis::{Effect, Tested};
use crate::triage::follows::Follows;

const MAX_ROWS: usize = 64;

fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Table {
    let rows = rows.into_iter().take(MAX_ROWS).map(|row| row.map(Cell::text).to_vec());
    Table::new(&header, rows, MAX_ROWS)
}

fn commonest_failure(tested: &Tested) -> String {
    let example =
        tested.examples().next().or(tested.others.first().map(|group| group[0])).or(tested.not_run);
    example.map(|trial| trial.outcome.summary()).unwrap_or_default()
}

impl Report<'_> {
    pub(super) fn configs_table(&self) -> Table {
        let diagnosis = self.diagnosis;
        let mut rows: Vec<(&str, &Tested)> = Vec::new();
        rows.extend(diagnosis.smallest.iter().map(|tested| ("smallest failing", tested)));
        rows.extend(diagnosis.fewest_cycles.iter().map(|tested| ("with fewest cycles", tested)));
        rows.extend(diagnosis.least_depth.iter().map(|tested| ("with least depth", tested)));
        let is_job = diagnosis.original.config().is_job();
        let reduced = if is_job { "with fewest groups" } else { "with fewest operations" };
        rows.extend(diagnosis.shrunk.iter().map(|tested| (reduced, tested)));
        rows.extend(
            diagnosis
                .nearest_passing
                .iter()
                .chain(&diagnosis.passing_depth)
                .map(|tested| ("nearest passing", tested)),
        );
        let mut others = vec![("as first seen", &diagnosis.original)];
        others.extend(diagnosis.groups_alone.iter().map(|it| ("one group alone", &it.tested)));
        for (onset, passes) in &diagnosis.onsets {
            others.push(("also fails", onset));
            others.extend(passes.first().map(|pass| ("passes", pass)));
        }
        for other in others {
            if diagnosis.smallest.is_some()
                && rows.iter().all(|(_, shown)| shown.probe != other.1.probe)
            {
                rows.push(other);
            }
        }
        let with_totals = matches!(diagnosis.follows, Follows::TotalMemory | Follows::Unknown);
        let row = |(role, tested): (&str, &Tested)| {
            let Config { threads, mem_bytes, .. } = *tested.config();
            let total =
                if with_totals { mem_bytes.map(|size| size * u64::from(threads)) } else { None };
            let cycles = tested.probe.cycles.map(|cycles| count(cycles, "cycle"));
            let has_depth = diagnosis.original.config().depth > 0;
            let depth = has_depth.then(|| format!("depth {}", tested.config().depth));
            let groups = tested.config().groups.iter().map(|group| group.name.clone());
            [
                role.to_string(),
                join(groups.chain([tested.config().load()]).chain(depth).chain(cycles)),
                total.map(bytes).unwrap_or_default(),
                tested.rate.to_string(),
                commonest_failure(tested),
            ]
        };
        table(["config", "load", "total", "failed", "most often"], rows.into_iter().map(row))
    }

    pub(super) fn controls_table(&self) -> Table {
        let row = |change: String, effect: &str, tested: &Tested| {
            let rate = (tested.rate.attempts > 0).then(|| tested.rate.to_string());
            [change, effect.into(), rate.unwrap_or_default(), commonest_failure(tested)]
        };
        let base = self.diagnosis.control_base.iter();
        let base = base.map(|base| row(format!("none ({})", base.config().load()), "fails", base));
        let mut controls: Vec<_> = self.diagnosis.controls.iter().collect();
        controls.sort_by_key(|control| (control.effect, self.change(control.tested.config())));
        let controls = controls.into_iter().map(|control| {
            let effect = match control.effect {
                Effect::Avoids => "passes",
                Effect::FailsDifferently => "fails differently",
                Effect::StillFails => "still fails",
                Effect::Inconclusive => "too few attempts to tell",
                Effect::NotRun => "not run",
            };
            row(self.change(control.tested.config()), effect, &control.tested)
        });
        table(["one change", "result", "failed", "most often"], base.chain(controls))
    }

    pub(super) fn signatures_table(&self) -> Table {
        let diagnosis = self.diagnosis;
        let shrunk =
            diagnosis.minimised().into_iter().filter(|s| s.probe != diagnosis.original.probe);
        let rows = shrunk.chain([&diagnosis.original]).flat_map(|tested| {
            tested.failures.iter().map(move |group| {
                let outcome = &group[0].outcome;
                [
                    tested.config().load(),
                    format!("{} of {}", group.len(), tested.rate.attempts),
                    outcome.summary(),
                    outcome.last_message.clone().unwrap_or_default(),
                ]
            })
        });
        table(["load", "seen", "failure", "the driver's last message"], rows)
    }

    pub(super) fn other_faults_table(&self) -> Table {
        let rows = self.diagnosis.other_faults.iter().map(|group| {
            let (first, outcome) = (&group[0].ticket, &group[0].outcome);
            let message = outcome.last_message.clone().unwrap_or_default();
            [first.config.load(), count(group.len() as u64, "time"), outcome.summary(), message]
        });
        table(["first at", "seen", "failure", "the driver's last message"], rows)
    }
}
