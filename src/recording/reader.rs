//! Reads a recording as far as it is whole.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use lz4_flex::frame::FrameDecoder;
use twox_hash::XxHash3_128;

use super::entries::{
    Content, Entry, Header, IS_DATA, Item, LONGEST, MAGIC, Stop, VERSION, digest,
};
use super::resolve::{Items, Resolver};
use super::{FILE, FOLDER};
use crate::files;
use crate::model::limits::{MAX_RECORDED_CALLS, MAX_RECORDING_BYTES};
use crate::model::{BadInput, Call, Target, units};
use crate::program::recorded::{Blob, RecordedCall};

#[derive(Default)]
pub struct Recording {
    pub header: Header,
    /// The name of the device that the application chose.
    pub device: Option<String>,
    pub calls: Vec<RecordedCall>,
    /// The functions that it called and that cannot be replayed.
    pub unrecorded: Vec<String>,
    /// The application exited with 0, or was still running at the limit.
    pub has_passed: bool,
    /// Why the calls end before the application did.
    pub cut_short: Option<&'static str>,
    /// The time of the slowest call that returned, builds aside.
    pub slowest_ns: u64,
}

impl Recording {
    pub fn is_from(&self, Target { platform, device, .. }: &Target) -> bool {
        let Header { platform: own_platform, device: named, driver_version, .. } = &self.header;
        match self.device.as_deref().map(str::trim) {
            // The application chose another device than its trial named, so only its name is known.
            Some(chosen) if chosen != named => chosen == device.name,
            _ => {
                (own_platform, named, driver_version)
                    == (&platform.name, &device.name, &device.driver_version)
            }
        }
    }
}

/// The folder of the recording that `path` names: a run, its recording's folder, or the file.
pub fn folder_in(path: &Path) -> Option<PathBuf> {
    let beside = path.parent().filter(|_| path.ends_with(FILE) && path.is_file());
    let folders = [path.join(FOLDER), path.into()].into_iter().chain(beside.map(|it| it.join(".")));
    folders.into_iter().find(|folder| files::is_taken(&folder.join(FILE)))
}

fn cannot_read(folder: &Path, why: impl std::fmt::Display) -> BadInput {
    BadInput(format!("cannot read the recording {}: {why}", folder.join(FILE).display()))
}

pub fn digest_of(folder: &Path) -> Result<String, BadInput> {
    let hash = || {
        let mut file = BufReader::with_capacity(1 << 20, files::open(folder, FILE)?);
        let mut hasher = XxHash3_128::new();
        while let bytes @ [_, ..] = file.fill_buf()? {
            hasher.write(bytes);
            let length = bytes.len();
            file.consume(length);
        }
        io::Result::Ok(format!("{:016x}", hasher.finish_128() as u64))
    };
    hash().map_err(|error| cannot_read(folder, error))
}

pub fn read(folder: &Path) -> Result<Recording, BadInput> {
    let file = files::open(folder, FILE).map_err(|error| cannot_read(folder, error))?;
    read_from(BufReader::new(file)).map_err(|why| cannot_read(folder, why))
}

