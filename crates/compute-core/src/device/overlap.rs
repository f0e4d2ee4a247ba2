//! Inputs that lie in an output's buffer, and need no copy all the same.

use super::locking::Few;
use crate::op::Work;
use crate::{Buffer, Device, Op, TensorSpec};

/// How an input lies beside the output whose buffer it shares.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// They have no byte in common.
    None,
    /// Each element has the same bytes in both.
    Exact,
}

impl Overlap {
    /// `None` for any other way, or one that is too hard to tell.
    fn of(input: &TensorSpec, output: &TensorSpec) -> Option<Self> {
        if input.layout() == output.layout() && input.dtype().size() == output.dtype().size() {
            return Some(Self::Exact);
        }
        // Slices along an inner axis are apart within each step of an outer one.
        let periods = steps(output).map(|(_, stride)| stride.abs());
        let is_apart = |period: i128| {
            let [(first, len), (other, other_len)] = [input, output].map(|it| reach(it, period));
            let distance = (other - first).rem_euclid(period);
            len <= distance && distance + other_len <= period
        };
        periods
            .chain([1 << 100])
            .any(is_apart)
            .then_some(Self::None)
    }
}

/// The size and the stride in bytes of each axis along which `spec` moves.
fn steps(spec: &TensorSpec) -> impl Iterator<Item = (i128, i128)> {
    let axes = spec.shape().iter().zip(spec.layout().strides());
    let bytes =
        axes.map(|(&size, &stride)| (size as i128, stride as i128 * spec.dtype().size() as i128));
    bytes.filter(|&(size, stride)| size > 1 && stride != 0)
}

/// The first of a range of bytes that holds all of `spec` modulo `period`, and its length.
fn reach(spec: &TensorSpec, period: i128) -> (i128, i128) {
    let element = spec.dtype().size() as i128;
    let within = steps(spec).filter(|(_, stride)| stride % period != 0);
    within.fold(
        (spec.layout().offset() as i128 * element, element),
        |(first, len), (size, stride)| {
            (
                first + (size - 1) * stride.min(0),
                len + (size - 1) * stride.abs(),
            )
        },
    )
}

impl Device {
    /// The inputs, with an alias for each that is in an output's buffer, if the backend gives one.
    pub(super) fn aliased(
        &self,
        op: &Op,
        inputs: &[&Buffer],
        outputs: &[&Buffer],
    ) -> Option<Few<Buffer>> {
        // A recording follows the work of other threads by its buffers.
        let is_watched = self.recordings().any_open() && !self.is_recording();
        if is_watched || !matches!(op.work(), Work::Ordinary) || !self.erased().supports(op) {
            return None;
        }
        let input = |(operand, &buffer): (&crate::op::Operand, &&Buffer)| match outputs
            .iter()
            .position(|&output| output == buffer)
        {
            Some(slot) => {
                self.erased()
                    .alias(buffer, op, Overlap::of(operand, &op.outputs()[slot])?)
            }
            None => Some(buffer.clone()),
        };
        op.inputs().iter().zip(inputs).map(input).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DType, Layout, Result};

    #[test]
    fn slices_are_apart_exactly_when_they_share_no_element() -> Result<()> {
        let whole = Layout::contiguous(&[3, 4, 5])?;
        let mut slices = Vec::new();
        for (axis, &size) in whole.shape().iter().enumerate() {
            for start in 0..size {
                for len in 1..=size - start {
                    slices.push(whole.narrow(axis, start, len)?);
                }
            }
        }
        for (a, b) in slices
            .iter()
            .flat_map(|a| slices.iter().map(move |b| (a, b)))
        {
            let shares = a
                .offsets()
                .any(|place| b.offsets().any(|other| other == place));
            let wanted = if a == b {
                Some(Overlap::Exact)
            } else {
                (!shares).then_some(Overlap::None)
            };
            let [a, b] = [a, b].map(|layout| TensorSpec::new(DType::F32, *layout));
            assert_eq!(Overlap::of(&a, &b), wanted, "{a} and {b}");
        }
        Ok(())
    }
}
