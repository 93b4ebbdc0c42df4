// What only the programs for processes share with the tracer: mostly the records that tell why a
// process died or did not start.
//
// What is too large for one record is sent ahead in several, of the types WIRE_MEMORY and
// WIRE_CODE. Those have the pid and the time of the record that they belong to, and are left out
// while the ring is nearly full.
#pragma once

#include "stack_wire.h"

// NOLINTBEGIN: this header is C

enum wire_process_limit {
  WIRE_MEMORY_STEP = 4 << 10,    // the most bytes in one wire_memory
  WIRE_ENVIRONMENT = 256 << 10,  // how much of an environment is searched
  WIRE_TITLE = 256,
  WIRE_CODE_MAPPINGS = 2048,  // of one fault
};

// The options that can come to be set, by a reload too. It is fixed at load, so that the verifier
// skips what the others need, and a stranger's fork or exec need not look at the rules.
struct wire_possible {
  __u8 all, exe, cgroup, signals;
};

// Part of a target's memory; its bytes follow. Before a fault it is the stack, before an exec the
// environment, and before an exit the title.
struct wire_memory {
  struct wire_header header;
  __u64 address;
  __u64 left;  // from `address` to the end of what was wanted
};
WIRE_SIZE(wire_memory, 72);

enum wire_signal_flag {
  WIRE_SIGNAL_IS_EVENT = 1 << 0,     // for --signals
  WIRE_SIGNAL_MAY_KILL = 1 << 1,     // now, or when it is raised again
  WIRE_SIGNAL_FROM_KERNEL = 1 << 2,  // with neither this nor the next, the sender may not be seen
  WIRE_SIGNAL_HAS_SENDER = 1 << 3,
};

// The header is the receiver's. The bytes of the two texts follow.
struct wire_signal {
  struct wire_header header;
  __u64 sender_start_ns;
  __s32 sender_pid;
  __u32 sender_uid;
  char sender_comm[WIRE_COMM];
  __u32 sender_exe;
  __u32 oom_cgroup;  // whose limit has made the OOM killer send it; or WIRE_NULL
  __u32 number;
  __u32 flags;  // wire_signal_flag
};
WIRE_SIZE(wire_signal, sizeof(struct wire_process));

// A file that the process of a fault has mapped as code. The bytes of its path follow.
struct wire_code {
  struct wire_header header;
  __u64 start, end;
  __u64 page;  // the offset in the file, in pages
  __u64 inode, size;
  __u32 path;
  __u32 padding;
};
WIRE_SIZE(wire_code, sizeof(struct wire_process));

// The thread has faulted or signalled its own process, and no handler will run.
struct wire_fault {
  struct wire_header header;
  __u64 address;
  __s32 code;  // si_code
  __u32 number;
  __u32 uid;
  __s32 parent_pid;
  __u64 registers[WIRE_STACK_REGISTERS];
};

// The bytes of the four texts follow, in order.
struct wire_exec_failed {
  struct wire_header header;
  __u64 argv_address;  // the same in each try of one search
  __u32 error;
  __s32 descriptor;  // of execveat, if the name is relative to it; else -1
  __u32 directory;   // the descriptor's path, or WIRE_NULL
  __u32 cwd, filename, argv;
  __u32 padding[4];
};
WIRE_SIZE(wire_exec_failed, sizeof(struct wire_process));

// NOLINTEND
