//! The info queries of each kind of object. An answer that cannot change is checked.

use cl3::device;

use super::command::is_user_event;
use super::images::{height_and_layers, image_type, sampler_settings};
use super::objects::{device_of, element, queue_flags};
use crate::model::Call;
use crate::program::code::{Expr, Operator, Step, named};
use crate::program::compiler::calls::pointer_size;
use crate::program::compiler::names::{Build, Class, Kernel, Kind, Memory, Name, Program};
use crate::program::compiler::words::Words;
use crate::program::compiler::{Compiler, Note};
use crate::program::problem::{Result, refuse};

/// The room for a text or a list. A longer one is asked only for its size.
const TEXT_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy)]
enum Type {
    Uint,
    /// Or a bit field, which is as wide.
    Size,
    Handle,
    /// Or a list. What is checked is its size.
    Text,
}
use Type::{Handle, Size, Text, Uint};

/// The query, its type, and its answer if that is known.
type Question = (Expr, Type, Option<Expr>);

/// Questions to one call, with the arguments that come before the query.
type Questions = (Call, Vec<Expr>, Vec<Question>);

fn number(value: u64) -> Option<Expr> {
    Some(value.into())
}

pub fn query(c: &mut Compiler, words: &mut Words) -> Result<()> {
    if c.has_failed_event {
        return refuse(
            c.line,
            "no answer is promised once an event has failed",
            "ask before `fail`",
        );
    }
    c.code.needs.opencl = c.code.needs.opencl.max((1, 2));
    for text in words.names("an object")? {
        let name = c.named(text)?;
        for (call, start, questions) in questions_about(c, &name)? {
            questions.into_iter().try_for_each(|question| ask(c, text, call, &start, question))?;
        }
        if let Kind::Context(_) = name.kind {
            ask_about_device(c, &name)?;
        }
    }
    Ok(())
}

/// Asks the context's first device all that the program's version of OpenCL lets it be asked, for the
/// size of each answer.
fn ask_about_device(c: &mut Compiler, context: &Name) -> Result<()> {
    let (device, size) = (device_of(c, context, 0)?, c.scratch("answer", "size_t"));
    // The queries between these ranges belong to extensions.
    let mut ranges = vec![
        (named!(device::CL_DEVICE_TYPE), device::CL_DEVICE_PLATFORM),
        (
            named!(device::CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF),
            device::CL_DEVICE_PRINTF_BUFFER_SIZE,
        ),
    ];
    if c.program.header.opencl_3 {
        ranges.extend([
            (named!(device::CL_DEVICE_IMAGE_PITCH_ALIGNMENT), device::CL_DEVICE_NUMERIC_VERSION),
            (
                named!(device::CL_DEVICE_EXTENSIONS_WITH_VERSION),
                device::CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT,
            ),
            (
                named!(device::CL_DEVICE_OPENCL_C_FEATURES),
                device::CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED,
            ),
        ]);
    }
    for (first, last) in ranges {
        let Expr::Named(_, number) = first else { unreachable!("a query has a name") };
        c.count_to((u64::from(last) + 1 - number as u64).into(), |c, index| {
            let query = first.with(Operator::Plus, index);
            c.call(
                Call::clGetDeviceInfo,
                vec![device.clone(), query, 0.into(), Expr::null(), Expr::address(size)],
            )
        })?;
    }
    let (flags, kind) = (named!(memory::CL_MEM_READ_ONLY), named!(memory::CL_MEM_OBJECT_IMAGE2D));
    let count = Expr::address(c.scratch("formats", "cl_uint"));
    c.call(
        Call::clGetSupportedImageFormats,
        vec![Expr::get(context.variable), flags, kind, 0.into(), Expr::null(), count],
    )
}

