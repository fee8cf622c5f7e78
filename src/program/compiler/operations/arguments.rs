//! The arguments of kernels, and the clones that keep them.

use super::programs::on_error;
use super::{counted, given_name};
use crate::model::Call;
use crate::program::code::{Expr, Operator, Step};
use crate::program::compiler::Compiler;
use crate::program::compiler::calls::pointer_size;
use crate::program::compiler::names::{
    Argument, Arguments, Class, Kernel, Kind, Layout, Name, Region,
};
use crate::program::compiler::words::Words;
use crate::program::grammar::{Keyword, Verb};
use crate::program::kernels::BuiltIn;
use crate::program::lint::facts::Fact;
use crate::program::problem::{Result, Rule, refuse};
use crate::program::syntax::Word;

/// OpenCL C's scalar types, with their bytes.
const SCALARS: [(&str, usize); 10] = [
    ("char", 1),
    ("uchar", 1),
    ("short", 2),
    ("ushort", 2),
    ("int", 4),
    ("uint", 4),
    ("long", 8),
    ("ulong", 8),
    ("float", 4),
    ("double", 8),
];
/// For each argument after a kernel's `uint` and any smaller ones: its words, and the one that is added.
const TYPED_WORDS: &[(u64, u64)] = &[(1, 0), (2, 1), (4, 2), (8, 7)];
const COMPOUND_WORDS: &[(u64, u64)] = &[(3, 2)];

fn null_buffer() -> Argument {
    Argument::Value(pointer_size("cl_mem"), Expr::null())
}

/// The values after a type such as `uchar` or `float4`. `None` if `text` is no type.
fn typed_value(words: &mut Words, text: &str) -> Result<Option<Argument>> {
    let scalar = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let count = match &text[scalar.len()..] {
        "" => Some(1),
        digits => digits.parse().ok().filter(|count| [2, 3, 4, 8, 16].contains(count)),
    };
    let size = SCALARS.iter().find(|(name, _)| *name == scalar).map(|&(_, size)| size);
    let Some((count, size)) = count.zip(size) else { return Ok(None) };
    let mut bytes = Vec::new();
    for _ in 0..count {
        let word = words.next(&format!("a value of its `{text}`"))?;
        match (scalar, word) {
            ("float", Word::Float(bits)) => bytes.extend(bits.to_ne_bytes()),
            // Its digits, so that 0.1 is the nearest double and not the nearest float.
            ("double", Word::Float(_)) => {
                let value: f64 = word.to_string().parse().expect("a float is printed as digits");
                bytes.extend(value.to_ne_bytes());
            }
            ("float" | "double", _) => {
                return words.usage_error(format!("`{word}` lacks the point of a `{scalar}`"));
            }
            _ => {
                let value = words.constant_of(word, false)?;
                if size < 8 && value >> (8 * size) != 0 {
                    return words.usage_error(format!("`{word}` is too large for a `{scalar}`"));
                }
                let first = if cfg!(target_endian = "little") { 0 } else { 8 - size };
                bytes.extend(&value.to_ne_bytes()[first..first + size]);
            }
        }
    }
    // A vector of three is as large as one of four.
    bytes.resize(size * usize::next_power_of_two(count), 0);
    Ok(Some(Argument::Value((bytes.len() as u64).into(), Expr::Bytes(bytes.into()))))
}

fn argument(c: &mut Compiler, words: &mut Words) -> Result<Argument> {
    Ok(match words.next("an argument")? {
        Word::Keyword(Keyword::Local) => {
            let bytes = words.constant("the size of local memory")?;
            c.code.needs.local_bytes = c.code.needs.local_bytes.max(bytes);
            Argument::Value(bytes.into(), Expr::null())
        }
        word if let Some(text) = word.name() => {
            // An object may have `null` or a type as its name.
            if c.find(text).is_none() {
                let value =
                    if text == "null" { Some(null_buffer()) } else { typed_value(words, text)? };
                if let Some(value) = value {
                    return Ok(value);
                }
            }
            match c.named(text)? {
                name @ Name { kind: Kind::Sampler, .. } => Argument::Sampler(name.into()),
                name => Argument::Memory(Region::whole(c, &name)?.into()),
            }
        }
        Word::Float(bits) => Argument::Value(4.into(), Expr::Float(*bits)),
        number => match &words.numbers_of(number, false)?[..] {
            [value] if value.most() <= u32::MAX.into() => {
                Argument::Value(4.into(), Expr::Uints("cl_uint", vec![c.value(value)]))
            }
            _ => return words.usage_error(format!("`{number}` does not fit in 32 bits")),
        },
    })
}

pub fn kernel_of(c: &mut Compiler, words: &mut Words) -> Result<(Name, Kernel)> {
    let name = c.named(words.name("a kernel")?)?;
    match name.kind.clone() {
        Kind::Kernel(kernel) => Ok((name, *kernel)),
        _ => c.wrong_kind(&name, "a kernel"),
    }
}

/// The rest of the line, and for a built-in kernel the arguments that no line gives.
pub fn read(
    c: &mut Compiler,
    words: &mut Words,
    name: &Name,
    kernel: &Kernel,
) -> Result<Arguments> {
    if kernel.kept.is_some() {
        let message = format!("`{}` keeps the arguments that it was cloned with", name.text);
        return refuse(c.line, message, "launch it without any");
    }
    if name.is_common && !c.part.shared {
        let message = format!("every thread would set the arguments of `{}`", name.text);
        let way_out = "make the kernel under `each thread:`";
        return Rule::OneThreadPerKernel.refuse(c.line, message, way_out);
    }
    let mut arguments = Arguments::default();
    while let Some(word) = words.peek() {
        arguments.spellings.push(word.to_string());
        arguments.all.push(argument(c, words)?);
    }
    arguments.objects().try_for_each(|object| c.same_context(name, object))?;
    c.fact(Fact::Launched { kernel: name.object, arguments: arguments.all.len() });
    if let Some(built_in) = kernel.built_in {
        check_operands(c, built_in, &arguments.all)?;
        complete(c, built_in, &mut arguments, words.statement.verb == Verb::Clone);
    }
    Ok(arguments)
}

