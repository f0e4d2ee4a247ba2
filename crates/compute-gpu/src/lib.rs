//! The kernels and device runtime that the ROCm and CUDA backends share.
