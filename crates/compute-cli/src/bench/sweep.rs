//! Memory-bound ops with seeded ranks, sizes, permutations, broadcasts and axes.

use compute_core::DType;
use compute_core::op::philox;

use super::Case;
use super::arrangement::Arrangement;
use super::catalogue::named;

const OF_ONE: [&str; 4] = ["copy", "cast", "gelu_tanh", "silu"];
const OF_TWO: [&str; 4] = ["add", "add", "maximum", "less"];
const ALONG_AN_AXIS: [&str; 6] = ["sum", "sum", "max", "softmax", "layer_norm", "rms_norm"];

/// The seed, and how many numbers have been drawn.
struct Draws(u64, u64);

impl Draws {
    fn below(&mut self, end: usize) -> usize {
        self.1 += 1;
        philox(self.0, self.1)[0] as usize % end
    }

    /// From `least` to twice as many elements. Half the sizes are multiples of 8, as models' mostly are.
    fn shape(&mut self, least: usize) -> Vec<usize> {
        loop {
            let shares: Vec<_> = (0..2 + self.below(4))
                .map(|_| 1.0 + self.below(16) as f64)
                .collect();
            let all: f64 = shares.iter().sum();
            let mut size = |share: &f64| match ((1.4 * least as f64).powf(share / all).round()
                as usize)
                .max(2)
            {
                size if size >= 6 && self.below(2) == 0 => (size + 4) / 8 * 8,
                size => size,
            };
            let shape: Vec<_> = shares.iter().map(&mut size).collect();
            if (least..2 * least).contains(&shape.iter().product()) {
                return shape;
            }
        }
    }
}

/// The first input of each has `least_bytes` or more.
pub fn cases(count: usize, seed: u64, dtypes: &[DType], least_bytes: usize) -> Vec<Case> {
    let (mut draws, names) = (
        Draws(seed, 0),
        [&OF_ONE[..], &OF_TWO, &ALONG_AN_AXIS].concat(),
    );
    let case = |number: usize| {
        let (name, dtype) = (
            names[draws.below(names.len())],
            dtypes[number % dtypes.len()],
        );
        let shape = draws.shape(least_bytes / dtype.size());
        let mut arrangement = Arrangement::default();
        // An op of one input has nothing else to take it off the contiguous path.
        if OF_ONE.contains(&name) || draws.below(2) == 0 {
            arrangement.permute = (0..shape.len()).collect();
            while arrangement.permute.is_sorted() {
                (1..shape.len())
                    .for_each(|axis| arrangement.permute.swap(axis, draws.below(axis + 1)));
            }
        }
        if OF_TWO.contains(&name) {
            arrangement.broadcast = (0..shape.len()).filter(|_| draws.below(5) < 2).collect();
        }
        arrangement.axis = ALONG_AN_AXIS
            .contains(&name)
            .then(|| draws.below(shape.len()));
        Case {
            workload: named(name),
            dtype,
            shape,
            arrangement,
        }
    };
    (0..count).map(case).collect()
}
