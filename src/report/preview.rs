//! What is said before any trial runs: the devices, and the plan.

use std::collections::BTreeMap;

use super::document::{Block, Cell, Finding, Section, Table, Tone};
use super::terminal;
use crate::model::units::bytes;
use crate::model::{Config, Device, Driver, RunInfo, Survey, Target, Transfer};

const SOFTWARE_DRIVER: &str = if cfg!(windows) {
    "Intel's CPU runtime for OpenCL needs no GPU"
} else {
    "`sudo apt install pocl-opencl-icd` gives one that needs no GPU"
};
const MESA_HINT: &str = "Mesa lists a device only when asked: set RUSTICL_ENABLE=llvmpipe (or \
                         radeonsi, iris), or LP_CL=1 for Clover";

/// `usual` are the targets that a run takes without `--device`.
pub fn devices(survey: &Survey, usual: &[Target]) -> String {
    let row = |target: &Target| {
        let device = &target.device;
        vec![
            Cell::text(format!(
                "{}{}",
                target.index,
                if usual.contains(target) { "*" } else { "" }
            )),
            Cell::text(&target.label),
            Cell::text(device.kind),
            Cell::text(device.title()),
            Cell::text(&device.driver_version),
            Cell::text(bytes(device.memory_bytes)),
            Cell::text(if device.max_image.is_some() { "yes" } else { "no" }),
            Cell::text(device.id.as_deref().unwrap_or_default()),
        ]
    };
    let header = ["index", "target", "kind", "device", "driver", "memory", "images", "id"];
    let mut table = Table::new(&header, survey.targets.iter().map(row), usize::MAX);
    table.note = Some("* used without --device".into());
    let limited = survey.targets.iter().flat_map(|Target { label, device, .. }| {
        shortcomings(device).map(move |text| format!("The target {label} {text}."))
    });
    let hints =
        limited.chain(empty_platforms(survey)).map(|text| Finding::new(Tone::Neutral, text));
    terminal::render(&[Section::new("Devices", [table]), Section::new("Hints", hints)])
}

/// What keeps much of clstress from running on a device, each to follow "it".
fn shortcomings(device: &Device) -> impl Iterator<Item = &'static str> {
    [
        (!device.available, "is not available, so every trial on it is skipped"),
        (!device.has_compiler, "has no compiler, so nothing launches a kernel"),
        (
            !device.is_thread_safe(),
            "has OpenCL 1.0, which is not thread-safe, so it gets one thread at a time",
        ),
    ]
    .into_iter()
    .filter_map(|(applies, text)| applies.then_some(text))
}

fn empty_platforms(survey: &Survey) -> Vec<String> {
    let names = survey.empty_platforms.iter();
    let is_mesa = names.clone().any(|name| ["rusticl", "Clover"].contains(&name.as_str()));
    let lines = names.map(|name| format!("The platform {name} has no device."));
    lines.chain(is_mesa.then(|| format!("{MESA_HINT}."))).collect()
}

/// Why nothing can run, on the machine or under one `--driver`, and what to install or set.
pub fn no_device(
    survey: &Survey,
    under: Option<&Driver>,
    environment: &BTreeMap<String, String>,
) -> String {
    if let Some(error) = &survey.loader_error {
        let fix = match cfg!(windows) {
            true => "OpenCL.dll comes with your GPU's driver",
            false => "Install it with `sudo apt install ocl-icd-libopencl1`, and a driver too",
        };
        return format!("there is no OpenCL loader ({error})\n{fix}; {SOFTWARE_DRIVER}.");
    }
    let mut lines = vec![match under {
        Some(Driver { label, icd }) => format!("the driver {label} ({icd}) has no device"),
        None if survey.empty_platforms.is_empty() => "there is no OpenCL platform".into(),
        None => "there is no OpenCL device".into(),
    }];
    lines.extend(empty_platforms(survey));
    lines.push(match under {
        Some(_) => "Check that it names an OpenCL driver whose libraries are all installed.".into(),
        None => format!("Install your GPU's OpenCL driver and check that you may open the GPU; {SOFTWARE_DRIVER}."),
    });
    let narrowing =
        environment.iter().filter(|(name, _)| under.is_none() && name.starts_with("OCL_ICD_"));
    lines.extend(
        narrowing.map(|(name, value)| format!("{name} is set to {value}; try without it.")),
    );
    lines.join("\n")
}

/// The chosen devices, and what they lack.
pub fn introduction(info: &RunInfo) -> String {
    let plan = &info.plan;
    let mut lines = Vec::new();
    for target in &info.targets {
        lines.push(format!("device {}: {}", target.label, super::plain(&target.description())));
        lines.extend(shortcomings(&target.device).map(|text| format!("  it {text}")));
        lines.extend(target.sanitizer.map(|sanitizer| {
            format!("  it is built with {}, so leaks are not checked", sanitizer.name())
        }));
        let mut series = plan.groups.iter().flat_map(|group| &group.series);
        let buffered =
            |c: &Config| c.target == target.label && c.transfer == Some(Transfer::Buffer);
        if target.device.max_image.is_none() && series.any(buffered) {
            lines.push("  it has no images, so buffers take their place".into());
        }
    }
    lines.join("\n")
}

/// A row for each series.
pub fn plan(info: &RunInfo) -> String {
    if info.job.is_some() {
        return terminal::render(&super::job::plan(info));
    }
    let rows = info.plan.groups.iter().flat_map(|group| {
        let counts = &group.thread_counts;
        let threads = match counts[..] {
            [first, _, _, .., last] if (last - first) as usize + 1 == counts.len() => {
                format!("{first}..{last}")
            }
            _ => counts.iter().map(u32::to_string).collect::<Vec<_>>().join(","),
        };
        group.series.iter().map(move |config| {
            let values = config.axes().into_iter().map(|(flag, value)| match flag {
                "depth" | "perturb" => format!("{flag} {value}"),
                _ => value,
            });
            let values: Vec<_> = values.collect();
            [&*config.target, &config.scenario, &threads, values.join(" ").trim_end()]
                .map(Cell::text)
                .to_vec()
        })
    });
    let table = Table::new(&["target", "scenario", "threads", "other axes"], rows, usize::MAX);
    terminal::render(&[Section::new("Plan", [Block::from(table)])])
}
