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
            Self::Windows => dll_names("hiprtc", hip),
        }
    }

    pub(crate) fn comgr_names(self, hip: Version) -> Vec<String> {
        let [likely, other] = if hip.release() >= (6, 4) {
            [3, 2]
        } else {
            [2, 3]
        };
        match self {
            Self::Linux => sonames("libamd_comgr", &[likely, other]),
            Self::Windows => {
                let others = [format!("amd_comgr_{likely}.dll"), "amd_comgr.dll".into()];
                [dll_names("amd_comgr", hip), others.into()].concat()
            }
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

    /// The folders of the installation that the HIP library `file` belongs to.
    pub(crate) fn folders_with(self, file: &Path) -> Vec<PathBuf> {
        // A folder of links, such as a Nix or Spack view, may leave some libraries out.
        let files = [file.into()].into_iter().chain(file.canonicalize());
        let mut folders = Vec::new();
        for folder in files.filter_map(|file| Some(file.parent()?.to_owned())) {
            let wheels = library_wheels(&folder);
            folders.push(folder);
            folders.extend(wheels.iter().flat_map(|root| self.library_folders(root)));
        }
        // There the display driver brings HIP, and the SDK brings the rest.
        if self == Self::Windows {
            folders.extend([self.chosen_folders(), self.standard_folders()].concat());
        }
        folders
    }

    /// Recent packages put each release in a folder such as `core-7.14` under the root.
    fn library_folders(self, root: &Path) -> Vec<PathBuf> {
        let multiarch = format!("lib/{}-linux-gnu", env::consts::ARCH);
        let names: &[&str] = match self {
            Self::Linux => &["lib", "lib64", &multiarch],
            Self::Windows => &["bin"],
        };
        let roots = [root.into()].into_iter().chain(newest_first(root, "core-"));
        roots
            .flat_map(|root| names.iter().map(move |name| root.join(name)))
            .collect()
    }
}

/// If `folder` is that of HIP in AMD's Python wheels, the packages that hold rocBLAS.
fn library_wheels(folder: &Path) -> Vec<PathBuf> {
    let is_named = |path: &Path, start: &str| {
        let name = path.file_name();
        name.is_some_and(|name| name.to_string_lossy().starts_with(start))
    };
    let core = folder.parent().filter(|it| is_named(it, "_rocm_sdk_"));
    let packages = core.and_then(|core| core.parent()?.read_dir().ok());
    let packages = packages.into_iter().flatten().flatten();
    let mut wheels: Vec<_> = packages.map(|package| package.path()).collect();
    wheels.retain(|package| is_named(package, "_rocm_sdk_libraries"));
    wheels.sort();
    wheels
}

fn sonames(stem: &str, versions: &[i32]) -> Vec<String> {
    let versioned = versions
        .iter()
        .map(|version| format!("{stem}.so.{version}"));
    versioned.chain([format!("{stem}.so")]).collect()
}

/// Builds of 7.10 to 7.13 give the minor number three digits.
fn dll_names(stem: &str, Version { major, minor, .. }: Version) -> Vec<String> {
    let mut names = vec![format!("{stem}{major:02}{minor:02}.dll")];
    names.extend((minor >= 10).then(|| format!("{stem}{major:02}{minor:03}.dll")));
    names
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
    fn trap_windows_names_with_a_minor_of_three_digits() {
        let (windows, hip) = (Platform::Windows, Version::decode(71_360_850));
        assert!(windows.hip_names().contains(&"amdhip64_7.dll".into()));
        assert_eq!(
            windows.hiprtc_names(hip),
            ["hiprtc0713.dll", "hiprtc07013.dll"]
        );
        assert_eq!(
            windows.comgr_names(hip)[..3],
            ["amd_comgr0713.dll", "amd_comgr07013.dll", "amd_comgr_3.dll"]
        );
    }

    #[test]
    fn a_windows_wheel_has_its_libraries_in_bin() {
        let packages = tempfile::tempdir().unwrap();
        let libraries = packages.path().join("_rocm_sdk_libraries_gfx120X_all");
        std::fs::create_dir(&libraries).unwrap();
        let hip = packages.path().join("_rocm_sdk_core/bin/amdhip64_7.dll");
        let folders = Platform::Windows.folders_with(&hip);
        assert!(folders.contains(&libraries.join("bin")), "{folders:?}");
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
