//! Ties a run to the machine that it runs on, at its start and when it goes on.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};

use crate::journal::{Boot, Folder};
use crate::model::{
    BadInput, Config, DeviceKind, FORMAT, Library, Plan, RunInfo, Target, WORKLOAD_VERSION,
};
use crate::scenarios::{self, Scenario};
use crate::{program, supervisor};

/// `run.json` for a run that starts now.
pub fn describe(
    plan: Plan,
    scenarios: &[Scenario],
    targets: Vec<Target>,
    loader: Option<Library>,
) -> RunInfo {
    let now = SystemTime::now();
    let started = humantime::format_rfc3339_seconds(now).to_string();
    // Runs that start in one second, on one machine or on a cluster, still differ.
    let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), now) & 0xff_ffff;
    let time = started.replace(['-', ':', 'Z'], "").replace('T', "-");
    let series = plan.groups.iter().flat_map(|group| &group.series);
    let planned: HashSet<_> =
        series.flat_map(Config::and_groups).map(|config| &config.scenario).collect();
    let scenarios = scenarios.iter().filter(|scenario| planned.contains(&scenario.name));
    let arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    RunInfo {
        format: FORMAT,
        run_id: format!("{time}-{unique:06x}"),
        started,
        clstress_version: env!("CARGO_PKG_VERSION").into(),
        workload_version: WORKLOAD_VERSION,
        command: ["clstress".into()].into_iter().chain(arguments).collect(),
        scenarios: scenarios
            .map(|scenario| (scenario.name.clone(), scenario.info.clone()))
            .collect(),
        job: None,
        plan,
        machine: supervisor::machine(),
        limits: supervisor::host_limits(&targets),
        loader,
        targets,
        environment: supervisor::environment(),
        env: supervisor::variables::all(),
        env_origin: supervisor::variables::origin(),
    }
}

fn boot() -> Boot {
    Boot { host: supervisor::host_name(), boot_id: supervisor::boot_id() }
}

pub fn create(dir: &Path, info: RunInfo) -> Result<Folder> {
    Folder::create(dir, info, boot())
}

pub fn open(dir: &Path) -> Result<Folder> {
    Folder::open(dir, boot())
}

/// Refuses a run that would load a driver from its own folder, that would run somebody else's
/// command or variables, or that lacks its kernels. Otherwise workers get its variables from now on.
pub fn ensure_runnable(info: &RunInfo, dir: &Path) -> Result<()> {
    info.application().map(supervisor::ensure_begun_here).transpose()?;
    supervisor::variables::adopt(info)?;
    for driver in info.targets.iter().flat_map(|target| &target.isolated) {
        driver.ensure_outside(dir)?;
    }
    for (name, scenario) in &info.scenarios {
        // A diagnosis of a recorded failure takes the recording from the run that it explains.
        if let Some(replay) = scenario.replay.as_ref().filter(|_| info.application().is_none()) {
            replay.checked()?;
        }
        let Some(file) = &scenario.file else { continue };
        let statements = &program::parse(&file.text).unwrap_or_default();
        let mut kernels = program::kernel_files(statements).map(|(_, kernel)| kernel);
        if let Some(kernel) = kernels.find(|kernel| !file.kernels.contains_key(*kernel)) {
            bail!(BadInput(format!(
                "{name} cannot run: {} lacks its kernel {kernel}, as an anonymous copy does; \
                 use the original run",
                dir.display()
            )));
        }
    }
    Ok(())
}

/// For a run that has begun, and that [`ensure_runnable`] has passed.
pub fn ensure_unchanged(info: &RunInfo) -> Result<()> {
    let given = supervisor::variables::all();
    if let Some((name, _)) = given.iter().find(|&(name, value)| info.env.get(name) != Some(value)) {
        bail!(BadInput(format!(
            "the trials so far ran without this --env {name}, and one run never mixes two \
             environments; start a new run, or move a diagnosis away"
        )));
    }
    ensure_same_drivers(info)
}

