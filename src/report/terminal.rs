//! Sections as terminal text.

use comfy_table::{CellAlignment, ContentArrangement, presets};

use super::document::{Block, Finding, Section, Table};
use super::text::{plain, shorten};

const COLUMNS: u16 = 100;

/// Of a screen's 40, two are left for the path of the report.
const LINES: usize = 38;

/// Headings and pictures are left out. Sentences are not wrapped, so that they can be searched.
pub fn render(sections: &[Section]) -> String {
    paragraphs(sections, None)
}

/// The most that fits one screen. `sections` gets the number of rows that a table may have.
pub fn one_screen(sections: impl Fn(usize) -> Vec<Section>) -> String {
    let wrapped = |rows| {
        let text = paragraphs(&sections(rows), Some(COLUMNS));
        let options = textwrap::Options::new(COLUMNS.into())
            .subsequent_indent("  ")
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        String::from_iter(text.lines().map(|line| textwrap::fill(line, &options) + "\n"))
    };
    let mut fitting = [16, 12, 9, 6, 4].into_iter().map(wrapped);
    fitting.find(|text| text.lines().count() <= LINES).unwrap_or_else(|| wrapped(2))
}

fn paragraphs(sections: &[Section], width: Option<u16>) -> String {
    let text = |section: &Section| section.blocks.iter().map(|each| block(each, width)).collect();
    sections
        .iter()
        .map(text)
        .filter(|text: &String| !text.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn finding(finding: &Finding) -> String {
    let rerun = finding.command.iter().map(|command| format!("rerun: {command}"));
    let below = finding.details.iter().cloned().chain(rerun);
    let below: String = below.map(|line| format!("  {}\n", plain(&line))).collect();
    format!("{}\n{below}", plain(&finding.text))
}

fn block(block: &Block, width: Option<u16>) -> String {
    match block {
        Block::Finding(found) => finding(found),
        Block::Table(table) if !table.rows.is_empty() => {
            let note = table.note.iter().map(|note| format!("{}\n", plain(note)));
            format!("{}\n{}", grid(table, width), note.collect::<String>())
        }
        Block::Table(_) | Block::Picture(_) => String::new(),
    }
}

fn grid(table: &Table, width: Option<u16>) -> String {
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).force_no_tty();
    if let Some(width) = width {
        grid.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
    }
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
