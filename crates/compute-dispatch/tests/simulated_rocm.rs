//! Device choice, routing and tiles through the ROCm backend, on simulated cards.
#![cfg(target_os = "linux")]

use compute_dispatch::gpu::{KernelSource, device_pointer, reports};
use compute_dispatch::{
    DType, Error, GeluForm, HostView, HostViewMut, MatmulOptions, NormOptions, Policy, Reason,
    Result, Route, Tensor, Weight, device, devices, dispatch_gelu, dispatch_layer_norm,
    dispatch_matmul, dispatch_matmul_with,
};
use hip_sim::{Simulator, calls};

fn on(simulator: Simulator, test: impl Fn() -> Result<()>) {
    simulator.run(|| test().unwrap());
}

fn integers(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index % 13) as f32 - 6.0).collect()
}

/// Runs `a b + c + bias` under `policy`, and checks it against the CPU.
fn product(m: usize, b: HostView<f32>, [k, n]: [usize; 2], policy: &Policy) -> Result<Route> {
    let (a, bias) = (integers(m * k), integers(n));
    let (mut found, mut expected) = (integers(m * n), integers(m * n));
    let run = |c, policy| {
        let options = MatmulOptions::new().beta(1.0).bias(&bias);
        let (a, c) = (HostView::new(&a, &[m, k])?, HostViewMut::new(c, &[m, n])?);
        dispatch_matmul_with(a, &b, options, c, policy)
    };
    run(&mut expected, &Policy::CpuOnly)?;
    let route = run(&mut found, policy)?;
    assert!(found == expected, "wrong on {route}");
    Ok(route)
}

fn square_product(side: usize, policy: &Policy) -> Result<Route> {
    let b = integers(side * side);
    product(side, HostView::new(&b, &[side; 2])?, [side; 2], policy)
}

/// Makes long calls until the automatic policy has looked for a GPU.
fn until_the_gpu_is_due() -> Result<Route> {
    let mut routes = (0..500).map(|_| square_product(512, &Policy::Auto));
    let is_short = |route: &Route| route.reason() == &Reason::Short;
    let due = routes.find(|route| !route.as_ref().is_ok_and(is_short));
    due.expect("the GPU was never considered")
}

#[test]
fn auto_takes_the_discrete_card_and_opens_no_other() {
    on(Simulator::new().devices("gfx1151,gfx1100"), || {
        let ids: Vec<String> = devices().into_iter().map(|info| info.id).collect();
        assert_eq!(ids[..3], ["cpu", "rocm:0", "rocm:1"]);
        assert_eq!(reports()[0].devices.as_ref().map(Vec::len), Ok(2));
        assert_eq!(hip_sim::live(hip_sim::Object::Stream), 0);
        for name in ["auto", "gpu", "rocm"] {
            assert_eq!(device(name)?, device("rocm:1")?);
        }
        assert_eq!(hip_sim::live(hip_sim::Object::Stream), 1);
        Ok(())
    });
    on(Simulator::new().devices("gfx1151"), || {
        assert_eq!(device("rocm")?.id(), "rocm:0");
        Ok(())
    });
}

#[test]
fn the_environment_names_what_auto_means() {
    on(Simulator::new().env("COMPUTE_DEVICE", "rocm:1"), || {
        assert_eq!(
            (device("auto")?.id(), device("cpu")?.id()),
            ("rocm:1", "cpu")
        );
        let route = square_product(4, &Policy::Auto)?;
        assert_eq!(route.to_string(), "rocm:1 (as COMPUTE_DEVICE demands)");
        Ok(())
    });
    on(Simulator::new().env("COMPUTE_DEVICE", "rocm:7"), || {
        assert!(matches!(device("auto"), Err(Error::Unavailable { .. })));
        assert_eq!(square_product(4, &Policy::Auto).err(), device("auto").err());
        square_product(4, &Policy::CpuOnly).map(drop)
    });
}

#[test]
fn only_long_calls_load_the_gpu() {
    on(Simulator::new(), || {
        for _ in 0..100 {
            assert_eq!(square_product(32, &Policy::Auto)?.reason(), &Reason::Short);
        }
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(!maps.contains("libamdhip64"));
        let route = until_the_gpu_is_due()?;
        assert!(
            matches!(route.reason(), Reason::Faster { .. } | Reason::Trial),
            "{route}"
        );
        assert!(calls("hipMalloc") > 0);
        Ok(())
    });
}

