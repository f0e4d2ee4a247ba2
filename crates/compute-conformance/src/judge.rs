//! Compares results with what the contract allows, element by element.

use std::fmt;

use compute_core::op::Operand;
use compute_core::{DType, Result, Scalar};

use crate::contract::Allowed;
use crate::pattern::Mismatches;
use crate::tensor::{Tensor, scalar, widen};
use crate::{Case, Failure, Fault, axes, op};

/// A larger case is judged in slabs, since the reference needs some 100 bytes for each element.
const SLAB_ELEMENTS: usize = 1 << 21;

/// How close a right result came to its bound.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Accuracy {
    elements: u64,
    unjudged: u64,
    share: f64,
    error: f64,
}

impl Accuracy {
    /// How many elements were judged.
    pub fn elements(&self) -> u64 {
        self.elements
    }

    /// How many were not, because the contract promises nothing of them.
    pub fn unjudged(&self) -> u64 {
        self.unjudged
    }

    /// The largest share of its bound that any element used, from 0 to 1.
    pub fn worst_share(&self) -> f64 {
        self.share
    }

    /// The absolute error of the element that used the largest share.
    pub fn error_at_worst_share(&self) -> f64 {
        self.error
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.elements += other.elements;
        self.unjudged += other.unjudged;
        if (other.share, other.error) > (self.share, self.error) {
            (self.share, self.error) = (other.share, other.error);
        }
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} elements are within the contract", self.elements)?;
        if self.share > 0.0 {
            let (error, percent) = (self.error, 100.0 * self.share);
            write!(
                f,
                "; the worst error is {error:.2e}, {percent:.0}% of its bound"
            )?;
        }
        if self.unjudged > 0 {
            write!(
                f,
                "; {} lie outside its range and were not judged",
                self.unjudged
            )?;
        }
        Ok(())
    }
}

/// Judges `results`, one for each output of `case`.
pub(crate) fn judge(case: &Case, results: &[Tensor]) -> Result<Accuracy, Failure> {
    let outputs = case.op().outputs();
    let mut tally = Tally {
        accuracy: Accuracy::default(),
        mismatches: outputs.iter().map(Mismatches::new).collect(),
        seen: 0,
    };
    if let Err(error) = tally.add(case, results) {
        let detail = format!("the reference could not run: {error}");
        return Err(Failure::new(case, Fault::Error, detail));
    }
    // A wrong `sum` explains a wrong `y`, so it is named first.
    for mismatches in tally.mismatches.iter().rev() {
        if let Some(detail) = mismatches.explain(&|index| inputs_at(case, index)) {
            return Err(Failure::new(case, Fault::WrongValues, detail));
        }
    }
    Ok(tally.accuracy)
}

/// The arguments of an element-wise op at a row-major index.
fn inputs_at(case: &Case, index: usize) -> Option<String> {
    if !op::is_elementwise(case.op()) {
        return None;
    }
    let operands = crate::case::operands(case.op()).zip(case.data());
    let describe = |(operand, data): (&Operand, &Tensor)| {
        let value = show(operand.dtype(), data.elements().nth(index)?);
        Some(format!("{} = {value}", operand.name()))
    };
    let each: Vec<_> = operands.filter_map(describe).collect();
    (!each.is_empty()).then(|| each.join(", "))
}

/// An element with as many digits as tell it from its neighbours.
pub(crate) fn show(dtype: DType, element: &[u8]) -> String {
    match scalar(dtype, element) {
        Scalar::Int(value) => value.to_string(),
        value if dtype == DType::F64 => format!("{:?}", value.to_f64()),
        value => format!("{:?}", value.to_f64() as f32),
    }
}

struct Tally<'a> {
    accuracy: Accuracy,
    mismatches: Vec<Mismatches<'a>>,
    /// The elements of each output so far. Slabs come in row-major order.
    seen: usize,
}

impl Tally<'_> {
    fn add(&mut self, case: &Case, results: &[Tensor]) -> Result<()> {
        let y = case.op().outputs()[0].layout();
        if y.is_empty() {
            return Ok(());
        }
        let leading = &y.shape()[..axes::independent(case.op())];
        let axis = leading.iter().position(|&size| size > 1);
        let is_large = |&axis: &usize| axes::largest_along(case.op(), axis) > SLAB_ELEMENTS;
        let Some(axis) = axis.filter(is_large) else {
            return self.add_whole(case, results);
        };
        let size = leading[axis];
        for (start, len) in [(0, size / 2), (size / 2, size - size / 2)] {
            let cut = |result: &Tensor| Ok(result.view(result.layout().narrow(axis, start, len)?));
            let results = results.iter().map(cut).collect::<Result<Vec<_>>>()?;
            self.add(&axes::narrow(case, axis, start, len)?, &results)?;
        }
        Ok(())
    }

    fn add_whole(&mut self, case: &Case, results: &[Tensor]) -> Result<()> {
        let allowed = op::allowed(case)?;
        for ((result, allowed), mismatches) in
            results.iter().zip(&allowed).zip(&mut self.mismatches)
        {
            let dtype = result.spec.dtype();
            for (index, (element, &allowed)) in result.elements().zip(allowed).enumerate() {
                let share = allowed.share_used(dtype, element);
                if share > 1.0 {
                    mismatches.add(self.seen + index, element, allowed, share);
                } else if let (Allowed::Near { value, .. }, true) =
                    (allowed, share > self.accuracy.share)
                {
                    self.accuracy.share = share;
                    self.accuracy.error = (widen(dtype, element) - value).abs();
                }
                match allowed {
                    Allowed::Anything => self.accuracy.unjudged += 1,
                    _ => self.accuracy.elements += 1,
                }
            }
        }
        if let Some((start, sum)) = op::softmax::bad_row_sum(case, &results[0], &allowed[0]) {
            self.mismatches[0].add_row_sum(self.seen + start, sum);
        }
        self.seen += results[0].layout().len();
        Ok(())
    }
}
