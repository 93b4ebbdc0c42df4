// A process is moved to another cgroup; and where the tracer's cgroup namespace begins.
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

// The tracer runs this once, after locate_home. It is never attached.
SEC("raw_tp")
int spell_home_cgroup(void* context) {
  struct workspace* work = open_workspace((void*)bpf_get_current_task());
  if (!work) return 0;
  work->spelled_cgroup = shared.home.cgroup_root;
  read_text(work, WIRE_CGROUP);
  const struct text* text = &work->texts[WIRE_CGROUP];
  bpf_probe_read_kernel(shared.home_cgroup, at_most(WIRE_PATH - text->begin, WIRE_PATH - 1),
                        &text->bytes[text->begin & TEXT_MASK]);
  close_workspace(work);
  return 0;
}
