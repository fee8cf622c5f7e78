//! A pattern of calls as data: its text, its lint, its oracle and its C. docs/language.md teaches it.
//!
//! [`grammar`] declares the verbs and options, and text is parsed to statements of them. The compiler
//! turns those into both the plain [`Code`] that is run or printed and the facts that the lint reads.
//! Only the lint makes the `CheckedCode` that the interpreter demands, and neither the interpreter
//! nor the C printer knows any operation.
//! Nothing here does I/O or loads OpenCL.

mod axes;
#[cfg(test)]
mod axes_tests;
pub mod c;
mod checked;
pub mod code;
mod compiler;
pub mod grammar;
mod header;
pub mod kernels;
pub mod limits;
mod lint;
mod parse;
mod parsed;
mod problem;
pub mod recorded;
mod setting;
mod shrink;
mod spirv;
pub mod syntax;
#[cfg(test)]
mod tests;

pub use checked::CheckedCode;
pub use code::Code;
pub use lint::time::{Point, Time};
pub use parse::parse;
pub use parsed::{Program, kernel_files};
pub use problem::Problem;
pub use setting::Setting;
pub use shrink::Shrinker;
