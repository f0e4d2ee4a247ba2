// What a compiled module and the simulator know of each other.
#pragma once

struct dim3 {
  unsigned x, y, z;
};

namespace hip_sim {

struct Parameter {
  unsigned size;
  bool is_pointer;
};

// A module exports one for each kernel, as `hip_sim_entry_<name>`.
struct Entry {
  void (*invoke)(void** arguments);
  const Parameter* parameters;  // Ends with a size of zero.
  unsigned max_threads;
};

enum class Layout : char { Rdna3, Rdna4, Cdna };
enum class Input : char { F16, Bf16, F32, Byte };

struct MatrixInstruction {
  Layout layout;
  Input input;
  bool flushes;             // Whether subnormals become zero.
  bool a_signed, b_signed;  // Of bytes.
};

// A lane's registers in a matrix instruction.
struct MatrixLane {
  MatrixInstruction instruction;
  const void *a, *b;
  void* sums;
};

}  // namespace hip_sim

extern "C" {
extern dim3 threadIdx, blockIdx, blockDim, gridDim;
extern unsigned hip_sim_lane;
extern char hip_sim_dynamic_shared[];

// Waits for the block. Returns how many of its threads passed a true `vote`.
int hip_sim_barrier(bool vote);
// Waits for the wave. Returns the `value` that lane `source` passed.
unsigned long long hip_sim_shuffle(unsigned long long value, unsigned source);
// Waits for the wave. Returns a bit for each lane that passed a true `vote`.
unsigned long long hip_sim_ballot(bool vote);
// Waits for the wave. Returns the `value` that its first active lane passed.
unsigned long long hip_sim_first_lane(unsigned long long value);
// Waits for the wave, all of whose lanes must come, and updates each lane's sums.
void hip_sim_matrix(hip_sim::MatrixLane* lane);
// Requires that `address` is in neither shared memory nor a thread's own variables.
void hip_sim_require_global(const volatile void* address);
[[noreturn]] void hip_sim_trap();
}
