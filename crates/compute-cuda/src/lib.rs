//! A CUDA backend for NVIDIA GPUs that needs no SDK to build.
