//! A shared library that stays loaded: AMD's crash when they are torn down.

use std::error::Error as _;
use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

pub(crate) struct Library {
    library: ManuallyDrop<libloading::Library>,
    path: PathBuf,
}

impl Library {
    /// Opens a file; a bare name is left to the system's loader.
    pub(crate) fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: only ROCm's libraries are opened, from places that the user or system chose.
        // Their initialisers ask nothing of the caller.
        match unsafe { load(path) } {
            Ok(library) => Ok(Self::new(library, path)),
            Err(error) => Err(error.source().unwrap_or(&error).to_string()),
        }
    }

    /// The library of this name, if the process has loaded it already.
    pub(crate) fn already_loaded(name: &str) -> Option<Self> {
        #[cfg(unix)]
        // SAFETY: with `RTLD_NOLOAD` no initialiser runs.
        let library = unsafe {
            libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD)
        };
        #[cfg(windows)]
        let library = libloading::os::windows::Library::open_already_loaded(name);
        Some(Self::new(library.ok()?.into(), name.as_ref()))
    }

    fn new(library: libloading::Library, path: &Path) -> Self {
        Self {
            library: ManuallyDrop::new(library),
            path: path.into(),
        }
    }

    /// # Safety
    /// `F` must be the function's true type.
    pub(crate) unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let symbol = unsafe { self.library.get::<F>(name) };
        symbol
            .map(|symbol| *symbol)
            .map_err(|_| format!("{} lacks {name}", self.path.display()))
    }

    /// The file that `symbol` comes from, wherever the loader found it.
    pub(crate) fn file_of(&self, symbol: &str) -> PathBuf {
        #[cfg(unix)]
        // SAFETY: the address is only looked up, and `dladdr` fills in a C string when it succeeds.
        unsafe {
            use std::os::unix::ffi::OsStrExt;
            let mut info = std::mem::zeroed();
            if let Ok(address) = self.function(symbol)
                && libc::dladdr(address, &mut info) != 0
            {
                return std::ffi::OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes())
                    .into();
            }
        }
        #[cfg(windows)]
        let _ = symbol;
        self.path.clone()
    }
}

#[cfg(unix)]
unsafe fn load(path: &Path) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: as for the caller.
    unsafe { libloading::Library::new(path) }
}

/// Windows looks for a DLL's dependencies beside it only when asked to.
#[cfg(windows)]
unsafe fn load(path: &Path) -> Result<libloading::Library, libloading::Error> {
    use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
    let flags = if path.is_absolute() {
        LOAD_WITH_ALTERED_SEARCH_PATH
    } else {
        0
    };
    // SAFETY: as for the caller.
    unsafe { Library::load_with_flags(path, flags) }.map(Into::into)
}

/// Copies a string that a library returned.
///
/// # Safety
/// `text` must be null or a C string.
pub(crate) unsafe fn returned_string(text: *const c_char) -> String {
    if text.is_null() {
        return "(no name)".into();
    }
    // SAFETY: it is not null, so it is a C string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

/// The text that a library wrote into `bytes`, which may fill them with no NUL.
pub(crate) fn written_string(bytes: &[u8]) -> String {
    let end = bytes
        .iter()
        .position(|&byte| byte == 0)
        .unwrap_or(bytes.len());
    String::from_utf8_lossy(&bytes[..end]).into_owned()
}
