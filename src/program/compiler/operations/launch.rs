//! Launches of kernels: their ranges, and what they do to the model.

use super::arguments::{self, kernel_of};
use super::command::Command;
use super::counted;
use super::programs::on_error;
use crate::model::Call;
use crate::program::code::{Expr, Intrinsic, Operator, Place, Step, VariableId};
use crate::program::compiler::calls::pointer_size;
use crate::program::compiler::first_run::Unchecked;
use crate::program::compiler::names::{Arguments, Class, Region};
use crate::program::compiler::values::Values;
use crate::program::compiler::words::Words;
use crate::program::compiler::{Compiler, Note};
use crate::program::grammar::Keyword;
use crate::program::kernels::{BuiltIn, NATIVE_WORDS, TILES, TRANSPOSED_WORDS};
use crate::program::problem::{Result, Rule, refuse};

/// Each has a number for each dimension.
struct Range {
    items: Vec<Values>,
    group: Option<Vec<Values>>,
    offset: Option<Vec<Values>>,
    /// For a built-in kernel whose group may shrink: their number, and the variable with their size.
    shrunk: Option<(Expr, VariableId)>,
}

impl Range {
    fn items(&self, c: &mut Compiler) -> Vec<Expr> {
        match &self.shrunk {
            Some((groups, size)) => vec![Expr::get(*size).with(Operator::Times, groups.clone())],
            None => self.items.iter().map(|items| c.value(items)).collect(),
        }
    }

    fn group(&self, c: &mut Compiler) -> Option<Vec<Expr>> {
        match &self.shrunk {
            Some((_, size)) => Some(vec![Expr::get(*size)]),
            None => Some(self.group.as_ref()?.iter().map(|size| c.value(size)).collect()),
        }
    }

    /// The kernel's limit can be below the device's, and is known only once it is built.
    fn shrink_to(&mut self, c: &mut Compiler, limit: VariableId, groups: &Values) {
        let Some([wanted]) = self.group.as_deref() else { return };
        let (size, wanted) = (c.scratch("group", "size_t"), c.value(wanted));
        c.set(size, wanted);
        let is_less = Expr::get(limit).with(Operator::Below, Expr::get(size));
        c.step(Step::If(is_less, vec![Step::Set(size.into(), Expr::get(limit))]));
        self.shrunk = Some((c.value(groups), size));
    }
}

/// Skips the trial if the kernel's work-groups cannot have that many items.
fn require_group(c: &mut Compiler, limit: VariableId, items: u64) {
    let skip = Step::Skip(format!("the kernel cannot have work-groups of {items} here"));
    c.step(Step::If(Expr::get(limit).with(Operator::Below, items.min(1 << 31)), vec![skip]));
}

/// The options of a launch, as they are written.
struct RangeOptions {
    items: Option<Vec<Values>>,
    groups: Option<Vec<Values>>,
    group: Option<Vec<Values>>,
    offset: Option<Vec<Values>>,
}

impl RangeOptions {
    /// `words` is how many a built-in kernel has to work on.
    fn resolve(self, c: &mut Compiler, words: Option<u64>) -> Result<Range> {
        let Self { items, groups, mut group, offset } = self;
        let items = match (items, groups, &mut group, words) {
            (Some(items), None, ..) => items,
            (None, Some(groups), Some(group), _) if groups.len() == group.len() => {
                if words.is_some() {
                    group[0] = group[0].map(|size| size.min(c.setting.widest_group));
                }
                groups
                    .iter()
                    .zip(&*group)
                    .map(|(groups, size)| groups.zip(size, u64::saturating_mul))
                    .collect()
            }
            (None, None, _, Some(words)) => {
                let first = offset.as_ref().map_or(0.into(), |offset| offset[0].clone());
                vec![first.map(|first| words.saturating_sub(first))]
            }
            _ => {
                return refuse(
                    c.line,
                    "the size of the launch is unclear",
                    "give `items N`, or `groups N group N`",
                );
            }
        };
        let (dimensions, most) = (items.len(), if words.is_some() { 1 } else { 3 });
        if dimensions > most
            || group.iter().chain(&offset).any(|numbers| numbers.len() != dimensions)
        {
            let way_out = "give each option as many numbers: 1 for a built-in kernel, else up to 3";
            return refuse(c.line, "the launch's dimensions do not agree", way_out);
        }
        let is_fit = |values: &Values| values.all(|value| (1..1 << 31).contains(&value));
        if !items.iter().chain(group.iter().flatten()).all(is_fit)
            || offset.iter().flatten().any(|first| first.most() >= 1 << 31)
        {
            return refuse(
                c.line,
                "the launch is empty, or too large",
                "use sizes from 1 to 2GiB-1",
            );
        }
        for (dimension, size) in group.iter().flatten().enumerate() {
            if !items[dimension].zip(size, |items, size| items % size).all(|rest| rest == 0) {
                return refuse(
                    c.line,
                    "the work-groups do not divide the items",
                    "use `groups N group N`",
                );
            }
            c.code.needs.work_group[dimension] =
                c.code.needs.work_group[dimension].max(size.most());
        }
        if offset.is_some() {
            c.code.needs.opencl = c.code.needs.opencl.max((1, 1));
        }
        Ok(Range { items, group, offset, shrunk: None })
    }
}