fn ask(
    c: &mut Compiler,
    object: &str,
    call: Call,
    start: &[Expr],
    question: Question,
) -> Result<()> {
    let (query, kind, expected) = question;
    let Expr::Named(query, number) = query else { unreachable!("a query has a name") };
    // The headers may lack an extension's names.
    let in_c =
        if call.is_of_extension() { format!("{number:#x} /* {query} */") } else { query.clone() };
    let arguments =
        |answer: [Expr; 3]| [start, &[Expr::Named(in_c.clone(), number)], &answer].concat();
    let (variable, size) = match kind {
        Uint => (c.scratch("state", "cl_int"), 4.into()),
        Handle => (c.scratch("handle", "void *"), pointer_size("void *")),
        Size | Text => (c.scratch("answer", "size_t"), pointer_size("size_t")),
    };
    if let Text = kind {
        c.call(call, arguments([0.into(), Expr::null(), Expr::address(variable)]))?;
        let room = Expr::get(c.scratch_memory("text", TEXT_BYTES));
        let whole = arguments([TEXT_BYTES.into(), room, Expr::null()]);
        // A log may grow between the two calls.
        c.when(Expr::get(variable).with(Operator::Below, TEXT_BYTES / 2), |c| c.call(call, whole))?;
    } else {
        c.call(call, arguments([size, Expr::address(variable), Expr::null()]))?;
    }
    let Some(expected) = expected else { return Ok(()) };
    let subject = if let Text = kind { "the size of " } else { "" };
    let message = match &expected {
        Expr::Number(number) => format!("{subject}{query} of `{object}` is not {number}"),
        Expr::Named(name, _) => format!("{query} of `{object}` is not {name}"),
        _ => format!("{query} of `{object}` is not what it was made with"),
    };
    let found = if let Uint = kind { Expr::Status(variable) } else { Expr::get(variable) };
    let wrong = Step::Wrong { call, message, status: None };
    c.step(Step::If(found.with(Operator::Differs, expected), vec![wrong]));
    Ok(())
}

fn questions_about(c: &mut Compiler, name: &Name) -> Result<Vec<Questions>> {
    if let Kind::SubDevices = name.kind {
        let of = |index: u64| of_sub_device(Expr::Get(element(name, index.into())));
        return Ok((0..name.count.unwrap_or(1)).map(of).collect());
    }
    let has_queries = match &name.kind {
        Kind::Memory(memory) => memory.class != Class::Svm || memory.is_unified,
        Kind::Context(_) | Kind::Queue { .. } | Kind::Sampler | Kind::Event(_) => true,
        kind => matches!(kind, Kind::Program(_) | Kind::Kernel(_) | Kind::CommandBuffer(_)),
    };
    if !has_queries {
        let way_out = "ask about devices, a context, a queue, a buffer, an image, `usm`, a \
                       sampler, a program, a kernel, a command buffer or an event";
        return refuse(c.line, format!("`{}` has no queries", name.text), way_out);
    }
    let (handle, context) = (c.handle(name), c.context_name(name));
    let owner = Expr::get(context.variable);
    Ok(match &name.kind {
        Kind::Context(devices) => {
            vec![of_context(handle, devices.as_ref().and_then(|it| it.count).unwrap_or(1))]
        }
        &Kind::Queue { in_order, profiling } => {
            let device = matches!(context.kind, Kind::Context(None)).then_some(Expr::Device);
            vec![of_queue(handle, owner, device, queue_flags(in_order, profiling))]
        }
        Kind::Memory(memory) if memory.is_unified => vec![of_unified(handle, owner, memory)],
        Kind::CommandBuffer(_) => vec![of_command_buffer(handle)],
        Kind::Memory(memory) => of_memory(handle, owner, memory, memory.root == name.object),
        Kind::Program(program) => of_program(handle, owner, device_of(c, &context, 0)?, *program),
        Kind::Kernel(kernel) => of_kernel(handle, owner, device_of(c, &context, 0)?, kernel),
        &Kind::Event(call) => {
            let command = command_type(call).filter(|_| !c.noted(Note::Renewed(name.object)));
            vec![of_event(handle, owner, command, is_user_event(name))]
        }
        _ => vec![of_sampler(handle, owner)],
    })
}

fn of_sub_device(handle: Expr) -> Questions {
    let questions = vec![
        (named!(device::CL_DEVICE_PARENT_DEVICE), Handle, Some(Expr::Device)),
        (named!(device::CL_DEVICE_MAX_COMPUTE_UNITS), Uint, number(1)),
        (named!(device::CL_DEVICE_REFERENCE_COUNT), Uint, None),
        (named!(device::CL_DEVICE_PARTITION_TYPE), Text, None),
    ];
    (Call::clGetDeviceInfo, vec![handle], questions)
}

