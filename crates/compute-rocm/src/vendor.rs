//! ROCm, as the shared device registry sees it.

use compute_core::{DeviceInfo, Result};
use compute_gpu::driver::{Compiler, Driver, Vendor};

use crate::compiler::Hiprtc;
use crate::diagnosis;
use crate::driver::HipDriver;
use crate::installation::Installation;

pub(crate) struct Rocm;

/// The ordinal is below HIP's count of devices, so it fits HIP's integer.
fn driver(ordinal: usize) -> Result<HipDriver> {
    HipDriver::open(Installation::get()?, ordinal as i32)
}

impl Vendor for Rocm {
    fn name(&self) -> &'static str {
        "rocm"
    }

    fn device_count(&self) -> Result<usize> {
        Installation::get()?.hip.device_count()
    }

    // A driver holds nothing on the card, and making one shows whether the card is supported.
    fn describe(&self, ordinal: usize) -> Result<DeviceInfo> {
        Ok(driver(ordinal)?.info().clone())
    }

    fn open(&self, ordinal: usize) -> Result<Box<dyn Driver>> {
        Ok(Box::new(driver(ordinal)?))
    }

    fn compiler(&self, architecture: &str) -> Result<Box<dyn Compiler>> {
        Ok(Box::new(Hiprtc::new(Installation::get()?, architecture)?))
    }

    fn facts(&self) -> Vec<(String, String)> {
        let mut facts = Vec::new();
        if let Ok(installation) = Installation::get() {
            let (version, file) = (installation.hip.version, installation.file.display());
            facts.push(("HIP".into(), format!("{version} ({file})")));
            if version.major < 7 {
                let effect = "this HIP ends the process; from 7 on, it is an error";
                facts.push(("kernel fault".into(), effect.into()));
            }
            facts.extend(
                installation
                    .rejected
                    .iter()
                    .map(|reason| ("passed over".into(), reason.clone())),
            );
        }
        facts.extend(diagnosis::overrides());
        facts
    }
}
