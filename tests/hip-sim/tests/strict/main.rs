//! The simulator is a judge, so each of its rules is shown to bite.

mod hip;
mod instructions;
mod kernels;
mod matrix;
mod memory;
mod rocblas;

use hip_sim::Simulator;

#[test]
#[should_panic(expected = "the body ran")]
fn a_failure_in_the_child_fails_the_test() {
    Simulator::new().run(|| panic!("the body ran"));
}

#[test]
#[should_panic(expected = "failed on")]
fn a_child_that_leaves_early_fails_the_test() {
    Simulator::new().run(|| std::process::exit(0));
}
