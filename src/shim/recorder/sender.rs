//! One thread's end of the stream.

use crate::board::stream::{Kind, PIECE_BYTES, Stream};
use crate::model::rows::Rows;
use crate::sys;
use crate::thread::Thread;

/// A driver reads an argument this small at once, so we may read it without care.
const SMALL_BYTES: usize = 128;
/// The most stretches that the system copies in one call.
const MOST_STRETCHES: usize = 1024;

#[derive(Clone, Copy)]
pub struct Sender {
    stream: &'static Stream,
    process_id: u32,
    thread_id: u32,
}

impl Sender {
    pub fn of(thread: Thread) -> Self {
        Self { stream: &thread.board.stream, process_id: thread.process_id, thread_id: thread.id }
    }

    fn head(self, kind: Kind) -> (Kind, u64) {
        (kind, u64::from(self.process_id) << 32 | u64::from(self.thread_id))
    }

    pub fn send(self, kind: Kind, words: &[u64]) {
        self.stream.send(self.head(kind), words, 0, |_| {});
    }

    pub fn unreadable(self, position: usize) {
        self.send(Kind::Unreadable, &[position as u64]);
    }

    /// Sends one item of an argument, unless its address is null.
    ///
    /// # Safety
    /// The application must have said that the argument has this many bytes.
    pub unsafe fn item(self, position: usize, address: usize, bytes: usize) {
        if address == 0 {
            return;
        } else if bytes > SMALL_BYTES {
            return self.rows(position, address, Rows::contiguous(0, bytes as u64));
        }
        // SAFETY: the caller's promise, and the stream gives that much room.
        let fill = |to: *mut u8| unsafe { to.copy_from_nonoverlapping(address as _, bytes) };
        self.stream.send(self.head(Kind::Piece), &[position as u64, 1], bytes, fill);
    }

    /// Sends the rows, packed, as one item. The system copies them, so that memory which is too
    /// short, or has been freed, crashes nothing.
    pub fn rows(self, position: usize, address: usize, rows: Option<Rows>) {
        let Some(rows) = rows else { return self.unreadable(position) };
        let (mut stretches, mut bytes, mut is_first) = (Vec::new(), 0, true);
        let mut flush = |stretches: &mut Vec<[usize; 2]>, bytes: usize| {
            let words = [position as u64, std::mem::take(&mut is_first).into()];
            let mut is_whole = false;
            self.stream.send(self.head(Kind::Piece), &words, bytes, |to| {
                // SAFETY: the stream gives room for all the stretches.
                is_whole = unsafe { sys::copy_if_readable(self.process_id, stretches, to, bytes) };
            });
            stretches.clear();
            is_whole
        };
        for (start, length) in rows.stretches() {
            let (mut next, mut left) = (address.wrapping_add(start as usize), length as usize);
            while left > 0 {
                let part = left.min(PIECE_BYTES - bytes);
                stretches.push([next, part]);
                (next, left, bytes) = (next.wrapping_add(part), left - part, bytes + part);
                let is_full = bytes == PIECE_BYTES || stretches.len() == MOST_STRETCHES;
                if is_full && !flush(&mut stretches, std::mem::take(&mut bytes)) {
                    return self.unreadable(position);
                }
            }
        }
        if bytes > 0 && !flush(&mut stretches, bytes) {
            self.unreadable(position);
        }
    }
}
