// --failed-execs: an execve or an execveat returns an error. No tracepoint tells of that alone, so
// this runs after every system call on the machine. The tracer joins the tries of a search.
#pragma once

#include "process.h"

#define AT_FDCWD (-100)
#define AT_EXECVE_CHECK 0x10000  // the call only asks whether the file may be run
#define FIRST_RESTART_ERROR 512  // from this on the kernel repeats the call

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs___exec {
#ifdef __TARGET_ARCH_x86
  unsigned long di, si, dx, r8, bx, cx, orig_ax;
#else
  __u64 regs[31], pstate, orig_x0;
  __s32 syscallno;
#endif
};

struct thread_info___exec {
  __u32 status;
};

struct task_struct___exec {
  struct thread_info___exec thread_info;
};

#pragma clang attribute pop

// A 32-bit program has other numbers, and on x86 other registers. execveat's flags come fifth.
#ifdef __TARGET_ARCH_x86
enum { EXECVE = 59, EXECVEAT = 322, EXECVE_32 = 11, EXECVEAT_32 = 358 };
#define CALL_NUMBER(r) (r)->orig_ax
#define IS_32_BIT(r, task) (((struct task_struct___exec*)(task))->thread_info.status & 2)
#define CALL_ARGUMENTS(r) \
  { (r)->di, (r)->si, (r)->dx, (r)->r8 }
#define CALL_ARGUMENTS_32(r) \
  { (__u32)(r)->bx, (__u32)(r)->cx, (__u32)(r)->dx, (__u32)(r)->di }
#else
enum { EXECVE = 221, EXECVEAT = 281, EXECVE_32 = 11, EXECVEAT_32 = 387 };
#define CALL_NUMBER(r) (r)->syscallno
#define IS_32_BIT(r, task) ((r)->pstate & 0x10)
#define CALL_ARGUMENTS(r) \
  { (r)->orig_x0, (r)->regs[1], (r)->regs[2], (r)->regs[4] }
#define CALL_ARGUMENTS_32 CALL_ARGUMENTS
#endif

struct exec_call {
  __u64 descriptor, filename, argv, flags;
};

// Returns the size with the NUL, or an error. For an empty string older kernels' helper returns 0.
static __always_inline long copy_user_string(char* to, __u32 room, __u64 address) {
  return bpf_probe_read_user_str(to, room, (void*)address) ?: 1;
}

// Copies a word, or the next part of a long one.
static long copy_argv_word(__u32 step, struct workspace** context) {
  struct workspace* work = *context;
  if (!work->argv.word) {
    if (bpf_probe_read_user(&work->argv.word, at_most(work->argv.pointer_size, 8),
                            (void*)work->argv.pointer)) {
      return 1;
    }
    work->argv.pointer += work->argv.pointer_size;
    if (!READ_ONCE(work->argv.word)) {
      work->argv.state = 0;
      return 1;
    }
  }
  const __u64 used = at_most(work->tail_size, WIRE_FILENAME * WIRE_PATH + settings.max_argv);
  const long size = copy_user_string(work->tail + used, WIRE_PATH, work->argv.word);
  if (size < 0) return 1;
  const bool goes_on = size == WIRE_PATH;
  work->argv.word = goes_on ? work->argv.word + size - 1 : 0;
  work->tail_size = used + size - goes_on;
  return READ_ONCE(work->tail_size) - work->argv.start > settings.max_argv;
}

// Returns the length word. It ends early at a page that is not resident.
static __always_inline __u32 copy_argv(struct workspace* work, __u64 address, __u32 pointer_size) {
  if (!address) return 0;
  work->argv.pointer = address;
  work->argv.pointer_size = pointer_size;
  work->argv.word = 0;
  work->argv.start = work->tail_size;
  work->argv.state = WIRE_TRUNCATED;
  struct workspace* context = work;
  bpf_loop(settings.max_argv + 1, copy_argv_word, &context, 0);
  const __u32 size = at_most(READ_ONCE(work->tail_size) - work->argv.start, settings.max_argv);
  const __u32 state = READ_ONCE(work->argv.state);
  return size || !state ? size | state : WIRE_UNREADABLE;
}

static __always_inline __u32 copy_user_path(struct workspace* work, __u64 address) {
  const __u64 used = at_most(work->tail_size, WIRE_CWD * WIRE_PATH);
  const long size = copy_user_string(&work->tail[used], WIRE_PATH + 1, address);
  if (size < 0) return WIRE_UNREADABLE;
  work->tail_size = used + size - 1;
  return (size - 1) | (size > WIRE_PATH ? WIRE_TRUNCATED : 0);
}

static __always_inline struct file* open_file(struct task_struct* task, __s32 descriptor) {
  struct fdtable* table = BPF_CORE_READ(task, files, fdt);
  struct file* file = 0;
  if ((__u32)descriptor < BPF_CORE_READ(table, max_fds)) {
    bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + descriptor);
  }
  return file;
}

__noinline int report_failed_exec(const struct exec_call* call, __u32 error, __u32 pointer_size) {
  struct task_struct* task = bpf_get_current_task_btf();
  const struct wire_target* entry = entry_of(task);
  struct workspace* work = call && is_visible(entry) ? open_workspace(task) : 0;
  if (!work) return 0;
  work->decided = *entry;
  fill_header(work, WIRE_EXEC_FAILED);
  struct wire_exec_failed* failure = (void*)&work->record;
  failure->header.tid = visible_number(task->thread_pid);
  failure->argv_address = call->argv;
  failure->error = error;
  char first = 0;
  bpf_probe_read_user(&first, 1, (void*)call->filename);
  failure->descriptor = first == '/' || (__s32)call->descriptor < 0 ? -1 : call->descriptor;
  struct file* directory = open_file(task, failure->descriptor);
  failure->directory = directory ? copy_path_of(work, directory) : WIRE_NULL;
  failure->cwd = copy_text(work, WIRE_CWD);
  failure->filename = copy_user_path(work, call->filename);
  failure->argv = shared.with_argv ? copy_argv(work, call->argv, pointer_size) : WIRE_NULL;
  const __u64 tail = at_most(work->tail_size, sizeof(work->tail) + settings.max_argv);
  submit(failure, sizeof(*failure) + tail, LAZILY);
  close_workspace(work);
  return 0;
}

SEC("tp_btf/sys_exit")
int on_failed_call(__u64* arguments) {
  const __u64 error = -arguments[1];
  if (!error || error >= FIRST_RESTART_ERROR) return 0;
  struct pt_regs___exec* registers = (void*)arguments[0];
  const __u32 number = CALL_NUMBER(registers);
  if (number != EXECVE && number != EXECVEAT && number != EXECVE_32 && number != EXECVEAT_32)
    return 0;
  const bool is_32_bit = IS_32_BIT(registers, bpf_get_current_task_btf());
  const bool is_execve = number == (is_32_bit ? EXECVE_32 : EXECVE);
  if (!is_execve && number != (is_32_bit ? EXECVEAT_32 : EXECVEAT)) return 0;

  struct exec_call call = CALL_ARGUMENTS(registers);
  if (is_32_bit) call = (struct exec_call)CALL_ARGUMENTS_32(registers);
  if (is_execve) call = (struct exec_call){AT_FDCWD, call.descriptor, call.filename};
  if (!(call.flags & AT_EXECVE_CHECK)) report_failed_exec(&call, error, is_32_bit ? 4 : 8);
  return 0;
}
