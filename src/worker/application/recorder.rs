//! Takes the shim's messages off the board as they come, and writes them to the recording.

use std::fs::File;
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::board::application::ApplicationCells;
use crate::board::stream::Message;
use crate::model::{Assignment, RecordTo, Recorded};
use crate::recording::{Header, Writer};

/// The ring holds this long of a gigabyte a second.
const PAUSE: Duration = Duration::from_millis(4);
/// A message that stays unfinished for so many pauses never will be.
const MOST_PAUSES: u32 = 2500;
/// What a machine that goes down can lose.
const SYNC_PERIOD: Duration = Duration::from_secs(1);

/// Records while `run` runs the application. That tells whether it ended well, and so does this.
pub fn record(
    cells: &ApplicationCells,
    assignment: &Assignment,
    to: &RecordTo,
    run: impl FnOnce() -> io::Result<bool>,
) -> io::Result<(bool, Recorded)> {
    let (file, has_passed) = (&File::options().append(true).open(&to.path)?, &OnceLock::new());
    let header = Header {
        application: assignment.config.scenario.clone(),
        trial: to.trial,
        platform: assignment.target.platform.name.clone(),
        device: assignment.target.device.name.clone(),
        driver_version: assignment.target.device.driver_version.clone(),
    };
    let write = || {
        let mut recorded = Recorded::default();
        let written = Writer::new(file, header, to.most_bytes).and_then(|mut writer| {
            let drained = drain(cells, &mut writer, has_passed);
            recorded = writer.recorded();
            drained
        });
        cells.stream.is_on.store(0, Relaxed);
        Recorded { cut_short: written.err().map(|error| error.to_string()), ..recorded }
    };
    let sync = || {
        while has_passed.get().is_none() {
            std::thread::park_timeout(SYNC_PERIOD);
            // The writer meets any error too.
            let _ = has_passed.get().is_none().then(|| file.sync_data());
        }
    };
    cells.stream.is_on.store(1, Relaxed);
    std::thread::scope(|scope| {
        let (writer, syncer) = (scope.spawn(write), scope.spawn(sync));
        let ended = run();
        has_passed.get_or_init(|| matches!(ended, Ok(true)));
        syncer.thread().unpark();
        let recorded = writer.join().expect("a panic ends the process");
        Ok((ended?, Recorded { file_bytes: file.metadata()?.len(), ..recorded }))
    })
}

fn drain(
    cells: &ApplicationCells,
    writer: &mut Writer<&File>,
    has_passed: &OnceLock<bool>,
) -> io::Result<()> {
    let (stream, message) = (&cells.stream, &mut Message::default());
    let (mut has_device, mut pauses) = (false, 0);
    loop {
        // Read first, so that all messages are in the ring if the application has ended.
        let ended = has_passed.get();
        pauses = if stream.has_backlog() { pauses + 1 } else { 0 };
        if !has_device && let Some(name) = cells.device_name.text() {
            writer.note_device(name)?;
            has_device = true;
        }
        while stream.receive(message)
            || ended.is_some() && stream.skip_unfinished() && stream.receive(message)
        {
            writer.add(message)?;
            pauses = 0;
        }
        if let Some(&has_passed) = ended {
            return writer.finish(has_passed);
        }
        writer.flush()?;
        if pauses == MOST_PAUSES {
            return Err(io::Error::other(
                "a process was killed or stopped while it was being recorded",
            ));
        }
        std::thread::sleep(PAUSE);
    }
}
