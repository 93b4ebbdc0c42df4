// All that the BPF programs share with the tracer, which is the part of proctap in user space.
// Fields have fixed widths and padding is explicit.
#pragma once

#ifdef __cplusplus
#include <linux/types.h>
#define WIRE_SIZE(type, bytes) static_assert(sizeof(struct type) == (bytes))
#else
#define WIRE_SIZE(type, bytes) _Static_assert(sizeof(struct type) == (bytes), #type)
#endif

// NOLINTBEGIN: this header is C

enum wire_limit {
  WIRE_COMM = 16,
  WIRE_PATH = 4096,
  WIRE_ARGS = 12,
  WIRE_HOPS = 4,
  WIRE_REGISTERS = 33,  // arm64 has the most; one more, always 0, stands for "no register"
  WIRE_FRAMES = 64,
  WIRE_MARKERS = 16384,
  WIRE_QUICK_MARKERS = 1024,  // the first so many are counted slot by slot
  WIRE_QUICK_SPECS = 512,     // the first so many are in `shared`, and not in a hash
  WIRE_SPECS = 2 * 65536,     // the largest file's, twice over for a reload
  WIRE_CENSUS = 4096,
  WIRE_LINKS = 16384,
  WIRE_RULES = 256,
  WIRE_TOKENS = 16384,
  WIRE_CLASSES = 64,
  WIRE_UIDS = 16,
  WIRE_CONTAINERS = 1024,
  WIRE_SELECTORS = WIRE_UIDS + WIRE_RULES,  // numbered from 0, the users first
  WIRE_TEXT = 128,  // of a --where value, and the most of a text that is read in one step
  WIRE_KEYS = 4,    // the names in --by
  WIRE_SPAN_LEVELS = 512,
  WIRE_SPAN_KEYS = 8,
  WIRE_SLOTS = 1024,
  WIRE_PROCESS_WORKSPACE = 64 * 1024,  // what a process slot needs besides argv
  WIRE_HIT_WORKSPACE = 3584,           // what a marker slot needs besides strings
};

// ---- Records in the ring, and from the scan ----

enum wire_type {
  WIRE_MARKER,          // wire_header, arguments, frames
  WIRE_SPAN_START,      // wire_header, wire_span, arguments, frames
  WIRE_SPAN_END,        // the same
  WIRE_SPAN_CANCEL,     // wire_header, wire_span: the span ended but is filtered out
  WIRE_SPAN_DISPLACED,  // wire_header, wire_span: the span is unfinished
  WIRE_FORK,            // wire_process
  WIRE_EXEC,            // wire_process
  WIRE_PRESENT,         // wire_process
  WIRE_UNTRACKED,       // wire_process
  WIRE_REJECTED,        // wire_process; only for --explain
  WIRE_MOVED,           // wire_process with only the cgroup, which is new; no event is due
  WIRE_EXIT,            // wire_exit
  WIRE_RENAME,          // wire_rename
  WIRE_THREAD_START,    // wire_header; `detail` is the creating thread
  WIRE_THREAD_EXIT,     // wire_header
  WIRE_STRAY_CHILD,     // wire_header; the target has forked `detail`, which is no target
  WIRE_UNDECIDED,       // wire_header; scan only: the process is in an exec, so scan again
  WIRE_CHANGED,         // wire_header; scan only: an entry changed, and no event is due
  WIRE_SIGNAL,          // these five are in process_wire.h
  WIRE_MEMORY,
  WIRE_CODE,
  WIRE_FAULT,
  WIRE_EXEC_FAILED,
  WIRE_BATCH,  // batch_wire.h
};

// Ids are those of the tracer's pid namespace.
struct wire_header {
  __u16 type;
  union {
    __u16 unreadable;  // markers: a bit for each operand that could not be read
    __u16 is_action;   // others: it is counted in `actions`
  };
  __u32 detail;  // markers: the spec; from the scan: the record's size
  __u64 time;
  __u64 start_ns;
  __s32 pid;
  __s32 tid;
  __s32 ns_pid;
  __u32 tgid;  // in the initial namespace: the key of `targets`
  char comm[WIRE_COMM];
};
WIRE_SIZE(wire_header, 56);

