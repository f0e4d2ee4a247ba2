//! Softmax and norms in the words of `strip_rows.hip`.

use bytemuck::{Pod, Zeroable};
use compute_core::DType;

use super::{Function, Rows, SOURCE, Stage, Work};
use crate::plan::module::{Family, parameters};
use crate::plan::nest::{self, Nest};
use crate::plan::{Module, Planner};

parameters! {
    struct Parameters {
        dtype: DType,
        parameter_dtype: DType,
        is_norm: bool,
        stage: u32,
        each: usize,
        rows: usize,
        /// Whether a strip has one lane.
        alone: bool,
    }
}

static FAMILY: Family<Parameters> = Family::new(
    "strip_rows",
    &[SOURCE, nest::SOURCE, kernel_files!("strip_rows")],
);

/// A strip has so many rows at most, and so many bytes across at least.
const MOST_ROWS: usize = 4;
const LEAST_WORD: usize = 4;
/// What a lane holds.
const HELD_BYTES: usize = 128;
/// A segment may lack any of a lane's columns, and more would leave no registers for saying which.
const MOST_EACH_OF_SEGMENT: usize = 16;
/// The threads that put a row together, which must be in one wave.
const MOST_MEMBERS: usize = 32;
const USUAL_THREADS: usize = 256;
const MOST_THREADS: usize = 1024;
/// With fewer bytes side by side, a wave writes parts of sectors, and bricks are quicker.
const LEAST_SPAN: usize = 32;
/// A block grows past the usual size until its strips span so many bytes.
const GOOD_SPAN: usize = 64;
/// The lanes of a strip that is cut into segments.
const MEASURING_LANES: usize = 16;
const FINISHING_LANES: usize = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    function: Function,
    strips: Nest<2>,
    addresses: [u64; 2],
    steps: [i64; 2],
    width: u64,
    sets: u64,
    blocks: u64,
    zero: u64,
    strip_bits: u32,
    lane_bits: u32,
}

/// Rows that lie side by side in both operands.
pub(super) struct Strips<'a> {
    all: &'a Rows,
    nest: Nest<2>,
    /// The bytes across a strip.
    word: usize,
}

impl<'a> Strips<'a> {
    pub(super) fn of(all: &'a Rows) -> Option<Self> {
        let (size, nest) = (all.size, Nest::new(all.starts, [all.size; 2]));
        let addends = all
            .addresses
            .map(|it| it as i64)
            .into_iter()
            .chain(all.byte_steps());
        let word = nest.widest_word(size, addends).min(MOST_ROWS * size);
        let adjoin = all.starts.iter().all(|starts| {
            let (_, columns, step) = starts.split_last_axis();
            step == 1 && columns * size >= LEAST_SPAN
        });
        (adjoin && word >= LEAST_WORD).then(|| Self {
            all,
            nest: nest.in_steps_of(word / size),
            word,
        })
    }

    fn rows(&self) -> usize {
        self.word / self.all.size
    }

    fn most_each(&self) -> usize {
        HELD_BYTES / self.word
    }

    /// The lanes of a segment, and the columns of each. With few strips, more lanes fill the block.
    fn segment(&self, stage: Stage) -> [usize; 2] {
        let usual = match stage {
            Stage::Finish => FINISHING_LANES,
            _ => MEASURING_LANES,
        };
        let filling = USUAL_THREADS / (self.nest.steps as usize).next_power_of_two();
        [
            filling.clamp(usual, self.most_lanes()),
            self.most_each().min(MOST_EACH_OF_SEGMENT),
        ]
    }

    fn most_lanes(&self) -> usize {
        MOST_MEMBERS * self.rows()
    }

    /// Runs the rows in one piece, if a block can hold them.
    pub(super) fn launch_whole(&self, planner: &mut Planner<'_>, work: &Work) -> bool {
        let lanes = match self.all.width.div_ceil(self.most_each()) {
            1 => 1,
            lanes => lanes.next_power_of_two().max(self.rows()),
        };
        let fits = lanes <= self.most_lanes();
        if fits {
            let each = self.all.width.div_ceil(lanes).next_multiple_of(4);
            self.launch(planner, work, Stage::Whole, [lanes, each]);
        }
        fits
    }

    pub(super) fn segment_width(&self) -> usize {
        self.segment(Stage::Measure).iter().product()
    }

    pub(super) fn launch_segments(
        &self,
        planner: &mut Planner<'_>,
        work: &Work,
        stage: Stage,
    ) -> Module {
        self.launch(planner, work, stage, self.segment(stage))
    }

    fn launch(
        &self,
        planner: &mut Planner<'_>,
        work: &Work,
        stage: Stage,
        [lanes, each]: [usize; 2],
    ) -> Module {
        let threads = match stage {
            Stage::Whole => (lanes * GOOD_SPAN / self.word).clamp(USUAL_THREADS, MOST_THREADS),
            _ => USUAL_THREADS,
        };
        let strips = threads / lanes;
        let sets = self.nest.steps.div_ceil(strips as u64);
        let blocks = sets * self.all.width.div_ceil(lanes * each) as u64;
        let arguments = Arguments {
            function: work.function,
            strips: self.nest,
            addresses: self.all.addresses,
            steps: self.all.byte_steps(),
            width: self.all.width as u64,
            sets,
            blocks,
            zero: 0,
            strip_bits: strips.ilog2(),
            lane_bits: lanes.ilog2(),
        };
        let module = module(work.dtypes, stage, [each, self.rows()], lanes == 1);
        planner.launch(
            module,
            "strip_rows",
            blocks as usize,
            threads as u32,
            &arguments,
        );
        if lanes > 1 && stage != Stage::Finish {
            // A finisher for each row, then a part for each row of each lane, with gaps.
            planner.share_memory(self.rows() * (16 * strips + 8 * (threads + threads / 16)));
        }
        planner.start_early();
        module
    }
}

fn module(
    (dtype, parameter_dtype): (DType, Option<DType>),
    stage: Stage,
    [each, rows]: [usize; 2],
    alone: bool,
) -> Module {
    FAMILY.module(Parameters {
        dtype,
        parameter_dtype: parameter_dtype.unwrap_or(dtype),
        is_norm: parameter_dtype.is_some(),
        stage: stage as u32,
        each,
        rows,
        alone,
    })
}

pub(super) fn sample_module(dtypes: (DType, Option<DType>), stage: Stage) -> Module {
    let each = HELD_BYTES / MOST_ROWS / dtypes.0.size();
    module(dtypes, stage, [each, MOST_ROWS], false)
}
