//! `latency.hlog`: the histograms as an HdrHistogram interval log.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{IntervalLogWriterBuilder, Tag};

use crate::analysis::{TrialGroup, groups_of};
use crate::files::Dir;
use crate::model::{CYCLE_STAGE, Interval, PackedHistogram, Run};

pub fn write(dir: &Dir, run: &Run) -> Result<()> {
    let time = |text: &str| humantime::parse_rfc3339_weak(text).unwrap_or(SystemTime::UNIX_EPOCH);
    let seconds = |seconds: f64| Duration::try_from_secs_f64(seconds).unwrap_or_default();
    let start = time(&run.info.started);
    let mut intervals: BTreeMap<u32, Vec<&Interval>> = BTreeMap::new();
    for interval in &run.intervals {
        intervals.entry(interval.trial_id).or_default().push(interval);
    }
    dir.write_with("latency.hlog", |file| {
        let mut serializer = V2DeflateSerializer::new();
        let mut log = IntervalLogWriterBuilder::new()
            .add_comment("[Histogram log format version 1.3]")
            .add_comment("Values are nanoseconds. A tag is tTRIAL_ID.STAGE.")
            .with_start_time(start)
            .with_base_time(start)
            .with_max_value_divisor(1e6)
            .begin_log_with(file, &mut serializer)?;
        for trial in &run.trials {
            let began = time(&trial.ticket.started).duration_since(start).unwrap_or_default();
            let mut entry = |stage: &str, packed: &PackedHistogram, start_s, length_s| {
                let Some(histogram) = packed.unpack() else { return Ok(()) };
                let tag = format!("t{}.{}", trial.ticket.id, stage.replace([' ', ','], "-"));
                let began = began.saturating_add(seconds(start_s));
                log.write_histogram(&histogram, began, seconds(length_s), Tag::new(&tag))
            };
            let slices = intervals.remove(&trial.ticket.id).unwrap_or_default();
            for TrialGroup { group, measures, .. } in groups_of(trial) {
                let Some(measures) = measures else { continue };
                let prefix = group.map(|group| format!("{}.", group.name)).unwrap_or_default();
                // Intervals replace the whole window's cycles, which a reader would count twice.
                let stages = measures.stages.iter();
                for stage in stages.filter(|stage| slices.is_empty() || stage.name != CYCLE_STAGE) {
                    let name = format!("{prefix}{}", stage.name);
                    entry(&name, &stage.histogram, 0.0, measures.window_s.unwrap_or(0.0))?;
                }
            }
            for slice in slices {
                entry(CYCLE_STAGE, &slice.histogram, slice.start_s, slice.length_s)?;
            }
        }
        Ok(())
    })
}
