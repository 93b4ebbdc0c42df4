// Makes a held thread stop when it gains code, so that ptrace need not stop it at every system
// call. These programs are attached only during a hold, and return at once for a thread that is
// not ptraced. src/target/hold.h has the whole picture.
#include "shared/common.h"
#include "shared/hold_wire.h"

#define PROT_READ 1
#define PROT_EXEC 4
#define MAP_ANONYMOUS 0x20
#define MREMAP_FIXED 2
#define CLONE_UNTRACED 0x00800000
#define PF_EXITING 4
#define EPERM 1
#define EINTR 4
#define JOBCTL_TRAPS (3UL << 19)  // JOBCTL_TRAP_STOP and JOBCTL_TRAP_NOTIFY

enum { SIGCONT = 18, SIGURG = 23, SIGWINCH = 28, SIGSETXID = 33 };
#define SIG_IGN 1

#ifdef __TARGET_ARCH_x86
enum { MMAP = 9, MPROTECT = 10, MREMAP = 25, CLONE = 56, PTRACE = 101, PKEY_MPROTECT = 329 };
#else
enum { MMAP = 222, MPROTECT = 226, MREMAP = 216, CLONE = 220, PTRACE = 117, PKEY_MPROTECT = 288 };
#endif

// The fields that only these programs read. CO-RE ignores a name's end from "___" on.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs___hold {
#ifdef __TARGET_ARCH_x86
  unsigned long di, si, dx, r10, r8, orig_ax, ip;
#else
  __u64 regs[31], pc, orig_x0;
  __s32 syscallno;
#endif
};

typedef struct {
  unsigned long sig[1];
} sigset_t___hold;

struct sigpending___hold {
  sigset_t___hold signal;
};

struct signal_struct___hold {
  struct sigpending___hold shared_pending;
};

struct task_struct___hold {
  unsigned int flags, ptrace;
  unsigned long jobctl;
  struct task_struct* parent;
  sigset_t___hold blocked;
  struct sigpending___hold pending;
  struct signal_struct___hold* signal;
  struct sighand_struct___hold* sighand;
};

struct k_sigaction___hold {
  struct {
    void* sa_handler;
  } sa;
};

struct sighand_struct___hold {
  struct k_sigaction___hold action[64];
};

struct timespec64___hold {
  __s64 tv_sec;
  long tv_nsec;
};

struct inode___hold {
  unsigned long i_ino;
  __s64 i_size, i_ctime_sec;
  __u32 i_ctime_nsec;
};

struct inode___hold_before_6_11 {
  struct timespec64___hold __i_ctime;
};

struct inode___hold_before_6_6 {
  struct timespec64___hold i_ctime;
};

struct hrtimer___hold {
  __s64 _softexpires;
};

struct timer_list___hold {
  unsigned long expires;
};

#pragma clang attribute pop

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct hold_state);
} hold_state SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __type(key, __s32);
  __type(value, struct hold_note);
} hold_notes SEC(".maps");

// Code that has nothing to arm, and needs no stop.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1);
  __type(key, struct hold_code);
  __type(value, __u8);
} hold_plain SEC(".maps");

// A wait that has ended before its deadline, until its call returns.
struct early_waking {
  __s32 thread, call;
  __u64 arguments[5];
  __u64 deadline_ns;
};

#define WAKINGS 1024
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, WAKINGS);
  __type(key, __u32);
  __type(value, struct early_waking);
} hold_wakings SEC(".maps");

// Threads can share one, and the loser's timeout then starts afresh.
static __always_inline struct early_waking* waking_of(struct task_struct* task) {
  const __u32 index = (__u32)task->pid % WAKINGS;
  return bpf_map_lookup_elem(&hold_wakings, &index);
}

static __always_inline struct task_struct___hold* extras_of(struct task_struct* task) {
  return (void*)task;
}

// Null unless the holder is the task's ptrace tracer.
static __always_inline struct hold_state* state_if_held(struct task_struct* task) {
  if (!extras_of(task)->ptrace) return 0;
  const __u32 zero = 0;
  struct hold_state* state = bpf_map_lookup_elem(&hold_state, &zero);
  if (!state || !state->holder) return 0;
  struct task_struct* tracer = extras_of(task)->parent;
  return visible_number(BPF_CORE_READ(tracer, thread_pid)) == state->holder ? state : 0;
}

