//! The sanitizers that a driver may be built with, and their reports.

use super::words;

words!(Sanitizer { Thread, Address });

/// Names the sanitizer's runtime, in a worker that has it preloaded.
pub const RUNTIME_VARIABLE: &str = "CLSTRESS_SANITIZER_RUNTIME";

/// Without a handler of its own, a crash stays a crash. A driver may be refused memory.
const COMMON_OPTIONS: &str = "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0:\
                              allocator_may_return_null=1";
/// In a frame that is neither the driver's nor its caller's.
const RUNTIME: [&str; 9] = [
    "libtsan",
    "libasan",
    "libclang_rt",
    "libsanitizer/",
    "compiler-rt/",
    "libc.so",
    "libstdc++.so",
    "ld-linux",
    "clstress_delays",
];
const LOADER: &str = "libOpenCL.so";
/// With these a sanitizer gives up, through no fault of the driver's.
const GIVING_UP: [&str; 4] = ["FATAL: ", "CHECK failed", "failed to allocate", "out of memory"];
const DATA_RACE: &str = "data race";

impl Sanitizer {
    pub const ALL: [Self; 2] = [Self::Thread, Self::Address];

    pub fn name(self) -> &'static str {
        match self {
            Self::Thread => "ThreadSanitizer",
            Self::Address => "AddressSanitizer",
        }
    }

    /// In the names of its runtime and of its functions.
    pub fn abbreviation(self) -> &'static str {
        match self {
            Self::Thread => "tsan",
            Self::Address => "asan",
        }
    }

    pub fn compiler_flag(self) -> String {
        format!("-fsanitize={self}")
    }

    pub fn options_variable(self) -> String {
        format!("{}_OPTIONS", self.abbreviation().to_uppercase())
    }

    /// The first report ends the process. What is only a suspicion, such as a lock order or
    /// memory that is still held at the end, is not reported.
    pub fn options(self) -> String {
        let own = match self {
            Self::Thread => {
                "halt_on_error=1:detect_deadlocks=0:report_thread_leaks=0:report_signal_unsafe=0:\
                 die_after_fork=0:atexit_sleep_ms=0"
            }
            Self::Address => {
                "detect_leaks=0:detect_odr_violation=0:verify_asan_link_order=0:protect_shadow_gap=0"
            }
        };
        format!("{own}:{COMMON_OPTIONS}")
    }

    /// The line with which a sanitizer gave up, if one did.
    pub fn gave_up(output: &str) -> Option<&str> {
        output.lines().find(|line| {
            Self::ALL.iter().any(|sanitizer| line.contains(sanitizer.name()))
                && GIVING_UP.iter().any(|sign| line.contains(sign))
        })
    }
}

#[derive(Debug)]
pub struct SanitizerReport<'a> {
    sanitizer: Sanitizer,
    /// "data race", "heap-use-after-free".
    kind: &'a str,
    /// From its first line to its summary.
    lines: Vec<&'a str>,
}

