//! Whose fault the failure of a watched application or of a user's kernel is, as a pure function.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::diagnosis::Effect;
use super::site::Site;
use crate::model::Evidence;

type Names = BTreeSet<String>;

/// How Oclgrind's check of the kernels went.
#[derive(Clone, Debug, Default)]
pub enum Check {
    #[default]
    NotInstalled,
    NotRun,
    /// For this reason.
    Incomplete(String),
    /// The program ran to its end with these kernels, and drew no report.
    Clean(Names),
    Reported {
        kernel: String,
        report: String,
    },
}

/// Unless a field says otherwise, it is of the trials on the driver that failed.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub site: Site,
    pub symptom: String,
    pub is_reproduced: bool,
    pub always_fails: bool,
    pub broken_rule: Option<String>,
    pub were_rules_checked: bool,
    pub fails_before_any_launch: bool,
    pub launched: Names,
    pub has_unnamed_kernel: bool,
    /// Those that ran at a crash in generated code, with a finish after every command.
    pub crashed_kernels: Names,
    pub changed_guard: Option<String>,
    pub were_guards_checked: bool,
    /// Every memory object had a guard.
    pub is_all_guarded: bool,
    pub is_on_gpu: bool,
    pub gave_wild_mapping: bool,
    pub check: Check,
    pub lock: Option<Effect>,
    pub finish: Option<Effect>,
    pub padding: Option<Effect>,
    /// The other targets on which it only passed, and those on which it ended with the same status.
    pub passes_on: Names,
    pub fails_on: Names,
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub evidence: Evidence,
    /// What the trials showed, a sentence each.
    pub details: Vec<String>,
    /// For an unknown blame, what would settle it.
    pub next_steps: Vec<String>,
}

impl Verdict {
    pub fn new(evidence: Evidence, details: impl IntoIterator<Item = String>) -> Self {
        Self { evidence, details: details.into_iter().collect(), next_steps: Vec::new() }
    }

    /// The details, then the next steps.
    pub fn sentences(&self) -> impl Iterator<Item = String> {
        let steps = self.next_steps.iter().map(|step| format!("To settle it, {step}."));
        self.details.iter().cloned().chain(steps)
    }
}

