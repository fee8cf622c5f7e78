//! Rows of named values: the one definition behind a CSV file's header, its cells and the JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::Result;
use serde_json::Value;

use super::names::Names;
use super::text;
use crate::files::Dir;
use crate::model::{self, Axis, Config, FILE_AXES_COLUMN, FileAxis};

/// A value that was not measured is `Null`, and its cell is empty.
#[derive(Default)]
pub struct Row {
    cells: Vec<(&'static str, Value)>,
    /// The file axes that its table has columns for, after all the others.
    table_axes: BTreeSet<FileAxis>,
    file_axes: BTreeMap<FileAxis, u32>,
}

impl Row {
    pub fn with(mut self, column: &'static str, value: impl Into<Value>) -> Self {
        self.cells.push((column, value.into()));
        self
    }

    /// Every row of one table needs the same `axes`.
    pub fn with_columns_for(self, axes: impl IntoIterator<Item = FileAxis>) -> Self {
        Self { table_axes: axes.into_iter().collect(), ..self }
    }

    pub fn has(&self, column: &str) -> bool {
        column == FILE_AXES_COLUMN || self.cells.iter().any(|(own, _)| *own == column)
    }

    fn into_cells(self) -> Vec<(&'static str, Value)> {
        let Self { mut cells, table_axes, file_axes } = self;
        if !table_axes.is_empty() {
            let names = Vec::from_iter(file_axes.keys().map(|axis| axis.name()));
            cells.push((FILE_AXES_COLUMN, names.join(" ").into()));
            cells
                .extend(table_axes.iter().map(|it| (it.name(), file_axes.get(it).copied().into())));
        }
        cells
    }

    pub fn word(self, column: &'static str, word: Option<impl ToString>) -> Self {
        self.with(column, word.map(|word| word.to_string()))
    }

    /// The config's columns, after `target`.
    pub fn config(self, config: &Config) -> Self {
        self.size(config).axes(config).later_axes(config)
    }

    /// The columns that only some comparisons have: a job's group and its mix, and files' axes.
    pub fn measured_group(mut self, config: &Config, names: &Names) -> Self {
        self = self.with_columns_for(names.file_axes());
        if !names.has_groups() {
            return self;
        }
        self.word("group", config.measured_group().map(|(group, _)| &group.name))
            .with("beside", names.beside(config))
            .with("rate", config.group_rate())
    }

    pub fn size(mut self, config: &Config) -> Self {
        self.file_axes.clone_from(&config.file_axes);
        self.with("scenario", &*config.scenario)
            .with("threads", Some(config.threads).filter(|&threads| threads > 0))
            .with("mem_bytes", config.mem_bytes)
    }

    /// The other axes that every record has.
    pub fn axes(self, config: &Config) -> Self {
        self.those(config, |axis| {
            !matches!(axis, Axis::Threads | Axis::Mem) && axis.implied().is_none()
        })
    }

    /// The axes that older records lack.
    pub fn later_axes(self, config: &Config) -> Self {
        self.those(config, |axis| axis.implied().is_some())
    }

    fn those(self, config: &Config, wanted: fn(Axis) -> bool) -> Self {
        Axis::ALL.iter().filter(|&&axis| wanted(axis)).fold(self, |row, &axis| {
            let value = config.get(axis).map(|value| match value {
                model::Value::Number(number) => Value::from(number),
                model::Value::Word(word) => word.into(),
                model::Value::Switch(on) => on.into(),
            });
            row.with(axis.column(), value)
        })
    }

    pub fn into_json(self) -> Value {
        self.into_cells().into_iter().collect()
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text::cell(text),
        Value::Number(number) if number.is_f64() => {
            text::trim_zeros(text::significant(number.as_f64().unwrap_or_default(), 7))
        }
        other => other.to_string(),
    }
}

fn write_rows(out: impl Write, rows: impl IntoIterator<Item = Row>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for row in rows {
        writer.write_record(row.into_cells().iter().map(|(_, value)| cell(value)))?;
    }
    Ok(writer.flush()?)
}

/// Replaces a CSV file. `sample` is any row of the kind, and gives the header.
pub fn write_csv(
    dir: &Dir,
    name: &str,
    sample: Row,
    rows: impl IntoIterator<Item = Row>,
) -> Result<()> {
    let cells = sample.into_cells().into_iter().map(|(column, _)| (column, column.into()));
    let header = Row { cells: cells.collect(), ..Row::default() };
    dir.write_table(name, |file| write_rows(file, [header].into_iter().chain(rows)))
}

/// Adds rows in one write. Gives `false` if the file must be written afresh instead.
pub fn append_csv(dir: &Dir, name: &str, rows: impl IntoIterator<Item = Row>) -> Result<bool> {
    let mut bytes = Vec::new();
    write_rows(&mut bytes, rows)?;
    if bytes.is_empty() { Ok(true) } else { dir.append(name, &bytes) }
}
