//! The ring through which the shim hands an application's calls to the worker that records them.
//!
//! A thread reserves room with one atomic addition, which also puts all messages in one order. What
//! it has committed outlives its process. The shim includes this file with `#[path]`.
#![allow(dead_code, reason = "the shim and the worker each use a part")]

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

/// The most data in one message.
pub const PIECE_BYTES: usize = 256 << 10;
const RING_WORDS: u64 = 1 << 20;
/// The seal, the kind with the count of words, the thread, and the count of bytes.
const HEAD_WORDS: usize = 4;
const MOST_WORDS: usize = 32;
/// A message that begins near the end runs on into this much spare room.
const LONGEST_MESSAGE: usize = HEAD_WORDS + MOST_WORDS + PIECE_BYTES / 8;

/// The position of a piece that is part of a command's output, and not of an argument.
pub const OUTPUT: u64 = 255;

/// Each with the words that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The time, the function's number, the real function's address, and the arguments.
    Begin,
    /// The time, the result and the status.
    End,
    /// The position of an argument, and whether these bytes begin a new item of it. What arguments
    /// point to comes before the `Begin` or the `End` that it belongs to.
    Piece,
    /// The position of an argument whose memory could not be read.
    Unreadable,
    /// How many of the thread's calls ago the command was, whose output the pieces before were.
    Output,
    /// An event's callback begins: the event, the user's data and the status.
    Callback,
    /// A destructor callback begins.
    Destructor,
    /// The callback that began last returns.
    Return,
}

impl Kind {
    const ALL: [Self; 8] = [
        Self::Begin,
        Self::End,
        Self::Piece,
        Self::Unreadable,
        Self::Output,
        Self::Callback,
        Self::Destructor,
        Self::Return,
    ];
}

pub struct Message {
    pub kind: Kind,
    /// The process's id, above the thread's.
    pub thread: u64,
    pub words: Vec<u64>,
    pub bytes: Vec<u8>,
}

impl Default for Message {
    fn default() -> Self {
        Self { kind: Kind::Return, thread: 0, words: Vec::new(), bytes: Vec::new() }
    }
}

/// Counts words, on cache lines of its own.
#[repr(C, align(128))]
struct Position(AtomicU64);

#[repr(C, align(128))]
pub struct Stream {
    /// Set before the application starts, and cleared when the recording stops.
    pub is_on: AtomicU32,
    reserved: Position,
    consumed: Position,
    words: [AtomicU64; RING_WORDS as usize + LONGEST_MESSAGE],
}

/// Marks the message at a position as whole. No data of an earlier round looks like it.
fn seal(position: u64) -> u64 {
    position ^ 0x8f3a_c1d7_65b9_e24b
}

impl Stream {
    fn at(&self, position: u64) -> &[AtomicU64] {
        &self.words[(position % RING_WORDS) as usize..][..LONGEST_MESSAGE]
    }

