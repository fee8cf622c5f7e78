//! The threads' latest calls in the Chrome trace format, which Perfetto opens.

use std::io::{self, Write};

use serde_json::json;

use crate::board::Timeline;

/// Streams the events, since a trial of many threads has millions.
pub fn chrome_trace(out: &mut dyn Write, timelines: &[Timeline]) -> io::Result<()> {
    let us = |ns: u64| ns as f64 / 1e3;
    let is_application = timelines.iter().any(|timeline| timeline.name.is_some());
    let title = if is_application { "copy" } else { "worker" };
    let process = |index: usize| json!({"ph": "M", "pid": index + 1, "name": "process_name", "args": {"name": title}});
    write!(out, "{{\"traceEvents\":[\n{}", process(0))?;
    for index in 1..=timelines.iter().map(|timeline| timeline.process).max().unwrap_or(0) {
        write!(out, ",\n{}", process(index))?;
    }
    for Timeline { process, thread, name, spans } in timelines {
        let pid = process + 1;
        let tid = thread.map_or(1, |thread| thread + 2);
        let usual = || thread.map_or("main".into(), |thread| format!("stress {thread}"));
        let name = name.clone().unwrap_or_else(usual);
        let naming = json!({"ph": "M", "pid": pid, "tid": tid, "name": "thread_name", "args": {"name": name}});
        write!(out, ",\n{naming}")?;
        for span in spans {
            let (name, ts) = (span.call.to_string(), us(span.start_ns));
            let mut event = json!({"ph": "X", "pid": pid, "tid": tid, "name": name, "ts": ts});
            match span.end_ns {
                Some(end_ns) => event["dur"] = us(end_ns.saturating_sub(span.start_ns)).into(),
                // Viewers mark a slice that only begins as one that did not end.
                None => event["ph"] = "B".into(),
            }
            write!(out, ",\n{event}")?;
        }
    }
    writeln!(out, "\n]}}")
}
