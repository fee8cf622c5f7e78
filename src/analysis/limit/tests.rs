use super::Control::*;
use super::*;
use crate::model::made_up::Noise;
use crate::model::{CallSamples, ThreadStates};

/// A made-up machine, on which 8 threads are examined.
#[derive(Clone, Copy)]
struct Machine {
    cpus: usize,
    is_cpu_device: bool,
    /// How many CPUs so many threads keep busy, if they get them.
    demand: fn(f64) -> f64,
    outside_share: f64,
    /// The standard deviation of a trial's logarithm.
    noise: f64,
}

/// Its driver spins while it waits.
const GPU: Machine =
    Machine { cpus: 16, is_cpu_device: false, demand: |it| it, outside_share: 0.0, noise: 0.04 };
const CPU: Machine = Machine { cpus: 2, is_cpu_device: true, demand: |it| it + 1.0, ..GPU };

type Speeds<'a> = &'a [(Control, f64)];

impl Machine {
    fn trial(self, control: Control, speed: f64, noise: &mut Noise) -> Measures {
        let threads = if let Threads(threads) = control { threads } else { 8 };
        let speed = speed * (self.noise * noise.normal()).exp();
        let runnable = (self.demand)(threads.into());
        let busy = runnable.min(self.cpus as f64 * (1.0 - self.outside_share));
        Measures {
            window_s: Some(100.0 * f64::from(threads) / speed),
            thread_cycles: vec![100; threads as usize],
            cpu_s_per_cycle: Some(busy / speed),
            outside_cpu_share: Some(self.outside_share),
            thread_states: Some(ThreadStates { runnable, calls: Vec::new() }),
            ..Measures::default()
        }
    }

    fn controls(self, trials: &[(Control, Vec<Measures>)]) -> Controls<'_> {
        Controls {
            threads: 8,
            are_processes: false,
            cpus: self.cpus,
            is_cpu_device: self.is_cpu_device,
            trials: trials.iter().map(|(control, all)| (*control, all.iter().collect())).collect(),
        }
    }

    /// Three rounds. A control without a speed could not run.
    fn rounds(self, speeds: Speeds, seed: u64) -> Vec<(Control, Vec<Measures>)> {
        let noise = &mut Noise(seed);
        let rounds = |&(control, speed): &(Control, f64)| {
            let count = if speed > 0.0 { 3 } else { 0 };
            (control, (0..count).map(|_| self.trial(control, speed, noise)).collect())
        };
        speeds.iter().map(rounds).collect()
    }

    fn verdicts(self, speeds: Speeds) -> Vec<Verdict> {
        (0..200).map(|seed| self.controls(&self.rounds(speeds, seed)).verdict()).collect()
    }

    /// Nearly always this limit, and never another.
    #[track_caller]
    fn finds(self, limit: Limit, speeds: Speeds) -> Vec<Verdict> {
        let mut verdicts = self.verdicts(speeds);
        verdicts.retain(|verdict| verdict.limit != Limit::Unknown);
        assert_eq!(verdicts.iter().find(|verdict| verdict.limit != limit), None);
        assert!(verdicts.len() >= 190, "{} of 200", verdicts.len());
        verdicts
    }

    #[track_caller]
    fn doubts(self, doubt: Doubt, speeds: Speeds) {
        let verdicts = self.verdicts(speeds);
        assert_eq!(verdicts.iter().find(|verdict| verdict.limit != Limit::Unknown), None);
        assert!(verdicts.iter().filter(|verdict| verdict.doubt == Some(doubt)).count() >= 190);
    }
}

/// Of one thread; and of eight in one context, in a context each and in a process each.
fn scopes([one, shared, contexts, processes]: [f64; 4], more: Speeds) -> Vec<(Control, f64)> {
    let scopes = [(Unchanged, shared), (ContextEach, contexts), (ProcessEach, processes)];
    [&[(Threads(1), one)], &scopes[..], more].concat()
}

const H100_PAGEABLE: [f64; 4] = [190.0, 179.0, 565.0, 601.0];
const H100_PINNED: [f64; 4] = [1097.0, 1339.0, 1319.0, 1352.0];

#[test]
fn an_h100_takes_turns_in_a_context_with_pageable_memory_and_on_its_bus_with_pinned() {
    let more = [(Pinned, 1339.0), (InFlight, 185.0), (NoKernel, 190.0), (NoChecking, 183.0)];
    for verdict in GPU.finds(Limit::Context, &scopes(H100_PAGEABLE, &more)) {
        assert_eq!(verdict.cures, [Pinned, ContextEach]);
    }
    GPU.finds(Limit::Device, &scopes(H100_PINNED, &[(NoChecking, 1380.0)]));
}

#[test]
fn where_private_contexts_do_harm_the_cure_is_fewer_threads() {
    let speeds = &scopes([28140.0, 19574.0, 7055.0, 7051.0], &[]);
    assert!(GPU.finds(Limit::Device, speeds).iter().all(|verdict| verdict.cures == [Threads(1)]));
    assert!(GPU.controls(&GPU.rounds(speeds, 1)).gain(ContextEach).unwrap().is_harm());
}

