//! Prints the microseconds that two chains of elementwise ops take, as graphs and op by op.
//!
//! Usage: `cargo run --release --features rocm,cuda --example time_fusion [DEVICE]`.

use compute_dispatch::{DType, Device, Result, Tensor};

const SHAPE: [usize; 2] = [8192, 8192];
const RUNS: u32 = 8;

fn main() -> Result<()> {
    let device = &compute_dispatch::device(&std::env::args().nth(1).unwrap_or("auto".into()))?;
    for dtype in [DType::F32, DType::BF16] {
        let random = || Tensor::uniform(device, dtype, &SHAPE, 0.0..1.0);
        let [weights, gradient, mean, square] = [random()?, random()?, random()?, random()?];
        time(device, "silu_times", dtype, || {
            weights.silu()?.mul(&gradient)
        })?;
        time(device, "adam", dtype, || {
            (&mean * 0.9)?.add_into(&(&gradient * 0.1)?, &mean)?;
            (&square * 0.999)?.add_into(&(&gradient.mul(&gradient)? * 0.001)?, &square)?;
            let step = (&mean * 1e-3)?.div(&(&square.sqrt()? + 1e-8)?)?;
            weights.sub_into(&step, &weights)
        })?;
    }
    Ok(())
}

fn time<T>(device: &Device, name: &str, dtype: DType, work: impl Fn() -> Result<T>) -> Result<()> {
    let median = |run: &dyn Fn() -> Result<()>| {
        let samples = (0..9).map(|_| device.time(|| (0..RUNS).try_for_each(|_| run())));
        let mut times = samples.collect::<Result<Vec<_>>>()?;
        times.sort();
        Result::Ok(times[times.len() / 2].as_secs_f64() * 1e6 / f64::from(RUNS))
    };
    let (graph, _result) = device.record(&work)?;
    let (recorded, separate) = (median(&|| graph.replay())?, median(&|| work().map(drop))?);
    println!("{name} {dtype} {recorded:.1} {separate:.1}");
    Ok(())
}
