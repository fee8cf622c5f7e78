//! The stored form. Users keep these files: add a variant last, and change nothing else without
//! raising [`VERSION`].

use serde::{Deserialize, Serialize};

use crate::program::recorded::Digest;

/// The file's first line is this and the version. One LZ4 frame follows, with a checksum in each block.
pub const MAGIC: &str = "clstress recording ";
pub const VERSION: u32 = 1;
/// In the frame, each entry follows its length as four bytes. This bit marks a piece of data instead.
pub const IS_DATA: u32 = 1 << 31;
/// Of an entry or a piece.
pub const LONGEST: usize = 16 << 20;

pub fn digest(bytes: &[u8]) -> Digest {
    twox_hash::XxHash3_128::oneshot(bytes)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// "app:ffmpeg".
    pub application: String,
    pub trial: u32,
    /// The trial's target.
    pub platform: String,
    pub device: String,
    pub driver_version: String,
}

/// The thread is the system's id, and in its upper half the process's. Times count from the entry before.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    /// It comes first, with the names that the numbers of functions stand for.
    Header(Header, Vec<String>),
    /// The name of the device of the application's first queue.
    Device(String),
    Begin {
        thread: u64,
        after_ns: i64,
        function: u32,
        words: Vec<u64>,
        items: Vec<Item>,
    },
    /// Of the thread's innermost call.
    End {
        thread: u64,
        after_ns: i64,
        value: u64,
        status: i32,
        items: Vec<Item>,
    },
    /// The data of the thread's call that began this many calls ago, counting from 1.
    Output {
        thread: u64,
        calls_ago: u64,
        digest: [u8; 16],
    },
    Callback {
        thread: u64,
        event: u64,
        user_data: u64,
        status: i32,
    },
    Destructor {
        thread: u64,
    },
    /// From the thread's innermost callback.
    Return {
        thread: u64,
    },
    /// The name of an extension's function, at its first call.
    Extension(String),
    /// It comes last, unless the recorder was stopped short.
    Stop(Stop),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    Passed,
    Failed,
    AtLimit,
}

/// What one argument points to, or one of several things.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub position: u8,
    pub content: Content,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Content {
    Short(Vec<u8>),
    /// The digest of each piece, all of which came earlier.
    Pieces(Vec<[u8; 16]>),
    Unreadable,
}
