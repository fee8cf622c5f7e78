//! Why a file is refused: the line, the rule and a way out.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

pub type Result<T> = std::result::Result<T, Box<Problem>>;

/// What a legal program must keep to. docs/language.md explains each under its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    OrderedAccess,
    Flushed,
    NoRelease,
    SetBeforeBlocking,
    NoCycle,
    Callbacks,
    OneThreadPerKernel,
    Complete,
    Lifetime,
    Mappings,
    Arguments,
    NoGrowth,
}

impl Rule {
    fn text(self) -> &'static str {
        match self {
            Self::OrderedAccess => {
                "two accesses to one memory object, one of them a write, must be ordered"
            }
            Self::Flushed => {
                "an event that another queue, a poll or a callback waits for needs its queue flushed"
            }
            Self::NoRelease => "nothing but events may be released while a user event is unset",
            Self::SetBeforeBlocking => {
                "a user event must be set before anything that can wait for it"
            }
            Self::NoCycle => "nothing may wait for itself, or for what never comes",
            Self::Callbacks => "a callback must not block, build, or create a context or a queue",
            Self::OneThreadPerKernel => "one thread at a time may set a kernel's arguments",
            Self::Complete => {
                "only a wait, a finish or a callback shows that a command is complete"
            }
            Self::Lifetime => "an object may be used only between its creation and its release",
            Self::Mappings => "an unmap must leave no doubt about which mapping it ends",
            Self::Arguments => "every launch gives all of its kernel's arguments",
            Self::NoGrowth => "a cycle must leave the driver nothing more to keep",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// From 1; 0 for the file as a whole.
    pub line: usize,
    pub message: String,
    pub rule: Option<Rule>,
    pub way_out: String,
    /// The line of the command that would be in order if it were awaited.
    pub cause: Option<usize>,
}

pub fn refuse<T>(line: usize, message: impl Into<String>, way_out: impl Into<String>) -> Result<T> {
    let (message, way_out) = (message.into(), way_out.into());
    Err(Box::new(Problem { line, message, rule: None, way_out, cause: None }))
}

impl Rule {
    pub fn refuse<T>(
        self,
        line: usize,
        message: impl Into<String>,
        way_out: impl Into<String>,
    ) -> Result<T> {
        refuse(line, message, way_out)
            .map_err(|problem| Box::new(Problem { rule: Some(self), ..*problem }))
    }
}

/// The choice that `word` may be a misspelling of.
pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distance = |choice: &&str| strsim::damerau_levenshtein(word, choice);
    choices.into_iter().min_by_key(distance).filter(|best| distance(best) <= word.len() / 3)
}

/// "did you mean `x`?", or else `otherwise`.
pub fn hint<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>, otherwise: &str) -> String {
    nearest(word, choices).map_or(otherwise.into(), |near| format!("did you mean `{near}`?"))
}

impl Problem {
    /// With the offending line of `text`, as a compiler shows it.
    pub fn render(&self, path: &str, text: &str) -> String {
        let line = self.line.checked_sub(1).and_then(|at| super::syntax::lines(text).nth(at));
        let snippet = line.map(|line| {
            let start = line.len() - line.trim_start().len();
            let snippet = Snippet::source(line).line_start(self.line).path(path);
            snippet
                .annotation(AnnotationKind::Primary.span(start..line.trim_end().len().max(start)))
        });
        let title = if snippet.is_some() {
            self.message.clone()
        } else {
            format!("{path}: {}", self.message)
        };
        let rule =
            self.rule.map(|rule| Level::NOTE.message(format!("rule {rule}: {}", rule.text())));
        let group = Level::ERROR.no_name().primary_title(title).elements(snippet).elements(rule);
        Renderer::plain().render(&[group.element(Level::HELP.message(&self.way_out))])
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.line > 0 {
            write!(out, "line {}: ", self.line)?;
        }
        write!(out, "{}; {}", self.message, self.way_out)
    }
}
