// comgr: the list of what the compiler can target.
#include "../core/sim.h"

namespace {

constexpr int error = 1, invalid_argument = 2;
constexpr char triple[] = "amdgcn-amd-amdhsa--";

const std::vector<std::string>& isa_names() {
  static auto* names = [] {
    auto* names = new std::vector<std::string>(sim::known_processors(sim::rocm_major));
    for (std::string& name : *names) name.insert(0, triple);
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

extern "C" int amd_comgr_get_isa_metadata(const char* name, void** metadata) {
  SIM_CALL_UNLOCKED(error);
  std::string isa = name;
  if (isa.rfind(triple, 0) || !sim::is_known(isa.substr(sizeof triple - 1), sim::rocm_major)) {
    return invalid_argument;
  }
  *metadata = new char;
  sim::add_handle("metadata", *metadata);
  return 0;
}

extern "C" int amd_comgr_destroy_metadata(char* metadata) {
  SIM_CALL_UNLOCKED(error);
  sim::remove_handle("metadata", metadata);
  delete metadata;
  return 0;
}

extern "C" int amd_comgr_status_string(int status, const char** name) {
  *name = status == invalid_argument ? "INVALID_ARGUMENT" : status ? "ERROR" : "SUCCESS";
  return 0;
}
