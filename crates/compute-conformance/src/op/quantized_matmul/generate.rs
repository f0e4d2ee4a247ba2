//! The shapes and values of quantised products.

use compute_core::op::BlockFormat;
use compute_core::{DType, Result};

use crate::generate::{Size, Source, Style, Values, near};
use crate::op::dequantize::{EXTREME, SANE, add_blocks};
use crate::options::Options;

/// `[m, k, n]`, before k is made whole blocks.
fn sizes(source: &mut Source<'_>) -> [usize; 3] {
    let few = source.pick(&[1, 1, 1, 1, 2, 3, 4, 5, 7, 8, 9]);
    let has_many_rows = source.one_in(4);
    let mut sizes = match source.size {
        // Several tiles each way, and enough work for several threads.
        Size::Long => source.draw([near(&[64, 128]), near(&[256]), near(&[128])]),
        Size::VeryLong => [few, source.draw(4096..9000usize), source.draw(1..6usize)],
        Size::Deep => [few.min(2), source.depth(), source.draw(1..4usize)],
        Size::Tall | Size::Huge => [few, 1, source.draw(near(&[512, 1024]))],
        Size::Small if has_many_rows => source.draw([10..70usize, 1..300, 1..40]),
        Size::Small => [few, source.draw(1..1100usize), source.draw(1..36usize)],
    };
    if source.size == Size::Small && source.one_in(25) {
        sizes[source.pick(&[0, 1, 1, 2])] = 0;
    }
    sizes
}

/// The values of the activations, the scales and the bias.
fn values(source: &mut Source<'_>) -> [Values; 3] {
    use Values::{Bell, Between, Constant, Exponents, Integers, NonFinite, Outlier, Padded};
    let (tiny, huge) = match source.dtype {
        DType::F16 => (1e-3, 1e4),
        _ => (1e-25, 1e22),
    };
    source.pick(&[
        [Bell(1.0), SANE, Bell(1.0)],
        [Bell(1.0), SANE, Bell(1.0)],
        [Bell(1.0), SANE, Bell(0.05)],
        [Integers(2), Values::OneOf(&[0.25, -0.5, 0.0]), Integers(8)],
        // No cancellation hides a bias in the rounding.
        [Between(0.5, 1.0), Between(0.005, 0.01), Bell(1.0)],
        [Constant(3.0), Constant(0.01), Bell(1.0)],
        [Bell(1.0), EXTREME, Bell(1.0)],
        [Exponents(-12.0, 6.0), Exponents(-24.0, -12.0), Bell(1e-3)],
        [Outlier(1e3), SANE, Bell(1.0)],
        // Whole blocks of zeros, which have no largest size to divide by.
        [Padded(1.5), SANE, Bell(1.0)],
        [Bell(tiny), SANE, Bell(tiny)],
        [Bell(huge), SANE, Bell(huge)],
        [NonFinite, SANE, Bell(1.0)],
        [Bell(1.0), NonFinite, NonFinite],
    ])
}

pub(super) fn generate(name: &str, source: &mut Source<'_>) -> Result<Options> {
    if source.one_in(3) {
        // Models' weights are contiguous, and kernels leave other layouts to staging.
        source.style = Style::Plain;
    }
    let (format, dtype) = (source.pick(BlockFormat::ALL), source.dtype);
    let ([m, k, n], [activations, scales, bias]) = (sizes(source), values(source));
    let k = k.next_multiple_of(format.block_len());
    source.input("a", dtype, &[m, k], &[activations])?;
    add_blocks(source, format, [n, k], &[scales])?;
    if source.one_in(3) {
        let dtype = source.parameter_dtype();
        source.input("bias", dtype, &[n], &[bias])?;
    }
    let result = source.pick(&[dtype, dtype, DType::F32]);
    source.output("y", result, &[m, n], None)?;
    let rounding = source.pick(&["none", "none", "bits16", "bits8", "bits8"]);
    let options = Options::new(name).with("type", format.name());
    Ok(options.with("rounding", rounding))
}
