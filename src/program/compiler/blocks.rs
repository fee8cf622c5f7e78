//! The shape of a file: its shared part, its roles, their loops, and what the end of a block does.

use std::collections::HashMap;

use super::names::{Kind, Name};
use super::words::Words;
use super::{Compiler, Note, Output, PartState, Phase, Scope, Stage, operations};
use crate::model::{Call, Footprint};
use crate::program::code::{Expr, Operator, Part, Step};
use crate::program::grammar::{Mode, Placement, Verb};
use crate::program::limits;
use crate::program::lint::facts::{Event, Fact, Facts, LineFact};
use crate::program::problem::{Result, Rule, refuse};
use crate::program::syntax::{Statement, body};

const RECORDED: [Verb; 3] = [Verb::Launch, Verb::Copy, Verb::Fill];
const TEARING_DOWN: [Verb; 4] = [Verb::Release, Verb::Unmap, Verb::Finish, Verb::Wait];

fn role_name(statement: &Statement) -> Result<&str> {
    let name = match (&statement.words[..], &statement.name, &statement.body) {
        ([word], None, Some(_)) => word.name(),
        _ => None,
    };
    match name.filter(|_| statement.verb == Verb::Role || statement.mode() == Some(Mode::Thread)) {
        Some(name) => Ok(name),
        None => {
            refuse(statement.line, "cannot read this line", "write `each thread:` or `role NAME:`")
        }
    }
}

