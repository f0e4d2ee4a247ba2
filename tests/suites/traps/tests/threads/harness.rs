use std::sync::mpsc::{Sender, channel};
use std::{env, thread};

use compute_dispatch::{Device, Error, Result, Tensor};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Defines each test for the reference, the CPU, both simulated wave sizes, and hardware.
macro_rules! on_every_backend {
    ($($(#[doc = $doc:literal])* fn $name:ident($device:ident) $body:block)*) => {$(
        $(#[doc = $doc])*
        fn $name($device: &compute_dispatch::Device) -> compute_dispatch::Result<()> $body

        mod $name {
            use $crate::harness::{on, on_hardware, simulated};

            #[test]
            fn reference() {
                on("reference", super::$name);
            }

            #[test]
            fn cpu() {
                on("cpu", super::$name);
            }

            #[test]
            fn simulated_wave32() {
                simulated("gfx1201", "auto", super::$name);
            }

            #[test]
            fn simulated_wave64() {
                simulated("gfx90a", "auto", super::$name);
            }

            #[test]
            fn simulated_without_native_graphs() {
                simulated("gfx90a", "steps", super::$name);
            }

            #[test]
            #[ignore = "needs the GPU that COMPUTE_DEVICE names"]
            fn hardware() {
                on_hardware(super::$name);
            }
        }
    )*};
}

type Test = fn(&Device) -> Result<()>;

/// The tests share their device and take no turns, so each is the others' unrelated work.
pub fn on(device: &str, test: Test) {
    test(&compute_dispatch::device(device).unwrap()).unwrap();
}

pub fn simulated(card: &str, graphs: &str, test: Test) {
    hip_sim::Simulator::new()
        .devices(card)
        .env("COMPUTE_GRAPHS", graphs)
        .run(|| on("rocm:0", test));
}

pub fn on_hardware(test: Test) {
    on(
        &env::var("COMPUTE_DEVICE").expect("COMPUTE_DEVICE names a GPU"),
        test,
    );
}

pub fn scalar(device: &Device, value: f32) -> Result<Tensor> {
    Tensor::from_slice(device, &[value], &[1])
}

pub fn value(tensor: &Tensor) -> Result<f32> {
    tensor.to_scalar()
}

pub fn increment(tensor: &Tensor) -> Result<()> {
    tensor.affine_into(1.0, 1.0, tensor)
}

/// Two rows of one element: 5 and 6.
pub fn table(device: &Device) -> Result<Tensor> {
    Tensor::from_slice(device, &[5.0_f32, 6.0], &[2, 1])
}

pub fn indices(device: &Device, values: &[i64]) -> Result<Tensor> {
    Tensor::from_slice(device, values, &[values.len()])
}

pub fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .unwrap()
}

/// Checks for the error of a graph that would have been wrong, and for its advice.
#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T>) {
    match result {
        Err(Error::InvalidArgument {
            op: "graph",
            detail,
        }) if detail.contains("record") => {}
        other => panic!("expected a refusal, got {other:?}"),
    }
}

/// A thread that outlives the jobs that it is given, one at a time.
pub struct Other(Sender<Box<dyn FnOnce() + Send>>);

impl Other {
    pub fn new() -> Self {
        let (sender, jobs) = channel::<Box<dyn FnOnce() + Send>>();
        thread::spawn(move || jobs.into_iter().for_each(|job| job()));
        Self(sender)
    }

    /// Runs `job` there on a clone of `tensor`, and waits for it.
    pub fn with<R: Send + 'static>(&self, tensor: &Tensor, job: fn(&Tensor) -> R) -> R {
        let (tensor, (sender, result)) = (tensor.clone(), channel());
        let job = move || _ = sender.send(job(&tensor));
        self.0.send(Box::new(job)).unwrap();
        result.recv().unwrap()
    }
}
