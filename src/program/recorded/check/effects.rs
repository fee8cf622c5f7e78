//! What a call does to memory, once its regions are known to lie inside their objects.

use cl3::context::CL_CONTEXT_PLATFORM;
use opencl3::command_queue::CL_QUEUE_ON_DEVICE;
use opencl3::memory::{CL_MEM_COPY_HOST_PTR, CL_MEM_SVM_FINE_GRAIN_BUFFER, CL_MEM_USE_HOST_PTR};

use super::memory::MemoryObject;
use super::{Checked, Refusal};
use crate::model::Call::*;
use crate::model::limits::MAX_RECORDING_BYTES;
use crate::model::rows::{IMAGE_2D, IMAGE_3D, Pixels, Rows, whole_image};
use crate::program::recorded::calls::{Argument, Blob, Data, ObjectId, RecordedCall};

const OUTSIDE: Refusal = "reaches outside its memory object, or has an empty region";
const NO_DATA: Refusal = "lacks its host memory, or some of its data";
const KERNEL_ACCESS: u64 = 0b111;

/// Bytes of the object that holds them: a sub-buffer's, or an image's, may be another's.
#[derive(Clone, Copy)]
pub struct Place {
    pub root: ObjectId,
    pub rows: Rows,
}

/// Rows of host memory have the same shape as those of their place.
pub enum Effect {
    None,
    Create(MemoryObject, Option<(Data, Rows)>),
    Write(Place, Data, Rows),
    Read(Place, Rows),
    Copy(Place, Place),
    /// An image's colour becomes other bytes, and so has no pattern.
    Fill(Place, Option<Blob>),
    Map(Place),
    Unmap(ObjectId, Option<Data>),
    /// Whether it may write each, and its fingerprint.
    Launch(Vec<(Place, bool)>, Option<u64>),
    Free(ObjectId),
}

fn triple(call: &RecordedCall, name: &str) -> [u64; 3] {
    call.numbers(name).try_into().unwrap_or_default()
}

/// The data of the argument `name`, which must fill `rows`.
fn data(call: &RecordedCall, name: &str, rows: Option<Rows>) -> Result<(Data, Rows), Refusal> {
    match (call.get(name), in_host(rows)?) {
        (Argument::Data(Data::Bytes(bytes)), rows) if bytes.len() as u64 != rows.bytes() => {
            Err(NO_DATA)
        }
        (Argument::Data(data), rows) => Ok((data.clone(), rows)),
        _ => Err(NO_DATA),
    }
}

fn in_host(rows: Option<Rows>) -> Result<Rows, Refusal> {
    rows.filter(|rows| rows.end() <= MAX_RECORDING_BYTES).ok_or(OUTSIDE)
}

