//! Tests of the ROCm backend on simulated installations.
