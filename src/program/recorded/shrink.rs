//! Offers smaller and plainer replays of a recording. Each is legal, and has no hazard of its own.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::calls::{CALLBACKS, DEVICE, ObjectId, RecordedCall};
use super::check::Checked;
use super::support::Support;
use crate::model::Edits;
use crate::model::opencl::{Kind, Role};

/// The sizes that buffers are cut to, in the order in which they are tried.
const SIZES: [u64; 2] = [256, 64 << 10];
/// Edits with more stretches of calls would not fit into a trial's task.
const MOST_STRETCHES: usize = 50_000;
/// How many of each thread's last calls lead to the objects that a failure may concern.
const LAST_CALLS: [usize; 3] = [0, 2, 32];

/// Tries a candidate, and says whether it fails in the same way.
type Test<'a, E> = &'a mut dyn FnMut(&Edits) -> Result<bool, E>;
/// The numbers of calls, ascending.
type Numbers = Vec<usize>;

/// Goes on from `start`, and from each candidate that fails. The same answers give the same candidates.
pub fn shrink<E>(recording: &[RecordedCall], start: &Edits, fails: Test<E>) -> Result<(), E> {
    let Some(original) = Original::of(recording) else { return Ok(()) };
    let makers = recording.iter().flat_map(|call| call.made.iter().map(move |&id| (id, call)));
    let (best, tried) = (start.clone(), BTreeSet::from([start.clone()]));
    Shrinker { recording, original, makers: makers.collect(), best, tried, fails }.run()
}

/// The same edits without the calls that they make illegal. `None` if that does not make them legal.
pub fn made_legal(recording: &[RecordedCall], edits: Edits) -> Option<Edits> {
    Original::of(recording)?.made_legal(edits)
}

/// What every candidate is held against.
struct Original<'a> {
    calls: &'a [RecordedCall],
    /// By the number of each launch.
    fingerprints: HashMap<usize, u64>,
    hazards: BTreeSet<usize>,
}

impl<'a> Original<'a> {
    fn of(calls: &'a [RecordedCall]) -> Option<Self> {
        let whole = Checked::new(calls.into(), &Edits::default()).ok()?;
        let all = whole.calls.iter().zip(&whole.facts);
        let fingerprints =
            all.filter_map(|(call, it)| Some((call.number, it.fingerprint?))).collect();
        Some(Self { calls, fingerprints, hazards: whole.hazards })
    }

    fn made_legal(&self, mut edits: Edits) -> Option<Edits> {
        loop {
            let calls = self.calls.iter().filter(|call| edits.keeps(call.number)).cloned();
            let checked =
                Checked::of_calls(calls.collect(), &edits, Some(&self.fingerprints)).ok()?;
            let numbers = BTreeSet::from_iter(checked.calls.iter().map(|call| call.number));
            let legal = edits.keeping(&Vec::from_iter(numbers));
            if legal == edits {
                let fits =
                    legal.kept.as_ref().is_some_and(|it| (1..=MOST_STRETCHES).contains(&it.len()));
                return (fits && checked.hazards.is_subset(&self.hazards)).then_some(legal);
            }
            edits = legal;
        }
    }
}

struct Shrinker<'a, 't, E> {
    recording: &'a [RecordedCall],
    original: Original<'a>,
    makers: HashMap<ObjectId, &'a RecordedCall>,
    best: Edits,
    tried: BTreeSet<Edits>,
    fails: Test<'t, E>,
}

impl<'a, 't, E> Shrinker<'a, 't, E> {
    fn run(&mut self) -> Result<(), E> {
        loop {
            let before = self.best.clone();
            self.simplify()?;
            self.keep_what_the_end_concerns()?;
            self.without(|call| Support::of(call.call) == Support::Query)?;
            self.drop_threads()?;
            self.drop_stretches()?;
            self.edit(|edits| edits.one_thread = true)?;
            for most_bytes in SIZES {
                let is_smaller = self.best.most_bytes.is_none_or(|now| most_bytes < now);
                // A kernel of the user's may need all of its memory, and all of its work-items.
                if is_smaller && self.best.empty_kernels && self.best.pattern_data {
                    self.edit(|edits| edits.most_bytes = Some(most_bytes))?;
                }
            }
            if self.best == before {
                return Ok(());
            }
        }
    }

