//! NVRTC. It makes cubins, not PTX, so a load needs no second compiler in the driver.

use std::ffi::{CString, c_char};
use std::path::PathBuf;
use std::ptr;

use compute_core::{Error, Result};
use compute_gpu::abilities::Abilities;
use compute_gpu::driver::Compiler;
use once_cell::sync::OnceCell;

use crate::api::{Object, call};
use crate::library::{self, symbols, text, unavailable};

symbols!(Functions {
    nvrtcVersion(*mut i32, *mut i32) -> i32;
    nvrtcGetErrorString(i32) -> *const c_char;
    nvrtcGetNumSupportedArchs(*mut i32) -> i32;
    nvrtcGetSupportedArchs(*mut i32) -> i32;
    nvrtcCreateProgram(
        *mut Object, *const c_char, *const c_char, i32, *const *const c_char, *const *const c_char
    ) -> i32;
    nvrtcDestroyProgram(*mut Object) -> i32;
    nvrtcCompileProgram(Object, i32, *const *const c_char) -> i32;
    nvrtcGetCUBINSize(Object, *mut usize) -> i32;
    nvrtcGetCUBIN(Object, *mut c_char) -> i32;
    nvrtcGetProgramLogSize(Object, *mut usize) -> i32;
    nvrtcGetProgramLog(Object, *mut c_char) -> i32;
});

const NVRTC_ERROR_INVALID_OPTION: i32 = 5;
const NVRTC_ERROR_COMPILATION: i32 = 6;
const NVRTC_ERROR_BUILTIN_OPERATION_FAILURE: i32 = 7;

/// Each major release, the newest first, with its library's name on Linux and on Windows.
const RELEASES: [(i32, &str, &str); 3] = [
    (13, "libnvrtc.so.13", "nvrtc64_130_0.dll"),
    (12, "libnvrtc.so.12", "nvrtc64_120_0.dll"),
    (11, "libnvrtc.so.11.2", "nvrtc64_112_0.dll"),
];

/// NVRTC optimises by default. The second option makes lambdas and helpers device code.
const FIXED_OPTIONS: [&str; 2] = ["--std=c++17", "--device-as-default-execution-space"];

pub(crate) struct Nvrtc {
    functions: Functions,
    pub(crate) path: PathBuf,
    pub(crate) version: String,
}

impl Nvrtc {
    /// Loads one release after another. A driver cannot run the code of a later major release.
    pub(crate) fn installed(
        driver_major: Option<i32>,
    ) -> impl Iterator<Item = Result<&'static Self, String>> {
        static LOADED: [OnceCell<Nvrtc>; RELEASES.len()] = [const { OnceCell::new() }; _];
        let releases = RELEASES.iter().zip(&LOADED);
        releases
            .filter(move |((major, ..), _)| driver_major.is_none_or(|driver| *major <= driver))
            .map(|(&(_, linux, windows), cell)| {
                cell.get_or_try_init(|| Self::load(if cfg!(windows) { windows } else { linux }))
            })
    }

    fn load(name: &str) -> Result<Self, String> {
        let library = library::load(&[name])?;
        let functions = Functions::resolve(&library)?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: it writes two integers, and fails only on null pointers.
        unsafe { (functions.nvrtcVersion)(&mut major, &mut minor) };
        // NVRTC asks the loader for this by name, which fails if their folder is not on its path.
        library.load_beside(&if cfg!(windows) {
            format!("nvrtc-builtins64_{major}{minor}.dll")
        } else {
            format!("libnvrtc-builtins.so.{major}.{minor}")
        });
        Ok(Self {
            functions,
            path: library.path,
            version: format!("{major}.{minor}"),
        })
    }

    fn capabilities(&self) -> Result<Vec<i32>> {
        let mut count = 0;
        // SAFETY: the list has room for as many as the first call counted.
        unsafe {
            call!(self, nvrtcGetNumSupportedArchs(&mut count))?;
            let mut numbers = vec![0; count as usize];
            call!(self, nvrtcGetSupportedArchs(numbers.as_mut_ptr()))?;
            Ok(numbers)
        }
    }

    fn check(&self, call: &'static str, code: i32) -> Result<()> {
        match code {
            0 => Ok(()),
            // SAFETY: it has a static string for every status.
            _ => Err(unsafe {
                library::failure(call, code, (self.functions.nvrtcGetErrorString)(code))
            }),
        }
    }
}

pub(crate) struct NvrtcCompiler {
    pub(crate) nvrtc: &'static Nvrtc,
    architecture: String,
    pub(crate) abilities: Abilities,
    version: String,
}