static __always_inline struct pt_regs___hold* registers_of(struct task_struct* task) {
  return (void*)bpf_task_pt_regs(task);
}

#ifdef __TARGET_ARCH_x86
static __always_inline void read_call(struct hold_note* note, struct task_struct* task) {
  const struct pt_regs___hold* registers = registers_of(task);
  note->call = registers->orig_ax;
  note->arguments[0] = registers->di;
  note->arguments[1] = registers->si;
  note->arguments[2] = registers->dx;
  note->arguments[3] = registers->r10;
  note->arguments[4] = registers->r8;
}
#define NEXT_INSTRUCTION ip
#else
static __always_inline void read_call(struct hold_note* note, struct task_struct* task) {
  const struct pt_regs___hold* registers = registers_of(task);
  note->call = BPF_CORE_READ(registers, syscallno);
  bpf_probe_read_kernel(note->arguments, sizeof(note->arguments), registers);
  note->arguments[0] = BPF_CORE_READ(registers, orig_x0);
}
#define NEXT_INSTRUCTION pc
#endif

static __always_inline __s32 id_of(struct task_struct* task) {
  return visible_number(BPF_CORE_READ(task, thread_pid));
}

// A note that has come with a signal stays until the stop: -EEXIST. Another error if it has no
// room.
static __always_inline long leave_note(struct task_struct* task, const struct hold_note* note) {
  const __s32 tid = id_of(task);
  const struct hold_note* earlier = bpf_map_lookup_elem(&hold_notes, &tid);
  if (earlier && earlier->signal) return -EEXIST;
  return bpf_map_update_elem(&hold_notes, &tid, note, BPF_ANY);
}

// The holder swallows the signal. If it dies first the signal is delivered, so it must be one that
// does nothing: not SIGSTOP, and not a SIGWINCH that has a handler, on which some servers quit.
static __always_inline int choose_signal(struct task_struct* task) {
  const __u64 open = ~BPF_CORE_READ(extras_of(task), blocked.sig[0]);
  const struct sighand_struct___hold* handlers = BPF_CORE_READ(extras_of(task), sighand);
#define IS_OPEN(signal) (open & 1ULL << ((signal)-1))
#define IS_CAUGHT(signal) \
  ((__u64)BPF_CORE_READ(handlers, action[(signal)-1].sa.sa_handler) > SIG_IGN)
  if (IS_OPEN(SIGWINCH) && !IS_CAUGHT(SIGWINCH)) return SIGWINCH;
  if (IS_OPEN(SIGURG)) return SIGURG;
  // The C library lets no thread block this one, and its handler ignores what it has not sent.
  if (IS_OPEN(SIGSETXID) && IS_CAUGHT(SIGSETXID)) return SIGSETXID;
  // This one stops a ptraced thread even while it is blocked, but the other threads too.
  return SIGCONT;
}

// The thread stops before it runs another instruction of its own.
static __always_inline void stop(struct task_struct* task, struct hold_note* note,
                                 enum hold_cause cause) {
  note->cause = cause;
  note->signal = choose_signal(task);
  const int refusal = leave_note(task, note);
  if (refusal == -EEXIST || (!refusal && bpf_send_signal_thread(note->signal) == 0)) return;
  const __s32 tid = id_of(task);
  bpf_map_delete_elem(&hold_notes, &tid);
  // The new code runs unarmed. A thread that is ending only seems to be still in its last call.
  if ((cause == HOLD_MAPPING || cause == HOLD_CHANGE) && !(extras_of(task)->flags & PF_EXITING)) {
    count_loss(WIRE_LOST_RECURSION);
  }
}

static __always_inline void identify(struct hold_file* identity, struct file* file) {
  struct inode___hold* inode = (void*)BPF_CORE_READ(file, f_inode);
  struct inode___hold_before_6_11* older = (void*)inode;
  struct inode___hold_before_6_6* oldest = (void*)inode;
  __u64 seconds, rest;
  if (bpf_core_field_exists(inode->i_ctime_sec)) {
    seconds = BPF_CORE_READ(inode, i_ctime_sec);
    rest = BPF_CORE_READ(inode, i_ctime_nsec) & 0x3fffffff;  // the upper bits are flags
  } else if (bpf_core_field_exists(older->__i_ctime)) {
    seconds = BPF_CORE_READ(older, __i_ctime.tv_sec);
    rest = BPF_CORE_READ(older, __i_ctime.tv_nsec);
  } else {
    seconds = BPF_CORE_READ(oldest, i_ctime.tv_sec);
    rest = BPF_CORE_READ(oldest, i_ctime.tv_nsec);
  }
  identity->inode = (__u64)inode;
  identity->number = BPF_CORE_READ(inode, i_ino);
  identity->size = BPF_CORE_READ(inode, i_size);
  identity->changed_ns = seconds * 1000000000 + rest;
}

