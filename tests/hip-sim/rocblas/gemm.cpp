#include "gemm.h"

#include <algorithm>
#include <vector>

namespace sim {
namespace {

// Rows of A that are multiplied together, so that the inner loop vectorises.
constexpr int panel_rows = 32;

template <class Real>
Real load(const Matrix& matrix, int64_t batch, int64_t row, int64_t column) {
  if (matrix.transposed) std::swap(row, column);
  int64_t index = batch * matrix.batch_stride + row + column * matrix.leading;
  switch (matrix.type) {
    case F16: return float(static_cast<const _Float16*>(matrix.data)[index]);
    case BF16:
      return __builtin_bit_cast(float, uint32_t(static_cast<const uint16_t*>(matrix.data)[index])
                                           << 16);
    case F32: return static_cast<const float*>(matrix.data)[index];
    default: return static_cast<const double*>(matrix.data)[index];
  }
}

uint16_t to_bf16(float value) {
  if (value != value) return 0x7fc0;
  uint32_t bits = __builtin_bit_cast(uint32_t, value);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <class Real>
void store(const Matrix& matrix, int64_t batch, int64_t row, int64_t column, Real value) {
  int64_t index = batch * matrix.batch_stride + row + column * matrix.leading;
  void* data = const_cast<void*>(matrix.data);
  switch (matrix.type) {
    case F16: static_cast<_Float16*>(data)[index] = _Float16(value); break;
    case BF16: static_cast<uint16_t*>(data)[index] = to_bf16(value); break;
    case F32: static_cast<float*>(data)[index] = value; break;
    default: static_cast<double*>(data)[index] = value;
  }
}

template <class Real>
void multiply_one(const Gemm& gemm, int64_t batch) {
  // BLAS does not read A and B when alpha is zero, nor C when beta is.
  const int64_t k = gemm.alpha == 0 ? 0 : gemm.k;
  std::vector<Real> b(k * gemm.n), panel(k * panel_rows);
  for (int64_t column = 0; column < gemm.n; column++) {
    for (int64_t l = 0; l < k; l++) b[column * k + l] = load<Real>(gemm.b, batch, l, column);
  }
  for (int64_t first = 0; first < gemm.m; first += panel_rows) {
    int rows = std::min<int64_t>(panel_rows, gemm.m - first);
    for (int64_t l = 0; l < k; l++) {
      for (int i = 0; i < rows; i++)
        panel[l * panel_rows + i] = load<Real>(gemm.a, batch, first + i, l);
    }
    for (int64_t column = 0; column < gemm.n; column++) {
      Real sums[panel_rows] = {};
      for (int64_t l = 0; l < k; l++) {
        Real factor = b[column * k + l];
        for (int i = 0; i < panel_rows; i++) sums[i] += panel[l * panel_rows + i] * factor;
      }
      for (int i = 0; i < rows; i++) {
        Real value = Real(gemm.alpha) * sums[i];
        if (gemm.beta != 0) value += Real(gemm.beta) * load<Real>(gemm.c, batch, first + i, column);
        if (std::max(first + i, column) >= gemm.faulty_from) value = 0;
        store(gemm.d, batch, first + i, column, value);
      }
    }
  }
}

}  // namespace

void multiply(const Gemm& gemm) {
  for (int64_t batch = 0; batch < gemm.batches; batch++) {
    (gemm.compute_type == F64 ? multiply_one<double> : multiply_one<float>)(gemm, batch);
  }
}

}  // namespace sim
