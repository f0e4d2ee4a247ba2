use std::ops::RangeInclusive;

pub(super) use compute_core::op::Sample;
use compute_core::{DType, Op, Result, TensorSpec};

use crate::contract::{Allowed, Arithmetic};
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Size, Source, Values};
use crate::options::Options;
use crate::problem::Problem;

const LOGITS: &[Values] = &[
    Values::Bell(1.0),
    Values::Bell(5.0),
    Values::Around(1000.0),
    Values::Constant(5.0),
    Values::Outlier(30.0),
    Values::Holes(f64::NEG_INFINITY),
    Values::Padded(f64::NEG_INFINITY),
    Values::NonFinite,
];

const DRAWS: &[Values] = &[
    Values::Between(0.0, 1.0),
    Values::Between(0.0, 1.0),
    Values::OneOf(&[0.0, 0.5, 0.999_999_94, 1.0, 2.0, -1.0, f64::NAN]),
];

impl Family for Sample {
    fn members() -> Vec<Member> {
        vec![Member::new("sample", DType::FLOATS, 1)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        if source.size == Size::Tall {
            // A block for each of so many rows would take a simulator minutes.
            source.size = Size::Small;
        }
        let mut shape = source.rows_shape();
        let last = shape.len() - 1;
        shape[last] = shape[last].max(1);
        source.input("x", source.dtype, &shape, LOGITS)?;
        source.input("draws", DType::F32, &shape[..last], DRAWS)?;
        let index = source.pick(DType::INDICES);
        if source.one_in(2) {
            source.input("labels", index, &shape, &[Values::Between(0.0, 1e6)])?;
        }
        source.output("y", index, &shape[..last], None)?;
        let options = Options::new(name).with("temperature", source.pick(&[1.0, 0.7, 0.01, 20.0]));
        Ok(options.with("top_p", source.pick(&[1.0, 1.0, 0.95, 0.5, 0.0])))
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form {
            options: &["temperature", "top_p", "dtype"],
            optional: &["labels"],
            ..Form::plain(&["x", "draws"], &["y"])
        })
    }

    fn results(options: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let dtype = match options.has("dtype") {
            true => options.dtype("dtype")?,
            false => DType::I64,
        };
        Ok(vec![TensorSpec::contiguous(
            dtype,
            tensors.get("draws")?.shape(),
        )?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let op = Self::new(on.get("x")?, on.get("draws")?, on.get("y")?)?
            .with_temperature(options.get_or("temperature", 1.0)?)?
            .with_top_p(options.get_or("top_p", 1.0)?)?;
        Ok(on.optional(op, "labels", Self::with_labels)?.into())
    }

    of_variant!(Sample);

    fn options(&self) -> Option<Options> {
        let options = Options::new("sample").with("temperature", self.temperature());
        Some(
            options
                .with("top_p", self.top_p())
                .with("dtype", self.y().dtype().name()),
        )
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        let (x, labels) = (problem.input(self.x()), problem.find("labels"));
        let allowed = |(row, draw)| {
            let logits = x.row(row);
            let labels = labels.map(|labels| labels.row(row));
            let columns = candidates(self, &logits, draw);
            let only = columns.start() == columns.end();
            let possible = columns.filter(|&column| only || logits[column] > f64::NEG_INFINITY);
            let named = possible.map(|at| labels.as_ref().map_or(at as f64, |labels| labels[at]));
            let (low, high) = named.fold((f64::MAX, f64::MIN), |(low, high), choice| {
                (low.min(choice), high.max(choice))
            });
            Allowed::Between(low, high)
        };
        let draws = problem.input(self.draws()).values();
        Ok(vec![draws.into_iter().enumerate().map(allowed).collect()])
    }
}

/// The columns that may be chosen, when each running weight is off by as much as the contract allows.
fn candidates(op: &Sample, logits: &[f64], draw: f64) -> RangeInclusive<usize> {
    let largest = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let first_nan = logits.iter().position(|x| x.is_nan());
    let first_infinite = logits.iter().position(|&x| x == largest && x.is_infinite());
    if let Some(column) = first_nan.or(first_infinite) {
        return column..=column;
    }
    let weights = logits
        .iter()
        .map(|x| ((x - largest) / op.temperature()).exp());
    let add = |sum: &mut f64, weight| {
        *sum += weight;
        Some(*sum)
    };
    let running: Vec<f64> = weights.scan(0.0, add).collect();
    let (end, total) = (running.len() - 1, running[running.len() - 1]);
    let slack = (256 + logits.len() / 256) as f64 * Arithmetic(op.x().dtype()).roundoff() * total;
    let reach = |weight: f64| running.partition_point(|&sum| sum < weight).min(end);
    // A kernel may flush the weights that come first, and then keep the next that has any.
    let [least, most] = [-slack, slack].map(|error| reach(op.top_p() * total + error));
    let draw = if draw > 0.0 { draw.min(1.0) } else { 0.0 };
    reach(draw * running[least] - slack)..=reach(draw * running[most] + slack).min(most)
}
