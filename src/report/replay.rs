//! What a run says of the calls that it recorded, or replayed.

use anyhow::Result;

use super::columns::{Row, write_csv};
use super::document::{Finding, Section, Tone};
use super::names::{Names, scoped};
use super::tables::{blank_trial, identity};
use super::text::latency;
use crate::analysis::Side;
use crate::files::Dir;
use crate::model::units::{bytes, count};
use crate::model::{Recorded, Replayed, Run, RunInfo, Trial};

const REPLAYS: &str = "replays.csv";
pub const PRIVATE: &str =
    "the recording holds the program's kernels and data, so share it only where those may go";

pub fn has_any(info: &RunInfo) -> bool {
    info.scenarios.values().any(|scenario| scenario.replay.is_some())
}

fn replayed(trial: &Trial) -> Option<&Replayed> {
    trial.measures.as_ref()?.replayed.as_ref()
}

fn row(info: &RunInfo, trial: &Trial, replayed: &Replayed) -> Row {
    let config = &trial.ticket.config;
    identity(info, trial.ticket.id)
        .with("round", trial.ticket.round)
        .with("target", &*config.target)
        .with("scenario", &*config.scenario)
        .with("copies", config.threads)
        .with("build_s", replayed.build_s)
        .with("transferred_outputs", replayed.transferred_outputs)
        .with("kernel_outputs", replayed.kernel_outputs)
        .with("differing_outputs", replayed.differing_outputs)
        .with("first_difference", replayed.first_difference.as_deref())
}

pub fn rows(run: &Run) -> impl Iterator<Item = Row> {
    run.trials.iter().filter_map(|trial| Some(row(&run.info, trial, replayed(trial)?)))
}

pub fn write_table(dir: &Dir, run: &Run) -> Result<()> {
    write_csv(dir, REPLAYS, row(&run.info, &blank_trial(), &Replayed::default()), rows(run))
}

/// Empty unless the run recorded or replayed. `folder` is the run's, for commands.
pub fn section(run: &Run, sides: &[Side], names: &Names, folder: &str) -> Section {
    let last = run.trials.last().and_then(|trial| trial.measures.as_ref()?.recorded.as_ref());
    // An anonymous copy has neither the command nor the recording.
    match last.filter(|_| run.info.application().is_some_and(|it| !it.command.is_empty())) {
        Some(recorded) => Section::new("Recording", of_recording(run, recorded, folder)),
        None => Section::new("Replay", sides.iter().filter_map(|side| of_side(side, names))),
    }
}

fn of_recording(run: &Run, recorded: &Recorded, folder: &str) -> Vec<Finding> {
    let Recorded { calls, file_bytes, cut_short, unrecorded } = recorded;
    let size =
        format!("{folder}/recording has {} in {}", count(*calls, "call"), bytes(*file_bytes));
    let mut findings =
        vec![Finding::new(Tone::Caution, format!("{size}, with the program's kernels and data."))];
    findings.extend(
        cut_short.iter().map(|why| {
            Finding::new(Tone::Caution, format!("It ends before the program did: {why}."))
        }),
    );
    let has_failed = run.trials.last().is_some_and(|trial| trial.outcome.status.is_failure());
    findings.push(match &unrecorded[..] {
        [] if has_failed => Finding::new(
            Tone::Neutral,
            format!(
                "`clstress diagnose {folder}` replays the calls, and shrinks them to a C program."
            ),
        ),
        [] => Finding::new(
            Tone::Neutral,
            format!("`clstress --replay {folder}` sweeps copies of the calls."),
        ),
        names => Finding::new(
            Tone::Caution,
            format!(
                "It cannot be replayed, since these calls cannot be recorded: {}.",
                names.join(", ")
            ),
        ),
    });
    findings
}

fn of_side(side: &Side, names: &Names) -> Option<Finding> {
    let all =
        || side.trials().filter_map(|trial| Some((trial.ticket.config.threads, replayed(trial)?)));
    let (_, worst) = all().max_by_key(|(_, replayed)| replayed.differing_outputs)?;
    let (transferred, of_kernels) = (worst.transferred_outputs, worst.kernel_outputs);
    let (tone, mut text) = match &worst.first_difference {
        Some(first) => (
            Tone::Caution,
            format!(
                "{} of {} from kernels differ from the recording, first at {first}. That is no failure: \
                 this is another device, or they also differ when one copy runs alone.",
                worst.differing_outputs,
                count(of_kernels, "output")
            ),
        ),
        None if transferred + of_kernels == 0 => (Tone::Neutral, "No output was compared.".into()),
        None => (
            Tone::Neutral,
            format!(
                "Every output that was compared is equal: {of_kernels} from kernels and {transferred} from transfers alone, in each pass."
            ),
        ),
    };
    let fewest = all().map(|(copies, _)| copies).min()?;
    let alone = all().filter(|(copies, _)| *copies == fewest).filter_map(|(_, it)| it.build_s);
    if let Some(seconds) = alone.min_by(f64::total_cmp) {
        text += &format!(
            " A cycle is one pass, without the builds, which take {}.",
            latency(seconds * 1e6)
        );
    }
    Some(Finding::new(tone, scoped(names.side(side), &text)))
}
