//! Ops on permuted, sliced and broadcast operands that are large enough to be taken by bricks.

use compute_core::op::{
    Binary, BinaryFunction, BinaryInPlace, Cast, Compare, Comparison, Norm, NormKind, Reduce,
    ReduceAxes, Reduction, Select, Softmax, StridedCopy,
};
use compute_core::{DType, Layout, Op, Result, TensorSpec};
use compute_gpu::survey;
use fastrand::Rng;

use crate::harness::{Gpus, at_offset, check, check_buffers, check_with, encode};

struct Draws(Rng);

impl Draws {
    fn shape(&mut self) -> Vec<usize> {
        let mut shape = vec![1; self.0.usize(2..=5)];
        let len = self.0.usize(3000..40_000);
        while shape.iter().product::<usize>() < len {
            let axis = self.0.usize(..shape.len());
            shape[axis] += if self.0.bool() {
                shape[axis]
            } else {
                shape[axis].div_ceil(3)
            };
        }
        shape
    }

    /// Its axes are stored in any order, perhaps with gaps, and it may not be aligned.
    fn stored(&mut self, dtype: DType, shape: &[usize]) -> Result<TensorSpec> {
        let mut order: Vec<_> = (0..shape.len()).rev().collect();
        if self.0.u8(..4) > 0 {
            self.0.shuffle(&mut order);
        }
        let (mut strides, mut stride) = (vec![0; shape.len()], 1);
        for axis in order {
            strides[axis] = stride as isize;
            stride = stride * shape[axis]
                + usize::from(shape[axis] > 1 && self.0.u8(..6) == 0) * self.0.usize(1..9);
        }
        let offset = usize::from(self.0.bool()) * self.0.usize(..8);
        Ok(TensorSpec::new(
            dtype,
            Layout::new(offset, shape, &strides)?,
        ))
    }

    /// The same, but as a rule its rows lie across memory.
    fn crossing(&mut self, dtype: DType, shape: &[usize]) -> Result<TensorSpec> {
        let reversed = Vec::from_iter(shape.iter().rev().copied());
        let stored = self.stored(dtype, &reversed)?;
        let layout = stored
            .layout()
            .permute(&Vec::from_iter((0..shape.len()).rev()))?;
        Ok(TensorSpec::new(dtype, layout))
    }

    fn broadcast(&mut self, dtype: DType, shape: &[usize]) -> Result<TensorSpec> {
        let own: Vec<_> = shape
            .iter()
            .map(|&size| if self.0.u8(..3) == 0 { 1 } else { size })
            .collect();
        self.stored(dtype, &own)
    }
}

/// Checks the ops that `make` gives, most of which must reach a module whose name has `wanted`.
fn check_many(
    gpus: &Gpus,
    wanted: &str,
    make: impl Fn(&mut Draws, DType, &[usize]) -> Result<Op>,
) -> Result<()> {
    const CASES: usize = 60;
    let (mut draws, mut reached) = (Draws(Rng::with_seed(11)), 0);
    for part in 0..CASES {
        let (shape, device) = (draws.shape(), gpus.turn(part));
        let op = make(&mut draws, [DType::BF16, DType::F32][part % 2], &shape)?;
        let needs = survey::needs(device, |stand_in| {
            let inputs = op
                .inputs()
                .iter()
                .map(|input| stand_in.alloc(input.buffer_size()));
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            stand_in
                .run_new(&op, &inputs.iter().collect::<Vec<_>>())
                .map(drop)
        })?;
        reached += usize::from(
            needs
                .kernels
                .iter()
                .any(|kernel| kernel.module.contains(wanted)),
        );
        // Rounding makes ties, and a large mean makes a norm take more passes.
        let mean = [0.0, 0.0, 300.0][part % 3];
        check_with(device, op, |_, noise| mean + (noise * 8.0).round());
    }
    assert!(
        3 * reached > 2 * CASES,
        "only {reached} cases reached {wanted}"
    );
    Ok(())
}

fn softmax_or_norm(draws: &mut Draws, x: TensorSpec, y: TensorSpec) -> Result<Op> {
    let parameter = TensorSpec::contiguous(x.dtype(), &x.shape()[x.shape().len() - 1..])?;
    let weighted = |kind| Norm::new(kind, 1e-5, x, y)?.with_weight(parameter);
    Ok(match draws.0.u8(..4) {
        0 => weighted(NormKind::Layer)?.with_bias(parameter)?.into(),
        1 => weighted(NormKind::Rms)?.into(),
        _ => Softmax::new(x, y)?.with_scale(0.25)?.into(),
    })
}

