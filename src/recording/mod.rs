//! `RUN/recording/`: an application's calls, as they are written and read.
//!
//! The shim sends each call through a ring on the board to the worker, which writes the file.
//! docs/record.md describes the format. What the calls mean is in `program/recorded`.

mod entries;
mod reader;
mod resolve;
#[cfg(test)]
mod tests;
#[cfg(any(target_os = "linux", test))]
mod writer;

pub use reader::{Recording, digest_of, folder_in, read};
#[cfg(target_os = "linux")]
pub use {entries::Header, writer::Writer};

pub const FOLDER: &str = "recording";
pub const FILE: &str = "calls.bin";
