//! A TOML file that a user wrote: its text, its format, and mistakes with their line.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use crate::model::{BadInput, units};

const MAX_BYTES: u64 = 16 * units::MIB;

/// What is wrong, and at which bytes of the text.
pub struct Mistake(pub Option<Range<usize>>, pub String);

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        Self(error.span(), error.message().trim().into())
    }
}

/// Gives the file's text to `parse`.
pub fn read<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T, Mistake>) -> Result<T, BadInput> {
    let shown = path.display();
    let mut bytes = Vec::new();
    (File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes)))
        .map_err(|error| BadInput(format!("cannot read {shown}: {error}")))?;
    if bytes.len() as u64 == MAX_BYTES {
        return Err(BadInput(format!("{shown} is larger than {}", units::bytes(MAX_BYTES))));
    }
    // It heeds a byte order mark: `>` in Windows PowerShell writes UTF-16.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    parse(&text).map_err(|Mistake(span, cause)| {
        let line = span.map(|span| text.bytes().take(span.start).filter(|&b| b == b'\n').count());
        BadInput(match line {
            Some(index) => {
                let quoted: String =
                    text.lines().nth(index).unwrap_or("").chars().take(100).collect();
                format!("{shown}, line {}: {cause}\n  {quoted}", index + 1)
            }
            None => format!("{shown}: {cause}"),
        })
    })
}

/// Refuses a file whose `format` is above `newest`. A file that names none has the first.
pub fn ensure_format(text: &str, newest: u64) -> Result<(), Mistake> {
    #[derive(Deserialize)]
    struct Versioned {
        format: Option<Spanned<u64>>,
    }
    let Versioned { format } = toml::from_str(text)?;
    format.filter(|format| *format.get_ref() > newest).map_or(Ok(()), |format| {
        let cause = format!("this clstress reads up to format {newest}; upgrade clstress");
        Err(Mistake(Some(format.span()), cause))
    })
}
