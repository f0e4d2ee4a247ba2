//! The conformance suite draws its cases without knowing the kernels. These are aimed at each of
//! their paths, and judged by the same contract.

#[macro_use]
mod harness;
mod activation;
mod bricks;
mod layouts;
mod rows;
