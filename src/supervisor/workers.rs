//! A trial's boards, one for each process, and how their slots stand to its threads and groups.

use std::fs::File;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::controls::{self, WorkerShim};
use super::fork_server::ForkServer;
use super::process::Process;
use super::{application, os, worker_command};
use crate::board::controls::ControlCells;
use crate::board::{Board, Size, Slot, StageTimes, Timeline};
use crate::model::{Assignment, Batch, Config, Legality, Outcome, Status, Task};
use crate::scenarios::{Processes, Share};

/// The trials that follow a worker's first, each of one process and one group.
#[derive(Clone, Copy)]
pub struct Later<'a> {
    pub trials: &'a [Processes<'a>],
    /// None begins after this long.
    pub limit: Duration,
}

impl<'a> Later<'a> {
    pub fn shares(self) -> impl Iterator<Item = &'a Share<'a>> {
        self.trials.iter().flat_map(|trial| trial.0.iter().flatten())
    }
}

pub struct Workers<'a> {
    pub processes: &'a Processes<'a>,
    /// `None` unless the worker runs a batch.
    later: Option<Later<'a>>,
    /// Without one, or if it fails, each process is spawned.
    server: Option<&'a ForkServer>,
    pub config: &'a Config,
    pub boards: Vec<Board>,
    files: Vec<File>,
    /// One for each process, if a scenario runs under a control.
    shims: Vec<WorkerShim>,
}

pub fn stage_names(share: &Share) -> Vec<String> {
    StageTimes::stage_names(&share.scenario.stages, share.assignment.settings.profile)
}

impl<'a> Workers<'a> {
    pub fn new(
        processes: &'a Processes<'a>,
        later: Option<Later<'a>>,
        server: Option<&'a ForkServer>,
        config: &'a Config,
    ) -> io::Result<Self> {
        let make = |shares: &'a Vec<Share<'a>>| {
            let all = || shares.iter().chain(later.into_iter().flat_map(Later::shares));
            let most = |of: fn(&Share) -> usize| all().map(of).max().unwrap_or(0);
            let threads = |share: &Share| share.assignment.config.threads as usize;
            let size = Size {
                threads: most(threads).max(shares.iter().map(threads).sum()),
                short_lived_threads: most(|share| share.demands.short_lived_threads),
                stages: most(|share| stage_names(share).len()),
                traced: shares.iter().any(|share| share.assignment.settings.trace),
                is_application: false,
            };
            let size = shares[0].scenario.application().map_or(size, |_| Size::of_application());
            let file = os::board_file()?;
            Ok((Board::create(&file, size)?, file))
        };
        let (boards, files) = processes.0.iter().map(make).collect::<io::Result<_>>()?;
        let shimmed =
            processes.0.iter().filter(|_| config.control.is_some() && !config.is_application());
        let shims = shimmed.map(|_| WorkerShim::new()).collect::<io::Result<_>>()?;
        let workers = Self { processes, later, server, config, boards, files, shims };
        if let Some(control) = config.control {
            let setup = &processes.0[0][0].assignment.control_setup;
            workers
                .control_cells()
                .into_iter()
                .for_each(|cells| controls::ask(cells, control, setup));
        }
        Ok(workers)
    }

    /// Of each process that has the shim.
    pub fn control_cells(&self) -> Vec<&ControlCells> {
        let boards = self.boards.iter().chain(self.shims.iter().map(|shim| &shim.board));
        boards.filter_map(|board| Some(&board.application()?.controls)).collect()
    }

    /// Starts a process on each board, which has had `earlier` ones.
    pub fn start(&self, earlier: u32) -> io::Result<Vec<Process>> {
        let mut running = Vec::new();
        for ((shares, board), file) in self.processes.0.iter().zip(&self.boards).zip(&self.files) {
            let again = |share: &Share| Assignment { process: earlier, ..share.assignment.clone() };
            let command = || worker_command::for_trial(file, &shares[0].assignment);
            let started = if let Some(application) = shares[0].scenario.application() {
                board.assign(&Task::Application(application.clone(), again(&shares[0]).into()));
                application::prepare(board);
                command().and_then(Process::application_worker)
            } else {
                board.assign(&match self.later {
                    Some(later) => {
                        let assignments = later.shares().map(|share| &share.assignment);
                        Task::Batch(Batch::new(again(&shares[0]), assignments, later.limit).into())
                    }
                    None => {
                        let assignments = shares.iter().map(again).collect();
                        Task::Trial { assignments, processes: self.boards.len() }
                    }
                });
                let spawn = || {
                    let mut command = command()?;
                    if let Some(shim) = self.shims.get(running.len()) {
                        shim.put_into(&mut command, &shares[0].assignment.control_setup);
                    }
                    Process::spawn(command)
                };
                self.server.and_then(|server| server.fork(file).ok()).map_or_else(spawn, Ok)
            };
            match started {
                Ok(worker) => running.push(worker),
                Err(error) => {
                    running.into_iter().for_each(|worker| drop(worker.end()));
                    return Err(error);
                }
            }
        }
        Ok(running)
    }

