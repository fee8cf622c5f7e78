//! Command buffers: a few commands are recorded, run once or twice, and released.

use super::memory::View;
use super::order::Draft;
use super::writer::Writer;
use crate::model::Feature::*;
use crate::program::grammar::{Keyword, Verb};
use crate::program::syntax::{Statement, Word};

impl Writer {
    fn recordable(&mut self) -> Option<Draft> {
        let view = self.some_view(Self::is_writable).map(|at| self.views[at].clone())?;
        let draft = match () {
            () if self.uses(Kernels, 60) => self.launch(&view)?,
            () if !self.has(RecordedTransfers) || view.class.is_pointer() => return None,
            () if self.random.chance(50) => self.copy(&view)?,
            () => self.transfer(Verb::Fill, &view),
        };
        let is_counted =
            |view: &View| view.is_counted && draft.words.contains(&Word::from(&view.name));
        let has_rows = draft.words.iter().any(|word| word.is(Keyword::Pitch));
        (!has_rows && !self.views.iter().any(is_counted)).then_some(draft)
    }

    pub fn command_buffer(&mut self) {
        let queue = self.some_queue();
        if !self.queues[queue].in_order {
            return;
        }
        let (name, its_queue) = (self.new_name("cb"), self.queues[queue].name.clone());
        let (mut lines, mut accesses) = (Vec::new(), Vec::new());
        for _ in 0..self.random.within(1..=4) {
            if let Some(draft) = self.recordable() {
                lines.push(Statement::new(draft.verb).with(&its_queue).with_all(draft.words));
                accesses.extend(draft.accesses);
            }
        }
        let launches = lines.iter().any(|line| line.verb == Verb::Launch);
        let head = Statement::new(Verb::CommandBuffer).named(&name).with(&its_queue);
        self.emit(Statement { body: Some(lines), ..head });
        if launches {
            self.note_kernel_use();
        }
        for runs_left in (0..self.random.within(1..=2)).rev() {
            let draft = Draft::new(Verb::Enqueue, vec![Word::from(&name)], accesses.clone());
            let run = self.issue(queue, draft);
            if self.uses(QueueQueries, 50) {
                self.emit(Statement::new(Verb::Query).with(&name));
            }
            // The last run may still be pending at the release.
            if runs_left > 0 || self.random.chance(60) {
                self.complete(run);
            }
        }
        self.join_all();
        self.emit(Statement::new(Verb::Release).with(&name));
    }
}
