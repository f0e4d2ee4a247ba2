pub(super) use compute_core::op::Softmax;
use compute_core::{DType, Op, Result, TensorSpec};

use crate::contract::{Allowed, Arithmetic, magnitude};
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Size, Source, Values};
use crate::options::Options;
use crate::oracle::{evaluate, wide};
use crate::problem::Problem;
use crate::suspect::{Mistake, Suspect};
use crate::tensor::Tensor;

/// How far an f32 row's sum may be from 1.
const ROW_SUM_ERROR: f64 = 2e-6;
const HIDDEN: f64 = f64::NEG_INFINITY;

const SCORES: &[Values] = &[
    Values::Bell(1.0),
    Values::Bell(1.0),
    Values::Bell(5.0),
    Values::Bell(40.0),
    // exp overflows, or underflows whole, unless the maximum is taken off first.
    Values::Around(200.0),
    Values::Around(3e4),
    Values::Bell(1e30),
    // Each value is a new maximum.
    Values::Ramp(-20.0),
    Values::Constant(10.0),
    // Many small terms beside a large one are lost in a plain running sum.
    Values::Outlier(15.0),
    Values::Holes(HIDDEN),
    Values::Padded(HIDDEN),
    Values::OneOf(&[HIDDEN]),
    Values::NonFinite,
];
const MASKS: &[Values] = &[
    Values::Bell(1.0),
    Values::Holes(HIDDEN),
    Values::Padded(HIDDEN),
    Values::Padded(-1e4),
    Values::Padded(f32::MIN as f64),
    Values::OneOf(&[HIDDEN]),
];

impl Family for Softmax {
    fn members() -> Vec<Member> {
        vec![Member::new("softmax", DType::FLOATS, 6)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (dtype, mut shape, causal) = (source.dtype, source.rows_shape(), source.one_in(3));
        if causal && source.size == Size::Small && source.one_in(2) {
            let side = source.draw(1..70usize);
            shape = vec![source.draw(1..4usize), side, side];
        }
        source.input("x", dtype, &shape, SCORES)?;
        source.output("y", dtype, &shape, None)?;
        if source.one_in(3) {
            let mut own = if source.one_in(3) {
                shape.clone()
            } else {
                source.collapse(&shape)
            };
            if !source.one_in(6) {
                own[shape.len() - 1] = shape[shape.len() - 1];
            }
            let dtype = source.parameter_dtype();
            source.input("mask", dtype, &own, MASKS)?;
        }
        let scale = source.pick(&[1.0, 1.0, 1.0, 1.0, 1.0, 0.125, 0.176_776_7, 3.0, -0.7, 0.0]);
        Ok(Options::new(name)
            .with("scale", scale)
            .with("causal", causal))
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form {
            options: &["scale", "causal"],
            optional: &["mask"],
            ..Form::plain(&["x"], &["y"])
        })
    }