on_every_gpu! {
    fn copies_and_casts_are_right(gpus) {
        check_many(gpus, "bricks1", |draws, dtype, shape| {
            let other = [DType::U8, DType::F64, DType::F16][draws.0.usize(..3)];
            Ok(match other {
                DType::F16 => Cast::new(draws.stored(other, shape)?, draws.stored(dtype, shape)?)?.into(),
                _ => StridedCopy::new(draws.stored(other, shape)?, draws.stored(other, shape)?)?.into(),
            })
        })
    }

    fn functions_of_several_inputs_are_right(gpus) {
        check_many(gpus, "bricks1", |draws, dtype, shape| {
            let (a, b) = (draws.stored(dtype, shape)?, draws.broadcast(dtype, shape)?);
            Ok(match draws.0.u8(..4) {
                0 => Compare::new(Comparison::Less, a, b, draws.stored(DType::U8, shape)?)?.into(),
                1 => Select::new(draws.broadcast(DType::U8, shape)?, a, b, draws.stored(dtype, shape)?)?.into(),
                _ => Binary::new(BinaryFunction::Sub, a, b, draws.stored(dtype, shape)?)?.into(),
            })
        })
    }

    fn reductions_are_right(gpus) {
        check_many(gpus, "reduce_", |draws, dtype, shape| {
            let (x, axis) = (draws.stored(dtype, shape)?, draws.0.usize(..shape.len()));
            let without = |axes: &[usize]| Vec::from_iter((0..shape.len()).filter(|it| !axes.contains(it)).map(|it| shape[it]));
            let (reduction, of_y) = match draws.0.u8(..4) {
                0 if shape.len() > 2 => {
                    let axes = [0, 2];
                    return Ok(ReduceAxes::new(Reduction::Sum, &axes, x, draws.stored(dtype, &without(&axes))?)?.into());
                }
                1 => (Reduction::ArgMin, DType::I64),
                2 => (Reduction::Max, dtype),
                _ => (Reduction::Mean, dtype),
            };
            Ok(Reduce::new(reduction, axis, x, draws.stored(of_y, &without(&[axis]))?)?.into())
        })
    }

    fn softmax_and_norms_are_right(gpus) {
        check_many(gpus, "brick_rows", |draws, dtype, shape| {
            // One in four has rows of several segments.
            let long = [draws.0.usize(2..6), draws.0.usize(2..6), draws.0.usize(1025..3000)];
            let shape = if draws.0.u8(..4) == 0 { &long } else { shape };
            let (x, y) = (draws.crossing(dtype, shape)?, draws.stored(dtype, shape)?);
            softmax_or_norm(draws, x, y)
        })
    }

    fn softmax_and_norms_of_rows_side_by_side_are_right(gpus) {
        check_many(gpus, "brick_rows", |draws, dtype, _| {
            let width = [3, 7, 16, 21, 100, 520, 1000, 2500][draws.0.usize(..8)];
            let side_by_side = [8, 16, 17, 18, 72][draws.0.usize(..5)];
            let stored = Layout::contiguous(&[3000usize.div_ceil(width * side_by_side), width, side_by_side])?;
            let x = TensorSpec::new(dtype, stored.transpose(1, 2)?);
            softmax_or_norm(draws, x, x)
        })
    }

    fn softmax_and_norms_of_very_short_rows_are_right(gpus) {
        check_many(gpus, "brick_rows", |draws, dtype, _| {
            let x = at_offset(dtype, draws.0.usize(..3), &[draws.0.usize(1024..3000), draws.0.usize(2..=16)])?;
            softmax_or_norm(draws, x, TensorSpec::contiguous(dtype, x.shape())?)
        })
    }

    fn bricks_that_overlap_write_each_element_once(gpus) {
        for (part, (dtype, shape)) in [(DType::BF16, [75, 415]), (DType::F32, [71, 329]), (DType::F32, [3, 9001])].into_iter().enumerate() {
            let x = TensorSpec::new(dtype, Layout::contiguous(&[shape[1], shape[0]])?.transpose(0, 1)?);
            let y = at_offset(dtype, 3, &shape)?;
            let values = |spec: TensorSpec| encode(dtype, (0..spec.layout().extent()).map(|place| (place % 97) as f64));
            check_buffers(gpus.turn(part), BinaryInPlace::new(BinaryFunction::Add, x, y)?, vec![values(x), values(y)]);
            let [x, y] = [x, y].map(|it| it.layout().transpose(0, 1).map(|layout| TensorSpec::new(dtype, layout)));
            check(gpus.turn(part), Softmax::new(x?, y?)?);
        }
        Ok(())
    }

    fn rows_side_by_side_keep_masked_and_huge_values_apart(gpus) {
        for (part, width) in [5, 100, 2500].into_iter().enumerate() {
            for (dtype, rows) in [(DType::F32, 416), (DType::BF16, 417)] {
                let x = TensorSpec::new(dtype, Layout::contiguous(&[width, rows])?.transpose(0, 1)?);
                let values = |of_row: fn(usize, f64) -> f64| {
                    let places = 0..width * rows;
                    vec![encode(dtype, places.map(|place| of_row(place % rows % 4, (place % 89) as f64 - 44.0)))]
                };
                let scores = values(|row, value| if row == 0 || row == 1 && value > 0.0 { f64::NEG_INFINITY } else { value });
                check_buffers(gpus.turn(part), Softmax::new(x, x)?, scores);
                let terms = values(|row, value| [value, 1e30 * value, 7.0, 1e4 + value][row]);
                check_buffers(gpus.turn(part + 1), Norm::new(NormKind::Layer, 1e-5, x, x)?, terms);
            }
        }
        Ok(())
    }

    fn a_few_very_long_columns_are_merged_in_two_rounds(gpus) {
        let x = TensorSpec::new(DType::F32, Layout::contiguous(&[70_001, 2])?.transpose(0, 1)?);
        check_with(gpus.turn(0), Softmax::new(x, x)?, |_, noise| noise);
        check_with(gpus.turn(1), Norm::new(NormKind::Layer, 1e-5, x, x)?, |_, noise| 1e4 + noise);
        Ok(())
    }
}
