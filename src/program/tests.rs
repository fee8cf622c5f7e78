//! The text, the lint and the shrinker, on files as people write them and on random ones.

use proptest::prelude::*;
use strum::VariantArray;

use super::grammar::{Category, FORMATS, Keyword, Verb};
use super::problem::{Result, Rule};
use super::syntax::print;
use super::*;
use crate::model::{ScenarioFile, made_up};

pub(super) fn program(text: &str) -> Result<Program> {
    let kernels = [("k.cl".into(), "kernel void k() {}".into())].into();
    Program::parse(ScenarioFile { text: text.into(), kernels })
}

pub(super) fn compiled(text: &str) -> Result<CheckedCode> {
    program(text)?.compile(Setting::NOMINAL)
}

/// A file with two queues and a buffer, whose loop begins on line 6. `;` ends a line.
pub(super) fn looping(lines: &str) -> String {
    let lines: String = lines.split(';').map(|line| format!("    {line}\n")).collect();
    format!(
        "each thread:\n  q = queue\n  other = queue out-of-order\n  m = buffer 8KiB\n  loop:\n{lines}"
    )
}

fn built_in_texts() -> Vec<String> {
    crate::scenarios::all()
        .filter_map(|scenario| Some(scenario.program()?.file.text.clone()))
        .collect()
}

#[test]
fn a_keyword_can_name_a_stage_and_a_mode_can_name_an_object() {
    let code = compiled(&looping("stage size;write = buffer 4;fill q write await")).unwrap();
    assert_eq!(code.stages, ["size"]);
    let problem = compiled(&looping("size = buffer 4")).unwrap_err();
    assert_eq!(problem.message, "`size` is a word of the language");
}

#[test]
fn a_later_word_of_the_language_can_still_name_an_object() {
    let lines = "null = buffer 4;uchar = buffer 4;linked = context;clone = queue in linked;\
                 p = program \"k.cl\";k = kernel p \"k\";launch q k null uchar items 1 await";
    let sets = calls_in_code(&compiled(&looping(lines)).unwrap());
    assert_eq!(sets.iter().filter(|call| *call == "clSetKernelArg").count(), 2);
}

#[test]
fn an_option_of_another_verb_is_refused() {
    let problem = compiled(&looping("fill q m blocking")).unwrap_err();
    assert_eq!(problem.message, "`blocking` does not belong here");
    let problem = compiled(&looping("read q m siez 4 await")).unwrap_err();
    assert!(problem.way_out.starts_with("did you mean `size`?"), "{problem}");
}

#[test]
fn what_is_too_large_is_refused() {
    let refusal = |text: String| compiled(&text).unwrap_err().message;
    assert!(refusal("#".repeat(limits::FILE_BYTES + 1)).contains("longer than 64 KiB"));
    let nested = |depth: usize, lines: usize| {
        let repeats = (0..depth).map(|level| format!("{}repeat 3:", " ".repeat(level)));
        looping(
            &repeats
                .chain(vec![format!("{}marker q", " ".repeat(depth)); lines])
                .collect::<Vec<_>>()
                .join(";"),
        )
    };
    assert!(refusal(nested(5, 1)).contains("nested more than 6 deep"));
    assert!(refusal(nested(4, 200)).contains("too large to be checked"));
}

#[test]
fn case_line_ends_and_indents_do_not_matter() {
    let clean = looping("w = write q m at 4KiB;wait w");
    for saved in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace("  ", "\t"),
        clean.replace(' ', "\u{a0}"),
        clean.to_uppercase(),
        clean.replace('\n', "   # why\n\n"),
        clean.replace("4KiB", "4 kib").replace("q m", "q, m"),
    ] {
        assert_eq!(
            program(&saved).unwrap().revision(),
            program(&clean).unwrap().revision(),
            "{saved}"
        );
    }
    assert_ne!(
        program(&clean.replace("4KiB", "8")).unwrap().revision(),
        program(&clean).unwrap().revision()
    );
}

