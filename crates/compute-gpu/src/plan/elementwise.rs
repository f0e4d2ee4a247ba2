//! The walk over strided operands that the elementwise kernels share.

use bytemuck::{Pod, Zeroable};
use compute_core::{Layout, MAX_RANK, Result};

use super::planner::View;
use super::{Module, Planner};

pub(super) const SHIFTED: &str = include_str!("../../kernels/shifted.hip");
pub(super) const SOURCE: &str = include_str!("../../kernels/elementwise.hip");
pub(super) const THREADS: u32 = 256;

const OUTER_AXES: usize = MAX_RANK - 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Operand {
    address: u64,
    pub(super) step: i64,
    pub(super) stride: [i64; OUTER_AXES],
    padded: u64,
}

/// `Walk<COUNT>` of elementwise.hip. The output is operand 0.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Walk<const COUNT: usize> {
    pub(super) chunks: u64,
    pub(super) chunks_per_row: u64,
    pub(super) width: u64,
    pub(super) outer_axes: u32,
    pub(super) plain: u32,
    pub(super) size: [u64; OUTER_AXES],
    pub(super) operand: [Operand; COUNT],
}

impl<const COUNT: usize> Walk<COUNT> {
    /// Walks `views` in the order of the first one's memory, `chunk` elements at a time, which is
    /// a power of two.
    #[inline]
    pub(super) fn new(views: [&View; COUNT], chunk: usize) -> Result<Self> {
        if views.iter().all(|view| view.layout.is_contiguous()) {
            let shape = [views[0].layout.len()];
            return Ok(Self::along(views, &shape, [&[1]; COUNT], chunk));
        }
        let layouts = in_memory_order(views.map(|view| *view.layout))?;
        let strides = layouts.each_ref().map(Layout::strides);
        Ok(Self::along(views, layouts[0].shape(), strides, chunk))
    }

    /// Inlined so that little is left of it for a single axis.
    #[inline(always)]
    fn along(
        views: [&View; COUNT],
        shape: &[usize],
        strides: [&[isize]; COUNT],
        chunk: usize,
    ) -> Self {
        let (&width, outer) = shape.split_last().unwrap_or((&1, &[]));
        let mut operand = [Operand::zeroed(); COUNT];
        for (index, view) in views.iter().enumerate() {
            let (&step, strides) = strides[index].split_last().unwrap_or((&1, &[]));
            operand[index] = Operand {
                address: view.address(),
                step: step as i64,
                stride: innermost_first(strides.iter().map(|&stride| stride as i64)),
                padded: view.is_padded().into(),
            };
        }

        // A row whose output starts inside a vector needs a chunk more, at worst.
        let (output, size) = (&operand[0], views[0].dtype.size());
        let rows_agree = output
            .stride
            .iter()
            .all(|stride| stride * size as i64 % 16 == 0);
        let lead = match (output.step, rows_agree) {
            (1, true) => output.address as usize % 16 / size,
            (1, false) => 16 / size - 1,
            _ => 0,
        } & (chunk - 1);
        let chunks_per_row = (lead + width).div_ceil(chunk);
        Self {
            chunks: (chunks_per_row * outer.iter().product::<usize>()) as u64,
            chunks_per_row: chunks_per_row as u64,
            width: width as u64,
            outer_axes: outer.len() as u32,
            plain: (outer.is_empty() && operand.iter().all(|it| it.step == 1 && it.padded == 1))
                .into(),
            size: innermost_first(outer.iter().map(|&size| size as u64)),
            operand,
        }
    }

    /// Launches `entry`, whose `argument` holds this walk and whose threads take `in_flight`
    /// chunks each.
    pub(super) fn launch(
        &self,
        planner: &mut Planner<'_>,
        (module, entry): (Module, &'static str),
        in_flight: u32,
        argument: &impl Pod,
    ) {
        let blocks = self.chunks.div_ceil((THREADS * in_flight).into());
        planner.launch(module, entry, blocks as usize, THREADS, argument);
        planner.start_early();
    }
}

/// Sorts the axes by the first layout's strides, and merges those that can be.
pub(super) fn in_memory_order<const COUNT: usize>(
    mut layouts: [Layout; COUNT],
) -> Result<[Layout; COUNT]> {
    let first = layouts[0];
    if !first.is_contiguous() {
        let mut order: [usize; MAX_RANK] = std::array::from_fn(|axis| axis);
        let order = &mut order[..first.rank()];
        order.sort_by_key(|&axis| std::cmp::Reverse(first.strides()[axis].unsigned_abs()));
        for layout in &mut layouts {
            *layout = layout.permute(order)?;
        }
    }
    Layout::coalesce(&mut layouts);
    Ok(layouts)
}

#[inline]
pub(super) fn innermost_first<T: Copy + Default>(
    outermost_first: impl DoubleEndedIterator<Item = T>,
) -> [T; OUTER_AXES] {
    let mut values = outermost_first.rev();
    std::array::from_fn(|_| values.next().unwrap_or_default())
}
