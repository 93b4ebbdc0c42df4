// A signal is sent.
//
// This runs in the sender, under the lock that the receiver needs to take the signal. So the sender
// can still be described, and the record comes before the receiver's exit. The tracer remembers who
// last sent each signal that can kill; a repeat of the last one therefore needs no record.
#pragma once

#include "process.h"

#define BIT(number) (1ULL << ((number)-1))
#define HARMLESS                                                                             \
  (BIT(SIGCHLD) | BIT(SIGCONT) | BIT(SIGSTOP) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU) | \
   BIT(SIGURG) | BIT(SIGWINCH))
#define FAULTS                                                                            \
  (BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGABRT) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGSEGV) | \
   BIT(SIGSYS))
// What hold.bpf.c raises. The target never gets them.
#define HOLD_SIGNALS (BIT(SIGWINCH) | BIT(SIGURG) | BIT(SIGSETXID) | BIT(SIGCONT))

enum { SI_KERNEL = 0x80, SI_USER = 0, SI_TIMER = -2, SI_SIGIO = -5 };
enum { SEND_SIG_NOINFO, SEND_SIG_PRIV };  // in place of a siginfo
enum { SIGNAL_QUEUED, SIGNAL_IGNORED, SIGNAL_WAS_PENDING, SIGNAL_REFUSED, SIGNAL_QUEUED_BARE };

// The start of a siginfo, which is the same in every kernel.
struct signal_info {
  __s32 number, error, code;
  __u64 address;  // of a fault
};

// For --rate-limit. Each signal has a count of its own, so that a flood of one hides no other.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, SIGNALS);
  __type(key, __u32);
  __type(value, __u64);
} signal_rates SEC(".maps");

static __always_inline bool is_among(__u32 number, __u64 set) {
  return set >> ((number - 1) % SIGNALS) & 1;
}

static __always_inline bool has_default_action(struct task_struct* task, __u32 number) {
  struct sighand_struct* handlers = BPF_CORE_READ(task, sighand);
  const void* action =
      FIELD(handlers, action) + (number - 1) % SIGNALS * bpf_core_type_size(struct k_sigaction);
  return !BPF_CORE_READ((struct k_sigaction*)action, sa.sa_handler);
}

// Without a siginfo the kernel acts for the running process, as for cgroup.kill or a parent's
// death. If that is the receiver, as with SIGPIPE, it has not asked for the signal.
static __always_inline __s32 code_without_info(__u64 stand_in, __u32 number, bool to_itself) {
  return stand_in == SEND_SIG_PRIV || (to_itself && number != SIGKILL) ? SI_KERNEL : SI_USER;
}

static __always_inline bool is_sent_by_process(__s32 code, struct task_struct* current) {
  return code <= SI_USER && (code > SI_TIMER || code < SI_SIGIO) && !(current->flags & PF_KTHREAD);
}

static __always_inline __u32 digest_of(__u32 number, struct task_struct* sender) {
  if (!sender) return number;
  const __u64 program = sender->group_leader->start_boottime + sender->self_exec_id;
  return (__u32)((program * 0x9e3779b97f4a7c15) >> 39) << 7 | number;
}

// Whether the last signal that was reported has this number.
static __always_inline bool was_last_sent(const struct wire_target* entry, __u32 number) {
  return (entry->last_signal & 127) == number;
}

// It makes the running process the workspace's task.
static __always_inline void describe_sender(struct workspace* work, struct wire_signal* signal) {
  struct task_struct* sender = bpf_get_current_task_btf();
  const struct cred* cred = BPF_CORE_READ(sender, real_cred);
  const __u32 uid = BPF_CORE_READ(cred, uid.val);
  if (settings.owner_only && !belongs_to_owner(cred, uid)) return;
  struct task_struct* leader = sender->group_leader;
  signal->flags |= WIRE_SIGNAL_HAS_SENDER;
  signal->sender_start_ns = leader->start_boottime;
  signal->sender_pid = visible_number(leader->thread_pid);
  signal->sender_uid = uid;
  copy_comm(signal->sender_comm, leader);
  work->task = (__u64)sender;
  signal->sender_exe = copy_text(work, WIRE_EXE);
}

// Returns whether the record is in the ring. Only one that `is_fatal` may use all of that.
__noinline int report_signal(struct workspace* work, __u32 number, __u32 flags, __u32 is_fatal) {
  if (!work) return 0;
  fill_header(work, WIRE_SIGNAL);
  struct wire_signal* signal = (void*)&work->record;
  signal->number = number;
  signal->flags = flags;
  signal->sender_exe = signal->oom_cgroup = WIRE_NULL;
  if (!(flags & WIRE_SIGNAL_FROM_KERNEL)) describe_sender(work, signal);
  if (READ_ONCE(work->spelled_cgroup)) signal->oom_cgroup = copy_text(work, WIRE_CGROUP);
  const __u64 size = sizeof(*signal) + at_most(work->tail_size, 2 * WIRE_PATH);
  if (is_fatal) return submit(signal, size, LAZILY);
  if (submit_if_room(signal, size)) return true;
  count_loss(WIRE_LOST_RING_MARKER);
  return false;
}

