//! A parsed scenario file, and what can be told from its statements alone.

use std::collections::BTreeMap;

use super::grammar::{Category, Keyword, Verb};
use super::header::Header;
use super::parse::{check_length, parse};
use super::problem::Result;
use super::syntax::{self, Statement, Word};
use crate::model::{Basis, ScenarioFile};

/// A scenario file that is well formed. Whether it is legal can depend on its [`super::Setting`].
#[derive(Clone, Debug)]
pub struct Program {
    pub file: ScenarioFile,
    pub header: Header,
    /// All of them, the header's too.
    pub statements: Vec<Statement>,
}

impl Program {
    pub fn parse(file: ScenarioFile) -> Result<Self> {
        Self::checked(parse(&file.text)?, file)
    }

    fn checked(statements: Vec<Statement>, file: ScenarioFile) -> Result<Self> {
        let program = Self { header: Header::read(&statements)?, statements, file };
        program.check_parameters().map(|()| program)
    }

    /// A program that was built and not read. Its text is its statements, printed.
    pub fn of(mut statements: Vec<Statement>, kernels: BTreeMap<String, String>) -> Result<Self> {
        syntax::number_lines(&mut statements);
        let file = ScenarioFile { text: syntax::print(&statements), kernels };
        check_length(&file.text)?;
        Self::checked(statements, file)
    }

    /// The same program with other statements.
    pub fn with(&self, statements: &[Statement]) -> Result<Self> {
        let mut kernels = self.file.kernels.clone();
        kernels.retain(|name, _| kernel_files(statements).any(|(_, named)| named == name));
        Self::of(statements.into(), kernels)
    }

    /// The statements that make calls, as opposed to the header and the blocks around them.
    pub fn operations(&self) -> Vec<&Statement> {
        let mut all = syntax::flatten(&self.statements);
        all.retain(|statement| statement.verb.section().is_some());
        all
    }

    /// The functions that it takes from its kernel files.
    pub fn users_kernels(&self) -> Vec<&str> {
        let made = self.operations().into_iter().filter(|statement| statement.verb == Verb::Kernel);
        let words = made.flat_map(|statement| &statement.words);
        words
            .filter_map(|word| if let Word::Text(name) = word { Some(&**name) } else { None })
            .collect()
    }

    /// What a failure of its calls breaks. The specification leaves open what follows a failed
    /// event, a full address space or the end of a thread, whatever the header claims.
    pub fn basis(&self) -> Basis {
        let is_unpromised = |statement: &&Statement| {
            matches!(statement.verb, Verb::Fail | Verb::Exhaust) || statement.has(Keyword::AtExit)
        };
        match self.operations().iter().any(is_unpromised) {
            true => Basis::Robustness,
            false => self.header.basis,
        }
    }

    /// The titles of the specification's sections on its operations, in order of first use.
    pub fn sections(&self) -> Vec<&'static str> {
        let mut sections = Vec::new();
        for statement in self.operations() {
            let section = statement.verb.section();
            sections.extend(section.filter(|section| !sections.contains(section)));
        }
        sections
    }

    /// Changes with what the program does, and not with its comments, layout, line ends or
    /// descriptions.
    pub fn revision(&self) -> String {
        self.revision_with(|kernel| kernel.replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// Whether a saved run's revision is this program's, with its kernels' line ends counted.
    pub fn had_revision(&self, saved: &str) -> bool {
        self.revision_with(str::to_string) == saved
    }

    fn revision_with(&self, kernel_text: impl Fn(&str) -> String) -> String {
        let mut doing = self.statements.clone();
        doing.retain(|statement| statement.verb.declaration().category != Category::Description);
        let mut hash = crc32fast::Hasher::new();
        hash.update(syntax::print(&doing).as_bytes());
        self.file.kernels.values().for_each(|kernel| hash.update(kernel_text(kernel).as_bytes()));
        if !self.file.kernels.is_empty() {
            // Earlier versions gave such a file other data, and compared none of its output.
            hash.update(b"first run");
        }
        format!("{:08x}", hash.finalize())
    }
}

/// The line and the name of each kernel file that `statements` ask for.
pub fn kernel_files(statements: &[Statement]) -> impl Iterator<Item = (usize, &str)> {
    syntax::flatten(statements).into_iter().filter_map(|statement| {
        match (statement.verb, statement.words.first()) {
            (Verb::Program, Some(Word::Text(name))) => Some((statement.line, name.as_str())),
            _ => None,
        }
    })
}
