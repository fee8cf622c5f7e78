//! Makes a program smaller and plainer, in legal steps, for as long as it still fails.

mod apply;
mod reductions;
mod words;

use std::collections::HashSet;
use std::rc::Rc;

use super::grammar::{Keyword, Verb};
use super::problem::{Problem, Rule};
use super::syntax::{Statement, flatten};
use super::{Program, Setting};
use apply::{apply, rewrite};
use reductions::{Reduction, reductions, weight};

/// How many lines one reduction may leave in need of a repair.
const MOST_REPAIRS: usize = 40;
/// Most of a large program has nothing to do with its failure, and each failure costs a process. So a
/// step takes one more reduction for each so many operations, and twice as many after a failure.
const OPERATIONS_PER_REDUCTION: usize = 12;

/// It asks about one candidate after another. The same answers give the same questions.
/// A copy is cheap.
#[derive(Clone)]
pub struct Shrinker {
    setting: Setting,
    best: Rc<Program>,
    reductions: Rc<[Reduction]>,
    /// The reduction to try next, and how many have come to nothing in a row.
    place: usize,
    idle: usize,
    /// How many of them the candidate takes at once.
    stride: usize,
    candidate: Option<Rc<Program>>,
    tried: HashSet<Rc<str>>,
}

impl Shrinker {
    /// Every candidate is legal in `setting`.
    pub fn new(program: &Program, setting: Setting) -> Self {
        let mut shrinker = Self {
            setting: setting.for_axes(&program.header.axes),
            best: program.clone().into(),
            reductions: reductions(&program.statements).into(),
            place: 0,
            idle: 0,
            stride: usual_stride(program),
            candidate: None,
            tried: HashSet::new(),
        };
        shrinker.advance();
        shrinker
    }

    /// The smallest that has failed.
    #[cfg(test)]
    pub fn best(&self) -> &Program {
        &self.best
    }

    /// `None` once no reduction is left.
    pub fn candidate(&self) -> Option<&Program> {
        self.candidate.as_deref()
    }

    pub fn answer(&mut self, fails: bool) {
        match self.candidate.take() {
            Some(candidate) if fails => {
                // Reductions before this place have just been tried on a larger program.
                (self.reductions, self.idle) = (reductions(&candidate.statements).into(), 0);
                self.stride = usual_stride(&candidate).max(2 * self.stride);
                self.best = candidate;
            }
            _ => self.reject(),
        }
        self.advance();
    }

    /// A reduction is passed over only once it has been tried by itself.
    fn reject(&mut self) {
        self.stride /= 2;
        if self.stride == 0 {
            (self.place, self.idle) = (self.place + 1, self.idle + 1);
            self.stride = usual_stride(&self.best);
        }
    }

    fn advance(&mut self) {
        while self.candidate.is_none() && self.idle < self.reductions.len() {
            self.place %= self.reductions.len();
            let first = apply(&self.best.statements, &self.reductions[self.place]);
            if first == self.best.statements {
                (self.place, self.idle) = (self.place + 1, self.idle + 1);
                continue;
            }
            let smaller = self.with_later_reductions(first);
            self.candidate = self.legal(&smaller).map(Rc::new).filter(|program| {
                program.statements != self.best.statements
                    && weight(&program.statements) <= weight(&self.best.statements)
                    && !program.operations().is_empty()
                    && self.tried.insert(program.file.text.as_str().into())
            });
            if self.candidate.is_none() {
                self.reject();
            }
        }
    }

    /// Fills the stride with those that change something, or shortens it to what there is.
    fn with_later_reductions(&mut self, mut statements: Vec<Statement>) -> Vec<Statement> {
        if let Reduction::Isolate(_) = self.reductions[self.place] {
            self.stride = 1;
        }
        let (mut later, mut taken) = (self.reductions[self.place + 1..].iter(), 1);
        while taken < self.stride
            && let Some(reduction) = later.next()
        {
            let smaller = apply(&statements, reduction);
            taken += usize::from(smaller != statements);
            statements = smaller;
        }
        self.stride = taken;
        statements
    }

    fn legal(&self, statements: &[Statement]) -> Option<Program> {
        let mut program = self.best.with(&self.best.narrowed(statements, &self.setting)).ok()?;
        for _ in 0..=MOST_REPAIRS {
            let Err(problem) = program.compile(self.setting) else {
                return program.compile_nominal().is_ok().then_some(program);
            };
            program = program.with(&repaired(&program.statements, &problem)?).ok()?;
        }
        None
    }
}

fn usual_stride(program: &Program) -> usize {
    1 + program.operations().len() / OPERATIONS_PER_REDUCTION
}

/// A command that has lost what ordered or waited for it is awaited instead, and an expectation
/// that has lost its grounds goes.
fn repaired(statements: &[Statement], problem: &Problem) -> Option<Vec<Statement>> {
    problem
        .rule
        .filter(|rule| [Rule::Complete, Rule::OrderedAccess, Rule::Flushed].contains(rule))?;
    let at = |line| flatten(statements).into_iter().find(|statement| statement.line == line);
    if at(problem.line)?.verb == Verb::Expect {
        return Some(apply(statements, &Reduction::Remove(vec![problem.line])));
    }
    let command = at(problem.cause?).filter(|it| !it.has(Keyword::Await))?;
    Some(rewrite(statements, &mut |mut statement| {
        if statement.line == command.line {
            statement.words.retain(|word| !word.is(Keyword::Blocking));
            statement.words.push(Keyword::Await.into());
        }
        vec![statement]
    }))
}
