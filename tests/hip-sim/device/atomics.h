// Atomics. A fibre is never interrupted, so plain updates will do.
#pragma once

namespace hip_sim {
template <class T>
struct Same {
  using Type = T;
};
}  // namespace hip_sim

#define HIP_SIM_ATOMIC(name, updated)                                   \
  template <class T>                                                    \
  static inline T name(T* address, typename hip_sim::Same<T>::Type value) { \
    T old = *address;                                                   \
    *address = updated;                                                 \
    return old;                                                         \
  }

HIP_SIM_ATOMIC(atomicAdd, old + value)
HIP_SIM_ATOMIC(atomicSub, old - value)
HIP_SIM_ATOMIC(atomicExch, value)
HIP_SIM_ATOMIC(atomicMin, value < old ? value : old)
HIP_SIM_ATOMIC(atomicMax, value > old ? value : old)
HIP_SIM_ATOMIC(atomicAnd, old & value)
HIP_SIM_ATOMIC(atomicOr, old | value)
HIP_SIM_ATOMIC(atomicXor, old ^ value)
HIP_SIM_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
HIP_SIM_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
#undef HIP_SIM_ATOMIC

template <class T>
static inline T atomicCAS(T* address, typename hip_sim::Same<T>::Type expected,
                          typename hip_sim::Same<T>::Type value) {
  T old = *address;
  if (old == expected) *address = value;
  return old;
}
