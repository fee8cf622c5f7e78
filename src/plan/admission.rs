//! Whether a config can run on a target at all.

use crate::model::units::bytes;
use crate::model::{Config, Device, Footprint, Transfer};
use crate::scenarios::cycle::layout::image_size;

/// Why the config is skipped, if it is. Nothing here is the driver's fault.
pub fn refusal(
    config: &Config,
    need: Footprint,
    device: &Device,
    free_host_bytes: Option<u64>,
    overcommit: bool,
) -> Option<String> {
    if let (Some(Transfer::Image), Some(size)) = (config.transfer, config.mem_bytes) {
        let (width, height) = image_size(size);
        match device.max_image {
            None => return Some("the device has no images; use --transfer buffer".into()),
            Some((max_width, max_height)) if width > max_width || height > max_height => {
                return Some(format!(
                    "an image of {width} x {height} is above the device's {max_width} x \
                     {max_height}; use --transfer buffer"
                ));
            }
            Some(_) => {}
        }
    }
    // The driver may rightly call such a size invalid, so --overcommit does not apply.
    if need.largest_object > device.max_alloc_bytes {
        let (size, limit) = (bytes(need.largest_object), bytes(device.max_alloc_bytes));
        return Some(format!("needs an object of {size}, and the device allows {limit}"));
    }
    let on_host = need.host + if device.unified_memory { need.device } else { 0 };
    let budgets = [
        (need.device, Some(device.memory_bytes), "on the device, which has"),
        (on_host, free_host_bytes, "of host memory, and there is only"),
    ];
    budgets.into_iter().filter(|_| !overcommit).find_map(|(need, have, place)| {
        let have = have.filter(|&have| need > have)?;
        Some(format!("needs {} {place} {}; --overcommit runs it anyway", bytes(need), bytes(have)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::GIB;

    #[test]
    fn what_exceeds_memory_is_skipped_unless_overcommitted() {
        let refuse = |device_gib, free_gib, unified_memory, overcommit| {
            let memory_bytes = device_gib * GIB;
            let device =
                Device { memory_bytes, max_alloc_bytes: GIB, unified_memory, ..Device::default() };
            let need = Footprint { device: 4 * GIB, host: 2 * GIB, largest_object: GIB };
            refusal(&Config::default(), need, &device, Some(free_gib * GIB), overcommit)
        };
        assert_eq!(refuse(4, 2, false, false), None);
        let expected = "needs 4 GiB on the device, which has 3 GiB; --overcommit runs it anyway";
        assert_eq!(refuse(3, 9, false, false).unwrap(), expected);
        assert!(refuse(4, 5, true, false).unwrap().starts_with("needs 6 GiB of host memory"));
        assert_eq!(refuse(1, 1, true, true), None);
    }
}