static __always_inline bool is_plain(struct hold_code* code, const struct hold_state* state) {
  code->generation = state->generation;
  return bpf_map_lookup_elem(&hold_plain, code) != 0;
}

static __always_inline struct file* open_file(struct task_struct* task, __u32 fd) {
  struct file** table = BPF_CORE_READ(task, files, fdt, fd);
  struct file* file = 0;
  bpf_probe_read_kernel(&file, sizeof(file), table + fd);
  return file;
}

static __always_inline int stop_if_code_has_changed(void) {
  struct task_struct* task = bpf_get_current_task_btf();
  const struct hold_state* state = state_if_held(task);
  if (!state) return 0;
  struct hold_note note = {};
  read_call(&note, task);
  const __u64 protection = note.arguments[2], flags = note.arguments[3];
  if (note.call == MMAP) {
    if (!(protection & PROT_EXEC) || (flags & MAP_ANONYMOUS)) return 0;
    identify(&note.code.file, open_file(task, note.arguments[4]));
    if (!is_plain(&note.code, state)) stop(task, &note, HOLD_MAPPING);
  } else if (note.call == MPROTECT || note.call == PKEY_MPROTECT) {
    if ((protection & PROT_EXEC) || (protection == PROT_READ && state->at_relocation)) {
      stop(task, &note, HOLD_CHANGE);
    }
  } else if (note.call == MREMAP && (flags & MREMAP_FIXED)) {
    stop(task, &note, HOLD_CHANGE);
  }
  return 0;
}

// Every change of an address space ends here, after perf's side band has been told of it.
SEC("tp_btf/mmap_lock_released")
int hold_mapping(__u64* unused) { return stop_if_code_has_changed(); }

// From Linux 7.0 a program can be preempted, and its CPU skips it until that run has ended.
SEC("tp_btf/mmap_lock_released")
int hold_spare(__u64* unused) { return stop_if_code_has_changed(); }

static long store_file(struct task_struct* task, struct vm_area_struct* area, __u64* file) {
  *file = (__u64)BPF_CORE_READ(area, vm_file);
  return 0;
}

// ptrace itself stops the thread after an exec.
SEC("tp_btf/sched_process_exec")
int hold_exec(__u64* unused) {
  struct task_struct* task = bpf_get_current_task_btf();
  const struct hold_state* state = state_if_held(task);
  if (!state) return 0;
  const struct pt_regs___hold* registers = registers_of(task);
  __u64 loader = 0;
  bpf_find_vma(task, BPF_CORE_READ(registers, NEXT_INSTRUCTION), store_file, &loader, 0);
  if (!loader) return 0;
  struct hold_note note = {};
  identify(&note.code.file, BPF_CORE_READ(task, mm, exe_file));
  identify(&note.code.loader, (void*)loader);
  note.cause = is_plain(&note.code, state) ? HOLD_PLAIN_EXEC : HOLD_EXEC;
  leave_note(task, &note);
  return 0;
}

// LeakSanitizer and crash reporters stop their own process from such a clone.
SEC("tp_btf/sched_process_fork")
int hold_clone(__u64* unused) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (!state_if_held(task)) return 0;
  struct hold_note note = {};
  read_call(&note, task);
  if (note.call == CLONE && (note.arguments[0] & CLONE_UNTRACED)) {
    stop(task, &note, HOLD_UNTRACED_CLONE);
  }
  return 0;
}

static __always_inline bool is_same_call(const struct early_waking* waking,
                                         const struct hold_note* note) {
  const __u64 *one = waking->arguments, *other = note->arguments;
  return waking->call == note->call && one[0] == other[0] && one[1] == other[1] &&
         one[2] == other[2] && one[3] == other[3] && one[4] == other[4];
}

