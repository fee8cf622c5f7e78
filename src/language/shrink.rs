//! Makes a program smaller, one legal step at a time, for as long as it still fails.

use std::collections::HashSet;

use super::compiler::words::KEYWORDS;
use super::problem::Rule;
use super::syntax::{Statement, Word, body, flatten};
use super::{Program, Setting, header};

/// The verbs whose words are all names, of which any may go.
const LISTS: [&str; 7] = ["wait", "expect", "release", "set", "fail", "await", "join"];
/// The options that take one more word.
const WITH_VALUE: [&str; 10] =
    ["at", "count", "device", "for", "group", "in", "items", "pitch", "size", "to"];
/// Options that go only as a set.
const REGION: [&str; 4] = ["at", "size", "pitch", "to"];

/// How many commands one step may leave without a wait.
const MOST_AWAITS: usize = 2;

/// One way to make a program smaller. Statements go by their lines.
#[derive(Clone, Debug)]
enum Step {
    Remove(Vec<usize>),
    /// A block's lines take its place.
    Unwrap(usize),
    Words(usize, Vec<Word>),
    Unname(usize),
    /// What the line makes gives way to an earlier name.
    Merge(usize, String),
}

/// It asks about one candidate after another. The same answers give the same questions.
#[derive(Clone)]
pub struct Shrinker {
    setting: Setting,
    best: Program,
    steps: Vec<Step>,
    /// The step to try next, and how many have come to nothing in a row.
    place: usize,
    idle: usize,
    candidate: Option<Program>,
    tried: HashSet<String>,
}

impl Shrinker {
    /// Every candidate is legal in `setting`.
    pub fn new(program: &Program, setting: Setting) -> Self {
        let mut shrinker = Self {
            setting,
            best: program.clone(),
            steps: steps(&program.statements),
            place: 0,
            idle: 0,
            candidate: None,
            tried: HashSet::new(),
        };
        shrinker.advance();
        shrinker
    }

    /// The smallest that has failed.
    pub fn best(&self) -> &Program {
        &self.best
    }

    /// `None` once no step is left.
    pub fn candidate(&self) -> Option<&Program> {
        self.candidate.as_ref()
    }

    pub fn answer(&mut self, fails: bool) {
        if let Some(candidate) = self.candidate.take()
            && fails
        {
            // Steps before this place have just been tried on a larger program.
            (self.steps, self.idle) = (steps(&candidate.statements), 0);
            self.place = self.place.saturating_sub(1);
            self.best = candidate;
        }
        self.advance();
    }

    fn advance(&mut self) {
        while self.candidate.is_none() && self.idle < self.steps.len() {
            self.place %= self.steps.len();
            let smaller = apply(&self.best.statements, &self.steps[self.place]);
            (self.place, self.idle) = (self.place + 1, self.idle + 1);
            self.candidate = self.legal(&smaller).filter(|program| {
                let is_new = program.statements != self.best.statements;
                is_new
                    && !program.operations().is_empty()
                    && self.tried.insert(program.file.text.clone())
            });
        }
    }

    /// A command that has lost the line which waited for it is awaited instead.
    fn legal(&self, statements: &[Statement]) -> Option<Program> {
        let mut program = self.best.with(statements).ok()?;
        for _ in 0..=MOST_AWAITS {
            let Err(problem) = program.compile(self.setting) else {
                return program.compile(Setting::NOMINAL).is_ok().then_some(program);
            };
            if problem.rule != Some(Rule::Complete) {
                break;
            }
            let awaited = rewrite(&program.statements, &mut |mut statement| {
                statement
                    .words
                    .extend((statement.line == problem.line).then(|| Word::Name("await".into())));
                vec![statement]
            });
            program = program.with(&awaited).ok()?;
        }
        None
    }
}

