// Streams as queues of work that runs only once something waits for it.
#include <map>

#include "sim.h"

namespace sim {
namespace {

// Bounds memory for a caller that never waits.
constexpr size_t max_pending = 1 << 16;

// Destroyed streams stay here, because events may still name them.
auto& streams = *new std::vector<Stream*>;
auto& default_streams = *new std::map<int, Stream*>;

Stream& default_stream(int device) {
  Stream*& stream = default_streams[device];
  if (!stream) stream = create_stream(device, true);
  return *stream;
}

void order_against_default_stream(Stream& stream) {
  Stream& fallback = default_stream(stream.device);
  if (&stream != &fallback) return fallback.finish();
  for (Stream* other : streams) {
    if (other != &stream && other->blocking && other->device == stream.device) other->finish();
  }
}

}  // namespace

void Stream::submit(Work work) {
  require_current(device, "the stream");
  if (capture) return capture->push_back(std::move(work));
  if (blocking) order_against_default_stream(*this);
  pending.push_back(std::move(work));
  submitted++;
  if (pending.size() > max_pending) run_until(started + 1);
}

void Stream::run_until(uint64_t position) {
  while (started < position) {
    Work work = std::move(pending.front());
    pending.pop_front();
    started++;
    work();
  }
}

Stream* create_stream(int device, bool blocking) {
  return streams.emplace_back(new Stream{device, blocking});
}

Stream& stream_from(Stream* handle) {
  if (!handle) return default_stream(current_device());
  check_handle("stream", handle);
  return *handle;
}

void finish_device(int device) {
  for (Stream* stream : streams) {
    if (device == pinned_host || stream->device == device) stream->finish();
  }
}

int& thread_captures() {
  thread_local int count = 0;
  return count;
}

int& global_captures() {
  static int count = 0;
  return count;
}

void require_no_capture(const char* what) {
  if (thread_captures() || global_captures()) violation("%s during a stream capture", what);
}

bool invalidate_captures() {
  bool any = false;
  for (Stream* stream : streams) {
    if (stream->capture) any = stream->invalidated = true;
  }
  return any;
}

}  // namespace sim
