// Which instructions the card has, from the macros that name its architecture.
//
// A builtin that depends on the card is a macro for a template that takes these answers. A module
// that uses none is thus the same text on every card, and is compiled once.
#pragma once

#if defined(__gfx942__) || defined(__gfx950__)
#define HIP_SIM_CDNA 3
#elif defined(__gfx90a__)
#define HIP_SIM_CDNA 2
#elif defined(__gfx908__)
#define HIP_SIM_CDNA 1
#else
#define HIP_SIM_CDNA 0
#endif

#if defined(__GFX12__)
#define HIP_SIM_RDNA 4
#elif defined(__GFX11__)
#define HIP_SIM_RDNA 3
#elif defined(__gfx1010__)
#define HIP_SIM_RDNA 1
#elif defined(__GFX10__)
#define HIP_SIM_RDNA 2
#else
#define HIP_SIM_RDNA 0
#endif

#if HIP_SIM_CDNA || HIP_SIM_RDNA >= 2 || defined(__gfx906__)
#define HIP_SIM_HAS_DOT true
#else
#define HIP_SIM_HAS_DOT false
#endif

// MI200 flushes subnormals into and out of its 16-bit matrix and dot instructions.
#define HIP_SIM_FLUSHES (HIP_SIM_CDNA == 2)

namespace hip_sim {

// As with AMD's compiler, only a call that code is generated for is an error.
__attribute__((error("this card lacks the builtin"))) void missing_builtin();

template <bool present>
HIP_SIM_INLINE void require() {
  if constexpr (!present) missing_builtin();
}

// An argument that is encoded in the instruction, and so must be a constant expression.
struct Immediate {
  int value;
  consteval Immediate(int value) : value(value) {}
};

template <class T, int count>
struct VectorOf {
  typedef T Type __attribute__((vector_size(count * sizeof(T))));
};
template <class T, int count>
using Vector = typename VectorOf<T, count>::Type;

}  // namespace hip_sim