impl Checked {
    pub(super) fn effect(&self, call: &RecordedCall) -> Result<Effect, Refusal> {
        let number = |name| call.number(name);
        let pitches = |row, slice| [number(row), number(slice)];
        let part = |name, offset| {
            self.in_buffer(call, name, Rows::contiguous(number(offset), number("size")))
        };
        let rectangle = |origin, pitches| {
            Rows::rectangle(triple(call, origin), triple(call, "region"), pitches)
        };
        let own_pitches = pitches("row_pitch", "slice_pitch");
        match call.call {
            clCreateContext
                if call
                    .numbers("properties")
                    .iter()
                    .step_by(2)
                    .any(|&name| name != CL_CONTEXT_PLATFORM as u64) =>
            {
                Err("makes a context that is tied to another API")
            }
            clCreateCommandQueue | clCreateCommandQueueWithProperties
                if call.queue_flags() & CL_QUEUE_ON_DEVICE != 0 =>
            {
                Err("makes a queue on the device")
            }
            clCreateKernel | clLinkProgram => self.check_program(call),
            clCloneKernel => self.check_clone(call),
            clEnqueueNDRangeKernel | clEnqueueTask => self.launch(call),
            clSetKernelArgSVMPointer => match call.get("address") {
                Argument::Null | Argument::Svm(..) => Ok(Effect::None),
                _ => Err("gives a kernel the application's own memory"),
            },
            clSVMFree => self.free(call),
            _ if call.call.makes_memory() => self.creation(call),
            clEnqueueReadBuffer | clEnqueueWriteBuffer => {
                transfer(call, part("mem", "offset")?, Rows::contiguous(0, number("size")))
            }
            clEnqueueReadBufferRect | clEnqueueWriteBufferRect => {
                let host = rectangle("host_origin", pitches("host_row_pitch", "host_slice_pitch"));
                transfer(call, self.in_buffer(call, "mem", rectangle("origin", own_pitches))?, host)
            }
            clEnqueueReadImage | clEnqueueWriteImage => {
                let (place, pixels) = self.in_image(call, "mem", "origin")?;
                transfer(call, place, pixels.rows(triple(call, "region"), own_pitches))
            }
            clEnqueueCopyBuffer => copy(part("from", "from_at")?, part("to", "to_at")?),
            clEnqueueCopyBufferRect => {
                let to = rectangle("to_at", pitches("to_row_pitch", "to_slice_pitch"));
                copy(
                    self.in_buffer(call, "from", rectangle("from_at", own_pitches))?,
                    self.in_buffer(call, "to", to)?,
                )
            }
            clEnqueueCopyImage => copy(
                self.in_image(call, "from", "from_at")?.0,
                self.in_image(call, "to", "to_at")?.0,
            ),
            clEnqueueCopyImageToBuffer => {
                let (image, _) = self.in_image(call, "from", "from_at")?;
                copy(image, self.in_buffer(call, "to", packed_at(image, number("to_at")))?)
            }
            clEnqueueCopyBufferToImage => {
                let (image, _) = self.in_image(call, "to", "to_at")?;
                copy(self.in_buffer(call, "from", packed_at(image, number("from_at")))?, image)
            }
            clEnqueueFillBuffer => fill(call, part("mem", "offset")?),
            clEnqueueSVMMemFill => fill(call, self.in_svm(call, "to")?),
            clEnqueueFillImage => Ok(Effect::Fill(self.in_image(call, "mem", "origin")?.0, None)),
            clEnqueueMapBuffer => Ok(Effect::Map(part("mem", "offset")?)),
            clEnqueueMapImage => Ok(Effect::Map(self.in_image(call, "mem", "origin")?.0)),
            clEnqueueSVMMap => Ok(Effect::Map(self.in_svm(call, "address")?)),
            clEnqueueUnmapMemObject => self.unmap(call, call.get("host")),
            clEnqueueSVMUnmap => self.unmap(call, call.get("address")),
            clEnqueueSVMMemcpy => self.svm_copy(call),
            _ => Ok(Effect::None),
        }
    }

    fn memory_of(&self, call: &RecordedCall, name: &str) -> Result<&MemoryObject, Refusal> {
        call.object(name).and_then(|id| self.memory.objects.get(&id)).ok_or(OUTSIDE)
    }

    fn in_buffer(
        &self,
        call: &RecordedCall,
        name: &str,
        rows: Option<Rows>,
    ) -> Result<Place, Refusal> {
        let MemoryObject { root, whole, pixels, .. } = *self.memory_of(call, name)?;
        let rows =
            rows.filter(|rows| rows.end() <= whole.bytes() && pixels.is_none()).ok_or(OUTSIDE)?;
        Ok(Place { root, rows: Rows { start: whole.start + rows.start, ..rows } })
    }

    fn in_svm(&self, call: &RecordedCall, name: &str) -> Result<Place, Refusal> {
        let &Argument::Svm(_, offset) = call.get(name) else { return Err(OUTSIDE) };
        self.in_buffer(call, name, Rows::contiguous(offset, call.number("size")))
    }

