//! Watches one worker until it ends, or must be ended.

use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use super::facts::{Death, State};
use super::limits::LimitWatch;
use super::naming::Ending;
use super::process::Process;
use super::sampler::{Sampler, Slicer};
use super::stall::Stalls;
use super::{is_interrupted, os};
use crate::board::Board;
use crate::model::{Interval, Phase, Settings};

const TICK: Duration = Duration::from_millis(25);
/// A longer gap between two looks means that we were stopped, or the machine asleep or swapping.
const LONGEST_TICK: Duration = Duration::from_millis(500);
/// After a fault, how long the other threads may stay quiet if that cannot count as a hang.
const FAULT_GRACE: Duration = Duration::from_secs(2);

/// Why the watch ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited,
    /// Nothing happened for this long.
    Silent(Duration),
    /// A signal kept the worker stopped for this long.
    Stopped(Duration),
    /// The worker fell silent after a fault, which proves nothing more.
    AfterFault,
    /// The worker crashed, and waits for a debugger.
    Held,
    Interrupted,
}

/// What the watches over a trial's processes have seen.
pub struct Watch<'a> {
    pub board: &'a Board,
    settings: &'a Settings,
    /// No call waits for another thread's, so a thread that stops at a fault blocks no other.
    pub independent_threads: bool,
    /// Of the latest process.
    pub sampler: Sampler,
    pub limits: LimitWatch,
    slicer: Option<Slicer>,
    /// The window was not one stretch of all threads running.
    pub broken: bool,
    /// The slot that got stuck while other threads went on.
    first_stuck: Option<usize>,
    pub notes: Vec<String>,
}

impl<'a> Watch<'a> {
    pub fn new(board: &'a Board, settings: &'a Settings, cycle_stage: usize) -> Self {
        Self {
            board,
            settings,
            independent_threads: false,
            sampler: Sampler::default(),
            limits: LimitWatch::begin(),
            slicer: settings.interval.map(|length| Slicer::new(length, cycle_stage)),
            broken: false,
            first_stuck: None,
            notes: Vec::new(),
        }
    }

    /// Calls `on_tick` many times a second, with an interval whenever one is complete.
    pub fn follow(
        &mut self,
        worker: &mut Process,
        holds: bool,
        on_tick: &mut dyn FnMut(Option<Interval>) -> anyhow::Result<()>,
    ) -> anyhow::Result<End> {
        let (board, header) = (self.board, self.board.header());
        let mut stalls = Stalls::new(board, self.settings);
        self.sampler = Sampler::default();
        // Unlike an `Instant`, this clock goes on while the machine sleeps.
        let mut looked = SystemTime::now();
        let mut stopped_for = Duration::ZERO;
        let end = loop {
            let until_cut = self.slicer.as_ref().map_or(TICK, Slicer::until_next_cut);
            let state = worker.wait(until_cut.min(TICK));
            let gap = std::mem::replace(&mut looked, SystemTime::now()).elapsed().unwrap_or(TICK);
            let running = state != State::Stopped && gap <= LONGEST_TICK;
            self.broken |= !running && header.phase() >= Phase::Measure;
            // A Ctrl-Z stops us too, and so counts as one tick however long it lasts.
            let elapsed = if gap <= LONGEST_TICK { gap } else { TICK };
            match state {
                // A Ctrl-C or a shutdown may reach the worker too, and is no crash.
                State::Exited if header.phase() == Phase::Exit => break End::Exited,
                _ if is_interrupted() => break End::Interrupted,
                State::Exited => break End::Exited,
                State::Stopped if holds && header.dying_slot.load(Relaxed) != 0 => break End::Held,
                State::Stopped => stopped_for += elapsed,
                State::Running => {
                    stopped_for = Duration::ZERO;
                    stalls.advance(board, elapsed);
                }
            }
            if stopped_for >= self.settings.timeout {
                break End::Stopped(self.settings.timeout);
            }
            let exceeded = stalls.exceeded(board);
            let quiet = exceeded.is_some() || stalls.quiet >= FAULT_GRACE;
            // A fault is counted a moment before it is written, and a kill in between would lose it.
            let is_written = || exceeded.is_some() || !board.faults().is_empty();
            if header.has_fault() && quiet && is_written() && !self.could_still_hang() {
                break End::AfterFault;
            }
            if let Some(limit) = exceeded {
                break End::Silent(limit);
            }
            // A driver that is starting may die with the worker's own handlers out of the way.
            if !header.is_warm() {
                header.note_use(&worker.vitals());
            }
            let mut interval = None;
            if header.phase() == Phase::Measure {
                self.sampler.tick(board, worker);
                self.rest_while_stuck(&stalls);
                if let Some(slicer) = &mut self.slicer
                    && slicer.is_due()
                {
                    interval = Some(slicer.cut(
                        board,
                        worker.vitals(),
                        stalls.stuck(board).count() as u32,
                    ));
                }
            }
            on_tick(interval)?;
        };
        self.limits.look_last(board, worker);
        if let Some(slicer) = self.slicer.as_mut().filter(|slicer| slicer.has_remainder())
            && end == End::Exited
        {
            on_tick(Some(slicer.cut(board, Default::default(), 0)))?;
        }
        Ok(end)
    }

    /// How the worker ended, given its exit status if it has one.
    pub fn ending(&self, end: End, status: Option<ExitStatus>) -> Ending {
        match (end, status) {
            (End::Silent(limit), _) => Ending::Silent { limit, first_stuck: self.first_stuck },
            (End::Stopped(limit), _) => Ending::Stopped(limit),
            (End::AfterFault, _) => Ending::AfterFault,
            (End::Interrupted, _) => Ending::Interrupted,
            (End::Exited | End::Held, Some(status)) => Ending::Died(os::death(status)),
            (End::Exited | End::Held, None) => {
                Ending::Died(Death::Outside("something unknown".into()))
            }
        }
    }

    /// Whether, after a fault, a call that does not return would be the driver's doing too.
    fn could_still_hang(&self) -> bool {
        let board = self.board;
        self.independent_threads
            && board.slots().any(|slot| slot.call().is_some())
            && board.faults().iter().all(|fault| fault.status.is_failure())
    }

    /// A thread that the others starve is slow, not hung: letting them rest shows which it is.
    fn rest_while_stuck(&mut self, stalls: &Stalls) {
        let stuck = stalls.stuck(self.board).next().map(|slot| slot.index);
        self.board.header().paused.store(stuck.is_some().into(), Relaxed);
        match (self.first_stuck, stuck) {
            (None, Some(_)) => self.first_stuck = stuck,
            (Some(thread), None) => {
                self.first_stuck = None;
                self.broken = true;
                if self.notes.is_empty() {
                    self.notes.push(format!(
                        "thread {thread} was inside one call for longer than --timeout, \
                         and went on once the others had paused"
                    ));
                }
            }
            _ => {}
        }
    }
}
