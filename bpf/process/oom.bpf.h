// Which cgroup has run out of memory.
//
// No tracepoint has that. It is in the OOM killer's `oom_control`, which is a local variable of one
// of the functions that have led to the SIGKILL. So it is looked for on the kernel's stack.
#pragma once

#include "process.h"

#define SEARCHED_STACK_WORDS 512
// Far more than any machine has, and far less than the limit of a cgroup that has none.
#define MOST_PAGES (1ULL << 40)

static long try_oom_control(__u32 step, struct workspace** context) {
  struct workspace* work = *context;
  struct oom_control* control = (void*)(work->walk.node + step * 8ULL);
  const __u64 pages = BPF_CORE_READ(control, totalpages);
  if (!pages || pages > MOST_PAGES || BPF_CORE_READ(control, zonelist) ||
      BPF_CORE_READ(control, nodemask)) {
    return 0;
  }
  struct mem_cgroup* group = BPF_CORE_READ(control, memcg);
  struct cgroup* cgroup = BPF_CORE_READ(group, css.cgroup);
  if (!cgroup || BPF_CORE_READ(cgroup, self.cgroup) != cgroup ||
      BPF_CORE_READ(group, memory.max) > pages || !BPF_CORE_READ(control, chosen, signal)) {
    return 0;
  }
  work->spelled_cgroup = (__u64)BPF_CORE_READ(cgroup, kn);
  return 1;
}

// Sets `spelled_cgroup` if it finds one. The search begins at `walk.node`.
__noinline int find_oom_cgroup(struct workspace* work) {
  if (!work || !bpf_core_field_exists(((struct mem_cgroup*)0)->css)) return 0;
  struct workspace* context = work;
  bpf_loop(SEARCHED_STACK_WORDS, try_oom_control, &context, 0);
  return 0;
}
