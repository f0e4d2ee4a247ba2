/// Where a device computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// On the host's processor.
    Cpu,
    /// On a graphics card or accelerator.
    Gpu,
}

/// The facts about a device that never change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The short name by which it is chosen, such as `cpu` or `rocm:0`.
    pub id: String,
    /// The name that a person would know it by.
    pub name: String,
    /// Where it computes.
    pub kind: DeviceKind,
    /// What a GPU reports of itself.
    pub gpu: Option<GpuInfo>,
}

impl DeviceInfo {
    /// A device with no [`GpuInfo`].
    pub fn new(id: impl Into<String>, name: impl Into<String>, kind: DeviceKind) -> Self {
        let (id, name) = (id.into(), name.into());
        Self {
            id,
            name,
            kind,
            gpu: None,
        }
    }
}

/// What a GPU reports of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuInfo {
    /// The full architecture, such as `gfx90a:sramecc+:xnack-` or `sm_90`.
    pub architecture: String,
    /// The lanes of a wave (a warp).
    pub wave_size: u32,
    /// The number of compute units (multiprocessors).
    pub compute_units: u32,
    /// The device's memory, in bytes.
    pub total_memory: u64,
    /// Whether it shares the host's memory.
    pub integrated: bool,
    /// The PCI address, as `domain:bus:device.function`.
    pub pci_address: String,
    /// The most threads in one block.
    pub max_threads_per_block: u32,
    /// The most shared memory (LDS) for one block, in bytes.
    pub max_shared_memory: u32,
    /// The most blocks along each axis of a grid.
    pub max_grid: [u32; 3],
    /// The driver's version.
    pub driver_version: String,
    /// The version of the runtime and its compiler.
    pub runtime_version: String,
}

/// A device's use of memory. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Held by live buffers.
    pub in_use: usize,
    /// Freed, and kept for reuse. On the CPU this includes the working memory of its threads.
    pub cached: usize,
    /// The most that was ever in use.
    pub peak: usize,
    /// The number of live buffers.
    pub buffers: usize,
    /// How often memory was asked of the driver.
    pub driver_allocations: u64,
    /// What the driver says is free, where it says.
    pub free: Option<usize>,
    /// The limit on `in_use + cached`, if one is set.
    pub cap: Option<usize>,
}
