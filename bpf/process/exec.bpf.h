// A process starts another program.
#pragma once

#include "process.h"

// The kernel has just written these pages, so they need no fault.
static __always_inline void append_argv(struct workspace* work, struct task_struct* task) {
  const __u64 start = task->mm->arg_start;
  const __u64 whole = task->mm->arg_end - start;
  const __u64 size = at_most(whole, settings.max_argv);
  const __u64 used = at_most(work->tail_size, sizeof(work->tail));
  if (bpf_probe_read_user(work->tail + used, size, (void*)start) != 0) {
    work->record.parts[WIRE_ARGV] = WIRE_UNREADABLE;
    return;
  }
  work->record.parts[WIRE_ARGV] = size | (size < whole ? WIRE_TRUNCATED : 0);
  work->tail_size = used + size;
}

static __always_inline void append_filename(struct workspace* work, const char* filename) {
  const __u64 used = at_most(work->tail_size, WIRE_FILENAME * WIRE_PATH);
  const long size = bpf_probe_read_kernel_str(&work->tail[used], WIRE_PATH, filename);
  // execveat puts the directory's descriptor before a path, which can make it too long.
  char next = 0;
  if (size == WIRE_PATH) bpf_probe_read_kernel(&next, 1, filename + WIRE_PATH - 1);
  work->record.parts[WIRE_FILENAME] =
      size > 0 ? (size - 1) | (next ? WIRE_TRUNCATED : 0) : WIRE_UNREADABLE;
  if (size > 0) work->tail_size = used + size - 1;
}

// Reads what match_program needs besides the executable.
static __always_inline void read_launch(struct workspace* work, struct task_struct* task,
                                        struct linux_binprm* program) {
  const char* filename = BPF_CORE_READ(program, filename);
  bpf_probe_read_kernel_str(work->filename, WIRE_PATH, filename);
  const __u64 size = at_most(task->mm->arg_end - task->mm->arg_start, WIRE_PATH - 1);
  if (!bpf_probe_read_user(work->argv_start, size, (void*)task->mm->arg_start)) {
    work->argv_size = size;
    work->argv_start[size] = 0;
  }
  if (BPF_CORE_READ(program, interp) != filename) {
    work->launcher = INTERPRETER;
    // binfmt_misc can hand the file on to its interpreter, and not close it.
    if (!BPF_CORE_READ_BITFIELD(program, have_execfd)) find_script_file(work);
  } else if (runs_loader(work)) {
    work->launcher = LOADER;
    find_loaded_program(work);
  }
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64* arguments) {
  struct task_struct* task = (void*)arguments[0];
  const int old_tid = arguments[1];
  struct linux_binprm* program = (void*)arguments[2];
  const struct wire_target* entry = entry_of(task);
  if (!entry && !selects_all() && !has_exe_rules() && !has_cgroup_rules()) return 0;

  struct workspace* work = open_workspace(task);
  if (!work) return 0;
  if (has_exe_rules()) read_launch(work, task, program);
  decide_from_own_entry(work, entry);
  const int type = apply_decision(work, WIRE_EXEC);
  if (type >= 0) {
    work->record.leader_replaced = old_tid != task->pid;
    append_text(work, WIRE_EXE);
    append_text(work, WIRE_CGROUP);
    if (type == WIRE_EXEC) {
      append_text(work, WIRE_CWD);
      append_filename(work, BPF_CORE_READ(program, filename));
      if (shared.with_argv) append_argv(work, task);
      if (shared.with_env) {
        const __u64 start = task->mm->env_start;
        send_memory(work, start, task->mm->env_end - start, WIRE_ENVIRONMENT);
      }
    }
    submit_record(work->slot, type == WIRE_EXEC && shared.wake_on_exec ? AS_ACTION : LAZILY);
  }
  close_workspace(work);
  return 0;
}