// A number takes 8 bytes. Text takes a 32-bit word, its length plus one of these, then its bytes.
// Frames, 8 bytes each, fill the rest of the record.
enum wire_text_state {
  WIRE_LENGTH_MASK = (1 << 28) - 1,
  WIRE_TRUNCATED = 1 << 28,
  WIRE_NULL = 2 << 28,
  WIRE_UNREADABLE = 3 << 28,
};

struct wire_parent {
  __u64 start_ns;
  __s32 pid;
  __s32 tid;
};

enum wire_part { WIRE_EXE, WIRE_CGROUP, WIRE_CWD, WIRE_FILENAME, WIRE_ARGV, WIRE_PARTS };

enum wire_reason {
  WIRE_BY_PID,
  WIRE_BY_COMMAND,
  WIRE_BY_EXE,
  WIRE_BY_SCRIPT,
  WIRE_BY_CGROUP,
  WIRE_BY_ALL,
  WIRE_BY_PARENT,
  WIRE_BY_FOLLOWING,
  WIRE_PID_DIFFERS,
  WIRE_PATH_DIFFERS,
  WIRE_CGROUP_DIFFERS,
  WIRE_UID_DIFFERS,
  WIRE_EXCLUDED,
  WIRE_NOT_OURS,
  WIRE_UNFOLLOWED_CHILD,
};

// The bytes of the parts follow, in order.
struct wire_process {
  struct wire_header header;
  struct wire_parent parent;
  __u32 parts[WIRE_PARTS];  // each a length plus a wire_text_state
  __u32 uid;
  __u32 flags;  // wire_target_flag
  __u16 reason;
  __u16 leader_replaced;  // by this exec, or gone at the time of this scan
};
WIRE_SIZE(wire_process, 104);

struct wire_exit {
  struct wire_header header;
  struct wire_parent parent;
  __u64 user_ns, system_ns;  // sampled at timer ticks
  __u64 run_ns;              // exact
  __u64 max_rss_pages;
  __u32 status;
  __u32 is_oom_victim;
};
WIRE_SIZE(wire_exit, 112);

struct wire_rename {
  struct wire_header header;
  char old_comm[WIRE_COMM];
};

// ---- Targets ----

enum wire_target_flag {
  WIRE_VISIBLE = 1 << 0,   // a target; other entries only pass on what their children inherit
  WIRE_NAMED = 1 << 1,     // by its pid
  WIRE_LAUNCHED = 1 << 2,  // the command, or a descendant that is followed
  WIRE_FOLLOWED = 1 << 3,  // stays selected, and so do its descendants
  WIRE_RUNS_EXE = 1 << 4,  // these three hold until the next exec
  WIRE_RUNS_SCRIPT = 1 << 5,
  WIRE_RUNS_EXCLUDED = 1 << 6,
  WIRE_VIA_ENV = 1 << 7,      // env(1) is about to exec the script's real interpreter
  WIRE_BEFORE_EXEC = 1 << 8,  // the command, while it still runs the tracer's code
  WIRE_UNREPORTED = 1 << 9,   // its record did not fit the ring; the next scan reports it
};

struct wire_target {
  __u64 start_ns;
  __s32 pid;
  __s32 ns_pid;
  __u32 flags;
  __u32 execs;        // the kernel's count of execs when `flags` was decided
  __u32 generation;   // of the rules that decided
  __u32 last_signal;  // a digest of the last signal that was reported, and of its sender; or 0
};
WIRE_SIZE(wire_target, 32);

// A compiled glob is a run of tokens. Those below 256 stand for that byte.
enum wire_token { WIRE_ANY = 256, WIRE_STAR, WIRE_OR_BELOW, WIRE_FIRST_CLASS };

enum wire_rule_kind { WIRE_RULE_NAME, WIRE_RULE_PATH, WIRE_RULE_CGROUP };

struct wire_rule {
  __u64 directory, inode;  // kernel addresses of the path's inodes, which the tracer keeps open
  __u16 first, name, end;  // positions of tokens: the glob's first, its base name's first, its end
  __u8 kind;
  __u8 excludes;
  __u32 selector;  // the number of the one that it was made from, unless it excludes
  __u32 padding;
};
WIRE_SIZE(wire_rule, 32);

// It matches an id whose first 16 digits, shifted right, are `digits`.
struct wire_container {
  __u64 digits;
  __u32 selector;
  __u32 shift;
};

