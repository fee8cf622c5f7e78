//! Programs and kernels.

use std::ffi::CString;

use strum::VariantNames;

use super::objects::{context_of, device_of};
use super::{counted, given_name};
use crate::model::Call;
use crate::program::code::{Expr, OnError, named};
use crate::program::compiler::names::Kind;
use crate::program::compiler::words::Words;
use crate::program::compiler::{Compiler, Note};
use crate::program::kernels::BuiltIn;
use crate::program::lint::facts::{Blocker, Fact};
use crate::program::problem::{Result, hint, refuse};

/// `refusal` says what it means if the driver refuses the call for a kernel of the user's.
pub fn on_error(c: &mut Compiler, built_in: Option<BuiltIn>, refusal: String) -> OnError {
    if built_in.is_some() {
        return OnError::Fail;
    }
    c.code.kernel_refusals.push(format!("line {}: {refusal}", c.line));
    OnError::MayRefuseKernel(c.code.kernel_refusals.len() - 1)
}

fn c_text(c: &Compiler, text: &str) -> Result<CString> {
    CString::new(text)
        .or_else(|_| refuse(c.line, "the text holds a NUL character", "save it as UTF-8 text"))
}

pub fn program(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let context = context_of(c, words)?;
    let file = words.text();
    let (built_in, source, options) = if let Some(file) = file {
        let Some(source) = c.program.file.kernels.get(file) else {
            return refuse(c.line, format!("{file} is missing"), "put it beside the scenario file");
        };
        (None, source.as_str(), words.text().unwrap_or_default())
    } else {
        let name = words.name("a kernel's name or file")?;
        let Ok(built_in) = name.parse::<BuiltIn>() else {
            let way_out = hint(
                name,
                BuiltIn::VARIANTS.iter().copied(),
                "use add, mix, shape, transpose or \"FILE\"",
            );
            return refuse(c.line, format!("no kernel `{name}` is built in"), way_out);
        };
        let doubles = built_in == BuiltIn::Transpose && c.setting.doubles;
        (Some(built_in), built_in.source(), if doubles { "-DDOUBLE" } else { "" })
    };
    c.code.needs.compiler = true;
    c.code.needs.local_bytes =
        c.code.needs.local_bytes.max(built_in.map_or(0, BuiltIn::local_bytes));
    let source = c_text(c, source)?;
    let number =
        c.code.sources.iter().position(|known| *known == source).unwrap_or(c.code.sources.len());
    if number == c.code.sources.len() {
        c.code.sources.push(source);
    }
    let name = c.new_name(given_name(words)?, Kind::Program(built_in), context.object, None)?;
    let arguments = vec![Expr::get(context.variable), 1.into(), Expr::Source(number), Expr::null()];
    c.create(name.variable, Call::clCreateProgramWithSource, arguments)?;
    let devices =
        if matches!(context.kind, Kind::Context(None)) { vec![Expr::Device] } else { Vec::new() };
    let [count, devices] = counted("cl_device_id", devices);
    let options = Expr::Text(c_text(c, options)?);
    let arguments =
        vec![Expr::get(name.variable), count, devices, options, Expr::null(), Expr::null()];
    let refusal = format!("{} does not build; the trial's log says why", file.unwrap_or_default());
    let on_error = on_error(c, built_in, refusal);
    c.call_for(None, on_error, Call::clBuildProgram, arguments)?;
    c.fact(Fact::MayBlock(Blocker::AnyQueue));
    c.declare(name);
    Ok(())
}

pub fn kernel(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let program = c.named(words.name("a program")?)?;
    let Kind::Program(built_in) = program.kind else { return c.wrong_kind(&program, "a program") };
    let function = match built_in {
        Some(built_in) => built_in.function(),
        None => words
            .text()
            .map_or_else(|| words.usage_error("the kernel's function is missing"), Ok)?,
    };
    let text = given_name(words)?;
    let group_limit =
        c.noted(Note::Grouped(c.line)).then(|| c.variable(&format!("{text}_limit"), "size_t"));
    let kind = Kind::Kernel { built_in, function: function.into(), group_limit };
    let name = c.new_name(text, kind, program.context, None)?;
    let arguments = vec![Expr::get(program.variable), Expr::Text(c_text(c, function)?)];
    let on_error = on_error(c, built_in, format!("the program has no kernel `{function}`"));
    c.call_for(Some(name.variable.into()), on_error, Call::clCreateKernel, arguments)?;
    if let Some(limit) = group_limit {
        let context = c.context_name(&name);
        let (device, query) =
            (device_of(c, &context, 0)?, named!(kernel::CL_KERNEL_WORK_GROUP_SIZE));
        let arguments = vec![
            Expr::get(name.variable),
            device,
            query,
            pointer_size("size_t"),
            Expr::address(limit),
            Expr::null(),
        ];
        c.call(Call::clGetKernelWorkGroupInfo, arguments)?;
    }
    c.declare(name);
    Ok(())
}

pub fn pointer_size(c_type: &str) -> Expr {
    Expr::Named(format!("sizeof({c_type})"), size_of::<usize>() as i64)
}
