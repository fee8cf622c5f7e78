//! The matmul kernels: their source, their launch, and which one suits a device.

use super::layout::image_size;
use crate::cl::Launch;
use crate::model::{Device, Matmul, Transfer};

/// One kernel, specialised for one size.
pub struct Recipe {
    pub source: String,
    pub options: String,
    pub launch: Launch,
}

/// The fixed rule behind `--kernel auto`.
pub fn auto(device: &Device) -> Matmul {
    if device.float_vector_width > 1 { Matmul::Rows } else { Matmul::Tile }
}

/// `None` for [`Matmul::None`].
pub fn recipe(kernel: Matmul, bytes: u64, order: u32, transfer: Transfer) -> Option<Recipe> {
    let (order, rows) = (order as usize, bytes as usize / 4 / order as usize);
    let (body, items, group) = match kernel {
        Matmul::Naive => (include_str!("../../../kernels/matmul/naive.cl"), rows * order / 4, None),
        Matmul::Rows => (include_str!("../../../kernels/matmul/rows.cl"), rows, None),
        Matmul::Tile | Matmul::Block => {
            (include_str!("../../../kernels/matmul/tile.cl"), rows * order / 32, None)
        }
        Matmul::None => return None,
    };
    let image = match transfer {
        Transfer::Image => format!(" -DIMAGE -DW={}", image_size(bytes).0),
        Transfer::Buffer => String::new(),
    };
    Some(Recipe {
        source: [include_str!("../../../kernels/matmul/common.cl"), body].concat(),
        options: format!("-DN={order} -DROWS={rows}{image}"),
        launch: Launch { items, group, offset: None },
    })
}
