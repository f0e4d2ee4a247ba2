//! The HIP runtime: its functions, its errors, and what it says of its devices.

use std::ffi::c_void;
use std::ptr;

use compute_core::{DeviceInfo, DeviceKind, Error, GpuInfo, Result};
use compute_gpu::driver::{DevicePtr, Handle};

use crate::diagnosis;
use crate::ffi::hip::*;
use crate::ffi::properties::{self, NewProperties, OldProperties, PropertiesLayout};
use crate::library::{Library, returned_string, written_string};
use crate::version::Version;

/// Calls a function of a library's table, and turns a failure into an error that names it.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $library.check(stringify!($name), ($library.functions.$name)($($argument),*))
    };
}
pub(crate) use call;

/// Debian 12's: the oldest release that is seen to compile our kernels.
pub(crate) const OLDEST_RELEASE: (i32, i32) = (5, 2);

/// The starts of the names of graphics processors that are part of a CPU. HIP calls none integrated
/// before 6.2.
const INTEGRATED: [&str; 9] = [
    "gfx902", "gfx909", "gfx90c", "gfx1013", "gfx1033", "gfx1035", "gfx1036", "gfx1103", "gfx115",
];

pub(crate) fn pointer(handle: Handle) -> *mut c_void {
    ptr::with_exposed_provenance_mut(handle.0)
}

pub(crate) fn device_pointer(address: DevicePtr) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address as usize)
}

pub(crate) struct Hip {
    pub(crate) functions: HipFunctions,
    pub(crate) version: Version,
    get_properties: unsafe extern "C" fn(*mut c_void, i32) -> i32,
    properties_layout: PropertiesLayout,
}

impl Hip {
    pub(crate) fn resolve(library: &Library) -> Result<Self, String> {
        let functions = HipFunctions::resolve(library)?;
        let (get_properties, properties_layout) = match NewProperties::resolve(library) {
            Ok(new) => (new.hipGetDevicePropertiesR0600, properties::SINCE_ROCM_6),
            Err(_) => (
                OldProperties::resolve(library)?.hipGetDeviceProperties,
                properties::BEFORE_ROCM_6,
            ),
        };
        let mut hip = Self {
            functions,
            version: Version::decode(0),
            get_properties,
            properties_layout,
        };
        let mut number = 0;
        // SAFETY: it writes one integer.
        unsafe { call!(hip, hipRuntimeGetVersion(&mut number)) }
            .map_err(|error| error.to_string())?;
        hip.version = Version::decode(number);
        if hip.version.release() < OLDEST_RELEASE {
            let (version, file) = (hip.version, library.file_of("hipInit"));
            return Err(format!("HIP {version} ({}) is too old", file.display()));
        }
        Ok(hip)
    }

    #[inline]
    pub(crate) fn check(&self, call: &'static str, code: i32) -> Result<()> {
        if code == hipSuccess {
            return Ok(());
        }
        self.take_last_error();
        let status = self.status_name(code);
        Err(Error::Vendor { call, status, code })
    }

    /// HIP 7 keeps a thread's last error until this reads it, and another library would take it for
    /// a failure of its own. Earlier versions give the status of the last call.
    pub(crate) fn take_last_error(&self) -> i32 {
        // SAFETY: it takes nothing.
        unsafe { (self.functions.hipGetLastError)() }
    }

    pub(crate) fn status_name(&self, code: i32) -> String {
        // SAFETY: it returns a static string for any status.
        unsafe { returned_string((self.functions.hipGetErrorName)(code)) }
    }

    /// Why this release's graphs cannot be trusted, if they cannot.
    pub(crate) fn graph_fault(&self) -> Option<String> {
        match self.version.release() {
            // 5.2 runs a module's kernel at once, and leaves it out of the graph.
            (5, _) => Some("HIP 5 may leave kernels out of a graph".into()),
            // https://github.com/ROCm/clr/issues/279 and https://github.com/ROCm/hip/issues/3887
            (7, 2) => Some("HIP 7.2's graphs are reported to give wrong results".into()),
            _ => None,
        }
    }

