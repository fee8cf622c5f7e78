//! All that the cycle tells others: how a config fits a device, and what it then needs.

use super::matmul::Recipe;
use super::results::buffer_count;
use super::{dimensions, input_pool, layout, matmul};
use crate::cl::HostBuffer;
use crate::model::limits::MATRIX_ORDERS;
use crate::model::units::MIB;
use crate::model::{Config, Contexts, Device, Footprint, HostMemory, Needs, QueueOrder, Transfer};

/// Rounds the size alone. Other scenarios round alike, so that one `--mem` means one size.
pub fn fit_size(config: &Config) -> Config {
    let order = config.matrix.unwrap_or(*MATRIX_ORDERS.start());
    Config { mem_bytes: config.mem_bytes.map(|bytes| layout::fit(bytes, order)), ..config.clone() }
}

pub fn fit(config: &Config, device: &Device) -> Config {
    let mut config = fit_size(config);
    let (bytes, _) = dimensions(&config);
    config.kernel.get_or_insert_with(|| matmul::auto(device, bytes));
    let usual = if device.max_image.is_some() { Transfer::Image } else { Transfer::Buffer };
    config.transfer.get_or_insert(usual);
    config
}

/// The width and height of the input in pixels, if it goes to an image.
pub fn image_size(config: &Config) -> Option<(u64, u64)> {
    (config.transfer == Some(Transfer::Image)).then(|| layout::image_size(dimensions(config).0))
}

/// `None` where no matmul kernel is launched.
pub fn recipe(config: &Config) -> Option<Recipe> {
    matmul::recipe(config.kernel?, config.mem_bytes?, config.matrix?, config.transfer?)
}

/// With `--transfer map` it is the mapped buffers that are pinned instead.
pub fn pins_host_buffers(config: &Config) -> bool {
    config.host_memory == Some(HostMemory::Pinned) && config.transfer != Some(Transfer::Map)
}

/// How many threads send random bits before and after the window. With dozens of large threads,
/// those round trips would take longer than the window.
pub fn round_trip_threads(config: &Config) -> u32 {
    const TOTAL_BYTES: u64 = 128 * MIB;
    (TOTAL_BYTES / dimensions(config).0).max(2).min(config.threads.into()) as u32
}

pub fn needs(config: &Config) -> Needs {
    Needs {
        image: image_size(config),
        out_of_order: config.order == QueueOrder::OutOfOrder,
        ..config.kernel.map(matmul::needs).unwrap_or_default()
    }
}

pub fn footprint(config: &Config) -> Footprint {
    let (bytes, order) = dimensions(config);
    let threads = u64::from(config.threads);
    let pinned = pins_host_buffers(config);
    let margins = if pinned { HostBuffer::PINNED_EXTRA_BYTES as u64 } else { 0 };
    let pool = input_pool(config, 0).words() as u64 * 4;
    let contexts = if config.context == Some(Contexts::Private) { threads } else { 1 };
    let pools = if pinned { contexts } else { 1 };
    let may_have_checkers = (config.threads as usize) < num_cpus::get();
    let results = threads * buffer_count(config.depth, may_have_checkers) as u64;
    let objects = threads * u64::from(config.depth.max(1)) * 2 * bytes;
    // A driver may keep a copy on the host of each buffer that is mapped.
    let mappings = if config.transfer == Some(Transfer::Map) { objects } else { 0 };
    Footprint {
        device: objects + contexts * 4 * u64::from(order * order),
        host: results * (bytes + margins) + mappings + pools * (pool + margins),
        largest_object: if pinned { pool + margins } else { bytes },
    }
}
