//! The built-in kernels, each with what it does to the model, in Rust and in C.
//!
//! The model's 0 is an undefined word, and whatever is made from one is undefined too.

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum BuiltIn {
    /// (data, value, offset, items)
    Add,
    /// (data, from, value, offset, items)
    Mix,
    /// (data, group, offset, items)
    Shape,
    /// (from, to)
    Transpose,
    /// The model follows these as `add` or `mix`.
    Typed,
    Compound,
    Sample,
    Print,
}

/// `transpose` takes a square of this order, with elements of two words.
pub const ORDER: usize = 32;
pub const TRANSPOSED_WORDS: usize = ORDER * ORDER * 2;
/// It needs a work-group for each tile.
pub const TILES: u64 = 16;
/// A native kernel does what `add` does, to so many words.
pub const NATIVE_WORDS: u64 = 16;

impl BuiltIn {
    pub fn source(self) -> &'static str {
        match self {
            Self::Add => include_str!("../../kernels/add.cl"),
            Self::Mix => include_str!("../../kernels/mix.cl"),
            Self::Shape => include_str!("../../kernels/shape.cl"),
            Self::Transpose => include_str!("../../kernels/transpose.cl"),
            Self::Typed => include_str!("../../kernels/typed.cl"),
            Self::Compound => include_str!("../../kernels/compound.cl"),
            Self::Sample => include_str!("../../kernels/sample.cl"),
            Self::Print => include_str!("../../kernels/print.cl"),
        }
    }

    /// `mix` is a function of OpenCL C's.
    pub fn function(self) -> &'static str {
        if self == Self::Mix { "mix_in" } else { self.into() }
    }

    pub fn local_bytes(self) -> u64 {
        if self == Self::Transpose { 8 * 8 * 8 } else { 0 }
    }

    /// For each memory object that it can take, whether it writes it.
    pub fn writes(self) -> &'static [bool] {
        match self {
            Self::Add | Self::Shape | Self::Print => &[true],
            Self::Mix | Self::Typed | Self::Compound | Self::Sample => &[true, false],
            Self::Transpose => &[false, true],
        }
    }

    /// Its source may be null, and more arguments follow its `uint`.
    pub fn has_typed_arguments(self) -> bool {
        matches!(self, Self::Typed | Self::Compound)
    }

    /// What a launch gives it.
    pub fn operands(self) -> &'static str {
        match self {
            Self::Add | Self::Shape | Self::Print => "1 buffer",
            Self::Mix | Self::Transpose => "2 buffers",
            Self::Typed | Self::Compound => "1 or 2 buffers",
            Self::Sample => "a buffer, an `image` of the usual format and a sampler",
        }
    }

    /// Of its function.
    pub fn parameters(self) -> u64 {
        match self {
            Self::Shape => 1,
            Self::Add | Self::Transpose | Self::Print => 2,
            Self::Mix => 3,
            Self::Sample => 4,
            Self::Compound => 5,
            Self::Typed => 9,
        }
    }

    /// The kernel whose model it has, if it is given so many memory objects.
    pub fn model(self, objects: usize) -> Self {
        match self {
            Self::Typed | Self::Compound | Self::Print if objects == 1 => Self::Add,
            Self::Typed | Self::Compound | Self::Sample => Self::Mix,
            own => own,
        }
    }

    pub fn c_model(self) -> &'static str {
        match self {
            Self::Add | Self::Print => "\
static void model_add(cl_uint *data, cl_uint value, size_t offset, size_t items) {
    for (size_t i = offset; i < offset + items; i++) data[i] = data[i] ? data[i] * 3 + value : 0;
}",
            Self::Mix | Self::Typed | Self::Compound | Self::Sample => "\
static void model_mix(cl_uint *data, cl_uint *from, cl_uint value, size_t offset, size_t items) {
    for (size_t i = offset; i < offset + items; i++) data[i] = data[i] && from[i] ? data[i] * 3 + from[i] + value : 0;
}",
            Self::Shape => "\
static void model_shape(cl_uint *data, size_t group, size_t offset, size_t items) {
    for (size_t i = 0; i < items; i++)
        if (data[offset + i]) data[offset + i] += offset << 24 | group << 16 | i / group << 8 | i % group;
}",
            Self::Transpose => "\
static void model_transpose(cl_uint *from, cl_uint *to) {
    for (int i = 0; i < 32 * 32; i++) memcpy(to + 2 * i, from + 2 * (i % 32 * 32 + i / 32), 8);
}",
        }
    }
}

pub fn add(data: &mut [u32], value: u32) {
    for word in data {
        *word = if *word == 0 { 0 } else { word.wrapping_mul(3).wrapping_add(value) };
    }
}

pub fn mix(data: &mut [u32], from: &[u32], value: u32) {
    for (word, &from) in data.iter_mut().zip(from) {
        let mixed = word.wrapping_mul(3).wrapping_add(from).wrapping_add(value);
        *word = if *word == 0 || from == 0 { 0 } else { mixed };
    }
}

/// `data` begins at `offset`.
pub fn shape(data: &mut [u32], group: usize, offset: usize) {
    for (item, word) in data.iter_mut().enumerate().filter(|(_, word)| **word != 0) {
        let facts = offset << 24 | group << 16 | (item / group) << 8 | (item % group);
        *word = word.wrapping_add(facts as u32);
    }
}

pub fn transpose(from: &[u32], to: &mut [u32]) {
    for (at, element) in to.chunks_mut(2).enumerate() {
        element.copy_from_slice(&from[2 * (at % ORDER * ORDER + at / ORDER)..][..2]);
    }
}
