// Counting and failing calls, tracking handles, and reporting violations.
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>

#include "sim.h"

namespace sim {
namespace {

struct Fault {
  std::string name;    // "*" matches every call.
  long countdown = 0;  // Zero when nothing is to fail.
  bool lasting = false;
  int status = 0;  // Zero for the call's usual error.
};

// NAME:N[+][=STATUS]
Fault parse_fault(const std::string& text) {
  Fault fault;
  if (text.empty()) return fault;
  size_t colon = text.find(':');
  if (colon == text.npos) violation("a fault is written NAME:N[+][=STATUS], not %s", text.c_str());
  char* rest;
  fault.name = text.substr(0, colon);
  fault.countdown = strtol(text.c_str() + colon + 1, &rest, 10);
  fault.lasting = *rest == '+';
  rest += fault.lasting;
  if (*rest == '=') fault.status = atoi(rest + 1);
  return fault;
}

struct Ledger {
  std::mutex lock;
  std::map<std::string, long, std::less<>> calls;
  std::map<std::string, std::set<const void*>, std::less<>> handles;
  Fault fault = parse_fault(setting("HIP_SIM_FAIL"));
  std::string ignored = "," + setting("HIP_SIM_IGNORE") + ",";
  FILE* trace = fopen(setting("HIP_SIM_TRACE").c_str(), "ae");
};

// Never destroyed, like all state here: other threads may still be calling in at exit.
Ledger& ledger() {
  static Ledger* ledger = new Ledger;
  return *ledger;
}

}  // namespace

void violation(const char* format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  dprintf(STDERR_FILENO, "hip-sim: violation: %s\n", message);
  _exit(99);
}

std::string setting(const char* name, const char* fallback) {
  const char* value = getenv(name);
  return value ? value : fallback;
}

std::recursive_mutex& big_lock() {
  static auto* lock = new std::recursive_mutex;
  return *lock;
}

LastError& last_error() {
  thread_local LastError error{};
  return error;
}

int failed(int status) { return last_error().of_last_call = last_error().unread = status; }

bool intercept(const char* name, int& status) {
  bool is_hip = !strncmp(name, "hip", 3) && strncmp(name, "hiprtc", 6);
  if (is_hip) last_error().of_last_call = Success;
  Ledger& state = ledger();
  std::lock_guard<std::mutex> guard(state.lock);
  state.calls[name]++;
  state.calls["*"]++;

  Fault& fault = state.fault;
  bool fails = false;
  if (fault.countdown > 0 && (fault.name == "*" || fault.name == name)) {
    fails = fault.countdown == 1;
    if (!(fails && fault.lasting)) fault.countdown--;
  }
  if (state.trace) {
    fprintf(state.trace, "%s%s\n", name, fails ? " failed" : "");
    fflush(state.trace);
  }
  if (fails) {
    state.calls["failed"]++;
    if (fault.status) status = fault.status;
    if (is_hip) failed(status);
    return true;
  }
  status = Success;
  return state.ignored.size() > 2 &&
         state.ignored.find("," + std::string(name) + ",") != std::string::npos;
}

void add_handle(const char* kind, const void* handle) {
  std::lock_guard<std::mutex> guard(ledger().lock);
  ledger().handles[kind].insert(handle);
}

void check_handle(const char* kind, const void* handle) {
  std::lock_guard<std::mutex> guard(ledger().lock);
  if (!ledger().handles[kind].count(handle)) violation("%p is not a live %s", handle, kind);
}

void remove_handle(const char* kind, const void* handle) {
  std::lock_guard<std::mutex> guard(ledger().lock);
  if (!ledger().handles[kind].erase(handle)) violation("%p is not a live %s", handle, kind);
}

// What the `hip-sim` crate calls.
extern "C" {

uint64_t hip_sim_calls(const char* name) {
  std::lock_guard<std::mutex> guard(ledger().lock);
  return ledger().calls[name];
}

uint64_t hip_sim_live(const char* kind) {
  std::lock_guard<std::mutex> guard(ledger().lock);
  return ledger().handles[kind].size();
}

void hip_sim_fail(const char* fault) {
  std::lock_guard<std::mutex> guard(ledger().lock);
  ledger().fault = parse_fault(fault);
}

}  // extern "C"
}  // namespace sim
