//! Installations that are not one folder under one root.

use std::path::{Path, PathBuf};
use std::{env, fs};

use hip_sim::{Simulator, calls, installation};
use rocm_tests::{assert_mentions, check_device, fact};

use crate::discovery::{copy_libraries, hip_in_use, set_variable};

const RUNTIME: [&str; 2] = ["libamd", "libhiprtc"];

fn write_index(folder: &Path, set: &str) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join(format!("TensileLibrary_lazy_{set}.dat")), "-").unwrap();
}

fn copy_rocblas(lib: &Path, processor: &str) {
    copy_libraries(7, &["librocblas"], lib);
    write_index(&lib.join("rocblas/library"), processor);
}

fn set_loader_path(folders: &[PathBuf]) {
    set_variable(
        "LD_LIBRARY_PATH",
        env::join_paths(folders).unwrap().as_ref(),
    );
}

fn assert_rocblas_runs() {
    let device = compute_rocm::device(0).unwrap();
    check_device(&device);
    assert!(fact(&device.diagnostics(), "gemm").starts_with("rocBLAS"));
    assert_eq!(calls("rocblas_gemm_strided_batched_ex"), 1);
}

/// Runs `body` with an empty folder, where no installation can be found yet.
fn in_folder(body: impl FnOnce(&Path)) {
    let simulator = Simulator::new().hidden();
    simulator.run(|| body(tempfile::tempdir().unwrap().path()));
}

#[test]
fn trap_a_release_lies_in_a_core_folder_alone() {
    in_folder(|root| {
        for release in ["core-7.9", "core-7.14"] {
            copy_libraries(7, &RUNTIME, &root.join(release).join("lib"));
        }
        copy_rocblas(&root.join("core-7.14/lib"), "gfx90a");
        set_variable("ROCM_PATH", root);
        assert_mentions(hip_in_use(), &["core-7.14/lib"]);
        assert_rocblas_runs();
    });
}

#[test]
fn trap_wheels_keep_rocblas_in_a_package_for_each_family() {
    in_folder(|packages| {
        copy_libraries(7, &RUNTIME, &packages.join("_rocm_sdk_core/lib"));
        for family in ["gfx1151", "gfx90a"] {
            let lib = packages.join(format!("_rocm_sdk_libraries_{family}/lib"));
            copy_rocblas(&lib, family);
        }
        set_variable("ROCM_PATH", &packages.join("_rocm_sdk_core"));
        assert_rocblas_runs();
    });
}

#[test]
fn trap_each_library_has_a_folder_of_its_own() {
    in_folder(|store| {
        let stems = ["libamd_comgr", "librocblas", "libamdhip64", "libhiprtc"];
        for stem in stems {
            copy_libraries(7, &[stem], &store.join(stem));
        }
        write_index(&store.join("librocblas/rocblas/library"), "gfx90a");
        set_loader_path(&stems.map(|stem| store.join(stem)));
        assert_rocblas_runs();
    });
}

#[test]
fn trap_an_application_bundles_hip_without_hiprtc() {
    for major in [6, 7] {
        in_folder(|bundle| {
            copy_libraries(7, &["libamd"], bundle);
            set_loader_path(&[bundle.into(), installation(major).join("lib")]);
            assert_mentions(hip_in_use(), &[&format!("rocm-{major}/lib")]);
            let passed_over = fact(&compute_rocm::report().diagnostics, "passed over");
            assert_mentions(passed_over, &[bundle.to_str().unwrap(), "no hipRTC"]);
            assert_rocblas_runs();
            let loaded = fs::read_to_string("/proc/self/maps").unwrap();
            assert!(!loaded.contains(bundle.to_str().unwrap()));
        });
    }
}

#[test]
fn trap_tensile_keeps_kernels_in_a_folder_for_each_variant() {
    let check = |folders: &[(&str, &str)], found: bool| {
        Simulator::new().rocm(7).devices("gfx942").run(|| {
            let library = tempfile::tempdir().unwrap();
            for (folder, set) in folders {
                write_index(&library.path().join(folder), set);
            }
            set_variable("ROCBLAS_TENSILE_LIBPATH", library.path());
            check_device(&compute_rocm::device(0).unwrap());
            assert_eq!(calls("rocblas_gemm_strided_batched_ex"), u64::from(found));
        });
    };
    check(&[("gfx942-xnack-", "gfx942")], true);
    check(&[("gfx942-strict", "gfx942-strict")], true);
    check(&[("gfx942-xnack+", "gfx942")], false);
    // rocBLAS looks no further than the first folder that it finds.
    check(&[("gfx942-xnack-", "gfx90a"), ("gfx942", "gfx942")], false);
}
