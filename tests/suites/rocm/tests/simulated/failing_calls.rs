//! Every call into HIP, hipRTC, comgr and rocBLAS fails in turn, each in a process of its own.

use std::collections::BTreeSet;
use std::process::Command;
use std::{env, fs, thread};

use compute_core::op::StridedCopy;
use compute_core::{Device, Error, Result};
use compute_gpu::KernelSource;
use hip_sim::{Object, Simulator};
use rocm_tests::{Product, check_layer_norm, floats, integers};

const TEST: &str = "failing_calls::each_call_fails_in_turn";
const FAULT_VARIABLE: &str = "HIP_SIM_FAIL";
const LIVE_PREFIX: &str = "live objects: ";

/// The functions that the workload must reach, taken from the driver's own declarations.
fn declared_functions() -> BTreeSet<&'static str> {
    let declarations = [
        include_str!("../../../../../crates/compute-rocm/src/ffi/comgr.rs"),
        include_str!("../../../../../crates/compute-rocm/src/ffi/hip.rs"),
        include_str!("../../../../../crates/compute-rocm/src/ffi/hiprtc.rs"),
        include_str!("../../../../../crates/compute-rocm/src/ffi/rocblas.rs"),
    ];
    let names = declarations
        .iter()
        .flat_map(|file| file.split(" fn ").skip(1));
    let cannot_fail = [
        "hipGetLastError",
        "hipGetErrorName",
        "hiprtcGetErrorString",
        "amd_comgr_status_string",
        "rocblas_status_to_string",
    ];
    names
        .filter_map(|rest| rest.split('(').next())
        .filter(|name| !cannot_fail.contains(name))
        .collect()
}

/// Passes on an error unless it is the one that was provoked.
fn provoked<T>(result: Result<T>, expected: impl Fn(&Error) -> bool) -> Result<()> {
    match result {
        Ok(_) => panic!("bad input was accepted"),
        Err(error) if expected(&error) => Ok(()),
        Err(error) => Err(error),
    }
}

fn copy_a_large_buffer(device: &Device) -> Result<()> {
    let values = vec![3.0_f32; 1 << 18];
    let spec = floats(&[values.len()]);
    let copy = device.run_new(
        &StridedCopy::new(spec, spec)?.into(),
        &[&device.upload(&values)?],
    )?;
    assert!(copy[0].to_vec::<f32>()? == values);
    Ok(())
}

fn replay_a_graph(device: &Device) -> Result<()> {
    let product = Product::new(0);
    let (a, b) = (
        device.upload(&integers(product.a.len(), 5))?,
        device.upload(&product.b)?,
    );
    let (graph, y) = device.record(|| device.run_new(&product.op, &[&a, &b]))?;
    a.write(0, &product.a)?;
    graph.replay()?;
    assert_eq!(y[0].to_vec::<f32>()?, product.expected);
    Ok(())
}

fn launch_too_large_a_block(device: &Device) -> Result<()> {
    let source = "extern \"C\" __global__ void __launch_bounds__(64) k() {}";
    let kernel = KernelSource::new("empty", source).compile(device, "k")?;
    // SAFETY: the kernel takes nothing and does nothing.
    let launched = unsafe { kernel.launch([1; 3], [128, 1, 1]).run() };
    provoked(launched, |error| matches!(error, Error::TooLarge { .. }))
}

fn workload() -> Result<()> {
    let unknown = compute_rocm::compile_kernels("gfx9999");
    provoked(unknown, |error| error.to_string().contains("gfx9999"))?;
    // Not device 0, so that it has to be selected for every call.
    let device = compute_rocm::device(1)?;
    assert_eq!(device.alloc(8)?.to_vec::<f32>()?, [0.0; 2]);
    device.time(|| check_layer_norm(&device, 0))?;
    copy_a_large_buffer(&device)?;
    replay_a_graph(&device)?;
    launch_too_large_a_block(&device)?;
    let broken = KernelSource::new("broken", "#error").compile(&device, "k");
    provoked(broken, |error| matches!(error, Error::Compile { .. }))?;
    assert_eq!(device.memory_stats()?.unwrap().in_use, 0);
    device.trim()
}

