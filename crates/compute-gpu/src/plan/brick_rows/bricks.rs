//! The brick of each stage, and its launch of `brick_rows.hip`.

use bytemuck::{Pod, Zeroable};
use compute_core::{DType, Layout, Result};

use super::{Function, Stage, Work};
use crate::plan::brick::{
    self, Axes, Brick, Grid, Image, Length, Operand, Pitches, Sides, Strides, THREADS,
};
use crate::plan::elementwise::in_memory_order;
use crate::plan::module::{Family, parameters};
use crate::plan::planner::View;
use crate::plan::{Module, Planner};

parameters! {
    struct Parameters { dtype: DType, parameter_dtype: DType, is_norm: bool, stage: u32, each: usize }
}

static FAMILY: Family<Parameters> = Family::new(
    "brick_rows",
    &[
        "typedef Dtype<DTYPE>::Type T;\ntypedef float Real;\n",
        kernel_files!("mass", "moments", "row_stages", "shifted"),
        brick::SOURCE,
        kernel_files!("brick_rows"),
    ],
);

/// The most elements of one lane, and the most lanes of a row.
const MOST_EACH: usize = 32;
const MOST_LANES: usize = 32;
const USUAL_BYTES: usize = 32 << 10;
/// A brick grows past the usual size until its spans have `GOOD_SPAN` bytes. With less than
/// `LEAST_SPAN`, it is quicker to read the rows twice, in segments.
const GOOD_SPAN: usize = 128;
const FAIR_SPAN: usize = 64;
const LEAST_SPAN: usize = 32;
/// The segments to try in turn. Each that is measured costs a summary, so those are longer.
const MEASURED_SEGMENTS: [usize; 3] = [256, 128, 64];
const FINISHED_SEGMENTS: [usize; 3] = [128, 32, 16];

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
    /// The shared memory for a block's images: as a rule, and to get spans of `FAIR_SPAN` bytes.
    rooms: [usize; 2],
}

/// The lanes that share a segment, and the elements of each.
fn lanes_of(segment: usize) -> (usize, usize) {
    let lanes = segment.div_ceil(MOST_EACH).next_power_of_two();
    (lanes, segment.div_ceil(lanes).next_multiple_of(4))
}

/// Where the images start, after a norm's weights and biases.
fn first_image(lanes: usize, each: usize) -> usize {
    brick::after_tables(lanes * (each + 2) * 2 * size_of::<f32>())
}

impl Bricks {
    pub(super) fn new(planner: &Planner<'_>, x: &View, y: &View) -> Result<Self> {
        let [(x_starts, width, x_step), (y_starts, _, y_step)] =
            [x, y].map(|it| it.layout.split_last_axis());
        let [x_starts, y_starts] = in_memory_order([x_starts, y_starts])?;
        let shape = [x_starts.shape(), &[width]].concat();
        let operand = |view: &View, starts: &Layout, step| {
            let strides = [starts.strides(), &[step]].concat();
            let layout = Layout::new(starts.offset(), &shape, &strides)?;
            Result::Ok(Operand::new(view, &layout))
        };
        let dense = x_starts.to_contiguous();
        // Several blocks should fit a compute unit, so that some compute while others wait for memory.
        let share = |blocks: usize| planner.abilities().shared_memory as usize / blocks - 1024;
        let room =
            |blocks| share(blocks).max(brick::MOST_BYTES) - first_image(MOST_LANES, MOST_EACH);
        Ok(Self {
            x: operand(x, &x_starts, x_step)?,
            y: operand(y, &y_starts, y_step)?,
            among_rows: std::array::from_fn(|it| {
                dense.strides().get(it).map_or(0, |&it| it as i64)
            }),
            rooms: [3, 2].map(room),
            shape,
        })
    }

    /// Runs the rows in one piece, if that leaves long enough spans.
    pub(super) fn launch_whole(&self, planner: &mut Planner<'_>, work: &Work) -> bool {
        let width = self.width();
        let whole = (width <= MOST_EACH * MOST_LANES).then(|| self.brick(Stage::Whole, width));
        let Some((brick, LEAST_SPAN..)) = whole else {
            return false;
        };
        self.launch(planner, work, Stage::Whole, &brick);
        true
    }

    pub(super) fn axis(&self) -> usize {
        self.shape.len() - 1
    }

