//! The automatic policy: predict both sides, run on one, and learn from the time that it took.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use compute_core::{Device, Error, Result};

use super::history::{History, Side};
use super::model::{Class, Link, Rates, Work, steps};
use super::probe;
use super::route::{Reason, Route};
use super::strict::run_on;
use crate::host::{Job, Tiles, refuse_recording};

/// A call with no more operand bytes than this is over on a CPU before a GPU could answer, so it
/// is not worth a prediction. It admits an f32 matmul of 104^3.
const TRIVIAL_BYTES: usize = 128 << 10;
/// The least CPU time, in seconds, that a GPU could improve on by much: a few round trips.
const LONG_CALL: f64 = 100e-6;
/// Opening a GPU takes a good part of a second, so it waits until long calls add up to this.
const WORTH_OPENING: f64 = 50e-3;
/// With room only for tiles of fewer bytes, a GPU would mostly wait for transfers.
const LEAST_TILE: usize = 4 << 20;
/// The histories are forgotten when there are this many, which bounds their memory to about 1 MB.
const MOST_HISTORIES: usize = 4096;

pub(super) struct Router {
    open: fn() -> Result<Device>,
    gpu: OnceLock<Result<Device>>,
    // Never held while an op runs: a waiting rayon worker may start another call.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    rates: HashMap<(Class, Side), Rates>,
    link: Option<Link>,
    histories: HashMap<(Class, [u16; 4]), History>,
    /// The predicted CPU time of the long calls so far.
    long_calls: f64,
}

/// Where a call is to run, with the model's time for that side.
struct Plan {
    gpu: Option<Device>,
    reason: Reason,
    modelled: f64,
}

impl Router {
    pub(super) fn new(open: fn() -> Result<Device>) -> Self {
        Self {
            open,
            gpu: OnceLock::new(),
            state: Mutex::default(),
        }
    }

    /// Looks for the GPU now, without waiting for a long call.
    pub(super) fn opened(self) -> Self {
        self.gpu.get_or_init(self.open);
        self
    }

    pub(super) fn run(&self, job: Job<'_>, cpu: Device) -> Result<Route> {
        let (steps, traffic) = (steps(job.op()), job.traffic());
        if traffic.total() <= TRIVIAL_BYTES || steps == 0.0 {
            return run_on(job, cpu, Reason::Short);
        }
        if let Some(Err(why)) = self.gpu.get() {
            return run_on(job, cpu, Reason::Fallback(why.clone()));
        }
        let (class, work) = (Class::of(&job), Work { steps, traffic });
        let plan = match self.plan(&job, class, &work, &cpu) {
            Err(why) if allows_fallback(&why) => return run_on(job, cpu, fallback(why)),
            plan => plan?,
        };

        let start = Instant::now();
        let (side, route) = match plan.gpu {
            Some(gpu) => (Side::Gpu, run_or_fall_back(job, gpu, cpu, plan.reason)?),
            None => (Side::Cpu, run_on(job, cpu, plan.reason)?),
        };
        let taken = start.elapsed().as_secs_f64();
        if !matches!(route.reason(), Reason::Fallback(_)) {
            let mut state = self.lock();
            state.history(class, &work).note(side, plan.modelled, taken);
        }
        Ok(route)
    }

    fn plan(&self, job: &Job<'_>, class: Class, work: &Work, cpu: &Device) -> Result<Plan> {
        let on_cpu = self.rates(job, class, Side::Cpu, cpu)?.time(work);
        if self.gpu.get().is_none() && !self.lock().is_worth_opening(class, work, on_cpu) {
            return Ok(Plan {
                gpu: None,
                reason: Reason::Short,
                modelled: on_cpu,
            });
        }
        let gpu = self.gpu.get_or_init(self.open).clone()?;
        let modelled = [on_cpu, self.rates(job, class, Side::Gpu, &gpu)?.time(work)];
        let choice = self.lock().history(class, work).choose(modelled);
        let duration = |time| Duration::try_from_secs_f64(time).unwrap_or(Duration::MAX);
        let reason = match choice.predicted.map(duration) {
            _ if choice.is_trial => Reason::Trial,
            [cpu, gpu] => Reason::Faster { cpu, gpu },
        };
        Ok(Plan {
            gpu: (choice.side == Side::Gpu).then_some(gpu),
            reason,
            modelled: modelled[choice.side as usize],
        })
    }

    /// Measures a side the first time that a class needs it.
    fn rates(&self, job: &Job<'_>, class: Class, side: Side, device: &Device) -> Result<Rates> {
        if let Some(&rates) = self.lock().rates.get(&(class, side)) {
            return Ok(rates);
        }
        // A probe's ops must not end up in the caller's graph.
        refuse_recording(&device.alloc(0)?)?;
        let mut rates = probe::rates(device, job.kind(), job.dtype())?;
        if side == Side::Gpu {
            let known = self.lock().link;
            rates.link = known.map_or_else(|| probe::link(device), Ok)?;
            self.lock().link = Some(rates.link);
        }
        self.lock().rates.insert((class, side), rates);
        Ok(rates)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn history(&mut self, class: Class, work: &Work) -> &mut History {
        if self.histories.len() >= MOST_HISTORIES {
            self.histories.clear();
        }
        self.histories.entry((class, work.bucket())).or_default()
    }

    /// Counts a call that is about to run on the CPU, and says whether the GPU is now due.
    fn is_worth_opening(&mut self, class: Class, work: &Work, modelled: f64) -> bool {
        let predicted = self.history(class, work).corrected(Side::Cpu, modelled);
        if predicted >= LONG_CALL {
            self.long_calls += predicted;
        }
        self.long_calls >= WORTH_OPENING
    }
}

fn run_or_fall_back(job: Job<'_>, gpu: Device, cpu: Device, reason: Reason) -> Result<Route> {
    let mut tiles = Tiles::new(job);
    match tiles.run(&gpu, LEAST_TILE) {
        Err(why) if allows_fallback(&why) => {
            tiles.run(&cpu, usize::MAX)?;
            Ok(Route::new(cpu, fallback(why), tiles.done()))
        }
        result => result.map(|()| Route::new(gpu, reason, tiles.done())),
    }
}

/// Any other error is a fault, which a quiet move to the CPU would hide.
fn allows_fallback(error: &Error) -> bool {
    matches!(
        error,
        Error::Unavailable { .. } | Error::Unsupported { .. } | Error::OutOfMemory { .. }
    )
}

fn fallback(why: Error) -> Reason {
    tracing::info!(%why, "the CPU takes over from the GPU");
    Reason::Fallback(why)
}

#[cfg(test)]
mod tests;
