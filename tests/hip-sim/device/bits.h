// Bit casts, integer intrinsics and hinted memory accesses.
#pragma once

HIP_SIM_INLINE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
HIP_SIM_INLINE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
HIP_SIM_INLINE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
HIP_SIM_INLINE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
HIP_SIM_INLINE double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
HIP_SIM_INLINE long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
HIP_SIM_INLINE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
HIP_SIM_INLINE int __double2loint(double x) { return __double_as_longlong(x); }
HIP_SIM_INLINE double __hiloint2double(int high, int low) {
  return __longlong_as_double((unsigned long long)high << 32 | unsigned(low));
}

HIP_SIM_INLINE unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
HIP_SIM_INLINE int __mulhi(int a, int b) { return (long long)a * b >> 32; }
HIP_SIM_INLINE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
HIP_SIM_INLINE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
HIP_SIM_INLINE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
HIP_SIM_INLINE unsigned __ffs(int x) { return __builtin_ffs(x); }
HIP_SIM_INLINE unsigned __ffsll(long long x) { return __builtin_ffsll(x); }
HIP_SIM_INLINE unsigned __popc(unsigned x) { return __builtin_popcount(x); }
HIP_SIM_INLINE unsigned __popcll(unsigned long long x) { return __builtin_popcountll(x); }

HIP_SIM_INLINE unsigned __builtin_amdgcn_alignbit(unsigned high, unsigned low, unsigned shift) {
  return ((unsigned long long)high << 32 | low) >> (shift & 31);
}
HIP_SIM_INLINE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __builtin_amdgcn_alignbit(high, low, shift);
}
HIP_SIM_INLINE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) << (shift & 31) >> 32;
}

// V_PERM_B32: selectors 0 to 7 pick a byte, 8 to 11 spread a sign bit, 12 gives 0, the rest 0xff.
static inline unsigned __builtin_amdgcn_perm(unsigned high, unsigned low, unsigned selectors) {
  unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned result = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    unsigned selector = selectors >> shift & 0xff;
    unsigned byte = selector < 8    ? bytes >> 8 * selector & 0xff
                    : selector < 12 ? (bytes >> (16 * (selector - 8) + 15) & 1) * 0xff
                                    : (selector > 12) * 0xff;
    result |= byte << shift;
  }
  return result;
}

static inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  unsigned spread = 0;
  for (int i = 0; i < 4; i++) spread |= (selectors >> 4 * i & 7) << 8 * i;
  return __builtin_amdgcn_perm(high, low, spread);
}

#define __builtin_nontemporal_load(address) (*(address))
#define __builtin_nontemporal_store(value, address) (void(*(address) = (value)))
template <class T>
HIP_SIM_INLINE T __ldg(const T* address) { return *address; }
