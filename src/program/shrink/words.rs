//! One line with fewer words, or with plainer ones.

use crate::program::grammar::Keyword::{self, *};
use crate::program::grammar::{Value, Verb};
use crate::program::kernels::BuiltIn;
use crate::program::syntax::{Statement, Word};

/// Options that go only as a set.
pub const REGION: [Keyword; 4] = [At, Size, Pitch, To];

const SMALL_SIDE: u64 = 64;
const SMALL_BYTES: u64 = 4 * SMALL_SIDE * SMALL_SIDE;

pub fn fewer_words(Statement { verb, words, .. }: &Statement) -> Vec<Vec<Word>> {
    if let (Verb::Repeat, [count]) = (verb, &words[..]) {
        let Some(&[count]) = count.literals().as_deref() else { return Vec::new() };
        let fewer = [count / 8, count / 2].into_iter().filter(|&count| count > 1);
        return fewer.map(|count| vec![count.into()]).collect();
    }
    let mut fewer = vec![
        without_options(words, &REGION),
        without_options(words, &[At, To]),
        without_options(words, &[At, Items, Groups, Group]),
    ];
    for word in words {
        match word {
            Word::Keyword(option) => fewer.push(without_options(words, &[*option])),
            Word::Name(name) => fewer.extend(without_names(*verb, words, &|other| other == name)),
            _ => {}
        }
    }
    fewer.retain(|own| own != words);
    fewer
}

/// The words with some names taken out of their lists. `None` if the line cannot do without one.
pub fn without_names(
    verb: Verb,
    words: &[Word],
    is_gone: &dyn Fn(&str) -> bool,
) -> Option<Vec<Word>> {
    let takes_names =
        |word: &Word| word.keyword().is_some_and(|it| matches!(it.value(), Value::Names(_)));
    let (mut kept, mut in_list) = (Vec::new(), verb.list_start().is_some());
    for word in words {
        match word {
            Word::Keyword(_) => in_list = takes_names(word),
            Word::Name(name) if is_gone(name) && in_list => continue,
            Word::Name(name) if is_gone(name) => return None,
            _ => {}
        }
        kept.push(word.clone());
    }
    let is_name = |word: Option<&Word>| matches!(word, Some(Word::Name(_)));
    if let Some(at) = kept.iter().position(takes_names)
        && !is_name(kept.get(at + 1))
    {
        kept.remove(at);
    }
    verb.list_start().is_none_or(|at| is_name(kept.get(at))).then_some(kept)
}

/// The words without these options, and without what each takes.
pub fn without_options(words: &[Word], options: &[Keyword]) -> Vec<Word> {
    let (mut kept, mut rest) = (Vec::new(), words.iter().peekable());
    while let Some(word) = rest.next() {
        match word.keyword().filter(|keyword| options.contains(keyword)).map(Keyword::value) {
            None => kept.push(word.clone()),
            Some(Value::Flag) => {}
            Some(Value::One(_)) => _ = rest.next(),
            Some(Value::Names(_)) => {
                while rest.next_if(|word| word.keyword().is_none()).is_some() {}
            }
        }
    }
    kept
}

/// The same memory object at a size that any driver treats as small.
pub fn smaller(statement: &Statement) -> Option<Statement> {
    let size = match (statement.verb, &statement.words.first()?.literals()?[..]) {
        (Verb::Buffer | Verb::Svm | Verb::Usm, &[bytes]) if bytes > SMALL_BYTES => {
            SMALL_BYTES.into()
        }
        (Verb::Image | Verb::ImageArray, &[width, height]) if width.min(height) > SMALL_SIDE => {
            Word::numbers(&[SMALL_SIDE; 2])
        }
        _ => return None,
    };
    let mut smaller = statement.clone();
    smaller.words[0] = size;
    Some(smaller)
}

/// Lines that do something like this one with a more ordinary call.
pub fn plainer(statement: &Statement) -> Vec<Statement> {
    let Statement { verb, words, .. } = statement;
    let with = |verb, words| Statement { verb, words, ..statement.clone() };
    let with_first = |verb, first: Word| with(verb, [&[first], &words[1..]].concat());
    let after = words.iter().position(|word| word.is(After) || word.is(Await));
    // The queue, one of the next words as its memory, and the wait.
    let on = |memory: usize| {
        let objects = [words.first(), words.get(memory)].into_iter().flatten();
        objects.chain(&words[after.unwrap_or(words.len())..]).cloned().collect()
    };
    let mut plainer = match verb {
        Verb::Fill | Verb::Migrate | Verb::Map => {
            let mut words = without_options(words, &[ToHost, Discard]);
            words.retain(|word| word.mode().is_none() || word.mode() != statement.mode());
            vec![with(Verb::Read, words.clone()), with(Verb::Write, words)]
        }
        Verb::Copy => vec![with(Verb::Read, on(1)), with(Verb::Write, on(2))],
        Verb::Launch => vec![with(Verb::Write, on(2))],
        Verb::Native => vec![with(Verb::Write, words.clone())],
        Verb::Free => vec![Statement { name: None, ..with(Verb::Release, words[1..2].into()) }],
        Verb::Usm => vec![with(Verb::Buffer, words.clone()), with(Verb::Svm, words.clone())],
        Verb::ImageArray => vec![with(Verb::Image, words.clone())],
        Verb::Barrier => vec![with(Verb::Marker, words.clone())],
        Verb::Svm => vec![with(Verb::Buffer, words.clone())],
        Verb::Sub => {
            let size = words.iter().skip_while(|word| !word.is(Size)).nth(1).cloned();
            vec![with(Verb::Buffer, size.into_iter().chain([CopyHost.into()]).collect())]
        }
        Verb::Slice => {
            let [parent, size, flags @ ..] = &words[..] else { return Vec::new() };
            let first = [parent.clone(), At.into(), 0.into(), Size.into(), size.clone()];
            let own = vec![size.clone(), CopyHost.into()];
            vec![with(Verb::Buffer, own), with(Verb::Sub, [&first, flags].concat())]
        }
        Verb::Image => {
            let sides = words.first().and_then(Word::literals);
            let bytes = sides.map(|sides| sides.into_iter().fold(4, u64::saturating_mul));
            Vec::from_iter(bytes.map(|bytes| with_first(Verb::Buffer, bytes.into())))
        }
        Verb::Context => vec![with(Verb::Context, Vec::new())],
        Verb::Program if matches!(statement.built_in(), Some(BuiltIn::Shape | BuiltIn::Print)) => {
            vec![with_first(Verb::Program, BuiltIn::Add.into())]
        }
        Verb::Program if statement.built_in().is_some_and(BuiltIn::has_typed_arguments) => {
            [BuiltIn::Add, BuiltIn::Mix].map(|it| with_first(Verb::Program, it.into())).into()
        }
        _ => Vec::new(),
    };
    if statement.has(UseHost) {
        plainer.push(with(*verb, without_options(words, &[UseHost])).with(CopyHost));
    }
    plainer
}