// Whether --signals writes it.
__noinline int is_signal_written(__u32 number) {
  if (!shared.rate_limit) return true;
  __u32 key = (number - 1) % SIGNALS;
  __u64* rate = bpf_map_lookup_elem(&signal_rates, &key);
  if (rate && take_from_rate(rate)) return true;
  if (!READ_ONCE(shared.muted)) count_loss(WIRE_LOST_RATE_LIMIT);
  return false;
}

// The running thread has caused one of FAULTS in its own process.
__noinline int on_fault(__u32 number, __s32 code, __u64 address, __u32 is_fatal) {
  struct task_struct* thread = bpf_get_current_task_btf();
  struct handled_fault* handled = handled_fault_of(thread);
  if (!handled) return 0;
  if (!is_fatal) {
    if (code > SI_USER)
      *handled = (struct handled_fault){thread->start_boottime, address, number, code};
    return 0;
  }
  if (number == SIGTRAP && thread->ptrace) return 0;  // a debugger's breakpoint or step
  const struct wire_target* entry = find_entry(thread->tgid);
  struct workspace* work = entry ? open_workspace(thread) : 0;
  if (!work) return 0;
  work->decided = *entry;
  // The handler raises its last fault again, unless the process has been sent that signal since.
  if (code <= SI_USER && handled->thread == thread->start_boottime && handled->number == number &&
      !was_last_sent(entry, number)) {
    code = handled->code;
    address = handled->address;
  }
  report_fault(work, number, code, address);
  close_workspace(work);
  return 0;
}

SEC("tp_btf/signal_generate")
int on_signal(__u64* arguments) {
  const __u32 number = arguments[0];
  if (is_among(number, HARMLESS) && !(possible.signals && shared.with_signals)) return 0;
  struct task_struct* task = (void*)arguments[2];
  // Not entry_of(): in an exec by another thread, the leader is being replaced.
  struct wire_target* entry = find_entry(task->tgid);
  if (!is_visible(entry)) return 0;

  // The verifier may take this argument for a pointer that is never null, so it is read as a
  // number.
  __u64 info_address = 0;
  bpf_probe_read_kernel(&info_address, sizeof(info_address), &arguments[1]);
  const bool is_for_thread = !arguments[3];
  const __u32 result = arguments[4];
  if (info_address == SEND_SIG_PRIV && is_for_thread && task->ptrace &&
      is_among(number, HOLD_SIGNALS)) {
    return 0;
  }
  struct task_struct* current = bpf_get_current_task_btf();
  const bool to_itself = current->tgid == task->tgid;
  struct signal_info info = {.code = code_without_info(info_address, number, to_itself)};
  if (info_address > SEND_SIG_PRIV) bpf_probe_read_kernel(&info, sizeof(info), (void*)info_address);
  const __s32 code = info.code;
  const bool has_sender = is_sent_by_process(code, current);
  const bool may_kill =
      (result == SIGNAL_QUEUED || result == SIGNAL_QUEUED_BARE) && !is_among(number, HARMLESS);
  const bool is_fatal = may_kill && has_default_action(task, number);
  const bool is_fault = is_among(number, FAULTS) &&
                        (has_sender ? to_itself : current->pid == task->pid && code > SI_USER);
  if (is_fault && !has_sender && was_last_sent(entry, number)) entry->last_signal = 0;
  if (is_fault) on_fault(number, code, info.address, is_fatal);

  // What a process does to itself matters only once it has no handler for that.
  const bool is_own = is_fault || (has_sender && to_itself);
  const __u32 digest = digest_of(number, has_sender ? current : 0);
  __u32 flags = has_sender ? 0 : WIRE_SIGNAL_FROM_KERNEL;
  if (may_kill && (is_fatal || !is_own) && digest != entry->last_signal) {
    flags |= WIRE_SIGNAL_MAY_KILL;
  }
  if (shared.with_signals && result != SIGNAL_REFUSED && is_signal_written(number)) {
    flags |= WIRE_SIGNAL_IS_EVENT;
  }
  if (!(flags & (WIRE_SIGNAL_MAY_KILL | WIRE_SIGNAL_IS_EVENT))) return 0;

  struct workspace* work = open_workspace(task);
  if (!work) return 0;
  work->decided = *entry;
  if (number == SIGKILL && info_address == SEND_SIG_PRIV) {
    work->walk.node = (__u64)arguments;
    find_oom_cgroup(work);
  }
  if (report_signal(work, number, flags, is_fatal) && (flags & WIRE_SIGNAL_MAY_KILL)) {
    entry->last_signal = digest;
  }
  close_workspace(work);
  return 0;
}
