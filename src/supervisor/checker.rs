//! Reads the reports on kernels that a checking driver, such as Oclgrind, prints and then goes on.

use super::output::LINE_CHARS;
use crate::board::controls::cut;
use crate::model::{Cause, Outcome, Status, THREADS_BEGIN};

/// Oclgrind says this of what it cannot simulate.
pub const FATAL_ERROR: &str = "FATAL ERROR";

/// A line that says what is wrong, above indented ones that name the kernel and the place.
#[derive(Debug, PartialEq)]
struct Report<'a> {
    what: &'a str,
    kernel: &'a str,
    place: Option<&'a str>,
}

impl<'a> Report<'a> {
    fn first_in(output: &'a str) -> Option<Self> {
        let lines: Vec<&str> = output.lines().collect();
        lines.chunk_by(|_, next| next.starts_with('\t')).find_map(|paragraph| {
            let (what, details) = paragraph.split_first()?;
            let detail = |lead| details.iter().find_map(|line| line.trim().strip_prefix(lead));
            let place = detail("At ").and_then(|place| place.split(" of ").next());
            let kernel = detail("Kernel: ").filter(|_| !what.contains(FATAL_ERROR))?;
            Some(Self { what, kernel, place })
        })
    }

    fn reason(&self) -> String {
        let Self { what, kernel, place } = self;
        let place = place.map(|place| format!(", {place}")).unwrap_or_default();
        format!("{what}, in the kernel {kernel}{place}").chars().take(LINE_CHARS).collect()
    }
}

/// The first report in a program's output.
pub fn report_in(output: &str) -> Option<String> {
    Report::first_in(output).as_ref().map(Report::reason)
}

/// What a worker printed, without its [`THREADS_BEGIN`].
pub struct Printed {
    pub text: String,
    /// This much of it came before the threads began to run at once.
    alone_bytes: usize,
}

impl Printed {
    pub fn new(output: &str) -> Self {
        let (alone, together) = output.split_once(THREADS_BEGIN).unwrap_or((output, ""));
        Self { text: format!("{alone}{together}"), alone_bytes: alone.len() }
    }

    /// The one that the first report is about.
    pub fn first_kernel(&self) -> Option<String> {
        Report::first_in(&self.text).map(|report| report.kernel.into())
    }

    /// Adds the first report to an outcome. It is the fault of the user's kernel only if no other
    /// thread ran, since a race in the driver can draw one too.
    pub fn judge(&self, mut outcome: Outcome, users_kernels: &[&str]) -> Outcome {
        let convicting = Report::first_in(&self.text[..self.alone_bytes])
            .filter(|report| users_kernels.iter().any(|&it| cut(it) == cut(report.kernel)));
        let cause = convicting.as_ref().map(|_| Cause::InvalidKernel);
        let Some(report) = convicting.or_else(|| Report::first_in(&self.text)) else {
            return outcome;
        };
        let reported = Outcome { cause, ..Outcome::new(Status::Sanitizer, report.reason()) };
        match outcome.status {
            Status::Pass => reported,
            status if status.is_failure() && cause.is_some() => {
                let note = format!("the trial then ended as {}", outcome.summary());
                Outcome { notes: vec![note], faults: outcome.faults, ..reported }
            }
            _ => {
                outcome.notes.push(format!("the driver reported: {}", reported.reason));
                outcome
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Blame;

    const INVALID_READ: &str = "
Invalid read of size 4 at global memory address 0x1000000000100
\tKernel: blur
\tEntity: Global(63,0,0) Local(0,0,0) Group(63,0,0)
\t  %0 = load volatile i32, i32 addrspace(1)* %arrayidx, align 4, !dbg !31
\tAt line 2 (column 100) of input.cl:
\t  in[i + 1];
\t
";

    fn judged(output: &str, status: Status, kernel: &str) -> (Status, Option<Blame>) {
        let outcome = Printed::new(output).judge(Outcome::new(status, ""), &[kernel]);
        (outcome.status, outcome.blame())
    }

    #[test]
    fn a_report_gives_its_text_kernel_and_line() {
        assert_eq!(
            Report::first_in(INVALID_READ).unwrap().reason(),
            "Invalid read of size 4 at global memory address 0x1000000000100, in the kernel blur, \
             line 2 (column 100)"
        );
        let fatal = INVALID_READ.replace("Invalid read", "OCLGRIND FATAL ERROR");
        assert_eq!(Report::first_in(&fatal), None);
        assert_eq!(Report::first_in("Kernel: blur\n"), None);
    }

    #[test]
    fn only_a_report_on_the_users_kernel_from_one_thread_convicts_it() {
        let (early, late) =
            (format!("{INVALID_READ}{THREADS_BEGIN}"), format!("{THREADS_BEGIN}{INVALID_READ}"));
        let convicted = (Status::Sanitizer, Some(Blame::Application));
        assert_eq!(judged(&early, Status::Pass, "blur"), convicted);
        assert_eq!(judged(&early, Status::Crash, "blur"), convicted);
        let open = (Status::Sanitizer, Some(Blame::Unknown));
        assert_eq!(judged(&late, Status::Pass, "blur"), open);
        assert_eq!(judged(&early, Status::Pass, "other"), open);
        assert_eq!(judged(&late, Status::Crash, "blur").0, Status::Crash);
        assert_eq!(Printed::new(&late).text, INVALID_READ);
    }
}
