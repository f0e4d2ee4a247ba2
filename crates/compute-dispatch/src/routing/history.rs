//! What calls of one size really took, which corrects the model where it is wrong.

/// How many timings of each side are kept.
const KEPT: usize = 5;
/// A side is trusted after this many: their median then outvotes one cold call.
const TRUSTED: usize = 3;
/// An untrusted side is tried if it is predicted to be at most this many times slower.
const DOUBT: f64 = 4.0;
/// A trusted side that is at most twice as slow gets one call in this many, in case the load on
/// the machine has changed. That costs under 2%.
const RETRY_PERIOD: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Side {
    Cpu,
    Gpu,
}

/// For each side, the latest ratios of the real time to the model's.
#[derive(Debug, Default)]
pub(super) struct History {
    ratios: [[f64; KEPT]; 2],
    counts: [usize; 2],
    choices: u64,
}

#[derive(Debug, PartialEq)]
pub(super) struct Choice {
    pub(super) side: Side,
    pub(super) is_trial: bool,
    /// The corrected time of each side.
    pub(super) predicted: [f64; 2],
}

impl History {
    pub(super) fn note(&mut self, side: Side, modelled: f64, taken: f64) {
        let count = &mut self.counts[side as usize];
        self.ratios[side as usize][*count % KEPT] = taken / modelled;
        *count += 1;
    }

    pub(super) fn corrected(&self, side: Side, modelled: f64) -> f64 {
        let mut ratios = self.ratios[side as usize];
        let ratios = &mut ratios[..self.counts[side as usize].min(KEPT)];
        ratios.sort_unstable_by(f64::total_cmp);
        let lower_median = ratios.get(ratios.len().saturating_sub(1) / 2);
        modelled * lower_median.unwrap_or(&1.0)
    }

    pub(super) fn choose(&mut self, modelled: [f64; 2]) -> Choice {
        self.choices += 1;
        let predicted = [Side::Cpu, Side::Gpu].map(|side| {
            let modelled = modelled[side as usize];
            // A first call also compiles and allocates, which must not rule a side out for good.
            let corrected = self.corrected(side, modelled);
            match self.counts[side as usize] {
                1 => corrected.min(modelled),
                _ => corrected,
            }
        });
        let (faster, slower) = match predicted {
            [cpu, gpu] if cpu <= gpu => (Side::Cpu, Side::Gpu),
            _ => (Side::Gpu, Side::Cpu),
        };
        let gap = predicted[slower as usize] / predicted[faster as usize];
        let is_trial = self.is_trusted(faster)
            && match self.is_trusted(slower) {
                true => gap <= 2.0 && self.choices.is_multiple_of(RETRY_PERIOD),
                false => gap <= DOUBT,
            };
        Choice {
            side: if is_trial { slower } else { faster },
            is_trial,
            predicted,
        }
    }

    fn is_trusted(&self, side: Side) -> bool {
        self.counts[side as usize] >= TRUSTED
    }
}

#[cfg(test)]
mod tests {
    use super::{History, Side};

    /// The sides that `calls` calls take, when call `n` of a side takes `real(side, n)`.
    fn simulate(modelled: [f64; 2], calls: usize, real: impl Fn(Side, usize) -> f64) -> Vec<Side> {
        let mut history = History::default();
        let call = |_| {
            let side = history.choose(modelled).side;
            let taken = real(side, history.counts[side as usize]);
            history.note(side, modelled[side as usize], taken);
            side
        };
        (0..calls).map(call).collect()
    }

    fn count(sides: &[Side], side: Side) -> usize {
        sides.iter().filter(|&&other| other == side).count()
    }

    #[test]
    fn a_far_slower_side_is_never_tried() {
        let sides = simulate([1.0, 9.0], 200, |side, _| [1.0, 9.0][side as usize]);
        assert_eq!(count(&sides, Side::Gpu), 0);
    }

    #[test]
    fn timings_overrule_a_wrong_model() {
        let sides = simulate([1.0, 3.0], 200, |side, _| [1.0, 0.3][side as usize]);
        assert_eq!(count(&sides[6..], Side::Cpu), 0);
        let sides = simulate([5.0, 1.0], 200, |side, _| [5.0, 50.0][side as usize]);
        assert_eq!(count(&sides[6..], Side::Gpu), 0);
    }

    #[test]
    fn a_cold_first_call_is_forgiven() {
        let sides = simulate([3.0, 1.0], 50, |side, call| match (side, call) {
            (Side::Gpu, 0) => 1000.0,
            _ => [3.0, 1.0][side as usize],
        });
        assert_eq!(count(&sides[6..], Side::Cpu), 0);
    }

    #[test]
    fn a_close_loser_that_speeds_up_wins_in_the_end() {
        let sides = simulate([1.0, 1.5], 400, |side, call| match (side, call) {
            (Side::Gpu, 3..) => 0.2,
            _ => [1.0, 1.5][side as usize],
        });
        assert!(count(&sides[6..128], Side::Gpu) <= 2);
        assert_eq!(count(&sides[300..], Side::Cpu), 0);
    }
}
