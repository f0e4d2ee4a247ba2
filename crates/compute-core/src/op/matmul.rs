use super::describe::{Axis, Describe, Work};
use super::function::{GeluForm, UnaryFunction};
use super::matmul_sizes::Sizes;
use super::operand::{Operand, Operands, accessors};
use super::recipe::{Place, Recipe, constant};
use crate::{DType, Layout, Result, Scalar, TensorSpec};

/// A function applied to a matmul's result before it is rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// [`UnaryFunction::Gelu`].
    Gelu(GeluForm),
    /// [`UnaryFunction::Relu`].
    Relu,
    /// [`UnaryFunction::Silu`].
    Silu,
}

impl From<Activation> for UnaryFunction {
    fn from(activation: Activation) -> Self {
        match activation {
            Activation::Gelu(form) => Self::Gelu(form),
            Activation::Relu => Self::Relu,
            Activation::Silu => Self::Silu,
        }
    }
}

/// How an f32 matmul may use a GPU's matrix units. It is a permission: a backend may always
/// compute at [`Precision::Full`], and does so for every other dtype.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// f32 products and sums.
    #[default]
    Full,
    /// Operands are split into narrower parts, whose products are summed. It meets the same
    /// bound as `Full`, and takes extra memory for the parts.
    Split,
    /// Operands may be rounded to TF32, which has 10 bits of mantissa.
    Tf32,
}

/// `y = activation(alpha * a b + beta * y + bias)` for each matrix of a batch, in a float dtype.
///
/// The descriptor holds `a` as `[batch.., m, k]`, `b` as `[batch.., k, n]` and `y` as
/// `[batch.., m, n]`, all with the same batch axes. When beta is 0, `y` is not read; when alpha
/// is 0, `a` and `b` are not. The inputs are `a`, `b`, then any `bias`.
///
/// ```
/// use compute_core::op::Matmul;
/// use compute_core::{DType, TensorSpec};
///
/// let spec = |shape: &[usize]| TensorSpec::contiguous(DType::F32, shape);
/// let y = spec(&Matmul::output_shape(&[5, 2, 3], &[3])?)?;
/// let matmul = Matmul::new(spec(&[5, 2, 3])?, spec(&[3])?, y)?;
/// assert_eq!((matmul.batch(), matmul.m(), matmul.k(), matmul.n()), (&[5][..], 2, 3, 1));
/// # Ok::<(), compute_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Matmul {
    pub(super) operands: Operands,
    alpha: f64,
    beta: f64,
    activation: Option<Activation>,
    precision: Precision,
}

/// Gives a tensor an axis of size 1 at `axis`.
fn insert_axis(spec: TensorSpec, axis: usize) -> Result<TensorSpec> {
    let (mut shape, mut strides) = (spec.shape().to_vec(), spec.layout().strides().to_vec());
    shape.insert(axis, 1);
    strides.insert(axis, 0);
    Ok(TensorSpec::new(
        spec.dtype(),
        Layout::new(spec.layout().offset(), &shape, &strides)?,
    ))
}

impl Matmul {
    /// The shape of `a b`, by NumPy's rules for rank 1 and batches.
    pub fn output_shape(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
        Ok(Sizes::of(a, b)?.output_shape())
    }

    /// The plain product. All three have one dtype, and `y` has the [`Matmul::output_shape`].
    pub fn new(a: TensorSpec, b: TensorSpec, y: TensorSpec) -> Result<Self> {
        Self::of_dtypes(DType::FLOATS, a.dtype(), a, b, y)
    }

    /// The plain product of `a` and `b`, which are both f16 or both bf16, into an f32 `y`. With
    /// whatever options, it turns into an [`Op::WideningMatmul`](super::Op::WideningMatmul).
    pub fn widening(a: TensorSpec, b: TensorSpec, y: TensorSpec) -> Result<Self> {
        Self::of_dtypes(&[DType::F16, DType::BF16], DType::F32, a, b, y)
    }

    #[inline]
    fn of_dtypes(
        factors: &[DType],
        result: DType,
        a: TensorSpec,
        mut b: TensorSpec,
        mut y: TensorSpec,
    ) -> Result<Self> {
        let operands = Operands::new("matmul");
        let sizes = Sizes::of(a.shape(), b.shape())?;
        operands.check_shape("y", &y, &sizes.output_shape())?;
        if sizes.m.is_none() {
            y = insert_axis(y, sizes.batch.len())?;
        }
        if sizes.n.is_none() {
            (b, y) = (insert_axis(b, 1)?, insert_axis(y, sizes.batch.len() + 1)?);
        }
        let a = operands.broadcast("a", &a, &sizes.batch_of(sizes.m.unwrap_or(1), sizes.k))?;
        let b = operands.broadcast("b", &b, &sizes.batch_of(sizes.k, sizes.n.unwrap_or(1)))?;
        let operands = operands
            .input("a", &a, factors)?
            .input("b", &b, &[a.dtype()])?;
        let operands = operands.output("y", &y, &[result])?;
        Ok(Self {
            operands,
            alpha: 1.0,
            beta: 0.0,
            activation: None,
            precision: Precision::Full,
        })
    }

