//! Pinned host memory that transfers pass through. The driver never sees the caller's memory.

use compute_core::Result;

use super::stream::{Pinned, Stream};
use super::streaming;
use crate::driver::{DevicePtr, Handle};

/// Two pinned chunks, so that the host can work on one while the device works on the other.
pub(super) struct Lane {
    memory: Pinned,
    chunk_size: usize,
    events: [Handle; 2],
    states: [State; 2],
    current: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Idle,
    /// A copy was queued, with no event after it.
    Queued,
    /// The chunk's event follows its last copy.
    Marked,
}

impl Lane {
    pub(super) fn new(stream: &mut Stream, chunk_size: usize) -> Result<Self> {
        let driver = stream.driver;
        // SAFETY: it is called only on an event that was just created and never queued.
        let destroy = |event| _ = unsafe { driver.destroy_event(event) };
        let first = driver.create_event(false)?;
        let events = [
            first,
            driver.create_event(false).inspect_err(|_| destroy(first))?,
        ];
        let memory = Pinned::new(driver, 2 * chunk_size)
            .inspect_err(|_| events.into_iter().for_each(destroy))?;
        Ok(Self {
            memory,
            chunk_size,
            events,
            states: [State::Idle; 2],
            current: 0,
        })
    }

    /// # Safety
    /// The stream must be idle.
    pub(super) unsafe fn destroy(self, stream: &mut Stream) -> Result<()> {
        // SAFETY: all three are this lane's own, and no queued work uses them.
        unsafe {
            let [first, second] = self.events.map(|event| stream.driver.destroy_event(event));
            stream
                .driver
                .free_pinned(self.memory.host)
                .and(first)
                .and(second)
        }
    }

    /// Puts an event after the current chunk's copies, and turns to the other chunk.
    pub(super) fn turn(&mut self, stream: &mut Stream) -> Result<()> {
        if self.states[self.current] == State::Queued {
            // SAFETY: the event lives as long as the lane.
            unsafe {
                stream
                    .driver
                    .record_event(self.events[self.current], stream.handle)
            }?;
            self.states[self.current] = State::Marked;
        }
        self.current ^= 1;
        Ok(())
    }

    /// Waits until the device has finished with the current chunk.
    pub(super) fn wait(&mut self, stream: &mut Stream) -> Result<()> {
        match self.states[self.current] {
            State::Idle => {}
            State::Queued => stream.wait()?,
            // SAFETY: the event lives as long as the lane.
            State::Marked => unsafe { stream.driver.wait_for_event(self.events[self.current]) }?,
        }
        self.states[self.current] = State::Idle;
        Ok(())
    }

    /// Copies `bytes` to `offset` in the current chunk.
    ///
    /// # Safety
    /// No queued copy may use that part of the chunk.
    pub(super) unsafe fn fill(&mut self, offset: usize, bytes: &[u8]) {
        let to = self.part(offset, bytes.len());
        // SAFETY: the part is inside our memory, and the caller says that it is not in use.
        unsafe { streaming::copy(bytes.as_ptr(), to, bytes.len()) }
    }

    /// Fills `bytes` from `offset` in the current chunk.
    ///
    /// # Safety
    /// A download must have written that part of the chunk, and have finished.
    pub(super) unsafe fn drain(&self, offset: usize, bytes: &mut [u8]) {
        let from = self.part(offset, bytes.len());
        // SAFETY: the part is inside our memory, and the caller says that it is written.
        unsafe { streaming::copy(from, bytes.as_mut_ptr(), bytes.len()) }
    }

    /// Queues a copy between `offset` in the current chunk and `address`.
    ///
    /// # Safety
    /// `size` bytes at `address` must be valid until the stream has passed the copy.
    pub(super) unsafe fn queue(
        &mut self,
        stream: &mut Stream,
        direction: Direction,
        offset: usize,
        address: DevicePtr,
        size: usize,
    ) -> Result<()> {
        let host = self.part(offset, size);
        self.states[self.current] = State::Queued;
        // SAFETY: the lane is destroyed only when the stream is idle; the rest is the caller's.
        unsafe {
            match direction {
                Direction::Up => stream.driver.upload(address, host, size, stream.handle),
                Direction::Down => stream.driver.download(host, address, size, stream.handle),
            }
        }
    }

    fn part(&self, offset: usize, size: usize) -> *mut u8 {
        assert!(offset + size <= self.chunk_size);
        self.memory
            .host
            .as_ptr()
            .wrapping_add(self.current * self.chunk_size + offset)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Direction {
    Up,
    Down,
}

/// A lane that small transfers share, one after another. An upload waits only if the device is a
/// whole chunk of uploads behind.
pub(super) struct Ring {
    pub(super) lane: Lane,
    used: usize,
}

impl Ring {
    /// The largest transfer that goes through the ring.
    pub(super) const LIMIT: usize = 64 << 10;

    pub(super) fn new(stream: &mut Stream) -> Result<Self> {
        Lane::new(stream, 4 * Self::LIMIT).map(|lane| Self { lane, used: 0 })
    }

    /// The offset of `size` bytes in the lane's current chunk that no queued copy uses.
    pub(super) fn reserve(&mut self, stream: &mut Stream, size: usize) -> Result<usize> {
        if self.used + size > self.lane.chunk_size {
            self.lane.turn(stream)?;
            // Should the wait fail, the chunk must count as full.
            self.used = self.lane.chunk_size;
            self.lane.wait(stream)?;
            self.used = 0;
        }
        let offset = self.used;
        // Each transfer gets cache lines of its own.
        self.used += size.next_multiple_of(64);
        Ok(offset)
    }
}
