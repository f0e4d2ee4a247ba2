// Barriers, and the operations that cross the lanes of a wave.
#pragma once

// Not a constant expression, as in ROCm 7.
static int warpSize = __AMDGCN_WAVEFRONT_SIZE__;

HIP_SIM_INLINE void __syncthreads() { hip_sim_barrier(false); }
HIP_SIM_INLINE int __syncthreads_count(int vote) { return hip_sim_barrier(vote); }
HIP_SIM_INLINE int __syncthreads_or(int vote) { return hip_sim_barrier(vote) != 0; }
HIP_SIM_INLINE int __syncthreads_and(int vote) { return hip_sim_barrier(!vote) == 0; }
HIP_SIM_INLINE void __threadfence() {}
HIP_SIM_INLINE void __threadfence_block() {}
HIP_SIM_INLINE void __threadfence_system() {}
HIP_SIM_INLINE void __builtin_amdgcn_fence(int, const char*) {}
HIP_SIM_INLINE void __builtin_amdgcn_wave_barrier() { hip_sim_ballot(false); }

HIP_SIM_INLINE unsigned __lane_id() { return hip_sim_lane; }
HIP_SIM_INLINE unsigned long long __ballot(int vote) { return hip_sim_ballot(vote); }
HIP_SIM_INLINE int __any(int vote) { return hip_sim_ballot(vote) != 0; }
HIP_SIM_INLINE int __all(int vote) { return hip_sim_ballot(!vote) == 0; }

namespace hip_sim {

template <class T>
HIP_SIM_INLINE T read_lane(T value, unsigned lane) {
  static_assert(sizeof(T) <= 8);
  union {
    unsigned long long bits;
    T value;
  } word = {0};
  word.value = value;
  word.bits = hip_sim_shuffle(word.bits, lane);
  return word.value;
}

}  // namespace hip_sim

// The source lanes are those of AMD's amd_warp_functions.h.
template <class T>
HIP_SIM_INLINE T __shfl(T value, int lane, int width = warpSize) {
  return hip_sim::read_lane(value, (lane & (width - 1)) + (hip_sim_lane & ~(width - 1)));
}

template <class T>
HIP_SIM_INLINE T __shfl_xor(T value, int mask, int width = warpSize) {
  int self = hip_sim_lane, source = self ^ mask;
  return hip_sim::read_lane(value, source >= ((self + width) & ~(width - 1)) ? self : source);
}

template <class T>
HIP_SIM_INLINE T __shfl_up(T value, unsigned delta, int width = warpSize) {
  int self = hip_sim_lane, source = self - int(delta);
  return hip_sim::read_lane(value, source < (self & ~(width - 1)) ? self : source);
}

template <class T>
HIP_SIM_INLINE T __shfl_down(T value, unsigned delta, int width = warpSize) {
  int self = hip_sim_lane;
  return hip_sim::read_lane(value, (self & (width - 1)) + int(delta) >= width ? self : self + delta);
}
