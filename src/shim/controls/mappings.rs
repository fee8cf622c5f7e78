//! A mapping that points to no memory, so that the crash comes in the application's own code.

use crate::board::controls::ControlCells;
use crate::call::{Call, Reply};
use crate::table::Function;
use crate::{attach, sys};

pub fn check(call: &Call, cells: &ControlCells, reply: Reply) {
    let maps = matches!(call.function, Function::clEnqueueMapBuffer | Function::clEnqueueMapImage);
    if maps && call.waits() && reply.status == 0 && !sys::is_mapped(reply.value) {
        attach::raise(&cells.gave_wild_mapping);
    }
}
