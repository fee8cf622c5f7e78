//! A pattern of calls as data: its text, its lint, its oracle and its C. docs/language.md teaches it.
//!
//! Text is parsed to statements. The compiler looks each up in the table of operations, which gives
//! both the plain [`Code`] that is run or printed and the facts that the lint reads. Nothing here
//! does I/O or loads OpenCL.

pub mod c;
pub mod code;
mod compiler;
mod header;
pub mod kernels;
pub mod limits;
mod lint;
mod operations;
mod parse;
mod problem;
mod shrink;
pub mod syntax;
#[cfg(test)]
mod tests;

pub use code::Code;
pub use header::Header;
pub use lint::time::{Point, Time};
pub use operations::is_operation;
pub use parse::parse;
pub use problem::Problem;
pub use shrink::Shrinker;

use crate::model::{Basis, Config, ScenarioFile, Settings, Target, Verify};
use problem::Result;
use syntax::{Atom, Parameter, Statement, Word};

/// A scenario file that is well formed. Whether it is legal can depend on its [`Setting`].
#[derive(Clone, Debug)]
pub struct Program {
    pub file: ScenarioFile,
    pub header: Header,
    /// All of them, the header's too.
    pub statements: Vec<Statement>,
}

/// What a program is compiled for.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub threads: u32,
    pub mem_bytes: u64,
    pub align_bytes: u64,
    pub doubles: bool,
    pub widest_group: u64,
    /// The platform has `clCreateImage`.
    pub since_1_2: bool,
    pub profile: bool,
    pub verify: bool,
}

impl Setting {
    /// For no device in particular. Its alignment is a multiple of every known device's.
    pub const NOMINAL: Self = Self {
        threads: 4,
        mem_bytes: 16 << 10,
        align_bytes: 4096,
        doubles: false,
        widest_group: u64::MAX,
        since_1_2: true,
        profile: false,
        verify: true,
    };

    pub fn of(config: &Config, target: &Target, settings: &Settings) -> Self {
        Self {
            threads: config.threads,
            mem_bytes: config.mem_bytes.unwrap_or_default().next_multiple_of(4),
            align_bytes: target.device.sub_buffer_align_bytes.max(8),
            doubles: target.device.has_extension("cl_khr_fp64"),
            widest_group: target.device.max_group_width().max(1),
            since_1_2: target.platform.is_since_1_2(),
            profile: settings.profile,
            verify: settings.verify == Verify::Full,
        }
    }
}

impl Program {
    pub fn parse(file: ScenarioFile) -> Result<Self> {
        let statements = parse(&file.text)?;
        Ok(Self { header: Header::read(&statements)?, statements, file })
    }

    /// The same program with other statements.
    pub fn with(&self, statements: &[Statement]) -> Result<Self> {
        let mut kernels = self.file.kernels.clone();
        kernels.retain(|name, _| kernel_files(statements).any(|(_, named)| named == name));
        Self::parse(ScenarioFile { text: syntax::print(statements), kernels })
    }

    /// Gives code only for a program that the lint finds legal.
    pub fn compile(&self, setting: Setting) -> Result<Code> {
        let (code, facts) = compiler::compile(self, setting)?;
        lint::check(&facts)?;
        Ok(code)
    }

    pub fn takes_mem(&self) -> bool {
        let words = syntax::flatten(&self.statements).into_iter().flat_map(|line| &line.words);
        words.flat_map(Word::atoms).any(|atom| atom == Atom::Parameter(Parameter::Mem))
    }

    /// The statements that make calls, as opposed to the header and the blocks around them.
    pub fn operations(&self) -> Vec<&Statement> {
        let mut all = syntax::flatten(&self.statements);
        all.retain(|statement| is_operation(&statement.verb));
        all
    }

    /// The functions that it takes from its kernel files.
    pub fn users_kernels(&self) -> Vec<&str> {
        let made = self.operations().into_iter().filter(|statement| statement.verb == "kernel");
        let words = made.flat_map(|statement| &statement.words);
        words
            .filter_map(|word| if let Word::Text(name) = word { Some(&**name) } else { None })
            .collect()
    }

    /// What a failure of its calls breaks. The specification leaves open what follows a failed
    /// event, a full address space or the end of a thread, whatever the header claims.
    pub fn basis(&self) -> Basis {
        let is_unpromised = |statement: &&Statement| match statement.verb.as_str() {
            "fail" | "exhaust" => true,
            "release" => statement.words.iter().any(|word| word.is("at-exit")),
            _ => false,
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
            let section = operations::find(&statement.verb).and_then(|found| found.section);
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
        doing.retain(|statement| !header::DESCRIPTIONS.contains(&statement.verb.as_str()));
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

/// Every verb but those of the header and of the blocks around the threads' lines.
#[cfg(test)]
pub fn verbs() -> impl Iterator<Item = &'static str> {
    operations::all().map(|operation| operation.verb)
}

/// The line and the name of each kernel file that `statements` ask for.
pub fn kernel_files(statements: &[Statement]) -> impl Iterator<Item = (usize, &str)> {
    syntax::flatten(statements).into_iter().filter_map(|statement| {
        match (statement.verb.as_str(), statement.words.first()) {
            ("program", Some(Word::Text(name))) => Some((statement.line, name.as_str())),
            _ => None,
        }
    })
}
