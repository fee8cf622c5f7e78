//! What an expression is worth.

use std::ffi::c_void;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use opencl3::types::{cl_event, cl_image_desc};

use super::intrinsics::{free_lent, native_add};
use super::steps::Runner;
use super::{CallbackData, Location};
use crate::program::code::{Expr, ImageShape, Place, RoutineKind};

const IMAGE_SHAPE_WORDS: usize = size_of::<cl_image_desc>().div_ceil(size_of::<isize>());

impl Runner {
    #[inline]
    fn cell(&self, Place { variable, index }: &Place) -> &'static AtomicIsize {
        let process = self.frame.process;
        let Location { shared, first } = process.locations[*variable];
        let cells = if shared { &process.shared } else { &self.frame.cells };
        &cells[first + index.as_ref().map_or(0, |index| self.computed(index) as usize)]
    }

    #[inline]
    pub fn store(&self, place: &Place, value: isize) {
        self.cell(place).store(value, Release);
    }

    /// The same for a value that another thread may be waiting for.
    #[inline]
    pub fn publish(&self, place: &Place, value: isize) {
        let cell = self.cell(place);
        crate::cl::sanitizer::release(cell);
        cell.store(value, Release);
    }

    /// Nearly every argument is one of these, which then costs no call and no jump table.
    #[inline(always)]
    pub fn value(&self, expr: &Expr) -> isize {
        match expr {
            Expr::Number(number) | Expr::Named(_, number) => *number as isize,
            Expr::Get(place) => self.cell(place).load(Acquire),
            _ => self.computed(expr),
        }
    }

    fn computed(&self, expr: &Expr) -> isize {
        let process = self.frame.process;
        match expr {
            Expr::Number(_) | Expr::Named(..) | Expr::Get(_) => self.value(expr),
            Expr::Status(variable) => {
                // A driver fills the first four bytes of the cell.
                let bytes = self.cell(&(*variable).into()).load(Acquire).to_ne_bytes();
                i32::from_ne_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) as isize
            }
            Expr::Address(place) => self.cell(place).as_ptr() as isize,
            Expr::Binary(left, operator, right) => {
                operator.apply(self.value(left) as i64, self.value(right) as i64) as isize
            }
            Expr::Pick(values, index) => values[self.value(index) as usize] as isize,
            Expr::Offset(pointer, words) => self.value(pointer).wrapping_add(4 * self.value(words)),
            Expr::ByteOffset(pointer, bytes) => self.value(pointer).wrapping_add(self.value(bytes)),
            Expr::Bytes(bytes) => bytes.as_ptr() as isize,
            Expr::Noise => process.noise.as_ptr() as isize,
            // SAFETY: see the module.
            Expr::Load(pointer) => unsafe { *(self.value(pointer) as *const u32) as isize },
            Expr::Float(bits) => std::ptr::from_ref(bits) as isize,
            Expr::Text(text) => text.as_ptr() as isize,
            Expr::Source(number) => &raw const process.sources[*number] as isize,
            Expr::Platform => process.platform,
            Expr::Device => process.device,
            Expr::Thread => self.frame.thread as isize,
            Expr::Argument => self.argument,
            Expr::Callback(routine) => match process.code.routines[*routine].kind {
                RoutineKind::Notification(_) => notify as *const () as isize,
                _ => call_back as *const () as isize,
            },
            Expr::CallbackData(routine) => {
                &raw const self.frame.callback_data.get().expect("a frame has its callback_data")
                    [*routine] as isize
            }
            Expr::NativeAdd => native_add as *const () as isize,
            Expr::FreeLent => free_lent as *const () as isize,
            Expr::List(..) | Expr::Uints(..) | Expr::Shape(_) => {
                unreachable!("a list is an argument")
            }
        }
    }

    /// Fills `words` with the arguments. Their lists last until the next use of this.
    #[inline]
    pub fn arguments<'a>(&mut self, exprs: &[Expr], words: &'a mut [isize]) -> &'a [isize] {
        let mut has_lists = false;
        for (word, expr) in words.iter_mut().zip(exprs) {
            match expr {
                Expr::List(..) | Expr::Uints(..) | Expr::Shape(_) => has_lists = true,
                _ => *word = self.value(expr),
            }
        }
        if has_lists {
            self.add_lists(exprs, words);
        }
        &words[..exprs.len()]
    }

    fn add_lists(&mut self, exprs: &[Expr], words: &mut [isize]) {
        let length = |expr: &Expr| match expr {
            Expr::List(_, items) | Expr::Uints(_, items) => items.len(),
            Expr::Shape(_) => IMAGE_SHAPE_WORDS,
            _ => 0,
        };
        let mut lists = std::mem::take(&mut self.lists);
        lists.clear();
        lists.resize(exprs.iter().map(length).sum(), 0);
        let mut free = &mut lists[..];
        for (word, expr) in words.iter_mut().zip(exprs) {
            let list = free.split_off_mut(..length(expr)).expect("there is room for every list");
            match expr {
                Expr::List(_, items) => {
                    list.iter_mut().zip(items).for_each(|(to, item)| *to = self.value(item))
                }
                Expr::Uints(_, items) => {
                    let uints: &mut [u32] = bytemuck::cast_slice_mut(list);
                    uints
                        .iter_mut()
                        .zip(items)
                        .for_each(|(to, item)| *to = self.value(item) as u32);
                }
                // SAFETY: the list is as large and as aligned as a shape.
                Expr::Shape(shape) => unsafe {
                    list.as_mut_ptr().cast::<cl_image_desc>().write(self.shape(shape));
                },
                _ => continue,
            }
            *word = list.as_ptr() as isize;
        }
        self.lists = lists;
    }

    fn shape(&self, ImageShape { image_type, sizes, parent }: &ImageShape) -> cl_image_desc {
        let [width, height, depth, layers, row_pitch, slice_pitch] = sizes.map(|it| it as usize);
        cl_image_desc {
            image_type: self.value(image_type) as u32,
            image_width: width,
            image_height: height,
            image_depth: depth,
            image_array_size: layers,
            image_row_pitch: row_pitch,
            image_slice_pitch: slice_pitch,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: parent.as_ref().map_or(0, |parent| self.value(parent)) as *mut c_void,
        }
    }
}

/// # Safety
/// As for [`call_back`].
unsafe extern "C" fn notify(object: *mut c_void, site: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe { call_back(object, 0, site) }
}

/// # Safety
/// `site` must point at a [`CallbackData`].
unsafe extern "C" fn call_back(_: cl_event, status: i32, site: *mut c_void) {
    // SAFETY: the caller's promise.
    let CallbackData { frame, routine } = unsafe { &*site.cast::<CallbackData>() };
    // A fault is already on the board.
    let _ = Runner::new(frame, status as isize).run_routine(*routine);
}
