//! gdb's stacks, cut down to what a driver's maintainer reads.

use crate::model::units::count;

const SIGNAL_FRAME: &str = "<signal handler called>";
/// In the names of clstress's own frames, below which nothing is the driver's.
const OURS: [&str; 2] = ["clstress::", "rayon_core::"];

struct Stack<'a> {
    crashed: bool,
    threads: u64,
    frames: Vec<&'a str>,
}

impl<'a> Stack<'a> {
    fn parse(thread: &'a str) -> Self {
        let frames = thread.lines().filter(|line| line.starts_with('#'));
        let mut frames: Vec<&str> = frames.collect();
        // Above the signal are only the handlers, ours and the driver's.
        let signal = frames.iter().rposition(|frame| frame.contains(SIGNAL_FRAME));
        frames.drain(..signal.map_or(0, |signal| signal + 1));
        let ours = frames.iter().position(|frame| OURS.iter().any(|name| frame.contains(name)));
        frames.truncate(ours.map_or(frames.len(), |ours| ours + 1));
        Self { crashed: signal.is_some(), threads: 1, frames }
    }

    /// Arguments differ between threads that are in the same place.
    fn places(&self) -> impl Iterator<Item = Option<&str>> {
        self.frames.iter().map(|frame| frame.split(" (").next())
    }
}

/// The thread that crashed comes first, and threads in the same place are shown once.
pub fn condensed(stacks: &str) -> String {
    let mut distinct: Vec<Stack> = Vec::new();
    for stack in stacks.split("\n\n").map(Stack::parse).filter(|stack| !stack.frames.is_empty()) {
        let same = |known: &&mut Stack| {
            known.crashed == stack.crashed && known.places().eq(stack.places())
        };
        match distinct.iter_mut().find(same) {
            Some(known) => known.threads += 1,
            None => distinct.push(stack),
        }
    }
    let in_opencl =
        |stack: &Stack| stack.frames.iter().any(|frame| frame.contains("clstress::cl::"));
    distinct.sort_by_key(|stack| (!stack.crashed, !in_opencl(stack)));
    let text = |stack: &Stack| {
        let crashed = if stack.crashed { " that crashed" } else { "" };
        format!("{}{crashed}:\n{}", count(stack.threads, "thread"), stack.frames.join("\n"))
    };
    distinct.iter().map(text).collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_crash_comes_first_and_twins_are_folded() {
        let waiting =
            |n| format!("Thread {n}:\n#0 0x1 in wait (lock={n})\n#1 clstress::a ()\n#2 main ()");
        let crashed =
            "Thread 1:\n#0 clstress::on_signal ()\n#1 <signal handler called>\n#2 free ()";
        assert_eq!(
            super::condensed(&[&waiting(3), &waiting(2), crashed].join("\n\n")),
            "1 thread that crashed:\n#2 free ()\n\n2 threads:\n#0 0x1 in wait (lock=3)\n#1 clstress::a ()"
        );
    }
}
