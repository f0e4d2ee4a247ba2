//! Finding devices, and choosing one by name.

use compute_core::{Device, DeviceInfo, Error, Result};

const VARIABLE: &str = "COMPUTE_DEVICE";

/// A GPU backend, whether or not it was built in.
struct Vendor {
    name: &'static str,
    backend: Option<VendorBackend>,
}

struct VendorBackend {
    /// Describes each card without opening it.
    list: fn() -> Result<Vec<Result<DeviceInfo>>>,
    open: fn(usize) -> Result<Device>,
}

/// In order of preference.
const VENDORS: &[Vendor] = &[
    Vendor {
        name: "rocm",
        #[cfg(feature = "rocm")]
        backend: Some(VendorBackend {
            list: || compute_rocm::report().devices,
            open: compute_rocm::device,
        }),
        #[cfg(not(feature = "rocm"))]
        backend: None,
    },
    Vendor {
        name: "cuda",
        #[cfg(feature = "cuda")]
        backend: Some(VendorBackend {
            list: || compute_cuda::report().devices,
            open: compute_cuda::device,
        }),
        #[cfg(not(feature = "cuda"))]
        backend: None,
    },
];

/// Whether any GPU backend was built in.
pub(crate) const HAS_GPU_BACKEND: bool = cfg!(any(feature = "rocm", feature = "cuda"));

/// Opens the device called `name`. The same name gives the same device every time.
///
/// | name | device |
/// |---|---|
/// | `auto` | the one that `COMPUTE_DEVICE` names, if it is set; else `gpu` if there is one; else `cpu` |
/// | `gpu` | the first discrete card that opens, or else an integrated one; AMD before NVIDIA |
/// | `rocm`, `cuda` | the same, among one vendor's cards |
/// | `rocm:N`, `cuda:N` | that vendor's card number `N` |
/// | `cpu` | the fast CPU backend |
/// | `reference` | slow, plain loops in f64, to check results against |
///
/// Only the card that is chosen is opened. To learn why `auto` gave the CPU, ask for `gpu`.
///
/// ```
/// let device = compute_dispatch::device("auto")?;
/// println!("computing on {device}: {}", device.info().name);
/// # Ok::<(), compute_dispatch::Error>(())
/// ```
///
/// # Errors
/// [`Error::Unavailable`], with the reason and a remedy, if the device is missing, or its feature
/// is off; [`Error::InvalidArgument`] if the name is none of the above.
pub fn device(name: &str) -> Result<Device> {
    if name != "auto" {
        return named(name, "device");
    }
    from_environment().unwrap_or_else(|| {
        best_gpu().or_else(|why| {
            tracing::info!(%why, "`auto` takes the CPU");
            compute_cpu::device()
        })
    })
}

/// Describes the CPU and every usable GPU, without opening any. Each `id` is a name for [`device`].
pub fn devices() -> Vec<DeviceInfo> {
    let cpu = compute_cpu::device().map(|cpu| cpu.info().clone());
    let backends = VENDORS.iter().filter_map(|vendor| vendor.backend.as_ref());
    let cards = backends.flat_map(|backend| (backend.list)().unwrap_or_default());
    [cpu].into_iter().chain(cards).flatten().collect()
}

/// The device that `COMPUTE_DEVICE` names, unless it leaves the choice open.
pub(crate) fn from_environment() -> Option<Result<Device>> {
    let name = std::env::var_os(VARIABLE)?;
    match name.to_string_lossy().trim() {
        "" | "auto" => None,
        name => Some(named(name, VARIABLE)),
    }
}

pub(crate) fn best_gpu() -> Result<Device> {
    best_of("gpu", VENDORS)
}

fn named(name: &str, source: &'static str) -> Result<Device> {
    let unknown = || Error::InvalidArgument {
        op: source,
        detail: format!("`{name}` is not one of auto, cpu, reference, gpu, rocm[:N] or cuda[:N]"),
    };
    let (family, ordinal) = match name.split_once(':') {
        Some((family, ordinal)) => (family, Some(ordinal.parse().map_err(|_| unknown())?)),
        None => (name, None),
    };
    let vendor = VENDORS.iter().find(|vendor| vendor.name == family);
    match (family, vendor, ordinal) {
        ("cpu", _, None) => compute_cpu::device(),
        ("reference", _, None) => Ok(compute_reference::device()),
        ("gpu", _, None) => best_gpu(),
        (_, Some(vendor), None) => best_of(name, std::slice::from_ref(vendor)),
        (_, Some(vendor), Some(ordinal)) => (vendor.built_in(name)?.open)(ordinal),
        _ => Err(unknown()),
    }
}

impl Vendor {
    fn built_in(&self, device: &str) -> Result<&VendorBackend> {
        self.backend.as_ref().ok_or_else(|| Error::Unavailable {
            device: device.into(),
            reason: format!("this program was built without {}", self.name),
            remedy: format!("turn on the `{}` feature of compute-dispatch", self.name),
        })
    }
}

fn best_of(name: &str, vendors: &[Vendor]) -> Result<Device> {
    let mut failures = Vec::new();
    let mut integrated = Vec::new();
    for vendor in vendors {
        let listed = vendor.built_in(name).and_then(|backend| {
            let cards = (backend.list)()?;
            Ok((backend.open, cards))
        });
        let Some((open, cards)) = keep_failure(listed, &mut failures) else {
            continue;
        };
        for (ordinal, card) in cards.into_iter().enumerate() {
            let Some(card) = keep_failure(card, &mut failures) else {
                continue;
            };
            if card.gpu.is_some_and(|gpu| gpu.integrated) {
                integrated.push((open, ordinal));
            } else if let Some(device) = keep_failure(open(ordinal), &mut failures) {
                return Ok(device);
            }
        }
    }
    integrated
        .into_iter()
        .find_map(|(open, ordinal)| keep_failure(open(ordinal), &mut failures))
        .ok_or_else(|| none_usable(name, failures))
}

fn keep_failure<T>(result: Result<T>, failures: &mut Vec<Error>) -> Option<T> {
    result.map_err(|failure| failures.push(failure)).ok()
}

/// One error that gives the reasons and remedies of them all.
fn none_usable(name: &str, failures: Vec<Error>) -> Error {
    let (mut reasons, mut remedies) = (Vec::new(), Vec::new());
    for failure in failures {
        match failure {
            Error::Unavailable { reason, remedy, .. } => {
                reasons.push(reason);
                remedies.push(remedy);
            }
            other => reasons.push(other.to_string()),
        }
    }
    if reasons.is_empty() {
        reasons.push("no card was found".into());
    }
    remedies.push("use `cpu`".into());
    Error::Unavailable {
        device: name.into(),
        reason: reasons.join(", and "),
        remedy: remedies.join(", or "),
    }
}