// This slows every system call on the machine, so it is attached only while a process needs it.
SEC("tp_btf/sys_exit")
int hold_failure(__u64* arguments) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct early_waking* latest = extras_of(task)->ptrace ? waking_of(task) : 0;
  if (!latest) return 0;
  const struct early_waking waking = *latest;
  if (waking.thread == task->pid) latest->thread = 0;
  const long result = arguments[1];
  if ((result != -EPERM && result != -EINTR) || !state_if_held(task)) return 0;
  struct hold_note note = {};
  read_call(&note, task);
  if (result == -EPERM) {
    if (note.call == PTRACE) stop(task, &note, HOLD_REFUSED_PTRACE);
    return 0;
  }
  // Another thread can take the signal that has woken this one, which would then not stop. SIGCONT
  // would wake the others in turn.
  if (note.call < 0 || task->signal->nr_threads == 1 || choose_signal(task) == SIGCONT) return 0;
  if (waking.thread == task->pid && is_same_call(&waking, &note)) {
    note.deadline_ns = waking.deadline_ns;
  }
  stop(task, &note, HOLD_INTERRUPTION);
  return 0;
}

// Or is about to stop for ptrace's own sake. The thread's flag for both differs between kernels.
static __always_inline bool has_signal(struct task_struct* task) {
  const struct task_struct___hold* thread = extras_of(task);
  const __u64 pending = BPF_CORE_READ(thread, pending.signal.sig[0]) |
                        BPF_CORE_READ(thread, signal, shared_pending.signal.sig[0]);
  return (pending & ~BPF_CORE_READ(thread, blocked.sig[0])) ||
         (BPF_CORE_READ(thread, jobctl) & JOBCTL_TRAPS);
}

// The timer of a sleep is followed in memory by a pointer to the sleeper.
static __always_inline bool ends_own_sleep(struct task_struct* task, void* after_timer) {
  __u64 sleeper = 0;
  bpf_probe_read_kernel(&sleeper, sizeof(sleeper), after_timer);
  return sleeper == bpf_get_current_task();
}

static __always_inline void note_deadline(struct task_struct* task, __s64 left_ns) {
  struct hold_note note = {.cause = HOLD_INTERRUPTION};
  read_call(&note, task);
  note.deadline_ns = bpf_ktime_get_boot_ns() + left_ns;
  struct early_waking* waking = waking_of(task);
  if (waking) {
    *waking = (struct early_waking){task->pid, note.call, .deadline_ns = note.deadline_ns};
    __builtin_memcpy(waking->arguments, note.arguments, sizeof(note.arguments));
  }
  if (has_signal(task)) leave_note(task, &note);
}

// A thread that a signal wakes cancels its timer, which tells when its wait was to end.
SEC("tp_btf/hrtimer_cancel")
int hold_wait(__u64* arguments) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (!state_if_held(task)) return 0;
  __u64 address = 0;
  bpf_probe_read_kernel(&address, sizeof(address), arguments);
  struct hrtimer___hold* timer = (void*)address;
  if (ends_own_sleep(task, (void*)timer + bpf_core_type_size(struct hrtimer___hold))) {
    note_deadline(task, BPF_CORE_READ(timer, _softexpires) - bpf_ktime_get_ns());
  }
  return 0;
}

// The timeouts of sockets count in jiffies.
SEC("tp_btf/timer_cancel")
int hold_socket_wait(__u64* arguments) {
  struct task_struct* task = bpf_get_current_task_btf();
  const struct hold_state* state = state_if_held(task);
  if (!state) return 0;
  __u64 address = 0;
  bpf_probe_read_kernel(&address, sizeof(address), arguments);
  struct timer_list___hold* timer = (void*)address;
  if (ends_own_sleep(task, (void*)timer + bpf_core_type_size(struct timer_list___hold))) {
    note_deadline(task, (BPF_CORE_READ(timer, expires) - bpf_jiffies64()) * state->ns_in_a_jiffy);
  }
  return 0;
}

#ifndef __TARGET_ARCH_x86
// By the time of the stop, arm64 has forgotten the call and overwritten its first argument.
SEC("tp_btf/sched_waking")
int hold_waking(__u64* arguments) {
  struct task_struct* task = (void*)arguments[0];
  if (!state_if_held(task) || !has_signal(task)) return 0;
  struct hold_note note = {.cause = HOLD_INTERRUPTION};
  read_call(&note, task);
  if (note.call >= 0) leave_note(task, &note);
  return 0;
}
#endif
