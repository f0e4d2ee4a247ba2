// Vector types and `__half`.
#pragma once

#define HIP_SIM_VECTORS(name, T)                                                  \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                              \
  struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; };                        \
  HIP_SIM_INLINE name##2 make_##name##2(T x, T y) { return {x, y}; }              \
  HIP_SIM_INLINE name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
HIP_SIM_VECTORS(uchar, unsigned char)
HIP_SIM_VECTORS(ushort, unsigned short)
HIP_SIM_VECTORS(int, int)
HIP_SIM_VECTORS(uint, unsigned)
HIP_SIM_VECTORS(ulonglong, unsigned long long)
HIP_SIM_VECTORS(float, float)
HIP_SIM_VECTORS(double, double)
#undef HIP_SIM_VECTORS

typedef _Float16 __half;
HIP_SIM_INLINE float __half2float(__half x) { return x; }
HIP_SIM_INLINE __half __float2half(float x) { return __half(x); }
HIP_SIM_INLINE __half __float2half_rn(float x) { return __half(x); }
HIP_SIM_INLINE __half __ushort_as_half(unsigned short x) { return __builtin_bit_cast(__half, x); }
HIP_SIM_INLINE unsigned short __half_as_ushort(__half x) { return __builtin_bit_cast(unsigned short, x); }