    /// These come first, since each makes every later trial quicker or more calls droppable.
    fn simplify(&mut self) -> Result<(), E> {
        let all = |edits: &mut Edits| {
            (edits.empty_kernels, edits.pattern_data, edits.builds_once) = (true, true, true)
        };
        self.edit(all)?;
        self.edit(|edits| edits.empty_kernels = true)?;
        self.edit(|edits| edits.builds_once = true)?;
        self.edit(|edits| edits.pattern_data = true)
    }

    fn kept(&self) -> impl Iterator<Item = &'a RecordedCall> + use<'a, 't, '_, E> {
        self.recording.iter().filter(|call| self.best.keeps(call.number))
    }

    fn edit(&mut self, change: impl FnOnce(&mut Edits)) -> Result<(), E> {
        let mut edits = self.best.clone();
        change(&mut edits);
        if edits != self.best {
            self.try_edits(edits)?;
        }
        Ok(())
    }

    fn try_edits(&mut self, edits: Edits) -> Result<bool, E> {
        let Some(edits) =
            self.original.made_legal(edits).filter(|it| self.tried.insert(it.clone()))
        else {
            return Ok(false);
        };
        let fails = (self.fails)(&edits)?;
        if fails {
            self.best = edits;
        }
        Ok(fails)
    }

    /// Tries these calls, with those that make and build the objects that they need.
    fn keep(&mut self, wanted: impl Fn(&RecordedCall) -> bool) -> Result<bool, E> {
        let kept = Vec::from_iter(self.kept());
        let (mut numbers, mut needed) = (Numbers::new(), HashSet::new());
        for call in kept.iter().rev() {
            let builds = call.call.compiles()
                && call.object("program").is_some_and(|it| needed.contains(&it));
            let makes =
                call.call.creates_object() && call.made.iter().any(|id| needed.contains(id));
            if wanted(call) || builds || makes {
                numbers.push(call.number);
                if !matches!(call.call.kind(), Kind::Retains | Kind::Releases) {
                    needed.extend(call.named());
                }
            }
        }
        numbers.reverse();
        Ok(numbers.len() < kept.len() && self.try_edits(self.best.keeping(&numbers))?)
    }

    fn without(&mut self, unwanted: impl Fn(&RecordedCall) -> bool) -> Result<bool, E> {
        self.keep(|call| !unwanted(call))
    }

    /// All calls share these, so they tie none to another.
    fn is_common(&self, id: ObjectId) -> bool {
        let role = |call: &&RecordedCall| call.call.signature().result;
        id == DEVICE
            || self
                .makers
                .get(&id)
                .map(role)
                .is_some_and(|it| matches!(it, Role::Context | Role::Program))
    }

    /// For each call, a name for all calls that share objects with it, directly or through others.
    fn groups(&self, joins_queues: bool) -> HashMap<usize, ObjectId> {
        let is_queue =
            |id| self.makers.get(&id).is_some_and(|it| it.call.signature().result == Role::Queue);
        let objects = |call: &RecordedCall| {
            let all =
                call.named().chain(call.made.iter().copied()).filter(|&id| !self.is_common(id));
            let (queues, others): (Vec<_>, Vec<_>) = all.partition(|&id| is_queue(id));
            if joins_queues || others.is_empty() { [others, queues].concat() } else { others }
        };
        let mut leaders = HashMap::new();
        let leader = |leaders: &HashMap<_, _>, id| {
            std::iter::successors(Some(id), |it| leaders.get(it).copied()).last().unwrap_or(id)
        };
        for ids in self.kept().map(objects) {
            let all = BTreeSet::from_iter(ids.iter().map(|&id| leader(&leaders, id)));
            let Some(&oldest) = all.first() else { continue };
            leaders.extend(
                all.into_iter().chain(ids).filter(|&id| id != oldest).map(|id| (id, oldest)),
            );
        }
        self.kept()
            .filter_map(|call| Some((call.number, leader(&leaders, *objects(call).first()?))))
            .collect()
    }

