//! The router's decisions, with rates that are given instead of measured.

use std::sync::atomic::{AtomicUsize, Ordering};

use compute_core::{Backend, Buffer, Call, DeviceInfo, DeviceKind, Op};

use super::*;
use crate::host::Kind;
use crate::{HostView, HostViewMut, MatmulOptions, Weight};

/// Stands in for a GPU: it passes `good_calls` ops to the CPU backend, and then fails.
struct Card {
    info: DeviceInfo,
    good_calls: AtomicUsize,
    largest_buffer: usize,
    failure: Error,
}

impl Backend for Card {
    type Storage = Buffer;

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn alloc(&self, size: usize) -> Result<Buffer> {
        if size > self.largest_buffer {
            return Err(out_of_memory());
        }
        compute_cpu::device()?.alloc(size)
    }

    fn write(&self, storage: &mut Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        storage.write(offset, bytes)
    }

    fn read(&self, storage: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()> {
        storage.read(offset, bytes)
    }

    fn supports(&self, _: &Op) -> bool {
        true
    }

    fn run(&self, mut call: Call<'_, Buffer>) -> Result<()> {
        let spend = |left: usize| left.checked_sub(1);
        let spent = (self.good_calls).fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend);
        spent.map_err(|_| self.failure.clone())?;
        let output = call.outputs()[0].clone();
        compute_cpu::device()?.run(call.op(), call.inputs(), &[&output])
    }
}

fn card(good_calls: usize, largest_buffer: usize, failure: Error) -> Result<Device> {
    Ok(Device::new(Card {
        info: DeviceInfo::new("card", "A stand-in", DeviceKind::Gpu),
        good_calls: good_calls.into(),
        largest_buffer,
        failure,
    }))
}

fn good_card() -> Result<Device> {
    card(usize::MAX, usize::MAX, out_of_memory())
}

fn out_of_memory() -> Error {
    Error::OutOfMemory {
        device: "card".into(),
        requested: 1,
    }
}

/// Adds `[m, k]` ones times `b` to ones, on a CPU that takes `per_step` and a GPU that is free but
/// for its link of 10 GB/s.
fn product(
    router: &Router,
    per_step: f64,
    [m, k, n]: [usize; 3],
    b: HostView<f32>,
) -> Result<Route> {
    let (a, mut c) = (vec![1.0; m * k], vec![1.0; m * n]);
    let kind = Kind::Matmul(MatmulOptions::<()>::new().beta(1.0).settings);
    let inputs = [Some(HostView::new(&a, &[m, k])?), Some(b), None];
    let job = Job::of_views(kind, inputs, HostViewMut::new(&mut c, &[m, n])?)?;
    let link = Link {
        round_trip: 20e-6,
        per_byte_up: 1e-10,
        per_byte_down: 1e-10,
    };
    let (mut cpu, mut gpu) = (Rates::default(), Rates::default());
    (cpu.per_step, gpu.link) = (per_step, link);
    let class = Class::of(&job);
    let mut state = router.lock();
    state.rates = [((class, Side::Cpu), cpu), ((class, Side::Gpu), gpu)].into();
    state.histories.clear();
    drop(state);

    let route = router.run(job, compute_cpu::device()?)?;
    assert!(c.iter().all(|&sum| sum == k as f32 + 1.0), "{route}");
    Ok(route)
}

fn ones(router: &Router, per_step: f64, [m, k, n]: [usize; 3]) -> Result<Route> {
    let b = vec![1.0; k * n];
    product(router, per_step, [m, k, n], HostView::new(&b, &[k, n])?)
}

const SLOW_CPU: f64 = 1e-6;

#[test]
fn short_calls_never_open_the_gpu() -> Result<()> {
    let router = Router::new(|| panic!("the GPU was opened"));
    for _ in 0..20 {
        assert_eq!(ones(&router, SLOW_CPU, [8; 3])?.reason(), &Reason::Short);
        assert_eq!(ones(&router, 1e-11, [128; 3])?.reason(), &Reason::Short);
    }
    Ok(())
}

#[test]
fn long_calls_open_it_once_they_add_up() -> Result<()> {
    let router = Router::new(good_card);
    let twenty_milliseconds = || ones(&router, 1e-8, [128; 3]);
    assert_eq!(twenty_milliseconds()?.reason(), &Reason::Short);
    assert_eq!(twenty_milliseconds()?.reason(), &Reason::Short);
    let route = twenty_milliseconds()?;
    assert_eq!(route.device().id(), "card");
    assert!(matches!(route.reason(), Reason::Faster { cpu, gpu } if gpu < cpu));
    Ok(())
}

#[test]
fn a_kept_weight_tips_a_skinny_product_to_the_gpu() -> Result<()> {
    let (router, shape) = (Router::new(good_card).opened(), [1, 1024, 1024]);
    assert_eq!(ones(&router, 1e-10, shape)?.device().id(), "cpu");
    let weight = Weight::new(vec![1.0; 1 << 20], &[1024, 1024])?;
    let route = product(&router, 1e-10, shape, weight.view())?;
    assert_eq!(route.device().id(), "card");
    Ok(())
}

#[test]
fn a_missing_gpu_is_named_as_the_reason() -> Result<()> {
    let missing = || crate::device("rocm:99");
    let route = ones(&Router::new(missing), SLOW_CPU, [128; 3])?;
    assert_eq!(route.device().id(), "cpu");
    assert_eq!(route.reason(), &Reason::Fallback(missing().unwrap_err()));
    Ok(())
}

#[test]
fn the_cpu_finishes_the_tiles_that_the_gpu_could_not() -> Result<()> {
    let router = Router::new(|| card(1, 5 << 20, out_of_memory()));
    let route = ones(&router, SLOW_CPU, [2048, 2, 2048])?;
    assert_eq!(route.reason(), &Reason::Fallback(out_of_memory()));
    assert!(route.tiles() > 2, "{route}");
    Ok(())
}

#[test]
fn a_fault_is_not_hidden_by_a_fallback() {
    let router = Router::new(|| card(0, usize::MAX, Error::IndexOutOfRange));
    let result = ones(&router, SLOW_CPU, [128; 3]);
    assert_eq!(result, Err(Error::IndexOutOfRange));
}

#[test]
fn probes_give_positive_finite_rates() -> Result<()> {
    let card = card(usize::MAX, 1 << 20, out_of_memory())?;
    let kind = Kind::Matmul(MatmulOptions::<()>::new().settings);
    let rates = probe::rates(&card, kind, crate::DType::F32)?;
    let link = probe::link(&card)?;
    let (up, down) = (link.per_byte_up, link.per_byte_down);
    for time in [rates.per_step, rates.per_byte, link.round_trip, up, down] {
        assert!(time > 0.0 && time.is_finite(), "{rates:?} {link:?}");
    }
    Ok(())
}
