use std::fmt;
use std::time::Duration;

use compute_core::{Device, Error};

/// Where a `dispatch_*` call may run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// On the CPU or the best GPU, whichever is faster with transfers counted, by rates measured
    /// on this machine.
    ///
    /// No GPU library is loaded until calls that are long on the CPU add up to tens of
    /// milliseconds. The CPU takes over only if the GPU is unavailable, lacks the op or is out of
    /// memory. Two equal calls may run on different sides, and then differ in their last bits.
    ///
    /// If `COMPUTE_DEVICE` names a device at the first call, this is [`Policy::Strict`] on it.
    #[default]
    Auto,
    /// On the CPU. No GPU library is ever loaded.
    CpuOnly,
    /// On this device, or not at all.
    Strict(Device),
}

/// Where a `dispatch_*` call ran, and why. It prints as one line.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    device: Device,
    reason: Reason,
    tiles: usize,
}

/// Why a call ran where it did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Reason {
    /// The policy allows no other device.
    Policy,
    /// `COMPUTE_DEVICE` names the device.
    Environment,
    /// The call is too short on the CPU to be worth a GPU, or worth opening one.
    Short,
    /// This side was predicted to be faster.
    #[non_exhaustive]
    Faster {
        /// The predicted time on the CPU.
        cpu: Duration,
        /// The predicted time on the GPU, with transfers.
        gpu: Duration,
    },
    /// The predictions were close, so the side that seemed slower was timed on this call.
    Trial,
    /// The GPU was unavailable, lacked the op or ran out of memory, as the error says.
    Fallback(Error),
}

impl Route {
    pub(super) fn new(device: Device, reason: Reason, tiles: usize) -> Self {
        Self {
            device,
            reason,
            tiles,
        }
    }

    /// The device that ran the call; after a fallback, the one that finished it.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Why that device.
    pub fn reason(&self) -> &Reason {
        &self.reason
    }

    /// How many parts the call ran in: 1, unless a GPU had too little memory for the whole.
    pub fn tiles(&self) -> usize {
        self.tiles
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.device)?;
        if self.tiles > 1 {
            write!(f, " in {} tiles", self.tiles)?;
        }
        write!(f, " ({})", self.reason)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policy => f.write_str("as the policy demands"),
            Self::Environment => f.write_str("as COMPUTE_DEVICE demands"),
            Self::Short => f.write_str("too short to be worth a GPU"),
            Self::Faster { cpu, gpu } => {
                write!(f, "predicted {cpu:.1?} on the CPU, {gpu:.1?} on the GPU")
            }
            Self::Trial => f.write_str("a trial, since the predictions are close"),
            Self::Fallback(error) => write!(f, "fell back: {error}"),
        }
    }
}
