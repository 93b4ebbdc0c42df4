// The workspace of the programs that deal with processes, and the steps that they share. The
// steps are global functions, which the verifier checks once each; they keep their state in the
// workspace so that it has few cases to tell apart.
#pragma once

#include "shared/common.h"
#include "shared/process_wire.h"

#define TEXT_MASK (2 * WIRE_PATH - 1)
#define LONGEST_NAME 255

// clang-format off
enum {
  SIGILL = 4, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV = 11,
  SIGCHLD = 17, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG,
  SIGWINCH = 28, SIGSYS = 31, SIGSETXID = 33, SIGNALS = 64,
};
// clang-format on

// A path grows backwards from the middle of `bytes`; a file name is appended to it forwards. Of a
// path that is too long, the start is before the middle and the last component after it.
struct text {
  __u32 begin, name, end;  // `name` is where the last component begins
  __u32 state;             // wire_text_state
  char bytes[2 * WIRE_PATH + LONGEST_NAME + 1];
};

// What the executable is, if it runs another file: the one that `filename` names.
enum launcher { NO_LAUNCHER, INTERPRETER, LOADER };

struct workspace {
  __u32 slot;
  __u32 filled;     // a bit for each of `texts` that has been read
  __u32 tail_size;  // bytes after `record`
  __u32 launcher;
  __u32 own_flags;           // whether `earlier` is the process's own entry, and not its parent's
  __u32 inherited;           // flags that come from elsewhere than `earlier`
  __u32 inserted;            // this run made the entry
  __u32 is_foreign;          // it belongs to a user whose processes may not be seen
  __u32 has_asked;           // the tracer has been asked which file the launcher runs
  __u32 seeks_near_misses;   // some selector has yet to match
  __u32 argv_size, argv_at;  // in `argv_start`
  __u64 task;
  __u64 script_file;     // in an exec, if it was found
  __u64 spelled_file;    // if set, read_text spells this file in place of `filename`
  __u64 spelled_cgroup;  // if set, read_text spells this cgroup's whole path
  struct wire_target earlier, decided;

  struct {
    __u64 node, mount, root_node, root_mount;
    __u32 unstored, to_drop;  // bytes of a path that is too long
  } walk;
  struct {
    __u32 token, end, at, stop, star_token, star_at, matched;
  } glob;
  struct {
    __u64 inode, directory;
    __u32 part, flag, path_is_ours, is_selected;
  } subject;
  struct {
    __u32 word, at, differs;
  } compare;
  struct {
    __u64 node, node_end, address;
    __u32 slot, sent;
  } tree;
  struct {
    __u64 pointer, frame, copy_end;
  } stack;
  struct {
    __u64 pointer, word;  // the next of the pointers, and the rest of the word at hand
    __u32 pointer_size, start, state;
  } argv;
  struct {
    __u64 recent, lead;  // the last 8 bytes, and those before this run of digits
    __u64 digits, id;    // the first of this run, and of the last one that was an id
    __u64 candidate;     // an id in this name of the path, which counts once the name has ended
    __u32 run, is_found, has_candidate, padding;
  } container;
  struct wire_exit exit;
  struct wire_near_miss_key near_miss;

  struct text texts[WIRE_FILENAME + 1];  // the last is `filename` as a whole path
  union {
    char filename[2 * WIRE_PATH];  // until the decision is made
    struct {
      struct wire_memory piece;
      char bytes[WIRE_MEMORY_STEP];
    } memory;
  };
  char argv_start[WIRE_PATH];

  struct wire_process record;  // or another kind, which may run on into `tail`
  // Extends into the rest of the slot, for argv. Until the decision is made it is scratch memory.
  char tail[(WIRE_FILENAME + 1) * WIRE_PATH];
};
_Static_assert(sizeof(struct workspace) <= WIRE_PROCESS_WORKSPACE, "workspace");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, 1);
} process_slots SEC(".maps") __weak;

// paths.bpf.h: each fills its entry of `texts` once.
int read_text(struct workspace* work, __u32 part);

// match.bpf.h: the one rule for running and new processes. From `earlier` and `inherited` it sets
// `decided` and the record's reason. No entry is needed if `decided.flags` is 0.
int decide(struct workspace* work);

// record.bpf.h
int fill_header(struct workspace* work, __u32 type);
int copy_text(struct workspace* work, __u32 part);
int append_text(struct workspace* work, __u32 part);
int apply_decision(struct workspace* work, __u32 type);
int submit_record(__u32 slot, __u32 urgency);

static __always_inline struct wire_rules* active_rules(void) {
  return &shared.rules[READ_ONCE(shared.active_rules) & 1];
}

static __always_inline __u8* matched_flag(struct workspace* work, __u32 selector) {
  return &shared.matched[work->decided.generation & 1][at_most(selector, WIRE_SELECTORS - 1)];
}

