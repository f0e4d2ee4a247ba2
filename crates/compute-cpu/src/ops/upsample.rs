//! Images or signals at another size, a row of results at a time.

use compute_core::Result;
use compute_core::op::{Interpolation, Upsample, planar};

use crate::dtypes::{is_stored, share};
use crate::float::{Float, with_float};
use crate::line::with_bits;
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::Isa;
use crate::view::{Call, Operands};
use crate::walk;

const NANOS: f32 = 1.0;

pub(super) fn supports(op: &Upsample) -> bool {
    use Interpolation::{Linear, LinearAligned, Nearest};
    share(is_stored, [op.x(), op.y()])
        && matches!(op.interpolation(), Nearest | Linear | LinearAligned)
}

pub(super) fn run<'a>(isa: Isa, op: &'a Upsample, call: &mut Call<'a>) -> Result<()> {
    let (x, y) = (call.view(op.x())?, call.view_mut(op.y())?);
    let ([down, across], layout) = (op.stretches(), planar(x.layout()));
    // SAFETY: these are the same elements.
    let (x, channels) = (unsafe { x.with_layout(&layout) }, layout.shape()[1]);
    let is_nearest = op.interpolation() == Interpolation::Nearest;
    let mut places = Scratch::<[usize; 2]>::new(across.outputs)?;
    let mut shares = Scratch::<[f64; 2]>::new(across.outputs)?;
    for (column, (places, shares)) in places.iter_mut().zip(&mut *shares).enumerate() {
        let [before, after] = across.neighbours(column);
        *places = if is_nearest {
            [across.nearest(column); 2]
        } else {
            [before.0, after.0]
        };
        *shares = [before.1, after.1];
    }
    let (places, shares) = (&*places, &*shares);
    parallel::each_range(
        walk::count(y.layout(), 1),
        30.0 + across.outputs as f32 * NANOS,
        &|rows| {
            // SAFETY: no other task has these rows.
            for (row, mut y) in rows.clone().zip(unsafe { y.spans(rows, 1) }) {
                let (plane, row) = (row / down.outputs, row % down.outputs);
                let source = |row| x.row_at([plane / channels, plane % channels, row]);
                if is_nearest {
                    with_bits!(x.dtype(), T => {
                        let x = source(down.nearest(row)).bits::<T>()?;
                        y.write_bits(|y| y.iter_mut().zip(places).for_each(|(y, [at, _])| *y = x[*at]))?;
                    });
                    continue;
                }
                let [above, below] = down.neighbours(row);
                with_float!(x.dtype(), T => {
                    let (upper, lower) = (source(above.0).read::<T>(isa)?, source(below.0).read::<T>(isa)?);
                    y.write(isa, |y| for ((y, places), &shares) in y.iter_mut().zip(places).zip(shares) {
                        let in_rows = [&upper, &lower].map(|x| blend(places.map(|at| x[at]), shares));
                        *y = blend(in_rows, [above.1, below.1]);
                    })?;
                });
            }
            Ok(())
        },
    )
}

#[inline(always)]
fn blend<T: Float>(values: [T; 2], shares: [f64; 2]) -> T {
    T::from_f64(shares[0]) * values[0] + T::from_f64(shares[1]) * values[1]
}
