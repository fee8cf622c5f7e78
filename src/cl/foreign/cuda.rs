//! CUDA's driver API, loaded at run time.

use std::ffi::c_void;
use std::ptr::null_mut;

use crate::cl::{HostBuffer, Result, failed_foreign_call, library, skip, tidy, wrong_after};
use crate::model::Call;
use crate::model::Device;

/// A `CUdeviceptr`, which is as wide as a host pointer.
type Address = usize;

functions!(Api {
    fn cuInit(u32) -> i32;
    fn cuDeviceGetCount(*mut i32) -> i32;
    fn cuDeviceGet(*mut i32, i32) -> i32;
    fn cuDeviceGetName(*mut u8, i32, i32) -> i32;
    fn cuCtxCreate_v2(*mut *mut c_void, u32, i32) -> i32;
    fn cuCtxDestroy_v2(*mut c_void) -> i32;
    fn cuMemAlloc_v2(*mut Address, usize) -> i32;
    fn cuMemFree_v2(Address) -> i32;
    fn cuMemcpyHtoD_v2(Address, *const u32, usize) -> i32;
    fn cuMemcpyDtoH_v2(*mut u32, Address, usize) -> i32;
});

/// Makes one call, and leaves the function with the call and its code if that is not success.
macro_rules! attempt {
    ($api:expr, $name:ident $arguments:tt) => {
        match invoke!($api, $name $arguments) {
            0 => {}
            code => return Err((Call::$name, code)),
        }
    };
}

type Attempt<T> = std::result::Result<T, (Call, i32)>;

pub struct Cuda {
    api: Api,
    device: i32,
    visits: u32,
    /// Receives the word that comes back.
    host: HostBuffer,
}

impl Cuda {
    /// Finds `device` by name, and opens and closes it once. Skips the trial if that fails.
    pub fn on(device: &Device) -> Result<Self> {
        let library = library::open_for_good("libcuda.so.1", "nvcuda.dll")?;
        let api = Api::load(|name| library::address(library, name))
            .map_err(|name| skip(format!("CUDA's driver has no {name}")))?;
        let unusable =
            |(call, code)| skip(format!("CUDA does not work here: error {code} from {call}"));
        let found = api.devices_named(&device.name).map_err(unusable)?.get(device.twin).copied();
        let device = found.ok_or_else(|| skip("this is not a CUDA device"))?;
        let mut host = HostBuffer::pageable(1)?;
        api.round_trip(device, 0, &mut host).map_err(unusable)?;
        Ok(Self { api, device, visits: 0, host })
    }

    /// Makes a context, sends a word to the device and back, and destroys the context.
    pub fn visit(&mut self) -> Result<()> {
        self.visits += 1;
        match self.api.round_trip(self.device, self.visits, &mut self.host) {
            Ok(word) if word == self.visits => self.host.check_ends(),
            Ok(word) => Err(wrong_after(
                Call::cuMemcpyDtoH_v2,
                format!("CUDA gave back {word} for {}", self.visits),
            )),
            Err((call, code)) => Err(failed_foreign_call(call, code)),
        }
    }
}

impl Api {
    fn devices_named(&self, wanted: &str) -> Attempt<Vec<i32>> {
        let (mut count, mut found) = (0, Vec::new());
        // SAFETY: each output is a live variable, and the name has the room that is stated.
        unsafe {
            attempt!(self, cuInit(0));
            attempt!(self, cuDeviceGetCount(&raw mut count));
            for ordinal in 0..count {
                let (mut device, mut name) = (0, [0u8; 256]);
                attempt!(self, cuDeviceGet(&raw mut device, ordinal));
                attempt!(self, cuDeviceGetName(name.as_mut_ptr(), 256, device));
                if tidy(String::from_utf8_lossy(&name).into_owned()) == wanted {
                    found.push(device);
                }
            }
        }
        Ok(found)
    }

    fn round_trip(&self, device: i32, word: u32, back: &mut [u32]) -> Attempt<u32> {
        let (mut context, mut memory) = (null_mut(), 0);
        back[0] = !word;
        // SAFETY: a new context is current on this thread until it is destroyed. Both copies are
        // of one word, and are done with the host's memory when they return.
        unsafe {
            attempt!(self, cuCtxCreate_v2(&raw mut context, 0, device));
            attempt!(self, cuMemAlloc_v2(&raw mut memory, 4));
            attempt!(self, cuMemcpyHtoD_v2(memory, &raw const word, 4));
            attempt!(self, cuMemcpyDtoH_v2(back.as_mut_ptr(), memory, 4));
            attempt!(self, cuMemFree_v2(memory));
            attempt!(self, cuCtxDestroy_v2(context));
        }
        Ok(back[0])
    }
}
