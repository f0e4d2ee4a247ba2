//! How rows are shared out among threads. Counts of threads follow from the card's [`Limits`].
//! The choices among them were measured on an H100, in percent of a copy's speed.

use compute_core::DType;

use super::{Alignment, Limits};
use crate::plan::Module;
use crate::plan::module::{Family, parameters};

/// Fewer lanes leave less than 64 bytes of a row to each load: 87% against 99% at width 64.
const LEAST_GROUP: usize = 4;
/// How far ahead to prefetch, for each compute unit. 24 KiB was up to 6 points slower, and
/// 128 KiB is evicted before it is used.
const PREFETCH_BYTES_PER_UNIT: usize = 40 << 10;
/// The same for a norm with eight vectors a thread, which takes longer to come back for more.
const FAR_PREFETCH_BYTES_PER_UNIT: usize = 64 << 10;
/// The segments that a compute unit holds. Every block reads all its row's summaries, so past 16
/// segments fewer and larger ones win: 68% against 57% at 2^20 columns. One was slower than either.
const SEGMENTS_PER_UNIT: [usize; 2] = [4, 2];
const MOST_SMALL_SEGMENTS: usize = 16;

parameters! {
    /// The macros of rows.hip.
    pub(in crate::plan) struct Parameters {
        dtype: DType,
        parameter_dtype: DType,
        vectors: usize,
        batch: usize,
        edges: usize,
        shifted: bool,
        split: bool,
        group: usize,
        max_threads: usize,
        min_blocks: usize,
        /// A norm's residual, or a softmax's mask.
        second_input: bool,
    }
}

/// What a kernel is specialised on, apart from the width.
#[derive(Clone, Copy)]
pub(in crate::plan) struct Class {
    pub(in crate::plan) family: &'static Family<Parameters>,
    pub(in crate::plan) dtype: DType,
    pub(in crate::plan) parameter_dtype: DType,
    pub(in crate::plan) alignment: Alignment,
    pub(in crate::plan) second_input: bool,
    /// Whether it needs registers for a weight and a bias.
    pub(in crate::plan) is_norm: bool,
}

impl Class {
    /// The vectors that a thread takes of a row of `row_vectors`: of the counts that suit the class,
    /// the first that leaves the fewest slots empty. An empty slot costs nearly as much as a full one.
    fn vectors_per_thread(&self, row_vectors: usize, limits: &Limits) -> usize {
        let wave = limits.wave;
        let Alignment { ragged, shifted } = self.alignment;
        let (half, norm) = (self.dtype.is_half(), self.is_norm);
        let block_holds = |vectors: usize| row_vectors <= vectors * limits.block_threads;
        let unit_holds_two = |vectors: usize| 2 * row_vectors <= vectors * limits.resident_threads;
        let suitable: &[usize] = match row_vectors {
            ..=8 if self.second_input && ragged => &[1],
            ..=8 => &[2],
            // Several unaligned stores of a few lanes each are slow.
            9..=24 if self.second_input => &[2],
            9..=24 => &[2, 3],
            _ if self.second_input && block_holds(if half { 8 } else { 2 }) => &[2, 3],
            _ if self.second_input => &[4],
            25..=32 if !(half && norm) => &[2],
            _ if half && norm && ragged && row_vectors <= 5 * wave => &[4, 3, 5],
            _ if row_vectors <= 9 * wave => &[4, 3],
            _ if unit_holds_two(4) => &[4],
            // These compute for so long that a unit must hold two rows to keep memory busy.
            _ if half && norm && unit_holds_two(5) => &[5],
            _ if half && norm && unit_holds_two(6) => &[6],
            _ if half && norm && shifted && unit_holds_two(8) => &[8],
            _ if block_holds(4) => &[4],
            // Softmax holds its row widened, in twice the registers.
            _ if half && !norm => &[4],
            _ if block_holds(6) => &[6],
            _ if block_holds(8) => &[8],
            _ if norm => &[6],
            _ => &[4],
        };
        let slots = |&vectors: &usize| vectors * group_of(row_vectors.div_ceil(vectors), wave);
        let fits = |vectors: &usize| block_holds(*vectors);
        let best = suitable.iter().copied().filter(fits).min_by_key(slots);
        best.unwrap_or(suitable[0])
    }

