//! `QuantizedTensor`, on the CPU and the reference.

use compute_dispatch::{
    BlockFormat, DType, Device, Error, QuantizedMatmulOptions, QuantizedTensor, Result, Tensor,
    device, f16,
};

/// Three rows of 32 weights, all 1, all 2 and all 3.
fn weights(device: &Device) -> Result<QuantizedTensor> {
    let block = |code| [&f16::from_f32(0.5).to_le_bytes()[..], &[code; 32]].concat();
    let bytes = [2, 4, 6].map(block).concat();
    QuantizedTensor::from_bytes(device, BlockFormat::Q8_0, &bytes, &[3, 32])
}

fn first_column(rows: &Tensor) -> Result<Vec<f32>> {
    rows.narrow(rows.rank() - 1, 0, 1)?.to_vec()
}

#[test]
fn products_keep_leading_axes_and_write_into_any_view() -> Result<()> {
    for device in [device("cpu")?, device("reference")?] {
        let values: Vec<f32> = (0..128u8).map(|index| (index / 32).into()).collect();
        let x = Tensor::from_slice(&device, &values, &[2, 2, 32])?.cast(DType::BF16)?;
        let bias = Tensor::from_slice(&device, &[0.25f32, 0.0, -1.0], &[3])?;
        let options = QuantizedMatmulOptions::new().bias(&bias).f32_output(true);
        let expected = [0.0, 32.0, 64.0, 96.0].map(|sum| [sum + 0.25, 2.0 * sum, 3.0 * sum - 1.0]);

        let y = x.quantized_matmul(&weights(&device)?, options)?;
        assert_eq!(y.shape(), [2, 2, 3]);
        assert_eq!(y.to_vec::<f32>()?, expected.concat());
        let out = Tensor::zeros(&device, DType::F32, &[2, 2, 3])?;
        let (x, turned) = (x.transpose(0, 1)?, out.transpose(0, 1)?);
        x.quantized_matmul_into(&weights(&device)?, options, &turned)?;
        assert_eq!(out.to_vec::<f32>()?, expected.concat());
    }
    Ok(())
}

#[test]
fn a_bad_index_gathers_zeros_beside_the_other_rows() -> Result<()> {
    for device in [device("cpu")?, device("reference")?] {
        let w = weights(&device)?;
        let indices = Tensor::from_slice(&device, &[2, 0, 1, 1], &[2, 2])?;
        let rows = w.gather_rows(&indices, DType::F32)?;
        assert_eq!(rows.shape(), [2, 2, 32]);
        assert_eq!(first_column(&rows)?, [3.0, 1.0, 2.0, 2.0]);

        indices.write(&[0, 3, 2, 0])?;
        let outcome = w.gather_rows_into(&indices, &rows.transpose(0, 1)?);
        assert_eq!(outcome, Err(Error::IndexOutOfRange));
        assert_eq!(first_column(&rows)?, [1.0, 3.0, 0.0, 1.0]);
    }
    Ok(())
}

#[test]
fn what_does_not_fit_is_refused_by_name() -> Result<()> {
    let device = device("cpu")?;
    let (w, format) = (weights(&device)?, BlockFormat::Q4K);
    let times = |dtype, shape: &[usize]| {
        Tensor::zeros(&device, dtype, shape)?.quantized_matmul(&w, QuantizedMatmulOptions::new())
    };
    let refusals = [
        QuantizedTensor::from_bytes(&device, format, &[0; 324], &[1, 576]).err(),
        QuantizedTensor::from_bytes(&device, format, &[0; 143], &[1, 256]).err(),
        QuantizedTensor::from_bytes(&device, format, &[0; 144], &[256]).err(),
        QuantizedTensor::from_blocks(format, w.blocks().clone()).err(),
        w.dequantize(DType::I32).err(),
        times(DType::F64, &[32]).err(),
        times(DType::F32, &[32, 3]).err(),
    ];
    let causes = [
        "576 weights",
        "143",
        "[n, k]",
        "34 bytes",
        "i32",
        "f64",
        "end in 32",
    ];
    for (refusal, cause) in refusals.into_iter().zip(causes) {
        let message = refusal.expect(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}
