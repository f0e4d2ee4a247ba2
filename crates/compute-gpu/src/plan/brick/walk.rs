//! The walk of `brick_walk.hip`.

use bytemuck::Zeroable;
use smallvec::SmallVec;

use super::image::{after_tables, list_bytes};
use super::layouts::{IMAGES, Target, Walk};
use super::{Brick, LONGEST_CHUNK, MOST_BYTES, Operand, Pitches, THREADS};
use crate::plan::divisor::Divisor;

/// With a chunk after it, a period must fit a table.
const LONGEST_PERIOD: usize = THREADS - 16;
/// Few chunks cross from one period of this length to the next.
const LONG_PERIOD: usize = 128;
/// A run this long gains less from another axis than its table costs.
const LONG_RUN: usize = 256;
/// Enough of the widest operand to keep the threads of a block busy.
const USUAL_BYTES: usize = 16 << 10;
/// A brick grows further while some span has fewer bytes than this.
const GOOD_SPAN: usize = 256;
/// A larger brick leaves a compute unit too few blocks, so only spans below `FAIR_SPAN` justify it.
const LARGE_BYTES: usize = 35 << 10;
const FAIR_SPAN: usize = 64;
/// `Runs::take` is exact while their square is well below 2^28.
const MOST_CHUNKS: usize = 8192;
const SECTOR: usize = 32;
/// What overlaps is read twice, so it must be a small part of a brick.
const EXTENT_PER_OVERLAP: usize = 4;

fn table_bytes(inputs: usize) -> usize {
    after_tables(inputs * THREADS * size_of::<u32>())
}

/// The walk over an output and its inputs, of `shape`, and the shared memory that it needs.
pub(in crate::plan) fn walk(shape: &[usize], operands: &[Operand], chunk: usize) -> (Walk, usize) {
    let output = &operands[0];
    let mut brick = Brick::new(shape, &output.order);
    let len = |operand: &Operand| {
        operand
            .order
            .iter()
            .map(|&axis| shape[axis])
            .product::<usize>()
    };
    // What is broadcast widely comes from the cache, and needs no long runs.
    let times = |operand| {
        if 4 * len(operand) <= len(output) {
            4
        } else {
            1
        }
    };
    let weighted: SmallVec<[_; 4]> = operands.iter().map(|it| (it, times(it))).collect();
    let size = operands
        .iter()
        .fold(1, |size, operand| operand.size.max(size));
    let fits_in = |brick: &Brick, room| {
        brick.len() <= MOST_CHUNKS * chunk && brick.walk_bytes(operands) <= room
    };
    let fits = |brick: &Brick| fits_in(brick, MOST_BYTES);
    let has_span_below = |brick: &Brick, span: usize| {
        let is_short =
            |&(it, times): &(&Operand, usize)| brick.span(it) * times < span.min(len(it) * it.size);
        weighted.iter().any(is_short)
    };
    let is_small = |brick: &Brick| {
        3 * brick.len() * size <= 2 * USUAL_BYTES || has_span_below(brick, GOOD_SPAN)
    };
    let grow = |brick: &mut Brick| {
        let room = if has_span_below(brick, FAIR_SPAN) {
            MOST_BYTES
        } else {
            LARGE_BYTES
        };
        brick.grow_shortest(&weighted, |it| fits_in(it, room))
    };
    brick.make_room_for_chunks(output);
    while is_small(&brick) && grow(&mut brick) {}
    brick.balance(|brick| fits(brick) && brick.holds_chunks(output));
    brick.overlap(output, brick.target_axes(output), fits);
    brick.walk(operands, chunk)
}

impl Brick {
    fn holds_chunks(&self, output: &Operand) -> bool {
        self.span(output) >= LONGEST_CHUNK * output.size
    }

    fn make_room_for_chunks(&mut self, output: &Operand) {
        while !self.holds_chunks(output) && self.grow(&output.order, |_| true) {}
    }

    /// Lets bricks overlap where that spares them writing parts of sectors, if the result `fits`.
    pub(in crate::plan) fn overlap(
        &mut self,
        output: &Operand,
        covered: usize,
        fits: impl Fn(&Self) -> bool,
    ) {
        let Some((&axis, period)) = output.order[..covered].split_last() else {
            return;
        };
        let more = SECTOR.div_ceil(self.volume(period) * output.size);
        let is_worthwhile = self.lead(output, covered, SECTOR) > 0
            && EXTENT_PER_OVERLAP * more <= self.extent[axis];
        if !is_worthwhile || self.extent[axis] + more >= self.shape[axis] {
            return;
        }
        let mut longer = self.clone();
        (longer.extent[axis], longer.overlap[axis]) = (self.extent[axis] + more, more);
        if fits(&longer) {
            *self = longer;
        }
    }

