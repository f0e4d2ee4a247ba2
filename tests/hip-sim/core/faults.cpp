// Reports what a kernel did wrong: a stray or misaligned access, or a trap.
#include <signal.h>

#include <cstdio>

#include "launch.h"

namespace sim {
namespace {

struct sigaction earlier_handler;

[[noreturn]] void kernel_violation(const char* what) {
  violation("kernel %s, block (%u, %u, %u), thread (%u, %u, %u): %s", running_launch()->name,
            blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z, what);
}

void on_fault(int signal, siginfo_t* info, void*) {
  if (!running_launch()) {
    // The instruction faults again on return, and reaches the program's own handler.
    sigaction(signal, &earlier_handler, nullptr);
    return;
  }
  char what[64];
  snprintf(what, sizeof what, "memory access fault at %p", info->si_addr);
  kernel_violation(what);
}

bool install_handler() {
  struct sigaction action = {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  return sigaction(SIGSEGV, &action, &earlier_handler) == 0;
}

// The record that -fsanitize=alignment passes to its handler.
struct AccessSite {
  const char* file;
  uint32_t line, column;
  const void* type;
  unsigned char log_alignment;
};

}  // namespace

void watch_for_faults() { [[maybe_unused]] static bool installed = install_handler(); }

// Stands in for the sanitizer's run-time library, so that alignment is checked in every run.
extern "C" void __ubsan_handle_type_mismatch_v1_abort(AccessSite* site, void* address) {
  char what[256];
  snprintf(what, sizeof what, "misaligned %d-byte access at %p (%s:%u)", 1 << site->log_alignment,
           address, site->file, site->line);
  kernel_violation(what);
}

}  // namespace sim

void hip_sim_trap() { sim::kernel_violation("trap"); }
