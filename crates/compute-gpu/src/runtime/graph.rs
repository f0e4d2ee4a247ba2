//! A recorded list of ops as one graph of the vendor's.
//!
//! Every step is planned, and its kernels and scratch are in place, before the capture starts. The
//! capture then only queues, under the device's lock, so no other work can end up in it. Where
//! there is no such graph, core replays the steps one by one.

use std::env;
use std::sync::Arc;

use compute_core::{Error, Replay, Result, Steps};

use super::bad_index::{Flow, GraphFlow};
use super::execute::Scratch;
use super::retired::Retired;
use super::{Memory, Runtime, Stream};
use crate::driver::Handle;
use crate::plan::{Fused, Plan, Step};

/// Core's graph keeps the buffers and ops alive, and drops this before them.
struct NativeGraph {
    runtime: &'static Runtime,
    handle: Handle,
    flow: Arc<GraphFlow>,
    _scratch: Scratch,
}

/// The setting by which the user has turned the vendor's graphs off, if they have.
pub(super) fn off_by_request() -> Result<Option<String>> {
    let value = env::var_os("COMPUTE_GRAPHS").unwrap_or_default();
    match value.to_str() {
        Some("" | "auto") => Ok(None),
        Some("steps") => Ok(Some("COMPUTE_GRAPHS=steps".into())),
        _ => Err(Error::InvalidArgument {
            op: "COMPUTE_GRAPHS",
            detail: format!("it is {value:?}, but must be `auto` or `steps`"),
        }),
    }
}

impl Runtime {
    pub(super) fn describe_graphs(&self) -> String {
        match &self.graphs_off {
            None => "native".into(),
            Some(reason) => format!("step by step ({reason})"),
        }
    }

    fn prepare_steps(
        &self,
        mut steps: &[Step],
        scratch: &mut Scratch,
        plan: &mut Plan,
    ) -> Result<()> {
        while !steps.is_empty() {
            let (taken, alone) = match Fused::first_of(steps) {
                Some(fused) => {
                    let first = plan.commands.len();
                    fused.plan(scratch, plan)?;
                    self.load_kernels(&mut plan.commands[first..])?;
                    (fused.steps, fused.left_over)
                }
                None => (1, vec![0]),
            };
            for Step { op, regions, .. } in alone.into_iter().map(|number| &steps[number]) {
                self.prepare(op, regions, scratch, plan)?;
            }
            steps = &steps[taken..];
        }
        Ok(())
    }

    pub(super) fn build_graph(
        &'static self,
        steps: &dyn Steps<Memory>,
    ) -> Result<Option<Box<dyn Replay>>> {
        if self.graphs_off.is_some() {
            return Ok(None);
        }
        let _span = tracing::debug_span!("build_graph", device = self.id()).entered();
        let (mut scratch, mut plan) = (Scratch::new(self), Plan::default());
        let (mut flow, mut calls) = (Flow::default(), Vec::new());
        steps.for_each(&mut |mut call| {
            flow.add(&mut call);
            let (op, uses) = (call.op().clone(), steps.uses(calls.len()).to_vec());
            calls.push(Step {
                op,
                regions: self.regions(&mut call)?,
                uses,
            });
            Ok(())
        })?;
        self.prepare_steps(&calls, &mut scratch, &mut plan)?;
        let flow = GraphFlow::new(flow, scratch.report.take());

        let mut handle = None;
        // SAFETY: the graph will keep all that the steps name, and the capture is always ended.
        let capture = |stream: &mut Stream| unsafe {
            self.driver.begin_capture(stream.handle)?;
            let queued = stream.queue(&mut plan);
            let ended = self.driver.end_capture(stream.handle);
            let ended = ended.map(|graph| handle = Some(graph));
            queued?.map_or(ended, |failed| Err(failed.error))
        };
        let captured = self.with_stream(|stream| stream.on_spare(capture));
        let graph = handle.map(|handle| NativeGraph {
            runtime: self,
            handle,
            flow,
            _scratch: scratch,
        });
        if let Err(error) = captured {
            self.check_alive()?;
            tracing::warn!(device = self.id(), %error, "a graph will be replayed step by step");
            return Ok(None);
        }
        Ok(graph.map(|graph| Box::new(graph) as _))
    }
}

impl Replay for NativeGraph {
    fn replay(&self) -> Result<()> {
        self.runtime.with_stream(|stream| {
            self.runtime.log_replay(stream, &self.flow)?;
            // SAFETY: the graph is alive, and so is all that it points to.
            unsafe { stream.driver.launch_graph(self.handle, stream.handle) }
        })
    }
}

impl Drop for NativeGraph {
    fn drop(&mut self) {
        self.runtime.retire([Retired::Graph(self.handle)]);
    }
}
