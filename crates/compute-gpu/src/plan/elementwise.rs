//! The walk over strided operands that the elementwise kernels share.

use bytemuck::{Pod, Zeroable};
use compute_core::{Layout, MAX_RANK, Result};

use super::divisor::Divisor;
use super::planner::View;
use super::{Module, Planner, brick};

/// It needs the parameters `bricks` and `chunks`.
pub(super) const SOURCE: &str = concat!(
    kernel_files!("shifted", "divisor", "chunk"),
    "#if BRICKS\n",
    kernel_files!("transfer", "brick", "brick_walk"),
    "#else\n",
    kernel_files!("elementwise"),
    "#endif\n",
);
pub(super) const THREADS: u32 = 256;

const OUTER_AXES: usize = MAX_RANK - 1;
const SMALL_AXES: usize = 4;
/// With the few elements by which a chunk may overhang its row, these positions fit 31 bits.
const SMALL_EXTENT: usize = 1 << 30;
/// Shorter rows than these, in bytes, are better taken by bricks: if they are whole vectors, and if not.
const SHORT_ROW: usize = 128;
const SHORT_RAGGED_ROW: usize = 1024;

/// A kernel that has both walks.
pub(super) struct Kernel<M> {
    /// Gives the module, by whether it takes bricks.
    pub(super) module: M,
    pub(super) entry: &'static str,
    /// The elements of a chunk, which are a power of two. In bricks it is one vector of the output at most.
    pub(super) chunk: usize,
    /// The chunks that a thread takes at once, outside bricks.
    pub(super) in_flight: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Arguments<W, O>(pub(super) W, pub(super) O);

impl<M: Fn(bool) -> Module> Kernel<M> {
    /// The output is the first view. `options` follow the walk in the kernel's argument.
    #[inline]
    pub(super) fn launch<const COUNT: usize>(
        &self,
        planner: &mut Planner<'_>,
        views: [&View; COUNT],
        options: impl Pod,
    ) -> Result<()> {
        let walk = match views.iter().all(|view| view.layout.is_contiguous()) {
            true => Walk::contiguous(views, self.chunk),
            false => {
                let layouts = in_memory_order(views.map(|view| *view.layout))?;
                if wants_bricks(&views, &layouts) {
                    let (walk, bytes) =
                        by_bricks(&views, &layouts, self.chunk.min(16 / views[0].dtype.size()));
                    let blocks = walk.grid.bricks as usize;
                    planner.launch(
                        (self.module)(true),
                        self.entry,
                        blocks,
                        THREADS,
                        &Arguments(walk, options),
                    );
                    planner.share_memory(bytes);
                    planner.start_early();
                    return Ok(());
                }
                Walk::sorted(views, &layouts, self.chunk)
            }
        };
        walk.launch(
            planner,
            ((self.module)(false), self.entry),
            self.in_flight,
            &Arguments(walk, options),
        );
        Ok(())
    }
}

/// `layouts` are those of the views, [`in_memory_order`].
pub(super) fn wants_bricks(views: &[&View], layouts: &[Layout]) -> bool {
    let (outer, width, step) = layouts[0].split_last_axis();
    let size = views
        .iter()
        .fold(1, |size, view| view.dtype.size().max(size));
    let is_short = width * size
        < if (width * size).is_multiple_of(16) {
            SHORT_ROW
        } else {
            SHORT_RAGGED_ROW
        };
    let crosses = |layout: &Layout| layout.strides().last().is_some_and(|step| step.abs() > 1);
    outer.rank() > 0
        && step == 1
        && (is_short || layouts.iter().any(crosses))
        && brick::suits_output(&layouts[0])
        && layouts[1..].iter().all(brick::suits)
        && views[1..].iter().all(|input| input.is_padded())
}

fn by_bricks(views: &[&View], layouts: &[Layout], chunk: usize) -> (brick::Walk, usize) {
    let operands = views
        .iter()
        .zip(layouts)
        .map(|(view, layout)| brick::Operand::new(view, layout));
    brick::walk(layouts[0].shape(), &operands.collect::<Vec<_>>(), chunk)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Operand {
    address: u64,
    step: i64,
    stride: [i64; OUTER_AXES],
    padded: u64,
}

/// `Walk<COUNT>` of elementwise.hip. The output is operand 0.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Walk<const COUNT: usize> {
    chunks: u64,
    chunks_per_row: u64,
    width: u64,
    outer_axes: u32,
    plain: u32,
    size: [u64; OUTER_AXES],
    small: [Divisor; SMALL_AXES],
    operand: [Operand; COUNT],
}

impl<const COUNT: usize> Walk<COUNT> {
    /// Walks `views` in the order of the first one's memory, `chunk` elements at a time, which is
    /// a power of two.
    #[inline]
    pub(super) fn new(views: [&View; COUNT], chunk: usize) -> Result<Self> {
        if views.iter().all(|view| view.layout.is_contiguous()) {
            return Ok(Self::contiguous(views, chunk));
        }
        let layouts = in_memory_order(views.map(|view| *view.layout))?;
        Ok(Self::sorted(views, &layouts, chunk))
    }

    #[inline]
    fn contiguous(views: [&View; COUNT], chunk: usize) -> Self {
        Self::along(views, &[views[0].layout.len()], [&[1]; COUNT], chunk)
    }

    fn sorted(views: [&View; COUNT], layouts: &[Layout; COUNT], chunk: usize) -> Self {
        let strides = layouts.each_ref().map(Layout::strides);
        let mut walk = Self::along(views, layouts[0].shape(), strides, chunk);
        let is_small = |layout: &Layout| {
            layout.extent() <= SMALL_EXTENT
                && (chunk * layout.split_last_axis().2.unsigned_abs()) < SMALL_EXTENT
        };
        if (1..=SMALL_AXES as u32).contains(&{ walk.outer_axes }) && layouts.iter().all(is_small) {
            let [first, second, third, ..] = walk.size;
            walk.small = [walk.chunks_per_row, first, second, third]
                .map(|size| Divisor::new(size.max(1) as usize));
        }
        walk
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
            small: Zeroable::zeroed(),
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
fn innermost_first<T: Copy + Default>(
    outermost_first: impl DoubleEndedIterator<Item = T>,
) -> [T; OUTER_AXES] {
    let mut values = outermost_first.rev();
    std::array::from_fn(|_| values.next().unwrap_or_default())
}
