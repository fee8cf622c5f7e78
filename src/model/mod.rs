//! The words that every other module speaks. It imports none of them.
//!
//! These types are also the run folder's format: a new field needs `#[serde(default)]`.

mod application;
mod axes;
mod axis;
mod backtrace;
mod blame;
mod call;
mod config;
mod control;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has the library"))]
pub mod delays;
mod feature;
mod file_axis;
#[cfg(target_os = "linux")]
pub mod fork;
mod histogram;
mod job;
mod known;
pub mod limits;
pub mod lists;
#[cfg(test)]
pub mod made_up;
pub mod opencl;
mod perturb;
mod replay;
pub mod rows;
mod run;
mod sanitizer;
mod signature;
mod speed;
pub mod stacks;
mod status;
mod target;
mod task;
mod trial;
mod tuning;
pub mod units;

pub use application::*;
pub use axes::*;
pub use axis::*;
pub use backtrace::*;
pub use blame::*;
pub use call::Call;
pub use config::*;
pub use control::*;
pub use feature::*;
pub use file_axis::*;
pub use histogram::*;
pub use job::*;
pub use known::*;
pub use perturb::*;
pub use replay::*;
pub use run::*;
pub use sanitizer::{RUNTIME_VARIABLE, Sanitizer, SanitizerReport};
pub use signature::*;
pub use speed::*;
pub use status::*;
pub use target::*;
pub use task::*;
pub use trial::*;
pub use tuning::*;

/// Defines a fieldless enum whose variants are kebab-case words in flags, files and messages.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($variants:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
        #[derive(strum::IntoStaticStr)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
        pub enum $name { $($variants)* }

        impl $crate::model::Word for $name {}
    };
}
pub(crate) use words;

/// A mistake in the arguments or input files. It exits with 2; every other error exits with 3.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);
