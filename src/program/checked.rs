//! Code that the lint has passed, which is the only kind that may run.

use super::code::Code;
use super::parsed::Program;
use super::problem::Result;
use super::setting::Setting;
use super::{compiler, lint};

/// Only [`Program::compile`] makes one, and nothing can change it. The interpreter's `unsafe` relies
/// on this: each call is valid, and each pointer points at enough memory that no other thread uses.
#[derive(Debug)]
pub struct CheckedCode(Code);

impl std::ops::Deref for CheckedCode {
    type Target = Code;

    #[inline]
    fn deref(&self) -> &Code {
        &self.0
    }
}

impl Program {
    /// Gives code only for a program that the lint finds legal.
    pub fn compile(&self, setting: Setting) -> Result<CheckedCode> {
        let (code, facts) = compiler::compile(self, setting.for_axes(&self.header.axes))?;
        lint::check(&facts)?;
        Ok(CheckedCode(code))
    }
}
