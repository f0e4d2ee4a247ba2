//! Why ROCm cannot be used, and what to do about it.

use std::env;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use compute_core::Error;

use crate::version::Version;

/// The node through which HIP reaches the kernel's driver.
const DEVICE_NODE: &str = "/dev/kfd";
/// What stands in for it under WSL.
const WSL_DEVICE_NODE: &str = "/dev/dxg";
const RENDER_NODES: &str = "/dev/dri";

const ARCHITECTURE_OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";
/// HIP honours CUDA's variable too.
const DEVICE_FILTERS: [&str; 4] = [
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
];

pub(crate) fn unavailable(reason: impl Into<String>, remedy: impl Into<String>) -> Error {
    Error::Unavailable {
        device: "rocm".into(),
        reason: reason.into(),
        remedy: remedy.into(),
    }
}

pub(crate) fn failed_to_start(hip: Version, error: &Error) -> Error {
    let remedy = "check with `rocminfo` that the amdgpu driver matches this ROCm release";
    unavailable(format!("HIP {hip} did not start: {error}"), remedy)
}

pub(crate) fn no_device(hip: Version) -> Error {
    let open = |path: &Path| File::options().read(true).write(true).open(path).map(drop);
    let blocked = cfg!(unix).then(|| blocked_node(RENDER_NODES.as_ref(), open));
    let suspects = blocked.flatten().into_iter().chain(hidden_by_environment());
    let (mut causes, mut remedies): (Vec<_>, Vec<_>) = suspects.unzip();
    if causes.is_empty() {
        causes.push("the driver shows no card that this release supports".into());
        remedies.push("look the card up in AMD's compatibility list".into());
    }
    let reason = format!("HIP {hip} found no device: {}", causes.join("; "));
    unavailable(reason, remedies.join("; "))
}

fn hidden_by_environment() -> Option<(String, String)> {
    DEVICE_FILTERS
        .into_iter()
        .chain([ARCHITECTURE_OVERRIDE])
        .find_map(|name| {
            let cause = format!("{name}={} may be hiding the cards", setting(name)?);
            Some((cause, format!("unset {name}")))
        })
}

/// The first device node that HIP needs and `open` cannot open, as a cause and a remedy.
fn blocked_node(
    render_folder: &Path,
    open: impl Fn(&Path) -> io::Result<()>,
) -> Option<(String, String)> {
    let entries = render_folder.read_dir().into_iter().flatten().flatten();
    let render_nodes =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("renderD"));
    let mut nodes = [DEVICE_NODE.into()]
        .into_iter()
        .chain(render_nodes.map(|entry| entry.path()));
    let (node, error) = nodes.find_map(|node| open(&node).err().map(|error| (node, error)))?;
    let node = node.display();
    let (cause, remedy) = match error.kind() {
        ErrorKind::PermissionDenied => (
            format!("this user has no permission to open {node}"),
            "run `sudo usermod -aG render,video $USER` and log in again",
        ),
        ErrorKind::NotFound if open(WSL_DEVICE_NODE.as_ref()).is_ok() => (
            "this is WSL, where the card is reached through Windows".into(),
            "install AMD's Windows driver for WSL, and the ROCm release made for it",
        ),
        ErrorKind::NotFound => (
            format!("{node} does not exist, so there is no AMD GPU or its driver is not loaded"),
            "load the amdgpu driver; give a container `--device /dev/kfd --device /dev/dri`",
        ),
        _ => (
            format!("{node} cannot be opened: {error}"),
            "look for amdgpu errors in `dmesg`",
        ),
    };
    Some((cause, remedy.into()))
}

/// Each variable in force that changes what HIP reports, with its value and effect.
pub(crate) fn overrides() -> Vec<(String, String)> {
    let disguise = "every card poses as this architecture, and kernels are built for it; \
                    on a card of another generation they crash or give wrong results";
    let filters = DEVICE_FILTERS.map(|name| (name, "only these cards are seen, numbered from 0"));
    let kernels = (
        crate::tensile::FOLDER_VARIABLE,
        "rocBLAS takes its kernels from here",
    );
    [(ARCHITECTURE_OVERRIDE, disguise), kernels]
        .into_iter()
        .chain(filters)
        .filter_map(|(name, effect)| Some((name.into(), format!("{} ({effect})", setting(name)?))))
        .collect()
}

fn setting(name: &str) -> Option<String> {
    Some(env::var_os(name)?.to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The explanation when opening a node whose name ends in `failing` gives `kind`.
    fn explain(failing: &[&str], kind: ErrorKind) -> String {
        let dri = tempfile::tempdir().unwrap();
        for node in ["card0", "renderD128"] {
            File::create(dri.path().join(node)).unwrap();
        }
        let fails = |path: &Path| failing.iter().any(|name| path.ends_with(name));
        let open = |path: &Path| {
            if fails(path) {
                Err(kind.into())
            } else {
                Ok(())
            }
        };
        blocked_node(dri.path(), open).map_or("none".into(), |(cause, remedy)| {
            format!("{cause}; {remedy}")
        })
    }

    #[test]
    fn a_forbidden_node_is_named_with_the_groups_to_join() {
        for node in ["kfd", "renderD128"] {
            let text = explain(&[node], ErrorKind::PermissionDenied);
            assert!(
                text.contains(node) && text.contains("render,video"),
                "{text}"
            );
        }
        assert_eq!(explain(&["card0"], ErrorKind::PermissionDenied), "none");
    }

    #[test]
    fn a_missing_node_points_to_the_driver_or_to_wsl() {
        assert!(explain(&["kfd", "dxg"], ErrorKind::NotFound).contains("load the amdgpu driver"));
        assert!(explain(&["kfd"], ErrorKind::NotFound).contains("WSL"));
        assert!(explain(&["kfd"], ErrorKind::ResourceBusy).contains("dmesg"));
    }
}
