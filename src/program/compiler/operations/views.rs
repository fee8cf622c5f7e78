//! Memory objects that lie in a buffer.

use super::given_name;
use super::memory::{LIMITS, access_flag, check_size};
use crate::model::Call;
use crate::program::code::{Expr, Operator, named};
use crate::program::compiler::Compiler;
use crate::program::compiler::names::{Class, Kind, Memory, Name};
use crate::program::compiler::values::Values;
use crate::program::compiler::words::Words;
use crate::program::grammar::Keyword;
use crate::program::problem::{Result, refuse};

pub fn sub(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let (limit, at, bytes) = (
        words.choice(LIMITS)?,
        words.numbers_option(Keyword::At)?,
        words.constant_option(Keyword::Size)?,
    );
    let parent = c.named(words.name("a buffer")?)?;
    let (Some([origins]), Some(bytes)) = (at.as_deref(), bytes) else {
        return words.usage_error("`sub` needs one number for `at` and one for `size`");
    };
    let part = part_of(c, &parent, origins.clone(), bytes, limit)?;
    let origin = c.value(&origins.map(|origin| origin / 4));
    create_sub_buffer(c, given_name(words)?, &parent, Memory { origin, ..part }, limit)
}

/// Thread T's sub-buffer is number T among equal ones.
pub fn slice(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let limit = words.choice(LIMITS)?;
    let parent = c.named(words.name("a buffer")?)?;
    let (bytes, threads) = (words.constant("a size")?, u64::from(c.setting.threads.max(1)));
    if c.part.shared {
        return refuse(c.line, "a slice belongs to one thread", "make it under `each thread:`");
    }
    check_size(c, bytes)?;
    if !bytes.is_multiple_of(c.setting.align_bytes) {
        return refuse(c.line, "a device may refuse these slices", "give a multiple of $align");
    }
    let part = part_of(c, &parent, Values::either(0, (threads - 1) * bytes), bytes, limit)?;
    // A thread in a process of its own keeps its number, and is the only one there.
    let origin = c.thread_number().with(Operator::Modulo, threads).with(Operator::Times, bytes / 4);
    let part = Memory { origin, is_slice: true, ..part };
    create_sub_buffer(c, given_name(words)?, &parent, part, limit)
}

/// All but its origin.
fn part_of(
    c: &Compiler,
    parent: &Name,
    origins: Values,
    bytes: u64,
    limit: Option<Keyword>,
) -> Result<Memory> {
    let whole = match &parent.kind {
        Kind::Memory(whole)
            if whole.class == Class::Buffer
                && whole.root == parent.object
                && parent.count.is_none() =>
        {
            whole
        }
        _ => {
            return refuse(
                c.line,
                format!("`{}` cannot have sub-buffers", parent.text),
                "use a single `buffer`",
            );
        }
    };
    check_size(c, bytes)?;
    if origins.most() + bytes > whole.bytes {
        return refuse(
            c.line,
            format!("this is not inside `{}`", parent.text),
            format!("keep to its {} bytes", whole.bytes),
        );
    }
    if !origins.all(|origin| origin.is_multiple_of(c.setting.align_bytes)) {
        return refuse(
            c.line,
            "a device may refuse a sub-buffer that begins here",
            "begin at a multiple of $align",
        );
    }
    if limit.zip(whole.limit).is_some_and(|(own, parents)| own != parents) {
        return refuse(
            c.line,
            "a sub-buffer cannot allow kernels more than its parent does",
            "leave the flag out",
        );
    }
    Ok(Memory { bytes, origins, limit: limit.or(whole.limit), ..whole.clone() })
}

/// `limit` is the flag that the line gives.
fn create_sub_buffer(
    c: &mut Compiler,
    text: &str,
    parent: &Name,
    mut part: Memory,
    limit: Option<Keyword>,
) -> Result<()> {
    if !matches!(part.origin, Expr::Number(_)) {
        let kept = c.variable(&format!("{text}_origin"), "long");
        c.set(kept, std::mem::replace(&mut part.origin, Expr::get(kept)));
    }
    let span = vec![part.origin.clone().with(Operator::Times, 4), part.bytes.into()];
    let name = c.new_name(text, Kind::Memory(part), parent.context, None)?;
    let arguments = vec![
        Expr::get(parent.variable),
        limit.map_or(0.into(), |_| access_flag(limit)),
        named!(memory::CL_BUFFER_CREATE_TYPE_REGION),
        Expr::List("cl_buffer_region", span),
    ];
    c.create(name.variable, Call::clCreateSubBuffer, arguments)?;
    c.declare(name);
    Ok(())
}