/// Why the blame cannot be the driver's yet, and what would settle it.
struct Doubt(String, &'static str);

const GO_ON: &str = "run this again with a larger --budget";
const SANITIZE: &str =
    "run the program under AddressSanitizer or Valgrind, which check its own memory";
const COMPARE: &str = "watch it with --driver on a second driver, or install Oclgrind";

fn list(names: &Names) -> String {
    Vec::from_iter(names.iter().map(String::as_str)).join(", ")
}

/// "the kernel blur", "the kernels blur, pad".
fn kernels(names: &Names) -> String {
    format!("the kernel{} {}", if names.len() == 1 { "" } else { "s" }, list(names))
}

/// Of a watched application.
pub fn of_application(facts: &Facts) -> Verdict {
    if let Some(rule) = &facts.broken_rule {
        return Verdict::new(Evidence::BrokenRule, [format!("clstress saw this mistake: {rule}.")]);
    } else if let Some(verdict) = against_kernel(facts) {
        return verdict;
    } else if let Some(detail) = in_own_code(facts) {
        return Verdict::new(Evidence::CrashInProgram, [detail]);
    }
    let mut verdict = Verdict::new(Evidence::OnlyDriverLeft, []);
    for finding in [rules(facts), kernels_cleared(facts), points_into_driver(facts)] {
        match finding {
            Ok(detail) => verdict.details.push(detail),
            Err(Doubt(detail, step)) => {
                verdict.evidence = Evidence::Unsettled;
                verdict.details.push(detail);
                if !verdict.next_steps.iter().any(|known| known == step) {
                    verdict.next_steps.push(step.into());
                }
            }
        }
    }
    verdict
}

/// Of recorded calls, which are legal, and which fail only with the application's kernels.
pub fn of_replay(facts: &Facts) -> Verdict {
    let is_checked = matches!(facts.check, Check::Clean(_)) && facts.is_reproduced;
    let doubt = match (against_kernel(facts), kernels_cleared(facts)) {
        (Some(verdict), _) => return verdict,
        (None, Ok(cleared)) if is_checked && !facts.passes_on.is_empty() => {
            let elsewhere = format!("The same calls pass on {}.", list(&facts.passes_on));
            return Verdict::new(Evidence::OnlyDriverLeft, [cleared, elsewhere]);
        }
        (None, Ok(_)) => Doubt(
            "No other driver has passed the same calls.".into(),
            "replay it with --driver on a second driver",
        ),
        (None, Err(doubt)) => doubt,
    };
    Verdict {
        next_steps: vec![doubt.1.into()],
        ..Verdict::new(Evidence::AfterUsersKernel, [doubt.0])
    }
}

/// `None` unless a kernel is shown to leave its memory.
pub fn against_kernel(facts: &Facts) -> Option<Verdict> {
    let guard = facts.changed_guard.as_ref();
    let guard = guard.map(|what| format!("Padded buffers revealed {what}."));
    // An application may pick other kernels on Oclgrind, which say nothing of this failure.
    let report = match &facts.check {
        Check::Reported { kernel, report } if is_among(kernel, &facts.launched) => {
            Some(format!("Oclgrind reports: {report}."))
        }
        _ => None,
    };
    let suspects = match &facts.check {
        Check::Clean(checked) => &facts.crashed_kernels - checked,
        _ => facts.crashed_kernels.clone(),
    };
    let cure = (facts.padding == Some(Effect::Avoids) && !suspects.is_empty()).then(|| {
        format!("It crashes while {} runs, and never with padded buffers.", kernels(&suspects))
    });
    let found = [
        (Evidence::InvalidKernel, report),
        (Evidence::ChangedGuard, guard),
        (Evidence::CuredByPadding, cure),
    ];
    let evidence = found.iter().find(|(_, detail)| detail.is_some())?.0;
    Some(Verdict::new(evidence, found.into_iter().filter_map(|(_, detail)| detail)))
}

/// The board cuts a long name.
fn is_among(kernel: &str, launched: &Names) -> bool {
    launched.contains(crate::board::controls::cut(kernel))
}

fn in_own_code(facts: &Facts) -> Option<String> {
    let Facts { symptom, passes_on, fails_on, .. } = facts;
    match facts.site {
        _ if facts.gave_wild_mapping => None,
        Site::Program => Some(format!("It is a {symptom}.")),
        // By itself, this could be the program's answer to wrong data from the driver.
        Site::OutsideDriver if passes_on.is_empty() && !fails_on.is_empty() => {
            Some(format!("It is a {symptom}, and it also crashes on {}.", list(fails_on)))
        }
        _ => None,
    }
}

fn rules(facts: &Facts) -> Result<String, Doubt> {
    match facts.were_rules_checked {
        true => Ok("No call broke a rule that clstress checks.".into()),
        false => Err(Doubt(
            "The program calls an extension, which hides its objects from the checks.".into(),
            "watch it without that extension",
        )),
    }
}

fn kernels_cleared(facts: &Facts) -> Result<String, Doubt> {
    let doubt = |text: &str, step| Err(Doubt(text.into(), step));
    if facts.fails_before_any_launch {
        return Ok("It fails before any kernel is launched.".into());
    } else if !facts.were_guards_checked {
        return doubt("Its kernels have not run with padded buffers.", GO_ON);
    } else if facts.padding == Some(Effect::Avoids) && facts.finish == Some(Effect::StillFails) {
        return doubt("Padded buffers cure it, so something reaches beyond a buffer.", SANITIZE);
    }
    let is_named = !facts.launched.is_empty() && !facts.has_unnamed_kernel;
    let (why, step) = match &facts.check {
        Check::Clean(checked) if is_named && facts.launched.is_subset(checked) => {
            let checked = kernels(&facts.launched);
            return Ok(format!("No buffer was overrun, and Oclgrind found no error in {checked}."));
        }
        Check::Clean(checked) if is_named => (
            format!(
                "On Oclgrind the program does not launch {}.",
                kernels(&(&facts.launched - checked))
            ),
            "run those kernels from a scenario file, where Oclgrind checks them",
        ),
        Check::Clean(_) => ("It is not known which kernels it launches.".into(), GO_ON),
        Check::Reported { report, .. } => (
            format!("Oclgrind reports a kernel that was not seen on this driver: {report}."),
            "correct that kernel, and diagnose a new run",
        ),
        Check::Incomplete(why) => (
            format!("Oclgrind's check of the kernels did not finish ({why})."),
            "give the program a smaller input that Oclgrind can run, or raise --budget",
        ),
        Check::NotRun => ("Oclgrind has not checked the kernels.".into(), GO_ON),
        Check::NotInstalled => (
            "Padded buffers reveal only writes just beyond their end.".into(),
            "install Oclgrind, and diagnose a new run",
        ),
    };
    cleared_by_guards(facts).map(String::from).ok_or(Doubt(why, step))
}

/// Guards miss a wild access, so they are enough only where that would not explain the crash.
fn cleared_by_guards(facts: &Facts) -> Option<&'static str> {
    let is_in_doubt = !facts.is_all_guarded
        || !facts.crashed_kernels.is_empty()
        || matches!(facts.check, Check::Reported { .. } | Check::NotRun);
    match facts.site {
        _ if is_in_doubt => None,
        Site::Driver | Site::BelowDriver | Site::DamagedHeap if facts.is_on_gpu => {
            Some("No buffer was overrun, and the kernels run on a GPU while the host crashes.")
        }
        Site::Driver
            if facts.padding == Some(Effect::StillFails) && !facts.passes_on.is_empty() =>
        {
            Some(
                "Oclgrind could not check the kernels, but no buffer was overrun, and padded buffers do not help.",
            )
        }
        _ => None,
    }
}

