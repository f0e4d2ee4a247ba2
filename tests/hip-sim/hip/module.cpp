// HIP: loading code objects and launching their kernels.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "../core/code_object.h"
#include "../core/launch.h"

using namespace sim;

namespace {

struct Module;

struct Function {
  std::string name;
  const hip_sim::Entry* entry;
  Module* module;
};

struct Module {
  int device;
  void* library;
  // `__shared__` variables are the library's thread-local segment.
  size_t shared_size;
  void (*touch_shared)();
  std::map<std::string, Function> functions;
  // HIP makes no copy of the image.
  std::string_view image{};
  uint64_t image_hash = 0;

  void check_image() const {
    if (hash(image) != image_hash) violation("the image of a loaded module was freed or changed");
  }

  char* shared() const {
    void* start = nullptr;
    touch_shared();
    dlinfo(library, RTLD_DI_TLS_DATA, &start);
    return static_cast<char*>(start);
  }
};

size_t thread_local_size(std::string_view library) {
  ElfW(Ehdr) header;
  memcpy(&header, library.data(), sizeof header);
  for (int i = 0; i < header.e_phnum; i++) {
    ElfW(Phdr) segment;
    memcpy(&segment, library.data() + header.e_phoff + i * sizeof segment, sizeof segment);
    if (segment.p_type == PT_TLS) return segment.p_memsz;
  }
  return 0;
}

// The loader knows libraries by path, so no two may ever share one.
void* open_library(std::string_view bytes) {
  static int serial = 0;
  std::string path =
      setting("HIP_SIM_CACHE") + "/modules/loading-" + std::to_string(serial++) + "-XXXXXX";
  int file = mkstemp(path.data());
  if (write(file, bytes.data(), bytes.size()) != ssize_t(bytes.size())) {
    violation("cannot write %s", path.c_str());
  }
  close(file);
  void* library = dlopen(path.c_str(), RTLD_NOW);
  unlink(path.c_str());
  if (!library) violation("%s", dlerror());
  return library;
}

void check_geometry(const Function& function, dim3 grid, dim3 block, size_t shared) {
  const char* name = function.name.c_str();
  unsigned blocks[] = {grid.x, grid.y, grid.z}, threads[] = {block.x, block.y, block.z};
  for (int axis = 0; axis < 3; axis++) {
    uint64_t total = uint64_t(blocks[axis]) * threads[axis];
    if (total == 0 || total >> 32 || blocks[axis] > unsigned(max_grid[axis]) ||
        threads[axis] > max_block_threads) {
      violation("kernel %s: %u blocks of %u threads on axis %d", name, blocks[axis], threads[axis],
                axis);
    }
  }
  unsigned count = block.x * block.y * block.z;
  if (count > max_block_threads) violation("kernel %s: a block of %u threads", name, count);
  if (shared > max_shared_bytes) violation("kernel %s: %zu bytes of shared memory", name, shared);
}

// Arguments are copied at the launch, as HIP does.
struct Arguments {
  struct alignas(64) Slot {
    char bytes[64];
  };
  std::vector<Slot> storage;
  std::vector<size_t> first_slots;
};

Arguments copy_arguments(const Function& function, void** values) {
  Arguments arguments;
  int device = function.module->device;
  for (const hip_sim::Parameter* parameter = function.entry->parameters; parameter->size;
       parameter++) {
    if (!values) violation("kernel %s was launched without its arguments", function.name.c_str());
    size_t first = arguments.storage.size();
    arguments.first_slots.push_back(first);
    arguments.storage.resize(first + (parameter->size + 63) / 64);
    char* bytes = reinterpret_cast<char*>(&arguments.storage[first]);
    memcpy(bytes, *values++, parameter->size);

    // The fields of a struct are not known, so any word in another device's range counts.
    for (size_t offset = 0; offset + sizeof(void*) <= parameter->size; offset += sizeof(void*)) {
      void* address;
      memcpy(&address, bytes + offset, sizeof address);
      int owner = device_at(address);
      if ((parameter->is_pointer && address) || (owner >= 0 && owner != device)) {
        check_range(address, 0, device, ("an argument of kernel " + function.name).c_str());
      }
    }
  }
  if (arguments.storage.size() * 64 > 4096 + 64 * arguments.first_slots.size()) {
    violation("the arguments of kernel %s take more than 4 KiB", function.name.c_str());
  }
  return arguments;
}

}  // namespace