    /// How many of its `vectors` a thread loads before it uses any: all, unless the registers are
    /// short. Unequal batches were up to 13 points slower.
    fn batch(&self, vectors: usize) -> usize {
        match (self.alignment.shifted, self.second_input, vectors) {
            (true, true, 3) => 1,
            (true, true, 4) => 2,
            (true, false, 8) if !self.dtype.is_half() => 4,
            _ => vectors,
        }
    }
}

/// The smallest group of at least `threads`: a power of two up to a wave, or else whole waves.
fn group_of(threads: usize, wave: usize) -> usize {
    if threads <= wave {
        threads.next_power_of_two().max(LEAST_GROUP)
    } else {
        threads.next_multiple_of(wave)
    }
}

pub(super) struct Sharing {
    pub(super) segment_width: usize,
    pub(super) segments: usize,
    /// Whether the device can be expected to run all the segments of a row at once.
    pub(super) together: bool,
    pub(super) group: usize,
    pub(super) groups_per_block: usize,
    pub(super) prefetch_distance: usize,
    vectors: usize,
    edges: usize,
    most_threads: usize,
}

impl Sharing {
    pub(super) fn new(class: &Class, limits: &Limits, width: usize) -> Self {
        let (wave, most_threads) = (limits.wave, limits.block_threads);
        let wide = 16 / class.dtype.size();
        let row_vectors = (width / wide).max(1);
        let vectors = class.vectors_per_thread(row_vectors, limits);

        let split = row_vectors > vectors * most_threads;
        let segment_width = if split {
            let [small, large] = SEGMENTS_PER_UNIT
                .map(|count| (limits.resident_threads / count).min(most_threads) * vectors * wide);
            let most = if width <= small * MOST_SMALL_SEGMENTS {
                small
            } else {
                large
            };
            width
                .div_ceil(width.div_ceil(most))
                .next_multiple_of(wide * wave)
        } else {
            width
        };
        let segments = width.div_ceil(segment_width);
        let group = group_of((segment_width / wide).div_ceil(vectors), wave);

        // With two f32 inputs, waiting at the full share lost to reading twice: 60% against 72%.
        let share = if class.second_input && !class.dtype.is_half() {
            2
        } else {
            1
        };
        let together = segments == 1 || segments * group * share <= limits.waiting_threads();
        let row_bytes = (1 + usize::from(class.second_input)) * width * class.dtype.size();
        let ahead = match vectors {
            _ if !limits.prefetches => 0,
            // The narrowest rows are bound by the L2's requests, so prefetching costs up to 8 points.
            _ if !together || group == LEAST_GROUP => 0,
            8 if class.is_norm => FAR_PREFETCH_BYTES_PER_UNIT,
            _ => PREFETCH_BYTES_PER_UNIT,
        };
        // A head and a tail are each less than a vector, and have whole vectors between them.
        let left_over = width % wide;
        let edge_elements = if left_over == wide - 1 && !split {
            left_over
        } else {
            left_over + wide
        };
        Self {
            segment_width,
            segments,
            together,
            group,
            groups_per_block: if group > wave || split {
                1
            } else {
                limits.small_block() / group
            },
            prefetch_distance: (limits.units * ahead).div_ceil(row_bytes),
            vectors,
            most_threads,
            edges: if class.alignment.ragged {
                edge_elements.div_ceil(group)
            } else {
                0
            },
        }
    }