    /// `hipErrorLaunchFailure` means a fault, but also a block above the kernel's launch bounds.
    ///
    /// # Safety
    /// The function must be alive.
    pub(crate) unsafe fn check_launch_bounds(
        &self,
        function: Handle,
        block: [u32; 3],
    ) -> Result<()> {
        let (mut bound, attribute) = (0, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        let function = pointer(function);
        // SAFETY: it writes one integer.
        unsafe { call!(self, hipFuncGetAttribute(&mut bound, attribute, function)) }?;
        if block.iter().product::<u32>() <= bound.cast_unsigned() {
            return Ok(());
        }
        Err(Error::TooLarge {
            what: format!("a block of {block:?} threads, for this kernel's launch bounds"),
            limit: bound.cast_unsigned().into(),
        })
    }

    pub(crate) fn device_count(&self) -> Result<usize> {
        let mut count = 0;
        // SAFETY: the flags must be zero, and the count is one integer.
        let counted = unsafe {
            call!(self, hipInit(0)).and_then(|()| call!(self, hipGetDeviceCount(&mut count)))
        };
        // With no device, ROCm 5 gives the second of these and later versions the first.
        let no_device = [hipErrorNoDevice, hipErrorInvalidDevice];
        match counted {
            Ok(()) if count > 0 => Ok(count as usize),
            Err(error) if !matches!(error, Error::Vendor { code, .. } if no_device.contains(&code)) => {
                Err(diagnosis::failed_to_start(self.version, &error))
            }
            _ => Err(diagnosis::no_device(self.version)),
        }
    }

    pub(crate) fn describe(&self, device: i32) -> Result<DeviceInfo> {
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            unsafe { call!(self, hipDeviceGetAttribute(&mut value, attribute, device)) }?;
            Ok::<_, Error>(value.cast_unsigned())
        };
        let (name, architecture) = self.name_and_architecture(device)?;
        let (mut total_memory, mut driver_version) = (0, 0);
        // SAFETY: each writes one integer.
        unsafe {
            call!(self, hipDeviceTotalMem(&mut total_memory, device))?;
            call!(self, hipDriverGetVersion(&mut driver_version))?;
        }

        let mut gpu = GpuInfo::default();
        gpu.wave_size = attribute(hipDeviceAttributeWarpSize)?;
        gpu.compute_units = attribute(hipDeviceAttributeMultiprocessorCount)?;
        gpu.total_memory = total_memory as u64;
        gpu.integrated = attribute(hipDeviceAttributeIntegrated)? != 0
            || INTEGRATED.iter().any(|name| architecture.starts_with(name));
        gpu.pci_address = format!(
            "{:04x}:{:02x}:{:02x}.0",
            attribute(hipDeviceAttributePciDomainID)?,
            attribute(hipDeviceAttributePciBusId)?,
            attribute(hipDeviceAttributePciDeviceId)?,
        );
        gpu.max_threads_per_block = attribute(hipDeviceAttributeMaxThreadsPerBlock)?;
        gpu.max_shared_memory = attribute(hipDeviceAttributeMaxSharedMemoryPerBlock)?;
        gpu.max_grid = [
            attribute(hipDeviceAttributeMaxGridDimX)?,
            attribute(hipDeviceAttributeMaxGridDimY)?,
            attribute(hipDeviceAttributeMaxGridDimZ)?,
        ];
        gpu.driver_version = Version::decode(driver_version).to_string();
        gpu.runtime_version = self.version.to_string();

        // The name comes from libdrm's table of cards, which may be missing or out of date.
        let name = if name.is_empty() {
            format!("AMD GPU ({architecture})")
        } else {
            name
        };
        gpu.architecture = architecture;
        let mut info = DeviceInfo::new(format!("rocm:{device}"), name, DeviceKind::Gpu);
        info.gpu = Some(gpu);
        Ok(info)
    }

    fn name_and_architecture(&self, device: i32) -> Result<(String, String)> {
        #[repr(align(8))]
        struct Properties([u8; 4096]);

        let layout = self.properties_layout;
        // Larger than either layout, in case a release adds fields.
        let mut properties = Properties([0; _]);
        // SAFETY: the buffer is aligned for `hipDeviceProp_t`, and larger.
        let status = unsafe { (self.get_properties)(properties.0.as_mut_ptr().cast(), device) };
        self.check("hipGetDeviceProperties", status)?;
        let filled = &properties.0[..layout.size];
        let string_at = |offset| written_string(&filled[offset..offset + properties::STRING_SIZE]);
        Ok((string_at(layout.name), string_at(layout.gcnArchName)))
    }
}
