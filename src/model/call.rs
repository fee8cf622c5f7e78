//! The places where a thread can be in somebody else's code.

use super::opencl::{
    EXIT_NUMBER, EXTENSION_NUMBER, Kind, Role, with_extension_calls, with_opencl_calls,
};

impl Call {
    /// Whether all that the call does is to wait for commands.
    #[inline]
    pub fn is_wait(self) -> bool {
        self.kind() == Kind::Waits
    }

    /// Whether a driver may carry out commands before it returns.
    pub fn may_run_commands(self) -> bool {
        matches!(self.kind(), Kind::Waits | Kind::Flushes | Kind::Enqueues)
    }

    #[inline]
    pub fn makes_memory(self) -> bool {
        self.kind() == Kind::MakesMemory
    }

    pub const COMPILING: [Self; 3] =
        [Self::clBuildProgram, Self::clCompileProgram, Self::clLinkProgram];

    #[inline]
    pub fn compiles(self) -> bool {
        Self::COMPILING.contains(&self)
    }

    /// Whether a driver may compile a kernel in it, or before its command runs.
    #[inline]
    pub fn launches(self) -> bool {
        matches!(
            self,
            Self::clEnqueueNDRangeKernel
                | Self::clCommandNDRangeKernelKHR
                | Self::clEnqueueCommandBufferKHR
        )
    }

    pub fn releases(self) -> bool {
        self.kind() == Kind::Releases
    }

    pub fn creates_object(self) -> bool {
        matches!(self.kind(), Kind::Creates | Kind::MakesMemory)
    }

    /// Whether it gives an object or a pointer, and takes a status pointer last.
    pub fn takes_status(self) -> bool {
        self.signature().parameters.last() == Some(&Role::StatusOut)
    }
}

pub struct Signature {
    pub parameters: &'static [Role],
    /// One for each parameter.
    pub names: &'static [&'static str],
    pub result: Role,
    /// The version of OpenCL that has the call.
    pub since: (u32, u32),
}

macro_rules! calls {
    ($(
        $name:ident($($parameter:ident: $role:ident),*) -> $result:ident,
        $kind:ident, since $since:tt, slot $slot:literal;
    )* @extensions $(
        $extension:ident($($its_parameter:ident: $its_role:ident),*) -> $its_result:ident,
        $its_kind:ident, since $its_since:tt;
    )*) => {
        impl Call {
            #[inline]
            pub fn kind(self) -> Kind {
                match self {
                    $(Self::$name => Kind::$kind,)*
                    $(Self::$extension => Kind::$its_kind,)*
                    _ => Kind::Other,
                }
            }

            /// In plain code, such a call has the function's address before its arguments.
            #[inline]
            pub fn is_of_extension(self) -> bool {
                matches!(self, $(Self::$extension)|*)
            }

            /// The rows of the table.
            pub const OF_OPENCL: &[Self] = &[$(Self::$name),*];

            /// Only a call of OpenCL has one.
            pub fn signature(self) -> &'static Signature {
                match self {
                    $(Self::$name => &Signature {
                        parameters: &[$(Role::$role),*],
                        names: &[$(stringify!($parameter)),*],
                        result: Role::$result,
                        since: $since,
                    },)*
                    $(Self::$extension => &Signature {
                        parameters: &[$(Role::$its_role),*],
                        names: &[$(stringify!($its_parameter)),*],
                        result: Role::$its_result,
                        since: $its_since,
                    },)*
                    _ => unreachable!("{self} is no call of OpenCL"),
                }
            }
        }

        /// Variants are spelled as the functions are, so that one token names both.
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(strum::Display, strum::FromRepr, strum::IntoStaticStr)]
        #[repr(u32)]
        pub enum Call {
            // Zero on the board means "in no call".
            dlopen = 1,
            dlclose,
            /// Runs the driver's exit handlers and destructors.
            exit = EXIT_NUMBER,
            /// Runs the driver's thread-local destructors.
            #[strum(to_string = "thread exit")]
            ThreadExit,
            /// Reads or writes through a pointer that the driver gave.
            #[strum(to_string = "the use of a mapping")]
            Mapping,
            /// Asks NVIDIA's management library for the device memory in use.
            NVML,
            /// One that a watched application got from `clGetExtensionFunctionAddress` or its kin.
            #[strum(to_string = "a function of an extension")]
            Extension = EXTENSION_NUMBER,
            $($name,)*
            $($extension,)*
            cuCtxCreate_v2,
            cuCtxDestroy_v2,
            cuDeviceGet,
            cuDeviceGetCount,
            cuDeviceGetName,
            cuInit,
            cuMemAlloc_v2,
            cuMemFree_v2,
            cuMemcpyDtoH_v2,
            cuMemcpyHtoD_v2,
            eglBindAPI,
            eglChooseConfig,
            eglCreateContext,
            eglDestroyContext,
            eglGetPlatformDisplayEXT,
            eglInitialize,
            eglMakeCurrent,
            eglQueryDevicesEXT,
            eglReleaseThread,
            glBindBuffer,
            glBufferData,
            glBufferSubData,
            glDeleteBuffers,
            glFinish,
            glGenBuffers,
            glGetBufferSubData,
            glGetError,
            vkAllocateMemory,
            vkCreateDevice,
            vkCreateInstance,
            vkDestroyDevice,
            vkDestroyInstance,
            vkDeviceWaitIdle,
            vkEnumeratePhysicalDevices,
            vkFreeMemory,
            vkGetPhysicalDeviceProperties,
        }
    };
}

/// Passes the rows of both tables on.
macro_rules! with_extensions {
    ($($core:tt)*) => {
        with_extension_calls! { calls $($core)* }
    };
}
with_opencl_calls!(with_extensions);
