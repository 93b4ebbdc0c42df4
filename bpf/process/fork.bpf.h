// New processes and threads.
#pragma once

#include "process.h"

// Only with --threads. The tracepoint of a fork misses the threads that the kernel starts in a
// process, such as io_uring's.
SEC("tp_btf/task_newtask")
int on_new_thread(__u64* arguments) {
  struct task_struct* creator = bpf_get_current_task_btf();
  struct task_struct* child = (void*)arguments[0];
  if (child->pid == child->tgid) return 0;
  const struct wire_target* entry = entry_of(creator);
  if (!is_visible(entry)) return 0;
  struct workspace* work = open_workspace(child);
  if (!work) return 0;
  work->decided = *entry;
  fill_header(work, WIRE_THREAD_START);
  struct wire_header* header = &work->record.header;
  header->tid = visible_number(child->thread_pid);
  header->detail = visible_number(creator->thread_pid);
  bpf_probe_read_kernel(header->comm, WIRE_COMM, FIELD(child, comm));
  submit(header, sizeof(*header), LAZILY);
  close_workspace(work);
  return 0;
}

// The child has a copy of breakpoints that are meant for its parent alone.
static __always_inline void report_stray_child(struct workspace* work, struct task_struct* child) {
  work->decided = work->earlier;
  fill_header(work, WIRE_STRAY_CHILD);
  struct wire_header* header = &work->record.header;
  header->detail = visible_number(child->thread_pid);
  submit(header, sizeof(*header), AT_ONCE);
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64* arguments) {
  struct task_struct* creator = (void*)arguments[0];
  struct task_struct* child = (void*)arguments[1];
  if (child->pid != child->tgid) return 0;

  const struct wire_target* parent = entry_of(creator);
  // A child can be born into another cgroup or pid namespace than its parent's.
  if (!parent && !selects_all() && !has_cgroup_rules()) return 0;

  struct workspace* work = open_workspace(child);
  if (!work) return 0;
  if (parent) work->earlier = *parent;
  entry_of(child);
  decide(work);
  if (apply_decision(work, WIRE_FORK) >= 0) {
    work->record.parent.tid = visible_number(creator->thread_pid);
    // The tracer takes the rest from the parent if it knows that one.
    const bool from_parent =
        (work->earlier.flags & (WIRE_VISIBLE | WIRE_UNREPORTED)) == WIRE_VISIBLE &&
        child->real_parent->tgid == creator->tgid;
    if (!from_parent || settings.explain) append_text(work, WIRE_EXE);
    if (!from_parent || settings.explain ||
        BPF_CORE_READ(child, cgroups, dfl_cgrp) != BPF_CORE_READ(creator, cgroups, dfl_cgrp)) {
      append_text(work, WIRE_CGROUP);
    }
    submit_record(work->slot, shared.wake_on_fork ? AS_ACTION : LAZILY);
  }
  if (shared.wake_on_fork && is_visible(&work->earlier) && !is_visible(&work->decided) &&
      child->mm != creator->mm) {
    report_stray_child(work, child);
  }
  close_workspace(work);
  return 0;
}
