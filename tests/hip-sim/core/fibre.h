// Switching between stacks. `swapcontext` makes a system call at each switch, so x86-64 has a
// switch of its own.
#pragma once

#include <cstddef>

#if defined(__x86_64__) && !defined(HIP_SIM_PORTABLE_FIBRES)

extern "C" __attribute__((visibility("hidden"))) void hip_sim_switch(void** save, void* resume);

// It leaves by a jump: a `ret` to another stack's caller would always be mispredicted.
asm(R"(
  .pushsection .text
hip_sim_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
  .popsection
)");

struct Fibre {
  void* stack_pointer;

  void prepare(char* stack, size_t size, void (*body)()) {
    constexpr int saved_registers = 6;
    void** top = reinterpret_cast<void**>(stack + size);
    top[-1] = nullptr;  // Where the return address of `body` would be.
    top[-2] = reinterpret_cast<void*>(body);
    stack_pointer = top - 2 - saved_registers;
  }
  void switch_to(Fibre& other) { hip_sim_switch(&stack_pointer, other.stack_pointer); }
};

#else

#include <ucontext.h>

struct Fibre {
  ucontext_t context;

  void prepare(char* stack, size_t size, void (*body)()) {
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = size;
    makecontext(&context, body, 0);
  }
  void switch_to(Fibre& other) { swapcontext(&context, &other.context); }
};

#endif
