use std::fmt::Debug;
use std::process::{self, Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::{env, thread};

use compute_dispatch::{Device, GeluForm, MemoryStats, NormOptions, Result, Tensor};
use hip_sim::Simulator;

pub const MIB: usize = 1 << 20;

/// Defines each test twice: on the simulator, and ignored on hardware.
macro_rules! on_every_gpu {
    ($(fn $name:ident($device:ident) $body:block)*) => {$(
        fn $name($device: &compute_dispatch::Device) -> compute_dispatch::Result<()> $body

        mod $name {
            #[test]
            fn simulator() {
                $crate::harness::simulated(hip_sim::Simulator::new(), super::$name);
            }

            #[test]
            #[ignore = "needs the GPU that COMPUTE_DEVICE names"]
            fn hardware() {
                $crate::harness::on_hardware(super::$name);
            }
        }
    )*};
}

/// Asserts that a result is an error that matches a pattern.
macro_rules! assert_fails {
    ($result:expr, $pattern:pat $(if $guard:expr)?) => {
        match $result {
            Err($pattern) $(if $guard)? => {}
            other => panic!("expected {}, got {other:?}", stringify!($pattern $(if $guard)?)),
        }
    };
}

/// Runs `test` on the second card, so that a call that forgets to bind its device is caught.
pub fn simulated(simulator: Simulator, test: impl FnOnce(&Device) -> Result<()>) {
    simulator.run(|| test(&open("rocm:1")).unwrap());
}

pub fn on_hardware(test: impl FnOnce(&Device) -> Result<()>) {
    // The tests count the device's memory, so they take turns.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let device = open(&env::var("COMPUTE_DEVICE").expect("COMPUTE_DEVICE names a GPU"));
    assert!(device.info().gpu.is_some(), "{device} is not a GPU");
    device.set_memory_cap(None).unwrap();
    device.trim().unwrap();
    test(&device).unwrap();
}

pub fn open(name: &str) -> Device {
    compute_dispatch::device(name).unwrap()
}

pub fn stats(device: &Device) -> MemoryStats {
    device.memory_stats().unwrap().expect("a GPU keeps count")
}

/// Values between -3 and 3 with no short period.
pub fn wavy(len: usize, phase: f32) -> Vec<f32> {
    (0..len)
        .map(|i| 3.0 * (i as f32 * 0.7 + phase).sin())
        .collect()
}

#[track_caller]
pub fn assert_close(got: &Tensor, expected: &Tensor) {
    let (got, expected) = (
        got.to_vec::<f32>().unwrap(),
        expected.to_vec::<f32>().unwrap(),
    );
    assert_eq!(got.len(), expected.len());
    for (index, (got, expected)) in got.iter().zip(expected).enumerate() {
        let bound = 2e-5 * expected.abs().max(1.0);
        assert!(
            (got - expected).abs() <= bound,
            "[{index}] is {got}, not {expected}"
        );
    }
}

/// Like `assert_eq!`, but short about long slices.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(got: &[T], expected: &[T]) {
    assert_eq!(got.len(), expected.len());
    if got != expected {
        let index = (0..).find(|&index| got[index] != expected[index]).unwrap();
        panic!(
            "[{index}] of {} is {:?}, not {:?}",
            got.len(),
            got[index],
            expected[index]
        );
    }
}

/// Runs ops of three kernel families, and checks them against the reference.
pub fn check_some_ops(device: &Device) -> Result<()> {
    let run = |device: &Device| {
        let x = Tensor::from_slice(device, &wavy(3 * 40, 0.0), &[3, 40])?;
        x.gelu(GeluForm::Erf)?
            .layer_norm(NormOptions::new(1e-5))?
            .softmax()
    };
    assert_close(&run(device)?, &run(&open("reference"))?);
    Ok(())
}

/// Gives commands that run `work` in a new process, by running this test again up to here.
pub fn processes(work: impl FnOnce() -> Result<()>) -> impl Fn() -> Command {
    const MARKER: &str = "GPU_RUNTIME_TEST_CHILD";
    if env::var_os(MARKER).is_some() {
        work().unwrap();
        process::exit(0);
    }
    let test = thread::current().name().unwrap().to_owned();
    move || {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([&test, "--exact", "--include-ignored", "--nocapture"]);
        command.env(MARKER, "1").stdout(Stdio::piped());
        command
    }
}

/// What a process printed, which must have succeeded.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{}", output.status);
    String::from_utf8(output.stdout).unwrap()
}
