//! The backend that both vendors share, above their [`Driver`]s.
//!
//! Locks are taken in the order: staging lanes, stream, any other. Planning and compiling hold none.

mod bad_index;
mod execute;
mod graph;
mod memory;
mod modules;
mod pool;
mod retired;
mod staging;
mod stream;
mod streaming;
mod timing;
mod transfer;
mod vendor_blas;

use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use crate::plan;
use bad_index::{Reports, Watch};
use compute_core::{
    Backend, Call, Device, DeviceInfo, Error, GpuInfo, MemoryStats, Op, Overlap, Replay, Result,
    Steps,
};
pub(crate) use memory::Memory;
use modules::Modules;
pub(crate) use modules::UserModule;
pub use modules::{KernelStats, kernel_stats};
use pool::Pool;
use retired::Retired;
use staging::Lane;
use stream::Stream;
use vendor_blas::BlasChoice;
pub use vendor_blas::{vendor_blas, with_own_gemm};

use crate::abilities::Abilities;
use crate::driver::{Driver, Vendor};

/// An open device. It is never dropped.
pub(crate) struct Runtime {
    driver: &'static dyn Driver,
    gpu: GpuInfo,
    stream: Mutex<Stream>,
    reports: Reports,
    watch: Watch,
    /// The fatal error, once there was one.
    lost: OnceLock<String>,
    pool: Mutex<Pool>,
    lanes: Mutex<Vec<Lane>>,
    retired: Mutex<Vec<Retired>>,
    modules: Modules,
    blas: BlasChoice,
    /// Why graphs are replayed step by step, if they are.
    graphs_off: Option<String>,
}

impl Runtime {
    /// The runtime of `device`, or an error that says that `what` needs a GPU.
    pub(crate) fn of(device: &Device, what: &str) -> Result<&'static Self> {
        let gpu = device.backend::<Gpu>().ok_or_else(|| Error::Unsupported {
            device: device.id().into(),
            what: format!("{what}, which needs a ROCm or CUDA device"),
        })?;
        Ok(gpu.0)
    }

    pub(crate) fn id(&self) -> &str {
        &self.driver.info().id
    }

    pub(crate) fn abilities(&self) -> &Abilities {
        self.driver.compiler().abilities()
    }

    pub(crate) fn gpu(&self) -> &GpuInfo {
        &self.gpu
    }
}

/// The [`Backend`] of a GPU.
pub(crate) struct Gpu(&'static Runtime);

impl Gpu {
    pub(crate) fn open(vendor: &dyn Vendor, ordinal: usize) -> Result<Self> {
        let _span = tracing::debug_span!("open", vendor = vendor.name(), ordinal).entered();
        let blas = BlasChoice::from_env()?;
        let graphs_off = graph::off_by_request()?;
        let reports = Reports::default();
        let (driver, stream) = Stream::open(vendor.open(ordinal)?, &reports)?;
        let gpu = driver.info().gpu.clone().unwrap_or_default();
        let runtime = Runtime {
            driver,
            reports,
            watch: Watch::default(),
            stream: Mutex::new(stream),
            lost: OnceLock::new(),
            pool: Mutex::new(Pool::new(gpu.total_memory as usize)),
            lanes: Mutex::default(),
            retired: Mutex::default(),
            modules: Modules::new(),
            blas,
            graphs_off: graphs_off.or_else(|| driver.graph_fault()),
            gpu,
        };
        Ok(Self(Box::leak(Box::new(runtime))))
    }
}

impl Backend for Gpu {
    type Storage = Memory;

    fn info(&self) -> &DeviceInfo {
        self.0.driver.info()
    }

    fn alloc(&self, size: usize) -> Result<Memory> {
        self.0.alloc_zeroed(size)
    }

    fn alloc_for_overwrite(&self, size: usize) -> Result<Memory> {
        self.0.alloc(size)
    }

    fn write(&self, storage: &mut Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        self.0
            .upload(storage.range(self.0, offset, bytes.len())?, bytes)
    }

    fn read(&self, storage: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.0.download(storage, offset, bytes)?.deliver()
    }

    fn supports(&self, op: &Op) -> bool {
        self.0.supports(op)
    }

    fn run(&self, call: Call<'_, Memory>) -> Result<()> {
        self.0.run(call)
    }

    fn synchronize(&self) -> Result<()> {
        let verdict = self.0.with_stream(|stream| self.0.finish(stream, None));
        verdict?.deliver()
    }

    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        self.0.time(work)
    }

    fn build_graph(&self, steps: &dyn Steps<Memory>) -> Result<Option<Box<dyn Replay>>> {
        self.0.build_graph(steps)
    }

    fn alias(&self, storage: &Memory, op: &Op, overlap: Overlap) -> Option<Memory> {
        (overlap == Overlap::None || plan::runs_in_place(op)).then(|| storage.alias())
    }

    fn memory_stats(&self) -> Result<Option<MemoryStats>> {
        self.0.memory_stats().map(Some)
    }

    fn trim(&self) -> Result<()> {
        self.0.destroy_retired()?;
        self.0.release_cached()?;
        self.0.release_lanes()?;
        self.0.release_user_modules()
    }

    fn set_memory_cap(&self, cap: Option<usize>) -> Result<()> {
        self.0.set_memory_cap(cap)
    }

    fn diagnostics(&self) -> Vec<(String, String)> {
        let facts = [
            ("gemm", self.0.describe_gemm()),
            ("graphs", self.0.describe_graphs()),
            ("compiler", self.0.driver.compiler().version().into()),
            ("kernel cache", self.0.modules.describe_cache()),
        ];
        facts.map(|(name, fact)| (name.into(), fact)).into()
    }
}
