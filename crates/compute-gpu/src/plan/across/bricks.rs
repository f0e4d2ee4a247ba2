//! Softmax and norms in the words of `brick_rows.hip`.

use bytemuck::{Pod, Zeroable};
use compute_core::{DType, Layout, Result};

use super::{Function, Rows, SOURCE, Stage, Work};
use crate::plan::brick::{
    self, Axes, Brick, Grid, Image, Length, Operand, Pitches, Sides, Strides, THREADS,
};
use crate::plan::module::{Family, parameters};
use crate::plan::planner::View;
use crate::plan::{Module, Planner};

parameters! {
    struct Parameters { dtype: DType, parameter_dtype: DType, is_norm: bool, stage: u32, each: usize }
}

static FAMILY: Family<Parameters> = Family::new(
    "brick_rows",
    &[
        SOURCE,
        kernel_files!("shifted"),
        brick::SOURCE,
        kernel_files!("brick_rows"),
    ],
);

/// The most elements of one lane, and the most lanes of a row.
const MOST_EACH: usize = 32;
const MOST_LANES: usize = 32;
const USUAL_BYTES: usize = 16 << 10;
/// A brick grows past the usual size until its spans have `GOOD_SPAN` bytes. With less than
/// `LEAST_SPAN`, it is quicker to read the rows twice, in segments.
const GOOD_SPAN: usize = 128;
const LEAST_SPAN: usize = 32;
/// The segments to try in turn. Each that is measured costs a summary, so those are longer.
const MEASURED_SEGMENTS: [usize; 3] = [512, 256, 64];
const FINISHED_SEGMENTS: [usize; 3] = [64, 32, 16];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    function: Function,
    grid: Grid,
    images: [Image; 2],
    rows: Sides,
    width: Length,
    steps: [u32; 2],
    lane_bits: u32,
}

/// Rows in any layout. They lie along the last axis.
pub(super) struct Bricks {
    shape: Vec<usize>,
    x: Operand,
    y: Operand,
    /// Numbers the rows.
    among_rows: Strides,
    /// The shared memory for a block's images.
    room: usize,
}

/// The lanes that share a segment, and the elements of each.
fn lanes_of(segment: usize) -> (usize, usize) {
    let lanes = segment
        .div_ceil(MOST_EACH)
        .next_power_of_two()
        .min(MOST_LANES);
    (lanes, segment.div_ceil(lanes).next_multiple_of(4))
}

/// Where the images start, after a norm's weights and biases.
fn first_image(lanes: usize, each: usize) -> usize {
    brick::after_tables(lanes * (each + 2) * 2 * size_of::<f32>())
}

impl Bricks {
    pub(super) fn new(planner: &Planner<'_>, rows: &Rows, views: [&View; 2]) -> Result<Self> {
        let shape = [rows.starts[0].shape(), &[rows.width]].concat();
        let operand = |which: usize| {
            let strides = [rows.starts[which].strides(), &[rows.steps[which]]].concat();
            let layout = Layout::new(rows.starts[which].offset(), &shape, &strides)?;
            Result::Ok(Operand::new(views[which], &layout))
        };
        let dense = rows.starts[0].to_contiguous();
        // Two blocks should fit a compute unit, so that one computes while the other waits for memory.
        let half = planner.abilities().shared_memory as usize / 2 - 1024;
        Ok(Self {
            x: operand(0)?,
            y: operand(1)?,
            among_rows: std::array::from_fn(|it| {
                dense.strides().get(it).map_or(0, |&it| it as i64)
            }),
            room: half.max(brick::MOST_BYTES) - first_image(MOST_LANES, MOST_EACH),
            shape,
        })
    }

    /// Runs the rows in one piece, if that leaves long enough spans.
    pub(super) fn launch_whole(&self, planner: &mut Planner<'_>, work: &Work) -> bool {
        let width = self.width();
        let whole = (width <= MOST_EACH * MOST_LANES).then(|| self.brick(Stage::Whole, width));
        let good = whole.filter(|&(_, span)| span >= LEAST_SPAN);
        good.map(|(brick, _)| self.launch(planner, work, Stage::Whole, &brick))
            .is_some()
    }

    pub(super) fn segment_width(&self) -> usize {
        self.cut(Stage::Measure).extent[self.axis()]
    }

    pub(super) fn launch_segments(
        &self,
        planner: &mut Planner<'_>,
        work: &Work,
        stage: Stage,
    ) -> Module {
        self.launch(planner, work, stage, &self.cut(stage))
    }

    fn axis(&self) -> usize {
        self.shape.len() - 1
    }

    fn width(&self) -> usize {
        self.shape[self.axis()]
    }

    /// Whether each result can take its element's place in the image of x.
    fn lie_alike(&self) -> bool {
        self.x.strides == self.y.strides && self.x.address % 16 == self.y.address % 16
    }