impl<'a> SanitizerReport<'a> {
    pub fn first_in(output: &'a str) -> Option<Self> {
        let heading = |line: &'a str| {
            let (_, rest) = line.split_once("WARNING: ").or_else(|| line.split_once("ERROR: "))?;
            let (name, rest) = rest.split_once(": ")?;
            let sanitizer = Sanitizer::ALL.into_iter().find(|it| it.name() == name)?;
            let kind = [" (", " on ", ": "].iter().fold(rest, |kind, end| before(kind, end));
            Some((sanitizer, kind)).filter(|_| Sanitizer::gave_up(line).is_none())
        };
        let mut lines = Vec::from_iter(output.lines().skip_while(|line| heading(line).is_none()));
        let (sanitizer, kind) = heading(lines.first()?)?;
        let summary = lines.iter().position(|line| line.starts_with("SUMMARY: "));
        lines.truncate(summary.map_or(lines.len(), |summary| summary + 1));
        Some(Self { sanitizer, kind, lines })
    }

    /// Its lines, without the frames of clstress's own.
    pub fn excerpt(&self) -> impl Iterator<Item = &'a str> {
        let is_ours = |line: &str| is_frame(line) && Frame::parse(line).is_callers("clstress");
        self.lines.iter().copied().filter(move |line| !is_ours(line))
    }

    /// Whether the driver made the access, or the earlier one that it conflicts with.
    pub fn concerns_driver(&self, program: &str) -> bool {
        self.places(program).iter().any(Option::is_some)
    }

    /// "ThreadSanitizer: data race in unlink (from clReleaseEvent) and walk (from clFinish)".
    /// `program` is the file name of the executable that called the driver.
    pub fn reason(&self, program: &str) -> String {
        let places = self.places(program).into_iter();
        let mut places = Vec::from_iter(places.map(|it| it.unwrap_or("the caller".into())));
        let link = match self.kind {
            DATA_RACE => {
                // Either access may come first.
                places.sort();
                " and "
            }
            kind if kind.contains("free") => ", freed in ",
            _ => ", allocated in ",
        };
        let lead = if places.is_empty() { "" } else { " in " };
        format!("{}: {}{lead}{}", self.sanitizer.name(), self.kind, places.join(link))
    }

    /// Of the access, and of the earlier access, release or allocation if the report has one.
    fn places(&self, program: &str) -> Vec<Option<String>> {
        let paragraphs = self.lines.chunk_by(|_, next| is_frame(next));
        let mut stacks = paragraphs.filter_map(<[_]>::split_first).filter(|it| !it.1.is_empty());
        let first = stacks.next();
        let is_earlier = |(heading, _): &(&&str, _)| {
            ["Previous ", "freed by", "allocated by"]
                .iter()
                .any(|it| heading.trim().starts_with(it))
        };
        let both = first.into_iter().chain(stacks.next().filter(is_earlier));
        both.map(|(_, frames)| place(frames, program)).collect()
    }
}

/// A reason without the callers of its functions, which differ between programs that meet one bug.
pub(super) fn without_callers(reason: &str) -> String {
    let mut parts = reason.split(" (from ");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once(')').map_or("", |(_, rest)| rest));
    [first].into_iter().chain(rest).collect()
}

fn is_frame(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

fn before<'a>(text: &'a str, end: &str) -> &'a str {
    text.split_once(end).map_or(text, |(start, _)| start)
}

/// The driver's two innermost functions. `None` if its caller made the access.
fn place(frames: &[&str], program: &str) -> Option<String> {
    let frames = frames.iter().map(|line| Frame::parse(line));
    let frames = frames.filter(|frame| !frame.is_runtimes());
    let is_drivers = |frame: &Frame| !frame.is_callers(program);
    let mut names = frames.take_while(is_drivers).map(|frame| frame.name());
    let innermost = names.next()?;
    Some(names.next().map_or(innermost.clone(), |caller| format!("{innermost} (from {caller})")))
}

/// Any part may be empty.
struct Frame<'a> {
    /// With its parameters, in C++.
    function: &'a str,
    source: &'a str,
    /// "libpocl.so.2+0x4f1c".
    address: &'a str,
}

impl<'a> Frame<'a> {
    /// "#0 [0xADDRESS in] [FUNCTION] [FILE:LINE] [(MODULE+0xOFFSET)] [(BuildId: ID)]".
    fn parse(line: &'a str) -> Self {
        let after_word = |text: &'a str| text.split_once(' ').map_or("", |(_, rest)| rest);
        let mut text = after_word(before(line.trim(), " (BuildId"));
        if text.starts_with("0x") {
            text = after_word(text);
            text = text.strip_prefix("in ").unwrap_or(text);
        }
        // The name of a file that has been replaced ends in "(deleted)".
        let module =
            text.rfind("+0x").and_then(|end| before(&text[..end], " (deleted)").rfind('('));
        let (text, address) = text.split_at(module.unwrap_or(text.len()));
        let address = address.trim_matches(['(', ')']).rsplit('/').next().unwrap_or_default();
        let is_source = |word: &str| word == "<null>" || word.contains(['/', '.']);
        let (function, source) = match text.trim().rsplit_once(' ') {
            Some((function, source)) if is_source(source) => (function, source),
            _ => (text.trim(), ""),
        };
        Self { function: function.trim_start_matches("<null>"), source, address }
    }

