//! Random numbers that advance with each replay.

use std::collections::BTreeSet;

use compute_dispatch::compute_core::op::{Distribution, Random};
use compute_dispatch::{DType, Error, Generator, Result, Tensor, TensorSpec};
use rayon::prelude::*;

use crate::harness::{assert_refused, pool};

const SEED: u64 = 0xfeed_0000_0000_beef;

/// Five uniform values of the released stream, which take two blocks.
fn released(first_block: u64) -> Result<Vec<f32>> {
    let y = TensorSpec::contiguous(DType::F32, &[5])?;
    let op = Random::new(
        Distribution::Uniform {
            low: 0.0,
            high: 1.0,
        },
        SEED,
        first_block,
        y,
    )?;
    compute_dispatch::device("reference")?.run_new(&op.into(), &[])?[0].to_vec()
}

on_every_backend! {
    fn each_replay_goes_on_with_the_stream(device) {
        let generator = Generator::new(device, SEED)?;
        let draw = || generator.uniform(DType::F32, &[5], 0.0..1.0);
        let (graph, [first, second, frozen]) = device.record(|| {
            assert_refused(Generator::new(device, 0));
            Ok::<_, Error>([draw()?, draw()?, Tensor::uniform(device, DType::F32, &[5], 0.0..1.0)?])
        })?;
        let recorded = frozen.to_vec::<f32>()?;
        for block in [0, 4, 8] {
            assert_eq!([first.to_vec::<f32>()?, second.to_vec()?], [released(block)?, released(block + 2)?]);
            graph.replay()?;
        }
        assert_eq!(frozen.to_vec::<f32>()?, recorded);
        assert!(generator.normal(DType::F64, &[0], 0.0, 1.0)?.is_empty());
        assert_eq!(draw()?.to_vec::<f32>()?, released(16)?);
        assert_eq!(generator.state().to_vec::<i64>()?, [SEED.cast_signed(), 18]);
        generator.set_seed(SEED)?;
        graph.replay()?;
        assert_eq!(first.to_vec::<f32>()?, released(0)?);
        Ok(())
    }

    fn threads_that_share_a_generator_never_draw_the_same(device) {
        let generator = Generator::new(device, SEED)?;
        let (graph, draws) = device.record_parallel(|recorder| {
            let generator = generator.to_device(recorder)?;
            let draw = |_| generator.uniform(DType::F32, &[5], 0.0..1.0);
            pool(4).install(|| (0..32).into_par_iter().map(draw).collect::<Result<Vec<_>>>())
        })?;
        for first in [0, 32] {
            let got: Result<BTreeSet<_>> = draws.iter().map(|draw| Ok(draw.to_vec::<f32>()?[0].to_bits())).collect();
            let expected = (first..first + 32).map(|draw| Ok(released(2 * draw)?[0].to_bits()));
            assert_eq!(got?, expected.collect::<Result<_>>()?);
            graph.replay()?;
        }
        Ok(())
    }
}
