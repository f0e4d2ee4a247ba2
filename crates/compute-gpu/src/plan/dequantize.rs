//! Expands quantised weights, and says what every kernel needs of their blocks.

use bytemuck::{Pod, Zeroable};
use compute_core::op::{BlockFormat, Dequantize};
use compute_core::{DType, Layout, Result};

use super::module::{Family, Value, parameters};
use super::planner::View;
use super::{Module, Planner, cast};
use crate::abilities::Abilities;
use crate::driver::DevicePtr;

const THREADS: u32 = 256;
const BLOCK_VECTORS: usize = 4 * THREADS as usize;

/// GGUF's numbers for the formats that blocks.hip knows.
const GGUF_TYPES: [u16; 10] = [2, 3, 6, 7, 8, 10, 11, 12, 13, 14];

fn gguf_type(format: BlockFormat) -> Option<u16> {
    let names_it = |&number: &u16| BlockFormat::from_gguf_type(number.into()) == Some(format);
    GGUF_TYPES.into_iter().find(names_it)
}

impl Value for BlockFormat {
    fn code(self) -> u16 {
        gguf_type(self).expect("`supports` refuses any other format")
    }
}

parameters! {
    struct Parameters { dtype: DType, format: BlockFormat }
}

static FAMILY: Family<Parameters> = Family::new(
    "dequantize",
    &[
        include_str!("../../kernels/blocks.hip"),
        include_str!("../../kernels/dequantize.hip"),
    ],
);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    w: Rows,
    y: Rows,
    row_vectors: u64,
    vectors: u64,
}

/// A matrix with contiguous rows, which are `stride` bytes apart.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Rows {
    pub(super) address: DevicePtr,
    pub(super) stride: u64,
}

impl Rows {
    /// The view's rows, if they are contiguous and in order, and start at multiples of `alignment`.
    fn of(view: View, alignment: usize) -> Option<Self> {
        let (shape, strides) = (view.layout.shape(), view.layout.strides());
        let length = shape[1] as isize;
        let step = if shape[0] == 1 { length } else { strides[0] };
        let (address, stride) = (view.address(), step as u64);
        let stride = stride.wrapping_mul(view.dtype.size() as u64);
        let is_aligned = (address | stride).is_multiple_of(alignment as u64);
        (strides[1] == 1 && step >= length && is_aligned).then_some(Self { address, stride })
    }

    /// The view's rows if they will do as they are, and else those of a copy in `dtype`.
    pub(super) fn of_input(
        planner: &mut Planner<'_>,
        view: View,
        dtype: DType,
        alignment: usize,
    ) -> Result<Self> {
        match Self::of(view, alignment) {
            Some(rows) if dtype == view.dtype => Ok(rows),
            _ => Self::of_copy(planner, view, dtype),
        }
    }

    pub(super) fn of_copy(planner: &mut Planner<'_>, view: View, dtype: DType) -> Result<Self> {
        let layout = Layout::contiguous(view.layout.shape())?;
        let copy = planner.scratch_view(dtype, &layout)?;
        cast::cast(planner, view, copy)?;
        Ok(Self::contiguous(copy))
    }

    pub(super) fn contiguous(view: View) -> Self {
        Self {
            address: view.address(),
            stride: (view.layout.shape()[1] * view.dtype.size()) as u64,
        }
    }
}

pub(super) fn knows(format: BlockFormat) -> bool {
    gguf_type(format).is_some()
}

/// What the kernels take the address of every block to be a multiple of.
pub(super) fn alignment(format: BlockFormat) -> usize {
    1 << format.block_bytes().trailing_zeros()
}

pub(super) fn supports(op: &Dequantize) -> bool {
    knows(op.format())
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Dequantize) -> Result<()> {
    let (format, w, y) = (op.format(), planner.input(op.w()), planner.output(op.y()));
    let w = Rows::of_input(planner, w, DType::U8, alignment(format))?;
    let shape = [y.layout.shape()[0], y.layout.shape()[1]];
    if let Some(rows) = Rows::of(y, 16) {
        expand(planner, (format, w), (y.dtype, rows), shape);
        return Ok(());
    }
    let layout = Layout::contiguous(&shape)?;
    let whole = planner.scratch_view(y.dtype, &layout)?;
    expand(
        planner,
        (format, w),
        (y.dtype, Rows::contiguous(whole)),
        shape,
    );
    cast::cast(planner, whole, y)
}

/// The rows of `y` must start at multiples of 16 bytes.
pub(super) fn expand(
    planner: &mut Planner<'_>,
    (format, w): (BlockFormat, Rows),
    (dtype, y): (DType, Rows),
    [n, k]: [usize; 2],
) {
    let row_vectors = k * dtype.size() / 16;
    let arguments = Arguments {
        w,
        y,
        row_vectors: row_vectors as u64,
        vectors: (n * row_vectors) as u64,
    };
    let module = FAMILY.module(Parameters { dtype, format });
    let blocks = (n * row_vectors).div_ceil(BLOCK_VECTORS);
    planner.launch(module, "dequantize", blocks, THREADS, &arguments);
    planner.start_early();
}

/// With the samples of the products, these have every format.
pub(super) fn sample_modules(_: &Abilities) -> [Module; 3] {
    [
        (DType::F32, BlockFormat::Q5_0),
        (DType::F16, BlockFormat::Q2K),
        (DType::BF16, BlockFormat::Q5_1),
    ]
    .map(|(dtype, format)| FAMILY.module(Parameters { dtype, format }))
}
