//! Puts an empty kernel with a plain name in the place of each of the application's.
//!
//! Its parameters are the arguments that the calls set, so it needs nothing of the source.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use opencl3::memory::CL_MEM_WRITE_ONLY;

use super::calls::Argument::{self, Bytes, Given, Null, Number};
use super::calls::{Blob, ObjectId, RecordedCall};
use crate::model::Call::*;
use crate::model::opencl::Role;
use crate::model::rows::{IMAGE_1D, IMAGE_1D_ARRAY, IMAGE_1D_BUFFER, IMAGE_2D_ARRAY, IMAGE_3D};

/// Where the calls disagree, the later variant wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Parameter {
    /// Eight zero bytes, or a null value of that size: a buffer, unless another call says otherwise.
    MaybeNull,
    Local,
    Value(usize),
    Global,
    Sampler,
    /// Its type, and whether it is only for writing.
    Image(&'static str, bool),
}

impl Parameter {
    fn declaration(self, name: &str) -> String {
        match self {
            Self::MaybeNull | Self::Global => format!("global char *{name}"),
            Self::Local => format!("local char *{name}"),
            Self::Sampler => format!("sampler_t {name}"),
            Self::Image(image, true) => format!("write_only {image} {name}"),
            Self::Image(image, false) => format!("read_only {image} {name}"),
            Self::Value(1) => format!("uchar {name}"),
            Self::Value(2) => format!("ushort {name}"),
            Self::Value(4) => format!("uint {name}"),
            Self::Value(bytes @ (8 | 16 | 32 | 64)) => format!("uint{} {name}", bytes / 4),
            Self::Value(bytes) => format!("struct bytes{bytes} {name}"),
        }
    }

    /// The parameter that takes the object which this call makes.
    fn for_object_of(call: &RecordedCall) -> Self {
        let image = match (call.call, call.get("shape")) {
            (clCreateSampler | clCreateSamplerWithProperties, _) => return Self::Sampler,
            (clCreateImage3D, _) => "image3d_t",
            (clCreateImage2D, _) => "image2d_t",
            (_, Argument::Shape(shape)) => match shape.0 {
                IMAGE_1D => "image1d_t",
                IMAGE_1D_ARRAY => "image1d_array_t",
                IMAGE_1D_BUFFER => "image1d_buffer_t",
                IMAGE_2D_ARRAY => "image2d_array_t",
                IMAGE_3D => "image3d_t",
                _ => "image2d_t",
            },
            _ => return Self::Global,
        };
        Self::Image(image, call.number("flags") & CL_MEM_WRITE_ONLY != 0)
    }
}

/// One function of one program.
struct Function {
    program: ObjectId,
    name: Argument,
    /// By their original indices.
    parameters: BTreeMap<u64, Parameter>,
}

/// The functions, and the one of each kernel object.
fn functions(calls: &[RecordedCall]) -> (Vec<Function>, HashMap<ObjectId, usize>) {
    let (mut all, mut of_kernel, mut takers) =
        (Vec::<Function>::new(), HashMap::new(), HashMap::new());
    for call in calls {
        let function = call.object("kernel").and_then(|kernel| of_kernel.get(&kernel).copied());
        match (call.call, call.made.first(), call.object("program"), function) {
            (clCreateKernel, Some(&kernel), Some(program), _) => {
                let name = call.get("name");
                let known = all.iter().position(|it| (it.program, &it.name) == (program, name));
                of_kernel.insert(kernel, known.unwrap_or(all.len()));
                all.extend(known.is_none().then(|| Function {
                    program,
                    name: name.clone(),
                    parameters: BTreeMap::new(),
                }));
            }
            (clCloneKernel, Some(&clone), _, Some(function)) => {
                of_kernel.insert(clone, function);
            }
            (clSetKernelArg | clSetKernelArgSVMPointer, _, _, Some(function)) => {
                let parameter = match (call.get("value"), call.number("size")) {
                    (Argument::Object(id), _) if let Some(&taker) = takers.get(id) => taker,
                    (Argument::Object(_), _) => continue,
                    (Bytes(value), _) if **value != [0; 8] => Parameter::Value(value.len()),
                    (_, 0) => Parameter::Global,
                    (_, 8) => Parameter::MaybeNull,
                    _ => Parameter::Local,
                };
                let known =
                    all[function].parameters.entry(call.number("index")).or_insert(parameter);
                *known = parameter.max(*known);
            }
            (made, Some(&id), ..)
                if matches!(made.signature().result, Role::Mem | Role::Sampler) =>
            {
                takers.insert(id, Parameter::for_object_of(call));
            }
            _ => {}
        }
    }
    (all, of_kernel)
}