    /// The axes among the rows, from the finest in x.
    fn others(&self) -> Axes {
        (0..self.axis()).rev().collect()
    }

    pub(super) fn width(&self) -> usize {
        self.shape[self.axis()]
    }

    /// y needs none if it is not written, or if each result can take its element's place in that of x.
    fn images(&self, stage: Stage) -> usize {
        let Self { x, y, .. } = self;
        let lie_alike = x.strides == y.strides && x.address % 16 == y.address % 16;
        1 + usize::from(stage != Stage::Measure && !lie_alike)
    }

    /// A brick with up to `most` elements of each row, and its shortest span.
    fn brick(&self, stage: Stage, most: usize) -> (Brick, usize) {
        let (axis, width, Self { x, y, .. }) = (self.axis(), self.width(), self);
        let segment = width
            .div_ceil(width.div_ceil(most))
            .next_multiple_of(16)
            .min(width);
        let operands = [(x, 1), (y, 1)];
        let imaged = &operands[..self.images(stage)];
        // Neighbouring blocks then finish each other's sectors of y while those are cached.
        let followed = if stage == Stage::Measure { x } else { y };
        let mut brick = Brick::new(&self.shape, &followed.order);
        brick.extent[axis] = segment;
        let fits_in = |it: &Brick, room| {
            let bytes = imaged.iter().map(|(operand, _)| it.pitches(operand).bytes);
            it.extent[axis] == segment && bytes.sum::<usize>() <= room
        };
        let fits = |it: &Brick| fits_in(it, self.rooms[1]);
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
        let others = self.others();
        let grow = |it: &mut Brick| {
            let room = self.rooms[usize::from(shortest(it) < FAIR_SPAN)];
            let fits = |it: &Brick| fits_in(it, room);
            it.grow_shortest(imaged, fits) || it.grow(&others, fits)
        };
        while is_small(&brick) && grow(&mut brick) {}
        brick.balance(|it| fits(it) && shortest(it) >= LEAST_SPAN);
        // In place, a brick would read rows that its neighbour has begun to write.
        if stage == Stage::Whole && x.address != y.address {
            brick.overlap(y, brick.pitches(y).run_axes, fits);
        }
        let span = shortest(&brick);
        (brick, span)
    }

    /// The brick with the longest segments that leave good spans, or else with the shortest.
    pub(super) fn cut(&self, stage: Stage) -> Brick {
        let [longer @ .., shortest] = match stage {
            Stage::Measure => MEASURED_SEGMENTS,
            _ => FINISHED_SEGMENTS,
        };
        let mut bricks = longer.into_iter().map(|most| self.brick(stage, most));
        let good = bricks.find(|&(_, span)| span >= GOOD_SPAN);
        good.unwrap_or_else(|| self.brick(stage, shortest)).0
    }

    /// A wave lies along a row and across rows. This is the pitch at which more of its lanes share a bank.
    fn crowding(&self, brick: &Brick, pitches: &Pitches) -> usize {
        let lanes = lanes_of(brick.extent[self.axis()]).0;
        let next_row = self.others().into_iter().find(|&it| brick.extent[it] > 1);
        let across =
            next_row.map(|it| (brick.extent[it].min(MOST_LANES / lanes), pitches.along[it]));
        let both = across
            .into_iter()
            .chain([(lanes, pitches.along[self.axis()])]);
        let crowded = both.filter(|&(_, pitch)| pitch >= 32).max();
        crowded.map_or(0, |(_, pitch)| pitch)
    }

    pub(super) fn launch(
        &self,
        planner: &mut Planner<'_>,
        work: &Work,
        stage: Stage,
        brick: &Brick,
    ) -> Module {
        let (axis, others) = (self.axis(), self.others());
        let (lanes, mut each) = lanes_of(brick.extent[axis]);
        if stage != Stage::Whole {
            each = each.next_power_of_two();
        }
        let image = |operand, pitches: &Pitches, start| {
            brick.image(operand, pitches, start, self.crowding(brick, pitches))
        };
        let pitches = [&self.x, &self.y].map(|operand| brick.pitches(operand));
        let x_start = first_image(lanes, each);
        let x_end = x_start + pitches[0].bytes;
        let (y_start, bytes) = match self.images(stage) {
            1 => (x_start, x_end),
            _ => (x_end, x_end + pitches[1].bytes),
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