struct wire_rules {
  __u32 generation;
  __u32 count;
  __u32 uid_count;
  __u8 all, follow, has_exe, has_cgroup;
  __u32 has_exclusions;
  __u32 loader_size;  // of this machine's ld.so
  __u32 uids[WIRE_UIDS];
  struct wire_rule rules[WIRE_RULES];
  __u16 tokens[WIRE_TOKENS];
  __u8 classes[WIRE_CLASSES][32];  // a bit for each byte
  __u32 container_count, padding;
  struct wire_container containers[WIRE_CONTAINERS];
};

enum wire_question { WIRE_ASKS_SCRIPT, WIRE_ASKS_LOADED, WIRE_ANSWERED };

// The file that an interpreter or the dynamic loader runs. A question about a script has the path
// that it was started by. An answer has the file's real path, or none if it was not found.
struct wire_program_file {
  __u64 start_ns;
  __u32 execs;
  __u32 state;  // wire_question
  __u64 directory, inode;
  char path[WIRE_PATH];
};

// What it is of a process that has a selector's base name, if the selector does not match it.
enum wire_near_miss_kind {
  WIRE_NAMESAKE,  // its executable, which is another file
  WIRE_STARTED_AS,
  WIRE_FIRST_WORD,
  WIRE_THREAD_NAME,
  WIRE_SECOND_WORD,
};

struct wire_near_miss_key {
  __u32 generation;
  __u16 selector, kind;
};

struct wire_near_miss {
  __s32 pid;
  char exe[252];
};

// ---- Markers ----

// A site's cookie: its spec, its link, and the only pid that it is for, or 0.
enum wire_cookie { WIRE_LINK_SHIFT = 28, WIRE_PID_SHIFT = 42 };

// A link's state is a mode plus, during a handover, a token that both links share.
enum wire_link_mode { WIRE_MUTED, WIRE_ACTIVE, WIRE_SUCCEEDING, WIRE_RETIRING, WIRE_MODE_MASK = 3 };

enum wire_arg_flag {
  WIRE_ARG_MEMORY = 1 << 0,
  WIRE_ARG_SIGNED = 1 << 1,
  WIRE_ARG_TEXT = 1 << 2,
  WIRE_ARG_UNSUPPORTED = 1 << 3,
  WIRE_ARG_INDEX_U32 = 1 << 4,
  WIRE_ARG_INDEX_S32 = 1 << 5,
  WIRE_ARG_INDIRECT = 1 << 6,    // in memory, or with an index
  WIRE_ARG_TERMINATED = 1 << 7,  // supported text that ends with a NUL
};

enum { WIRE_NO_ARG = 0xff };

// In place of a `length_arg`, for a text that is not read from the target. A literal is in the
// argument's hops, and its value is its length.
enum wire_spelling { WIRE_SPELLS_BEAM_ID = 0xf0, WIRE_SPELLS_LITERAL, WIRE_SPELLS_IO_TEXT };

struct wire_arg {
  __s64 displacement;
  __u8 flags;
  __u8 size;
  __u8 base, index, scale_shift, right_shift;
  __u8 length_arg;
  __u8 hop_count : 7;
  __u8 is_never_null : 1;  // an empty text of Go or Rust has any address, 0 too
};
WIRE_SIZE(wire_arg, 16);

enum wire_spec_flag {
  WIRE_STARTS_SPAN = 1 << 0,
  WIRE_ENDS_SPAN = 1 << 1,
  WIRE_NESTS = 1 << 2,
  WIRE_HAS_FILTER = 1 << 3,
  WIRE_IN_CALL = 1 << 4,  // `call` applies
  WIRE_IN_BEAM = 1 << 5,  // `beam` applies
};

enum wire_call_flag {
  WIRE_CALL_IN_GOROUTINE = 1 << 0,
  WIRE_CALL_PASSES = 1 << 1,
  WIRE_CALL_DOES_NOT_PASS = 1 << 2,
  WIRE_CALL_CAN_BE_PASSED = 1 << 3,
  WIRE_CALL_CAN_BE_REPEATED = 1 << 4,
};

// A function's site. src/sites/call.h explains the fields.
struct wire_call {
  __s32 frame_offset, distance;
  __u32 extent;
  __u16 flags, variant;
};

// A site in an Erlang VM or its driver. beam_wire.h has the rest.
struct wire_beam_site {
  __u8 subject, flags, slot_in_entry, port_in_data;
  __u32 past_start;
};

