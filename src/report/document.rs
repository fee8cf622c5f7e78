//! A report as sections of blocks, which the terminal, Markdown and HTML each show their own way.
//!
//! Text is stored raw. Each of those makes it safe for its medium.

use super::text::range;

/// The most rows of a table on a page. The CSV files have all.
pub const PAGE_ROWS: usize = 2000;

#[derive(Clone, Debug, Default)]
pub struct Section {
    pub heading: String,
    pub blocks: Vec<Block>,
    /// The page shows it only when it is opened.
    pub folded: bool,
}

impl Section {
    pub fn new(heading: &str, blocks: impl IntoIterator<Item = impl Into<Block>>) -> Self {
        let blocks = blocks.into_iter().map(Into::into).collect();
        Self { heading: heading.to_string(), blocks, folded: false }
    }

    pub fn folded(self) -> Self {
        Self { folded: true, ..self }
    }
}

#[derive(Clone, Debug)]
pub enum Block {
    Finding(Finding),
    Table(Table),
    Picture(Picture),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Tone {
    #[default]
    Neutral,
    Good,
    Caution,
    Bad,
}

#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub tone: Tone,
    pub text: String,
    pub details: Vec<String>,
    /// Reruns what the finding is about.
    pub command: Option<String>,
}

impl Finding {
    pub fn new(tone: Tone, text: impl Into<String>) -> Self {
        Self { tone, text: text.into(), ..Self::default() }
    }
}

/// The first `limit` findings, then one that counts the rest and names the `place` that has them.
pub fn at_most(limit: usize, all: impl IntoIterator<Item = Finding>, place: &str) -> Vec<Finding> {
    let mut all = all.into_iter();
    let mut shown: Vec<Finding> = all.by_ref().take(limit).collect();
    match all.count() {
        0 => {}
        more => {
            shown.push(Finding::new(Tone::Neutral, format!("... and {more} more; see {place}.")))
        }
    }
    shown
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// Shown below the table.
    pub note: Option<String>,
}

impl Table {
    /// Takes up to `limit` rows, and drops the columns that are empty in all of them.
    pub fn new(header: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>, limit: usize) -> Self {
        let mut all = rows.into_iter();
        let rows: Vec<Vec<Cell>> = all.by_ref().take(limit).collect();
        let more = all.count();
        let filled = |&column: &usize| rows.iter().any(|row| !row[column].text.is_empty());
        let columns: Vec<usize> = (0..header.len()).filter(filled).collect();
        Self {
            header: columns.iter().map(|&column| header[column].to_string()).collect(),
            rows: rows
                .iter()
                .map(|row| columns.iter().map(|&c| row[c].clone()).collect())
                .collect(),
            note: (more > 0).then(|| format!("{more} more rows are in the CSV files.")),
        }
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row[column].value.is_some())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub text: String,
    /// What a number sorts by.
    pub value: Option<f64>,
    pub tone: Tone,
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Self::default() }
    }

    pub fn measure(value: Option<f64>, word: impl Fn(f64) -> String) -> Self {
        Self { text: value.map(word).unwrap_or_default(), value, tone: Tone::Neutral }
    }

    pub fn count(count: u32) -> Self {
        Self::measure(Some(count.into()), |count| count.to_string())
    }

    /// "0.91 to 1.04".
    pub fn interval(interval: Option<(f64, f64)>, word: fn(f64) -> String) -> Self {
        let Some(ends) = interval else { return Self::default() };
        Self::measure(Some(ends.0), |_| range(ends, word))
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }
}

/// A chart that is on disk as `charts/NAME.svg` and `charts/NAME.png`.
#[derive(Clone, Debug)]
pub struct Picture {
    pub name: String,
    pub description: String,
    pub svg: String,
}

impl From<Finding> for Block {
    fn from(finding: Finding) -> Self {
        Self::Finding(finding)
    }
}

impl From<Table> for Block {
    fn from(table: Table) -> Self {
        Self::Table(table)
    }
}

impl From<Picture> for Block {
    fn from(picture: Picture) -> Self {
        Self::Picture(picture)
    }
}
