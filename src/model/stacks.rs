//! gdb's stacks, cut down to what a driver's maintainer reads.

use super::units::count;

const SIGNAL_FRAME: &str = "<signal handler called>";
/// In the names of clstress's own frames, below which nothing is the driver's.
const OURS: [&str; 2] = ["clstress::", "rayon_core::"];
/// In the names of the frames by which the C library ends a process.
const ABORTING: [&str; 4] = ["pthread_kill", "raise", "abort", "__assert"];
const TOP_FRAMES: usize = 3;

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

/// The innermost functions of the thread that crashed, without addresses and arguments.
pub(super) fn top_driver_frames(stacks: &str) -> Option<String> {
    let crashed = stacks.split("\n\n").map(Stack::parse).find(|stack| stack.crashed)?;
    let functions = crashed.places().flatten().filter_map(|place| {
        let (_, function) = place.split_once(" in ").or(place.split_once(' '))?;
        Some(function.trim())
    });
    let is_drivers =
        |function: &&str| !OURS.iter().chain(&ABORTING).any(|name| function.contains(name));
    let top: Vec<_> = functions.filter(is_drivers).take(TOP_FRAMES).collect();
    // gdb prints "??" where a library has no symbols.
    top.iter().any(|&function| function != "??").then(|| top.join(", "))
}

/// Those on the stack of the thread that crashed, as far as gdb names them.
pub fn libraries_of_crash(stacks: &str) -> Vec<&str> {
    let crashed = stacks.split("\n\n").map(Stack::parse).filter(|stack| stack.crashed);
    let frames = crashed.flat_map(|stack| stack.frames);
    frames.filter_map(|frame| Some(frame.rsplit_once(" from ")?.1)).collect()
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
