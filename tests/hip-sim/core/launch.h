// Running one kernel launch on the host.
#pragma once

#include "../device/abi.h"
#include "sim.h"

namespace sim {

struct Launch {
  const char* name;
  void (*invoke)(void** arguments);
  void** arguments;
  dim3 grid, block;
  unsigned wave_size;
  char* static_shared;
  size_t static_shared_size;
  size_t dynamic_shared_size;
};

void execute(const Launch& launch);

// The launch that this thread is running, if any.
const Launch* running_launch();
// Turns a fault inside a kernel into a violation that names the kernel.
void watch_for_faults();

}  // namespace sim