    /// A brick with up to `most` elements of each row, and its shortest span.
    fn brick(&self, stage: Stage, most: usize) -> (Brick, usize) {
        let (axis, width, Self { x, y, .. }) = (self.axis(), self.width(), self);
        let segment = width
            .div_ceil(width.div_ceil(most))
            .next_multiple_of(16)
            .min(width);
        let both = [(x, 1), (y, 1)];
        let imaged = &both[..if stage == Stage::Measure || self.lie_alike() {
            1
        } else {
            2
        }];
        let mut brick = Brick::new(&self.shape, &x.order);
        brick.extent[axis] = segment;
        let fits = |it: &Brick| {
            let bytes: usize = imaged
                .iter()
                .map(|(operand, _)| it.pitches(operand).bytes)
                .sum();
            it.extent[axis] == segment && bytes <= self.room
        };
        let shortest = |it: &Brick| {
            let spans = imaged.iter().map(|(operand, _)| it.span(operand));
            spans.min().filter(|_| fits(it)).unwrap_or(0)
        };
        let is_small = |it: &Brick| {
            let threads = it.len() / segment * lanes_of(segment).0;
            3 * it.len() * x.size() <= 2 * USUAL_BYTES
                || threads < THREADS
                || shortest(it) < GOOD_SPAN
        };
        let others: Axes = (0..axis).rev().collect();
        while is_small(&brick) && (brick.grow_shortest(imaged, fits) || brick.grow(&others, fits)) {
        }
        brick.balance(|it| fits(it) && shortest(it) >= LEAST_SPAN);
        // In place, a brick would read rows that its neighbour has begun to write.
        if stage == Stage::Whole && x.address != y.address {
            brick.overlap(y, brick.pitches(y).run_axes, fits);
        }
        let span = shortest(&brick);
        (brick, span)
    }

    /// The brick with the longest segments that leave good spans, or else with the shortest.
    fn cut(&self, stage: Stage) -> Brick {
        let [longer @ .., shortest] = match stage {
            Stage::Measure => MEASURED_SEGMENTS,
            _ => FINISHED_SEGMENTS,
        };
        let mut bricks = longer.into_iter().map(|most| self.brick(stage, most));
        let good = bricks.find(|&(_, span)| span >= GOOD_SPAN);
        good.unwrap_or_else(|| self.brick(stage, shortest)).0
    }

    fn launch(
        &self,
        planner: &mut Planner<'_>,
        work: &Work,
        stage: Stage,
        brick: &Brick,
    ) -> Module {
        let (axis, others) = (self.axis(), Axes::from_iter((0..self.axis()).rev()));
        let (lanes, mut each) = lanes_of(brick.extent[axis]);
        if stage != Stage::Whole {
            each = each.next_power_of_two();
        }
        let next_row = others
            .iter()
            .copied()
            .find(|&it| brick.extent[it] > 1)
            .unwrap_or(axis);
        // A wave's lanes lie along these two axes. The image is shuffled for the one that crowds more of them into a bank.
        let in_wave = [
            (lanes, axis),
            ((MOST_LANES / lanes).min(brick.extent[next_row]), next_row),
        ];
        let image = |operand, pitches: &Pitches, start| {
            let apart = in_wave.map(|(threads, axis)| (threads, pitches.along[axis]));
            let crowded = apart.into_iter().filter(|&(_, pitch)| pitch >= 32).max();
            brick.image(
                operand,
                pitches,
                start,
                crowded.map_or(0, |(_, pitch)| pitch),
            )
        };
        let pitches = [&self.x, &self.y].map(|operand| brick.pitches(operand));
        let x_start = first_image(lanes, each);
        let x_end = x_start + pitches[0].bytes;
        let (y_start, bytes) = match stage == Stage::Measure || self.lie_alike() {
            true => (x_start, x_end),
            false => (x_end, x_end + pitches[1].bytes),
        };
        let along_rows: Strides = std::array::from_fn(|it| (it == axis).into());
        let arguments = Arguments {
            function: work.function,
            grid: brick.grid(&[
                &self.y.strides,
                &self.x.strides,
                &self.among_rows,
                &along_rows,
            ]),
            images: [
                image(&self.x, &pitches[0], x_start),
                image(&self.y, &pitches[1], y_start),
            ],
            rows: brick.sides(&others, &self.among_rows, &pitches),
            width: brick.length(&[axis], 1),
            steps: pitches.map(|it| it.along[axis] as u32),
            lane_bits: lanes.ilog2(),
        };
        let module = module(work.dtypes, stage, each);
        let blocks = arguments.grid.bricks as usize;
        planner.launch(module, "brick_rows", blocks, THREADS as u32, &arguments);
        planner.share_memory(bytes);
        planner.start_early();
        module
    }
}

fn module((dtype, parameter_dtype): (DType, Option<DType>), stage: Stage, each: usize) -> Module {
    FAMILY.module(Parameters {
        dtype,
        parameter_dtype: parameter_dtype.unwrap_or(dtype),
        is_norm: parameter_dtype.is_some(),
        stage: stage as u32,
        each,
    })
}

pub(super) fn sample_module(dtypes: (DType, Option<DType>), stage: Stage) -> Module {
    module(dtypes, stage, MOST_EACH)
}
