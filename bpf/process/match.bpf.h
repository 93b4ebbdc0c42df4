// Whether a process is a target, and why.
#pragma once

#include "process.h"

#define PER_PROGRAM (WIRE_RUNS_EXE | WIRE_RUNS_SCRIPT | WIRE_RUNS_EXCLUDED | WIRE_VIA_ENV)
#define NO_STAR 0xffffffff
#define MOST_GLOB_STEPS (1 << 17)

struct glob {
  struct workspace* work;
  struct wire_rules* rules;
  struct text* text;
};

static __always_inline bool token_takes(struct wire_rules* rules, __u32 token, __u8 byte) {
  if (token < WIRE_ANY) return token == byte;
  if (byte == '/' || token == WIRE_OR_BELOW) return false;
  if (token == WIRE_ANY) return true;
  return rules->classes[(token - WIRE_FIRST_CLASS) % WIRE_CLASSES][byte / 8] >> (byte % 8) & 1;
}

// On a mismatch the latest star takes one more byte. As in the shell, it takes no slash.
static long glob_step(__u32 step, struct glob* glob) {
  typeof(glob->work->glob)* state = &glob->work->glob;
  const bool text_left = state->at < state->stop;
  const __u8 byte = glob->text->bytes[state->at & TEXT_MASK];
  if (state->token < state->end) {
    const __u32 token = glob->rules->tokens[state->token % WIRE_TOKENS];
    if (token == WIRE_STAR) {
      state->star_token = ++state->token;
      state->star_at = state->at;
      return 0;
    }
    if (token == WIRE_OR_BELOW && (!text_left || byte == '/')) return (state->matched = 1);
    if (text_left && token_takes(glob->rules, token, byte)) {
      state->token++;
      state->at++;
      return 0;
    }
  } else if (!text_left) {
    return (state->matched = 1);
  }
  if (state->star_token == NO_STAR || state->star_at >= state->stop) return 1;
  if (glob->text->bytes[state->star_at & TEXT_MASK] == '/') return 1;
  state->token = state->star_token;
  state->at = ++state->star_at;
  return 0;
}

// Matches a rule's glob against one of `texts`: the whole of both, or their base names.
__noinline int glob_matches(struct workspace* work, __u32 rule_index, __u32 part, __u32 whole) {
  if (!work) return 0;
  read_text(work, part);
  struct glob glob = {work, active_rules(), &work->texts[at_most(part, WIRE_FILENAME)]};
  const struct wire_rule* rule = &glob.rules->rules[rule_index % WIRE_RULES];
  work->glob.token = whole ? rule->first : rule->name;
  work->glob.end = rule->end;
  work->glob.at = whole ? glob.text->begin : glob.text->name;
  work->glob.stop = glob.text->end;
  work->glob.star_token = NO_STAR;
  work->glob.matched = 0;
  bpf_loop(MOST_GLOB_STEPS, glob_step, &glob, 0);
  return READ_ONCE(work->glob.matched);
}

// The same path can be another file in another mount namespace. There the inode decides, or the
// directory's inode and the name, which also covers a file that an upgrade has just replaced.
static __always_inline bool runs_file(struct workspace* work, struct wire_rule* rule, __u32 index) {
  if (rule->inode && rule->inode == work->subject.inode) return true;
  if (!glob_matches(work, index, WIRE_EXE, false)) return false;
  if (rule->kind == WIRE_RULE_NAME) return true;
  if (rule->directory && rule->directory == work->subject.directory) return true;
  return work->subject.in_our_mounts && glob_matches(work, index, WIRE_EXE, true);
}

static __always_inline bool runs_script(struct workspace* work, struct wire_rule* rule,
                                        __u32 index) {
  const bool by_path = rule->kind == WIRE_RULE_PATH;
  return work->is_script && (!by_path || work->subject.under_our_root) &&
         glob_matches(work, index, WIRE_FILENAME, by_path);
}

