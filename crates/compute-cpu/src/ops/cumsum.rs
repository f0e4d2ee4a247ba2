//! Running sums, which for floats are kept in f64.

use bytemuck::Zeroable;
use compute_core::Result;
use compute_core::op::Cumsum;

use super::lines::each_line;
use crate::dtypes::{is_number, share};
use crate::line::{Line, LineMut, PIECE};
use crate::number::{Number, Total, with_wide_number};
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::Isa;
use crate::view::{Call, Operands};
use crate::walk::{self, pieces};

const NANOS: f32 = 1.0;

pub(super) fn supports(op: &Cumsum) -> bool {
    share(is_number, [op.x(), op.y()])
}

pub(super) fn run<'a>(isa: Isa, op: &'a Cumsum, call: &mut Call<'a>) -> Result<()> {
    let (x, y) = (call.view(op.x())?, call.view_mut(op.y())?);
    let last = x.layout().rank() - 1;
    let (of_x, of_y) = (
        x.layout().transpose(op.axis(), last)?,
        y.layout().transpose(op.axis(), last)?,
    );
    let ((x_starts, len, x_stride), (y_starts, _, y_stride)) =
        (of_x.split_last_axis(), of_y.split_last_axis());
    let is_finer = |(&size, stride): (&usize, &isize)| size >= 8 && stride.abs() < x_stride.abs();
    with_wide_number!(x.dtype(), T => if x_starts.shape().iter().zip(x_starts.strides()).any(is_finer) {
        // SAFETY: these are the first elements of the rows.
        let (x, y) = unsafe { (x.with_layout(&x_starts), y.with_layout(&y_starts)) };
        each_line([x], y, len as f32 * NANOS, &|[x], mut y| {
            let mut sums = Scratch::new(x.len())?;
            sums.fill(T::zeroed().total());
            (0..len as isize).try_for_each(|index| {
                // SAFETY: these are the elements at `index` in the same rows, which are ours.
                let (x, y) = unsafe { (x.shifted(index * x_stride), y.shifted(index * y_stride)) };
                for (sum, value) in sums.iter_mut().zip(&*T::read(x, isa)?) {
                    *sum = value.total().plus(*sum);
                }
                Total::store(isa, &sums, y)
            })
        })
    } else {
        // SAFETY: these are the same elements.
        let (x, y) = unsafe { (x.with_layout(&of_x), y.with_layout(&of_y)) };
        parallel::each_range(walk::count(&of_x, 1), 30.0 + len as f32 * NANOS, &|rows| {
            // SAFETY: no other task has these rows.
            x.rows(rows.clone()).zip(unsafe { y.spans(rows, 1) }).try_for_each(|(x, y)| along::<T>(isa, x, y))
        })
    })
}

fn along<T: Number>(isa: Isa, x: Line<'_>, mut y: LineMut<'_>) -> Result<()> {
    let (mut sums, mut before) = (Scratch::new(x.len().min(PIECE))?, T::zeroed().total());
    for piece in pieces(x.len(), PIECE) {
        let (sums, mut own) = (&mut sums[..piece.len()], T::zeroed().total());
        for (sum, value) in sums.iter_mut().zip(&*T::read(x.part(piece.clone()), isa)?) {
            own = own.plus(value.total());
            *sum = before.plus(own);
        }
        before = before.plus(own);
        Total::store(isa, sums, y.part(piece))?;
    }
    Ok(())
}
