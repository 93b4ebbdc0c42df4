// Which program a process runs, and which rules name it.
//
// That is its executable, and also the script or the program that it was started with if the
// executable is an interpreter or the dynamic loader. Those are matched twice: by the path that was
// given, and as the file that this path leads to. An exec still has a script's file at hand. In the
// other cases the tracer is asked, and the next pass of a scan finds its answer.
#pragma once

#include "process.h"

#define AUXV_ENTRIES 32
#define MOST_PENDING_WORKS (1 << 16)
#define MOST_LOADER_OPTIONS 64

// By pid. The tracer replaces each question with its answer, and removes that after the scan.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 16384);
  __type(key, __s32);
  __type(value, struct wire_program_file);
} program_files SEC(".maps");

// The first of each kind, for the selectors that have not matched yet.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 2048);
  __type(key, struct wire_near_miss_key);
  __type(value, struct wire_near_miss);
} near_misses SEC(".maps");

// An entry of the vector that the process's last exec gave it; 0 if there is none.
__noinline long auxiliary_value(__u64 mm_address, __u64 type) {
  struct mm_struct* mm = (void*)mm_address;
  for (int i = 0; i < AUXV_ENTRIES; i++) {
    __u64 entry[2] = {};
    bpf_probe_read_kernel(entry, sizeof(entry), FIELD(mm, saved_auxv) + i * sizeof(entry));
    if (entry[0] == type) return entry[1];
    if (entry[0] == 0) break;
  }
  return 0;
}

// `text` is a literal of at most 8 bytes, and `word` the first 8 of a name.
#define STARTS_WITH(word, text) \
  ((((word) ^ *(const __u64*)(const char[9]){text}) << (72 - 8 * sizeof(text))) == 0)

// A loader is known by its name or, as a copy of this machine's, by its size. It needs no loader
// itself. musl's is also its C library.
__noinline int runs_loader(struct workspace* work) {
  if (!work) return 0;
  struct mm_struct* mm = BPF_CORE_READ(task_of(work), mm);
  struct file* exe = BPF_CORE_READ(mm, exe_file);
  __u64 name = 0;
  bpf_probe_read_kernel(&name, sizeof(name), BPF_CORE_READ(exe, f_path.dentry, d_name.name));
  return (STARTS_WITH(name, "ld-") || STARTS_WITH(name, "ld.so") || STARTS_WITH(name, "libc.so") ||
          BPF_CORE_READ(exe, f_inode, i_size) == active_rules()->loader_size) &&
         exe && !auxiliary_value((__u64)mm, AT_BASE);
}

// Copies the next word of `argv_start` to `filename`. False if there is none.
__noinline int take_word(struct workspace* work) {
  if (!work) return 0;
  work->filename[0] = 0;
  work->filled &= ~(1 << WIRE_FILENAME);
  if (work->argv_at >= work->argv_size) return 0;
  work->argv_at += bpf_probe_read_kernel_str(work->filename, WIRE_PATH,
                                             &work->argv_start[work->argv_at % WIRE_PATH]);
  return 1;
}

static long skip_loader_option(__u32 step, struct workspace** context) {
  struct workspace* work = *context;
  if (!take_word(work)) return 1;
  const __u64* words = (const __u64*)work->filename;
  if (!STARTS_WITH(words[0], "--")) return 1;
  if (STARTS_WITH(words[0], "--list") || STARTS_WITH(words[0], "--ver") ||
      STARTS_WITH(words[0], "--help")) {
    work->launcher = NO_LAUNCHER;  // it only prints something
    return 1;
  }
  const bool has_value =
      work->filename[2] && !(STARTS_WITH(words[0], "--inhibi") && STARTS_WITH(words[1], "t-cache"));
  if (has_value) take_word(work);
  return 0;
}

// Sets `filename` to the first of the loader's arguments that is no option.
static __always_inline void find_loaded_program(struct workspace* work) {
  struct workspace* context = work;
  take_word(work);
  bpf_loop(MOST_LOADER_OPTIONS, skip_loader_option, &context, 0);
}

