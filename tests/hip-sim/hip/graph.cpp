// HIP: stream capture and graphs.
#include <map>
#include <memory>

#include "../core/sim.h"

using namespace sim;

namespace {

enum CaptureMode { Global, ThreadLocal, Relaxed };

struct Graph {
  int device;
  std::shared_ptr<std::vector<Work>> nodes;
};

struct Capture {
  int mode;
  int* thread;  // The capturing thread's count of captures.
};

auto& captures = *new std::map<Stream*, Capture>;

void count(const Capture& capture, int change) {
  if (capture.mode != Relaxed) *capture.thread += change;
  if (capture.mode == Global) global_captures() += change;
}

int destroy(const char* kind, void* graph) {
  remove_handle(kind, graph);
  delete static_cast<Graph*>(graph);
  return Success;
}

int instantiate(void** out, void* graph) {
  check_handle("graph", graph);
  *out = new Graph(*static_cast<Graph*>(graph));
  add_handle("executable graph", *out);
  return Success;
}

}  // namespace

extern "C" {

int hipStreamBeginCapture(Stream* stream, int mode) {
  SIM_CALL(Unknown);
  check_handle("stream", stream);
  if (mode < Global || mode > Relaxed) return InvalidValue;
  if (stream->capture) return IllegalState;
  stream->capture = new std::vector<Work>;
  count(captures[stream] = {mode, &thread_captures()}, 1);
  return Success;
}

// The capture is over even when this fails, but before 7.14 the stream then takes no more work.
int hipStreamEndCapture(Stream* stream, void** out) {
  std::lock_guard<std::recursive_mutex> guard(big_lock());
  check_handle("stream", stream);
  if (!stream->capture) return IllegalState;
  Capture capture = captures.extract(stream).mapped();
  if (capture.mode != Relaxed && capture.thread != &thread_captures()) {
    violation("a capture was ended by another thread than the one that began it");
  }
  count(capture, -1);
  std::shared_ptr<std::vector<Work>> nodes(stream->capture);
  stream->capture = nullptr;
  *out = nullptr;
  bool invalidated = stream->invalidated;
  stream->invalidated = release_number() < 714;
  SIM_CALL_UNLOCKED(CaptureInvalidated);
  if (invalidated) return failed(CaptureInvalidated);
  stream->invalidated = false;
  *out = new Graph{stream->device, nodes};
  add_handle("graph", *out);
  return Success;
}

int hipGraphInstantiate(void** out, void* graph, void**, char*, size_t) {
  SIM_CALL(OutOfMemory);
  return instantiate(out, graph);
}

int hipGraphInstantiateWithFlags(void** out, void* graph, unsigned long long) {
  SIM_CALL(OutOfMemory);
  return instantiate(out, graph);
}

int hipGraphLaunch(void* handle, Stream* stream) {
  SIM_CALL(Unknown);
  check_handle("executable graph", handle);
  Graph& graph = *static_cast<Graph*>(handle);
  require_current(graph.device, "the graph");
  SIM_REQUIRE_VALID(stream);
  // Stands for the wrong results that are reported of that release.
  if (release_number() == 702) return Success;
  // HIP does not promise that a queued launch outlives its executable graph.
  stream_from(stream).submit([handle, nodes = graph.nodes] {
    check_handle("executable graph", handle);
    for (Work& node : *nodes) node();
  });
  return Success;
}

int hipGraphDestroy(void* graph) {
  SIM_CALL(Unknown);
  return destroy("graph", graph);
}

int hipGraphExecDestroy(void* graph) {
  SIM_CALL(Unknown);
  return destroy("executable graph", graph);
}

}  // extern "C"
