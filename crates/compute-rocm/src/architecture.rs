//! Architectures that are safe to compile for. hipRTC kills the process on one that it does not
//! know, so comgr, the compiler library beneath it, is asked first.

use std::ffi::CString;
use std::ptr;

use compute_core::{Error, Result};

use crate::diagnosis::unavailable;
use crate::ffi::comgr::*;
use crate::hip::call;
use crate::installation::Installation;
use crate::library::returned_string;
use crate::platform::Platform;

const TRIPLE: &str = "amdgcn-amd-amdhsa--";

/// A name such as `gfx90a:sramecc+:xnack-` that the installed compiler knows.
pub(crate) struct Architecture(String);

impl Architecture {
    pub(crate) fn checked(installation: &Installation, name: &str) -> Result<Self> {
        let comgr = Comgr::load(installation)?;
        if is_concrete(name) && comgr.knows(name)? {
            return Ok(Self(name.into()));
        }
        Err(unavailable(
            format!(
                "HIP {} cannot compile for {name:?}, only for {}",
                installation.hip.version,
                comgr.processors()?.join(", ")
            ),
            "install a newer ROCm, or set HSA_OVERRIDE_GFX_VERSION to a listed card of the \
             same generation (10.3.0 for gfx1030)",
        ))
    }

    pub(crate) fn name(&self) -> &str {
        &self.0
    }

    /// The name without its features.
    pub(crate) fn processor(&self) -> &str {
        self.0
            .split_once(':')
            .map_or(&self.0, |(processor, _)| processor)
    }
}

/// comgr also lists families such as `gfx11-generic`, on which hipRTC 6.3 exits.
fn is_concrete(name: &str) -> bool {
    !name.contains("generic")
}

struct Comgr {
    functions: ComgrFunctions,
}

impl Comgr {
    fn load(installation: &Installation) -> Result<Self> {
        // Where HIP links comgr, that copy is the one that hipRTC uses.
        let functions = ComgrFunctions::resolve(&installation.library).or_else(|_| {
            let names = Platform::HOST.comgr_names(installation.hip.version);
            installation.companion(&names, |library| ComgrFunctions::resolve(&library))
        });
        let remedy = "install ROCm's comgr package, which hipRTC needs";
        Ok(Self {
            functions: functions.map_err(|reason| unavailable(reason, remedy))?,
        })
    }

    /// Unlike the list of names, this also judges the features: hipRTC crashes on `gfx1100:xnack+`.
    fn knows(&self, architecture: &str) -> Result<bool> {
        let Ok(isa) = CString::new(format!("{TRIPLE}{architecture}")) else {
            return Ok(false);
        };
        let mut metadata = amd_comgr_metadata_node_t::default();
        // SAFETY: the name is a C string, and the node is destroyed once, if it was made.
        unsafe {
            match call!(
                self,
                amd_comgr_get_isa_metadata(isa.as_ptr(), &mut metadata)
            ) {
                Ok(()) => call!(self, amd_comgr_destroy_metadata(metadata)).map(|()| true),
                Err(Error::Vendor {
                    code: AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT,
                    ..
                }) => Ok(false),
                Err(error) => Err(error),
            }
        }
    }

    fn processors(&self) -> Result<Vec<String>> {
        let mut count = 0;
        // SAFETY: it writes one integer.
        unsafe { call!(self, amd_comgr_get_isa_count(&mut count)) }?;
        let mut processors = Vec::new();
        for index in 0..count {
            let mut isa = ptr::null();
            // SAFETY: the index is below the count, and the name it gives is a static string.
            let isa = unsafe {
                call!(self, amd_comgr_get_isa_name(index, &mut isa))?;
                returned_string(isa)
            };
            processors.extend(
                isa.strip_prefix(TRIPLE)
                    .filter(|name| is_concrete(name))
                    .map(Into::into),
            );
        }
        Ok(processors)
    }

    fn check(&self, call: &'static str, code: i32) -> Result<()> {
        if code == AMD_COMGR_STATUS_SUCCESS {
            return Ok(());
        }
        let mut name = ptr::null();
        // SAFETY: it gives a static string, or leaves the pointer null.
        let status = unsafe {
            (self.functions.amd_comgr_status_string)(code, &mut name);
            returned_string(name)
        };
        Err(Error::Vendor { call, status, code })
    }
}
