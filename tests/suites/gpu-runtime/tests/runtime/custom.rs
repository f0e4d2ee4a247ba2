use compute_dispatch::gpu::{Kernel, KernelSource, kernel_stats};
use compute_dispatch::{DType, Device, Error, Result, Tensor, bf16};
use hip_sim::{Object, Simulator, live};

use crate::harness::{open, simulated};

const AXPY: &str = r#"
extern "C" __global__ void axpy(float a, const float *x, float *y, unsigned long long n) {
    unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
extern "C" __global__ void nothing() {}"#;

pub fn axpy_kernel(device: &Device) -> Result<Kernel> {
    KernelSource::new("axpy", AXPY).compile(device, "axpy")
}

pub fn axpy(kernel: &Kernel, a: f32, x: &Tensor, y: &Tensor) -> Result<()> {
    assert!(x.len() == y.len() && x.layout().is_contiguous() && y.layout().is_contiguous());
    let launch = kernel.launch([x.len().div_ceil(64), 1, 1], [64, 1, 1]);
    // SAFETY: these are the parameters of `axpy`, and both tensors have `n` contiguous elements.
    unsafe {
        launch
            .value(a)
            .input(x)
            .output(y)
            .value(x.len() as u64)
            .run()
    }
}

on_every_gpu! {
    fn a_kernel_runs_on_views(device) {
        let x = Tensor::from_slice(device, &[1.0_f32, 2.0, 3.0, 4.0], &[4])?;
        let y = Tensor::from_slice(device, &[10.0_f32; 5], &[5])?;
        let kernel = axpy_kernel(device)?;
        axpy(&kernel, 2.0, &x.narrow(0, 1, 3)?, &y.narrow(0, 2, 3)?)?;
        axpy(&kernel, 2.0, &x.narrow(0, 0, 0)?, &y.narrow(0, 0, 0)?)?;
        assert_eq!(y.to_vec::<f32>()?, [10.0, 10.0, 14.0, 16.0, 18.0]);
        Ok(())
    }

    fn the_prelude_crosses_lanes_in_groups_of_every_size(device) {
        // Each lane counts its wrong results. A double crosses as two words.
        let source = r#"
            template <int Lanes> DEVICE int wrong() {
                u32 lane = threadIdx.x, first = lane / Lanes * Lanes;
                auto of = [](u32 lane) { return 1e10 * lane * lane + lane; };
                double sum = 0;
                for (u32 other = first; other < first + Lanes; other++) sum += of(other);
                int count = wave_sum(of(lane), Lanes) != sum;
                count += wave_reduce(lane, [](u32 a, u32 b) { return a < b ? a : b; }, Lanes) != first;
                count += shuffle_xor(of(lane), Lanes / 2) != of(lane ^ Lanes / 2);
                count += shuffle_xor(lane, lane % Lanes) != first;
                if constexpr (Lanes < WAVE_SIZE) count += wrong<2 * Lanes>();
                return count;
            }
            extern "C" __global__ void cross(i32 *y) {
                __shared__ Vector shared[128];
                store_vector(shared + threadIdx.x, Vector{{0, 0, 0, threadIdx.x}});
                __syncthreads();
                y[threadIdx.x] = wrong<1>() + load_vector(shared + 127 - threadIdx.x).word[3];
            }"#;
        let y = device.alloc(128 * size_of::<i32>())?;
        let kernel = KernelSource::new("cross", source).with_prelude().compile(device, "cross")?;
        // SAFETY: this is the parameter of `cross`, which writes a value for each of its threads.
        unsafe { kernel.launch([1, 1, 1], [128, 1, 1]).output(&y).run() }?;
        assert_eq!(y.to_vec::<i32>()?, (0..128).rev().collect::<Vec<_>>());
        Ok(())
    }

    fn the_prelude_defines_and_shared_memory_are_there(device) {
        let source = r#"
            struct Weights { i32 of[3]; };
            extern "C" __global__ void total(u8 skew, Weights weights, const bf16 *x, float *y) {
                extern __shared__ float of_waves[];
                float sum = wave_sum(widen(x[threadIdx.x]));
                if (threadIdx.x % WAVE_SIZE == 0) of_waves[threadIdx.x / WAVE_SIZE] = sum;
                __syncthreads();
                if (threadIdx.x) return;
                for (u32 wave = 1; wave < blockDim.x / WAVE_SIZE; wave++) sum += of_waves[wave];
                y[blockIdx.z] = sum * weights.of[blockIdx.z] + skew + SHIFT;
            }"#;
        let x: Vec<_> = (0..128_u8).map(bf16::from).collect();
        let (x, y) = (device.upload(&x)?, device.alloc(3 * size_of::<f32>())?);
        for shift in [0.25, 0.5] {
            let source = KernelSource::new("total", source).with_prelude().define("SHIFT", shift);
            let kernel = source.compile(device, "total")?;
            let launch = kernel.launch([1, 1, 3], [128, 1, 1]).shared_memory(16);
            // SAFETY: these are the parameters of `total`; it reads 128 values and writes 3.
            unsafe { launch.value(2_u8).value([1, -1, 2]).input(&x).output(&y).run() }?;
            assert_eq!(y.to_vec::<f32>()?, [8130.0 + shift, -8126.0 + shift, 16258.0 + shift]);
        }
        Ok(())
    }

    fn a_block_may_have_all_the_shared_memory_that_the_card_reports(device) {
        let source = r#"
            extern "C" __global__ void relay(unsigned last, unsigned *y) {
                extern __shared__ unsigned words[];
                if (threadIdx.x == 1) words[last] = last;
                __syncthreads();
                if (threadIdx.x == 0) *y = words[last];
            }"#;
        let bytes = device.info().gpu.as_ref().unwrap().max_shared_memory;
        let (last, y) = (bytes / 4 - 1, device.alloc(4)?);
        let kernel = KernelSource::new("relay", source).compile(device, "relay")?;
        let launch = kernel.launch([1; 3], [2, 1, 1]).shared_memory(bytes as usize);
        // SAFETY: these are the parameters of `relay`; it writes one word of each memory.
        unsafe { launch.value(last).output(&y).run() }?;
        assert_eq!(y.to_vec::<u32>()?, [last]);
        Ok(())
    }

    fn one_source_is_loaded_once_for_all_its_functions(device) {
        let _first = axpy_kernel(device)?;
        let loaded = kernel_stats(device)?;
        let second = KernelSource::new("axpy", AXPY).compile(device, "nothing")?;
        // SAFETY: it has no parameters, and does nothing.
        unsafe { second.launch([1; 3], [1; 3]).run() }?;
        assert_eq!(kernel_stats(device)?, loaded);
        device.synchronize()
    }

    fn a_compile_error_has_the_log_with_the_users_line(device) {
        let source = "\n\nextern \"C\" __global__ void broken() { no_such_thing(); }";
        assert_fails!(
            KernelSource::new("broken", source).with_prelude().compile(device, "broken"),
            Error::Compile { log, .. }
                if log.contains("no_such_thing") && (log.contains(":3:") || log.contains("(3)"))
        );
        Ok(())
    }

    fn malformed_sources_are_refused(device) {
        let source = KernelSource::new("axpy", AXPY);
        for (source, entry, cause) in [
            (source.clone(), "absent", "absent"),
            (source.clone(), "ax\0py", "no `extern"),
            (source.clone().define("A B", 1), "axpy", "identifier"),
            (source.define("A", "1\n2"), "axpy", "one line"),
            (KernelSource::new("../axpy", AXPY), "axpy", "the name"),
            (KernelSource::new("axpy", "int\0"), "axpy", "NUL"),
        ] {
            assert_fails!(source.compile(device, entry), Error::InvalidArgument { detail, .. } if detail.contains(cause));
        }
        assert_fails!(axpy_kernel(&open("cpu")), Error::Unsupported { .. });
        Ok(())
    }

    fn launches_past_the_limits_are_refused(device) {
        let kernel = KernelSource::new("axpy", AXPY).compile(device, "nothing")?;
        let one = [1; 3];
        for (launch, cause) in [
            (kernel.launch(one, [32, 33, 1]), "a block"),
            (kernel.launch(one, [usize::MAX; 3]), "a block"),
            (kernel.launch([1 << 31, 1, 1], one), "axis 0"),
            (kernel.launch([1 << 22, 1, 1], [1024, 1, 1]), "axis 0"),
            (kernel.launch([1, 1, 1 << 32], one), "axis 2"),
            (kernel.launch(one, one).shared_memory(1 << 20), "shared memory"),
            (kernel.launch(one, one).value([0_u8; 4097]), "arguments"),
        ] {
            // SAFETY: it is refused, and the kernel touches nothing anyway.
            assert_fails!(unsafe { launch.run() }, Error::TooLarge { what, .. } if what.contains(cause));
        }
        // SAFETY: as above.
        assert_fails!(unsafe { kernel.launch(one, [1, 0, 1]).run() }, Error::InvalidArgument { .. });
        device.synchronize()
    }

    fn a_recorded_launch_refuses_other_tensors(device) {
        let one = || Tensor::from_slice(device, &[1.0_f32], &[1]);
        let (x, y, other) = (one()?, one()?, one()?);
        let (graph, ()) = device.record(|| axpy(&axpy_kernel(device)?, 1.0, &x, &y))?;
        let run_on = |x: &Tensor| device.run(graph.ops().last().unwrap(), &[x.buffer()], &[y.buffer()]);
        assert_fails!(run_on(&other), Error::InvalidArgument { .. });
        run_on(&x)?;
        assert_eq!(y.to_scalar::<f32>()?, 3.0);
        Ok(())
    }

    fn tensors_that_do_not_fit_are_refused(device) {
        let kernel = axpy_kernel(device)?;
        let zeros = |device| Tensor::zeros(device, DType::F32, &[4]);
        let (here, cpu) = (zeros(device)?, open("cpu"));
        assert_fails!(axpy(&kernel, 1.0, &zeros(&cpu)?, &here), Error::DeviceMismatch { .. });
        assert_fails!(axpy(&kernel, 1.0, &here, &here), Error::Overlap { .. });
        Ok(())
    }
}

#[test]
fn the_prelude_crosses_waves_of_64_lanes() {
    let cdna = Simulator::new().devices("gfx1100,gfx90a");
    simulated(cdna, the_prelude_crosses_lanes_in_groups_of_every_size);
}

#[test]
fn trim_unloads_a_module_once_no_kernel_or_graph_has_it() {
    simulated(Simulator::new(), |device| {
        let x = Tensor::from_slice(device, &[1.0_f32], &[1])?;
        let y = Tensor::zeros(device, DType::F32, &[1])?;
        let (graph, ()) = device.record(|| axpy(&axpy_kernel(device)?, 1.0, &x, &y))?;
        device.trim()?;
        assert_eq!(live(Object::Module), 1);
        graph.replay()?;
        drop(graph);
        device.trim()?;
        assert_eq!(live(Object::Module), 0);
        axpy(&axpy_kernel(device)?, 1.0, &x, &y)?;
        assert_eq!(y.to_scalar::<f32>()?, 3.0);
        Ok(())
    });
}
