//! Kernel sources, and the bounded set of ways in which each is compiled.

use std::hash::{Hash, Hasher};

use compute_core::{DType, Scalar};

/// The source that comes before every kernel of ours, and before a user's if they want it.
pub(crate) const PRELUDE: &str = include_str!("../../kernels/prelude.hip");

const MAX_PARAMETERS: usize = 10;

/// A kernel source, with the names of the macros that specialise it.
#[derive(Debug)]
pub(crate) struct Family {
    pub(crate) name: &'static str,
    /// The files that follow the prelude, in order.
    pub(crate) sources: &'static [&'static str],
    pub(crate) parameters: &'static [&'static str],
}

impl Family {
    /// The module with one value for each parameter. The family must be a `static`.
    pub(crate) fn module<const N: usize>(&'static self, given: [u32; N]) -> Module {
        debug_assert_eq!(N, self.parameters.len(), "parameters of {}", self.name);
        let mut values = [0; MAX_PARAMETERS];
        values[..N].copy_from_slice(&given);
        Module {
            family: self,
            values,
        }
    }
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Family {}

impl Hash for Family {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// One unit of compilation. It is cheap to copy and to hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Module {
    family: &'static Family,
    values: [u32; MAX_PARAMETERS],
}

impl Module {
    /// A name fit for a file, such as `norm-f32-vectors4-edges0`.
    pub(crate) fn name(&self) -> String {
        let parts = self.defines().map(|(parameter, value)| {
            match DType::ALL
                .get(value as usize)
                .filter(|_| parameter.ends_with("DTYPE"))
            {
                Some(dtype) => format!("-{dtype}"),
                None => format!("-{}{value}", parameter.to_lowercase()),
            }
        });
        self.family.name.to_owned() + &parts.collect::<String>()
    }

    pub(crate) fn source(&self) -> String {
        PRELUDE.to_owned() + &self.family.sources.concat()
    }

    pub(crate) fn options(&self, wave_size: u32) -> Vec<String> {
        let defines = self.defines().chain([("WAVE_SIZE", wave_size)]);
        defines
            .map(|(parameter, value)| format!("-D{parameter}={value}"))
            .collect()
    }

    fn defines(&self) -> impl Iterator<Item = (&'static str, u32)> {
        self.family.parameters.iter().copied().zip(self.values)
    }
}

/// The number by which the prelude knows a dtype: its place in `DType::ALL`.
pub(crate) fn dtype_code(dtype: DType) -> u32 {
    dtype as u32
}

/// The prelude's `Scalar`: `value` in the precision that `dtype` computes in.
pub(crate) fn scalar(value: f64, dtype: DType) -> [u8; 8] {
    Scalar::Float(value).to_bytes(if dtype == DType::F64 {
        dtype
    } else {
        DType::F32
    })
}