#[test]
fn the_widest_scope_that_gains_is_named() {
    let with_queues = |queues, speeds| scopes(speeds, &[(QueueEach, queues)]);
    GPU.finds(Limit::Queue, &with_queues(700.0, [100.0, 100.0, 700.0, 720.0]));
    GPU.finds(Limit::Context, &with_queues(200.0, [100.0, 100.0, 700.0, 720.0]));
    GPU.finds(Limit::Process, &with_queues(200.0, [100.0, 100.0, 90.0, 720.0]));
    GPU.finds(Limit::None, &with_queues(780.0, [100.0, 760.0, 780.0, 790.0]));
    let exact = Machine { noise: 0.0, ..GPU };
    exact.finds(Limit::Context, &scopes([100.0, 100.0, 128.0, 132.0], &[]));
}

#[test]
fn full_cpus_are_the_limit_only_if_they_work() {
    CPU.finds(Limit::Cpu, &scopes([70.0, 90.0, 88.0, 85.0], &[(NoChecking, 120.0)]));
    CPU.finds(Limit::Checking, &scopes([70.0, 90.0, 88.0, 85.0], &[(NoChecking, 200.0)]));
    let sleeping = Machine { demand: |_| 0.1, outside_share: 0.9, ..CPU };
    sleeping.finds(Limit::Device, &scopes([100.0; 4], &[]));

    let small_host = Machine { cpus: 4, ..GPU };
    small_host.finds(Limit::Cpu, &scopes([100.0, 390.0, 380.0, 385.0], &[]));
    small_host.finds(Limit::Context, &scopes(H100_PAGEABLE, &[]));
    small_host.finds(Limit::Device, &scopes(H100_PINNED, &[(Threads(2), 1250.0)]));
    for cpus in [1, 2] {
        Machine { cpus, ..GPU }.doubts(Doubt::Spinning, &scopes(H100_PINNED, &[]));
    }
}

#[test]
fn processes_that_only_crowd_out_other_programs_show_no_lock() {
    let busy = Machine { outside_share: 0.6, ..CPU };
    let mut trials = busy.rounds(&scopes([30.0, 36.0, 36.0, 72.0], &[]), 1);
    let (_, processes) = trials.last_mut().unwrap();
    processes.iter_mut().for_each(|it| it.cpu_s_per_cycle = it.cpu_s_per_cycle.map(|s| 2.0 * s));
    let verdict = busy.controls(&trials).verdict();
    assert_eq!((verdict.limit, verdict.cures), (Limit::Cpu, Vec::new()));
}

#[test]
fn threads_that_wait_for_a_crowded_cpu_only_to_sleep_again_do_not_fill_it() {
    let crowded = Machine { outside_share: 0.9, ..CPU };
    let mut trials = crowded.rounds(&scopes([30.0; 4], &[]), 1);
    assert_eq!(crowded.controls(&trials).verdict().limit, Limit::Cpu);
    let all = trials.iter_mut().flat_map(|(_, all)| all);
    all.for_each(|measures| measures.cpu_s_per_cycle = Some(0.0005));
    assert_eq!(crowded.controls(&trials).verdict().limit, Limit::Device);
}

#[test]
fn a_missing_control_is_no_evidence() {
    GPU.doubts(Doubt::NoProcesses, &[(Threads(1), 100.0), (Unchanged, 100.0)]);
    GPU.doubts(Doubt::Unmeasured(ProcessEach), &scopes([100.0, 100.0, 100.0, 0.0], &[]));
    GPU.doubts(Doubt::Unmeasured(ContextEach), &scopes([100.0, 100.0, 0.0, 700.0], &[]));
    GPU.doubts(Doubt::Unmeasured(Unchanged), &scopes([100.0, 0.0, 700.0, 700.0], &[]));
}

#[test]
fn heavy_noise_gives_unknown_and_seldom_a_wrong_limit() {
    let noisy = Machine { noise: 0.3, ..GPU };
    for (speeds, limit) in [(H100_PAGEABLE, Limit::Context), (H100_PINNED, Limit::Device)] {
        let verdicts = noisy.verdicts(&scopes(speeds, &[]));
        let count = |limit| verdicts.iter().filter(|verdict| verdict.limit == limit).count();
        assert!(count(Limit::Unknown) > 0);
        assert!(count(limit) + count(Limit::Unknown) >= 190, "{limit}");
    }
}

#[test]
fn the_time_is_lost_in_the_call_that_grows_and_not_in_the_longest() {
    let mut trials = GPU.rounds(&[(Threads(1), 100.0), (Unchanged, 600.0)], 1);
    for ((_, all), uploading) in trials.iter_mut().zip([0, 30]) {
        let call =
            |name: &str, blocked| CallSamples { call: Some(name.into()), running: 0, blocked };
        let calls = vec![call("clFinish", 100 - uploading), call("clEnqueueWriteImage", uploading)];
        let states = Some(ThreadStates { calls, runnable: 0.0 });
        all.iter_mut().for_each(|measures| measures.thread_states.clone_from(&states));
    }
    let (place, share) = GPU.controls(&trials).lost_by_call()[0];
    assert!(place == Some("clEnqueueWriteImage") && share > 0.9);
}
