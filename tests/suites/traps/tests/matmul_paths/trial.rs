//! A matmul on random data, described briefly enough to write many.

use compute_conformance::Case;
use compute_core::op::{Activation, Cast, Distribution, Matmul, Precision, Random};
use compute_core::{DType, Device, Layout, Result, TensorSpec};

/// A change to the values of `a` and `b`, in the order of their buffers.
pub type Edit = fn(&mut [f64], &mut [f64]);

#[derive(Clone, Debug)]
pub struct Trial {
    pub dtype: DType,
    pub a: Layout,
    pub b: Layout,
    pub y: Layout,
    pub bias: Option<DType>,
    pub alpha: f64,
    pub beta: f64,
    pub activation: Option<Activation>,
    pub precision: Precision,
    /// Whether `y` is f32 beside f16 or bf16.
    pub widening: bool,
    pub edit: Option<Edit>,
}

pub fn dense(shape: &[usize]) -> Layout {
    Layout::contiguous(shape).unwrap()
}

pub fn strided(offset: usize, shape: &[usize], strides: &[isize]) -> Layout {
    Layout::new(offset, shape, strides).unwrap()
}

/// The same shape, with the last two axes stored the other way round.
pub fn flipped(layout: Layout) -> Layout {
    let flip = |layout: Layout| {
        layout
            .transpose(layout.rank() - 2, layout.rank() - 1)
            .unwrap()
    };
    flip(flip(layout).to_contiguous())
}

impl Trial {
    pub fn new(dtype: DType, m: usize, k: usize, n: usize) -> Self {
        Self::of(dtype, dense(&[m, k]), dense(&[k, n]))
    }

    pub fn of(dtype: DType, a: Layout, b: Layout) -> Self {
        let y = dense(&Matmul::output_shape(a.shape(), b.shape()).unwrap());
        Self {
            dtype,
            a,
            b,
            y,
            bias: None,
            alpha: 1.0,
            beta: 0.0,
            activation: None,
            precision: Precision::Full,
            widening: false,
            edit: None,
        }
    }

    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    pub fn linear(&self, activation: Option<Activation>) -> Self {
        self.with(|trial| (trial.bias, trial.activation) = (Some(trial.dtype), activation))
    }

    pub fn scaled(&self) -> Self {
        self.with(|trial| (trial.alpha, trial.beta) = (-0.75, 1.5))
    }

    pub fn in_both_layouts_of_b(&self) -> [Self; 2] {
        [self.clone(), self.with(|trial| trial.b = flipped(trial.b))]
    }

    /// Holds `device` to the accuracy contract. The kit runs the case twice.
    pub fn check(&self, device: &Device) {
        if let Err(failure) = self.verdict(device) {
            panic!("{failure}");
        }
    }

    pub fn verdict(&self, device: &Device) -> Result<(), String> {
        let (op, buffers) = self.build().unwrap();
        let verdict = Case::new(op, buffers).unwrap().check(device);
        verdict.map(drop).map_err(|failure| failure.to_string())
    }

    /// The buffer of an f32 `y`.
    pub fn result(&self, device: &Device) -> Result<Vec<f32>> {
        let (op, buffers) = self.build()?;
        let inputs = buffers
            .iter()
            .map(|bytes| device.upload(bytes))
            .collect::<Result<Vec<_>>>()?;
        device.run_new(&op.into(), &inputs.iter().collect::<Vec<_>>())?[0].to_vec()
    }

    /// The op, and the bytes of each buffer that it reads.
    fn build(&self) -> Result<(Matmul, Vec<Vec<u8>>)> {
        let cpu = compute_cpu::device()?;
        let (mut a, mut b) = (
            normal(&cpu, 1, self.a.extent())?,
            normal(&cpu, 2, self.b.extent())?,
        );
        if let Some(edit) = self.edit {
            edit(&mut a, &mut b);
        }
        let mut buffers = vec![
            rounded(&cpu, &a, self.dtype)?,
            rounded(&cpu, &b, self.dtype)?,
        ];
        let spec = |layout| TensorSpec::new(self.dtype, layout);
        let (product, output): (fn(_, _, _) -> _, _) = match self.widening {
            true => (Matmul::widening, DType::F32),
            false => (Matmul::new, self.dtype),
        };
        let mut op = product(spec(self.a), spec(self.b), TensorSpec::new(output, self.y))?
            .with_alpha(self.alpha)?
            .with_beta(self.beta)?
            .with_precision(self.precision);
        if let Some(dtype) = self.bias {
            let n = op.n();
            op = op.with_bias(TensorSpec::contiguous(dtype, &[n])?)?;
            buffers.push(rounded(&cpu, &normal(&cpu, 3, n)?, dtype)?);
        }
        if let Some(activation) = self.activation {
            op = op.with_activation(activation);
        }
        if self.beta != 0.0 {
            buffers.push(rounded(&cpu, &normal(&cpu, 4, self.y.extent())?, output)?);
        }
        Ok((op, buffers))
    }
}

fn normal(cpu: &Device, seed: u64, len: usize) -> Result<Vec<f64>> {
    let standard = Distribution::Normal {
        mean: 0.0,
        deviation: 1.0,
    };
    let op = Random::new(
        standard,
        seed,
        0,
        TensorSpec::contiguous(DType::F64, &[len])?,
    )?;
    cpu.run_new(&op.into(), &[])?[0].to_vec()
}

pub fn rounded(cpu: &Device, values: &[f64], dtype: DType) -> Result<Vec<u8>> {
    let spec = |dtype| TensorSpec::contiguous(dtype, &[values.len()]);
    let op = Cast::new(spec(DType::F64)?, spec(dtype)?)?;
    cpu.run_new(&op.into(), &[&cpu.upload(values)?])?[0].to_vec()
}
