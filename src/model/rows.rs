//! Which bytes a transfer touches. It imports nothing, so that the shim can include it with `#[path]`.
#![allow(dead_code, reason = "the shim uses a part")]

pub const IMAGE_2D: u32 = 0x10f1;
pub const IMAGE_3D: u32 = 0x10f2;
pub const IMAGE_2D_ARRAY: u32 = 0x10f3;
pub const IMAGE_1D: u32 = 0x10f4;
pub const IMAGE_1D_ARRAY: u32 = 0x10f5;
pub const IMAGE_1D_BUFFER: u32 = 0x10f6;

/// No memory is this large, so sums of a few such sizes cannot overflow.
const MOST_BYTES: u64 = 1 << 48;

/// Equal rows of bytes, in slices. No two overlap, and there is at least one byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rows {
    pub start: u64,
    pub row_bytes: u64,
    pub rows: u64,
    pub row_pitch: u64,
    pub slices: u64,
    pub slice_pitch: u64,
}

impl Rows {
    pub fn contiguous(start: u64, bytes: u64) -> Option<Self> {
        Self::rectangle([start, 0, 0], [bytes, 1, 1], [0, 0])
    }

    /// The first number of `origin` and of `region` counts bytes. A pitch of 0 leaves no gap.
    pub fn rectangle(origin: [u64; 3], region: [u64; 3], pitches: [u64; 2]) -> Option<Self> {
        let bounded = |bytes: Option<u64>| bytes.filter(|&bytes| bytes < MOST_BYTES);
        let product = |a: u64, b: u64| bounded(a.checked_mul(b));
        let ([row_bytes, rows, slices], [row_pitch, slice_pitch]) = (region, pitches);
        let row_pitch = if row_pitch == 0 { row_bytes } else { row_pitch };
        let slice_bytes = product(row_pitch, rows)?;
        let slice_pitch = if slice_pitch == 0 { slice_bytes } else { slice_pitch };
        product(slice_pitch, slices)?;
        let start = bounded(Some(origin[0]))?
            + product(origin[1], row_pitch)?
            + product(origin[2], slice_pitch)?;
        let is_apart = row_pitch >= row_bytes && (slices == 1 || slice_pitch >= slice_bytes);
        (is_apart && !region.contains(&0)).then_some(Self {
            start,
            row_bytes,
            rows,
            row_pitch,
            slices,
            slice_pitch,
        })
    }

    pub fn bytes(self) -> u64 {
        self.row_bytes * self.rows * self.slices
    }

    /// Just past the last row.
    pub fn end(self) -> u64 {
        let last = (self.slices - 1) * self.slice_pitch + (self.rows - 1) * self.row_pitch;
        self.start + last + self.row_bytes
    }

    pub fn has_gaps(self) -> bool {
        self.end() - self.start != self.bytes()
    }

    /// The same rows, packed from byte 0.
    pub fn packed(self) -> Self {
        let (row_pitch, slice_pitch) = (self.row_bytes, self.row_bytes * self.rows);
        Self { start: 0, row_pitch, slice_pitch, ..self }
    }

    /// Where each row begins.
    pub fn starts(self) -> impl Iterator<Item = u64> {
        let slices = (0..self.slices).map(move |slice| self.start + slice * self.slice_pitch);
        slices.flat_map(move |first| (0..self.rows).map(move |row| first + row * self.row_pitch))
    }

    /// The start and the length of each row, or of all together if they have no gaps.
    pub fn stretches(self) -> impl Iterator<Item = (u64, u64)> {
        let joined = Self { row_bytes: self.bytes(), rows: 1, slices: 1, ..self };
        let rows = if self.has_gaps() { self } else { joined };
        rows.starts().map(move |start| (start, rows.row_bytes))
    }
}

/// How an image's pixels lie in host memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pixels {
    pub bytes: u64,
    /// Its second coordinate then counts slices.
    pub is_1d_array: bool,
}

impl Pixels {
    /// `None` for a format of an extension.
    pub fn of(order: u32, channel_type: u32, image_type: u32) -> Option<Self> {
        let channels = match order {
            // R, A, INTENSITY, LUMINANCE and DEPTH.
            0x10b0 | 0x10b1 | 0x10b8 | 0x10b9 | 0x10bd => 1,
            // RG, RA and Rx.
            0x10b2 | 0x10b3 | 0x10ba => 2,
            // RGB, RGx and sRGB.
            0x10b4 | 0x10bb | 0x10bf => 3,
            // The orders of RGBA, RGBx and those of sRGBA.
            0x10b5..=0x10b7 | 0x10bc | 0x10c0..=0x10c3 => 4,
            _ => return None,
        };
        let bytes = match channel_type {
            0x10d0 | 0x10d2 | 0x10d7 | 0x10da => channels,
            0x10d1 | 0x10d3 | 0x10d8 | 0x10db | 0x10dd => 2 * channels,
            0x10d9 | 0x10dc | 0x10de => 4 * channels,
            // These pack all channels into one word.
            0x10d4 | 0x10d5 => 2,
            0x10d6 | 0x10e0 => 4,
            _ => return None,
        };
        Some(Self { bytes, is_1d_array: image_type == IMAGE_1D_ARRAY })
    }

    /// Those of a region, from the start of the host memory.
    pub fn rows(self, [width, height, depth]: [u64; 3], pitches: [u64; 2]) -> Option<Rows> {
        let pitches = match pitches {
            [_, slice_pitch] if self.is_1d_array && slice_pitch != 0 => [slice_pitch, 0],
            pitches => pitches,
        };
        Rows::rectangle([0; 3], [width.checked_mul(self.bytes)?, height, depth], pitches)
    }
}

/// The region of a whole image, from its width, height, depth and array size.
pub fn whole_image(image_type: u32, [width, height, depth, layers]: [u64; 4]) -> Option<[u64; 3]> {
    match image_type {
        IMAGE_1D | IMAGE_1D_BUFFER => Some([width, 1, 1]),
        IMAGE_1D_ARRAY => Some([width, layers, 1]),
        IMAGE_2D => Some([width, height, 1]),
        IMAGE_2D_ARRAY => Some([width, height, layers]),
        IMAGE_3D => Some([width, height, depth]),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rectangle_has_its_rows_at_its_pitches() {
        let rows = Rows::rectangle([2, 1, 1], [3, 2, 2], [10, 50]).unwrap();
        assert_eq!(Vec::from_iter(rows.stretches()), [(62, 3), (72, 3), (112, 3), (122, 3)]);
        assert_eq!((rows.bytes(), rows.end()), (12, 125));
        assert_eq!(Vec::from_iter(rows.packed().stretches()), [(0, 12)]);
    }

    #[test]
    fn rows_that_are_empty_overlap_or_overflow_are_refused() {
        assert_eq!(Rows::contiguous(0, 0), None);
        assert_eq!(Rows::contiguous(u64::MAX, 1), None);
        assert_eq!(Rows::rectangle([0; 3], [8, 2, 1], [4, 0]), None);
        assert_eq!(Rows::rectangle([0; 3], [8, 2, 2], [8, 8]), None);
        assert_eq!(Rows::rectangle([0; 3], [1 << 40, 1 << 40, 1], [0, 0]), None);
    }
}
