//! Convolution, pooling and upsampling.

use compute_dispatch::{
    Activation, ConvOptions, DType, Interpolation, PoolOptions, Result, Tensor,
};

use crate::{assert_refused, check, cpu, matrix, tensor};

fn zeros(shape: &[usize]) -> Tensor {
    Tensor::zeros(&cpu(), DType::F32, shape).unwrap()
}

#[test]
fn convolutions_take_their_options() -> Result<()> {
    let (image, bias) = (matrix().reshape(&[1, 1, 2, 3])?, tensor(&[-12.0], &[1]));
    let weight = tensor(&[1.0, 10.0], &[1, 1, 1, 2]);
    let options = ConvOptions::new()
        .stride([1, 2])
        .padding([0, 1])
        .bias(&bias)
        .activation(Activation::Relu);
    check(
        image.conv(&weight, options),
        |out| image.conv_into(&weight, options, out),
        &[0.0, 20.0, 28.0, 53.0],
    );

    let (signal, weight) = (
        matrix().insert_axis(0)?,
        tensor(&[1.0, 10.0, -1.0, 0.0], &[2, 1, 2]),
    );
    let options = ConvOptions::new().groups(2).dilation(2);
    check(
        signal.conv(&weight, options),
        |out| signal.conv_into(&weight, options, out),
        &[31.0, -4.0],
    );

    let (signal, weight) = (
        tensor(&[1.0, 2.0], &[1, 1, 2]),
        tensor(&[1.0, 10.0, 100.0], &[1, 1, 3]),
    );
    let options = ConvOptions::new().stride(2).padding(1).output_padding(1);
    let into = |out: &Tensor| signal.conv_transpose_into(&weight, options, out);
    check(
        signal.conv_transpose(&weight, options),
        into,
        &[10.0, 102.0, 20.0, 200.0],
    );
    Ok(())
}

#[test]
fn pools_and_upsampling_take_their_options() -> Result<()> {
    let x = matrix().reshape(&[1, 1, 2, 3])?;
    let options = PoolOptions::new(2).ceil(true);
    check(
        x.max_pool(options),
        |out| x.max_pool_into(options, out),
        &[5.0, 6.0],
    );
    let options = PoolOptions::new([2, 2]).stride(2).padding([0, 1]);
    check(
        x.avg_pool(options),
        |out| x.avg_pool_into(options, out),
        &[1.25, 4.0],
    );
    let options = options.count_padding(false);
    check(
        x.avg_pool(options),
        |out| x.avg_pool_into(options, out),
        &[2.5, 4.0],
    );

    let x = tensor(&[0.0, 12.0], &[1, 1, 2]);
    for (how, expected) in [
        (Interpolation::Nearest, [0.0, 0.0, 12.0, 12.0]),
        (Interpolation::Linear, [0.0, 3.0, 9.0, 12.0]),
        (Interpolation::LinearAligned, [0.0, 4.0, 8.0, 12.0]),
    ] {
        check(
            x.upsample(4, how),
            |out| x.upsample_into(how, out),
            &expected,
        );
    }
    Ok(())
}

#[test]
fn impossible_windows_and_groups_are_named() {
    let (x, weight, plain) = (
        zeros(&[1, 4, 5, 5]),
        zeros(&[6, 4, 3, 3]),
        ConvOptions::new(),
    );
    assert_refused(
        x.conv(&weight, plain.dilation(3)),
        "spans 7 elements, and so does not fit 5",
    );
    assert_refused(x.conv(&weight, plain.stride(0)), "stride: 0");
    assert_refused(
        x.conv(&weight, plain.padding(usize::MAX)),
        "nothing past 2147483647",
    );
    assert_refused(
        x.conv(&weight, plain.groups(3)),
        "do not make 3 equal groups",
    );
    assert_refused(
        x.conv(&weight, plain.groups(0)),
        "do not make 0 equal groups",
    );
    assert_refused(
        x.conv(&weight, plain.groups(2)),
        "2 along axis 1, for 4 channels in 2 groups",
    );
    assert_refused(
        x.conv(&weight, plain.bias(&zeros(&[4]))),
        "`bias` has shape [4], but must have [6]",
    );
    assert_refused(
        x.conv(&weight, plain.output_padding(1)),
        "only for `conv_transpose`",
    );
    assert_refused(x.conv(&zeros(&[6, 4, 3]), plain), "must have as many axes");
    assert_refused(matrix().conv(&matrix(), plain), "one or two spatial axes");
    let weight = zeros(&[4, 2, 3, 3]);
    assert_refused(
        x.conv_transpose(&weight, plain.output_padding(1)),
        "output padding [1, 1]",
    );
    assert_refused(
        x.conv_transpose(&weight, plain.padding(4)),
        "would make -1 elements of 5",
    );
    assert_refused(
        x.conv_transpose_into(&weight, plain.stride(2), &zeros(&[1, 2, 12, 12])),
        "must have [1, 2, 11, 11]",
    );
    assert_refused(
        x.max_pool(PoolOptions::new(2).padding(2)),
        "half its size at most",
    );
    assert_refused(
        zeros(&[1, 1, 5]).avg_pool(PoolOptions::new([2, 2])),
        "[2, 2] is for two spatial axes",
    );
    assert_refused(
        matrix().upsample(4, Interpolation::Nearest),
        "one or two spatial axes",
    );
}
