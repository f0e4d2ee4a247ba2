use super::copy::StridedCopy;
use super::describe::{Axis, Describe, Work};
use super::fill::Fill;
use super::operand::{Operands, accessors};
use super::recipe::{Place, Recipe};
use super::reduce::{self, Reduce, Reduction};
use crate::{DType, Layout, Result, TensorSpec};

/// Reduces any number of axes of a float or integer tensor, and rounds once. The descriptor moves
/// those axes to the end of `x`, so they are the ones that `y` lacks.
#[derive(Clone, Debug, PartialEq)]
pub struct ReduceAxes {
    pub(super) operands: Operands,
    reduction: Reduction,
}

impl ReduceAxes {
    /// As [`Reduce::new`]. An index is found along one axis only, and integers have no mean. Their
    /// sum may also go to i64, and wraps in the dtype of `y`.
    pub fn new(reduction: Reduction, axes: &[usize], x: TensorSpec, y: TensorSpec) -> Result<Self> {
        let dtypes = match reduction {
            Reduction::Mean => DType::FLOATS,
            _ => DType::NUMBERS,
        };
        Ok(Self {
            operands: reduce::operands(reduction, axes, dtypes, x, y)?,
            reduction,
        })
    }

    /// How the terms become one value.
    pub fn reduction(&self) -> Reduction {
        self.reduction
    }

    accessors! {
        /// The values, with the reduced axes last.
        x = inputs[0];
        /// The results.
        y = outputs[0];
    }

    /// Where the terms of each element of `y` start, and the terms of the first: both as parts of
    /// `x`, which is not empty. The terms are on as few axes as can be, the finest in memory last.
    #[doc(hidden)]
    pub fn split(x: &Layout, y: &Layout) -> Result<(Layout, Layout)> {
        let (shape, strides) = (x.shape().split_at(y.rank()), x.strides().split_at(y.rank()));
        let starts = Layout::new(x.offset(), shape.0, strides.0)?;
        let mut terms = [Layout::new(x.offset(), shape.1, strides.1)?];
        if shape.1.len() > 1 {
            let mut order: Vec<usize> = (0..shape.1.len()).collect();
            order.sort_by_key(|&axis| std::cmp::Reverse(strides.1[axis].unsigned_abs()));
            terms[0] = terms[0].permute(&order)?;
            Layout::coalesce(&mut terms);
        }
        Ok((starts, terms[0]))
    }

    #[cold]
    fn of_no_terms(&self) -> Result<Recipe> {
        let fill = Fill::new(reduce::of_no_terms(self.reduction), **self.y())?;
        Ok(Recipe::default().then(fill, [Place::Output(0)]))
    }

    /// Copies the terms side by side, as one axis.
    fn through_one_axis(&self) -> Result<Recipe> {
        let (x, y) = (**self.x(), **self.y());
        let dense = TensorSpec::contiguous(x.dtype(), x.shape())?;
        let results = y.layout().len();
        let (axis, shape) = match y.shape().len() {
            rank if rank < x.shape().len() => {
                (rank, [y.shape(), &[x.layout().len() / results]].concat())
            }
            _ => {
                return Ok(Recipe::default()
                    .then(StridedCopy::new(x, y)?, [Place::Input(0), Place::Output(0)]));
            }
        };
        let reduce = Reduce::new(
            self.reduction,
            axis,
            TensorSpec::contiguous(x.dtype(), &shape)?,
            y,
        )?;
        let mut recipe = Recipe::default();
        let terms = recipe.temporary(&dense);
        let recipe = recipe.then(StridedCopy::new(x, dense)?, [Place::Input(0), terms]);
        Ok(recipe.then(reduce, [terms, Place::Output(0)]))
    }
}

impl Describe for ReduceAxes {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        match Work::unless_empty(self.y()) {
            Work::Ordinary if self.x().layout().is_empty() => Work::Instead(self.of_no_terms()),
            work => work,
        }
    }

    fn axis(&self, _: &str, axis: usize) -> Axis {
        Axis::leading(self.y().shape().len(), axis)
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        (!self.x().dtype().is_integer()).then(|| self.through_one_axis())
    }
}
