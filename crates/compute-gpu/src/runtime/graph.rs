//! A recorded list of ops as one graph of the vendor's.
//!
//! Every step is planned, and its kernels and scratch are in place, before the capture starts. The
//! capture then only queues, under the device's lock, so no other work can end up in it.

use compute_core::{Replay, Result, Steps};

use super::execute::Scratch;
use super::retired::Retired;
use super::{Memory, Runtime};
use crate::driver::Handle;
use crate::plan::Plan;

/// Core's graph keeps the buffers and ops alive, and drops this before them.
struct NativeGraph {
    runtime: &'static Runtime,
    handle: Handle,
    _scratch: Scratch,
}

impl Runtime {
    pub(super) fn build_graph(
        &'static self,
        steps: &dyn Steps<Memory>,
    ) -> Result<Option<Box<dyn Replay>>> {
        let _span = tracing::debug_span!("build_graph", device = self.id()).entered();
        let (mut scratch, mut plan) = (Scratch::new(self), Plan::default());
        steps.for_each(&mut |call| self.prepare(call, &mut scratch, &mut plan))?;

        let mut handle = None;
        // SAFETY: the graph will keep all that the steps name, and the capture is always ended.
        let captured = self.with_stream(|stream| unsafe {
            self.driver.begin_capture(stream.handle)?;
            let queued = stream.queue(&mut plan);
            let ended = self.driver.end_capture(stream.handle);
            queued.and(ended.map(|graph| handle = Some(graph)))
        });
        let graph = handle.map(|handle| NativeGraph {
            runtime: self,
            handle,
            _scratch: scratch,
        });
        captured.map(|()| graph.map(|graph| Box::new(graph) as _))
    }
}

impl Replay for NativeGraph {
    fn replay(&self) -> Result<()> {
        // SAFETY: the graph is alive, and so is all that it points to.
        self.runtime
            .with_stream(|stream| unsafe { stream.driver.launch_graph(self.handle, stream.handle) })
    }
}

impl Drop for NativeGraph {
    fn drop(&mut self) {
        self.runtime.retire([Retired::Graph(self.handle)]);
    }
}
