// HIP: allocation, copies and fills.
#include <algorithm>
#include <cstring>

#include "../core/sim.h"

using namespace sim;

namespace {

enum CopyKind { HostToHost, HostToDevice, DeviceToHost, DeviceToDevice, Inferred };

// Copies from or to `pageable` memory have no device on that side.
constexpr int pageable = -2;

int allocate_on(int device, void** out, size_t size) {
  require_no_capture("an allocation");
  *out = nullptr;
  if (cards().empty()) return NoDevice;
  if (size == 0) return Success;
  *out = allocate(device, size);
  if (!*out) return failed(OutOfMemory);
  add_handle(device == pinned_host ? "pinned allocation" : "allocation", *out);
  return Success;
}

int free_as(const char* kind, void* start) {
  if (!start) return Success;
  require_no_capture("freeing memory");
  remove_handle(kind, start);
  finish_device(allocation_at(start)->device);
  release(start);
  return Success;
}

int host_side(const void* address) {
  if (device_at(address) >= 0) violation("device address %p was passed as host memory", address);
  return allocation_at(address) ? pinned_host : pageable;
}

void submit_copy(Stream& stream, void* to, int to_side, const void* from, int from_side,
                 size_t size) {
  if (size == 0) return;
  if (stream.capture && (to_side == pageable || from_side == pageable)) {
    violation("a copy of pageable memory during a stream capture");
  }
  if (uintptr_t(to) < uintptr_t(from) + size && uintptr_t(from) < uintptr_t(to) + size) {
    violation("the two sides of a copy overlap");
  }
  auto check = [=] {
    if (to_side != pageable) check_range(to, size, to_side, "the destination of a copy");
    if (from_side != pageable) check_range(from, size, from_side, "the source of a copy");
  };
  check();
  if (from_side == pageable) {
    // HIP has read pageable memory by the time it returns. Pinned memory is read later.
    stream.submit([=, bytes = std::string(static_cast<const char*>(from), size)] {
      check();
      memcpy(to, bytes.data(), size);
    });
  } else {
    stream.submit([=] {
      check();
      memcpy(to, from, size);
    });
  }
}

int copy(void* to, const void* from, size_t size, int kind, Stream* handle) {
  if (kind < HostToHost || kind > Inferred) violation("%d is not a kind of copy", kind);
  SIM_REQUIRE_VALID(handle);
  Stream& stream = stream_from(handle);
  auto side = [&](const void* address, CopyKind on_device) {
    if (kind == Inferred && device_at(address) >= 0) return device_at(address);
    return kind == on_device || kind == DeviceToDevice ? stream.device : host_side(address);
  };
  submit_copy(stream, to, side(to, HostToDevice), from, side(from, DeviceToHost), size);
  return Success;
}

template <class Element>
int fill(void* start, Element value, size_t count, Stream* handle) {
  SIM_REQUIRE_VALID(handle);
  Stream& stream = stream_from(handle);
  if (count == 0) return Success;
  if (uintptr_t(start) % sizeof value) violation("a fill at %p is misaligned", start);
  auto check = [=, device = stream.device] {
    check_range(start, count * sizeof value, device, "a fill");
  };
  check();
  stream.submit([=] {
    check();
    std::fill_n(static_cast<Element*>(start), count, value);
  });
  return Success;
}

}  // namespace

extern "C" {

int hipMalloc(void** out, size_t size) {
  SIM_CALL(OutOfMemory);
  return allocate_on(current_device(), out, size);
}

int hipHostMalloc(void** out, size_t size, unsigned) {
  SIM_CALL(OutOfMemory);
  return allocate_on(pinned_host, out, size);
}

int hipFree(void* start) {
  SIM_CALL(Unknown);
  return free_as("allocation", start);
}

int hipHostFree(void* start) {
  SIM_CALL(Unknown);
  return free_as("pinned allocation", start);
}

int hipHostGetDevicePointer(void** out, void* host, unsigned) {
  SIM_CALL(Unknown);
  check_range(host, 0, pinned_host, "pinned memory");
  *out = host;
  return Success;
}

int hipMemGetInfo(size_t* free, size_t* total) {
  SIM_CALL(Unknown);
  if (cards().empty()) return NoDevice;
  const Card& card = cards()[current_device()];
  *free = card.memory - card.used;
  *total = card.memory;
  return Success;
}

int hipMemGetAddressRange(void** start, size_t* size, void* address) {
  SIM_CALL(Unknown);
  const Allocation* allocation = allocation_at(address);
  if (!allocation) return NotFound;
  *start = allocation->start;
  *size = allocation->size;
  return Success;
}

int hipMemcpy(void* to, const void* from, size_t size, int kind) {
  SIM_CALL(Unknown);
  require_no_capture(__func__);
  if (invalidate_captures()) return failed(CaptureImplicit);
  copy(to, from, size, kind, nullptr);
  stream_from(nullptr).finish();
  return Success;
}

int hipMemcpyAsync(void* to, const void* from, size_t size, int kind, Stream* stream) {
  SIM_CALL(Unknown);
  return copy(to, from, size, kind, stream);
}

int hipMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t size,
                       Stream* stream) {
  SIM_CALL(Unknown);
  submit_copy(stream_from(stream), to, to_device, from, from_device, size);
  return Success;
}

int hipMemset(void* start, int value, size_t size) {
  SIM_CALL(Unknown);
  require_no_capture(__func__);
  if (invalidate_captures()) return failed(CaptureImplicit);
  return fill(start, uint8_t(value), size, nullptr);
}

int hipMemsetAsync(void* start, int value, size_t size, Stream* stream) {
  SIM_CALL(Unknown);
  return fill(start, uint8_t(value), size, stream);
}

int hipMemsetD32Async(void* start, int value, size_t count, Stream* stream) {
  SIM_CALL(Unknown);
  return fill(start, value, count, stream);
}

}  // extern "C"
