//! The device's one stream, and the lock under which every driver call is made.

use std::ptr::NonNull;
use std::sync::{PoisonError, RwLock};

use compute_core::{Error, Result};

use super::Runtime;
use super::bad_index::{Log, Reports};
use super::staging::Ring;
use crate::blas::Blas;
use crate::driver::{DevicePtr, Driver, Handle};
use crate::fork;
use crate::parallel::lock;

/// Shared by the captures of all devices.
static CAPTURES: RwLock<()> = RwLock::new(());

/// Waits for the captures under way, and holds off others. Opening a BLAS makes calls that HIP
/// refuses while any stream of the process is being captured.
pub(super) fn exclude_captures() -> impl Sized {
    CAPTURES.write().unwrap_or_else(PoisonError::into_inner)
}

/// Whoever has a reference to this holds the device's lock, and has the device bound.
pub(super) struct Stream {
    pub(super) driver: &'static dyn Driver,
    pub(super) handle: Handle,
    pub(super) blas: Option<Box<dyn Blas>>,
    pub(super) ring: Option<Ring>,
    pub(super) log: Log,
}

/// Host memory that the device can reach.
pub(super) struct Pinned {
    pub(super) host: NonNull<u8>,
    pub(super) device: DevicePtr,
}

// SAFETY: it is an allocation with one owner, and belongs to no thread.
unsafe impl Send for Pinned {}

impl Pinned {
    pub(super) fn new(driver: &dyn Driver, size: usize) -> Result<Self> {
        let (host, device) = driver.alloc_pinned(size)?;
        Ok(Self { host, device })
    }
}

impl Stream {
    /// Creates the stream and the first `reports`, and only then makes the driver permanent.
    pub(super) fn open(
        driver: Box<dyn Driver>,
        reports: &Reports,
    ) -> Result<(&'static dyn Driver, Self)> {
        let destroy = |handle, page: Option<Pinned>| {
            // SAFETY: both were just created on this device, which is still bound, and are unused.
            unsafe {
                _ = driver.destroy_stream(handle);
                _ = page.map(|page| driver.free_pinned(page.host));
            }
        };
        let mut parts = None;
        let created = bound(&*driver, || {
            let handle = driver.create_stream()?;
            let page = Pinned::new(&*driver, Reports::PAGE);
            parts = Some((handle, page.inspect_err(|_| destroy(handle, None))?));
            Ok(())
        });
        let (handle, page) = match (created, parts) {
            (Ok(()), parts) => parts.expect("the stream was created"),
            (Err(error), parts) => {
                _ = parts.map(|(handle, page)| destroy(handle, Some(page)));
                return Err(error);
            }
        };
        // SAFETY: the page is new, and of that size.
        unsafe { reports.add(page) };
        let driver = &*Box::leak(driver);
        let (blas, ring) = (None, None);
        Ok((
            driver,
            Self {
                driver,
                handle,
                blas,
                ring,
                log: Log::default(),
            },
        ))
    }

    /// Runs a capture with a new stream in this one's place. A blocking HIP call on any thread
    /// spoils every capture, and before HIP 7.14 its stream too, for good.
    pub(super) fn on_spare(&mut self, capture: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let _shared = CAPTURES.read().unwrap_or_else(PoisonError::into_inner);
        let (own, spare) = (self.handle, self.driver.create_stream()?);
        let captured = self.move_to(spare).and_then(|()| capture(self));
        if self.move_to(own).is_err() {
            // It would be left on a stream that is gone.
            self.blas = None;
        }
        // SAFETY: nothing knows the spare any more, and a graph does not need the stream that it
        // was captured on.
        captured.and(unsafe { self.driver.destroy_stream(spare) })
    }

    fn move_to(&mut self, handle: Handle) -> Result<()> {
        self.handle = handle;
        // SAFETY: `on_spare` destroys no stream that the BLAS is on.
        (self.blas.as_mut()).map_or(Ok(()), |blas| unsafe { blas.set_stream(handle) })
    }

    /// Waits for all queued work, and leaves a bad index for [`Runtime::finish`] to find.
    pub(super) fn wait(&mut self) -> Result<()> {
        // SAFETY: the stream lives for good.
        unsafe { self.driver.synchronize(self.handle) }
    }
}

/// Runs `work` with the device bound, and gives the thread its own device back.
fn bound<R>(driver: &dyn Driver, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let Some(previous) = driver.bind()? else {
        return work();
    };
    let result = work();
    // SAFETY: `previous` is what `bind` gave on this thread.
    let restored = unsafe { driver.restore(previous) };
    result.and_then(|value| restored.map(|()| value))
}

impl Runtime {
    /// Runs `work` under the device's lock. A fatal error in it marks the device as lost.
    ///
    /// This can still fail after `work` has succeeded, so `work` must give what it creates to an
    /// owner rather than return it. It must not trace: a subscriber may use the device.
    pub(super) fn with_stream<R>(&self, work: impl FnOnce(&mut Stream) -> Result<R>) -> Result<R> {
        // Before the lock, which a thread of the parent may have held.
        self.check_alive()?;
        let mut stream = lock(&self.stream);
        self.check_alive()?;
        let result = bound(self.driver, || work(&mut stream));
        result.or_else(|error| {
            if matches!(error, Error::Vendor { code, .. } if self.driver.is_fatal(code)) {
                self.lost.get_or_init(|| error.to_string());
                drop(stream);
                tracing::error!(device = self.id(), %error, "the device is lost");
                self.check_alive()?;
            }
            Err(error)
        })
    }

    #[inline]
    pub(super) fn check_alive(&self) -> Result<()> {
        fork::check(|| self.id())?;
        self.lost.get().map_or(Ok(()), |cause| {
            let (device, cause) = (self.id().into(), cause.clone());
            Err(Error::DeviceLost { device, cause })
        })
    }

    pub(crate) fn stream_handle(&self) -> Handle {
        lock(&self.stream).handle
    }
}
