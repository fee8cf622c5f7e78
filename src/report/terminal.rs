//! Sections as terminal text.

use comfy_table::{CellAlignment, presets};

use super::document::{Block, Finding, Section, Table};
use super::text::{plain, shorten};

/// Headings and pictures are left out. Sentences are not wrapped, so that they can be searched.
pub fn render(sections: &[Section]) -> String {
    let paragraphs = sections.iter().map(|section| section.blocks.iter().map(block).collect());
    paragraphs.filter(|text: &String| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn finding(finding: &Finding) -> String {
    let rerun = finding.command.iter().map(|command| format!("rerun: {command}"));
    let below = finding.details.iter().cloned().chain(rerun);
    let below: String = below.map(|line| format!("  {}\n", plain(&line))).collect();
    format!("{}\n{below}", plain(&finding.text))
}

fn block(block: &Block) -> String {
    match block {
        Block::Finding(found) => finding(found),
        Block::Table(table) if !table.rows.is_empty() => {
            let note = table.note.iter().map(|note| format!("{note}\n"));
            format!("{}\n{}", grid(table), note.collect::<String>())
        }
        Block::Table(_) | Block::Picture(_) => String::new(),
    }
}

fn grid(table: &Table) -> String {
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).force_no_tty();
    grid.set_header(table.header.iter().map(|name| plain(name)));
    for row in &table.rows {
        grid.add_row(row.iter().map(|cell| shorten(&plain(&cell.text), 60)));
    }
    for (index, column) in grid.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if table.is_numeric(index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    grid.trim_fmt()
}
