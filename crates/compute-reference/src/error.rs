use compute_core::Error;

pub(crate) const ID: &str = "reference";

pub(crate) fn exhausted(requested: usize) -> Error {
    let device = ID.into();
    Error::OutOfMemory { device, requested }
}

/// The error for an op or option that is newer than this crate.
pub(crate) fn unknown(what: impl std::fmt::Debug) -> Error {
    Error::Unsupported {
        device: ID.into(),
        what: format!("{what:?}"),
    }
}
