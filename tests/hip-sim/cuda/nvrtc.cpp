// libnvrtc.so.13 over the simulated hipRTC. It takes sm_75 to mean a card with 32 lanes a wave.
#include <dlfcn.h>
#include <nvrtc.h>

#include <string_view>
#include <vector>

// hipRTC has NVRTC's statuses.
template <class Result = nvrtcResult, class... Arguments>
static Result hiprtc(const char* name, Arguments... arguments) {
  static void* library = dlopen("libhiprtc.so.6", RTLD_NOW);
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

nvrtcResult nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0, NVRTC_SUCCESS; }
const char* nvrtcGetErrorString(nvrtcResult status) {
  return hiprtc<const char*>("hiprtcGetErrorString", status);
}
nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return *count = 1, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetSupportedArchs(int* numbers) { return *numbers = 75, NVRTC_SUCCESS; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* out, const char* source, const char* name, int count,
                               const char* const* headers, const char* const* names) {
  return hiprtc("hiprtcCreateProgram", out, source, name, count, headers, names);
}
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  return hiprtc("hiprtcDestroyProgram", program);
}
nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* given) {
  std::vector<const char*> options;
  for (int i = 0; i < count; i++) {
    std::string_view option = given[i];
    if (option == "--gpu-architecture=sm_75") options.push_back("--offload-arch=gfx1100");
    else if (option == "--std=c++17") options.push_back("-std=c++17");
    else if (option != "--device-as-default-execution-space") options.push_back(given[i]);
  }
  return hiprtc("hiprtcCompileProgram", program, int(options.size()), options.data());
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return hiprtc("hiprtcGetCodeSize", program, size);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* out) {
  return hiprtc("hiprtcGetCode", program, out);
}
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return hiprtc("hiprtcGetProgramLogSize", program, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* out) {
  return hiprtc("hiprtcGetProgramLog", program, out);
}
