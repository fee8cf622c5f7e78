//! Commands that move data.

use super::command::Command;
use super::counted;
use super::images::fill_colour;
use crate::program::grammar::Keyword;

use crate::program::code::{Expr, Intrinsic, Step, named};
use crate::program::compiler::first_run::Unchecked;
use crate::program::compiler::names::{Class, Region, RegionOptions, Rows};

use crate::model::Call;
use crate::program::compiler::words::Words;
use crate::program::compiler::{Compiler, Note, Phase};
use crate::program::lint::facts::Fact;
use crate::program::problem::{Result, refuse};

/// Reads a command on one region.
pub fn on_region(c: &mut Compiler, words: &mut Words) -> Result<(Command, Region)> {
    let options = RegionOptions::read(words)?;
    let command = Command::read(c, words)?;
    let name = c.named(words.name("a memory object")?)?;
    Ok((command, Region::new(c, &name, &options)?))
}

pub fn write(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let (mut command, region) = on_region(c, words)?;
    command.transfers(c, &region, true)?;
    let data = c.fresh(region.most_bytes());
    c.model_write(&region, &data)?;
    let calls =
        [Call::clEnqueueWriteBuffer, Call::clEnqueueWriteBufferRect, Call::clEnqueueWriteImage];
    transfer(c, command, &region, calls, data.clone(), [region.pointer(), data])
}

pub fn read(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let (mut command, region) = on_region(c, words)?;
    command.transfers(c, &region, false)?;
    let found = c.host_memory("found", region.most_bytes());
    let mut check = vec![Step::CheckEnds(found)];
    if let Some(expected) = c.snapshot(&region)? {
        let what = Expr::text(format!("the read of {}", region.name.text));
        if let Some(digest) = c.digest(&region, &what) {
            check.push(Step::Intrinsic(
                Intrinsic::Digest,
                vec![digest, Expr::get(found), region.bytes()],
                None,
            ));
        }
        check.push(Step::Intrinsic(
            Intrinsic::Compare,
            vec![Expr::get(found), expected, region.bytes(), what],
            None,
        ));
        // Or a read that brings nothing would pass wherever the memory has not changed.
        if !c.is_rewritten(&region) {
            check.push(Step::Intrinsic(
                Intrinsic::Fill,
                vec![Expr::get(found), 0.into(), region.bytes()],
                None,
            ));
        }
    }
    c.check_at_end(check);
    let calls =
        [Call::clEnqueueReadBuffer, Call::clEnqueueReadBufferRect, Call::clEnqueueReadImage];
    transfer(c, command, &region, calls, Expr::get(found), [Expr::get(found), region.pointer()])
}

fn transfer(
    c: &mut Compiler,
    command: Command,
    region: &Region,
    [plain, rectangle, image]: [Call; 3],
    host: Expr,
    [svm_to, svm_from]: [Expr; 2],
) -> Result<()> {
    if c.phase == Phase::Cycle {
        let bytes = region.most_bytes().saturating_mul(c.repetitions);
        c.part.cycle_bytes = c.part.cycle_bytes.saturating_add(bytes);
    }
    let (handle, blocks, zero) = (region.handle.clone(), command.blocks(), || Expr::Number(0));
    let (call, arguments) = match (region.memory.class, region.pitch) {
        (Class::Svm, _) => (
            region.memory.pointer_call(Call::clEnqueueSVMMemcpy),
            vec![blocks, svm_to, svm_from, region.bytes()],
        ),
        (Class::Buffer, None) => {
            (plain, vec![handle, blocks, region.offset(), region.bytes(), host])
        }
        (Class::Buffer, Some(pitch)) => {
            let start = Expr::List("size_t", vec![zero(); 3]);
            let places = [handle, blocks, region.origin(), start, region.extent()];
            (rectangle, [&places[..], &[pitch.into(), zero(), zero(), zero(), host]].concat())
        }
        (Class::Image(_), _) => {
            (image, vec![handle, blocks, region.origin(), region.extent(), zero(), zero(), host])
        }
    };
    command.enqueue(c, call, arguments)
}

