use compute_conformance::Case;
use compute_core::op::{Reduce, Reduction, Scatter, StridedCopy};
use compute_core::{DType, Layout, TensorSpec};

use crate::harness::{at_offset, check, check_with, encode};

on_every_gpu! {
    fn transposes_by_tiles_are_right(gpus) {
        for (part, dtype) in [DType::U8, DType::F16, DType::F32, DType::F64].into_iter().enumerate() {
            let stored = Layout::contiguous(&[70, 3, 131])?;
            let x = TensorSpec::new(dtype, stored.permute(&[2, 1, 0])?);
            let copy = StridedCopy::new(x, at_offset(dtype, 1, x.shape())?)?;
            check_with(gpus.turn(part), copy, |position, _| (position % 251) as f64);
        }
        Ok(())
    }

    fn reductions_in_segments_are_right_along_either_axis(gpus) {
        for (part, (shape, axis)) in [([2, 30011], 1), ([9001, 5], 0)].into_iter().enumerate() {
            let x = at_offset(DType::F32, 0, &shape)?;
            let y = |dtype| TensorSpec::contiguous(dtype, &[shape[1 - axis]]);
            check(gpus.turn(part), Reduce::new(Reduction::Mean, axis, x, y(DType::F32)?)?);
            // Rounding makes ties, of which the first must win.
            let argmax = Reduce::new(Reduction::ArgMax, axis, x, y(DType::I64)?)?;
            check_with(gpus.turn(part), argmax, |_, noise| (noise * 500.0).round());
        }
        Ok(())
    }

    fn the_last_of_many_equal_indices_wins_a_scatter(gpus) {
        let spec = TensorSpec::contiguous;
        let op = Scatter::new(spec(DType::F32, &[700, 3])?, spec(DType::I32, &[700])?, spec(DType::F32, &[20, 3])?)?;
        let rows = encode(DType::F32, (0..2100).map(f64::from));
        let indices = encode(DType::I32, (0..700).map(|place| f64::from(place * place % 17)));
        let case = Case::new(op, [rows, indices, vec![0; 240]])?;
        case.check(gpus.turn(0)).unwrap();
        Ok(())
    }
}
