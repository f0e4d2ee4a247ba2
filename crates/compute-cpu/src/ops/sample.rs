//! Chooses a column by its weight. Running weights are kept in f64.

use compute_core::Result;
use compute_core::op::Sample;

use crate::dtypes::{is_float, is_index};
use crate::float::{Float, with_float};
use crate::line::{Line, LineMut, PIECE, with_bits};
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::Isa;
use crate::view::{Call, Operands};
use crate::walk::{self, pieces};

/// Roughly the time for one logit.
const NANOS: f32 = 4.0;

pub(super) fn supports(op: &Sample) -> bool {
    is_float(op.x().dtype()) && is_index(op.y().dtype())
}

pub(super) fn run<'a>(isa: Isa, op: &'a Sample, call: &mut Call<'a>) -> Result<()> {
    let (x, draws) = (call.view(op.x())?, call.view(op.draws())?);
    let labels = op.labels().map(|labels| call.view(labels)).transpose()?;
    let y = call.view_mut(op.y())?;
    let (width, _) = walk::axis_from_end(x.layout(), 0);
    parallel::each_range(y.layout().len(), 50.0 + width as f32 * NANOS, &|range| {
        let mut running = Scratch::new(width)?;
        let mut labels = labels.map(|labels| labels.rows(range.clone()));
        for (row, logits) in range.clone().zip(x.rows(range)) {
            // SAFETY: these are the row's own draw and choice, which no other task has.
            let (draw, mut y) = unsafe {
                let draw = draws.address(walk::start(draws.layout(), 0, row));
                let choice = y.address(walk::start(y.layout(), 0, row));
                (
                    Line::new(draw, draws.dtype(), 1, 1),
                    LineMut::new(choice, y.dtype(), 1, 1),
                )
            };
            with_float!(x.dtype(), T => widen::<T>(isa, logits, &mut running))?;
            let column = choose(op, &mut running, draw.bits_at(0));
            let labels = labels.as_mut().and_then(Iterator::next);
            with_bits!(op.y().dtype(), I => y.write_bits(|y: &mut [I]| {
                y[0] = labels.map_or(column as I, |labels| labels.bits_at(column));
            }); 4 => u32, _ => u64)?;
        }
        Ok(())
    })
}

fn widen<T: Float>(isa: Isa, logits: Line<'_>, wide: &mut [f64]) -> Result<()> {
    for piece in pieces(wide.len(), PIECE) {
        let values = logits.part(piece.clone()).read::<T>(isa)?;
        let pairs = wide[piece].iter_mut().zip(values.iter());
        pairs.for_each(|(to, &x)| *to = x.into());
    }
    Ok(())
}

/// `row` has the logits, and is left with the running weights.
fn choose(op: &Sample, row: &mut [f64], draw: f32) -> usize {
    if let Some(nan) = row.iter().position(|x| x.is_nan()) {
        return nan;
    }
    let largest = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if largest.is_infinite() {
        return row.iter().position(|&x| x == largest).unwrap_or(0);
    }
    let (scale, mut total) = (op.temperature().recip(), 0.0);
    for x in row.iter_mut() {
        total += ((*x - largest) * scale).exp();
        *x = total;
    }
    let last = row.partition_point(|&sum| sum < op.top_p() * total || sum == 0.0);
    let target = f64::from(draw.max(0.0)) * row[last];
    row[..last].partition_point(|&sum| sum <= target)
}
