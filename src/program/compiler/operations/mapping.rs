//! Mappings. The host checks and fills one just before it is unmapped.

use super::command::Command;
use super::given_name;
use super::transfers::on_region;
use crate::program::code::{Expr, Intrinsic, Operator, Step, named};
use crate::program::compiler::names::{Class, Kind, Layout, Mapping, Rows};
use crate::program::grammar::Mode;

use crate::model::Call;
use crate::program::compiler::words::Words;
use crate::program::compiler::{Compiler, Note};
use crate::program::lint::facts::{self, Event, Fact};
use crate::program::problem::{Result, refuse};

pub fn map(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let (mut command, region) = on_region(c, words)?;
    let (reads, writes, flags) = match words.mode("way to map")? {
        Mode::Write => (true, true, named!(memory::CL_MAP_WRITE)),
        Mode::Overwrite => {
            c.code.needs.opencl = c.code.needs.opencl.max((1, 2));
            (false, true, named!(memory::CL_MAP_WRITE_INVALIDATE_REGION))
        }
        _ => (true, false, named!(memory::CL_MAP_READ)),
    };
    if c.has_failed_event {
        return refuse(c.line, "nothing can be mapped once an event has failed", "map it earlier");
    }
    if region.memory.is_unified {
        return refuse(c.line, "`usm` memory cannot be mapped", "use `read` and `write`");
    }
    command.accesses(c, &region.name, writes)?;
    let text = given_name(words)?;
    let pitch = region.is_image().then(|| c.variable(&format!("{text}_pitch"), "size_t"));
    let event =
        c.noted(Note::MapEvent(c.line)).then(|| c.variable(&format!("{text}_event"), "cl_event"));
    let mapping = Mapping { region: region.clone(), reads, writes, pitch, event };
    let name = c.new_name(text, Kind::Mapping(mapping.into()), region.name.context, None)?;
    (command.event_name, command.event) = (None, event);
    let start = vec![region.handle.clone(), command.blocks(), flags.clone()];
    let (call, arguments) = match (region.memory.class, pitch) {
        (Class::Svm, _) => {
            c.set(name.variable, region.pointer());
            (Call::clEnqueueSVMMap, vec![command.blocks(), flags, region.pointer(), region.bytes()])
        }
        (_, Some(pitch)) => {
            // The images of an array lie a slice pitch apart.
            let pitches = match region.memory.image().map(|image| image.layout) {
                Some(Layout::Array) => [c.scratch("answer", "size_t"), pitch].map(Expr::address),
                _ => [Expr::address(pitch), Expr::null()],
            };
            let rest = [[region.origin(), region.extent()], pitches].concat();
            (Call::clEnqueueMapImage, [start, rest].concat())
        }
        _ if region.pitch.is_some() => {
            return refuse(c.line, "no call maps a buffer's rectangle", "leave out `pitch`");
        }
        _ => (Call::clEnqueueMapBuffer, [start, vec![region.offset(), region.bytes()]].concat()),
    };
    command.result = call.takes_status().then(|| name.variable.into());
    command.enqueue(c, call, arguments)?;
    let wrong = |message: &str| vec![Step::Wrong { call, message: message.into(), status: None }];
    if call.takes_status() {
        let is_null = Expr::get(name.variable).with(Operator::Equals, Expr::null());
        c.step(Step::If(is_null, wrong("a mapping succeeded and gave NULL")));
    }
    // An image over a buffer has one row, whose pitch the specification leaves open.
    let has_rows = region.memory.image().is_some_and(|image| image.layout != Layout::OverBuffer);
    if let Some(pitch) = pitch.filter(|_| has_rows) {
        let is_short = Expr::get(pitch).with(Operator::Below, region.row_bytes());
        c.step(Step::If(is_short, wrong("a mapping's row pitch is shorter than its rows")));
    }
    let [first, end] = region.span();
    c.fact(Fact::Mapped(facts::Mapping {
        access: region.memory.access(writes),
        object: region.name.object,
        spans: first.pairs(&end).map(|(first, end)| first..end).collect(),
        is_svm: region.memory.class == Class::Svm,
        on_all_threads: region.name.is_common && !c.part.shared && !c.program.header.one_thread,
    }));
    c.declare(name);
    Ok(())
}

pub fn unmap(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let mut command = Command::read(c, words)?;
    let name = c.named(words.name("a mapping")?)?;
    let Kind::Mapping(mapping) = &name.kind else { return c.wrong_kind(&name, "a mapping") };
    let Mapping { region, reads, writes, pitch, event } = &**mapping;
    if c.noted(Note::FailedEvents) {
        return refuse(
            c.line,
            "a failed event may leave a mapping unmade",
            "use `read` and `write`",
        );
    }
    c.end(&name, "unmap")?;
    c.uses(&region.name);
    command.accesses(c, &region.name, *writes)?;
    c.fact(Fact::Complete(Event::Command(name.line), "when its mapping is used"));
    c.fact(Fact::Unmapped(name.line));

    let pointer = Expr::get(name.variable);
    let mapped = match pitch {
        Some(pitch) => {
            Rows { start: pointer.clone(), pitch: Expr::get(*pitch).with(Operator::Over, 4) }
        }
        None => region.compact(pointer.clone()),
    };
    c.untimed();
    let steps = c.steps(|c| {
        if *reads && let Some(model) = c.observe(region) {
            let what = Expr::text(format!("the mapping of {}", region.name.text));
            if let Some(digest) = c.digest(region, &what) {
                c.each_row(region, [&mapped], |[found], bytes| {
                    (Intrinsic::Digest, vec![digest, found, bytes])
                })?;
            }
            c.each_row(region, [&mapped, &model], |[found, expected], bytes| {
                (Intrinsic::Compare, vec![found, expected, bytes, what])
            })?;
        }
        if *writes {
            let data = c.fresh(region.most_bytes());
            c.copy_rows(region, &mapped, &region.compact(data.clone()))?;
            c.model_write(region, &data)?;
        }
        Ok(())
    })?;
    c.step(Step::Mapped(pointer.clone(), steps));
    match region.memory.class {
        Class::Svm => command.enqueue(c, Call::clEnqueueSVMUnmap, vec![pointer])?,
        _ => command.enqueue(
            c,
            Call::clEnqueueUnmapMemObject,
            vec![region.handle.clone(), pointer],
        )?,
    }
    c.fact(Fact::Released { name: name.line, is_event: true });
    event.map_or(Ok(()), |event| {
        c.without_clock(|c| c.call(Call::clReleaseEvent, vec![Expr::get(event)]))
    })
}
