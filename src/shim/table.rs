//! What the shim makes of each row of the table of calls: a name, and a description of its arguments.

use crate::model::opencl::{EXTENSION_NUMBER, Kind, Role, with_opencl_calls};

pub struct Signature {
    pub name: &'static str,
    pub kind: Kind,
    pub roles: &'static [Role],
    pub result: Role,
    /// The position of the argument that makes the call block.
    pub blocking: Option<usize>,
    /// The position of a callback of the application's.
    pub callback: Option<usize>,
}

const fn position(names: &[&str], wanted: &str) -> Option<usize> {
    let mut index = 0;
    while index < names.len() {
        if names[index].eq_ignore_ascii_case(wanted) {
            return Some(index);
        }
        index += 1;
    }
    None
}

macro_rules! functions {
    ($(
        $name:ident($($parameter:ident: $role:ident),*) -> $result:ident,
        $kind:ident, since $since:tt, slot $slot:literal;
    )*) => {
        /// Numbered as the supervisor's `Call` is.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u32)]
        pub enum Function {
            Extension = EXTENSION_NUMBER,
            $($name,)*
        }

        impl Function {
            #[inline(always)]
            pub fn signature(self) -> &'static Signature {
                match self {
                    Self::Extension => &Signature {
                        name: "",
                        kind: Kind::Other,
                        roles: &[],
                        result: Role::Word,
                        blocking: None,
                        callback: None,
                    },
                    $(Self::$name => &const {
                        let names: &[&str] = &[$(stringify!($parameter)),*];
                        Signature {
                            name: stringify!($name),
                            kind: Kind::$kind,
                            roles: &[$(Role::$role),*],
                            result: Role::$result,
                            blocking: position(names, "blocking"),
                            callback: position(names, "callback"),
                        }
                    },)*
                }
            }
        }
    };
}
with_opencl_calls!(functions);

impl Function {
    #[inline(always)]
    pub fn index(self) -> usize {
        (self as u32 - EXTENSION_NUMBER) as usize
    }

    /// Whether an application may call it in every cycle of its work.
    #[inline(always)]
    pub fn is_frequent(self) -> bool {
        matches!(
            self.signature().kind,
            Kind::Enqueues | Kind::Waits | Kind::Retains | Kind::Releases
        ) || matches!(self, Self::clSetKernelArg | Self::clFlush | Self::clGetEventInfo)
    }

    pub fn launches(self) -> bool {
        matches!(self, Self::clEnqueueNDRangeKernel | Self::clEnqueueTask)
    }

    pub fn compiles(self) -> bool {
        matches!(self, Self::clBuildProgram | Self::clCompileProgram | Self::clLinkProgram)
    }
}
