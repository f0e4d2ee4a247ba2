//! The descriptors and algorithm for one kind of call.

use std::ffi::c_int;
use std::ptr;

use compute_core::op::{Activation, GeluForm};
use compute_core::{DType, Result};
use compute_gpu::blas::{Gemm, Matrix};

use super::api::{self, Api, Destroy, Heuristic, Object, SetAttribute, check};

/// The largest alignment that cuBLASLt tells from others, in bytes.
const FULL_ALIGNMENT: u64 = 256;

/// All of a call that the choice of algorithm depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Kind {
    input: DType,
    output: DType,
    sizes: [i32; 3],
    batch: i32,
    /// `a`, `b` and `c`, with each address reduced to its alignment.
    matrices: [Matrix; 3],
    compute_type: c_int,
    epilogue: u32,
}

impl Kind {
    /// `None` if cuBLASLt cannot run the call within the accuracy contract.
    pub(super) fn of(gemm: &Gemm) -> Option<Self> {
        let aligned = |matrix: Matrix, dtype: DType| {
            let starts = matrix.address
                | (matrix.batch_stride as u64 * dtype.size() as u64)
                | FULL_ALIGNMENT;
            Matrix {
                address: 1 << starts.trailing_zeros(),
                ..matrix
            }
        };
        let matrices = [
            aligned(gemm.a, gemm.input),
            aligned(gemm.b, gemm.input),
            aligned(gemm.c, gemm.output),
        ];
        // The pedantic types keep the environment from turning on TF32 or emulation.
        let compute_type = match gemm.input {
            DType::F64 => api::COMPUTE_64F_PEDANTIC,
            DType::F32 if gemm.allow_tf32 => api::COMPUTE_32F_FAST_TF32,
            DType::F32 => api::COMPUTE_32F_PEDANTIC,
            _ => api::COMPUTE_32F,
        };
        Some(Self {
            input: gemm.input,
            output: gemm.output,
            sizes: [gemm.m, gemm.k, gemm.n],
            batch: gemm.batch,
            matrices,
            compute_type,
            epilogue: epilogue(gemm, &matrices)?,
        })
    }
}

fn epilogue(gemm: &Gemm, matrices: &[Matrix; 3]) -> Option<u32> {
    let activation = match gemm.activation {
        None if gemm.bias.is_none() => return Some(api::EPILOGUE_NONE),
        None => 0,
        // Its tanh has 11 good bits. It turns -inf into NaN, but then the sum has overflowed.
        Some(Activation::Gelu(GeluForm::Tanh)) if gemm.output.is_half() => api::EPILOGUE_GELU,
        Some(Activation::Relu) => api::EPILOGUE_RELU,
        Some(_) => return None,
    };
    // With an epilogue it does not cut k in f32: on an H100, 128 x 1536 x 384 took 29 us, not 13.
    if !gemm.input.is_half() && i64::from(gemm.m) * i64::from(gemm.n) < 1 << 19 {
        return None;
    }
    // For other layouts it may round the product, and apply the epilogue in a second kernel.
    let in_vectors = |count: i32| (count as usize * gemm.input.size()).is_multiple_of(16);
    let regular = matrices
        .iter()
        .all(|matrix| matrix.address >= 16 && in_vectors(matrix.leading))
        && in_vectors(gemm.m)
        && in_vectors(gemm.k)
        && gemm.n > 1
        && gemm.bias.is_none_or(|bias| bias.is_multiple_of(16));
    regular.then_some(activation | gemm.bias.map_or(0, |_| api::EPILOGUE_BIAS))
}

/// One of cuBLASLt's objects that live on the host.
pub(super) struct Descriptor {
    pub(super) object: Object,
    set: SetAttribute,
    destroy: Destroy,
}

impl Descriptor {
    /// `create` must write an object that `set` and `destroy` take.
    fn new(
        call: &'static str,
        set: SetAttribute,
        destroy: Destroy,
        create: impl FnOnce(&mut Object) -> c_int,
    ) -> Result<Self> {
        let mut object = ptr::null_mut();
        check(call, create(&mut object))?;
        Ok(Self {
            object,
            set,
            destroy,
        })
    }

    pub(super) fn set<T: Copy>(&self, attribute: c_int, value: T) -> Result<()> {
        // SAFETY: the object is alive, and the library checks the value's size and copies it.
        let status = unsafe {
            (self.set)(
                self.object,
                attribute,
                (&raw const value).cast(),
                size_of::<T>(),
            )
        };
        check("setting a cuBLASLt attribute", status)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and queued work does not refer to it.
        unsafe { (self.destroy)(self.object) };
    }
}

pub(super) struct Recipe {
    pub(super) operation: Descriptor,
    /// Of `a`, `b` and `c`.
    pub(super) layouts: [Descriptor; 3],
    pub(super) algorithm: [u64; 8],
}

