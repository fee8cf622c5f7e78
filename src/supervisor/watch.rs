//! Watches the workers that run at once until they end, or must be ended.

use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use super::facts::{Death, State};
use super::limits::LimitWatch;
use super::naming::Ending;
use super::priority::Claim;
use super::process::Process;
use super::sampler::{Sampler, Slicer};
use super::stall::Stalls;
use super::thread_states::ThreadSampler;
use super::{application, checker, is_interrupted, os};
use crate::analysis::schedule::Schedule;
use crate::board::{Board, Meeting};
use crate::model::{Interval, Phase, Settings};

const TICK: Duration = Duration::from_millis(25);
/// An application has a thousand slots to look at, and each look takes CPU time from it.
const APPLICATION_TICK: Duration = Duration::from_millis(100);
/// A longer gap between two looks means that we were stopped, or the machine asleep or swapping.
const LONGEST_TICK: Duration = Duration::from_millis(500);
/// After a fault, how long the other threads may stay quiet if that cannot count as a hang.
const FAULT_GRACE: Duration = Duration::from_secs(2);

/// Why the watch of one worker ended.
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
    /// Another worker ended the trial.
    Dismissed,
}

/// What the watches over a trial's processes have seen.
pub struct Watch<'a> {
    /// One for each of the workers that run at once.
    pub boards: &'a [Board],
    settings: &'a Settings,
    /// No call waits for another thread's, so a thread that stops at a fault blocks no other.
    pub independent_threads: bool,
    /// Of the latest process on each board.
    pub samplers: Vec<Sampler>,
    pub threads: ThreadSampler,
    pub limits: LimitWatch,
    slicer: Option<Slicer>,
    /// Of an open loop, whose intervals follow it.
    pub schedule: Option<Schedule>,
    /// The window was not one stretch of all threads running.
    pub broken: bool,
    /// The process and slot that got stuck while other threads went on.
    first_stuck: Option<(usize, usize)>,
    /// The first of those that went on once the others had paused.
    pub starved: Option<(usize, usize)>,
    /// The most threads of one copy of an application that were seen in calls at once.
    pub most_inside: u32,
    /// A check of the kernels is dismissed at its first report, or else at this time.
    pub check_ends: Option<Instant>,
    pub priority: Claim,
}

impl<'a> Watch<'a> {
    pub fn new(boards: &'a [Board], settings: &'a Settings, cycle_stage: usize) -> Self {
        Self {
            boards,
            settings,
            independent_threads: false,
            samplers: Vec::new(),
            threads: ThreadSampler::default(),
            limits: LimitWatch::begin(),
            slicer: settings.interval.map(|length| Slicer::new(length, cycle_stage)),
            schedule: None,
            broken: false,
            first_stuck: None,
            starved: None,
            most_inside: 0,
            check_ends: None,
            priority: Claim::default(),
        }
    }

    /// Gives each worker's end. Calls `on_tick` many times a second, with an interval whenever one
    /// is complete.
    pub fn follow(
        &mut self,
        workers: &mut [Process],
        holds: bool,
        on_tick: &mut dyn FnMut(Option<Interval>) -> anyhow::Result<()>,
    ) -> anyhow::Result<Vec<End>> {
        let boards = self.boards;
        let mut stalls = Stalls::new(boards, self.settings);
        self.samplers = boards.iter().map(|_| Sampler::default()).collect();
        // Unlike an `Instant`, this clock goes on while the machine sleeps.
        let mut looked = SystemTime::now();
        let mut stopped_for = Duration::ZERO;
        let mut states = vec![State::Running; workers.len()];
        let mut is_check_over = false;
        let tick = if boards[0].application().is_some() { APPLICATION_TICK } else { TICK };
        let ends = loop {
            self.priority.apply_to(workers);
            let mut pause = self.slicer.as_ref().map_or(tick, Slicer::until_next_cut).min(tick);
            pause = pause.min(self.threads.pause());
            for (worker, state) in workers.iter_mut().zip(&mut states) {
                if *state != State::Exited {
                    *state = worker.wait(std::mem::take(&mut pause));
                }
            }
            let gap = std::mem::replace(&mut looked, SystemTime::now()).elapsed().unwrap_or(TICK);
            let is_stopped = states.contains(&State::Stopped);
            let has_opened = boards.iter().any(|board| board.header().phase() >= Phase::Measure);
            self.broken |= (is_stopped || gap > LONGEST_TICK) && has_opened;
            // A Ctrl-Z stops us too, and so counts as one tick however long it lasts.
            let elapsed = if gap <= LONGEST_TICK { gap } else { TICK };
            if is_stopped {
                stopped_for += elapsed;
            } else {
                stopped_for = Duration::ZERO;
                stalls.advance(elapsed, &states, || os::are_idle(workers.iter().map(Process::id)));
            }
            if let Some(ends) = self.ends(&states, &stalls, stopped_for, holds) {
                self.first_stuck = self.first_stuck.or(stalls.outwaited().map(|(stuck, _)| stuck));
                break ends;
            }
            // One tick later, a report has been printed whole.
            if is_check_over {
                break vec![End::Dismissed; workers.len()];
            }
            is_check_over = self.check_ends.is_some_and(|end| {
                Instant::now() >= end
                    || workers.iter().any(|it| checker::report_in(&it.output()).is_some())
            });
            Meeting::end(boards.iter().map(|board| &board.header().meeting));
            on_tick(self.look(workers, &states, &stalls))?;
        };
        self.limits.look_last(boards, workers);
        if let Some(slicer) = self.slicer.as_mut().filter(|slicer| slicer.has_remainder())
            && ends.contains(&End::Exited)
        {
            on_tick(slicer.cut(boards, self.schedule, None, 0))?;
        }
        Ok(ends)
    }

