//! Lets data overlap in the replay's memory where it did in the application's.
//!
//! Windows into one array may all fit in a cache. As separate copies they would not, and the driver
//! would seem slower than it was for the application.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::program::recorded::calls::Blob;
use crate::program::recorded::check::{Checked, Input};

/// The array that holds each piece of data, and the offset in it, by the piece's own address.
#[derive(Default)]
pub struct Overlaps(HashMap<*const u8, (Blob, u64)>);

impl Overlaps {
    pub fn of(checked: &Checked) -> Self {
        let inputs = checked.calls.iter().zip(&checked.facts);
        Self::among(inputs.filter_map(|(call, facts)| match &facts.input {
            Some(Input::Bytes(data)) if call.host_address != 0 => Some((call.host_address, data)),
            _ => None,
        }))
    }

    /// An address is only a hint, since pieces share memory only where their bytes are equal.
    fn among<'a>(pieces: impl Iterator<Item = (u64, &'a Blob)>) -> Self {
        let distinct = HashMap::<_, _>::from_iter(pieces.map(|piece| (piece.1.as_ptr(), piece)));
        let mut pieces = Vec::from_iter(distinct.into_values());
        pieces.sort_unstable_by_key(|&(address, _)| address);
        let (mut overlaps, mut rest) = (Self::default(), &pieces[..]);
        while let Some(&(start, first)) = rest.first() {
            let (mut array, mut count) = (Cow::from(&**first), 1);
            while let Some(&(address, data)) = rest.get(count)
                && let Some(tail @ [_, ..]) = array.get((address - start) as usize..)
                && let common = tail.len().min(data.len())
                && tail[..common] == data[..common]
            {
                array.to_mut().extend(&data[common..]);
                count += 1;
            }
            if let Cow::Owned(array) = array {
                let array = Blob::from(array);
                for (address, data) in &rest[..count] {
                    overlaps.0.insert(data.as_ptr(), (array.clone(), address - start));
                }
            }
            rest = &rest[count..];
        }
        overlaps
    }

    pub fn place<'a>(&'a self, data: &'a Blob) -> (&'a Blob, u64) {
        self.0.get(&data.as_ptr()).map_or((data, 0), |(array, offset)| (array, *offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_of_one_array_share_it_and_changed_data_stays_apart() {
        let pieces = [(102, "cdef"), (100, "abcd"), (103, "d"), (105, "XY"), (107, "hi")];
        let pieces = pieces.map(|(address, text)| (address, Blob::from(text.as_bytes())));
        let overlaps = Overlaps::among(pieces.iter().map(|(address, data)| (*address, data)));
        let places = pieces.each_ref().map(|(_, data)| overlaps.place(data));
        assert_eq!(
            places.map(|(array, offset)| (str::from_utf8(array).unwrap(), offset)),
            [("abcdef", 2), ("abcdef", 0), ("abcdef", 3), ("XY", 0), ("hi", 0)]
        );
    }
}