    /// The shared memory of [`Brick::walk`].
    fn walk_bytes(&self, operands: &[Operand]) -> usize {
        let images: usize = operands[1..]
            .iter()
            .map(|input| self.pitches(input).bytes)
            .sum();
        self.first_image(&operands[0], operands.len() - 1) + images
    }

    fn first_image(&self, output: &Operand, inputs: usize) -> usize {
        let outside = &output.order[self.target_axes(output)..];
        table_bytes(inputs) + list_bytes(self.volume(outside), inputs)
    }

    /// How many of the output's axes its runs cover.
    fn target_axes(&self, output: &Operand) -> usize {
        let lengthens = |&covered: &usize| {
            let period = self.volume(&output.order[..covered]);
            let is_enough =
                period * output.size >= LONG_RUN && (period * output.size).is_multiple_of(SECTOR);
            period <= LONGEST_PERIOD && !is_enough && self.extent[output.order[covered]] > 1
        };
        (0..self.run_axes(output)).take_while(lengthens).count()
    }

    fn walk(&self, operands: &[Operand], chunk: usize) -> (Walk, usize) {
        let (output, inputs) = (&operands[0], &operands[1..]);
        let pitches: SmallVec<[_; IMAGES]> =
            inputs.iter().map(|input| self.pitches(input)).collect();
        let strides: SmallVec<[_; 4]> = operands.iter().map(|operand| &operand.strides).collect();
        let mut walk = Walk {
            grid: self.grid(&strides),
            target: self.target(output, inputs, &pitches, chunk),
            ..Zeroable::zeroed()
        };
        let mut start = self.first_image(output, inputs.len());
        let axis = output.order.first().copied().unwrap_or(0);
        for ((image, input), pitches) in walk.image.iter_mut().zip(inputs).zip(&pitches) {
            *image = self.image(input, pitches, start, chunk * pitches.along[axis]);
            start += pitches.bytes;
        }
        (walk, start)
    }

    /// The phases at which a chunk's elements lie `step` bytes apart in an image.
    fn plain_below(
        &self,
        run: &[usize],
        image: &Pitches,
        step: usize,
        [chunk, lead]: [usize; 2],
    ) -> u32 {
        let is_even = |&count: &usize| image.along[run[count]] == step * self.volume(&run[..count]);
        let even_axes = (0..run.len()).take_while(is_even).count();
        let period = self.volume(&run[..even_axes]);
        // A wave with one chunk that crosses periods takes both ways.
        let seldom_crosses = period >= LONG_PERIOD || lead == 0 && period.is_multiple_of(chunk);
        match run.len() - even_axes {
            0 => u32::MAX,
            1 if seldom_crosses => (period + 1 - chunk) as u32,
            _ => 0,
        }
    }

    fn target(
        &self,
        output: &Operand,
        inputs: &[Operand],
        images: &[Pitches],
        chunk: usize,
    ) -> Target {
        let covered = self.target_axes(output);
        let within = &output.order[..covered];
        let (slowest, period) = within
            .split_last()
            .map_or((None, within), |(last, rest)| (Some(*last), rest));
        let lead = (self.lead(output, covered, 16) / output.size).min(chunk - 1);
        let (mut plain_below, mut repeats) = ([0; IMAGES], 0);
        for (which, (input, image)) in inputs.iter().zip(images).enumerate() {
            let is_repeated = within.first().is_some_and(|&axis| image.along[axis] == 0);
            let step = if is_repeated { 0 } else { input.size };
            repeats |= u32::from(is_repeated) << which;
            plain_below[which] = self.plain_below(within, image, step, [chunk, lead]);
        }
        let vectors = (lead + self.volume(within)).div_ceil(chunk);
        Target {
            runs: self.runs(output, covered, vectors, table_bytes(inputs.len()), images),
            within: self.sides(within, &output.strides, images),
            period: Divisor::new(self.volume(period)),
            period_pitch: std::array::from_fn(|input| {
                images
                    .get(input)
                    .zip(slowest)
                    .map_or(0, |(image, axis)| image.along[axis] as u32)
            }),
            plain_below,
            repeats,
        }
    }
}
