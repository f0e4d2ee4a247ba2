//! The errors that name this device.

use compute_core::{Error, Op};

pub(crate) const DEVICE_ID: &str = "cpu";

pub(crate) fn out_of_memory(requested: usize) -> Error {
    Error::OutOfMemory {
        device: DEVICE_ID.into(),
        requested,
    }
}

pub(crate) fn unsupported(op: &Op) -> Error {
    Error::Unsupported {
        device: DEVICE_ID.into(),
        what: op.to_string(),
    }
}