#[test]
fn a_kernels_line_ends_are_no_part_of_the_revision() {
    let file = |end: &str| ScenarioFile {
        text: format!("p = program \"k.cl\"\n{}", looping("read q m await")),
        kernels: [("k.cl".into(), format!("kernel void k() {{{end}}}{end}"))].into(),
    };
    let revision = |end| Program::parse(file(end)).unwrap().revision();
    // As saved runs have them.
    let (with_lf, with_cr_lf) = ("c53d5a84", "4545c43a");
    assert_eq!(["\n", "\r\n", "\r"].map(revision), [with_lf; 3]);
    assert_ne!(revision(" "), with_lf);
    let saved = Program::parse(file("\r\n")).unwrap();
    assert!(saved.had_revision(with_cr_lf) && !saved.had_revision("0000abcd"));
}

#[test]
fn the_manual_has_every_operation_rule_and_header_line() {
    let manual = include_str!("../../docs/language.md").replace("\\|", "|");
    let rules = Rule::VARIANTS.iter().map(ToString::to_string);
    let verbs =
        Verb::VARIANTS.iter().filter(|verb| verb.declaration().category != Category::Structure);
    let formats = Vec::from_iter(FORMATS.iter().map(ToString::to_string));
    let usages = verbs.map(|verb| verb.usage().replace(&formats.join("|"), "FORMAT"));
    for text in usages.chain(rules).chain(formats.clone()) {
        assert!(manual.contains(&format!("`{text}`")), "{text}");
    }
    let examples = manual.split("```text\n").skip(1).filter_map(|rest| rest.split("```").next());
    let examples: Vec<_> = examples.filter(|text| text.contains("loop:")).collect();
    assert!(examples.len() > 2);
    for text in examples {
        let kernels = [("blur.cl".into(), String::new())].into();
        let program = Program::parse(ScenarioFile { text: text.into(), kernels });
        program
            .and_then(|program| program.compile(Setting::NOMINAL))
            .unwrap_or_else(|problem| panic!("{text}{problem}"));
    }
}

#[test]
fn printed_c_makes_every_call_through_a_macro_that_can_lock() {
    let svm = looping("v = svm 4;fill q v await");
    for text in built_in_texts().into_iter().chain([svm]) {
        let run = c::Run { global_lock: true, ..c::Run::default() };
        let c::Test { text, set_up, tear_down, .. } = c::test(&compiled(&text).unwrap(), &run);
        for line in [text, set_up, tear_down].concat().lines() {
            let is_call = |word: &str| word.starts_with("cl") && word.contains(char::is_uppercase);
            let mut before_brackets = line.split('(').map(|part| part.rsplit(' ').next().unwrap());
            let first =
                before_brackets.find(|it| is_call(it) || ["CL", "NEW", "UNCHECKED"].contains(it));
            assert!(!first.is_some_and(is_call), "{line}");
        }
    }
}

#[test]
fn shrinking_keeps_only_what_the_failure_needs() {
    let text = looping(
        "stage a;s = sub m at $align size 1KiB;b = buffer 1KiB copy-host;thread t:;  w = write q s;  flush q;join t;\
         repeat 40:;  fill q b at 4;c = copy q s b size 8 after w;finish q",
    );
    let mut shrinker = Shrinker::new(&program(&text).unwrap(), Setting::NOMINAL);
    while let Some(candidate) = shrinker.candidate() {
        candidate.compile(Setting::NOMINAL).unwrap();
        shrinker
            .answer(["s = sub ", "copy q s b"].iter().all(|it| candidate.file.text.contains(it)));
    }
    let verbs: Vec<_> = shrinker.best().operations().iter().map(|line| line.to_string()).collect();
    assert_eq!(
        verbs,
        [
            "q = queue",
            "m = buffer 8KiB",
            "s = sub m at $align size 1KiB",
            "b = buffer 1KiB",
            "copy q s b await",
        ]
    );
}