    fn in_image(
        &self,
        call: &RecordedCall,
        name: &str,
        origin: &str,
    ) -> Result<(Place, Pixels), Refusal> {
        let MemoryObject { root, whole, pixels, .. } = *self.memory_of(call, name)?;
        let pixels = pixels.ok_or("takes a buffer for an image")?;
        let in_bytes = |[x, y, z]: [u64; 3]| [x.saturating_mul(pixels.bytes), y, z];
        let [origin, region] = [triple(call, origin), triple(call, "region")].map(in_bytes);
        let sides = [whole.row_bytes, whole.rows, whole.slices];
        let is_inside = (0..3).all(|side| origin[side].saturating_add(region[side]) <= sides[side]);
        let rows = Rows::rectangle(origin, region, [whole.row_pitch, whole.slice_pitch]);
        let rows = rows.filter(|_| is_inside).ok_or(OUTSIDE)?;
        Ok((Place { root, rows: Rows { start: whole.start + rows.start, ..rows } }, pixels))
    }

    fn creation(&self, call: &RecordedCall) -> Result<Effect, Refusal> {
        let flags = call.number("flags");
        let own = |whole: Option<Rows>, pixels| {
            whole
                .map(|whole| MemoryObject { root: call.made[0], whole, pixels, flags })
                .ok_or(OUTSIDE)
        };
        let (object, host) = match (call.call, call.numbers("region")) {
            _ if !call.numbers("properties").is_empty() => {
                return Err("has an extension's properties");
            }
            (clSVMAlloc, _) if flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0 => {
                return Err(
                    "makes fine-grained SVM, in which the application's writes cannot be seen",
                );
            }
            (clCreateSubBuffer, &[origin, bytes]) => {
                let Place { root, rows } =
                    self.in_buffer(call, "mem", Rows::contiguous(origin, bytes))?;
                let inherited =
                    if flags & KERNEL_ACCESS == 0 { self.memory_of(call, "mem")?.flags } else { 0 };
                let flags = flags | inherited & KERNEL_ACCESS;
                return Ok(Effect::Create(
                    MemoryObject { root, whole: rows, pixels: None, flags },
                    None,
                ));
            }
            (clCreateBuffer | clCreateBufferWithProperties | clSVMAlloc, _) => {
                let whole = Rows::contiguous(0, call.number("size"));
                (own(whole, None)?, whole)
            }
            _ => {
                let (pixels, size, pitches) =
                    image_of(call).ok_or("makes an image of an unknown format or type")?;
                let host = pixels.rows(size, pitches);
                let mut image = own(pixels.rows(size, [0, 0]), Some(pixels))?;
                if let Some(parent) = call.object("shape").map(|id| &self.memory.objects[&id]) {
                    let rows = if parent.pixels.is_some() { Some(parent.whole) } else { host };
                    let rows =
                        rows.filter(|rows| rows.bytes() == image.whole.bytes()).ok_or(OUTSIDE)?;
                    image.whole = Rows { start: parent.whole.start, ..rows };
                    image.root = parent.root;
                    (image.whole.end() <= parent.whole.end()).then_some(()).ok_or(OUTSIDE)?;
                }
                (image, host)
            }
        };
        match (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR), call.get("host")) {
            (0, Argument::Null) => Ok(Effect::Create(object, None)),
            (0, _) => Err("has host memory, and no flag that takes it"),
            _ => Ok(Effect::Create(object, Some(data(call, "host", host)?))),
        }
    }

    fn unmap(&self, call: &RecordedCall, argument: &Argument) -> Result<Effect, Refusal> {
        const UNMAPPED: Refusal = "unmaps what is not mapped";
        let Argument::Mapping(id, data) = argument else { return Err(UNMAPPED) };
        let (map, mapping) = (&self.calls[self.objects[*id].made_by], &self.memory.mappings[id]);
        match data {
            _ if map.object("mem") != call.object("mem") => Err(UNMAPPED),
            Some(Data::Bytes(bytes)) if bytes.len() as u64 != mapping.place.rows.bytes() => {
                Err(NO_DATA)
            }
            _ => {
                in_host(Some(mapping.place.rows.packed())).map(|_| Effect::Unmap(*id, data.clone()))
            }
        }
    }

    fn svm_copy(&self, call: &RecordedCall) -> Result<Effect, Refusal> {
        let host = Rows::contiguous(0, call.number("size"));
        match (call.get("to"), call.get("from")) {
            (Argument::Svm(..), Argument::Svm(..)) => {
                copy(self.in_svm(call, "from")?, self.in_svm(call, "to")?)
            }
            (Argument::Given, Argument::Svm(..)) => {
                Ok(Effect::Read(self.in_svm(call, "from")?, in_host(host)?))
            }
            _ => {
                let (data, host) = data(call, "from", host)?;
                Ok(Effect::Write(self.in_svm(call, "to")?, data, host))
            }
        }
    }

    /// Unlike a release, it does not wait for commands.
    fn free(&self, call: &RecordedCall) -> Result<Effect, Refusal> {
        let svm = call.object("svm").ok_or(OUTSIDE)?;
        match self.memory.commands_on(svm).all(|command| self.end_known_to(command, call).is_some())
        {
            true => Ok(Effect::Free(svm)),
            false => Err("frees memory that a command may still use"),
        }
    }
}

