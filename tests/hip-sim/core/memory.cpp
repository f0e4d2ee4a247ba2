// Device and pinned memory. Addresses are never reused and every allocation ends near an unmapped
// page, so a stale or stray pointer faults.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "sim.h"

extern "C" __attribute__((weak)) void __asan_poison_memory_region(const void*, size_t);
extern "C" __attribute__((weak)) void __asan_unpoison_memory_region(const void*, size_t);

namespace sim {
namespace {

constexpr size_t arena_size = size_t(256) << 30;
constexpr size_t alignment = 256;
constexpr size_t guard_size = 64 << 10;
constexpr size_t poison_file_size = 4 << 20;
constexpr int reserve_flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct Arena {
  char* base = nullptr;
  size_t next = guard_size;
};

auto& arenas = *new std::map<int, Arena>;
auto& allocations = *new std::map<const char*, Allocation>;

size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }
size_t mapped_size(size_t size) { return round_up(size, getpagesize()); }
size_t lead_size(size_t size) { return mapped_size(size) - round_up(size, alignment); }

int poison_file() {
  int file = memfd_create("hip-sim-poison", MFD_CLOEXEC);
  std::string bytes(poison_file_size, char(poison));
  if (write(file, bytes.data(), bytes.size()) != ssize_t(bytes.size())) {
    violation("the host has no memory left for the simulator");
  }
  return file;
}

// Copy-on-write views of one file, so that a large allocation costs nothing until it is touched.
bool map_poisoned(char* start, size_t size) {
  static int file = poison_file();
  for (size_t done = 0; done < size; done += poison_file_size) {
    void* mapped = mmap(start + done, std::min(size - done, poison_file_size),
                        PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file, 0);
    if (mapped == MAP_FAILED) return false;
  }
  return true;
}

// Visits the mapped bytes before and after an allocation.
template <class Visit>
void for_each_margin(const Allocation& allocation, Visit visit) {
  size_t lead = lead_size(allocation.size);
  visit(allocation.start - lead, lead);
  visit(allocation.start + allocation.size, round_up(allocation.size, alignment) - allocation.size);
}

}  // namespace

void forbid_access(const void* start, size_t size, bool forbidden) {
  if (!__asan_poison_memory_region) return;
  (forbidden ? __asan_poison_memory_region : __asan_unpoison_memory_region)(start, size);
}

void* allocate(int device, size_t size) {
  if (size > arena_size / 2) return nullptr;
  if (device != pinned_host && size > cards()[device].memory - cards()[device].used) return nullptr;
  Arena& arena = arenas[device];
  if (!arena.base) {
    void* base = mmap(nullptr, arena_size, PROT_NONE, reserve_flags, -1, 0);
    if (base == MAP_FAILED) return nullptr;
    arena.base = static_cast<char*>(base);
  }
  size_t mapped = mapped_size(size);
  char* start = arena.base + arena.next;
  if (arena.next + mapped + guard_size > arena_size || !map_poisoned(start, mapped)) return nullptr;
  arena.next += mapped + guard_size;

  Allocation allocation{start + lead_size(size), size, device};
  for_each_margin(allocation,
                  [](char* margin, size_t bytes) { forbid_access(margin, bytes, true); });
  allocations[allocation.start] = allocation;
  if (device != pinned_host) cards()[device].used += size;
  return allocation.start;
}

void release(void* start) {
  Allocation allocation = *allocation_at(start);
  for_each_margin(allocation, [&](char* margin, size_t bytes) {
    forbid_access(margin, bytes, false);
    if (size_t(std::count(margin, margin + bytes, char(poison))) != bytes) {
      violation("something wrote just outside the %zu bytes at %p", allocation.size, start);
    }
  });
  mmap(allocation.start - lead_size(allocation.size), mapped_size(allocation.size), PROT_NONE,
       reserve_flags | MAP_FIXED, -1, 0);
  if (allocation.device != pinned_host) cards()[allocation.device].used -= allocation.size;
  allocations.erase(allocation.start);
}

const Allocation* allocation_at(const void* address) {
  auto* byte = static_cast<const char*>(address);
  auto after = allocations.upper_bound(byte);
  if (after == allocations.begin()) return nullptr;
  const Allocation& allocation = std::prev(after)->second;
  return byte <= allocation.start + allocation.size ? &allocation : nullptr;
}

int device_at(const void* address) {
  for (auto& [device, arena] : arenas) {
    if (arena.base && uintptr_t(address) - uintptr_t(arena.base) < arena.next) return device;
  }
  return -1;
}

void check_range(const void* start, size_t size, int device, const char* what) {
  const Allocation* allocation = allocation_at(start);
  if (!allocation) violation("%s at %p is not in live device memory", what, start);
  if (allocation->device != device && allocation->device != pinned_host) {
    violation("%s is on device %d, but is used on device %d", what, allocation->device, device);
  }
  size_t left = allocation->start + allocation->size - static_cast<const char*>(start);
  if (size > left)
    violation("%s needs %zu bytes, but its allocation has %zu left", what, size, left);
}

}  // namespace sim
