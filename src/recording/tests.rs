use proptest::prelude::*;

use super::entries::Header;
use super::reader::{Recording, read_from};
use super::writer::Writer;
use crate::board::stream::{Kind, Message, OUTPUT};
use crate::model::Call::{self, *};
use crate::model::Edits;
use crate::program::recorded::{Argument, Checked, Comparing, Data};

const CONTEXT: u64 = 0x1000;
const QUEUE: u64 = 0x2000;
const MEM: u64 = 0x3000;
const HOST: u64 = 0x4000;
const BYTES: u64 = 200;

fn message(kind: Kind, words: &[u64], bytes: &[u8]) -> Message {
    Message { kind, thread: 7, words: words.into(), bytes: bytes.into() }
}

/// `item` is what one argument points to.
fn call(call: Call, words: &[u64], item: Option<(u64, &[u8])>, value: u64) -> Vec<Message> {
    let item = item.map(|(position, bytes)| message(Kind::Piece, &[position, 1], bytes));
    let begin = message(Kind::Begin, &[&[1, call as u64, 0], words].concat(), &[]);
    item.into_iter().chain([begin, message(Kind::End, &[2, value, 0], &[])]).collect()
}

/// In each round the driver gives out the same handle for a new buffer.
fn messages(rounds: u8, data: impl Fn(u8) -> Vec<u8>) -> Vec<Message> {
    let mut all = call(clCreateContext, &[0, 1, HOST, 0, 0, 0], Some((2, &[9; 8])), CONTEXT);
    all.extend(call(clCreateCommandQueue, &[CONTEXT, 9, 0, 0], None, QUEUE));
    for data in (0..rounds).map(data) {
        let transfer = &[QUEUE, MEM, 1, 0, BYTES, HOST, 0, 0, 0];
        all.extend(call(clCreateBuffer, &[CONTEXT, 0, BYTES, 0, 0], None, MEM));
        all.extend(call(clEnqueueWriteBuffer, transfer, Some((5, &data)), 0));
        all.extend(call(clEnqueueReadBuffer, transfer, None, 0));
        all.extend([message(Kind::Piece, &[OUTPUT, 1], &data), message(Kind::Output, &[1], &[])]);
        all.extend(call(clReleaseMemObject, &[MEM], None, 0));
    }
    all
}

fn noise(round: u8) -> Vec<u8> {
    (0..BYTES as usize)
        .map(|index| crate::program::code::noise(round.into(), index * 977) as u8)
        .collect()
}

/// It is flushed now and then, as the recorder does.
fn file(messages: &[Message], most_bytes: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes, Header::default(), most_bytes).unwrap();
    let written = messages.chunks(8).try_for_each(|some| {
        some.iter().try_for_each(|message| writer.add(message))?;
        writer.flush()
    });
    let _ = written.and_then(|()| writer.finish(true));
    drop(writer);
    bytes
}

fn replayable(recording: Recording) -> bool {
    let checked = Checked::new(recording.calls, &Edits::default());
    checked.map(|checked| checked.code(Comparing::StableKernels, true)).is_ok()
}

#[test]
fn calls_come_back_with_their_data_and_an_object_for_each_use_of_a_handle() {
    let recording = read_from(&file(&messages(2, noise), u64::MAX)[..]).unwrap();
    assert!(recording.has_passed && recording.cut_short.is_none());
    let [first, second] = [&recording.calls[2..6], &recording.calls[6..]];
    assert_ne!(first[0].made, second[0].made);
    assert_eq!(second[3].object("mem"), Some(second[0].made[0]));
    assert_eq!(*second[1].get("host"), Argument::Data(Data::Bytes(noise(1).into())));
    assert_eq!(second[2].output, Some(super::entries::digest(&noise(1))));
    assert!(replayable(recording));
}

#[test]
fn equal_data_counts_once_against_the_limit_which_leaves_a_whole_recording() {
    let read =
        |data: fn(u8) -> Vec<u8>| read_from(&file(&messages(100, data), 25_000)[..]).unwrap();
    assert_eq!(read(|_| noise(0)).calls.len(), 402);
    let distinct = read(noise);
    assert_eq!(distinct.cut_short, Some("it reached its limit there"));
    assert!((100..402).contains(&distinct.calls.len()) && replayable(distinct));
}

/// Whether it is refused, or holds the first calls of `whole` as they were.
fn is_refused_or_begins(bytes: &[u8], whole: &Recording) -> bool {
    read_from(bytes).ok().is_none_or(|part| {
        let is_same = part
            .calls
            .iter()
            .zip(&whole.calls)
            .all(|(own, other)| (own.call, &own.arguments) == (other.call, &other.arguments));
        is_same
            && (part.cut_short.is_some() || part.calls.len() == whole.calls.len())
            && replayable(part)
    })
}

#[test]
fn a_recording_that_is_cut_off_or_damaged_at_any_byte_opens_up_to_there_or_is_refused() {
    let bytes = file(&messages(4, noise), u64::MAX);
    let whole = &read_from(&bytes[..]).unwrap();
    let mut lengths = std::collections::BTreeSet::new();
    for at in 0..bytes.len() {
        assert!(is_refused_or_begins(&bytes[..at], whole), "cut off at {at}");
        lengths.extend(read_from(&bytes[..at]).map(|part| part.calls.len()));
        let mut damaged = bytes.clone();
        damaged[at] ^= 1 << (at % 8);
        assert!(is_refused_or_begins(&damaged, whole), "damaged at {at}");
    }
    assert!(lengths.len() > 4, "{lengths:?}");
}

#[test]
fn a_foreign_file_is_refused_with_the_cause() {
    let why = |bytes: &[u8]| read_from(bytes).err().unwrap();
    assert_eq!(why(b""), "it is empty");
    assert_eq!(why(b"PK\x03\x04"), "it does not begin as one does");
    assert_eq!(why(b"clstress recording 2\n"), "it has version 2, so upgrade clstress");
    assert_eq!(why(b"clstress recording 1\nxyz"), "its header is damaged");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..crate::model::made_up::seeded() })]

    /// Its checksums are right, so only the check stands between it and the interpreter.
    #[test]
    fn a_forged_recording_causes_no_panic(
        changes in prop::collection::vec(
            (any::<prop::sample::Index>(), any::<prop::sample::Index>(), prop_oneof![0..200u64, Just(MEM), Just(QUEUE), any::<u64>()]),
            1..4,
        ),
    ) {
        let mut messages = messages(2, noise);
        for (message, word, value) in changes {
            *word.get_mut(&mut message.get_mut(&mut messages).words) = value;
        }
        let recording = read_from(&file(&messages, u64::MAX)[..]).unwrap();
        prop_assert!(recording.calls.len() <= 10);
        replayable(recording);
    }
}
