//! Passes as products with their windows, in the words of `windows.hip`.

use bytemuck::{Pod, Zeroable};
use compute_core::op::{self, Conv, ConvPass};
use compute_core::{DType, Result};

use super::packed::{ORDER_OF_WEIGHT, ORDER_OF_X, Packed, is_packed};
use crate::abilities::Abilities;
use crate::plan::divisor::Divisor;
use crate::plan::matmul::argument::Argument;
use crate::plan::matmul::product::{Axis, MAX_BATCH_AXES, Matrix, Product};
use crate::plan::matmul::shapes::{self, Shape};
use crate::plan::matmul::tiles::{self, Access};
use crate::plan::matmul::{finish, fma};
use crate::plan::module::Family;
use crate::plan::planner::View;
use crate::plan::{Module, Planner};

static TILES: Family<tiles::Parameters> = family!(
    "conv_tiles",
    "tile",
    "transfer",
    "panel",
    "tile_block",
    "divisor",
    "windows"
);
static FMA: Family<fma::Parameters> = family!("conv_fma", "fma_block", "divisor", "windows");

/// The kernels count places, offsets and columns in 32 bits.
const MOST_COUNTED: usize = 1 << 29;

/// A batch goes in parts whose packed `x` has about this many elements, which bounds the scratch.
const MOST_PACKED: usize = 1 << 26;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sweep {
    outputs: Divisor,
    taps: Divisor,
    len: i32,
    origin: i32,
    stride: i32,
    dilation: i32,
    pitch: i32,
}

impl Sweep {
    fn new(sweep: op::Sweep, pitch: i64) -> Self {
        Self {
            outputs: Divisor::new(sweep.outputs),
            taps: Divisor::new(sweep.taps),
            len: sweep.len as i32,
            origin: sweep.origin as i32,
            stride: sweep.stride as i32,
            dilation: sweep.dilation as i32,
            pitch: pitch as i32,
        }
    }
}

/// What follows the product in `Convolution`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Windows {
    sweeps: [Sweep; 2],
    channels: Divisor,
    padded_run: Divisor,
    runs: u32,
    image_pitch: u32,
    filters: u64,
    group_pitch: i64,
    down: u64,
    across: u64,
}

/// What one image counts for: its packed elements, or its columns.
fn size_of_image(pass: &ConvPass) -> usize {
    let (x, y) = (pass.x.shape(), pass.y.shape());
    (x[1] * x[3] * x[4])
        .saturating_mul(x[2].next_multiple_of(8))
        .max(y[3] * y[4].next_multiple_of(4))
}

pub(super) fn fits(pass: &ConvPass) -> bool {
    let reach = |it: op::Sweep| {
        it.origin.abs() + it.outputs as i64 * it.stride + it.taps as i64 * it.dilation.abs()
    };
    let depth =
        (pass.down.taps * pass.across.taps).saturating_mul(pass.x.shape()[2].next_multiple_of(8));
    reach(pass.down).max(reach(pass.across)) <= MOST_COUNTED as i64
        && depth.max(size_of_image(pass)) <= MOST_COUNTED
}

/// The passes all read the same `x`.
pub(super) fn plan(planner: &mut Planner<'_>, op: &Conv, passes: &[ConvPass]) -> Result<()> {
    let Some(size) = passes.iter().map(size_of_image).max() else {
        return Ok(());
    };
    let (x, images) = (planner.input(op.x()), passes[0].x.shape()[0]);
    let at_once = images.div_ceil(images.div_ceil((MOST_PACKED / size).max(1)));
    let first = View {
        layout: &passes[0].x.narrow(0, 0, at_once)?,
        ..x
    };
    let whole = View {
        layout: &passes[0].x,
        ..x
    };
    let packed_x = match is_packed(whole) && whole.layout.extent() <= i32::MAX as usize {
        true => None,
        false => Some(Packed::new(planner, first, ORDER_OF_X)?),
    };
    let weights = passes
        .iter()
        .map(|pass| pack_weight(planner, op, pass))
        .collect::<Result<Vec<_>>>()?;

    for start in (0..images).step_by(at_once) {
        let count = at_once.min(images - start);
        let x = View {
            layout: &whole.layout.narrow(0, start, count)?,
            ..x
        };
        packed_x
            .iter()
            .try_for_each(|packed| packed.fill_from(planner, x))?;
        let x = packed_x.as_ref().map_or(x, Packed::view);
        for (pass, packed) in passes.iter().zip(&weights) {
            let weight = packed.as_ref().map_or(
                View {
                    layout: &pass.weight,
                    ..planner.input(op.weight())
                },
                Packed::view,
            );
            let y = View {
                layout: &ConvPass::flat(&pass.y.narrow(0, start, count)?)?,
                ..planner.output(op.y())
            };
            launch(planner, op, pass, [weight, x, y])?;
        }
    }
    Ok(())
}

