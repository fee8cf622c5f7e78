//! Whose fault an outcome is. The record holds only facts, and this is the one rule that reads them.

use serde::{Deserialize, Serialize};

use super::{Outcome, Status, words};

words!(Blame {
    Driver,
    /// The user's program or kernel.
    Application,
    /// A limit of the machine's, or other software on it.
    System,
    Unknown,
});

words!(
    /// What is known about a failure or an abort besides its status.
    Cause {
        /// A callback did not come.
        LostCallback,
        /// The driver wrote outside the host memory that it was given.
        StrayWrite,
        /// The thread that died was in no call of the driver's.
        DiedOutsideCalls,
        /// A signal kept the worker stopped.
        Stopped,
        /// `CL_OUT_OF_RESOURCES` at new memory, which is either a refusal or a reset of the GPU.
        RefusalOrReset,
        /// The user's kernel does not build, or refuses its arguments.
        KernelRefused,
        /// A checker in the driver saw the user's kernel break a rule, while no other thread ran.
        InvalidKernel,
        /// A sanitizer that the driver was built with reported the driver's code.
        SanitizerReport,
        /// The user's kernel changed the guard behind a padded buffer.
        ChangedGuard,
        /// A watched application's calls broke a rule of OpenCL.
        BrokenRule,
        /// The system refused a resource, ended the worker, or offered another driver.
        System,
    }
);

/// How far a trial's calls are known to be legal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Legality {
    /// They are clstress's own or have passed the lint, and every kernel is built in.
    Checked,
    /// The same, except that a kernel of the user's was still to come.
    BeforeUsersKernel,
    /// A kernel that the lint cannot read had been given its arguments.
    AfterUsersKernel,
    /// They are recorded ones, and one of them may race with a command.
    WithHazard,
    /// They are a watched application's, and so are the kernels and all pointers.
    Application,
    /// The saved scenario file breaks a rule of the lint's.
    RefusedByLint,
    /// The record does not say.
    #[default]
    Unrecorded,
}

/// The grounds for a [`Blame`], the strongest first. Each prints as a sentence for a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Evidence {
    #[strum(
        to_string = "A kernel checker found an error in the user's kernel, with only one thread running."
    )]
    InvalidKernel,
    #[strum(to_string = "The user's kernel writes beyond the end of a buffer.")]
    ChangedGuard,
    #[strum(to_string = "The user's kernel reaches beyond the end of a buffer.")]
    CuredByPadding,
    #[strum(to_string = "The application crashes in its own code.")]
    CrashInProgram,
    #[strum(to_string = "The application's calls break a rule of OpenCL.")]
    BrokenRule,
    #[strum(to_string = "The user's kernel does not build, or does not take these arguments.")]
    KernelRefused,
    #[strum(to_string = "The calls are legal, and a sanitizer reported the driver's own code.")]
    SanitizerReport,
    #[strum(to_string = "The calls are legal, and no kernel ran but clstress's own.")]
    LegalCalls,
    #[strum(to_string = "The calls are legal, and it fails before the user's kernel is launched.")]
    BeforeUsersKernel,
    #[strum(to_string = "The calls are legal, and no kernel can cause such growth.")]
    Growth,
    #[strum(to_string = "The calls are legal, and they also fail in C, without clstress.")]
    FailsInC,
    #[strum(
        to_string = "The checks of the application found nothing, and the failure points into the driver."
    )]
    OnlyDriverLeft,
    #[strum(to_string = "The driver refused cleanly: this is a limit, not a bug.")]
    CleanRefusal,
    #[strum(to_string = "A system limit, or other software on the machine, ended the trial.")]
    System,
    #[strum(
        to_string = "The user's kernel had been launched, and clstress cannot tell whether it \
                         stays within its memory and always gives the same output."
    )]
    AfterUsersKernel,
    #[strum(to_string = "No call was seen to break a rule, but the application's own code and \
                         kernels are unchecked.")]
    UncheckedApplication,
    #[strum(
        to_string = "A recorded call may race with a command, or wait for one that is not flushed."
    )]
    Hazard,
    #[strum(to_string = "The checks do not show whether the application is at fault.")]
    Unsettled,
    #[strum(to_string = "The scenario file breaks a rule that `clstress scenario lint` names.")]
    RefusedByLint,
    #[strum(to_string = "The thread that died was in no call: either the driver damaged the \
                         process's memory, or the bug is in clstress.")]
    DiedOutsideCalls,
    #[strum(to_string = "Any program may have sent the signal that stopped the process.")]
    Stopped,
    #[strum(
        to_string = "At the first use of new memory, this error code may mean a lack of memory or a reset of the GPU."
    )]
    RefusalOrReset,
    #[strum(to_string = "A machine that goes down leaves no sign of the cause.")]
    MachineWentDown,
    #[strum(to_string = "Nothing shows whose fault it is.")]
    Lacking,
}

impl Evidence {
    pub fn blame(self) -> Blame {
        use Evidence::*;
        match self {
            InvalidKernel | ChangedGuard | CuredByPadding | CrashInProgram | BrokenRule
            | KernelRefused => Blame::Application,
            SanitizerReport | LegalCalls | BeforeUsersKernel | Growth | FailsInC
            | OnlyDriverLeft => Blame::Driver,
            CleanRefusal | System => Blame::System,
            AfterUsersKernel | RefusedByLint | DiedOutsideCalls | Stopped | RefusalOrReset
            | UncheckedApplication | Hazard | Unsettled | MachineWentDown | Lacking => {
                Blame::Unknown
            }
        }
    }

