//! Copies between the caller's pageable memory and the device.
//!
//! One core copies at a fraction of the bus's speed, so a large transfer is cut into chunks that
//! several threads move, each through a lane of its own and outside the device's lock.

use compute_core::{Error, Result};

use super::bad_index::Verdict;
use super::staging::{Direction, Lane, Ring};
use super::{Memory, Runtime, Stream};
use crate::driver::DevicePtr;
use crate::parallel::{self, lock};

const LARGEST_CHUNK: usize = 2 << 20;

/// On an H100 host's 16 cores, 12 threads beat both 8 and 16.
const MAX_LANES: usize = 12;

/// On an H100's host 1 MiB was best for 4 and 16 MiB, where it keeps more threads busy. At 256 MiB
/// it tied with 2 MiB, which takes the lock half as often; 0.5 MiB was held to 15 GB/s.
fn chunk_size(size: usize) -> usize {
    if size < 64 << 20 {
        LARGEST_CHUNK / 2
    } else {
        LARGEST_CHUNK
    }
}

impl Runtime {
    /// Copies `bytes` to `address`, which has room for them. It does not wait for the device.
    pub(super) fn upload(&self, address: DevicePtr, bytes: &[u8]) -> Result<()> {
        let size = bytes.len();
        let _span = tracing::trace_span!("upload", device = self.id(), size).entered();
        if size <= Ring::LIMIT {
            // SAFETY: the ring's part is reserved for us, and the target is a live buffer.
            return self.through_ring(size, |stream, lane, offset| unsafe {
                lane.fill(offset, bytes);
                lane.queue(stream, Direction::Up, offset, address, size)
            });
        }
        let chunks = (address..)
            .step_by(chunk_size(size))
            .zip(bytes.chunks(chunk_size(size)));
        self.through_lanes(size, chunks, |lane, chunks| {
            for (address, chunk) in chunks {
                self.with_stream(|stream| lane.wait(stream))?;
                // SAFETY: the device has finished with the lane's chunk.
                unsafe { lane.fill(0, chunk) };
                self.with_stream(|stream| {
                    // SAFETY: the target is inside a live buffer.
                    unsafe { lane.queue(stream, Direction::Up, 0, address, chunk.len()) }?;
                    lane.turn(stream)
                })?;
            }
            Ok(())
        })
    }

    /// Fills `bytes` from `offset` in `memory`, once earlier work is done.
    pub(super) fn download(
        &self,
        memory: &Memory,
        offset: usize,
        bytes: &mut [u8],
    ) -> Result<Verdict> {
        let size = bytes.len();
        let address = memory.range(self, offset, size)?;
        let _span = tracing::trace_span!("download", device = self.id(), size).entered();
        if size <= Ring::LIMIT {
            // SAFETY: the source is a live buffer, and the copy ends before the ring is read.
            return self.through_ring(size, |stream, lane, offset| unsafe {
                lane.queue(stream, Direction::Down, offset, address, size)?;
                let verdict = self.finish(stream, Some(memory))?;
                lane.drain(offset, bytes);
                Ok(verdict)
            });
        }
        let chunks = (address..)
            .step_by(chunk_size(size))
            .zip(bytes.chunks_mut(chunk_size(size)));
        self.through_lanes(size, chunks, |lane, chunks| {
            // Each round asks for the next chunk before it empties the one asked for last.
            let mut asked: Option<&mut [u8]> = None;
            for next in chunks.map(Some).chain([None]) {
                self.with_stream(|stream| {
                    if let Some((address, chunk)) = &next {
                        // SAFETY: the source is inside a live buffer.
                        unsafe { lane.queue(stream, Direction::Down, 0, *address, chunk.len()) }?;
                    }
                    lane.turn(stream)?;
                    asked.as_ref().map_or(Ok(()), |_| lane.wait(stream))
                })?;
                if let Some(chunk) = std::mem::replace(&mut asked, next.map(|(_, chunk)| chunk)) {
                    // SAFETY: the last round queued this download, and this one waited for it.
                    unsafe { lane.drain(0, chunk) };
                }
            }
            Ok(())
        })?;
        self.with_stream(|stream| self.finish(stream, Some(memory)))
    }

    pub(super) fn release_lanes(&self) -> Result<()> {
        let mut lanes = lock(&self.lanes);
        self.with_stream(|stream| {
            stream.wait()?;
            while let Some(lane) = lanes.pop() {
                // SAFETY: the stream stays idle while we hold it.
                unsafe { lane.destroy(stream) }?;
            }
            Ok(())
        })
    }

    fn through_ring<R>(
        &self,
        size: usize,
        transfer: impl FnOnce(&mut Stream, &mut Lane, usize) -> Result<R>,
    ) -> Result<R> {
        self.with_stream(|stream| {
            let mut ring = stream.ring.take().map_or_else(|| Ring::new(stream), Ok)?;
            let offset = ring.reserve(stream, size);
            let result = offset.and_then(|offset| transfer(stream, &mut ring.lane, offset));
            stream.ring = Some(ring);
            result
        })
    }

    fn through_lanes<I: Iterator + Send>(
        &self,
        size: usize,
        chunks: I,
        transfer: impl Fn(&mut Lane, &mut dyn Iterator<Item = I::Item>) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut wanted = (size / chunk_size(size)).clamp(1, MAX_LANES.min(parallel::cores()));
        let mut lanes = lock(&self.lanes);
        while lanes.len() < wanted {
            match self
                .with_stream(|stream| Lane::new(stream, LARGEST_CHUNK).map(|lane| lanes.push(lane)))
            {
                Err(Error::OutOfMemory { .. }) if !lanes.is_empty() => wanted = lanes.len(),
                result => result?,
            }
        }
        parallel::share(&mut lanes[..wanted], chunks, transfer)
    }
}
