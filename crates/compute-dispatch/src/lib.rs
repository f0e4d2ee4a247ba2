//! Tensors and transformer ops on the CPU, AMD GPUs and NVIDIA GPUs.
