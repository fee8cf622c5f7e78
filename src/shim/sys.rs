//! What the shim needs of glibc, as it is on x86-64 and AArch64.

use std::ffi::{c_char, c_int, c_long, c_uint, c_ulong, c_void};

pub const RTLD_LAZY: c_int = 1;
pub const RTLD_DL_LINKMAP: c_int = 2;
pub const PROT_READ_WRITE: c_int = 3;
pub const MAP_SHARED: c_int = 1;
pub const PR_SET_PTRACER: c_int = 0x5961_6d61;
pub const SA_SIGINFO_ONSTACK: c_int = 0x0800_0004;
pub const SIG_DFL: usize = 0;
const CLOCK_MONOTONIC: c_int = 1;
const CLOCK_PROCESS_CPUTIME_ID: c_int = 2;
const SYS_GETTID: c_long = if cfg!(target_arch = "x86_64") { 186 } else { 178 };

#[derive(Default)]
#[repr(C)]
pub struct SigAction {
    pub handler: usize,
    pub mask: [u64; 16],
    pub flags: c_int,
    pub restorer: usize,
}

/// The start of `struct link_map`.
#[repr(C)]
pub struct LinkMap {
    pub bias: usize,
    pub name: *const c_char,
}

unsafe extern "C" {
    pub fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    pub fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    pub fn dlerror() -> *const c_char;
    pub fn dladdr1(
        at: usize,
        info: &mut [usize; 4],
        map: &mut *const LinkMap,
        flags: c_int,
    ) -> c_int;
    pub fn mmap(at: usize, size: usize, prot: c_int, flags: c_int, fd: c_int, offset: i64)
    -> isize;
    pub fn readlink(path: *const c_char, out: *mut u8, capacity: usize) -> isize;
    pub fn pthread_key_create(key: &mut c_uint, destructor: extern "C" fn(usize)) -> c_int;
    pub fn pthread_setspecific(key: c_uint, value: usize) -> c_int;
    pub fn pthread_atfork(prepare: usize, parent: usize, child: extern "C" fn()) -> c_int;
    pub fn __cxa_atexit(handler: extern "C" fn(usize), argument: usize, library: usize) -> c_int;
    pub fn sigaction(signal: c_int, new: Option<&SigAction>, old: Option<&mut SigAction>) -> c_int;
    pub fn prctl(option: c_int, ...) -> c_int;
    pub safe fn raise(signal: c_int) -> c_int;
    pub safe fn sleep(seconds: c_uint) -> c_uint;
    safe fn clock_gettime(clock: c_int, time: &mut [c_ulong; 2]) -> c_int;
    safe fn getpagesize() -> c_int;
    fn process_vm_readv(
        process: c_int,
        local: &[usize; 2],
        local_count: c_ulong,
        remote: *const [usize; 2],
        remote_count: c_ulong,
        flags: c_ulong,
    ) -> isize;
    fn mincore(page: usize, size: usize, residency: &mut u8) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
}

#[inline(always)]
pub fn now_ns() -> u64 {
    let mut time = [0; 2];
    clock_gettime(CLOCK_MONOTONIC, &mut time);
    time[0] * 1_000_000_000 + time[1]
}

pub fn process_cpu_ns() -> u64 {
    let mut time = [0; 2];
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &mut time);
    time[0] * 1_000_000_000 + time[1]
}

/// It is `false` only if the system says that the process has no memory there.
pub fn is_mapped(address: usize) -> bool {
    const ENOMEM: i32 = 12;
    let page = address & !(getpagesize() as usize - 1);
    // SAFETY: it takes any page, and writes one byte for it.
    let is_known = unsafe { mincore(page, 1, &mut 0) } == 0;
    is_known || std::io::Error::last_os_error().raw_os_error() != Some(ENOMEM)
}

/// Copies stretches of this process's memory, each an address and a length. Tells whether all were there.
///
/// # Safety
/// `to` must have room for `bytes`, which is the length of them all.
pub unsafe fn copy_if_readable(
    process: u32,
    from: &[[usize; 2]],
    to: *mut u8,
    bytes: usize,
) -> bool {
    let (local, count) = ([to as usize, bytes], from.len() as c_ulong);
    // SAFETY: the caller's promise. The system checks the addresses that it reads.
    unsafe {
        process_vm_readv(process as c_int, &local, 1, from.as_ptr(), count, 0) == bytes as isize
    }
}

/// Whether the instruction is in the C library's `syscall`, which is no longer than this.
pub fn is_in_syscall(address: usize) -> bool {
    address.wrapping_sub(syscall as *const () as usize) < 64
}

pub fn thread_id() -> u32 {
    // SAFETY: this call takes no argument.
    unsafe { syscall(SYS_GETTID) as u32 }
}

/// Of the function that this is inlined into. `build.rs` asks for frame pointers.
#[inline(always)]
pub fn return_address() -> usize {
    let mut address = 0;
    if cfg!(exported) {
        // SAFETY: the return address lies just above the saved frame pointer.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("mov {}, [rbp + 8]", out(reg) address);
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("ldr {}, [x29, #8]", out(reg) address);
        }
    }
    // AArch64 may sign it in the high bits.
    address & (usize::MAX >> 16)
}

/// The instruction that a signal interrupted.
///
/// # Safety
/// `context` must be the third argument of a signal handler.
pub unsafe fn interrupted_address(context: *const usize) -> usize {
    const PROGRAM_COUNTER: usize = if cfg!(target_arch = "x86_64") { 21 } else { 55 };
    // SAFETY: the caller's promise, and the kernel's layout of `ucontext_t`.
    unsafe { context.add(PROGRAM_COUNTER).read() }
}
