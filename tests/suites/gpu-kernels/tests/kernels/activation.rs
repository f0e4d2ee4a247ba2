use compute_core::op::{Binary, BinaryFunction, GeluForm, Unary, UnaryFunction};
use compute_core::{DType, Device, TensorSpec};
use rayon::prelude::*;

use crate::harness::{Gpus, check_buffers, encode};

/// Those whose kernels are ours, and not the vendor's library.
const FUNCTIONS: [UnaryFunction; 13] = [
    UnaryFunction::Gelu(GeluForm::Erf),
    UnaryFunction::Gelu(GeluForm::Tanh),
    UnaryFunction::Silu,
    UnaryFunction::Log,
    UnaryFunction::Sigmoid,
    UnaryFunction::Sin,
    UnaryFunction::Cos,
    UnaryFunction::Erf,
    UnaryFunction::Elu { alpha: 1.5 },
    UnaryFunction::Powf { exponent: 3.0 },
    UnaryFunction::Powf { exponent: -0.375 },
    UnaryFunction::Powf { exponent: 254.0 },
    UnaryFunction::Powf {
        exponent: -10_001.0,
    },
];

fn worst_share(device: &Device, function: UnaryFunction, dtype: DType, bytes: Vec<u8>) -> f64 {
    let spec = TensorSpec::contiguous(dtype, &[bytes.len() / dtype.size()]).unwrap();
    check_buffers(
        device,
        Unary::new(function, spec, spec).unwrap(),
        vec![bytes],
    )
}

on_every_gpu! {
    fn every_16_bit_value_is_within_the_contract(gpus) {
        for (part, dtype) in [DType::F16, DType::BF16].into_iter().enumerate() {
            for function in FUNCTIONS {
                let all = (0..=u16::MAX).flat_map(u16::to_ne_bytes).collect();
                worst_share(gpus.turn(part), function, dtype, all);
            }
        }
        Ok(())
    }

    fn powers_across_the_whole_range_are_within_the_contract(gpus) {
        let mut random = fastrand::Rng::with_seed(3);
        for (part, (dtype, range)) in [(DType::F32, 135.0), (DType::BF16, 135.0), (DType::F16, 25.0)].into_iter().enumerate() {
            // The logarithms of the bases, which are mostly near 1, where their errors count most.
            let logs: Vec<_> = (0..200_000).map(|_| (random.f64() - 0.5) * 2f64.powi(random.i32(-12..6))).collect();
            let exponents = logs.iter().map(|log| (2.0 * random.f64() - 1.0) * range / log);
            let buffers = vec![encode(dtype, logs.iter().map(|log| log.exp2())), encode(dtype, exponents)];
            let spec = TensorSpec::contiguous(dtype, &[logs.len()])?;
            check_buffers(gpus.turn(part), Binary::new(BinaryFunction::Pow, spec, spec, spec)?, buffers);
        }
        Ok(())
    }

    fn a_sweep_of_f32_is_within_the_contract(gpus) {
        for function in FUNCTIONS {
            let sweep = (0..=u32::MAX).step_by(20011).flat_map(u32::to_ne_bytes).collect();
            worst_share(gpus.turn(0), function, DType::F32, sweep);
        }
        Ok(())
    }
}

/// Below this range GELU is x / 2 to within a few terms; above it, x or -0.
#[test]
#[ignore = "needs the GPU that COMPUTE_DEVICE names"]
fn every_f32_of_magnitude_one_64th_to_16_is_within_the_gelu_contract() {
    const BLOCK: u32 = 1 << 19;
    let gpus = Gpus::named_by_environment();
    let starts = ((1.0f32 / 64.0).to_bits()..16f32.to_bits()).step_by(BLOCK as usize);
    let starts: Vec<u32> = starts.flat_map(|start| [start, start | 1 << 31]).collect();
    for &function in &FUNCTIONS[..2] {
        let shares = starts.par_iter().map(|&start| {
            let block = (start..start + BLOCK).flat_map(u32::to_ne_bytes).collect();
            worst_share(gpus.turn(0), function, DType::F32, block)
        });
        println!(
            "{}: at worst {:.2} of the bound",
            function.name(),
            shares.reduce(|| 0.0, f64::max)
        );
    }
}
