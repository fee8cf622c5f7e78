//! Ordinary patterns of threaded programs, which single commands in a random order do not give.

use super::commands::option;
use super::memory::{Class, View};
use super::order::{Access, Draft};
use super::writer::{Place, Writer};
use crate::model::Feature::*;
use crate::program::grammar::{Keyword, Mode, Verb};
use crate::program::syntax::{Statement, Word};

const SPARE_BYTES: u64 = 1024;

impl Writer {
    /// One that no other line uses, so that nothing else has to be ordered with it.
    fn spare_buffer(&mut self) -> String {
        let pinned = self.uses(AllocHost, 60).then_some(Keyword::AllocHost);
        let line = Statement::new(Verb::Buffer).with(SPARE_BYTES).with_all(pinned);
        self.make("b", Place::SetUp, line).0
    }

    /// An in-order one that is there before the loop.
    fn lasting_queue(&self) -> Option<String> {
        let queue = self.queues.iter().find(|it| it.in_order && it.place <= Place::SetUp);
        queue.map(|queue| queue.name.clone())
    }

    /// Maps a buffer before the loop, and unmaps it afterwards.
    pub fn perhaps_keep_mapped(&mut self) {
        let Some(queue) = self.lasting_queue().filter(|_| self.uses(MapWrite, 15)) else { return };
        let (buffer, name) = (self.spare_buffer(), self.new_name("m"));
        let map = Statement::new(Verb::Map).named(&name).with(&queue).with(&buffer);
        self.emit_at(Place::SetUp, map.with(Mode::Write).with(Keyword::Await));
        let unmap = Statement::new(Verb::Unmap).with(&queue).with(&name);
        self.tear_down.push(unmap.with(Keyword::Await));
    }

    /// Ends the cycle with a write, which the next cycle begins by reading.
    pub fn perhaps_leave_in_flight(&mut self) {
        let Some(queue) = self.lasting_queue().filter(|_| self.random.chance(8)) else { return };
        let buffer = self.spare_buffer();
        let line = |verb| Statement::new(verb).with(&queue).with(&buffer);
        self.emit_at(Place::LoopTop, line(Verb::Read).with(Keyword::Await));
        self.emit(line(Verb::Write));
    }

    /// Waits for a command on a queue that no user event holds up.
    pub fn perhaps_block_elsewhere(&mut self) {
        if !self.uses(SeveralQueues, 25) {
            return;
        }
        let (queue, _) = self.make("q", Place::SetUp, Statement::new(Verb::Queue));
        let buffer = self.spare_buffer();
        let wait = if self.uses(Blocking, 60) { Keyword::Blocking } else { Keyword::Await };
        self.emit(Statement::new(Verb::Read).with(&queue).with(&buffer).with(wait));
    }

    /// Two commands of one queue change the halves of a buffer, in no order.
    pub fn write_halves(&mut self) {
        let is_fit =
            |this: &Self, view: &View| this.is_writable(view) && view.class == Class::Buffer;
        let Some(view) = self.some_view(is_fit).map(|at| self.views[at].clone()) else { return };
        let (queue, bytes, mut beside) = (self.some_queue(), view.words / 2 * 4, None);
        for region in [option(Keyword::Size, &[bytes]), option(Keyword::At, &[bytes])] {
            let verb = if self.uses(Fill, 50) { Verb::Fill } else { Verb::Write };
            let words = [vec![Word::from(&view.name)], region].concat();
            let draft = Draft::new(verb, words, vec![Access { root: view.root, writes: true }]);
            beside = Some(self.enqueue(queue, Draft { beside, ..draft }));
        }
    }

    /// The callback of a buffer's last command releases the buffer.
    pub fn release_in_callback(&mut self) {
        self.make_memory(Class::Buffer, Place::Here);
        let (view, queue) = (self.views.len() - 1, self.some_queue());
        let write = self.on_whole(Verb::Write, view, queue);
        self.views[view].is_gone = true;
        let release = Statement::new(Verb::Release).with(&self.views[view].name);
        self.call_back(write, |this| this.emit(release));
    }
}
