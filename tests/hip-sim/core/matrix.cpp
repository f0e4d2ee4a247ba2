// An instruction gathers A and B from the lanes' registers, and adds their product to C.
//
// Lane l holds elements of row l % 16 of A, and of column l % 16 of B and C. So a layout only says
// at which k, or in which row of C, each element lies for each group of 16 lanes. The layouts are
// those of AMD's matrix instruction calculator.
#include "matrix.h"

#include <cmath>
#include <cstring>

#include "launch.h"

namespace sim {
namespace {

using hip_sim::Input;
using hip_sim::Layout;
using hip_sim::MatrixInstruction;
using hip_sim::MatrixLane;

constexpr int side = 16, most_depth = 32;

template <Layout layout, Input input>
struct Shape {
  static constexpr int lanes = layout == Layout::Cdna ? 64 : 32;
  static constexpr int sums = side * side / lanes;
  static constexpr int depth = input == Input::F32                              ? 4
                               : layout == Layout::Cdna && input == Input::Byte ? 32
                                                                                : 16;
  static constexpr int elements = layout == Layout::Rdna3 ? depth : side * depth / lanes;
  static constexpr int element_size = input == Input::F32 ? 4 : input == Input::Byte ? 1 : 2;

  static constexpr int k_of(int group, int element) {
    if (layout == Layout::Rdna3) return element;
    if (layout == Layout::Rdna4 && input != Input::Byte) {
      return 8 * (element / 4) + 4 * group + element % 4;
    }
    return elements * group + element;
  }

  static constexpr int row_of(int group, int sum) {
    return layout == Layout::Rdna3 ? 2 * sum + group : sums * group + sum;
  }
};

template <class T>
T read(const void* from, int index) {
  T value;
  memcpy(&value, static_cast<const char*>(from) + index * sizeof value, sizeof value);
  return value;
}

float flushed(float x, float least_normal) {
  return std::fabs(x) < least_normal ? std::copysign(0.0f, x) : x;
}

template <Input input>
auto element_of(const void* operand, int index, bool is_signed, bool flushes) {
  if constexpr (input == Input::Byte) {
    return uint32_t(is_signed ? read<int8_t>(operand, index) : read<uint8_t>(operand, index));
  } else if constexpr (input == Input::F16) {
    return flushed(read<_Float16>(operand, index), flushes ? 0x1p-14f : 0);
  } else if constexpr (input == Input::Bf16) {
    uint32_t bits = uint32_t(read<uint16_t>(operand, index)) << 16;
    return flushed(read<float>(&bits, 0), flushes ? 0x1p-126f : 0);
  } else {
    return read<float>(operand, index);
  }
}

// Hardware adds several products before it rounds, so this is no more accurate than a card.
float multiply_add(float a, float b, float c) { return std::fma(a, b, c); }
uint32_t multiply_add(uint32_t a, uint32_t b, uint32_t c) { return a * b + c; }

void require_repeated_lanes(const MatrixLane* const* lanes, size_t bytes) {
  for (int lane = 0; lane < side; lane++) {
    const MatrixLane &low = *lanes[lane], &high = *lanes[lane + side];
    if (memcmp(low.a, high.a, bytes) || memcmp(low.b, high.b, bytes)) {
      violation("kernel %s: in a WMMA of RDNA 3, lane %d must repeat the operands of lane %d",
                running_launch()->name, lane + side, lane);
    }
  }
}

template <Layout layout, Input input>
void multiply(const MatrixLane* const* lanes) {
  using S = Shape<layout, input>;
  using Value = decltype(element_of<input>(nullptr, 0, false, false));
  const MatrixInstruction instruction = lanes[0]->instruction;
  if (layout == Layout::Rdna3) require_repeated_lanes(lanes, S::elements * S::element_size);

  Value a[most_depth][side], b[most_depth][side], c[side][side];
  for (int lane = 0; lane < side * S::depth / S::elements; lane++) {
    for (int element = 0; element < S::elements; element++) {
      int k = S::k_of(lane / side, element);
      a[k][lane % side] =
          element_of<input>(lanes[lane]->a, element, instruction.a_signed, instruction.flushes);
      b[k][lane % side] =
          element_of<input>(lanes[lane]->b, element, instruction.b_signed, instruction.flushes);
    }
  }
  auto for_each_sum = [&](auto visit) {
    for (int lane = 0; lane < S::lanes; lane++) {
      Value* held = static_cast<Value*>(lanes[lane]->sums);
      for (int sum = 0; sum < S::sums; sum++) {
        visit(held[sum], c[S::row_of(lane / side, sum)][lane % side]);
      }
    }
  };
  auto passed = [&](Value x) {
    if constexpr (input == Input::Byte) return x;
    else return instruction.flushes ? flushed(x, 0x1p-126f) : x;
  };

  for_each_sum([&](Value held, Value& cell) { cell = passed(held); });
  for (int k = 0; k < S::depth; k++) {
    for (int row = 0; row < side; row++) {
#pragma GCC unroll 1  // Unrolled, it is not vectorised.
      for (int column = 0; column < side; column++) {
        c[row][column] = multiply_add(a[k][row], b[k][column], c[row][column]);
      }
    }
  }
  for_each_sum([&](Value& held, Value cell) { held = passed(cell); });
}

template <Layout layout>
void multiply(const MatrixLane* const* lanes) {
  switch (lanes[0]->instruction.input) {
    case Input::F16: return multiply<layout, Input::F16>(lanes);
    case Input::Bf16: return multiply<layout, Input::Bf16>(lanes);
    case Input::Byte: return multiply<layout, Input::Byte>(lanes);
    case Input::F32: return multiply<Layout::Cdna, Input::F32>(lanes);
  }
}

}  // namespace

void multiply_matrices(const MatrixLane* const* lanes) {
  Layout layout = lanes[0]->instruction.layout;
  // A card that poses as another generation keeps its own waves.
  if (running_launch()->wave_size != (layout == Layout::Cdna ? 64 : 32)) {
    violation("kernel %s: a matrix instruction for another wave size", running_launch()->name);
  }
  switch (layout) {
    case Layout::Rdna3: return multiply<Layout::Rdna3>(lanes);
    case Layout::Rdna4: return multiply<Layout::Rdna4>(lanes);
    case Layout::Cdna: return multiply<Layout::Cdna>(lanes);
  }
}

}  // namespace sim
