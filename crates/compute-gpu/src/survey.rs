//! Which kernels a piece of work would need, found without compiling any. This is not public API,
//! and may change in any release.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use compute_core::{Backend, Call, Device, DeviceInfo, Op, Result, Storage};

use crate::parallel::lock;
use crate::plan::{self, Command, Module, Region};
use crate::runtime::Runtime;

/// One of our kernels.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KernelName {
    /// The source that its module is compiled from.
    pub family: &'static str,
    /// The family and its specialisation.
    pub module: String,
    /// The function in the module.
    pub entry: &'static str,
}

impl KernelName {
    fn new((module, entry): (Module, &'static str)) -> Self {
        Self {
            family: module.family(),
            module: module.name(),
            entry,
        }
    }
}

/// What some work would run on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// Our kernels.
    pub kernels: BTreeSet<KernelName>,
    /// Whether it calls the vendor's BLAS.
    pub blas: bool,
}

/// Gives `work` a stand-in for `device`, which plans each op and runs none. A device that is not a
/// GPU needs nothing.
pub fn needs(device: &Device, work: impl FnOnce(&Device) -> Result<()>) -> Result<Needs> {
    let Some(runtime) = runtime(device) else {
        return Ok(Needs::default());
    };
    let stand_in = Device::new(StandIn {
        runtime,
        info: device.info().clone(),
        next_address: AtomicU64::new(ALIGNMENT),
        needs: Mutex::default(),
    });
    work(&stand_in)?;
    let backend = stand_in.backend::<StandIn>().expect("it was just made");
    Ok(lock(&backend.needs).clone())
}

/// The kernels that `device` has loaded so far.
pub fn loaded(device: &Device) -> BTreeSet<KernelName> {
    let kernels = runtime(device).into_iter().flat_map(Runtime::loaded);
    kernels.map(KernelName::new).collect()
}

/// Every family of kernels that `device` has.
pub fn families(device: &Device) -> BTreeSet<&'static str> {
    let of = |runtime: &Runtime| plan::sample_modules(runtime.abilities());
    let modules = runtime(device).into_iter().flat_map(of);
    modules.map(|module| module.family()).collect()
}

fn runtime(device: &Device) -> Option<&'static Runtime> {
    Runtime::of(device, "kernels").ok()
}

/// That of the pool's blocks, on which the choice of a kernel may depend.
const ALIGNMENT: u64 = 256;

struct StandIn {
    runtime: &'static Runtime,
    info: DeviceInfo,
    next_address: AtomicU64,
    needs: Mutex<Needs>,
}

/// Addresses with no memory behind them.
struct Imagined {
    address: u64,
    size: usize,
}

impl Imagined {
    fn region(&self) -> Region {
        Region {
            address: self.address,
            readable: self.size.next_multiple_of(16),
        }
    }
}

impl Storage for Imagined {
    fn size(&self) -> usize {
        self.size
    }
}

impl Backend for StandIn {
    type Storage = Imagined;

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn alloc(&self, size: usize) -> Result<Imagined> {
        let span = (size as u64).next_multiple_of(ALIGNMENT);
        let address = self.next_address.fetch_add(span, Ordering::Relaxed);
        Ok(Imagined { address, size })
    }

    fn write(&self, _: &mut Imagined, _: usize, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn read(&self, _: &Imagined, _: usize, _: &mut [u8]) -> Result<()> {
        Ok(())
    }

    fn supports(&self, op: &Op) -> bool {
        plan::supports(op)
    }

    fn run(&self, mut call: Call<'_, Imagined>) -> Result<()> {
        let inputs: Vec<_> = call.inputs().iter().map(|it| it.region()).collect();
        let outputs: Vec<_> = call.outputs().iter().map(|it| it.region()).collect();
        let plan = self.runtime.rehearse(call.op(), &inputs, &outputs)?;
        let mut needs = lock(&self.needs);
        for command in &plan.commands {
            needs.blas |= matches!(command, Command::Gemm(_));
            if let Command::Launch(launch) = command {
                let kernel = KernelName::new((launch.module, launch.entry));
                needs.kernels.insert(kernel);
            }
        }
        Ok(())
    }
}
