//! A tensor's values as text.

use std::fmt;

use compute_core::{DType, Result, Scalar};

use super::Tensor;

/// A larger tensor shows only the ends of its axes.
const MOST_ELEMENTS: usize = 1000;
/// What is shown of each end.
const EDGE: usize = 3;

/// The values in nested brackets, then the dtype, shape and device. Of more than 1,000 elements
/// only the ends of each axis are read and shown. A precision, as in `{:.2}`, applies to floats.
/// If the values cannot be read, the error takes their place.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shown(f.precision()) {
            Ok((_, cells)) if cells.is_empty() => f.write_str("[]")?,
            Ok((shape, cells)) => {
                let width = cells.iter().map(String::len).max().unwrap_or(0);
                Grid {
                    whole: self.shape(),
                    shown: &shape,
                    width,
                }
                .write(f, 0, &cells)?;
            }
            Err(error) => write!(f, "<{error}>")?,
        }
        write!(
            f,
            "\n{} {:?} on {}",
            self.dtype(),
            self.shape(),
            self.device()
        )
    }
}

impl Tensor {
    /// The shape and the text of the elements that are shown.
    fn shown(&self, precision: Option<usize>) -> Result<(Vec<usize>, Vec<String>)> {
        let mut shown = self.clone();
        for (axis, &len) in self.shape().iter().enumerate() {
            if self.len() > MOST_ELEMENTS && len > 2 * EDGE {
                let ends = [
                    shown.narrow(axis, 0, EDGE)?,
                    shown.narrow(axis, len - EDGE, EDGE)?,
                ];
                shown = Self::cat(&ends, axis)?;
            }
        }
        let (dtype, bytes) = (self.dtype(), shown.to_bytes()?);
        let values = bytes
            .chunks(dtype.size())
            .filter_map(|bits| Scalar::from_bytes(dtype, bits));
        let text = |value: Scalar| match precision {
            _ if dtype.is_integer() => value.to_i64().to_string(),
            Some(precision) => format!("{:.precision$}", value.to_f64()),
            None if dtype == DType::F64 => format!("{:?}", value.to_f64()),
            None => format!("{:?}", value.to_f64() as f32),
        };
        Ok((shown.shape().to_vec(), values.map(text).collect()))
    }
}

struct Grid<'a> {
    whole: &'a [usize],
    shown: &'a [usize],
    width: usize,
}

impl Grid<'_> {
    fn write(&self, f: &mut fmt::Formatter<'_>, axis: usize, cells: &[String]) -> fmt::Result {
        let Some(&len) = self.shown.get(axis) else {
            return write!(f, "{:>1$}", cells[0], self.width);
        };
        let separator = match self.shown.len() - axis - 1 {
            0 => ", ".into(),
            inner_axes => format!(",{}{}", "\n".repeat(inner_axes), " ".repeat(axis + 1)),
        };
        for (index, part) in cells.chunks(cells.len() / len).enumerate() {
            f.write_str(if index == 0 { "[" } else { &separator })?;
            if index == EDGE && len < self.whole[axis] {
                write!(f, "...{separator}")?;
            }
            self.write(f, axis + 1, part)?;
        }
        f.write_str("]")
    }
}
