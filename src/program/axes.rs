//! The axes that a file follows, and its statements under `--queue` and `--context`.

use super::grammar::{Keyword, Verb};
use super::problem::{Result, hint, refuse};
use super::syntax::{Atom, Parameter, Statement, Word, body, flatten};
use super::{Program, Setting};
use crate::model::FileAxis;

/// With a space, which no name in a file has.
const THREADS_CONTEXT: &str = "own context";

impl Program {
    /// The line and the parameter of each `$NAME`.
    fn parameters(&self) -> impl Iterator<Item = (usize, Parameter)> {
        let using = flatten(&self.statements).into_iter().filter(|line| line.verb != Verb::Axis);
        using.flat_map(|statement| {
            statement.words.iter().flat_map(Word::atoms).filter_map(|atom| match atom {
                Atom::Parameter(parameter) => Some((statement.line, parameter)),
                Atom::Literal(..) => None,
            })
        })
    }

    pub fn uses(&self, wanted: Parameter) -> bool {
        self.parameters().any(|(_, parameter)| parameter == wanted)
    }

    /// Whether its text has an axis besides threads and size.
    pub fn has_axes(&self) -> bool {
        !self.header.axes.is_empty() || self.uses(Parameter::Queue) || self.uses(Parameter::Order)
    }

    pub fn values_of(&self, axis: FileAxis) -> Option<&[u64]> {
        self.header.axes.iter().find(|(own, _)| *own == axis).map(|(_, values)| &values[..])
    }

    /// Refuses a `$NAME` that nothing declares, or that stands where it means nothing.
    pub(super) fn check_parameters(&self) -> Result<()> {
        let follows_queue = self.lines_that_follow_queue().map(|it| it.line).collect::<Vec<_>>();
        for (line, parameter) in self.parameters() {
            match parameter {
                Parameter::Own(axis) if self.values_of(axis).is_none() => {
                    let declared = self.header.axes.iter().map(|(axis, _)| axis.name());
                    let known = declared.chain(["threads", "mem", "align"]);
                    let otherwise =
                        format!("use $threads, $mem or $align, or add `axis {axis} = LIST`");
                    let way_out = hint(axis.name(), known, &otherwise);
                    return refuse(line, format!("there is no parameter `${axis}`"), way_out);
                }
                Parameter::Queue if !follows_queue.contains(&line) => {
                    let way_out =
                        "write `NAME = queue $queue` in a thread's block, before its loop";
                    return refuse(line, "`$queue` cannot stand here", way_out);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn lines_that_follow_queue(&self) -> impl Iterator<Item = &Statement> {
        let roles = self.statements.iter().filter(|line| line.verb.is_role());
        let set_ups =
            roles.flat_map(|role| body(role).iter().take_while(|it| it.verb != Verb::Loop));
        set_ups.filter(|line| follows_queue(line))
    }

    /// Whether each thread can have a context or a process of its own, with its own copy of the
    /// shared lines: all threads do the same, in the default context, and share only what is constant.
    pub fn allows_context_each(&self) -> bool {
        let is_copied = |line: &Statement| {
            line.verb.is_header()
                || line.verb.makes_memory()
                || matches!(line.verb, Verb::Each | Verb::Program | Verb::Release)
        };
        let needs_others =
            |line: &&Statement| line.verb == Verb::Context || line.has(Keyword::Together);
        !self.header.one_thread
            && self.header.processes == 1
            && self.statements.iter().all(is_copied)
            && !flatten(&self.statements).iter().any(needs_others)
    }

    /// The statements to compile, without the header. Each keeps its line.
    pub(super) fn arranged(&self, setting: &Setting) -> Result<Vec<Statement>> {
        let mut all = self.statements.clone();
        all.retain(|line| !line.verb.is_header());
        let Some(first_role) = all.iter().position(|line| line.verb.is_role()) else {
            return Ok(all);
        };
        if setting.context_each {
            if !self.allows_context_each() {
                let message = "these threads cannot have a context each";
                return refuse(0, message, "use --context shared");
            }
            let mut role = all.remove(first_role);
            let context = Statement { line: role.line, ..Statement::new(Verb::Context) };
            all.splice(first_role..first_role, body(&role).to_vec());
            into_own_context(&mut all);
            all.insert(0, context.named(THREADS_CONTEXT));
            role.body = role.body.map(|_| all);
            return Ok(vec![role]);
        }
        if setting.shared_queue {
            let mut shared: Vec<Statement> = Vec::new();
            for role in all.iter_mut().filter(|line| line.verb.is_role()) {
                for queue in
                    role.body.iter_mut().flat_map(|it| it.extract_if(.., |it| follows_queue(it)))
                {
                    // Roles that make the same queue share one.
                    if !shared.contains(&queue) {
                        shared.push(queue);
                    }
                }
            }
            all.splice(first_role..first_role, shared);
        }
        Ok(all)
    }

    /// The statements, with only the setting's value on each `axis` line.
    pub(super) fn narrowed(&self, statements: &[Statement], setting: &Setting) -> Vec<Statement> {
        let mut narrowed = statements.to_vec();
        let lines = narrowed.iter_mut().filter(|line| line.verb == Verb::Axis);
        for (line, &(axis, _)) in lines.zip(&self.header.axes) {
            line.words.splice(1.., setting.own(axis).map(Word::number));
        }
        narrowed
    }
}

fn follows_queue(line: &Statement) -> bool {
    line.verb == Verb::Queue && line.words.contains(&Parameter::Queue.into())
}

fn into_own_context(statements: &mut [Statement]) {
    for Statement { verb, words, body, .. } in statements {
        if verb.takes(Keyword::In) {
            words.extend([Keyword::In.into(), Word::Name(THREADS_CONTEXT.into())]);
        }
        body.iter_mut().for_each(|body| into_own_context(body));
    }
}
