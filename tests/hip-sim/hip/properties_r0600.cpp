// The entry point that ROCm 6 added; the ROCm 5 layout is linked without it.
#include "properties.h"

extern "C" int hipGetDevicePropertiesR0600(char* properties, int device) {
  SIM_CALL(sim::Unknown);
  return sim::fill_properties(properties, device, 1472, 1160);
}