    /// What it becomes once it is known whether the same calls fail as a C program.
    pub fn with_reproducer(self, fails: bool) -> Self {
        match self {
            Self::DiedOutsideCalls if fails => Self::FailsInC,
            _ => self,
        }
    }

    /// "unknown. Nothing shows whose fault it is."
    pub fn verdict(self) -> String {
        format!("{}. {self}", self.blame())
    }
}

impl Outcome {
    /// `None` where nothing went wrong.
    pub fn evidence(&self) -> Option<Evidence> {
        Some(match (self.status, self.cause, self.legality) {
            (Status::Pass | Status::Skipped | Status::Interrupted, ..) => return None,
            (_, Some(Cause::KernelRefused), _) => Evidence::KernelRefused,
            (_, Some(Cause::InvalidKernel), _) => Evidence::InvalidKernel,
            (_, Some(Cause::ChangedGuard), _) => Evidence::ChangedGuard,
            (_, Some(Cause::BrokenRule), _) => Evidence::BrokenRule,
            (_, Some(Cause::System), _) => Evidence::System,
            (Status::Lost, ..) => Evidence::MachineWentDown,
            (Status::Exhausted, ..) => Evidence::CleanRefusal,
            (Status::Aborted, ..) | (.., Legality::Unrecorded) => Evidence::Lacking,
            (.., Legality::RefusedByLint) => Evidence::RefusedByLint,
            (.., Legality::Application) => Evidence::UncheckedApplication,
            (.., Legality::WithHazard) => Evidence::Hazard,
            (Status::Leak, ..) => Evidence::Growth,
            (.., Legality::AfterUsersKernel) => Evidence::AfterUsersKernel,
            (_, Some(Cause::SanitizerReport), _) => Evidence::SanitizerReport,
            (Status::Sanitizer, ..) => Evidence::Lacking,
            (_, Some(Cause::DiedOutsideCalls), _) => Evidence::DiedOutsideCalls,
            (_, Some(Cause::Stopped), _) => Evidence::Stopped,
            (_, Some(Cause::RefusalOrReset), _) => Evidence::RefusalOrReset,
            (.., Legality::BeforeUsersKernel) => Evidence::BeforeUsersKernel,
            (.., Legality::Checked) => Evidence::LegalCalls,
        })
    }

    pub fn blame(&self) -> Option<Blame> {
        self.evidence().map(Evidence::blame)
    }
}

words!(
    /// What a failure breaks, if it is the driver's.
    #[derive(Default)]
    Basis {
        /// A promise of the specification.
        #[default]
        Spec,
        /// Applications rely on it; the specification does not promise it.
        Robustness,
    }
);

impl Basis {
    /// That of one outcome, in a scenario whose calls have this basis. The specification bounds
    /// neither a driver's memory nor the time until a callback.
    pub fn of(self, outcome: &Outcome) -> Self {
        match outcome.status == Status::Leak || outcome.cause == Some(Cause::LostCallback) {
            true => Self::Robustness,
            false => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    fn outcome(status: Status, cause: Option<Cause>, legality: Legality) -> Outcome {
        Outcome { cause, legality, ..Outcome::new(status, "") }
    }

    #[test]
    fn only_growth_is_the_drivers_once_a_users_kernel_has_run() {
        for &status in Status::VARIANTS {
            let blame = |legality| outcome(status, None, legality).blame();
            let is_drivers = blame(Legality::AfterUsersKernel) == Some(Blame::Driver);
            assert_eq!(is_drivers, status == Status::Leak, "{status}");
            assert_ne!(blame(Legality::AfterUsersKernel), Some(Blame::Application), "{status}");
            assert_ne!(blame(Legality::RefusedByLint), Some(Blame::Driver), "{status}");
            assert_ne!(blame(Legality::Unrecorded), Some(Blame::Driver), "{status}");
            assert_eq!(blame(Legality::BeforeUsersKernel), blame(Legality::Checked), "{status}");
        }
    }

    #[test]
    fn a_crash_outside_any_call_is_the_drivers_only_if_c_fails_too() {
        let blame = |legality, fails_in_c| {
            let crash = outcome(Status::Crash, Some(Cause::DiedOutsideCalls), legality);
            crash.evidence().unwrap().with_reproducer(fails_in_c).blame()
        };
        assert_eq!(blame(Legality::Checked, false), Blame::Unknown);
        assert_eq!(blame(Legality::Checked, true), Blame::Driver);
        assert_eq!(blame(Legality::AfterUsersKernel, true), Blame::Unknown);
    }

    #[test]
    fn neither_a_leak_nor_a_lost_callback_breaks_the_specification() {
        let basis = |status, cause| Basis::Spec.of(&outcome(status, cause, Legality::Checked));
        assert_eq!(basis(Status::Leak, None), Basis::Robustness);
        assert_eq!(basis(Status::Wrong, Some(Cause::LostCallback)), Basis::Robustness);
        assert_eq!(basis(Status::Wrong, Some(Cause::StrayWrite)), Basis::Spec);
    }
}
