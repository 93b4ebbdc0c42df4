// A thread gets another name.
#pragma once

#include "process.h"

// This fires before the name changes, and not always in the thread that is renamed.
SEC("tp_btf/task_rename")
int on_rename(__u64* arguments) {
  struct task_struct* task = (void*)arguments[0];
  const char* name = (void*)arguments[1];
  if (task->pid != task->tgid && !settings.threads) return 0;
  if (BPF_CORE_READ_BITFIELD(task, in_execve)) return 0;
  // Not entry_of(): in an exec by another thread, the leader is being replaced.
  const struct wire_target* entry = find_entry(task->tgid);
  if (!is_visible(entry)) return 0;

  struct workspace* work = open_workspace(task);
  if (!work) return 0;
  work->decided = *entry;
  fill_header(work, WIRE_RENAME);
  struct wire_rename* record = (void*)&work->record;
  record->header.tid = visible_number(task->thread_pid);
  bpf_probe_read_kernel(record->old_comm, WIRE_COMM, FIELD(task, comm));
  bpf_probe_read_kernel_str(record->header.comm, WIRE_COMM, name);
  submit(record, sizeof(*record), LAZILY);
  close_workspace(work);
  return 0;
}