static long apply_exe_rule(__u32 index, struct workspace** context) {
  struct workspace* work = *context;
  struct wire_rule* rule = &active_rules()->rules[index % WIRE_RULES];
  if (rule->kind == WIRE_RULE_CGROUP) return 0;
  if (runs_file(work, rule, index)) {
    work->decided.flags |= rule->excludes ? WIRE_RUNS_EXCLUDED : WIRE_RUNS_EXE;
  } else if (runs_script(work, rule, index)) {
    work->decided.flags |= rule->excludes ? WIRE_RUNS_EXCLUDED : WIRE_RUNS_SCRIPT;
  }
  return 0;
}

static long apply_cgroup_rule(__u32 index, struct workspace** context) {
  struct workspace* work = *context;
  if (active_rules()->rules[index % WIRE_RULES].kind != WIRE_RULE_CGROUP) return 0;
  if (!glob_matches(work, index, WIRE_CGROUP, true)) return 0;
  work->subject.in_cgroup = 1;
  return 1;
}

__noinline int match_program(struct workspace* work) {
  if (!work) return 0;
  struct task_struct* task = task_of(work);
  struct file* exe = BPF_CORE_READ(task, mm, exe_file);
  work->subject.inode = (__u64)BPF_CORE_READ(exe, f_inode);
  work->subject.directory = (__u64)BPF_CORE_READ(exe, f_path.dentry, d_parent, d_inode);
  work->subject.under_our_root = (__u64)BPF_CORE_READ(task, fs, root.dentry) == shared.home.root;
  work->subject.in_our_mounts =
      work->subject.under_our_root &&
      (__u64)BPF_CORE_READ(task, nsproxy, mnt_ns) == shared.home.mount_namespace;
  struct workspace* context = work;
  bpf_loop(active_rules()->count, apply_exe_rule, &context, 0);

  if (work->is_script) {
    __u32 name = 0;
    bpf_probe_read_kernel(&name, sizeof(name), BPF_CORE_READ(exe, f_path.dentry, d_name.name));
    if (name == ('e' | 'n' << 8 | 'v' << 16)) work->decided.flags |= WIRE_VIA_ENV;
  }
  return 0;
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
  if (rules->has_exe && !keeps_match) match_program(work);
  return 0;
}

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
  if (rules->has_cgroup) {
    struct workspace* context = work;
    work->subject.in_cgroup = 0;
    bpf_loop(rules->count, apply_cgroup_rule, &context, 0);
    return READ_ONCE(work->subject.in_cgroup) ? WIRE_BY_CGROUP : WIRE_CGROUP_DIFFERS;
  }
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

__noinline int uid_is_wanted(__u32 uid) {
  struct wire_rules* rules = active_rules();
  for (__u32 i = 0; i < WIRE_UIDS && i < rules->uid_count; i++) {
    if (rules->uids[i] == uid) return 1;
  }
  return 0;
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

  gather_flags(work);
  work->record.reason = reason_to_select(work);
  const bool selected = work->record.reason < WIRE_PID_DIFFERS;
  const __u32 flags = READ_ONCE(work->decided.flags);
  if (!selected) {
    work->decided.flags = 0;
  } else if (active_rules()->follow) {
    work->decided.flags |= WIRE_FOLLOWED;
  }

  if (settings.owner_only && !belongs_to_owner(cred, work->record.uid)) {
    work->record.reason = WIRE_NOT_OURS;
  } else if (!selected) {
    return 0;
  } else if (flags & WIRE_BEFORE_EXEC) {
    work->record.reason = WIRE_NOT_OURS;
  } else if (flags & WIRE_RUNS_EXCLUDED) {
    work->record.reason = WIRE_EXCLUDED;
  } else if (active_rules()->uid_count && !uid_is_wanted(work->record.uid)) {
    work->record.reason = WIRE_UID_DIFFERS;
  } else {
    work->decided.flags |= WIRE_VISIBLE;
  }
  return 0;
}