#[test]
fn auto_falls_back_from_a_full_card_and_strict_does_not() {
    on(Simulator::new(), || {
        let gpu = device("gpu")?;
        gpu.set_memory_cap(Some(0))?;
        let route = until_the_gpu_is_due()?;
        assert!(
            matches!(route.reason(), Reason::Fallback(Error::OutOfMemory { .. })),
            "{route}"
        );
        let strict = square_product(512, &Policy::Strict(gpu));
        assert!(matches!(strict, Err(Error::OutOfMemory { .. })));
        Ok(())
    });
}

#[test]
fn work_larger_than_the_free_memory_runs_in_tiles() {
    on(Simulator::new(), || {
        let gpu = device("gpu")?;
        gpu.set_memory_cap(Some(300 << 10))?;
        let strict = &Policy::Strict(gpu);
        let ([k, n], m) = ([301, 333], 217);
        let too_large_to_keep = Weight::new(integers(n * k), &[n, k])?;
        let route = product(m, too_large_to_keep.view().t()?, [k, n], strict)?;
        assert!(route.tiles() > 2, "{route}");

        let x = integers(m * n);
        let x = HostView::new(&x, &[m, n])?;
        let mut results = [vec![0.0; m * n], vec![0.0; m * n]];
        for (y, policy) in results.iter_mut().zip([strict, &Policy::CpuOnly]) {
            let mut gelu = vec![0.0; m * n];
            dispatch_gelu(
                &x,
                GeluForm::Erf,
                HostViewMut::new(&mut gelu, &[m, n])?,
                policy,
            )?;
            let (gelu, y) = (
                HostView::new(&gelu, &[m, n])?,
                HostViewMut::new(y, &[m, n])?,
            );
            let route = dispatch_layer_norm(gelu, NormOptions::new(1e-5), y, policy)?;
            assert_eq!(route.tiles() > 1, policy == strict);
        }
        assert!(
            results[0]
                .iter()
                .zip(&results[1])
                .all(|(a, b)| (a - b).abs() < 1e-5)
        );
        Ok(())
    });
}

#[test]
fn a_result_larger_than_the_card_runs_in_tiles() {
    const SIDE: usize = 4200;
    on(Simulator::new().memory_mib(64), || {
        let (x, mut outer) = (integers(SIDE), vec![f32::NAN; SIDE * SIDE]);
        let column = HostView::new(&x, &[SIDE, 1])?;
        let out = HostViewMut::new(&mut outer, &[SIDE; 2])?;
        let route = dispatch_matmul(&column, column.t()?, out, &Policy::Strict(device("gpu")?))?;
        assert!(route.tiles() > 1, "{route}");
        // A prime step visits every part of every tile.
        let mut sample = (0..outer.len()).step_by(101).chain([outer.len() - 1]);
        assert!(sample.all(|index| outer[index] == x[index / SIDE] * x[index % SIDE]));
        Ok(())
    });
}

#[test]
fn a_weight_stays_on_the_card_until_it_is_dropped() {
    on(Simulator::new(), || {
        let gpu = device("gpu")?;
        let buffers = || Ok::<_, Error>(gpu.memory_stats()?.unwrap_or_default().buffers);
        let (before, strict) = (buffers()?, Policy::Strict(gpu.clone()));
        let weight = Weight::new(integers(64 * 32), &[64, 32])?;
        product(2, weight.view(), [64, 32], &strict)?;
        product(2, weight.view().t()?, [32, 64], &strict)?;
        assert_eq!(buffers()?, before + 1);
        drop(weight);
        assert_eq!(buffers()?, before);
        Ok(())
    });
}

#[test]
fn a_kernel_of_ones_own_takes_views_and_joins_a_graph() {
    const NEGATE: &str = r#"extern "C" __global__ void negate(float *x) { x[threadIdx.x] *= -1; }"#;
    on(Simulator::new(), || {
        let (gpu, other) = (device("rocm:0")?, device("rocm:1")?);
        let x = Tensor::full(&other, DType::F32, &[2, 3], 2.0)?.to_device(&gpu)?;
        let row = x.index_axis(0, 1)?;
        assert_eq!(
            device_pointer(&row)?.addr(),
            device_pointer(&x)?.addr() + 12
        );
        let kernel = KernelSource::new("negate", NEGATE).compile(&gpu, "negate")?;
        let (graph, sums) = gpu.record(|| {
            // SAFETY: each of the three threads changes one of the row's three floats.
            unsafe { kernel.launch([1; 3], [3, 1, 1]).output(&row).run()? };
            x.sum(1)
        })?;
        assert_eq!(sums.to_vec::<f32>()?, [6.0, -6.0]);
        graph.replay()?;
        assert_eq!(sums.to_vec::<f32>()?, [6.0, 6.0]);
        Ok(())
    });
}