static long keep_executed_file(__u32 step, struct workspace** context) {
  struct workspace* work = *context;
  struct callback_head* pending = (void*)work->walk.node;
  if (!pending) return 1;
  work->walk.node = (__u64)BPF_CORE_READ(pending, next);
  struct file* file = bpf_core_field_exists(((struct file*)0)->f_task_work)
                          ? CONTAINER(pending, struct file, f_task_work)
                          : (void*)CONTAINER(pending, struct file___before_6_8, f_rcuhead);
  // Other work waits in this list too, and fails the last two tests.
  struct inode* inode = BPF_CORE_READ(file, f_inode);
  if ((BPF_CORE_READ(file, f_flags) & OPENED_FOR_EXEC) && inode &&
      inode == BPF_CORE_READ(file, f_path.dentry, d_inode)) {
    work->script_file = (__u64)file;
  }
  return 0;
}

// The exec has closed the script, but a file is freed only on the return to user space. Until then
// it waits in the task's list of work, where it is the oldest that was opened for an exec.
static __always_inline void find_script_file(struct workspace* work) {
  struct workspace* context = work;
  work->walk.node = (__u64)BPF_CORE_READ(task_of(work), task_works);
  bpf_loop(MOST_PENDING_WORKS, keep_executed_file, &context, 0);
}

// The same path can be another file in another mount namespace. There the inode decides, or the
// directory's inode and the name, which also covers a file that an upgrade has just replaced.
static __always_inline bool names_subject(struct workspace* work, struct wire_rule* rule,
                                          __u32 index) {
  if (rule->inode && rule->inode == work->subject.inode) return true;
  if (!glob_matches(work, index, work->subject.part, false)) return false;
  if (rule->kind == WIRE_RULE_NAME) return true;
  if (rule->directory && rule->directory == work->subject.directory) return true;
  return work->subject.path_is_ours && glob_matches(work, index, work->subject.part, true);
}

static long apply_exe_rule(__u32 index, struct workspace** context) {
  struct workspace* work = *context;
  struct wire_rule* rule = &active_rules()->rules[index % WIRE_RULES];
  if (rule->kind == WIRE_RULE_CGROUP) return 0;
  if (names_subject(work, rule, index)) {
    work->decided.flags |= rule->excludes ? WIRE_RUNS_EXCLUDED : work->subject.flag;
    if (!rule->excludes) mark_matched(work, rule->selector);
  } else if (!rule->excludes && !has_matched(work, rule->selector)) {
    work->seeks_near_misses = 1;
  }
  return 0;
}

// Applies the rules to `subject`, whose path is this part of `texts`.
__noinline int match_subject(struct workspace* work, __u32 part) {
  if (!work) return 0;
  read_text(work, part);
  work->subject.part = part;
  struct workspace* context = work;
  bpf_loop(active_rules()->count, apply_exe_rule, &context, 0);
  return 0;
}

static __always_inline void set_subject(struct workspace* work, struct file* file) {
  work->subject.inode = (__u64)BPF_CORE_READ(file, f_inode);
  work->subject.directory = (__u64)BPF_CORE_READ(file, f_path.dentry, d_parent, d_inode);
}

// The 6.1 verifier takes a map's key or value from the workspace only if it has seen that being
// looked up, and not from a global function's argument.
static __always_inline struct workspace* looked_up(struct workspace* work) {
  __u32 slot = work->slot;
  return bpf_map_lookup_elem(&process_slots, &slot);
}

// Sets `subject` and `filename` from the tracer's answer and returns true, or else asks for one.
__noinline int ask_for_file(struct workspace* work) {
  if (work) work = looked_up(work);
  if (!work) return 0;
  const struct wire_program_file* known = bpf_map_lookup_elem(&program_files, &work->decided.pid);
  if (known && known->state == WIRE_ANSWERED && known->start_ns == work->decided.start_ns &&
      known->execs == work->decided.execs) {
    work->subject.inode = known->inode;
    work->subject.directory = known->directory;
    return bpf_probe_read_kernel_str(work->filename, WIRE_PATH, known->path) > 1;
  }
  struct wire_program_file* question = (void*)work->tail;
  const struct text* given = &work->texts[WIRE_FILENAME];
  const __u64 size =
      work->launcher == LOADER ? 0 : at_most(given->end - given->begin, WIRE_PATH - 1);
  question->start_ns = work->decided.start_ns;
  question->execs = work->decided.execs;
  question->state = work->launcher == LOADER ? WIRE_ASKS_LOADED : WIRE_ASKS_SCRIPT;
  bpf_probe_read_kernel(question->path, size, &given->bytes[given->begin & TEXT_MASK]);
  question->path[size] = 0;
  work->has_asked = !bpf_map_update_elem(&program_files, &work->decided.pid, question, BPF_ANY);
  return 0;
}

