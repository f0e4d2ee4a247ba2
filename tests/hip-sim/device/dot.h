// The dot instructions, which stay within a lane.
#pragma once

namespace hip_sim {

static inline long long dot_bytes(bool a_signed, unsigned a, bool b_signed, unsigned b) {
  long long sum = 0;
  for (int i = 0; i < 4; i++, a >>= 8, b >>= 8) {
    sum += (a_signed ? int((signed char)a) : int(a & 0xff)) * (b_signed ? int((signed char)b) : int(b & 0xff));
  }
  return sum;
}

template <bool present>
HIP_SIM_INLINE int sudot4(Immediate a_signed, int a, Immediate b_signed, int b, int c, Immediate clamp) {
  require<present>();
  long long sum = c + dot_bytes(a_signed.value, a, b_signed.value, b);
  return clamp.value ? max(min(sum, 0x7fffffffll), -0x80000000ll) : sum;
}

template <bool present>
HIP_SIM_INLINE int sdot4(int a, int b, int c, Immediate clamp) {
  return sudot4<present>(true, a, true, b, c, clamp);
}

template <bool present>
HIP_SIM_INLINE unsigned udot4(unsigned a, unsigned b, unsigned c, Immediate clamp) {
  require<present>();
  long long sum = c + dot_bytes(false, a, false, b);
  return clamp.value ? min(sum, 0xffffffffll) : sum;
}

template <bool present, bool flushes>
HIP_SIM_INLINE float fdot2(Vector<_Float16, 2> a, Vector<_Float16, 2> b, float c, Unset) {
  require<present>();
  auto input = [](float x) { return flushes && fabsf(x) < 0x1p-14f ? copysignf(0, x) : x; };
  float sum = fmaf(input(a[1]), input(b[1]), fmaf(input(a[0]), input(b[0]), c));
  return flushes ? flushed(sum) : sum;
}

}  // namespace hip_sim

#define __builtin_amdgcn_sdot4 hip_sim::sdot4<(HIP_SIM_HAS_DOT && HIP_SIM_RDNA < 3)>
#define __builtin_amdgcn_sudot4 hip_sim::sudot4<(HIP_SIM_RDNA >= 3)>
#define __builtin_amdgcn_udot4 hip_sim::udot4<HIP_SIM_HAS_DOT>
#define __builtin_amdgcn_fdot2 hip_sim::fdot2<HIP_SIM_HAS_DOT, HIP_SIM_FLUSHES>
