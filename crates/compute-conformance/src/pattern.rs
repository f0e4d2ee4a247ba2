//! Collects the wrong elements of an output, and says what they have in common.

use compute_core::op::Operand;

use crate::contract::Allowed;
use crate::tensor::{UNWRITTEN, padded, show, unravel, widen};

pub(crate) struct Mismatches<'a> {
    output: &'a Operand,
    count: usize,
    first: Option<Mismatch>,
    worst: Option<Mismatch>,
    /// For each axis, which of its steps have a wrong element.
    steps: Vec<Vec<bool>>,
    unwritten: usize,
    nan: usize,
    zero: usize,
    /// The least and greatest of got / expected.
    ratios: (f64, f64),
    joint_fault: Option<(usize, String)>,
}

#[derive(Clone, Copy)]
struct Mismatch {
    index: usize,
    got: [u8; 8],
    allowed: Allowed,
    share: f64,
}

impl<'a> Mismatches<'a> {
    pub(crate) fn new(output: &'a Operand) -> Self {
        Self {
            output,
            count: 0,
            first: None,
            worst: None,
            steps: Vec::new(),
            unwritten: 0,
            nan: 0,
            zero: 0,
            ratios: (f64::INFINITY, f64::NEG_INFINITY),
            joint_fault: None,
        }
    }

    pub(crate) fn add(&mut self, index: usize, element: &[u8], allowed: Allowed, share: f64) {
        let mismatch = Mismatch {
            index,
            got: padded(element),
            allowed,
            share,
        };
        let shape = self.output.shape();
        if self.first.is_none() {
            self.first = Some(mismatch);
            self.steps = shape.iter().map(|&size| vec![false; size]).collect();
        }
        if self.worst.is_none_or(|worst| share > worst.share) {
            self.worst = Some(mismatch);
        }
        for (steps, step) in self.steps.iter_mut().zip(unravel(index, shape)) {
            steps[step] = true;
        }
        let got = widen(self.output.dtype(), element);
        self.count += 1;
        self.unwritten += usize::from(element.iter().all(|&byte| byte == UNWRITTEN));
        self.nan += usize::from(got.is_nan());
        self.zero += usize::from(got == 0.0);
        self.ratios = match allowed {
            Allowed::Near { value, .. } if (got / value).is_finite() => (
                self.ratios.0.min(got / value),
                self.ratios.1.max(got / value),
            ),
            _ => (f64::NEG_INFINITY, f64::INFINITY),
        };
    }

    /// Notes elements from `index` on that are wrong together.
    pub(crate) fn add_joint_fault(&mut self, index: usize, fault: String) {
        self.joint_fault.get_or_insert((index, fault));
    }

    pub(crate) fn first_index(&self) -> Option<usize> {
        Some(self.first?.index)
    }

    /// What is wrong, if anything. `arguments` describes the inputs at a row-major index.
    pub(crate) fn explain(&self, arguments: &dyn Fn(usize) -> Option<String>) -> Option<String> {
        let (name, shape) = (self.output.name(), self.output.shape());
        let (Some(first), Some(worst)) = (self.first, self.worst) else {
            let (index, fault) = self.joint_fault.as_ref()?;
            let start = unravel(*index, shape);
            return Some(format!("the row from {name}{start:?} {fault}"));
        };
        let (count, total) = (self.count, self.output.layout().len());
        let pattern = [self.places(), self.values()].concat().join("; ");
        let mut text = format!("{count} of {total} elements of `{name}` are wrong: {pattern}");
        let examples = [("first", first), ("worst", worst)];
        for (title, mismatch) in &examples[..if first.index == worst.index { 1 } else { 2 }] {
            let index = unravel(mismatch.index, shape);
            text += &format!("\n{title}: {name}{index:?} {}", self.describe(mismatch));
            if let Some(arguments) = arguments(mismatch.index) {
                text += &format!(", from {arguments}");
            }
        }
        Some(text)
    }

    fn describe(&self, mismatch: &Mismatch) -> String {
        let dtype = self.output.dtype();
        let got = show(dtype, &mismatch.got);
        if let Allowed::Between(low, high) = mismatch.allowed {
            return format!("got {got}, expected an index from {low} to {high}");
        }
        let Allowed::Near { value, bound } = mismatch.allowed else {
            let Allowed::Bits(bits) = mismatch.allowed else {
                return format!("got {got}, expected NaN or an infinity");
            };
            let [got_bits, right_bits] = [mismatch.got, bits].map(u64::from_le_bytes);
            let right = show(dtype, &bits);
            return format!(
                "got {got} ({got_bits:#x}), expected exactly {right} ({right_bits:#x})"
            );
        };
        let mut text = format!("got {got}, expected {value:?}, bound {bound:.2e}");
        if mismatch.share.is_finite() {
            text += &format!(" (the error is {:.3e} times that)", mismatch.share);
        }
        text
    }

    fn places(&self) -> Vec<String> {
        if self.count == self.output.layout().len() {
            return vec!["every element".into()];
        }
        let rank = self.steps.len();
        let mut box_size = 1;
        let mut found = Vec::new();
        for (axis, steps) in self.steps.iter().enumerate() {
            let wrong: Vec<usize> = (0..steps.len()).filter(|&step| steps[step]).collect();
            let noun = match rank - axis {
                1 => "column".into(),
                2 => "row".into(),
                _ if rank == 3 => "batch".into(),
                _ => format!("axis-{axis} batch"),
            };
            let description = describe_steps(&noun, &wrong, steps.len());
            box_size *= description.as_ref().map_or(steps.len(), |_| wrong.len());
            found.extend(description);
        }
        if self.count == 1 && found.len() != 1 {
            found.insert(0, "a single element".into());
        } else if found.is_empty() || self.count * 2 < box_size {
            found.insert(0, "scattered".into());
        }
        found
    }

    fn values(&self) -> Vec<String> {
        let (least, greatest) = self.ratios;
        let note = if self.unwritten == self.count {
            "they still hold the NaN bits that the output started with".into()
        } else if self.nan == self.count {
            "all NaN".into()
        } else if self.zero == self.count {
            "all zero".into()
        } else if self.count > 3 && greatest - least < 0.1 * (least - 1.0).abs() {
            format!(
                "all about {:.4} times the right value",
                (least + greatest) / 2.0
            )
        } else {
            return Vec::new();
        };
        vec![note]
    }
}

/// Names a proper part of an axis of `size`, if the rising `steps` are evenly spaced.
fn describe_steps(noun: &str, steps: &[usize], size: usize) -> Option<String> {
    let (&first, &last) = (steps.first()?, steps.last()?);
    let period = steps.get(1).map_or(1, |second| second - first);
    if steps.len() == size || steps.windows(2).any(|pair| pair[1] - pair[0] != period) {
        return None;
    }
    Some(match (steps.len(), period) {
        (1, _) if first == size - 1 => format!("last {noun} only"),
        (1, _) if first == 0 => format!("first {noun} only"),
        (1, _) => format!("{noun} {first} only"),
        (_, 1) if last == size - 1 => format!("from {noun} {first} on"),
        (_, 1) => format!("{noun} {first} to {last} only"),
        (2, _) => format!("{noun} {first} and {last} only"),
        _ => format!("one {noun} in {period}, from {first} to {last}"),
    })
}
