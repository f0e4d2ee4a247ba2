pub(super) use compute_core::op::Rope;
use compute_core::{BadIndex, DType, Op, Result, TensorSpec};

use super::gather;
use crate::contract::{Allowed, Arithmetic, SMALLEST_NORMAL, magnitude};
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Source, Values};
use crate::options::Options;
use crate::oracle::{evaluate, wide};
use crate::problem::Problem;
use crate::suspect::Suspect;
use crate::tensor::Tensor;

const VALUES: &[Values] = &[
    Values::Bell(1.0),
    Values::Bell(1.0),
    // With equal elements, an angle near 45 degrees cancels: tables rounded to 16 bits then show.
    Values::Constant(100.0),
    Values::Exponents(-16.0, 16.0),
    Values::NonFinite,
];

impl Family for Rope {
    fn members() -> Vec<Member> {
        vec![Member::new("rope", DType::FLOATS, 2)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        source.favour_aligned_layouts();
        let [batch, heads, tokens, size] = source.new_tokens_shape();
        let (dtype, shape) = (source.dtype, [batch, heads, tokens, size.max(2)]);
        let pairs = match source.draw(0..6) {
            0 => source.draw(1..=shape[3] / 2),
            1 => shape[3].div_ceil(4),
            _ => shape[3] / 2,
        };
        // bf16 cannot count past 256.
        let (rows, table_dtype) = (source.pick(&[1, 5, 40, 300]), source.parameter_dtype());
        let spec = TensorSpec::contiguous(table_dtype, &[rows, pairs])?;
        let frequency = |pair: usize| 1e4f64.powf(-(pair as f64) / pairs as f64);
        let angles = (0..rows * pairs).map(|at| (at / pairs) as f64 * frequency(at % pairs));
        let (sin, cos): (Vec<_>, Vec<_>) = angles.map(f64::sin_cos).unzip();
        source.broadcast_input("cos", &Tensor::of_values(spec, &cos), spec.shape())?;
        source.broadcast_input("sin", &Tensor::of_values(spec, &sin), spec.shape())?;
        source.token_indices("positions", [batch, tokens], rows, None)?;

        let in_place = source.one_in(3);
        if !in_place {
            source.input("x", dtype, &shape, VALUES)?;
            source.perhaps_store_by_token()?;
        }
        source.output("y", dtype, &shape, in_place.then_some(VALUES))?;
        source.perhaps_store_by_token()?;
        Ok(Options::new(name)
            .with("interleaved", source.one_in(2))
            .with("in_place", in_place))
    }

    fn form(options: &Options) -> Result<Form> {
        let in_place = options.get_or("in_place", false)?;
        Ok(Form {
            options: &["interleaved", "in_place"],
            previous: if in_place { &[("y", "x")] } else { &[] },
            ..Form::plain(&["x", "cos", "sin", "positions"], &["y"])
        })
    }

    fn results(_: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        Ok(vec![tensors.get("x")?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let (cos, sin, positions) = (on.get("cos")?, on.get("sin")?, on.get("positions")?);
        let rope = if options.get_or("in_place", false)? {
            Self::in_place(cos, sin, positions, on.get("y")?)?
        } else {
            Self::new(on.get("x")?, cos, sin, positions, on.get("y")?)?
        };
        let interleaved = options.get_or("interleaved", false)?;
        Ok(rope.with_interleaved(interleaved).into())
    }

    of_variant!(Rope);

    fn options(&self) -> Option<Options> {
        let options = Options::new("rope").with("interleaved", self.interleaved());
        Some(options.with_if(self.x().is_none(), "in_place", true))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        let arithmetic = Arithmetic(self.y().dtype());
        let x = problem.input(self.x().unwrap_or(self.y())).values();
        let [cos, sin] = [self.cos(), self.sin()].map(|table| problem.input(table).values());
        let y = turned(self, problem, [&x, &cos, &sin])?;

        // With sizes for values, one of the two signs of the sine adds each element's two terms.
        let sizes = |values: &[f64], sign: f64| -> Vec<f64> {
            values.iter().map(|&it| sign * magnitude(it)).collect()
        };
        let (x, cos) = (sizes(&x, 1.0), sizes(&cos, 1.0));
        let one = turned(self, problem, [&x, &cos, &sizes(&sin, 1.0)])?;
        let other = turned(self, problem, [&x, &cos, &sizes(&sin, -1.0)])?;

        let (size, turning) = (self.y().shape()[3], 2 * self.cos().shape()[1]);
        let allowed = |(index, &y): (usize, &f64)| match one[index].max(other[index]) {
            terms if index % size >= turning || terms == 0.0 => arithmetic.rounded(y),
            terms if arithmetic.overflows(terms) => Allowed::Anything,
            terms => arithmetic.within(y, 3.0 * arithmetic.roundoff() * terms + SMALLEST_NORMAL),
        };
        Ok(vec![y.iter().enumerate().map(allowed).collect()])
    }

    fn suspects(&self, _: &Problem) -> Result<Vec<Suspect>> {
        let mut suspects = Suspect::reduced_precision(self.y().dtype());
        let other = !self.interleaved();
        suspects.push(Suspect::option("the other pairing", "interleaved", other));
        Ok(suspects)
    }

    fn bad_index(&self, problem: &Problem) -> Option<BadIndex> {
        let first = gather::bad_index(problem.input(self.positions()), self.cos());
        first.filter(|_| !self.y().layout().is_empty())
    }
}

/// The reference's unrounded result, with these values for `x`, `cos` and `sin`.
fn turned(op: &Rope, problem: &Problem, [x, cos, sin]: [&[f64]; 3]) -> Result<Vec<f64>> {
    let (heads, table) = (wide(op.y().shape())?, wide(op.cos().shape())?);
    let positions = TensorSpec::contiguous(DType::I64, op.positions().shape())?;
    let rope = Rope::new(heads, table, table, positions, heads)?.with_interleaved(op.interleaved());
    let positions = problem.input(op.positions()).values();
    let positions: Vec<i64> = positions.iter().map(|&position| position as i64).collect();
    evaluate(rope, &[cos, sin, bytemuck::cast_slice(&positions), x])
}
