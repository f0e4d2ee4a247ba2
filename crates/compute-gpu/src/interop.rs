//! Memory and a stream shared with other GPU libraries in the same process.

use std::ffi::c_void;

use compute_core::{Buffer, Device, Error, Result};

use crate::runtime::{Memory, Runtime};

/// The device's address of a buffer's first byte; null for an empty buffer.
///
/// It is valid while the buffer lives. Ops are asynchronous, so use it on [`raw_stream`] or after
/// [`Device::synchronize`]. Work on any other stream must end before the buffer is used or dropped.
///
/// # Errors
/// [`Error::Unsupported`] if the buffer is not on a GPU.
pub fn device_pointer(buffer: &Buffer) -> Result<*mut c_void> {
    Runtime::of(buffer.device(), "a device pointer")?;
    let address = buffer.with_storage(Memory::address);
    let address = address.expect("a GPU's buffers hold its memory");
    Ok(std::ptr::with_exposed_provenance_mut(address as usize))
}

/// The `hipStream_t` or `CUstream` on which all of a device's work is queued. It lives for good,
/// and does not wait for the default stream.
///
/// Work that you queue on it is ordered with the device's ops, but is no part of a graph. Do not
/// use it while another thread is in [`Device::record`].
///
/// # Errors
/// [`Error::Unsupported`] if the device is not a GPU.
pub fn raw_stream(device: &Device) -> Result<*mut c_void> {
    let handle = Runtime::of(device, "a raw stream")?.stream_handle();
    Ok(std::ptr::with_exposed_provenance_mut(handle.0))
}

/// Makes a buffer of `size` bytes that another library allocated. Dropping it frees nothing.
///
/// No op touches a byte outside them. An op refuses the buffer unless `pointer` is a multiple of
/// the size of the dtype that it is used as; multiples of 16 are fastest.
///
/// # Safety
/// - The bytes must be initialised memory of this device (on CUDA, of its primary context).
/// - They must stay allocated until the buffer, its clones and any graph that uses it are dropped,
///   and the device has then been synchronized.
/// - Other work on them must be ordered with the device's, through [`raw_stream`] or by waiting.
/// - No op may write them while another of its operands is a different buffer that overlaps them.
///
/// # Errors
/// [`Error::Unsupported`] if the device is not a GPU; [`Error::InvalidArgument`] for a null pointer
/// with a size, or a range that passes the end of the address space.
pub unsafe fn borrow_memory(device: &Device, pointer: *mut c_void, size: usize) -> Result<Buffer> {
    let runtime = Runtime::of(device, "borrowed device memory")?;
    if (pointer.is_null() && size > 0) || pointer.addr().checked_add(size).is_none() {
        return Err(Error::InvalidArgument {
            op: "borrow_memory",
            detail: format!("{size} bytes at {pointer:p} cannot be device memory"),
        });
    }
    device.adopt(Memory::borrowed(
        runtime,
        pointer.expose_provenance() as u64,
        size,
    ))
}
