//! A ROCm backend for AMD GPUs that needs no SDK to build.
