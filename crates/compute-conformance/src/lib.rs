//! Differential testing of compute backends and GPU kernels.
