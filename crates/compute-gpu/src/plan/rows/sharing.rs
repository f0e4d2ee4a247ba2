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
        "EARLY",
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
    /// Whether each column has a weight or a bias to load.
    pub(in crate::plan) is_norm: bool,
}

pub(super) struct Sharing {
    pub(super) segment_width: usize,
    pub(super) group: usize,
    pub(super) groups_per_block: usize,
    pub(super) prefetch_distance: usize,
    vectors: usize,
    edges: usize,
    split: bool,
}

impl Sharing {
    pub(super) fn new(class: &Class, gpu: &GpuInfo, width: usize) -> Self {
        let (wave, wide) = (gpu.wave_size as usize, 16 / class.dtype.size());
        let Alignment { ragged, shifted } = class.alignment;
        let inputs = 1 + usize::from(class.second_input);
        let most_threads = gpu.max_threads_per_block.min(1024) as usize;
        let row_vectors = (width / wide).max(1);
        let half = class.dtype.is_half();
        let vectors = knob(
            "VEC",
            match row_vectors {
                ..=8 => 2,
                ..=32 if ragged => 2,
                65..=96 if half && class.second_input => 3,
                _ if half && class.second_input => 2,
                _ if !half
                    && !shifted
                    && !class.second_input
                    && (4 * most_threads + 1..=8 * most_threads).contains(&row_vectors) =>
                {
                    8
                }
                _ => 4,
            },
        );
        let split = row_vectors > vectors * most_threads;
        let segment_threads = knob(
            "SEG",
            if row_vectors <= vectors * 256 * 16 {
                256
            } else {
                512
            },
        )
        .min(most_threads);
        let segments = if split {
            width.div_ceil(segment_threads * vectors * wide)
        } else {
            1
        };
        let segment_width = if split {
            width.div_ceil(segments).next_multiple_of(wide * wave)
        } else {
            width
        };
        let threads = (segment_width / wide).div_ceil(vectors).max(4);
        let group = if threads <= wave {
            threads.next_power_of_two()
        } else {
            threads.next_multiple_of(wave)
        };
        let prefetched = knob("PRE", 40) * 1024 * gpu.compute_units as usize;
        // A head and a tail are each less than a vector, and leave whole vectors between them.
        let edge_elements = width % wide
            + if width % wide == wide - 1 && !split {
                0
            } else {
                wide
            };
        let mut sharing = Self {
            segment_width,
            group,
            groups_per_block: if group > wave || split {
                1
            } else {
                128 / group
            },
            prefetch_distance: 0,
            vectors,
            edges: if ragged {
                edge_elements.div_ceil(group).max(1)
            } else {
                0
            },
            split,
        };
        if group >= knob("PREG", 16) && prefetched > 0 && segments <= sharing.segments_at_once(gpu)
        {
            sharing.prefetch_distance = (prefetched / (inputs * width * class.dtype.size())).max(1);
        }
        sharing
    }

    pub(super) fn segments_at_once(&self, gpu: &GpuInfo) -> usize {
        (gpu.compute_units as usize * knob("ONCE", 576) / self.group).max(1)
    }

    pub(super) fn module(&self, class: &Class) -> Module {
        let shifted = class.alignment.shifted;
        let loads = (1 + usize::from(shifted)) * (1 + usize::from(class.second_input));
        class.family.module([
            dtype_code(class.dtype),
            dtype_code(class.parameter_dtype),
            self.vectors as u32,
            (knob("RAW", 8) / loads).min(self.vectors) as u32,
            self.edges as u32,
            shifted.into(),
            self.split.into(),
            knob("EARLY", 0) as u32,
            if self.group <= 16 {
                self.group as u32
            } else {
                0
            },
            1024,
            knob("MINB", (shifted && !class.is_norm).into()) as u32,
            class.second_input.into(),
        ])
    }
}

/// The modules of `family` for a spread of dtypes, alignments and widths.
pub(in crate::plan) fn sample_modules(family: &'static Family) -> Vec<Module> {
    let mut gpu = GpuInfo::default();
    (gpu.wave_size, gpu.compute_units, gpu.max_threads_per_block) = (32, 1, 1024);
    let samples = [
        (
            Alignment {
                ragged: false,
                shifted: false,
            },
            false,
            4096,
        ),
        (
            Alignment {
                ragged: true,
                shifted: false,
            },
            false,
            65,
        ),
        (
            Alignment {
                ragged: true,
                shifted: true,
            },
            true,
            100_000,
        ),
    ];
    let of_dtype = |&dtype: &DType| {
        samples.map(|(alignment, second_input, width)| {
            let class = Class {
                family,
                dtype,
                parameter_dtype: dtype,
                alignment,
                second_input,
                is_norm: family.name == "norm",
            };
            Sharing::new(&class, &gpu, width).module(&class)
        })
    };
    DType::FLOATS.iter().flat_map(of_dtype).collect()
}
