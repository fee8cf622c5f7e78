//! The kernel `add` as a SPIR-V 1.0 module, for devices with addresses of 64 bits.

/// The instructions' numbers.
#[derive(Clone, Copy)]
enum Op {
    MemoryModel = 14,
    EntryPoint = 15,
    Capability = 17,
    TypeVoid = 19,
    TypeInt = 21,
    TypeVector = 23,
    TypePointer = 32,
    TypeFunction = 33,
    Constant = 43,
    Function = 54,
    FunctionParameter = 55,
    FunctionEnd = 56,
    Variable = 59,
    Load = 61,
    Store = 62,
    InBoundsPtrAccessChain = 70,
    Decorate = 71,
    CompositeExtract = 81,
    IAdd = 128,
    IMul = 132,
    Label = 248,
    Return = 253,
}

const MAGIC: u32 = 0x0723_0203;
const VERSION: u32 = 0x0001_0000;
/// Addresses, Linkage, Kernel and Int64.
const CAPABILITIES: [u32; 4] = [4, 5, 6, 11];
const PHYSICAL_64: u32 = 2;
const OPENCL: u32 = 2;
const KERNEL: u32 = 6;
const INPUT: u32 = 1;
const CROSS_WORKGROUP: u32 = 5;
const BUILT_IN: u32 = 11;
const GLOBAL_INVOCATION_ID: u32 = 28;
const CONSTANT: u32 = 22;
const LINKAGE: u32 = 41;
const IMPORT: u32 = 1;

/// With at least one NUL at its end.
fn text(text: &str) -> Vec<u32> {
    let byte = |at| text.as_bytes().get(at).copied().unwrap_or(0);
    let word = |first: usize| u32::from_le_bytes([0, 1, 2, 3].map(|at| byte(first + at)));
    (0..=text.len()).step_by(4).map(word).collect()
}

pub fn add() -> Vec<u32> {
    let [void, uint, ulong, ids, input, global, signature, three] = [1, 2, 3, 4, 5, 6, 7, 8];
    let [global_id, function, data, value, entry] = [9, 10, 11, 12, 13];
    let [all_ids, at, place, old, product, sum, bound] = [14, 15, 16, 17, 18, 19, 20];
    let mut module = vec![MAGIC, VERSION, 0, bound, 0];
    let mut emit = |op: Op, operands: &[u32]| {
        module.push((operands.len() as u32 + 1) << 16 | op as u32);
        module.extend(operands);
    };
    CAPABILITIES.into_iter().for_each(|capability| emit(Op::Capability, &[capability]));
    emit(Op::MemoryModel, &[PHYSICAL_64, OPENCL]);
    emit(Op::EntryPoint, &[vec![KERNEL, function], text("add"), vec![global_id]].concat());
    emit(Op::Decorate, &[global_id, BUILT_IN, GLOBAL_INVOCATION_ID]);
    emit(Op::Decorate, &[global_id, CONSTANT]);
    let imported = text("__spirv_BuiltInGlobalInvocationId");
    emit(Op::Decorate, &[vec![global_id, LINKAGE], imported, vec![IMPORT]].concat());
    emit(Op::TypeVoid, &[void]);
    emit(Op::TypeInt, &[uint, 32, 0]);
    emit(Op::TypeInt, &[ulong, 64, 0]);
    emit(Op::TypeVector, &[ids, ulong, 3]);
    emit(Op::TypePointer, &[input, INPUT, ids]);
    emit(Op::TypePointer, &[global, CROSS_WORKGROUP, uint]);
    emit(Op::TypeFunction, &[signature, void, global, uint]);
    emit(Op::Constant, &[uint, three, 3]);
    emit(Op::Variable, &[input, global_id, INPUT]);
    emit(Op::Function, &[void, function, 0, signature]);
    emit(Op::FunctionParameter, &[global, data]);
    emit(Op::FunctionParameter, &[uint, value]);
    emit(Op::Label, &[entry]);
    emit(Op::Load, &[ids, all_ids, global_id]);
    emit(Op::CompositeExtract, &[ulong, at, all_ids, 0]);
    emit(Op::InBoundsPtrAccessChain, &[global, place, data, at]);
    emit(Op::Load, &[uint, old, place]);
    emit(Op::IMul, &[uint, product, old, three]);
    emit(Op::IAdd, &[uint, sum, product, value]);
    emit(Op::Store, &[place, sum]);
    emit(Op::Return, &[]);
    emit(Op::FunctionEnd, &[]);
    module
}