    /// `fill` gets the address of room for `bytes` bytes. It waits while the ring is full.
    pub fn send(
        &self,
        (kind, thread): (Kind, u64),
        words: &[u64],
        bytes: usize,
        fill: impl FnOnce(*mut u8),
    ) {
        if words.len() > MOST_WORDS || bytes > PIECE_BYTES {
            return;
        }
        let length = (HEAD_WORDS + words.len() + bytes.div_ceil(8)) as u64;
        let position = self.reserved.0.fetch_add(length, AcqRel);
        while position + length > self.consumed.0.load(Acquire) + RING_WORDS {
            if self.is_on.load(Relaxed) == 0 {
                return;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        let cells = self.at(position);
        let head = [(kind as u64) << 32 | words.len() as u64, thread, bytes as u64];
        let all = cells[1..].iter().zip(head.iter().chain(words));
        all.for_each(|(cell, &word)| cell.store(word, Relaxed));
        fill(cells[HEAD_WORDS + words.len()..].as_ptr().cast_mut().cast());
        cells[0].store(seal(position), Release);
    }

    /// Takes the oldest message, if it is whole. There is one reader.
    pub fn receive(&self, message: &mut Message) -> bool {
        let position = self.consumed.0.load(Relaxed);
        let cells = self.at(position);
        if cells[0].load(Acquire) != seal(position) {
            return false;
        }
        let [sizes, thread, bytes] = [1, 2, 3].map(|index| cells[index].load(Relaxed));
        let (words, bytes) = (sizes as u32 as usize, bytes as usize);
        let kind = Kind::ALL.get((sizes >> 32) as usize);
        let Some(&kind) = kind.filter(|_| words <= MOST_WORDS && bytes <= PIECE_BYTES) else {
            return false;
        };
        let (own_words, data) = cells[HEAD_WORDS..].split_at(words);
        (message.kind, message.thread) = (kind, thread);
        message.words.clear();
        message.words.extend(own_words.iter().map(|cell| cell.load(Relaxed)));
        message.bytes.clear();
        // SAFETY: `data` has room for a piece, and no sender has it until `consumed` has moved on.
        let data = unsafe { std::slice::from_raw_parts(data.as_ptr().cast(), bytes) };
        message.bytes.extend_from_slice(data);
        let length = (HEAD_WORDS + words + bytes.div_ceil(8)) as u64;
        self.consumed.0.store(position + length, Release);
        true
    }

    /// Whether any message has been begun and not yet received.
    pub fn has_backlog(&self) -> bool {
        self.reserved.0.load(Acquire) > self.consumed.0.load(Relaxed)
    }

    /// Once all senders are gone: moves on to the next whole message, past one that a thread left
    /// unfinished. Tells whether there is any.
    pub fn skip_unfinished(&self) -> bool {
        let (first, reserved) = (self.consumed.0.load(Relaxed), self.reserved.0.load(Acquire));
        let mut later = first + 1..reserved.min(first + RING_WORDS);
        let next = later.find(|&position| self.at(position)[0].load(Acquire) == seal(position));
        next.inspect(|&position| self.consumed.0.store(position, Release)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stream() -> Box<Stream> {
        // SAFETY: it consists of atomics, which begin as zeros on a board too.
        let stream: Box<Stream> = unsafe { Box::new_zeroed().assume_init() };
        stream.is_on.store(1, Relaxed);
        stream
    }

    #[test]
    fn each_threads_messages_arrive_whole_and_in_order_through_many_rounds_of_the_ring() {
        const EACH: u64 = 200;
        let stream = &*stream();
        let length = |number: u64| (number as usize * 7919) % PIECE_BYTES;
        std::thread::scope(|scope| {
            for thread in 0..3 {
                scope.spawn(move || {
                    for number in 0..EACH {
                        // SAFETY: the stream gives that much room.
                        let fill =
                            |to: *mut u8| unsafe { to.write_bytes(number as u8, length(number)) };
                        stream.send((Kind::Piece, thread), &[number], length(number), fill);
                    }
                });
            }
            let (mut next, message) = ([0; 3], &mut Message::default());
            while next != [EACH; 3] {
                if stream.receive(message) {
                    let number = &mut next[message.thread as usize];
                    assert_eq!(message.words, [*number]);
                    assert!(message.bytes == vec![*number as u8; length(*number)]);
                    *number += 1;
                }
            }
        });
    }

    #[test]
    fn a_message_that_a_dead_thread_left_hides_no_later_one() {
        let (stream, message) = (stream(), &mut Message::default());
        stream.reserved.0.fetch_add(100, Relaxed);
        stream.send((Kind::End, 7), &[1], 0, |_| {});
        assert!(!stream.receive(message) && stream.has_backlog());
        assert!(stream.skip_unfinished() && stream.receive(message));
        assert_eq!((message.kind, message.thread), (Kind::End, 7));
        assert!(!stream.skip_unfinished());
    }
}
