// HIP: streams and events.
#include <chrono>
#include <cstdio>
#include <memory>

#include "../core/sim.h"

using namespace sim;

namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned stream_non_blocking = 1;
constexpr unsigned event_disable_timing = 2;

// One recording of an event. Pending work keeps it alive past the event.
struct Mark {
  Stream* stream;
  uint64_t position;
  Clock::time_point time;

  bool reached() const { return stream->started >= position; }
  void reach() { stream->run_until(position); }
};

struct Event {
  int device;
  bool timed;
  std::shared_ptr<Mark> mark;
};

Stream& uncaptured(Stream* handle, const char* what) {
  Stream& stream = stream_from(handle);
  if (stream.capture) violation("%s on a stream that is being captured", what);
  return stream;
}

int new_stream(Stream** out, unsigned flags) {
  if (cards().empty()) return NoDevice;
  *out = create_stream(current_device(), !(flags & stream_non_blocking));
  add_handle("stream", *out);
  return Success;
}

}  // namespace

extern "C" {

int hipStreamCreate(Stream** out) {
  SIM_CALL(OutOfMemory);
  return new_stream(out, 0);
}

int hipStreamCreateWithFlags(Stream** out, unsigned flags) {
  SIM_CALL(OutOfMemory);
  return new_stream(out, flags);
}

int hipStreamDestroy(Stream* stream) {
  SIM_CALL(Unknown);
  uncaptured(stream, __func__).finish();
  remove_handle("stream", stream);
  return Success;
}

int hipStreamSynchronize(Stream* stream) {
  if (int status = Unknown; intercept(__func__, status)) {
    if (status != IllegalAddress || rocm_major >= 7) return status;
    fputs("hip-sim: HIP aborts on a memory access fault\n", stderr);
    abort();
  }
  std::lock_guard<std::recursive_mutex> guard(big_lock());
  SIM_REQUIRE_VALID(stream);
  uncaptured(stream, __func__).finish();
  return Success;
}

// Polling is a way to wait: each poll that says "not ready" moves the stream one step.
int hipStreamQuery(Stream* handle) {
  SIM_CALL(Unknown);
  Stream& stream = uncaptured(handle, __func__);
  if (stream.pending.empty()) return Success;
  stream.run_until(stream.started + 1);
  return NotReady;
}

int hipStreamWaitEvent(Stream* stream, void* handle, unsigned) {
  SIM_CALL(Unknown);
  check_handle("event", handle);
  if (auto mark = static_cast<Event*>(handle)->mark) {
    uncaptured(stream, __func__).submit([mark] { mark->reach(); });
  }
  return Success;
}

int hipEventCreateWithFlags(void** out, unsigned flags) {
  SIM_CALL(OutOfMemory);
  *out = new Event{current_device(), !(flags & event_disable_timing), nullptr};
  add_handle("event", *out);
  return Success;
}

int hipEventCreate(void** out) { return hipEventCreateWithFlags(out, 0); }

int hipEventDestroy(void* handle) {
  SIM_CALL(Unknown);
  remove_handle("event", handle);
  delete static_cast<Event*>(handle);
  return Success;
}

int hipEventRecord(void* handle, Stream* stream_handle) {
  SIM_CALL(Unknown);
  check_handle("event", handle);
  Event& event = *static_cast<Event*>(handle);
  Stream& stream = uncaptured(stream_handle, __func__);
  require_current(event.device, "the event");
  event.mark = std::make_shared<Mark>(Mark{&stream, stream.submitted + 1, {}});
  stream.submit([mark = event.mark] { mark->time = Clock::now(); });
  return Success;
}

int hipEventSynchronize(void* handle) {
  SIM_CALL(Unknown);
  check_handle("event", handle);
  if (auto mark = static_cast<Event*>(handle)->mark) mark->reach();
  return Success;
}

int hipEventQuery(void* handle) {
  SIM_CALL(Unknown);
  check_handle("event", handle);
  auto mark = static_cast<Event*>(handle)->mark;
  if (!mark || mark->reached()) return Success;
  mark->stream->run_until(mark->stream->started + 1);
  return NotReady;
}

int hipEventElapsedTime(float* milliseconds, void* start_handle, void* end_handle) {
  SIM_CALL(Unknown);
  check_handle("event", start_handle);
  check_handle("event", end_handle);
  Event& start = *static_cast<Event*>(start_handle);
  Event& end = *static_cast<Event*>(end_handle);
  if (!start.timed || !end.timed || !start.mark || !end.mark) return InvalidHandle;
  if (!start.mark->reached() || !end.mark->reached()) return NotReady;
  *milliseconds =
      std::chrono::duration<float, std::milli>(end.mark->time - start.mark->time).count();
  return Success;
}

}  // extern "C"
