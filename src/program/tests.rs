//! The text, the lint and the shrinker, on files as people write them and on random ones.

use proptest::prelude::*;
use strum::VariantArray;

use super::grammar::{Category, Keyword, Verb};
use super::problem::{Result, Rule};
use super::syntax::print;
use super::*;
use crate::model::{ScenarioFile, made_up};

fn program(text: &str) -> Result<Program> {
    let kernels = [("k.cl".into(), "kernel void k() {}".into())].into();
    Program::parse(ScenarioFile { text: text.into(), kernels })
}

fn compiled(text: &str) -> Result<CheckedCode> {
    program(text)?.compile(Setting::NOMINAL)
}

/// A file with two queues and a buffer, whose loop begins on line 6. `;` ends a line.
fn looping(lines: &str) -> String {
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
fn only_opencl_3_promises_that_a_blocking_write_is_complete() {
    let text = looping("write q m blocking;read other m await");
    assert_eq!(compiled(&text).err().and_then(|problem| problem.rule), Some(Rule::OrderedAccess));
    assert_eq!(compiled(&format!("opencl 3\n{text}")).unwrap().needs.opencl, (3, 0));
    assert!(program(&format!("opencl 2\n{text}")).is_err());
}

#[test]
fn each_rule_refuses_its_mistake_and_allows_the_way_out() {
    use Rule::*;
    for (rule, line, illegal, legal) in [
        (
            OrderedAccess,
            7,
            "write q m;read other m await;finish q",
            "write q m await;read other m await",
        ),
        (
            OrderedAccess,
            7,
            "write other m;read other m;finish other",
            "write other m;barrier other;read other m;finish other",
        ),
        (
            OrderedAccess,
            8,
            "write other m;marker other;read other m;finish other",
            "write other m;e = marker other;read other m after e await",
        ),
        (
            OrderedAccess,
            7,
            "read q m;migrate other m await;finish q",
            "read q m;read other m await;finish q",
        ),
        (
            OrderedAccess,
            8,
            "s = sub m at $align size 4;fill q s;read other m await;finish q",
            "s = sub m at $align size 4;t = sub m at 0 size 4;fill q s;read other t await;finish q",
        ),
        (
            OrderedAccess,
            7,
            "p = map q m read blocking;fill q m;unmap q p await",
            "p = map q m read blocking;read q m;unmap q p await",
        ),
        (
            OrderedAccess,
            8,
            "thread t:;  write q m;read q m;join t;finish q",
            "thread t:;  write q m;join t;read q m;finish q",
        ),
        (
            OrderedAccess,
            7,
            "write q m blocking;read other m await;finish q",
            "read q m blocking;write other m await",
        ),
        (
            OrderedAccess,
            8,
            "s = svm 4;fill q s;release s;finish q",
            "s = svm 4;fill q s;finish q;release s",
        ),
        (
            Flushed,
            7,
            "w = write q m;read other m after w await",
            "w = write q m;flush q;read other m after w await",
        ),
        (Flushed, 7, "w = write q m;poll w;finish q", "w = write q m;flush q;poll w;finish q"),
        (Flushed, 8, "w = write q m;c = on w:;await c", "w = write q m;c = on w:;flush q;await c"),
        (
            NoRelease,
            8,
            "b = buffer 4;u = user-event;release b;set u",
            "b = buffer 4;u = user-event;set u;release b",
        ),
        (
            NoRelease,
            9,
            "b = buffer 4;thread t:;  release b;u = user-event;set u",
            "b = buffer 4;thread t:;  release b;join t;u = user-event;set u",
        ),
        (
            SetBeforeBlocking,
            8,
            "u = user-event;fill q m after u;finish q;set u",
            "u = user-event;fill q m after u;thread t:;  finish q;set u",
        ),
        (
            SetBeforeBlocking,
            8,
            "u = user-event;thread t:;  finish q;join t;set u",
            "u = user-event;thread t:;  marker q;join t;set u;finish q",
        ),
        (NoCycle, 6, "u = user-event", "u = user-event;set u"),
        (NoCycle, 8, "u = user-event;set u;set u", "u = user-event;v = user-event;set u v"),
        (
            NoCycle,
            8,
            "u = user-event;c = on u:;await c;set u",
            "u = user-event;c = on u:;set u;await c",
        ),
        (
            NoCycle,
            7,
            "u = user-event;on u:;  set u",
            "u = user-event;v = user-event;on v:;  set u;set v",
        ),
        (Callbacks, 8, "e = marker q await;on e:;  finish q", "e = marker q await;on e:;  flush q"),
        (
            Callbacks,
            8,
            "e = marker q await;on e:;  read q m blocking",
            "e = marker q await;c = on e:;  read q m;await c;finish q",
        ),
        (
            OneThreadPerKernel,
            11,
            "p = program add;k = kernel p;b = buffer 4;thread t:;  launch q k b await;launch q k m await",
            "p = program add;k = kernel p;b = buffer 4;thread t:;  launch q k b await;join t;launch q k m await",
        ),
        (
            Complete,
            9,
            "w = write q m;flush q;poll w;expect complete w;wait w",
            "w = write q m;flush q;poll w;wait w;expect complete w",
        ),
        (Complete, 6, "fill q m", "fill q m await"),
        (Complete, 7, "repeat 2:;  read q m;finish q", "repeat 2:;  fill q m;finish q"),
        (
            Complete,
            7,
            "p = map q m read;unmap q p await",
            "p = map q m read;wait p;unmap q p await",
        ),
        (
            Complete,
            7,
            "e = marker q;expect pending e;finish q",
            "u = user-event;e = marker q after u;expect pending e;set u;finish q",
        ),
        (
            Lifetime,
            8,
            "b = buffer 4;release b;fill q b await",
            "b = buffer 4;c = retain b;release b;fill q c await",
        ),
        (Lifetime, 6, "release m", "b = retain m;release b"),
        (
            Lifetime,
            8,
            "thread t:;  b = buffer 4;fill q b await",
            "thread t:;  b = buffer 4;  signal made;await made;fill q b await",
        ),
        (Lifetime, 6, "p = map q m read blocking", "p = map q m read blocking;unmap q p await"),
        (
            Complete,
            9,
            "c = context;own = queue in c;e = marker own;release c own;wait e",
            "c = context;own = queue in c;b = buffer 4 in c;e = marker own;release c own;wait e",
        ),
        (
            Complete,
            12,
            "c = context;own = queue in c;e = marker own;thread t:;  wait e;release c;release own",
            "c = context;own = queue in c;e = marker own;thread t:;  wait e;  release c;release own",
        ),
        (
            Mappings,
            7,
            "a = map q m read await;b = map q m read size 4 await;unmap q b;unmap q a await",
            "a = map q m read await;b = map q m read at 4 await;unmap q b;unmap q a await",
        ),
        (
            Mappings,
            7,
            "a = map q m read size 4 await;b = map q m read size 4|8 await;unmap q b;unmap q a await",
            "a = map q m read size 4 await;b = map q m read size 4 await;unmap q b;unmap q a await",
        ),
        (
            Mappings,
            9,
            "thread t:;  a = map q m read await;  unmap q a await;b = map q m read size 4 await;unmap q b await",
            "a = map q m read await;unmap q a;b = map q m read size 4 await;unmap q b await",
        ),
        (
            Mappings,
            8,
            "v = svm 8;a = map q v read await;b = map q v read await;unmap q b;unmap q a await",
            "v = svm 8;a = map q v read size 4 await;b = map q v read at 4 await;unmap q b;unmap q a await",
        ),
        (
            Mappings,
            9,
            "v = svm 8;a = map q v read await;unmap q a;b = map other v read await;unmap q b await",
            "v = svm 8;a = map q v read await;unmap q a;b = map q v read await;unmap q b await",
        ),
        (
            Arguments,
            9,
            "p = program \"k.cl\";k = kernel p \"k\";launch q k m 1 items 1;launch q k m items 1 await",
            "p = program \"k.cl\";k = kernel p \"k\";launch q k m 1 items 1;launch q k m 2 items 1 await",
        ),
        (NoGrowth, 6, "destructor m", "s = sub m at 0 size 4;destructor s"),
        (NoGrowth, 7, "b = retain m;destructor b", "b = buffer 4;repeat 2:;  destructor b"),
    ] {
        let problem = compiled(&looping(illegal)).expect_err(illegal);
        assert_eq!((problem.rule, problem.line), (Some(rule), line), "{illegal}: {problem}");
        compiled(&looping(legal)).unwrap_or_else(|problem| panic!("{legal}: {problem}"));
    }
}

#[test]
fn a_repeat_is_followed_until_its_passes_are_alike() {
    let rule = |lines: String| compiled(&looping(&lines)).err().map(|problem| problem.rule);
    // Each pass moves the names one on, so `a` follows the first command for three passes.
    let chain = |first: &str, passes: u32, last: &str| {
        let names = ["a", "b", "c", "d"].map(|name| format!("{name} = marker other after first"));
        format!(
            "free = marker other await;{first};{};repeat {passes}:;  a = marker other after b;  \
             b = marker other after c;  c = marker other after d;  d = marker other after free;\
             {last};finish other",
            names.join(";")
        )
    };
    for (first, last, broken) in [
        ("first = user-event", "expect pending a;set first", Rule::Complete),
        ("first = fill other m", "read other m after a", Rule::OrderedAccess),
    ] {
        assert_eq!(rule(chain(first, 3, last)), None);
        for passes in [4, 1_000_000] {
            assert_eq!(rule(chain(first, passes, last)), Some(Some(broken)), "{passes}");
        }
    }
    // Two names that swap their events never settle.
    let swap = |passes: u32| {
        format!(
            "b = marker other;u = user-event;a = marker other after u;repeat {passes}:;  \
             t = marker other after a;  a = marker other after b;  b = marker other after t;\
             expect pending a;set u;finish other"
        )
    };
    assert_eq!([20, 21].map(swap).map(rule), [None, Some(Some(Rule::Complete))]);
}

#[test]
fn threads_map_what_they_share_in_one_way() {
    let rule = |header: &str, memory: &str, regions: [&str; 2]| {
        let role = |(name, region)| {
            format!("role {name}:\n loop:\n  p = map q m read {region} await\n  unmap q p await\n")
        };
        let roles: String = ["one", "two"].into_iter().zip(regions).map(role).collect();
        compiled(&format!("{header}\nq = queue\nm = {memory} 8\n{roles}")).err().map(|it| it.rule)
    };
    let refused = Some(Some(Rule::Mappings));
    assert_eq!(rule("", "buffer", ["", ""]), None);
    assert_eq!(rule("", "buffer", ["", "at 4"]), None);
    assert_eq!(rule("", "buffer", ["", "size 4"]), refused);
    assert_eq!(rule("", "buffer", ["size 4|8", "at 4"]), refused);
    assert_eq!(rule("", "svm", ["size 4", "at 4"]), refused);
    assert_eq!(rule("threads 1", "svm", ["", ""]), None);
}

#[test]
fn numbers_with_commas_are_never_several_arguments() {
    let launch = |arguments: &str| {
        let kernel = "p = program \"k.cl\";k = kernel p \"k\"";
        compiled(&looping(&format!("{kernel};launch q k m {arguments} items 1 await")))
    };
    for list in ["0.25,0.5,0.75,1.0", "0.25, 0.5", "-1.5,-2.5", "1,0.5", "0.5,1", "1,2,0.5"] {
        let problem = launch(list).expect_err(list);
        assert!(problem.line == 8 && problem.way_out.contains("vector"), "{list}: {problem}");
    }
    launch("0.25 -0.5 1,").unwrap();
}

#[test]
fn what_all_threads_share_is_only_read() {
    let shared = |line| {
        format!(
            "p = program add\nk = kernel p\nm = buffer 4 copy-host\nq = queue\neach thread:\n  own = buffer 4\n  loop:\n    {line} await"
        )
    };
    assert_eq!(compiled(&shared("fill q m")).unwrap_err().rule, Some(Rule::OrderedAccess));
    assert_eq!(
        compiled(&shared("launch q k own")).unwrap_err().rule,
        Some(Rule::OneThreadPerKernel)
    );
    compiled(&shared("copy q m own")).unwrap();
}

#[test]
fn a_call_that_a_driver_would_refuse_is_named() {
    for (lines, message) in [
        ("raed q m", "did you mean `read`?"),
        ("read q m awiat", "did you mean `await`?"),
        ("read m q", "`m` is a memory object, where a queue belongs"),
        ("read q m at 8KiB", "not inside `m`"),
        ("read q m at 0|4 size 8KiB", "not inside `m`"),
        ("read q m size 6", "cuts through a word"),
        ("read q m at 0,0 size 8,2", "has no rows"),
        ("copy q m m size 8 to 4", "overlap"),
        ("s = sub m at 4 size 4", "multiple of $align"),
        ("c = context;b = buffer 4 in c;fill q b", "different contexts"),
        ("p = program add;k = kernel p;launch q k m items 10 group 3", "do not divide"),
        ("p = program add;k = kernel p;launch q k m at 1 items 2048", "beyond its buffer"),
        ("p = program add;k = kernel p;b = buffer 4 read-only;launch q k b", "which is read-only"),
        ("p = program \"gone.cl\"", "gone.cl is missing"),
        ("u = user-event;fail u", "counts crashes"),
        ("b = buffer 1/0", "divided by 0"),
        ("b = buffer 4 MB", "`mb` does not belong"),
        ("sleep 5", "no time"),
        ("repeat 1001:;  repeat 1000:;    flush q", "from 1 to 1000000 times"),
        ("stage cycle", "sum of all stages"),
    ] {
        let problem = compiled(&looping(lines)).expect_err(lines).to_string();
        assert!(problem.contains(message), "{lines}: {problem}");
    }
}

#[test]
fn a_keyword_can_name_a_stage_and_a_mode_can_name_an_object() {
    let code = compiled(&looping("stage size;write = buffer 4;fill q write await")).unwrap();
    assert_eq!(code.stages, ["size"]);
    let problem = compiled(&looping("size = buffer 4")).unwrap_err();
    assert_eq!(problem.message, "`size` is a word of the language");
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
    for text in verbs.map(|verb| verb.usage()).chain(rules) {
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
            _ if number + 1 == ways.len() => lines.push((format!("wait {event}"), true)),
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
