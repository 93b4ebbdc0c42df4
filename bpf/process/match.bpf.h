// Whether a process is a target, and why.
#pragma once

#include "container.bpf.h"
#include "process.h"

#define PER_PROGRAM (WIRE_RUNS_EXE | WIRE_RUNS_SCRIPT | WIRE_RUNS_EXCLUDED | WIRE_VIA_ENV)

const volatile struct wire_possible possible = {};

static __always_inline bool selects_all(void) { return possible.all && active_rules()->all; }
static __always_inline bool has_exe_rules(void) { return possible.exe && active_rules()->has_exe; }
static __always_inline bool has_cgroup_rules(void) {
  return possible.cgroup && active_rules()->has_cgroup;
}

// Once the process is selected, only the selectors that have yet to match are of interest.
static long apply_cgroup_rule(__u32 index, struct workspace** context) {
  struct workspace* work = *context;
  const struct wire_rule* rule = &active_rules()->rules[index % WIRE_RULES];
  if (rule->kind != WIRE_RULE_CGROUP) return 0;
  if (work->subject.is_selected && has_matched(work, rule->selector)) return 0;
  read_text(work, WIRE_CGROUP);
  if (!glob_matches(work, index, WIRE_CGROUP, true)) return 0;
  work->subject.is_selected = 1;
  mark_matched(work, rule->selector);
  return 0;
}

// Rules name a cgroup by its whole path, whatever the tracer's cgroup namespace.
__noinline int match_cgroup(struct workspace* work, __u32 is_selected) {
  if (!work) return 0;
  work->subject.is_selected = is_selected;
  work->spelled_cgroup = (__u64)BPF_CORE_READ(task_of(work), cgroups, dfl_cgrp, kn);
  struct workspace* context = work;
  bpf_loop(active_rules()->count, apply_cgroup_rule, &context, 0);
  if (active_rules()->container_count) {
    read_text(work, WIRE_CGROUP);
    match_container(work);
  }
  work->spelled_cgroup = 0;
  work->filled &= ~(1 << WIRE_CGROUP);
  return READ_ONCE(work->subject.is_selected);
}

// Sets `decided.flags` to the flags that carry over from earlier decisions, plus those of the rules
// that match the executable or the script.
__noinline int gather_flags(struct workspace* work) {
  if (!work) return 0;
  struct wire_rules* rules = active_rules();
  const __u32 earlier = work->earlier.generation == rules->generation ? work->earlier.flags : 0;
  __u32 flags = work->inherited;
  if (earlier & WIRE_FOLLOWED) flags |= earlier & (WIRE_FOLLOWED | WIRE_LAUNCHED);
  if (work->own_flags) flags |= earlier & (WIRE_NAMED | WIRE_LAUNCHED | WIRE_BEFORE_EXEC);

  const bool same_program = earlier && work->earlier.execs == work->decided.execs;
  if (same_program) {
    flags |= earlier & PER_PROGRAM;
  } else if (earlier) {
    flags &= ~WIRE_BEFORE_EXEC;
    if (earlier & WIRE_VIA_ENV) flags |= earlier & (WIRE_RUNS_SCRIPT | WIRE_RUNS_EXCLUDED);
  }
  work->decided.flags = flags;
  // A scan looks again at what has not matched, in case a path now leads elsewhere.
  const bool keeps_match = same_program && (!work->own_flags || (flags & PER_PROGRAM));
  if (possible.exe && rules->has_exe && !keeps_match) match_program(work);
  return 0;
}

// Leaves cgroups aside.
__noinline int reason_to_select(struct workspace* work) {
  if (!work) return 0;
  struct wire_rules* rules = active_rules();
  const __u32 flags = work->decided.flags;
  if (flags & WIRE_NAMED) return flags & WIRE_LAUNCHED ? WIRE_BY_COMMAND : WIRE_BY_PID;
  if (flags & WIRE_RUNS_EXE) return WIRE_BY_EXE;
  if (flags & WIRE_RUNS_SCRIPT) return WIRE_BY_SCRIPT;
  if (rules->all) return WIRE_BY_ALL;
  if (flags & WIRE_FOLLOWED) {
    return work->own_flags && (work->earlier.flags & WIRE_FOLLOWED) ? WIRE_BY_FOLLOWING
                                                                    : WIRE_BY_PARENT;
  }
  if (rules->has_cgroup) return WIRE_CGROUP_DIFFERS;
  if (!work->own_flags && (work->earlier.flags & WIRE_NAMED)) return WIRE_UNFOLLOWED_CHILD;
  return rules->has_exe ? WIRE_PATH_DIFFERS : WIRE_PID_DIFFERS;
}

