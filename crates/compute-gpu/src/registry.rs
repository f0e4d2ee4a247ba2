use std::fmt;

use compute_core::{Device, Error, Result};
use once_cell::sync::OnceCell;

use crate::driver::{Vendor, VendorReport};
use crate::runtime::Gpu;
use crate::{cache, fork, parallel, plan};

/// One vendor's devices. Each is opened once and never closed: vendors' teardown crashes at exit.
pub struct Registry {
    vendor: &'static dyn Vendor,
    devices: OnceCell<Box<[OnceCell<Device>]>>,
}

impl Registry {
    /// A registry that has loaded nothing yet.
    pub const fn new(vendor: &'static dyn Vendor) -> Self {
        let devices = OnceCell::new();
        Self { vendor, devices }
    }

    /// Opens a device, or gives the one that is open. A failed open may be retried.
    pub fn device(&self, ordinal: usize) -> Result<Device> {
        let name = self.vendor.name();
        let cells = self.cells().map_err(|mut error| {
            if let Error::Unavailable { device, .. } = &mut error {
                *device = format!("{name}:{ordinal}");
            }
            error
        })?;
        let cell = cells.get(ordinal).ok_or_else(|| {
            let ids: Vec<_> = (0..cells.len()).map(|n| format!("{name}:{n}")).collect();
            Error::Unavailable {
                device: format!("{name}:{ordinal}"),
                reason: format!("the number of {name} devices is {}", cells.len()),
                remedy: format!("choose from {}", ids.join(", ")),
            }
        })?;
        let open = || Gpu::open(self.vendor, ordinal).map(Device::new);
        cell.get_or_try_init(open).cloned()
    }

    /// Describes the installation and its devices, without opening any.
    pub fn report(&self) -> VendorReport {
        let describe = |ordinal| self.vendor.describe(ordinal);
        let count = self.cells().map(<[_]>::len);
        VendorReport {
            name: self.vendor.name(),
            devices: count.map(|count| (0..count).map(describe).collect()),
            diagnostics: self.vendor.facts(),
        }
    }

    /// Compiles a sample of every kernel family on all cores, past the cache and with no device.
    pub fn compile_kernels(&self, architecture: &str) -> Result<Vec<CompiledKernel>> {
        let compiler = self.vendor.compiler(architecture)?;
        let modules = plan::sample_modules(compiler.abilities());
        let mut workers = vec![Vec::new(); parallel::cores()];
        parallel::share(&mut workers, modules.iter(), |compiled, modules| {
            for module in modules {
                let unit = cache::Unit::of(module, compiler.wave_size());
                let image = unit.compile(&*compiler)?;
                let name = unit.name;
                compiled.push(CompiledKernel { name, image });
            }
            Ok(())
        })?;
        let mut kernels: Vec<_> = workers.into_iter().flatten().collect();
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(kernels)
    }

    fn cells(&self) -> Result<&[OnceCell<Device>]> {
        fork::check(|| self.vendor.name())?;
        let create = || {
            let count = self.vendor.device_count()?;
            fork::watch();
            Ok(vec![OnceCell::new(); count].into())
        };
        self.devices.get_or_try_init(create).map(AsRef::as_ref)
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Registry({})", self.vendor.name())
    }
}

/// One of the library's kernel modules, compiled for an architecture.
#[derive(Clone)]
pub struct CompiledKernel {
    name: String,
    image: Vec<u8>,
}

impl CompiledKernel {
    /// Its family and specialisation, fit for a file name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The code object (ROCm) or cubin (CUDA).
    pub fn image(&self) -> &[u8] {
        &self.image
    }
}

impl fmt::Debug for CompiledKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, size) = (&self.name, self.image.len());
        write!(f, "CompiledKernel({name}, {size} bytes)")
    }
}