pub fn launch(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let [items, groups, group, offset] =
        [Keyword::Items, Keyword::Groups, Keyword::Group, Keyword::At]
            .map(|option| words.numbers_option(option));
    let options = RangeOptions { items: items?, groups: groups?, group: group?, offset: offset? };
    let mut command = Command::read(c, words)?;
    let (name, kernel) = kernel_of(c, words)?;
    c.same_context(&command.queue, &name)?;
    let arguments = match &kernel.kept {
        Some(kept) if words.peek().is_none() => {
            kept.objects().for_each(|object| c.uses(object));
            kept.clone()
        }
        _ => arguments::read(c, words, &name, &kernel)?,
    };
    let range = match kernel.built_in {
        Some(built_in) => {
            follow(c, &mut command, built_in, &arguments, options, kernel.group_limit)?
        }
        None => {
            give_up_model(c, &mut command, &arguments)?;
            options.resolve(c, None)?
        }
    };
    if let Some(group) = &range.group {
        c.note(Note::Grouped(kernel.original));
        if let (Some(limit), None) = (kernel.group_limit, &range.shrunk) {
            require_group(c, limit, group.iter().map(Values::most).fold(1, u64::saturating_mul));
        }
    }
    if kernel.kept.is_none() {
        arguments::set(c, &name, &kernel, &arguments)?;
    }
    let refusal = format!(
        "the kernel `{}` has an argument {} that the launch leaves out, or needs another \
         work-group size",
        kernel.function,
        arguments.all.len() + 1
    );
    command.on_error = on_error(c, kernel.built_in, refusal);
    let offset = range.offset.as_ref().map(|all| all.iter().map(|first| c.value(first)).collect());
    let sizes = [offset, Some(range.items(c)), range.group(c)]
        .map(|numbers| numbers.map_or(Expr::null(), |numbers| Expr::List("size_t", numbers)));
    let start = [Expr::get(name.variable), (range.items.len() as u64).into()];
    command.enqueue(c, Call::clEnqueueNDRangeKernel, [&start[..], &sizes].concat())
}

/// The model cannot follow a kernel file, so what that may write becomes undefined.
fn give_up_model(c: &mut Compiler, command: &mut Command, arguments: &Arguments) -> Result<()> {
    c.note(Note::UserKernelLaunch);
    for region in arguments.regions() {
        if region.memory.class == Class::Svm {
            c.note(Note::Unchecked(Unchecked::Svm));
        }
        let writes = region.memory.limit != Some(Keyword::ReadOnly);
        command.accesses(c, &region.name, writes)?;
        if writes {
            c.note(Note::UserKernelOutput(region.memory.root));
            c.model_fill(region, 0.into())?;
        }
    }
    Ok(())
}

