//! Every call with its arguments, in words that hold no address, so that two programs compare.

use crate::call::{self, Call, Next, Outcome};
use crate::log::CallRecord;
use crate::opencl::Role;
use std::collections::btree_map::{BTreeMap, Entry};
use std::hash::{DefaultHasher, Hasher};
use std::sync::Mutex;

const CONTEXT_PLATFORM: usize = 0x1084;
/// The properties of a context that hold another API's handles.
const GL_PROPERTIES: std::ops::RangeInclusive<usize> = 0x2008..=0x200C;

static NAMES: Mutex<Names> = Mutex::new(Names { made: BTreeMap::new(), objects: BTreeMap::new() });

struct Names {
    /// How many objects of each kind the process has created.
    made: BTreeMap<Role, usize>,
    /// The latest object at each address.
    objects: BTreeMap<usize, Object>,
}

struct Object {
    kind: Role,
    ordinal: usize,
    /// The size of an SVM allocation until it is freed, else 0.
    bytes: usize,
    /// The program's, of an event.
    references: usize,
}

/// Writes the line before the call, so that a crash cannot lose it, and names what the call creates.
pub fn record(file: &CallRecord, call: Call, next: Next) -> Outcome {
    let mut names = NAMES.lock().unwrap();
    let arguments: Vec<_> = (call.signature.parameters.iter())
        .map(|&(name, role)| format!("{name}={}", names.describe(&call, name, role)))
        .collect();
    names.follow_lifetimes(&call);
    drop(names);
    file.append(&format!("{}({})", call.name(), arguments.join(", ")));

    let (outcome, created) = call.creating(next);
    let mut names = NAMES.lock().unwrap();
    for (kind, address) in created {
        let ordinal = *names.made.entry(kind).and_modify(|made| *made += 1).or_insert(1);
        let bytes = if kind == Role::Svm { call.arg("size") } else { 0 };
        // Released objects may have lain where the allocation now is.
        names.objects.extract_if(address..address + bytes, |_, _| true).for_each(drop);
        names.objects.insert(address, Object { kind, ordinal, bytes, references: 1 });
    }
    outcome
}

impl Names {
    /// A layer does not see the functions of an extension. An event that one of them makes has no
    /// number, and must not get that of a released event at its address.
    fn follow_lifetimes(&mut self, call: &Call) {
        let (parameter, change): (_, fn(&mut Object)) = match call.name() {
            "clSVMFree" => ("svm", |it| it.bytes = 0),
            "clRetainEvent" => ("event", |it| it.references += 1),
            "clReleaseEvent" => ("event", |it| it.references -= 1),
            _ => return,
        };
        if let Entry::Occupied(mut object) = self.objects.entry(call.arg(parameter)) {
            change(object.get_mut());
            if object.get().references == 0 {
                object.remove();
            }
        }
    }

    fn describe(&self, call: &Call, name: &str, role: Role) -> String {
        let word = call.arg(name);
        // SAFETY: each use below gives the length that OpenCL specifies for the parameter.
        let sizes = |length| unsafe { call::slice::<usize>(word, length) };
        // SAFETY: as above.
        let uints = |length| unsafe { call::slice::<u32>(word, length) };
        match role {
            Role::Word | Role::Uint => word.to_string(),
            Role::Int => (word as i32).to_string(),
            Role::Flags => format!("{word:#x}"),
            _ if word == 0 => "null".into(),
            Role::Platform => "platform".into(),
            Role::Text => format!("{:?}", call.text(name).unwrap_or("?")),
            Role::Triple => list(sizes(3)),
            Role::WorkSizes => list(sizes(call.arg("dimensions").min(3))),
            Role::Part => list(sizes(2)),
            Role::Format => list(uints(2).iter().map(|code| format!("{code:#x}"))),
            Role::Shape => {
                // A cl_image_desc: a padded type, six sizes, two counts and a buffer.
                let (uints, sizes) = (uints(16), sizes(9));
                let numbers =
                    sizes[1..7].iter().copied().chain([uints[14], uints[15]].map(|n| n as usize));
                let fields =
                    [format!("{:#x}", uints[0])].into_iter().chain(numbers.map(|n| n.to_string()));
                list(fields.chain([self.object(Role::Mem, sizes[8])]))
            }
            Role::Properties => properties(word),
            Role::Sources => hash_sources(call),
            Role::Value => self.kernel_argument(word, call.arg("size")),
            Role::Address => self.address(word),
            _ if role.is_object() => self.object(role, word),
            _ => match role.listed() {
                Some(kind) => list(call.list(name).iter().map(|&handle| self.object(kind, handle))),
                None => "set".into(),
            },
        }
    }

    /// A root device is never created, so it has no number.
    fn object(&self, kind: Role, handle: usize) -> String {
        match self.objects.get(&handle) {
            _ if handle == 0 => "null".into(),
            Some(object) if object.kind == kind => format!("{kind}#{}", object.ordinal),
            _ => kind.to_string(),
        }
    }

    fn address(&self, address: usize) -> String {
        match self.objects.range(..=address).next_back() {
            Some((start, svm)) if address - start < svm.bytes => {
                format!("svm#{}+{}", svm.ordinal, address - start)
            }
            _ => "set".into(),
        }
    }

    /// A value has no type here, so one that equals a handle is taken for it.
    fn kernel_argument(&self, value: usize, size: usize) -> String {
        // SAFETY: the value has that size.
        let bytes = unsafe { call::slice::<u8>(value, size) };
        let handle = bytes.try_into().map_or(0, usize::from_ne_bytes);
        match self.objects.get(&handle) {
            Some(object) => self.object(object.kind, handle),
            None => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
        }
    }
}

fn list(items: impl IntoIterator<Item: ToString>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(" "))
}

fn properties(address: usize) -> String {
    // SAFETY: a list of properties ends with a zero where a key or a partition's count would be.
    let at = |index| unsafe { (address as *const usize).add(index).read() };
    let mut words = Vec::new();
    while let key @ 1.. = at(words.len()) {
        words.push(format!("{key:#x}"));
        words.push(match at(words.len()) {
            _ if key == CONTEXT_PLATFORM => "platform".into(),
            _ if GL_PROPERTIES.contains(&key) => "set".into(),
            value => format!("{value:#x}"),
        });
    }
    list(words)
}

/// Of the text as a whole, however it is divided into strings.
fn hash_sources(call: &Call) -> String {
    let mut text = Vec::new();
    // SAFETY: both arrays have `count` entries, and a string without a length ends in NUL.
    unsafe {
        let lengths = call::slice::<usize>(call.arg("lengths"), call.arg("count"));
        for (index, &string) in call.list("strings").iter().enumerate() {
            text.extend_from_slice(match lengths.get(index) {
                Some(&length @ 1..) => call::slice(string, length),
                _ => std::ffi::CStr::from_ptr(string as _).to_bytes(),
            });
        }
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(&text);
    format!("hash:{:016x}", hasher.finish())
}