fn of_context(handle: Expr, devices: u64) -> Questions {
    let word = size_of::<usize>() as u64;
    let questions = vec![
        (named!(context::CL_CONTEXT_REFERENCE_COUNT), Uint, None),
        (named!(context::CL_CONTEXT_NUM_DEVICES), Uint, number(devices)),
        (named!(context::CL_CONTEXT_DEVICES), Text, number(devices * word)),
        (named!(context::CL_CONTEXT_PROPERTIES), Text, None),
    ];
    (Call::clGetContextInfo, vec![handle], questions)
}

fn of_queue(handle: Expr, context: Expr, device: Option<Expr>, flags: Expr) -> Questions {
    // In C, `|` between the flags' names would bind less than the comparison.
    let flags = if let Expr::Named(_, bits) = flags { Expr::Number(bits) } else { flags };
    let questions = vec![
        (named!(command_queue::CL_QUEUE_CONTEXT), Handle, Some(context)),
        (named!(command_queue::CL_QUEUE_DEVICE), Handle, device),
        (named!(command_queue::CL_QUEUE_REFERENCE_COUNT), Uint, None),
        (named!(command_queue::CL_QUEUE_PROPERTIES), Size, Some(flags)),
    ];
    (Call::clGetCommandQueueInfo, vec![handle], questions)
}

fn of_memory(handle: Expr, context: Expr, memory: &Memory, is_root: bool) -> Vec<Questions> {
    let (kind, bytes, offset) = match memory.image() {
        Some(image) => (image_type(image), None, None),
        None => {
            let offset = memory.origin.clone().with(Operator::Times, 4);
            (named!(memory::CL_MEM_OBJECT_BUFFER), number(memory.bytes), Some(offset))
        }
    };
    let common = vec![
        (named!(memory::CL_MEM_TYPE), Uint, Some(kind)),
        (named!(memory::CL_MEM_SIZE), Size, bytes),
        (named!(memory::CL_MEM_OFFSET), Size, offset),
        (named!(memory::CL_MEM_CONTEXT), Handle, Some(context)),
        (named!(memory::CL_MEM_ASSOCIATED_MEMOBJECT), Handle, is_root.then(Expr::null)),
        (named!(memory::CL_MEM_FLAGS), Size, None),
        (named!(memory::CL_MEM_HOST_PTR), Handle, None),
        (named!(memory::CL_MEM_MAP_COUNT), Uint, None),
        (named!(memory::CL_MEM_REFERENCE_COUNT), Uint, None),
    ];
    let of_image = memory.image().map(|image| {
        let (height, layers) = height_and_layers(image);
        let questions = vec![
            (named!(memory::CL_IMAGE_ELEMENT_SIZE), Size, number(image.pixel_bytes())),
            (named!(memory::CL_IMAGE_WIDTH), Size, number(image.width)),
            (named!(memory::CL_IMAGE_HEIGHT), Size, number(height)),
            (named!(memory::CL_IMAGE_ARRAY_SIZE), Size, number(layers)),
            (named!(memory::CL_IMAGE_DEPTH), Size, number(0)),
            (named!(memory::CL_IMAGE_ROW_PITCH), Size, None),
            (named!(memory::CL_IMAGE_SLICE_PITCH), Size, None),
            (named!(memory::CL_IMAGE_NUM_MIP_LEVELS), Uint, number(0)),
            (named!(memory::CL_IMAGE_NUM_SAMPLES), Uint, number(0)),
            (named!(memory::CL_IMAGE_FORMAT), Text, number(8)),
        ];
        (Call::clGetImageInfo, vec![handle.clone()], questions)
    });
    [(Call::clGetMemObjectInfo, vec![handle], common)].into_iter().chain(of_image).collect()
}

