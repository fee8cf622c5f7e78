//! A system whose figures we cannot read.

use crate::model::Vitals;

pub fn of_process(_id: u32) -> Vitals {
    Vitals::default()
}

pub fn of_this_process() -> Vitals {
    Vitals::default()
}

pub fn at_fault() -> Vitals {
    Vitals::default()
}
