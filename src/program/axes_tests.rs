//! A file's own axes, and the built-in ones that it follows.

use super::code::{Part, Step};
use super::{Program, Setting, Shrinker, syntax};
use crate::model::{Call, Config, Contexts, FileAxis, ScenarioFile, Sharing};

const THREADS: &str = "each thread:\n  q = queue\n  m = buffer 1KiB\n  loop:\n    read q m await\n";

fn parsed(text: &str) -> Result<Program, String> {
    let file = ScenarioFile { text: text.into(), ..ScenarioFile::default() };
    Program::parse(file).map_err(|problem| problem.to_string())
}

fn with(axis: &str, value: u32) -> Setting {
    let file_axes = [(axis.parse::<FileAxis>().unwrap(), value)].into();
    Setting::nominal(&Config { threads: 2, file_axes, ..Config::default() })
}

#[test]
fn a_list_is_spelt_as_a_flags_is_and_prints_as_it_reads() {
    for (line, values) in [
        ("axis n = 3", &[3][..]),
        ("AXIS\tN=1, 2 ,2,0 # four", &[1, 2, 0]),
        ("axis n = 1..9:x2", &[1, 2, 4, 8, 9]),
        ("axis n = 4KiB..16K:x2", &[4096, 8192, 16384]),
    ] {
        let program = parsed(&format!("{line}\n{THREADS}")).unwrap();
        assert_eq!(program.values_of("n".parse().unwrap()), Some(values), "{line}");
        let printed = syntax::print(&program.statements);
        assert_eq!(parsed(&printed).unwrap().statements, program.statements, "{printed}");
    }
    assert!(parsed(&THREADS.replace("q = ", "axis = ").replace(" q ", " axis ")).is_ok());
}

#[test]
fn a_bad_axis_is_refused_with_its_cause() {
    let seven = String::from_iter((0..7).map(|n| format!("axis a{n} = 1\n")));
    for (line, cause) in [
        ("axis", "axis NAME = LIST"),
        ("axis n 1,2", "axis NAME = LIST"),
        ("axis n =", "a value is missing"),
        ("axis n = 1,,2", "a value is missing"),
        ("axis n = 1.5", "not a whole number"),
        ("axis n = -1", "not a whole number"),
        ("axis n = 8..1", "runs backwards"),
        ("axis n = 0..8:x2", "never gets past 0"),
        ("axis n = 1..4000000000", "more than 256 values"),
        ("axis n = 8GiB", "not below 4 GiB"),
        ("axis my-n = 1", "letters, digits and _"),
        ("axis 名前 = 1", "letters, digits and _"),
        ("axis Mem = 1", "built-in parameter"),
        ("axis depth = 1", "built-in axis --depth"),
        ("axis queue = private", "write `queue $queue`"),
        ("axis n = 1\naxis N = 2", "line 2: a second axis `n`"),
        (&seven, "more than 6 axes"),
        ("axis batch = 1\nwork $bacth", "did you mean `batch`?"),
        ("other = queue $queue", "`$queue` cannot stand here"),
    ] {
        let refusal = parsed(&format!("{line}\n{THREADS}")).unwrap_err();
        assert!(refusal.contains(cause), "{line}: {refusal}");
    }
}

#[test]
fn the_revision_ignores_the_lists_and_the_code_follows_the_value() {
    let text = |list| format!("axis n = {list}\n{}", THREADS.replace("1KiB", "$n*1KiB"));
    let program = parsed(&text("2,3")).unwrap();
    assert_eq!(program.revision(), parsed(&text("5")).unwrap().revision());
    let bytes = |setting| program.compile(setting).unwrap().cycle_bytes;
    assert_eq!([Setting::NOMINAL, with("n", 7)].map(bytes), [2048, 7168]);
}

#[test]
fn a_shrunk_file_keeps_only_the_value_that_failed() {
    let text =
        format!("axis n = 1,4,8\n{}    write q m await\n", THREADS.replace("1KiB", "$n*1KiB"));
    let shrinker = Shrinker::new(&parsed(&text).unwrap(), with("n", 4));
    assert!(shrinker.candidate().unwrap().file.text.starts_with("axis n = 4\n"));
}

#[test]
fn queues_and_contexts_are_made_where_the_config_says() {
    let text = format!("p = program add\n{}", THREADS.replace("queue", "queue $queue"));
    let program = parsed(&text).unwrap();
    let made_by_each_thread = |queue, context| {
        let config = Config { threads: 2, queue: Some(queue), context, ..Config::default() };
        let code = program.compile(Setting::nominal(&config)).unwrap();
        let makes = |part: &Part, call| {
            part.set_up.iter().any(|step| matches!(step, Step::Call(it) if it.call == call))
        };
        [Call::clCreateCommandQueue, Call::clCreateContext, Call::clBuildProgram].map(|call| {
            assert_ne!(makes(&code.shared, call), makes(&code.roles[0], call), "{call}");
            makes(&code.roles[0], call)
        })
    };
    assert_eq!(made_by_each_thread(Sharing::Private, None), [true, false, false]);
    assert_eq!(made_by_each_thread(Sharing::Shared, None), [false; 3]);
    assert_eq!(made_by_each_thread(Sharing::Private, Some(Contexts::Private)), [true; 3]);
    assert!(!parsed(&format!("common = queue\n{THREADS}")).unwrap().allows_context_each());
}

/// Otherwise `tune`, which tries it, would find a legal file illegal.
#[test]
fn every_built_in_file_that_allows_a_context_each_is_legal_with_it() {
    let programs = crate::scenarios::all().filter_map(|it| Some((&it.name, it.program()?)));
    let allowing = Vec::from_iter(programs.filter(|(_, program)| program.allows_context_each()));
    assert!(allowing.len() > 3);
    for (name, program) in allowing {
        let each = Setting { context_each: true, ..Setting::NOMINAL };
        program.compile(each).unwrap_or_else(|problem| panic!("{name}: {problem}"));
    }
}