pub(super) fn read_from(mut file: impl BufRead) -> Result<Recording, String> {
    let mut line = Vec::new();
    file.by_ref().take(64).read_until(b'\n', &mut line).map_err(|error| error.to_string())?;
    let version = line.strip_prefix(MAGIC.as_bytes()).and_then(|rest| rest.strip_suffix(b"\n"));
    match version.and_then(|text| str::from_utf8(text).ok()?.parse().ok()) {
        Some(VERSION) => {}
        Some(other) => return Err(format!("it has version {other}, so upgrade clstress")),
        None if line.is_empty() => return Err("it is empty".into()),
        None => return Err("it does not begin as one does".into()),
    }
    let mut entries = Entries { frame: FrameDecoder::new(file), data: Pieces::default() };
    let Some(Entry::Header(header, names)) = entries.next()? else {
        return Err("its header is damaged".into());
    };
    let by_name =
        HashMap::<_, _>::from_iter(Call::OF_OPENCL.iter().map(|it| (it.to_string(), *it)));
    let functions = names.into_iter().map(|name| by_name.get(&name).copied().ok_or(name));
    let mut resolver = Resolver::new(functions.collect());
    let mut recording = Recording {
        header,
        cut_short: Some("it is cut off or damaged there"),
        ..Recording::default()
    };
    while let Some(entry) = entries.next()? {
        match entry {
            Entry::Begin { thread, after_ns, function, words, items } => {
                resolver.begin(thread, after_ns, function, words, entries.data.join(items)?);
            }
            Entry::End { thread, after_ns, value, status, items } => {
                resolver.end(thread, after_ns, value, status, &entries.data.join(items)?);
            }
            Entry::Output { thread, calls_ago, digest } => {
                resolver.output(thread, calls_ago, u128::from_le_bytes(digest));
            }
            Entry::Callback { thread, event, user_data, status } => {
                resolver.callback(thread, Some((event, user_data, status)));
            }
            Entry::Destructor { thread } => resolver.callback(thread, None),
            Entry::Return { thread } => resolver.return_from_callback(thread),
            Entry::Device(name) => recording.device = Some(name),
            Entry::Extension(name) => drop(resolver.unrecorded.insert(name)),
            Entry::Header(..) => break,
            Entry::Stop(stop) => {
                recording.has_passed = stop != Stop::Failed;
                recording.cut_short =
                    (stop == Stop::AtLimit).then_some("it reached its limit there");
                break;
            }
        }
        if resolver.calls.len() as u64 > 2 * MAX_RECORDED_CALLS {
            return Err(format!("it has more than {MAX_RECORDED_CALLS} calls"));
        }
    }
    recording.unrecorded = std::mem::take(&mut resolver.unrecorded).into_iter().collect();
    recording.slowest_ns = resolver.slowest_ns;
    Ok(Recording { calls: resolver.finish(), ..recording })
}

struct Entries<R: Read> {
    frame: FrameDecoder<R>,
    data: Pieces,
}

impl<R: Read> Entries<R> {
    /// `None` at the end, and where the file is cut off or damaged.
    fn next(&mut self) -> Result<Option<Entry>, String> {
        while let Some((is_data, bytes)) = self.next_bytes() {
            self.data.count(bytes.len())?;
            if !is_data {
                return Ok(postcard::from_bytes(&bytes).ok());
            }
            self.data.by_digests.insert(vec![digest(&bytes).to_le_bytes()], bytes.into());
        }
        Ok(None)
    }

    fn next_bytes(&mut self) -> Option<(bool, Vec<u8>)> {
        let mut head = [0; 4];
        self.frame.read_exact(&mut head).ok()?;
        let head = u32::from_le_bytes(head);
        let mut bytes = vec![0; Some((head & !IS_DATA) as usize).filter(|&it| it <= LONGEST)?];
        self.frame.read_exact(&mut bytes).ok()?;
        Some((head & IS_DATA != 0, bytes))
    }
}

/// Each piece, and each series of pieces that an argument had.
#[derive(Default)]
struct Pieces {
    by_digests: HashMap<Vec<[u8; 16]>, Blob>,
    bytes: u64,
}

impl Pieces {
    /// A piece is held by itself, and once more in each series that has it.
    fn count(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes as u64;
        let most = 2 * MAX_RECORDING_BYTES;
        match self.bytes <= most {
            true => Ok(()),
            false => Err(format!("it would take more than {} of memory", units::bytes(most))),
        }
    }

    fn join(&mut self, items: Vec<Item>) -> Result<Items, String> {
        let join = |Item { position, content }| {
            let blob = match content {
                Content::Short(bytes) => Some(bytes.into()),
                Content::Pieces(digests) => self.series(digests)?,
                Content::Unreadable => None,
            };
            Ok((position.into(), blob))
        };
        items.into_iter().map(join).collect()
    }

    fn series(&mut self, digests: Vec<[u8; 16]>) -> Result<Option<Blob>, String> {
        if let Some(known) = self.by_digests.get(&digests) {
            return Ok(Some(known.clone()));
        }
        let piece = |digest| self.by_digests.get(std::slice::from_ref(digest)).cloned();
        let Some(pieces) = digests.iter().map(piece).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        self.count(pieces.iter().map(|piece| piece.len()).sum())?;
        let joined = Blob::from(pieces.concat());
        self.by_digests.insert(digests, joined.clone());
        Ok(Some(joined))
    }
}