impl Recipe {
    /// Asks the library for its first choice. It is never timed, so that it is the same every run.
    ///
    /// # Safety
    /// `handle` must be alive, and its device bound.
    pub(super) unsafe fn find(
        api: &Api,
        handle: Object,
        kind: &Kind,
        gemm: &Gemm,
        workspace_size: usize,
    ) -> Result<Option<Self>> {
        let [m, k, n] = kind.sizes;
        let [a, b, c] = kind.matrices;
        let operation = operation(api, kind)?;
        if let Some(bias) = gemm.bias {
            operation.set(api::OPERATION_BIAS_POINTER, bias)?;
        }
        let layouts = [
            layout(api, kind.input, a, (m, k), kind.batch)?,
            layout(api, kind.input, b, (k, n), kind.batch)?,
            layout(api, kind.output, c, (m, n), kind.batch)?,
        ];
        let preference = preference(api, kind, workspace_size)?;
        let [a, b, c] = layouts.each_ref().map(|layout| layout.object);
        let (mut first, mut found) = (Heuristic::default(), 0);
        // SAFETY: the objects are alive, and there is room for the one result asked for.
        let status = unsafe {
            (api.cublasLtMatmulAlgoGetHeuristic)(
                handle,
                operation.object,
                a,
                b,
                c,
                c,
                preference.object,
                1,
                &mut first,
                &mut found,
            )
        };
        check("cublasLtMatmulAlgoGetHeuristic", status)?;
        let algorithm = first.algorithm;
        Ok((found == 1 && first.status == 0).then_some(Self {
            operation,
            layouts,
            algorithm,
        }))
    }
}

fn operation(api: &Api, kind: &Kind) -> Result<Descriptor> {
    let scale = api::data_type(if kind.input == DType::F64 {
        DType::F64
    } else {
        DType::F32
    });
    // SAFETY: the call writes one pointer.
    let create = |object: &mut Object| unsafe {
        (api.cublasLtMatmulDescCreate)(object, kind.compute_type, scale)
    };
    let operation = Descriptor::new(
        "cublasLtMatmulDescCreate",
        api.cublasLtMatmulDescSetAttribute,
        api.cublasLtMatmulDescDestroy,
        create,
    )?;
    operation.set(
        api::OPERATION_TRANSPOSE_A,
        i32::from(kind.matrices[0].transposed),
    )?;
    operation.set(
        api::OPERATION_TRANSPOSE_B,
        i32::from(kind.matrices[1].transposed),
    )?;
    operation.set(api::OPERATION_EPILOGUE, kind.epilogue)?;
    Ok(operation)
}

/// `shape` is the matrix's after any transposition.
fn layout(
    api: &Api,
    dtype: DType,
    matrix: Matrix,
    shape: (i32, i32),
    batch: i32,
) -> Result<Descriptor> {
    let (rows, columns) = if matrix.transposed {
        (shape.1, shape.0)
    } else {
        shape
    };
    let (data_type, leading) = (api::data_type(dtype), matrix.leading.into());
    // SAFETY: the call writes one pointer.
    let create = |object: &mut Object| unsafe {
        (api.cublasLtMatrixLayoutCreate)(object, data_type, rows as u64, columns as u64, leading)
    };
    let layout = Descriptor::new(
        "cublasLtMatrixLayoutCreate",
        api.cublasLtMatrixLayoutSetAttribute,
        api.cublasLtMatrixLayoutDestroy,
        create,
    )?;
    layout.set(api::LAYOUT_BATCH_COUNT, batch)?;
    layout.set(api::LAYOUT_BATCH_STRIDE, matrix.batch_stride)?;
    Ok(layout)
}

fn preference(api: &Api, kind: &Kind, workspace_size: usize) -> Result<Descriptor> {
    // SAFETY: the call writes one pointer.
    let create = |object: &mut Object| unsafe { (api.cublasLtMatmulPreferenceCreate)(object) };
    let preference = Descriptor::new(
        "cublasLtMatmulPreferenceCreate",
        api.cublasLtMatmulPreferenceSetAttribute,
        api.cublasLtMatmulPreferenceDestroy,
        create,
    )?;
    preference.set(api::PREFERENCE_WORKSPACE, workspace_size as u64)?;
    // Both add the parts of a split k in a fixed order, but one keeps them in the output's dtype.
    let in_place = if kind.output.is_half() {
        0
    } else {
        api::REDUCTION_IN_PLACE
    };
    preference.set(
        api::PREFERENCE_REDUCTIONS,
        api::REDUCTION_IN_COMPUTE_TYPE | in_place,
    )?;
    let [a, b, c] = kind.matrices;
    for (attribute, matrix) in api::PREFERENCE_ALIGNMENTS.into_iter().zip([a, b, c, c]) {
        preference.set(attribute, matrix.address as u32)?;
    }
    Ok(preference)
}
