//! Lists what is installed. A query that fails costs only the platform or device that it was about.

use opencl3::device::{
    CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU,
    CL_LOCAL,
};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError};

use super::device::tidy;
use super::fault::code_name;
use super::library;
use super::watch::noted;
use crate::board::Call;
use crate::model::{Device, DeviceKind, Listing, Platform};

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
            match noted(Call::clGetDeviceInfo, || describe_device(id.into())) {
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

fn describe_device(device: opencl3::device::Device) -> opencl3::Result<Device> {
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
    let mut described = Device {
        name: tidy(device.name()?),
        twin: 0,
        id: None,
        kind,
        version: tidy(device.version()?),
        driver_version: tidy(device.driver_version()?),
        compute_units: device.max_compute_units()?,
        memory_bytes: device.global_mem_size()?,
        max_alloc_bytes: device.max_mem_alloc_size()?,
        unified_memory: kind == DeviceKind::Cpu || device.host_unified_memory().unwrap_or(false),
        max_image,
        max_work_group: device.max_work_group_size()? as u64,
        dedicated_local_bytes: local_is_dedicated.then_some(device.local_mem_size()?),
        float_vector_width: device.native_vector_width_float()?,
        sub_buffer_align_bytes: u64::from(device.mem_base_addr_align()? / 8),
        extensions: tidy(device.extensions()?).split_whitespace().map(str::to_owned).collect(),
    };
    described.id = hardware_id(device, &described);
    Ok(described)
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
    } else if described.has_extension("cl_amd_device_attribute_query") {
        let pci = device.topology_amd().ok()?;
        Some(format!("{:02x}:{:02x}.{:x}", pci.bus, pci.device, pci.function))
    } else {
        None
    }
}
