//! The names that C has for a call's numbers.

use opencl3::{command_queue, memory};

use crate::model::Call;
use crate::program::code::Expr;

macro_rules! table {
    ($module:ident: $($name:ident)*) => {
        &[$((stringify!($name), $module::$name as u64)),*]
    };
}

type Table = &'static [(&'static str, u64)];

const MEMORY_FLAGS: Table = table!(memory: CL_MEM_READ_WRITE CL_MEM_WRITE_ONLY CL_MEM_READ_ONLY
    CL_MEM_USE_HOST_PTR CL_MEM_ALLOC_HOST_PTR CL_MEM_COPY_HOST_PTR CL_MEM_HOST_WRITE_ONLY
    CL_MEM_HOST_READ_ONLY CL_MEM_HOST_NO_ACCESS);
const MAP_FLAGS: Table = table!(memory: CL_MAP_READ CL_MAP_WRITE CL_MAP_WRITE_INVALIDATE_REGION);
const QUEUE_FLAGS: Table =
    table!(command_queue: CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE CL_QUEUE_PROFILING_ENABLE);
const OF_IMAGES: Table = table!(memory: CL_R CL_A CL_RG CL_RA CL_RGB CL_RGBA CL_BGRA CL_ARGB
    CL_INTENSITY CL_LUMINANCE CL_SNORM_INT8 CL_SNORM_INT16 CL_UNORM_INT8 CL_UNORM_INT16
    CL_SIGNED_INT8 CL_SIGNED_INT16 CL_SIGNED_INT32 CL_UNSIGNED_INT8 CL_UNSIGNED_INT16
    CL_UNSIGNED_INT32 CL_HALF_FLOAT CL_FLOAT CL_MEM_OBJECT_IMAGE1D CL_MEM_OBJECT_IMAGE1D_ARRAY
    CL_MEM_OBJECT_IMAGE1D_BUFFER CL_MEM_OBJECT_IMAGE2D CL_MEM_OBJECT_IMAGE2D_ARRAY
    CL_MEM_OBJECT_IMAGE3D);

fn one_of(table: Table, number: u64) -> Expr {
    let named = table.iter().find(|(_, own)| *own == number);
    named.map_or(number.into(), |&(name, _)| Expr::Named(name.into(), number as i64))
}

fn flags(table: Table, bits: u64) -> Expr {
    let set = table.iter().filter(|(_, bit)| bits & bit != 0);
    match set.clone().fold(0, |all, (_, bit)| all | bit) == bits {
        true => Expr::flags(set.map(|&(_, bit)| Some(one_of(table, bit)))),
        false => bits.into(),
    }
}

/// A channel order, a channel type or an image's type.
pub fn of_image(number: u64) -> Expr {
    one_of(OF_IMAGES, number)
}

pub fn of_parameter(call: Call, parameter: &str, number: u64) -> Expr {
    match parameter {
        "flags" if call.makes_memory() => flags(MEMORY_FLAGS, number),
        "flags" if call != Call::clEnqueueMigrateMemObjects => flags(MAP_FLAGS, number),
        "properties" => flags(QUEUE_FLAGS, number),
        "blocking" => one_of(&[("CL_FALSE", 0), ("CL_TRUE", 1)], number),
        "when" | "status" => {
            one_of(&[("CL_COMPLETE", 0), ("CL_RUNNING", 1), ("CL_SUBMITTED", 2)], number)
        }
        "create_type" => one_of(table!(memory: CL_BUFFER_CREATE_TYPE_REGION), number),
        _ => number.into(),
    }
}
