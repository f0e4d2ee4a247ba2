use compute_core::op::{Reduce, Reduction};
use compute_core::{DType, Result};

use crate::Case;
use crate::contract::{Allowed, Arithmetic, is_small_integer, magnitude, sums_exactly};
use crate::generate::{Source, Values};
use crate::options::{DTypeName, Options, ReduceOptions};
use crate::oracle::{evaluate, wide};

const VALUES: &[Values] = &[
    Values::Bell(1.0),
    Values::Between(0.0, 1.0),
    Values::Between(-9.0, -1.0),
    // These give exact sums, and ties for argmax.
    Values::Integers(3),
    Values::Integers(100),
    Values::Constant(5.0),
    Values::Alternating(30000.0),
    Values::Outlier(1e3),
    Values::Exponents(-20.0, 20.0),
    Values::NonFinite,
    Values::Holes(f64::NEG_INFINITY),
    Values::OneOf(&[f64::NEG_INFINITY]),
    Values::OneOf(&[0.0, -0.0, -1.0]),
];

pub(super) fn generate(source: &mut Source<'_>, reduction: Reduction) -> Result<Options> {
    let mut shape = source.rows_shape();
    let last = shape.len() - 1;
    let axis = if source.one_in(2) {
        last
    } else {
        source.draw(0..=last)
    };
    if source.one_in(2) {
        shape.swap(axis, last);
    }
    if matches!(reduction, Reduction::Max | Reduction::ArgMax) {
        shape[axis] = shape[axis].max(1);
    }
    source.input("x", source.dtype, &shape, VALUES)?;
    shape.remove(axis);
    let (axis, index) = (axis as isize, source.pick(DType::INDICES));
    let dtype = if reduction == Reduction::ArgMax {
        index
    } else {
        source.dtype
    };
    source.output("y", dtype, &shape, None)?;
    Ok(match reduction {
        Reduction::Sum => Options::Sum(ReduceOptions { axis }),
        Reduction::Mean => Options::Mean(ReduceOptions { axis }),
        Reduction::Max => Options::Max(ReduceOptions { axis }),
        _ => Options::Argmax {
            axis,
            dtype: DTypeName(dtype),
        },
    })
}

pub(super) fn allowed(case: &Case, op: &Reduce) -> Result<Vec<Allowed>> {
    if op.reduction() == Reduction::ArgMax {
        return crate::oracle::same_bits(case);
    }
    let (x, rows) = (case.input(op.x()).values(), op.y().layout().len());
    let width = x.len() / rows;
    let reduce = Reduce::new(op.reduction(), 1, wide(&[rows, width])?, wide(&[rows])?)?;
    let arithmetic = Arithmetic(op.x().dtype());
    let allowed = |(index, y): (usize, f64)| {
        if op.reduction() == Reduction::Max {
            return arithmetic.rounded(y);
        }
        let row = &x[index * width..][..width];
        let total: f64 = row.iter().map(|&x| magnitude(x)).sum();
        let is_exact = sums_exactly(total) && row.iter().all(|&x| is_small_integer(x));
        let u = arithmetic.roundoff();
        match (op.reduction(), is_exact) {
            _ if arithmetic.overflows(total) => Allowed::Anything,
            (Reduction::Sum, true) => arithmetic.exact_sum(y),
            (Reduction::Sum, false) => arithmetic.within(y, width as f64 * u * total),
            (_, true) => arithmetic.within(y, 3.0 * u * y.abs()),
            (_, false) => arithmetic.within(y, u * total + 3.0 * u * y.abs()),
        }
    };
    let y = evaluate(reduce, &[&x])?;
    Ok(y.into_iter().enumerate().map(allowed).collect())
}
