//! Vulkan, loaded at run time.

use ash::vk;

use crate::cl::{Result, failed_foreign_call, library, noted, skip, wrong_after};
use crate::model::Call;
use crate::model::{Device, DeviceKind};

type Attempt<T> = std::result::Result<T, (Call, vk::Result)>;

functions!(Loader {
    fn vkGetInstanceProcAddr(vk::Instance, *const std::ffi::c_char) -> vk::PFN_vkVoidFunction;
});

pub struct Vulkan {
    entry: ash::Entry,
    device: Device,
}

impl Vulkan {
    /// Opens and closes `device` once. Skips the trial if that fails.
    pub fn on(device: &Device) -> Result<Self> {
        let library = library::open_for_good("libvulkan.so.1", "vulkan-1.dll")?;
        let loader = Loader::load(|name| library::address(library, name))
            .map_err(|name| skip(format!("Vulkan's loader has no {name}")))?;
        let lookup = ash::StaticFn { get_instance_proc_addr: loader.vkGetInstanceProcAddr };
        // SAFETY: that is the loader's own function, and the loader is never closed.
        let entry = unsafe { ash::Entry::from_static_fn(lookup) };
        let vulkan = Self { entry, device: device.clone() };
        match vulkan.open_and_close() {
            Ok(true) => Ok(vulkan),
            Ok(false) => Err(skip("Vulkan does not list this device")),
            Err((call, code)) => {
                Err(skip(format!("Vulkan does not work here: error {} from {call}", code.as_raw())))
            }
        }
    }

    /// Makes an instance and a device, allocates memory on it, and destroys them all.
    pub fn visit(&self) -> Result<()> {
        match self.open_and_close() {
            Ok(true) => Ok(()),
            Ok(false) => Err(wrong_after(
                Call::vkEnumeratePhysicalDevices,
                "Vulkan no longer lists the device",
            )),
            Err((call, code)) => Err(failed_foreign_call(call, code.as_raw())),
        }
    }

    /// Whether the device was listed. An error ends the process, so it leaves nothing to destroy.
    fn open_and_close(&self) -> Attempt<bool> {
        // SAFETY: the default description is valid, and the instance outlives all that it makes.
        unsafe {
            let plain = vk::InstanceCreateInfo::default();
            let instance =
                attempt(Call::vkCreateInstance, || self.entry.create_instance(&plain, None))?;
            let listed = attempt(Call::vkEnumeratePhysicalDevices, || {
                instance.enumerate_physical_devices()
            })?;
            let describe = |&device| {
                noted(Call::vkGetPhysicalDeviceProperties, || {
                    instance.get_physical_device_properties(device)
                })
            };
            let chosen = choose(&self.device, &listed.iter().map(describe).collect::<Vec<_>>());
            if let Some(index) = chosen {
                use_device(&instance, listed[index])?;
            }
            noted(Call::vkDestroyInstance, || instance.destroy_instance(None));
            Ok(chosen.is_some())
        }
    }
}

/// The device of that name. Drivers often name one device differently in each API, so failing
/// that, the only one of its kind.
fn choose(wanted: &Device, listed: &[vk::PhysicalDeviceProperties]) -> Option<usize> {
    let has_name = |at: &usize| {
        listed[*at].device_name_as_c_str().is_ok_and(|name| name.to_string_lossy() == wanted.name)
    };
    let is_of_kind = |at: &usize| match listed[*at].device_type {
        vk::PhysicalDeviceType::CPU => wanted.kind == DeviceKind::Cpu,
        vk::PhysicalDeviceType::OTHER => false,
        _ => wanted.kind == DeviceKind::Gpu,
    };
    let of_kind: Vec<_> = (0..listed.len()).filter(is_of_kind).collect();
    (0..listed.len()).filter(has_name).nth(wanted.twin).or((of_kind.len() == 1).then(|| of_kind[0]))
}

/// # Safety
/// `physical` must be one of the instance's.
unsafe fn use_device(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Attempt<()> {
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let description = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
    let page = vk::MemoryAllocateInfo::default().allocation_size(4096);
    // SAFETY: every device has queue family 0 and memory type 0, and each object is destroyed once.
    unsafe {
        let device =
            attempt(Call::vkCreateDevice, || instance.create_device(physical, &description, None))?;
        let memory = attempt(Call::vkAllocateMemory, || device.allocate_memory(&page, None))?;
        attempt(Call::vkDeviceWaitIdle, || device.device_wait_idle())?;
        noted(Call::vkFreeMemory, || device.free_memory(memory, None));
        noted(Call::vkDestroyDevice, || device.destroy_device(None));
    }
    Ok(())
}

fn attempt<T>(call: Call, body: impl FnOnce() -> ash::prelude::VkResult<T>) -> Attempt<T> {
    noted(call, body).map_err(|code| (call, code))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_chosen_by_name_or_as_the_only_one_of_its_kind() {
        let listed = |name, kind| {
            vk::PhysicalDeviceProperties::default().device_name(name).unwrap().device_type(kind)
        };
        let (cpu, gpu) = (vk::PhysicalDeviceType::CPU, vk::PhysicalDeviceType::DISCRETE_GPU);
        let all = [listed(c"soft", cpu), listed(c"one", gpu), listed(c"two", gpu)];
        let wanted = |name: &str, kind| Device { name: name.into(), kind, ..Device::default() };
        assert_eq!(choose(&wanted("two", DeviceKind::Gpu), &all), Some(2));
        assert_eq!(choose(&wanted("other", DeviceKind::Cpu), &all), Some(0));
        assert_eq!(choose(&wanted("other", DeviceKind::Gpu), &all), None);
        assert_eq!(choose(&wanted("other", DeviceKind::Gpu), &all[..2]), Some(1));
    }
}
