//! Whether a config can run on a target at all.

use crate::model::units::{bytes, count};
use crate::model::{Assignment, Config, Device, DeviceKind, Footprint, Needs};
use crate::scenarios::{Processes, Share};

/// Why a trial of these processes is skipped, if it is.
pub fn refusal_of(processes: &Processes, free_host_bytes: Option<u64>) -> Option<String> {
    processes.0.iter().find_map(|shares| {
        let threads = shares.iter().map(|share| share.assignment.config.threads).sum();
        shares.iter().find_map(|Share { assignment, demands, .. }| {
            let Assignment { config, target, settings, .. } = assignment;
            refusal(
                &config.with_threads(threads),
                demands.needs,
                processes.footprint(Some(&target.label)),
                &target.device,
                free_host_bytes,
                settings.overcommit,
            )
        })
    })
}

/// Why the config is skipped, if it is. Nothing here is the driver's fault.
fn refusal(
    config: &Config,
    needs: Needs,
    footprint: Footprint,
    device: &Device,
    free_host_bytes: Option<u64>,
    overcommit: bool,
) -> Option<String> {
    if !device.available {
        return Some("the driver says that the device is not available".into());
    }
    if needs.cpu_only && device.kind != DeviceKind::Cpu && !overcommit {
        return Some("it is meant for CPU devices only; --overcommit runs it anyway".into());
    }
    if let Some(lack) = unmet(needs, config, device) {
        return Some(lack);
    }
    if config.threads > 1 && !config.global_lock && !device.is_thread_safe() {
        return Some("OpenCL 1.0 is not thread-safe; use --threads 1".into());
    }
    // The driver may rightly call such a size invalid, so --overcommit does not apply.
    if footprint.largest_object > device.max_alloc_bytes {
        let (size, limit) = (bytes(footprint.largest_object), bytes(device.max_alloc_bytes));
        return Some(format!("needs an object of {size}, and the device allows {limit}"));
    }
    if overcommit {
        return None;
    }
    let on_host = footprint.host + if device.unified_memory { footprint.device } else { 0 };
    let budgets = [
        (footprint.device, Some(device.memory_bytes), "on the device, which has"),
        (on_host, free_host_bytes, "of host memory, and there is only"),
    ];
    budgets.into_iter().find_map(|(need, have, place)| {
        let have = have.filter(|&have| need > have)?;
        Some(format!("needs {} {place} {}; --overcommit runs it anyway", bytes(need), bytes(have)))
    })
}

/// The first need that the device does not meet, and the flag that avoids it if the config has one.
fn unmet(needs: Needs, config: &Config, device: &Device) -> Option<String> {
    let way_out =
        |applies: bool, flag: &str| if applies { format!("; use {flag}") } else { String::new() };
    let other_kernel =
        |kernel: &str| way_out(config.kernel.is_some(), &format!("--kernel {kernel}"));
    if needs.opencl > device.opencl {
        let ((major, minor), (has_major, has_minor)) = (needs.opencl, device.opencl);
        return Some(format!(
            "needs OpenCL {major}.{minor}, and the device has {has_major}.{has_minor}"
        ));
    }
    if needs.compiler && !device.has_compiler {
        return Some(format!("the device has no compiler{}", other_kernel("none")));
    }
    if let Some(lack) = needs.image.and_then(|size| unmet_image(size, device)) {
        return Some(lack + &way_out(config.transfer.is_some(), "--transfer buffer"));
    }
    if let Some(lack) = unmet_work_group(needs.work_group, device) {
        return Some(lack + &other_kernel("tile"));
    }
    if let Some(has) = device.local_bytes.filter(|&has| needs.local_bytes > has) {
        let (needed, has, fix) = (bytes(needs.local_bytes), bytes(has), other_kernel("tile"));
        return Some(format!("needs {needed} of local memory, and the device has {has}{fix}"));
    }
    if needs.out_of_order && !device.out_of_order {
        return Some("the device has no out-of-order queues".into());
    }
    if needs.svm && !device.svm {
        return Some("the device has no shared virtual memory".into());
    }
    if needs.sub_devices > device.max_sub_devices {
        let needed = count(needs.sub_devices.into(), "sub-device");
        return Some(format!("needs {needed}, and the device gives {}", device.max_sub_devices));
    }
    if needs.native_kernels && !device.native_kernels {
        return Some("the device has no native kernels".into());
    }
    if needs.spirv && !device.spirv {
        return Some("the device takes no SPIR-V with addresses of 64 bits".into());
    }
    if let Some((major, minor, patch)) =
        needs.command_buffers.filter(|&least| Some(least) > device.command_buffers)
    {
        return Some(format!(
            "needs cl_khr_command_buffer in a version from {major}.{minor}.{patch} to 1"
        ));
    }
    let missing = needs.extension.filter(|name| !device.has_extension(name))?;
    Some(format!("the device lacks {missing}"))
}

