// The state that all the simulated libraries share. It lives in libhip-sim.so.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace sim {

// The values of hipError_t that the simulator returns.
enum Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  NoBinaryForGpu = 209,
  InvalidHandle = 400,
  IllegalState = 401,
  NotFound = 500,
  NotReady = 600,
  IllegalAddress = 700,
  LaunchFailure = 719,
  CaptureInvalidated = 901,
  CaptureImplicit = 906,
  Unknown = 999,
};

// The ROCm major version of the library that this is linked into.
extern const int rocm_major __attribute__((visibility("hidden")));

// ---- calls.cpp

// Ends the process with status 99: the caller broke a rule that hardware may let pass.
[[noreturn]] void violation(const char* format, ...) __attribute__((format(printf, 1, 2)));
std::string setting(const char* name, const char* fallback = "");
// The release of the library that this is linked into, as 702 for 7.2.
static inline int release_number() {
  const char* usual = rocm_major == 5 ? "7" : rocm_major == 6 ? "3" : "1";
  return rocm_major * 100 + atoi(setting("HIP_SIM_MINOR", usual).c_str());
}
// Guards all state. Kernels run while it is held.
std::recursive_mutex& big_lock();

// Counts a call. True if it must return `status` at once, because it was told to fail or to do
// nothing. `status` comes in as the error that such a call usually gives.
bool intercept(const char* name, int& status);

// What hipGetLastError gives on this thread: the last call's status, or from ROCm 7 the last error.
struct LastError {
  int of_last_call, unread;
};
LastError& last_error();
// Notes the error of a HIP call, and gives it back.
int failed(int status);

#define SIM_CALL_UNLOCKED(usual_error) \
  if (int status = usual_error; sim::intercept(__func__, status)) return status
#define SIM_CALL(usual_error)     \
  SIM_CALL_UNLOCKED(usual_error); \
  std::lock_guard<std::recursive_mutex> big_guard(sim::big_lock())

// Live objects by kind, to catch leaks and stale handles.
void add_handle(const char* kind, const void* handle);
void check_handle(const char* kind, const void* handle);
void remove_handle(const char* kind, const void* handle);

// ---- cards.cpp

constexpr int max_block_threads = 1024;
constexpr size_t max_shared_bytes = 64 << 10;
constexpr int max_grid[3] = {2147483647, 65536, 65536};

struct Card {
  std::string processor;     // gfx90a
  std::string architecture;  // gfx90a:sramecc+:xnack-
  int wave_size;
  int compute_units;
  bool integrated;
  size_t memory;
  size_t used;
};

std::vector<Card>& cards();
int& current_device();
void require_current(int device, const char* what);
int wave_size_of(const std::string& processor);
std::string processor_of(const std::string& architecture);
// What the compiler of a ROCm version can target.
std::vector<std::string> known_processors(int rocm_major);
// Whether it knows the processor, and each feature that follows it.
bool is_known(const std::string& architecture, int rocm_major);

// ---- memory.cpp

constexpr int pinned_host = -1;
constexpr unsigned char poison = 0xff;  // A NaN in every float format.

struct Allocation {
  char* start;
  size_t size;
  int device;  // Or `pinned_host`.
};

void* allocate(int device, size_t size);
void release(void* start);
const Allocation* allocation_at(const void* address);
// The device whose address range this is, even if it was freed; negative for any other address.
int device_at(const void* address);
// Requires the range to lie in one allocation that `device` can reach.
void check_range(const void* start, size_t size, int device, const char* what);
// Under AddressSanitizer, makes any access to the range an error, or lifts that.
void forbid_access(const void* start, size_t size, bool forbidden);

// ---- queue.cpp

using Work = std::function<void()>;

struct Stream {
  int device;
  bool blocking;  // Ordered against the default stream.
  std::deque<Work> pending{};
  uint64_t submitted = 0;
  uint64_t started = 0;
  std::vector<Work>* capture = nullptr;
  bool invalidated = false;  // Its capture was spoilt, and it takes no work.

  void submit(Work work);
  void run_until(uint64_t position);
  void finish() { run_until(submitted); }
};

Stream* create_stream(int device, bool blocking);
// Checks the handle; null stands for the current device's default stream.
Stream& stream_from(Stream* handle);
// Runs all that is pending on a device, or on every device for `pinned_host`.
void finish_device(int device);
// Captures that forbid this thread, or every thread, to allocate or to wait for a device.
int& thread_captures();
int& global_captures();
void require_no_capture(const char* what);
// What a blocking call does to the captures of all threads. True if there was any.
bool invalidate_captures();

#define SIM_REQUIRE_VALID(stream) \
  if (sim::stream_from(stream).invalidated) return sim::failed(sim::CaptureInvalidated)

}  // namespace sim
