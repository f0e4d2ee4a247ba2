//! Where the rows of each operand lie.

use bytemuck::{Pod, Zeroable};
use compute_core::Layout;

use crate::plan::planner::View;

const ROW_AXES: usize = 3;

/// The axes before the last of `COUNT` layouts of one shape, merged down to three, outermost first.
pub(in crate::plan) struct RowAxes<const COUNT: usize> {
    pub(super) sizes: [u64; ROW_AXES],
    strides: [[i64; ROW_AXES]; COUNT],
}

impl<const COUNT: usize> RowAxes<COUNT> {
    /// `None` if the kernels cannot address these rows.
    #[inline]
    pub(in crate::plan) fn of(layouts: [&Layout; COUNT]) -> Option<Self> {
        let (mut sizes, mut strides) = ([1; ROW_AXES], [[0; ROW_AXES]; COUNT]);
        let mut slot = ROW_AXES;
        let outer = layouts[0].shape().iter().enumerate().rev().skip(1);
        for (axis, &size) in outer.filter(|(_, size)| **size > 1) {
            let stride = |index: usize| layouts[index].strides()[axis] as i64;
            let continues =
                |index: usize| stride(index) == strides[index][slot] * sizes[slot] as i64;
            if slot == ROW_AXES || !(0..COUNT).all(continues) {
                slot = slot.checked_sub(1)?;
                (0..COUNT).for_each(|index| strides[index][slot] = stride(index));
            }
            sizes[slot] *= size as u64;
        }
        // The kernels count the outer two in 32 bits.
        u32::try_from(sizes[0] * sizes[1])
            .is_ok()
            .then_some(Self { sizes, strides })
    }

    /// The rows of `view`, which has layout `index`.
    #[inline]
    pub(in crate::plan) fn stream(&self, index: usize, view: &View) -> Stream {
        let stride = self.strides[index].map(|stride| stride * view.dtype.size() as i64);
        Stream {
            address: view.address(),
            stride,
        }
    }

    /// A stream whose offset at each row is that row's position in layout `index`.
    pub(in crate::plan) fn counter(&self, index: usize) -> Stream {
        Stream {
            address: 0,
            stride: self.strides[index],
        }
    }
}

/// `Stream` of rows.hip.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(in crate::plan) struct Stream {
    address: u64,
    stride: [i64; ROW_AXES],
}

impl Stream {
    /// A vector that is the same for every row.
    pub(in crate::plan) fn repeated(address: u64) -> Self {
        Self {
            address,
            ..Self::default()
        }
    }

    /// Whether each of its rows starts as far into a vector as that of `other`.
    fn in_step_with(&self, other: &Self) -> bool {
        let strides = self
            .stride
            .iter()
            .zip(other.stride)
            .fold(0, |all, (a, b)| all | (a ^ b));
        ((self.address ^ other.address) | strides as u64).is_multiple_of(16)
    }
}

/// How the operands' rows lie against 16-byte vectors.
#[derive(Clone, Copy)]
pub(in crate::plan) struct Alignment {
    /// Whether a row of the output or of a parameter starts or ends inside a vector.
    pub(super) ragged: bool,
    /// Whether the data is aligned differently from the output.
    pub(super) shifted: bool,
}

impl Alignment {
    #[inline]
    pub(in crate::plan) fn of(
        row_bytes: usize,
        output: &Stream,
        data: &[Stream],
        parameters: &[Stream],
    ) -> Self {
        let aligned = |stream: &Stream| stream.in_step_with(&Stream::default());
        Self {
            ragged: !(row_bytes.is_multiple_of(16)
                && aligned(output)
                && parameters.iter().all(aligned)),
            shifted: !data.iter().all(|stream| stream.in_step_with(output)),
        }
    }
}
