//! Runs a job on a device that may have too little memory for all of it, in *tiles*: parts of the
//! output with the inputs that they need.

use compute_core::{Device, Error, Result};

use super::job::Job;
use super::region::refuse_recording;
use super::turn::Turn;

/// A larger job asks how much memory is free before it starts. A smaller one just tries, since
/// the question is a call into the driver.
const ASK_FIRST: usize = 64 << 20;

/// The parts of a job that are still to run.
pub(crate) struct Tiles<'a> {
    pending: Vec<Job<'a>>,
    done: usize,
}

impl<'a> Tiles<'a> {
    pub(crate) fn new(job: Job<'a>) -> Self {
        Self {
            pending: vec![job],
            done: 0,
        }
    }

    /// How many parts have run.
    pub(crate) fn done(&self) -> usize {
        self.done
    }

    /// Runs what is left on `device`, and halves any part that does not fit, down to `least` bytes.
    /// After an error, what is left can still run elsewhere: no part runs twice.
    pub(crate) fn run(&mut self, device: &Device, least: usize) -> Result<()> {
        // A shortage may be of other calls' making, so only one that is met alone halves a part.
        let (mut known_room, mut alone) = (None, false);
        while let Some(job) = self.pending.last() {
            if let Some(result) = job.run_in_place(device) {
                result?;
                self.finish_one();
                continue;
            }
            let _turn = Turn::take(device, alone);
            let room = known_room.map_or_else(|| prepare(job, device), Ok)?;
            known_room = Some(room);
            let footprint = job.footprint(device);
            let halves = || (footprint > least).then(|| job.halves(device)).flatten();
            let halves = match (footprint > room).then(halves).flatten() {
                Some(halves) => Ok(halves),
                None => match job.run_through_copies(device) {
                    Err(error @ Error::OutOfMemory { .. }) => {
                        known_room = Some(room.min(footprint / 4 * 3));
                        halves().ok_or(error)
                    }
                    result => {
                        result?;
                        self.finish_one();
                        continue;
                    }
                },
            };
            if alone {
                let [first, second] = halves?;
                self.pending.pop();
                self.pending.extend([second, first]);
            } else {
                (known_room, alone) = (None, true);
            }
        }
        Ok(())
    }

    fn finish_one(&mut self) {
        self.pending.pop();
        self.done += 1;
    }
}

/// Uploads the job's weights, and gives the bytes that a tile may then take.
fn prepare(job: &Job<'_>, device: &Device) -> Result<usize> {
    refuse_recording(&device.alloc(0)?)?;
    job.keep_weights_on(device)?;
    if job.footprint(device) <= ASK_FIRST {
        return Ok(usize::MAX);
    }
    let stats = device.memory_stats()?.unwrap_or_default();
    let free = stats.free.map(|free| free + stats.cached);
    let under_cap = stats.cap.map(|cap| cap.saturating_sub(stats.in_use));
    let room = free.into_iter().chain(under_cap).min();
    // An eighth is left for the allocator's rounding and a kernel's own temporaries.
    Ok(room.map_or(usize::MAX, |room| room - room / 8))
}
