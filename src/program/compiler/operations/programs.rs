//! Programs and kernels.

use std::ffi::CString;

use strum::VariantNames;

use super::images::need_images;
use super::objects::{context_of, device_of, release_temporary};
use super::threads::{await_notification, callback};
use super::{counted, given_name};
use crate::model::Call;
use crate::program::code::{Expr, OnError, Operator, RoutineKind, Step, VariableId, named};
use crate::program::compiler::calls::pointer_size;
use crate::program::compiler::names::{Build, Kernel, Kind, Name, Program};
use crate::program::compiler::words::Words;
use crate::program::compiler::{Compiler, Note};
use crate::program::grammar::Mode;
use crate::program::kernels::BuiltIn;
use crate::program::lint::facts::{Blocker, Fact};
use crate::program::problem::{Result, hint, refuse};
use crate::program::spirv;

/// The room for a built-in kernel's binary.
const BINARY_BYTES: u64 = 2 << 20;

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

/// What a program is built from.
struct Source<'a> {
    built_in: Option<BuiltIn>,
    /// Empty for a built-in kernel.
    file: &'a str,
    text: &'a str,
    options: &'a str,
}

impl<'a> Source<'a> {
    fn of(c: &Compiler, built_in: BuiltIn) -> Self {
        let doubles = built_in == BuiltIn::Transpose && c.setting.doubles;
        let options = if doubles { "-DDOUBLE" } else { "" };
        Self { built_in: Some(built_in), file: "", text: built_in.source(), options }
    }

    fn read<'p: 'a, 'w: 'a>(c: &Compiler<'p>, words: &mut Words<'w>) -> Result<Self> {
        if let Some(file) = words.text() {
            let Some(text) = c.program.file.kernels.get(file) else {
                return refuse(
                    c.line,
                    format!("{file} is missing"),
                    "put it beside the scenario file",
                );
            };
            let options = words.text().unwrap_or_default();
            return Ok(Self { built_in: None, file, text, options });
        }
        let name = words.name("a kernel's name or file")?;
        let Ok(built_in) = name.parse() else {
            let all = format!("use {} or \"FILE\"", BuiltIn::VARIANTS.join(", "));
            let way_out = hint(name, BuiltIn::VARIANTS.iter().copied(), &all);
            return refuse(c.line, format!("no kernel `{name}` is built in"), way_out);
        };
        Ok(Self::of(c, built_in))
    }

    fn create(&self, c: &mut Compiler, context: &Name, program: VariableId) -> Result<()> {
        let (text, sources) = (c_text(c, self.text)?, &mut c.code.sources);
        let number = sources.iter().position(|known| *known == text).unwrap_or(sources.len());
        if number == sources.len() {
            sources.push(text);
        }
        let arguments =
            vec![Expr::get(context.variable), 1.into(), Expr::Source(number), Expr::null()];
        c.create(program, Call::clCreateProgramWithSource, arguments)
    }

    /// `notify` is the callback and its data.
    fn build(
        &self,
        c: &mut Compiler,
        context: &Name,
        program: VariableId,
        notify: [Expr; 2],
    ) -> Result<()> {
        let options = Expr::Text(c_text(c, self.options)?);
        let arguments =
            [&[Expr::get(program)][..], &devices_of(context), &[options], &notify].concat();
        let refusal = format!("{} does not build; the trial's log says why", self.file);
        let on_error = on_error(c, self.built_in, refusal);
        c.fact(Fact::MayBlock(Blocker::AnyQueue));
        c.call_for(None, on_error, Call::clBuildProgram, arguments)
    }

    fn compile_and_link(
        &self,
        c: &mut Compiler,
        context: &Name,
        program: VariableId,
    ) -> Result<()> {
        let (object, devices) = (c.scratch("first_program", "cl_program"), devices_of(context));
        self.create(c, context, object)?;
        let (options, no_headers) =
            (Expr::text(self.options), [0.into(), Expr::null(), Expr::null()]);
        let arguments =
            [&[Expr::get(object)][..], &devices, &[options], &no_headers, &no_callback()];
        c.call(Call::clCompileProgram, arguments.concat())?;
        let inputs = [Expr::text(""), 1.into(), Expr::address(object)];
        let arguments = [&[Expr::get(context.variable)][..], &devices, &inputs, &no_callback()];
        c.create(program, Call::clLinkProgram, arguments.concat())?;
        c.fact(Fact::MayBlock(Blocker::AnyQueue));
        release_temporary(c, Expr::get(object))
    }

