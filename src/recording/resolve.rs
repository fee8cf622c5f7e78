//! Finds the object that each handle stood for, and the thread or callback that made each call.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::model::Call;
use crate::model::opencl::{Kind, Role};
use crate::program::recorded::{
    Argument, Blob, CALLBACKS, Callback, DEVICE, Data, Digest, NEVER, ObjectId, RecordedCall,
    Support,
};

/// What arguments pointed to, by their positions. `None` could not be read.
pub type Items = Vec<(usize, Option<Blob>)>;

/// A number that means something within one process, with that process.
type Key = (u32, u64);

enum Frame {
    /// Its place among the calls, if it has one, with its arguments and its time.
    Call(Option<usize>, Vec<u64>, i64),
    /// With the call that set it, if it is an event's.
    Callback(Option<usize>),
}

#[derive(Default)]
struct Thread {
    /// 0 until it has made a call of its own.
    number: usize,
    open: Vec<Frame>,
    /// The place of each call that it began.
    begun: Vec<Option<usize>>,
}

#[derive(Default)]
pub struct Resolver {
    /// The name of one that this version does not know.
    functions: Vec<Result<Call, String>>,
    pub calls: Vec<RecordedCall>,
    pub unrecorded: BTreeSet<String>,
    pub slowest_ns: u64,
    clock: u64,
    now_ns: i64,
    threads: HashMap<u64, Thread>,
    numbered_threads: usize,
    objects: usize,
    handles: HashMap<Key, (ObjectId, Role)>,
    /// Each SVM allocation with its size.
    svm: BTreeMap<Key, (ObjectId, u64)>,
    /// By the memory object and the address: each live mapping with its thread.
    mappings: HashMap<(ObjectId, u64), Vec<(ObjectId, u64)>>,
    /// By the event: the calls whose callback has not begun, with their data and their status.
    due: HashMap<ObjectId, Vec<(usize, u64, i32)>>,
    /// The names of the kernels that a `clCreateKernelsInProgram` made, by its place.
    kernel_names: HashMap<usize, Vec<Option<Blob>>>,
}

fn process_of(thread: u64) -> u32 {
    (thread >> 32) as u32
}

