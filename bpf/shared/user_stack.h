// Where the running thread has its registers and its stack.
#pragma once

#include "kernel.h"

#define LARGEST_FRAME (64 << 20)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_struct___stack {
#if defined(__TARGET_ARCH_x86)
  unsigned long fsbase;
#else
  struct {
    unsigned long tp_value;
  } uw;
#endif
};

struct mm_struct___stack {
  unsigned long start_stack;
};

struct task_struct___stack {
  struct mm_struct___stack* mm;
  unsigned long sas_ss_sp, sas_ss_size;
  struct thread_struct___stack thread;
};

#pragma clang attribute pop

// Where pt_regs has these, in words; and where a ucontext_t has them, in words from its `uc_stack`.
#if defined(__TARGET_ARCH_x86)
enum { FRAME_POINTER = 4, PROGRAM_COUNTER = 16, STACK_POINTER = 19, USED_REGISTERS = 20 };
enum { CONTEXT_STACK_SIZE = 2, CONTEXT_FRAME_POINTER = 13, CONTEXT_STACK_POINTER = 18 };
#define THREAD_POINTER(task) ((task)->thread.fsbase)
#else
enum { FRAME_POINTER = 29, STACK_POINTER = 31, PROGRAM_COUNTER = 32, USED_REGISTERS = 33 };
enum { CONTEXT_STACK_SIZE = 2, CONTEXT_FRAME_POINTER = 50, CONTEXT_STACK_POINTER = 52 };
#define THREAD_POINTER(task) ((task)->thread.uw.tp_value)
#endif

static __always_inline struct task_struct___stack* this_task(void) {
  return (void*)bpf_get_current_task_btf();
}

// The distance to the end of the stack that `address` is in: huge if that is not known. The C
// libraries put a thread's own data just above its stack.
static __always_inline __u64 rest_of_stack(__u64 address) {
  struct task_struct___stack* task = this_task();
  const __u64 in_main = task->mm->start_stack - address;
  const __u64 in_thread = THREAD_POINTER(task) - address;
  return in_main < in_thread ? in_main : in_thread;
}
