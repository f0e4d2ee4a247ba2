//! How rows are shared out among threads. The figures are shares of a copy's speed on an H100.

use compute_core::{DType, GpuInfo};

use super::Alignment;
use crate::plan::Module;
use crate::plan::module::{Family, dtype_code};

/// A family's parameters are these, with its own switch for a second input at the end.
pub(in crate::plan) const fn parameters(second_input: &'static str) -> [&'static str; 12] {
    [
        "DTYPE",
        "PARAMETER_DTYPE",
        "VECTORS",
        "BATCH",
        "EDGES",
        "SHIFTED",
        "SPLIT",
        "REPEATS",
        "GROUP",
        "MAX_THREADS",
        "MIN_BLOCKS",
        second_input,
    ]
}

fn knob(name: &str, default: usize) -> usize {
    let t = std::thread::current();
    t.name()
        .unwrap_or("")
        .split(',')
        .find_map(|kv| kv.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
        .unwrap_or(default)
}

/// What a kernel is specialised on, apart from the width.
#[derive(Clone, Copy)]
pub(in crate::plan) struct Class {
    pub(in crate::plan) family: &'static Family,
    pub(in crate::plan) dtype: DType,
    pub(in crate::plan) parameter_dtype: DType,
    pub(in crate::plan) alignment: Alignment,
    pub(in crate::plan) second_input: bool,
}

pub(super) struct Sharing {
    pub(super) segment_width: usize,
    pub(super) group: usize,
    pub(super) groups_per_block: usize,
    pub(super) prefetch_distance: usize,
    vectors: usize,
    edges: usize,
    split: bool,
    may_repeat: bool,
}

impl Sharing {
    pub(super) fn new(class: &Class, gpu: &GpuInfo, width: usize) -> Self {
        let (wave, wide) = (gpu.wave_size as usize, 16 / class.dtype.size());
        let ragged = class.alignment != Alignment::Aligned;
        let inputs = 1 + usize::from(class.second_input);
        let row_vectors = (width / wide).max(1);
        let may_repeat = ragged && row_vectors <= knob("REP", 32);
        let light = may_repeat || row_vectors <= 8 || (class.second_input && class.dtype.is_half());
        let vectors = knob("VEC", if light { 2 } else { 4 });
        let split = row_vectors > vectors * knob("WHOLE", 512);
        let segment_width = if split {
            width
                .div_ceil(width.div_ceil(knob("SEG", 256) * vectors * wide))
                .next_multiple_of(wide)
        } else {
            width
        };
        let threads = (segment_width / wide)
            .div_ceil(vectors)
            .max(knob("MING", 4));
        let group = if threads <= wave {
            threads.next_power_of_two()
        } else {
            threads.next_multiple_of(wave)
        };
        let prefetched =
            knob("PRE", if row_vectors >= 64 { 24 } else { 0 }) * 1024 * gpu.compute_units as usize;
        Self {
            segment_width,
            group,
            groups_per_block: if group > wave || split {
                1
            } else {
                (8 * group).max(128).min(256) / group
            },
            prefetch_distance: prefetched / (inputs * width * class.dtype.size()),
            vectors,
            edges: if ragged {
                (2 * wide).div_ceil(group)
            } else {
                0
            },
            split,
            may_repeat: may_repeat && group <= 32,
        }
    }

    pub(super) fn repeats(&self, gpu: &GpuInfo, count: usize) -> usize {
        let blocks_per_unit = count / self.groups_per_block / gpu.compute_units as usize;
        if self.may_repeat {
            (blocks_per_unit / 16).clamp(1, knob("NREP", 4))
        } else {
            1
        }
    }

    pub(super) fn segments_at_once(&self, gpu: &GpuInfo) -> usize {
        gpu.compute_units as usize * knob("ONCE", 576) / self.group
    }

    pub(super) fn module(&self, class: &Class) -> Module {
        let shifted = class.alignment == Alignment::Shifted;
        let loads = (1 + usize::from(shifted)) * (1 + usize::from(class.second_input));
        class.family.module([
            dtype_code(class.dtype),
            dtype_code(class.parameter_dtype),
            self.vectors as u32,
            (8 / loads).min(self.vectors) as u32,
            self.edges as u32,
            shifted.into(),
            self.split.into(),
            self.may_repeat.into(),
            if self.group <= 16 {
                self.group as u32
            } else {
                0
            },
            knob("MAX", 1024) as u32,
            knob("MINB", shifted.into()) as u32,
            class.second_input.into(),
        ])
    }
}

/// The modules of `family` for a spread of dtypes, alignments and widths.
pub(in crate::plan) fn sample_modules(family: &'static Family) -> Vec<Module> {
    let mut gpu = GpuInfo::default();
    (gpu.wave_size, gpu.compute_units, gpu.max_threads_per_block) = (32, 1, 1024);
    let samples = [
        (Alignment::Aligned, false, 4096),
        (Alignment::Ragged, false, 65),
        (Alignment::Shifted, true, 100_000),
    ];
    let of_dtype = |&dtype: &DType| {
        samples.map(|(alignment, second_input, width)| {
            let class = Class {
                family,
                dtype,
                parameter_dtype: dtype,
                alignment,
                second_input,
            };
            Sharing::new(&class, &gpu, width).module(&class)
        })
    };
    DType::FLOATS.iter().flat_map(of_dtype).collect()
}
