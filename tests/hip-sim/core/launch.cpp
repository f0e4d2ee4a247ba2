// One fibre per GPU thread. A wave runs alone until all its lanes reach a barrier, and the order of
// blocks and waves keeps changing, so code that leaves out a barrier reads poison or stale data.
#include "launch.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "fibre.h"
#include "matrix.h"

extern "C" {
dim3 threadIdx, blockIdx, blockDim, gridDim;
unsigned hip_sim_lane;
alignas(256) char hip_sim_dynamic_shared[2 * sim::max_shared_bytes];
}

namespace sim {
namespace {

constexpr size_t stack_size = 256 << 10;
constexpr size_t stack_guard = 64 << 10;
constexpr size_t shared_margin = 1024;

enum class State { Ready, AtExchange, AtBarrier, Done };

// What a thread may wait for at an exchange, other than the value of one lane.
enum Source : int { Ballot = -1, FirstLane = -2, Matrix = -3 };

struct Thread {
  Fibre fibre;
  dim3 index;
  unsigned lane;
  State state;
  // What it waits at: the call site, the lane it reads or a `Source`, and the values.
  const void* site;
  int source;
  uint64_t offered, received;
  char* stack;
};

Thread threads[max_block_threads];
Thread* current;
Thread* wave_end;
Fibre scheduler;
const Launch* active;
thread_local const Launch* running;
int barrier_votes, barrier_result;

// Hands over to the next lane that can run, or to the scheduler after the last.
inline __attribute__((always_inline)) void resume_from(Fibre& from, Thread* next) {
  while (next != wave_end && next->state != State::Ready) next++;
  if (next == wave_end) return from.switch_to(scheduler);
  current = next;
  threadIdx = next->index;
  hip_sim_lane = next->lane;
  from.switch_to(next->fibre);
}

inline __attribute__((always_inline)) void suspend(State state) {
  current->state = state;
  resume_from(current->fibre, current + 1);
}

// A fibre serves the same thread number in every launch.
void thread_body() {
  for (;;) {
    active->invoke(active->arguments);
    suspend(State::Done);
  }
}

void give_stack(Thread& thread) {
  void* mapped = mmap(nullptr, stack_guard + stack_size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) violation("the host has no memory left for the simulator");
  mprotect(mapped, stack_guard, PROT_NONE);
  // Staggered, or the tops of all stacks would compete for the same cache sets.
  size_t stagger = (&thread - threads) % 64 * 320;
  thread.stack = static_cast<char*>(mapped) + stack_guard;
  thread.fibre.prepare(thread.stack, stack_size - stagger, thread_body);
}

struct Wave {
  Thread* lanes;
  int count;

  bool waits_at(int lane, const void* site) const {
    return lane < count && lanes[lane].state == State::AtExchange && lanes[lane].site == site;
  }

  bool all_wait_at(const void* site) const {
    for (int lane = 0; lane < int(active->wave_size); lane++) {
      if (!waits_at(lane, site)) return false;
    }
    return true;
  }

  bool has_every_source(const void* site) const {
    for (int lane = 0; lane < count; lane++) {
      int source = lanes[lane].source;
      if (!waits_at(lane, site)) continue;
      if (source == Matrix) return all_wait_at(site);
      if (source >= 0 && !waits_at(source, site)) return false;
    }
    return true;
  }

  // Where lanes have diverged, an exchange whose sources are all present goes first: the others
  // are waiting for the wave to come together again.
  const void* next_exchange() const {
    const void* earliest = nullptr;
    const void* earliest_complete = nullptr;
    const void* previous = nullptr;
    for (int lane = 0; lane < count; lane++) {
      const void* site = lanes[lane].site;
      if (lanes[lane].state != State::AtExchange || site == previous) continue;
      previous = site;
      if (!earliest || site < earliest) earliest = site;
      if ((!earliest_complete || site < earliest_complete) && has_every_source(site)) {
        earliest_complete = site;
      }
    }
    return earliest_complete ? earliest_complete : earliest;
  }

  void multiply(const void* site) {
    if (!all_wait_at(site)) {
      violation("kernel %s: a matrix instruction needs every lane of its wave", active->name);
    }
    const hip_sim::MatrixLane* registers[64];
    for (int lane = 0; lane < count; lane++) {
      registers[lane] = reinterpret_cast<const hip_sim::MatrixLane*>(lanes[lane].offered);
      lanes[lane].state = State::Ready;
    }
    multiply_matrices(registers);
  }

  // A lane that reads from an inactive one gets poison.
  void exchange(const void* site) {
    uint64_t present = 0, ballot = 0;
    for (int lane = 0; lane < count; lane++) {
      if (!waits_at(lane, site)) continue;
      present |= uint64_t(1) << lane;
      ballot |= uint64_t(lanes[lane].offered != 0) << lane;
    }
    const Thread& first = lanes[__builtin_ctzll(present)];
    if (first.source == Matrix) return multiply(site);
    for (int lane = 0; lane < count; lane++) {
      if (!(present >> lane & 1)) continue;
      Thread& thread = lanes[lane];
      if (thread.source < 0) {
        thread.received = thread.source == Ballot ? ballot : first.offered;
      } else {
        thread.received = present >> thread.source & 1 ? lanes[thread.source].offered : ~0ull;
      }
      thread.state = State::Ready;
    }
  }