fn check_operands(c: &Compiler, built_in: BuiltIn, given: &[Argument]) -> Result<()> {
    let is_buffer = |it: &Argument| matches!(it, Argument::Memory(region) if !region.is_image());
    let fits = match (built_in, given) {
        (BuiltIn::Add | BuiltIn::Shape | BuiltIn::Print, [_])
        | (BuiltIn::Mix | BuiltIn::Transpose, [_, _])
        | (BuiltIn::Typed | BuiltIn::Compound, [_] | [_, _]) => given.iter().all(is_buffer),
        (BuiltIn::Sample, [data, Argument::Memory(from), Argument::Sampler(_)]) => {
            let kind = from.memory.image().map(|image| (image.layout, image.format));
            is_buffer(data) && kind == Some((Layout::TwoDimensions, None))
        }
        _ => false,
    };
    if fits {
        return Ok(());
    }
    let message = format!("`{built_in}` takes {}", built_in.operands());
    refuse(c.line, message, "give just those, then the options")
}

/// Adds the fresh values that a built-in kernel takes. A clone's must outlast the line.
fn complete(c: &mut Compiler, built_in: BuiltIn, arguments: &mut Arguments, must_last: bool) {
    let (mut first, wide_arguments) = match built_in {
        BuiltIn::Shape | BuiltIn::Transpose => return,
        BuiltIn::Typed => (3, TYPED_WORDS),
        BuiltIn::Compound => (1, COMPOUND_WORDS),
        _ => (1, &[][..]),
    };
    let mut data =
        c.fresh(4 * (first + wide_arguments.iter().map(|(words, _)| words).sum::<u64>()));
    if must_last {
        let kept = c.variable("values", "cl_uint *");
        c.set(kept, std::mem::replace(&mut data, Expr::get(kept)));
    }
    let word = |at: u64| Expr::Load(data.clone().offset(at).into());
    let mut added = word(0);
    if built_in.has_typed_arguments() && arguments.all.len() == 1 {
        arguments.all.push(null_buffer());
    }
    arguments.all.push(Argument::Value(4.into(), data.clone()));
    if built_in == BuiltIn::Typed {
        // Repeated throughout a word, a `uchar` or a `ushort` is at its start in either byte order.
        for (bytes, copies) in [(1, 0x0101_0101), (2, 0x0001_0001)] {
            let value = word(bytes).with(Operator::Modulo, 1 << (8 * bytes));
            let repeated =
                Expr::Uints("cl_uint", vec![value.clone().with(Operator::Times, copies)]);
            arguments.all.push(Argument::Value(bytes.into(), repeated));
            added = added.with(Operator::Plus, value);
        }
    }
    for &(words, added_word) in wide_arguments {
        arguments.all.push(Argument::Value((4 * words).into(), data.clone().offset(first)));
        added = added.with(Operator::Plus, word(first + added_word));
        first += words;
    }
    if built_in == BuiltIn::Compound {
        arguments.all.push(Argument::Value(4.into(), Expr::null()));
    }
    arguments.added = Some(added);
}

pub fn set(c: &mut Compiler, name: &Name, kernel: &Kernel, arguments: &Arguments) -> Result<()> {
    if kernel.built_in.is_none() {
        c.step(Step::UsersKernel);
    }
    let handle = |c_type, handle| {
        let [_, address] = counted(c_type, vec![handle]);
        (Call::clSetKernelArg, vec![pointer_size(c_type), address])
    };
    for (index, argument) in arguments.all.iter().cloned().enumerate() {
        let (call, value) = match argument {
            Argument::Memory(region) if region.memory.class == Class::Svm => {
                (region.memory.pointer_call(Call::clSetKernelArgSVMPointer), vec![region.handle])
            }
            Argument::Memory(region) => handle("cl_mem", region.handle),
            Argument::Sampler(sampler) => handle("cl_sampler", Expr::get(sampler.variable)),
            Argument::Value(size, address) => (Call::clSetKernelArg, vec![size, address]),
        };
        let spelling = arguments.spellings.get(index).map_or("", String::as_str);
        let function = &kernel.function;
        let refusal =
            format!("the kernel `{function}` refuses argument {}, `{spelling}`", index + 1);
        let on_error = on_error(c, kernel.built_in, refusal);
        let start = vec![Expr::get(name.variable), (index as u64).into()];
        c.call_for(None, on_error, call, [start, value].concat())?;
    }
    Ok(())
}

/// Sets a kernel's arguments and clones it, so that each launch of the clone shows what was copied.
pub fn clone(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let (source, kernel) = kernel_of(c, words)?;
    let arguments = read(c, words, &source, &kernel)?;
    if let Some(several) = arguments.objects().find(|name| name.count.is_some()) {
        let message =
            format!("`{}` stands for several objects, and a clone keeps one", several.text);
        return refuse(c.line, message, "leave out its `count`");
    }
    set(c, &source, &kernel, &arguments)?;
    let kind = Kind::Kernel(Kernel { kept: Some(arguments), ..kernel }.into());
    let name = c.new_name(given_name(words)?, kind, source.context, None)?;
    c.create(name.variable, Call::clCloneKernel, vec![Expr::get(source.variable)])?;
    c.declare(name);
    Ok(())
}
