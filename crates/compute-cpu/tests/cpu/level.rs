//! The choice of a SIMD level.

use compute_core::Error;
use compute_cpu::{SimdLevel, device, device_at};

use crate::support::rerun;

#[test]
fn each_level_has_one_device_that_names_it() {
    for level in SimdLevel::available() {
        let device = device_at(level).unwrap();
        assert_eq!(device, device_at(level.name().parse().unwrap()).unwrap());
        assert!(
            device
                .diagnostics()
                .contains(&("simd".into(), level.to_string()))
        );
    }
}

#[test]
fn a_level_that_the_cpu_lacks_is_unavailable() {
    let foreign = if cfg!(target_arch = "aarch64") {
        SimdLevel::Avx2
    } else {
        SimdLevel::Neon
    };
    assert!(matches!(device_at(foreign), Err(Error::Unavailable { .. })));
}

/// The variable is read once, so each value gets a process of its own.
#[test]
fn the_environment_chooses_the_level() {
    const EXPECTED: &str = "EXPECTED_DEVICE";
    if let Ok(expected) = std::env::var(EXPECTED) {
        let found = device().map_or_else(|error| error.to_string(), |cpu| cpu.info().name.clone());
        assert!(found.contains(&expected), "{found}");
        return;
    }
    let best = SimdLevel::available().pop().unwrap();
    let cases = [
        ("", best.name()),
        ("Portable", "(portable)"),
        ("avx3", "COMPUTE_SIMD: `avx3` is not one of"),
    ];
    for (value, expected) in cases {
        let variables = [("COMPUTE_SIMD", value), (EXPECTED, expected)];
        rerun("the_environment_chooses_the_level", &variables);
    }
}