    pub fn users_kernels(&self) -> Vec<String> {
        self.processes.shares().flat_map(|share| share.scenario.users_kernels()).collect()
    }

    /// The kernels that a checker's report convicts. Where they run on threads of the user's own,
    /// that takes the shim's lock.
    pub fn convictable_kernels(&self, process: usize) -> Vec<String> {
        let alone = self.control_cells().get(process).map(|cells| controls::checked_alone(cells));
        match self.config.is_application() {
            true => alone.unwrap_or_default(),
            false if self.config.is_replay() && alone.is_none_or(|it| it.is_empty()) => Vec::new(),
            false => self.users_kernels(),
        }
    }

    /// The file name of the application that it runs, if any.
    pub fn program_name(&self) -> &str {
        let application = self.processes.shares().find_map(|share| share.scenario.application());
        application.and_then(|it| it.command.first()?.rsplit('/').next()).unwrap_or_default()
    }

    /// A kernel in one process can upset the device for all.
    pub fn legality(&self) -> Legality {
        let has_hazard =
            |it: &Share| it.scenario.replayed_calls().is_some_and(|it| it.first_hazard().is_some());
        if self.config.is_application() {
            Legality::Application
        } else if self.boards.iter().any(|board| board.header().has_used_users_kernel()) {
            Legality::AfterUsersKernel
        } else if self.processes.shares().any(has_hazard) {
            Legality::WithHazard
        } else if self.users_kernels().is_empty() {
            Legality::Checked
        } else {
            Legality::BeforeUsersKernel
        }
    }

    fn share(&self, process: usize, slot: u32) -> &Share<'a> {
        let shares = &self.processes.0[process];
        let begins_before = |share: &&Share| share.assignment.place.first_slot <= slot as usize;
        shares.iter().rfind(begins_before).unwrap_or(&shares[0])
    }

    /// The number in the trial of the thread that has this slot.
    pub fn thread(&self, process: usize, slot: u32) -> u32 {
        let share = self.share(process, slot);
        (slot - share.assignment.place.first_slot as u32).saturating_add(share.first_thread)
    }

    /// One process's outcome with its threads numbered as in the trial, and a note of whose it is.
    pub fn placed(&self, process: usize, mut outcome: Outcome) -> Outcome {
        let telling = outcome.faults.iter().filter(|fault| fault.status == outcome.status);
        let mut owners: Vec<_> =
            telling.filter_map(|fault| Some(self.share(process, fault.thread?))).collect();
        if owners.is_empty() {
            owners.extend(&self.processes.0[process]);
        }
        owners.sort_by_key(|share| share.group);
        owners.dedup_by_key(|share| share.group);
        let groups = owners.iter().filter_map(|share| self.config.groups.get(share.group));
        let names = Vec::from_iter(groups.map(|group| group.name.as_str())).join(" or ");
        let has_one_thread = self.boards[process].stress_slots().count() == 1;
        let places = [
            (!names.is_empty()).then(|| format!("the group {names}")),
            (self.boards.len() > 1 && has_one_thread)
                .then(|| format!("the process of thread {}", owners[0].first_thread)),
        ];
        let place = Vec::from_iter(places.into_iter().flatten()).join(", ");
        if (outcome.status.is_failure() || outcome.status == Status::Aborted) && !place.is_empty() {
            outcome.notes.push(format!("it happened in {place}"));
        }
        for fault in &mut outcome.faults {
            fault.thread = fault.thread.map(|slot| self.thread(process, slot));
        }
        outcome
    }

    /// Of all processes, on the clock of the one that began first.
    pub fn timelines(&self) -> Vec<Timeline> {
        let origin = |board: &Board| board.header().clock_origin_ns.load(Relaxed);
        let first = self.boards.iter().map(origin).filter(|&ns| ns > 0).min().unwrap_or(0);
        let mut all = Vec::new();
        for (process, board) in self.boards.iter().enumerate() {
            let shifted = |ns: u64| ns.saturating_add(origin(board).saturating_sub(first));
            for Timeline { thread, mut spans, .. } in board.slots().filter_map(Slot::timeline) {
                for span in &mut spans {
                    (span.start_ns, span.end_ns) =
                        (shifted(span.start_ns), span.end_ns.map(shifted));
                }
                let thread = thread.map(|slot| self.thread(process, slot));
                all.push(Timeline { process, thread, name: None, spans });
            }
        }
        all
    }
}
