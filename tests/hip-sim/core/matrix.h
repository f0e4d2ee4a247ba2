// The matrix instructions, for a whole wave at once.
#pragma once

#include "../device/abi.h"

namespace sim {

// Adds a x b to the sums of `lanes`, which has an entry for each lane of the wave.
void multiply_matrices(const hip_sim::MatrixLane* const* lanes);

}  // namespace sim
