use compute_conformance::Case;
use compute_core::op::{Cumsum, Reduce, Reduction, Scatter, ScatterAlong};
use compute_core::{DType, TensorSpec};

use crate::harness::{at_offset, check, check_buffers, check_with, encode};

on_every_gpu! {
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

    fn scatter_add_is_right_in_segments_ranges_and_sorted(gpus) {
        let mut random = fastrand::Rng::with_seed(5);
        let cases = [([2, 20_011], 1, 3), ([3, 5003], 1, 5000), ([3001, 37], 0, 11), ([70, 45], 1, 20), ([1, 9000], 1, 20_000)];
        for (part, (shape, axis, places)) in cases.into_iter().enumerate() {
            let (mut table, len) = (shape, shape[0] * shape[1]);
            table[axis] = places;
            let spec = TensorSpec::contiguous;
            let op = ScatterAlong::adding(axis, spec(DType::F32, &shape)?, spec(DType::I64, &shape)?, spec(DType::F32, &table)?)?;
            let terms = encode(DType::F32, (0..len).map(|_| (random.f64() - 0.5) * 2f64.powi(random.i32(-20..20))));
            let indices = encode(DType::I64, (0..len).map(|_| random.usize(..places) as f64));
            check_buffers(gpus.turn(part), op, vec![terms, indices, vec![0; 4 * table[0] * table[1]]]);
        }
        Ok(())
    }

    fn running_sums_in_segments_are_right_along_either_axis(gpus) {
        for (part, (shape, axis)) in [([2, 50_021], 1), ([9001, 5], 0)].into_iter().enumerate() {
            let spec = at_offset(DType::F32, 0, &shape)?;
            check_with(gpus.turn(part), Cumsum::new(axis, spec, spec)?, |_, noise| noise.round());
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
