// A process is moved to another cgroup; and where the tracer's cgroup namespace begins.
#pragma once

#include "process.h"

// Without rules for cgroups too, since a target's lines and those of its children name its
// container.
SEC("tp_btf/cgroup_attach_task")
int on_cgroup_move(__u64* arguments) {
  struct task_struct* task = (void*)arguments[2];
  if (task->pid != task->tgid) return 0;
  const struct wire_target* entry = entry_of(task);
  if (!has_cgroup_rules() && !is_visible(entry)) return 0;
  struct workspace* work = open_workspace(task);
  if (!work) return 0;
  int type = -1;
  if (has_cgroup_rules()) {
    decide_from_own_entry(work, entry);
    type = apply_decision(work, WIRE_PRESENT);
  } else if (entry) {
    work->decided = *entry;
  }
  if (type >= 0) {
    append_text(work, WIRE_EXE);
    append_text(work, WIRE_CGROUP);
    submit_record(work->slot, shared.wake_on_exec ? AS_ACTION : LAZILY);
  } else if (is_visible(&work->decided)) {
    fill_header(work, WIRE_MOVED);
    append_text(work, WIRE_CGROUP);
    submit_record(work->slot, LAZILY);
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