/// Refuses to add trials to a run whose driver or workload has changed since.
pub fn ensure_same_drivers(info: &RunInfo) -> Result<()> {
    if info.workload_version != WORKLOAD_VERSION {
        let version = &info.clstress_version;
        return Err(BadInput(format!(
            "clstress {version} began this run with another workload; start a new run"
        ))
        .into());
    }
    for then in &info.targets {
        let found = listed_with(then, info.plan.settings.timeout)?;
        if supervisor::is_interrupted() || found.iter().any(|now| is_same(now, then)) {
            continue;
        }
        let namesake = found.iter().find(|now| now.platform.name == then.platform.name);
        let now = namesake.map_or("not found".into(), identity);
        let hints: String = differences(info).iter().map(|line| format!("\n{line}")).collect();
        return Err(BadInput(format!(
            "the driver of {} has changed, and one run never mixes two; start a new run\n  \
             then: {}\n  now:  {now}{hints}",
            then.label,
            identity(then)
        ))
        .into());
    }
    Ok(())
}

/// The targets that the loader lists now, given this one's driver.
fn listed_with(target: &Target, timeout: Duration) -> Result<Vec<Target>> {
    Ok(supervisor::survey(&Vec::from_iter(target.isolated.clone()), timeout)?.targets)
}

/// The library that the loader takes for the target now. The path in a saved run could be anyone's.
pub fn library_of(target: &Target, timeout: Duration) -> Result<Option<Library>> {
    let now = listed_with(target, timeout)?.into_iter().find(|now| is_same(now, target));
    Ok(now.and_then(|now| now.platform.library))
}

pub fn is_same(a: &Target, b: &Target) -> bool {
    identity(a) == identity(b) && a.device.twin == b.device.twin
}

fn identity(target: &Target) -> String {
    let build = target.platform.build().map(|build| format!(", {build}")).unwrap_or_default();
    // Without the board's name, which an older record lacks.
    let Target { device, platform, .. } = target;
    let driver = format!("{}, driver {}", platform.name, device.driver_version);
    format!("{} ({driver}), {}{build}", device.name, platform.version)
}

/// What else differs from when the run began, a sentence each.
pub fn differences(info: &RunInfo) -> Vec<String> {
    let (then, now) = (&info.environment, &supervisor::environment());
    let changed = then.iter().filter(|&(name, value)| now.get(name) != Some(value));
    let added = now.keys().filter(|name| !then.contains_key(*name));
    let moved = info.machine.host != supervisor::host_name();
    let is_revised = |name: &&String| {
        scenarios::find(name).is_some_and(|now| now.info.revision != info.scenarios[*name].revision)
    };
    let revised = info.scenarios.keys().filter(is_revised);
    changed
        .map(|(name, value)| format!("the run began with {name}={value}"))
        .chain(added.map(|name| format!("the run began without {name}")))
        .chain(revised.map(|name| {
            format!("the run began with another revision of {name}, whose speed may differ")
        }))
        .chain(moved.then(|| format!("the run began on {}", info.machine.host)))
        .collect()
}

/// `own`, then every other device of the run's drivers and of the system's.
pub fn with_other_targets(run: &RunInfo, own: &Target) -> Result<Vec<Target>> {
    let mut drivers: Vec<_> = run.targets.iter().filter_map(|t| t.isolated.clone()).collect();
    drivers.dedup();
    let mut found = supervisor::survey(&drivers, run.plan.settings.timeout)?.targets;
    if !drivers.is_empty() {
        found.extend(supervisor::survey(&[], run.plan.settings.timeout)?.targets);
    }
    anyhow::ensure!(!supervisor::is_interrupted(), "interrupted");
    let mut targets = vec![own.clone()];
    for mut target in found {
        if targets.iter().any(|known| is_same(known, &target)) {
            continue;
        }
        match run.targets.iter().find(|known| is_same(known, &target)) {
            Some(known) => target.label.clone_from(&known.label),
            None => {
                while run.targets.iter().chain(&targets).any(|known| known.label == target.label) {
                    target.label += "-other";
                }
            }
        }
        targets.push(target);
    }
    Ok(targets)
}

/// The same without the GPUs that the user has not chosen, since a generated program can reset one.
pub fn targets_for_generated(run: &RunInfo, own: &Target) -> Result<Vec<Target>> {
    let mut targets = with_other_targets(run, own)?;
    targets.retain(|it| it.device.kind != DeviceKind::Gpu || run.target(&it.label).is_some());
    Ok(targets)
}
