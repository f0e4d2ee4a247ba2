//! How rows are shared out among threads, for the kernels that hold a row in registers.

use bytemuck::{Pod, Zeroable};
use compute_core::op::Operand;
use compute_core::{DType, GpuInfo, Layout, Result};

use super::module::{Family, dtype_code};
use super::planner::View;
use super::{Module, Planner, cast};

pub(super) const SOURCE: &str = include_str!("../../kernels/rows.hip");

/// A family's parameters are these, with its own switch for a second input at the end.
pub(super) const fn parameters(second_input: &'static str) -> [&'static str; 9] {
    [
        "DTYPE",
        "PARAMETER_DTYPE",
        "VECTORS",
        "BATCH",
        "EDGES",
        "SHIFTED",
        "SPLIT",
        "MAX_THREADS",
        second_input,
    ]
}

const ROW_AXES: usize = 3;

pub(super) fn knob(name: &str, default: usize) -> usize {
    std::env::var(name)
        .ok()
        .and_then(|v| v.parse().ok())
        .unwrap_or(default)
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Stream {
    address: u64,
    stride: [i64; ROW_AXES],
}

impl Stream {
    pub(super) fn new(address: u64, starts: &Layout, element_size: usize) -> Self {
        let strides = starts
            .strides()
            .iter()
            .map(|&stride| stride as i64 * element_size as i64);
        Self {
            address,
            stride: right_aligned(strides, 0),
        }
    }

    pub(super) fn of(view: &View, starts: &Layout) -> Self {
        Self::new(view.address(), starts, view.dtype.size())
    }

    /// A vector that is the same for every row.
    pub(super) fn repeated(address: u64) -> Self {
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

fn right_aligned<T: Copy>(values: impl DoubleEndedIterator<Item = T>, filler: T) -> [T; ROW_AXES] {
    let mut axes = [filler; ROW_AXES];
    axes.iter_mut()
        .rev()
        .zip(values.rev())
        .for_each(|(axis, value)| *axis = value);
    axes
}

/// Where the rows of each layout start, in as few axes as they can share.
pub(super) fn row_starts<const COUNT: usize>(layouts: [&Layout; COUNT]) -> [Layout; COUNT] {
    let mut starts = layouts.map(|layout| layout.rows().0);
    Layout::coalesce(&mut starts);
    starts
}

/// Whether the kernels can address these rows as they lie.
pub(super) fn supports<'a, const COUNT: usize>(
    mut operands: impl Iterator<Item = &'a Operand>,
    layouts: [&Layout; COUNT],
) -> bool {
    operands.all(|operand| operand.layout().strides().last() == Some(&1))
        && (layouts[0].rank() <= ROW_AXES + 1 || row_starts(layouts)[0].rank() <= ROW_AXES)
}

/// `view` if it has `dtype` and may be read by whole aligned vectors; or else a copy that does.
pub(super) fn readable(planner: &mut Planner<'_>, view: View, dtype: DType) -> Result<View> {
    if view.dtype == dtype && view.is_padded() {
        return Ok(view);
    }
    let copy = planner.scratch(dtype, view.layout.shape())?;
    cast::plan_cast(planner, view, copy)?;
    Ok(copy)
}

/// How the operands' rows lie against 16-byte vectors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Alignment {
    /// Every row is whole vectors.
    Aligned,
    /// Rows start or end inside a vector, at the same place in the data and the output.
    Ragged,
    /// The data is aligned differently from the output.
    Shifted,
}

impl Alignment {
    pub(super) fn of(
        row_bytes: usize,
        output: &Stream,
        data: &[Stream],
        parameters: &[Stream],
    ) -> Self {
        let aligned = |stream: &Stream| stream.in_step_with(&Stream::default());
        if !data.iter().all(|stream| stream.in_step_with(output)) {
            Self::Shifted
        } else if row_bytes.is_multiple_of(16) && aligned(output) && parameters.iter().all(aligned)
        {
            Self::Aligned
        } else {
            Self::Ragged
        }
    }
}

/// What a kernel is specialised on, apart from the width.
#[derive(Clone, Copy)]
pub(super) struct Class {
    pub(super) family: &'static Family,
    pub(super) dtype: DType,
    pub(super) parameter_dtype: DType,
    pub(super) alignment: Alignment,
    pub(super) second_input: bool,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Rows {
    count: u64,
    inner: [u64; 2],
    width: u64,
    segments: u64,
    blocks: u64,
    segment_width: u32,
    group: u32,
    groups_per_block: u32,
    prefetch_distance: u32,
}

/// A module, and the launch geometry that goes with it.
pub(super) struct RowPlan {
    pub(super) rows: Rows,
    module: Module,
}

impl Class {
    fn module(&self, vectors: usize, edges: usize, split: bool) -> Module {
        let shifted = self.alignment == Alignment::Shifted;
        let loads = (1 + usize::from(shifted)) * (1 + usize::from(self.second_input));
        self.family.module([
            dtype_code(self.dtype),
            dtype_code(self.parameter_dtype),
            vectors as u32,
            (knob("K_RAW", 8) / loads).clamp(1, vectors) as u32,
            edges as u32,
            shifted.into(),
            split.into(),
            knob("K_MAX", 1024) as u32,
            self.second_input.into(),
        ])
    }

    pub(super) fn plan(&self, gpu: &GpuInfo, starts: &Layout, width: usize) -> RowPlan {
        let (count, wide) = (starts.len(), 16 / self.dtype.size());
        let wave = gpu.wave_size as usize;
        let most_threads = gpu.max_threads_per_block.min(knob("K_MAX", 1024) as u32) as usize;
        let most_vectors = (32 / wide).min(8);
        let split = width > most_threads * most_vectors * wide;
        let mut per_thread = knob("K_VEC", 4);
        let segment_width = if split {
            knob("K_SEG", 256) * per_thread * wide
        } else {
            width
        };
        let vectors = (segment_width / wide).max(1);
        if vectors > per_thread * most_threads {
            per_thread = most_vectors;
        }
        let edge_elements = if self.alignment == Alignment::Aligned {
            0
        } else {
            2 * wide
        };
        let threads = vectors
            .div_ceil(per_thread)
            .max(edge_elements / 4)
            .max(knob("K_MING", 1));
        let group = if threads <= wave {
            threads.next_power_of_two()
        } else {
            threads.next_multiple_of(wave)
        };
        let edges = edge_elements.div_ceil(group);
        let groups_per_block = if group > wave {
            1
        } else {
            knob("K_BLOCK", 128) / group
        };
        let segments = width.div_ceil(segment_width);
        let [_, middle, inner] = right_aligned(starts.shape().iter().map(|&size| size as u64), 1);
        let rows = Rows {
            count: count as u64,
            inner: [middle, inner],
            width: width as u64,
            segments: segments as u64,
            blocks: (count.div_ceil(groups_per_block) * segments) as u64,
            segment_width: segment_width as u32,
            group: group as u32,
            groups_per_block: groups_per_block as u32,
            prefetch_distance: if split {
                0
            } else {
                (knob("K_PRE", 0) * 1024 * gpu.compute_units as usize / (width * self.dtype.size()))
                    as u32
            },
        };
        RowPlan {
            rows,
            module: self.module(per_thread, edges, split),
        }
    }
}

impl RowPlan {
    /// Memory for a result of `size` bytes from each segment, if rows are split.
    pub(super) fn partials(&self, planner: &mut Planner<'_>, size: usize) -> Result<u64> {
        if self.rows.segments == 1 {
            return Ok(0);
        }
        let count = (self.rows.count * self.rows.segments) as usize;
        Ok(planner.resources.scratch(count * size)?.address)
    }

    /// `finish` is the argument of a split row's last launch.
    pub(super) fn launch<A: Pod>(&self, planner: &mut Planner<'_>, argument: &A, finish: &A) {
        let (blocks, threads) = (
            self.rows.blocks as usize,
            self.rows.group * self.rows.groups_per_block,
        );
        if self.rows.segments == 1 {
            return planner.launch(self.module, "whole_rows", blocks, threads, argument);
        }
        planner.launch(self.module, "measure_segments", blocks, threads, argument);
        planner.launch(
            self.module,
            "merge_segments",
            self.rows.count as usize,
            threads,
            argument,
        );
        planner.launch(self.module, "finish_segments", blocks, threads, finish);
    }
}

/// The modules of `family` for a spread of dtypes, alignments and widths.
pub(super) fn sample_modules(family: &'static Family) -> Vec<Module> {
    let mut modules = Vec::new();
    for &dtype in DType::FLOATS {
        let class = |alignment, second_input| Class {
            family,
            dtype,
            parameter_dtype: dtype,
            alignment,
            second_input,
        };
        modules.push(class(Alignment::Aligned, false).module(4, 0, false));
        modules.push(class(Alignment::Shifted, true).module(4, 1, false));
        modules.push(class(Alignment::Ragged, true).module(4, 1, true));
    }
    modules
}
