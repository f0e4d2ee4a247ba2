//! The conformance kit, as the author of a backend uses it.

use adopter_third_party_backend::device;
use compute_conformance::{Fault, Suite};

#[test]
fn conforms() {
    compute_conformance::assert_conforms(&device());
}

#[test]
fn what_it_lacks_is_skipped_unless_all_is_required() {
    let suite = Suite::new().ops(["gelu_erf", "softmax"]).cases(40);
    let report = suite.run(&device()).unwrap();
    for outcome in report.outcomes() {
        assert_eq!(
            outcome.cases_skipped() == 0,
            outcome.op() == "gelu_erf",
            "{report}"
        );
    }
    let strict = suite.require_all(true).run(&device()).unwrap();
    assert!(
        !strict.passed()
            && strict
                .failures()
                .all(|failure| failure.fault() == Fault::Error)
    );
}