    /// Builds the source, and makes `program` from the binary that this gives.
    fn create_from_binary(
        &self,
        c: &mut Compiler,
        context: &Name,
        program: VariableId,
    ) -> Result<()> {
        if !matches!(context.kind, Kind::Context(None)) {
            return refuse(c.line, "`from-binary` takes a context of one device", "leave it out");
        }
        let (first, size) =
            (c.scratch("first_program", "cl_program"), c.scratch("answer", "size_t"));
        let binary = c.scratch_memory("binary", BINARY_BYTES);
        c.code.variables[binary].c_type = "const unsigned char *";
        self.create(c, context, first)?;
        self.build(c, context, first, no_callback())?;
        let ask = |query, answer| {
            vec![
                Expr::get(first),
                query,
                pointer_size("size_t"),
                Expr::address(answer),
                Expr::null(),
            ]
        };
        c.call(Call::clGetProgramInfo, ask(named!(program::CL_PROGRAM_BINARY_SIZES), size))?;
        let skip = || vec![Step::Skip("the program's binary is missing, or over 2 MiB".into())];
        c.step(Step::If(Expr::get(size).with(Operator::Equals, 0), skip()));
        c.step(Step::If(Expr::from(BINARY_BYTES).with(Operator::Below, Expr::get(size)), skip()));
        c.call(Call::clGetProgramInfo, ask(named!(program::CL_PROGRAM_BINARIES), binary))?;
        release_temporary(c, Expr::get(first))?;
        let binaries = [Expr::address(size), Expr::address(binary), Expr::null()];
        let arguments = [&[Expr::get(context.variable)][..], &devices_of(context), &binaries];
        c.create(program, Call::clCreateProgramWithBinary, arguments.concat())
    }

    fn create_from_il(&self, c: &mut Compiler, context: &Name, program: VariableId) -> Result<()> {
        if self.built_in != Some(BuiltIn::Add) {
            return refuse(c.line, "only `add` comes as IL", "leave out `from-il`");
        }
        c.code.needs.spirv = true;
        let module: Vec<Expr> =
            spirv::add().into_iter().map(|word| u64::from(word).into()).collect();
        let bytes = (4 * module.len() as u64).into();
        let arguments = vec![Expr::get(context.variable), Expr::Uints("cl_uint", module), bytes];
        c.create(program, Call::clCreateProgramWithIL, arguments)
    }
}

fn no_callback() -> [Expr; 2] {
    [Expr::null(), Expr::null()]
}

/// An empty list stands for all sub-devices.
fn devices_of(context: &Name) -> [Expr; 2] {
    let device = matches!(context.kind, Kind::Context(None)).then_some(Expr::Device);
    counted("cl_device_id", Vec::from_iter(device))
}

pub fn program(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let (context, mode) = (context_of(c, words)?, words.optional_mode()?);
    let source = Source::read(c, words)?;
    let built_in = source.built_in;
    if let (Some(mode), None) = (mode, built_in) {
        return refuse(c.line, format!("`{mode}` takes a built-in kernel"), "leave it out");
    }
    c.code.needs.compiler = true;
    c.code.needs.local_bytes =
        c.code.needs.local_bytes.max(built_in.map_or(0, BuiltIn::local_bytes));
    match built_in {
        Some(BuiltIn::Sample) => need_images(c, 1, 1),
        Some(BuiltIn::Print) => c.code.needs.opencl = c.code.needs.opencl.max((1, 2)),
        _ => {}
    }
    let build = if mode == Some(Mode::Unbuilt) { Build::NotYet } else { Build::AtCreation };
    let kind = Kind::Program(Program { built_in, build });
    let name = c.new_name(given_name(words)?, kind, context.object, None)?;
    match mode {
        Some(Mode::Linked) => source.compile_and_link(c, &context, name.variable)?,
        Some(Mode::FromBinary) => source.create_from_binary(c, &context, name.variable)?,
        Some(Mode::FromIl) => source.create_from_il(c, &context, name.variable)?,
        _ => source.create(c, &context, name.variable)?,
    }
    if !matches!(mode, Some(Mode::Linked | Mode::Unbuilt)) {
        source.build(c, &context, name.variable, no_callback())?;
    }
    c.declare(name);
    Ok(())
}

