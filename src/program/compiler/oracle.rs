//! The model of what each memory object must hold.
//!
//! It changes when a command is enqueued, which the lint makes the order in which commands run. An
//! object that is only ever written whole needs no copy: its model points into the noise.

use super::names::{Memory, Region, Rows};
use super::{Compiler, Note};
use crate::program::code::{Expr, Intrinsic, Operator, Step, VariableId};
use crate::program::lint::facts::Line;

use crate::program::problem::Result;

impl Compiler<'_> {
    /// Points at `bytes` of data that no other command has had.
    pub fn fresh(&mut self, bytes: u64) -> Expr {
        self.code.fresh_bytes = self.code.fresh_bytes.max(bytes);
        let common = self.part.scratch.get(&("place", None)).copied();
        let place = self.own_place().or(common).unwrap_or_else(|| {
            let place = self.variable("place", "atomic_ullong");
            self.part.scratch.insert(("place", None), place);
            if !self.part.shared {
                // So that no thread's data is another's.
                let first = Expr::Thread.with(Operator::Plus, 1).with(Operator::Times, 4099);
                self.part.prelude.push(Step::Set(place.into(), first));
            }
            place
        });
        let data = self.scratch("data", "cl_uint *");
        self.step(Step::Intrinsic(Intrinsic::Fresh, vec![Expr::address(place)], Some(data.into())));
        Expr::get(data)
    }

    fn checks_data(&self) -> bool {
        self.setting.verify && !self.noted(Note::FailedEvents)
    }

    /// For the object that this line makes.
    pub fn new_model(&mut self, name: &str, bytes: u64) -> Option<VariableId> {
        let name = format!("{name}_model");
        if !self.checks_data() || !self.noted(Note::Observed(self.line)) {
            None
        } else if self.noted(Note::Patched(self.line)) {
            Some(self.host_memory(&name, bytes))
        } else {
            Some(self.variable(&name, "cl_uint *"))
        }
    }

    fn is_patched(&self, root: Line) -> bool {
        self.noted(Note::Patched(root))
    }

    /// The model of a region that is about to be looked at.
    pub fn observe(&mut self, region: &Region) -> Option<Rows> {
        let root = region.memory.root;
        self.note(Note::Observed(root));
        if !self.written.contains_key(&root) {
            self.note(Note::Patched(root));
        }
        region.model()
    }

    /// Whether the innermost block has given all of the region's object fresh data.
    pub fn is_rewritten(&self, region: &Region) -> bool {
        self.written.get(&region.memory.root) == Some(&self.scopes.len())
    }

    /// The model of a region that is about to change in place.
    pub fn patch(&mut self, region: &Region) -> Option<Rows> {
        self.note(Note::Patched(region.memory.root));
        region.model()
    }

    /// A new object holds nothing that is defined.
    pub fn model_nothing(&mut self, memory: &Memory, bytes: u64) {
        if let Some(model) = memory.model
            && self.is_patched(memory.root)
        {
            self.untimed();
            self.intrinsic(Intrinsic::Fill, vec![Expr::get(model), 0.into(), bytes.into()]);
        }
    }

    /// The region gets `data`, which is fresh.
    pub fn model_write(&mut self, region: &Region, data: &Expr) -> Result<()> {
        let root = region.memory.root;
        // The text does not tell when a callback runs.
        if region.is_whole_root() && !self.in_callback() {
            self.written.insert(root, self.scopes.len());
        } else {
            self.note(Note::Patched(root));
        }
        match (region.memory.model, region.model()) {
            (Some(model), _) if !self.is_patched(root) => self.set(model, data.clone()),
            (_, Some(model)) => self.copy_rows(region, &model, &region.compact(data.clone()))?,
            _ => {}
        }
        Ok(())
    }

    pub fn model_fill(&mut self, region: &Region, word: Expr) -> Result<()> {
        let Some(model) = self.patch(region) else { return Ok(()) };
        self.each_row(region, [&model], |[to], bytes| (Intrinsic::Fill, vec![to, word, bytes]))
    }

    /// Gives what a read of the region must bring, kept from later changes.
    pub fn snapshot(&mut self, region: &Region) -> Result<Option<Expr>> {
        let Some(model) = self.observe(region) else { return Ok(None) };
        if !self.is_patched(region.memory.root) && region.is_contiguous() {
            let expected = self.variable("expected", "cl_uint *");
            self.set(expected, model.start);
            return Ok(Some(Expr::get(expected)));
        }
        let expected = Expr::get(self.host_memory("expected", region.most_bytes()));
        self.copy_rows(region, &region.compact(expected.clone()), &model)?;
        Ok(Some(expected))
    }

    /// Copies as much as `region` holds.
    pub fn copy_rows(&mut self, region: &Region, to: &Rows, from: &Rows) -> Result<()> {
        self.each_row(region, [to, from], |[to, from], bytes| {
            (Intrinsic::Copy, vec![to, from, bytes])
        })
    }

    /// Runs an intrinsic, untimed, on the region's rows in each of `sides`.
    pub fn each_row<const N: usize>(
        &mut self,
        region: &Region,
        sides: [&Rows; N],
        step: impl FnOnce([Expr; N], Expr) -> (Intrinsic, Vec<Expr>),
    ) -> Result<()> {
        self.untimed();
        let (mut rows, mut bytes) = (region.rows(), region.row_bytes());
        if sides.iter().all(|side| side.pitch == region.compact(Expr::null()).pitch) {
            (rows, bytes) = (1.into(), bytes.with(Operator::Times, rows));
        }
        self.count_to(rows, |this, row| {
            let start = |side: &Rows| {
                side.start.clone().offset(side.pitch.clone().with(Operator::Times, row.clone()))
            };
            let (intrinsic, arguments) = step(sides.map(start), bytes);
            this.intrinsic(intrinsic, arguments);
            Ok(())
        })
    }
}
