//! An exploration as a screen, a page, `faults.csv` and JSON.

mod chart;
mod faults;
mod junit;

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use strum::VariantArray;

pub use faults::FaultFiles;

use super::coverage::is_offered;
use super::fault::Fault;
use super::state::{End, ProgramId, Search, State};
use crate::analysis::Side;
use crate::files::Dir;
use crate::model::units::count;
use crate::model::{Blame, Feature, Run, RunInfo, Status};
use crate::report::bug_report::SHRUNK_FILE;
use crate::report::chart::gallery::Figures;
use crate::report::columns::{Row, write_csv};
use crate::report::document::{Block, Cell, Finding, Section, Table, Tone, at_most};
use crate::report::text::{number, some_of};
use crate::report::{Look, machine, page, terminal};

pub struct Report<'a> {
    pub run: &'a Run,
    pub state: &'a State,
}

/// Each with its target's place.
fn all_faults(state: &State) -> impl Iterator<Item = (usize, &Fault)> {
    let searches = state.searches.iter().enumerate();
    searches.flat_map(|(place, search)| search.faults.iter().map(move |fault| (place, fault)))
}

fn is_expected(info: &RunInfo, place: usize, fault: &Fault) -> bool {
    let target = &info.targets[place].label;
    info.plan.known_failures.iter().flatten().any(|entry| fault.is_known_as(entry, target))
}

fn others(fault: &Fault, wanted: fn(Status) -> bool) -> String {
    let others = fault.checks.iter().flat_map(|checks| &checks.others);
    Vec::from_iter(others.filter(|it| wanted(it.status)).map(|it| &*it.label)).join("; ")
}

fn row(info: &RunInfo, found: Option<(usize, &Fault)>) -> Row {
    let (fault, repro) =
        (found.map(|it| it.1), found.and_then(|it| Some(it.1.checks.as_ref()?.repro.rate)));
    let folder = found.map(|(place, fault)| faults::folder_of(info, place, fault));
    Row::default()
        .with("run_id", &*info.run_id)
        .with("target", found.map(|(place, _)| &*info.targets[place].label))
        .with("fault", fault.map(Fault::name))
        .word("status", fault.map(|it| it.outcome.status))
        .with("what_happens", fault.map(Fault::sentence))
        .word("basis", fault.map(Fault::basis))
        .with("failed", fault.map(|it| it.rate.failed))
        .with("attempts", fault.map(|it| it.rate.attempts))
        .with("needs_threads", fault.map(Fault::needs_threads))
        .with("threads", fault.map(|it| it.threads))
        .with("operations", fault.map(|it| it.operations))
        .with("passes_on", fault.map(|it| others(it, |status| status == Status::Pass)))
        .with("fails_on", fault.map(|it| others(it, Status::is_failure)))
        .with("repro_failed", repro.map(|rate| rate.failed))
        .with("repro_attempts", repro.map(|rate| rate.attempts))
        .with("expected", found.map(|(place, fault)| is_expected(info, place, fault)))
        .with("found_s", fault.map(|it| (10.0 * it.found_s).round() / 10.0))
        .with("program", fault.map(|it| it.program))
        .word("folder", folder.as_deref().map(Path::display))
        .word("blame", fault.map(|it| it.evidence().blame()))
}

fn write_table(info: &RunInfo, dir: &Dir, state: &State) -> Result<()> {
    write_csv(dir, "faults.csv", row(info, None), all_faults(state).map(|it| row(info, Some(it))))
}