#[test]
fn a_queues_first_transfer_is_tried_alone_before_all_else() {
    let text = "each thread:\n q = queue\n r = queue out-of-order\n a = buffer 64\n b = buffer 64\n \
                loop:\n  e = fill r b\n  marker q after e\n  finish r\n  finish q\n";
    let shrinker = Shrinker::new(&program(text).unwrap(), Setting::NOMINAL);
    let lines = Vec::from_iter(shrinker.candidate().unwrap().file.text.lines().map(str::trim));
    let kept = ["r = queue out-of-order", "b = buffer 64", "loop:", "e = fill r b await"];
    assert_eq!(lines[1..], kept);
}

#[test]
fn a_large_program_is_shrunk_in_fewer_failures_than_it_has_kinds_of_needless_lines() {
    let needless = [
        "fill q b await",
        "migrate q b await",
        "copy q b m size 8 await",
        "query b",
        "r = retain b",
        "destructor b",
        "marker q await",
        "barrier q await",
        "flush q",
        "finish q",
    ];
    let lines = format!("b = buffer 1KiB;{};i = image 4,4;write q i await", needless.join(";"));
    let mut shrinker = Shrinker::new(&program(&looping(&lines)).unwrap(), Setting::NOMINAL);
    let mut failures = 0;
    while let Some(candidate) = shrinker.candidate() {
        let fails = ["i = image", " i await"].iter().all(|it| candidate.file.text.contains(it));
        failures += usize::from(fails);
        shrinker.answer(fails);
    }
    assert_eq!(shrinker.best().operations().len(), 3);
    assert!(failures < needless.len(), "{failures}");
}

#[test]
fn shrinking_gives_up_clones_formats_and_command_buffers() {
    let text = looping(
        "p = program add unbuilt;build p notified;k = kernel p;i = image 4,4 rgba16;c = clone k m;\
         cb = command-buffer q:;  launch q c;  fill q i;enqueue q cb await",
    );
    let mut shrinker = Shrinker::new(&program(&text).unwrap(), Setting::NOMINAL);
    while let Some(candidate) = shrinker.candidate() {
        let text = &candidate.file.text;
        shrinker.answer(["launch ", "i = image", "fill q i"].iter().all(|it| text.contains(it)));
    }
    let lines: Vec<_> = shrinker.best().operations().iter().map(|line| line.to_string()).collect();
    for plain in ["p = program add", "i = image 4,4", "launch q k m"] {
        assert!(lines.iter().any(|line| line.trim_end_matches(" await") == plain), "{lines:?}");
    }
    assert_eq!(lines.len(), 7, "{lines:?}");
}

/// A write on each of two queues in turn, and the lines that order it before the next.
fn relay(ways: &[u8]) -> Vec<(String, bool)> {
    let (mut lines, mut after) = (Vec::new(), String::new());
    for (number, way) in ways.iter().enumerate() {
        let (queue, event) = (["q", "other"][number % 2], format!("e{number}"));
        lines.push((
            format!(
                "{event} = {} {queue} m{}",
                ["write", "fill", "migrate"][number % 3],
                std::mem::take(&mut after)
            ),
            false,
        ));
        match way {
            _ if number + 1 == ways.len() => lines.extend([
                (format!("wait {event}"), true),
                (format!("expect complete {event}"), false),
            ]),
            0 => lines.push((format!("wait {event}"), true)),
            1 => lines.push((format!("finish {queue}"), true)),
            2 => lines.extend([
                (format!("c{number} = on {event}:"), false),
                (format!("flush {queue}"), true),
                (format!("await c{number}"), true),
            ]),
            _ => {
                lines.push((format!("flush {queue}"), true));
                after = format!(" after {event}");
            }
        }
    }
    lines
}

