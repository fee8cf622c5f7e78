//! The facts of a config and a device on which a program's code depends.

use crate::model::{Config, Settings, Target, Verify};

/// What a program is compiled for.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub threads: u32,
    pub mem_bytes: u64,
    pub align_bytes: u64,
    pub doubles: bool,
    pub widest_group: u64,
    /// The platform has `clCreateImage`.
    pub since_1_2: bool,
    pub profile: bool,
    pub verify: bool,
}

impl Setting {
    /// For no device in particular. Its alignment is a multiple of every known device's.
    pub const NOMINAL: Self = Self {
        threads: 4,
        mem_bytes: 16 << 10,
        align_bytes: 4096,
        doubles: false,
        widest_group: u64::MAX,
        since_1_2: true,
        profile: false,
        verify: true,
    };

    pub fn of(config: &Config, target: &Target, settings: &Settings) -> Self {
        Self {
            threads: config.threads,
            mem_bytes: config.mem_bytes.unwrap_or_default().next_multiple_of(4),
            align_bytes: target.device.sub_buffer_align_bytes.max(8),
            doubles: target.device.has_extension("cl_khr_fp64"),
            widest_group: target.device.max_group_width().max(1),
            since_1_2: target.platform.is_since_1_2(),
            profile: settings.profile,
            verify: settings.verify == Verify::Full,
        }
    }
}
