//! How a size in bytes becomes an image. No device has a say, so sizes match across machines.

use crate::model::units::KIB;

const PIXEL_BYTES: u64 = 16;
/// The usual length of a line: 1,024 pixels.
const LINE_BYTES: u64 = 16 * KIB;
/// The height that every device with images must allow.
const MAX_HEIGHT: u64 = 8192;
/// The kernels take rows eight at a time.
const ROW_GROUP: u64 = 8;

/// The longest line that an image of this size gets.
fn longest_line(bytes: u64) -> u64 {
    bytes.div_ceil(MAX_HEIGHT).next_power_of_two().max(LINE_BYTES)
}

/// The nearest size that is a whole image and a whole matrix with `order` columns.
pub fn fit(bytes: u64, order: u32) -> u64 {
    let sixteenth = (1 << bytes.max(16).ilog2()) / 16;
    let unit = sixteenth.min(longest_line(bytes)).max(ROW_GROUP * 4 * u64::from(order));
    ((bytes + unit / 2) / unit).max(1) * unit
}

/// The width and height in pixels for a size that came from [`fit`].
pub fn image_size(bytes: u64) -> (u64, u64) {
    let line = longest_line(bytes).min(1 << bytes.trailing_zeros());
    (line / PIXEL_BYTES, bytes / line)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::MIB;

    #[test]
    fn usual_sizes_stay_as_they_are() {
        assert_eq!((fit(16 * KIB, 64), image_size(16 * KIB)), (16 * KIB, (1024, 1)));
        assert_eq!((fit(20 * MIB, 64), image_size(20 * MIB)), (20 * MIB, (1024, 1280)));
        assert_eq!(image_size(200 * MIB), (2048, 6400));
        assert_eq!(fit(20_000_000, 64), 20_004_864);
        assert_eq!(fit(1, 512), 16 * KIB);
    }

    proptest::proptest! {
        #![proptest_config(crate::model::made_up::seeded())]

        #[test]
        fn a_fitted_size_is_a_whole_image_and_fits_again(
            bits in 0..36u32, fraction in 0.0..1.0f64, order_bits in 4..=9u32,
        ) {
            let order = 1 << order_bits;
            let bytes = fit(((1u64 << bits) as f64 * (1.0 + fraction)) as u64, order);
            let (width, height) = image_size(bytes);
            assert_eq!(fit(bytes, order), bytes);
            assert_eq!(width * height * PIXEL_BYTES, bytes);
            assert!(height <= MAX_HEIGHT && (width * 4).is_multiple_of(8 * u64::from(order)));
        }
    }
}
