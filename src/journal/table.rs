//! Reads a `results.csv` or a job's `groups.csv` back, as far as a comparison needs it. Several may
//! be joined in one file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use csv::{Reader, ReaderBuilder, StringRecord};

use super::table_cells::{Cells, Decimal, Flaw, Header};
use crate::model::limits::MAX_TEXT_BYTES;
use crate::model::*;

/// Without one of these, or of the axes that every record has, rows could be matched or weighed wrongly.
const REQUIRED: [&str; 9] = [
    "run_id",
    "trial_id",
    "round",
    "workload_version",
    "target",
    "scenario",
    "status",
    "cycles",
    "cycles_per_s",
];

/// A row may lack its empty last cells, but never an axis or one of these.
const NEVER_CUT: [&str; 2] = ["verify", "profile"];

/// How far down the header may be.
const TITLE_LINES: usize = 50;

/// The runs in the file. They have no stages, histograms, per-thread counts or command.
pub fn read_table(path: &Path, file: io::Result<File>) -> Result<Vec<Run>, BadInput> {
    let mut bytes = Vec::new();
    let read = file.and_then(|file| file.take(MAX_TEXT_BYTES).read_to_end(&mut bytes));
    let runs = match read {
        Ok(length) if (length as u64) < MAX_TEXT_BYTES => parse(&bytes),
        Ok(_) => Err(format!("it is larger than {}", units::bytes(MAX_TEXT_BYTES))),
        Err(error) => Err(error.to_string()),
    };
    runs.map_err(|what| BadInput(format!("{}: {what}", path.display())))
}

fn parse(bytes: &[u8]) -> Result<Vec<Run>, String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        return Err("this is neither UTF-8 text nor UTF-16 with a byte-order mark; \
                    save it as \"CSV UTF-8\""
            .into());
    }
    let has_header = |&delimiter: &u8| {
        let top = reader(&text, delimiter).into_records().take(TITLE_LINES);
        top.flatten().any(|record| Header::of(&record).is_some())
    };
    let delimiter = b",;\t|".iter().copied().find(has_header).ok_or(
        "no header with the columns threads and status; expected a run folder or its results.csv",
    )?;
    // The notation is the one in which every number of the file makes sense.
    let read = |decimal| runs(reader(&text, delimiter), decimal);
    match (read(Decimal::Point), read(Decimal::Comma)) {
        (Ok(runs), _) if runs.is_empty() => Err("there are no trials below the header".into()),
        (Ok(point), Ok(comma)) if point != comma => Err("numbers such as 1,234 or 1.234 could be \
            thousands or fractions here; save the file without thousands separators"
            .into()),
        (Ok(runs), _) | (_, Ok(runs)) => Ok(runs),
        (Err(point), Err(comma)) => {
            let likelier = (comma.line, delimiter == b';') > (point.line, false);
            Err(if likelier { comma } else { point }.to_string())
        }
    }
}

fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// A run while its rows are still coming, in any order.
struct Draft {
    info: RunInfo,
    /// Each with what it sorts by: `target_order`, or else its first trial.
    targets: BTreeMap<String, ((Option<u32>, u32), Target)>,
    trials: BTreeMap<RowKey, Trial>,
    /// The line of each trial's last row.
    lines: BTreeMap<u32, u64>,
}

/// The trial's id, and in a `groups.csv` the group.
type RowKey = (u32, Option<GroupRow>);

/// What a row of a `groups.csv` has besides a trial's columns.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupRow {
    name: String,
    rate: Option<Rate>,
    /// How many groups ran beside it.
    others: usize,
}

impl GroupRow {
    /// Takes the rate out of `settings`, since it is the group's.
    fn of(cells: &Cells, settings: &mut Settings) -> Result<Option<Self>, Flaw> {
        if ["group", "beside"].iter().any(|column| cells.header.positions(column).is_empty()) {
            return Ok(None);
        }
        Ok(Some(Self {
            name: cells.needed("group", Cells::name)?,
            rate: settings.rate.take().map(Rate::from),
            others: cells.text("beside")?.split_whitespace().count(),
        }))
    }
}

/// The trial that has these rows: one of a `results.csv`, or one for each group.
fn joined(rows: &[(RowKey, Trial)]) -> Result<Trial, String> {
    let mut whole = rows[0].1.clone();
    let (mut groups, mut measures) = (Vec::new(), Vec::new());
    for ((id, group), trial) in rows {
        if group.as_ref().map_or(0, |group| group.others) + 1 != rows.len() {
            return Err(format!("trial_id {id} needs one row for each of its groups"));
        }
        let Some(GroupRow { name, rate, .. }) = group else { return Ok(whole) };
        groups.push(JobGroup {
            name: name.clone(),
            config: trial.ticket.config.clone(),
            rate: *rate,
        });
        measures.push(trial.measures.clone().unwrap_or_default());
    }
    whole.ticket.config = Config::of_job(JOB_PREFIX, groups);
    whole.measures = Some(Measures { groups: measures, ..Measures::default() });
    Ok(whole)
}