static __always_inline bool has_matched(struct workspace* work, __u32 selector) {
  return READ_ONCE(*matched_flag(work, selector));
}

static __always_inline void mark_matched(struct workspace* work, __u32 selector) {
  __u8* flag = matched_flag(work, selector);
  if (!work->is_foreign && !READ_ONCE(*flag)) WRITE_ONCE(*flag, 1);
}

static __always_inline struct task_struct* task_of(struct workspace* work) {
  return (struct task_struct*)READ_ONCE(work->task);
}

static __always_inline void close_workspace(struct workspace* work) { release_slot(work->slot); }

// Null if there is no slot, which counts as loss, or if tracing has ended.
static __always_inline struct workspace* open_workspace(struct task_struct* task) {
  const int slot = claim_slot(0, settings.process_slots);
  __u32 key = slot;
  struct workspace* work = bpf_map_lookup_elem(&process_slots, &key);
  if (!work) {
    count_loss(WIRE_LOST_RECURSION);
    return 0;
  }
  __builtin_memset(work, 0, __builtin_offsetof(struct workspace, walk));
  work->slot = slot;
  work->task = (__u64)task;
  if (!READ_ONCE(shared.muted)) return work;
  close_workspace(work);
  return 0;
}

// Returns 0, or the error of bpf_map_update_elem. On Linux 6.1 only the low 32 bits of that are
// set.
static __always_inline int add_entry(__u32* tgid, const struct wire_target* entry) {
  add_to_census(*tgid, 1);
  const int error = bpf_map_update_elem(&targets, tgid, entry, BPF_NOEXIST);
  add_to_census(*tgid, error ? -1 : CENSUS_CHANGE);
  return error;
}

// False if the entry is already gone, as when another CPU has just removed it.
static __always_inline bool remove_entry(__u32* tgid) {
  if (bpf_map_delete_elem(&targets, tgid) != 0) return false;
  add_to_census(*tgid, CENSUS_CHANGE - 1);
  return true;
}

static __always_inline struct wire_target* find_entry(__u32 tgid) {
  return may_have_entry(census_of(tgid)) ? bpf_map_lookup_elem(&targets, &tgid) : 0;
}

// The task's entry. One that a process with the same tgid left behind is removed.
static __always_inline struct wire_target* entry_of(struct task_struct* task) {
  __u32 tgid = task->tgid;
  struct wire_target* entry = find_entry(tgid);
  if (!entry || entry->start_ns == task->group_leader->start_boottime) return entry;
  remove_entry(&tgid);
  return 0;
}

static __always_inline bool is_visible(const struct wire_target* entry) {
  return entry && (entry->flags & WIRE_VISIBLE);
}

// Decides from the process's own entry, if it has one.
static __always_inline void decide_from_own_entry(struct workspace* work,
                                                  const struct wire_target* entry) {
  if (entry) work->earlier = *entry;
  work->own_flags = 1;
  decide(work);
}

// LAZILY waits for the next drain, and AT_ONCE wakes the tracer. AS_ACTION also has the tracer read
// the record while its output is congested.
enum urgency { LAZILY, AT_ONCE, AS_ACTION };

static __always_inline bool submit(void* record, __u64 size, enum urgency urgency) {
  const __u64 flag = urgency != LAZILY ? BPF_RB_FORCE_WAKEUP : wakeup_flag(ring_fill());
  struct wire_header* header = record;
  header->is_action = urgency == AS_ACTION;
  const bool is_sent = bpf_ringbuf_output(&ring, record, size, flag) == 0;
  header->is_action = 0;  // the next record is made in the same place
  if (!is_sent) count_loss(WIRE_LOST_RING_PROCESS);
  if (is_sent && urgency == AS_ACTION) __sync_fetch_and_add(&shared.actions, 1);
  return is_sent;
}

// For a record that can be done without. As markers do, it leaves the last quarter of the ring.
static __always_inline bool submit_if_room(void* record, __u64 size) {
  const __u64 waiting = ring_fill();
  return waiting + size <= settings.ring_size / 4 * 3 &&
         bpf_ringbuf_output(&ring, record, size, wakeup_flag(waiting)) == 0;
}

// As copy_text, for the path of any file.
static __always_inline __u32 copy_path_of(struct workspace* work, struct file* file) {
  work->spelled_file = (__u64)file;
  work->filled &= ~(1 << WIRE_FILENAME);
  return copy_text(work, WIRE_FILENAME);
}

// Whether one thread of the process is ending the others, in order to exec.
static __always_inline bool has_thread_in_exec(struct signal_struct* signal) {
  if (bpf_core_field_exists(signal->group_exec_task)) return BPF_CORE_READ(signal, group_exec_task);
  return BPF_CORE_READ((struct signal_struct___before_5_17*)signal, group_exit_task);
}
