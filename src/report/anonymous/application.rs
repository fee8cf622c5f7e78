//! Takes out what is a watched application's own: its arguments, its output and its symbols.

use crate::model::{Application, Outcome, RunInfo};

pub fn remove_from_info(info: &mut RunInfo) {
    for scenario in info.scenarios.values_mut().filter(|it| it.application.is_some()) {
        scenario.application = Some(Application::default());
        // It is a checksum of the arguments, by which a short secret could be guessed.
        scenario.revision.clear();
    }
    for replay in info.scenarios.values_mut().flat_map(|scenario| &mut scenario.replay) {
        replay.folder.clear();
    }
}

pub fn remove_from_outcome(outcome: &mut Outcome) {
    let faults = outcome.faults.iter_mut().map(|fault| &mut fault.message);
    for text in faults.chain(&mut outcome.notes).chain([&mut outcome.reason]) {
        *text = without_places(without_quote(text));
    }
    (outcome.last_message, outcome.stacks) = (None, None);
    outcome.controlled = None;
    outcome.application.iter_mut().for_each(|failure| failure.crash_place = None);
}

/// The program's last line, or a checker's words about its kernel, end a sentence.
fn without_quote(text: &str) -> &str {
    [", after \"", ", in the kernel "]
        .iter()
        .fold(text, |text, lead| text.split(lead).next().unwrap_or(text))
}

/// Removes each " at MODULE+0xOFFSET", with its " (FUNCTION at FILE:LINE)".
fn without_places(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some((before, after)) = text.split_once("+0x") {
        kept += before.rsplit_once(" at ").map_or(before, |(start, _)| start.trim_end_matches(','));
        text = after.trim_start_matches(|c: char| c.is_ascii_hexdigit());
        if let Some(source) = text.strip_prefix(" (") {
            text = source.split_once(')').map_or("", |(_, rest)| rest);
        }
    }
    kept + text
}

#[cfg(test)]
mod tests {
    #[test]
    fn calls_and_threads_stay_and_places_go() {
        let text = "SIGSEGV in clFinish, at lib.so+0x1f; released twice: clReleaseEvent on thread 7 \
                    at app+0x11d4 (pay at bank.c:12), after clReleaseEvent on thread 8 at app+0xa";
        assert_eq!(
            super::without_places(text),
            "SIGSEGV in clFinish; released twice: clReleaseEvent on thread 7, after clReleaseEvent \
             on thread 8"
        );
    }
}
