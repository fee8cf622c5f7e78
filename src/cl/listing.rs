//! Lists what is installed. A query that fails costs only the platform or device that it was about.

use opencl3::command_queue::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
use opencl3::device::{
    CL_DEVICE_PARTITION_BY_COUNTS, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, CL_DEVICE_TYPE_ACCELERATOR,
    CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, CL_EXEC_NATIVE_KERNEL, CL_LOCAL,
};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError};

use super::device::tidy;
use super::fault::code_name;
use super::library;
use super::watch::noted;
use crate::model::Call;
use crate::model::{Device, DeviceKind, Listing, Platform, Version};

const AMD_QUERIES: &str = "cl_amd_device_attribute_query";

pub fn list() -> Listing {
    let mut listing = Listing::default();
    if let Err(error) = noted(Call::dlopen, cl3::load_library) {
        listing.loader_error = Some(error.to_string());
        return listing;
    }
    listing.loader = library::of_loader();
    let problem = |what: &str, ClError(code)| format!("{what}: {}", code_name(code));
    let platforms = match noted(Call::clGetPlatformIDs, opencl3::platform::get_platforms) {
        Ok(platforms) => platforms,
        Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Vec::new(),
        Err(error) => {
            listing.problems.push(problem("the platforms could not be listed", error));
            Vec::new()
        }
    };
    for handle in platforms {
        let platform = match noted(Call::clGetPlatformInfo, || describe_platform(handle)) {
            Ok(platform) => platform,
            Err(error) => {
                listing.problems.push(problem("a platform could not be described", error));
                continue;
            }
        };
        let mut note = |what: &str, error| {
            listing.problems.push(problem(&format!("{} could not {what}", platform.name), error));
        };
        let ids = noted(Call::clGetDeviceIDs, || handle.get_devices(CL_DEVICE_TYPE_ALL));
        let mut devices: Vec<Device> = Vec::new();
        for id in ids.map_err(|error| note("list its devices", error)).unwrap_or_default() {
            match noted(Call::clGetDeviceInfo, || describe_device(id.into(), &platform)) {
                Ok(mut device) => {
                    let same_platform = listing.platforms.iter().filter(|(other, _)| {
                        (&other.name, &other.version) == (&platform.name, &platform.version)
                    });
                    let earlier = same_platform.flat_map(|(_, devices)| devices).chain(&devices);
                    device.twin = earlier.filter(|other| other.name == device.name).count();
                    devices.push(device);
                }
                Err(error) => note("describe a device", error),
            }
        }
        listing.platforms.push((platform, devices));
    }
    listing
}

fn describe_platform(platform: opencl3::platform::Platform) -> opencl3::Result<Platform> {
    let is_icd = platform.extensions()?.contains("cl_khr_icd");
    Ok(Platform {
        name: tidy(platform.name()?),
        vendor: tidy(platform.vendor()?),
        version: tidy(platform.version()?),
        library: is_icd.then(|| library::of_platform(platform.id())).flatten(),
    })
}

