//! Runs a job on one device, or not at all.

use compute_core::{Device, Result};

use super::route::{Reason, Route};
use crate::host::{Job, Tiles};

/// The smallest tile under a strict policy, in bytes. A device with less room is out of memory.
const LEAST_STRICT_TILE: usize = 64 << 10;

pub(super) fn run_on(job: Job<'_>, device: Device, reason: Reason) -> Result<Route> {
    let tiles = match job.run_in_place(&device) {
        Some(result) => result.map(|()| 1)?,
        None => {
            let mut tiles = Tiles::new(job);
            tiles.run(&device, LEAST_STRICT_TILE)?;
            tiles.done()
        }
    };
    Ok(Route::new(device, reason, tiles))
}
