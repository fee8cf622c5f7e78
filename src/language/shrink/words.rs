//! One line with fewer words, or with plainer ones.

use crate::language::compiler::words::KEYWORDS;
use crate::language::syntax::{Statement, Word};

/// The verbs whose words are all names, of which any may go.
const LISTS: [&str; 7] = ["wait", "expect", "release", "set", "fail", "await", "join"];
/// The options that take one more word.
const WITH_VALUE: [&str; 11] =
    ["at", "count", "device", "for", "group", "groups", "in", "items", "pitch", "size", "to"];
/// Options that go only as a set.
pub const REGION: [&str; 4] = ["at", "size", "pitch", "to"];

const SMALL_SIDE: u64 = 64;
const SMALL_BYTES: u64 = 4 * SMALL_SIDE * SMALL_SIDE;

pub fn fewer_words(Statement { verb, words, .. }: &Statement) -> Vec<Vec<Word>> {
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
    let mut fewer = vec![
        without_options(words, &REGION),
        without_options(words, &["at", "to"]),
        without_options(words, &["at", "items", "groups", "group"]),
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
pub fn without_names(
    verb: &str,
    words: &[Word],
    is_gone: &dyn Fn(&str) -> bool,
) -> Option<Vec<Word>> {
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

/// The words without these options, and without what each takes.
pub fn without_options(words: &[Word], options: &[&str]) -> Vec<Word> {
    let is_one_of = |word: &Word, options: &[&str]| options.iter().any(|option| word.is(option));
    let (mut kept, mut rest) = (Vec::new(), words.iter().peekable());
    while let Some(word) = rest.next() {
        if !is_one_of(word, options) {
            kept.push(word.clone());
        } else if is_one_of(word, &WITH_VALUE) {
            rest.next();
        } else if word.is("after") {
            while rest.next_if(|word| !is_one_of(word, KEYWORDS)).is_some() {}
        }
    }
    kept
}

/// The same memory object at a size that any driver treats as small.
pub fn smaller(statement: &Statement) -> Option<Statement> {
    let (size, rest) = statement.words.split_first()?;
    let numbers: Vec<u64> =
        size.to_string().split(',').map(str::parse).collect::<Result<_, _>>().ok()?;
    let size = match (statement.verb.as_str(), &numbers[..]) {
        ("buffer" | "svm", &[bytes]) if bytes > SMALL_BYTES => Word::number(SMALL_BYTES),
        ("image", &[width, height]) if width.min(height) > SMALL_SIDE => {
            Word::numbers(&[SMALL_SIDE; 2])
        }
        _ => return None,
    };
    Some(Statement {
        words: [size].into_iter().chain(rest.iter().cloned()).collect(),
        ..statement.clone()
    })
}

/// Lines that do something like this one with a more ordinary call.
pub fn plainer(statement: &Statement) -> Vec<Statement> {
    let Statement { verb, words, .. } = statement;
    let with = |verb: &str, words| Statement { verb: verb.into(), words, ..statement.clone() };
    let others = ["read", "write", "overwrite", "to-host", "discard"];
    let after = words.iter().position(|word| word.is("after") || word.is("await"));
    // The queue, one of the next words as its memory, and the wait.
    let on = |memory: usize| {
        let objects = [words.first(), words.get(memory)].into_iter().flatten();
        objects.chain(&words[after.unwrap_or(words.len())..]).cloned().collect()
    };
    let size = || words.iter().skip_while(|word| !word.is("size")).skip(1).take(1).cloned();
    let context = || words.iter().skip_while(|word| !word.is("in")).take(2).cloned();
    let copied = || Word::Name("copy-host".into());
    match verb.as_str() {
        "fill" | "migrate" | "map" => {
            let words = without_options(words, &others);
            vec![with("read", words.clone()), with("write", words)]
        }
        "copy" => vec![with("read", on(1)), with("write", on(2))],
        "launch" => vec![with("write", on(2))],
        "barrier" => vec![with("marker", words.clone())],
        "svm" => vec![with("buffer", words.clone())],
        "sub" => vec![with("buffer", size().chain(context()).chain([copied()]).collect())],
        "image" => {
            let sides = words.first().map(Word::to_string).unwrap_or_default();
            let pixels: u64 = sides.split(',').map(|side| side.parse().unwrap_or(1)).product();
            let rest = words.iter().skip(1).cloned();
            vec![with("buffer", [Word::number(4 * pixels)].into_iter().chain(rest).collect())]
        }
        "context" => vec![with("context", Vec::new())],
        "program" if words.first().is_some_and(|word| word.is("shape")) => {
            let rest = words.iter().skip(1).cloned();
            vec![with("program", [Word::Name("add".into())].into_iter().chain(rest).collect())]
        }
        _ => Vec::new(),
    }
    .into_iter()
    .chain(
        words
            .iter()
            .any(|word| word.is("use-host"))
            .then(|| with(verb, [without_options(words, &["use-host"]), vec![copied()]].concat())),
    )
    .collect()
}
