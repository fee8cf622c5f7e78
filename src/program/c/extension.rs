//! The functions of extensions in C. The headers may lack them, or have those of another version.

use crate::model::opencl::Role;
use crate::model::{Call, Version};

fn c_type(role: Role) -> &'static str {
    match role {
        Role::Int => "cl_int",
        Role::Uint => "cl_uint",
        Role::Word => "size_t",
        _ => "void *",
    }
}

/// A macro with the function's name, which takes the function's address before its arguments.
pub fn call_macro(call: Call) -> String {
    let signature = call.signature();
    let parameters: Vec<_> = signature.parameters.iter().copied().map(c_type).collect();
    let (result, parameters) = (c_type(signature.result), parameters.join(", "));
    format!(
        "#define {call}(address, ...) (({result} (CL_API_CALL *)({parameters}))address)(__VA_ARGS__)"
    )
}

/// The line of `main` that gives up on a device whose command buffers have other signatures.
pub fn version_check((major, minor, patch): Version) -> String {
    format!("    require_command_buffers(CL_MAKE_VERSION({major}, {minor}, {patch}));\n")
}
