//! Times candle's product of f32 activations with quantised weights on the first NVIDIA card.
//!
//! Usage: `peer-candle FORMAT,... MxKxN,...`. It prints one JSON object a line, as `compute bench`
//! does, and like it rotates through 512 MiB of weights and gives the median of 15.

use std::error::Error;

use candle_core::cuda::cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{Device, Module, Tensor};

const ROTATED_BYTES: usize = 512 << 20;
const MOST_SETS: usize = 128;
const SAMPLES: usize = 15;
/// Only so many rows are quantised, which is slow. The others repeat them.
const DISTINCT_ROWS: usize = 16;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let [_, formats, shapes] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: peer-candle FORMAT,... MxKxN,...".into());
    };
    let device = Device::new_cuda(0)?;
    for name in formats.split(',') {
        let format = match name {
            "q4_0" => GgmlDType::Q4_0,
            "q4_k" => GgmlDType::Q4K,
            "q6_k" => GgmlDType::Q6K,
            "q8_0" => GgmlDType::Q8_0,
            _ => return Err(format!("{name} is not q4_0, q4_k, q6_k or q8_0").into()),
        };
        let mut weights: Option<Weights> = None;
        for shape in shapes.split(',') {
            let sizes: Vec<usize> = shape.split('x').flat_map(str::parse).collect();
            let [m, k, n] = sizes[..] else {
                return Err(format!("{shape} is not MxKxN").into());
            };
            let fitting = weights.filter(|weights| weights.shape == [n, k]);
            let own = fitting.map_or_else(|| Weights::new(&device, format, [n, k]), Ok)?;
            let x = Tensor::randn(0f32, 1.0, (m, k), &Device::Cpu)?.to_device(&device)?;
            own.verify(&x)?;
            let median = own.median_microseconds(&x)?;
            println!(r#"{{"op":"{name}","shape":"{shape}","median_us":{median}}}"#);
            weights = Some(own);
        }
    }
    Ok(())
}

struct Weights {
    shape: [usize; 2],
    /// The first rows as floats, on the CPU.
    distinct: Tensor,
    sets: Vec<QMatMul>,
}

impl Weights {
    fn new(device: &Device, format: GgmlDType, shape: [usize; 2]) -> Result<Self> {
        let [n, k] = shape;
        let rows = Tensor::randn(0f32, 1.0, (DISTINCT_ROWS, k), &Device::Cpu)?;
        let rows = QTensor::quantize(&rows, format)?;
        let bytes = rows.data()?.repeat(n.div_ceil(DISTINCT_ROWS));
        let upload =
            |_| QMatMul::from_qtensor(qtensor_from_ggml(format, &bytes, vec![n, k], device)?);
        let sets = (0..ROTATED_BYTES.div_ceil(bytes.len()).min(MOST_SETS)).map(upload);
        Ok(Self {
            shape,
            distinct: rows.dequantize(&Device::Cpu)?,
            sets: sets.collect::<candle_core::Result<_>>()?,
        })
    }

    fn verify(&self, x: &Tensor) -> Result<()> {
        let y = self.sets[0].forward(x)?.to_device(&Device::Cpu)?;
        let expected = x.to_device(&Device::Cpu)?.matmul(&self.distinct.t()?)?;
        let norm = |x: &Tensor| x.sqr()?.sum_all()?.sqrt()?.to_scalar::<f32>();
        let error = norm(&(y.narrow(1, 0, DISTINCT_ROWS)? - &expected)?)? / norm(&expected)?;
        if error < 0.05 {
            Ok(())
        } else {
            Err(format!("candle's result is off by {error}").into())
        }
    }

    /// candle records no graph. So its calls are queued behind a long product, and the device's
    /// events count none of the host's time.
    fn median_microseconds(&self, x: &Tensor) -> Result<f64> {
        let stream = x.device().as_cuda_device()?.cuda_stream();
        let large = Tensor::zeros((4096, 4096), x.dtype(), x.device())?;
        let mut times = Vec::new();
        for _ in 0..SAMPLES {
            let _long_product = large.matmul(&large)?;
            let start = stream.record_event(Some(CU_EVENT_DEFAULT))?;
            for weights in &self.sets {
                weights.forward(x)?;
            }
            let end = stream.record_event(Some(CU_EVENT_DEFAULT))?;
            times.push(f64::from(start.elapsed_ms(&end)?) * 1e3 / self.sets.len() as f64);
        }
        times.sort_by(f64::total_cmp);
        Ok(times[SAMPLES / 2])
    }
}