fn unmet_image((width, height): (u64, u64), device: &Device) -> Option<String> {
    let Some((max_width, max_height)) = device.max_image else {
        return Some("the device has no images".into());
    };
    (width > max_width || height > max_height).then(|| {
        format!("an image of {width} x {height} is above the device's {max_width} x {max_height}")
    })
}

fn unmet_work_group(group: [u64; 3], device: &Device) -> Option<String> {
    let limits = device.max_work_items.unwrap_or([u64::MAX; 3]);
    let mut sides = (0..).zip(group).zip(limits);
    if let Some(((dimension, size), limit)) = sides.find(|((_, size), limit)| size > limit) {
        return Some(format!(
            "needs work-groups of {size} in dimension {dimension}, and the device allows {limit}"
        ));
    }
    let items = group.into_iter().filter(|&size| size > 0).reduce(u64::saturating_mul)?;
    let limit = device.max_work_group;
    (items > limit).then(|| format!("needs work-groups of {items}, and the device allows {limit}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::GIB;

    #[test]
    fn what_exceeds_memory_is_skipped_unless_overcommitted() {
        let refuse = |device_gib, free_gib, unified_memory, overcommit| {
            let memory_bytes = device_gib * GIB;
            let device =
                Device { memory_bytes, max_alloc_bytes: GIB, unified_memory, ..Device::default() };
            let need = Footprint { device: 4 * GIB, host: 2 * GIB, largest_object: GIB };
            let free = Some(free_gib * GIB);
            refusal(&Config::default(), Needs::default(), need, &device, free, overcommit)
        };
        assert_eq!(refuse(4, 2, false, false), None);
        let expected = "needs 4 GiB on the device, which has 3 GiB; --overcommit runs it anyway";
        assert_eq!(refuse(3, 9, false, false).unwrap(), expected);
        assert!(refuse(4, 5, true, false).unwrap().starts_with("needs 6 GiB of host memory"));
        assert_eq!(refuse(1, 1, true, true), None);
    }

    #[test]
    fn only_overcommit_takes_a_scenario_for_cpus_elsewhere() {
        let needs = Needs { cpu_only: true, ..Needs::default() };
        let runs = |kind, overcommit| {
            let device = Device { kind, ..Device::default() };
            refusal(&Config::default(), needs, Footprint::default(), &device, None, overcommit)
                .is_none()
        };
        assert!(runs(DeviceKind::Cpu, false) && runs(DeviceKind::Gpu, true));
        assert!(!runs(DeviceKind::Gpu, false) && !runs(DeviceKind::Other, false));
    }

    #[test]
    fn each_need_is_met_at_the_limit_and_named_beyond_it() {
        let device = Device {
            max_image: Some((64, 32)),
            max_work_group: 12,
            max_work_items: Some([12, 4, 1]),
            local_bytes: Some(1024),
            max_sub_devices: 2,
            extensions: vec!["cl_khr_fp64".into()],
            ..Device::default()
        };
        let met = Needs {
            opencl: (1, 2),
            compiler: true,
            image: Some((64, 32)),
            work_group: [3, 4, 1],
            local_bytes: 1024,
            sub_devices: 2,
            extension: Some("cl_khr_fp64"),
            ..Needs::default()
        };
        let lack = |needs| unmet(needs, &Config::default(), &device);
        assert_eq!(lack(met), None);
        for (needs, reason) in [
            (Needs { opencl: (2, 0), ..met }, "needs OpenCL 2.0, and the device has 1.2"),
            (
                Needs { image: Some((1, 33)), ..met },
                "an image of 1 x 33 is above the device's 64 x 32",
            ),
            (
                Needs { work_group: [4, 4, 0], ..met },
                "needs work-groups of 16, and the device allows 12",
            ),
            (
                Needs { work_group: [1, 5, 1], ..met },
                "needs work-groups of 5 in dimension 1, and the device allows 4",
            ),
            (
                Needs { local_bytes: 2048, ..met },
                "needs 2 KiB of local memory, and the device has 1 KiB",
            ),
            (Needs { out_of_order: true, ..met }, "the device has no out-of-order queues"),
            (Needs { native_kernels: true, ..met }, "the device has no native kernels"),
            (Needs { spirv: true, ..met }, "the device takes no SPIR-V with addresses of 64 bits"),
            (
                Needs { command_buffers: Some((0, 9, 5)), ..met },
                "needs cl_khr_command_buffer in a version from 0.9.5 to 1",
            ),
            (Needs { svm: true, ..met }, "the device has no shared virtual memory"),
            (Needs { sub_devices: 3, ..met }, "needs 3 sub-devices, and the device gives 2"),
            (Needs { extension: Some("cl_khr_fp16"), ..met }, "the device lacks cl_khr_fp16"),
        ] {
            assert_eq!(lack(needs).as_deref(), Some(reason));
        }
    }
}
