//! hipRTC.

use std::ffi::{CString, c_char, c_void};
use std::ptr;
use std::sync::{Mutex, PoisonError};

use compute_core::{Error, Result};
use compute_gpu::abilities::Abilities;
use compute_gpu::driver::Compiler;

use crate::architecture::Architecture;
use crate::diagnosis::unavailable;
use crate::ffi::hiprtc::*;
use crate::hip::call;
use crate::installation::Installation;
use crate::library::{returned_string, written_string};
use crate::platform::Platform;

const FIXED_OPTIONS: [&str; 2] = ["-std=c++17", "-O3"];

/// Held for each compile in ROCm 5, whose hipRTC crashes when two threads use it.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub(crate) struct Hiprtc {
    functions: HiprtcFunctions,
    pub(crate) architecture: Architecture,
    abilities: Abilities,
    version: String,
    thread_safe: bool,
}

impl Hiprtc {
    pub(crate) fn new(installation: &Installation, architecture: &str) -> Result<Self> {
        let architecture = Architecture::checked(installation, architecture)?;
        // It is part of HIP's library in ROCm 5, a library of its own in 7, and both in 6.
        let names = Platform::HOST.hiprtc_names(installation.hip.version);
        let functions = installation
            .companion(&names, |library| HiprtcFunctions::resolve(&library))
            .or_else(|reason| HiprtcFunctions::resolve(&installation.library).map_err(|_| reason))
            .map_err(|reason| unavailable(reason, "install ROCm's hipRTC package"))?;
        // `hiprtcVersion` is the same in every release.
        let version = format!(
            "HIP {} {}",
            installation.hip.version,
            FIXED_OPTIONS.join(" ")
        );
        Ok(Self {
            functions,
            abilities: crate::abilities::of(architecture.processor()),
            architecture,
            version,
            thread_safe: installation.hip.version.major >= 6,
        })
    }

    fn all_options(&self, options: &[String]) -> Result<Vec<CString>> {
        let target = format!("--offload-arch={}", self.architecture.name());
        let all = FIXED_OPTIONS
            .into_iter()
            .chain([&target].into_iter().chain(options).map(String::as_str));
        all.map(|option| c_string("an option", option)).collect()
    }

    fn check(&self, call: &'static str, code: i32) -> Result<()> {
        if code == HIPRTC_SUCCESS {
            return Ok(());
        }
        // SAFETY: it returns a static string for any status.
        let status = unsafe { returned_string((self.functions.hiprtcGetErrorString)(code)) };
        Err(Error::Vendor { call, status, code })
    }
}

impl Compiler for Hiprtc {
    fn architecture(&self) -> &str {
        self.architecture.name()
    }

    fn abilities(&self) -> &Abilities {
        &self.abilities
    }

    fn version(&self) -> &str {
        &self.version
    }

    fn compile(&self, name: &str, source: &str, options: &[String]) -> Result<Vec<u8>> {
        let options = self.all_options(options)?;
        let wait = || ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let _turn = (!self.thread_safe).then(wait);
        let program = Program::new(self, name, source)?;
        match program.compile(&options) {
            Ok(()) => program.code(),
            Err(Error::Vendor {
                code: HIPRTC_ERROR_COMPILATION | HIPRTC_ERROR_INVALID_OPTION,
                ..
            }) => Err(Error::Compile {
                name: name.into(),
                architecture: self.architecture.name().into(),
                log: program.log()?,
            }),
            Err(error) => Err(error),
        }
    }
}

struct Program<'a> {
    hiprtc: &'a Hiprtc,
    handle: *mut c_void,
}

impl<'a> Program<'a> {
    fn new(hiprtc: &'a Hiprtc, name: &str, source: &str) -> Result<Self> {
        // hipRTC writes the source to a temporary file of this name.
        let name = name.replace(
            |c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-',
            "_",
        );
        let (name, source) = (
            c_string("the name", &name)?,
            c_string("the source", source)?,
        );
        let (mut handle, none) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: both are C strings, which it copies, and there are no headers.
        unsafe {
            call!(
                hiprtc,
                hiprtcCreateProgram(&mut handle, source.as_ptr(), name.as_ptr(), 0, none, none)
            )
        }?;
        Ok(Self { hiprtc, handle })
    }

    fn compile(&self, options: &[CString]) -> Result<()> {
        let mut options: Vec<*const c_char> =
            options.iter().map(|option| option.as_ptr()).collect();
        let count = i32::try_from(options.len()).unwrap_or(i32::MAX);
        // SAFETY: there are at least `count` C strings, and the architecture among them was checked.
        unsafe {
            call!(
                self.hiprtc,
                hiprtcCompileProgram(self.handle, count, options.as_mut_ptr())
            )
        }
    }

    fn code(&self) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is alive, and the buffer has the size that it asked for.
        unsafe {
            call!(self.hiprtc, hiprtcGetCodeSize(self.handle, &mut size))?;
            let mut code = vec![0_u8; size];
            call!(
                self.hiprtc,
                hiprtcGetCode(self.handle, code.as_mut_ptr().cast())
            )?;
            Ok(code)
        }
    }

    fn log(&self) -> Result<String> {
        let mut size = 0;
        // SAFETY: as for the code, with room for a NUL that the size may not count.
        unsafe {
            call!(self.hiprtc, hiprtcGetProgramLogSize(self.handle, &mut size))?;
            let mut log = vec![0_u8; size + 1];
            call!(
                self.hiprtc,
                hiprtcGetProgramLog(self.handle, log.as_mut_ptr().cast())
            )?;
            Ok(written_string(&log))
        }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is alive until here. Nothing can be done about a failure.
        unsafe { (self.hiprtc.functions.hiprtcDestroyProgram)(&mut self.handle) };
    }
}

fn c_string(what: &str, text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| Error::InvalidArgument {
        op: "compile",
        detail: format!("{what} has a NUL at byte {}", error.nul_position()),
    })
}
