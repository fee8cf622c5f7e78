//! From a module and an offset to a function and a line, with `addr2line` where it is installed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::board::application::PlaceCells;
use crate::model::CodePlace;
use crate::supervisor::program::run_program;

const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Of an instruction.
pub fn of_instruction(cells: &PlaceCells) -> Option<CodePlace> {
    place(cells, 0)
}

/// Of a call, from the address that it returns to, which may belong to the next line.
pub fn of_call(cells: &PlaceCells) -> Option<CodePlace> {
    place(cells, 1)
}

fn place(cells: &PlaceCells, bytes_back: u64) -> Option<CodePlace> {
    let module = cells.module.text()?;
    let offset = cells.offset.load(Relaxed).saturating_sub(bytes_back);
    Some(CodePlace { source: source(&module, offset), module, offset })
}

fn source(module: &str, offset: u64) -> Option<String> {
    Path::new(module).is_file().then_some(())?;
    let mut command = Command::new("addr2line");
    command.args(["--functions", "--demangle", "--basenames", &format!("--exe={module}")]);
    // Without its servers, it asks no other machine for symbols.
    command.arg(format!("{offset:#x}")).env("DEBUGINFOD_URLS", "");
    let output = run_program(command, None, TIME_LIMIT).ok()?.output;
    described(&output, has_symbol_table(module).unwrap_or(false))
}

/// The names of an ELF file's sections are near its end.
fn has_symbol_table(module: &str) -> io::Result<bool> {
    const NAME: &[u8] = b"\0.symtab\0";
    let (mut file, mut end) = (File::open(module)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(16 << 10)))?;
    file.read_to_end(&mut end)?;
    Ok(end.windows(NAME.len()).any(|bytes| bytes == NAME))
}

/// Its last two lines are the function and `FILE:LINE`. In a stripped module, the function is only
/// the nearest one that is exported, which would mislead.
fn described(output: &str, has_symbols: bool) -> Option<String> {
    let mut lines = output.lines().rev();
    let (line, function) = (lines.next()?.split(" (").next()?, lines.next()?);
    let function = function.split('(').next().filter(|&name| name != "??")?;
    match line.rsplit_once(':')?.1.parse::<u32>() {
        Ok(1..) => Some(format!("{function} at {line}")),
        _ => has_symbols.then(|| function.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::described;

    #[test]
    fn only_what_the_symbols_tell_is_said() {
        assert_eq!(
            described("run(int)\na.cc:12 (discriminator 3)\n", false).unwrap(),
            "run at a.cc:12"
        );
        assert_eq!(described("main\n??:?\n", true).unwrap(), "main");
        assert_eq!(described("exported\n??:?\n", false), None);
        assert_eq!(described("??\n??:0\n", true), None);
        assert_eq!(described("addr2line: a: file format not recognized\n", true), None);
    }
}
