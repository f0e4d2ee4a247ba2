//! Whether rocBLAS has kernels for a card. Without them its first GEMM aborts the process, and it
//! cannot be asked, so this looks where its `tensile_host.cpp` will.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};

pub(crate) const FOLDER_VARIABLE: &str = "ROCBLAS_TENSILE_LIBPATH";

/// The folder that the rocBLAS at `library`, of `version` x.y.z, takes its kernels from.
pub(crate) fn folder(library: &Path, version: &str) -> PathBuf {
    if let Some(folder) = env::var_os(FOLDER_VARIABLE) {
        return folder.into();
    }
    let beside = library.parent().unwrap_or(library);
    let debian = format!("rocblas/{version}/library");
    [
        "../../Tensile/library",
        "library",
        "../rocblas/library",
        "../Tensile/library",
        &debian,
    ]
    .into_iter()
    .map(|folder| beside.join(folder))
    .find(|folder| folder.exists())
    .unwrap_or_else(|| beside.join("rocblas/library"))
}

/// Whether `folder` has kernels for an architecture such as `gfx90a:sramecc+:xnack-`.
pub(crate) fn has_kernels(folder: &Path, architecture: &str) -> bool {
    let mut parts = architecture.split(':');
    let processor = parts.next().unwrap_or(architecture);
    let xnack = parts.find(|feature| feature.starts_with("xnack"));
    // Some revisions of a card take the strict set. A rocBLAS that has one fails a call for which
    // it has no kernels, and does not abort.
    let strict = format!("{processor}-strict");
    has_set(folder, processor, xnack)
        || (folder.join(&strict).exists() && has_set(folder, &strict, xnack))
}

fn has_set(folder: &Path, processor: &str, xnack: Option<&str>) -> bool {
    let variant = xnack.map(|xnack| format!("{processor}-{xnack}"));
    let mut subfolders = variant.as_deref().into_iter().chain([processor]);
    let own_folder = subfolders.find(|name| folder.join(name).exists());
    let folder = folder.join(own_folder.unwrap_or_default());
    let has_index = |stem: &str| {
        ["dat", "yaml"]
            .iter()
            .any(|format| is_usable(&folder.join(format!("{stem}.{format}"))))
    };
    // Early releases have one index for all cards, so only the code objects tell.
    let has_code_object = || {
        let mut names = folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name());
        names.any(|name| {
            name.to_string_lossy()
                .split(['_', '-', '.'])
                .any(|part| part == processor)
        })
    };
    has_index(&format!("TensileLibrary_lazy_{processor}"))
        || has_index(&format!("TensileLibrary_{processor}"))
        || (has_index("TensileLibrary") && has_code_object())
}

fn is_usable(path: &Path) -> bool {
    File::open(path)
        .and_then(|file| file.metadata())
        .is_ok_and(|file| file.is_file() && file.len() > 0)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn finds_gfx1100(files: &[&str]) -> bool {
        let root = tempfile::tempdir().unwrap();
        let lib = root.path().join("usr/lib");
        for file in files.iter().map(|file| lib.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "kernels").unwrap();
        }
        has_kernels(&folder(&lib.join("librocblas.so.4"), "4.4.1"), "gfx1100")
    }

    #[test]
    fn each_packaging_is_found() {
        assert!(finds_gfx1100(&[
            "rocblas/library/TensileLibrary_lazy_gfx1100.dat"
        ]));
        assert!(finds_gfx1100(&[
            "rocblas/4.4.1/library/TensileLibrary_gfx1100.yaml"
        ]));
        assert!(finds_gfx1100(&[
            "rocblas/library/gfx1100/TensileLibrary_lazy_gfx1100.dat"
        ]));
        assert!(finds_gfx1100(&[
            "library/TensileLibrary.dat",
            "library/Kernels.so-000-gfx1100.hsaco"
        ]));
    }

    #[test]
    fn kernels_that_rocblas_would_not_load_do_not_count() {
        let index = "rocblas/library/TensileLibrary_lazy_gfx1100.dat";
        assert!(!finds_gfx1100(&[
            "rocblas/library/TensileLibrary_lazy_gfx1101.dat"
        ]));
        assert!(!finds_gfx1100(&[
            "rocblas/4.2.0/library/TensileLibrary_lazy_gfx1100.dat"
        ]));
        assert!(!finds_gfx1100(&[
            "rocblas/library/Kernels.so-000-gfx1100.hsaco"
        ]));
        assert!(!finds_gfx1100(&["rocblas/library/TensileLibrary.dat"]));
        assert!(!finds_gfx1100(&[index, "library/searched-first"]));
    }
}
