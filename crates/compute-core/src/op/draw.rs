use super::copy::StridedCopy;
use super::describe::{Axis, Describe, Work};
use super::operand::{Operands, accessors};
use super::random::{Distribution, Random};
use super::recipe::{Place, Recipe};
use crate::{DType, Result, TensorSpec};

/// [`Random`] from a stream whose place is device data, so that it advances in a graph's replays.
///
/// The input `state` holds the bits of a seed, then of a first block. The outputs are `y`, which
/// is what [`Random`] gives for those, and `next_state`: the same seed, and the block after the
/// last one used, wrapping. Give `state` and `next_state` one buffer to advance it in place.
#[derive(Clone, Debug, PartialEq)]
pub struct Draw {
    pub(super) operands: Operands,
    distribution: Distribution,
}

impl Draw {
    /// `state` and `next_state` are i64 of shape `[2]`. `y` has a float dtype.
    pub fn new(
        distribution: Distribution,
        state: TensorSpec,
        y: TensorSpec,
        next_state: TensorSpec,
    ) -> Result<Self> {
        let distribution = Random::new(distribution, 0, 0, y)?.distribution();
        let operands = Operands::new(match distribution {
            Distribution::Uniform { .. } => "draw_uniform",
            Distribution::Normal { .. } => "draw_normal",
        });
        operands.check_shape("state", &state, &[2])?;
        operands.check_shape("next_state", &next_state, &[2])?;
        let operands = operands
            .input("state", &state, &[DType::I64])?
            .output("y", &y, DType::FLOATS)?
            .output("next_state", &next_state, &[DType::I64])?;
        Ok(Self {
            operands,
            distribution,
        })
    }

    /// What is drawn from.
    pub fn distribution(&self) -> Distribution {
        self.distribution
    }

    /// The op that gives `y` from this `state`, and the `next_state`. Its `y` has this op's slot.
    #[doc(hidden)]
    pub fn at(&self, [seed, block]: [i64; 2]) -> (Random, [i64; 2]) {
        let y = **self.y();
        let op = Random::new(self.distribution, seed as u64, block as u64, y);
        let op = op.expect("the constructor checked the same");
        let next_block = block.wrapping_add_unsigned(op.blocks());
        (op, [seed, next_block])
    }

    accessors! {
        /// The seed and the first block.
        state = inputs[0];
        /// The destination.
        y = outputs[0];
        /// The state from which the stream goes on.
        next_state = outputs[1];
    }
}

impl Describe for Draw {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    fn work(&self) -> Work {
        if !self.y().layout().is_empty() {
            return Work::Ordinary;
        }
        let copy = StridedCopy::new(**self.state(), **self.next_state());
        let places = [Place::Input(0), Place::Output(1)];
        Work::Instead(copy.map(|copy| Recipe::default().then(copy, places)))
    }

    fn axis(&self, operand: &str, axis: usize) -> Axis {
        match operand {
            "y" => Axis::coupled(axis),
            _ => Axis::Fixed,
        }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
