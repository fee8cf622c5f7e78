//! This process's device memory, as Linux's GPU drivers report it in `/proc/self/fdinfo`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// `None` if no open device tells.
pub fn used_bytes() -> Option<u64> {
    let is_device = |path: &Path| path.starts_with("/dev/dri") || path.starts_with("/dev/accel");
    let descriptors = fs::read_dir("/proc/self/fd").ok()?.flatten();
    let infos: Vec<String> = descriptors
        .filter(|entry| fs::read_link(entry.path()).is_ok_and(|path| is_device(&path)))
        .map(|entry| Path::new("/proc/self/fdinfo").join(entry.file_name()))
        .filter_map(|path| fs::read_to_string(path).ok())
        .collect();
    total(&infos)
}

fn total(infos: &[String]) -> Option<u64> {
    // Several descriptors can be one client.
    let mut clients = BTreeMap::new();
    for info in infos {
        let lines = info.lines().filter_map(|line| line.split_once(':'));
        let fields: BTreeMap<_, _> = lines.map(|(key, value)| (key, value.trim())).collect();
        let sum = |prefix| {
            // `drm-total-cycles-ENGINE` is a clock.
            let sizes = fields.iter().filter(|(key, _)| !key.contains("-cycles-"));
            let sizes = sizes.filter(|(key, _)| key.starts_with(prefix));
            sizes.filter_map(|(_, size)| bytes(size)).reduce(u64::saturating_add)
        };
        // Older kernels have only amdgpu's own keys.
        if let Some(bytes) = sum("drm-total-").or_else(|| sum("drm-memory-")) {
            let client = ["drm-pdev", "drm-client-id"].map(|key| fields.get(key).copied());
            clients.insert(client, bytes);
        }
    }
    clients.into_values().reduce(u64::saturating_add)
}

fn bytes(size: &str) -> Option<u64> {
    let (number, unit) = size.split_once(' ').unwrap_or((size, ""));
    let shift = ["", "KiB", "MiB"].iter().position(|&known| known == unit)? * 10;
    number.parse::<u64>().ok()?.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::total;

    #[test]
    fn every_region_of_every_client_counts_once() {
        let client = |id, lines| format!("drm-pdev:\t0000:03:00.0\ndrm-client-id:\t{id}\n{lines}");
        let new = client(
            7,
            "drm-total-gtt:\t192 KiB\ndrm-total-vram0:\t3 MiB\ndrm-total-system:\t0\n\
             drm-resident-vram0:\t3 MiB\ndrm-memory-vram:\t3072 KiB\ndrm-total-cycles-rcs:\t7655\n",
        );
        let old = client(8, "drm-memory-vram:\t8 KiB\ndrm-memory-gtt: \t4 KiB\n");
        assert_eq!(total(&[new.clone(), new, old]), Some((192 + 3072 + 12) << 10));
        assert_eq!(total(&[client(9, "drm-engine-gfx:\t5 ns\n")]), None);
    }
}
