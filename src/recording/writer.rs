//! Turns the shim's messages into a file, in constant memory.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, Write};

use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};
use twox_hash::XxHash3_128;

use super::entries::{Content, Entry, Header, IS_DATA, Item, MAGIC, Stop, VERSION, digest};
use crate::board::stream::{Kind, Message, OUTPUT};
use crate::model::limits::MAX_RECORDED_CALLS;
use crate::model::opencl::EXTENSION_NUMBER;
use crate::model::{Call, Recorded, units};
use crate::program::recorded::{Digest, Support};

/// Anything longer is a piece, and is stored once.
const SHORT_BYTES: usize = 128;
/// After so many distinct pieces it forgets them, and equal data may be stored again.
const REMEMBERED_PIECES: usize = 100_000;
const MOST_NAMES: usize = 32;

/// What a thread has sent for its next entry.
#[derive(Default)]
struct Gathered {
    items: Vec<Item>,
    output: Option<Box<XxHash3_128>>,
    /// The function of an extension that it is asking for.
    asked_for: Option<String>,
}

pub struct Writer<W: Write> {
    frame: FrameEncoder<W>,
    /// Before compression, since that is what a replay must hold.
    room_bytes: u64,
    most_bytes: u64,
    stored: HashSet<Digest>,
    gathered: HashMap<u64, Gathered>,
    /// By their addresses.
    extensions: HashMap<u64, String>,
    unrecorded: BTreeSet<String>,
    calls: u64,
    last_ns: u64,
    encoded: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W, header: Header, most_bytes: u64) -> io::Result<Self> {
        writeln!(out, "{MAGIC}{VERSION}")?;
        let info = FrameInfo::new().block_size(BlockSize::Max256KB).block_checksums(true);
        let mut writer = Self {
            frame: FrameEncoder::with_frame_info(info.block_mode(BlockMode::Linked), out),
            room_bytes: most_bytes,
            most_bytes,
            stored: HashSet::new(),
            gathered: HashMap::new(),
            extensions: HashMap::new(),
            unrecorded: BTreeSet::new(),
            calls: 0,
            last_ns: 0,
            encoded: Vec::new(),
        };
        let functions = (EXTENSION_NUMBER..).map_while(Call::from_repr);
        let names = functions.take(1 + Call::OF_OPENCL.len()).map(|call| call.to_string());
        writer.write(&Entry::Header(header, names.collect()))?;
        Ok(writer)
    }

    pub fn note_device(&mut self, name: String) -> io::Result<()> {
        self.write(&Entry::Device(name))
    }

    /// An error ends the recording, and says why.
    pub fn add(&mut self, Message { kind, thread, words, bytes }: &Message) -> io::Result<()> {
        let thread = *thread;
        let entry = match (kind, &words[..]) {
            (Kind::Piece, &[OUTPUT, is_first]) => {
                let output = &mut self.gathered.entry(thread).or_default().output;
                if is_first != 0 {
                    *output = Some(Box::default());
                }
                output.iter_mut().for_each(|hasher| hasher.write(bytes));
                return Ok(());
            }
            (Kind::Piece, &[position, is_first]) => {
                return self.add_piece(thread, position as u8, is_first != 0, bytes);
            }
            (Kind::Unreadable, &[position]) => {
                let Gathered { items, output, .. } = self.gathered.entry(thread).or_default();
                *output = None;
                let item = Item { position: position as u8, content: Content::Unreadable };
                items.extend((position != OUTPUT).then_some(item));
                return Ok(());
            }
            (Kind::Output, &[calls_ago]) => {
                let Some(hasher) = self.take(thread).output else { return Ok(()) };
                Entry::Output { thread, calls_ago, digest: hasher.finish_128().to_le_bytes() }
            }
            (Kind::Begin, &[ns, number, address, ref words @ ..]) => {
                let Some(call) = Call::from_repr(number as u32) else { return Ok(()) };
                let items = self.take(thread).items;
                self.note_call(thread, call, address, &items)?;
                let function = (number as u32).wrapping_sub(EXTENSION_NUMBER);
                let (after_ns, words) = (self.time_until(ns), words.into());
                Entry::Begin { thread, after_ns, function, words, items }
            }
            (Kind::End, &[ns, value, status]) => {
                let Gathered { items, asked_for, .. } = self.take(thread);
                self.extensions.extend(asked_for.map(|name| (value, name)));
                let (after_ns, status) = (self.time_until(ns), status as i32);
                Entry::End { thread, after_ns, value, status, items }
            }
            (Kind::Callback, &[event, user_data, status]) => {
                Entry::Callback { thread, event, user_data, status: status as i32 }
            }
            (Kind::Destructor, []) => Entry::Destructor { thread },
            (Kind::Return, []) => Entry::Return { thread },
            _ => return Err(io::Error::other("the program wrote over clstress's memory")),
        };
        self.write(&entry)
    }

    fn take(&mut self, thread: u64) -> Gathered {
        self.gathered.remove(&thread).unwrap_or_default()
    }

    fn time_until(&mut self, ns: u64) -> i64 {
        let before = std::mem::replace(&mut self.last_ns, ns);
        if before == 0 { 0 } else { ns.wrapping_sub(before) as i64 }
    }

    fn note_call(
        &mut self,
        thread: u64,
        call: Call,
        address: u64,
        items: &[Item],
    ) -> io::Result<()> {
        use Call::{clGetExtensionFunctionAddress, clGetExtensionFunctionAddressForPlatform};
        if self.calls == MAX_RECORDED_CALLS {
            return self.stop_at_limit(format!("{MAX_RECORDED_CALLS} calls"));
        }
        self.calls += 1;
        match (call, items) {
            (
                clGetExtensionFunctionAddress | clGetExtensionFunctionAddressForPlatform,
                [Item { content: Content::Short(name), .. }],
            ) => {
                let name = String::from_utf8_lossy(name).into();
                self.gathered.entry(thread).or_default().asked_for = Some(name);
            }
            _ if Support::of(call) != Support::Unsupported
                || self.unrecorded.len() == MOST_NAMES => {}
            (Call::Extension, _) => {
                let name = self.extensions.get(&address).cloned().unwrap_or(call.to_string());
                if self.unrecorded.insert(name.clone()) {
                    self.write(&Entry::Extension(name))?;
                }
            }
            _ => drop(self.unrecorded.insert(call.to_string())),
        }
        Ok(())
    }

    fn add_piece(
        &mut self,
        thread: u64,
        position: u8,
        is_first: bool,
        bytes: &[u8],
    ) -> io::Result<()> {
        let content = if is_first && bytes.len() <= SHORT_BYTES {
            Content::Short(bytes.into())
        } else {
            let key = digest(bytes);
            if self.stored.len() == REMEMBERED_PIECES {
                self.stored.clear();
            }
            if self.stored.insert(key) {
                self.put(IS_DATA, bytes)?;
            }
            Content::Pieces(vec![key.to_le_bytes()])
        };
        let items = &mut self.gathered.entry(thread).or_default().items;
        match (items.last_mut().map(|item| &mut item.content), content) {
            (Some(Content::Pieces(earlier)), Content::Pieces(new)) if !is_first => {
                earlier.extend(new)
            }
            (_, content) => items.push(Item { position, content }),
        }
        Ok(())
    }

    fn write(&mut self, entry: &Entry) -> io::Result<()> {
        let mut encoded = std::mem::take(&mut self.encoded);
        encoded.clear();
        let encoded = postcard::to_extend(entry, encoded).map_err(io::Error::other)?;
        self.put(0, &encoded)?;
        self.encoded = encoded;
        Ok(())
    }

    fn put(&mut self, mark: u32, bytes: &[u8]) -> io::Result<()> {
        let Some(room) = self.room_bytes.checked_sub(bytes.len() as u64) else {
            return self.stop_at_limit(format!("--max-size {}", units::bytes(self.most_bytes)));
        };
        self.room_bytes = room;
        self.frame.write_all(&(mark | bytes.len() as u32).to_le_bytes())?;
        self.frame.write_all(bytes)
    }

    fn stop_at_limit(&mut self, limit: String) -> io::Result<()> {
        self.stop(Stop::AtLimit)?;
        Err(io::Error::other(format!("it reached the limit of {limit}")))
    }

    fn stop(&mut self, stop: Stop) -> io::Result<()> {
        self.room_bytes = u64::MAX;
        self.write(&Entry::Stop(stop))?;
        Ok(self.frame.try_finish()?)
    }

    /// Ends the file, once the application has ended.
    pub fn finish(&mut self, has_passed: bool) -> io::Result<()> {
        self.stop(if has_passed { Stop::Passed } else { Stop::Failed })
    }

    /// Hands all that it has been given to the file.
    pub fn flush(&mut self) -> io::Result<()> {
        self.frame.flush()
    }

    pub fn recorded(&self) -> Recorded {
        let unrecorded = self.unrecorded.iter().cloned().collect();
        Recorded { calls: self.calls, unrecorded, ..Recorded::default() }
    }
}