    fn is_runtimes(&self) -> bool {
        let parts = [self.function, self.source, self.address];
        RUNTIME.iter().any(|name| parts.iter().any(|part| part.contains(name)))
    }

    /// The shim's file has no name, but its functions do.
    fn is_callers(&self, program: &str) -> bool {
        let module = before(self.address, "+0x");
        module == program || module.starts_with(LOADER) || self.function.contains("clstress")
    }

    fn name(&self) -> String {
        match before(&self.function.replace("(anonymous namespace)::", ""), "(") {
            "" => self.address.into(),
            name => name.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Cause, Outcome, Signature, Status};

    const RACE: &str = include_str!("../../tests/drivers/reports/race.txt");

    fn reason(output: &str) -> String {
        SanitizerReport::first_in(output).unwrap().reason("clstress")
    }

    #[test]
    fn a_saved_report_gives_its_kind_and_the_drivers_innermost_functions() {
        assert_eq!(
            reason(&format!("WARNING: slow\n{RACE}")),
            "ThreadSanitizer: data race in POclCreateSubBuffer and \
             pocl_convert_to_subbuffer_migrations (from pocl_create_command_full)"
        );
        assert_eq!(
            reason(include_str!("../../tests/drivers/reports/thread-use-after-free.txt")),
            "ThreadSanitizer: heap-use-after-free in releaseCommandQueue (from \
             POclReleaseCommandQueue), freed in POclReleaseDevice (from POclReleaseContext)"
        );
        assert_eq!(
            reason(include_str!("../../tests/drivers/reports/address-use-after-free.txt")),
            "AddressSanitizer: heap-use-after-free in read_note (from release_buffer), \
             freed in drop_note (from create_buffer)"
        );
    }

    #[test]
    fn neither_our_own_code_nor_a_sanitizer_that_gives_up_is_the_drivers_fault() {
        let ours = include_str!("../../tests/drivers/reports/outside-driver.txt");
        let concerns = |text| SanitizerReport::first_in(text).unwrap().concerns_driver("clstress");
        assert_eq!([RACE, ours].map(concerns), [true, false]);
        for line in [
            "FATAL: ThreadSanitizer: unexpected memory mapping 0x5a5a00000000-0x5a5a00001000",
            "==7==ERROR: AddressSanitizer: allocator is out of memory trying to allocate 0x64 bytes",
        ] {
            assert!(SanitizerReport::first_in(line).is_none());
            assert_eq!(Sanitizer::gave_up(line), Some(line));
        }
    }

    #[test]
    fn a_frame_is_named_by_its_function_or_else_by_its_address() {
        for (line, name) in [
            ("#1 <null> <null> (libcl.so.1+0x4f1c)", "libcl.so.1+0x4f1c"),
            ("#1 0x7f10  (/opt/libcl.so+0x4f) (BuildId: 12ab)", "libcl.so+0x4f"),
            ("#1 0x7f10 in Map<int, Queue>::at(int) const src/map.h:7:3", "Map<int, Queue>::at"),
            ("#1 (anonymous namespace)::drop(Event*) a.cc:1 (libcl.so+0x1)", "drop"),
        ] {
            assert_eq!(Frame::parse(line).name(), name);
        }
    }

    #[test]
    fn one_race_has_one_signature_whichever_access_comes_first_and_whoever_calls() {
        let outcome = |output: &str| Outcome {
            cause: Some(Cause::SanitizerReport),
            ..Outcome::new(Status::Sanitizer, reason(output))
        };
        let mut parts = Vec::from_iter(RACE.split("\n\n"));
        let (heading, write) = parts[0].split_once("  Write").unwrap();
        let read = parts[1].strip_prefix("  Previous read").unwrap();
        let swapped = format!("{heading}  Read{read}\n\n  Previous write{write}");
        parts.splice(..2, [&*swapped]);
        let signature = Signature::of_fault(&outcome(RACE), true);
        assert!(signature.matches(&outcome(&parts.join("\n\n"))));
        assert!(signature.matches(&outcome(&RACE.replace("command_full", "other_caller"))));
        assert!(!signature.matches(&outcome(&RACE.replace("POclCreateSubBuffer", "other"))));
    }
}
