//! rocBLAS.

use std::ffi::c_void;
use std::ptr;

use compute_core::{DType, Error, Result};
use compute_gpu::blas::{Blas, Gemm, Matrix};
use compute_gpu::driver::{DevicePtr, Driver, Handle};

use crate::architecture::Architecture;
use crate::ffi::hip;
use crate::ffi::rocblas::*;
use crate::hip::{Hip, call, device_pointer, pointer};
use crate::installation::Installation;
use crate::library::{Library, returned_string, written_string};
use crate::platform::Platform;
use crate::tensile;

/// What HIP says when it refuses a launch. rocBLAS may then report success all the same:
/// <https://github.com/ROCm/TheRock/issues/7271>. Other errors, such as a kernel that is not in the
/// first module searched, are ones that it recovers from.
const REFUSED_LAUNCH: [i32; 6] = [
    hip::hipErrorInvalidValue,
    hip::hipErrorInvalidConfiguration,
    hip::hipErrorInvalidDeviceFunction,
    hip::hipErrorNoBinaryForGpu,
    hip::hipErrorLaunchOutOfResources,
    hip::hipErrorLaunchFailure,
];

/// Covers the 32 or 128 MiB that a rocBLAS handle starts with, and hipBLASLt's 26 MB.
const HANDLE_MEMORY: usize = 192 << 20;

/// The library, known to have kernels for one card.
pub(crate) struct Rocblas {
    functions: RocblasFunctions,
    hip: &'static Hip,
    version: String,
    device: String,
}

/// ROCm 7.1's SGEMM returns garbage on Strix Halo, with no error:
/// <https://github.com/ROCm/rocBLAS/issues/1680>.
fn is_reported_wrong(version: &str, processor: &str) -> bool {
    processor == "gfx1151" && version.starts_with("5.1.")
}

impl Rocblas {
    /// The first usable one: wheels bring a rocBLAS for each family of cards.
    pub(crate) fn load(
        installation: &'static Installation,
        device: &str,
        architecture: &Architecture,
    ) -> Result<Self> {
        let names = Platform::HOST.rocblas_names(installation.hip.version);
        let from = |library| Self::of(&library, &installation.hip, device, architecture);
        installation
            .companion(&names, from)
            .map_err(|detail| Error::Backend {
                device: device.into(),
                detail,
            })
    }

    fn of(
        library: &Library,
        hip: &'static Hip,
        device: &str,
        architecture: &Architecture,
    ) -> Result<Self, String> {
        let mut rocblas = Self {
            functions: RocblasFunctions::resolve(library)?,
            hip,
            version: String::new(),
            device: device.into(),
        };

        let mut text = [0_u8; 256];
        // SAFETY: it writes no more than the size that it is given.
        unsafe {
            call!(
                rocblas,
                rocblas_get_version_string(text.as_mut_ptr().cast(), text.len())
            )
        }
        .map_err(|error| error.to_string())?;
        // A commit follows the three numbers.
        rocblas.version = written_string(&text)
            .split('.')
            .take(3)
            .collect::<Vec<_>>()
            .join(".");

        let folder = tensile::folder(&library.file_of("rocblas_create_handle"), &rocblas.version);
        let processor = architecture.processor();
        if !tensile::has_kernels(&folder, architecture.name()) {
            let (version, folder) = (&rocblas.version, folder.display());
            return Err(format!(
                "rocBLAS {version} has no kernels for {processor} in {folder}"
            ));
        }
        if is_reported_wrong(&rocblas.version, processor) {
            let version = &rocblas.version;
            return Err(format!(
                "rocBLAS {version} is reported to give wrong results on {processor}"
            ));
        }
        Ok(rocblas)
    }

    /// Does what creating a handle will. Where rocBLAS uses hipBLASLt, that ends the process
    /// if it cannot allocate, or if a capture on any thread forbids its blocking fill.
    pub(crate) fn rehearse_opening(&self, driver: &dyn Driver) -> Result<()> {
        let memory = driver.alloc(HANDLE_MEMORY)?;
        // SAFETY: the memory is larger than the fill, and freeing it waits for that.
        unsafe {
            let filled = call!(self.hip, hipMemset(device_pointer(memory), 0, 4));
            filled.and(driver.free(memory))
        }
    }

    /// # Safety
    /// The device must be bound, and the stream and workspace must outlive the handle.
    pub(crate) unsafe fn open(
        self,
        stream: Handle,
        workspace: DevicePtr,
        size: usize,
    ) -> Result<RocblasHandle> {
        let mut handle = ptr::null_mut();
        // SAFETY: the caller vouches for the stream and workspace; a failure drops the new handle.
        unsafe {
            call!(self, rocblas_create_handle(&mut handle))?;
            let opened = RocblasHandle {
                rocblas: self,
                handle: Handle(handle.expose_provenance()),
            };
            let rocblas = &opened.rocblas;
            call!(rocblas, rocblas_set_stream(handle, pointer(stream)))?;
            // Atomics would make the order of a sum, and so its bits, vary from run to run.
            call!(
                rocblas,
                rocblas_set_atomics_mode(handle, rocblas_atomics_not_allowed)
            )?;
            call!(
                rocblas,
                rocblas_set_workspace(handle, device_pointer(workspace), size)
            )?;
            Ok(opened)
        }
    }