    pub(super) fn module(&self, class: &Class) -> Module {
        let shifted = class.alignment.shifted;
        class.family.module(Parameters {
            dtype: class.dtype,
            parameter_dtype: class.parameter_dtype,
            vectors: self.vectors,
            batch: class.batch(self.vectors),
            edges: self.edges,
            shifted,
            split: self.segments > 1,
            group: if self.groups_per_block > 1 {
                self.group
            } else {
                0
            },
            max_threads: self.most_threads,
            // Left to itself, NVIDIA's compiler spaces out a shifted softmax's loads: 79% against 98%.
            min_blocks: (shifted && !class.is_norm).into(),
            second_input: class.second_input,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    static FAMILY: Family<Parameters> = Family::new("test", &[]);

    fn limits(wave: usize, threads: usize) -> Limits {
        Limits {
            wave,
            units: 132,
            resident_threads: threads,
            block_threads: threads,
            prefetches: wave == 32,
        }
    }

    /// Each kind of op in each dtype, at both wave sizes and with half the registers.
    fn for_each_kind(check: impl Fn(&dyn Fn(usize, bool) -> (Class, Sharing))) {
        for &dtype in DType::FLOATS {
            for kind in 0..12 {
                let (second_input, is_norm) = (kind & 1 != 0, kind & 2 != 0);
                let (wave, threads) = [(32, 1024), (64, 1024), (64, 512)][kind / 4];
                let limits = limits(wave, threads);
                check(&|width, shifted| {
                    let alignment = Alignment {
                        ragged: width * dtype.size() % 16 != 0,
                        shifted,
                    };
                    let class = Class {
                        family: &FAMILY,
                        dtype,
                        parameter_dtype: dtype,
                        alignment,
                        second_input,
                        is_norm,
                    };
                    (class, Sharing::new(&class, &limits, width))
                });
            }
        }
    }

    #[test]
    fn blocks_follow_the_card_s_waves_and_registers() {
        let class = Class {
            family: &FAMILY,
            dtype: DType::F32,
            parameter_dtype: DType::F32,
            alignment: Alignment {
                ragged: false,
                shifted: false,
            },
            second_input: false,
            is_norm: true,
        };
        // The threads of a block, the segments of a row, and whether it prefetches.
        let plan = |wave, threads, width| {
            let it = Sharing::new(&class, &limits(wave, threads), width);
            (
                it.group * it.groups_per_block,
                it.segments,
                it.prefetch_distance > 0,
            )
        };
        assert_eq!(plan(32, 1024, 256), (128, 1, true));
        assert_eq!(plan(64, 1024, 256), (256, 1, false));
        assert_eq!(plan(64, 1024, 32768), (1024, 1, false));
        assert_eq!(plan(64, 512, 32768), (128, 11, false));
    }

    #[test]
    fn widths_up_to_5000_need_at_most_40_modules() {
        for_each_kind(|share| {
            let shared = (1..=5000).map(|width| share(width, false));
            let modules: HashSet<_> = shared
                .map(|(class, sharing)| sharing.module(&class))
                .collect();
            assert!(modules.len() <= 40, "{}", modules.len());
        });
    }

    #[test]
    fn a_group_has_a_slot_for_every_element() {
        for_each_kind(|share| {
            for width in (1..600).chain((600..300_000).step_by(331)) {
                let (class, sharing) = share(width, width % 3 == 0);
                let wide = 16 / class.dtype.size();
                assert!(sharing.group * sharing.groups_per_block <= sharing.most_threads);
                let last = width - (sharing.segments - 1) * sharing.segment_width;
                for piece in [sharing.segment_width, last] {
                    for head in 0..if class.alignment.ragged {
                        wide.min(piece + 1)
                    } else {
                        1
                    } {
                        let vectors = (piece - head) / wide;
                        assert!(vectors <= sharing.vectors * sharing.group, "width {width}");
                        assert!(
                            piece - vectors * wide <= sharing.edges * sharing.group,
                            "width {width}"
                        );
                    }
                }
            }
        });
    }
}
