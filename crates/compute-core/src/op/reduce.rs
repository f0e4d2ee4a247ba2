use super::describe::{Axis, Describe, Work};
use super::operand::{Operands, accessors};
use super::recipe::{Place, Recipe, constant};
use crate::{DType, Error, MAX_RANK, Result, Scalar, TensorSpec};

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
    /// The least value; NaN if there is one.
    Min,
    /// The index of the first NaN, or else of the first least value.
    ArgMin,
}

impl Reduction {
    /// The lower-case name, such as `argmax`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Mean => "mean",
            Self::Max => "max",
            Self::ArgMax => "argmax",
            Self::Min => "min",
            Self::ArgMin => "argmin",
        }
    }

    /// Whether the result is an index.
    #[doc(hidden)]
    pub fn gives_index(self) -> bool {
        matches!(self, Self::ArgMax | Self::ArgMin)
    }

    /// Whether the terms are added up, where the others choose one.
    #[doc(hidden)]
    pub fn adds(self) -> bool {
        matches!(self, Self::Sum | Self::Mean)
    }
}

/// Reduces one axis of a float tensor. The descriptor moves that axis to the end of `x`.
#[derive(Clone, Debug, PartialEq)]
pub struct Reduce {
    pub(super) operands: Operands,
    reduction: Reduction,
}

impl Reduce {
    /// `y` has the shape of `x` without `axis`. Its dtype is that of `x`, or for an index one of
    /// [`DType::INDICES`] that can hold them all. Only a sum or mean takes an empty axis.
    pub fn new(reduction: Reduction, axis: usize, x: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands = operands(reduction, &[axis], DType::FLOATS, x, y)?;
        Ok(Self {
            operands,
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
        let y = **self.y();
        let shape = [y.shape(), &[1]].concat();
        let (x, source) = constant(of_no_terms(self.reduction), self.x().dtype(), &shape)?;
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

/// The result for no terms, which only a sum or a mean may have.
pub(super) fn of_no_terms(reduction: Reduction) -> Scalar {
    Scalar::Float(if reduction == Reduction::Mean {
        f64::NAN
    } else {
        0.0
    })
}

/// `x`, with `axes` moved to its end, and `y`.
pub(super) fn operands(
    reduction: Reduction,
    axes: &[usize],
    dtypes: &[DType],
    x: TensorSpec,
    y: TensorSpec,
) -> Result<Operands> {
    let (name, shape) = (reduction.name(), x.shape());
    for (place, &axis) in axes.iter().enumerate() {
        x.layout().check_axis(name, axis)?;
        if axes[..place].contains(&axis) {
            let detail = format!("axis {axis} is given twice in {axes:?}");
            return Err(Error::shape(name, detail));
        }
        if shape[axis] == 0 && !reduction.adds() {
            let detail = format!("axis {axis} of {shape:?} is empty");
            return Err(Error::shape(name, detail));
        }
    }
    let mut order: [usize; MAX_RANK] = std::array::from_fn(|axis| axis);
    let order = &mut order[..shape.len()];
    order.sort_by_key(|axis| axes.contains(axis));
    let rows = x.layout().permute(order)?;
    let operands = Operands::new(name).input("x", &TensorSpec::new(x.dtype(), rows), dtypes)?;
    let (kept, reduced) = rows.shape().split_at(shape.len() - axes.len());
    operands.check_shape("y", &y, kept)?;
    let results = match (reduction.gives_index(), reduced) {
        (true, [len]) if i32::try_from(len - 1).is_ok() => DType::INDICES,
        (true, [_]) => &[DType::I64],
        (true, _) => {
            let detail = format!("it takes one axis, but was given {axes:?}");
            return Err(Error::shape(name, detail));
        }
        _ if reduction.adds() && x.dtype().is_integer() && x.dtype() != DType::I64 => {
            &[x.dtype(), DType::I64]
        }
        _ => &[x.dtype()],
    };
    operands.output("y", &y, results)
}