impl NvrtcCompiler {
    /// The newest NVRTC that knows `architecture`: each release drops the oldest cards.
    pub(crate) fn new(architecture: &str, driver_major: Option<i32>) -> Result<Self> {
        let (mut missing, mut unknown) = (None, None);
        for nvrtc in Nvrtc::installed(driver_major) {
            let Ok(nvrtc) = nvrtc.map_err(|reason| _ = missing.get_or_insert(reason)) else {
                continue;
            };
            let capabilities = nvrtc.capabilities()?;
            let known: Vec<_> = capabilities
                .iter()
                .map(|number| format!("sm_{number}"))
                .collect();
            if let Some(index) = known.iter().position(|name| name == architecture) {
                let version = format!("NVRTC {} {}", nvrtc.version, FIXED_OPTIONS.join(" "));
                return Ok(Self {
                    nvrtc,
                    architecture: architecture.into(),
                    abilities: crate::abilities::of(capabilities[index]),
                    version,
                });
            }
            unknown.get_or_insert(format!(
                "NVRTC {} does not know {architecture:?}, only {}",
                nvrtc.version,
                known.join(", ")
            ));
        }
        let remedy = match unknown {
            Some(_) => "use one of those, or install an NVRTC that knows it",
            None => {
                "install NVRTC 11.2 or later, no newer than the driver's major version (the CUDA toolkit has it), and set CUDA_PATH to its folder"
            }
        };
        Err(unavailable(
            unknown
                .or(missing)
                .unwrap_or_else(|| "the driver is older than CUDA 11".into()),
            remedy,
        ))
    }

    /// # Safety
    /// `program` must be alive, and each option a C string.
    unsafe fn build(
        &self,
        name: &str,
        program: Object,
        options: &[*const c_char],
    ) -> Result<Vec<u8>> {
        let (nvrtc, mut size) = (self.nvrtc, 0);
        // SAFETY: each buffer has the size that NVRTC gave for it; the rest is the caller's.
        unsafe {
            match call!(
                nvrtc,
                nvrtcCompileProgram(program, options.len() as i32, options.as_ptr())
            ) {
                Err(Error::Vendor {
                    code:
                        NVRTC_ERROR_COMPILATION
                        | NVRTC_ERROR_INVALID_OPTION
                        | NVRTC_ERROR_BUILTIN_OPERATION_FAILURE,
                    ..
                }) => {
                    call!(nvrtc, nvrtcGetProgramLogSize(program, &mut size))?;
                    let mut log = vec![0_u8; size];
                    call!(nvrtc, nvrtcGetProgramLog(program, log.as_mut_ptr().cast()))?;
                    return Err(Error::Compile {
                        name: name.into(),
                        architecture: self.architecture.clone(),
                        log: text(&log),
                    });
                }
                result => result?,
            }
            call!(nvrtc, nvrtcGetCUBINSize(program, &mut size))?;
            let mut cubin = vec![0_u8; size];
            call!(nvrtc, nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()))?;
            Ok(cubin)
        }
    }
}

impl Compiler for NvrtcCompiler {
    fn architecture(&self) -> &str {
        &self.architecture
    }

    fn abilities(&self) -> &Abilities {
        &self.abilities
    }

    fn version(&self) -> &str {
        &self.version
    }

    fn compile(&self, name: &str, source: &str, options: &[String]) -> Result<Vec<u8>> {
        let c_string = |text: &str| {
            CString::new(text).map_err(|error| Error::InvalidArgument {
                op: "compile",
                detail: format!("{name:?}: {error}"),
            })
        };
        let target = format!("--gpu-architecture={}", self.architecture);
        let given = options.iter().chain([&target]).map(String::as_str);
        let options = FIXED_OPTIONS
            .into_iter()
            .chain(given)
            .map(c_string)
            .collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (source, file) = (c_string(source)?, c_string(name)?);
        let (mut program, no_headers) = (ptr::null_mut(), ptr::null());
        // SAFETY: every text is a C string that outlives the program, which is destroyed last.
        unsafe {
            call!(
                self.nvrtc,
                nvrtcCreateProgram(
                    &mut program,
                    source.as_ptr(),
                    file.as_ptr(),
                    0,
                    no_headers,
                    no_headers
                )
            )?;
            let cubin = self.build(name, program, &options);
            (self.nvrtc.functions.nvrtcDestroyProgram)(&mut program);
            cubin
        }
    }
}