fn points_into_driver(facts: &Facts) -> Result<String, Doubt> {
    let Facts { passes_on, fails_on, .. } = facts;
    let doubt = |text: &str, step| Err(Doubt(text.into(), step));
    let is_cured_by = |effect: Option<Effect>| effect == Some(Effect::Avoids);
    let place = match facts.site {
        _ if facts.gave_wild_mapping => {
            return Ok("A blocking map succeeded, and gave an address with no memory.".into());
        }
        _ if !facts.is_reproduced => return doubt("It has not failed again.", GO_ON),
        Site::Nowhere => {
            let text = "Nothing shows where the failure begins.";
            return doubt(
                text,
                "read the program's output, and check the error code or the data that it got",
            );
        }
        Site::Program | Site::OutsideDriver => {
            return doubt(
                "It crashes outside the driver, perhaps on what the driver gave it.",
                SANITIZE,
            );
        }
        Site::HangInCallback => {
            let text = "One of the program's callbacks had not returned.";
            return doubt(text, "see in the stacks what that callback waits for");
        }
        Site::DamagedHeap if !is_cured_by(facts.lock) => {
            return doubt("The heap is damaged, which the program may have done too.", SANITIZE);
        }
        Site::BelowDriver if matches!(facts.finish, None | Some(Effect::Inconclusive)) => {
            return doubt("It is not known yet whether a finish cures it.", GO_ON);
        }
        Site::BelowDriver if is_cured_by(facts.finish) && !is_cured_by(facts.lock) => {
            let text =
                "A finish cures it, so the program may free memory that a command still uses.";
            return doubt(text, SANITIZE);
        }
        Site::Driver if passes_on.is_empty() && fails_on.is_empty() => {
            return Ok("It crashes in the driver's own code.".into());
        }
        Site::DuringCalls if !facts.always_fails => {
            return doubt(
                "The place of the crash is unknown, and it may be on any thread.",
                SANITIZE,
            );
        }
        Site::DuringCalls => "It always crashes while all its threads are in calls",
        Site::Driver => "It crashes in the driver's own code",
        Site::BelowDriver | Site::DamagedHeap => "It crashes in a library that the driver called",
        Site::GeneratedCode => "It crashes in code that the driver generated",
        Site::HangInCall => "It hangs inside the driver",
    };
    match (passes_on.is_empty(), fails_on.is_empty()) {
        (false, _) => Ok(format!("{place}, and the same program passes on {}.", list(passes_on))),
        (true, true) => doubt(&format!("{place}, but no other driver has run it."), COMPARE),
        (true, false) => {
            doubt(&format!("{place}, but also fails on {}.", list(fails_on)), SANITIZE)
        }
    }
}