/// A copy of the weight, unless each filter is one aligned row already.
fn pack_weight(planner: &mut Planner<'_>, op: &Conv, pass: &ConvPass) -> Result<Option<Packed>> {
    let weight = View {
        layout: &pass.weight,
        ..planner.input(op.weight())
    };
    if is_packed(weight) && pass.weight.permute(&ORDER_OF_WEIGHT)?.is_contiguous() {
        return Ok(None);
    }
    let packed = Packed::new(planner, weight, ORDER_OF_WEIGHT)?;
    packed.fill_from(planner, weight)?;
    Ok(Some(packed))
}

fn launch(
    planner: &mut Planner<'_>,
    op: &Conv,
    pass: &ConvPass,
    [weight, x, y]: [View; 3],
) -> Result<()> {
    let (channels, shape) = (x.layout.shape()[2], y.layout.shape());
    let k = channels * pass.down.taps * pass.across.taps;
    let dense = |view: View| Matrix {
        address: view.address(),
        row_stride: k as i64,
        column_stride: 1,
    };
    let product = super::product(planner, op, k, [weight, x].map(dense), 0, y);
    let (runs, padded_run, groups) = (shape[0] * shape[3], product.n.next_multiple_of(4), shape[1]);
    let mut axes = [Axis::SINGLE; MAX_BATCH_AXES];
    axes[0].size = groups as u64;
    let kernel = Kernel::choose(
        planner,
        &Product {
            m: shape[2],
            n: runs * padded_run,
            axes,
            ..product
        },
    )?;

    let argument = Argument::in_parts(planner, &product, kernel.parts, kernel.depth)?;
    let (down, across) = (
        shape[2].div_ceil(kernel.rows),
        (runs * padded_run).div_ceil(kernel.columns),
    );
    let windows = Windows {
        sweeps: [
            Sweep::new(pass.down, x.stride(3)),
            Sweep::new(pass.across, x.stride(4)),
        ],
        channels: Divisor::new(channels),
        padded_run: Divisor::new(padded_run),
        runs: runs as u32,
        image_pitch: x.stride(0) as u32,
        filters: shape[2] as u64,
        group_pitch: x.stride(1),
        down: down as u64,
        across: across as u64,
    };
    let blocks = groups * argument.parts as usize * down * across;
    argument.launch(planner, kernel.entry, blocks, kernel.block, windows);
    finish::from_sums(planner, &product, &argument);
    Ok(())
}

/// What matmul would choose for a product of the same size.
struct Kernel {
    entry: (Module, &'static str),
    /// Its threads, and its dynamic shared memory.
    block: (u32, usize),
    rows: usize,
    columns: usize,
    depth: usize,
    parts: usize,
}

impl Kernel {
    fn choose(planner: &Planner<'_>, product: &Product) -> Result<Self> {
        let (card, dtype) = (planner.abilities(), product.dtype);
        let units = planner.gpu().compute_units.max(1) as usize;
        if !dtype.is_half() {
            let (side, parts) = fma::choose(product, units);
            let (entry, block) = ((fma_module(dtype, side), "conv_fma"), (fma::THREADS, 0));
            return Ok(Self {
                entry,
                block,
                rows: side,
                columns: side,
                depth: fma::PANEL_DEPTH,
                parts,
            });
        }
        let (shape, parts) = shapes::fastest(tile_shapes(dtype, card), product, units)
            .ok_or_else(|| planner.unsupported("a convolution in so little shared memory"))?;
        Ok(Self {
            entry: (tile_module(dtype, card, &shape), "conv_tiles"),
            block: (shape.waves() as u32 * card.wave_size, shape.shared_memory()),
            rows: shape.rows,
            columns: shape.columns,
            depth: shape.depth,
            parts,
        })
    }
}

/// Filters mostly come in powers of two, and pixels in plenty.
fn tile_shapes(dtype: DType, card: &Abilities) -> impl Iterator<Item = Shape> {
    let shapes = Access::ALONG_K.shapes(card.tile_unit(dtype), card);
    shapes.filter(|shape| {
        matches!(
            [shape.rows, shape.columns],
            [128 | 64, 128] | [64, 64] | [32, 32]
        )
    })
}

fn tile_module(dtype: DType, card: &Abilities, shape: &Shape) -> Module {
    TILES.module(Access::ALONG_K.parameters([dtype; 2], card.tile_unit(dtype), shape))
}

fn fma_module(dtype: DType, tile: usize) -> Module {
    FMA.module(fma::Parameters { dtype, tile })
}

pub(in crate::plan) fn sample_modules(card: &Abilities) -> Vec<Module> {
    let on_tiles =
        tile_shapes(DType::BF16, card).map(|shape| tile_module(DType::BF16, card, &shape));
    let others = [(DType::F32, 128), (DType::F32, 32), (DType::F64, 64)];
    on_tiles
        .chain(others.map(|(dtype, tile)| fma_module(dtype, tile)))
        .collect()
}
