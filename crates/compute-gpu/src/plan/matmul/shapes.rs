//! The shapes of a block of tile_block.hip, and the choice among them.
//!
//! All times are in nanoseconds on one compute unit of an H100. They were fitted to 244 products of
//! models' shapes, on which the choice is 1% slower on average than the best shape would be.

use super::argument::LONGEST_SUM;
use super::product::Product;
use crate::abilities::TileUnit;

/// The kernel's macros of these names say what the sizes mean.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) depth: usize,
    pub(super) wave_rows: usize,
    pub(super) wave_columns: usize,
    pub(super) slices: usize,
    pub(super) stages: usize,
    /// A block's time for each value of k, and for starting and ending.
    times: [f64; 2],
}

const fn shape(
    [rows, columns, depth]: [usize; 3],
    [wave_rows, wave_columns, slices]: [usize; 3],
    stages: usize,
    times: [f64; 2],
) -> Shape {
    Shape {
        rows,
        columns,
        depth,
        wave_rows,
        wave_columns,
        slices,
        stages,
        times,
    }
}

/// For cards that copy straight to shared memory. The heights between 64 and 128 are there to
/// give every unit the same number of blocks.
const ASYNCHRONOUS: &[Shape] = &[
    shape([128, 256, 64], [64, 64, 1], 4, [15.66, 3320.0]),
    shape([128, 128, 64], [64, 64, 1], 3, [8.4, 1310.0]),
    shape([112, 128, 64], [112, 32, 1], 3, [7.96, 1270.0]),
    shape([96, 128, 64], [48, 64, 1], 3, [6.87, 1160.0]),
    shape([80, 128, 64], [80, 32, 1], 4, [6.1, 1010.0]),
    shape([64, 128, 64], [32, 64, 1], 4, [5.19, 920.0]),
    shape([48, 128, 64], [48, 32, 1], 4, [4.47, 820.0]),
    shape([64, 64, 64], [32, 32, 1], 4, [3.56, 500.0]),
    shape([64, 32, 128], [32, 32, 4], 4, [2.12, 980.0]),
    shape([32, 32, 128], [32, 32, 4], 5, [1.39, 550.0]),
    shape([16, 32, 256], [16, 32, 4], 4, [1.11, 310.0]),
    shape([16, 16, 256], [16, 16, 4], 4, [1.01, 230.0]),
];

/// For cards whose transfers hold registers. Each fits twice in 64 KiB, and in 256 registers with
/// the large fragments of RDNA 3. Its times are those of the same rows and columns above.
const THROUGH_REGISTERS: &[Shape] = &[
    shape([128, 128, 32], [64, 32, 1], 2, [8.4, 1310.0]),
    shape([64, 64, 64], [32, 32, 1], 2, [3.56, 500.0]),
    shape([32, 32, 128], [32, 32, 4], 2, [1.39, 550.0]),
    shape([16, 32, 128], [16, 32, 4], 2, [1.11, 310.0]),
];

/// For operands that are read an element at a time, each into a register of its own.
const UNALIGNED: &[Shape] = &[
    shape([64, 128, 32], [32, 32, 1], 2, [16.5, 920.0]),
    shape([32, 64, 64], [16, 16, 1], 2, [7.8, 500.0]),
];

/// Reading or writing one byte of memory.
const BYTE_TIME: f64 = 0.051;
/// The launch that adds up the parts of k, and its time for each part of each sum.
const FINISH_TIME: f64 = 1780.0;
const SUM_TIME: f64 = 0.233;
/// Shorter parts were never faster.
const LEAST_PART_DEPTH: usize = 256;

pub(super) fn of_card(
    unit: TileUnit,
    wave_size: u32,
    aligned: bool,
) -> impl Iterator<Item = Shape> {
    let shapes = match unit {
        _ if !aligned => UNALIGNED,
        TileUnit::Mma => ASYNCHRONOUS,
        _ => THROUGH_REGISTERS,
    };
    // A wave of 64 holds twice the sums, which keeps a block to 256 threads.
    shapes
        .iter()
        .map(move |&shape| match (wave_size, shape.waves()) {
            (64, 8) => Shape {
                wave_columns: 2 * shape.wave_columns,
                ..shape
            },
            _ => shape,
        })
}

impl Shape {
    pub(super) fn waves(&self) -> usize {
        self.rows / self.wave_rows * (self.columns / self.wave_columns) * self.slices
    }

    pub(super) fn shared_memory(&self) -> usize {
        2 * (self.rows + self.columns) * self.depth * self.stages
    }

    /// The blocks for each part of k.
    pub(super) fn blocks(&self, product: &Product) -> usize {
        product.batch() * product.m.div_ceil(self.rows) * product.n.div_ceil(self.columns)
    }

    /// Where reading `b` takes all the time, the model cannot tell shapes apart, but on an H100 the
    /// tall ones were 30% slower, and so were the narrowest once they had to share a unit.
    fn is_worth_timing(&self, product: &Product, units: usize) -> bool {
        match self.rows {
            ..=16 => product.m <= 16 && (self.columns > 16 || self.blocks(product) <= units),
            17..=32 => true,
            _ => product.m > 32,
        }
    }

    /// How long the busiest of `units` takes.
    fn time(&self, product: &Product, parts: usize, units: usize) -> f64 {
        let [m, k, n, batch] = [product.m, product.k, product.n, product.batch()].map(|x| x as f64);
        let [per_k, per_block] = self.times;
        let depth = product.k.div_ceil(parts).next_multiple_of(self.depth);
        let parts = product.k.div_ceil(depth);
        let blocks = (self.blocks(product).saturating_mul(parts)).div_ceil(units) as f64;
        // A block with no other beside it leaves the unit idle about an eighth of the time.
        let multiplying = (blocks + 0.12) * depth as f64 * per_k;
        let moving = 2.0 * batch * (m * k + k * n + m * n) * BYTE_TIME / units as f64;
        let sums = parts as f64 * batch * m * n / units as f64;
        let finishing = FINISH_TIME + sums * SUM_TIME;
        multiplying.max(moving) + blocks * per_block + if parts > 1 { finishing } else { 0.0 }
    }
}

/// The shape, and the number of parts of k, with which the product ends first.
pub(super) fn fastest(
    shapes: impl Iterator<Item = Shape>,
    product: &Product,
    units: usize,
) -> Option<(Shape, usize)> {
    let least_parts = product.k.div_ceil(LONGEST_SUM);
    let shapes = shapes.filter(|shape| shape.is_worth_timing(product, units));
    let choices = shapes.flat_map(|shape| {
        let blocks = shape.blocks(product);
        // No cut, or one that gives each unit up to one, two or three blocks.
        let cuts = (1..=3)
            .map(move |each| each * units / blocks)
            .map(|parts| parts.min(product.k / LEAST_PART_DEPTH))
            .filter(move |&parts| parts > least_parts);
        let timed = move |parts| (shape.time(product, parts, units), shape, parts);
        [least_parts].into_iter().chain(cuts).map(timed)
    });
    let (_, shape, parts) = choices.min_by(|a, b| a.0.total_cmp(&b.0))?;
    Some((shape, parts))
}
