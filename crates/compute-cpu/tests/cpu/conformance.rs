//! The accuracy contract, by the conformance kit.

use compute_conformance::Suite;

use crate::support::devices;

#[test]
fn every_simd_level_conforms() {
    for device in devices() {
        let suite = Suite::new().cases(2500).require_all(true);
        suite.run(&device).unwrap().assert_passed();
    }
}
