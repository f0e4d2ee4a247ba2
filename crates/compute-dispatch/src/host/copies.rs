use std::sync::{Mutex, MutexGuard, PoisonError};

use compute_core::{Buffer, Device, Result};

/// A weight's copies: one at most on each device.
#[derive(Default)]
pub(super) struct Copies(Mutex<Vec<Buffer>>);

impl Copies {
    pub(super) fn on(&self, device: &Device) -> Option<Buffer> {
        let copies = self.lock();
        copies.iter().find(|copy| copy.device() == device).cloned()
    }

    /// Uploads `bytes` unless the device has them.
    pub(super) fn place(&self, device: &Device, bytes: &[u8]) -> Result<()> {
        if self.on(device).is_none() {
            // Not under the lock: an upload may wait on a thread pool that runs other calls.
            let uploaded = device.upload(bytes)?;
            let mut copies = self.lock();
            copies.retain(|copy| copy.device() != device);
            copies.push(uploaded);
        }
        Ok(())
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Vec<Buffer>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