/// A built-in file with some of its words and lines swapped for others'.
fn mangled() -> impl Strategy<Value = String> {
    let texts = built_in_texts();
    let mut pieces: Vec<String> = texts
        .iter()
        .flat_map(|text| text.split_whitespace().chain(text.lines()))
        .map(String::from)
        .collect();
    pieces.extend(Keyword::VARIANTS.iter().map(ToString::to_string));
    pieces.extend(
        ["0", "99999999999999999999", "1023GiB", "1,2,3,4", "-1.5", "\"", "é", "\0", "\n"]
            .map(String::from),
    );
    let edit = (any::<prop::sample::Index>(), prop::sample::select(pieces), any::<bool>());
    (prop::sample::select(texts), prop::collection::vec(edit, 0..4)).prop_map(|(text, edits)| {
        let mut words: Vec<_> = text
            .split_inclusive([' ', '\n'])
            .skip_while(|word| !word.contains("each"))
            .map(String::from)
            .collect();
        for (at, piece, keeps) in edits {
            let word = at.get_mut(&mut words);
            let end = word.chars().last().unwrap_or(' ');
            *word = if keeps {
                format!("{} {piece}{end}", word.trim_end())
            } else {
                format!("{piece}{end}")
            };
        }
        words.concat()
    })
}

/// The name of each OpenCL call in the printed C, sorted.
fn calls_in_c(code: &Code) -> Vec<String> {
    let c::Test { text, set_up, tear_down, .. } = c::test(code, &c::Run::default());
    let source = [text, set_up, tear_down].concat();
    let word_before = |(at, _)| source[..at].rsplit(|c: char| !c.is_alphanumeric()).next();
    let words = source.match_indices('(').filter_map(word_before);
    let calls = words.filter(|word| word.starts_with("cl") && word.contains(char::is_uppercase));
    let mut calls: Vec<_> = calls.map(String::from).collect();
    calls.sort();
    calls
}

/// The same of the code that the interpreter runs.
fn calls_in_code(code: &Code) -> Vec<String> {
    fn calls_in(steps: &[code::Step]) -> Vec<String> {
        use code::Step::*;
        let of_step = |step: &code::Step| match step {
            Call(invocation) => vec![invocation.call.to_string()],
            Repeat { body, .. } | If(_, body) | Mapped(_, body) => calls_in(body),
            _ => Vec::new(),
        };
        steps.iter().flat_map(of_step).collect()
    }
    let parts = code.roles.iter().chain([&code.shared]);
    let steps = parts.flat_map(|part| [&part.set_up, &part.cycle, &part.check, &part.tear_down]);
    let steps = steps.chain(code.routines.iter().map(|routine| &routine.steps));
    let mut calls: Vec<_> = steps.flat_map(|steps| calls_in(steps)).collect();
    calls.sort();
    calls
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..made_up::seeded() })]

    #[test]
    fn no_text_panics_and_what_parses_survives_a_round_trip(text in prop_oneof![9 => mangled(), 1 => prop::collection::vec(any::<char>(), 0..40).prop_map(String::from_iter)]) {
        match parse(&text) {
            Ok(mut statements) => {
                let reparsed = parse(&print(&statements)).unwrap();
                assert_eq!(reparsed, statements);
                syntax::number_lines(&mut statements);
                let lines = |all| Vec::from_iter(syntax::flatten(all).iter().map(|it| it.line));
                assert_eq!(lines(&reparsed), lines(&statements));
            }
            Err(problem) => assert!(problem.render("f", &text).contains("help")),
        }
        match compiled(&text) {
            Ok(code) => assert_eq!(calls_in_c(&code), calls_in_code(&code), "{text}"),
            Err(problem) => assert!(problem.render("f", &text).contains("help")),
        }
    }
}

proptest! {
    #![proptest_config(made_up::seeded())]

    #[test]
    fn no_needed_wait_or_flush_can_go(ways in prop::collection::vec(0..4u8, 1..7)) {
        let lines = relay(&ways);
        let without = |gone: Option<usize>| {
            let kept = lines.iter().enumerate().filter(|(at, _)| Some(*at) != gone);
            compiled(&looping(&kept.map(|(_, (line, _))| line.as_str()).collect::<Vec<_>>().join(";")))
        };
        without(None).unwrap();
        for (at, _) in lines.iter().enumerate().filter(|(_, (_, needed))| *needed) {
            assert!(without(Some(at)).is_err_and(|problem| problem.rule.is_some()), "{lines:?} without {at}");
        }
    }
}