impl Compiler<'_> {
    pub(super) fn file(&mut self) -> Result<Facts> {
        self.code.work = self.work()?;
        let all = self.program.arranged(&self.setting)?;
        let first_role = all.iter().position(|line| line.verb.is_role()).unwrap_or(all.len());
        let (set_up, rest) = all.split_at(first_role);
        let (roles, tear_down) =
            rest.split_at(rest.iter().take_while(|line| line.verb.is_role()).count());

        self.scopes.push(Scope::default());
        let set_up = self.set_up(set_up)?;
        self.code.unchecked = self.unchecked().map(|why| why.to_string());
        if roles.is_empty() {
            return refuse(
                0,
                "no thread has anything to do",
                "add `each thread:`, with `loop:` inside it",
            );
        }
        let mut shared = std::mem::take(&mut self.part);
        let roles = roles.iter().map(|role| self.role(role)).collect::<Result<_>>()?;
        std::mem::swap(&mut self.part, &mut shared);
        let mut tear_down = self.tear_down(tear_down)?;
        let mut prelude = std::mem::take(&mut self.part.prelude);
        if let Some(context) = self.default_context.clone() {
            prelude.extend(self.steps(|this| operations::create_context(this, &context))?);
            tear_down.steps.extend(self.steps(|this| operations::release(this, &context))?);
        }
        prelude.extend(self.steps(Self::find_functions)?);
        self.code.shared = Part {
            memory: std::mem::take(&mut self.part.memory),
            set_up: [prelude, set_up.steps].concat(),
            tear_down: tear_down.steps,
            ..Part::default()
        };
        self.code.shared_footprint = self.part.footprint;
        self.code.shared_footprint.host += self.code.fresh_bytes;
        self.awaited_stages.sort_unstable();
        self.code.splittable =
            !self.mixed_stages && self.awaited_stages.iter().copied().eq(0..self.code.stages.len());
        Ok(Facts {
            threads: self.setting.threads,
            shared_set_up: set_up.facts,
            roles,
            shared_tear_down: tear_down.facts,
        })
    }

    fn work(&self) -> Result<Option<u64>> {
        let line = self.program.statements.iter().find(|line| line.verb == Verb::Work);
        let items = |line: &Statement| match Words::new(line, self.setting).constant("a count")? {
            0 => refuse(line.line, "a cycle cannot count as 0 items", "give a count from 1"),
            items => Ok(items),
        };
        line.map(items).transpose()
    }

    fn role(&mut self, role: &Statement) -> Result<[Vec<LineFact>; 3]> {
        let (name, statements) = (role_name(role)?, body(role));
        if self
            .code
            .roles
            .iter()
            .any(|earlier| earlier.name == name || [name, &earlier.name].contains(&"thread"))
        {
            let way_out = "use one `each thread:`, or a `role NAME:` with its own name for each";
            return refuse(role.line, "these threads already have a block", way_out);
        }
        self.part = PartState::default();
        self.scopes.push(Scope::default());
        let cycle = statements.iter().position(|statement| statement.verb == Verb::Loop);
        let set_up = self.set_up(&statements[..cycle.unwrap_or(statements.len())])?;
        let sets_up_alone = self.part.uses_kernel_file && (self.part.launches || self.part.builds);
        let Some(cycle) = cycle else {
            return refuse(
                role.line,
                "this block has no loop",
                "put what is repeated and timed under `loop:`",
            );
        };
        let (cycle, tear_down) = (&statements[cycle], &statements[cycle + 1..]);
        if cycle.name.is_some() || !cycle.words.is_empty() || body(cycle).is_empty() {
            let way_out = "write `loop:`, and indent the lines of one cycle below it";
            return refuse(cycle.line, "cannot read this loop", way_out);
        }
        (self.phase, self.stage) = (Phase::Cycle, Stage::Default);
        let mut check = Vec::new();
        let mut cycle =
            self.capture(|this| this.scope(body(cycle)).map(|checks| check = checks))?;
        self.prepare_finishes()?;
        let tear_down = self.tear_down(tear_down)?;

        let next_turn =
            |turn: usize| Step::Set(turn.into(), Expr::get(turn).with(Operator::Plus, 1));
        cycle.steps.splice(..0, self.part.turn.map(next_turn));
        let mut compiled = Part {
            name: name.into(),
            memory: std::mem::take(&mut self.part.memory),
            set_up: [std::mem::take(&mut self.part.prelude), set_up.steps].concat(),
            first_run_cycles: 0,
            cycle: cycle.steps,
            check,
            tear_down: tear_down.steps,
        };
        if self.noted(Note::UserKernelLaunch) {
            self.add_first_run(&mut compiled, sets_up_alone);
        }
        let part = std::mem::take(&mut self.part);
        let (most, own) = (self.code.thread_footprint, part.footprint);
        self.code.thread_footprint = Footprint {
            device: most.device.max(own.device),
            host: most.host.max(own.host),
            largest_object: most.largest_object.max(own.largest_object),
        };
        self.code.short_lived_threads = self.code.short_lived_threads.max(part.threads);
        if self.code.roles.is_empty() {
            self.code.cycle_bytes = part.cycle_bytes;
        }
        self.code.roles.push(compiled);
        Ok([set_up.facts, cycle.facts, tear_down.facts])
    }

    /// Only the lint knows on which queues the last cycle leaves commands in flight.
    fn prepare_finishes(&mut self) -> Result<()> {
        (self.phase, self.stage) = (Phase::TearDown, Stage::Untimed);
        let queues = self.names.iter().filter(|name| matches!(name.kind, Kind::Queue { .. }));
        let mut finishes = HashMap::new();
        for queue in queues.cloned().collect::<Vec<_>>() {
            let arguments = vec![self.handle(&queue)];
            finishes.insert(queue.line, self.steps(|this| this.call(Call::clFinish, arguments))?);
        }
        self.finishes.push(finishes);
        Ok(())
    }

    fn set_up(&mut self, statements: &[Statement]) -> Result<Output> {
        (self.phase, self.stage) = (Phase::SetUp, Stage::Untimed);
        self.capture(|this| {
            this.block(statements)?;
            let checks = this.settle()?;
            this.out.steps.extend(checks);
            Ok(())
        })
    }

    fn tear_down(&mut self, statements: &[Statement]) -> Result<Output> {
        (self.phase, self.stage) = (Phase::TearDown, Stage::Untimed);
        self.capture(|this| {
            this.block(statements)?;
            this.check_all_unmapped()?;
            this.release_all(|_| true)?;
            this.close()
        })
    }

    pub fn block(&mut self, statements: &[Statement]) -> Result<()> {
        let line = self.line;
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        self.line = line;
        Ok(())
    }

    /// A block that ends what it makes. Gives the steps that check its reads.
    fn scope(&mut self, statements: &[Statement]) -> Result<Vec<Step>> {
        self.scopes.push(Scope::default());
        self.block(statements)?;
        let (stage, line) = (std::mem::replace(&mut self.stage, Stage::Untimed), self.line);
        self.join_all()?;
        // A driver may put a callback off until its event is destroyed.
        self.release_all(|name| matches!(name.kind, Kind::Event(_)) && !name.used_in_callback)?;
        self.check_all_unmapped()?;
        let checks = self.settle()?;
        self.release_all(|_| true)?;
        self.close()?;
        (self.stage, self.line) = (stage, line);
        self.has_failed_event &= self.counter.is_some();
        Ok(checks)
    }

    pub fn repeat(&mut self, count: u64, statements: &[Statement]) -> Result<()> {
        let outer = self.repetitions;
        self.repetitions = outer.saturating_mul(count);
        if count == 0 || self.repetitions > limits::REPETITIONS {
            let way_out =
                format!("repeat from 1 to {} times, nested repeats together", limits::REPETITIONS);
            return refuse(self.line, format!("cannot repeat {} times", self.repetitions), way_out);
        }
        let counter = self.variable("pass", "long");
        let outer_counter = self.counter.replace(counter);
        let Output { steps, facts, .. } = self.capture(|this| {
            let checks = this.scope(statements)?;
            if !checks.is_empty() {
                this.untimed();
            }
            this.out.steps.extend(checks);
            Ok(())
        })?;
        (self.repetitions, self.counter) = (outer, outer_counter);
        self.step(Step::Repeat { counter, count: count.into(), body: steps });
        self.fact(Fact::Repeat(count, facts));
        Ok(())
    }

    /// The names of the innermost scope that nothing has ended, the latest first.
    fn open_names(&self) -> Vec<Name> {
        let own = self.names.iter().rev().take_while(|name| name.depth == self.scopes.len());
        own.filter(|name| !name.ended).cloned().collect()
    }

    fn join_all(&mut self) -> Result<()> {
        for name in self.open_names().iter().filter(|name| matches!(name.kind, Kind::Thread(_))) {
            self.line = name.line;
            operations::join(self, name)?;
        }
        Ok(())
    }

    fn check_all_unmapped(&self) -> Result<()> {
        let open = self.open_names().into_iter().rfind(|it| matches!(it.kind, Kind::Mapping(_)));
        open.map_or(Ok(()), |name| {
            let message = format!("`{}` is never unmapped", name.text);
            Rule::Lifetime.refuse(name.line, message, "`unmap` it in the same block")
        })
    }

    /// Waits for the scope's threads and callbacks. Gives the steps that check its reads.
    fn settle(&mut self) -> Result<Vec<Step>> {
        self.join_all()?;
        // The earliest first, since a callback can be what lets a later one run.
        for name in self.open_names().iter().rev() {
            if matches!(name.kind, Kind::Callback) {
                self.line = name.line;
                operations::await_callback(self, name)?;
            }
        }
        for name in self.open_names().iter().filter(|name| matches!(name.kind, Kind::Signal)) {
            self.set(name.variable, 0);
        }
        let reads = std::mem::take(&mut self.scopes.last_mut().expect("a scope is open").reads);
        let why = "at the end of its block, where its data is checked";
        let complete = |line| (line, Fact::Complete(Event::Command(line), why));
        self.out.facts.extend(reads.iter().map(|&(line, _)| complete(line)));
        Ok(reads.into_iter().flat_map(|(_, check)| check).collect())
    }

    fn release_all(&mut self, wanted: impl Fn(&Name) -> bool) -> Result<()> {
        for name in
            self.open_names().iter().filter(|name| operations::is_released(name) && wanted(name))
        {
            self.line = name.line;
            self.guarded(|this| {
                this.uses(name);
                operations::release(this, name)
            })?;
        }
        Ok(())
    }

    /// All that the scope made is released by now, so its contexts must go.
    fn close(&mut self) -> Result<()> {
        for name in self.open_names().iter().filter(|name| matches!(name.kind, Kind::Destructor)) {
            operations::await_notification(self, name.variable, &name.text);
        }
        let depth = self.scopes.len();
        self.names.retain(|name| name.depth < depth);
        self.scopes.pop();
        Ok(())
    }

    pub fn check_at_end(&mut self, check: Vec<Step>) {
        self.scopes.last_mut().expect("a scope is open").reads.push((self.line, check));
    }

    /// Leaves out what `write` writes whenever an event that it uses is missing.
    fn guarded(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if !self.noted(Note::FailedEvents) {
            return write(self);
        }
        let outer = std::mem::take(&mut self.nullable_events);
        let mut steps = self.steps(write)?;
        for event in std::mem::replace(&mut self.nullable_events, outer) {
            steps = vec![Step::If(Expr::get(event), steps)];
        }
        self.append(steps);
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        let Statement { line, verb, .. } = *statement;
        self.line = line;
        let Some(compile) = operations::compiler_of(verb) else { return misplaced(statement) };
        let mut words = Words::new(statement, self.setting);
        if statement.name.is_some() && !verb.takes_name() {
            return words.usage_error(format!("`{verb}` makes nothing that has a name"));
        }
        if statement.body.is_some() != verb.has_body() {
            return words.usage_error(if statement.body.is_some() {
                "this opens no block"
            } else {
                "a colon is missing"
            });
        }
        self.check_placement(verb)?;
        let awaited = self.awaited_stages.len();
        self.guarded(|this| compile(this, &mut words))?;
        if self.recording.is_some() && words.period > 1 {
            return refuse(line, "a command buffer keeps one value of a list", "give one number");
        }
        self.turns_with(words.period);
        let is_timed = self.stage != Stage::Untimed && verb.section().is_some();
        self.mixed_stages |= is_timed && self.awaited_stages.len() == awaited;
        words.end()
    }

    fn check_placement(&self, verb: Verb) -> Result<()> {
        let misplaced = |place: &str, way_out| {
            refuse(self.line, format!("`{verb}` cannot stand {place}"), way_out)
        };
        match verb.declaration().placement {
            _ if self.phase == Phase::TearDown && !TEARING_DOWN.contains(&verb) => {
                let way_out = "only `release`, `unmap`, `finish` and `wait` may follow them";
                misplaced("after the loop or the threads' block", way_out)
            }
            _ if self.recording.is_some() && !RECORDED.contains(&verb) => {
                misplaced("in a command buffer", "only `launch`, `copy` and `fill` are recorded")
            }
            Placement::Anywhere | Placement::Fixed => Ok(()),
            _ if self.in_callback() => {
                let message = format!("`{verb}` cannot stand in a callback");
                Rule::Callbacks.refuse(self.line, message, "`await` the callback, and do it then")
            }
            Placement::OutsideCallbacks => Ok(()),
            Placement::InLoop if self.phase != Phase::Cycle => {
                misplaced("outside the loop", "move it under `loop:`")
            }
            Placement::InLoop => Ok(()),
            Placement::OnStressThread if self.part.shared => {
                misplaced("in the shared part", "move it under `each thread:`")
            }
            Placement::OnStressThread if self.routine.is_some() => {
                misplaced("in a `thread` block", "move it out of the block")
            }
            Placement::OnStressThread => Ok(()),
        }
    }
}

fn misplaced<T>(Statement { line, verb, .. }: &Statement) -> Result<T> {
    let way_out = match verb {
        Verb::Loop => "a thread's block has one `loop:`, directly inside it",
        Verb::Each | Verb::Role => "put the threads' blocks one after another, with no indent",
        _ => "put it at the top, with no indent",
    };
    refuse(*line, format!("`{verb}` cannot stand here"), way_out)
}
