use super::describe::{Axis, Describe, Work};
use super::operand::{Operand, Operands, accessors};
use super::recipe::Recipe;
use crate::{DType, Error, Layout, Result, TensorSpec};

/// The first `k` elements along an axis, in order, and where they were. It takes any dtype.
///
/// The order is stable in both directions. -0 equals 0, and every NaN equals every other and is
/// the greatest. The outputs are `y`, which has the bits of `x`, and `indices`.
#[derive(Clone, Debug, PartialEq)]
pub struct Sort {
    pub(super) operands: Operands,
    axis: usize,
    descending: bool,
}

impl Sort {
    /// The most elements along the axis.
    pub const MAX_LEN: usize = i32::MAX as usize;

    /// All of `axis`, from the least up. `y` and `indices` have the shape of `x`, and `indices`
    /// has one of [`DType::INDICES`].
    pub fn new(axis: usize, x: TensorSpec, y: TensorSpec, indices: TensorSpec) -> Result<Self> {
        x.layout().check_axis("sort", axis)?;
        Self::named("sort", x.shape()[axis], axis, [x, y, indices])
    }

    /// The `k` greatest along `axis`, from the greatest down. The outputs have `k` along it.
    pub fn top_k(
        k: usize,
        axis: usize,
        x: TensorSpec,
        y: TensorSpec,
        indices: TensorSpec,
    ) -> Result<Self> {
        Ok(Self::named("top_k", k, axis, [x, y, indices])?.with_descending(true))
    }

    /// The shape of the outputs of [`Sort::top_k`].
    pub fn output_shape(k: usize, axis: usize, x: &TensorSpec) -> Result<Vec<usize>> {
        x.layout().check_axis("top_k", axis)?;
        let mut shape = x.shape().to_vec();
        if k > std::mem::replace(&mut shape[axis], k) {
            let detail = format!("k is {k}, but axis {axis} of {:?} is shorter", x.shape());
            return Err(Error::argument("top_k", detail));
        }
        Ok(shape)
    }

    fn named(name: &'static str, k: usize, axis: usize, specs: [TensorSpec; 3]) -> Result<Self> {
        let [x, y, indices] = &specs;
        let shape = Self::output_shape(k, axis, x)?;
        if x.shape()[axis] > Self::MAX_LEN {
            return Err(Error::TooLarge {
                what: format!("{name} along axis {axis} of {:?}", x.shape()),
                limit: Self::MAX_LEN as u64,
            });
        }
        let operands = Operands::new(name).input("x", x, DType::ALL)?;
        operands.check_shape("y", y, &shape)?;
        operands.check_shape("indices", indices, &shape)?;
        let operands = operands.output("y", y, &[x.dtype()])?;
        Ok(Self {
            operands: operands.output("indices", indices, DType::INDICES)?,
            axis,
            descending: false,
        })
    }

    /// Whether the greatest comes first.
    #[must_use]
    pub fn with_descending(self, descending: bool) -> Self {
        Self { descending, ..self }
    }

    /// Whether the greatest comes first.
    pub fn descending(&self) -> bool {
        self.descending
    }

    /// The axis that is sorted.
    pub fn axis(&self) -> usize {
        self.axis
    }

    /// How many elements are kept along it.
    pub fn k(&self) -> usize {
        self.y().shape()[self.axis]
    }

    /// Whether it was made by [`Sort::top_k`].
    #[doc(hidden)]
    pub fn is_top_k(&self) -> bool {
        self.operands.op() == "top_k"
    }

    accessors! {
        /// The values.
        x = inputs[0];
        /// Those that are kept, in order.
        y = outputs[0];
        /// The place of each along the axis of `x`.
        indices = outputs[1];
    }

    /// The layout of one of the operands, with the sorted axis moved to the end.
    #[doc(hidden)]
    pub fn rows(&self, operand: &Operand) -> Result<Layout> {
        let others = (0..operand.shape().len()).filter(|&other| other != self.axis);
        let order: Vec<_> = others.chain([self.axis]).collect();
        operand.layout().permute(&order)
    }

    /// How to turn the elements into integers that rise in this op's order.
    #[doc(hidden)]
    pub fn keys(&self) -> SortKeys {
        let dtype = self.x().dtype();
        let sign = 1u64 << (8 * dtype.size() - 1);
        let (flip, least_nan) = match dtype {
            DType::U8 | DType::U32 => (0, 0),
            DType::I16 | DType::I32 | DType::I64 => (sign, 0),
            DType::F8E4M3 => (0, 0x7f),
            DType::F16 => (0, 0x7c01),
            DType::BF16 => (0, 0x7f81),
            DType::F32 => (0, u64::from(f32::INFINITY.to_bits()) + 1),
            DType::F64 => (0, f64::INFINITY.to_bits() + 1),
        };
        let reversal = if self.descending {
            sign | (sign - 1)
        } else {
            0
        };
        SortKeys {
            flip: flip ^ reversal,
            least_nan,
        }
    }
}

/// The key of an integer is its bits, and that of a float is its magnitude's bits added to or
/// taken from the sign bit. A NaN counts as the least positive one. Then `flip` is applied.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct SortKeys {
    /// The bits of a key to invert.
    pub flip: u64,
    /// 0 for an integer dtype.
    pub least_nan: u64,
}

impl Describe for Sort {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.y())
    }

    fn axis(&self, operand: &str, axis: usize) -> Axis {
        match axis == self.axis {
            false => Axis::independent(axis),
            true if self.is_top_k() && operand != "x" => Axis::Derived,
            true => Axis::coupled(axis),
        }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
