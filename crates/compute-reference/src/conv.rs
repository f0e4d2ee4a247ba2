use compute_core::Result;
use compute_core::op::Conv;

use crate::memory::{HostCall, collect, floats, parameter, store};
use crate::planes::{places, sizes, taps, windows};
use crate::unary;

/// A convolution reads its windows from the *wide* side into the *narrow* one. Its transpose has the
/// same pairs of elements and the same weights, and goes the other way.
pub(crate) fn run(op: &Conv, call: &mut HostCall<'_>) -> Result<()> {
    let (x, weight) = (
        collect(floats(call, op.x()))?,
        collect(floats(call, op.weight()))?,
    );
    let channels = op.y().shape()[1];
    let bias = parameter(call, op.bias(), channels, 0.0)?;
    let mut y = collect(places(op.y()).map(|[plane, ..]| bias[plane % channels]))?;

    let (wide, narrow) = if op.is_transposed() {
        (op.y(), op.x())
    } else {
        (op.x(), op.y())
    };
    let ([_, wide_channels, rows, columns], [down, across]) = (sizes(wide), windows(op.windows()));
    let [filters, depth, ..] = sizes(op.weight());
    for (near, [plane, row, column]) in places(narrow).enumerate() {
        let (image, filter) = (plane / filters, plane % filters);
        let first_plane = image * wide_channels + filter / (filters / op.groups()) * depth;
        for (high, row) in taps(down, row, rows) {
            for (along, column) in taps(across, column, columns) {
                for channel in 0..depth {
                    let far = ((first_plane + channel) * rows + row) * columns + column;
                    let tap = ((filter * depth + channel) * down.size + high) * across.size + along;
                    let (from, to) = if op.is_transposed() {
                        (near, far)
                    } else {
                        (far, near)
                    };
                    y[to] += weight[tap] * x[from];
                }
            }
        }
    }
    if let Some(activation) = op.activation() {
        unary::apply(activation.into(), &mut y);
    }
    store(call, op.y(), y);
    Ok(())
}
