//! Code that the lint has passed, which is the only kind that may run.

use std::sync::Arc;

use super::code::Code;
use super::compiler::{self, Compiled};
use super::lint;
use super::parsed::Program;
use super::problem::{Result, Rule};
use super::setting::Setting;

/// Only [`Program::compile`] and the check of recorded calls make one, and nothing can change it.
/// The interpreter's `unsafe` relies on this: each call is valid, and each pointer points at enough
/// memory that no other thread uses.
#[derive(Clone, Debug)]
pub struct CheckedCode(Arc<Code>);

impl std::ops::Deref for CheckedCode {
    type Target = Code;

    #[inline]
    fn deref(&self) -> &Code {
        &self.0
    }
}

impl CheckedCode {
    /// Only for what [`recorded::Checked`](super::recorded::Checked) compiles to.
    pub(super) fn of_recorded_calls(code: Code) -> Self {
        Self(code.into())
    }
}

impl Program {
    /// Gives code only for a program that the lint finds legal.
    pub fn compile(&self, setting: Setting) -> Result<CheckedCode> {
        let Compiled { mut code, facts, finishes } =
            compiler::compile(self, setting.for_axes(&self.header.axes))?;
        for ((role, busy), finishes) in
            code.roles.iter_mut().zip(lint::check(&facts)?).zip(finishes)
        {
            role.tear_down.splice(..0, busy.iter().flat_map(|queue| finishes[queue].clone()));
        }
        Ok(CheckedCode(code.into()))
    }

    /// For no device in particular. Roles that change shared memory may need a thread each.
    pub fn compile_nominal(&self) -> Result<CheckedCode> {
        let roles = self.statements.iter().filter(|line| line.verb.is_role()).count() as u32;
        match self.compile(Setting::NOMINAL) {
            Err(problem)
                if problem.rule == Some(Rule::OrderedAccess)
                    && (roles > 1 || self.header.one_thread) =>
            {
                self.compile(Setting { threads: roles, ..Setting::NOMINAL })
            }
            compiled => compiled,
        }
    }
}