pub fn fill(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let (mut command, region) = on_region(c, words)?;
    command.transfers(c, &region, true)?;
    let pattern = c.fresh(4);
    let word = Expr::Load(pattern.clone().into());
    let (pattern, word) = match region.memory.image() {
        Some(image) => fill_colour(image, word),
        None => (pattern, word),
    };
    c.model_fill(&region, word)?;
    let handle = region.handle.clone();
    let (call, arguments) = match (region.memory.class, region.pitch) {
        (Class::Svm, _) => (
            region.memory.pointer_call(Call::clEnqueueSVMMemFill),
            vec![region.pointer(), pattern, 4.into(), region.bytes()],
        ),
        (Class::Buffer, None) => (
            Call::clEnqueueFillBuffer,
            vec![handle, pattern, 4.into(), region.offset(), region.bytes()],
        ),
        (Class::Buffer, Some(_)) => {
            return refuse(c.line, "no call fills a buffer's rectangle", "leave out `pitch`");
        }
        (Class::Image(_), _) => {
            (Call::clEnqueueFillImage, vec![handle, pattern, region.origin(), region.extent()])
        }
    };
    command.enqueue(c, call, arguments)
}

pub fn copy(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let (options, place) = (RegionOptions::read(words)?, words.numbers_option(Keyword::To)?);
    let mut command = Command::read(c, words)?;
    let [from, into] = [c.named(words.name("a source")?)?, c.named(words.name("a destination")?)?];
    let [from_is_image, into_is_image] =
        [Region::whole(c, &from)?.is_image(), Region::whole(c, &into)?.is_image()];
    if options.pitch.is_some() && (from_is_image || into_is_image) {
        return refuse(c.line, "a copy to or from an image has no pitch", "leave it out");
    }
    // Where only one side is an image, the size is in its pixels, and the other side is compact.
    let compact =
        |image: &Region, at| RegionOptions { at, size: Some(vec![image.all_bytes()]), pitch: None };
    let (from, into) = if into_is_image && !from_is_image {
        let into = Region::new(c, &into, &RegionOptions { at: place, ..options.clone() })?;
        (Region::new(c, &from, &compact(&into, options.at))?, into)
    } else {
        let from = Region::new(c, &from, &options)?;
        let [width, rows] = from.size.clone();
        let size = match from.pitch {
            Some(_) => vec![width.map(|bytes| bytes / from.unit()), rows],
            None => vec![width],
        };
        let same_shape =
            RegionOptions { at: place.clone(), size: Some(size), pitch: options.pitch };
        let options =
            if from_is_image == into_is_image { same_shape } else { compact(&from, place) };
        let into = Region::new(c, &into, &options)?;
        (from, into)
    };
    command.transfers(c, &from, false)?;
    command.transfers(c, &into, true)?;
    check_alike(c, &from, &into)?;
    check_apart(c, &from, &into)?;

    let shape = if into_is_image { &into } else { &from };
    let rows_of = |region: &Region, model: Rows| {
        if region.pitch.is_some() { model } else { shape.compact(model.start) }
    };
    if let (Some(source), Some(target)) = (c.observe(&from), c.patch(&into)) {
        c.copy_rows(shape, &rows_of(&into, target), &rows_of(&from, source))?;
    }
    let handles = vec![from.handle.clone(), into.handle.clone()];
    let (call, rest) = match (from.memory.class, into.memory.class, options.pitch) {
        (Class::Svm, Class::Svm, _) if from.memory.is_unified == into.memory.is_unified => {
            let arguments =
                vec![named!(types::CL_FALSE), into.pointer(), from.pointer(), from.bytes()];
            return command.enqueue(
                c,
                from.memory.pointer_call(Call::clEnqueueSVMMemcpy),
                arguments,
            );
        }
        (Class::Svm, ..) | (_, Class::Svm, _) => {
            return refuse(
                c.line,
                "no call copies between `svm` or `usm` and other memory",
                "make both of one kind",
            );
        }
        (Class::Buffer, Class::Buffer, None) => {
            (Call::clEnqueueCopyBuffer, vec![from.offset(), into.offset(), from.bytes()])
        }
        (Class::Buffer, Class::Buffer, Some(pitch)) => (
            Call::clEnqueueCopyBufferRect,
            vec![
                from.origin(),
                into.origin(),
                from.extent(),
                pitch.into(),
                0.into(),
                pitch.into(),
                0.into(),
            ],
        ),
        (Class::Buffer, ..) => {
            (Call::clEnqueueCopyBufferToImage, vec![from.offset(), into.origin(), into.extent()])
        }
        (_, Class::Buffer, _) => {
            (Call::clEnqueueCopyImageToBuffer, vec![from.origin(), from.extent(), into.offset()])
        }
        _ => (Call::clEnqueueCopyImage, vec![from.origin(), into.origin(), from.extent()]),
    };
    command.enqueue(c, call, [handles, rest].concat())
}

