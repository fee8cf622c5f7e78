//! Sections as `report.html` and `findings.md`.

use std::fmt::Write;

use anyhow::Result;
use askama::Template;
use base64::{Engine, engine::general_purpose::STANDARD};

use super::document::{Block, Picture, Section, Table};
use super::text::{markdown, plain};
use crate::files::Dir;

const FINDINGS: &str = "findings.md";

/// A longer table would bury the findings; the page has it whole.
const MARKDOWN_ROWS: usize = 64;

#[derive(Template)]
#[template(path = "report/templates/report.html")]
struct Page<'a> {
    title: &'a str,
    subtitles: &'a [String],
    sections: &'a [&'a Section],
}

/// Writes both files, leaving out sections with nothing in them.
pub fn write(dir: &Dir, title: &str, subtitles: &[String], sections: &[Section]) -> Result<()> {
    let shows = |block: &Block| !matches!(block, Block::Table(table) if table.rows.is_empty());
    let sections: Vec<_> = sections.iter().filter(|s| s.blocks.iter().any(shows)).collect();
    let page = Page { title, subtitles, sections: &sections };
    dir.write_with("report.html", |file| Ok(page.write_into(file)?))?;
    dir.write(FINDINGS, page.markdown()?)
}

impl Page<'_> {
    /// The template escapes markup; this removes the characters that have no escape.
    fn text(&self, text: &str) -> String {
        plain(text)
    }

    /// A command wraps only between these, never inside a flag.
    fn words(&self, command: &str) -> Vec<String> {
        command.split_inclusive(' ').map(plain).collect()
    }

    fn numeric_columns(&self, table: &Table) -> Vec<bool> {
        (0..table.header.len()).map(|column| table.is_numeric(column)).collect()
    }

    fn pictures<'s>(&self, section: &'s Section) -> Vec<&'s Picture> {
        let picture = |block: &'s Block| match block {
            Block::Picture(picture) => Some(picture),
            _ => None,
        };
        section.blocks.iter().filter_map(picture).collect()
    }

    fn base64(&self, svg: &str) -> String {
        STANDARD.encode(svg)
    }

    fn markdown(&self) -> Result<String> {
        let mut out = format!("# {}\n", markdown(self.title));
        for subtitle in self.subtitles {
            writeln!(out, "\n{}", markdown(subtitle))?;
        }
        for section in self.sections {
            writeln!(out, "\n## {}", markdown(&section.heading))?;
            for block in &section.blocks {
                out.push('\n');
                match block {
                    Block::Finding(finding) => {
                        writeln!(out, "- {}", markdown(&finding.text))?;
                        for detail in &finding.details {
                            writeln!(out, "  - {}", markdown(detail))?;
                        }
                        if let Some(command) = &finding.command {
                            // One line that starts with a word cannot close the fence.
                            writeln!(out, "\n  ```sh\n  {}\n  ```", plain(command))?;
                        }
                    }
                    Block::Table(table) => out += &markdown_table(table),
                    Block::Picture(picture) => {
                        let description = markdown(&picture.description);
                        writeln!(out, "![{description}](charts/{}.png)", picture.name)?;
                    }
                }
            }
        }
        Ok(out)
    }
}

pub fn markdown_table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule = |column| if table.is_numeric(column) { "---:" } else { "---" }.to_string();
    let mut out = line(table.header.iter().map(|name| markdown(name)).collect());
    out += &line((0..table.header.len()).map(rule).collect());
    for row in table.rows.iter().take(MARKDOWN_ROWS) {
        out += &line(row.iter().map(|cell| markdown(&cell.text)).collect());
    }
    if table.rows.len() > MARKDOWN_ROWS {
        out += "\nMore rows are in report.html and the CSV files.\n";
    }
    out
}
