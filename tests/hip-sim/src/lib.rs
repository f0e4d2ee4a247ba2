//! Runs tests and programs on a simulated ROCm installation. `README.md` describes the simulator.
//!
//! ```no_run
//! use hip_sim::Simulator;
//!
//! // In a #[test]: the closure runs in a child process that sees one simulated card.
//! Simulator::new().devices("gfx1100").run(|| {
//!     assert_eq!(hip_sim::calls("hipMalloc"), 0);
//! });
//! ```

mod probe;
mod simulator;

pub use probe::{Object, calls, fail, failed_calls, installation, live, stop_failing};
pub use simulator::{Simulator, VIOLATION_STATUS};
