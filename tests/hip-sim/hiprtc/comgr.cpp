// comgr: the list of what the compiler can target.
#include "../core/sim.h"

namespace {

constexpr int error = 1, invalid_argument = 2;

const std::vector<std::string>& isa_names() {
  static auto* names = [] {
    auto* names = new std::vector<std::string>(sim::known_processors(sim::rocm_major));
    for (std::string& name : *names) name.insert(0, "amdgcn-amd-amdhsa--");
    return names;
  }();
  return *names;
}

}  // namespace

extern "C" int amd_comgr_get_isa_count(size_t* count) {
  SIM_CALL_UNLOCKED(error);
  *count = isa_names().size();
  return 0;
}

extern "C" int amd_comgr_get_isa_name(size_t index, const char** name) {
  SIM_CALL_UNLOCKED(error);
  if (index >= isa_names().size()) return invalid_argument;
  *name = isa_names()[index].c_str();
  return 0;
}