fn of_unified(address: Expr, context: Expr, memory: &Memory) -> Questions {
    let on_device = cl3::ext::CL_MEM_TYPE_DEVICE_INTEL.into();
    let questions = vec![
        (named!(ext::CL_MEM_ALLOC_TYPE_INTEL), Uint, number(on_device)),
        (named!(ext::CL_MEM_ALLOC_BASE_PTR_INTEL), Handle, Some(address.clone())),
        (named!(ext::CL_MEM_ALLOC_SIZE_INTEL), Size, number(memory.bytes)),
        (named!(ext::CL_MEM_ALLOC_DEVICE_INTEL), Handle, Some(Expr::Device)),
        (named!(ext::CL_MEM_ALLOC_FLAGS_INTEL), Size, None),
    ];
    (Call::clGetMemAllocInfoINTEL, vec![context, address], questions)
}

/// Only what version 0.9.0 of the extension has, and so not its context.
fn of_command_buffer(handle: Expr) -> Questions {
    let questions = vec![
        (named!(ext::CL_COMMAND_BUFFER_NUM_QUEUES_KHR), Uint, number(1)),
        (named!(ext::CL_COMMAND_BUFFER_QUEUES_KHR), Text, number(size_of::<usize>() as u64)),
        (named!(ext::CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR), Uint, None),
        (named!(ext::CL_COMMAND_BUFFER_STATE_KHR), Uint, None),
        (named!(ext::CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR), Text, None),
    ];
    (Call::clGetCommandBufferInfoKHR, vec![handle], questions)
}

fn of_sampler(handle: Expr, context: Expr) -> Questions {
    let mut questions = vec![
        (named!(sampler::CL_SAMPLER_CONTEXT), Handle, Some(context)),
        (named!(sampler::CL_SAMPLER_REFERENCE_COUNT), Uint, None),
    ];
    questions.extend(sampler_settings().map(|(query, value)| (query, Uint, Some(value))));
    (Call::clGetSamplerInfo, vec![handle], questions)
}

fn of_program(handle: Expr, context: Expr, device: Expr, program: Program) -> Vec<Questions> {
    // Another thread may be in the `build` line.
    let is_built = program.build == Build::AtCreation;
    let mut own = vec![
        (named!(program::CL_PROGRAM_CONTEXT), Handle, Some(context)),
        (named!(program::CL_PROGRAM_REFERENCE_COUNT), Uint, None),
        (named!(program::CL_PROGRAM_NUM_DEVICES), Uint, None),
        (named!(program::CL_PROGRAM_DEVICES), Text, None),
        (named!(program::CL_PROGRAM_SOURCE), Text, None),
    ];
    if is_built {
        let name_bytes = program.built_in.and_then(|it| number(it.function().len() as u64 + 1));
        own.push((named!(program::CL_PROGRAM_NUM_KERNELS), Size, program.built_in.and(number(1))));
        own.push((named!(program::CL_PROGRAM_KERNEL_NAMES), Text, name_bytes));
    }
    let [status, binary_type] =
        [named!(program::CL_BUILD_SUCCESS), named!(program::CL_PROGRAM_BINARY_TYPE_EXECUTABLE)]
            .map(|answer| is_built.then_some(answer));
    let of_build = vec![
        (named!(program::CL_PROGRAM_BUILD_STATUS), Uint, status),
        (named!(program::CL_PROGRAM_BINARY_TYPE), Uint, binary_type),
        (named!(program::CL_PROGRAM_BUILD_OPTIONS), Text, None),
        (named!(program::CL_PROGRAM_BUILD_LOG), Text, None),
    ];
    vec![
        (Call::clGetProgramInfo, vec![handle.clone()], own),
        (Call::clGetProgramBuildInfo, vec![handle, device], of_build),
    ]
}

