// The end of a thread, and with the last one that of its process.
#pragma once

#include "process.h"

#define MOST_THREADS (1 << 16)
#define SUM_ATTEMPTS 3
#define LONGEST_TICK 10000000

static long add_thread(__u32 step, struct workspace** context) {
  struct workspace* work = *context;
  struct list_head* node = (void*)work->walk.node;
  if (!node || work->walk.node == work->walk.root_node) return 1;
  struct task_struct* thread = CONTAINER(node, struct task_struct, thread_node);
  work->exit.user_ns += BPF_CORE_READ(thread, utime);
  work->exit.system_ns += BPF_CORE_READ(thread, stime);
  work->exit.run_ns += BPF_CORE_READ(thread, se.sum_exec_runtime);
  work->walk.node = (__u64)BPF_CORE_READ(node, next);
  return 0;
}

// A thread's times move into the process's when it is released. Returns false if that happened
// during the sum, which may then be wrong.
__noinline int sum_times(struct workspace* work) {
  if (!work) return 0;
  struct task_struct* task = task_of(work);
  struct signal_struct* signal = BPF_CORE_READ(task, signal);
  const int threads = BPF_CORE_READ(signal, nr_threads);
  work->exit.user_ns = BPF_CORE_READ(signal, utime);
  work->exit.system_ns = BPF_CORE_READ(signal, stime);
  work->exit.run_ns = BPF_CORE_READ(signal, sum_sched_runtime);
  work->walk.root_node = (__u64)FIELD(signal, thread_head);
  work->walk.node = (__u64)BPF_CORE_READ(signal, thread_head.next);
  struct workspace* context = work;
  bpf_loop(at_most(threads, MOST_THREADS), add_thread, &context, 0);
  return BPF_CORE_READ(signal, nr_threads) == threads;
}

// The scheduler adds to a thread's run time only at a tick or a switch. For a short process, what
// it has yet to add is most of it.
static __always_inline __u64 unaccounted_time(struct task_struct* task, __u64 now) {
  if (!bpf_core_field_exists(task->se.cfs_rq) || !shared.scheduler_clock_ahead) return 0;
  struct rq* queue = BPF_CORE_READ(task, se.cfs_rq, rq);
  const __u64 since_clock = now + shared.scheduler_clock_ahead - BPF_CORE_READ(queue, clock);
  const __u64 time = since_clock + BPF_CORE_READ(queue, clock_task) - task->se.exec_start;
  return time <= LONGEST_TICK ? time : 0;
}

// For a process that was too brief for the tracer to read its title. Only later kernels still have
// its memory at this tracepoint.
static __always_inline void send_title(struct workspace* work, struct task_struct* task) {
  struct mm_struct* mm = task->mm;
  if (mm) send_memory(work, mm->arg_start, WIRE_TITLE + 1, WIRE_MEMORY_STEP);
}

static __always_inline void report_process(struct workspace* work, struct task_struct* task) {
  struct signal_struct* signal = task->signal;
  struct wire_exit* exit = &work->exit;
  fill_header(work, WIRE_EXIT);
  exit->header = work->record.header;
  exit->parent = work->record.parent;
  exit->status =
      signal->flags & SIGNAL_GROUP_EXIT ? signal->group_exit_code : task->group_leader->exit_code;
  exit->is_oom_victim = exit->status == SIGKILL && signal->oom_mm;
  if ((task->group_leader->flags & PF_FORKNOEXEC) && shared.with_titles) send_title(work, task);
  // The last thread to exit sets maxrss, and it may not have done so yet.
  exit->max_rss_pages = signal->maxrss ?: BPF_CORE_READ(task, mm, hiwater_rss);
  for (int attempt = 0; attempt < SUM_ATTEMPTS && !sum_times(work); attempt++) continue;
  exit->run_ns += unaccounted_time(task, exit->header.time);
  submit(exit, sizeof(*exit), work->decided.flags & WIRE_NAMED ? AT_ONCE : LAZILY);
}

static __always_inline void report_thread_exit(struct workspace* work, struct task_struct* task) {
  fill_header(work, WIRE_THREAD_EXIT);
  struct wire_header* header = &work->record.header;
  header->tid = visible_number(task->thread_pid);
  header->detail = task->signal->flags & SIGNAL_GROUP_EXIT ? task->signal->group_exit_code : 0;
  bpf_get_current_comm(header->comm, WIRE_COMM);
  submit(header, sizeof(*header), header->tid == header->pid ? AS_ACTION : LAZILY);
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64* arguments) {
  struct task_struct* task = (void*)arguments[0];
  const struct wire_target* entry = entry_of(task);
  if (!entry) return 0;
  struct wire_target target = *entry;
  struct signal_struct* signal = task->signal;
  const bool process_ends = signal->live.counter == 0;

  // A leader's exit is reported only if the other threads go on, because the links that are limited
  // to its process depend on the leader.
  const bool reports_thread =
      task->pid != task->tgid
          ? settings.threads || settings.spans
          : !process_ends && !(signal->flags & SIGNAL_GROUP_EXIT) && !has_thread_in_exec(signal);
  if (!process_ends && !reports_thread) return 0;

  struct workspace* work = is_visible(&target) ? open_workspace(task) : 0;
  if (work) {
    work->decided = target;
    if (reports_thread) report_thread_exit(work, task);
  }
  // Several threads can find that none is left. The one that removes the entry reports.
  __u32 tgid = task->tgid;
  if (process_ends && remove_entry(&tgid)) {
    if (target.flags & WIRE_NAMED) bpf_map_delete_elem(&named_pids, &target.pid);
    if (work) report_process(work, task);
  }
  if (work) close_workspace(work);
  return 0;
}
