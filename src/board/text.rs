//! A value of any size, passed over the board as JSON. Never used in the hot loop.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32};

use serde::{Serialize, de::DeserializeOwned};

#[repr(C)]
pub struct Json<const CAPACITY: usize> {
    length: AtomicU32,
    bytes: [AtomicU8; CAPACITY],
}

impl<const CAPACITY: usize> Json<CAPACITY> {
    /// A value that does not fit reads back as `None`.
    pub fn store(&self, value: &impl Serialize) {
        let text = serde_json::to_vec(value).unwrap_or_default();
        self.bytes.iter().zip(&text).for_each(|(cell, &byte)| cell.store(byte, Relaxed));
        self.length.store(text.len() as u32, Release);
    }

    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        let cells = self.bytes.get(..self.length.load(Acquire) as usize)?;
        let text: Vec<u8> = cells.iter().map(|cell| cell.load(Relaxed)).collect();
        serde_json::from_slice(&text).ok()
    }
}
