//! One KV head in f64, and what a query makes of it.

use std::ops::Range;

use compute_core::op::{Attention, Operand};
use compute_core::{BadIndex, Result};

use crate::contract::magnitude;
use crate::problem::Problem;

/// The keys that each sequence has in use, or else the length that it gave.
pub(super) fn lengths(op: &Attention, problem: &Problem) -> Vec<Result<usize, BadIndex>> {
    let Some(lengths) = op.lengths() else {
        return vec![Ok(op.keys()); op.batch()];
    };
    let fitting = |length: f64| match (0.0..=op.keys() as f64).contains(&length) {
        true => Ok(length as usize),
        false => Err(BadIndex::new(length as i64, op.keys())),
    };
    let given = problem.input(lengths).values();
    given.into_iter().map(fitting).collect()
}

pub(super) struct Head<'a> {
    pub op: &'a Attention,
    problem: &'a Problem,
    sequence: usize,
    pub length: usize,
    /// `[size, length]`, so that a loop over the keys can be vectorised.
    k: Vec<f64>,
    /// `[length, value size]`.
    pub v: Vec<f64>,
}

/// What one query makes of the keys that it sees.
pub(super) struct Scores {
    pub keys: Range<usize>,
    pub z: Vec<f64>,
    /// The sum of the sizes of each dot product's terms, before the scale.
    pub sizes: Vec<f64>,
    /// NaN if any score is.
    pub largest: f64,
}

impl<'a> Head<'a> {
    pub fn new(
        op: &'a Attention,
        problem: &'a Problem,
        [sequence, kv_head]: [usize; 2],
        length: usize,
    ) -> Result<Self> {
        let in_use = |operand: &Operand, order: [usize; 4]| -> Result<Vec<f64>> {
            let data = problem.input(operand);
            let layout = data
                .layout()
                .narrow(0, sequence, 1)?
                .narrow(1, kv_head, 1)?;
            Ok(data
                .view(layout.narrow(2, 0, length)?.permute(&order)?)
                .values())
        };
        Ok(Self {
            op,
            problem,
            sequence,
            length,
            k: in_use(op.k(), [0, 1, 3, 2])?,
            v: in_use(op.v(), [0, 1, 2, 3])?,
        })
    }

    /// Some columns of one query's row of `q` or the mask.
    fn row(
        &self,
        operand: &Operand,
        [head, query]: [usize; 2],
        columns: Range<usize>,
    ) -> Result<Vec<f64>> {
        let data = self.problem.input(operand);
        let layout = data
            .layout()
            .narrow(0, self.sequence, 1)?
            .narrow(1, head, 1)?;
        let layout = layout
            .narrow(2, query, 1)?
            .narrow(3, columns.start, columns.len())?;
        Ok(data.view(layout).values())
    }

    /// `place` is a query head and a query.
    pub fn scores(&self, place: [usize; 2], keys: Range<usize>) -> Result<Scores> {
        let op = self.op;
        let (mut z, mut sizes) = (vec![0.0; keys.len()], vec![0.0; keys.len()]);
        let q = self.row(op.q(), place, 0..op.head_size())?;
        for (q, k) in q.iter().zip(self.k.chunks(self.length.max(1))) {
            for ((z, size), k) in z.iter_mut().zip(&mut sizes).zip(&k[keys.clone()]) {
                *z += q * k;
                *size += magnitude(q * k);
            }
        }
        for z in &mut z {
            *z *= op.scale();
            *z = op.softcap().map_or(*z, |cap| cap * (*z / cap).tanh());
        }
        if let Some(mask) = op.mask() {
            let mask = self.row(mask, place, keys.clone())?;
            z.iter_mut().zip(mask).for_each(|(z, mask)| *z += mask);
        }
        let larger = |a: f64, &b: &f64| if b > a || b.is_nan() { b } else { a };
        let largest = z.iter().fold(f64::NEG_INFINITY, larger);
        Ok(Scores {
            keys,
            z,
            sizes,
            largest,
        })
    }

    /// The value of each of `keys`.
    pub fn values(&self, keys: &Range<usize>) -> impl Iterator<Item = &[f64]> {
        self.v
            .chunks(self.op.value_size())
            .take(keys.end)
            .skip(keys.start)
    }

    /// The sum of the values of `keys`, each times its weight. A weight of 0 hides a value.
    pub fn weighted(&self, keys: &Range<usize>, weights: &[f64]) -> Vec<f64> {
        let mut y = vec![0.0; self.op.value_size()];
        for (&weight, v) in weights.iter().zip(self.values(keys)) {
            if weight != 0.0 {
                y.iter_mut().zip(v).for_each(|(y, v)| *y += weight * v);
            }
        }
        y
    }
}

impl Scores {
    pub fn probabilities(&self) -> Vec<f64> {
        if self.largest == f64::NEG_INFINITY {
            return vec![0.0; self.z.len()];
        }
        let weights: Vec<f64> = self.z.iter().map(|z| (z - self.largest).exp()).collect();
        let total: f64 = weights.iter().sum();
        weights.iter().map(|weight| weight / total).collect()
    }
}
