use std::time::Duration;

use compute_core::Result;

use super::Runtime;
use super::retired::Retired;
use crate::driver::Handle;

impl Runtime {
    /// The time between two events, queued before and after `work`.
    pub(super) fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        let mut events = Events(self, Vec::new());
        let (start, end) = self.with_stream(|stream| {
            let (start, end) = (events.create()?, events.create()?);
            // SAFETY: `events` keeps the event alive.
            unsafe { self.driver.record_event(start, stream.handle) }?;
            Ok((start, end))
        })?;
        work()?;
        let (milliseconds, verdict) = self.with_stream(|stream| {
            // SAFETY: `events` keeps the event alive.
            unsafe { self.driver.record_event(end, stream.handle) }?;
            let verdict = self.finish(stream, None)?;
            // SAFETY: both events are alive, and the stream has passed them.
            let milliseconds = unsafe { self.driver.elapsed_ms(start, end) }?;
            Ok((milliseconds, verdict))
        })?;
        verdict.deliver()?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

/// Timing events, destroyed also when the timed work fails or unwinds.
struct Events<'a>(&'a Runtime, Vec<Handle>);

impl Events<'_> {
    fn create(&mut self) -> Result<Handle> {
        self.0
            .driver
            .create_event(true)
            .inspect(|&event| self.1.push(event))
    }
}

impl Drop for Events<'_> {
    fn drop(&mut self) {
        self.0.retire(self.1.drain(..).map(Retired::Event));
    }
}
