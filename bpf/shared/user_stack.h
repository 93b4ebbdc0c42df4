// Where the running thread has its registers and its stack.
#pragma once

#include "kernel.h"

#define LARGEST_FRAME (64 << 20)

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

// The distance to the end of the stack that `address` is in: huge if that is not known. The C
// libraries put a thread's own data just above its stack.
static __always_inline __u64 rest_of_stack(__u64 address) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 in_main = task->mm->start_stack - address;
  const __u64 in_thread = THREAD_POINTER(task) - address;
  return in_main < in_thread ? in_main : in_thread;
}
