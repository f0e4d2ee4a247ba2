//! Finding NVIDIA's libraries. They are never unloaded, since their teardown can crash.

use std::env;
use std::error::Error as _;
use std::ffi::{CStr, c_char};
use std::path::PathBuf;

use compute_core::Error;
use libloading::Library;

/// An open library, with the name or path that found it.
pub(crate) struct Loaded {
    library: &'static Library,
    pub(crate) path: PathBuf,
}

impl Loaded {
    /// Loads another of NVIDIA's libraries for good, if it is in the same folder.
    pub(crate) fn load_beside(&self, name: &str) {
        // SAFETY: as in `load`.
        std::mem::forget(unsafe { Library::new(self.path.with_file_name(name)) });
    }

    /// # Safety
    /// `F` must be the type of the function `name`.
    pub(crate) unsafe fn symbol<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: the type is the caller's promise, and the library stays loaded.
        match unsafe { self.library.get::<F>(name) } {
            Ok(function) => Ok(*function),
            Err(_) => Err(format!("{} is too old to have {name}", self.path.display())),
        }
    }
}

/// Opens the first of `names` that is in the toolkit that the user named, on the loader's path or
/// in a toolkit's usual place.
pub(crate) fn load(names: &[impl AsRef<str>]) -> Result<Loaded, String> {
    let in_root =
        |root: PathBuf| ["lib64", "lib", "bin", "bin/x64"].map(|folder| root.join(folder));
    let named = ["CUDA_PATH", "CUDA_HOME"]
        .into_iter()
        .filter_map(env::var_os);
    let named = named
        .filter(|root| !root.is_empty())
        .flat_map(|root| in_root(root.into()));
    let usual = ["/usr/local/cuda/lib64", "/opt/cuda/lib64"]
        .into_iter()
        .filter(|_| cfg!(unix));
    let loaders_path = PathBuf::new();

    let mut refusal = None;
    for folder in named.chain([loaders_path]).chain(usual.map(PathBuf::from)) {
        for path in names.iter().map(|name| folder.join(name.as_ref())) {
            // SAFETY: these are NVIDIA's libraries, whose initialisers have no preconditions.
            match unsafe { Library::new(&path) } {
                Ok(library) => {
                    let library = Box::leak(Box::new(library));
                    return Ok(Loaded { library, path });
                }
                Err(error) if path.is_file() => {
                    refusal.get_or_insert(error.source().unwrap_or(&error).to_string());
                }
                Err(_) => {}
            }
        }
    }
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    Err(refusal.unwrap_or_else(|| {
        let places = "CUDA_PATH, CUDA_HOME, the loader's path, /usr/local/cuda or /opt/cuda";
        format!("{} was not found in {places}", names.join(" or "))
    }))
}

/// Declares a struct of C functions, with a `resolve(&Loaded)` that looks them all up.
macro_rules! symbols {
    ($table:ident { $($name:ident($($parameter:ty),*) -> $status:ty;)* }) => {
        #[allow(non_snake_case)]
        pub(crate) struct $table {
            $(pub(crate) $name: unsafe extern "C" fn($($parameter),*) -> $status,)*
        }

        impl $table {
            pub(crate) fn resolve(from: &$crate::library::Loaded) -> Result<Self, String> {
                // SAFETY: the declarations are those of NVIDIA's headers.
                Ok(unsafe { Self { $($name: from.symbol(stringify!($name))?,)* } })
            }
        }
    };
}
pub(crate) use symbols;

pub(crate) fn unavailable(reason: impl Into<String>, remedy: &str) -> Error {
    Error::Unavailable {
        device: "cuda".into(),
        reason: reason.into(),
        remedy: remedy.into(),
    }
}

/// The error of a call that returned `code`.
///
/// # Safety
/// `name`, the library's name for the code, must be a C string or null.
pub(crate) unsafe fn failure(call: &'static str, code: i32, name: *const c_char) -> Error {
    // SAFETY: a pointer that is not null is to a C string.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_string_lossy());
    let status = name.unwrap_or("an unknown status".into()).into();
    Error::Vendor { call, status, code }
}

/// The text before the first NUL.
pub(crate) fn text(bytes: &[u8]) -> String {
    let before_nul = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(before_nul).into()
}
