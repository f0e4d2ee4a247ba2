//! Attention that is shared out among threads, by blocks of queries and by parts of the keys.

use compute_core::op::Attention;
use compute_core::{DType, Op, Result, TensorSpec};

use crate::support::Order::{Columns, Padded, Rows, Scattered};
use crate::support::{Data, Order, assert_within, devices, spec, with_threads};

fn attention(dtype: DType, [queries, keys]: [usize; 2], order: Order) -> Result<Attention> {
    let heads = |heads, tokens, size| spec(dtype, &[2, heads, tokens, size], order);
    let (q, y) = (heads(6, queries, 40), heads(6, queries, 33));
    Attention::new(q, heads(2, keys, 40), heads(2, keys, 33), y)
}

#[test]
fn it_is_right_and_has_the_same_bits_on_any_number_of_threads() -> Result<()> {
    for (dtype, order, tolerance) in [
        (DType::F32, Padded, 1e-5),
        (DType::BF16, Rows, 1e-2),
        (DType::F16, Columns, 1e-3),
        (DType::F64, Scattered, 1e-13),
    ] {
        let prompt = attention(dtype, [70, 150], order)?.with_causal(true);
        let prompt = prompt.with_mask(spec(dtype, &[70, 150], order))?;
        let step = attention(dtype, [1, 1100], order)?.with_window(900)?;
        let steps = attention(dtype, [5, 600], order)?.with_softcap(0.7)?;
        for op in [prompt, step, steps].map(Op::from) {
            let data = Data::new(&op, |fraction| 4.0 * fraction - 2.0);
            let expected = data.run(&compute_reference::device(), &op);
            for device in devices() {
                let [one, five] = [1, 5].map(|it| with_threads(it, || data.run(&device, &op)));
                assert_within(tolerance, &one, &expected, &device, &op);
                assert_within(0.0, &five, &one, &device, &op);
            }
        }
    }
    Ok(())
}

/// Its scores would take 4 TiB, and a pass over all its slots would take hours.
#[test]
fn only_the_keys_in_use_cost_anything() -> Result<()> {
    let device = compute_cpu::device()?;
    let (q, one) = (
        spec(DType::F32, &[1, 1, 1024, 1], Rows),
        spec(DType::F32, &[1], Rows),
    );
    let cache = TensorSpec::new(DType::F32, one.layout().broadcast_to(&[1, 1, 1 << 30, 1])?);
    let op = Attention::new(q, cache, cache, q)?.with_lengths(spec(DType::I32, &[1], Rows))?;
    let (q, value) = (device.upload(&[1f32; 1024])?, device.upload(&[3f32])?);
    let y = device.run_new(&op.into(), &[&q, &value, &value, &device.upload(&[8i32])?])?;
    assert_eq!(y[0].to_vec::<f32>()?, [3.0; 1024]);
    Ok(())
}
