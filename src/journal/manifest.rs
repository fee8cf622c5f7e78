//! `run.json`.

use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::Result;

use crate::files::{self, Dir};
use crate::model::limits::MAX_TEXT_BYTES;
use crate::model::{BadInput, FORMAT, RunInfo, units};

pub const NAME: &str = "run.json";

/// The file is whole and on the disk, or absent.
pub fn write(dir: &Dir, info: &RunInfo) -> Result<()> {
    dir.write_record(NAME, serde_json::to_string_pretty(info)? + "\n")
}

/// Reads `run.json` alone.
pub fn read(dir: &Path) -> Result<RunInfo, BadInput> {
    let path = dir.join(NAME);
    let mut bytes = Vec::new();
    match files::open(dir, NAME)
        .and_then(|file| file.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes))
    {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Err(BadInput(format!("{} is not a run folder: it has no {NAME}", dir.display())))
        }
        result => (result.map_err(|error| error.to_string()).and_then(|_| parse(&bytes)))
            .map_err(|what| BadInput(format!("{}: {what}", path.display()))),
    }
}

fn parse(bytes: &[u8]) -> Result<RunInfo, String> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u64,
    }
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        return Err(format!("it is larger than {}", units::bytes(MAX_TEXT_BYTES)));
    }
    // It heeds the byte order mark that an editor may add.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let damaged = |error| format!("it is damaged: {error}");
    let Versioned { format } = serde_json::from_str(&text).map_err(damaged)?;
    if format > FORMAT.into() {
        return Err(format!(
            "it has format {format}, and this clstress reads up to {FORMAT}; upgrade clstress"
        ));
    }
    serde_json::from_str(&text).map_err(damaged).map(super::migrate::info)
}
