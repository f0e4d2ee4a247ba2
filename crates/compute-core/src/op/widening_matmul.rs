use super::cast::Cast;
use super::describe::{Axis, Describe, Work};
use super::matmul::Matmul;
use super::recipe::{Place, Recipe};
use crate::{DType, Result, TensorSpec};

/// A product of f16 or bf16 matrices with an f32 result, which is as accurate as that of their
/// values in f32. A [`Matmul::widening`] becomes one when it is turned into an [`Op`](super::Op).
#[derive(Clone, Debug, PartialEq)]
pub struct WideningMatmul {
    pub(super) matmul: Matmul,
}

impl WideningMatmul {
    /// The operands and options. Its `y` is f32, and its bias is f32 or has the dtype of `a`.
    pub fn matmul(&self) -> &Matmul {
        &self.matmul
    }

    fn through_f32(&self) -> Result<Recipe> {
        let mut recipe = Recipe::default();
        let mut matmul = self.matmul.clone();
        let mut places = Vec::new();
        for (slot, input) in self.matmul.operands.inputs().iter().enumerate() {
            if input.dtype() == DType::F32 {
                places.push(Place::Input(slot));
                continue;
            }
            // A matrix that a batch shares is cast once.
            let packed = input.layout().packed(input.shape().len())?;
            let (x, y) = input.layout().paired_without_repeats(&packed)?;
            let (x, y) = (
                TensorSpec::new(input.dtype(), x),
                TensorSpec::new(DType::F32, y),
            );
            let widened = recipe.temporary(&y);
            recipe = recipe.then(Cast::new(x, y)?, [Place::Input(slot), widened]);
            matmul.operands.all_mut()[slot].set_spec(TensorSpec::new(DType::F32, packed));
            places.push(widened);
        }
        places.push(Place::Output(0));
        Ok(recipe.then(matmul, places))
    }
}

impl Describe for WideningMatmul {
    fn reads_output(&self, slot: usize) -> bool {
        self.matmul.reads_output(slot)
    }

    #[inline]
    fn work(&self) -> Work {
        self.matmul.work_in_any_dtypes()
    }

    fn axis(&self, operand: &str, axis: usize) -> Axis {
        self.matmul.axis(operand, axis)
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        Some(self.through_f32())
    }
}
