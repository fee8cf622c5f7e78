//! The report of one run.

use std::path::Path;
use std::slice;

use anyhow::Result;

use super::document::{Block, Section};
use super::names::Names;
use super::text::some_of;
use super::{
    Compared, Look, advice, chart, findings, hlog, machine, overview, page, rollup, terminal,
};
use crate::analysis::{self, Comparison, DEFAULT_THRESHOLD, Side};
use crate::model::{Purpose, Run};

/// A check's trials are too short and too unlike each other to say anything about speed.
fn is_sweep(run: &Run) -> bool {
    run.info.plan.purpose == Purpose::Sweep
}

pub fn comparison<'a>(run: &Run, sides: &'a [Side]) -> Option<Comparison<'a>> {
    is_sweep(run).then(|| analysis::compare(sides, DEFAULT_THRESHOLD)).flatten()
}

/// The table and the sentences that end a run in the terminal, the most important last.
pub fn summary(run: &Run) -> String {
    let sides = &analysis::sides(slice::from_ref(run));
    let names = Names::of(sides);
    let mut sections = Vec::new();
    if is_sweep(run) {
        sections.push(Section::new("Configs", [overview::compact(sides, &names)]));
        let advice = advice::advice(sides, &names);
        sections
            .push(Section::new("Speed", advice.into_iter().chain(findings::shared_queue(sides))));
    }
    sections.push(Section::new("Remarks", findings::remarks(sides, &names)));
    sections.push(outcome(sides, &names));
    if let Some(comparison) = &comparison(run, sides) {
        sections.extend(Compared { sides, comparison, gate: None }.brief(&names));
    }
    terminal::render(&sections)
}

fn outcome(sides: &[Side], names: &Names) -> Section {
    let tally = [findings::tally(sides)].into_iter();
    Section::new("Findings", tally.chain(findings::failures(sides, names)))
}

/// Writes every file that derives from the whole run.
pub fn write_all(dir: &Path, run: &Run, look: &Look) -> Result<()> {
    let sides = &look.sides(slice::from_ref(run));
    let names = Names::of(sides);
    rollup::write(dir, &run.info, sides)?;
    hlog::write(dir, run)?;

    let mut top = vec![outcome(sides, &names)];
    let mut figures = chart::Figures::default();
    let mut tables = vec![Section::new("Configs", [overview::full(sides, &names)])];
    if let Some(comparison) = &comparison(run, sides) {
        let compared = Compared { sides, comparison, gate: None };
        compared.write_csv(dir)?;
        top.push(compared.findings(&names));
        figures.extend(chart::comparison_figures(sides, comparison, &names));
        tables.extend(compared.tables(&names));
    }
    if is_sweep(run) {
        top.push(Section::new("Speed", advice::advice(sides, &names)));
        figures.extend(chart::overlay_figures(sides, &names));
        figures.extend(chart::detail_figures(sides, &names));
    }
    top.push(Section::new("Remarks", findings::remarks(sides, &names)));
    tables[0].blocks.extend(findings::shared_queue(sides).map(Block::from));

    let mut sections = top;
    sections.push(Section::new("Charts", chart::save(dir, figures, look)?));
    sections.extend(tables);
    sections.push(Section::new("Machine", [machine::facts(sides)]));
    let kind = if is_sweep(run) { "clstress run" } else { "clstress check" };
    let devices = some_of(sides.iter().map(|side| side.target.description()), 3, "; ");
    let subtitle = format!("{devices}, on {}, {}", run.info.machine.host, run.info.started);
    page::write(dir, look.title.as_deref().unwrap_or(kind), &subtitle, &sections)
}
