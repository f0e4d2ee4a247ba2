//! The GPU runtime, as a user meets it.
//!
//! `cargo test` runs these on the simulator. Those named `hardware` are ignored, and run on the GPU
//! that `COMPUTE_DEVICE` names:
//!
//! ```sh
//! COMPUTE_DEVICE=rocm:0 cargo test --release -p gpu-runtime-tests -- --ignored
//! ```

#[macro_use]
mod harness;

mod cache;
mod custom;
mod fusion;
mod graphs;
mod in_place;
mod interop;
mod lifecycle;
mod memory;
mod observing;
mod random;
mod stress;
mod transfers;
