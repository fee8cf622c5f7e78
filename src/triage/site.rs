//! Where a watched application failed.

use std::path::Path;

use crate::model::{Outcome, Status, Target, stacks};

/// The beginnings of the libraries that the driver and the application both call.
const SHARED_LIBRARIES: [&str; 7] =
    ["libc.", "libc-", "libm.", "libpthread", "libstdc++", "libgcc_s", "ld-"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Site {
    /// A crash in the program's file, or in its library that calls OpenCL.
    Program,
    /// A crash in other code, on a thread that the driver is not known to have.
    OutsideDriver,
    /// A crash in the driver's libraries, or an abort that it made.
    Driver,
    /// A crash within a call or on a thread of the driver's, but in a library that both use. A bad
    /// pointer of the application's ends there too.
    BelowDriver,
    /// An abort there for damage to the heap, or crashes on both sides. Either may have done it.
    DamagedHeap,
    /// A crash in code that belongs to neither, as that of a compiled kernel does.
    GeneratedCode,
    /// A crash that left no place, as a stack overflow does, while every thread was in a call.
    DuringCalls,
    HangInCall,
    /// A hang while one of the application's callbacks had not returned.
    HangInCallback,
    /// A failing exit status, or anything else that has no place.
    #[default]
    Nowhere,
}

impl Site {
    /// Of several failures with one signature, the most telling first.
    pub fn of_all<'a>(outcomes: impl Iterator<Item = &'a Outcome>, target: &Target) -> Self {
        let mut sites = Vec::from_iter(outcomes.map(|outcome| Self::of(outcome, target)));
        if sites.iter().any(|&site| site != Self::DuringCalls) {
            sites.retain(|site| !matches!(site, Self::Nowhere | Self::DuringCalls));
        }
        let is_outside = |site: &Self| matches!(site, Self::Program | Self::OutsideDriver);
        match sites.iter().find(|site| !is_outside(site)) {
            Some(_) if sites.contains(&Self::Program) => Self::DamagedHeap,
            inside => inside.or(sites.first()).copied().unwrap_or_default(),
        }
    }

    pub fn of(outcome: &Outcome, target: &Target) -> Self {
        let Some(failure) = &outcome.application else { return Self::Nowhere };
        match outcome.status {
            Status::Hang if failure.is_callback_running => return Self::HangInCallback,
            Status::Hang if !outcome.calls_in_flight.is_empty() => return Self::HangInCall,
            Status::Crash => {}
            _ => return Self::Nowhere,
        }
        let module = failure.crash_place.as_ref().map(|place| place.module.as_str());
        if module.is_none() && outcome.failed_call.is_none() && !failure.crashed_on_unseen_thread {
            // The shim's handler did not run.
            let mut threads = failure.threads.iter().peekable();
            let are_all_inside =
                threads.peek().is_some() && threads.all(|it| it.call_in_flight.is_some());
            return if are_all_inside { Self::DuringCalls } else { Self::Nowhere };
        }
        let is_drivers = |module: &str| belongs_to_driver(module, target);
        let is_shared = |module: &str| {
            SHARED_LIBRARIES.iter().any(|start| file_name(module).starts_with(start))
        };
        let on_stack = outcome.stacks.as_deref().map(stacks::libraries_of_crash);
        let is_below_driver = outcome.failed_call.is_some()
            || on_stack
                .is_some_and(|all| all.into_iter().any(|it| is_drivers(it) && !is_shared(it)));
        match module {
            _ if failure.crashed_in_program => Self::Program,
            Some(module) if is_drivers(module) && !is_shared(module) => Self::Driver,
            _ if failure.crashed_in_callback => Self::OutsideDriver,
            Some(module) if is_shared(module) => match outcome.signal.as_deref() {
                _ if !is_below_driver => Self::OutsideDriver,
                _ if outcome.has_damaged_heap() => Self::DamagedHeap,
                Some("SIGABRT") => Self::Driver,
                _ => Self::BelowDriver,
            },
            Some(module) if file_name(module).starts_with("lib") && is_below_driver => {
                Self::BelowDriver
            }
            _ if is_below_driver || failure.crashed_on_unseen_thread => Self::GeneratedCode,
            _ => Self::OutsideDriver,
        }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// It is named after the driver's library, or lies in a folder that the driver has to itself.
fn belongs_to_driver(module: &str, target: &Target) -> bool {
    let Some(library) = &target.platform.library else { return false };
    let stem = file_name(&library.path).split(['.', '-']).next().unwrap_or_default();
    let is_own = |folder: &&Path| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with("lib") && !name.contains("-linux-")
    };
    let folder = Path::new(&library.path).parent().filter(is_own);
    file_name(module).starts_with(stem)
        || folder.is_some_and(|it| Path::new(module).starts_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{ApplicationFailure, CodePlace, Library};

    fn site(module: &str, signal: &str, edit: impl Fn(&mut Outcome)) -> Site {
        let mut target = Target::default();
        target.platform.library =
            Some(Library { path: "/usr/lib/libpocl.so.2".into(), ..Library::default() });
        let crash_place = Some(CodePlace { module: module.into(), ..CodePlace::default() });
        let mut outcome = Outcome {
            signal: Some(signal.into()),
            failed_call: Some("clFinish".into()),
            application: Some(ApplicationFailure { crash_place, ..Default::default() }.into()),
            ..Outcome::new(Status::Crash, "")
        };
        edit(&mut outcome);
        Site::of(&outcome, &target)
    }

    #[test]
    fn a_crash_within_a_call_is_placed_by_its_module() {
        let of = |module, signal| site(module, signal, |_| {});
        assert_eq!(of("/usr/lib/pocl/libpocl-devices-pthread.so", "SIGSEGV"), Site::Driver);
        assert_eq!(of("/usr/lib/libc.so.6", "SIGABRT"), Site::Driver);
        assert_eq!(of("/usr/lib/libc.so.6", "SIGSEGV"), Site::BelowDriver);
        assert_eq!(of("/usr/lib/libOpenCL.so.1", "SIGSEGV"), Site::BelowDriver);
        assert_eq!(of("/cache/blur.so", "SIGSEGV"), Site::GeneratedCode);
        let damaged = |it: &mut Outcome| it.last_message = Some("free(): invalid size".into());
        assert_eq!(site("/usr/lib/libc.so.6", "SIGABRT", damaged), Site::DamagedHeap);
    }

    #[test]
    fn a_crash_that_wanders_between_the_program_and_the_driver_convicts_neither() {
        let crash = |crashed_in_program| Outcome {
            failed_call: Some("clFinish".into()),
            application: Some(
                ApplicationFailure { crashed_in_program, ..Default::default() }.into(),
            ),
            ..Outcome::new(Status::Crash, "")
        };
        let of = |places: [bool; 2]| Site::of_all(places.map(crash).iter(), &Target::default());
        assert_eq!([of([true, true]), of([true, false])], [Site::Program, Site::DamagedHeap]);
    }

    #[test]
    fn an_abort_outside_any_call_is_the_drivers_only_by_its_stack() {
        let from = |library: &str| {
            site("/usr/lib/libc.so.6", "SIGABRT", |outcome| {
                outcome.failed_call = None;
                outcome.stacks = Some(format!(
                    "Thread 1:\n#1 <signal handler called>\n#2 0x1 in ?? () from {library}"
                ));
            })
        };
        assert_eq!(from("/usr/lib/libpocl.so.2"), Site::Driver);
        assert_eq!(from("/usr/lib/libpng.so"), Site::OutsideDriver);
    }
}