// A process that runs a setuid or setgid program does not count as its real user's, who must not
// see its data.
static __always_inline bool belongs_to_owner(const struct cred* cred, __u32 uid) {
  const __u32 gid = BPF_CORE_READ(cred, gid.val);
  return uid == settings.owner && BPF_CORE_READ(cred, euid.val) == uid &&
         BPF_CORE_READ(cred, suid.val) == uid && BPF_CORE_READ(cred, egid.val) == gid &&
         BPF_CORE_READ(cred, sgid.val) == gid;
}

__noinline int uid_is_wanted(struct workspace* work) {
  if (!work) return 0;
  struct wire_rules* rules = active_rules();
  bool wanted = false;
  for (__u32 i = 0; i < WIRE_UIDS && i < rules->uid_count; i++) {
    if (rules->uids[i] != work->record.uid) continue;
    mark_matched(work, i);
    wanted = true;
  }
  return wanted;
}

// Sets the ids in `decided`. Returns false for a kernel thread, for a process without memory, for
// the tracer, and for a process outside the tracer's pid namespace.
__noinline int identify_process(struct workspace* work) {
  if (!work) return 0;
  struct task_struct* task = task_of(work);
  struct task_struct* leader = BPF_CORE_READ(task, group_leader);
  struct pid* pid = BPF_CORE_READ(leader, thread_pid);
  work->decided.pid = visible_number(pid);
  work->decided.start_ns = BPF_CORE_READ(leader, start_boottime);
  work->decided.execs = BPF_CORE_READ(task, self_exec_id);
  work->decided.generation = active_rules()->generation;
  const __u32 level = BPF_CORE_READ(pid, level);
  if (level > shared.home.pid_level) {
    struct upid* own = number_at_level(pid, level);
    work->decided.ns_pid = BPF_CORE_READ(own, nr);
  }
  return work->decided.pid && work->decided.pid != settings.self_pid &&
         !(BPF_CORE_READ(task, flags) & PF_KTHREAD) && BPF_CORE_READ(task, mm);
}

__noinline int decide(struct workspace* work) {
  if (!work) return 0;
  work->record.reason = WIRE_NOT_OURS;
  if (!identify_process(work)) return 0;
  struct task_struct* task = task_of(work);
  const struct cred* cred = BPF_CORE_READ(task, real_cred);
  work->record.uid = BPF_CORE_READ(cred, uid.val);
  work->is_foreign = settings.owner_only && !belongs_to_owner(cred, work->record.uid);

  gather_flags(work);
  work->record.reason = reason_to_select(work);
  if (has_cgroup_rules() && match_cgroup(work, work->record.reason < WIRE_PID_DIFFERS) &&
      work->record.reason == WIRE_CGROUP_DIFFERS) {
    work->record.reason = WIRE_BY_CGROUP;
  }
  const bool selected = work->record.reason < WIRE_PID_DIFFERS;
  const __u32 flags = READ_ONCE(work->decided.flags);
  if (!selected) {
    work->decided.flags = 0;
  } else if (active_rules()->follow) {
    work->decided.flags |= WIRE_FOLLOWED;
  }

  if (READ_ONCE(work->is_foreign)) {
    work->record.reason = WIRE_NOT_OURS;
  } else if (!selected) {
    return 0;
  } else if (flags & WIRE_BEFORE_EXEC) {
    work->record.reason = WIRE_NOT_OURS;
  } else if (flags & WIRE_RUNS_EXCLUDED) {
    work->record.reason = WIRE_EXCLUDED;
  } else if (active_rules()->uid_count && !uid_is_wanted(work)) {
    work->record.reason = WIRE_UID_DIFFERS;
  } else {
    work->decided.flags |= WIRE_VISIBLE;
  }
  return 0;
}
