//! The charts of one report, and their files.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

use super::figure::{DEFAULT_SIZE, Figure};
use super::paint;
use crate::files::Dir;
use crate::report::document::{Block, Finding, Picture, Section, Tone};
use crate::report::{Look, text};

const CHARTS: &str = "charts";

/// A sweep of a thousand configs must not draw a thousand charts.
const MAX_PER_KIND: usize = 12;

/// What the bitmaps being painted at one time may take.
const BITMAP_BUDGET_BYTES: usize = 24 << 20;

/// The charts to draw, the most telling first.
#[derive(Default)]
pub struct Figures {
    main: Vec<Figure>,
    /// The page folds these away.
    details: Vec<Figure>,
    /// The titles of those that were too many.
    left_out: Vec<String>,
}

/// The charts as they stand on the page.
pub struct Pictures {
    /// The one that goes with the summary.
    pub first: Option<Block>,
    /// The others, the details folded away.
    pub sections: [Section; 2],
}

impl Figures {
    pub fn of(kind: impl IntoIterator<Item = Figure>) -> Self {
        let mut figures = Self::default();
        figures.add(kind);
        figures
    }

    /// Takes the first few figures of one kind, and notes the others.
    pub fn add(&mut self, kind: impl IntoIterator<Item = Figure>) {
        let mut kind = kind.into_iter();
        self.main.extend(kind.by_ref().take(MAX_PER_KIND));
        self.left_out.extend(kind.map(|figure| figure.title));
    }

    pub fn extend(&mut self, more: Self) {
        self.main.extend(more.main);
        self.details.extend(more.details);
        self.left_out.extend(more.left_out);
    }

    /// Makes details of all but the first `kept`.
    pub fn folded_after(mut self, kept: usize) -> Self {
        let folded = self.main.split_off(kept.min(self.main.len()));
        self.details.splice(..0, folded);
        self
    }

    /// Writes each figure to `charts/`, in place of the charts of an earlier report.
    pub fn save(self, dir: &Dir, look: &Look) -> Result<Pictures> {
        let mut taken = BTreeSet::new();
        let mut unique = |figure: &Figure| {
            let stem = text::slug(&format!("{} {}", figure.kind, figure.scope));
            let numbered = (2..).map(|number| format!("{stem}-{number}"));
            [stem.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.clone()))
        };
        let all = self.main.iter().chain(&self.details);
        let named: Vec<_> = all.filter_map(|figure| Some((unique(figure)?, figure))).collect();
        let picture = |(name, figure): &(String, &Figure)| -> Result<Block> {
            let canvas = figure.lay_out(look);
            let svg = paint::svg(&canvas)?;
            dir.write(format!("{CHARTS}/{name}.svg"), &svg)?;
            dir.write_by_path(format!("{CHARTS}/{name}.png"), |path| paint::png(&canvas, path))?;
            Ok(Picture { name: name.clone(), description: figure.description(), svg }.into())
        };
        let bitmap_bytes = paint::bitmap_bytes(look.size.unwrap_or(DEFAULT_SIZE));
        let threads = (BITMAP_BUDGET_BYTES / bitmap_bytes).clamp(1, num_cpus::get());
        let mut main: Vec<Block> = match rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
        {
            Ok(pool) => pool.install(|| named.par_iter().map(picture).collect::<Result<_>>())?,
            // The run may just have found the system's limit on threads.
            Err(_) => named.iter().map(picture).collect::<Result<_>>()?,
        };
        let is_current =
            |file: &Path| taken.contains(&*file.file_stem().unwrap_or_default().to_string_lossy());
        dir.remove_outdated(CHARTS, is_current);
        let details = main.split_off(self.main.len());
        let first = (!main.is_empty()).then(|| main.remove(0));
        if !self.left_out.is_empty() {
            let text = format!(
                "Only {MAX_PER_KIND} charts of a kind are drawn; the CSV files have all. Left out: {}.",
                text::some_of(self.left_out, 12, "; ")
            );
            main.push(Finding::new(Tone::Caution, text).into());
        }
        let sections =
            [Section::new("Charts", main), Section::new("More charts", details).folded()];
        Ok(Pictures { first, sections })
    }
}