/// Builds an `unbuilt` program, which other threads may be asking about.
pub fn build(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let name = c.named(words.name("a program")?)?;
    let is_notified = words.optional_mode()?.is_some();
    let Kind::Program(Program { built_in, build }) = name.kind else {
        return c.wrong_kind(&name, "a program");
    };
    let is_due = build == Build::NotYet && name.line == name.object && c.is_open_here(&name);
    let Some(source) = built_in.filter(|_| is_due).map(|built_in| Source::of(c, built_in)) else {
        let message = format!("`{}` would be built twice", name.text);
        return refuse(c.line, message, "make it `unbuilt`, in the same block");
    };
    let context = c.context_name(&name);
    if is_notified {
        build_with_callback(c, &source, &context, &name)?;
    } else {
        source.build(c, &context, name.variable, no_callback())?;
    }
    let build = Build::OnLine(c.line);
    c.change(&name, |name| name.kind = Kind::Program(Program { built_in, build }));
    c.fact(Fact::Named { text: format!("the executable of {}", name.text), keeps: None });
    Ok(())
}

fn build_with_callback(
    c: &mut Compiler,
    source: &Source,
    context: &Name,
    program: &Name,
) -> Result<()> {
    if c.part.shared || c.has_failed_event {
        let message = "`notified` cannot stand in the shared part, or after `fail`";
        return refuse(c.line, message, "leave it out");
    }
    let (text, device) = (format!("build {}", program.text), device_of(c, context, 0)?);
    let (flag, kind) = (c.variable(&text, "atomic_int"), RoutineKind::Notification("cl_program"));
    let (notify, _) = callback(c, kind, (flag, &text), |c| {
        let (status, query) =
            (c.scratch("state", "cl_int"), named!(program::CL_PROGRAM_BUILD_STATUS));
        let answer = [4.into(), Expr::address(status), Expr::null()];
        c.call(
            Call::clGetProgramBuildInfo,
            [[Expr::get(program.variable), device, query], answer].concat(),
        )?;
        let message = "a build's callback does not see CL_BUILD_SUCCESS".into();
        let wrong = Step::Wrong { call: Call::clBuildProgram, message, status: None };
        let differs =
            Expr::Status(status).with(Operator::Differs, named!(program::CL_BUILD_SUCCESS));
        c.step(Step::If(differs, vec![wrong]));
        Ok(())
    })?;
    source.build(c, context, program.variable, notify)?;
    await_notification(c, flag, &text);
    Ok(())
}

pub fn kernel(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let program = c.named(words.name("a program")?)?;
    let Kind::Program(Program { built_in, build }) = program.kind else {
        return c.wrong_kind(&program, "a program");
    };
    match build {
        Build::AtCreation => {}
        Build::OnLine(line) => c.fact(Fact::Used(line)),
        Build::NotYet => {
            return refuse(c.line, format!("`{}` is not built", program.text), "`build` it first");
        }
    }
    let function = match built_in {
        Some(built_in) => built_in.function(),
        None => words
            .text()
            .map_or_else(|| words.usage_error("the kernel's function is missing"), Ok)?,
    };
    let text = given_name(words)?;
    let group_limit =
        c.noted(Note::Grouped(c.line)).then(|| c.variable(&format!("{text}_limit"), "size_t"));
    let kernel =
        Kernel { built_in, function: function.into(), original: c.line, group_limit, kept: None };
    let kind = Kind::Kernel(kernel.into());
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
