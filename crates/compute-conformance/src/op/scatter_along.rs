pub(super) use compute_core::op::ScatterAlong;
use compute_core::{BadIndex, DType, Op, Result, TensorSpec};

use super::binary::INTEGERS;
use super::{gather, gather_along};
use crate::contract::{Allowed, Arithmetic, Terms};
use crate::family::{Bounds, Family, Form, Limit, Member, Specs, of_variant};
use crate::generate::{Source, Values};
use crate::options::Options;
use crate::oracle;
use crate::problem::Problem;
use crate::rounding::{self, Adder, LEAST_TERMS};
use crate::suspect::Suspect;
use crate::tensor::{padded, scalar};

const SET: &str = "scatter_along";
const ADD: &str = "scatter_add";

pub(super) const TERMS: &[Values] = &[
    Values::Bell(1.0),
    Values::Between(0.0, 1.0),
    Values::Integers(3),
    // A sum that is kept in 16 bits stalls on these.
    Values::OneOf(&[1.0]),
    Values::Exponents(-20.0, 20.0),
    Values::NonFinite,
];

impl Family for ScatterAlong {
    fn members() -> Vec<Member> {
        vec![
            Member::new(SET, DType::ALL, 1),
            Member::new(ADD, DType::NUMBERS, 2),
        ]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (options, table, values) = gather_along::indices(name, source)?;
        let kinds = match name {
            SET => &[Values::Bits],
            _ if source.dtype.is_integer() => INTEGERS,
            _ => TERMS,
        };
        source.input("x", source.dtype, &values, kinds)?;
        source.output("y", source.dtype, &table, Some(kinds))?;
        Ok(options)
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form {
            options: &["axis", "padding"],
            previous: &[("y", "table")],
            ..Form::plain(&["table", "x", "indices"], &["y"])
        })
    }

    fn results(_: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        Ok(vec![tensors.get("table")?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let (x, indices, y) = (on.get("x")?, on.get("indices")?, on.get("y")?);
        let op = match options.name.as_str() {
            SET => Self::new(options.axis(SET, y.shape())?, x, indices, y)?,
            _ => Self::adding(options.axis(ADD, y.shape())?, x, indices, y)?,
        };
        Ok(op.with_padding(options.get_or("padding", None)?).into())
    }

    of_variant!(ScatterAlong);

    fn options(&self) -> Option<Options> {
        let name = if self.adds() { ADD } else { SET };
        Some(gather_along::options(name, self.axis(), self.padding()))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        if !adds_floats(self) {
            return oracle::same_bits(self, problem);
        }
        let table = problem.find("y").expect("the table is read");
        let mut sums: Vec<_> = table
            .values()
            .into_iter()
            .map(|y| (y, Terms::default().and(y)))
            .collect();
        for (place, term) in terms(self, problem) {
            let (sum, terms) = sums[place];
            sums[place] = (sum + term, terms.and(term));
        }
        let allowed = |((sum, terms), before): ((f64, Terms), _)| match terms.count {
            1 => Allowed::Bits(padded(before)),
            _ => Arithmetic(self.y().dtype()).sum(sum, terms),
        };
        Ok(vec![
            sums.into_iter()
                .zip(table.elements())
                .map(allowed)
                .collect(),
        ])
    }

    fn limit<'a>(&'a self, problem: &'a Problem) -> Result<Option<Limit<'a>>> {
        let (count, len) = (self.x().shape()[self.axis()], self.y().shape()[self.axis()]);
        if !adds_floats(self) || count < LEAST_TERMS.saturating_mul(len) {
            return Ok(None);
        }
        let table = problem.find("y").expect("the table is read").values();
        let mut sums: Vec<_> = table.into_iter().map(|y| vec![y]).collect();
        terms(self, problem).for_each(|(place, term)| sums[place].push(term));
        Ok(Some(Box::new(move |index, _| {
            rounding::limit(
                sums[index].clone(),
                1.0,
                &[],
                Adder::Rounding,
                self.y().dtype(),
            )
        })))
    }

    fn suspects(&self, _: &Problem) -> Result<Vec<Suspect>> {
        let suspects = self
            .adds()
            .then(|| Suspect::reduced_precision(self.y().dtype()));
        Ok(suspects.unwrap_or_default())
    }

    fn bad_index(&self, problem: &Problem) -> Option<BadIndex> {
        let len = self.y().shape()[self.axis()];
        gather::first_outside(problem.input(self.indices()), len, self.padding())
    }
}

fn adds_floats(op: &ScatterAlong) -> bool {
    op.adds() && !op.y().dtype().is_integer()
}

/// Each value whose index is in range, with the row-major place in `y` that it goes to.
fn terms<'a>(op: &'a ScatterAlong, problem: &'a Problem) -> impl Iterator<Item = (usize, f64)> {
    let (count, len) = (op.x().shape()[op.axis()], op.y().shape()[op.axis()]);
    let inner: usize = op.y().shape()[op.axis() + 1..].iter().product();
    let pairs = problem
        .input(op.indices())
        .elements()
        .zip(problem.input(op.x()).values());
    pairs.enumerate().filter_map(move |(own, (index, term))| {
        let index = usize::try_from(scalar(op.indices().dtype(), index).to_i64()).ok();
        let index = index.filter(|&index| index < len)?;
        Some((
            (own / inner / count * len + index) * inner + own % inner,
            term,
        ))
    })
}