fn runs(mut reader: Reader<&[u8]>, decimal: Decimal) -> Result<Vec<Run>, Flaw> {
    let (mut header, mut record) = (None, StringRecord::new());
    let mut drafts: Vec<Draft> = Vec::new();
    while reader.read_record(&mut record).map_err(|e| Flaw { line: 0, what: e.to_string() })? {
        if let Some(found) = Header::of(&record) {
            check_header(&Cells { header: &found, record: &record, decimal })?;
            header = Some(found);
        } else if let Some(header) = &header
            && record.iter().any(|cell| !cell.trim().is_empty())
        {
            add_row(&mut drafts, &Cells { header, record: &record, decimal })?;
        }
    }
    drafts.into_iter().map(Draft::finish).collect()
}

fn check_header(cells: &Cells) -> Result<(), Flaw> {
    let mut missing = REQUIRED.to_vec();
    missing
        .extend(Axis::ALL.iter().filter(|axis| axis.implied().is_none()).map(|axis| axis.column()));
    missing.retain(|column| cells.header.positions(column).is_empty());
    if missing.is_empty() {
        return Ok(());
    }
    Err(cells.flaw(format!("the header lacks {}; is this a results.csv?", missing.join(", "))))
}

fn add_row(drafts: &mut Vec<Draft>, cells: &Cells) -> Result<(), Flaw> {
    let (count, width) = (cells.record.len(), cells.header.width);
    let axes = Axis::ALL.iter().map(|axis| axis.column());
    let mut vital = REQUIRED
        .into_iter()
        .chain(NEVER_CUT)
        .chain(axes)
        .flat_map(|name| cells.header.positions(name));
    if count > width || (count < width && vital.any(|&index| index + 1 >= count)) {
        return Err(cells.flaw(format!(
            "{} under a header of {width}: the row is cut short, is not a trial, \
             or has a separator in an unquoted cell",
            units::count(count as u64, "cell")
        )));
    }
    let (mut info, trial) = (info(cells)?, trial(cells)?);
    let key = (trial.ticket.id, GroupRow::of(cells, &mut info.plan.settings)?);
    let index = drafts.iter().rposition(|draft| draft.info.run_id == info.run_id);
    let draft = match index {
        Some(index) => &mut drafts[index],
        None => drafts.push_mut(Draft {
            info: info.clone(),
            targets: BTreeMap::new(),
            trials: BTreeMap::new(),
            lines: BTreeMap::new(),
        }),
    };
    if (info.workload_version, &info.plan) != (draft.info.workload_version, &draft.info.plan) {
        let what = "workload_version, verify, profile or rate differs from this run's earlier rows";
        return Err(cells.flaw(what));
    }
    if info.machine.host != draft.info.machine.host {
        let (first, host) = (&draft.info.machine.host, &info.machine.host);
        return Err(cells.flaw(format!("this run's host {first:?} is spelled {host:?} here")));
    }
    let revision = cells.text("scenario_revision")?;
    let new = || ScenarioInfo { revision: revision.into(), ..ScenarioInfo::default() };
    let scenario = draft.info.scenarios.entry(trial.ticket.config.scenario.clone());
    if scenario.or_insert_with(new).revision != revision {
        return Err(cells.flaw("scenario_revision differs from this run's earlier rows"));
    }
    let (id, label) = (trial.ticket.id, &trial.ticket.config.target);
    let rank = (cells.whole("target_order")?, id);
    match draft.targets.get_mut(label) {
        Some((first, _)) => *first = rank.min(*first),
        None => {
            let mut known = draft.targets.iter().filter(|_| rank.0.is_some());
            if let Some((other, _)) = known.find(|(_, ((order, _), _))| *order == rank.0) {
                return Err(cells.flaw(format!("the target {other:?} is spelled {label:?} here")));
            }
            draft.targets.insert(label.clone(), (rank, target(cells)?));
        }
    }
    draft.lines.insert(id, cells.flaw("").line);
    let was_rerun =
        |trial: &Trial| matches!(trial.outcome.status, Status::Interrupted | Status::Lost);
    match draft.trials.get(&key) {
        Some(earlier) if *earlier != trial && !was_rerun(earlier) && !was_rerun(&trial) => {
            return Err(cells.flaw(format!("trial_id {id} appears twice with different values")));
        }
        Some(earlier) if !was_rerun(earlier) => {}
        _ => drop(draft.trials.insert(key, trial)),
    }
    Ok(())
}

impl Draft {
    fn finish(self) -> Result<Run, Flaw> {
        let mut targets: Vec<_> = self.targets.into_values().collect();
        targets.sort_by_key(|&(rank, _)| rank);
        let rows = Vec::from_iter(self.trials);
        let id = |((id, _), _): &(RowKey, Trial)| *id;
        let trial = |rows: &[_]| {
            joined(rows).map_err(|what| Flaw { line: self.lines[&id(&rows[0])], what })
        };
        let trials =
            rows.chunk_by(|a, b| id(a) == id(b)).map(trial).collect::<Result<Vec<_>, _>>()?;
        let info = RunInfo {
            started: trials.first().map(|trial| trial.ticket.started.clone()).unwrap_or_default(),
            targets: targets.into_iter().map(|(_, target)| target).collect(),
            ..self.info
        };
        Ok(Run { info, trials, ..Run::default() })
    }
}

