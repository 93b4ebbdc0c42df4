// A process is moved to another cgroup.
#pragma once

#include "process.h"

SEC("tp_btf/cgroup_attach_task")
int on_cgroup_move(__u64* arguments) {
  struct task_struct* task = (void*)arguments[2];
  if (!active_rules()->has_cgroup || task->pid != task->tgid) return 0;
  struct workspace* work = open_workspace(task);
  if (!work) return 0;
  decide_from_own_entry(work, entry_of(task));
  if (apply_decision(work, WIRE_PRESENT) >= 0) {
    append_text(work, WIRE_EXE);
    append_text(work, WIRE_CGROUP);
    submit_record(work->slot, shared.wake_on_exec ? AS_ACTION : LAZILY);
  }
  close_workspace(work);
  return 0;
}
