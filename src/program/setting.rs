//! The facts of a config and a device on which a program's code depends.

use crate::model::limits::MAX_FILE_AXES;
use crate::model::{Config, Contexts, FileAxis, QueueOrder, Settings, Sharing, Target, Verify};

/// What a program is compiled for.
#[derive(Clone, Copy, Debug, PartialEq)]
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
    /// What `$queue` and `$order` stand for.
    pub shared_queue: bool,
    pub out_of_order: bool,
    /// Each thread has a context of its own, in one process.
    pub context_each: bool,
    /// The values of the file's own axes. One that has none here has the first of its list.
    pub file_axes: [Option<(FileAxis, u64)>; MAX_FILE_AXES],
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
        shared_queue: false,
        out_of_order: false,
        context_each: false,
        file_axes: [None; MAX_FILE_AXES],
    };

    /// The config on no device in particular.
    pub fn nominal(config: &Config) -> Self {
        let mut own = config.file_axes.iter().map(|(&axis, &value)| (axis, value.into()));
        Self {
            threads: config.threads,
            mem_bytes: config.mem_bytes.unwrap_or_default().next_multiple_of(4),
            shared_queue: config.queue == Some(Sharing::Shared),
            out_of_order: config.order == QueueOrder::OutOfOrder,
            context_each: config.context == Some(Contexts::Private),
            file_axes: std::array::from_fn(|_| own.next()),
            ..Self::NOMINAL
        }
    }

    pub fn own(&self, axis: FileAxis) -> Option<u64> {
        self.file_axes.iter().flatten().find(|(own, _)| *own == axis).map(|&(_, value)| value)
    }

    /// With a value for each of `axes`, and for no other.
    pub(super) fn for_axes(self, axes: &[(FileAxis, Vec<u64>)]) -> Self {
        let value =
            |(axis, list): &(FileAxis, Vec<u64>)| (*axis, self.own(*axis).unwrap_or(list[0]));
        Self { file_axes: std::array::from_fn(|at| axes.get(at).map(value)), ..self }
    }

    pub fn of(config: &Config, target: &Target, settings: &Settings) -> Self {
        Self {
            align_bytes: target.device.sub_buffer_align_bytes.max(8),
            doubles: target.device.has_extension("cl_khr_fp64"),
            widest_group: target.device.max_group_width().max(1),
            since_1_2: target.platform.is_since_1_2(),
            profile: settings.profile,
            verify: settings.verify == Verify::Full,
            ..Self::nominal(config)
        }
    }
}
