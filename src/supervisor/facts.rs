//! What each OS tells about processes, in one form.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    Stopped,
    Exited,
}

/// How a process ended by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Death {
    Exit(i32),
    /// A signal or an exception that the process caused.
    Fault(String),
    /// A signal from another program, or from a limit.
    Outside(String),
}

/// Totals since the machine started, over the CPUs that we may use.
#[derive(Clone, Copy)]
pub struct CpuTimes {
    pub cpus: usize,
    pub idle: Duration,
    /// This process's and its ended workers'.
    pub ours: Duration,
}

impl CpuTimes {
    /// The part of `elapsed` that was neither idle nor ours, and so holds the hypervisor's too.
    pub fn outside_share_since(self, earlier: Self, elapsed: Duration) -> Option<f64> {
        // Idle time is counted in hundredths of a second.
        const SHORTEST: Duration = Duration::from_millis(100);
        let accounted = (self.idle + self.ours).checked_sub(earlier.idle + earlier.ours)?;
        let share = 1.0 - accounted.as_secs_f64() / elapsed.as_secs_f64() / self.cpus as f64;
        (elapsed >= SHORTEST).then_some(share.clamp(0.0, 1.0))
    }
}
