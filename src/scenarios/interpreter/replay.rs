//! What a replay learns besides its speed: the time of its builds, and how its kernels' outputs compare.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use twox_hash::XxHash3_128;

use crate::cl::{self, Result};
use crate::model::Replayed;
use crate::program::code::{Code, KernelOutput, PASSES_ALONE};

#[derive(Default)]
struct Seen {
    /// How many passes alone gave the recorded data.
    equal_alone: AtomicU8,
    has_differed: AtomicBool,
}

pub struct Replay {
    /// One for each of the code's.
    outputs: Vec<Seen>,
    /// Of all copies' set-ups.
    pub build_ns: AtomicU64,
}

fn title(KernelOutput { number, call, .. }: &KernelOutput) -> String {
    format!("call {number} ({call})")
}

impl Replay {
    pub fn new(code: &Code) -> Self {
        let outputs = code.kernel_outputs.iter().map(|_| Seen::default()).collect();
        Self { outputs, build_ns: AtomicU64::new(0) }
    }

    pub fn compare<'a>(
        &self,
        code: &Code,
        output: usize,
        is_alone: bool,
        mut rows: impl Iterator<Item = &'a [u8]>,
    ) -> Result<()> {
        let digest = match (rows.next().unwrap_or_default(), rows.next()) {
            (only, None) => XxHash3_128::oneshot(only),
            (first, Some(second)) => {
                let mut hasher = XxHash3_128::new();
                [first, second].into_iter().chain(rows).for_each(|row| hasher.write(row));
                hasher.finish_128()
            }
        };
        let (recorded, seen) = (&code.kernel_outputs[output], &self.outputs[output]);
        match digest == recorded.digest {
            true if is_alone => drop(seen.equal_alone.fetch_add(1, Relaxed)),
            true => {}
            false if u64::from(seen.equal_alone.load(Relaxed)) < PASSES_ALONE => {
                seen.has_differed.store(true, Relaxed)
            }
            false => {
                return Err(cl::wrong(format!(
                    "the data of {} differs from the recording, which it equalled in replays alone",
                    title(recorded)
                )));
            }
        }
        Ok(())
    }

    pub fn summary(&self, code: &Code, copies: u32) -> Replayed {
        let all = code.kernel_outputs.iter().zip(&self.outputs);
        let differing = all.filter(|(_, seen)| seen.has_differed.load(Relaxed)).map(|(it, _)| it);
        let build_s = self.build_ns.load(Relaxed) as f64 / 1e9 / f64::from(copies);
        Replayed {
            build_s: Some(build_s).filter(|&seconds| seconds > 0.0),
            transferred_outputs: code.transferred_outputs,
            kernel_outputs: code.kernel_outputs.len() as u64,
            differing_outputs: differing.clone().count() as u64,
            first_difference: differing.min_by_key(|output| output.number).map(title),
        }
    }
}
