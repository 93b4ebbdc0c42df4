// Finds the targets that are already running. The tracer runs it after attaching the other
// programs, and again until a pass changes nothing. It reads in pieces so small that the
// iterator's buffer never overflows, which would run a task twice and lose the first answer.
#pragma once

#include "process.h"

static __always_inline bool is_executing(struct task_struct* task) {
  return BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) ||
         has_thread_in_exec(BPF_CORE_READ(task, signal));
}

// An interpreter gets its script's name as its second or third argument.
static long compare_argument(__u32 index, struct workspace** context) {
  struct workspace* work = *context;
  const char byte = work->argv_start[index % WIRE_PATH];
  work->compare.differs |= byte != work->filename[work->compare.at++ % WIRE_PATH];
  if (byte) return 0;
  if (work->compare.word > 0 && !work->compare.differs) work->launcher = INTERPRETER;
  work->compare.at = work->compare.differs = 0;
  return work->launcher || ++work->compare.word > 2;
}

// As read_launch, for a process whose exec is over.
static __always_inline void recover_launch(struct workspace* work, struct task_struct* task) {
  struct mm_struct* mm = BPF_CORE_READ(task, mm);
  const __u64 name = auxiliary_value((__u64)mm, AT_EXECFN);
  const __u64 argv = BPF_CORE_READ(mm, arg_start);
  const __u64 argv_size = at_most(BPF_CORE_READ(mm, arg_end) - argv, WIRE_PATH - 1);
  if (!name || bpf_copy_from_user_task(work->argv_start, argv_size, (void*)argv, task, 0)) return;
  work->argv_start[argv_size] = 0;

  // The name ends just below the top of the stack, so there may be no next page.
  const __u64 first = at_most(SMALLEST_PAGE - name % SMALLEST_PAGE, SMALLEST_PAGE);
  if (bpf_copy_from_user_task(work->filename, first, (void*)name, task, 0)) return;
  bpf_copy_from_user_task(work->filename + first, SMALLEST_PAGE, (void*)name + first, task, 0);

  work->argv_size = argv_size;
  work->compare.word = work->compare.at = work->compare.differs = 0;
  struct workspace* context = work;
  bpf_loop(argv_size, compare_argument, &context, 0);
  if (READ_ONCE(work->launcher) || !runs_loader(work)) return;
  work->launcher = LOADER;
  work->filename[0] = 0;  // its mappings tell more surely than its arguments
}

// The flags that the process gets from being named by pid, or from a followed parent.
static __always_inline __u32 inherited_flags(struct task_struct* task, bool has_entry) {
  __s32 pid = visible_number(task->group_leader->thread_pid);
  const __u32* named = bpf_map_lookup_elem(&named_pids, &pid);
  __u32 flags = named ? *named : 0;
  if (has_entry) flags &= ~WIRE_BEFORE_EXEC;
  __u32 parent_tgid = task->real_parent->tgid;
  const struct wire_target* parent = bpf_map_lookup_elem(&targets, &parent_tgid);
  if (parent && parent->generation == active_rules()->generation) {
    if (parent->flags & WIRE_FOLLOWED) flags |= parent->flags & (WIRE_FOLLOWED | WIRE_LAUNCHED);
    if ((parent->flags & WIRE_NAMED) && task->tgid != bpf_get_current_pid_tgid() >> 32) {
      shared.named_parent = parent->pid;
    }
  }
  return flags;
}

// If the process ended before its entry was made, on_exit has missed that entry, so it is removed
// here.
static __always_inline bool undo_if_ended(struct workspace* work, struct task_struct* task) {
  __sync_lock_test_and_set(&work->compare.word, 0);  // orders the entry before the check
  if (BPF_CORE_READ(task, signal, live.counter) != 0) return false;
  __u32 tgid = task->tgid;
  return remove_entry(&tgid);
}

// Returns the type of the record to write, or -1.
static __always_inline int scan_process(struct workspace* work, struct task_struct* task) {
  const bool began_in_exec = is_executing(task);
  __u32 tgid = task->tgid;
  const struct wire_target* entry = bpf_map_lookup_elem(&targets, &tgid);
  if (entry && entry->start_ns != task->group_leader->start_boottime) entry = entry_of(task);
  work->inherited = inherited_flags(task, entry);
  if (active_rules()->has_exe) recover_launch(work, task);
  const __u32 execs = BPF_CORE_READ(task, self_exec_id);
  decide_from_own_entry(work, entry);
  if (work->decided.flags || work->earlier.flags || settings.explain) read_text(work, WIRE_EXE);
  if (!work->decided.pid || !BPF_CORE_READ(task, mm)) return -1;

  // What was read in the middle of an exec may be half old and half new.
  if (began_in_exec || is_executing(task) || BPF_CORE_READ(task, self_exec_id) != execs) {
    // Selection by pid or by descent holds whatever the outcome, and must not miss the exec.
    if (!work->inherited || work->earlier.flags) {
      fill_header(work, WIRE_UNDECIDED);
      return WIRE_UNDECIDED;
    }
  }
  // The file that the tracer is asked for may turn out to be excluded.
  if (work->has_asked && active_rules()->has_exclusions && work->decided.flags &&
      !work->earlier.flags && !work->inherited) {
    fill_header(work, WIRE_UNDECIDED);
    return WIRE_UNDECIDED;
  }
  // Under new rules, a followed process is recognised only after its parent has been.
  if (work->earlier.flags && !work->decided.flags && !shared.scan_prunes) return -1;

  // Its end may have been reported, and another of its threads would report it again.
  if (task->signal->live.counter == 0) return -1;

  const int type = apply_decision(work, WIRE_PRESENT);
  if (work->inserted && undo_if_ended(work, task)) return -1;
  if (type >= 0) {
    append_text(work, WIRE_EXE);
    append_text(work, WIRE_CGROUP);
    return type;
  }
  const struct wire_target* now = bpf_map_lookup_elem(&targets, &tgid);
  if (!now || (now->flags == work->earlier.flags && now->generation == work->earlier.generation)) {
    return -1;
  }
  fill_header(work, WIRE_CHANGED);
  return WIRE_CHANGED;
}

SEC("iter.s/task")
int scan(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task || !BPF_CORE_READ(task, mm)) return 0;
  // The leader stands for its process, unless it has ended.
  if (task->pid != task->tgid && BPF_CORE_READ(task, group_leader, mm)) return 0;

  struct workspace* work = open_workspace(task);
  if (!work) return 0;
  if (scan_process(work, task) >= 0) {
    const __u64 size = sizeof(work->record) + at_most(work->tail_size, 2 * WIRE_PATH);
    work->record.header.detail = size;
    bpf_seq_write(context->meta->seq, &work->record, size);
  }
  close_workspace(work);
  return 0;
}
