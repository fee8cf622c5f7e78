//! Images and samplers.

use super::given_name;
use super::memory::{Flags, create, new_root};
use super::objects::{context_of, device_of};
use crate::model::Call;
use crate::program::code::{Expr, ImageShape, Operator, Step, named};
use crate::program::compiler::Compiler;
use crate::program::compiler::calls::pointer_size;
use crate::program::compiler::names::{Class, Image, Kind, Layout, Memory, Name};
use crate::program::compiler::words::Words;
use crate::program::grammar::{Mode, Verb};
use crate::program::problem::{Result, refuse};

/// What every device with images allows, even in the embedded profile.
const ARRAY_IMAGES: u64 = 256;
const PIXELS_OVER_BUFFER: u64 = 2048;
const ONE_AS_FLOAT: u64 = 1f32.to_bits() as u64;
const ONE_AS_HALF: u64 = 0x3c00;

pub fn image_type(image: Image) -> Expr {
    match image.layout {
        Layout::TwoDimensions => named!(memory::CL_MEM_OBJECT_IMAGE2D),
        Layout::Array => named!(memory::CL_MEM_OBJECT_IMAGE1D_ARRAY),
        Layout::OverBuffer => named!(memory::CL_MEM_OBJECT_IMAGE1D_BUFFER),
    }
}

/// Its height and the size of its array, as OpenCL counts them.
pub fn height_and_layers(image: Image) -> (u64, u64) {
    match image.layout {
        Layout::TwoDimensions => (image.height, 0),
        Layout::Array => (0, image.height),
        Layout::OverBuffer => (0, 0),
    }
}

/// Every device of the full profile that has images has these formats.
fn format_of(image: Image) -> Expr {
    let channel = match image.format {
        Some(Mode::Rgba8Signed) => named!(memory::CL_SIGNED_INT8),
        Some(Mode::Rgba8Unorm | Mode::Bgra8Unorm) => named!(memory::CL_UNORM_INT8),
        Some(Mode::Rgba16) => named!(memory::CL_UNSIGNED_INT16),
        Some(Mode::Rgba16Unorm) => named!(memory::CL_UNORM_INT16),
        Some(Mode::Rgba16Half) => named!(memory::CL_HALF_FLOAT),
        Some(Mode::Rgba32) => named!(memory::CL_UNSIGNED_INT32),
        Some(Mode::Rgba32Signed) => named!(memory::CL_SIGNED_INT32),
        Some(Mode::Rgba32Float) => named!(memory::CL_FLOAT),
        _ => named!(memory::CL_UNSIGNED_INT8),
    };
    let order = match image.format {
        Some(Mode::Bgra8Unorm) => named!(memory::CL_BGRA),
        _ => named!(memory::CL_RGBA),
    };
    Expr::Uints("cl_image_format", vec![order, channel])
}

fn shape_of(image: Image, parent: Option<Expr>) -> Expr {
    let (height, layers) = height_and_layers(image);
    let sizes = [image.width, height, 0, layers, 0, 0];
    Expr::Shape(ImageShape { image_type: image_type(image), sizes, parent }.into())
}

/// A colour that follows from `word`, and the word that an image filled with it holds throughout.
pub fn fill_colour(image: Image, word: Expr) -> (Expr, Expr) {
    let bits = |first: u8, count: u8| {
        word.clone().with(Operator::Over, 1 << first).with(Operator::Modulo, 1 << count)
    };
    // The first bit of each channel in a word of the image.
    let bytes = 0x0302_0100u32.to_ne_bytes().map(|place| 8 * place);
    let halves = [0, 2, 0, 2].map(|at| bytes[at] / 16 * 16);
    let word_of = |firsts: &[u8], count: u8, unit: u64| {
        let channel = |&first: &u8| bits(first, count).with(Operator::Times, unit << first);
        firsts.iter().map(channel).fold(0.into(), |sum: Expr, it| sum.with(Operator::Plus, it))
    };
    // Of floats, only 0 and 1 convert exactly.
    let floats = |firsts: [u8; 4]| firsts.map(|it| bits(it, 1).with(Operator::Times, ONE_AS_FLOAT));
    let (channels, held) = match image.format {
        None => (bytes.map(|first| bits(first, 8)), word),
        Some(Mode::Rgba8Signed) => (bytes.map(|first| bits(first, 7)), word_of(&bytes, 7, 1)),
        Some(Mode::Rgba8Unorm) => (floats(bytes), word_of(&bytes, 1, 0xff)),
        Some(Mode::Bgra8Unorm) => {
            (floats([2, 1, 0, 3].map(|at| bytes[at])), word_of(&bytes, 1, 0xff))
        }
        Some(Mode::Rgba16) => (halves.map(|first| bits(first, 16)), word),
        Some(Mode::Rgba16Unorm) => (floats(halves), word_of(&halves[..2], 1, 0xffff)),
        Some(Mode::Rgba16Half) => (floats(halves), word_of(&halves[..2], 1, ONE_AS_HALF)),
        Some(_) => (bytes.map(|_| word.clone()), word),
    };
    (Expr::Uints("cl_uint", channels.into()), held)
}

pub fn need_images(c: &mut Compiler, width: u64, height: u64) {
    let (widest, highest) = c.code.needs.image.unwrap_or_default();
    c.code.needs.image = Some((width.max(widest), height.max(highest)));
}