    fn data_type(&self, dtype: DType) -> Result<i32> {
        match dtype {
            DType::F16 => Ok(rocblas_datatype_f16_r),
            DType::BF16 => Ok(rocblas_datatype_bf16_r),
            DType::F32 => Ok(rocblas_datatype_f32_r),
            DType::F64 => Ok(rocblas_datatype_f64_r),
            _ => Err(Error::Unsupported {
                device: self.device.clone(),
                what: format!("a GEMM in {dtype}"),
            }),
        }
    }

    fn check(&self, call: &'static str, code: i32) -> Result<()> {
        if code == rocblas_status_success {
            return Ok(());
        }
        self.hip.take_last_error();
        // SAFETY: it returns a static string for any status.
        let status = unsafe { returned_string((self.functions.rocblas_status_to_string)(code)) };
        Err(Error::Vendor { call, status, code })
    }
}

pub(crate) struct RocblasHandle {
    rocblas: Rocblas,
    handle: Handle,
}

impl Blas for RocblasHandle {
    fn name(&self) -> String {
        format!("rocBLAS {}", self.rocblas.version)
    }

    unsafe fn set_stream(&mut self, stream: Handle) -> Result<()> {
        let (handle, stream) = (pointer(self.handle), pointer(stream));
        // SAFETY: the caller vouches for the stream.
        unsafe { call!(self.rocblas, rocblas_set_stream(handle, stream)) }
    }

    // `allow_tf32` is a permission, which is not used: rocBLAS stays in its exact math mode.
    unsafe fn gemm(&mut self, gemm: &Gemm) -> Result<()> {
        let (input, output) = (
            self.rocblas.data_type(gemm.input)?,
            self.rocblas.data_type(gemm.output)?,
        );
        let narrow = [gemm.alpha as f32, gemm.beta as f32];
        let (compute_type, [alpha, beta]): (_, [*const c_void; 2]) = if gemm.input == DType::F64 {
            (
                rocblas_datatype_f64_r,
                [&gemm.alpha, &gemm.beta].map(|x| ptr::from_ref(x).cast()),
            )
        } else {
            (
                rocblas_datatype_f32_r,
                narrow.each_ref().map(|x| ptr::from_ref(x).cast()),
            )
        };
        let operation = |matrix: &Matrix| {
            if matrix.transposed {
                rocblas_operation_transpose
            } else {
                rocblas_operation_none
            }
        };
        let (Gemm { a, b, c, .. }, hip) = (gemm, self.rocblas.hip);
        // An error that was left from before would look like this call's.
        hip.take_last_error();
        // SAFETY: the caller vouches for the matrices. The scalars have the compute type, and are
        // read before this returns.
        #[rustfmt::skip]
        let queued = unsafe {
            call!(self.rocblas, rocblas_gemm_strided_batched_ex(
                pointer(self.handle), operation(a), operation(b), gemm.m, gemm.n, gemm.k,
                alpha,
                device_pointer(a.address), input, a.leading, a.batch_stride,
                device_pointer(b.address), input, b.leading, b.batch_stride,
                beta,
                device_pointer(c.address), output, c.leading, c.batch_stride,
                device_pointer(c.address), output, c.leading, c.batch_stride,
                gemm.batch, compute_type, rocblas_gemm_algo_standard, 0, rocblas_gemm_flags_none,
            ))
        };
        queued?;
        let status = hip.take_last_error();
        if REFUSED_LAUNCH.contains(&status) {
            let status = hip.status_name(status);
            return Err(Error::Backend {
                device: self.rocblas.device.clone(),
                detail: format!("rocBLAS reported success, but its launch gave {status}"),
            });
        }
        Ok(())
    }
}

impl Drop for RocblasHandle {
    fn drop(&mut self) {
        // SAFETY: the handle is alive until here. Nothing can be done about a failure.
        unsafe { (self.rocblas.functions.rocblas_destroy_handle)(pointer(self.handle)) };
    }
}

#[cfg(test)]
mod tests {
    use super::is_reported_wrong;

    #[test]
    fn only_the_reported_release_and_card_are_avoided() {
        assert!(is_reported_wrong("5.1.0", "gfx1151"));
        assert!(!is_reported_wrong("5.10.0", "gfx1151"));
        assert!(!is_reported_wrong("5.1.0", "gfx1100"));
    }
}
