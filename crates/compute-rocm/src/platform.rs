//! What ROCm's libraries are called, and where they are kept.

use std::cmp::Reverse;
use std::env;
use std::path::{Path, PathBuf};

use crate::version::Version;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Platform {
    Linux,
    Windows,
}

impl Platform {
    pub(crate) const HOST: Self = if cfg!(windows) {
        Self::Windows
    } else {
        Self::Linux
    };

    /// Newest first. The name without a version comes only with development packages.
    pub(crate) fn hip_names(self) -> Vec<String> {
        match self {
            Self::Linux => sonames("libamdhip64", &[7, 6, 5]),
            Self::Windows => ["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"]
                .map(Into::into)
                .into(),
        }
    }

    pub(crate) fn hiprtc_names(self, hip: Version) -> Vec<String> {
        match self {
            Self::Linux => sonames("libhiprtc", &[hip.major]),
            Self::Windows => vec![format!("hiprtc{:02}{:02}.dll", hip.major, hip.minor)],
        }
    }

    pub(crate) fn comgr_names(self, hip: Version) -> Vec<String> {
        let [likely, other] = if (hip.major, hip.minor) >= (6, 4) {
            [3, 2]
        } else {
            [2, 3]
        };
        match self {
            Self::Linux => sonames("libamd_comgr", &[likely, other]),
            Self::Windows => vec![
                format!("amd_comgr{:02}{:02}.dll", hip.major, hip.minor),
                format!("amd_comgr_{likely}.dll"),
                "amd_comgr.dll".into(),
            ],
        }
    }

    pub(crate) fn rocblas_names(self, hip: Version) -> Vec<String> {
        match (self, hip.major) {
            (Self::Linux, 5) => sonames("librocblas", &[3, 0]),
            (Self::Linux, major) => sonames("librocblas", &[major - 2]),
            (Self::Windows, _) => vec!["rocblas.dll".into()],
        }
    }

    /// The folders that the user named, in order of precedence.
    pub(crate) fn chosen_folders(self) -> Vec<PathBuf> {
        let roots = ["ROCM_PATH", "HIP_PATH"]
            .into_iter()
            .filter_map(env::var_os);
        let roots = roots.filter(|root| !root.is_empty());
        let mut folders: Vec<_> = roots
            .flat_map(|root| self.library_folders(root.as_ref()))
            .collect();
        let loader_path = if self == Self::Linux {
            "LD_LIBRARY_PATH"
        } else {
            "PATH"
        };
        let loader_path = env::var_os(loader_path).unwrap_or_default();
        folders.extend(env::split_paths(&loader_path).filter(|folder| folder.is_absolute()));
        folders
    }

    /// Where AMD's installers and the distributions put ROCm.
    pub(crate) fn standard_folders(self) -> Vec<PathBuf> {
        let roots = match self {
            Self::Linux => {
                let mut roots = vec!["/opt/rocm".into()];
                roots.extend(newest_first("/opt".as_ref(), "rocm-"));
                roots.extend(["/usr/local".into(), "/usr".into()]);
                roots
            }
            Self::Windows => newest_first(r"C:\Program Files\AMD\ROCm".as_ref(), ""),
        };
        roots
            .iter()
            .flat_map(|root| self.library_folders(root))
            .collect()
    }

    fn library_folders(self, root: &Path) -> Vec<PathBuf> {
        let multiarch = format!("lib/{}-linux-gnu", env::consts::ARCH);
        match self {
            Self::Linux => ["lib", "lib64", &multiarch]
                .map(|folder| root.join(folder))
                .into(),
            Self::Windows => vec![root.join("bin")],
        }
    }
}

fn sonames(stem: &str, versions: &[i32]) -> Vec<String> {
    let versioned = versions
        .iter()
        .map(|version| format!("{stem}.so.{version}"));
    versioned.chain([format!("{stem}.so")]).collect()
}

/// The folders in `parent` whose name is `prefix` and a version.
fn newest_first(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let version_of = |path: &Path| -> Option<Vec<u32>> {
        let version = path.file_name()?.to_str()?.strip_prefix(prefix)?;
        version.split('.').map(|part| part.parse().ok()).collect()
    };
    let entries = parent.read_dir().into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|path| version_of(path).is_some())
        .collect();
    folders.sort_by_key(|path| Reverse(version_of(path)));
    folders
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn side_by_side_installations_are_ordered_by_version() {
        let opt = tempfile::tempdir().unwrap();
        for name in [
            "rocm-6.2.4",
            "rocm-6.10.0",
            "rocm-7.0",
            "rocm-old",
            "cuda-13",
        ] {
            std::fs::create_dir(opt.path().join(name)).unwrap();
        }
        let expected = ["rocm-7.0", "rocm-6.10.0", "rocm-6.2.4"].map(|name| opt.path().join(name));
        assert_eq!(newest_first(opt.path(), "rocm-"), expected);
    }

    #[test]
    fn windows_names_carry_the_hip_version() {
        let (windows, hip) = (Platform::Windows, Version::decode(60_241_512));
        assert!(windows.hip_names().contains(&"amdhip64_6.dll".into()));
        assert_eq!(windows.hiprtc_names(hip), ["hiprtc0602.dll"]);
        assert_eq!(
            windows.comgr_names(hip)[..2],
            ["amd_comgr0602.dll", "amd_comgr_2.dll"]
        );
        assert_eq!(windows.rocblas_names(hip), ["rocblas.dll"]);
        assert_eq!(
            windows.library_folders("sdk".as_ref()),
            [Path::new("sdk").join("bin")]
        );
    }
}