pub fn image(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let (flags, context) = (Flags::read(c, words)?, context_of(c, words)?);
    let format = words.optional_mode()?;
    let size = words.next("a width and a height")?;
    let sides: Vec<_> = words.numbers_of(size, false)?.iter().map(|side| side.constant()).collect();
    let [Some(width), Some(height)] = sides[..] else {
        return words.usage_error(format!("`{size}` is not a width and a height"));
    };
    let is_array = words.statement.verb == Verb::ImageArray;
    if is_array && height > ARRAY_IMAGES {
        let message = format!("a device may refuse an array of {height} images");
        return refuse(c.line, message, format!("give at most {ARRAY_IMAGES}"));
    }
    let layout = if is_array { Layout::Array } else { Layout::TwoDimensions };
    let image = Image { layout, format, width, height };
    let bytes = width.saturating_mul(height).saturating_mul(image.pixel_bytes());
    let made = new_root(c, words, &context, Class::Image(image), bytes, None)?;
    need_images(c, width, height);
    let (call, shape) = match c.setting.since_1_2 || is_array {
        true => (Call::clCreateImage, vec![format_of(image), shape_of(image, None)]),
        false => {
            (Call::clCreateImage2D, vec![format_of(image), width.into(), height.into(), 0.into()])
        }
    };
    create(c, made, &context, &flags, call, shape)
}

/// An image of one row, whose pixels are a buffer's bytes.
pub fn image_over(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let parent = c.named(words.name("a buffer")?)?;
    let format = words.optional_mode()?;
    let pixel_bytes = Mode::pixel_bytes(format);
    let whole = match &parent.kind {
        Kind::Memory(whole)
            if whole.class == Class::Buffer
                && parent.count.is_none()
                && whole.bytes >= pixel_bytes =>
        {
            whole
        }
        _ => {
            let message = format!("no image can lie over `{}`", parent.text);
            return refuse(c.line, message, "use a single buffer that holds a pixel or more");
        }
    };
    let width = whole.bytes / pixel_bytes;
    let image = Image { layout: Layout::OverBuffer, format, width, height: 1 };
    if whole.bytes != width * pixel_bytes {
        let message = format!("`{}` ends inside a pixel", parent.text);
        return refuse(c.line, message, format!("give it a multiple of {pixel_bytes} bytes"));
    }
    let memory = Memory { class: Class::Image(image), ..whole.clone() };
    let name = c.new_name(given_name(words)?, Kind::Memory(memory), parent.context, None)?;
    let context = c.context_name(&parent);
    need_images(c, 1, 1);
    if width > PIXELS_OVER_BUFFER {
        require_width_over_buffer(c, &context, width)?;
    }
    let shape = shape_of(image, Some(Expr::get(parent.variable)));
    let arguments =
        vec![Expr::get(context.variable), 0.into(), format_of(image), shape, Expr::null()];
    c.create(name.variable, Call::clCreateImage, arguments)?;
    c.declare(Name { relies_on: vec![parent.line], ..name });
    Ok(())
}

fn require_width_over_buffer(c: &mut Compiler, context: &Name, width: u64) -> Result<()> {
    let (device, most) = (device_of(c, context, 0)?, c.scratch("answer", "size_t"));
    let query = named!(device::CL_DEVICE_IMAGE_MAX_BUFFER_SIZE);
    let arguments = vec![device, query, pointer_size("size_t"), Expr::address(most), Expr::null()];
    c.without_clock(|c| c.call(Call::clGetDeviceInfo, arguments))?;
    let skip = Step::Skip(format!("an image over a buffer cannot have {width} pixels here"));
    c.step(Step::If(Expr::get(most).with(Operator::Below, width), vec![skip]));
    Ok(())
}

/// With whole coordinates and the nearest pixel, under which a kernel reads exact values.
pub fn sampler(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let context = context_of(c, words)?;
    let name = c.new_name(given_name(words)?, Kind::Sampler, context.object, None)?;
    need_images(c, 1, 1);
    let (properties, values): (Vec<_>, Vec<_>) = sampler_settings().into_iter().unzip();
    let (call, settings) = if words.optional_mode()?.is_some() {
        let pairs = properties.into_iter().zip(values).flat_map(<[Expr; 2]>::from);
        let list = Expr::List("cl_sampler_properties", pairs.chain([0.into()]).collect());
        (Call::clCreateSamplerWithProperties, vec![list])
    } else {
        (Call::clCreateSampler, values)
    };
    c.create(name.variable, call, [vec![Expr::get(context.variable)], settings].concat())?;
    c.declare(name);
    Ok(())
}

/// In the order of `clCreateSampler`'s parameters.
pub fn sampler_settings() -> [(Expr, Expr); 3] {
    [
        (named!(sampler::CL_SAMPLER_NORMALIZED_COORDS), named!(types::CL_FALSE)),
        (named!(sampler::CL_SAMPLER_ADDRESSING_MODE), named!(memory::CL_ADDRESS_CLAMP_TO_EDGE)),
        (named!(sampler::CL_SAMPLER_FILTER_MODE), named!(memory::CL_FILTER_NEAREST)),
    ]
}
