//! The matmul kernels: their source, their launch, and which one suits a device.

use super::layout::image_size;
use crate::cl::Launch;
use crate::model::units::KIB;
use crate::model::{Device, DeviceKind, Matmul, Needs, Transfer};

/// One kernel, specialised for one size.
pub struct Recipe {
    pub source: String,
    pub options: String,
    pub launch: Launch,
}

/// The work-items in a group of the `block` kernel, and the floats of C that they make.
const BLOCK_GROUP: usize = 128;
const BLOCK_FLOATS: usize = 4096;
/// The most local memory that it takes, at any order.
const BLOCK_LOCAL_BYTES: u64 = 22 * KIB;

/// The fixed rule behind `--kernel auto`.
pub fn auto(device: &Device, bytes: u64) -> Matmul {
    let fits_blocks = device.dedicated_local_bytes.is_some_and(|local| local >= 32 * KIB)
        && device.max_group_width() >= BLOCK_GROUP as u64;
    match device.kind {
        _ if !device.has_compiler => Matmul::None,
        DeviceKind::Cpu if device.float_vector_width >= 4 => Matmul::Rows,
        // So small a product fills a GPU only with a work-item for every pixel.
        DeviceKind::Gpu if bytes <= 64 * KIB => Matmul::Naive,
        DeviceKind::Gpu if fits_blocks => Matmul::Block,
        _ => Matmul::Tile,
    }
}

pub fn needs(kernel: Matmul) -> Needs {
    let any = Needs { compiler: kernel != Matmul::None, ..Needs::default() };
    match kernel {
        Matmul::Block => {
            Needs { work_group: [BLOCK_GROUP as u64, 1, 1], local_bytes: BLOCK_LOCAL_BYTES, ..any }
        }
        _ => any,
    }
}

/// `None` for [`Matmul::None`]. Each kernel's file says which launch it needs.
pub fn recipe(kernel: Matmul, bytes: u64, order: u32, transfer: Transfer) -> Option<Recipe> {
    let (order, rows) = (order as usize, bytes as usize / 4 / order as usize);
    let (body, items, group) = match kernel {
        Matmul::Naive => (include_str!("../../../kernels/matmul/naive.cl"), rows * order / 4, None),
        Matmul::Rows => (include_str!("../../../kernels/matmul/rows.cl"), rows / 4, Some(1)),
        Matmul::Tile => {
            (include_str!("../../../kernels/matmul/tile.cl"), rows.div_ceil(16) * order / 4, None)
        }
        Matmul::Block => {
            let columns = order.min(64);
            let groups = (rows * columns).div_ceil(BLOCK_FLOATS) * (order / columns);
            (
                include_str!("../../../kernels/matmul/block.cl"),
                groups * BLOCK_GROUP,
                Some(BLOCK_GROUP),
            )
        }
        Matmul::None => return None,
    };
    let image = match transfer {
        Transfer::Image => format!(" -DIMAGE -DW={}", image_size(bytes).0),
        Transfer::Buffer | Transfer::Map => String::new(),
    };
    Some(Recipe {
        source: [include_str!("../../../kernels/matmul/common.cl"), body].concat(),
        options: format!("-DN={order} -DROWS={rows}{image}"),
        launch: Launch { items, group, offset: None },
    })
}
