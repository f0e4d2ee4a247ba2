//! The shapes and values of products.

use compute_core::op::Matmul;
use compute_core::{DType, Result};
use proptest::prelude::*;

use crate::generate::{Size, Source, Style, Values, near};
use crate::options::Options;

/// A matmul or `linear` of f16 or bf16 with an f32 result.
pub(super) const WIDENING: &str = "widening_matmul";
/// Past this k the worst case is too loose to show a lost term, so most cases hold small integers.
const TIGHT_K: usize = 64;

fn side() -> impl Strategy<Value = usize> {
    prop_oneof![3 => 1..9usize, 3 => 9..50usize, 3 => near(&[16, 32, 64]), 1 => near(&[128])]
}

/// `[m, k, n]`, and the batch axes.
fn sizes(source: &mut Source<'_>) -> ([usize; 3], Vec<usize>) {
    let is_skinny = source.one_in(4);
    let mut sizes = match source.size {
        Size::Tall => return (source.draw([1..3usize, 1..4, 1..3]), vec![source.tall()]),
        Size::Huge => {
            let long = (1 << 19) + source.draw(1..9usize);
            let sizes = if source.one_in(4) {
                [2, 2, long]
            } else {
                [long, 2, 2]
            };
            return (sizes, Vec::new());
        }
        // Several tiles each way, and enough work for several threads.
        Size::Long => source.draw([
            near(&[128, 192, 256]),
            near(&[32, 64, 136]),
            near(&[128, 256]),
        ]),
        Size::VeryLong => {
            let k = source.draw(near(&[2048, 4096, 8192]));
            [source.draw(1..18usize), k, source.draw(1..18usize)]
        }
        Size::Deep => {
            let k = source.depth();
            let side = 2..=(200_000 / k).clamp(4, 24);
            [source.draw(side.clone()), k, source.draw(side)]
        }
        // A few rows times a weight matrix, as in decoding.
        Size::Small if is_skinny => {
            let (short, long) = (
                source.draw(side()),
                source.draw(near(&[128, 256, 384, 768])),
            );
            let m = source.pick(&[1, 1, 1, 2, 3, 4, 5, 6, 7, 8]);
            if source.one_in(2) {
                [m, short, long]
            } else {
                [m, long, short]
            }
        }
        Size::Small => source.draw([side(), side(), side()]),
    };
    if source.style != Style::Free && source.one_in(3) {
        // Vector loads and vendors' fastest kernels need aligned rows.
        sizes[1..]
            .iter_mut()
            .for_each(|size| *size = size.next_multiple_of(8));
    }
    if source.size == Size::Small && source.one_in(20) {
        sizes[source.pick(&[0, 1, 1, 1, 2])] = 0;
    }
    let [m, k, n] = sizes;
    let rank = source.pick(&[0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 6]);
    let most = (12_000 / (m * k + k * n + m * n + 1)).clamp(2, 33);
    let rank = if source.size == Size::Small { rank } else { 0 };
    (sizes, source.axes(rank, most))
}

/// The values of `a`, of `b`, and of what is added to their product.
fn values(source: &mut Source<'_>, integers: bool) -> [Values; 3] {
    use Values::{Bell, Between, Exponents, Integers, NonFinite, Outlier};
    if integers {
        return [Integers(3), Integers(3), Integers(8)];
    }
    if source.size == Size::Deep {
        return [source.pick(&[Bell(1.0), Bell(1.0), Between(0.0, 1.0)]); 3];
    }
    let (tiny, huge) = if source.dtype == DType::F16 {
        (1e-3, 1e3)
    } else {
        (1e-30, 1e30)
    };
    source.pick(&[
        [Bell(1.0), Bell(1.0), Bell(1.0)],
        [Bell(1.0), Bell(1.0), Bell(1.0)],
        [Bell(1.0), Bell(0.05), Bell(0.05)],
        // No cancellation hides a bias in the rounding.
        [Between(0.5, 1.0), Between(0.5, 1.0), Between(0.5, 1.0)],
        // Partial sums overflow f16.
        [Bell(100.0), Bell(100.0), Bell(1e4)],
        [Exponents(-12.0, 6.0), Exponents(-12.0, 6.0), Bell(1.0)],
        [Outlier(1e3), Bell(1.0), Bell(1.0)],
        [Bell(tiny), Bell(huge), Bell(1.0)],
        [Bell(huge), Bell(1e-2), Bell(huge)],
        [NonFinite, Integers(2), Bell(1.0)],
        [Bell(1.0), NonFinite, NonFinite],
    ])
}

pub(super) fn generate(name: &str, source: &mut Source<'_>) -> Result<Options> {
    if source.style == Style::Plain && source.one_in(3) {
        // Transposed and padded operands matter more here than for any other op.
        source.style = Style::Pitched;
    }
    let ([m, k, n], batch) = sizes(source);
    let integers = source.one_in(4) == (k <= TIGHT_K) && source.size != Size::Deep;
    let [a_values, b_values, added] = values(source, integers).map(|values| [values]);
    let mut shape = |rows, columns| {
        let own = if source.one_in(3) {
            source.collapse(&batch)
        } else {
            batch.clone()
        };
        let dropped = if source.one_in(6) { own.len() } else { 0 };
        [&own[dropped..], &[rows, columns]].concat()
    };
    let (mut a, mut b) = (shape(m, k), shape(k, n));
    if source.size == Size::Tall {
        a = [&batch[..], &[m, k]].concat();
    } else if source.size == Size::Small {
        for shape in [&mut a, &mut b] {
            if source.one_in(20) {
                *shape = vec![k];
            }
        }
    }
    let (alpha, beta) = if integers {
        (
            source.pick(&[1.0, 1.0, 1.0, 2.0, -1.0]),
            source.pick(&[0.0, 0.0, 0.0, 1.0, -2.0]),
        )
    } else {
        let alpha = source.pick(&[1.0, 1.0, 1.0, 1.0, 1.0, 0.125, -0.7, 3.3, 1e-3, 0.0]);
        (alpha, source.pick(&[0.0, 0.0, 0.0, 0.0, 1.0, 0.3, -1.7]))
    };
    let (dtype, y) = (source.dtype, Matmul::output_shape(&a, &b)?);
    source.input("a", dtype, &a, &a_values)?;
    source.input("b", dtype, &b, &b_values)?;
    let result = if name == WIDENING { DType::F32 } else { dtype };
    source.output("y", result, &y, (beta != 0.0).then_some(&added))?;

    let mut options = Options::new(name).with("alpha", alpha).with("beta", beta);
    if name == "linear" || (name == WIDENING && source.one_in(3)) {
        let activation = source.pick(&[
            "none",
            "none",
            "gelu_erf",
            "gelu_tanh",
            "gelu_tanh",
            "relu",
            "silu",
        ]);
        options = options.with("activation", activation);
        if activation == "none" || !source.one_in(4) {
            let (dtype, columns) = (source.parameter_dtype(), if b.len() == 1 { 1 } else { n });
            source.input("bias", dtype, &[columns], &added)?;
        }
    }
    let precision = source.pick(&["full", "full", "full", "full", "split", "tf32"]);
    Ok(options.with("precision", precision))
}
