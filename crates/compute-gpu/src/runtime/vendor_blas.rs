//! The choice between the vendor's BLAS and our own GEMM kernels. It is made once for a device,
//! so that a call gives the same bits every time. Our kernels also run any call that the BLAS fails.

use std::env;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use compute_core::{Device, Error, Result};

use super::stream::exclude_captures;
use super::{Runtime, Stream};
use crate::parallel::lock;

/// What cuBLAS's manual asks for on Hopper, and what a rocBLAS handle would allocate by itself.
const WORKSPACE_SIZE: usize = 32 << 20;

#[derive(Default)]
pub(super) struct BlasChoice {
    choice: OnceLock<Choice>,
    set_aside: AtomicBool,
    /// How many calls the BLAS has failed, and why it failed the first.
    failures: Mutex<Option<(u64, Error)>>,
}

enum Choice {
    Vendor { name: String },
    Own { reason: String },
}

impl BlasChoice {
    pub(super) fn from_env() -> Result<Self> {
        let value = env::var_os("COMPUTE_BLAS").unwrap_or_default();
        match value.to_str() {
            Some("" | "auto") => Ok(Self::default()),
            Some("own") => {
                let reason = "COMPUTE_BLAS=own".into();
                Ok(Self {
                    choice: Choice::Own { reason }.into(),
                    ..Self::default()
                })
            }
            _ => Err(Error::InvalidArgument {
                op: "COMPUTE_BLAS",
                detail: format!("it is {value:?}, but must be `auto` or `own`"),
            }),
        }
    }
}

/// The name of the vendor's BLAS, if `device` is a GPU that uses one.
pub fn vendor_blas(device: &Device) -> Option<String> {
    match Runtime::of(device, "a BLAS").ok()?.choose_gemm().ok()? {
        Choice::Vendor { name } => Some(name.clone()),
        Choice::Own { .. } => None,
    }
}

/// Runs `work` with a GPU's vendor BLAS set aside for all threads, so that one process can check
/// and time both GEMMs.
pub fn with_own_gemm<R>(device: &Device, work: impl FnOnce() -> R) -> R {
    let Ok(runtime) = Runtime::of(device, "a BLAS") else {
        return work();
    };
    let before = runtime.blas.set_aside.swap(true, Ordering::Relaxed);
    let result = work();
    runtime.blas.set_aside.store(before, Ordering::Relaxed);
    result
}

impl Runtime {
    /// Whether plans are to use the stream's BLAS. The first call tries to open it.
    pub(super) fn has_blas(&self) -> Result<bool> {
        Ok(!self.blas.set_aside.load(Ordering::Relaxed)
            && matches!(self.choose_gemm()?, Choice::Vendor { .. }))
    }

    pub(super) fn describe_gemm(&self) -> String {
        match (self.choose_gemm(), &*lock(&self.blas.failures)) {
            (Ok(Choice::Vendor { name }), None) => name.clone(),
            (Ok(Choice::Vendor { name }), Some((count, error))) => {
                format!("{name}; own kernel for calls that it failed: {count} ({error})")
            }
            (Ok(Choice::Own { reason }), _) => format!("own kernel ({reason})"),
            (Err(error), _) => format!("unknown ({error})"),
        }
    }

    pub(super) fn note_blas_failure(&self, error: Error) {
        let mut failures = lock(&self.blas.failures);
        if let Some((count, _)) = &mut *failures {
            *count += 1;
            return;
        }
        *failures = Some((1, error.clone()));
        drop(failures);
        tracing::warn!(device = self.id(), %error, "our own kernel runs a GEMM that BLAS failed");
    }

    fn choose_gemm(&self) -> Result<&Choice> {
        if let Some(choice) = self.blas.choice.get() {
            return Ok(choice);
        }
        let _span = tracing::debug_span!("open_blas", device = self.id()).entered();
        let choice = self.with_stream(|stream| {
            Ok(self
                .blas
                .choice
                .get_or_init(|| match self.open_blas(stream) {
                    Ok(name) => Choice::Vendor { name },
                    Err(error) => Choice::Own {
                        reason: error.to_string(),
                    },
                }))
        })?;
        if let Choice::Own { reason } = choice {
            tracing::warn!(device = self.id(), reason, "matmul uses our own kernel");
        }
        Ok(choice)
    }

    fn open_blas(&self, stream: &mut Stream) -> Result<String> {
        let _no_capture = exclude_captures();
        let workspace = self.ask_driver(stream, WORKSPACE_SIZE)?;
        let handle = stream.handle;
        // SAFETY: the stream lives for good, and so does the workspace unless no BLAS has it.
        let blas = unsafe {
            let open = || self.driver.open_blas(handle, workspace, WORKSPACE_SIZE);
            let opened = self.with_room(stream, open);
            opened.inspect_err(|_| _ = self.driver.free(workspace))
        }?;
        Ok(stream.blas.insert(blas).name())
    }
}
