//! Matrix products through cuBLASLt, the library on which cuBLAS's own GEMMs are built.

mod api;
mod recipe;

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr;

use api::{Api, Object, check};
use compute_core::{DType, Error, Result};
use compute_gpu::blas::{Blas, Gemm};
use compute_gpu::driver::{DevicePtr, Handle};
use recipe::{Kind, Recipe};

/// Past this many recipes, of about 2 KiB each, all are forgotten.
const MOST_RECIPES: usize = 4096;

struct CublasLt {
    api: &'static Api,
    handle: Object,
    stream: Handle,
    workspace: DevicePtr,
    workspace_size: usize,
    /// `None` where the library has no algorithm.
    recipes: HashMap<Kind, Option<Recipe>>,
}

// SAFETY: cuBLASLt's objects belong to no thread, and these are only reached through `&mut self`.
unsafe impl Send for CublasLt {}

/// Loads the library and creates a handle.
///
/// # Safety
/// The device must be bound. The stream and workspace must be its own, and outlive the handle.
pub(crate) unsafe fn open(
    architecture: &str,
    stream: Handle,
    workspace: DevicePtr,
    workspace_size: usize,
) -> Result<Box<dyn Blas>> {
    let api = Api::get(architecture)?;
    let mut handle = ptr::null_mut();
    // SAFETY: the call writes one pointer.
    check("cublasLtCreate", unsafe {
        (api.cublasLtCreate)(&mut handle)
    })?;
    Ok(Box::new(CublasLt {
        api,
        handle,
        stream,
        workspace,
        workspace_size,
        recipes: HashMap::new(),
    }))
}

impl CublasLt {
    fn recipe(&mut self, gemm: &Gemm) -> Option<&Recipe> {
        let kind = Kind::of(gemm)?;
        if self.recipes.len() >= MOST_RECIPES {
            self.recipes.clear();
        }
        // SAFETY: the handle is alive, and the runtime binds the device before it calls us.
        let find =
            || unsafe { Recipe::find(self.api, self.handle, &kind, gemm, self.workspace_size) };
        // The library also reports a call that it has no kernel for as an error.
        self.recipes
            .entry(kind)
            .or_insert_with(|| find().ok().flatten())
            .as_ref()
    }
}

impl Blas for CublasLt {
    fn name(&self) -> String {
        // SAFETY: the call takes nothing.
        let version = unsafe { (self.api.cublasLtGetVersion)() };
        format!(
            "cuBLASLt {}.{}.{}",
            version / 10000,
            version / 100 % 100,
            version % 100
        )
    }

    fn accepts(&mut self, gemm: &Gemm) -> bool {
        self.recipe(gemm).is_some()
    }

    unsafe fn set_stream(&mut self, stream: Handle) -> Result<()> {
        self.stream = stream;
        Ok(())
    }

    unsafe fn gemm(&mut self, gemm: &Gemm) -> Result<()> {
        let Self {
            api,
            handle,
            stream,
            workspace,
            workspace_size,
            ..
        } = *self;
        let recipe = self.recipe(gemm).ok_or_else(|| Error::Unsupported {
            device: "cuBLASLt".into(),
            what: format!("{gemm:?}"),
        })?;
        if let Some(bias) = gemm.bias {
            recipe.operation.set(api::OPERATION_BIAS_POINTER, bias)?;
        }
        let wide = [gemm.alpha, gemm.beta];
        let narrow = wide.map(|factor| factor as f32);
        let [alpha, beta]: [*const c_void; 2] = if gemm.input == DType::F64 {
            wide.each_ref().map(|factor| ptr::from_ref(factor).cast())
        } else {
            narrow.each_ref().map(|factor| ptr::from_ref(factor).cast())
        };
        let [a, b, c] = recipe.layouts.each_ref().map(|layout| layout.object);
        // SAFETY: the recipe describes this call's matrices, which the caller vouches for. The
        // factors have the recipe's scale type, and are read before the call returns.
        let status = unsafe {
            (api.cublasLtMatmul)(
                handle,
                recipe.operation.object,
                alpha,
                gemm.a.address,
                a,
                gemm.b.address,
                b,
                beta,
                gemm.c.address,
                c,
                gemm.c.address,
                c,
                &recipe.algorithm,
                workspace,
                workspace_size,
                stream.0,
            )
        };
        check("cublasLtMatmul", status)
    }
}

impl Drop for CublasLt {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and is not used again.
        unsafe { (self.api.cublasLtDestroy)(self.handle) };
    }
}