    fn results(_: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        Ok(vec![tensors.get("x")?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let softmax = Self::new(on.get("x")?, on.get("y")?)?
            .with_scale(options.get_or("scale", 1.0)?)?
            .with_causal(options.get_or("causal", false)?);
        Ok(on.optional(softmax, "mask", Self::with_mask)?.into())
    }

    of_variant!(Softmax);

    fn options(&self) -> Option<Options> {
        Some(
            Options::new("softmax")
                .with("scale", self.scale())
                .with("causal", self.causal()),
        )
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        let arithmetic = Arithmetic(self.x().dtype());
        let x = problem.input(self.x()).values();
        let z = scores(self, problem, &x);
        let spec = wide(self.x().shape())?;
        let y = evaluate(Softmax::new(spec, spec)?.with_causal(self.causal()), &[&z])?;

        let (u, (_, width, _)) = (arithmetic.roundoff(), spec.layout().split_last_axis());
        let is_rounded = self.scale() != 1.0 || self.mask().is_some();
        let mut allowed = Vec::with_capacity(y.len());
        for ((x, z), y) in x.chunks(width).zip(z.chunks(width)).zip(y.chunks(width)) {
            // The largest result belongs to the largest score that is not hidden.
            let top = (0..width).fold(
                0,
                |top, column| if y[column] > y[top] { column } else { top },
            );
            let max = z[top];
            let overflows = |x: &f64| arithmetic.overflows(self.scale().abs() * magnitude(*x));
            let is_beyond = x.iter().any(overflows) || arithmetic.overflows(magnitude(max));
            allowed.extend(z.iter().zip(y).map(|(&z, &value)| {
                if is_beyond {
                    return Allowed::Anything;
                }
                if value.is_nan() || z == HIDDEN || y[top] == 0.0 {
                    return arithmetic.rounded(value);
                }
                let mut relative = 2.0 * u * (16.0 + (z - max).abs());
                if is_rounded {
                    relative += 4.0 * u * (z.abs() + max.abs());
                }
                let gap = z - max;
                let bound = if value == 0.0 && gap > -700.0 {
                    // Too large to have underflowed, so the causal mask hides it.
                    return arithmetic.rounded(value);
                } else if relative < 1e-3 {
                    relative * value
                } else if gap.is_finite() {
                    // The bound is an error in the exponent. Once it is large, as in a row that is
                    // masked whole by a huge finite number, it no longer acts in proportion.
                    (y[top] * (gap + relative).exp()).min(1.0 + relative) - value
                } else {
                    0.0
                };
                arithmetic.within(value, bound)
            }));
        }
        Ok(vec![allowed])
    }

    /// The first row of an f32 softmax that should sum to 1, and does not.
    fn joint_fault(&self, y: &Tensor, allowed: &[Allowed]) -> Option<(usize, String)> {
        if y.spec.dtype() != DType::F32 {
            return None;
        }
        let (_, width, _) = y.layout().split_last_axis();
        let is_positive =
            |allowed: &Allowed| matches!(allowed, Allowed::Near { value, .. } if *value > 0.0);
        let values = y.values();
        let mut rows = values.chunks(width).zip(allowed.chunks(width)).enumerate();
        rows.find_map(|(index, (row, allowed))| {
            let sum: f64 = row.iter().sum();
            let is_bad = (sum - 1.0).abs() > ROW_SUM_ERROR && allowed.iter().any(is_positive);
            is_bad.then(|| {
                (
                    index * width,
                    format!("sums to {sum}, not 1 within {ROW_SUM_ERROR:e}"),
                )
            })
        })
    }

    fn suspects(&self, problem: &Problem) -> Result<Vec<Suspect>> {
        let mut suspects = Suspect::reduced_precision(self.y().dtype());
        if !self.causal() {
            // Only a whole matrix shows a causal mask, and its rows may have been cut.
            return Ok(suspects);
        }
        suspects.push(Suspect::option("no causal mask", "causal", false));
        if let [.., rows, columns] = *self.x().shape() {
            let mut z = scores(self, problem, &problem.input(self.x()).values());
            for (index, row) in z.chunks_mut(columns).enumerate() {
                row[columns.min(index % rows + 1)..].fill(HIDDEN);
            }
            let spec = wide(self.x().shape())?;
            let y = evaluate(Self::new(spec, spec)?, &[&z])?;
            let what = "a causal mask from the top left corner; ours ends at the bottom right";
            suspects.push(Suspect::new(what, Mistake::Gives(y)));
        }
        Ok(suspects)
    }
}

fn scores(op: &Softmax, problem: &Problem, x: &[f64]) -> Vec<f64> {
    let mut z: Vec<f64> = x.iter().map(|x| op.scale() * x).collect();
    if let Some(mask) = op.mask() {
        let pairs = z.iter_mut().zip(problem.input(mask).values());
        pairs.for_each(|(z, mask)| *z += mask);
    }
    z
}