    /// Each worker's end, if the trial is over.
    fn ends(
        &self,
        states: &[State],
        stalls: &Stalls,
        stopped_for: Duration,
        holds: bool,
    ) -> Option<Vec<End>> {
        let all = || self.boards.iter().zip(states.iter().copied());
        let is_done =
            |board: &Board, state| state == State::Exited && board.header().phase() == Phase::Exit;
        // Gives `end` to those of which `is_so` holds, unless there are none.
        let to = |end: End, is_so: &dyn Fn(&Board, State) -> bool| {
            let of = |(board, state)| match state {
                _ if is_done(board, state) => End::Exited,
                _ if is_so(board, state) => end,
                State::Exited => End::Exited,
                _ => End::Dismissed,
            };
            let any = all().any(|(board, state)| !is_done(board, state) && is_so(board, state));
            any.then(|| all().map(of).collect())
        };
        // A Ctrl-C or a shutdown may reach the workers too, and is no crash.
        if all().all(|(board, state)| is_done(board, state)) {
            return Some(vec![End::Exited; states.len()]);
        } else if is_interrupted() {
            return to(End::Interrupted, &|_, _| true);
        }
        let (timeout, exceeded) = (self.settings.timeout, stalls.exceeded());
        let is_held = |board: &Board, state| {
            holds && state == State::Stopped && board.header().dying_slot.load(Relaxed) != 0
        };
        let is_over_after_fault = |board: &Board, _| {
            // A fault is counted a moment before it is written, and a kill in between would lose it.
            let is_written = || stalls.quiet >= FAULT_GRACE && !board.faults().is_empty();
            board.header().has_fault()
                && (exceeded.is_some() || is_written())
                && !self.could_still_hang(board)
        };
        let outwaited = stalls.outwaited().map(|((process, _), _)| &self.boards[process]);
        let is_in_call = |board: &Board, _| match outwaited {
            Some(stuck) => std::ptr::eq(board, stuck),
            None => board.slots().any(|slot| slot.call().is_some()),
        };
        to(End::Exited, &|_, state| state == State::Exited)
            .or_else(|| to(End::Held, &is_held))
            .or_else(|| {
                to(End::Stopped(timeout), &|_, it| it == State::Stopped && stopped_for >= timeout)
            })
            .or_else(|| to(End::AfterFault, &is_over_after_fault))
            .or_else(|| to(End::Silent(exceeded?), &is_in_call))
            .or_else(|| to(End::Silent(exceeded?), &|_, _| true))
    }

    /// Takes what is measured from outside, and gives an interval if one is complete.
    fn look(&mut self, workers: &[Process], states: &[State], stalls: &Stalls) -> Option<Interval> {
        let (boards, mut is_measuring) = (self.boards, false);
        for (process, (board, worker)) in boards.iter().zip(workers).enumerate() {
            if states[process] == State::Exited {
                continue;
            }
            if board.application().is_some() {
                self.most_inside = self.most_inside.max(application::threads_inside(board));
                continue;
            }
            // A driver that is starting may die with the worker's own handlers out of the way.
            if !board.header().is_warm() {
                board.header().note_use(&worker.vitals());
            }
            if board.header().phase() == Phase::Measure {
                self.samplers[process].tick(board, worker);
                is_measuring = true;
            }
        }
        if !is_measuring {
            return None;
        }
        if self.settings.sample_threads {
            self.threads.tick(boards, workers);
        }
        self.rest_while_stuck(stalls);
        let slicer = self.slicer.as_mut()?;
        if !slicer.is_due() {
            return None;
        }
        let memory_bytes = workers.iter().map(|worker| worker.vitals().memory_bytes).sum();
        slicer.cut(boards, self.schedule, memory_bytes, stalls.stuck().count() as u32)
    }

    /// How a worker ended, given its exit status if it has one.
    pub fn ending(&self, process: usize, end: End, status: Option<ExitStatus>) -> Ending {
        match (end, status) {
            (End::Silent(limit), _) => {
                let own = self.first_stuck.filter(|&(owner, _)| owner == process);
                Ending::Silent { limit, first_stuck: own.map(|(_, slot)| slot) }
            }
            (End::Stopped(limit), _) => Ending::Stopped(limit),
            (End::AfterFault, _) => Ending::AfterFault,
            (End::Interrupted, _) => Ending::Interrupted,
            (End::Dismissed, _) => Ending::Dismissed,
            (End::Exited | End::Held, Some(status)) => Ending::Died(os::death(status)),
            (End::Exited | End::Held, None) => {
                Ending::Died(Death::Outside("something unknown".into()))
            }
        }
    }

    /// Whether, after a fault, a call that does not return would be the driver's doing too.
    fn could_still_hang(&self, board: &Board) -> bool {
        self.independent_threads
            && board.slots().any(|slot| slot.call().is_some())
            && board.faults().iter().all(|fault| fault.status.is_failure())
    }

    /// A thread that the others starve is slow, not hung: letting them rest shows which it is.
    /// They also rest after a fault, which only the threads of its own process see.
    fn rest_while_stuck(&mut self, stalls: &Stalls) {
        let stuck = stalls.stuck().next();
        let headers = self.boards.iter().map(Board::header);
        let rests = stuck.is_some() || headers.clone().any(|header| header.has_fault());
        headers.for_each(|header| header.paused.store(rests.into(), Relaxed));
        match (self.first_stuck, stuck) {
            (None, Some(_)) => self.first_stuck = stuck,
            (Some(thread), None) => {
                self.first_stuck = None;
                self.broken = true;
                self.starved.get_or_insert(thread);
            }
            _ => {}
        }
    }
}
