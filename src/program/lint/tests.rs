//! Each rule refuses its mistake, and allows the way out that it names.

use crate::model::Call;
use crate::program::Setting;
use crate::program::code::Step;
use crate::program::problem::Rule;
use crate::program::tests::{compiled, looping, program};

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
            9,
            "u = user-event;marker q after u;thread t:;  finish q;join t;set u",
            "u = user-event;marker q after u;thread t:;  flush q;join t;set u;finish q",
        ),
        (
            SetBeforeBlocking,
            8,
            "u = user-event;marker other after u;read other m blocking;set u;finish other",
            "u = user-event;marker other after u;read q m blocking;set u;finish other",
        ),
        (
            SetBeforeBlocking,
            10,
            "u = user-event;marker other after u;e = read other m;flush other;marker q after e await;set u;finish other",
            "u = user-event;marker other after u;e = read other m;flush other;marker q await;set u;finish other",
        ),
        (
            SetBeforeBlocking,
            10,
            "u = user-event;thread t:;  signal begun;await begun;finish q;set u;thread t:;  marker q after u;join t;finish q",
            "u = user-event;thread t:;  signal begun;await begun;finish q;set u;join t;marker q after u await",
        ),
        (
            OrderedAccess,
            7,
            "write other m size 8;write other m at 4;finish other",
            "write other m size 4;write other m at 4;finish other",
        ),
        (
            OrderedAccess,
            7,
            "write q m size 4;write other m at 4 await;finish q",
            "write q m size 4 await;write other m at 4 await",
        ),
        (
            OrderedAccess,
            6,
            "read other m await;finish q;write q m",
            "finish q;read other m await;write q m",
        ),
        (Complete, 8, "finish q;own = queue;marker own", "finish q;own = queue;marker q"),
        (
            Callbacks,
            9,
            "b = queue;e = marker q await;on e:;  release b",
            "b = buffer 4;e = marker q await;on e:;  release b",
        ),
        (
            Callbacks,
            9,
            "b = buffer 4;e = marker q await;on e:;  release b;u = user-event;set u",
            "b = buffer 4;e = marker q await;on e:;  release e;u = user-event;set u",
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
        (
            Lifetime,
            8,
            "b = buffer 4;i = image-over b;release b i",
            "b = buffer 4;i = image-over b;release i b",
        ),
        (
            OrderedAccess,
            8,
            "i = image-over m;write q i;read other m await;finish q",
            "i = image-over m;write q i await;read other m await",
        ),
        (
            Lifetime,
            11,
            "p = program add;k = kernel p;b = buffer 4;c = clone k b;release b;launch q c await",
            "p = program add;k = kernel p;b = buffer 4;c = clone k b;release k;launch q c await",
        ),
        (
            Lifetime,
            9,
            "p = program add unbuilt;thread t:;  build p;k = kernel p",
            "p = program add unbuilt;thread t:;  query p;build p;k = kernel p",
        ),
        (
            Complete,
            9,
            "c = command-buffer q:;  fill q m;enqueue q c;enqueue q c await",
            "c = command-buffer q:;  fill q m;enqueue q c await;enqueue q c await",
        ),
        (
            OrderedAccess,
            9,
            "c = command-buffer q:;  fill q m;enqueue q c;read other m await;finish q",
            "c = command-buffer q:;  fill q m;read other m await;enqueue q c await",
        ),
        (
            Lifetime,
            9,
            "b = buffer 4;c = command-buffer q:;  fill q b;release b c",
            "b = buffer 4;c = command-buffer q:;  fill q b;release c b",
        ),
        (
            OrderedAccess,
            8,
            "v = svm 4;fill q v;free other v await;finish q",
            "v = svm 4;fill q v;free q v await",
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
fn threads_do_not_all_change_one_object() {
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
fn threads_may_change_their_own_parts_of_a_buffer() {
    let file = |parts: [&str; 2]| {
        let role = |(name, part)| {
            format!("role {name}:\n q = queue\n own = {part}\n loop:\n  write q own await\n")
        };
        let roles: String = ["one", "two"].into_iter().zip(parts).map(role).collect();
        program(&format!("all = buffer 32KiB\n{roles}")).unwrap()
    };
    let legal_counts = |parts| {
        let is_legal =
            |&threads: &u32| file(parts).compile(Setting { threads, ..Setting::NOMINAL }).is_ok();
        Vec::from_iter([2, 3, 4, 9].into_iter().filter(is_legal))
    };
    let halves = ["sub all at 0 size 4KiB", "sub all at 4KiB size 4KiB"];
    assert_eq!(legal_counts(halves), [2]);
    file(halves).compile_nominal().unwrap();
    assert_eq!(legal_counts(["slice all 4KiB"; 2]), [2, 3, 4]);
    for other in ["slice all 8KiB", "sub all at 4KiB size 4KiB", "retain all"] {
        assert_eq!(legal_counts(["slice all 4KiB", other]), [0; 0], "{other}");
    }
}

#[test]
fn a_wait_on_a_shared_queue_may_meet_another_threads_user_event() {
    let text = "q = queue\neach thread:\n loop:\n  u = user-event\n  finish q\n  set u";
    assert_eq!(compiled(text).unwrap_err().rule, Some(Rule::SetBeforeBlocking));
}

#[test]
fn what_the_last_cycle_leaves_in_flight_is_finished() {
    let begins_with_finish = |lines| {
        let code = compiled(&looping(lines)).unwrap();
        matches!(&code.roles[0].tear_down[0], Step::Call(first) if first.call == Call::clFinish)
    };
    assert!(begins_with_finish("read q m blocking;write q m"));
    assert!(!begins_with_finish("write q m;read q m blocking"));
}

#[test]
fn a_mapping_may_last_for_the_whole_loop() {
    let rule = |line: &str, end: &str| {
        let start = "each thread:\n q = queue\n m = buffer 4\n view = map q m read blocking";
        compiled(&format!("{start}\n loop:\n  {line} await\n {end}")).err().map(|it| it.rule)
    };
    assert_eq!(rule("read q m", "unmap q view await"), None);
    assert_eq!(rule("write q m", "unmap q view await"), Some(Some(Rule::OrderedAccess)));
    assert_eq!(rule("read q m", "unmap q view"), Some(Some(Rule::Complete)));
    assert_eq!(rule("read q m", ""), Some(Some(Rule::Lifetime)));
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
        ("p = program add unbuilt;k = kernel p", "is not built"),
        ("p = program add;build p", "built twice"),
        ("p = program mix from-il", "only `add`"),
        ("p = program sample;k = kernel p;launch q k m m", "a sampler"),
        (
            "p = program \"k.cl\";k = kernel p \"k\";launch q k uchar 256 items 1",
            "too large for a `uchar`",
        ),
        (
            "p = program \"k.cl\";k = kernel p \"k\";launch q k int2 1 items 1",
            "a value of its `int2`",
        ),
        ("a = image 2,2;b = image 2,2 rgba16;copy q a b", "two formats"),
        ("c = command-buffer q:;  read q m", "in a command buffer"),
        ("c = command-buffer q:;  fill q m at 0|4", "one value of a list"),
        ("c = command-buffer q:;enqueue other c await", "another queue"),
        ("c = context;repeat 2:;  destructor c", "does not delete"),
        ("u = usm 4;view = map q u read", "cannot be mapped"),
        ("stage cycle", "sum of all stages"),
    ] {
        let problem = compiled(&looping(lines)).expect_err(lines).to_string();
        assert!(problem.contains(message), "{lines}: {problem}");
    }
}