/// The pixels, the size and the pitches in host memory.
fn image_of(call: &RecordedCall) -> Option<(Pixels, [u64; 3], [u64; 2])> {
    let given =
        ["width", "height", "depth", "", "row_pitch", "slice_pitch"].map(|it| call.number(it));
    let (image_type, [width, height, depth, layers, row_pitch, slice_pitch]) =
        match call.get("shape") {
            Argument::Shape(shape) => (shape.0, shape.1),
            _ if call.call == clCreateImage2D => (IMAGE_2D, given),
            _ => (IMAGE_3D, given),
        };
    let &[order, channel_type] = call.numbers("format") else { return None };
    let pixels = Pixels::of(order as u32, channel_type as u32, image_type)?;
    Some((
        pixels,
        whole_image(image_type, [width, height, depth, layers])?,
        [row_pitch, slice_pitch],
    ))
}

fn packed_at(image: Place, start: u64) -> Option<Rows> {
    let Rows { row_bytes, rows, slices, .. } = image.rows;
    Rows::rectangle([start, 0, 0], [row_bytes, rows, slices], [0, 0])
}

fn transfer(call: &RecordedCall, place: Place, host: Option<Rows>) -> Result<Effect, Refusal> {
    match (call.call, call.get("host")) {
        (clEnqueueReadBuffer | clEnqueueReadBufferRect | clEnqueueReadImage, Argument::Given) => {
            Ok(Effect::Read(place, in_host(host)?))
        }
        (clEnqueueWriteBuffer | clEnqueueWriteBufferRect | clEnqueueWriteImage, _) => {
            data(call, "host", host).map(|(data, host)| Effect::Write(place, data, host))
        }
        _ => Err(NO_DATA),
    }
}

fn copy(from: Place, to: Place) -> Result<Effect, Refusal> {
    let has_gaps = from.rows.has_gaps() || to.rows.has_gaps();
    let overlaps =
        from.root == to.root && from.rows.start < to.rows.end() && to.rows.start < from.rows.end();
    match from.rows.packed() == to.rows.packed() {
        true if overlaps && !has_gaps => Err("copies between regions that overlap"),
        true => Ok(Effect::Copy(from, to)),
        false => Err("copies between images of different formats"),
    }
}

fn fill(call: &RecordedCall, place: Place) -> Result<Effect, Refusal> {
    let Argument::Blobs(pattern) = call.get("pattern") else { return Err(NO_DATA) };
    let period = pattern[0].len() as u64;
    match period.is_power_of_two() && period <= 128 && place.rows.bytes().is_multiple_of(period) {
        true => Ok(Effect::Fill(place, Some(pattern[0].clone()))),
        false => Err("fills a region that its pattern does not divide"),
    }
}
