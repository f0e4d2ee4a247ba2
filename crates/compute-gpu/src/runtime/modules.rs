//! Loaded kernels: from memory, else from the disk cache, else from the compiler.

use std::ffi::CString;
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Mutex};

use compute_core::{Device, Error, Result};
use once_cell::sync::OnceCell;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Runtime;
use crate::cache::{DiskCache, Unit};
use crate::driver::Handle;
use crate::parallel::lock;
use crate::plan::Module;

/// How a device came by the kernel modules that it has loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelStats {
    /// The calls to the compiler.
    pub compiled: u64,
    /// The modules that the disk cache supplied.
    pub from_disk: u64,
}

/// The counts of `device`'s kernel cache since the process started.
///
/// # Errors
/// [`Error::Unsupported`] if the device is not a GPU.
pub fn kernel_stats(device: &Device) -> Result<KernelStats> {
    Ok(*lock(&Runtime::of(device, "a kernel cache")?.modules.stats))
}

/// Threads that want the same module or function wait on its slot, and those that want another do not.
type Slot = Arc<OnceCell<Handle>>;

/// A module of ours, and the name of a function in it.
type Kernel = (Module, &'static str);

/// The first loaded function whose hash leads here. A launch reads it with no lock.
type Shortcut = OnceCell<Box<(Kernel, Handle)>>;

/// Many times the kernels of a model, so that few share a place.
const SHORTCUTS: usize = 4096;

/// Keeps a user's module loaded.
#[derive(Clone, Debug)]
pub(crate) struct UserModule {
    _slot: Slot,
}

pub(super) struct Modules {
    functions: Mutex<FxHashMap<Kernel, Slot>>,
    shortcuts: Box<[Shortcut]>,
    ours: Mutex<FxHashMap<Module, Slot>>,
    users: Mutex<FxHashMap<u128, Slot>>,
    disk: Option<DiskCache>,
    stats: Mutex<KernelStats>,
}

impl Modules {
    pub(super) fn new() -> Self {
        Self {
            functions: Mutex::default(),
            shortcuts: (0..SHORTCUTS).map(|_| OnceCell::new()).collect(),
            ours: Mutex::default(),
            users: Mutex::default(),
            disk: DiskCache::from_env(),
            stats: Mutex::default(),
        }
    }

    pub(super) fn describe_cache(&self) -> String {
        match &self.disk {
            Some(disk) => disk.folder().display().to_string(),
            None => "in memory only; set COMPUTE_CACHE_DIR to keep it".into(),
        }
    }
}

fn slot<K: Eq + Hash>(slots: &Mutex<FxHashMap<K, Slot>>, key: K) -> Slot {
    lock(slots).entry(key).or_default().clone()
}

impl Runtime {
    pub(crate) fn wave_size(&self) -> u32 {
        self.driver.compiler().wave_size()
    }

    /// Each of our kernels that has been loaded.
    pub(crate) fn loaded(&self) -> Vec<Kernel> {
        let functions = lock(&self.modules.functions);
        let loaded = functions.iter().filter(|(_, slot)| slot.get().is_some());
        loaded.map(|(&kernel, _)| kernel).collect()
    }

    /// One of our kernels.
    pub(super) fn function(&self, module: Module, entry: &'static str) -> Result<Handle> {
        let kernel = (module, entry);
        let shortcut = &self.modules.shortcuts[FxBuildHasher.hash_one(kernel) as usize % SHORTCUTS];
        if let Some(known) = shortcut.get().filter(|known| known.0 == kernel) {
            return Ok(known.1);
        }
        let resolve = || {
            let unit = Unit::of(&module, self.wave_size());
            self.resolve(&slot(&self.modules.ours, module), &unit, entry)
        };
        let function = *slot(&self.modules.functions, kernel).get_or_try_init(resolve)?;
        shortcut.get_or_init(|| Box::new((kernel, function)));
        Ok(function)
    }

    /// A user's kernel, which is valid while its module is kept.
    pub(crate) fn user_function(&self, unit: &Unit, entry: &str) -> Result<(UserModule, Handle)> {
        let slot = slot(&self.modules.users, unit.key(self.driver.compiler()));
        let function = self.resolve(&slot, unit, entry)?;
        Ok((UserModule { _slot: slot }, function))
    }

    /// Unloads the users' modules that no kernel or graph keeps.
    pub(super) fn release_user_modules(&self) -> Result<()> {
        self.with_stream(|stream| {
            stream.wait()?;
            let mut users = lock(&self.modules.users);
            let unused = users.extract_if(|_, slot| Arc::strong_count(slot) == 1);
            let mut loaded = unused.filter_map(|(_, slot)| slot.get().copied());
            // SAFETY: nothing can launch from the module any more, and the stream is idle.
            loaded.try_for_each(|module| unsafe { self.driver.unload_module(module) })
        })
    }

    fn resolve(&self, slot: &Slot, unit: &Unit, entry: &str) -> Result<Handle> {
        let missing = || Error::InvalidArgument {
            op: "kernel",
            detail: format!(
                "`{}` has no `extern \"C\" __global__` function named {entry:?}",
                unit.name
            ),
        };
        let name = CString::new(entry).map_err(|_| missing())?;
        // A module that was loaded goes in its slot even if the call then fails.
        let mut outcome = Ok(());
        let module = *slot.get_or_try_init(|| {
            let mut module = None;
            outcome = self.load(unit, &mut module);
            module.ok_or_else(|| {
                outcome
                    .clone()
                    .expect_err("a load that succeeds gives a module")
            })
        })?;
        outcome?;
        // SAFETY: the slot keeps the module loaded.
        self.with_stream(|stream| unsafe { stream.driver.function(module, &name) })?
            .ok_or_else(missing)
    }

    fn load(&self, unit: &Unit, module: &mut Option<Handle>) -> Result<()> {
        let _span = tracing::debug_span!("load", name = unit.name, device = self.id()).entered();
        let (compiler, disk) = (self.driver.compiler(), self.modules.disk.as_ref());
        let load = |image: &[u8], module: &mut Option<Handle>| {
            self.with_stream(|stream| {
                // SAFETY: this compiler made the image, now or under the same key and checksum.
                unsafe { stream.driver.load_module(image) }.map(|loaded| *module = Some(loaded))
            })
        };
        let key = unit.key(compiler);
        if let Some(image) = disk.and_then(|disk| disk.load(key)) {
            match load(&image, module) {
                Err(error @ Error::Vendor { .. }) if module.is_none() => {
                    tracing::warn!(%error, "the driver refused a cached kernel; rebuilding it");
                }
                result => return result.map(|()| lock(&self.modules.stats).from_disk += 1),
            }
        }
        lock(&self.modules.stats).compiled += 1;
        let image = unit.compile(compiler)?;
        if let Some(disk) = disk {
            disk.store(key, &image);
        }
        load(&image, module)
    }
}
