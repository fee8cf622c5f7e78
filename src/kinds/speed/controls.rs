//! The trial that each control makes of a subject, and the words for it.

use strum::IntoEnumIterator;

use crate::analysis::limit::{Control, Controls};
use crate::analysis::{groups_of, passing_measures};
use crate::model::units::count;
use crate::model::{
    Axis, Config, Contexts, DeviceKind, HostMemory, Matmul, RunInfo, Sharing, SpeedSubject, Status,
    Trial, Verify,
};
use crate::plan::Order;
use crate::report::rerun::config_of_group;
use crate::scenarios::Scenario;

/// Each process takes seconds to start on a GPU, and hundreds of MiB.
pub const MOST_PROCESSES: u32 = 16;
const DEPTH: u32 = 2;
/// Between one thread and all.
const MIDDLE_COUNTS: usize = 2;

/// How many run at once.
pub fn processes(config: &Config) -> u32 {
    let parts = config.and_groups().filter(|part| !part.is_job());
    let (apart, together): (Vec<&Config>, Vec<&Config>) =
        parts.partition(|part| part.context == Some(Contexts::Process));
    apart.iter().map(|part| part.threads).sum::<u32>() + u32::from(!together.is_empty())
}

/// `None` if the control would change nothing.
pub fn arranged(subject: &SpeedSubject, control: Control) -> Option<SpeedSubject> {
    let mut config = subject.varied().clone();
    let own_queue = config.queue.and(Some(Sharing::Private));
    match control {
        Control::Unchanged | Control::NoChecking => return Some(subject.clone()),
        Control::Threads(threads) => config.threads = threads,
        Control::QueueEach => config.queue = own_queue,
        Control::ContextEach if config.context == Some(Contexts::Process) => {}
        Control::ContextEach => {
            (config.queue, config.context) = (own_queue, Some(Contexts::Private))
        }
        Control::ProcessEach => {
            (config.queue, config.context) = (own_queue, Some(Contexts::Process))
        }
        Control::Pinned => config.host_memory = config.host_memory.and(Some(HostMemory::Pinned)),
        Control::InFlight if config.depth > 0 => {}
        Control::InFlight => config.depth = DEPTH,
        Control::NoKernel => config.kernel = config.kernel.and(Some(Matmul::None)),
    }
    (config != *subject.varied()).then(|| subject.with(config))
}

/// The examined threads by themselves.
pub fn outside_job(subject: &SpeedSubject) -> Config {
    let group = subject.group.and_then(|group| subject.config.groups.get(group));
    group.map_or_else(|| subject.config.clone(), config_of_group)
}

/// Whatever the scenario allows.
fn all_orders(subject: &SpeedSubject) -> impl Iterator<Item = (Control, Order)> {
    let doublings = (1..u32::BITS).rev().map(|power| 1 << power);
    let middle = doublings.filter(|&threads| threads < subject.varied().threads);
    let mut controls = Vec::from_iter(Control::iter().filter(|&it| it >= Control::Unchanged));
    controls.extend(middle.take(MIDDLE_COUNTS).chain([1]).map(Control::Threads));
    controls.sort();
    controls.into_iter().filter_map(|control| {
        let config = arranged(subject, control)?.config;
        Some((
            control,
            Order { config, unchecked: control == Control::NoChecking, ..Order::default() },
        ))
    })
}

/// The controls that apply. `scenario` is that of the examined threads.
pub fn orders(
    info: &RunInfo,
    subject: &SpeedSubject,
    scenario: &Scenario,
) -> Vec<(Control, Order)> {
    let scenario = if subject.group.is_some() { &scenario.in_job() } else { scenario };
    let applies = |(control, order): &(Control, Order)| match control {
        Control::NoChecking => info.plan.settings.verify == Verify::Full,
        _ if processes(&order.config) > MOST_PROCESSES => false,
        _ => axis(*control).is_none_or(|axis| scenario.has(axis)),
    };
    all_orders(subject).filter(applies).collect()
}

