//! Kernel sources, and the bounded set of ways in which each is compiled.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::sync::Mutex;

use compute_core::{DType, Scalar};

use crate::abilities::TileUnit;
use crate::parallel::lock;

/// The source that comes before every kernel of ours, and before a user's if they want it.
pub(crate) const PRELUDE: &str = concat!(
    include_str!("../../kernels/prelude.hip"),
    include_str!("../../kernels/lanes.hip"),
);
/// What only our own kernels get after it.
const MEMORY: &str = include_str!("../../kernels/memory.hip");
/// For the families that take both floats and integers.
pub(super) const NUMBER: &str = include_str!("../../kernels/number.hip");

const MAX_PARAMETERS: usize = 14;

/// Defines the struct that specialises a family. A kernel knows each field as a macro, whose name
/// is the field's in capitals.
macro_rules! parameters {
    ($(#[$doc:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $kind:ty),* $(,)?
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        $visibility struct $name {
            $($(#[$field_doc])* $visibility $field: $kind),*
        }

        impl $crate::plan::module::Specialisation for $name {
            const FIELDS: &[$crate::plan::module::Field] = &[$($crate::plan::module::Field {
                name: stringify!($field),
                label: <$kind as $crate::plan::module::Value>::label,
            }),*];

            #[inline]
            fn codes(self) -> impl IntoIterator<Item = u16> {
                [$($crate::plan::module::Value::code(self.$field)),*]
            }
        }
    };
}
pub(crate) use parameters;

/// What [`parameters`] implements.
pub(crate) trait Specialisation {
    const FIELDS: &[Field];

    fn codes(self) -> impl IntoIterator<Item = u16>;
}

#[derive(Debug)]
pub(crate) struct Field {
    pub(crate) name: &'static str,
    pub(crate) label: fn(&str, u16) -> String,
}

/// A type that a parameter may have.
pub(crate) trait Value {
    /// The macro's value.
    fn code(self) -> u16;

    /// Its part of a module's name.
    fn label(field: &str, code: u16) -> String {
        format!("{field}{code}")
    }
}

impl Value for bool {
    fn code(self) -> u16 {
        self.into()
    }
}

impl Value for u32 {
    fn code(self) -> u16 {
        (self as usize).code()
    }
}

impl Value for usize {
    fn code(self) -> u16 {
        u16::try_from(self).expect("a parameter is one of a few small numbers")
    }
}

impl Value for TileUnit {
    fn code(self) -> u16 {
        self as u16
    }
}

impl Value for DType {
    fn code(self) -> u16 {
        dtype_code(self) as u16
    }

    fn label(_: &str, code: u16) -> String {
        DTYPES[usize::from(code)].to_string()
    }
}

/// A kernel source, which `P` specialises. It must be a `static`: its address is its identity.
#[derive(Debug)]
pub(crate) struct Family<P> {
    source: Source,
    parameters: PhantomData<fn(P)>,
}

#[derive(Debug)]
struct Source {
    name: &'static str,
    files: &'static [&'static str],
    fields: &'static [Field],
}

impl<P: Specialisation> Family<P> {
    /// `files` follow the prelude, in order.
    pub(crate) const fn new(name: &'static str, files: &'static [&'static str]) -> Self {
        assert!(P::FIELDS.len() <= MAX_PARAMETERS);
        let fields = P::FIELDS;
        Self {
            source: Source {
                name,
                files,
                fields,
            },
            parameters: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn module(&'static self, parameters: P) -> Module {
        let mut codes = [0; MAX_PARAMETERS];
        for (slot, code) in codes.iter_mut().zip(parameters.codes()) {
            *slot = code;
        }
        let source = &self.source;
        Module { source, codes }
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Source {}

impl Hash for Source {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// One unit of compilation. It is cheap to copy and to hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Module {
    source: &'static Source,
    codes: [u16; MAX_PARAMETERS],
}

impl Module {
    /// The module with `text` before its family's files. Like its machine code, it is kept for good.
    pub(crate) fn after(self, text: String) -> Self {
        static MADE: Mutex<BTreeMap<(&str, String), &Source>> = Mutex::new(BTreeMap::new());
        let source = *lock(&MADE)
            .entry((self.source.name, text))
            .or_insert_with_key(|(_, text)| {
                let files = [&[&*text.clone().leak()], self.source.files]
                    .concat()
                    .leak();
                Box::leak(Box::new(Source {
                    files,
                    ..*self.source
                }))
            });
        Self { source, ..self }
    }

    pub(crate) fn family(&self) -> &'static str {
        self.source.name
    }

    /// A name fit for a file, such as `norm-f32-vectors4-edges0`.
    pub(crate) fn name(&self) -> String {
        let labels = self
            .fields()
            .map(|(field, code)| format!("-{}", (field.label)(field.name, code)));
        self.source.name.to_owned() + &labels.collect::<String>()
    }

    pub(crate) fn source(&self) -> String {
        PRELUDE.to_owned() + MEMORY + &self.source.files.concat()
    }

    pub(crate) fn options(&self, wave_size: u32) -> Vec<String> {
        self.fields()
            .map(|(field, code)| format!("-D{}={code}", field.name.to_uppercase()))
            .chain([format!("-DWAVE_SIZE={wave_size}")])
            .collect()
    }

    fn fields(&self) -> impl Iterator<Item = (&'static Field, u16)> {
        self.source.fields.iter().zip(self.codes)
    }
}

/// In the order of the prelude's `Dtype`.
pub(crate) const DTYPES: [DType; 10] = {
    use DType::{BF16, F8E4M3, F16, F32, F64, I16, I32, I64, U8, U32};
    [U8, U32, I16, I32, I64, F8E4M3, F16, BF16, F32, F64]
};

/// The number by which the prelude knows a dtype.
#[inline]
pub(crate) fn dtype_code(dtype: DType) -> u32 {
    let code = DTYPES.iter().position(|&known| known == dtype);
    code.expect("a test holds the prelude to every dtype") as u32
}

/// `NumberOf` in `number.hip`.
pub(super) fn number_of(dtype: DType) -> DType {
    match dtype {
        DType::F16 | DType::BF16 => DType::F32,
        _ if dtype.is_integer() => DType::I64,
        _ => dtype,
    }
}

/// The prelude's `Scalar`: `value` in the precision that `dtype` computes in.
pub(crate) fn scalar(value: f64, dtype: DType) -> [u8; 8] {
    Scalar::Float(value).to_bytes(if dtype == DType::F64 {
        dtype
    } else {
        DType::F32
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prelude_has_each_dtype_under_its_code() {
        for &dtype in DType::ALL {
            let name = match dtype {
                DType::F32 => "float",
                DType::F64 => "double",
                _ => dtype.name(),
            };
            let line = format!("Dtype<{}> {{ typedef {name} Type; }}", dtype_code(dtype));
            assert!(PRELUDE.contains(&line), "{line}");
        }
    }

    #[test]
    fn a_field_is_a_macro_and_a_part_of_the_name() {
        parameters! {
            struct Parameters { dtype: DType, along_k: bool, rows: usize }
        }
        static FAMILY: Family<Parameters> = Family::new("test", &[]);
        let module = FAMILY.module(Parameters {
            rows: 8,
            along_k: true,
            dtype: DType::BF16,
        });
        assert_eq!(module.name(), "test-bf16-along_k1-rows8");
        let options = ["-DDTYPE=7", "-DALONG_K=1", "-DROWS=8", "-DWAVE_SIZE=64"];
        assert_eq!(module.options(64), options);
    }
}