static long note_near_miss(__u32 index, struct workspace** context) {
  struct workspace* work = *context;
  const struct wire_rule* rule = &active_rules()->rules[index % WIRE_RULES];
  if (rule->kind == WIRE_RULE_CGROUP || rule->excludes || has_matched(work, rule->selector) ||
      !glob_matches(work, index, work->subject.part, false)) {
    return 0;
  }
  work = looked_up(work);
  if (!work) return 1;
  struct wire_near_miss* miss = (void*)work->tail;
  const struct text* exe = &work->texts[WIRE_EXE];
  const __u64 size = at_most(WIRE_PATH - exe->begin, sizeof(miss->exe) - 1);
  miss->pid = work->decided.pid;
  bpf_probe_read_kernel(miss->exe, size, &exe->bytes[exe->begin & TEXT_MASK]);
  miss->exe[size] = 0;
  work->near_miss.selector = rule->selector;
  bpf_map_update_elem(&near_misses, &work->near_miss, miss, BPF_NOEXIST);
  return 0;
}

// Compares the rules' base names with that of `filename` or, for WIRE_NAMESAKE, the executable.
__noinline int seek_near_miss(struct workspace* work, __u32 kind) {
  if (!work) return 0;
  work->subject.part = kind == WIRE_NAMESAKE ? WIRE_EXE : WIRE_FILENAME;
  read_text(work, work->subject.part);
  work->near_miss.generation = work->decided.generation;
  work->near_miss.kind = kind;
  struct workspace* context = work;
  bpf_loop(active_rules()->count, note_near_miss, &context, 0);
  return 0;
}

static __always_inline void seek_near_misses(struct workspace* work) {
  seek_near_miss(work, WIRE_NAMESAKE);
  seek_near_miss(work, WIRE_STARTED_AS);
  work->argv_at = 0;
  if (take_word(work)) seek_near_miss(work, WIRE_FIRST_WORD);
  if (take_word(work)) seek_near_miss(work, WIRE_SECOND_WORD);
  work->filled &= ~(1 << WIRE_FILENAME);
  bpf_probe_read_kernel_str(work->filename, WIRE_COMM, FIELD(task_of(work), comm));
  seek_near_miss(work, WIRE_THREAD_NAME);
}

// Adds to `decided.flags` those of the rules that name the process's program.
__noinline int match_program(struct workspace* work) {
  if (!work) return 0;
  struct task_struct* task = task_of(work);
  struct file* exe = BPF_CORE_READ(task, mm, exe_file);
  const bool under_our_root = (__u64)BPF_CORE_READ(task, fs, root.dentry) == shared.home.root;
  const bool in_our_mounts =
      under_our_root && (__u64)BPF_CORE_READ(task, nsproxy, mnt_ns) == shared.home.mount_namespace;
  set_subject(work, exe);
  work->subject.path_is_ours = in_our_mounts;
  work->subject.flag = WIRE_RUNS_EXE;
  match_subject(work, WIRE_EXE);

  if (READ_ONCE(work->launcher) != NO_LAUNCHER) {
    work->subject.inode = work->subject.directory = 0;
    work->subject.path_is_ours = under_our_root;
    if (work->launcher == INTERPRETER) work->subject.flag = WIRE_RUNS_SCRIPT;
    if (work->filename[0]) match_subject(work, WIRE_FILENAME);

    work->spelled_file = work->script_file;
    if (work->script_file) set_subject(work, (void*)work->script_file);
    if (READ_ONCE(work->script_file) || ask_for_file(work)) {
      work->filled &= ~(1 << WIRE_FILENAME);
      work->subject.path_is_ours = in_our_mounts;
      match_subject(work, WIRE_FILENAME);
    }
    work->spelled_file = 0;

    __u32 name = 0;
    bpf_probe_read_kernel(&name, sizeof(name), BPF_CORE_READ(exe, f_path.dentry, d_name.name));
    if (name == ('e' | 'n' << 8 | 'v' << 16)) work->decided.flags |= WIRE_VIA_ENV;
  }
  if (READ_ONCE(work->seeks_near_misses) && work->argv_size && !work->is_foreign) {
    seek_near_misses(work);
  }
  return 0;
}