/// The largest first.
fn steps(statements: &[Statement]) -> Vec<Step> {
    let mut all = flatten(statements);
    // A sleep is no call, and without it a sure failure can become a rare one.
    all.retain(|line| {
        header::usage(&line.verb).is_none()
            && !["each", "loop", "sleep"].contains(&line.verb.as_str())
    });
    let lines_of =
        |verb: &str| all.iter().filter(|line| line.verb == verb).map(|line| line.line).collect();
    let stages = statements.iter().filter(|line| line.verb == "stages").map(|line| line.line);
    let mut steps = vec![Step::Remove(stages.chain::<Vec<_>>(lines_of("stage")).collect())];
    steps.extend(
        statements
            .iter()
            .filter(|line| line.verb == "processes")
            .map(|line| Step::Remove(vec![line.line])),
    );
    let threads = all.iter().filter(|line| line.verb == "thread");
    steps.extend(threads.map(|line| Step::Unwrap(line.line)));
    // From the end, since nothing depends on the last lines.
    let simple: Vec<_> =
        all.iter().rev().filter(|line| line.body.is_none()).map(|line| line.line).collect();
    let sizes = std::iter::successors(Some(simple.len() / 2), |size| Some(size / 2))
        .take_while(|&size| size > 1);
    steps
        .extend(sizes.flat_map(|size| simple.chunks(size)).map(|lines| Step::Remove(lines.into())));
    steps.extend(all.iter().rev().map(|line| Step::Remove(vec![line.line])));
    for (at, statement) in all.iter().enumerate() {
        let Statement { line, name, verb, words, .. } = statement;
        if verb == "repeat" {
            steps.push(Step::Unwrap(*line));
        }
        steps.extend(fewer_words(statement).into_iter().map(|words| Step::Words(*line, words)));
        if name.is_some() {
            steps.push(Step::Unname(*line));
            let memory = ["buffer", "sub", "image", "svm"];
            let is_alike = |other: &&&Statement| {
                other.verb == *verb
                    || [verb, &other.verb].iter().all(|verb| memory.contains(&verb.as_str()))
            };
            let alike = all[..at].iter().filter(is_alike).filter_map(|other| other.name.clone());
            let source = if verb == "retain" { words.first().map(Word::to_string) } else { None };
            steps.extend(
                source.into_iter().chain(alike.take(3)).map(|other| Step::Merge(*line, other)),
            );
        }
    }
    steps
}

fn fewer_words(Statement { verb, words, .. }: &Statement) -> Vec<Vec<Word>> {
    if let ("repeat", [count]) = (verb.as_str(), &words[..]) {
        let count = count.to_string().parse::<u64>().unwrap_or_default();
        return [count / 8, count / 2]
            .into_iter()
            .filter(|&count| count > 1)
            .map(|count| vec![Word::number(count)])
            .collect();
    }
    let without = |gone: &dyn Fn(usize) -> bool| {
        (0..words.len()).filter(|&at| !gone(at)).map(|at| words[at].clone()).collect()
    };
    let is_one_of = |at: usize, options: &[&str]| options.iter().any(|option| words[at].is(option));
    let in_option = |at: usize, options: &[&str]| {
        is_one_of(at, options) || at > 0 && is_one_of(at - 1, options)
    };
    let mut fewer = vec![
        without(&|at| in_option(at, &REGION)),
        without(&|at| in_option(at, &["at", "items", "groups", "group"])),
    ];
    for (at, word) in words.iter().enumerate() {
        if is_one_of(at, &WITH_VALUE) {
            fewer.push(without(&|other| other == at || other == at + 1));
        } else if let Word::Name(name) = word {
            if KEYWORDS.contains(&name.as_str()) {
                fewer.push(without(&|other| other == at));
            } else {
                fewer.extend(without_names(verb, words, &|other| other == name));
            }
        }
    }
    fewer.retain(|own| own != words);
    fewer
}

