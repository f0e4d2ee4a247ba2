//! Finding one ROCm installation. HIP is searched for; the other libraries come from
//! its folders, or from one with no other HIP in it.

use std::path::{Path, PathBuf};

use compute_core::Result;
use once_cell::sync::OnceCell;

use crate::diagnosis::unavailable;
use crate::hip::{Hip, OLDEST_RELEASE};
use crate::library::Library;
use crate::platform::Platform;

pub(crate) struct Installation {
    pub(crate) hip: Hip,
    /// HIP's own library, which on some versions also holds hipRTC or links comgr.
    pub(crate) library: Library,
    pub(crate) file: PathBuf,
    /// Why each earlier candidate was passed over.
    pub(crate) rejected: Vec<String>,
}

impl Installation {
    pub(crate) fn get() -> Result<&'static Self> {
        static INSTALLATION: OnceCell<Installation> = OnceCell::new();
        INSTALLATION.get_or_try_init(Self::find)
    }

    fn find() -> Result<Self> {
        let names = Platform::HOST.hip_names();
        let (chosen, standard) = (
            Platform::HOST.chosen_folders(),
            Platform::HOST.standard_folders(),
        );
        let mut rejected = Vec::new();
        // Applications bundle HIP without hipRTC. Such a copy is not even loaded until the rest have
        // failed, since the loader would then give it to another installation's rocBLAS.
        let mut without_compiler = Vec::new();
        let [chosen_files, standard_files] = [&chosen, &standard].map(|folders| {
            let files = folders.iter().filter_map(|it| files_in(it, &names).next());
            let (bare, whole): (Vec<_>, Vec<_>) = files.partition(|file| lacks_compiler(file));
            without_compiler.extend(bare);
            whole
        });
        let may_load = |name: &&String| !without_compiler.iter().any(|file| file.ends_with(name));
        let open = |file: &PathBuf| Library::open(file);
        // A copy that the process already uses comes first: two HIP runtimes cannot share memory.
        let candidates = names
            .iter()
            .filter_map(|name| Library::already_loaded(name))
            .map(Ok)
            .chain(chosen_files.iter().map(open))
            .chain(
                (names.iter().filter(may_load))
                    .filter_map(|name| Library::open(name.as_ref()).ok())
                    .map(Ok),
            )
            .chain(standard_files.iter().chain(&without_compiler).map(open));

        for candidate in candidates {
            match candidate.and_then(|library| Ok((Hip::resolve(&library)?, library))) {
                Ok((hip, library)) => {
                    let file = library.file_of("hipInit");
                    let bare = without_compiler.iter().filter(|bare| **bare != file);
                    rejected.extend(bare.map(|bare| format!("{} has no hipRTC", bare.display())));
                    return Ok(Self {
                        hip,
                        library,
                        file,
                        rejected,
                    });
                }
                Err(reason) if !rejected.contains(&reason) => rejected.push(reason),
                Err(_) => {}
            }
        }

        let reason = if rejected.is_empty() {
            let mut places = listed(&chosen);
            places.push("the loader's default folders".into());
            places.extend(listed(&standard));
            format!(
                "no HIP library ({}) is in {}",
                names.join(", "),
                places.join(", ")
            )
        } else {
            format!(
                "HIP is installed but cannot be used: {}",
                rejected.join("; ")
            )
        };
        let (major, minor) = OLDEST_RELEASE;
        let remedy =
            format!("install ROCm {major}.{minor} or later, or set ROCM_PATH to its folder");
        Err(unavailable(reason, remedy))
    }

    /// Another library of this installation: the first that `accept` takes, or why the first of
    /// them all was refused.
    pub(crate) fn companion<T>(
        &self,
        names: &[String],
        accept: impl Fn(Library) -> Result<T, String>,
    ) -> Result<T, String> {
        let files = companion_files(&self.file, names);
        // HIP itself may have loaded it, from a folder that only it knows.
        let loaded = versioned(names).filter_map(|name| Library::already_loaded(name));
        let libraries = files.iter().map(|file| Library::open(file));
        let mut refusal = None;
        for library in libraries.chain(loaded.map(Ok)) {
            match library.and_then(&accept) {
                Ok(accepted) => return Ok(accepted),
                Err(reason) => _ = refusal.get_or_insert(reason),
            }
        }
        let missing = || format!("{} is not beside {}", names[0], self.file.display());
        Err(refusal.unwrap_or_else(missing))
    }
}

/// The files called one of `names` that may go with the HIP library `hip`.
fn companion_files(hip: &Path, names: &[String]) -> Vec<PathBuf> {
    let platform = Platform::HOST;
    let (own, hip_names) = (platform.folders_with(hip), platform.hip_names());
    // Nix and Spack give each library a folder. There only its name shows which HIP it is for.
    let mut lone = platform.chosen_folders();
    lone.retain(|folder| files_in(folder, &hip_names).next().is_none());
    let in_own = own.iter().flat_map(|it| files_in(it, names).next());
    let in_lone = lone.iter().flat_map(|it| files_in(it, versioned(names)));
    in_own.chain(in_lone).collect()
}

/// Whether this is a HIP that has no hipRTC inside, with none beside it.
fn lacks_compiler(hip: &Path) -> bool {
    let names = ["libhiprtc.so.7", "libhiprtc.so"].map(Into::into);
    hip.ends_with("libamdhip64.so.7") && companion_files(hip, &names).is_empty()
}

fn versioned(names: &[String]) -> impl Iterator<Item = &String> {
    names.iter().filter(|name| name.contains(".so."))
}

fn files_in<'a>(
    folder: &Path,
    names: impl IntoIterator<Item = &'a String>,
) -> impl Iterator<Item = PathBuf> {
    let paths = names.into_iter().map(|name| folder.join(name));
    paths.filter(|path| path.is_file())
}

fn listed(folders: &[PathBuf]) -> Vec<String> {
    folders
        .iter()
        .map(|folder| folder.display().to_string())
        .collect()
}
