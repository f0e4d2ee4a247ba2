use super::describe::{Axis, Describe, Work};
use super::operand::{Operands, accessors};
use super::recipe::{Place, Recipe, constant};
use crate::{DType, Error, Result, Scalar, TensorSpec};

/// How a row becomes one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum; 0 for an empty row.
    Sum,
    /// The mean; NaN for an empty row.
    Mean,
    /// The largest value; NaN if there is one.
    Max,
    /// The index of the first NaN, or else of the first largest value.
    ArgMax,
}

impl Reduction {
    /// The lower-case name, such as `argmax`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Mean => "mean",
            Self::Max => "max",
            Self::ArgMax => "argmax",
        }
    }
}

/// Reduces one axis of a float tensor. The descriptor moves that axis to the end of `x`.
#[derive(Clone, Debug, PartialEq)]
pub struct Reduce {
    pub(super) operands: Operands,
    reduction: Reduction,
}

impl Reduce {
    /// `y` has the shape of `x` without `axis`. Its dtype is that of `x`, or for argmax one of
    /// [`DType::INDICES`] that can hold every index. Max and argmax refuse an empty axis.
    pub fn new(reduction: Reduction, axis: usize, x: TensorSpec, y: TensorSpec) -> Result<Self> {
        let name = reduction.name();
        x.layout().check_axis(name, axis)?;
        let len = x.shape()[axis];
        if len == 0 && matches!(reduction, Reduction::Max | Reduction::ArgMax) {
            return Err(Error::shape(
                name,
                format!("axis {axis} of {:?} is empty", x.shape()),
            ));
        }
        let others = (0..x.shape().len()).filter(|&other| other != axis);
        let rows = x
            .layout()
            .permute(&others.chain([axis]).collect::<Vec<_>>())?;
        let operands =
            Operands::new(name).input("x", &TensorSpec::new(x.dtype(), rows), DType::FLOATS)?;
        operands.check_shape("y", &y, &rows.shape()[..rows.rank() - 1])?;
        let dtypes = match reduction {
            Reduction::ArgMax if i32::try_from(len - 1).is_ok() => DType::INDICES,
            Reduction::ArgMax => &[DType::I64],
            _ => &[x.dtype()],
        };
        Ok(Self {
            operands: operands.output("y", &y, dtypes)?,
            reduction,
        })
    }

    /// How a row becomes one value.
    pub fn reduction(&self) -> Reduction {
        self.reduction
    }

    accessors! {
        /// The values, with the reduced axis last.
        x = inputs[0];
        /// One result for each row.
        y = outputs[0];
    }

    /// Rows of no terms, as rows of one constant term.
    #[cold]
    fn of_empty_rows(&self) -> Result<Recipe> {
        let term = match self.reduction {
            Reduction::Sum => 0.0,
            Reduction::Mean => f64::NAN,
            Reduction::Max | Reduction::ArgMax => unreachable!("`new` refuses an empty axis"),
        };
        let y = **self.y();
        let shape = [y.shape(), &[1]].concat();
        let (x, source) = constant(Scalar::Float(term), self.x().dtype(), &shape)?;
        let op = Self::new(self.reduction, y.shape().len(), x, y)?;
        Ok(Recipe::default().then(op, [source, Place::Output(0)]))
    }
}

impl Describe for Reduce {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        match Work::unless_empty(self.y()) {
            Work::Ordinary if self.x().layout().is_empty() => Work::Instead(self.of_empty_rows()),
            work => work,
        }
    }

    fn axis(&self, _: &str, axis: usize) -> Axis {
        Axis::leading(self.y().shape().len(), axis)
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