fn check_alike(c: &Compiler, from: &Region, into: &Region) -> Result<()> {
    match from.memory.image().zip(into.memory.image()) {
        Some((first, second)) if first.format != second.format => {
            refuse(c.line, "no call copies between images of two formats", "give both the same")
        }
        Some((first, second)) if first.layout != second.layout && from.size[1].most() > 1 => {
            refuse(c.line, "these images count their rows in different ways", "copy one row")
        }
        _ => Ok(()),
    }
}

fn check_apart(c: &Compiler, from: &Region, into: &Region) -> Result<()> {
    let ([from_first, from_end], [into_first, into_end]) = (from.span(), into.span());
    let spans_apart =
        from_end.most() <= into_first.least() || into_end.most() <= from_first.least();
    let views_apart = !from.memory.access(false).overlaps(&into.memory.access(true));
    if views_apart || from.name.object == into.name.object && spans_apart {
        return Ok(());
    }
    refuse(
        c.line,
        "the copy's source and destination overlap",
        "copy between two objects, or between rows that lie apart",
    )
}

pub fn migrate(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let (to_host, discards) = (words.flag(Keyword::ToHost), words.flag(Keyword::Discard));
    let mut command = Command::read(c, words)?;
    let name = c.named(words.name("a memory object")?)?;
    let region = Region::whole(c, &name)?;
    if region.memory.is_unified {
        return refuse(c.line, "`usm` memory stays on its device", "use `svm`");
    }
    command.accesses(c, &name, true)?;
    if discards {
        if region.memory.root != name.object {
            return refuse(
                c.line,
                "nothing says what this leaves of a sub-buffer's parent",
                "leave out `discard`",
            );
        }
        c.note(Note::Unchecked(Unchecked::Discard));
        c.model_fill(&region, 0.into())?;
    }
    let flags = Expr::flags([
        to_host.then(|| named!(memory::CL_MIGRATE_MEM_OBJECT_HOST)),
        discards.then(|| named!(memory::CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED)),
    ]);
    if region.memory.class == Class::Svm {
        let pointers = Expr::List("const void *", vec![region.handle]);
        return command.enqueue(
            c,
            Call::clEnqueueSVMMigrateMem,
            vec![1.into(), pointers, Expr::null(), flags],
        );
    }
    let [count, objects] = counted("cl_mem", vec![region.handle]);
    command.enqueue(c, Call::clEnqueueMigrateMemObjects, vec![count, objects, flags])
}

/// Frees SVM by a command, which may follow those that still use it.
pub fn free(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let mut command = Command::read(c, words)?;
    let name = c.named(words.name("shared virtual memory")?)?;
    let Region { memory, handle, .. } = Region::whole(c, &name)?;
    if memory.class != Class::Svm || memory.is_unified || name.count.is_some() {
        return refuse(c.line, "only a single `svm` can be freed by a command", "`release` it");
    }
    command.accesses(c, &name, true)?;
    c.end(&name, "free")?;
    // No object is released, so a user event may be unset.
    c.fact(Fact::Released { name: name.line, is_event: true });
    let arguments = vec![1.into(), Expr::List("void *", vec![handle]), Expr::null(), Expr::null()];
    command.enqueue(c, Call::clEnqueueSVMFree, arguments)
}