fn source(functions: &[Function], program: ObjectId) -> Blob {
    let (mut structs, mut kernels) = (BTreeSet::new(), String::new());
    for (number, function) in functions.iter().enumerate().filter(|(_, it)| it.program == program) {
        let mut declarations = Vec::new();
        for (index, &parameter) in function.parameters.values().enumerate() {
            declarations.push(parameter.declaration(&format!("a{index}")));
            if let Parameter::Value(bytes) = parameter
                && (!bytes.is_power_of_two() || bytes > 64)
            {
                structs.insert(format!("struct bytes{bytes} {{ char b[{bytes}]; }};\n"));
            }
        }
        kernels += &format!("kernel void k{number}({}) {{}}\n", declarations.join(", "));
    }
    let kernels = if kernels.is_empty() { "kernel void k() {}\n" } else { &kernels };
    (String::from_iter(structs) + kernels).into_bytes().into()
}

pub fn put_into(calls: Vec<RecordedCall>) -> Vec<RecordedCall> {
    let (functions, of_kernel) = &functions(&calls);
    // The parameters that each kernel object has been given.
    let mut given = HashMap::<ObjectId, BTreeSet<u64>>::new();
    let mut edited = Vec::new();
    for mut call in calls {
        let kernel = call.object("kernel").or(call.made.first().copied());
        let function = kernel.and_then(|kernel| of_kernel.get(&kernel).copied());
        match (call.call, kernel, function) {
            (clCompileProgram | clSetProgramSpecializationConstant, ..) => continue,
            (clBuildProgram, ..) if call.status != 0 => continue,
            (clBuildProgram, ..) => call.set("options", Null),
            (made, Some(program), _) if made.signature().result == Role::Program => {
                let source = Bytes(source(functions, program));
                let arguments = vec![call.get("context").clone(), Number(1), source, Null, Given];
                edited.push(call.turned_into(clCreateProgramWithSource, arguments));
                if made != clLinkProgram {
                    continue;
                }
                let arguments = vec![Argument::Object(program), Number(0), Null, Null, Null, Null];
                call = RecordedCall {
                    made: Vec::new(),
                    ..call.turned_into(clBuildProgram, arguments)
                };
            }
            (clCreateKernel, _, Some(function)) => {
                call.set("name", Bytes(format!("k{function}").into_bytes().into()));
            }
            (clCloneKernel, Some(kernel), _) => {
                let copied = given.get(&kernel).cloned().unwrap_or_default();
                given.extend(call.made.iter().map(|&clone| (clone, copied.clone())));
            }
            (clSetKernelArg | clSetKernelArgSVMPointer, Some(kernel), Some(function)) => {
                let index = call.number("index");
                let mut indices = functions[function].parameters.keys();
                let Some(position) = indices.position(|&own| own == index) else { continue };
                given.entry(kernel).or_default().insert(index);
                call.set("index", Number(position as u64));
                if let Bytes(value) = call.get("value") {
                    call.set("value", Bytes(vec![0; value.len()].into()));
                }
            }
            (clEnqueueNDRangeKernel | clEnqueueTask, Some(kernel), Some(function))
                if given.get(&kernel).map_or(0, BTreeSet::len)
                    < functions[function].parameters.len() =>
            {
                continue;
            }
            _ => {}
        }
        edited.push(call);
    }
    edited
}
