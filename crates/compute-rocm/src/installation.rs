//! Finding one ROCm installation. HIP is searched for; the other libraries come from beside it.

use std::path::{Path, PathBuf};
use std::slice;

use compute_core::Result;
use once_cell::sync::OnceCell;

use crate::diagnosis::unavailable;
use crate::hip::Hip;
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
        let in_folder = |folder| Library::open_in(slice::from_ref(folder), &names);
        // A copy that the process already uses comes first: two HIP runtimes cannot share memory.
        let candidates = names
            .iter()
            .filter_map(|name| Library::already_loaded(name))
            .map(Ok)
            .chain(chosen.iter().filter_map(in_folder))
            .chain(
                names
                    .iter()
                    .filter_map(|name| Library::open(name.as_ref()).ok())
                    .map(Ok),
            )
            .chain(standard.iter().filter_map(in_folder));

        let mut rejected = Vec::new();
        for candidate in candidates {
            match candidate.and_then(|library| Ok((Hip::resolve(&library)?, library))) {
                Ok((hip, library)) => {
                    let file = library.file_of("hipInit");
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
        Err(unavailable(
            reason,
            "install ROCm 5 or later, or set ROCM_PATH to its folder",
        ))
    }

    /// Opens another library of this installation.
    pub(crate) fn companion(&self, names: &[String]) -> Result<Library, String> {
        let mut folders: Vec<PathBuf> = self
            .file
            .parent()
            .map(Path::to_path_buf)
            .into_iter()
            .collect();
        // There the display driver brings HIP, and the SDK brings the rest.
        #[cfg(windows)]
        folders.extend(
            Platform::HOST
                .chosen_folders()
                .into_iter()
                .chain(Platform::HOST.standard_folders()),
        );
        // A folder of links, such as a Nix or Spack view, may leave some out.
        folders.extend(
            self.file
                .canonicalize()
                .ok()
                .and_then(|file| Some(file.parent()?.into())),
        );
        Library::open_in(&folders, names).unwrap_or_else(|| {
            Err(format!(
                "{} is not beside {}",
                names[0],
                self.file.display()
            ))
        })
    }
}

fn listed(folders: &[PathBuf]) -> Vec<String> {
    folders
        .iter()
        .map(|folder| folder.display().to_string())
        .collect()
}
