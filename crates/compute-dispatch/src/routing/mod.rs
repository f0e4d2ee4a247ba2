//! Decides where an op on host data runs.

mod history;
mod model;
mod probe;
mod route;
mod router;
mod strict;

use std::sync::{LazyLock, OnceLock};

use compute_core::{Device, Result};
pub use route::{Policy, Reason, Route};
use router::Router;
use strict::run_on;

use crate::devices;
use crate::host::Job;

pub(crate) fn route(job: Job<'_>, policy: &Policy) -> Result<Route> {
    static NAMED: OnceLock<Option<Result<Device>>> = OnceLock::new();
    static ROUTER: LazyLock<Router> = LazyLock::new(|| match Router::new(devices::best_gpu) {
        router if devices::HAS_GPU_BACKEND => router,
        // With no backend the search costs nothing, and its failure spares the CPU all probing.
        router => router.opened(),
    });

    let _span = tracing::trace_span!("dispatch", op = job.op().name()).entered();
    let route = match policy {
        Policy::CpuOnly => run_on(job, compute_cpu::device()?, Reason::Policy),
        Policy::Strict(device) => run_on(job, device.clone(), Reason::Policy),
        Policy::Auto => match NAMED.get_or_init(devices::from_environment) {
            Some(device) => run_on(job, device.clone()?, Reason::Environment),
            None => ROUTER.run(job, compute_cpu::device()?),
        },
    }?;
    tracing::debug!(%route, "dispatched");
    Ok(route)
}
