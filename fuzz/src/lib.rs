//! Turns a fuzzer's bytes into layouts and ops.

use compute_core::op::{
    Activation, Binary, BinaryFunction, BinaryInPlace, Cast, Distribution, Fill, Gather, GeluForm,
    Matmul, Norm, NormKind, Operand, Precision, Random, Reduce, Reduction, Scatter, Select,
    Softmax, StridedCopy, Unary, UnaryFunction, UnaryInPlace,
};
use compute_core::{DType, Layout, MAX_ELEMENTS, MAX_RANK, Op, Result, TensorSpec};
use libfuzzer_sys::arbitrary::{Arbitrary, Unstructured};

/// The inputs, then the outputs.
pub fn operands(op: &Op) -> impl Iterator<Item = &Operand> {
    op.inputs().iter().chain(op.outputs())
}

/// Whether a tensor is small enough to visit in a fuzzer's run.
pub fn is_small(layout: &Layout) -> bool {
    layout.len().max(layout.extent()) <= 1 << 14
}

/// Choices made by the fuzzer.
pub struct Choices<'a> {
    bytes: Unstructured<'a>,
    /// Whether sizes may be extreme, and operands may disagree.
    hostile: bool,
}

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8], hostile: bool) -> Self {
        let bytes = Unstructured::new(bytes);
        Self { bytes, hostile }
    }

    pub fn any<T: Arbitrary<'a> + Default>(&mut self) -> T {
        self.bytes.arbitrary().unwrap_or_default()
    }

    /// The bytes that no choice has used.
    pub fn rest(self) -> &'a [u8] {
        self.bytes.take_rest()
    }

    pub fn below(&mut self, count: usize) -> usize {
        usize::from(self.any::<u8>()) % count
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn misbehaves(&mut self) -> bool {
        self.hostile && self.below(8) == 7
    }

    pub fn size(&mut self) -> usize {
        if !self.misbehaves() {
            return self.pick(&[1, 2, 3, 4, 5, 0, 7, 8, 9, 16, 17, 33, 64, 100]);
        }
        let edges = [0, 1 << 24, 1 << 31, 1 << 32, MAX_ELEMENTS, 1 << 63];
        let step = self.any::<i8>().into();
        self.pick(&edges).wrapping_add_signed(step)
    }

    pub fn shape(&mut self) -> Vec<usize> {
        let rank = self.below(if self.hostile { MAX_RANK + 2 } else { 4 });
        (0..rank).map(|_| self.size()).collect()
    }

    pub fn layout(&mut self, shape: &[usize]) -> Result<Layout> {
        match self.below(4) {
            0 | 1 => Layout::contiguous(shape),
            2 => {
                let reversed: Vec<usize> = shape.iter().rev().copied().collect();
                let order: Vec<usize> = (0..shape.len()).rev().collect();
                Layout::contiguous(&reversed)?.permute(&order)
            }
            _ => {
                let mut stride = || (self.size() as isize).wrapping_mul(self.pick(&[1, 1, -1]));
                let strides: Vec<isize> = shape.iter().map(|_| stride()).collect();
                Layout::new(self.size().wrapping_mul(self.size()), shape, &strides)
            }
        }
    }

    fn spec(&mut self, dtype: DType, shape: &[usize]) -> Result<TensorSpec> {
        let dtype = if self.misbehaves() {
            self.pick(DType::ALL)
        } else {
            dtype
        };
        let shape = if self.misbehaves() {
            self.shape()
        } else {
            shape.to_vec()
        };
        Ok(TensorSpec::new(dtype, self.layout(&shape)?))
    }

    fn parameter(&mut self, dtype: DType, shape: &[usize]) -> Result<TensorSpec> {
        let is_wider = dtype.is_half() && self.any();
        self.spec(if is_wider { DType::F32 } else { dtype }, shape)
    }

    fn option(&mut self) -> f64 {
        match self.below(4) {
            0 | 1 => self.pick(&[1.0, 0.0, -1.0, 0.125, 1e-5, 3.3]),
            _ if self.hostile => self.any(),
            _ => f64::from(self.any::<i16>()) / 1000.0,
        }
    }

    fn unary(&mut self) -> UnaryFunction {
        use UnaryFunction::{Affine, Exp, Gelu, Relu, Silu, Sqrt, Tanh};
        let (scale, shift) = (self.option(), self.option());
        let (erf, tanh) = (Gelu(GeluForm::Erf), Gelu(GeluForm::Tanh));
        self.pick(&[
            erf,
            tanh,
            Exp,
            Sqrt,
            Tanh,
            Silu,
            Relu,
            Affine { scale, shift },
        ])
    }

    fn binary(&mut self) -> BinaryFunction {
        use BinaryFunction::{Add, Div, Mul, Sub};
        self.pick(&[Add, Sub, Mul, Div])
    }

    /// Any op but a custom one, or the error that building it gave.
    pub fn op(&mut self) -> Result<Op> {
        let variant = self.pick(Op::VARIANTS);
        let moves = ["Copy", "Cast", "Fill", "Select", "Gather", "Scatter"].contains(&variant);
        let dtype = self.pick(if moves { DType::ALL } else { DType::FLOATS });
        let shape = self.shape();
        let (x, y) = (self.spec(dtype, &shape)?, self.spec(dtype, &shape)?);
        Ok(match variant {
            "Copy" | "Custom" => StridedCopy::new(x, y)?.into(),
            "Cast" => Cast::new(x, TensorSpec::new(self.pick(DType::ALL), *y.layout()))?.into(),
            "Fill" => Fill::new(self.any::<f64>(), y)?.into(),
            "Random" => {
                let (low, high) = (self.option(), self.option());
                let (mean, deviation) = (low, high);
                let uniform = Distribution::Uniform { low, high };
                let distribution = self.pick(&[uniform, Distribution::Normal { mean, deviation }]);
                Random::new(distribution, self.any(), self.any(), y)?.into()
            }
            "Unary" => Unary::new(self.unary(), x, y)?.into(),
            "UnaryInPlace" => UnaryInPlace::new(self.unary(), y)?.into(),
            "Binary" => Binary::new(self.binary(), x, self.spec(dtype, &shape)?, y)?.into(),
            "BinaryInPlace" => BinaryInPlace::new(self.binary(), x, y)?.into(),
            "Select" => {
                let condition = self.spec(DType::U8, &shape)?;
                Select::new(condition, x, self.spec(dtype, &shape)?, y)?.into()
            }
            "Norm" => self.norm(x, y)?.into(),
            "Softmax" => {
                let softmax = Softmax::new(x, y)?.with_scale(self.option())?;
                match softmax.with_causal(self.any()) {
                    softmax if self.any() => softmax.with_mask(self.parameter(dtype, &shape)?)?,
                    softmax => softmax,
                }
                .into()
            }
            "Reduce" => self.reduce(x)?.into(),
            "Gather" | "Scatter" => {
                let [rows, count, width] = [(); 3].map(|()| self.size());
                let index = self.pick(DType::INDICES);
                let indices = self.spec(index, &[count])?;
                let table = self.spec(dtype, &[rows, width])?;
                let chosen = self.spec(dtype, &[count, width])?;
                match variant {
                    "Gather" => Gather::new(table, indices, chosen)?.into(),
                    _ => Scatter::new(chosen, indices, table)?.into(),
                }
            }
            "Matmul" => self.matmul(x)?.into(),
            other => panic!("no fuzz target builds {other}"),
        })
    }

    fn norm(&mut self, x: TensorSpec, y: TensorSpec) -> Result<Norm> {
        let kind = self.pick(&[NormKind::Layer, NormKind::Rms]);
        let mut norm = Norm::new(kind, self.option(), x, y)?;
        let (dtype, shape, width) = (x.dtype(), x.shape(), [norm.width()]);
        for _ in 0..self.below(4) {
            norm = match self.below(3) {
                0 => norm.with_weight(self.parameter(dtype, &width)?)?,
                1 => norm.with_bias(self.parameter(dtype, &width)?)?,
                _ => norm.with_residual(self.spec(dtype, shape)?, self.spec(dtype, shape)?)?,
            };
        }
        Ok(norm)
    }

    fn reduce(&mut self, x: TensorSpec) -> Result<Reduce> {
        use Reduction::{ArgMax, Max, Mean, Sum};
        let reduction = self.pick(&[Sum, Mean, Max, ArgMax]);
        let axis = self.below(x.shape().len() + 1);
        let others = x
            .shape()
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != axis);
        let shape: Vec<usize> = others.map(|(_, &size)| size).collect();
        let dtype = if reduction == ArgMax {
            self.pick(DType::INDICES)
        } else {
            x.dtype()
        };
        Reduce::new(reduction, axis, x, self.spec(dtype, &shape)?)
    }

    fn matmul(&mut self, a: TensorSpec) -> Result<Matmul> {
        let (dtype, (_, k, _)) = (a.dtype(), a.layout().split_last_axis());
        let batch = &a.shape()[..a.shape().len().saturating_sub(2)];
        let shape = match self.below(4) {
            0 => vec![k],
            1 => [batch, &[k, self.size()]].concat(),
            _ => vec![k, self.size()],
        };
        let b = self.spec(dtype, &shape)?;
        let y = self.spec(dtype, &Matmul::output_shape(a.shape(), b.shape())?)?;
        let mut matmul = Matmul::new(a, b, y)?
            .with_alpha(self.option())?
            .with_beta(self.option())?
            .with_precision(self.pick(&[Precision::Full, Precision::Split, Precision::Tf32]));
        if self.any() {
            let bias = self.parameter(dtype, &[matmul.n()])?;
            matmul = matmul.with_bias(bias)?;
        }
        if self.any() {
            use Activation::{Gelu, Relu, Silu};
            let all = [Gelu(GeluForm::Erf), Gelu(GeluForm::Tanh), Relu, Silu];
            matmul = matmul.with_activation(self.pick(&all));
        }
        Ok(matmul)
    }
}