fn words_of(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

/// `None` if any of them could not be read.
fn items_at(items: &Items, position: usize) -> Option<Vec<Blob>> {
    items.iter().filter(|(own, _)| *own == position).map(|(_, blob)| blob.clone()).collect()
}

impl Resolver {
    pub fn new(functions: Vec<Result<Call, String>>) -> Self {
        Self { functions, ..Self::default() }
    }

    fn tick(&mut self, after_ns: i64) -> u64 {
        self.now_ns = self.now_ns.wrapping_add(after_ns);
        self.clock += 1;
        self.clock
    }

    fn new_object(&mut self) -> ObjectId {
        self.objects += 1;
        self.objects
    }

    pub fn begin(
        &mut self,
        thread: u64,
        after_ns: i64,
        function: u32,
        words: Vec<u64>,
        items: Items,
    ) {
        let began = self.tick(after_ns);
        let call = match self.functions.get(function as usize) {
            Some(&Ok(call)) if Support::of(call) != Support::Unsupported => {
                Some(call).filter(|&call| Support::of(call) != Support::LeftOut)
            }
            // The writer has named it.
            _ if function == 0 => None,
            other => {
                let name = other.map(|it| it.clone().map_or_else(|name| name, |it| it.to_string()));
                self.unrecorded.insert(name.unwrap_or("an unknown function".into()));
                None
            }
        };
        let place =
            call.filter(|call| call.signature().parameters.len() == words.len()).map(|call| {
                let roles = call.signature().parameters.iter().enumerate();
                let arguments = roles.map(|(at, &role)| {
                    let given = items_at(&items, at);
                    self.argument(thread, call, (role, at), &words, given)
                        .unwrap_or(Argument::Unknown)
                });
                let arguments = arguments.collect();
                self.add(thread, call, began, arguments)
            });
        if let Some(place) = place {
            self.note_beginning(place, thread, &words);
        }
        let own = self.threads.entry(thread).or_default();
        own.begun.push(place);
        own.open.push(Frame::Call(place, words, self.now_ns));
    }

    /// Gives its place.
    fn add(&mut self, thread: u64, call: Call, began: u64, arguments: Vec<Argument>) -> usize {
        let own = self.threads.entry(thread).or_default();
        if own.open.is_empty() && own.number == 0 {
            self.numbered_threads += 1;
            own.number = self.numbered_threads;
        }
        let inside = own.open.iter().rev().find_map(|frame| match frame {
            Frame::Callback(setter) => Some(*setter),
            Frame::Call(..) => None,
        });
        self.calls.push(RecordedCall {
            number: 0,
            call,
            thread: if own.open.is_empty() { own.number } else { CALLBACKS },
            began,
            ended: NEVER,
            arguments,
            host_address: 0,
            made: Vec::new(),
            status: 0,
            output: None,
            callback: inside.flatten().map(Callback::Inside),
        });
        self.calls.len() - 1
    }

    fn object(&self, process: u32, role: Role, handle: u64) -> Option<ObjectId> {
        let known = self.handles.get(&(process, handle)).filter(|(_, own)| *own == role);
        known.map(|&(id, _)| id).or((role == Role::Device).then_some(DEVICE))
    }

    fn svm_at(&self, process: u32, address: u64) -> Option<(ObjectId, u64)> {
        let (&(owner, start), &(id, bytes)) = self.svm.range(..=(process, address)).next_back()?;
        (owner == process && address - start < bytes).then(|| (id, address - start))
    }

    /// `None` if it is not known. `given` is what it pointed to.
    fn argument(
        &mut self,
        thread: u64,
        call: Call,
        (role, position): (Role, usize),
        words: &[u64],
        given: Option<Vec<Blob>>,
    ) -> Option<Argument> {
        let (process, word) = (process_of(thread), words[position]);
        let first = || given.as_ref()?.first().cloned();
        Some(match role {
            Role::Uint => Argument::Number((word as u32).into()),
            Role::Int => Argument::Number(word as i32 as u64),
            Role::Word | Role::Flags => Argument::Number(word),
            _ if word == 0 => Argument::Null,
            Role::Svm => Argument::Object(self.svm.get(&(process, word))?.0),
            _ if role.is_object() => Argument::Object(self.object(process, role, word)?),
            _ if let Some(role) = role.listed() => {
                let handles = words_of(&first()?).into_iter();
                Argument::Objects(
                    handles.map(|it| self.object(process, role, it)).collect::<Option<_>>()?,
                )
            }
            Role::Triple | Role::WorkSizes | Role::Part | Role::Properties => {
                Argument::Numbers(words_of(&first()?))
            }
            Role::Format => {
                let both = *words_of(&first()?).first()?;
                Argument::Numbers(vec![both & 0xffff_ffff, both >> 32])
            }
            Role::Shape => self.shape(process, &words_of(&first()?))?,
            Role::Text => Argument::Bytes(first()?),
            Role::Sources => Argument::Bytes(match &given?[..] {
                [only] => only.clone(),
                parts => parts.concat().into(),
            }),
            Role::Value => {
                let (value, kinds) = (first()?, [Role::Mem, Role::Sampler, Role::Queue]);
                let handle = <[u8; 8]>::try_from(&*value).ok().map(u64::from_le_bytes);
                let known = handle.and_then(|handle| self.handles.get(&(process, handle)));
                let known = known.filter(|(_, role)| kinds.contains(role));
                known.map_or(Argument::Bytes(value), |&(id, _)| Argument::Object(id))
            }
            Role::Address
                if matches!(call, Call::clEnqueueUnmapMemObject | Call::clEnqueueSVMUnmap) =>
            {
                let mem = match call {
                    Call::clEnqueueSVMUnmap => self.svm_at(process, word)?.0,
                    _ => self.object(process, Role::Mem, words[1])?,
                };
                // Several maps for reading may have given one address.
                let live = self.mappings.get_mut(&(mem, word))?;
                let own = live.iter().rposition(|&(_, mapper)| mapper == thread);
                let (mapping, _) = live.remove(own.or(live.len().checked_sub(1))?);
                Argument::Mapping(mapping, given?.pop().map(Data::Bytes))
            }
            Role::Address => match self.svm_at(process, word) {
                Some((id, offset)) if call.to_string().contains("SVM") => Argument::Svm(id, offset),
                _ => given?.pop().map_or(Argument::Given, |it| Argument::Data(Data::Bytes(it))),
            },
            _ => match given? {
                blobs if blobs.is_empty() => Argument::Given,
                blobs => Argument::Blobs(blobs),
            },
        })
    }

    fn shape(&self, process: u32, words: &[u64]) -> Option<Argument> {
        // The word before the last holds the counts of mip levels and of samples.
        let &[image_type, ref sizes @ .., 0, parent] = words else { return None };
        let parent = match parent {
            0 => None,
            handle => Some(self.object(process, Role::Mem, handle)?),
        };
        Some(Argument::Shape(Box::new((image_type as u32, sizes.try_into().ok()?, parent))))
    }

    /// A callback may begin, and memory may be given out again, before the call has returned.
    fn note_beginning(&mut self, place: usize, thread: u64, words: &[u64]) {
        let call = &mut self.calls[place];
        let host = call.call.signature().parameters.iter().position(|&role| role == Role::Address);
        call.host_address = host.map_or(0, |position| words[position]);
        match (call.call, call.object("event")) {
            (Call::clSetEventCallback, Some(event)) => {
                self.due.entry(event).or_default().push((place, words[3], words[1] as i32));
            }
            (Call::clSVMFree, _) => drop(self.svm.remove(&(process_of(thread), words[1]))),
            _ => {}
        }
    }

    pub fn end(&mut self, thread: u64, after_ns: i64, value: u64, status: i32, items: &Items) {
        let ended = self.tick(after_ns);
        let frame = self.threads.get_mut(&thread).and_then(|own| own.open.pop());
        let Some(Frame::Call(Some(place), words, began_ns)) = frame else { return };
        let (process, call) = (process_of(thread), self.calls[place].call);
        if call.may_run_commands() {
            self.slowest_ns =
                self.slowest_ns.max(self.now_ns.saturating_sub(began_ns).max(0) as u64);
        }
        let has_failed = call == Call::clSVMAlloc && value == 0;
        let status = if has_failed { opencl3::error_codes::CL_OUT_OF_RESOURCES } else { status };
        let mut made = Vec::from_iter(self.returned(place, thread, &words, value, status));
        for (position, &role) in call.signature().parameters.iter().enumerate() {
            let Some((_, Some(stored))) = items.iter().find(|(own, _)| *own == position) else {
                continue;
            };
            let role = match role {
                Role::EventOut => Role::Event,
                Role::DevicesOut => Role::Device,
                Role::KernelsOut => {
                    let names = items.iter().skip(1).map(|(_, name)| name.clone());
                    self.kernel_names.insert(place, names.collect());
                    Role::Kernel
                }
                _ => {
                    self.calls[place].arguments[position] = self.answer(process, stored);
                    continue;
                }
            };
            for handle in words_of(stored) {
                made.push(self.new_object());
                self.handles.insert((process, handle), (self.objects, role));
            }
        }
        let call = &mut self.calls[place];
        (call.ended, call.status, call.made) = (ended, status, made);
    }

    /// The object or the mapping that a call gave.
    fn returned(
        &mut self,
        place: usize,
        thread: u64,
        words: &[u64],
        value: u64,
        status: i32,
    ) -> Option<ObjectId> {
        let (process, call) = (process_of(thread), &self.calls[place]);
        let role = call.call.signature().result;
        let mapped = match call.call {
            Call::clEnqueueSVMMap => call.object("address").map(|svm| (svm, words[3])),
            _ if role == Role::Address => call.object("mem").map(|mem| (mem, value)),
            // A link that fails may give a program too.
            _ if role.is_object() && value != 0 => None,
            _ => return None,
        };
        let id = self.new_object();
        match (mapped, role) {
            (Some(_), _) if status != 0 => {}
            (Some(key), _) => self.mappings.entry(key).or_default().push((id, thread)),
            (None, Role::Svm) => drop(self.svm.insert((process, value), (id, words[2]))),
            (None, _) => drop(self.handles.insert((process, value), (id, role))),
        }
        Some(id)
    }

    fn answer(&self, process: u32, bytes: &[u8]) -> Argument {
        let value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        self.handles
            .get(&(process, value))
            .map_or(Argument::Answer(value), |&(id, _)| Argument::Found(id))
    }

    pub fn output(&mut self, thread: u64, calls_ago: u64, digest: Digest) {
        let begun = self.threads.get(&thread).map_or(&[][..], |own| &own.begun);
        let index = begun.len().checked_sub(calls_ago as usize);
        if let Some(&Some(place)) = index.and_then(|index| begun.get(index)) {
            self.calls[place].output = Some(digest);
        }
    }

    /// `event` has the event, the user's data and the status.
    pub fn callback(&mut self, thread: u64, event: Option<(u64, u64, i32)>) {
        let setter = event.and_then(|(event, data, status)| {
            let due = self.due.get_mut(&self.object(process_of(thread), Role::Event, event)?)?;
            let exact = due.iter().position(|&(_, own, when)| (own, when) == (data, status));
            Some(due.remove(exact.or(due.iter().position(|&(_, own, _)| own == data))?).0)
        });
        self.threads.entry(thread).or_default().open.push(Frame::Callback(setter));
        if let Some(setter) = setter {
            let began = self.tick(0);
            let place = self.add(thread, Call::clSetEventCallback, began, Vec::new());
            self.calls[place].callback = Some(Callback::Begins(setter));
            self.calls[place].ended = self.tick(0);
        }
    }

    pub fn return_from_callback(&mut self, thread: u64) {
        self.threads.get_mut(&thread).and_then(|own| own.open.pop());
    }

    /// Numbers the calls, without those that failed: such a call did nothing, and may be illegal.
    pub fn finish(mut self) -> Vec<RecordedCall> {
        let (mut kept, mut numbers) = (Vec::new(), Vec::new());
        let mut unmade = HashSet::new();
        for (place, mut call) in std::mem::take(&mut self.calls).into_iter().enumerate() {
            let is_build = matches!(call.call, Call::clBuildProgram | Call::clCompileProgram);
            let has_failed = call.status != 0 && !(is_build && is_compilers_refusal(call.status));
            let number_of = |setter: usize| numbers.get(setter).copied().flatten();
            let (is_orphan, callback) = match call.callback {
                Some(Callback::Begins(setter)) => {
                    (number_of(setter).is_none(), number_of(setter).map(Callback::Begins))
                }
                Some(Callback::Inside(setter)) => (false, number_of(setter).map(Callback::Inside)),
                None => (false, None),
            };
            if has_failed || is_orphan || call.named().any(|id| unmade.contains(&id)) {
                unmade.extend(call.made);
                numbers.push(None);
                continue;
            }
            numbers.push(Some(kept.len() + 1));
            call.callback = callback;
            if !call.has_returned() {
                self.give_objects(&mut call);
            }
            for call in self.plain(place, call) {
                kept.push(RecordedCall { number: kept.len() + 1, ..call });
            }
        }
        kept
    }

    /// For a call that never returned, which it may do in a replay.
    fn give_objects(&mut self, call: &mut RecordedCall) {
        let result = call.call.signature().result;
        let gives =
            result.is_object() || result == Role::Address || call.call == Call::clEnqueueSVMMap;
        let events = usize::from(*call.get("event_out") == Argument::Given);
        let devices = match call.call {
            Call::clCreateSubDevices if *call.get("out") == Argument::Given => {
                call.number("capacity").min(2)
            }
            _ => 0,
        };
        let count = usize::from(gives) + events + devices as usize;
        call.made = (0..count).map(|_| self.new_object()).collect();
    }

    /// The calls that do the same on a replay's one device.
    fn plain(&mut self, place: usize, mut call: RecordedCall) -> Vec<RecordedCall> {
        use Argument::{Given, Null, Number, Objects};
        match call.call {
            Call::clCreateKernelsInProgram => {
                let names = self.kernel_names.remove(&place).unwrap_or_default();
                let one = |(name, &kernel): (Option<Blob>, _)| {
                    let name = name.map_or(Argument::Unknown, Argument::Bytes);
                    let arguments = vec![call.get("program").clone(), name, Given];
                    RecordedCall {
                        made: vec![kernel],
                        ..call.turned_into(Call::clCreateKernel, arguments)
                    }
                };
                return names.into_iter().zip(&call.made).map(one).collect();
            }
            Call::clCreateContextFromType => {
                let arguments = vec![
                    call.get("properties").clone(),
                    Number(1),
                    Objects(vec![DEVICE]),
                    Null,
                    Null,
                    Given,
                ];
                return vec![call.turned_into(Call::clCreateContext, arguments)];
            }
            // Each asks only how many there could be, or changes nothing.
            Call::clCreateSubDevices if call.made.is_empty() => return Vec::new(),
            Call::clRetainDevice | Call::clReleaseDevice
                if call.object("device") == Some(DEVICE) =>
            {
                return Vec::new();
            }
            _ => {}
        }
        if let (Objects(devices), Kind::Creates | Kind::Other) =
            (call.get("devices"), call.call.kind())
        {
            let is_first = |&index: &usize| !devices[..index].contains(&devices[index]);
            let firsts = Vec::from_iter((0..devices.len().min(1024)).filter(is_first));
            let distinct = Objects(firsts.iter().map(|&index| devices[index]).collect());
            if let Argument::Blobs(binaries) = call.get("binaries") {
                let own = firsts.iter().filter_map(|&index| binaries.get(index).cloned());
                call.set("binaries", Argument::Blobs(own.collect()));
            }
            call.set("count", Number(firsts.len() as u64));
            call.set("devices", distinct);
        }
        vec![call]
    }
}

/// An application may try a build to learn what the device can do.
fn is_compilers_refusal(status: i32) -> bool {
    use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_COMPILE_PROGRAM_FAILURE};
    [CL_BUILD_PROGRAM_FAILURE, CL_COMPILE_PROGRAM_FAILURE].contains(&status)
}
