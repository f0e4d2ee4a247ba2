//! Inputs in an output's buffer.

use compute_dispatch::{Activation, DType, Device, NormOptions, Result, SoftmaxOptions, Tensor};

use crate::harness::{assert_close, open, wavy};

type Work = fn(&Tensor, [Tensor; 2]) -> Result<()>;

/// Each with whether it needs a copy. It gets a matrix, and that one's left and right half.
const WORK: [(Work, bool); 8] = [
    (
        |_, [left, right]| left.gated_into(Activation::Silu, &right, &left),
        false,
    ),
    (|_, [left, right]| right.copy_into(&left), false),
    (
        |_, [left, right]| left.transpose(0, 1)?.add_into(&right, &right),
        false,
    ),
    (|_, [left, right]| left.sub_into(&right, &right), false),
    (|x, _| x.softmax_into(SoftmaxOptions::new(), x), false),
    (|x, _| x.rms_norm_into(NormOptions::new(1e-5), x), false),
    (|_, [left, _]| left.transpose(0, 1)?.copy_into(&left), true),
    (|x, [left, _]| x.narrow(1, 1, 70)?.exp_into(&left), true),
];

fn after(device: &Device, work: Work) -> Result<(Tensor, usize)> {
    let x = Tensor::from_slice(device, &wavy(70 * 140, 1.0), &[70, 140])?;
    let (graph, ()) = device.record(|| work(&x, [x.narrow(1, 0, 70)?, x.narrow(1, 70, 70)?]))?;
    graph.replay()?;
    Ok((x, graph.ops().len()))
}

on_every_gpu! {
    fn an_input_is_copied_only_if_writing_would_spoil_it(device) {
        for (number, (work, copies)) in WORK.into_iter().enumerate() {
            let (x, ops) = after(device, work)?;
            assert_close(&x, &after(&open("reference"), work)?.0);
            assert_eq!(ops, 1 + usize::from(copies), "work {number}");
        }
        Ok(())
    }

    fn rows_across_memory_are_not_read_after_a_neighbour_has_written_them(device) {
        for dtype in [DType::F32, DType::BF16] {
            let new = || Tensor::from_slice(device, &wavy(64 * 1001, 1.0), &[64, 1001])?.cast(dtype)?.t();
            let (x, scores, y) = (new()?, new()?, new()?);
            x.softmax_into(SoftmaxOptions::new(), &scores)?;
            scores.rms_norm_into(NormOptions::new(1e-5), &y)?;
            x.softmax_into(SoftmaxOptions::new(), &x)?;
            x.rms_norm_into(NormOptions::new(1e-5), &x)?;
            assert_close(&x.cast(DType::F32)?, &y.cast(DType::F32)?);
        }
        Ok(())
    }
}
