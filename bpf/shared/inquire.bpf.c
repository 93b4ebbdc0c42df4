// Programs that the tracer runs by hand, to learn about its own process or one other. No event
// runs them.
#include "common.h"

// Records the tracer's namespaces, root directory and cgroup root.
SEC("raw_tp")
int locate_home(void* context) {
  struct task_struct* task = (void*)bpf_get_current_task();
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  const __u32 level = BPF_CORE_READ(pid, level);
  struct upid* own = number_at_level(pid, level);
  shared.home.pid_level = level;
  shared.home.pid_namespace = (__u64)BPF_CORE_READ(own, ns);
  shared.home.mount_namespace = (__u64)BPF_CORE_READ(task, nsproxy, mnt_ns);
  shared.home.root = (__u64)BPF_CORE_READ(task, fs, root.dentry);
  shared.home.cgroup_root = (__u64)BPF_CORE_READ(task, nsproxy, cgroup_ns, root_cset, dfl_cgrp, kn);
  return 0;
}

// The tracer has just asked for its CPU time, which brings the scheduler's clock up to date.
SEC("raw_tp")
int compare_clocks(void* context) {
  struct task_struct* task = (void*)bpf_get_current_task();
  if (!bpf_core_field_exists(task->se.cfs_rq)) return 0;
  const __u64 clock = BPF_CORE_READ(task, se.cfs_rq, rq, clock);
  shared.scheduler_clock_ahead = clock ? clock - bpf_ktime_get_boot_ns() : 0;
  return 0;
}

// Under overlayfs this is the layer's inode, the one that uprobes are keyed on.
static long store_mapped_inode(struct task_struct* task, struct vm_area_struct* area,
                               void* unused) {
  shared.inquiry.mapped_inode = (__u64)BPF_CORE_READ(area, vm_file, f_inode);
  return 0;
}

SEC("raw_tp")
int identify_file(void* context) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct file** table = BPF_CORE_READ(task, files, fdt, fd);
  struct file* file = 0;
  bpf_probe_read_kernel(&file, sizeof(file), table + shared.inquiry.fd);
  shared.inquiry.inode = (__u64)BPF_CORE_READ(file, f_inode);
  shared.inquiry.writers = BPF_CORE_READ(file, f_inode, i_writecount.counter);
  if (shared.inquiry.address) bpf_find_vma(task, shared.inquiry.address, store_mapped_inode, 0, 0);
  return 0;
}

// When a process began, and which file it has at an address. The tracer limits this to its threads.
SEC("iter/task")
int inspect_process(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task) return 0;
  shared.inquiry.start_ns = task->group_leader->start_boottime;
  if (!shared.inquiry.address || shared.inquiry.mapped_inode || !task->mm) return 0;
  shared.inquiry.was_busy =
      bpf_find_vma(task, shared.inquiry.address, store_mapped_inode, 0, 0) == -EBUSY;
  return 0;
}