extern "C" {

int hipModuleLoadData(void** out, const char* image) {
  SIM_CALL(Unknown);
  require_no_capture(__func__);
  if (memcmp(image, &CodeObject::expected_magic, sizeof(uint64_t))) return InvalidImage;
  CodeObject code;
  memcpy(&code, image, sizeof code);
  std::string_view bytes(image + sizeof code, code.size);
  // The call takes no length, so the real loader would run into whatever follows.
  if (hash(bytes) != code.checksum) violation("a damaged code object was loaded");
  const Card& card = cards()[current_device()];
  if (code.architecture != card.architecture && code.architecture != card.processor) {
    violation("a module for %s was loaded on a %s", code.architecture, card.architecture.c_str());
  }
  void* library = open_library(bytes);
  auto touch = reinterpret_cast<void (*)()>(dlsym(library, "hip_sim_touch_shared"));
  std::string_view whole(image, sizeof code + code.size);
  *out = new Module{current_device(), library, thread_local_size(bytes), touch, {}, whole, hash(whole)};
  add_handle("module", *out);
  return Success;
}

int hipModuleUnload(void* handle) {
  SIM_CALL(Unknown);
  remove_handle("module", handle);
  auto* module = static_cast<Module*>(handle);
  module->check_image();
  for (auto& [name, function] : module->functions) remove_handle("function", &function);
  dlclose(module->library);
  delete module;
  return Success;
}

int hipModuleGetFunction(void** out, void* handle, const char* name) {
  SIM_CALL(Unknown);
  check_handle("module", handle);
  auto* module = static_cast<Module*>(handle);
  module->check_image();
  void* entry = dlsym(module->library, ("hip_sim_entry_" + std::string(name)).c_str());
  if (!entry) return failed(NotFound);
  *out = &(module->functions[name] = {name, static_cast<hip_sim::Entry*>(entry), module});
  add_handle("function", *out);
  return Success;
}

int hipFuncGetAttribute(int* value, int attribute, void* handle) {
  SIM_CALL(Unknown);
  check_handle("function", handle);
  const Function& function = *static_cast<Function*>(handle);
  switch (attribute) {
    case 0: *value = function.entry->max_threads; break;
    // Of the whole module, less the byte that `touch_shared` writes.
    case 1: *value = (function.module->shared_size - 1) & ~size_t(3); break;
    default: violation("function attribute %d is not simulated", attribute);
  }
  return Success;
}

int hipModuleLaunchKernel(void* handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                          Stream* stream, void** values, void** extra) {
  SIM_CALL(Unknown);
  check_handle("function", handle);
  if (extra) violation("arguments passed through `extra` are not simulated");
  auto* function = static_cast<Function*>(handle);
  require_current(function->module->device, "the kernel");
  dim3 grid{grid_x, grid_y, grid_z}, block{block_x, block_y, block_z};
  check_geometry(*function, grid, block, shared);
  if (block_x * block_y * block_z > function->entry->max_threads) return failed(LaunchFailure);
  SIM_REQUIRE_VALID(stream);

  // HIP 5.2 does not capture this call, but runs it.
  if (release_number() <= 502 && stream_from(stream).capture) stream = nullptr;
  stream_from(stream).submit([=, arguments = copy_arguments(*function, values)]() mutable {
    check_handle("function", function);
    std::vector<void*> pointers;
    for (size_t slot : arguments.first_slots) pointers.push_back(&arguments.storage[slot]);
    const Module& module = *function->module;
    execute({function->name.c_str(), function->entry->invoke, pointers.data(), grid, block,
             unsigned(cards()[module.device].wave_size), module.shared(), module.shared_size,
             shared});
  });
  return Success;
}

}  // extern "C"
