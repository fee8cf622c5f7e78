//! The report of one run.

use std::path::Path;
use std::slice;

use anyhow::Result;

use super::card::Card;
use super::chart::{self, Figures};
use super::document::{Block, Section};
use super::names::Names;
use super::overview::is_about_speed;
use super::{Compared, Look, advice, findings, hlog, machine, overview, page, rollup, terminal};
use crate::analysis::{self, Comparison, Side};
use crate::model::{Purpose, Run};

fn card<'a>(run: &'a Run, sides: &'a [Side]) -> Option<Card<'a>> {
    (run.info.plan.purpose == Purpose::Check).then(|| Card::new(run, sides))
}

pub fn comparison<'a>(run: &Run, sides: &'a [Side]) -> Option<Comparison<'a>> {
    is_about_speed(run).then(|| analysis::compare(sides, run.info.plan.judging)).flatten()
}

/// The table and the sentences that end a run in the terminal, the most important last.
pub fn summary(run: &Run) -> String {
    let sides = &analysis::sides(slice::from_ref(run));
    let names = Names::of(sides);
    let remarks = Section::new("Remarks", findings::remarks(sides, &names));
    if let Some(card) = card(run, sides) {
        return terminal::render(&[
            Section::new("Health card", [card.table()]),
            remarks,
            Section::new("Failures", card.failures()),
            Section::new("Findings", card.totals()),
        ]);
    }
    let mut sections = Vec::new();
    if is_about_speed(run) {
        sections.push(Section::new("Configs", [overview::compact(sides, &names)]));
        let advice = advice::advice(sides, &names).into_iter();
        sections.push(Section::new("Speed", advice.chain(findings::shared_queue(sides))));
    }
    sections.extend([remarks, outcome(sides, &names)]);
    if let Some(comparison) = &comparison(run, sides) {
        sections.extend(Compared { sides, comparison }.brief(&names));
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

    let mut figures = Figures::default();
    let mut tables = vec![Section::new("Configs", [overview::full(sides, &names)])];
    tables[0].blocks.extend(findings::shared_queue(sides).map(Block::from));
    let mut sections = match card(run, sides) {
        Some(card) => {
            figures.extend(chart::card_figures(&card));
            tables.insert(0, Section::new("Scenarios", [card.glossary()]));
            vec![
                Section::new("Findings", card.totals()),
                Section::new("Health card", [card.table()]),
                Section::new("Failures", card.failures()),
            ]
        }
        None => vec![outcome(sides, &names)],
    };
    if let Some(comparison) = &comparison(run, sides) {
        let compared = Compared { sides, comparison };
        compared.write_csv(dir)?;
        sections.push(compared.findings(&names));
        figures.extend(chart::comparison_figures(sides, comparison, &names));
        tables.extend(compared.tables(&names));
    }
    if is_about_speed(run) {
        sections.push(Section::new("Speed", advice::advice(sides, &names)));
        figures.extend(chart::overlay_figures(sides, &names));
        figures.extend(chart::detail_figures(sides, &names));
    }
    sections.push(Section::new("Remarks", findings::remarks(sides, &names)));
    sections.push(Section::new("Charts", chart::save(dir, figures, look)?));
    sections.extend(tables);
    sections.extend(machine::sections(sides));

    let kind = if run.info.plan.purpose == Purpose::Check { "check" } else { "run" };
    let title = look.title.clone().unwrap_or(format!("clstress {kind}"));
    let mut subtitles = machine::devices(sides);
    subtitles.push(format!("On {}, started {}", run.info.machine.host, run.info.started));
    page::write(dir, &title, &subtitles, &sections)
}