    /// A failure most often concerns the objects of the calls that were in flight, or came last.
    fn keep_what_the_end_concerns(&mut self) -> Result<(), E> {
        let mut by_thread = BTreeMap::<usize, Vec<&RecordedCall>>::new();
        self.kept().for_each(|call| by_thread.entry(call.thread).or_default().push(call));
        let mut threads = Vec::from_iter(by_thread.into_values());
        // Those that were in a call come first, and among them the one that had been there longest.
        threads.sort_by_key(|calls| {
            calls.last().map(|last| match last.has_returned() {
                true => (true, u64::MAX - last.began),
                false => (false, last.began),
            })
        });
        let groups = self.groups(true);
        for count in LAST_CALLS {
            let last_groups = |calls: &Vec<&RecordedCall>| {
                let last = calls
                    .iter()
                    .rev()
                    .enumerate()
                    .take_while(|(age, it)| *age < count || !it.has_returned());
                BTreeSet::from_iter(last.filter_map(|(_, call)| groups.get(&call.number)))
            };
            let each = Vec::from_iter(threads.iter().take(8).map(last_groups));
            let all = BTreeSet::from_iter(each.iter().flatten().copied());
            for wanted in each.iter().chain([&all]).filter(|it| !it.is_empty()) {
                if self
                    .keep(|call| groups.get(&call.number).is_some_and(|it| wanted.contains(it)))?
                {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn drop_threads(&mut self) -> Result<(), E> {
        let threads = BTreeSet::from_iter(self.kept().map(|call| call.thread));
        let mut threads = Vec::from_iter(threads.into_iter().filter(|&thread| thread != CALLBACKS));
        threads.push(CALLBACKS);
        self.drop_parts(threads, |call| Some(call.thread))
    }

    /// First whole groups of calls, and then single ones.
    fn drop_stretches(&mut self) -> Result<(), E> {
        // Cutting every thread short at once keeps a race between them.
        while self.halve_threads()? {}
        let groups = self.groups(false);
        let names = BTreeSet::from_iter(groups.values().copied());
        self.drop_parts(names.into_iter().collect(), |call| groups.get(&call.number).copied())?;
        let mut calls = Vec::from_iter(self.kept());
        calls.sort_by_key(|call| call.thread);
        self.drop_parts(calls.iter().map(|call| call.number).collect(), |call| Some(call.number))
    }

    /// Keeps the first eighth of each long thread's calls, or its first or last half.
    fn halve_threads(&mut self) -> Result<bool, E> {
        const SHORT_THREAD: usize = 16;
        let mut by_thread = BTreeMap::<usize, Numbers>::new();
        self.kept().for_each(|call| by_thread.entry(call.thread).or_default().push(call.number));
        for (from, to) in [(0, 1), (0, 4), (4, 8)] {
            let part = |numbers: &'_ Numbers| match numbers.len() {
                ..=SHORT_THREAD => numbers.clone(),
                length => numbers[length * from / 8..(length * to / 8).max(SHORT_THREAD)].into(),
            };
            let wanted = HashSet::<_>::from_iter(by_thread.values().flat_map(part));
            if self.keep(|call| wanted.contains(&call.number))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Tries the calls without each half of `parts`, then each quarter, and so on.
    fn drop_parts(
        &mut self,
        mut parts: Vec<usize>,
        part_of: impl Fn(&RecordedCall) -> Option<usize>,
    ) -> Result<(), E> {
        let mut length = parts.len();
        while length > 1 {
            length = length.min(parts.len()).div_ceil(2).max(1);
            // Later calls depend on earlier ones, so they go first.
            for chunk in parts.chunks(length).rev() {
                let chunk = HashSet::<_>::from_iter(chunk.iter().copied());
                self.without(|call| part_of(call).is_some_and(|part| chunk.contains(&part)))?;
            }
            let left = HashSet::<_>::from_iter(self.kept().filter_map(&part_of));
            parts.retain(|part| left.contains(part));
        }
        Ok(())
    }
}