/// Checks the launch of a built-in kernel, and does it to the model.
fn follow(
    c: &mut Compiler,
    command: &mut Command,
    built_in: BuiltIn,
    arguments: &Arguments,
    mut options: RangeOptions,
    group_limit: Option<VariableId>,
) -> Result<Range> {
    if built_in == BuiltIn::Print && c.recording.is_some() {
        return refuse(c.line, "a device may refuse to record a kernel that prints", "use `add`");
    }
    let regions: Vec<_> = arguments.regions().cloned().collect();
    for (region, &writes) in regions.iter().zip(built_in.writes()) {
        command.accesses(c, &region.name, writes)?;
        let allowed = if !writes {
            Some(Keyword::ReadOnly)
        } else {
            (built_in == BuiltIn::Transpose).then_some(Keyword::WriteOnly)
        };
        if let Some(limit) = region.memory.limit.filter(|&limit| Some(limit) != allowed) {
            return refuse(
                c.line,
                format!("`{built_in}` cannot work on `{}`, which is {limit}", region.name.text),
                "leave that flag out",
            );
        }
    }
    if let [first, second] = &regions[..]
        && first.memory.access(true).overlaps(&second.memory.access(true))
    {
        return Rule::OrderedAccess.refuse(
            c.line,
            "the kernel's two buffers overlap",
            "give it two that lie apart",
        );
    }
    let words = regions.iter().map(|region| region.memory.bytes / 4).fold(u64::MAX, u64::min);
    if built_in == BuiltIn::Transpose {
        if words < TRANSPOSED_WORDS as u64
            || options.items.is_some()
            || options.groups.is_some()
            || options.offset.is_some()
        {
            return refuse(
                c.line,
                "`transpose` works on exactly 8KiB",
                "give it buffers that large, and no size but `group`",
            );
        }
        options.groups = Some(vec![TILES.into()]);
        options.group.get_or_insert(vec![64.into()]);
    }
    let groups = options.groups.clone();
    let mut range = options.resolve(c, Some(words))?;
    if let (Some(groups), Some(limit)) = (groups, group_limit) {
        require_group(c, limit, 1);
        range.shrink_to(c, limit, &groups[0]);
    }
    let first = range.offset.as_ref().map_or(0.into(), |offset| offset[0].clone());
    if built_in != BuiltIn::Transpose
        && first.zip(&range.items[0], |first, items| first + items).most() > words
    {
        return refuse(
            c.line,
            "the launch reaches beyond its buffer",
            format!("keep to its {words} words"),
        );
    }
    let mut values = Vec::from_iter(arguments.added.clone());
    if built_in == BuiltIn::Shape {
        let Some(group) = range.group(c) else {
            return refuse(c.line, "`shape` needs a work-group size", "add `group N`");
        };
        values.extend(group);
    }
    let mut model = |(region, &writes)| if writes { c.patch(region) } else { c.observe(region) };
    let models: Vec<_> = regions.iter().zip(built_in.writes()).map(&mut model).collect();
    if let Some(models) = models.into_iter().collect::<Option<Vec<_>>>() {
        if built_in != BuiltIn::Transpose {
            values.push(c.value(&first));
            values.extend(range.items(c));
        }
        c.untimed();
        c.intrinsic(
            Intrinsic::Follow(built_in.model(regions.len())),
            models.into_iter().map(|model| model.start).chain(values).collect(),
        );
    }
    Ok(range)
}

/// A function of the host's that does what `add` does to a buffer's first words.
pub fn native(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let mut command = Command::read(c, words)?;
    let name = c.named(words.name("a buffer")?)?;
    let region = Region::whole(c, &name)?;
    let (memory, bytes) = (&region.memory, 4 * NATIVE_WORDS);
    if memory.class != Class::Buffer || memory.limit.is_some() || memory.bytes < bytes {
        let way_out =
            format!("give it a buffer of {bytes} bytes or more that kernels read and write");
        return refuse(c.line, format!("`native` cannot work on `{}`", name.text), way_out);
    }
    command.accesses(c, &name, true)?;
    c.code.needs.native_kernels = true;
    let value = c.fresh(4);
    if let Some(model) = c.patch(&region) {
        let added = Expr::Load(value.clone().into());
        c.untimed();
        let arguments = vec![model.start, added, 0.into(), NATIVE_WORDS.into()];
        c.intrinsic(Intrinsic::Follow(BuiltIn::Add), arguments);
    }
    // The driver copies both, and puts the buffer's address in the place of its handle.
    let block = c.variable("arguments", "void *");
    c.code.variables[block].length = Some(2);
    let field = |index: u64| Place { variable: block, index: Some(Expr::from(index).into()) };
    c.step(Step::Set(field(0), region.handle.clone()));
    c.step(Step::Set(field(1), value));
    let (first, size) = (Expr::Address(field(0)), pointer_size("void *").with(Operator::Times, 2));
    let [count, buffers] = counted("cl_mem", vec![region.handle]);
    let places = Expr::List("const void *", vec![first.clone()]);
    let arguments = vec![Expr::NativeAdd, first, size, count, buffers, places];
    command.enqueue(c, Call::clEnqueueNativeKernel, arguments)
}
