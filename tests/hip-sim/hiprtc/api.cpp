// hipRTC's C interface.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "../core/code_object.h"
#include "../core/sim.h"
#include "compile.h"

using namespace sim;

namespace {

enum Result { Ok = 0, InvalidProgram = 4, InvalidOption = 5, Compilation = 6, InternalError = 11 };

struct Program {
  std::string source, log, code;
};

Program& program_from(void* handle) {
  check_handle("program", handle);
  return *static_cast<Program*>(handle);
}

bool starts_with(const std::string& text, const char* prefix) { return text.rfind(prefix, 0) == 0; }

// HIP_SIM_REWRITE=FROM=>TO plants a fault in every source and option.
std::string rewritten(std::string text) {
  std::string rule = setting("HIP_SIM_REWRITE");
  size_t arrow = rule.find("=>");
  if (arrow == rule.npos || arrow == 0) return text;
  std::string from = rule.substr(0, arrow), to = rule.substr(arrow + 2);
  for (size_t at = 0; (at = text.find(from, at)) != text.npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

void abort_unless_known(const std::string& architecture) {
  if (is_known(architecture, rocm_major)) return;
  fprintf(stderr, "hip-sim: hipRTC aborts on the unknown architecture '%s'\n",
          architecture.c_str());
  abort();
}

// The macros by which AMD's compiler tells a kernel its card: for gfx90a, __gfx90a__ and __GFX9__.
std::vector<std::string> architecture_macros(const std::string& processor) {
  std::string generation = processor.substr(3, processor.size() - 5);
  return {"-D__" + processor + "__=1", "-D__GFX" + generation + "__=1",
          "-D__amdgcn_processor__=\"" + processor + "\"",
          "-D__AMDGCN_WAVEFRONT_SIZE__=" + std::to_string(wave_size_of(processor))};
}

}  // namespace

extern "C" {

int hiprtcVersion(int* major, int* minor) {
  *major = 9;
  *minor = 0;
  return Ok;
}

const char* hiprtcGetErrorString(int result) {
  switch (result) {
    case Ok: return "HIPRTC_SUCCESS";
    case InvalidProgram: return "HIPRTC_ERROR_INVALID_PROGRAM";
    case InvalidOption: return "HIPRTC_ERROR_INVALID_OPTION";
    case Compilation: return "HIPRTC_ERROR_COMPILATION";
    default: return "HIPRTC_ERROR_INTERNAL_ERROR";
  }
}

int hiprtcCreateProgram(void** out, const char* source, const char* name, int headers, const char**,
                        const char**) {
  SIM_CALL_UNLOCKED(InternalError);
  if (headers) violation("headers passed to hipRTC are not simulated");
  std::string file = name ? name : "default_program";
  std::replace_if(file.begin(), file.end(), [](char c) { return strchr("\"\\\n", c); }, '_');
  *out = new Program{"#line 1 \"" + file + "\"\n" + rewritten(source) + "\n", "", ""};
  add_handle("program", *out);
  return Ok;
}

int hiprtcDestroyProgram(void** handle) {
  SIM_CALL_UNLOCKED(InternalError);
  remove_handle("program", *handle);
  delete static_cast<Program*>(*handle);
  return Ok;
}

int hiprtcCompileProgram(void* handle, int count, const char** options) {
  SIM_CALL_UNLOCKED(InternalError);
  Program& program = program_from(handle);
  std::string architecture;
  std::vector<std::string> defines;
  for (int i = 0; i < count; i++) {
    std::string option = rewritten(options[i]);
    if (starts_with(option, "--offload-arch=") || starts_with(option, "--gpu-architecture=")) {
      architecture = option.substr(option.find('=') + 1);
    } else if (starts_with(option, "-D") || starts_with(option, "-U")) {
      defines.push_back(option);
    } else if (!starts_with(option, "-O") && !starts_with(option, "-std=") &&
               !starts_with(option, "-f") && !starts_with(option, "-W")) {
      program.log = "error: unknown argument: '" + option + "'\n";
      return InvalidOption;
    }
  }
  abort_unless_known(architecture);
  for (auto& macro : architecture_macros(processor_of(architecture))) defines.push_back(macro);

  std::string library = compile(program.source, defines, program.log);
  if (library.empty()) return Compilation;
  CodeObject header{CodeObject::expected_magic, {}, library.size(), hash(library)};
  snprintf(header.architecture, sizeof header.architecture, "%s", architecture.c_str());
  program.code = std::string(reinterpret_cast<char*>(&header), sizeof header) + library;
  return Ok;
}

// Like the real one, it neither counts nor writes a terminating NUL.
int hiprtcGetProgramLogSize(void* handle, size_t* size) {
  SIM_CALL_UNLOCKED(InternalError);
  *size = program_from(handle).log.size();
  return Ok;
}

int hiprtcGetProgramLog(void* handle, char* out) {
  SIM_CALL_UNLOCKED(InternalError);
  program_from(handle).log.copy(out, std::string::npos);
  return Ok;
}

int hiprtcGetCodeSize(void* handle, size_t* size) {
  SIM_CALL_UNLOCKED(InternalError);
  *size = program_from(handle).code.size();
  return *size ? Ok : InvalidProgram;
}

int hiprtcGetCode(void* handle, char* out) {
  SIM_CALL_UNLOCKED(InternalError);
  return program_from(handle).code.copy(out, std::string::npos) ? Ok : InvalidProgram;
}

}  // extern "C"
