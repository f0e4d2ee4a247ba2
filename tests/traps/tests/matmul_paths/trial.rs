//! One matmul on a device, held to the accuracy contract against the CPU's f64 result.

use compute_core::op::{Activation, Cast, Distribution, Matmul, Precision};
use compute_core::{Buffer, DType, Device, Layout, Result, TensorSpec};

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

    /// Checks every element, that nothing between them was written, and that a second run gives
    /// the same bits. Returns the error relative to the result, as a ratio of Euclidean norms.
    pub fn check(&self, device: &Device) -> f64 {
        self.try_check(device)
            .unwrap_or_else(|error| panic!("{self:?}: {error}"))
    }

    fn try_check(&self, device: &Device) -> Result<f64> {
        let cpu = compute_cpu::device()?;
        let data = self.data(&cpu)?;
        let got = self.run(device, &data)?;
        let again = self.run(device, &data)?;
        let same = got
            .iter()
            .zip(&again)
            .all(|(first, second)| first.to_bits() == second.to_bits());
        assert!(same, "two runs differ: {self:?}");

        let wide = self.with(|trial| {
            (trial.dtype, trial.bias) = (DType::F64, trial.bias.and(Some(DType::F64)))
        });
        let expected = wide.run(&cpu, &data)?;
        let plain = wide.with(|trial| trial.activation = None);
        let inputs = if self.activation.is_some() {
            plain.run(&cpu, &data)?
        } else {
            expected.clone()
        };
        let positive =
            plain.with(|trial| (trial.alpha, trial.beta) = (trial.alpha.abs(), trial.beta.abs()));
        let magnitudes = positive.run(
            &cpu,
            &data
                .clone()
                .map(|values| values.iter().map(|value| value.abs()).collect()),
        )?;

        let mut untouched = vec![true; got.len()];
        let (mut error_squared, mut result_squared) = (0.0, 0.0);
        for at in self.y.offsets() {
            untouched[at] = false;
            let (got, expected) = (got[at], expected[at]);
            if !expected.is_finite() {
                assert!(
                    got == expected || (got.is_nan() && expected.is_nan()),
                    "{got} at {at}, not {expected}: {self:?}"
                );
                continue;
            }
            let (error, bound) = (
                (got - expected).abs(),
                self.bound(magnitudes[at], inputs[at], expected),
            );
            assert!(
                error <= bound,
                "{got} at {at}, not {expected} within {bound}: {self:?}"
            );
            error_squared += error * error;
            result_squared += expected * expected;
        }
        let written = (0..got.len()).find(|&at| {
            untouched[at]
                && got[at].total_cmp(&data[3][at]).is_ne()
                && !(got[at].is_nan() && data[3][at].is_nan())
        });
        assert_eq!(written, None, "a write outside y: {self:?}");
        Ok((error_squared / result_squared).sqrt())
    }

    fn bound(&self, magnitude: f64, input: f64, expected: f64) -> f64 {
        let unit = if self.dtype == DType::F64 {
            1e-13
        } else {
            0.5f64.powi(24)
        };
        let k = self.a.shape()[self.a.rank() - 1] as f64;
        let rounded_operands = if self.precision == Precision::Tf32 {
            0.5f64.powi(9)
        } else {
            0.0
        };
        let mut bound =
            ((k + 4.0) * unit + rounded_operands) * magnitude + k * f64::from(f32::MIN_POSITIVE);
        if self.activation.is_some() {
            let slack = if self.dtype.is_half() {
                0.5f64.powi(10)
            } else {
                4.0 * unit
            };
            bound = 1.13 * bound + slack * input.abs() + 16.0 * unit * expected.abs();
        }
        let binade = expected.abs().log2().floor();
        match self.dtype {
            DType::F16 => bound + (binade.max(-14.0) - 10.0).exp2(),
            DType::BF16 => bound + (binade.max(-126.0) - 7.0).exp2(),
            _ => bound,
        }
    }

    fn n(&self) -> usize {
        self.y.shape()[self.y.rank() - 1]
    }

    /// What the buffers of `a`, `b`, the bias and `y` hold, rounded to their dtypes.
    fn data(&self, cpu: &Device) -> Result<[Vec<f64>; 4]> {
        cpu.set_seed(self.a.len() as u64);
        let normal = |len: usize| -> Result<Vec<f64>> {
            let spec = TensorSpec::contiguous(DType::F64, &[len])?;
            let op = cpu.next_random(
                Distribution::Normal {
                    mean: 0.0,
                    deviation: 1.0,
                },
                spec,
            )?;
            cpu.run_new(&op.into(), &[])?[0].to_vec()
        };
        let (mut a, mut b) = (normal(self.a.extent())?, normal(self.b.extent())?);
        if let Some(edit) = self.edit {
            edit(&mut a, &mut b);
        }
        // The elements after y show a write past its end.
        let len = self.y.extent() + 16;
        let y = if self.beta == 0.0 {
            vec![f64::NAN; len]
        } else {
            normal(len)?
        };
        let round = |values: &[f64], dtype| download(&upload(cpu, values, dtype)?, dtype);
        Ok([
            round(&a, self.dtype)?,
            round(&b, self.dtype)?,
            round(&normal(self.n())?, self.bias.unwrap_or(self.dtype))?,
            round(&y, self.dtype)?,
        ])
    }

    fn run(&self, device: &Device, [a, b, bias, y]: &[Vec<f64>; 4]) -> Result<Vec<f64>> {
        let spec = |layout| TensorSpec::new(self.dtype, layout);
        let mut op = Matmul::new(spec(self.a), spec(self.b), spec(self.y))?
            .with_alpha(self.alpha)?
            .with_beta(self.beta)?
            .with_precision(self.precision);
        let mut inputs = vec![
            upload(device, a, self.dtype)?,
            upload(device, b, self.dtype)?,
        ];
        if let Some(dtype) = self.bias {
            op = op.with_bias(TensorSpec::contiguous(dtype, &[self.n()])?)?;
            inputs.push(upload(device, bias, dtype)?);
        }
        if let Some(activation) = self.activation {
            op = op.with_activation(activation);
        }
        let y = upload(device, y, self.dtype)?;
        device.run(&op.into(), &inputs.iter().collect::<Vec<_>>(), &[&y])?;
        download(&y, self.dtype)
    }
}

fn cast(buffer: &Buffer, from: DType, to: DType) -> Result<Buffer> {
    let shape = [buffer.size() / from.size()];
    let op = Cast::new(
        TensorSpec::contiguous(from, &shape)?,
        TensorSpec::contiguous(to, &shape)?,
    )?;
    Ok(buffer.device().run_new(&op.into(), &[buffer])?.remove(0))
}

fn upload(device: &Device, values: &[f64], dtype: DType) -> Result<Buffer> {
    let on_host = cast(&compute_cpu::device()?.upload(values)?, DType::F64, dtype)?;
    device.upload(&on_host.to_vec::<u8>()?)
}

fn download(buffer: &Buffer, dtype: DType) -> Result<Vec<f64>> {
    let on_host = compute_cpu::device()?.upload(&buffer.to_vec::<u8>()?)?;
    cast(&on_host, dtype, DType::F64)?.to_vec()
}
