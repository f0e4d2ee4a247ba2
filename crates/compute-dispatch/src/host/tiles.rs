//! Runs a job on a device that may have too little memory for all of it.

use compute_core::{Device, Error, Result};

use super::job::Job;
use super::region::refuse_recording;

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
        let mut room = usize::MAX;
        let mut is_first = true;
        while let Some(job) = self.pending.last() {
            if let Some(result) = job.run_in_place(device) {
                result?;
                self.finish_one();
                continue;
            }
            if std::mem::take(&mut is_first) {
                room = prepare(job, device)?;
            }
            let footprint = job.footprint(device);
            let halves = || (footprint > least).then(|| job.halves(device)).flatten();
            let halves = match (footprint > room).then(halves).flatten() {
                Some(halves) => halves,
                None => match job.run_through_copies(device) {
                    Err(error @ Error::OutOfMemory { .. }) => {
                        room = room.min(footprint / 4 * 3);
                        halves().ok_or(error)?
                    }
                    result => {
                        result?;
                        self.finish_one();
                        continue;
                    }
                },
            };
            self.pending.pop();
            self.pending.extend(halves.into_iter().rev());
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
