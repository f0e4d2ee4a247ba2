//! hipRTC.

use compute_core::Error;
use compute_gpu::KernelSource;
use hip_sim::{Object, Simulator, calls, live};
use rocm_tests::assert_mentions;

#[test]
fn an_architecture_that_would_kill_hiprtc_never_reaches_it() {
    Simulator::new().devices("").run(|| {
        for name in [
            "gfx9999",
            "gfx950",
            "gfx1100:xnack+",
            "gfx90a:fast+",
            "gfx11-generic",
            "sm_90",
            "",
            "gfx90a\0",
        ] {
            let error = compute_rocm::compile_kernels(name).unwrap_err();
            assert_mentions(error, &[&format!("{name:?}"), "gfx942"]);
        }
        assert_eq!(calls("hiprtcCompileProgram"), 0);
    });
}

#[test]
fn a_compile_error_carries_the_log() {
    Simulator::new().run(|| {
        let source = KernelSource::new("broken", "__device__ int f() { return undeclared; }");
        let error = source
            .compile(&compute_rocm::device(0).unwrap(), "f")
            .unwrap_err();
        assert!(matches!(error, Error::Compile { .. }));
        assert_mentions(error, &["broken", "gfx90a", "undeclared"]);
        assert_eq!(live(Object::Program), 0);
    });
}

#[test]
fn a_missing_function_is_named() {
    Simulator::new().run(|| {
        let source = KernelSource::new("mangled", "__global__ void k() {}");
        let error = source
            .compile(&compute_rocm::device(0).unwrap(), "k")
            .unwrap_err();
        assert_mentions(error, &["extern \"C\"", "\"k\""]);
    });
}

#[test]
fn trap_hip_keeps_pointing_at_the_image_of_a_module() {
    Simulator::new().run(|| {
        let device = compute_rocm::device(0).unwrap();
        let text = "extern \"C\" __global__ void f() {}\nextern \"C\" __global__ void g() {}";
        // The simulator reads the image again for each function, and when it is unloaded.
        for entry in ["f", "g"] {
            let source = KernelSource::new("pair", text);
            source.compile(&device, entry).unwrap();
        }
        device.trim().unwrap();
        assert_eq!((calls("hipModuleLoadData"), live(Object::Module)), (1, 0));
    });
}
