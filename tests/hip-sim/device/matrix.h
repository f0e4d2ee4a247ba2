// The 16 x 16 matrix instructions. core/matrix.cpp has their layouts and arithmetic.
#pragma once

namespace hip_sim {

template <bool present, Layout layout, Input input, bool flushes, class Operand, class Sums>
HIP_SIM_INLINE Sums multiply(Operand a, Operand b, Sums c, bool a_signed = true, bool b_signed = true) {
  require<present>();
  MatrixLane lane = {{layout, input, flushes, a_signed, b_signed}, &a, &b, &c};
  hip_sim_matrix(&lane);
  return c;
}

// The modifiers that broadcast and swap lanes, and the one that saturates, are not simulated.
struct Unset {
  consteval Unset(int modifier) {
    if (modifier) missing_builtin();
  }
};

template <bool present, Layout layout, Input input, class Operand>
HIP_SIM_INLINE Vector<float, 8> wmma(typename Same<Operand>::Type a, typename Same<Operand>::Type b,
                                     Vector<float, 8> c) {
  return multiply<present, layout, input, false>(a, b, c);
}

template <bool present, Layout layout, class Operand>
HIP_SIM_INLINE Vector<int, 8> wmma_iu8(Immediate a_signed, typename Same<Operand>::Type a,
                                       Immediate b_signed, typename Same<Operand>::Type b,
                                       Vector<int, 8> c, Unset) {
  return multiply<present, layout, Input::Byte, false>(a, b, c, a_signed.value, b_signed.value);
}

template <bool present, Input input, bool flushes, class Operand, class Sum = float>
HIP_SIM_INLINE Vector<Sum, 4> mfma(typename Same<Operand>::Type a, typename Same<Operand>::Type b,
                                   Vector<Sum, 4> c, Unset, Unset, Unset) {
  return multiply<present, Layout::Cdna, input, flushes>(a, b, c);
}

}  // namespace hip_sim

#define HIP_SIM_WMMA(generation, input, T, count)                                              \
  hip_sim::wmma<HIP_SIM_RDNA == generation, hip_sim::Layout::Rdna##generation, hip_sim::Input::input, \
                hip_sim::Vector<T, count>>
#define HIP_SIM_WMMA_IU8(generation, count)                                        \
  hip_sim::wmma_iu8<HIP_SIM_RDNA == generation, hip_sim::Layout::Rdna##generation, \
                    hip_sim::Vector<int, count>>
#define HIP_SIM_MFMA(since, input, ...) \
  hip_sim::mfma<(HIP_SIM_CDNA >= since), hip_sim::Input::input, __VA_ARGS__>

#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32 HIP_SIM_WMMA(3, F16, _Float16, 16)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32 HIP_SIM_WMMA(3, Bf16, short, 16)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32 HIP_SIM_WMMA_IU8(3, 4)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12 HIP_SIM_WMMA(4, F16, _Float16, 8)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12 HIP_SIM_WMMA(4, Bf16, short, 8)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12 HIP_SIM_WMMA_IU8(4, 2)
#define __builtin_amdgcn_mfma_f32_16x16x4f32 HIP_SIM_MFMA(1, F32, false, float)
#define __builtin_amdgcn_mfma_f32_16x16x16f16 \
  HIP_SIM_MFMA(1, F16, HIP_SIM_FLUSHES, hip_sim::Vector<_Float16, 4>)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k \
  HIP_SIM_MFMA(2, Bf16, HIP_SIM_FLUSHES, hip_sim::Vector<short, 4>)
#define __builtin_amdgcn_mfma_i32_16x16x32_i8 HIP_SIM_MFMA(3, Byte, false, long, int)
