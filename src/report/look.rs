//! What the user may choose about charts and the page.

use super::names::join;
use crate::analysis::{self, Side};
use crate::model::{BadInput, Run};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Look {
    pub title: Option<String>,
    /// Each target's label, with the one to show instead.
    pub labels: Vec<(String, String)>,
    /// Of a chart, in SVG pixels. A PNG has twice as many each way. By default it suits the chart.
    pub size: Option<(u32, u32)>,
}

impl Look {
    /// What to show for something that goes by `names`, the first of which is its own.
    pub fn shown<'a>(&'a self, names: &[&'a str]) -> &'a str {
        let renamed = |name: &&str| self.labels.iter().rfind(|(old, _)| old == name);
        names.iter().find_map(renamed).map_or(names[0], |(_, new)| new)
    }

    /// The targets of `runs` under the labels to show.
    pub fn sides<'a>(&self, runs: &'a [Run]) -> Vec<Side<'a>> {
        self.relabelled(analysis::sides(runs))
    }

    /// The same, unless a `--label` names no target, or gives two the same name.
    pub fn checked_sides<'a>(&self, runs: &'a [Run]) -> Result<Vec<Side<'a>>, BadInput> {
        let sides = analysis::sides(runs);
        self.check_among(&Vec::from_iter(sides.iter().map(|s| [&*s.label, &*s.numbered_label])))?;
        Ok(self.relabelled(sides))
    }

    fn relabelled<'a>(&self, mut sides: Vec<Side<'a>>) -> Vec<Side<'a>> {
        for side in &mut sides {
            side.label = self.shown(&[&side.label, &side.numbered_label]).to_string();
        }
        sides
    }

    /// The targets of `copies`, which have other names, with the labels chosen for `originals`.
    pub fn sides_of_copies<'a>(&self, originals: &[Run], copies: &'a [Run]) -> Vec<Side<'a>> {
        let mut sides = analysis::sides(copies);
        for (side, original) in sides.iter_mut().zip(analysis::sides(originals)) {
            let shown = self.shown(&[&original.label, &original.numbered_label]);
            if shown != original.label {
                side.label = shown.to_string();
            }
        }
        sides
    }

    /// Refuses bad labels before any work is done.
    pub fn check(&self, runs: &[Run]) -> Result<(), BadInput> {
        if self.labels.is_empty() { Ok(()) } else { self.checked_sides(runs).map(drop) }
    }

    /// The same, for the things that go by these names.
    pub fn check_among<const N: usize>(&self, known: &[[&str; N]]) -> Result<(), BadInput> {
        for (old, new) in &self.labels {
            if !known.as_flattened().contains(&old.as_str()) {
                let known = super::plain(&join(known.iter().map(|names| names[0])));
                return Err(BadInput(format!("--label: no target is {old:?}; they are: {known}")));
            }
            if known.iter().filter(|names| self.shown(*names) == new).count() > 1 {
                return Err(BadInput(format!("--label: two targets would be named {new:?}")));
            }
        }
        Ok(())
    }
}