// What a value of a row's key is. For a text or a cgroup the key has a digest.
enum wire_key_kind {
  WIRE_KEY_ABSENT,  // the marker has no such argument
  WIRE_KEY_NULL,
  WIRE_KEY_SIGNED,
  WIRE_KEY_UNSIGNED,
  WIRE_KEY_POINTER,
  WIRE_KEY_BOOLEAN,
  WIRE_KEY_TEXT,
  WIRE_KEY_CGROUP,
  WIRE_KEY_NO_ROOM = 8,  // for its text
};

enum { WIRE_KEY_PID = 0xf0, WIRE_KEY_COMM };  // in place of an argument

struct wire_key {
  __u8 arg, kind;
};

// A marker's part in a postgresql:statement span. src/sites/statement.h has the markers.
enum wire_statement_step {
  WIRE_NO_STATEMENT,
  WIRE_STATUS,
  WIRE_QUERY_STARTS,
  WIRE_QUERY_ENDS,
  WIRE_PORTAL_STARTS,
  WIRE_PORTAL_ENDS,
  WIRE_WAIT_STARTS,
  WIRE_WAIT_ENDS,
  WIRE_COMMITS,
  WIRE_ABORTS,
};

enum wire_gate_kind { WIRE_NO_GATE, WIRE_SIGNED_GATE, WIRE_UNSIGNED_GATE, WIRE_TEXT_GATE };

// A test that --where implies, and that is made before the hit is captured. It compares a number
// in a register, or the first bytes of a text that a register points to.
struct wire_gate {
  __u64 words[2];  // the number, or the bytes
  __u8 kind, arg;
  __u8 length;   // of the bytes
  __u8 rejects;  // the wire_outcomes of filter_wire.h for which the filter is sure to fail
  __u32 padding;
};

// How to handle a hit; sites that are alike share one.
struct wire_spec {
  __u32 marker;
  __u32 series;  // the span that the marker belongs to, or else the marker
  __u8 flags;
  __u8 arg_count;
  __u8 statement_step;
  __u8 has_row;    // with --stats, a marker's count of hits is not enough
  __u32 is_plain;  // all arguments are numbers in whole registers or constants; no flag is set
  struct wire_key by[WIRE_KEYS], sum;
  __u8 crosses_processes;  // the span may end in another process than it began in
  __u8 padding[5];
  __u8 key_args[WIRE_SPAN_KEYS];  // those that pair a span's ends, each plus 1; then zeros
  struct wire_gate gate;
  struct wire_arg args[WIRE_ARGS];
  __s32 hops[WIRE_ARGS][WIRE_HOPS];
  struct wire_call call;
  struct wire_beam_site beam;
};
WIRE_SIZE(wire_spec, 472);

// Each hit adds to one of these.
struct wire_hits {
  __u64 sent, filtered, counted, lost;
};

// ---- Spans and statistics ----

struct wire_span_key {
  __u64 owner;        // the thread, or a digest of the key arguments
  __u32 tgid;         // 0 in the entry that tells other processes which one has the span
  __u32 incarnation;  // tells apart the programs that one tgid has run
  __u32 series;
  __u32 level;  // of nesting, folded into WIRE_SPAN_LEVELS
};
WIRE_SIZE(wire_span_key, 24);

static inline __u32 wire_incarnation(const struct wire_target* target) {
  return (__u32)target->start_ns + target->execs;
}

struct wire_span {
  struct wire_span_key key;
  __u64 start_ns;  // of the span that ends; in a start, of the unfinished one that it displaces
};

struct wire_row_key {
  __u16 series;
  __u8 side, group;  // of a cell; see stats_wire.h
  __u8 kinds[WIRE_KEYS];
  __u64 values[WIRE_KEYS];
};

// Whether the key has a row of its own: it has some value, and lacks none for want of room.
static inline int wire_is_keyed(const struct wire_row_key* key) {
  __u32 kinds = 0;
  for (int i = 0; i < WIRE_KEYS; i++) kinds |= key->kinds[i];
  return kinds > WIRE_KEY_NULL && kinds < WIRE_KEY_NO_ROOM;
}

// The row that a hit or a span counts in, and what it adds for --sum.
struct wire_row {
  struct wire_row_key key;
  __u64 sum, has_sum;
};

enum wire_fate { WIRE_KEPT, WIRE_FILTERED, WIRE_DROPPED };

