//! Each op's generator and bound.

mod binary;
mod cast;
mod copy;
mod fill;
pub(crate) mod gather;
mod matmul;
mod norm;
mod random;
mod reduce;
mod scatter;
mod select;
pub(crate) mod softmax;
mod unary;

use compute_core::op::{BinaryFunction, GeluForm, NormKind, Reduction, UnaryFunction};
use compute_core::{DType, Error, Op, Result};

use crate::contract::Allowed;
use crate::generate::Source;
use crate::options::Options;
use crate::{Case, oracle};

/// The cases that go by one name.
#[derive(Debug)]
pub(crate) struct Family {
    pub(crate) name: &'static str,
    pub(crate) dtypes: &'static [DType],
    /// Its share of a suite's cases, for each dtype: more where kernels have more paths.
    pub(crate) weight: usize,
    /// Gives the source its operands, and returns the options.
    pub(crate) generate: fn(&mut Source<'_>) -> Result<Options>,
}

macro_rules! families {
    ($($name:literal $dtypes:ident $weight:literal $module:ident($($argument:expr),*);)*) => {
        pub(crate) const FAMILIES: &[Family] = &[$(Family {
            name: $name,
            dtypes: DType::$dtypes,
            weight: $weight,
            generate: |source| $module::generate(source, $($argument),*),
        }),*];
    };
}

families! {
    "gelu_erf"       FLOATS 4 unary(UnaryFunction::Gelu(GeluForm::Erf));
    "gelu_tanh"      FLOATS 4 unary(UnaryFunction::Gelu(GeluForm::Tanh));
    "layer_norm"     FLOATS 5 norm(NormKind::Layer, false);
    "rms_norm"       FLOATS 4 norm(NormKind::Rms, false);
    "add_layer_norm" FLOATS 3 norm(NormKind::Layer, true);
    "add_rms_norm"   FLOATS 3 norm(NormKind::Rms, true);
    "softmax"        FLOATS 6 softmax();
    "matmul"         FLOATS 9 matmul(false);
    "linear"         FLOATS 6 matmul(true);
    "exp"            FLOATS 1 unary(UnaryFunction::Exp);
    "sqrt"           FLOATS 1 unary(UnaryFunction::Sqrt);
    "tanh"           FLOATS 1 unary(UnaryFunction::Tanh);
    "silu"           FLOATS 1 unary(UnaryFunction::Silu);
    "relu"           FLOATS 1 unary(UnaryFunction::Relu);
    "affine"         FLOATS 1 unary(UnaryFunction::Affine { scale: 1.0, shift: 0.0 });
    "add"            FLOATS 2 binary(BinaryFunction::Add);
    "sub"            FLOATS 1 binary(BinaryFunction::Sub);
    "mul"            FLOATS 1 binary(BinaryFunction::Mul);
    "div"            FLOATS 1 binary(BinaryFunction::Div);
    "sum"            FLOATS 2 reduce(Reduction::Sum);
    "mean"           FLOATS 1 reduce(Reduction::Mean);
    "max"            FLOATS 1 reduce(Reduction::Max);
    "argmax"         FLOATS 2 reduce(Reduction::ArgMax);
    "uniform"        FLOATS 1 random(true);
    "normal"         FLOATS 1 random(false);
    "copy"           ALL    1 copy();
    "cast"           ALL    2 cast();
    "fill"           ALL    1 fill();
    "select"         ALL    1 select();
    "gather"         ALL    1 gather();
    "scatter"        ALL    1 scatter();
}

/// The names that cases are grouped by: each [`Op::name`], and `linear` for a matmul with a bias
/// or an activation.
pub fn op_names() -> impl ExactSizeIterator<Item = &'static str> {
    FAMILIES.iter().map(|family| family.name)
}

pub(crate) fn family(name: &str) -> Result<&'static Family> {
    let found = FAMILIES.iter().find(|family| family.name == name);
    found.ok_or_else(|| Error::InvalidArgument {
        op: "check",
        detail: format!(
            "there is no op `{name}`; the ops are {}",
            op_names().collect::<Vec<_>>().join(", ")
        ),
    })
}

/// What each element of each output may be, in row-major order. The outputs are not empty.
pub(crate) fn allowed(case: &Case) -> Result<Vec<Vec<Allowed>>> {
    let only_output = match case.op() {
        Op::Norm(op) => return norm::allowed(case, op),
        Op::Unary(op) => unary::allowed(case, op.function()),
        Op::UnaryInPlace(op) => unary::allowed(case, op.function()),
        Op::Binary(op) => binary::allowed(op.function(), case.input(op.a()), case.input(op.b())),
        Op::BinaryInPlace(op) => {
            binary::allowed(op.function(), &case.data()[1], case.input(op.b()))
        }
        Op::Softmax(op) => softmax::allowed(case, op),
        Op::Reduce(op) => reduce::allowed(case, op),
        Op::Matmul(op) => matmul::allowed(case, op),
        Op::Random(op) => random::allowed(case, op),
        Op::Cast(_) | Op::Fill(_) => cast::allowed(case),
        _ => oracle::same_bits(case),
    };
    Ok(vec![only_output?])
}

/// Whether each result depends only on the inputs at its own index.
pub(crate) fn is_elementwise(op: &Op) -> bool {
    use Op::{Binary, BinaryInPlace, Cast, Select, Unary, UnaryInPlace};
    matches!(
        op,
        Unary(_) | UnaryInPlace(_) | Binary(_) | BinaryInPlace(_) | Cast(_) | Select(_)
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::generate::numbered;

    #[test]
    fn every_variant_of_op_has_a_generator() {
        let mut reached = BTreeSet::from(["Custom"]);
        for family in FAMILIES {
            let cases = (0..12).map(|number| numbered(family, DType::F32, 0, number).unwrap());
            reached.extend(cases.map(|case| case.op().variant()));
        }
        assert_eq!(reached, Op::VARIANTS.iter().copied().collect());
    }
}