  void run_to_barrier() {
    wave_end = lanes + count;
    if (std::none_of(lanes, wave_end, [](Thread& t) { return t.state == State::Ready; })) return;
    for (;;) {
      resume_from(scheduler, lanes);
      const void* site = next_exchange();
      if (!site) return;
      exchange(site);
    }
  }
};

void run_block(const Launch& launch, int thread_count, bool backwards) {
  if (launch.static_shared) memset(launch.static_shared, poison, launch.static_shared_size);
  memset(hip_sim_dynamic_shared, poison, launch.dynamic_shared_size);
  for (int i = 0; i < thread_count; i++) threads[i].state = State::Ready;

  int wave_size = launch.wave_size;
  int waves = (thread_count + wave_size - 1) / wave_size;
  for (bool at_barrier = true; at_barrier;) {
    barrier_votes = 0;
    for (int i = 0; i < waves; i++) {
      int first = (backwards ? waves - 1 - i : i) * wave_size;
      Wave{threads + first, std::min(wave_size, thread_count - first)}.run_to_barrier();
    }
    barrier_result = barrier_votes;
    at_barrier = false;
    for (int i = 0; i < thread_count; i++) {
      if (threads[i].state != State::AtBarrier) continue;
      threads[i].state = State::Ready;
      at_barrier = true;
    }
  }
}

dim3 position_in(dim3 extent, uint64_t index) {
  return {unsigned(index % extent.x), unsigned(index / extent.x % extent.y),
          unsigned(index / extent.x / extent.y)};
}

inline __attribute__((always_inline)) uint64_t exchange(const void* site, uint64_t value,
                                                        int source) {
  Thread* self = current;
  self->site = site;
  self->offered = value;
  self->source = source;
  suspend(State::AtExchange);
  return self->received;
}

}  // namespace

const Launch* running_launch() { return running; }

void execute(const Launch& launch) {
  static uint64_t launches = 0;
  launches++;
  // Rounded down, to leave out the byte that `hip_sim_touch_shared` adds and its padding.
  size_t declared = (std::max<size_t>(launch.static_shared_size, 1) - 1) & ~size_t(15);
  if (declared + launch.dynamic_shared_size > max_shared_bytes) {
    violation("kernel %s: %zu bytes of static and %zu of dynamic shared memory", launch.name,
              declared, launch.dynamic_shared_size);
  }
  watch_for_faults();
  active = running = &launch;
  gridDim = launch.grid;
  blockDim = launch.block;
  int thread_count = blockDim.x * blockDim.y * blockDim.z;
  for (int i = 0; i < thread_count; i++) {
    if (!threads[i].stack) give_stack(threads[i]);
    threads[i].index = position_in(blockDim, i);
    threads[i].lane = i & (launch.wave_size - 1);
  }

  char* margin = hip_sim_dynamic_shared + launch.dynamic_shared_size;
  memset(margin, poison, shared_margin);
  forbid_access(margin, max_shared_bytes, true);
  uint64_t blocks = uint64_t(gridDim.x) * gridDim.y * gridDim.z;
  for (uint64_t i = 0; i < blocks; i++) {
    blockIdx = position_in(gridDim, launches & 2 ? blocks - 1 - i : i);
    run_block(launch, thread_count, (launches + i) & 1);
  }
  forbid_access(margin, max_shared_bytes, false);
  if (std::count(margin, margin + shared_margin, char(poison)) != shared_margin) {
    violation("kernel %s wrote past its %zu bytes of dynamic shared memory", launch.name,
              launch.dynamic_shared_size);
  }
  running = nullptr;
}

}  // namespace sim

int hip_sim_barrier(bool vote) {
  sim::barrier_votes += vote;
  sim::suspend(sim::State::AtBarrier);
  return sim::barrier_result;
}

unsigned long long hip_sim_shuffle(unsigned long long value, unsigned source) {
  return sim::exchange(__builtin_return_address(0), value, source & (sim::active->wave_size - 1));
}

unsigned long long hip_sim_ballot(bool vote) {
  return sim::exchange(__builtin_return_address(0), vote, sim::Ballot);
}

unsigned long long hip_sim_first_lane(unsigned long long value) {
  return sim::exchange(__builtin_return_address(0), value, sim::FirstLane);
}

void hip_sim_matrix(hip_sim::MatrixLane* lane) {
  sim::exchange(__builtin_return_address(0), reinterpret_cast<uintptr_t>(lane), sim::Matrix);
}

void hip_sim_require_global(const volatile void* address) {
  auto within = [=](const char* start, size_t size) {
    return uintptr_t(address) - uintptr_t(start) < size;
  };
  if (within(sim::active->static_shared, sim::active->static_shared_size) ||
      within(hip_sim_dynamic_shared, sizeof hip_sim_dynamic_shared) ||
      within(sim::current->stack, sim::stack_size)) {
    sim::violation("kernel %s took shared or private memory for global memory", sim::active->name);
  }
}