    /// Multiplies the product by `alpha`, which must be finite.
    pub fn with_alpha(self, alpha: f64) -> Result<Self> {
        Ok(Self {
            alpha: self.operands.option("alpha", alpha, self.a().dtype())?,
            ..self
        })
    }

    /// Adds `beta`, which must be finite, times what `y` held.
    pub fn with_beta(self, beta: f64) -> Result<Self> {
        Ok(Self {
            beta: self.operands.option("beta", beta, self.a().dtype())?,
            ..self
        })
    }

    /// Adds `bias`, of shape `[n]`, to every row. It may be f32 beside f16 or bf16.
    pub fn with_bias(mut self, bias: TensorSpec) -> Result<Self> {
        self.operands.check_shape("bias", &bias, &[self.n()])?;
        let data = self.a().dtype();
        self.operands.parameter_at(2, "bias", &bias, data)?;
        Ok(self)
    }

    /// Applies `activation` last.
    #[must_use]
    pub fn with_activation(self, activation: Activation) -> Self {
        Self {
            activation: Some(activation),
            ..self
        }
    }

    /// Allows `precision`, if the dtype is f32.
    #[must_use]
    pub fn with_precision(self, precision: Precision) -> Self {
        if self.a().dtype() == DType::F32 {
            Self { precision, ..self }
        } else {
            self
        }
    }

    accessors! {
        /// The left matrices, `[batch.., m, k]`.
        a = inputs[0];
        /// The right matrices, `[batch.., k, n]`.
        b = inputs[1];
        /// The results, `[batch.., m, n]`.
        y = outputs[0];
    }

    /// What is added to every row, `[n]`.
    pub fn bias(&self) -> Option<&Operand> {
        self.operands.inputs().get(2)
    }

    /// The factor of the product.
    pub fn alpha(&self) -> f64 {
        self.alpha
    }

    /// The factor of what `y` held.
    pub fn beta(&self) -> f64 {
        self.beta
    }

    /// The function applied last.
    pub fn activation(&self) -> Option<Activation> {
        self.activation
    }

    /// The precision allowed.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The batch axes.
    pub fn batch(&self) -> &[usize] {
        let shape = self.y().shape();
        &shape[..shape.len() - 2]
    }

    /// The rows of a result.
    pub fn m(&self) -> usize {
        self.y().shape()[self.batch().len()]
    }

    /// The length of each dot product.
    pub fn k(&self) -> usize {
        self.a().shape()[self.batch().len() + 1]
    }

    /// The columns of a result.
    pub fn n(&self) -> usize {
        self.y().shape()[self.batch().len() + 1]
    }

    #[inline]
    pub(super) fn widens(&self) -> bool {
        self.a().dtype() != self.y().dtype()
    }

    #[inline]
    pub(super) fn work_in_any_dtypes(&self) -> Work {
        // As in BLAS, a product whose alpha is 0 has no terms.
        let no_terms = self.a().layout().is_empty() || self.alpha == 0.0;
        match Work::unless_empty(self.y()) {
            Work::Ordinary if no_terms => Work::Instead(self.without_terms()),
            work => work,
        }
    }

    /// The same in the variant that `into` gives it.
    #[cold]
    fn in_its_variant(&self) -> Recipe {
        let inputs = (0..self.operands.inputs().len()).map(Place::Input);
        Recipe::default().then(self.clone(), inputs.chain([Place::Output(0)]))
    }

    /// The same with one term of zeros in place of `a b`.
    #[cold]
    fn without_terms(&self) -> Result<Recipe> {
        let mut op = self.clone().with_alpha(1.0)?;
        let mut places = Vec::new();
        for (slot, matrix) in [[self.m(), 1], [1, self.n()]].iter().enumerate() {
            let shape = [self.batch(), matrix].concat();
            let (zeros, place) = constant(Scalar::Float(0.0), self.a().dtype(), &shape)?;
            op.operands.all_mut()[slot].set_layout(*zeros.layout());
            places.push(place);
        }
        places.extend(self.bias().map(|bias| Place::Input(bias.slot())));
        places.push(Place::Output(0));
        Ok(Recipe::default().then(op, places))
    }
}

impl Describe for Matmul {
    fn reads_output(&self, _: usize) -> bool {
        self.beta != 0.0
    }

    #[inline]
    fn work(&self) -> Work {
        // Someone put it into `Op::Matmul` by hand, where a backend may assume one dtype.
        if self.widens() {
            return Work::Instead(Ok(self.in_its_variant()));
        }
        self.work_in_any_dtypes()
    }

    fn axis(&self, operand: &str, axis: usize) -> Axis {
        let rank = self.y().shape().len();
        match operand {
            "a" if axis == rank - 1 => Axis::coupled(rank),
            "b" if axis == rank - 2 => Axis::coupled(rank),
            "bias" => Axis::independent(rank - 1),
            _ => Axis::independent(axis),
        }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
