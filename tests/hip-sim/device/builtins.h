// What hipRTC has built in, for the host. It includes no standard header: hipRTC has none, and
// every module would pay for parsing it.
#pragma once

#define __HIP__ 1
#define __HIPCC__ 1
#define __HIPCC_RTC__ 1
#define __HIP_DEVICE_COMPILE__ 1
#define __HIP_PLATFORM_AMD__ 1
#define __AMDGCN__ 1
#define __AMDGPU__ 1

#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_trap hip_sim_trap
#define __builtin_assume(condition) ((condition) ? void() : hip_sim_trap())
#define HIP_SIM_INLINE static inline __attribute__((always_inline))

typedef __SIZE_TYPE__ size_t;

#include "abi.h"
#include "atomics.h"
#include "bits.h"
#include "math.h"
#include "vectors.h"
#include "wave.h"

// AMD's own instructions. Each of these headers needs those before it.
#include "card.h"
#include "lanes.h"
#include "matrix.h"
#include "dot.h"

namespace hip_sim {

// A cast to a pointer into `address_space(1)` passes through this.
struct InGlobalMemory {
  void* address;

  template <class From>
  __attribute__((always_inline)) explicit InGlobalMemory(From from) : address((void*)from) {
    hip_sim_require_global(address);
  }
  template <class T>
  __attribute__((always_inline)) operator T*() const { return (T*)address; }
};

template <class T> constexpr bool is_pointer = false;
template <class T> constexpr bool is_pointer<T*> = true;

template <auto kernel, class Signature = decltype(kernel)>
struct Kernel;

template <auto kernel, class... Types>
struct Kernel<kernel, void (*)(Types...)> {
  static constexpr Parameter parameters[] = {{sizeof(Types), is_pointer<Types>}..., {0, false}};

  // Braces evaluate their elements in order.
  struct Call {
    Call(Types&... values) { kernel(values...); }
  };
  static void invoke(void** arguments) { Call{*static_cast<Types*>(*arguments++)...}; }
  static constexpr Entry entry(unsigned max_threads, unsigned = 0) { return {invoke, parameters, max_threads}; }
};

}  // namespace hip_sim

// Makes the loader allocate this module's shared memory for the calling thread.
extern "C" __attribute__((visibility("default"))) void hip_sim_touch_shared() {
  static thread_local volatile char anchor;
  anchor = 0;
}
