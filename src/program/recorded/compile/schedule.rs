//! Which thread makes each call of a pass, and which signals keep their order.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::program::recorded::calls::{CALLBACKS, Callback};
use crate::program::recorded::check::{Checked, Index};
use crate::program::recorded::edit::SET_UP;

/// A point in another thread that a call waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    /// The call is about to be made.
    Beginning(Index),
    /// It has returned, and what it showed to have ended has been checked.
    End(Index),
}

#[derive(Default)]
pub struct Schedule {
    /// By the call that waits.
    pub waits: HashMap<Index, Vec<Moment>>,
    /// Each moment that any call waits for, with the number of its signal.
    pub signals: BTreeMap<Moment, usize>,
    /// By the call that sets it: the calls of each callback that makes them itself. The calls of
    /// the others are made by a thread that awaits the callback, since a callback must not wait.
    pub inside_callbacks: BTreeMap<Index, Vec<Index>>,
    /// The calls that set a callback which some thread awaits.
    pub awaited_callbacks: BTreeSet<Index>,
    /// The calls of each thread.
    pub threads: BTreeMap<usize, Vec<Index>>,
    /// A thread whose calls all came before any other's. The copy makes them before it starts the others.
    pub lead: Option<usize>,
}

impl Schedule {
    /// `after` has, for each call, those that must have returned first.
    pub fn new(checked: &Checked, mut after: Vec<Vec<Index>>) -> Self {
        let mut schedule = Self::default();
        let is_inside = schedule.place_callbacks(checked, &mut after);
        for (index, call) in
            checked.calls.iter().enumerate().filter(|(index, _)| !is_inside[*index])
        {
            schedule.threads.entry(call.thread).or_default().push(index);
            if let Some(Callback::Begins(setter)) = call.callback {
                schedule.awaited_callbacks.insert(checked.setters[&setter]);
            }
        }
        schedule.lead = schedule.find_lead(checked);
        schedule.keep_phases(checked, &mut after);
        for calls in schedule.threads.clone().values() {
            schedule.add_waits(checked, calls, &after);
        }
        schedule.signals.values_mut().enumerate().for_each(|(number, signal)| *signal = number);
        schedule
    }

    /// Tells of each call whether it is inside a callback that makes its calls itself.
    fn place_callbacks(&mut self, checked: &Checked, after: &mut [Vec<Index>]) -> Vec<bool> {
        let calls = &checked.calls;
        let setter_of = |index: Index| match calls[index].callback? {
            Callback::Begins(number) | Callback::Inside(number) => {
                checked.setters.get(&number).copied()
            }
        };
        let (mut groups, mut awaited) = (BTreeMap::<Index, Vec<Index>>::new(), BTreeSet::new());
        for index in 0..calls.len() {
            let own = setter_of(index).filter(|_| calls[index].thread == CALLBACKS);
            own.into_iter().for_each(|setter| groups.entry(setter).or_default().push(index));
            awaited.extend(
                after[index].iter().filter_map(|&it| setter_of(it)).filter(|&it| Some(it) != own),
            );
        }
        // An output is checked by the thread that learns of its end.
        awaited.extend(
            checked.outputs.iter().filter_map(|it| setter_of(checked.facts[it.call].ended_by()?)),
        );
        let mut is_inside = vec![false; calls.len()];
        for (setter, group) in groups {
            let needs = group.iter().flat_map(|&index| &after[index]).copied();
            let needs =
                Vec::from_iter(needs.filter(|&it| it != setter && setter_of(it) != Some(setter)));
            let is_met = |&it: &Index| {
                it < setter
                    && (calls[it].thread == calls[setter].thread
                        || calls[it].ended < calls[setter].began)
            };
            let has_begun = calls[group[0]].begins_callback() && calls[setter].thread != CALLBACKS;
            if has_begun && !awaited.contains(&setter) && needs.iter().all(is_met) {
                after[setter].extend(needs);
                group.iter().for_each(|&index| is_inside[index] = true);
                self.inside_callbacks.insert(setter, group[1..].into());
            }
        }
        is_inside
    }

    fn find_lead(&self, checked: &Checked) -> Option<usize> {
        let mut threads =
            Vec::from_iter(self.threads.iter().filter(|(thread, _)| **thread != SET_UP));
        threads.sort_by_key(|(_, indices)| indices[0]);
        let [(first, own), (_, next), ..] = threads[..] else { return None };
        (checked.calls[*own.last()?].ended < checked.calls[next[0]].began).then_some(*first)
    }

    /// A thread begins after what the others had done by then, and no call comes before the end of a
    /// thread that had ended: the application had probably started or joined it there.
    fn keep_phases(&self, checked: &Checked, after: &mut [Vec<Index>]) {
        let calls = &checked.calls;
        let own =
            || self.threads.iter().filter(|(thread, _)| ![CALLBACKS, SET_UP].contains(thread));
        let mut lasts = Vec::from_iter(own().filter_map(|(_, indices)| indices.last().copied()));
        lasts.sort_by_key(|&last| calls[last].ended);
        for (_, indices) in own() {
            let began = calls[indices[0]].began;
            let done = |others: &Vec<Index>| {
                others[..others.partition_point(|&it| calls[it].ended < began)].last().copied()
            };
            after[indices[0]].extend(own().filter_map(|(_, others)| done(others)));
            let mut lasts = lasts.iter().peekable();
            for &index in indices {
                let has_ended = |last: &&Index| calls[**last].ended < calls[index].began;
                after[index].extend(std::iter::from_fn(|| lasts.next_if(has_ended)));
            }
        }
    }

    fn add_waits(&mut self, checked: &Checked, indices: &[Index], after: &[Vec<Index>]) {
        let (calls, thread) = (&checked.calls, checked.calls[indices[0]].thread);
        let gated =
            (0..calls.len()).filter(|&it| checked.facts[it].is_gated && calls[it].thread != thread);
        let mut gated = gated.peekable();
        // The latest call of each other thread that this one has waited for.
        let mut seen = HashMap::<_, _>::from_iter(self.lead.map(|lead| (lead, Index::MAX)));
        for &index in indices {
            let mut waits = Vec::new();
            let latest_first = BTreeSet::from_iter(&after[index]).into_iter().rev();
            for &earlier in
                latest_first.filter(|&&it| ![thread, SET_UP].contains(&calls[it].thread))
            {
                if seen.get(&calls[earlier].thread).is_none_or(|&latest| latest < earlier) {
                    seen.insert(calls[earlier].thread, earlier);
                    waits.push(Moment::End(earlier));
                }
            }
            // Another thread was blocked behind a user event by then, which may be what matters.
            let blocked = std::iter::from_fn(|| gated.next_if(|&wait| wait < index));
            waits.extend(
                blocked
                    .filter(|&wait| calls[wait].ended > calls[index].began)
                    .map(Moment::Beginning),
            );
            if !waits.is_empty() {
                self.signals.extend(waits.iter().map(|&moment| (moment, 0)));
                self.waits.insert(index, waits);
            }
        }
    }
}