/// The numbers in "OpenCL 3.0 CUDA".
fn version_numbers(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.trim().strip_prefix("OpenCL ")?.split(|c: char| !c.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// Asks only what the device's version of OpenCL knows.
fn describe_device(
    device: opencl3::device::Device,
    platform: &Platform,
) -> opencl3::Result<Device> {
    let kinds = [
        (CL_DEVICE_TYPE_GPU, DeviceKind::Gpu),
        (CL_DEVICE_TYPE_CPU, DeviceKind::Cpu),
        (CL_DEVICE_TYPE_ACCELERATOR, DeviceKind::Accelerator),
    ];
    let type_bits = device.dev_type()?;
    // A simulator claims to be every kind at once, and must not be taken for the machine's GPU.
    let kind = match kinds.into_iter().filter(|(bit, _)| type_bits & bit != 0).collect::<Vec<_>>()[..]
    {
        [(_, kind)] => kind,
        _ => DeviceKind::Other,
    };
    let max_image = match device.image_support()? {
        true => Some((device.image2d_max_width()? as u64, device.image2d_max_height()? as u64)),
        false => None,
    };
    let local_is_dedicated = device.local_mem_type()? == CL_LOCAL;
    let local_bytes = device.local_mem_size()?;
    let version = tidy(device.version()?);
    let versions =
        [&version, &platform.version].into_iter().filter_map(|text| version_numbers(text));
    let opencl = versions.min().unwrap_or((1, 1));
    let work_items = device.max_work_item_sizes()?;
    let along = |dimension| work_items.get(dimension).map_or(1, |&items: &usize| items as u64);
    let mut described = Device {
        name: tidy(device.name()?),
        board_name: None,
        vendor: tidy(device.vendor()?),
        twin: 0,
        id: None,
        kind,
        version,
        opencl,
        driver_version: tidy(device.driver_version()?),
        available: device.available()?,
        has_compiler: device.compiler_available()?,
        compute_units: device.max_compute_units()?,
        memory_bytes: device.global_mem_size()?,
        max_alloc_bytes: device.max_mem_alloc_size()?,
        unified_memory: kind == DeviceKind::Cpu
            || opencl >= (1, 1) && device.host_unified_memory().unwrap_or(false),
        max_image,
        max_work_group: device.max_work_group_size()? as u64,
        max_work_items: Some([0, 1, 2].map(along)),
        local_bytes: Some(local_bytes),
        dedicated_local_bytes: local_is_dedicated.then_some(local_bytes),
        float_vector_width: if opencl >= (1, 1) {
            device.native_vector_width_float()?
        } else {
            device.max_preferred_vector_width_float()?
        },
        sub_buffer_align_bytes: u64::from(device.mem_base_addr_align()? / 8),
        out_of_order: device
            .queue_on_host_properties()
            .is_ok_and(|bits| bits & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0),
        svm: opencl >= (2, 0)
            && device.svm_mem_capability() & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER != 0,
        max_sub_devices: if opencl >= (1, 2) { sub_devices(device).unwrap_or(0) } else { 0 },
        native_kernels: device
            .execution_capabilities()
            .is_ok_and(|bits| bits & CL_EXEC_NATIVE_KERNEL != 0),
        spirv: opencl >= (2, 1)
            && device.address_bits().is_ok_and(|bits| bits == 64)
            && device.il_version().is_ok_and(|all| all.contains("SPIR-V_1.0")),
        command_buffers: if opencl >= (3, 0) { command_buffers(device) } else { None },
        extensions: tidy(device.extensions()?).split_whitespace().map(str::to_owned).collect(),
    };
    described.id = hardware_id(device, &described);
    if described.has_extension(AMD_QUERIES) {
        let board = device.board_name_amd().map(tidy).ok();
        described.board_name = board.filter(|board| !board.is_empty() && *board != described.name);
    }
    Ok(described)
}

fn sub_devices(device: opencl3::device::Device) -> opencl3::Result<u32> {
    if !device.partition_properties()?.contains(&(CL_DEVICE_PARTITION_BY_COUNTS as _)) {
        return Ok(0);
    }
    Ok(device.partition_max_sub_devices()?.min(device.max_compute_units()?))
}

/// A later major version may change the signatures again.
fn command_buffers(device: opencl3::device::Device) -> Option<Version> {
    let extensions = device.extensions_with_version().ok()?;
    let is_it = |name: &[u8]| name.starts_with(b"cl_khr_command_buffer\0");
    let packed = extensions.iter().find(|extension| is_it(&extension.name))?.version;
    let version = (packed >> 22, packed >> 12 & 0x3ff, packed & 0xfff);
    let required = device.device_command_buffer_required_queue_properties_khr().ok()?;
    (version.0 <= 1 && required == 0).then_some(version)
}

/// The PCI address or the UUID, asked only through extensions that the device has.
fn hardware_id(device: opencl3::device::Device, described: &Device) -> Option<String> {
    if described.has_extension("cl_khr_pci_bus_info") {
        let pci = device.pcibusinfokhr_intel().ok()?;
        let (domain, bus) = (pci.pci_domain, pci.pci_bus);
        Some(format!("{domain:04x}:{bus:02x}:{:02x}.{:x}", pci.pci_device, pci.pci_function))
    } else if described.has_extension("cl_khr_device_uuid") {
        let uuid = u128::from_be_bytes(device.uuid_khr().ok()?);
        Some(format!("uuid:{uuid:032x}"))
    } else if described.has_extension(AMD_QUERIES) {
        let pci = device.topology_amd().ok()?;
        Some(format!("{:02x}:{:02x}.{:x}", pci.bus, pci.device, pci.function))
    } else {
        None
    }
}
