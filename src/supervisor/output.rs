//! Drains what a process prints, so that it never blocks, and keeps only both ends of it.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

/// Of each end of what a driver prints.
pub const USUAL_BYTES: usize = 32 << 10;
/// Of each end of what a copy of an application prints.
pub const APPLICATION_BYTES: usize = 4 << 20;
pub const LINE_CHARS: usize = 300;

#[derive(Default)]
struct Ends {
    /// For each.
    room: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: usize,
}

impl Ends {
    fn add(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.room - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.room);
        self.tail.drain(..excess);
        self.left_out += excess;
    }

    fn text(&self) -> String {
        let mut bytes = self.head.clone();
        if self.left_out > 0 {
            bytes.extend(format!("\n[{} bytes left out]\n", self.left_out).bytes());
        }
        bytes.extend(&self.tail);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

pub struct Output {
    ends: Arc<Mutex<Ends>>,
    /// Nothing is sent: it disconnects when the pipe closes.
    open: Receiver<()>,
}

impl Output {
    pub fn drain(mut pipe: PipeReader, room: usize) -> io::Result<Self> {
        let (sender, open) = mpsc::channel();
        let ends = Arc::new(Mutex::new(Ends { room, ..Ends::default() }));
        let kept = Arc::clone(&ends);
        std::thread::Builder::new().name("output".into()).spawn(move || {
            let _open_until_here = sender;
            let mut buffer = vec![0; 64 << 10];
            loop {
                match pipe.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Ok(0) | Err(_) => break,
                    Ok(n) => kept.lock().unwrap_or_else(PoisonError::into_inner).add(&buffer[..n]),
                }
            }
        })?;
        Ok(Self { ends, open })
    }

    /// Waits up to `limit` for the pipe to close, and tells whether it has.
    pub fn closes_within(&self, limit: Duration) -> bool {
        self.open.recv_timeout(limit) == Err(RecvTimeoutError::Disconnected)
    }

    pub fn text(&self) -> String {
        self.ends.lock().unwrap_or_else(PoisonError::into_inner).text()
    }
}

pub fn last_line(text: &str) -> Option<String> {
    let line = text.lines().map(str::trim).rfind(|line| !line.is_empty())?;
    Some(line.chars().take(LINE_CHARS).collect())
}
