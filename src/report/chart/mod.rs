//! Charts. A builder turns trials into a [`Figure`]; that is laid out on a canvas of plain shapes,
//! and plotters paints the canvas as SVG and PNG.

mod axis;
mod canvas;
mod card;
mod detail;
mod figure;
mod grid;
mod overlay;
mod paint;
mod palette;
mod rows;
mod soak;
mod versus;
mod xy;

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;

pub use card::card_figures;
pub use detail::detail_figures;
use figure::Figure;
pub use overlay::overlay_figures;
pub use versus::comparison_figures;

use super::document::{Block, Finding, Picture, Tone};
use super::{Look, files, page, text};

/// Of each kind. A sweep of a thousand configs must not draw a thousand charts.
const MAX_PER_KIND: usize = 6;

/// What the bitmaps being painted at one time may take.
const BITMAP_BUDGET_BYTES: usize = 24 << 20;

/// The charts to draw, and how many more there could have been.
#[derive(Default)]
pub struct Figures {
    list: Vec<Figure>,
    left_out: usize,
}

impl Figures {
    /// Builds figures of one kind from the first few `subjects` that give one.
    pub fn add<T>(
        &mut self,
        subjects: impl IntoIterator<Item = T>,
        build: impl Fn(T) -> Option<Figure>,
    ) {
        let mut subjects = subjects.into_iter();
        self.list.extend(subjects.by_ref().filter_map(build).take(MAX_PER_KIND));
        self.left_out += subjects.count();
    }

    pub fn extend(&mut self, more: Self) {
        self.list.extend(more.list);
        self.left_out += more.left_out;
    }
}

/// Writes each figure to `charts/`, in place of the charts of an earlier report.
pub fn save(dir: &Path, figures: Figures, look: &Look) -> Result<Vec<Block>> {
    let charts = dir.join("charts");
    fs::create_dir_all(&charts).with_context(|| format!("cannot create {}", charts.display()))?;
    let mut taken = HashSet::new();
    let mut unique = |figure: &Figure| {
        let stem = text::slug(&figure.name);
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        [stem.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.clone()))
    };
    let named: Vec<_> = figures.list.iter().filter_map(|f| Some((unique(f)?, f))).collect();
    let picture = |(name, figure): &(String, &Figure)| -> Result<Block> {
        let canvas = figure.lay_out(look, figure::DEFAULT_SIZE);
        let svg = paint::svg(&canvas)?;
        files::replace(&charts.join(format!("{name}.svg")), &svg)?;
        paint::png(&canvas, &charts.join(format!("{name}.png")))?;
        let narrow = figure.lay_out(&Look { size: None, ..look.clone() }, figure::NARROW_SIZE);
        let (name, narrow_svg) = (name.clone(), paint::svg(&narrow)?);
        Ok(Picture { name, description: figure.description(), svg, narrow_svg }.into())
    };
    let bitmap_bytes = paint::bitmap_bytes(look.size.unwrap_or(figure::DEFAULT_SIZE));
    let threads = (BITMAP_BUDGET_BYTES / bitmap_bytes).clamp(1, num_cpus::get());
    let mut blocks: Vec<Block> = match rayon::ThreadPoolBuilder::new().num_threads(threads).build()
    {
        Ok(pool) => pool.install(|| named.par_iter().map(picture).collect::<Result<_>>())?,
        // The run may just have found the system's limit on threads.
        Err(_) => named.iter().map(picture).collect::<Result<_>>()?,
    };
    remove_stale(dir, &taken);
    if figures.left_out > 0 {
        let text =
            format!("Only {MAX_PER_KIND} charts of a kind are drawn; the CSV files have all.");
        blocks.push(Finding::new(Tone::Neutral, text).into());
    }
    Ok(blocks)
}

/// Removes only what the previous findings link to: other files in the folder are the user's.
fn remove_stale(dir: &Path, current: &HashSet<String>) {
    let previous = fs::read_to_string(dir.join(page::FINDINGS)).unwrap_or_default();
    for entry in fs::read_dir(dir.join("charts")).into_iter().flatten().flatten() {
        let file = entry.file_name().to_string_lossy().into_owned();
        if let Some((name, "svg" | "png")) = file.rsplit_once('.')
            && !current.contains(name)
            && previous.contains(&page::chart_link(name))
        {
            drop(fs::remove_file(entry.path()));
        }
    }
}