impl Report<'_> {
    pub fn has_new_fault(&self) -> bool {
        all_faults(self.state).any(|(place, fault)| !is_expected(&self.run.info, place, fault))
    }

    fn searches(&self) -> impl Iterator<Item = (usize, &str, &Search)> {
        let labels = self.run.info.targets.iter().map(|target| &*target.label);
        labels
            .zip(&self.state.searches)
            .enumerate()
            .map(|(place, (label, search))| (place, label, search))
    }

    fn tally(&self, place: usize, label: &str, search: &Search) -> Finding {
        let expected =
            search.faults.iter().filter(|it| is_expected(&self.run.info, place, it)).count();
        let (faults, programs) =
            (count(search.faults.len() as u64, "fault"), count(search.programs, "program"));
        let known = if expected > 0 { format!(" ({expected} expected)") } else { String::new() };
        let (calls, seconds) = (search.all_calls(), search.spent_s);
        let pace = number(calls as f64 / seconds.max(1e-3));
        let tone = if search.faults.len() > expected { Tone::Bad } else { Tone::Good };
        let text = format!(
            "{label}: {faults}{known} in {programs} and {seconds:.0} s, at {pace} calls a second."
        );
        let end = match search.end {
            None => Some("It is unfinished."),
            Some(End::Device) => {
                Some("It stopped at the first error, crash or hang, since the device is a GPU.")
            }
            Some(End::NothingLeft) => Some(
                "It ended early: the features asked for and the faults found leave no program to run.",
            ),
            Some(End::Budget | End::Programs) => None,
        };
        let inconclusive = format!(
            "{} {} inconclusive; the last ended as {}.",
            count(search.inconclusive, "program"),
            if search.inconclusive == 1 { "was" } else { "were" },
            search.inconclusive_reason
        );
        let details = end
            .map(String::from)
            .into_iter()
            .chain((search.inconclusive > 0).then_some(inconclusive));
        Finding { details: details.collect(), ..Finding::new(tone, text) }
    }

    fn coverage(&self, place: usize, search: &Search) -> Finding {
        let device = &self.run.info.targets[place].device;
        let offered: Vec<_> =
            Feature::VARIANTS.iter().filter(|&&it| is_offered(it, device)).collect();
        let unused = offered.iter().filter(|it| !search.features.contains_key(it));
        let unused = some_of(unused.map(ToString::to_string), 6, ", ");
        let (functions, used) =
            (count(search.calls.len() as u64, "OpenCL function"), search.features.len());
        let rest = if unused.is_empty() { String::new() } else { format!("; not {unused}") };
        let text = format!(
            "Covered {functions}, and {used} of the device's {} features{rest}.",
            offered.len()
        );
        Finding::new(Tone::Neutral, text)
    }

    fn lead(&self) -> Section {
        let each = |(place, label, search)| {
            [self.tally(place, label, search), self.coverage(place, search)]
        };
        Section::new("Findings", self.searches().flat_map(each))
    }

    fn fault(&self, place: usize, fault: &Fault, in_full: bool) -> Finding {
        let (info, folder) = (&self.run.info, faults::folder_of(&self.run.info, place, fault));
        let (passes, fails) =
            (others(fault, |it| it == Status::Pass), others(fault, Status::is_failure));
        let listed =
            |lead, labels: String| (!labels.is_empty()).then(|| format!("{lead} {labels}"));
        let expected = is_expected(info, place, fault);
        let evidence = fault.evidence();
        let is_drivers = evidence.blame() == Blame::Driver;
        let facts = [
            Some(format!("{}/: fails {}", folder.display(), fault.rate)),
            Some(format!("blame {}", evidence.blame())),
            is_drivers.then(|| format!("basis {}", fault.basis())),
            listed("passes on", passes.replace(';', ",")),
            listed("also fails on", fails.replace(';', ",")).filter(|_| in_full),
            expected.then(|| "expected".into()),
        ];
        let mut details = vec![Vec::from_iter(facts.into_iter().flatten()).join("; ")];
        details.extend((!is_drivers).then(|| evidence.to_string()));
        details
            .extend(fault.checks.iter().filter(|_| in_full).map(|checks| checks.repro.to_string()));
        let replay =
            || FaultFiles::replay(info, &info.targets[place], fault, &folder.join(SHRUNK_FILE));
        let tone = if expected { Tone::Caution } else { Tone::Bad };
        Finding { details, command: in_full.then(replay), ..Finding::new(tone, fault.sentence()) }
    }

    fn unconfirmed(&self) -> impl Iterator<Item = Finding> {
        self.searches().flat_map(|(place, _, search)| {
            let each = search.unconfirmed.iter().map(move |it| {
                let file = ProgramId { target: place, number: it.program }.unconfirmed_file();
                Finding::new(
                    Tone::Caution,
                    format!("{}: {}; {}.", file.display(), it.outcome.summary(), it.why),
                )
            });
            let more =
                format!("{} were not kept.", count(search.more_unconfirmed, "more such program"));
            each.chain((search.more_unconfirmed > 0).then(|| Finding::new(Tone::Neutral, more)))
        })
    }

    pub fn summary(&self) -> String {
        terminal::one_screen(|rows| {
            let faults =
                all_faults(self.state).map(|(place, fault)| self.fault(place, fault, false));
            let mut unconfirmed = at_most(rows / 4 + 1, self.unconfirmed(), "report.html");
            let heading = Finding::new(Tone::Neutral, "Failures that could not be confirmed:");
            unconfirmed.splice(..0, (!unconfirmed.is_empty()).then_some(heading));
            vec![
                self.lead(),
                Section::new("", at_most(rows, faults, "faults.csv")),
                Section::new("", unconfirmed),
            ]
        })
    }

    pub fn json(&self) -> Value {
        let info = &self.run.info;
        let target = |(place, label, search): (usize, &str, &Search)| {
            let faults =
                search.faults.iter().map(|fault| row(info, Some((place, fault))).into_json());
            json!({
                "target": label,
                "end": search.end,
                "spent_s": search.spent_s,
                "programs": search.programs,
                "calls": search.calls,
                "features": search.features,
                "faults": Vec::from_iter(faults),
                "unconfirmed": search.unconfirmed.len() as u64 + search.more_unconfirmed,
            })
        };
        json!({ "run_id": info.run_id, "targets": Vec::from_iter(self.searches().map(target)) })
    }

    /// A row for each name, and a column for each target.
    fn counts(
        &self,
        heading: &str,
        names: Vec<String>,
        of: impl Fn(&Search, &str) -> u64,
    ) -> Table {
        let header: Vec<_> = [heading].into_iter().chain(self.searches().map(|it| it.1)).collect();
        let row = |name: &String| {
            let cell =
                |search| Cell::measure(Some(of(search, name) as f64), |count| count.to_string());
            [Cell::text(name)].into_iter().chain(self.state.searches.iter().map(cell)).collect()
        };
        Table::new(&header, names.iter().map(row), usize::MAX)
    }

    pub fn write(&self, sides: &[Side], dir: &Dir, look: &Look) -> Result<()> {
        let info = &self.run.info;
        FaultFiles::write_all(info, dir, self.state)?;
        self.state.write_unconfirmed(dir)?;
        let pictures = Figures::of([chart::faults_over_time(self.state, sides)]).save(dir, look)?;
        let mut lead = self.lead();
        lead.blocks.extend(pictures.first);
        let faults = all_faults(self.state).map(|(place, fault)| self.fault(place, fault, true));
        let calls = self.state.searches.iter().flat_map(|search| search.calls.keys().cloned());
        let calls = std::collections::BTreeSet::from_iter(calls).into_iter().collect();
        let calls =
            self.counts("function", calls, |it, name| it.calls.get(name).copied().unwrap_or(0));
        let features = Feature::VARIANTS.iter().map(ToString::to_string).collect();
        let programs = |it: &Search, name: &str| {
            name.parse().ok().and_then(|key| it.features.get(&key).copied())
        };
        let features = self.counts("feature", features, |it, name| programs(it, name).unwrap_or(0));
        let mut sections = vec![
            lead,
            Section::new("Faults", faults),
            Section::new("Failures that could not be confirmed", self.unconfirmed()),
            Section::new("Calls made", [Block::from(calls)]).folded(),
            Section::new("Programs with each feature", [features]).folded(),
        ];
        sections.extend(machine::sections(sides));
        let title = look.title.clone().unwrap_or("clstress explore".into());
        let subtitle = format!("Run {}, seed {}", info.run_id, info.plan.settings.seed);
        page::write(dir, &title, &[machine::devices(sides), vec![subtitle]].concat(), &sections)
    }
}