fn axis(control: Control) -> Option<Axis> {
    match control {
        Control::Threads(_) => Some(Axis::Threads),
        Control::QueueEach => Some(Axis::Queue),
        Control::ContextEach | Control::ProcessEach => Some(Axis::Context),
        Control::Pinned => Some(Axis::HostMemory),
        Control::InFlight => Some(Axis::Depth),
        Control::NoKernel => Some(Axis::Kernel),
        Control::Unchanged | Control::NoChecking => None,
    }
}

/// Each control that has any of these trials, with its own.
pub fn sorted<'a>(subject: &SpeedSubject, trials: &'a [Trial]) -> Vec<(Control, Vec<&'a Trial>)> {
    let with_trials = |(control, order): (Control, Order)| {
        let is_its = |Trial { ticket, outcome, .. }: &&Trial| {
            (&ticket.config, ticket.unchecked) == (&order.config, order.unchecked)
                && outcome.status != Status::Interrupted
        };
        let mut own = Vec::from_iter(trials.iter().filter(is_its));
        // Only `--retry-lost` follows a lost trial, and what it found replaces that one.
        let last = own.pop();
        own.retain(|trial| trial.outcome.status != Status::Lost);
        own.extend(last);
        (control, own)
    };
    all_orders(subject).map(with_trials).filter(|(_, trials)| !trials.is_empty()).collect()
}

/// The trial for which a control is left out, however many others passed.
pub fn obstacle<'a>(trials: &[&'a Trial]) -> Option<&'a Trial> {
    trials.iter().copied().find(|trial| passing_measures(trial).is_none())
}

/// What the examined threads measured.
pub fn measured<'a>(info: &RunInfo, subject: &SpeedSubject, trials: &'a [Trial]) -> Controls<'a> {
    let own = |trial: &&'a Trial| groups_of(trial).get(subject.group.unwrap_or(0))?.measures;
    let passing = |(control, trials): (Control, Vec<&'a Trial>)| match obstacle(&trials) {
        Some(_) => (control, Vec::new()),
        None => (control, trials.iter().filter_map(own).collect()),
    };
    let config = subject.varied();
    Controls {
        threads: config.threads,
        are_processes: outside_job(subject).context == Some(Contexts::Process),
        cpus: info.machine.cpus.max(1),
        is_cpu_device: info
            .target(&config.target)
            .is_some_and(|it| it.device.kind == DeviceKind::Cpu),
        trials: sorted(subject, trials).into_iter().map(passing).collect(),
    }
}

/// "a context each".
pub fn name(subject: &SpeedSubject, control: Control) -> String {
    match control {
        Control::Threads(threads) => count(threads.into(), "thread"),
        Control::Unchanged => count(subject.varied().threads.into(), "thread"),
        Control::QueueEach => "a queue each".into(),
        Control::ContextEach => "a context each".into(),
        Control::ProcessEach => "a process each".into(),
        Control::NoChecking => "no checking".into(),
        Control::Pinned => "pinned memory".into(),
        Control::InFlight => format!("{DEPTH} cycles in flight"),
        Control::NoKernel => "no kernel".into(),
    }
}

/// "--context private", or the line for a job's file. Empty for the unchanged threads.
pub fn flags(subject: &SpeedSubject, control: Control) -> String {
    if control == Control::NoChecking {
        return "--verify off".into();
    }
    let Some(other) = arranged(subject, control) else { return String::new() };
    let changed = Axis::in_reading_order().filter_map(|axis| {
        let value =
            other.varied().get(axis).filter(|&it| Some(it) != subject.varied().get(axis))?;
        Some(match subject.group {
            Some(_) => format!("{} = \"{value}\"", axis.flag()),
            None => format!("--{} {value}", axis.flag()),
        })
    });
    Vec::from_iter(changed).join(if subject.group.is_some() { ", " } else { " " })
}
