//! An OpenCL layer that makes a real driver misbehave on request. README.md lists the rules.
//!
//! The rules on a call form a chain: each gets the call and a way to pass it on, and the driver
//! comes last. A call that no rule names keeps a null slot, so the loader skips the layer for it.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

mod action;
mod arguments;
mod budget;
mod call;
mod compiler;
mod count;
mod device;
mod empty_driver;
mod fault;
mod gl_buffer;
mod gl_sharing;
mod growth;
mod limits;
mod lock;
mod log;
#[path = "../../../src/model/opencl.rs"]
mod opencl;
mod parse;
mod quirk;
mod rule;
mod sub_buffer;
mod table;
mod tls_destructor;
mod transfer;

use call::{Call, INVALID_VALUE, Outcome, SUCCESS};
use rule::Rule;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use table::{SIGNATURES, SLOTS};

struct Layer {
    /// The rules on each slot, outermost first.
    chains: [Vec<&'static Rule>; SLOTS],
    /// The table that the loader gets.
    entries: [usize; SLOTS],
    calls: Option<log::CallRecord>,
    arguments: Option<log::CallRecord>,
}

static LAYER: OnceLock<Layer> = OnceLock::new();
static LOADS: AtomicUsize = AtomicUsize::new(0);

impl Layer {
    fn from_environment() -> Self {
        let variable =
            |name| std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let mut rules = parse::rules(&variable("CLSTRESS_LAYER"))
            .unwrap_or_else(|problem| fault::die(&format!("CLSTRESS_LAYER: {problem}")));
        let vendors = variable("OCL_ICD_VENDORS");
        rules.retain(|rule| rule.conditions.icd.as_ref().is_none_or(|icd| vendors.contains(icd)));
        rules.sort_by_key(|rule| rule.action.depth());
        let rules: &'static [Rule] = rules.leak();
        rules.iter().for_each(Rule::prepare);

        let mut layer = Self {
            chains: [const { Vec::new() }; SLOTS],
            entries: [0; SLOTS],
            calls: log::CallRecord::named_in("CLSTRESS_LAYER_CALLS"),
            arguments: log::CallRecord::named_in("CLSTRESS_LAYER_ARGS"),
        };
        for signature in SIGNATURES {
            let chain = &mut layer.chains[signature.slot];
            chain.extend(rules.iter().filter(|rule| rule.intercepts(signature.name)));
            if !chain.is_empty() || layer.calls.is_some() || layer.arguments.is_some() {
                layer.entries[signature.slot] = (signature.entry)();
            }
        }
        stay_loaded();
        layer
    }
}

/// Keeps the layer's state and exit handlers when the loader is unloaded.
fn stay_loaded() {
    if let Some(library) = tls_destructor::library_at(stay_loaded as *const () as usize) {
        // SAFETY: the name comes from dladdr, and the library is already loaded.
        unsafe { libc::dlopen(library.dli_fname, libc::RTLD_NOW | libc::RTLD_NODELETE) };
    }
}

fn was_reloaded() -> bool {
    LOADS.load(Relaxed) > 1
}

fn intercept(call: Call) -> Outcome {
    let layer = LAYER.get().expect("the loader initialises a layer before calling it");
    if let Some(calls) = &layer.calls {
        calls.append(call.name());
    }
    let rules = |call: Call| run_chain(&layer.chains[call.signature.slot], call);
    match &layer.arguments {
        Some(file) => arguments::record(file, call, &rules),
        None => rules(call),
    }
}

fn run_chain(chain: &[&'static Rule], call: Call) -> Outcome {
    match chain.split_first() {
        Some((rule, rest)) => action::apply(rule, call, &|call| run_chain(rest, call)),
        None => call.send_to_driver(),
    }
}

/// Tells the loader which version of the layer interface this is.
///
/// # Safety
/// The pointers are null or valid, as for any OpenCL query.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetLayerInfo(
    name: u32,
    capacity: usize,
    value: *mut u8,
    size: *mut usize,
) -> i32 {
    const API_VERSION: u32 = 0x4240;
    if name != API_VERSION {
        return INVALID_VALUE;
    }
    // SAFETY: the caller's promise.
    unsafe { call::answer_query(&100u32.to_ne_bytes(), capacity, value, size) }.status
}

/// Exchanges dispatch tables with the loader, each time that it is loaded.
///
/// # Safety
/// `driver` has `slots` entries, and the other two pointers are writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clInitLayer(
    slots: u32,
    driver: *const usize,
    our_slots: *mut u32,
    our_table: *mut *const usize,
) -> i32 {
    if (slots as usize) < SLOTS {
        fault::die(&format!("the loader has {slots} calls, and the layer needs {SLOTS}"));
    }
    let layer = LAYER.get_or_init(Layer::from_environment);
    LOADS.fetch_add(1, Relaxed);
    // SAFETY: the caller's promise.
    unsafe {
        table::set_driver(std::slice::from_raw_parts(driver, SLOTS));
        *our_slots = SLOTS as u32;
        *our_table = layer.entries.as_ptr();
    }
    SUCCESS
}
