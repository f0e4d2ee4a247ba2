// D = alpha * op(A) * op(B) + beta * C, column-major, as AMD documents rocblas_gemm_ex.
#pragma once

#include <cstdint>

#pragma GCC visibility push(hidden)
namespace sim {

enum DataType { F16 = 150, F32 = 151, F64 = 152, BF16 = 168 };

inline int size_of(int type) { return type == F64 ? 8 : type == F32 ? 4 : 2; }

struct Matrix {
  const void* data;
  int type;
  int64_t leading, batch_stride;
  bool transposed;
};

struct Gemm {
  int64_t m, n, k, batches;
  double alpha, beta;
  Matrix a, b, c, d;
  int compute_type;
  // Rows and columns from this index on come out as zeros.
  int64_t faulty_from;
};

void multiply(const Gemm& gemm);

}  // namespace sim
#pragma GCC visibility pop
