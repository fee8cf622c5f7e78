//! A value of any size, passed over the board as JSON. Never used in the hot loop.

use serde::{Serialize, de::DeserializeOwned};

use super::cells::Bytes;

#[repr(C)]
pub struct Json<const CAPACITY: usize>(Bytes<CAPACITY>);

impl<const CAPACITY: usize> Json<CAPACITY> {
    /// A value that does not fit reads back as `None`.
    pub fn store(&self, value: &impl Serialize) {
        self.0.store(&serde_json::to_vec(value).unwrap_or_default());
    }

    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.0.load()?).ok()
    }
}
