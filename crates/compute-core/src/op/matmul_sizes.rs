//! NumPy's rules for the shapes of a matrix product.

use crate::{Error, Result, broadcast_shapes};

/// The sizes of a product. `m` or `n` is missing where that operand is a vector.
pub(super) struct Sizes {
    pub(super) batch: Vec<usize>,
    pub(super) m: Option<usize>,
    pub(super) k: usize,
    pub(super) n: Option<usize>,
}

impl Sizes {
    pub(super) fn of(a: &[usize], b: &[usize]) -> Result<Self> {
        let refuse = |why: &str| Error::shape("matmul", format!("{a:?} times {b:?}: {why}"));
        let no_axis = || refuse("an operand has no axis");
        let (a_batch, m, k) = match a {
            [] => return Err(no_axis()),
            [k] => (&[][..], None, *k),
            [batch @ .., m, k] => (batch, Some(*m), *k),
        };
        let (b_batch, inner, n) = match b {
            [] => return Err(no_axis()),
            [k] => (&[][..], *k, None),
            [batch @ .., k, n] => (batch, *k, Some(*n)),
        };
        if k != inner {
            return Err(refuse(&format!("the inner sizes {k} and {inner} differ")));
        }
        match broadcast_shapes(a_batch, b_batch) {
            Ok(batch) => Ok(Self { batch, m, k, n }),
            Err(Error::Shape { .. }) => Err(refuse("the batch axes cannot be broadcast together")),
            Err(other) => Err(other),
        }
    }

    pub(super) fn output_shape(&self) -> Vec<usize> {
        self.batch
            .iter()
            .copied()
            .chain(self.m)
            .chain(self.n)
            .collect()
    }

    pub(super) fn batch_of(&self, rows: usize, columns: usize) -> Vec<usize> {
        [&self.batch[..], &[rows, columns]].concat()
    }
}
