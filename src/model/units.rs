//! Sizes and counts as people read them.

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

const UNITS: [(u64, &str); 4] = [(GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB"), (1, "B")];

/// "5 MiB", "1.5 GiB": rounded, for reading.
pub fn bytes(bytes: u64) -> String {
    let (size, unit) = UNITS.into_iter().find(|&(size, _)| bytes >= size).unwrap_or(UNITS[3]);
    format!("{} {unit}", (bytes as f64 / size as f64 * 100.0).round() / 100.0)
}

/// "5MiB", "1536KiB": exact, for a flag.
pub fn bytes_flag(bytes: u64) -> String {
    let whole = |&(size, _): &(u64, &str)| bytes >= size && bytes.is_multiple_of(size);
    let (size, unit) = UNITS.into_iter().find(whole).unwrap_or(UNITS[3]);
    format!("{}{unit}", bytes / size)
}

/// "1 thread", "2 threads".
pub fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "250ms", "1m30s": exact, for a flag.
pub fn duration_flag(duration: std::time::Duration) -> String {
    humantime::format_duration(duration).to_string().replace(' ', "")
}
