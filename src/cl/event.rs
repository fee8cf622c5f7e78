//! Events, and what their stamps say about where a command's time went.

use opencl3::error_codes::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
use opencl3::event::{
    CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_QUEUED,
    CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_SUBMIT,
};
use opencl3::types::cl_event;

use super::fault::{Stop, failed_call};
use super::{Result, tolerating, unchecked};
use crate::board::{Call, Split};

reference!(EventRef, clReleaseEvent);

pub struct Event(EventRef);

impl Event {
    /// Takes over the reference that an enqueue gave.
    pub(super) fn own(raw: cl_event) -> Self {
        Self(EventRef(raw))
    }

    pub(super) fn raw(&self) -> cl_event {
        self.0.0
    }

    #[inline]
    pub fn wait(&self) -> Result<()> {
        let raw = self.raw();
        let wait = |api: &cl3::OpenCl| Some(((), api.clWaitForEvents(1, &raw const raw)?));
        // SAFETY: the event is alive.
        unsafe {
            match unchecked(Call::clWaitForEvents, wait)? {
                ((), 0) => Ok(()),
                ((), code) => Err(failed_wait(&[raw], code)),
            }
        }
    }

    /// When the command was queued, submitted, started and ended, on the device's clock.
    pub fn stamps(&self) -> Result<[u64; 4]> {
        // SAFETY: the event is alive, and each stamp is a `cl_ulong`.
        let stamp = |name| unsafe { query!(u64, clGetEventProfilingInfo(self.raw(), name)) };
        Ok([
            stamp(CL_PROFILING_COMMAND_QUEUED)?,
            stamp(CL_PROFILING_COMMAND_SUBMIT)?,
            stamp(CL_PROFILING_COMMAND_START)?,
            stamp(CL_PROFILING_COMMAND_END)?,
        ])
    }
}

/// A wait gave `code`. If one of its commands failed, the fault carries the command's own code.
///
/// # Safety
/// The events must be alive.
#[cold]
pub(super) unsafe fn failed_wait(events: &[cl_event], code: i32) -> Stop {
    let own_code = |&event: &cl_event| {
        // SAFETY: the caller's promise, and a status is a `cl_int`.
        let ask =
            || unsafe { query!(i32, clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS)) };
        tolerating(ask).ok().filter(|&status| status < 0)
    };
    let own = match code {
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => events.iter().find_map(own_code),
        _ => None,
    };
    failed_call(Call::clWaitForEvents, own.unwrap_or(code))
}

/// Divides `total_ns`, the host's time from the start of the enqueue to the end of the wait.
///
/// The device's clock has its own origin, so only the gaps between stamps are used, and a gap that
/// runs backwards is zero. A driver may do the work inside the enqueue call; that time is given to
/// the device's parts, so that the five parts always add up to the total.
pub fn split(enqueue_ns: u64, total_ns: u64, stamps: [u64; 4]) -> Split {
    let stamps = stamps.map(super::stamp::to_ns);
    let mut left = total_ns;
    let mut take = |ns: u64| {
        let taken = ns.min(left);
        left -= taken;
        taken
    };
    let [running, submitted, queued] =
        [2, 1, 0].map(|from| take(stamps[from + 1].saturating_sub(stamps[from])));
    [take(enqueue_ns), queued, submitted, running, take(total_ns)]
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn the_parts_add_up_to_the_hosts_time() {
        assert_eq!(split(10, 100, [1000, 1005, 1020, 1070]), [10, 5, 15, 50, 20]);
        assert_eq!(split(90, 100, [0, 0, 0, 80]), [20, 0, 0, 80, 0], "work inside the enqueue");
        assert_eq!(
            split(10, 100, [50, 40, 45, 65]),
            [10, 0, 5, 20, 65],
            "a clock running backwards"
        );
        assert_eq!(split(10, 100, [0, 0, 9000, 9060]), [0, 0, 40, 60, 0], "a stamp never set");
    }
}
