use crate::DType;

/// The result of everything in this library that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, with the values that caused it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Shapes that do not fit together.
    #[error("{op}: {detail}")]
    Shape {
        /// The op or view that was asked for.
        op: &'static str,
        /// The shapes, and what they should have been.
        detail: String,
    },
    /// An operand of a dtype that the op does not take.
    #[error("{op}: `{operand}` is {found}, but must be {expected}")]
    DType {
        /// The op that was asked for.
        op: &'static str,
        /// The operand's name.
        operand: &'static str,
        /// Its dtype.
        found: DType,
        /// The dtypes that would do.
        expected: String,
    },
    /// An option or argument outside its range.
    #[error("{op}: {detail}")]
    InvalidArgument {
        /// What was asked for.
        op: &'static str,
        /// The value, and what it should have been.
        detail: String,
    },
    /// A rank or size past one of the library's limits.
    #[error("{what} is past the limit of {limit}")]
    TooLarge {
        /// What is too large, with its value.
        what: String,
        /// The largest value allowed.
        limit: u64,
    },
    /// A view or transfer that reaches outside its buffer.
    #[error("{what} needs {needed} bytes, but its buffer has {size}")]
    OutOfBounds {
        /// The operand or transfer.
        what: String,
        /// The buffer size that it needs, in bytes.
        needed: u128,
        /// The buffer's size, in bytes.
        size: usize,
    },
    /// An output that would write some element twice.
    #[error("{op}: {detail}; give each output element memory of its own")]
    Overlap {
        /// The op that was asked for.
        op: &'static str,
        /// What overlaps.
        detail: String,
    },
    /// A gather or scatter met a row index outside its table.
    ///
    /// [`BadIndex::last`](crate::BadIndex::last) gives the index and the table's size. Indices are
    /// device data, so a GPU reports this later: at the next read or synchronize of the thread that
    /// gave the op, and at the first read of anything that came of it.
    #[error(
        "a gather or scatter index is negative or past the last row of its table{}",
        crate::bad_index::postscript()
    )]
    IndexOutOfRange,
    /// Data on another device than the op's.
    #[error("data on {found} was used on {expected}; copy it to {expected} first")]
    DeviceMismatch {
        /// The device that was to do the work.
        expected: String,
        /// The device that holds the data.
        found: String,
    },
    /// A device that does not exist, or cannot be opened.
    #[error("device {device} is unavailable: {reason}; {remedy}")]
    Unavailable {
        /// The device that was asked for.
        device: String,
        /// Why it cannot be used.
        reason: String,
        /// What to do about it.
        remedy: String,
    },
    /// Valid work that this backend does not implement.
    #[error("{device} does not support {what}")]
    Unsupported {
        /// The device that was asked.
        device: String,
        /// What it was asked for.
        what: String,
    },
    /// An allocation failed. The device stays usable.
    #[error("{device} is out of memory: could not allocate {requested} bytes")]
    OutOfMemory {
        /// The device that was asked.
        device: String,
        /// The size of the allocation, in bytes.
        requested: usize,
    },
    /// A kernel did not compile.
    #[error("kernel {name} did not compile for {architecture}:\n{log}")]
    Compile {
        /// The name of the kernel's source.
        name: String,
        /// The target architecture.
        architecture: String,
        /// The compiler's log.
        log: String,
    },
    /// A call into a vendor's library failed.
    #[error("{call} failed with {status} ({code})")]
    Vendor {
        /// The function that failed.
        call: &'static str,
        /// The vendor's name for the status.
        status: String,
        /// The status as a number.
        code: i32,
    },
    /// An earlier fatal error left the device unusable.
    #[error("{device} was lost ({cause}); restart the process to use it again")]
    DeviceLost {
        /// The device.
        device: String,
        /// The fatal error.
        cause: String,
    },
    /// A failure particular to one backend.
    #[error("{device}: {detail}")]
    Backend {
        /// The device.
        device: String,
        /// What happened.
        detail: String,
    },
    /// A file of tensors that cannot be read or written.
    #[error("{file}: {detail}")]
    #[non_exhaustive]
    File {
        /// Its path, or words for where its bytes came from.
        file: String,
        /// What is wrong.
        detail: String,
    },
}

impl Error {
    #[doc(hidden)]
    pub fn file(file: impl ToString, detail: impl ToString) -> Self {
        let (file, detail) = (file.to_string(), detail.to_string());
        Self::File { file, detail }
    }

    /// For work that belongs in a graph, but was done outside it.
    #[cold]
    pub(crate) fn unrecorded(fault: &str) -> Self {
        let remedy = "do that work before the recording or in it; to record on several threads, \
            use `record_parallel`, and take the inputs to its recorder with `to_device`";
        Self::argument("graph", format!("{fault}; {remedy}"))
    }

    #[cold]
    pub(crate) fn stale(tensor: &str) -> Self {
        Self::unrecorded(&format!(
            "{tensor} was computed outside a graph while that was being recorded, as on another \
             thread, and a replay does not bring it up to date with its changed inputs"
        ))
    }

    pub(crate) fn shape(op: &'static str, detail: String) -> Self {
        Self::Shape { op, detail }
    }

    pub(crate) fn argument(op: &'static str, detail: impl Into<String>) -> Self {
        let detail = detail.into();
        Self::InvalidArgument { op, detail }
    }
}