/// The words with some names taken out of their lists. `None` if the line cannot do without one.
fn without_names(verb: &str, words: &[Word], is_gone: &dyn Fn(&str) -> bool) -> Option<Vec<Word>> {
    let (mut kept, mut in_list) = (Vec::new(), LISTS.contains(&verb));
    for word in words {
        match word {
            Word::Name(name) if KEYWORDS.contains(&name.as_str()) => in_list = name == "after",
            Word::Name(name) if is_gone(name) && in_list => continue,
            Word::Name(name) if is_gone(name) => return None,
            _ => {}
        }
        kept.push(word.clone());
    }
    let is_name = |word: Option<&Word>| matches!(word, Some(Word::Name(name)) if !KEYWORDS.contains(&name.as_str()));
    if let Some(at) = kept.iter().position(|word| word.is("after"))
        && !is_name(kept.get(at + 1))
    {
        kept.remove(at);
    }
    (!LISTS.contains(&verb) || is_name(kept.get(usize::from(verb == "expect")))).then_some(kept)
}

/// The name that a statement brings in.
fn brought(statement: &Statement) -> Option<String> {
    let is_first_word = ["thread", "signal"].contains(&statement.verb.as_str());
    if is_first_word {
        statement.words.first().map(Word::to_string)
    } else {
        statement.name.clone()
    }
}

/// Each statement, inner ones first, gives way to what `change` makes of it.
fn rewrite(
    statements: &[Statement],
    change: &mut dyn FnMut(Statement) -> Vec<Statement>,
) -> Vec<Statement> {
    let mut all = Vec::new();
    for statement in statements {
        let body = statement.body.as_ref().map(|body| rewrite(body, change));
        all.extend(change(Statement { body, ..statement.clone() }));
    }
    all
}

fn apply(statements: &[Statement], step: &Step) -> Vec<Statement> {
    let at = |line: usize| flatten(statements).into_iter().find(|statement| statement.line == line);
    let is_thread = |statement: &Statement, of: usize| {
        statement.verb == "thread"
            && at(of).is_some_and(|first| first.verb == "thread" && first.words == statement.words)
    };
    let changed = rewrite(statements, &mut |mut statement| match step {
        Step::Remove(lines) if lines.contains(&statement.line) => Vec::new(),
        Step::Unwrap(line) if statement.line == *line || is_thread(&statement, *line) => {
            body(&statement).into()
        }
        Step::Words(line, words) if statement.line == *line => {
            vec![Statement { words: words.clone(), ..statement }]
        }
        Step::Unname(line) if statement.line == *line => {
            vec![Statement { name: None, ..statement }]
        }
        Step::Merge(line, _) if statement.line == *line => Vec::new(),
        Step::Merge(line, other) => {
            let old = at(*line).and_then(brought).unwrap_or_default();
            if statement.verb == "release" && statement.words.iter().any(|word| word.is(&old)) {
                return Vec::from_iter(
                    without_names("release", &statement.words, &|name| name == old)
                        .map(|words| Statement { words, ..statement }),
                );
            }
            statement
                .words
                .iter_mut()
                .filter(|word| word.is(&old))
                .for_each(|word| *word = Word::Name(other.clone()));
            vec![statement]
        }
        _ => vec![statement],
    });
    let names = |statements: &[Statement]| {
        flatten(statements).into_iter().filter_map(brought).collect::<HashSet<_>>()
    };
    // What used a name that is gone goes too, and so on.
    let (before, mut left) = (names(statements), changed);
    loop {
        let there = names(&left);
        let is_gone = |name: &str| before.contains(name) && !there.contains(name);
        let next = rewrite(&left, &mut |statement| {
            let is_empty_block = ["thread", "repeat"].contains(&statement.verb.as_str())
                && body(&statement).is_empty();
            let words = match statement.verb.as_str() {
                "stage" | "stages" => Some(statement.words.clone()),
                _ if is_empty_block => None,
                verb => without_names(verb, &statement.words, &is_gone),
            };
            Vec::from_iter(words.map(|words| Statement { words, ..statement }))
        });
        if next == left {
            return left;
        }
        left = next;
    }
}