fn of_kernel(handle: Expr, context: Expr, device: Expr, kernel: &Kernel) -> Vec<Questions> {
    let own = vec![
        (named!(kernel::CL_KERNEL_FUNCTION_NAME), Text, number(kernel.function.len() as u64 + 1)),
        (
            named!(kernel::CL_KERNEL_NUM_ARGS),
            Uint,
            kernel.built_in.map(|it| it.parameters().into()),
        ),
        (named!(kernel::CL_KERNEL_CONTEXT), Handle, Some(context)),
        (named!(kernel::CL_KERNEL_PROGRAM), Handle, None),
        (named!(kernel::CL_KERNEL_REFERENCE_COUNT), Uint, None),
        (named!(kernel::CL_KERNEL_ATTRIBUTES), Text, None),
    ];
    let on_device = vec![
        (named!(kernel::CL_KERNEL_WORK_GROUP_SIZE), Size, None),
        (named!(kernel::CL_KERNEL_COMPILE_WORK_GROUP_SIZE), Text, None),
        (named!(kernel::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE), Size, None),
        (named!(kernel::CL_KERNEL_LOCAL_MEM_SIZE), Size, None),
        (named!(kernel::CL_KERNEL_PRIVATE_MEM_SIZE), Size, None),
    ];
    vec![
        (Call::clGetKernelInfo, vec![handle.clone()], own),
        (Call::clGetKernelWorkGroupInfo, vec![handle, device], on_device),
    ]
}

fn of_event(handle: Expr, context: Expr, command: Option<Expr>, is_user_event: bool) -> Questions {
    let questions = vec![
        (named!(event::CL_EVENT_CONTEXT), Handle, Some(context)),
        (named!(event::CL_EVENT_COMMAND_QUEUE), Handle, is_user_event.then(Expr::null)),
        (named!(event::CL_EVENT_COMMAND_TYPE), Uint, command),
        (named!(event::CL_EVENT_COMMAND_EXECUTION_STATUS), Uint, None),
        (named!(event::CL_EVENT_REFERENCE_COUNT), Uint, None),
    ];
    (Call::clGetEventInfo, vec![handle], questions)
}

/// Of the calls of OpenCL 1.2, whose constants every header has.
fn command_type(call: Call) -> Option<Expr> {
    Some(match call {
        Call::clCreateUserEvent => named!(event::CL_COMMAND_USER),
        Call::clEnqueueBarrierWithWaitList => named!(event::CL_COMMAND_BARRIER),
        Call::clEnqueueCopyBuffer => named!(event::CL_COMMAND_COPY_BUFFER),
        Call::clEnqueueCopyBufferRect => named!(event::CL_COMMAND_COPY_BUFFER_RECT),
        Call::clEnqueueCopyBufferToImage => named!(event::CL_COMMAND_COPY_BUFFER_TO_IMAGE),
        Call::clEnqueueCopyImage => named!(event::CL_COMMAND_COPY_IMAGE),
        Call::clEnqueueCopyImageToBuffer => named!(event::CL_COMMAND_COPY_IMAGE_TO_BUFFER),
        Call::clEnqueueFillBuffer => named!(event::CL_COMMAND_FILL_BUFFER),
        Call::clEnqueueFillImage => named!(event::CL_COMMAND_FILL_IMAGE),
        Call::clEnqueueMarkerWithWaitList => named!(event::CL_COMMAND_MARKER),
        Call::clEnqueueMigrateMemObjects => named!(event::CL_COMMAND_MIGRATE_MEM_OBJECTS),
        Call::clEnqueueNDRangeKernel => named!(event::CL_COMMAND_NDRANGE_KERNEL),
        Call::clEnqueueNativeKernel => named!(event::CL_COMMAND_NATIVE_KERNEL),
        Call::clEnqueueReadBuffer => named!(event::CL_COMMAND_READ_BUFFER),
        Call::clEnqueueReadBufferRect => named!(event::CL_COMMAND_READ_BUFFER_RECT),
        Call::clEnqueueReadImage => named!(event::CL_COMMAND_READ_IMAGE),
        Call::clEnqueueUnmapMemObject => named!(event::CL_COMMAND_UNMAP_MEM_OBJECT),
        Call::clEnqueueWriteBuffer => named!(event::CL_COMMAND_WRITE_BUFFER),
        Call::clEnqueueWriteBufferRect => named!(event::CL_COMMAND_WRITE_BUFFER_RECT),
        Call::clEnqueueWriteImage => named!(event::CL_COMMAND_WRITE_IMAGE),
        _ => return None,
    })
}
