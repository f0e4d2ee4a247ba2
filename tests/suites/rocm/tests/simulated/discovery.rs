//! Finding the libraries.

use std::path::Path;
use std::{env, fs};

use compute_core::Error;
use hip_sim::{Simulator, installation};
use rocm_tests::{assert_mentions, check_device, fact};
use tempfile::TempDir;

pub fn set_variable(name: &str, value: &Path) {
    // SAFETY: this is the only running thread of a process that was started for one test.
    unsafe { env::set_var(name, value) }
}

pub fn hip_in_use() -> String {
    fact(&compute_rocm::report().diagnostics, "HIP")
}

/// Copies the libraries of ROCm `major` whose names start with one of `stems`.
pub fn copy_libraries(major: u32, stems: &[&str], lib: &Path) {
    fs::create_dir_all(lib).unwrap();
    for file in installation(major).join("lib").read_dir().unwrap() {
        let file = file.unwrap();
        let name = file.file_name().into_string().unwrap();
        if stems.iter().any(|stem| name.starts_with(stem)) {
            fs::copy(file.path(), lib.join(name)).unwrap();
        }
    }
}

/// A `ROCM_PATH` with just those libraries.
fn partial_installation(major: u32, stems: &[&str]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    copy_libraries(major, stems, &root.path().join("lib"));
    set_variable("ROCM_PATH", root.path());
    root
}

#[test]
fn trap_only_the_versioned_soname_is_installed() {
    for major in [5, 6, 7] {
        Simulator::new().rocm(major).run(|| {
            assert!(!installation(major).join("lib/libamdhip64.so").exists());
            assert_mentions(hip_in_use(), &[&format!("libamdhip64.so.{major}")]);
            let device = compute_rocm::device(0).unwrap();
            assert_eq!(
                device.info().gpu.as_ref().unwrap().architecture,
                "gfx90a:sramecc+:xnack-"
            );
            check_device(&device);
            assert_mentions(fact(&device.diagnostics(), "gemm"), &["rocBLAS"]);
        });
    }
}

#[test]
fn only_the_unversioned_name_is_installed() {
    Simulator::new().hidden().run(|| {
        let root = partial_installation(6, &["libamd"]);
        let lib = root.path().join("lib");
        fs::rename(lib.join("libamdhip64.so.6"), lib.join("libamdhip64.so")).unwrap();
        check_device(&compute_rocm::device(0).unwrap());
    });
}

#[test]
fn either_variable_alone_finds_an_installation() {
    for variable in ["ROCM_PATH", "HIP_PATH"] {
        Simulator::new().hidden().run(|| {
            set_variable(variable, &installation(7));
            assert_mentions(hip_in_use(), &["rocm-7/lib/libamdhip64.so.7"]);
            check_device(&compute_rocm::device(0).unwrap());
        });
    }
}

#[test]
fn the_loader_alone_finds_an_installation() {
    Simulator::new().rocm(7).run(|| {
        // The loader read its path at start, so now only it knows the folder.
        for variable in ["ROCM_PATH", "HIP_PATH", "LD_LIBRARY_PATH"] {
            set_variable(variable, "".as_ref());
        }
        let device = compute_rocm::device(0).unwrap();
        check_device(&device);
        assert_mentions(fact(&device.diagnostics(), "gemm"), &["rocBLAS 5"]);
    });
}

#[test]
fn libraries_of_two_installations_are_never_mixed() {
    Simulator::new().rocm(6).run(|| {
        let root = partial_installation(6, &["libamd"]);
        assert_mentions(hip_in_use(), &[root.path().to_str().unwrap()]);
        let device = compute_rocm::device(0).unwrap();
        check_device(&device);
        let gemm = fact(&device.diagnostics(), "gemm");
        assert_mentions(gemm, &["own kernel", "librocblas.so.4 is not beside"]);
    });
}

#[test]
fn the_hip_that_the_process_already_uses_comes_first() {
    Simulator::new().rocm(7).run(|| {
        // SAFETY: the simulator's libraries only allocate when they load.
        let _theirs =
            unsafe { libloading::Library::new(installation(5).join("lib/libamdhip64.so.5")) };
        assert_mentions(hip_in_use(), &["libamdhip64.so.5"]);
    });
}

#[test]
fn a_broken_library_is_passed_over_and_reported() {
    Simulator::new().run(|| {
        let root = partial_installation(7, &["libhiprtc"]);
        fs::write(root.path().join("lib/libamdhip64.so.7"), "truncated").unwrap();
        let passed_over = fact(&compute_rocm::report().diagnostics, "passed over");
        assert_mentions(passed_over, &["libamdhip64.so.7", "too short"]);
        check_device(&compute_rocm::device(0).unwrap());
    });
}

#[test]
fn a_library_that_is_not_hip_is_named_with_what_it_lacks() {
    Simulator::new().run(|| {
        let root = partial_installation(7, &["libhiprtc"]);
        let lib = root.path().join("lib");
        fs::copy(lib.join("libhiprtc.so.7"), lib.join("libamdhip64.so.7")).unwrap();
        assert_mentions(
            fact(&compute_rocm::report().diagnostics, "passed over"),
            &["lacks hipInit"],
        );
    });
}

#[test]
fn with_no_library_the_error_says_where_it_looked_and_a_retry_can_succeed() {
    Simulator::new().hidden().run(|| {
        set_variable("ROCM_PATH", "/no/such/rocm".as_ref());
        // The search ends at the standard folders, so a ROCm of this machine's own is found.
        if let Some((_, hip)) = compute_rocm::report()
            .diagnostics
            .iter()
            .find(|(name, _)| name == "HIP")
        {
            return assert!(!hip.contains("hip-sim"), "{hip}");
        }
        let error = compute_rocm::device(0).unwrap_err();
        assert!(matches!(error, Error::Unavailable { .. }));
        assert_mentions(
            error,
            &[
                "rocm:0",
                "libamdhip64.so.6",
                "/no/such/rocm/lib",
                "/opt/rocm/lib",
                "set ROCM_PATH",
            ],
        );

        let root = partial_installation(7, &[]);
        fs::write(root.path().join("lib/libamdhip64.so"), "truncated").unwrap();
        assert_mentions(
            compute_rocm::device(0).unwrap_err(),
            &["cannot be used", "too short"],
        );

        set_variable("ROCM_PATH", &installation(6));
        check_device(&compute_rocm::device(0).unwrap());
    });
}

#[test]
fn a_missing_compiler_library_is_named() {
    for (present, missing) in [
        ("libamd_comgr", "libhiprtc.so.7"),
        ("libhiprtc", "libamd_comgr.so.3"),
    ] {
        Simulator::new().hidden().run(|| {
            let _root = partial_installation(7, &["libamdhip64", present]);
            assert_mentions(
                compute_rocm::device(0).unwrap_err(),
                &[missing, "install ROCm's"],
            );
        });
    }
}

#[test]
fn a_release_that_is_too_old_is_refused_by_name() {
    Simulator::new().release(5, 1).run(|| {
        let report = compute_rocm::report();
        // A newer ROCm of this machine's own would be taken instead.
        assert_mentions(format!("{report:?}"), &["HIP 5.1.", "too old"]);
        if let Err(error) = compute_rocm::compile_kernels("gfx90a") {
            assert_mentions(
                error,
                &["HIP 5.1.", "libamdhip64.so.5", "ROCm 5.2 or later"],
            );
        }
        assert_eq!(hip_sim::calls("hiprtcCreateProgram"), 0);
    });
}