// How far a postgresql:statement has come.
enum wire_statement_flag {
  WIRE_IS_TENTATIVE = 1 << 0,  // it may be only prepared, or no client's statement at all
  WIRE_IS_SIMPLE = 1 << 1,
  WIRE_HAS_RUN = 1 << 2,
  WIRE_HAS_FAILED = 1 << 3,
  WIRE_IS_WAITING = 1 << 4,
};

struct wire_open_span {
  __u64 start_ns;
  __u32 depth;  // at level 0: how many spans are open; above it: the unfolded level
  __u8 fate;
  __u8 by_thread;
  __u16 held;      // a bit for each condition of --where that the start has remembered
  __u8 statement;  // wire_statement_flag; 0 for other spans
  __u8 portals;    // of a statement: how many are running
  __u8 padding[6];
  // Of a function: the lower half of its return address. Of a statement: a digest of its text.
  __u64 caller;
  __u64 ended_ns;  // of a statement: when its work so far ended; 0 while it goes on
  struct wire_row row;
};

// ---- Settings and shared state ----

enum wire_stage {
  WIRE_LOST_RING_MARKER,
  WIRE_LOST_RING_PROCESS,
  WIRE_LOST_TABLE,
  WIRE_LOST_RECURSION,
  WIRE_LOST_RATE_LIMIT,
  WIRE_LOST_SPAN,
  WIRE_STAGES,
};

// Fixed at load, so that the verifier drops what is off.
struct wire_settings {
  __u64 ring_size;
  __u32 max_string, max_argv;
  __u32 most_cells;  // for keys, on each side of stats_wire.h; 0 without --by
  __u32 process_slots, marker_slots;
  __s32 self_pid;
  __u32 owner;  // with `owner_only`, the only user whose processes may be seen
  __u8 owner_only, threads, explain, spans, stats, stack, filters, beam;
  __u32 batch_size;  // the most bytes of records in a batch; 0 if there are no batches
};
WIRE_SIZE(wire_settings, 48);

// The tracer's namespaces and root directories, as kernel addresses.
struct wire_home {
  __u64 pid_namespace, mount_namespace, root, cgroup_root;
  __u32 pid_level;
  __u32 padding;
};

// The identity of the tracer's own descriptor and, if given, of its mapping of that file.
struct wire_inquiry {
  __u64 fd, address;
  __u64 inode, mapped_inode;
  __u64 start_ns;
  __s32 writers;
  __u32 was_busy;
};

// A cache line for each slot.
struct wire_claim {
  __u32 busy;
  __u32 padding[3];
  __u64 lost[WIRE_STAGES];  // by the runs that held it, apart from wire_shared's
};
WIRE_SIZE(wire_claim, 64);

// What the tracer wants to be woken for: nothing if AWAKE, a ring that begins to fill if DOZING,
// and any record if IDLE.
enum wire_sleep { WIRE_AWAKE, WIRE_DOZING, WIRE_IDLE };

// Mapped into the tracer.
struct wire_shared {
  // Written by the tracer.
  struct wire_home home;
  __u64 slower_than;
  __u64 scheduler_clock_ahead;  // of CLOCK_BOOTTIME; 0 if that is not known
  __u32 muted;
  __u32 rate_limit;
  __u32 active_rules;
  __u8 with_argv, wake_on_exec, wake_on_fork;
  __u8 scan_prunes;    // the scan also removes what older rules had selected
  __u8 scan_explains;  // the scan also reports what it rejects, or has no room for
  __u8 with_signals, with_env, with_titles;
  __u8 padding[52];

  // Written by the programs.
  __u64 lost[WIRE_STAGES];
  __u64 actions;  // counts the records sent that the tracer should act on at once
  __u32 asleep;   // a wire_sleep; the program that wakes the tracer clears it
  __u32 table_overflowed;
  __s32 named_parent;  // a process given by pid in which the scan found a child
  __u32 more_padding[15];

  struct wire_claim claims[WIRE_SLOTS];  // process slots, then marker slots
  __u64 census[WIRE_CENSUS];             // of `targets`; see common.h
  __u32 links[WIRE_LINKS];
  struct wire_spec specs[WIRE_QUICK_SPECS];
  struct wire_rules rules[2];
  __u8 matched[2][WIRE_SELECTORS];  // by the last bit of the rules' generation
  char home_cgroup[WIRE_PATH];      // the whole path of the root of the tracer's cgroup namespace
  struct wire_inquiry inquiry;
};

// NOLINTEND
