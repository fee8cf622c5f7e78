//! What the user may choose about charts and the page.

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
    fn shown<'a>(&'a self, label: &'a str) -> &'a str {
        self.labels.iter().rfind(|(old, _)| old == label).map_or(label, |(_, new)| new)
    }

    /// The targets of `runs` under the labels to show.
    pub fn sides<'a>(&self, runs: &'a [Run]) -> Vec<Side<'a>> {
        let mut sides = analysis::sides(runs);
        for side in &mut sides {
            side.label = self.shown(&side.label).to_string();
        }
        sides
    }

    /// Refuses a `--label` that names no target, or gives two the same name.
    pub fn check(&self, runs: &[Run]) -> Result<(), BadInput> {
        if self.labels.is_empty() {
            return Ok(());
        }
        let known: Vec<String> = analysis::sides(runs).into_iter().map(|side| side.label).collect();
        for (old, new) in &self.labels {
            if !known.contains(old) {
                let known = super::plain(&known.join(", "));
                return Err(BadInput(format!("--label: no target is {old:?}; they are: {known}")));
            }
            if known.iter().filter(|label| self.shown(label) == new).count() > 1 {
                return Err(BadInput(format!("--label: two targets would be named {new:?}")));
            }
        }
        Ok(())
    }
}
