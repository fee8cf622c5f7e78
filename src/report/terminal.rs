//! Sections as terminal text.

use comfy_table::{CellAlignment, ContentArrangement, presets};

use super::document::{Block, Finding, Section, Table, Tone};
use super::text::{plain, shorten};

const COLUMNS: u16 = 100;

/// Of a screen's 40, three are left for the path of the report and for how to resume.
const LINES: usize = 37;

/// What an abridged finding keeps: characters of its text, details, and characters of each.
const BRIEF_TEXT: usize = 280;
const BRIEF_DETAILS: usize = 3;
const BRIEF_DETAIL: usize = 190;

/// Ends a line that the shell reads on from.
const CONTINUED: &str = if cfg!(windows) { " ^" } else { " \\" };

/// Headings and pictures are left out. Sentences are not wrapped, so that they can be searched.
pub fn render(sections: &[Section]) -> String {
    paragraphs(sections, None)
}

/// The most that fits one screen. `sections` gets the number of rows that a table may have.
pub fn one_screen(sections: impl Fn(usize) -> Vec<Section>) -> String {
    let whole = [16, 12, 9, 6, 4, 2].into_iter().map(&sections);
    let abridged = std::iter::once_with(|| sections(2).into_iter().map(abridge).collect());
    let mut text = String::new();
    for sections in whole.chain(abridged) {
        text = paragraphs(&sections, Some(COLUMNS));
        if text.lines().count() <= LINES {
            return text;
        }
    }
    let mut lines = Vec::from_iter(text.lines());
    // A short last paragraph is a verdict.
    let last = lines.iter().rev().position(|line| line.is_empty()).filter(|&length| length <= 2);
    let last = last.unwrap_or(0);
    lines.splice(LINES - 1 - last..lines.len() - last, ["... the report has the rest."]);
    lines.join("\n") + "\n"
}

fn abridge(mut section: Section) -> Section {
    for block in &mut section.blocks {
        if let Block::Finding(Finding { text, details, .. }) = block {
            *text = shorten(text, BRIEF_TEXT);
            let kept = details.iter().take(BRIEF_DETAILS);
            *details = kept.map(|detail| shorten(detail, BRIEF_DETAIL)).collect();
        }
    }
    section
}

/// A failure that is too long for one line breaks between its clauses, so that a search finds each.
fn in_two_lines(found: &Finding) -> Finding {
    let mut broken = found.clone();
    if let Some((first, second)) = found.text.rsplit_once("; ")
        && found.tone == Tone::Bad
        && !fits(&found.text)
    {
        broken.text = format!("{first};");
        broken.details.insert(0, second.into());
    }
    broken
}

fn fits(line: &str) -> bool {
    textwrap::core::display_width(line) <= COLUMNS.into()
}

/// Each line within the screen's width.
fn wrap(text: &str) -> String {
    let options = textwrap::Options::new(COLUMNS.into())
        .subsequent_indent("  ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    String::from_iter(text.lines().map(|line| textwrap::fill(line, &options) + "\n"))
}

/// Broken only between flags, and so that it can still be pasted into a shell.
fn wrapped_command(command: &str) -> String {
    let mut flags: Vec<String> = Vec::new();
    for piece in plain(command).split(" --") {
        match flags.last_mut() {
            None => flags.push(piece.into()),
            Some(open) if !cfg!(windows) && shlex::split(open).is_none() => {
                *open += &format!(" --{piece}");
            }
            Some(_) => flags.push(format!("--{piece}")),
        }
    }
    let (mut text, mut line) = (String::new(), String::from("  rerun:"));
    for (index, flag) in flags.iter().enumerate() {
        let end = if index + 1 < flags.len() { CONTINUED } else { "" };
        if !fits(&format!("{line} {flag}{end}")) {
            text += &format!("{line}{CONTINUED}\n");
            line = "   ".into();
        }
        line += &format!(" {flag}");
        if !fits(&format!("{line}{end}")) {
            return "  The command that reruns it is too wide for this screen; see findings.md.\n"
                .into();
        }
    }
    format!("{text}{line}\n")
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
        Block::Finding(found) if width.is_some() => {
            let command = found.command.as_deref().map(wrapped_command).unwrap_or_default();
            wrap(&finding(&Finding { command: None, ..in_two_lines(found) })) + &command
        }
        Block::Finding(found) => finding(found),
        Block::Table(table) if !table.rows.is_empty() => {
            let note = table.note.iter().map(|note| format!("{}\n", plain(note)));
            let text = format!("{}\n{}", grid(table, width), note.collect::<String>());
            if width.is_some() { wrap(&text) } else { text }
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
