//! The words that can follow a verb.

use crate::model::Feature;

/// What follows an option's keyword. The text stands for it in a usage line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Flag,
    One(&'static str),
    Names(&'static str),
}

macro_rules! keywords {
    ($($keyword:ident: $value:expr $(=> $feature:ident)?;)*) => {
        /// The word that begins an option. No object may have it as its name, so a new word is
        /// a [`Mode`]: files that use it as a name then stay legal.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        #[strum(serialize_all = "kebab-case")]
        pub enum Keyword { $($keyword,)* }

        impl Keyword {
            pub fn value(self) -> Value {
                use Value::*;
                match self { $(Self::$keyword => $value,)* }
            }

            /// What a program has if it gives this option where it could leave it out.
            pub fn feature(self) -> Option<Feature> {
                match self {
                    $($(Self::$keyword => Some(Feature::$feature),)?)*
                    _ => None,
                }
            }
        }
    };
}

keywords! {
    After: Names("EVENT") => WaitLists;
    AllocHost: Flag => AllocHost;
    At: One("N") => Offsets;
    AtExit: Flag => ReleaseAtExit;
    Await: Flag;
    Blocking: Flag => Blocking;
    CopyHost: Flag => CopyHost;
    Count: One("N");
    Device: One("N");
    Discard: Flag;
    For: One("TIME");
    Group: One("N") => WorkGroups;
    Groups: One("N");
    In: One("CONTEXT");
    Items: One("N");
    Local: One("BYTES");
    OutOfOrder: Flag => OutOfOrder;
    Pitch: One("BYTES") => Rectangles;
    Profiling: Flag => Profiling;
    ReadOnly: Flag => AccessFlags;
    Size: One("BYTES");
    To: One("PLACE") => Offsets;
    ToHost: Flag;
    Together: Flag => Together;
    UseHost: Flag => UseHost;
    WriteOnly: Flag => AccessFlags;
}

/// A word that has a meaning only in its place on a line, and can be a name anywhere else.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    Read,
    Write,
    Overwrite,
    Complete,
    Pending,
    Submitted,
    Running,
    Crashes,
    NoLeaks,
    Thread,
    WithProperties,
    Linked,
    FromBinary,
    FromIl,
    Unbuilt,
    Notified,
    Rgba8Signed,
    Rgba8Unorm,
    Bgra8Unorm,
    Rgba16,
    Rgba16Unorm,
    Rgba16Half,
    Rgba32,
    Rgba32Signed,
    Rgba32Float,
}

/// Of an image. Without one, it has four unsigned bytes to a pixel.
pub const FORMATS: &[Mode] = &[
    Mode::Rgba8Signed,
    Mode::Rgba8Unorm,
    Mode::Bgra8Unorm,
    Mode::Rgba16,
    Mode::Rgba16Unorm,
    Mode::Rgba16Half,
    Mode::Rgba32,
    Mode::Rgba32Signed,
    Mode::Rgba32Float,
];

impl Mode {
    pub fn feature(self) -> Option<Feature> {
        match self {
            Self::Write => Some(Feature::MapWrite),
            Self::Overwrite => Some(Feature::MapOverwrite),
            Self::Submitted | Self::Running => Some(Feature::EarlyCallbacks),
            Self::WithProperties => Some(Feature::PropertyLists),
            Self::Linked => Some(Feature::Linking),
            Self::FromBinary => Some(Feature::Binaries),
            Self::FromIl => Some(Feature::Il),
            Self::Notified => Some(Feature::BuildCallbacks),
            _ => FORMATS.contains(&self).then_some(Feature::ImageFormats),
        }
    }

    pub fn pixel_bytes(format: Option<Self>) -> u64 {
        match format {
            Some(Self::Rgba16 | Self::Rgba16Unorm | Self::Rgba16Half) => 8,
            Some(Self::Rgba32 | Self::Rgba32Signed | Self::Rgba32Float) => 16,
            _ => 4,
        }
    }
}
