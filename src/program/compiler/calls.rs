//! Writes the calls of OpenCL, and finds the functions of its extensions.

use super::Compiler;
use crate::model::Call;
use crate::program::code::{Expr, Invocation, OnError, Operator, Place, Step, VariableId, named};
use crate::program::problem::Result;

pub fn pointer_size(c_type: &str) -> Expr {
    Expr::Named(format!("sizeof({c_type})"), size_of::<usize>() as i64)
}

impl Compiler<'_> {
    pub fn call(&mut self, call: Call, arguments: Vec<Expr>) -> Result<()> {
        self.call_for(None, OnError::Fail, call, arguments)
    }

    pub fn create(
        &mut self,
        result: impl Into<Place>,
        call: Call,
        arguments: Vec<Expr>,
    ) -> Result<()> {
        self.call_for(Some(result.into()), OnError::Fail, call, arguments)
    }

    pub fn call_for(
        &mut self,
        result: Option<Place>,
        on_error: OnError,
        call: Call,
        mut arguments: Vec<Expr>,
    ) -> Result<()> {
        self.timed()?;
        let signature = call.signature();
        let given = arguments.len() + usize::from(call.takes_status());
        assert_eq!(given, signature.parameters.len(), "the arguments of {call}");
        self.code.needs.opencl = self.code.needs.opencl.max(signature.since);
        self.part.uses_kernel_file |= matches!(on_error, OnError::MayRefuseKernel(_));
        self.part.builds |= call.compiles();
        self.part.launches |= call.launches();
        if call.is_of_extension() {
            arguments.insert(0, Expr::get(self.function(call)));
        }
        // Without its object the rest could not go on, so a refusal to create still ends the trial.
        let on_error =
            if self.has_failed_event && result.is_none() { OnError::Ignore } else { on_error };
        let after_launch = self.part.launches && !self.code.routines.is_empty();
        let arguments = arguments.into();
        self.step(Step::Call(Invocation { call, arguments, result, on_error, after_launch }));
        Ok(())
    }

    fn function(&mut self, call: Call) -> VariableId {
        let known = self.functions.get(&call).copied();
        let variable = known.unwrap_or_else(|| self.shared_variable(call.into(), "void *"));
        self.functions.insert(call, variable);
        variable
    }

    /// Asks the driver for each function of an extension that any line calls.
    pub(super) fn find_functions(&mut self) -> Result<()> {
        if self.functions.is_empty() {
            return Ok(());
        }
        let platform = self.variable("platform", "cl_platform_id");
        let (query, size) = (named!(device::CL_DEVICE_PLATFORM), pointer_size("cl_platform_id"));
        let arguments = vec![Expr::Device, query, size, Expr::address(platform), Expr::null()];
        self.call(Call::clGetDeviceInfo, arguments)?;
        for (call, function) in self.functions.clone() {
            let arguments = vec![Expr::get(platform), Expr::text(call.to_string())];
            self.create(function, Call::clGetExtensionFunctionAddressForPlatform, arguments)?;
            let is_missing = Expr::get(function).with(Operator::Equals, Expr::null());
            self.step(Step::If(is_missing, vec![Step::Skip(format!("the driver has no {call}"))]));
        }
        Ok(())
    }
}