/// Runs in the process whose call fails.
fn trial() {
    match workload() {
        Ok(())
        | Err(Error::Vendor { .. } | Error::OutOfMemory { .. } | Error::Unavailable { .. }) => {}
        Err(error) => panic!("an error of the wrong type: {error:?}"),
    }
    hip_sim::stop_failing();
    workload().expect("everything works again");
    println!(
        "{LIVE_PREFIX}{}",
        Object::ALL
            .map(|kind| hip_sim::live(kind).to_string())
            .join(" ")
    );
}

struct Outcome {
    calls: Vec<String>,
    failed: Option<String>,
    live: Vec<u64>,
}

fn run_trial(fault: &str, blas: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace");
    let output = Command::new(env::current_exe().unwrap())
        .args([TEST, "--exact", "--nocapture"])
        .envs([(FAULT_VARIABLE, fault), ("COMPUTE_BLAS", blas)])
        .env("HIP_SIM_TRACE", &trace)
        .env("COMPUTE_CACHE_DIR", folder.path())
        .output()
        .unwrap();
    let calls: Vec<String> = fs::read_to_string(trace)
        .unwrap()
        .lines()
        .map(Into::into)
        .collect();
    let failed = calls
        .iter()
        .find_map(|call| call.strip_suffix(" failed"))
        .map(Into::into);
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success(),
        "{fault} ({failed:?}): {}\n{stderr}",
        output.status
    );
    let live = stdout.split_once(LIVE_PREFIX).unwrap().1.split_whitespace();
    let live = live
        .take(Object::ALL.len())
        .map(|count| count.parse().unwrap())
        .collect();
    Outcome {
        calls,
        failed,
        live,
    }
}

/// The call that releases an object. If that is what fails, the object has to stay.
fn releaser(kind: Object) -> &'static str {
    match kind {
        Object::Allocation => "hipFree",
        Object::PinnedAllocation => "hipHostFree",
        Object::Stream => "hipStreamDestroy",
        Object::Event => "hipEventDestroy",
        Object::Module => "hipModuleUnload",
        Object::Graph => "hipGraphDestroy",
        Object::ExecutableGraph => "hipGraphExecDestroy",
        Object::Program => "hiprtcDestroyProgram",
        Object::Metadata => "amd_comgr_destroy_metadata",
        Object::BlasHandle => "rocblas_destroy_handle",
    }
}

#[test]
fn each_call_fails_in_turn() {
    if env::var_os(FAULT_VARIABLE).is_some() {
        return trial();
    }
    Simulator::new().run(|| {
        let clean = [run_trial("", "auto"), run_trial("", "own")];
        let mut unreached = declared_functions();
        let mut leaks = Vec::new();
        let mut judge = |fault: &str, outcome: Outcome| {
            let failed = outcome.failed.unwrap();
            // An open device keeps some objects for good, and which depends on its GEMM.
            let fell_back = !outcome.calls.iter().any(|call| call.contains("gemm"));
            let expected = &clean[usize::from(fell_back)].live;
            for ((kind, &live), &expected) in Object::ALL.iter().zip(&outcome.live).zip(expected) {
                // Our GEMM kernel stays loaded once it has stood in for rocBLAS.
                let stood_in = failed.starts_with("rocblas") || failed.starts_with("hipExt");
                let stays = failed == releaser(*kind) || (stood_in && *kind == Object::Module);
                if live > expected + u64::from(stays) {
                    leaks.push(format!(
                        "{fault} ({failed}) leaks {} of {kind:?}",
                        live - expected
                    ));
                }
            }
            outcome
                .calls
                .iter()
                .for_each(|call| _ = unreached.remove(call.as_str()));
        };

        // A trial runs the workload twice, and only the first has faults.
        let first = clean[0]
            .calls
            .iter()
            .rposition(|call| call == "amd_comgr_get_isa_metadata");
        let faults: Vec<_> = (1..=first.unwrap()).map(|n| format!("*:{n}")).collect();
        thread::scope(|scope| {
            let halves = faults.chunks(faults.len().div_ceil(2)).map(|half| {
                scope.spawn(move || {
                    half.iter()
                        .map(|fault| (fault, run_trial(fault, "auto")))
                        .collect::<Vec<_>>()
                })
            });
            for half in halves.collect::<Vec<_>>() {
                half.join()
                    .unwrap()
                    .into_iter()
                    .for_each(|(fault, outcome)| judge(fault, outcome));
            }
        });
        assert_eq!(leaks, [""; 0]);
        assert_eq!(unreached, BTreeSet::new());
    });
}
