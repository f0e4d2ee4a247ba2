// The two layouts of hipDeviceProp_t, as far as the simulator fills them.
#pragma once

#include <cstdio>
#include <cstring>

#include "../core/sim.h"

namespace sim {

inline int card_name(int device, char* name, size_t size) {
  if (device < 0 || device >= int(cards().size())) return InvalidDevice;
  snprintf(name, size, "Simulated AMD GPU (%s)", cards()[device].processor.c_str());
  return Success;
}

// Every other field is poison, so a caller that reads at a wrong offset cannot pass by luck.
inline int fill_properties(char* properties, int device, size_t size, size_t architecture_offset) {
  memset(properties, poison, size);
  if (int status = card_name(device, properties, 256)) return status;
  snprintf(properties + architecture_offset, 256, "%s", cards()[device].architecture.c_str());
  return Success;
}

}  // namespace sim