fn info(cells: &Cells) -> Result<RunInfo, Flaw> {
    let settings = Settings {
        verify: cells.word("verify")?.unwrap_or(Verify::Full),
        profile: cells.flag("profile")?,
        rate: cells.number("rate")?,
        ..Settings::default()
    };
    Ok(RunInfo {
        run_id: cells.needed("run_id", Cells::name)?,
        clstress_version: cells.text("clstress_version")?.into(),
        workload_version: cells.needed("workload_version", Cells::whole)?,
        plan: Plan { settings, ..Plan::default() },
        machine: Machine {
            host: cells.text("host")?.into(),
            os: cells.text("os")?.into(),
            cpus: cells.whole("cpus")?.unwrap_or(0),
            ..Machine::default()
        },
        ..RunInfo::default()
    })
}

fn target(cells: &Cells) -> Result<Target, Flaw> {
    let library = |build: &str| {
        let (file, modified) = build.rsplit_once(" bytes, ")?;
        let (path, bytes) = file.rsplit_once(", ")?;
        Some(Library { path: path.into(), bytes: bytes.parse().ok()?, modified: modified.into() })
    };
    Ok(Target {
        label: cells.text("target")?.into(),
        platform: Platform {
            name: cells.text("platform")?.into(),
            library: library(cells.text("driver_build")?),
            ..Platform::default()
        },
        device: Device {
            name: cells.text("device")?.into(),
            id: cells.name("device_id")?,
            driver_version: cells.text("driver")?.into(),
            ..Device::default()
        },
        ..Target::default()
    })
}

fn trial(cells: &Cells) -> Result<Trial, Flaw> {
    let mut config = Config {
        target: cells.needed("target", Cells::name)?,
        scenario: cells.needed("scenario", Cells::name)?.to_lowercase(),
        threads: cells.needed("threads", Cells::whole)?,
        ..Config::default()
    };
    for axis in Axis::of_series() {
        config.set(axis, cells.axis(axis)?);
    }
    for name in cells.text(FILE_AXES_COLUMN)?.split_whitespace() {
        let axis: FileAxis = name.parse().map_err(|why| cells.flaw(format!("{name:?}: {why}")))?;
        config.file_axes.insert(axis, cells.needed(axis.name(), Cells::whole)?);
    }
    let ticket = Ticket {
        id: cells.needed("trial_id", Cells::whole)?,
        round: cells.needed("round", Cells::whole)?,
        started: cells.text("started")?.into(),
        config,
        ..Ticket::default()
    };
    // The table has the blame, and not the facts that it came from.
    let (cause, legality) = match cells.word("blame")? {
        Some(Blame::Application) => (Some(Cause::InvalidKernel), Legality::AfterUsersKernel),
        Some(Blame::Driver) => (None, Legality::Checked),
        None if !ticket.config.scenario.starts_with(FILE_PREFIX) => (None, Legality::Checked),
        _ => (None, Legality::Unrecorded),
    };
    let outcome = Outcome {
        cause,
        legality,
        phase: cells.word("phase")?,
        signal: cells.name("signal")?,
        ..Outcome::new(cells.needed("status", Cells::word)?, cells.text("reason")?)
    };
    let measures = if outcome.status == Status::Pass { measures(cells)? } else { None };
    Ok(Trial { ticket, outcome, measures, wall_s: 0.0 })
}

fn measures(cells: &Cells) -> Result<Option<Measures>, Flaw> {
    let (speed, window) = (cells.number("cycles_per_s")?, cells.number("window_s")?);
    let Some(speed) = speed else {
        return match window.filter(|&seconds| seconds > 0.0) {
            Some(_) => Err(cells.flaw("cycles_per_s is empty in a trial that passed")),
            None => Ok(None),
        };
    };
    let cycles: u64 = cells.needed("cycles", Cells::whole)?;
    let implied = cycles as f64 / speed;
    // A separator taken for the wrong thing is off by a thousand; rounding is not.
    if window.is_some_and(|window| window > implied * 30.0 || window < implied / 30.0) {
        return Err(cells.flaw(
            "cycles_per_s is not cycles over window_s; was a decimal mark taken for thousands?",
        ));
    }
    let cycle = StageLatency {
        name: CYCLE_STAGE.into(),
        p50_us: cells.number("p50_us")?,
        p99_us: cells.number("p99_us")?,
        ..StageLatency::default()
    };
    Ok(Some(Measures {
        window_s: Some(implied).filter(|seconds| seconds.is_finite()).or(window),
        thread_cycles: vec![cycles],
        // A spreadsheet may have made a percentage of it, which is no reason to refuse the file.
        outside_cpu_share: cells.number("outside_cpu_share").ok().flatten().filter(|&it| it <= 1.0),
        disturbed: cells.flag("disturbed")?,
        stages: vec![cycle],
        ..Measures::default()
    }))
}
