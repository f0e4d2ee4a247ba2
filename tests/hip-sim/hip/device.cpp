// HIP: versions, errors, and finding and describing devices.
#include <utility>

#include "properties.h"

using namespace sim;

namespace {

bool exists(int device) { return device >= 0 && device < int(cards().size()); }

// No real release has this patch number, so a kernel cache never mixes the two.
int version() { return release_number() * 100'000 + 99'999; }

}  // namespace

extern "C" {

int hipInit(unsigned flags) {
  SIM_CALL(Unknown);
  if (flags) return InvalidValue;
  if (cards().empty()) return rocm_major == 5 ? InvalidDevice : NoDevice;
  return Success;
}

int hipRuntimeGetVersion(int* out) {
  SIM_CALL(Unknown);
  *out = version();
  return Success;
}

int hipDriverGetVersion(int* out) {
  SIM_CALL(Unknown);
  *out = version();
  return Success;
}

int hipGetDeviceCount(int* count) {
  SIM_CALL(Unknown);
  *count = cards().size();
  return *count ? Success : NoDevice;
}

int hipGetDevice(int* device) {
  SIM_CALL(Unknown);
  *device = current_device();
  return cards().empty() ? NoDevice : Success;
}

int hipSetDevice(int device) {
  SIM_CALL(Unknown);
  if (!exists(device)) return InvalidDevice;
  current_device() = device;
  return Success;
}

int hipDeviceSynchronize() {
  SIM_CALL(Unknown);
  require_no_capture(__func__);
  finish_device(current_device());
  return Success;
}

int hipDeviceGetName(char* name, int size, int device) {
  SIM_CALL(Unknown);
  return card_name(device, name, size);
}

int hipDeviceTotalMem(size_t* bytes, int device) {
  SIM_CALL(Unknown);
  if (!exists(device)) return InvalidDevice;
  *bytes = cards()[device].memory;
  return Success;
}

int hipGetDeviceProperties(char* properties, int device) {
  SIM_CALL(Unknown);
  return fill_properties(properties, device, 792, 396);
}

int hipDeviceGetAttribute(int* value, int attribute, int device) {
  SIM_CALL(Unknown);
  if (!exists(device)) return InvalidDevice;
  const Card& card = cards()[device];
  switch (attribute) {
    case 16: *value = card.integrated && release_number() >= 602; break;  // Integrated

    case 5: *value = 1'700'000; break;  // ClockRate
    case 19: *value = 4 << 20; break;   // L2CacheSize
    case 26:
    case 27:
    case 28: *value = max_block_threads; break;  // MaxBlockDim
    case 29:
    case 30:
    case 31: *value = max_grid[attribute - 29]; break;
    case 56: *value = max_block_threads; break;   // MaxThreadsPerBlock
    case 57: *value = 2048; break;                // MaxThreadsPerMultiProcessor
    case 63: *value = card.compute_units; break;  // MultiprocessorCount
    case 67: *value = 0x0a + device; break;       // PciBusId
    case 68: *value = 2; break;                   // PciDeviceId
    case 69: *value = 1; break;                   // PciDomainID
    case 71: *value = 65536; break;               // MaxRegistersPerBlock
    case 74:
    case 10002: *value = max_shared_bytes; break;  // Per block, per compute unit
    case 87: *value = card.wave_size; break;       // WarpSize
    default: violation("device attribute %d is not simulated", attribute);
  }
  return Success;
}

int hipGetLastError() {
  LastError error = std::exchange(last_error(), {});
  return rocm_major >= 7 ? error.unread : error.of_last_call;
}

const char* hipGetErrorName(int status) {
  switch (status) {
    case Success: return "hipSuccess";
    case InvalidValue: return "hipErrorInvalidValue";
    case OutOfMemory: return "hipErrorOutOfMemory";
    case NoDevice: return "hipErrorNoDevice";
    case InvalidDevice: return "hipErrorInvalidDevice";
    case InvalidImage: return "hipErrorInvalidImage";
    case NoBinaryForGpu: return "hipErrorNoBinaryForGpu";
    case InvalidHandle: return "hipErrorInvalidHandle";
    case IllegalState: return "hipErrorIllegalState";
    case NotFound: return "hipErrorNotFound";
    case NotReady: return "hipErrorNotReady";
    case IllegalAddress: return "hipErrorIllegalAddress";
    case LaunchFailure: return "hipErrorLaunchFailure";
    case CaptureImplicit: return "hipErrorStreamCaptureImplicit";
    case CaptureInvalidated: return "hipErrorStreamCaptureInvalidated";
    default: return "hipErrorUnknown";
  }
}

const char* hipGetErrorString(int status) { return hipGetErrorName(status); }

}  // extern "C"
