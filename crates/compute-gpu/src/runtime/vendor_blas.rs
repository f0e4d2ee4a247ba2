//! The choice between the vendor's BLAS and our own GEMM kernels. It is made once for a device,
//! so that a call gives the same bits every time.

use std::env;
use std::sync::OnceLock;

use compute_core::{Error, Result};

use super::{Runtime, Stream};

/// What cuBLAS's manual asks for on Hopper, and what a rocBLAS handle would allocate by itself.
const WORKSPACE_SIZE: usize = 32 << 20;

pub(super) struct BlasChoice(OnceLock<Choice>);

enum Choice {
    Vendor { name: String },
    Own { reason: String },
}

impl BlasChoice {
    pub(super) fn from_env() -> Result<Self> {
        let value = env::var_os("COMPUTE_BLAS").unwrap_or_default();
        match value.to_str() {
            Some("" | "auto") => Ok(Self(OnceLock::new())),
            Some("own") => {
                let reason = "COMPUTE_BLAS=own".into();
                Ok(Self(Choice::Own { reason }.into()))
            }
            _ => Err(Error::InvalidArgument {
                op: "COMPUTE_BLAS",
                detail: format!("it is {value:?}, but must be `auto` or `own`"),
            }),
        }
    }
}

impl Runtime {
    /// Whether the stream has a BLAS. The first call tries to open it.
    pub(super) fn has_blas(&self) -> Result<bool> {
        Ok(matches!(self.choose_gemm()?, Choice::Vendor { .. }))
    }

    pub(super) fn describe_gemm(&self) -> String {
        match self.choose_gemm() {
            Ok(Choice::Vendor { name }) => name.clone(),
            Ok(Choice::Own { reason }) => format!("own kernel ({reason})"),
            Err(error) => format!("unknown ({error})"),
        }
    }

    fn choose_gemm(&self) -> Result<&Choice> {
        if let Some(choice) = self.blas.0.get() {
            return Ok(choice);
        }
        let _span = tracing::debug_span!("open_blas", device = self.id()).entered();
        let choice = self.with_stream(|stream| {
            Ok(self.blas.0.get_or_init(|| match self.open_blas(stream) {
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
        let workspace = self.ask_driver(stream, WORKSPACE_SIZE)?;
        // SAFETY: the stream lives for good, and so does the workspace unless no BLAS has it.
        let blas = unsafe {
            let opened = self
                .driver
                .open_blas(stream.handle, workspace, WORKSPACE_SIZE);
            opened.inspect_err(|_| _ = self.driver.free(workspace))
        }?;
        Ok(stream.blas.insert(blas).name())
    }
}
