//! A simulated ROCm installation for tests.
